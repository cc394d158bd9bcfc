"""Functions of the square window around each pixel, channel by channel."""

from __future__ import annotations

import math
from typing import Any

from augprim.calls import operands
from augprim.calls.image_op import ImageOp, image_op
from augprim.calls.parameters import above, choice, real
from augprim.compiler import sorting
from augprim.compiler.expr import Expr, maximum, minimum, sqrt, to_float
from augprim.compiler.maths import total, weighted
from augprim.compiler.primitives import FLOAT
from augprim.compiler.tracer import Image
from augprim.formats import RGB_LAYOUTS
from augprim.image.color import color_to_greyscale

_LONGEST_REACH = 15
_ODD_SIZE = choice(*range(1, 2 * _LONGEST_REACH + 2, 2))
_SMALL_SIZE = choice(3, 5, 7, 9)
_BORDER = choice("replicate", "constant", default="replicate")
_SOBEL_SLOPES = {3: (-1, 0, 1), 5: (-1, -2, 0, 2, 1), 7: (-1, -4, -5, 0, 5, 4, 1)}


@image_op()
def box_filter(src: Image, *, kernel_size: int = _ODD_SIZE, border: str = _BORDER) -> Expr:
    """The mean of the window, `kernel_size` (odd, 1..31) a side.

    Outside the image, `border` "replicate" repeats the edge and "constant" is black.
    """
    return src.window(kernel_size, border, total, lambda columns: total(columns) / kernel_size**2)


def _bell(std_dev: float) -> list[float]:
    steepness = 0.5 / max(std_dev * std_dev, 1e-9)
    # A weight too small to matter becomes 0, since products with a subnormal one would be slow.
    return [math.exp(-steepness * t * t) if steepness * t * t < 30 else 0 for t in range(1, _LONGEST_REACH + 1)]


@image_op()
def gaussian_filter(
    src: Image,
    *,
    std_dev: tuple[Expr, ...] = above(0, derive=_bell, derived=(FLOAT,) * _LONGEST_REACH),
    kernel_size: int = _ODD_SIZE,
    border: str = _BORDER,
) -> Expr:
    """Blur by a Gaussian of `std_dev` pixels, cut off at `kernel_size` (odd, 1..31) and scaled to sum 1.

    Outside the image, `border` "replicate" repeats the edge and "constant" is black.
    """
    reach = kernel_size // 2
    middle = 1 / total((to_float(1), *(2 * weight for weight in std_dev[:reach])))

    def blurred(values: list[Expr]) -> Expr:
        pairs = (values[reach - t] + values[reach + t] for t in range(1, reach + 1))
        return weighted((values[reach], *pairs), (middle, *(weight * middle for weight in std_dev[:reach])))

    return src.window(kernel_size, border, blurred, blurred)


@image_op()
def erode(src: Image, *, kernel_size: int = _ODD_SIZE) -> Expr:
    """The smallest value of the window, `kernel_size` (odd, 1..31) a side. What lies outside the image is ignored."""
    return src.window(kernel_size, "replicate", lambda taps: minimum(*taps), lambda lows: minimum(*lows), picks=True)


@image_op()
def dilate(src: Image, *, kernel_size: int = _ODD_SIZE) -> Expr:
    """The largest value of the window, `kernel_size` (odd, 1..31) a side. What lies outside the image is ignored."""
    return src.window(kernel_size, "replicate", lambda taps: maximum(*taps), lambda tops: maximum(*tops), picks=True)


@image_op()
def median_filter(src: Image, *, kernel_size: int = _SMALL_SIZE) -> Expr:
    """The median of the window, `kernel_size` (3, 5, 7 or 9) a side, with the edge repeated."""

    def median(columns: list[list[Expr]]) -> Expr:
        # With the rows sorted too, each value is known to be above some others and below some. That rules most out.
        rows = [sorting.ascending(row) for row in zip(*columns, strict=True)]
        size, half = kernel_size, kernel_size**2 // 2 + 1
        candidates = [
            [value for j, value in enumerate(row) if (i + 1) * (j + 1) <= half and (size - i) * (size - j) <= half]
            for i, row in enumerate(rows)
        ]
        ranked = sorting.merged(candidates)
        return ranked[len(ranked) // 2]

    return src.window(kernel_size, "replicate", sorting.ascending, median, picks=True)


@image_op()
def emboss(src: Image, *, strength: Expr = real(0), kernel_size: int = _SMALL_SIZE) -> Expr:
    """A relief lit from the top left, times `strength` (at most 2 counts), with the edge repeated.

    For `kernel_size` 3 the weights are (2, 1, 0; 1, 1, -1; 0, -1, -2); 5, 7 and 9 go on alike.
    """
    offsets = range(-(kernel_size // 2), kernel_size // 2 + 1)

    def relief(columns: list[list[Expr]]) -> Expr:
        # A weight is -(row + column), but on the diagonal.
        sums, moments, *taps = zip(*columns, strict=True)
        diagonal = weighted((row[n] for n, row in enumerate(taps)), (a + 1 if a <= 0 else a - 1 for a in offsets))
        return (diagonal - weighted(sums, offsets) - total(moments)) * minimum(strength, 2)

    return src.window(kernel_size, "replicate", lambda taps: (total(taps), weighted(taps, offsets), *taps), relief)


def _sobel(src: Image, *, sobel_type: int = choice(0, 1, 2), kernel_size: int = choice(*_SOBEL_SLOPES)) -> Expr:
    slope, smooth = _SOBEL_SLOPES[kernel_size], [math.comb(kernel_size - 1, n) for n in range(kernel_size)]

    def gradient(columns: list[list[Expr]]) -> Expr:
        smoothed, sloped = zip(*columns, strict=True)
        gx, gy = to_float(weighted(smoothed, slope)), to_float(weighted(sloped, smooth))
        return (gx, gy, sqrt(gx * gx + gy * gy))[sobel_type]

    return src.window(kernel_size, "replicate", lambda taps: (weighted(taps, smooth), weighted(taps, slope)), gradient)


_sobel_of_grey = ImageOp(_sobel).public()


def sobel_filter(
    src: Any,
    *,
    sobel_type: Any,
    kernel_size: Any,
    roi: Any = None,
    layout: Any = None,
    dtype: Any = None,
    out: Any = None,
) -> Any:
    """The gradient of the grey image, as PLN1: `sobel_type` 0 along the rows, 1 along the columns, 2 its length.

    `kernel_size` is 3, 5 or 7, and the edge is repeated. Nothing is scaled, and a negative gradient is black.
    """
    grey = operands.input_batch("src", src, 3)
    if grey.layout in RGB_LAYOUTS:
        grey, roi = color_to_greyscale(grey, roi=roi), None
    options = {"roi": roi, "layout": layout, "dtype": dtype, "out": out}
    return operands.returned(_sobel_of_grey(grey, sobel_type=sobel_type, kernel_size=kernel_size, **options), src, out)
