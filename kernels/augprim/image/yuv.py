"""From NV12 video frames to RGB.

A frame is U8 PLN1 of the shape (1, 3H/2, W): H rows of luma, then H/2 rows of U, V pairs.
"""

from __future__ import annotations

from augprim.batches.formats import ONE_CHANNEL
from augprim.calls.op import planned_by
from augprim.calls.ops.image import Nv12Op
from augprim.calls.parameters import choice
from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import Expr, clamp, pixel, to_float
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

    `roi` counts in pixels of the result, and must be even.
    """
    return _rgb(src, [(0, 1)], col_standard, color_range)


@_nv12_op
def yuv_to_rgb_linear_v(src: Image, *, col_standard: str = _STANDARD, color_range: str = _RANGE) -> Expr:
    """As `yuv_to_rgb`, but an even row takes the mean of its chroma and the one above."""
    return _rgb(src, [((Y & 1) - 1, 0.5), (0, 0.5)], col_standard, color_range)


@_nv12_op
def yuv_to_rgb_cubic_v(src: Image, *, col_standard: str = _STANDARD, color_range: str = _RANGE) -> Expr:
    """As `yuv_to_rgb`, but with the chroma interpolated down the columns by a cubic of four taps."""
    down = 1 - 2 * (Y & 1)
    taps: list[tuple[Expr | int, float]] = [(-2 * down, -9 / 320), (-down, 77 / 320), (0, 279 / 320), (down, -27 / 320)]
    return _rgb(src, taps, col_standard, color_range)
