"""Ops whose effect on a pixel depends on where it lies.

A box is (left, top, right, bottom), ends included, in the whole picture.
"""

import math
from collections.abc import Sequence

import numpy as np

from augsuite.references import Answer, Array
from augsuite.references.strips import ALL, by_rows, pointwise


@pointwise
def erase(src: Array, *, anchor_box_info: Array, colors: Array, origin: Sequence[int]) -> Array:
    result = src.copy()
    for box, color in zip(anchor_box_info, colors, strict=True):
        result[_window(box, origin)] = color
    return result


@pointwise
def black_out(src: Array, *, anchor_box_info: Array, origin: Sequence[int]) -> Array:
    return erase(src, anchor_box_info=anchor_box_info, colors=np.zeros(len(anchor_box_info)), origin=origin)


@pointwise
def random_erase(
    src: Array, *, anchor_box_info: Sequence[int], noise_buffer: Array, origin: Sequence[int], place: int
) -> Array:
    """The noise tiles the whole picture, and starts one row further down for each sample of the batch."""
    window = _window(anchor_box_info, origin)
    rows, columns = (np.arange(src.shape[axis])[window[axis]] + origin[axis] for axis in (0, 1))
    result = src.copy()
    result[window] = noise_buffer[np.ix_((rows + place) % 255, columns % 255)]
    return result


def _window(box: Sequence[int], origin: Sequence[int]) -> tuple[slice, slice]:
    def span(first: int, last: int, start: int) -> slice:
        return slice(max(first - start, 0), max(last + 1 - start, 0))

    left, top, right, bottom = box
    return span(top, bottom, origin[0]), span(left, right, origin[1])


@by_rows()
def non_linear_blend(src: Array, src2: Array, *, std_dev: float, rows: slice = ALL) -> Array:
    return np.asarray(src2[rows] + (src[rows] - src2[rows]) * np.exp(-_squared_distances(src, rows) / (2 * std_dev**2)))


@by_rows()
def vignette(src: Array, *, vignette_intensity: float, rows: slice = ALL) -> Array:
    radius = max(src.shape[0] // 2, src.shape[1] // 2, 1)
    return np.asarray(src[rows] * np.exp(-vignette_intensity * _squared_distances(src, rows) / (4 * radius**2)))


@by_rows()
def gridmask(
    src: Array,
    *,
    tile_width: int,
    grid_ratio: float,
    grid_angle: float,
    translate_vector: Sequence[int] = (0, 0),
    rows: slice = ALL,
) -> Answer:
    """A black square in the corner of each tile of a turned grid."""
    height, width, _ = src.shape
    row, column = np.ogrid[:height, :width]
    src, row = src[rows], row[rows]
    cos, sin = math.cos(grid_angle), math.sin(grid_angle)
    across = (column * cos - row * sin - translate_vector[0]) / tile_width
    down = (column * sin + row * cos - translate_vector[1]) / tile_width

    def masked(growth: float) -> Array:
        """With the squares grown by a share of a tile on every side."""
        u, v = across + growth, down + growth
        return np.asarray(np.maximum(u - np.floor(u), v - np.floor(v)) < grid_ratio + 2 * growth)

    if grid_ratio in (0, 1):  # the squares have no edges
        return Answer(src * (1 - grid_ratio))
    # In tiles: a few float32 roundings of the largest coordinate, and of the angle, which that coordinate multiplies.
    reach = (height + width) * (1 + abs(grid_angle) / 4) + max(map(abs, translate_vector)) + tile_width
    doubt = 2.0**-22 * reach / tile_width
    tied = masked(doubt) & ~masked(-doubt)
    kept = src[tied]
    return Answer.with_tied_pixels(np.where(masked(0)[..., None], 0, src), tied, [kept, np.zeros_like(kept)])


def _squared_distances(src: Array, rows: slice) -> Array:
    """From the middle pixel, as (height, width, 1)."""
    height, width, _ = src.shape
    row, column = np.ogrid[:height, :width]
    return np.asarray((row[rows] - height // 2) ** 2 + (column - width // 2) ** 2)[..., None]
