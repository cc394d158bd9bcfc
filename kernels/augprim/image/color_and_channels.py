"""Ops on hue, saturation and colour, and ops that permute, drop or shift channels."""

from __future__ import annotations

import numpy as np

from augprim.batches.formats import RGB_LAYOUTS
from augprim.calls.ops.image import image_op
from augprim.calls.parameters import PER_CHANNEL, REQUIRED, RPP_COMPAT, angle_in_degrees, choice, flag, integer, real
from augprim.compiler.expr.expression import (
    Expr,
    Operand,
    known_within,
    maximum,
    minimum,
    pixel,
    quotient,
    saturate,
    select,
)
from augprim.compiler.expr.leaves import X, Y
from augprim.compiler.expr.math_functions import TINY, lerp, weighted
from augprim.compiler.tracer import Image

LUMA = (0.299, 0.587, 0.114)
_TO_GREY = np.array([LUMA] * 3)
# What a turn of the hue in YIQ multiplies by its cosine and by its sine. I and Q are U and V, turned by a fixed angle.
_IN_PHASE = np.eye(3) - _TO_GREY
_U_OVER_V = 0.492111 / 0.877283  # their factors of B - Y and R - Y
_TURNED_RED, _TURNED_BLUE = _IN_PHASE[2] * _U_OVER_V, -_IN_PHASE[0] / _U_OVER_V
_QUADRATURE = np.array([_TURNED_RED, -(LUMA[0] * _TURNED_RED + LUMA[2] * _TURNED_BLUE) / LUMA[1], _TURNED_BLUE])
_RPP_IN_PHASE = np.array([(0.701, -0.587, -0.114), (-0.299, 0.413, -0.114), (-0.300, -0.588, 0.886)])
_RPP_QUADRATURE = np.array([(0.168, 0.330, -0.497), (-0.328, 0.035, 0.292), (1.250, -1.050, -0.203)])


def _in_sixths(degrees: float) -> list[float]:
    """Give what turns a hue, and makes it count from green."""
    return [(degrees % 360 + 240) % 360 / 60]


def _adjust_hsv(src: Image, gain: Operand, offset: Operand, turn: Expr, saturation: Operand) -> Expr:
    r, g, b = src
    value = maximum(r, g, b)
    chroma = value - minimum(r, g, b)
    # Whichever channel is the largest, the hue lies 2 - `nearness` sixths from red: towards green, or towards blue.
    nearness = quotient((value - g) + (r - b), maximum(chroma, TINY))
    sixths = select(g < b, (turn - 2) + nearness, (turn + 2) - nearness)
    # Wrapped into -3..3, each channel's dip below the value is one plain trapezium.
    sixths = select(sixths >= 3, sixths - 6, sixths)
    dip = saturate(pixel((2 - abs(sixths - 1), abs(sixths) - 1, 2 - abs(sixths + 1))))
    chroma = minimum(chroma * saturation, value)
    if src.format.is_byte and chroma.op == "min":
        chroma = known_within(chroma, 0, 255)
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
    """Change HSV colours: `brightness` is a gain, `contrast` an offset in levels, and `hue` in degrees.

    The hue turns from red towards green, and the saturation is multiplied by `saturation`, up to full. Then each
    channel x becomes x * `brightness` + `contrast`. The names are RPP's.
    """
    return _adjust_hsv(src, brightness, contrast, hue, saturation)


@image_op(layouts=RGB_LAYOUTS)
def hue(src: Image, *, hue: Expr = real(derive=_in_sixths)) -> Expr:
    """Turn the HSV hue by `hue` degrees, not turns: 120 takes red to green. Saturation and value stay."""
    return _adjust_hsv(src, 1, 0, hue, 1)


@image_op(layouts=RGB_LAYOUTS)
def saturation(src: Image, *, saturation: Expr = real(0)) -> Expr:
    """Multiply the HSV saturation by `saturation`, up to full. 0 gives the largest channel's grey, not the luma."""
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
    rpp_compat: bool = RPP_COMPAT,
) -> Expr:
    """Change YIQ colours: `brightness` is an offset in levels, 1 + `contrast` the gain, and `hue` in degrees.

    With Y = 0.299 R + 0.587 G + 0.114 B, the vector (U, V) = (0.492111 (B - Y), 0.877283 (R - Y)) is turned from U
    towards V by `hue`, which takes red towards green, and multiplied by `saturation`. So grey stays grey. Back in RGB,
    each channel x becomes x * (1 + `contrast`) + `brightness`. Nothing is random.

    `rpp_compat` gives RPP's result: the matrix to three digits and transposed, which tints grey, and no `brightness`.
    """
    (cosine, sine), gain = hue, 1 + contrast
    matrices = (_TO_GREY.T, _RPP_IN_PHASE.T, _RPP_QUADRATURE.T) if rpp_compat else (_TO_GREY, _IN_PHASE, _QUADRATURE)
    rows = [
        [(grey + saturation * (cosine * along + sine * across)) * gain for grey, along, across in row]
        for row in np.stack(matrices, axis=-1).tolist()
    ]
    if rpp_compat:
        return pixel(weighted(src, row) for row in rows)
    # A row sums to the gain. Counted from green, the channels of a grey get the same bits, and so round alike.
    r, g, b = src
    return pixel(weighted((g * gain + brightness, r - g, b - g), (1, row[0], row[2])) for row in rows)


@image_op(layouts=RGB_LAYOUTS)
def color_cast(src: Image, *, rgb: Expr = real(0, 255, size=PER_CHANNEL), alpha: Expr = real(0)) -> Expr:
    """Tint with `rgb`, in levels. `alpha` is the weight of the image, not of the tint: rgb + alpha * (src - rgb)."""
    return lerp(rgb, src, alpha)


@image_op(layouts=RGB_LAYOUTS)
def color_temperature(src: Image, *, adjustment_value: Expr = integer(-100, 100)) -> Expr:
    """Add `adjustment_value` levels, not kelvins, to red, and take them from blue."""
    return src + adjustment_value * pixel((1, 0, -1))


@image_op(layouts=RGB_LAYOUTS, gives="PLN1", keeps_range=True)
def color_to_greyscale(src: Image, *, src_subpixel_layout: str = choice("RGB", "BGR", default="RGB")) -> Expr:
    """0.299 R + 0.587 G + 0.114 B, as PLN1. With `src_subpixel_layout` "BGR", channel 0 is blue."""
    return weighted(src, LUMA if src_subpixel_layout == "RGB" else LUMA[::-1])


@image_op(layouts=RGB_LAYOUTS, only_moves=True)
def channel_permute(src: Image, *, permutation: tuple[Expr, ...] = integer(0, 2, size=3)) -> Expr:
    """Channel c of the result is channel `permutation[c]`."""
    r, g, b = src
    return pixel(select(channel == 0, r, select(channel == 1, g, b)) for channel in permutation)


@image_op(only_moves=True)
def channel_dropout(src: Image, *, dropout: Expr = flag(REQUIRED, size=PER_CHANNEL)) -> Expr:
    """Keep each channel whose entry in `dropout` is 1, and make those with 0 black. Nothing is random."""
    return select(dropout, src, 0.0)


@image_op(layouts=RGB_LAYOUTS, only_moves=True)
def glitch(src: Image, *, rgb_offsets: tuple[Expr, ...] = integer(size=6, rows=3)) -> Expr:
    """Read channel c at (x + dx, y + dy), with (dx, dy) = `rgb_offsets[c]`; where that is outside, at (x, y)."""

    def shifted(channel: int) -> Expr:
        dx, dy = rgb_offsets[2 * channel :][:2]
        inside = (-dx <= X) & (X - src.width < -dx) & ((-dy <= Y) & (Y - src.height < -dy))
        return select(inside, src.at(X + dx, Y + dy).args[channel], src.args[channel])

    return pixel(map(shifted, range(3)))
