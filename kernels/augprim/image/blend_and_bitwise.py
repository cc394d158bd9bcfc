"""Blend, magnitude and phase of two images, and the bitwise ops."""

from __future__ import annotations

import math

from augprim.calls.ops.image import image_op
from augprim.calls.parameters import real
from augprim.compiler.expr.expression import Expr, maximum, select, sqrt, to_int
from augprim.compiler.expr.math_functions import atan2, lerp
from augprim.compiler.tracer import Image


@image_op(keeps_range=True)
def blend(src: Image, src2: Image, *, alpha: Expr = real(0, 1)) -> Expr:
    """alpha * src + (1 - alpha) * src2: `alpha` is the share of the first picture.

    Integers are rounded, ties to even. Floats keep their range, but `rpp_compat` cuts them to 0..1.
    """
    return lerp(src2, src, alpha)


@image_op(keeps_range=True)
def magnitude(src: Image, src2: Image) -> Expr:
    """sqrt(src^2 + src2^2), in levels.

    Integers are rounded, ties to even, and saturate. Floats may pass 1, but `rpp_compat` cuts them there.
    """
    return sqrt(src * src + src2 * src2)


@image_op(keeps_range=True)
def phase(src: Image, src2: Image) -> Expr:
    """The angle atan2(src, src2), where `src` is y and `src2` is x. A right angle is level 255, or 1 in a float.

    It is 0 where both are 0. Integers are rounded, ties to even, and saturate. Negative floats give the other
    quadrants, so a float result lies in -2..2: multiply it by pi / 2 for radians. `rpp_compat` cuts it to 0..1.
    """
    if not src.format.is_float:
        return atan2(src, src2) * (510 / math.pi)
    gain = select(maximum(abs(src), abs(src2)) < 2.0**-60, 2.0**60, 1.0)  # atan2 takes what is far smaller for 0
    return atan2(src * gain, src2 * gain) * (510 / math.pi)


@image_op(depths=("U8",))
def bitwise_and(src: Image, src2: Image) -> Expr:
    """src & src2."""
    return to_int(src) & to_int(src2)


@image_op(depths=("U8",))
def bitwise_or(src: Image, src2: Image) -> Expr:
    """src | src2."""
    return to_int(src) | to_int(src2)


@image_op(depths=("U8",))
def bitwise_xor(src: Image, src2: Image) -> Expr:
    """src ^ src2."""
    return to_int(src) ^ to_int(src2)


@image_op(depths=("U8",))
def bitwise_not(src: Image) -> Expr:
    """255 - src."""
    return to_int(src) ^ 255
