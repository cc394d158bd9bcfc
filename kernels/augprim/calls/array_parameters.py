"""Parameters that are arrays: `Lookup` tables, which a kernel reads, and `Rows` and `Array`, which a plan holds."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.batches import devices, ragged_batch
from augprim.batches.formats import (
    LAYOUTS,
    MOST_CHANNELS,
    ONE_CHANNEL,
    PICTURE_DEPTHS,
    U8,
    Format,
    depth_name,
    layout_name,
    parse_dtype,
)
from augprim.batches.ragged_batch import Batch
from augprim.calls.parameters import FLOAT_MAX, INT_MAX, PER_CHANNEL, REQUIRED, check_count, to_python

_FEW_ROWS = 16  # up to here, Python checks them sooner than NumPy
_LAYOUT_BY_LAST_AXIS = {(): ONE_CHANNEL} | {(n,): layout_name(n, is_packed=True) for n in range(1, MOST_CHANNELS + 1)}


@dataclasses.dataclass(frozen=True)
class Lookup:
    """An array that a kernel reads as a further image: one for the batch or one a sample, uploaded if necessary.

    `shape` is a row, a plane, or a plane of packed pixels; None leaves an extent open. With a `dtype` it is converted.
    """

    shape: tuple[int | None, ...]
    dtype: np.dtype[Any] | None = None
    like_input: bool = False  # it is converted to the depth of the first input
    sets_depth: bool = False  # the output has its depth
    sets_size: bool = False  # the output has its size, so the kernel may load it at the pixel's own position
    default: Any = REQUIRED
    name: str = ""

    def batch(self, value: Any, first: Batch) -> Batch:
        """Check the value and turn it into images: one, or one for each sample of the first input."""
        arrays, device = self._arrays(value, len(first)), first.device
        wanted = first.dtype if self.like_input else self.dtype
        dtypes = {parse_dtype(array.dtype) for array in arrays} or {U8}
        if wanted is None and len(dtypes) > 1:
            raise ValueError(f"{self.name} must be of one depth, not {' and '.join(sorted(map(str, dtypes)))}")
        dtype = dtypes.pop() if wanted is None else wanted
        if wanted is None and depth_name(dtype) not in PICTURE_DEPTHS:
            raise ValueError(f"{self.name} must be of one of the depths {', '.join(PICTURE_DEPTHS)}, not {dtype}")
        images, layout = self._samples(arrays)
        places, rank = set(map(devices.device_of, arrays)), max(len(self.shape), 3)
        if foreign := places - {devices.CPU, device}:
            raise ValueError(f"{self.name} is on {foreign.pop()}, but the op runs on {device}")
        if places == {devices.CPU} != {device}:  # one transfer for them all
            return ragged_batch.gather(images, rank, dtype, layout, device)
        images = [devices.usable(image, dtype, device) for image in images]
        return ragged_batch.borrow(images, rank, dtype, layout, device)

    def takes_as_it_is(self, table: NDArray[Any], first: np.dtype[Any]) -> bool:
        """Tell whether a host table of this rank and dtype serves a batch of dtype `first`, and is not converted."""
        wanted = first if self.like_input else self.dtype
        has_dtype = depth_name(table.dtype) in PICTURE_DEPTHS if wanted is None else table.dtype == wanted
        has_layout = table.ndim == len(self.shape) and table.shape[2:] in _LAYOUT_BY_LAST_AXIS
        return has_dtype and has_layout and table.dtype.isnative

    def format_of(self, table: NDArray[Any]) -> Format:
        return Format(_LAYOUT_BY_LAST_AXIS[table.shape[2:]] if table.shape[2:] != (1,) else "PKD1", table.dtype)

    def _samples(self, arrays: list[Any]) -> tuple[list[Any], str]:
        """Give the arrays the shapes of a layout, and name it."""
        if len({array.shape[2:] for array in arrays}) > 1:
            raise ValueError(f"{self.name} must have the same number of channels in every sample")
        layout = _LAYOUT_BY_LAST_AXIS[arrays[0].shape[2:] if arrays else ()]
        return arrays if LAYOUTS[layout].is_packed else [a.reshape((1, 1, *a.shape[:2])[-3:]) for a in arrays], layout

    def _arrays(self, value: Any, count: int) -> list[Any]:
        entries = [value]
        if isinstance(value, Batch) or _rank(value) > len(self.shape) or (isinstance(value, list) and not value):
            entries = list(value)
            check_count(self.name, entries, count)
        try:
            arrays = [devices.import_array(entry) for entry in entries]
        except ValueError as error:
            raise ValueError(f"{self.name} is not an array: {error}") from None
        for array in arrays:
            if array.dtype.kind not in "biuf":
                raise TypeError(f"{self.name} must be a numeric array, not one of {array.dtype}")
            fits = array.ndim == len(self.shape) and (array.ndim > 3 or array.shape[2:] in _LAYOUT_BY_LAST_AXIS)
            if not fits or any(wanted not in (None, has) for wanted, has in zip(self.shape, array.shape, strict=True)):
                shape = ", ".join("any" if extent is None else str(extent) for extent in self.shape)
                raise ValueError(f"{self.name} must have the shape ({shape}), not {array.shape}")
        return arrays


@dataclasses.dataclass(frozen=True)
class Grid(Lookup):
    """A `Lookup` that is a planar volume: `shape` is (channels, depth, height, width)."""

    def _samples(self, arrays: list[Any]) -> tuple[list[Any], str]:
        if not all(array.size for array in arrays):
            raise ValueError(f"{self.name} must have at least one node along each axis")
        return arrays, layout_name(self.shape[0] or 1)


def _rank(value: Any) -> int:
    if isinstance(value, list | tuple):
        return 1 + (_rank(value[0]) if value else 0)
    return int(getattr(value, "ndim", 0))


def lookup(*shape: int | None, **options: Any) -> Any:
    return Lookup(shape, **options)


@dataclasses.dataclass(frozen=True)
class Array:
    """An array of finite numbers, none below `low`. The plan holds it, so each new value makes a new plan.

    A NumPy array or a number serves the batch; a list, a tuple or a Batch has an entry for each sample.
    """

    default: Any = REQUIRED
    low: float = -np.inf
    name: str = ""

    def each(self, value: Any, count: int) -> list[NDArray[np.float64] | None]:
        """Return each sample's array. None is accepted only where it is the default."""
        if not isinstance(value, list | tuple | Batch):
            return [self._checked(value, "")] * count
        check_count(self.name, value, count)
        return [self._checked(entry, f" (sample {index})") for index, entry in enumerate(value)]

    def _checked(self, value: Any, where: str) -> NDArray[np.float64] | None:
        if value is None and self.default is None:
            return None
        given = value if isinstance(value, np.ndarray) else to_python(self.name, value)
        try:
            numbers = np.asarray(given)
        except ValueError:  # rows of different lengths
            numbers = np.array(None)
        if numbers.dtype.kind not in "iuf":
            raise TypeError(f"{self.name} must be an array of numbers, not {value!r}{where}")
        if not (np.isfinite(numbers) & (numbers >= self.low)).all():
            bound = f" and at least {self.low:g}" if self.low > -np.inf else ""
            raise ValueError(f"{self.name} must be finite{bound}{where}")
        return numbers.astype(np.float64)


def array(default: Any = REQUIRED, low: float = -np.inf) -> Any:
    return Array(default, low)


@dataclasses.dataclass(frozen=True)
class Rows:
    """Rows of `width` numbers, such as boxes: one table for the batch, or one of any length for each sample."""

    width: int
    whole: bool  # whether the numbers are integers
    default: Any = REQUIRED
    name: str = ""

    def each(self, value: Any, count: int, channels: int) -> list[list[Any]]:
        """Check the value. Return each sample's rows."""
        width = channels if self.width == PER_CHANNEL else self.width
        is_stack = type(value) is np.ndarray and value.ndim == 3 and value.size > 0 and value.dtype.kind in "iuf"
        if is_stack and value.shape[::2] == (count, width):
            joined, length = self._table(value.reshape(-1, width), width), value.shape[1]
            return [joined[start : start + length] for start in range(0, len(joined), length)]
        entries = to_python(self.name, value)
        if not isinstance(entries, list):
            raise TypeError(f"{self.name} must be a sequence of rows of {width} numbers, not {value!r}")
        if isinstance(value, Batch) or (entries and not any(map(self._is_row, entries))):
            check_count(self.name, entries, count)
            return [self._table(entry, width) for entry in entries]
        return [self._table(entries, width)] * count

    def _is_row(self, entry: Any) -> bool:
        entry = to_python(self.name, entry)
        return not isinstance(entry, list) or (bool(entry) and not isinstance(to_python(self.name, entry[0]), list))

    def _table(self, rows: Any, width: int) -> list[Any]:
        dtype, limit = (np.int64, INT_MAX) if self.whole else (np.float64, FLOAT_MAX)
        if type(rows) is list and len(rows) <= _FEW_ROWS and self._are_plain(rows, width):
            return rows
        try:
            table = np.asarray(rows)
        except ValueError:
            raise ValueError(f"{self.name} must have {width} numbers in each row") from None
        if table.shape[:1] == (0,):
            return []
        if table.dtype.kind not in ("iu" if self.whole else "iuf"):
            raise TypeError(f"{self.name} must hold {'integers' if self.whole else 'numbers'}, not {table.dtype}")
        if table.shape[1:] != (width,):
            raise ValueError(f"{self.name} must have {width} numbers in each row, not the shape {table.shape}")
        if not (np.abs(table.astype(np.float64)) <= limit).all():
            raise ValueError(f"{self.name} must hold finite numbers of at most {limit:g}")
        return list(table.astype(dtype).tolist())

    def _are_plain(self, rows: list[Any], width: int) -> bool:
        for row in rows:
            if type(row) not in (tuple, list) or len(row) != width:
                return False
            for number in row:
                if (
                    not (type(number) is int or (type(number) is float and not self.whole))
                    or not abs(number) <= INT_MAX
                ):
                    return False
        return True


def rows(width: int, whole: bool = False) -> Any:
    return Rows(width, whole)
