"""Work on arrays of any rank, and how such an array is covered with boxes of one size."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from augprim.batches.placement import Ints
from augprim.compiler.kernel.work import Work


@dataclasses.dataclass(frozen=True)
class ShapedWork(Work):
    """Work on N-D arrays. Each view is a whole sample as one row, and each piece's hashable form describes its axes."""

    forms: Sequence[Any] = ()

    def by_form(self) -> dict[Any, list[int]]:
        """Group the pieces by form, so that a back end lays each form out once."""
        pieces: dict[Any, list[int]] = {}
        for piece, form in enumerate(self.forms):
            pieces.setdefault(form, []).append(piece)
        return pieces


def strides_of(extents: Sequence[int], order: Iterable[int]) -> list[int]:
    """Return each axis's stride in a dense array of the axes in `order`, outermost first; 0 for other axes."""
    strides, stride = [0] * len(extents), 1
    for axis in reversed(list(order)):
        strides[axis], stride = stride, stride * extents[axis]
    return strides


class Box:
    """A tile of an N-D array. The last along an axis is moved back, so none is cut short and some values repeat.

    Axes are always listed outermost first.
    """

    def __init__(self, extents: Sequence[int]) -> None:
        self.extents = extents
        self.sides = [1] * len(extents)

    def volume(self, axes: Iterable[int] | None = None) -> int:
        return math.prod(self.sides if axes is None else (self.sides[axis] for axis in axes))

    def grow(self, axes: Sequence[int], volume: int) -> None:
        """Lengthen `axes` from the innermost on, as far as their sides hold at most `volume` values together."""
        for axis in reversed(axes):
            extent, room = self.extents[axis], max(volume * self.sides[axis] // self.volume(axes), 1)
            self.sides[axis] = max(self.sides[axis], -(-extent // -(-extent // room)))
            if self.sides[axis] < extent:
                break

    def inside(self, axes: Iterable[int], strides: Sequence[int]) -> Ints:
        """Return the offsets from a box's corner, over some of its axes."""
        return _sums(np.arange(self.sides[axis]) * strides[axis] for axis in axes if self.sides[axis] > 1)

    def corners(self, axes: Iterable[int], strides: Sequence[int]) -> Ints:
        return _sums(self._starts(axis) * strides[axis] for axis in axes if self.sides[axis] < self.extents[axis])

    def _starts(self, axis: int) -> Ints:
        extent, side = self.extents[axis], self.sides[axis]
        return np.minimum(np.arange(0, extent, side), extent - side)


def _sums(terms: Iterable[Ints]) -> Ints:
    sums = None
    for term in terms:
        sums = term if sums is None else (sums[:, None] + term).ravel()
    return np.zeros(1, np.int64) if sums is None else sums
