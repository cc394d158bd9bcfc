"""Ops that change each value of a clip by itself."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from augprim.batches.formats import F32, Format
from augprim.batches.placement import Placement
from augprim.batches.strided_launch import OUT, Operand, kernel_of, launches
from augprim.calls import regions
from augprim.calls.op import Plan
from augprim.calls.ops.arrays import ArrayOp, place
from augprim.calls.ops.elementwise import elementwise_op, planned_by
from augprim.calls.ops.statistics import Feed
from augprim.calls.parameters import above, real
from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import Expr, const, maximum, select
from augprim.compiler.expr.math_functions import log2
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kinds.elementwise import element
from augprim.compiler.kinds.reduction import Reduction

_PEAK = Reduction.of("max", leaves.load(0, 0, F32), (Format("PLN1", F32),), F32)


@elementwise_op(ranks=(1, 2))
def audio_tensor_add_tensor(src: Expr, *, src2: Expr = real()) -> Expr:
    """x + src2, which is one number for each sample."""
    return src + src2


@elementwise_op(ranks=(1, 2))
def audio_tensor_mul_scalar(src: Expr, *, scalar_value: Expr = real()) -> Expr:
    """x * scalar_value."""
    return src * scalar_value


class _AgainstThePeak(ArrayOp):
    """Its function also gets each sample's largest value. That is only looked for if a last parameter is 0."""

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (clips,) = sources
        result = place(clips.shapes, F32, clips.device, out)
        rows = np.insert(clips.shapes.prod(axis=1, keepdims=True), [0, 0], 1, axis=1)
        feed = Feed(_PEAK, regions.whole(Placement(rows, clips.offsets, F32, "PLN1", clips.device)), clips.device)
        values, target = Operand.of(0, clips), Operand.of(OUT, result)
        peaks = Operand(1, feed.table.offsets, np.zeros_like(clips.shapes))

        def planned(peak: Expr, *inputs: Operand) -> Any:
            value = self.function(element(0, FLOAT), peak, **self.traced_numbers(1))
            return launches(kernel_of(value, (F32,) * len(inputs), F32), clips.shapes, [*inputs, target], clips.device)

        direct, fed = planned(const(0.0), values), feed.ahead_of(planned(element(1, FLOAT), values, peaks))

        def launch(bases: tuple[int, ...], words: bytes, count: int) -> None:
            for each in direct if all(memoryview(words).cast("f")[-count:]) else fed:
                each(bases, words, count)

        return Plan(result, [launch], 1)


@planned_by(_AgainstThePeak, ranks=(1, 2), derived=1)
def to_decibels(
    src: Expr,
    peak: Expr,
    *,
    cut_off_db: Expr = real(default=-200),
    multiplier: Expr = above(0, default=10),
    reference_magnitude: Expr = real(0, default=0),
) -> Expr:
    """multiplier * log10(x / r), and at least `cut_off_db`, which is also what a ratio of 0 or less gives.

    r is `reference_magnitude`; if that is 0, the sample's largest value; if that is 0 too, 1. No ratio counts as less
    than 2^-149.
    """
    reference = select(reference_magnitude > 0, reference_magnitude, select(peak == 0, 1.0, peak))
    signed = select(reference < 0, -src, src)
    # The ratio itself might leave float32's range.
    octaves = select(signed < math.inf, log2(signed), signed) - log2(abs(reference))
    scale = multiplier * math.log10(2)
    level, floor = octaves * scale, maximum(cut_off_db, scale * -149.0)
    return select((signed <= 0) | (level < floor), floor, level)
