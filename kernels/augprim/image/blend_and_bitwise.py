"""Blend, magnitude and phase of two images, and the bitwise ops."""

from __future__ import annotations

import math

from augprim.calls.ops.image import image_op
from augprim.calls.parameters import real
from augprim.compiler.expr.expression import Expr, sqrt, to_int
from augprim.compiler.expr.math_functions import atan2, lerp
from augprim.compiler.tracer import Image


@image_op()
def blend(src: Image, src2: Image, *, alpha: Expr = real(0, 1)) -> Expr:
    """alpha * src + (1 - alpha) * src2."""
    return lerp(src2, src, alpha)


@image_op()
def magnitude(src: Image, src2: Image) -> Expr:
    """sqrt(src^2 + src2^2)."""
    return sqrt(src * src + src2 * src2)


@image_op()
def phase(src: Image, src2: Image) -> Expr:
    """The angle atan2(src, src2), with a right angle at level 255; 0 where both are 0."""
    return atan2(src, src2) * (510 / math.pi)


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
