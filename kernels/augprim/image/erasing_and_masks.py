"""Ops that paint over boxes, or weight or mask a pixel by its position.

A box is (left, top, right, bottom), ends included, counted from the corner of the whole image, and cut to the `roi`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from augprim.calls.array_parameters import lookup, rows
from augprim.calls.op import planned_by
from augprim.calls.ops.image import image_op
from augprim.calls.ops.image_rectangles import Box, Fill, Layers, Paste, Picture, RectanglesOp, painted_over
from augprim.calls.parameters import PER_CHANNEL, above, integer, real
from augprim.compiler.expr.expression import Expr, floor, maximum, select, to_float
from augprim.compiler.expr.leaves import X, Y
from augprim.compiler.expr.math_functions import TINY, exp, lerp
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kernel.columns import clamped
from augprim.compiler.tracer import Image

_BOXES = rows(4, whole=True)
_COLORS = rows(PER_CHANNEL)
_NOISE_SIDE = 255
_COMPARED = 128  # boxes are compared within runs of so many, since that takes the square of their count

Table = Sequence[Sequence[Any]]


def _in_region(src: Picture, boxes: Table) -> list[Box]:
    _, _, x, y = src.regions[src.sample]
    return [(left - x, top - y, right + 1 - x, bottom + 1 - y) for left, top, right, bottom in boxes]


def _painted(src: Picture, given: Table, colors: Table) -> Layers:
    """Give each box a layer above those of the earlier boxes that it overlaps."""
    if len(given) != len(colors):
        raise ValueError("colors must have a row for each box of anchor_box_info")
    boxes, layers = _in_region(src, given), list[tuple[list[Box], list[float]]]()
    for index, (box, color) in enumerate(zip(boxes, colors, strict=True)):
        if not index % _COMPARED:
            lowest, earlier = len(layers), list[tuple[int, ...]]()
        left, top, right, bottom = box
        over = [n + 1 for x0, y0, x1, y1, n in earlier if x0 < right and left < x1 and y0 < bottom and top < y1]
        earlier.append((left, top, right, bottom, layer := max(over) if over else lowest))
        if layer == len(layers):
            layers.append(([], []))
        layers[layer][0].append(box)
        layers[layer][1].extend(color)
    return painted_over(src, boxes, [Fill(parts, paint, "colors", like_input=True) for parts, paint in layers])


def _blackened(src: Picture, given: Table) -> Layers:
    boxes = _in_region(src, given)
    return painted_over(src, boxes, [Fill(boxes)])


@planned_by(RectanglesOp)
def erase(src: Picture, *, anchor_box_info: Table = _BOXES, colors: Table = _COLORS) -> Layers:
    """Fill K boxes (left, top, right, bottom; ends included) with K `colors`, which are in the input's own numbers.

    One K x 4 and one K x C table serve the batch; sequences of them give each sample its own, with any K. Boxes count
    from the corner of the whole image, also with `roi`. Where they overlap, the later one wins. A box is cut to the
    picture. Floats keep their range, with `rpp_compat` too, and their colours may be any numbers.
    """
    return _painted(src, anchor_box_info, colors)


@planned_by(RectanglesOp)
def cutout_dropout(src: Picture, *, anchor_box_info: Table = _BOXES, colors: Table = _COLORS) -> Layers:
    """The same as `erase`, with boxes (left, top, right, bottom; ends included) that the caller draws.

    `colors` are in the input's own numbers. Floats keep their range, with `rpp_compat` too.
    """
    return _painted(src, anchor_box_info, colors)


@planned_by(RectanglesOp)
def grid_dropout(src: Picture, *, anchor_box_info: Table = _BOXES) -> Layers:
    """Black out boxes (left, top, right, bottom; ends included). The caller lays out the grid.

    Boxes are given as for `erase`. Black is 0 in a float. Floats keep their range, with `rpp_compat` too.
    """
    return _blackened(src, anchor_box_info)


@planned_by(RectanglesOp)
def coarse_dropout(src: Picture, *, anchor_box_info: Table = _BOXES) -> Layers:
    """Black out boxes (left, top, right, bottom; ends included). Nothing is random: the caller draws them.

    Boxes are given as for `erase`. Black is 0 in a float. Floats keep their range, with `rpp_compat` too.
    """
    return _blackened(src, anchor_box_info)


@planned_by(RectanglesOp)
def random_erase(
    src: Picture,
    *,
    anchor_box_info: Box = integer(size=4, planned=True),
    noise_buffer: Picture = lookup(_NOISE_SIDE, _NOISE_SIDE, None, like_input=True),
) -> Layers:
    """Fill one box (left, top, right, bottom; ends included) from `noise_buffer`, in the input's own numbers.

    That is (255, 255, C), and sample n gets its entry [(row + n) % 255, column % 255], by the place in the whole image.
    Nothing is random: the caller draws the box and the noise. Floats keep their range, with `rpp_compat` too.
    """
    if noise_buffer.channels != src.channels:
        raise ValueError(f"noise_buffer must have {src.channels} channels, as src has")
    (box,), (width, height, left, top) = _in_region(src, [anchor_box_info]), src.regions[src.sample]
    across = _unwrapped(clamped(box[0], 0, width), clamped(box[2], 0, width), left)
    down = _unwrapped(clamped(box[1], 0, height), clamped(box[3], 0, height), top + src.sample)
    parts = [(x0, y0, x1, y1, dx, dy, src.sample) for x0, x1, dx in across for y0, y1, dy in down]
    return painted_over(src, [box], [Paste(noise_buffer.number, parts)])


def _unwrapped(start: int, stop: int, shift: int) -> list[tuple[int, int, int]]:
    """Cut one side of a box wherever the noise repeats. Return each part's start and stop, and its way to the noise."""
    parts: list[tuple[int, int, int]] = []
    while start < stop:
        at = (start + shift) % _NOISE_SIDE
        parts.append((start, end := clamped(start + _NOISE_SIDE - at, start, stop), at - start))
        start = end
    return parts


def _gaussian_falloff(src: Image, steepness: Expr) -> Expr:
    """Compute exp(-steepness * d^2) at the distance d from the pixel (W // 2, H // 2)."""
    u, v = src.from_centre()
    return exp(u * u * -steepness) * exp(v * v * -steepness)  # a factor for each column, and one for each row


@image_op(keeps_range=True)
def non_linear_blend(src: Image, src2: Image, *, std_dev: Expr = above(0)) -> Expr:
    """`src` at the centre, fading into `src2` by a Gaussian of `std_dev` pixels.

    At the distance d from the pixel (W // 2, H // 2), `src` has the share exp(-d^2 / (2 std_dev^2)).
    Integers are rounded, ties to even. Floats keep their range, but `rpp_compat` cuts them to 0..1.
    """
    return lerp(src2, src, _gaussian_falloff(src, 0.5 / maximum(std_dev * std_dev, TINY)))


@image_op(keeps_range=True)
def vignette(src: Image, *, vignette_intensity: Expr = real(0)) -> Expr:
    """Darken towards the corners: multiply by exp(-vignette_intensity * (d / s)^2), so 0 changes nothing.

    d is the distance from the pixel (W // 2, H // 2), and s = 2 * max(W // 2, H // 2, 1), about the longer side.
    Integers are rounded, ties to even. Floats keep their range, but `rpp_compat` cuts them to 0..1.
    """
    radius = to_float(maximum(src.width >> 1, src.height >> 1, 1))
    return src * _gaussian_falloff(src, vignette_intensity / (4 * radius * radius))


@image_op(only_moves=True)
def gridmask(
    src: Image,
    *,
    tile_width: Expr = integer(1),
    grid_ratio: Expr = real(0, 1),
    grid_angle: tuple[Expr, Expr] = real(derive=lambda a: (math.cos(a), math.sin(a)), derived=(FLOAT, FLOAT)),
    translate_vector: tuple[Expr, Expr] = integer(size=2, default=(0, 0)),
) -> Expr:
    """Black out a square, `grid_ratio` of the side, in each tile of `tile_width` pixels. `grid_angle` is in radians.

    With c and s the angle's cosine and sine, and `translate_vector` = (tx, ty), the pixel (x, y) is black where both
    x c - y s - tx and x s + y c - ty, modulo `tile_width`, are below grid_ratio * tile_width. Black is 0 in a float.
    Floats keep their range, with `rpp_compat` too.
    """
    (cosine, sine), (right, down) = grid_angle, translate_vector

    def in_square(along: Expr) -> Expr:
        # In pixels, not tiles, so that the edges of an upright grid are exact. The floor may fall one short.
        rest = along - floor(along * (1 / tile_width)) * tile_width
        return (rest < grid_ratio * tile_width) | (rest >= tile_width)

    inside = in_square((-right - Y * sine) + X * cosine) & in_square((Y * cosine - down) + X * sine)
    return select(inside & (grid_ratio > 0), 0.0, src)
