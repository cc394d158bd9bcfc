"""Resizes that run as gathers instead of a stage, and so skip the unused rows: nearest, bilinear and sparse bicubic.

resize_gathers.cuh finds the positions and weights, and handles the edges.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from augprim.batches.formats import F32, U8, Format
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr, clamp, node, select, to_float, to_int
from augprim.compiler.expr.math_functions import lerp, weighted
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample


class Tuning(NamedTuple):
    """How to gather for pieces whose steps, in inputs for each output, lie in a range on both axes."""

    steps: tuple[float, float]
    points: int  # pixels that a thread gathers for at once
    blocks: int  # that should fit a processor
    tile: tuple[int, int]
    by_chunks: bool = False  # whether a load takes 16 aligned bytes
    is_fenced: bool = True  # whether all of a thread's loads are kept ahead of its arithmetic
    is_staged: bool = True  # whether the results pass through shared memory
    prefetches: bool = False


@dataclasses.dataclass(frozen=True, eq=False)
class TunedResample(Resample):
    tuning: Tuning

    def __str__(self) -> str:
        return f"gathered by {self.tuning}, {super().__str__()}"


_SPARSE, _HALVING = (3.0, math.inf), (1.5, 2.5)
# By the input and the taps. Each was the fastest, or nearly, on 64 pictures of 1080 x 1920 to 224 x 224 or to half.
_TUNINGS = {
    (Format("PKD3", U8), 1): (
        Tuning(_SPARSE, 4, 8, (64, 16), is_fenced=False),
        Tuning(_HALVING, 8, 12, (128, 16), is_fenced=False, prefetches=True),
    ),
    (Format("PKD3", U8), 2): (
        Tuning(_SPARSE, 2, 8, (64, 8), is_fenced=False),
        Tuning(_HALVING, 2, 6, (128, 16), is_fenced=False, prefetches=True),
    ),
    (Format("PKD3", U8), 4): (Tuning(_SPARSE, 2, 6, (64, 8), is_fenced=False),),
    (Format("PKD3", F32), 1): (
        Tuning(_SPARSE, 2, 10, (128, 2), by_chunks=True, is_fenced=False, is_staged=False),
        Tuning(_HALVING, 4, 10, (128, 8), is_fenced=False),
    ),
    (Format("PKD3", F32), 2): (
        Tuning(_SPARSE, 2, 7, (64, 2), by_chunks=True, is_staged=False),
        Tuning(_HALVING, 2, 10, (128, 4)),
    ),
    (Format("PKD3", F32), 4): (
        Tuning(_SPARSE, 2, 4, (128, 8), by_chunks=True, is_fenced=False),
        Tuning((2.0, 3.0), 2, 9, (128, 16), is_fenced=False, is_staged=False),
    ),
}


def applies(stage: Resample) -> bool:
    return isinstance(stage, TunedResample) or stage.taps == 1 or (stage.taps == 2 and stage.weight is None)


def tunings_of(kernel: Kernel) -> Sequence[Tuning]:
    stage, source = kernel.stage, kernel.inputs[0]
    if not isinstance(stage, Resample) or kernel.loaded[0] != source or not (stage.taps == 4 or applies(stage)):
        return ()
    tunings = _TUNINGS.get((source, stage.taps or 0), ())
    if kernel.stage_is_output:
        return tunings
    # A map needs registers of its own. Bicubic is still gathered, so that a fused chain sums as its steps do.
    return [each._replace(points=1, blocks=4, is_fenced=False, is_staged=True) for each in tunings if stage.taps == 4]


def as_gathers(kernel: Kernel, stage: Resample, taps: int) -> Kernel:
    """Rewrite the kernel so that its map gathers and interpolates, and it has no stage."""
    dtype = kernel.inputs[0].dtype
    corner = node("pair_start", INT, (), 0), node("pair_start", INT, (), 1)
    across, down = node("pair_share", FLOAT, (), 0), node("pair_share", FLOAT, (), 1)

    def is_staged(leaf: Expr) -> bool:
        return leaf.op == "load" and leaf.value.source == 0

    def summed(values: Sequence[Expr], axis: int) -> Expr:
        weights = [node("pair_weight", FLOAT, (), (axis, place)) for place in range(4)]
        if not kernel.inputs[0].is_float:
            return weighted(map(to_float, values), weights)
        # A NaN must not spread to an output whose footprint holds it but gives it no weight.
        total = to_float(0)
        for value, weight in zip(values, weights, strict=True):
            total = select(abs(weight) > 0, value * weight + total, total)
        return total

    def resampled(load: Expr) -> Expr:
        places = [leaves.Gather(0, load.value.channel, taps, dx, dy) for dy in range(taps) for dx in range(taps)]
        footprint = [leaves.gather(place, corner, dtype) for place in places]
        if taps == 1:
            return footprint[0]
        if taps == 4:
            return summed([summed(footprint[dx::4], 1) for dx in range(4)], 0)
        a, b, c, d = map(to_float, footprint)
        return lerp(lerp(a, b, across), lerp(c, d, across), down)

    def replace(leaf: Expr) -> Expr:
        if not is_staged(leaf):
            return leaf
        value = resampled(leaf)
        return to_float(value) if leaf.type == FLOAT else to_int(clamp(value, *map(int, leaf.bounds)))

    # Where the stage's level is stored as a level, the store does the rounding.
    values = tuple(
        resampled(value) if is_staged(value) and value.type == INT and not kernel.output.is_float else replaced
        for value, replaced in zip(kernel.values, graph.substitute(kernel.values, replace), strict=True)
    )
    return dataclasses.replace(kernel, values=values, stage=None)
