"""Ops that put each value through a curve: brightness, contrast, gamma, thresholds and lookup tables."""

from __future__ import annotations

import functools
import math
import operator

from augprim.batches.formats import GREY_OR_RGB_LAYOUTS
from augprim.calls.array_parameters import lookup
from augprim.calls.ops.image import image_op
from augprim.calls.parameters import FLOAT_MAX, PER_CHANNEL, above, integer, real
from augprim.compiler.expr.expression import Expr, clamp, const, pixel, saturate, select, to_float, to_int
from augprim.compiler.expr.math_functions import exp2, log2, power, weighted
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.tracer import Image, Unscaled

_BT709_LUMA = (0.2126, 0.7152, 0.0722)


@image_op()
def brightness(src: Image, *, alpha: Expr = real(0, 20, default=1), beta: Expr = real(-255, 255, default=0)) -> Expr:
    """alpha * src + beta: `alpha` is a gain, and `beta` an offset in levels, of 255, also for a float picture.

    The result is cut to black and white, which are 0 and 1 in a float. Integers are rounded, ties to even.
    """
    return alpha * src + beta


@image_op()
def contrast(src: Image, *, contrast_factor: Expr = real(0), contrast_center: Expr = real(0, 255, default=128)) -> Expr:
    """Multiply the distance from `contrast_center`, a level of 0..255 and not the picture's mean, by `contrast_factor`.

    The result is cut to black and white, which are 0 and 1 in a float. Integers are rounded, ties to even.
    """
    return (src - contrast_center) * contrast_factor + contrast_center


@image_op()
def exposure(src: Image, *, exposure_factor: Expr = real(derive=lambda stops: [2.0 ** min(stops, 127)])) -> Expr:
    """Brighten by `exposure_factor` stops, not times: +1 doubles each value, 0 keeps it, and -1 halves it.

    The result is cut to black and white, which are 0 and 1 in a float. Integers are rounded, ties to even.
    """
    return src * exposure_factor


@image_op()
def gamma_correction(src: Image, *, gamma: Expr = real(0)) -> Expr:
    """255 * (src / 255) ^ gamma, so a `gamma` above 1 darkens.

    A float input is first cut to 0..1. Integers are rounded, ties to even.
    """
    return 255 * power(saturate(src / 255), gamma)


@image_op(layouts=GREY_OR_RGB_LAYOUTS)
def tone_map(src: Image, *, gamma: Expr = above(0, derive=lambda gamma: [min(1 / gamma, FLOAT_MAX)])) -> Expr:
    """Reinhard's curve and then a display's gamma, so a `gamma` above 1 brightens.

    In levels, 255 * (src / (255 + Y)) ^ (1 / gamma). Y is 0.2126 R + 0.7152 G + 0.0722 B, or the grey value itself.
    The result is cut to black and white, which are 0 and 1 in a float. Integers are rounded, ties to even.
    """
    luma = weighted(src, _BT709_LUMA) if src.format.channels == 3 else src
    if not src.format.is_byte or src.format.channels == 1:
        return 255 * power(src * (1 / (255 + luma)), gamma)
    # The first factor is a curve of one level, which a schedule looks up; the second serves all three channels.
    return 255 * power(saturate(src / 255), gamma) * exp2(-gamma * log2(luma / 255 + 1))


@image_op()
def posterize(src: Image, *, posterize_level_bits: Expr = integer(1, 8)) -> Expr:
    """Keep the top `posterize_level_bits` bits of each level, and clear the others.

    A float is first cut to 0..1 and rounded to one of the 256 levels, ties to even.
    """
    return to_int(clamp(src, 0, 255)) & (const(0xFF00) >> posterize_level_bits)


@image_op()
def solarize(
    src: Image,
    *,
    threshold: tuple[Expr, Expr] = real(0, 1, derive=lambda t: (t, math.floor(255 * t + 0.5)), derived=(FLOAT, FLOAT)),
) -> Expr:
    """Invert the values at or above `threshold`, which is on a scale of 0..1 also for an integer picture.

    A level v becomes 255 - v. For U8 and I8 the threshold is rounded to a level, half up. Floats are cut to 0..1.
    """
    share, level = threshold
    limit = level if src.format.is_byte else share * src.format.depth.span
    return clamp(select(src.unscaled >= limit, 255 - src, src), 0, 255)


@image_op()
def threshold(src: Image, *, min: Expr = real(size=PER_CHANNEL), max: Expr = real(size=PER_CHANNEL)) -> Expr:
    """White where every channel lies in min..max, else black. The bounds are in the input's own numbers, not levels."""
    stored = to_float(src.stored)
    return select(functools.reduce(operator.and_, (stored >= min) & (stored <= max)), 255.0, 0.0)


@image_op(depths=("U8", "I8"))
def lut(src: Image, *, lut: Image = lookup(256, sets_depth=True)) -> Unscaled:
    """Entry `level` of `lut`, an array of 256 for all channels, unchanged. The result has the table's depth."""
    return Unscaled(pixel(entry for level in src for entry in lut.unscaled_at(level, 0)))
