"""The kind of kernel that multiplies by a banded matrix."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augprim.batches.formats import F32, ONE_CHANNEL, Format
from augprim.compiler import interpreter
from augprim.compiler.kernel.array_boxes import Piece, dense_work
from augprim.compiler.kernel.work import Work

# `weights` counts bytes from the start of the constants.
BAND = np.dtype([(name, np.int64) for name in ("first", "count", "weights")])


class Band(NamedTuple):
    first: int
    weights: NDArray[np.float32]


@dataclass(frozen=True)
class Bands:
    """Row m of the target is the sum of the input's rows from `rows[m].first` on, each times its weight.

    The bands reach the code as `constants`, so all these kernels are equal. A piece's form is the input's height and
    width, and then the target's.
    """

    schedule: ClassVar[str] = "filter_bank"
    output: ClassVar[Format] = Format(ONE_CHANNEL, F32)
    inputs: ClassVar[tuple[Format, ...]] = (output,)
    text: ClassVar[str] = "filter_bank"

    rows: Sequence[Band] = field(compare=False)

    @functools.cached_property
    def constants(self) -> bytes:
        """A `BAND` for each row, then the weights."""
        table = np.array([(first, len(weights), 0) for first, weights in self.rows], BAND)
        table["weights"] = table.nbytes + 4 * (np.cumsum(table["count"]) - table["count"])
        return b"".join([table.tobytes(), *(row.weights.tobytes() for row in self.rows)])

    def tabulate(self, pieces: Sequence[Piece]) -> Work:
        return dense_work(self, pieces, [form for _, _, form in pieces])


def interpret(kernel: Bands, work: Work, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    (source,), (target,) = interpreter.arrays_of(kernel, work, piece, bases)
    with np.errstate(all="ignore"):
        for row, (first, weights) in zip(target, kernel.rows, strict=True):
            row[:] = weights.astype(np.float64) @ source[first : first + len(weights)]
