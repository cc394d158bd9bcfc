"""Ops that copy, crop or flip an image, and the one that also normalizes it."""

from __future__ import annotations

from augprim.calls.ops.image import image_op
from augprim.calls.parameters import PER_CHANNEL, flag, real
from augprim.compiler.expr.expression import Expr, const
from augprim.compiler.tracer import Image, Unscaled


@image_op()
def copy(src: Image) -> Expr:
    """The same values, in another layout or depth if asked."""
    return src


@image_op(required=("roi",))
def crop(src: Image) -> Expr:
    """The rectangle `roi`."""
    return src


@image_op()
def flip(src: Image, *, horizontal: Expr = flag(), vertical: Expr = flag()) -> Expr:
    """Reverse the columns, the rows, or both."""
    return src.mirrored(horizontal, vertical)


@image_op()
def crop_mirror_normalize(
    src: Image,
    *,
    offset: Expr = real(size=PER_CHANNEL),
    multiplier: Expr = real(size=PER_CHANNEL),
    mirror: Expr = flag(),
) -> Unscaled:
    """Crop to `roi`, with `mirror` reverse the columns, and give value * multiplier + offset for each channel.

    Nothing is scaled by 255: a float input counts as it is stored, and a float result is that number, not clamped.
    For a mean m and a deviation s, `multiplier` is 1 / s and `offset` is -m / s.
    """
    return Unscaled(src.mirrored(mirror, const(False)).unscaled * multiplier + offset)
