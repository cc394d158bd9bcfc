"""Ops that take each output pixel from a computed position."""

from __future__ import annotations

from augprim.calls.image_op import image_op
from augprim.calls.parameters import choice, direction, flag
from augprim.compiler.expr import Expr, to_float
from augprim.compiler.leaves import X, Y
from augprim.compiler.tracer import Image

_INTERPOLATION = choice("nearest", "bilinear", default="bilinear")


@image_op()
def rotate(
    src: Image,
    *,
    angle: tuple[Expr, Expr] = direction(),
    interpolation: str = _INTERPOLATION,
    rpp_compat: Expr = flag(),
) -> Expr:
    """Turn anticlockwise by `angle` degrees about the pixel (W // 2, H // 2). The size stays; the corners are black.

    `interpolation` is "nearest" or "bilinear". With `rpp_compat`, "bilinear" stays off the last row and column.
    """
    cosine, sine = angle
    centre_x, centre_y = src.width >> 1, src.height >> 1
    u, v = to_float(X - centre_x), to_float(Y - centre_y)
    return src.sample((centre_x - sine * v) + cosine * u, (centre_y + cosine * v) + sine * u, interpolation, rpp_compat)
