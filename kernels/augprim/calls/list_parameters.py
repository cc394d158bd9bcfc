"""A parameter that is a list of rows, such as boxes. Samples may have different numbers of them."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augprim.batches.placement import Ints
from augprim.batches.ragged_batch import Batch
from augprim.calls.parameters import FLOAT_MAX, INT_MAX, PER_CHANNEL, REQUIRED, check_count, plain


class Listed(NamedTuple):
    """The rows of all samples, one sample after the other."""

    sample: Ints
    values: NDArray[Any]


@dataclasses.dataclass(frozen=True)
class Rows:
    """K x `width` numbers for the batch, or a sequence of such tables, one for each sample. It shapes the work."""

    width: int
    whole: bool  # whether the numbers are integers
    default: Any = REQUIRED
    name: str = ""

    def listed(self, value: Any, count: int, channels: int) -> Listed:
        width = channels if self.width == PER_CHANNEL else self.width
        entries = plain(self.name, value)
        if not isinstance(entries, list):
            raise TypeError(f"{self.name} must be a sequence of rows of {width} numbers, not {value!r}")
        if isinstance(value, Batch) or (entries and not any(map(self._is_row, entries))):
            check_count(self.name, entries, count)
            tables = [self._table(entry, width) for entry in entries]
        else:
            tables = [self._table(entries, width)] * count
        sample = np.repeat(np.arange(count), [len(table) for table in tables])
        return Listed(sample, np.concatenate([self._table([], width), *tables]))

    def _is_row(self, entry: Any) -> bool:
        entry = plain(self.name, entry)
        return not isinstance(entry, list) or (bool(entry) and not isinstance(plain(self.name, entry[0]), list))

    def _table(self, rows: Any, width: int) -> NDArray[Any]:
        dtype, limit = (np.int64, INT_MAX) if self.whole else (np.float64, FLOAT_MAX)
        try:
            table = np.asarray(rows)
        except ValueError:
            raise ValueError(f"{self.name} must have {width} numbers in each row") from None
        if table.shape[:1] == (0,):
            return np.empty((0, width), dtype)
        if table.dtype.kind not in ("iu" if self.whole else "iuf"):
            raise TypeError(f"{self.name} must hold {'integers' if self.whole else 'numbers'}, not {table.dtype}")
        if table.shape[1:] != (width,):
            raise ValueError(f"{self.name} must have {width} numbers in each row, not the shape {table.shape}")
        if not (np.abs(table.astype(np.float64)) <= limit).all():
            raise ValueError(f"{self.name} must hold finite numbers of at most {limit:g}")
        return table.astype(dtype)


def rows(width: int, whole: bool = False) -> Any:
    return Rows(width, whole)
