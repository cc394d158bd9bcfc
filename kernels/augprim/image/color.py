"""Ops that change each pixel's colour by itself."""

from __future__ import annotations

from augprim.calls.image_op import image_op
from augprim.calls.parameters import real
from augprim.compiler.expr import Expr, maximum, minimum, pixel, quotient, saturate, select
from augprim.compiler.maths import TINY
from augprim.compiler.tracer import Image
from augprim.formats import RGB_LAYOUTS


@image_op()
def brightness(src: Image, *, alpha: Expr = real(0, 20, default=1), beta: Expr = real(-255, 255, default=0)) -> Expr:
    """alpha * src + beta, with `alpha` in 0..20 and `beta` in levels, -255..255."""
    return alpha * src + beta


@image_op(layouts=RGB_LAYOUTS)
def color_twist(
    src: Image,
    *,
    brightness: Expr = real(0, 20, default=1),
    contrast: Expr = real(-255, 255, default=0),
    hue: Expr = real(default=0, derive=lambda degrees: [degrees % 360 / 60]),
    saturation: Expr = real(0, default=1),
) -> Expr:
    """Turn the HSV hue by `hue` degrees and scale the saturation; then multiply by `brightness` and add `contrast`.

    The names are RPP's: `brightness` (0..20) is a gain, and `contrast` (-255..255) an offset in levels.
    """
    r, g, b = src
    value = maximum(r, g, b)
    spread = value - minimum(r, g, b)
    rise = select(value == r, g - b, select(value == g, b - r, r - g))
    start = select(value == r, hue, select(value == g, hue + 2, hue + 4))
    # In sixths of a turn, wrapped into -1..5: there each channel's dip below the value is one plain trapezium.
    sixths = start + quotient(rise, maximum(spread, TINY))
    sixths = sixths - select(sixths >= 5, 6.0, 0.0)
    dip = saturate(pixel((2 - abs(sixths - 3), abs(sixths - 2) - 1, 2 - abs(sixths - 1))))
    chroma = minimum(spread * saturation, value)
    return (value * brightness + contrast) + chroma * -brightness * dip
