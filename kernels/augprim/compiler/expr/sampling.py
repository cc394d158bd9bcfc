"""The arithmetic of reading between and beyond an image's pixels: borders, and the weights of bilinear taps.

With a constant border, a bilinear value is that at the nearest point inside, faded into the fill by the share of the
taps' weight that falls on the image. So the taps always lie inside, and an edge costs nothing for each channel.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from augprim.compiler.expr.expression import (
    Expr,
    const,
    known_within,
    maximum,
    minimum,
    node,
    pixel,
    rint,
    saturate,
    select,
    to_float,
    unless_nan,
)
from augprim.compiler.expr.math_functions import lerp
from augprim.compiler.expr.primitives import FLOAT, INT

BORDERS = ("constant", "replicate", "reflect", "reflect101")


def reflected(position: Expr, extent: Expr, repeats_edge: bool) -> Expr:
    """Mirror a position into an axis, up to half a pixel. It is exact up to 2^46 pixels away."""
    gap = int(repeats_edge)
    period = maximum(2 * to_float(extent - 1 + gap), 1)
    for _ in range(2):  # far away, the first quotient is off by many periods
        position = position - rint(position * (1 / period)) * period
    position = maximum(position, -gap - position)
    return minimum(position, (period - gap) - position)


def coverage(beyond_x: Expr, *others: Expr) -> Expr:
    """Find the share of the weight that falls on the image, so far beyond its outer pixels. NaN gives 0."""
    share = saturate(known_within(1 - abs(beyond_x), -math.inf, 1))
    for beyond in others:
        share = saturate(known_within(share - share * abs(beyond), -math.inf, 1))
    return share


def weighted(first: Expr, second: Expr, weights: tuple[Expr, Expr]) -> Expr:
    return first * weights[0] + second * weights[1]


def weighted_with_care(first: Expr, second: Expr, weights: tuple[Expr, Expr]) -> Expr:
    """Leave out a value whose weight is 0, so that it does not count even if it is NaN or infinite."""
    part = select(weights[0] > 0, first * weights[0], 0.0)
    return select(weights[1] > 0, part + second * weights[1], part)


def bilinear(block: list[list[Expr]], across: Expr, down: Expr, share: Expr) -> Expr:
    """Give `share` of the value at a position in a block of 2 x 2 pixels. On a pixel, that value is the pixel's."""
    columns, rows = (1 - across, across), (share - share * down, share * down)
    if block[0][0].type == INT:
        upper, lower = (lerp(left, right, across) for left, right in block)
        return weighted(upper, lower, rows)
    # At its far end, `lerp` would not give a float's very bits.
    upper, lower = (weighted(left, right, columns) for left, right in block)
    # Starting from 0 keeps a share of 0 from giving -0.
    quick = pixel(node("fma", FLOAT, (value, rows[0], const(0.0))) for value in upper) + lower * rows[1]
    upper, lower = (weighted_with_care(left, right, columns) for left, right in block)
    return unless_nan(quick, weighted_with_care(upper, lower, rows))


def trilinear(cube: Sequence[Expr], fractions: Sequence[Expr], share: Expr) -> Expr:
    """As `bilinear`, in a cube of 2 x 2 x 2 voxels. They are listed with x changing first, and so are `fractions`."""
    across, down, back = fractions

    def mixed(mix: Callable[[Expr, Expr, tuple[Expr, Expr]], Expr]) -> Expr:
        values = list(map(to_float, cube))
        for weights in ((1 - across, across), (1 - down, down), (share - share * back, share * back)):
            values = [mix(first, second, weights) for first, second in zip(values[::2], values[1::2], strict=True)]
        return values[0]

    return mixed(weighted) if cube[0].type == INT else unless_nan(mixed(weighted), mixed(weighted_with_care))
