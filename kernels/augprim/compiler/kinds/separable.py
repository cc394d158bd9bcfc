"""The kind of kernel that filters a volume along each of its axes in turn."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from augprim.batches.formats import ONE_CHANNEL, Format
from augprim.batches.placement import Ints
from augprim.compiler import interpreter
from augprim.compiler.expr.primitives import PRIMITIVES
from augprim.compiler.kernel.array_boxes import ShapedWork
from augprim.compiler.kernel.volume_boxes import VolumeBox, box_work, rounded_to
from augprim.compiler.kernel.window_filters import BORDERS

MAX_RADIUS = 32
OUTSIDE = -1  # in place of an index, where the border is 0


@dataclass(frozen=True)
class Taps(VolumeBox):
    """The form of a piece. Weights and borders are data of a plan, so that no new width recompiles."""

    weights: tuple[tuple[float, ...], ...]  # for z, y and x; each count is odd
    border: str  # one of `BORDERS`

    @property
    def radii(self) -> list[int]:
        return [len(weights) // 2 for weights in self.weights]

    def indices(self, axis: int) -> Ints:
        """Say what each position reads, from `radius` before the axis to as far behind it. Output i starts at i."""
        extent, radius, border = self.extents[axis], len(self.weights[axis]) // 2, BORDERS[self.border]
        indices = np.arange(-radius, extent + radius)
        if border in ("edge", "constant"):
            before, behind = (0, extent - 1) if border == "edge" else (OUTSIDE, OUTSIDE)
            indices[:radius], indices[radius + extent :] = before, behind
            return indices
        repeats_edge = border == "symmetric"
        period = max(2 * (extent - 1 + repeats_edge), 1)
        return np.minimum(indices % period, (-repeats_edge - indices) % period, out=indices)


@dataclass(frozen=True)
class Separable:
    """Weighted sums along z, then y, then x. Its work is `ShapedWork`, by `Taps`.

    Each sum is a chain of fused multiply-adds in float32, from 0 and from the first tap on. Only the last is rounded
    to the depth.
    """

    schedule: ClassVar[str] = "separable"
    tabulate = box_work

    dtype: np.dtype[Any]
    interleave: int

    @property
    def inputs(self) -> tuple[Format, ...]:
        return (self.output,)

    @property
    def output(self) -> Format:
        return Format(ONE_CHANNEL, self.dtype)

    @functools.cached_property
    def text(self) -> str:
        return f"separable filter of {self.dtype}, {self.interleave} side by side"


def interpret(kernel: Separable, work: ShapedWork, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    form: Taps = work.forms[piece]
    source, target = interpreter.arrays_of(kernel, work, piece, bases)
    values = form.within(source).astype(np.float32)
    for axis, weights in enumerate(form.weights):
        values, indices = values.swapaxes(0, axis), form.indices(axis)
        padded, values = values[indices], np.zeros_like(values)
        padded[indices == OUTSIDE] = 0
        with np.errstate(all="ignore"):
            for tap, weight in enumerate(np.array(weights, np.float32)):
                values = PRIMITIVES["fma"](padded[tap:][: len(values)], weight, values).astype(np.float32)
        values = values.swapaxes(0, axis)
    target[0, 0] = rounded_to(values, kernel.dtype).ravel()
