"""Filters of the square window around each pixel: box, Gaussian, morphology, median, emboss and Sobel."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence

from augprim.batches.formats import GREY_OR_RGB_LAYOUTS, MEASURED_DEPTHS
from augprim.calls.ops.image import image_op
from augprim.calls.parameters import above, choice, real
from augprim.compiler.expr.expression import Expr, maximum, minimum, sqrt, to_float
from augprim.compiler.expr.math_functions import total, weighted
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kernel.window_filters import BORDERS
from augprim.compiler.tracer import Image
from augprim.image.color_and_channels import LUMA

_MAX_RADIUS = 15
_ORDERED_DEPTHS = (*MEASURED_DEPTHS, "bool")
_ODD_SIZE = choice(*range(1, 2 * _MAX_RADIUS + 2, 2))
_SMALL_SIZE = choice(3, 5, 7, 9)
_BORDER = choice(*BORDERS, default="replicate")
_SOBEL_SLOPES = {3: (-1, 0, 1), 5: (-1, -2, 0, 2, 1), 7: (-1, -4, -5, 0, 5, 4, 1)}


def _by_halves(join: Callable[[Expr, Expr], Expr], values: Sequence[Expr]) -> Expr:
    """Join values in runs of 2, 4, 8..., which a schedule that takes several windows at once computes only once."""
    if len(values) == 1:
        return values[0]
    half = 1 << (len(values) - 1).bit_length() - 1
    return join(_by_halves(join, values[:half]), _by_halves(join, values[half:]))


_sum, _least, _greatest = (functools.partial(_by_halves, join) for join in (operator.add, minimum, maximum))


def _symmetric_sum(values: Sequence[Expr], weights: Sequence[int]) -> Expr:
    """Compute `weighted` with half the products, for weights that are symmetric or antisymmetric."""
    radius, join = len(values) // 2, operator.add if weights[0] == weights[-1] else operator.sub
    pairs = (join(values[radius + t], values[radius - t]) for t in range(1, radius + 1))
    return weighted((values[radius], *pairs), weights[radius:])


@image_op(depths=MEASURED_DEPTHS, keeps_range=True)
def box_filter(src: Image, *, kernel_size: int = _ODD_SIZE, border: str = _BORDER) -> Expr:
    """The mean of the window around each value, `kernel_size` a side.

    `border` says what lies outside a row abcd, and likewise a column: "replicate" aa|abcd|dd, "constant" black,
    "reflect" ba|abcd|dc, or "reflect101" cb|abcd|cb, which is OpenCV's default. A wider window reflects again.
    """
    return src.window(kernel_size, border, _sum, lambda columns: _sum(columns) / kernel_size**2)


def _gaussian_weights(std_dev: float) -> list[float]:
    steepness = 0.5 / max(std_dev * std_dev, 1e-9)
    # A weight too small to matter becomes 0, since products with a subnormal one would be slow.
    return [math.exp(-steepness * t * t) if steepness * t * t < 30 else 0 for t in range(1, _MAX_RADIUS + 1)]


@image_op(depths=MEASURED_DEPTHS, keeps_range=True)
def gaussian_filter(
    src: Image,
    *,
    std_dev: tuple[Expr, ...] = above(0, derive=_gaussian_weights, derived=(FLOAT,) * _MAX_RADIUS),
    kernel_size: int = _ODD_SIZE,
    border: str = _BORDER,
) -> Expr:
    """Blur by a Gaussian of `std_dev` pixels, cut off at a window of `kernel_size` a side.

    On each axis, the pixel at a distance d weighs exp(-d^2 / (2 * `std_dev`^2)), with the weights scaled to sum 1.

    `border` says what lies outside a row abcd, and likewise a column: "replicate" aa|abcd|dd, "constant" black,
    "reflect" ba|abcd|dc, or "reflect101" cb|abcd|cb, which is OpenCV's default. A wider window reflects again.
    """
    radius = kernel_size // 2
    middle = 1 / total((to_float(1), *(2 * weight for weight in std_dev[:radius])))

    def blurred(taps: list[Expr]) -> Expr:
        values = list(map(to_float, taps))  # each is then converted once, for all the windows that hold it
        pairs = (values[radius - t] + values[radius + t] for t in range(1, radius + 1))
        return weighted((values[radius], *pairs), (middle, *(weight * middle for weight in std_dev[:radius])))

    return src.window(kernel_size, border, blurred, blurred)


@image_op(depths=_ORDERED_DEPTHS, only_moves=True)
def erode(src: Image, *, kernel_size: int = _ODD_SIZE) -> Expr:
    """Each channel's smallest value in the window around the pixel, `kernel_size` a side. The outside is ignored."""
    return src.window(kernel_size, "replicate", _least, _least, picks=True)


@image_op(depths=_ORDERED_DEPTHS, only_moves=True)
def dilate(src: Image, *, kernel_size: int = _ODD_SIZE) -> Expr:
    """Each channel's largest value in the window around the pixel, `kernel_size` a side. The outside is ignored."""
    return src.window(kernel_size, "replicate", _greatest, _greatest, picks=True)


@image_op(depths=_ORDERED_DEPTHS, only_moves=True)
def median_filter(src: Image, *, kernel_size: int = _SMALL_SIZE) -> Expr:
    """Each channel's median in the window around the pixel, `kernel_size` a side, with the edge repeated."""
    return src.ranked(kernel_size, kernel_size**2 // 2)


@image_op(depths=MEASURED_DEPTHS, keeps_range=True)
def emboss(src: Image, *, strength: Expr = real(0), kernel_size: int = _SMALL_SIZE) -> Expr:
    """A relief lit from the top left. `strength` is a gain on the whole result: 0 is black, and above 2 counts as 2.

    The pixel i rows below and j columns to the right weighs -(i + j); where i = j, it weighs 1 - i up to the middle and
    -1 - i after it. For `kernel_size` 3 that is (2, 1, 0; 1, 1, -1; 0, -1, -2). The edge is repeated.
    """
    radius = kernel_size // 2
    offsets = range(-radius, radius + 1)

    def down(taps: list[Expr]) -> tuple[Expr, ...]:
        # A weight is -(row + column), but on the diagonal. Each result is all that one column of the window adds.
        sums, moments = _sum(taps), _symmetric_sum(taps, offsets)
        return tuple(
            (tap * (a + 1 if a <= 0 else a - 1) if abs(a) != 1 else 0) - (moments + sums * a if a else moments)
            for a, tap in zip(offsets, taps, strict=True)
        )

    def relief(columns: list[list[Expr]]) -> Expr:
        return total(results[n] for n, results in enumerate(columns)) * minimum(strength, 2)

    return src.window(kernel_size, "replicate", down, relief)


@image_op(layouts=GREY_OR_RGB_LAYOUTS, depths=MEASURED_DEPTHS, gives="PLN1", keeps_range=True)
def sobel_filter(src: Image, *, sobel_type: int = choice(0, 1, 2), kernel_size: int = choice(*_SOBEL_SLOPES)) -> Expr:
    """The gradient of the grey image, as PLN1: `sobel_type` 0 is d/dx, 1 is d/dy, and 2 the length of the two.

    Nothing is scaled. Of the integers only I16 holds a negative gradient; `dtype="F32"` keeps it, as levels / 255.

    The weights are OpenCV's, (-1, 0, 1), (-1, -2, 0, 2, 1) or (-1, -4, -5, 0, 5, 4, 1) to the right or downwards, times
    the binomial coefficients across. The edge is repeated. Grey is `color_to_greyscale`'s, in the input's depth.
    """
    slope, smooth = _SOBEL_SLOPES[kernel_size], [math.comb(kernel_size - 1, n) for n in range(kernel_size)]

    def down(taps: list[Expr]) -> tuple[Expr, Expr]:
        return _symmetric_sum(taps, smooth), _symmetric_sum(taps, slope)

    def gradient(columns: list[list[Expr]]) -> Expr:
        smoothed, sloped = zip(*columns, strict=True)
        gx, gy = to_float(_symmetric_sum(smoothed, slope)), to_float(_symmetric_sum(sloped, smooth))
        return (gx, gy, sqrt(gx * gx + gy * gy))[sobel_type]

    grey = None if src.format.channels == 1 else lambda colour: weighted(colour, LUMA)
    return src.window(kernel_size, "replicate", down, gradient, of=grey)
