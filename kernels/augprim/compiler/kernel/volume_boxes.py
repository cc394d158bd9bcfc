"""The pieces of kernels that take a box of a volume as a whole, and work on its stored numbers."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from augprim.compiler.kernel.array_boxes import Piece, dense_work
from augprim.compiler.kernel.work import Kind, Work


@dataclasses.dataclass(frozen=True)
class VolumeBox:
    """The form of a piece of `ShapedWork`: one channel of a planar volume, or all channels of a packed one.

    The source's view reaches from the box's first value to its last. The target is dense.
    """

    extents: tuple[int, ...]  # depth, height, width, and the channels that lie side by side
    row: int  # values from one row of the source to the next
    plane: int

    @property
    def size(self) -> int:
        return math.prod(self.extents)

    @property
    def span(self) -> int:
        """Count the values of the source's view."""
        depth, height, width, channels = self.extents
        return (depth - 1) * self.plane + (height - 1) * self.row + width * channels

    def within(self, source: Any) -> Any:
        """View the box in an array of the source's view."""
        strides = [stride * source.itemsize for stride in (self.plane, self.row, self.extents[-1], 1)]
        return np.lib.stride_tricks.as_strided(source, self.extents, strides)


def box_work(kernel: Kind, pieces: Sequence[Piece]) -> Work:
    """Tabulate pieces whose forms are `VolumeBox`es. Each view is one row."""
    return dense_work(kernel, pieces, [(1, form.span, 1, form.size) for _, _, form in pieces])


def rounded_to(values: Any, dtype: np.dtype[Any]) -> Any:
    """Convert floats to a depth's stored numbers. Integers are rounded, ties to even, and saturate."""
    if dtype.kind != "f":
        values = np.clip(np.rint(values), np.iinfo(dtype).min, np.iinfo(dtype).max)
    with np.errstate(over="ignore"):
        return values.astype(dtype)
