"""Ops on hue, saturation and colour, and ops that permute, drop or shift channels."""

from __future__ import annotations

import numpy as np

from augprim.batches.formats import RGB_LAYOUTS
from augprim.calls.ops.image import image_op
from augprim.calls.parameters import PER_CHANNEL, REQUIRED, angle_in_degrees, choice, flag, integer, real
from augprim.compiler.expr.expression import Expr, Operand, maximum, minimum, pixel, quotient, saturate, select
from augprim.compiler.expr.leaves import X, Y
from augprim.compiler.expr.math_functions import TINY, lerp, weighted
from augprim.compiler.tracer import Image

LUMA = (0.299, 0.587, 0.114)
_TO_GREY = np.array([LUMA] * 3)
# What a turn of the hue in YIQ multiplies by its cosine and by its sine, as RPP rounds them.
_IN_PHASE = np.array([(0.701, -0.587, -0.114), (-0.299, 0.413, -0.114), (-0.300, -0.588, 0.886)])
_QUADRATURE = np.array([(0.168, 0.330, -0.497), (-0.328, 0.035, 0.292), (1.250, -1.050, -0.203)])


def _in_sixths(degrees: float) -> list[float]:
    return [degrees % 360 / 60]


def value_chroma_hue(src: Image, rotation: Operand) -> tuple[Expr, Expr, Expr]:
    """Return HSV's value; the value less the smallest channel; and the hue in sixths, -1..5, plus `rotation`."""
    r, g, b = src
    value = maximum(r, g, b)
    chroma = value - minimum(r, g, b)
    rise = select(value == r, g - b, select(value == g, b - r, r - g))
    start = select(value == r, rotation, select(value == g, rotation + 2, rotation + 4))
    return value, chroma, start + quotient(rise, maximum(chroma, TINY))


def _adjust_hsv(src: Image, gain: Operand, offset: Operand, rotation: Operand, saturation: Operand) -> Expr:
    value, chroma, sixths = value_chroma_hue(src, rotation)
    # Wrapped into -1..5, each channel's dip below the value is one plain trapezium.
    sixths = sixths - select(sixths >= 5, 6.0, 0.0)
    dip = saturate(pixel((2 - abs(sixths - 3), abs(sixths - 2) - 1, 2 - abs(sixths - 1))))
    chroma = minimum(chroma * saturation, value)
    return (value * gain + offset) + chroma * -gain * dip


@image_op(layouts=RGB_LAYOUTS)
def color_twist(
    src: Image,
    *,
    brightness: Expr = real(0, 20, default=1),
    contrast: Expr = real(-255, 255, default=0),
    hue: Expr = real(default=0, derive=_in_sixths),
    saturation: Expr = real(0, default=1),
) -> Expr:
    """Turn the HSV hue by `hue` degrees and scale the saturation; then multiply by `brightness` and add `contrast`.

    The names are RPP's: `brightness` is a gain, and `contrast` an offset in levels.
    """
    return _adjust_hsv(src, brightness, contrast, hue, saturation)


@image_op(layouts=RGB_LAYOUTS)
def hue(src: Image, *, hue: Expr = real(derive=_in_sixths)) -> Expr:
    """Turn the HSV hue by `hue` degrees."""
    return _adjust_hsv(src, 1, 0, hue, 1)


@image_op(layouts=RGB_LAYOUTS)
def saturation(src: Image, *, saturation: Expr = real(0)) -> Expr:
    """Multiply the HSV saturation by `saturation`, up to full."""
    value = maximum(*src)
    return value - (value - src) * minimum(quotient(value, maximum(value - minimum(*src), TINY)), saturation)


@image_op(layouts=RGB_LAYOUTS)
def color_jitter(
    src: Image,
    *,
    brightness: Expr = real(-255, 255, default=0),
    contrast: Expr = real(-1, 255, default=0),
    hue: tuple[Expr, Expr] = angle_in_degrees(default=0),
    saturation: Expr = real(0, default=1),
    rpp_compat: Expr = flag(),
) -> Expr:
    """Turn the YIQ hue by `hue` degrees and scale the saturation; then multiply by 1 + `contrast` and add `brightness`.

    Nothing is random. `rpp_compat` gives RPP's result: the matrix transposed, which tints grey, and no `brightness`.
    """
    cosine, sine = hue

    def entry(row: int, column: int) -> Expr:
        grey, rpp_grey = _TO_GREY[row, column], _TO_GREY[column, row]
        ours = grey + saturation * (cosine * (float(row == column) - grey) - sine * _QUADRATURE[row, column])
        rpps = rpp_grey + saturation * (cosine * _IN_PHASE[column, row] + sine * _QUADRATURE[column, row])
        return select(rpp_compat, rpps, ours) * (1 + contrast)

    offset = select(rpp_compat, 0.0, brightness)
    return pixel(weighted((offset, *src), (1, *(entry(row, column) for column in range(3)))) for row in range(3))


@image_op(layouts=RGB_LAYOUTS)
def color_cast(src: Image, *, rgb: Expr = real(0, 255, size=PER_CHANNEL), alpha: Expr = real(0)) -> Expr:
    """Blend with the colour `rgb`, in levels. `alpha` is the weight of the image."""
    return lerp(rgb, src, alpha)


@image_op(layouts=RGB_LAYOUTS)
def color_temperature(src: Image, *, adjustment_value: Expr = integer(-100, 100)) -> Expr:
    """Add `adjustment_value` levels to red, and take them from blue."""
    return src + adjustment_value * pixel((1, 0, -1))


@image_op(layouts=RGB_LAYOUTS, gives="PLN1")
def color_to_greyscale(src: Image, *, src_subpixel_layout: str = choice("RGB", "BGR", default="RGB")) -> Expr:
    """0.299 R + 0.587 G + 0.114 B, as PLN1. With `src_subpixel_layout` "BGR", channel 0 is blue."""
    return weighted(src, LUMA if src_subpixel_layout == "RGB" else LUMA[::-1])


@image_op(layouts=RGB_LAYOUTS)
def channel_permute(src: Image, *, permutation: tuple[Expr, ...] = integer(0, 2, size=3)) -> Expr:
    """Channel c of the result is channel `permutation[c]`."""
    r, g, b = src
    return pixel(select(channel == 0, r, select(channel == 1, g, b)) for channel in permutation)


@image_op()
def channel_dropout(src: Image, *, dropout: Expr = flag(REQUIRED, size=PER_CHANNEL)) -> Expr:
    """Keep each channel whose entry in `dropout` is 1, and make the others black."""
    return select(dropout, src, 0.0)


@image_op(layouts=RGB_LAYOUTS)
def glitch(src: Image, *, rgb_offsets: tuple[Expr, ...] = integer(size=6, rows=3)) -> Expr:
    """Take each channel from its (dx, dy) of `rgb_offsets` further on; where that is outside, leave it as it is."""

    def shifted(channel: int) -> Expr:
        dx, dy = rgb_offsets[2 * channel :][:2]
        inside = (-dx <= X) & (X - src.width < -dx) & ((-dy <= Y) & (Y - src.height < -dy))
        return select(inside, src.at(X + dx, Y + dy).args[channel], src.args[channel])

    return pixel(map(shifted, range(3)))
