"""Nearest and bilinear resize. They run as gathers instead of a stage, since gathers skip the unused rows.

resize_nearest_bilinear.cuh finds the positions and weights, and handles the edges.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr, clamp, node, select, to_float, to_int
from augprim.compiler.expr.math_functions import lerp, weighted
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample


@dataclasses.dataclass(frozen=True)
class Trial:
    """Settings that are yet to be measured on a GPU. With one, bicubic runs as gathers too."""

    points: int  # pixels that a thread gathers for at once
    blocks: int  # that should fit a processor
    chunk: int = 0  # bytes of an aligned load, or 0 for the usual choice
    staged: bool = True  # whether the results pass through shared memory
    ahead: bool = False  # whether all loads are written before the arithmetic
    prefetch: str = ""  # "lines" or "bulk"
    tile: tuple[int, int] = (256, 16)


TRIAL: Trial | None = None  # whoever sets it must clear the caches of schedules and of compiled kernels


def applies(stage: Resample) -> bool:
    if TRIAL is not None and stage.taps == 4:
        return True
    return stage.taps == 1 or (stage.taps == 2 and stage.weight is None)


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
