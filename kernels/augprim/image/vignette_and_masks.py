"""Ops that weight or mask a pixel by its position: vignette, non-linear blend and grid mask."""

from __future__ import annotations

import math

from augprim.calls.ops.image import image_op
from augprim.calls.parameters import above, integer, real
from augprim.compiler.expr.expression import Expr, floor, maximum, select, to_float
from augprim.compiler.expr.leaves import X, Y
from augprim.compiler.expr.math_functions import TINY, exp, lerp
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.tracer import Image


def _gaussian_falloff(src: Image, steepness: Expr) -> Expr:
    """Compute exp(-steepness * d^2) at the distance d from the pixel (W // 2, H // 2)."""
    u, v = src.from_centre()
    return exp(u * u * -steepness) * exp(v * v * -steepness)  # a factor for each column, and one for each row


@image_op()
def non_linear_blend(src: Image, src2: Image, *, std_dev: Expr = above(0)) -> Expr:
    """`src` at the centre, fading into `src2` by a Gaussian of `std_dev` pixels."""
    return lerp(src2, src, _gaussian_falloff(src, 0.5 / maximum(std_dev * std_dev, TINY)))


@image_op()
def vignette(src: Image, *, vignette_intensity: Expr = real(0)) -> Expr:
    """Multiply by exp(-vignette_intensity * (d / s)^2) at the distance d from the centre; s is the longer side."""
    radius = to_float(maximum(src.width >> 1, src.height >> 1, 1))
    return src * _gaussian_falloff(src, vignette_intensity / (4 * radius * radius))


@image_op()
def gridmask(
    src: Image,
    *,
    tile_width: Expr = integer(1),
    grid_ratio: Expr = real(0, 1),
    grid_angle: tuple[Expr, Expr] = real(derive=lambda a: (math.cos(a), math.sin(a)), derived=(FLOAT, FLOAT)),
    translate_vector: tuple[Expr, Expr] = integer(size=2, default=(0, 0)),
) -> Expr:
    """Black out a square, `grid_ratio` of the side, in each tile of `tile_width` pixels.

    The grid is turned by `grid_angle` radians about the top left corner, then moved by `translate_vector` (x, y).
    """
    (cosine, sine), (right, down) = grid_angle, translate_vector

    def in_square(along: Expr) -> Expr:
        # In pixels, not tiles, so that the edges of an upright grid are exact. The floor may fall one short.
        rest = along - floor(along * (1 / tile_width)) * tile_width
        return (rest < grid_ratio * tile_width) | (rest >= tile_width)

    inside = in_square((-right - Y * sine) + X * cosine) & in_square((Y * cosine - down) + X * sine)
    return select(inside & (grid_ratio > 0), 0.0, src)
