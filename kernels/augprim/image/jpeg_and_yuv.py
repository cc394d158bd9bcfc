"""The losses of JPEG compression, computed without making a file, and from NV12 video frames to RGB.

A frame is U8 PLN1 of the shape (1, 3H/2, W): H rows of luma, then H/2 rows of U, V pairs.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from augprim.batches.formats import GREY_OR_RGB_LAYOUTS, ONE_CHANNEL
from augprim.calls.op import planned_by
from augprim.calls.ops.image import Nv12Op, image_op
from augprim.calls.parameters import choice, integer
from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import LEVELS, Expr, clamp, from_bits, pixel, rint, to_bits, to_float
from augprim.compiler.expr.leaves import X, Y
from augprim.compiler.expr.math_functions import weighted
from augprim.compiler.tracer import Image

# The shares of red and of blue in the luma.
_STANDARDS = {
    "BT709": (0.2126, 0.0722),
    "FCC": (0.30, 0.11),
    "BT601": (0.299, 0.114),
    "SMPTE240M": (0.212, 0.087),
    "BT2020": (0.2627, 0.0593),
}
_STANDARD = choice(*_STANDARDS, default="BT709")
_RANGE = choice("full", "studio", default="full")
_nv12_op = planned_by(Nv12Op, layouts=(ONE_CHANNEL,), depths=("U8",), gives="PKD3")
_MIDDLE = 128

# The JPEG standard's Annex K. A row is a vertical frequency.
_LUMA_STEPS = (
    *(16, 11, 10, 16, 24, 40, 51, 61),
    *(12, 12, 14, 19, 26, 58, 60, 55),
    *(14, 13, 16, 24, 40, 57, 69, 56),
    *(14, 17, 22, 29, 51, 87, 80, 62),
    *(18, 22, 37, 56, 68, 109, 103, 77),
    *(24, 35, 55, 64, 81, 104, 113, 92),
    *(49, 64, 78, 87, 103, 121, 120, 101),
    *(72, 92, 95, 98, 112, 100, 103, 99),
)
_CHROMA_STEPS = (
    *(17, 18, 24, 47, 99, 99, 99, 99),
    *(18, 21, 26, 66, 99, 99, 99, 99),
    *(24, 26, 56, 99, 99, 99, 99, 99),
    *(47, 66, 99, 99, 99, 99, 99, 99),
    *(99,) * 32,
)

# The orthonormal DCT-II of 8 points, a row for each frequency. The second half of a row mirrors the first.
_FLAT = math.sqrt(1 / 8)
_BASIS = [[math.cos((2 * x + 1) * u * math.pi / 16) / 2 if u else _FLAT for x in range(4)] for u in range(8)]


def _luma(colour: Expr) -> Expr:
    grey = weighted(colour, (0.299, 0.587, 0.114)) if len(colour.args) == 3 else colour.args[0]
    return clamp(grey, 0, LEVELS) - _MIDDLE


def _chroma(colour: Expr) -> list[Expr]:
    blue, red = weighted(colour, (-0.168736, -0.331264, 0.5)), weighted(colour, (0.5, -0.418688, -0.081312))
    return [clamp(difference, -_MIDDLE, LEVELS - _MIDDLE) for difference in (blue, red)]


def _dct(x: Sequence[Expr]) -> list[Expr]:
    sums, differences = [x[n] + x[7 - n] for n in range(4)], [x[n] - x[7 - n] for n in range(4)]
    outer, inner = sums[0] + sums[3], sums[1] + sums[2]
    # Whole levels put frequencies 0 and 4 on exact ties of the quantiser, where the last bit decides. RPP's results
    # need this order of sums, and then one rounded product.
    even = [
        (outer + inner) * _FLAT,
        weighted((sums[0] - sums[3], sums[1] - sums[2]), _BASIS[2][:2]),
        (outer - inner) * _FLAT,
        weighted((sums[0] - sums[3], sums[1] - sums[2]), _BASIS[6][:2]),
    ]
    return [weighted(differences, _BASIS[u]) if u % 2 else even[u // 2] for u in range(8)]


def _inverse_dct(f: Sequence[Expr]) -> list[Expr]:
    flat = (f[0] + f[4]) * _FLAT, (f[0] - f[4]) * _FLAT
    bent = [weighted((f[2], f[6]), (_BASIS[2][x], _BASIS[6][x])) for x in range(2)]
    even = flat[0] + bent[0], flat[1] + bent[1], flat[1] - bent[1], flat[0] - bent[0]
    odd = [weighted(f[1::2], (row[x] for row in _BASIS[1::2])) for x in range(4)]
    return [even[x] + odd[x] for x in range(4)] + [even[x] - odd[x] for x in reversed(range(4))]


def _quantised(coefficient: Expr, step: Expr) -> Expr:
    # The last bit of a tie is 0. Setting it moves the tie away from zero, and no other value across one.
    return rint(from_bits(to_bits(coefficient / step) | 1)) * step


def _step_scale(quality: int) -> tuple[float]:
    return (50 / quality if quality < 50 else 2 - quality / 50,)


@image_op(layouts=GREY_OR_RGB_LAYOUTS)
def jpeg_compression_distortion(src: Image, *, quality: Expr = integer(1, 100, derive=_step_scale)) -> Expr:
    """What JPEG at `quality` does to an image: colour at half the resolution, and quantised 8 x 8 blocks.

    The planes are JFIF's Y, Cb and Cr, less 128; the last two are means of 2 x 2 pixels, and repeated afterwards.
    Blocks start at the top left, and the last row and column are repeated to fill them. The steps are those of the
    standard's Annex K, times 50 / quality below 50 and 2 - quality / 50 from there, limited to 1..255. Coefficients of
    the orthonormal DCT round to a step with ties away from zero. Unlike a codec, it rounds neither planes nor steps.
    """
    luma, *chroma = src.in_blocks(
        whole=_luma,
        halved=_chroma,
        forward=_dct,
        tables=(_LUMA_STEPS, _CHROMA_STEPS, _CHROMA_STEPS),
        weight=lambda entry: clamp(entry * quality, 1, LEVELS),
        step=_quantised,
        inverse=_inverse_dct,
    )
    grey = clamp(luma + _MIDDLE, 0, LEVELS)
    if not chroma:
        return grey
    blue, red = chroma
    return pixel((grey + 1.402 * red, grey - 0.344136 * blue - 0.714136 * red, grey + 1.772 * blue))


def _rgb(src: Image, taps: list[tuple[Expr | int, float]], col_standard: str, color_range: str) -> Expr:
    """Convert to RGB. `taps` are the rows of chroma to mix, counted from the pixel's own, with their weights."""
    rows = leaves.field(leaves.TARGET, "height") >> 1
    # The lower row of a block, since the frame's last row starts none.
    above = src.height - rows - 1
    pairs = [src.block(X & -2, above + clamp((Y >> 1) + step, 0, rows - 1))[1] for step, _ in taps]
    u, v = (weighted(map(to_float, side), (weight for _, weight in taps)) - 128 for side in zip(*pairs, strict=True))
    luma, gain = (src, 1.0) if color_range == "full" else ((src - 16) * (255 / 219), 255 / 224)
    red, blue = _STANDARDS[col_standard]
    to_red, to_blue, green = 2 * (1 - red) * gain, 2 * (1 - blue) * gain, 1 - red - blue
    channels = (luma + v * to_red, luma - v * (red * to_red / green) - u * (blue * to_blue / green), luma + u * to_blue)
    return pixel(value for (value,) in channels)


@_nv12_op
def yuv_to_rgb(src: Image, *, col_standard: str = _STANDARD, color_range: str = _RANGE) -> Expr:
    """An NV12 frame, U8 PLN1 (1, 3H/2, W), as H x W RGB; PKD3 by default. Each 2 x 2 pixels share their chroma.

    H rows of Y come first, and then H/2 rows of U, V pairs, which count from 128. For `color_range` "studio", Y becomes
    (Y - 16) * 255 / 219, and U and V are multiplied by 255 / 224. Then R = Y + 2 (1 - r) V, B = Y + 2 (1 - b) U and
    G = (Y - r R - b B) / (1 - r - b). (r, b) is (0.2126, 0.0722) for "BT709", (0.30, 0.11) for "FCC", (0.299, 0.114)
    for "BT601", (0.212, 0.087) for "SMPTE240M" and (0.2627, 0.0593) for "BT2020". OpenCV's NV12 is "BT601", "studio".

    `roi` counts in pixels of the result, and must be even.
    """
    return _rgb(src, [(0, 1)], col_standard, color_range)


@_nv12_op
def yuv_to_rgb_linear_v(src: Image, *, col_standard: str = _STANDARD, color_range: str = _RANGE) -> Expr:
    """As `yuv_to_rgb`, but an even row takes the mean of its chroma and the one above, if there is one."""
    return _rgb(src, [((Y & 1) - 1, 0.5), (0, 0.5)], col_standard, color_range)


@_nv12_op
def yuv_to_rgb_cubic_v(src: Image, *, col_standard: str = _STANDARD, color_range: str = _RANGE) -> Expr:
    """As `yuv_to_rgb`, but with the chroma interpolated down the columns by a cubic of four taps.

    An even row weighs the rows of chroma from two above its own to one below by (-9, 77, 279, -27) / 320. An odd row
    takes the mirror image of that. The edge is repeated.
    """
    down = 1 - 2 * (Y & 1)
    taps: list[tuple[Expr | int, float]] = [(-2 * down, -9 / 320), (-down, 77 / 320), (0, 279 / 320), (down, -27 / 320)]
    return _rgb(src, taps, col_standard, color_range)
