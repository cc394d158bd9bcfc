"""The kind of kernel that centres and scales groups of an array's values, each by its own statistics."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from augprim.batches.formats import F16, F32, ONE_CHANNEL, Format
from augprim.compiler import interpreter
from augprim.compiler.kernel.array_boxes import Piece, ShapedWork, dense_work
from augprim.compiler.kernel.work import Work

Origin: TypeAlias = Literal["computed", "scalar", "array"]

STATISTICS = Format(ONE_CHANNEL, np.dtype(np.float64))

# The first slot of each parameter. Each is the sum of two floats, since a mean may be far larger than the deviation.
MEAN, DEVIATION, SCALE, SHIFT = range(0, 8, 2)


class Grouping(NamedTuple):
    """The form of a piece. The members of a group differ only along the `reduced` axes."""

    extents: tuple[int, ...]
    reduced: tuple[int, ...]
    kept: tuple[int, ...]

    @classmethod
    def merged(cls, shape: Sequence[int], mask: int) -> Grouping:
        """Drop axes of extent 1, and merge adjacent axes that are both reduced or both kept, so that they alternate."""
        extents: list[int] = []
        sorts: tuple[list[int], list[int]] = [], []  # the kept axes, and the reduced ones
        previous = None
        for axis, extent in enumerate(shape):
            if extent != 1:
                if (bit := mask >> axis & 1) != previous:
                    sorts[bit].append(len(extents))
                    extents.append(1)
                extents[-1] *= extent
                previous = bit
        return cls(tuple(extents), tuple(sorts[1]), tuple(sorts[0])) if extents else cls((1,), (), (0,))

    @property
    def members(self) -> int:
        return math.prod(map(self.extents.__getitem__, self.reduced))

    @property
    def groups(self) -> int:
        return math.prod(map(self.extents.__getitem__, self.kept))

    @property
    def ends_reduced(self) -> bool:
        return len(self.extents) - 1 in self.reduced


@dataclass(frozen=True)
class Normalization:
    """(x - mean) * scale / deviation + shift, in float64. Its work is `ShapedWork`, by `Grouping`s.

    A statistic that is an array is a further input, the mean first, with a value for each group. Where a computed
    deviation is 0 the factor of x - mean is 0, and where a given one is, 1.

    Schedules take both statistics in one pass, from the distances to a pivot: the given mean, or else the group's
    first member. So nothing large cancels, and a constant group has a deviation of exactly 0.
    """

    schedule: ClassVar[str] = "normalization"

    dtype: np.dtype[Any]
    mean: Origin
    deviation: Origin
    bias: int = 0  # added to each integer that is read

    @property
    def inputs(self) -> tuple[Format, ...]:
        return (Format(ONE_CHANNEL, self.dtype), *[STATISTICS] * (self.mean, self.deviation).count("array"))

    @functools.cached_property
    def output(self) -> Format:
        return Format(ONE_CHANNEL, F16 if self.dtype == F16 else F32)

    @property
    def sums(self) -> bool:
        return "computed" in (self.mean, self.deviation)

    @functools.cached_property
    def text(self) -> str:
        return f"normalization of {self.dtype} + {self.bias}: {self.mean} mean, {self.deviation} deviation"

    def tabulate(self, pieces: Sequence[Piece]) -> Work:
        arrays = len(self.inputs) - 1
        rows = [((1, math.prod(form.extents)), (1, form.groups)) for _, _, form in pieces]
        return dense_work(self, pieces, [values + groups * arrays + values for values, groups in rows])


def interpret(kernel: Normalization, work: ShapedWork, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    form = work.forms[piece]
    source, *arrays, target = interpreter.arrays_of(kernel, work, piece, bases)
    values = source.astype(np.float64).reshape(form.extents) + kernel.bias

    def given(slot: int, origin: Origin = "scalar") -> Any:
        if origin == "scalar":
            return packed_params.view(np.float32)[slot : slot + 2].sum(dtype=np.float64)
        return arrays.pop(0).reshape([n if axis in form.kept else 1 for axis, n in enumerate(form.extents)])

    with np.errstate(all="ignore"):
        values -= values.mean(form.reduced, keepdims=True) if kernel.mean == "computed" else given(MEAN, kernel.mean)
        if kernel.deviation == "computed":
            deviation = np.sqrt(np.square(values).mean(form.reduced, keepdims=True))
        else:
            deviation = given(DEVIATION, kernel.deviation)
        factor = np.where(deviation == 0, kernel.deviation != "computed", given(SCALE) / deviation)
        target[0, 0] = (values * factor + given(SHIFT)).astype(np.float32).ravel()
