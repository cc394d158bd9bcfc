"""Ops that look at a whole image: its sums and extremes, and its histogram.

A `tensor_` op gives a vector for each sample: each channel and then all together, or one number for one channel. It
works on the stored numbers, not on levels, and takes `roi` and `out` but neither `layout` nor `dtype`.
"""

from __future__ import annotations

import numpy as np

from augprim.batches.formats import F32, GREY_OR_RGB_LAYOUTS
from augprim.calls.array_parameters import lookup
from augprim.calls.op import planned_by
from augprim.calls.ops.statistics import Reduced, ReductionOp, SummarisedOp
from augprim.compiler.expr.expression import (
    LEVELS,
    Expr,
    clamp,
    maximum,
    minimum,
    pixel,
    rint,
    select,
    to_float,
    to_int,
)
from augprim.compiler.expr.math_functions import weighted
from augprim.compiler.kinds.histogram import BINS, COUNTS, Histogram
from augprim.compiler.tracer import Image

# BT.601 in thousandths, so that sums are exact and a tie is a tie.
_RED, _GREEN, _BLUE, _UNIT = 299, 587, 114, 1000
_RED_SPAN, _BLUE_SPAN = 2 * (_UNIT - _RED), 2 * (_UNIT - _BLUE)


@planned_by(ReductionOp)
def tensor_sum(src: Image) -> Reduced:
    """The sum of each channel and of all: exact, as uint64, or int64 if signed; floats are summed in float64."""
    return Reduced("sum", src.stored, F32 if src.format.is_float else np.dtype(f"{src.format.dtype.kind}8"))


@planned_by(ReductionOp)
def tensor_min(src: Image) -> Reduced:
    """The least value of each channel and of all, NaN aside. An empty sample gives the type's greatest."""
    return Reduced("min", src.stored, src.format.dtype)


@planned_by(ReductionOp)
def tensor_max(src: Image) -> Reduced:
    """The greatest value of each channel and of all, NaN aside. An empty sample gives the type's least."""
    return Reduced("max", src.stored, src.format.dtype)


@planned_by(ReductionOp)
def tensor_mean(src: Image) -> Reduced:
    """The mean of each channel and of all, as float32. An empty sample gives NaN."""
    return Reduced("mean", src.stored, F32)


@planned_by(ReductionOp)
def tensor_stddev(src: Image, *, mean: Image | None = lookup(None, dtype=F32, default=None)) -> Reduced:
    """sqrt(sum((v - mean)^2) / count) of each channel and of all, as float32. An empty sample gives NaN.

    `mean` is shaped like the result of `tensor_mean`, and may be on the GPU. Without it the true mean is used.
    """
    return Reduced("deviation", src.stored, F32)


def _equalizing(src: Image) -> Histogram:
    above, spread = COUNTS.up_to - COUNTS.lowest, COUNTS.pixels - COUNTS.lowest
    entry = select(spread > 0, _share_in_levels(maximum(above, 0), maximum(spread, 1)), COUNTS.level)
    return Histogram((src.format,), _luma(src), entry)


@planned_by(SummarisedOp, summary=_equalizing, layouts=GREY_OR_RGB_LAYOUTS, depths=("U8",))
def histogram_equalize(src: Image, *, table: Image = lookup(BINS)) -> Expr:
    """Spread the levels so that their cumulative counts rise evenly; in colour, those of Y in YCbCr. Takes U8."""
    (luma,) = table.at(_luma(src), 0)
    if src.format.channels == 1:
        return luma
    red, _, blue = src
    cr, cb = (
        minimum(rint(_ratio(channel * _UNIT - _fine_luma(src), span)), 127)
        for channel, span in ((red, _RED_SPAN), (blue, _BLUE_SPAN))
    )
    to_red, to_blue = _RED_SPAN / _UNIT, _BLUE_SPAN / _UNIT
    green = luma - cr * (to_red * _RED / _GREEN) - cb * (to_blue * _BLUE / _GREEN)
    return pixel((luma + cr * to_red, green, luma + cb * to_blue))


def _fine_luma(src: Image) -> Expr:
    return weighted(src, (_RED, _GREEN, _BLUE))


def _luma(src: Image) -> Expr:
    if src.format.channels == 1:
        return src.unscaled.args[0]
    return clamp(to_int(_ratio(_fine_luma(src), _UNIT)), 0, LEVELS)


def _ratio(whole: Expr, divisor: int) -> Expr:
    """Divide so that halves come out exactly: the reciprocal is in two parts, and the larger product is fused."""
    head = float(np.float32(1 / divisor))
    return whole * (1 / divisor - head) + whole * head


def _share_in_levels(part: Expr, whole: Expr) -> Expr:
    """Round 255 * part / whole, ties to even. The remainder is small, so it is right though products wrap."""
    guess = to_int(to_float(part) * LEVELS / to_float(whole))
    remainder = part * LEVELS - guess * whole
    is_off = abs(remainder) + (guess & 1) > whole - abs(remainder)
    return select(is_off, guess + select(remainder > 0, 1, -1), guess)
