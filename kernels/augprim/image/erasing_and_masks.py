"""Ops that paint over boxes, or weight or mask a pixel by its position.

A box is (left, top, right, bottom), ends included, counted from the corner of the whole image, and cut to the `roi`.
"""

from __future__ import annotations

import itertools
import math

import numpy as np

from augprim.batches.placement import Ints
from augprim.calls.array_parameters import RowTable, lookup, rows
from augprim.calls.op import planned_by
from augprim.calls.ops.image import image_op
from augprim.calls.ops.image_rectangles import Fill, InputViews, Layers, Paste, RectanglesOp, colors_for, whole
from augprim.calls.ops.plain_rectangles import BoxesOp
from augprim.calls.parameters import PER_CHANNEL, above, integer, real
from augprim.compiler.expr.expression import Expr, floor, maximum, select, to_float
from augprim.compiler.expr.leaves import X, Y
from augprim.compiler.expr.math_functions import TINY, exp, lerp
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.tracer import Image

_BOXES = rows(4, whole=True)
_COLORS = rows(PER_CHANNEL)
_NOISE_SIDE = 255


def _visible(src: InputViews, boxes: RowTable) -> tuple[Ints, Ints]:
    """Return the corner and extents of the part of each box that lies in the region."""
    origins, limits = src.origins[boxes.sample], src.extents[boxes.sample]
    corner, end = (np.clip(edge - origins, 0, limits) for edge in (boxes.values[:, :2], boxes.values[:, 2:] + 1))
    return corner, np.maximum(end - corner, 0)


def _layers_of(sample: Ints, corner: Ints, end: Ints) -> Ints:
    """Give each box a layer above those of the earlier boxes that it overlaps."""
    layer = np.zeros(len(sample), np.int64)
    for box in np.flatnonzero(np.diff(sample, prepend=-1) == 0):
        earlier = slice(np.searchsorted(sample, sample[box]), box)
        under = ((corner[earlier] < end[box]) & (corner[box] < end[earlier])).all(axis=1)
        layer[box] = layer[earlier][under].max(initial=-1) + 1
    return layer


def _painted(src: InputViews, boxes: RowTable, colors: RowTable) -> Layers:
    if not np.array_equal(boxes.sample, colors.sample):
        raise ValueError("colors must have a row for each box of anchor_box_info")
    corner, extents = _visible(src, boxes)
    paint = colors_for("colors", colors.values, src.format.dtype, src.output.dtype)
    layer = _layers_of(boxes.sample, corner, corner + extents)
    fills = [Fill(*(part[layer == n] for part in (boxes.sample, corner, extents, paint))) for n in np.unique(layer)]
    return Layers(src.extents, [whole(src), *fills])


def _blackened(src: InputViews, boxes: RowTable) -> Layers:
    black = np.zeros((len(boxes.sample), src.format.channels))
    return Layers(src.extents, [whole(src), Fill(boxes.sample, *_visible(src, boxes), black)])


@planned_by(BoxesOp)
def erase(src: InputViews, *, anchor_box_info: RowTable = _BOXES, colors: RowTable = _COLORS) -> Layers:
    """Fill K boxes (left, top, right, bottom; ends included) with K `colors`, which are in the input's own numbers.

    One K x 4 and one K x C table serve the batch; sequences of them give each sample its own, with any K. Boxes count
    from the corner of the whole image, also with `roi`. Where they overlap, the later one wins. A box is cut to the
    picture. Floats keep their range, with `rpp_compat` too, and their colours may be any numbers.
    """
    return _painted(src, anchor_box_info, colors)


@planned_by(BoxesOp)
def cutout_dropout(src: InputViews, *, anchor_box_info: RowTable = _BOXES, colors: RowTable = _COLORS) -> Layers:
    """The same as `erase`, with boxes (left, top, right, bottom; ends included) that the caller draws.

    `colors` are in the input's own numbers. Floats keep their range, with `rpp_compat` too.
    """
    return _painted(src, anchor_box_info, colors)


@planned_by(BoxesOp)
def grid_dropout(src: InputViews, *, anchor_box_info: RowTable = _BOXES) -> Layers:
    """Black out boxes (left, top, right, bottom; ends included). The caller lays out the grid.

    Boxes are given as for `erase`. Black is 0 in a float. Floats keep their range, with `rpp_compat` too.
    """
    return _blackened(src, anchor_box_info)


@planned_by(BoxesOp)
def coarse_dropout(src: InputViews, *, anchor_box_info: RowTable = _BOXES) -> Layers:
    """Black out boxes (left, top, right, bottom; ends included). Nothing is random: the caller draws them.

    Boxes are given as for `erase`. Black is 0 in a float. Floats keep their range, with `rpp_compat` too.
    """
    return _blackened(src, anchor_box_info)


@planned_by(RectanglesOp)
def random_erase(
    src: InputViews,
    *,
    anchor_box_info: Ints = integer(size=4, planned=True),
    noise_buffer: InputViews = lookup(_NOISE_SIDE, _NOISE_SIDE, None, like_input=True),
) -> Layers:
    """Fill one box (left, top, right, bottom; ends included) from `noise_buffer`, in the input's own numbers.

    That is (255, 255, C), and sample n gets its entry [(row + n) % 255, column % 255], by the place in the whole image.
    Nothing is random: the caller draws the box and the noise. Floats keep their range, with `rpp_compat` too.
    """
    count = len(anchor_box_info)
    if count and noise_buffer.format.channels != src.format.channels:
        raise ValueError(f"noise_buffer must have {src.format.channels} channels, as src has")
    corner, extents = _visible(src, RowTable(np.arange(count), anchor_box_info))
    start = corner + src.origins + np.outer(np.arange(count), (0, 1))
    parts = [
        (sample, *itertools.chain(*zip(across, down, strict=True)))
        for sample in range(count)
        for across, down in itertools.product(*map(_unwrapped, corner[sample], extents[sample], start[sample]))
    ]
    table = np.array(parts, np.int64).reshape(-1, 7)
    return Layers(src.extents, [whole(src), Paste(noise_buffer, table[:, 0], *np.split(table[:, 1:], 3, axis=1))])


def _unwrapped(corner: int, extent: int, start: int) -> list[tuple[int, int, int]]:
    """Cut one side of a box wherever the noise repeats. Return the (corner, extent, start) of each part."""
    cuts = [0, *range(_NOISE_SIDE - start % _NOISE_SIDE, extent, _NOISE_SIDE), extent]
    return [(corner + a, b - a, (start + a) % _NOISE_SIDE) for a, b in itertools.pairwise(cuts)]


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
