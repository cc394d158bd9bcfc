"""The kind of kernel that puts the axes of an array in another order."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from augprim.batches.formats import ONE_CHANNEL, Format
from augprim.compiler import interpreter
from augprim.compiler.kernel.array_boxes import Box, Piece, ShapedWork, dense_work, strides_of
from augprim.compiler.kernel.work import Work


class Permutation(NamedTuple):
    """The form of a piece: axis k of the target is axis `order[k]` of the source, which has the `extents`."""

    extents: tuple[int, ...]
    order: tuple[int, ...]

    @classmethod
    def merged(cls, shape: Sequence[int], order: Sequence[int]) -> Permutation:
        """Drop axes of extent 1, and merge adjacent axes that stay adjacent."""
        real = [axis for axis, extent in enumerate(shape) if extent != 1]
        extents: dict[int, int] = {}  # by the first axis of each run, in the target's order
        first = previous = -2
        for place in [real.index(axis) for axis in order if axis in real]:
            first = first if place == previous + 1 else place
            extents[first], previous = extents.get(first, 1) * shape[real[place]], place
        firsts = sorted(extents)
        return cls(tuple(map(extents.__getitem__, firsts)) or (1,), tuple(map(firsts.index, extents)) or (0,))

    @property
    def strides(self) -> tuple[list[int], list[int]]:
        """The strides of the source's axes: in the source, and in the target."""
        return strides_of(self.extents, range(len(self.extents))), strides_of(self.extents, self.order)

    def box(self, side: int) -> Box:
        """Choose a box of at most `side` squared values, whose runs are about `side` long or more in both arrays."""
        box, axes = Box(self.extents), range(len(self.extents))
        box.grow(axes, side)
        across = Box(self.extents)
        across.grow(self.order, side)
        box.sides = list(map(max, box.sides, across.sides))
        for order in (self.order, axes):
            box.grow(order, side * side)
        return box


@dataclass(frozen=True)
class Transposition:
    """Moves values of `size` bytes. Its work is `ShapedWork`, by `Permutation`s."""

    schedule: ClassVar[str] = "transposition"

    size: int

    @property
    def output(self) -> Format:
        return Format(ONE_CHANNEL, np.dtype(f"u{self.size}"))

    @property
    def inputs(self) -> tuple[Format, ...]:
        return (self.output,)

    @functools.cached_property
    def text(self) -> str:
        return f"transposition of {self.size} bytes"

    def tabulate(self, pieces: Sequence[Piece]) -> Work:
        return dense_work(self, pieces, [(1, math.prod(form.extents)) * 2 for _, _, form in pieces])


def interpret(kernel: Transposition, work: ShapedWork, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    source, target = interpreter.arrays_of(kernel, work, piece, bases)
    form = work.forms[piece]
    target[0, 0] = source.reshape(form.extents).transpose(form.order).ravel()
