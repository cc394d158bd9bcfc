"""Ops that only move pixels. A rectangle is (x, y, width, height)."""

from collections.abc import Sequence

import numpy as np

from augsuite.references import Array
from augsuite.references.strips import ALL, by_rows, only_moves


@only_moves
def flip(src: Array, *, horizontal: int = 0, vertical: int = 0) -> Array:
    return src[:: -1 if vertical else 1, :: -1 if horizontal else 1]


@only_moves
def crop_and_patch(src: Array, src2: Array, *, crop_roi: Sequence[int], patch_roi: Sequence[int]) -> Array:
    patched = src2.copy()
    _cut(patched, patch_roi)[...] = _cut(src, crop_roi)
    return patched


@only_moves
def glitch(src: Array, *, rgb_offsets: Sequence[Sequence[int]]) -> Array:
    height, width, _ = src.shape
    result = src.copy()
    for channel, (dx, dy) in enumerate(rgb_offsets):
        (rows, from_rows), (columns, from_columns) = _overlap(dy, height, height), _overlap(dx, width, width)
        result[rows, columns, channel] = src[from_rows, from_columns, channel]
    return result


@only_moves
def ricap(
    _: Array, *, permuted_indices: Sequence[int], input_crop_region: Sequence[Sequence[int]], batch: Sequence[Array]
) -> Array:
    tiles = [_cut(batch[index], tile) for index, tile in zip(permuted_indices, input_crop_region, strict=True)]
    return np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])


def ricap_footprint(shape: tuple[int, ...], *, input_crop_region: Sequence[Sequence[int]], **_: object) -> float:
    return sum(width * height for _x, _y, width, height in input_crop_region) / (shape[0] * shape[1])


def _window_height(
    src: Array, *, anchor: Sequence[int], shape: Sequence[int], enable_padding: bool = False, **_: object
) -> int:
    return shape[0] if enable_padding else len(range(len(src))[_overlap(anchor[0], shape[0], len(src))[1]])


@by_rows(_window_height)
def window(
    src: Array,
    *,
    anchor: Sequence[int],
    shape: Sequence[int],
    fill_value: float = 0,
    enable_padding: bool = False,
    rows: slice = ALL,
) -> Array:
    """The op `slice`."""
    top, bottom = anchor[0], anchor[0] + shape[0]
    wanted = (range(top, bottom) if enable_padding else range(max(top, 0), min(bottom, len(src))))[rows]
    to_rows, from_rows = _overlap(wanted.start, len(wanted), len(src))
    to_columns, from_columns = _overlap(anchor[1], shape[1], src.shape[1])
    if not enable_padding:
        return src[from_rows, from_columns]
    padded = np.full((len(wanted), shape[1], src.shape[2]), float(fill_value))
    padded[to_rows, to_columns] = src[from_rows, from_columns]
    return padded


def window_footprint(size: tuple[int, ...], /, *, anchor: Sequence[int], shape: Sequence[int], **_: object) -> float:
    (rows, _rows), (columns, _columns) = map(_overlap, anchor, shape, size)
    return float((rows.stop - rows.start) * (columns.stop - columns.start) / (size[0] * size[1]))


def _overlap(start: int, length: int, n: int) -> tuple[slice, slice]:
    """What a window shares with an axis of n pixels: as part of the window, and as part of the axis."""
    first = max(start, 0)
    end = max(min(start + length, n), first)
    return slice(first - start, end - start), slice(first, end)


def _cut(src: Array, rectangle: Sequence[int]) -> Array:
    x, y, width, height = rectangle
    if min(x, y) < 0 or x + width > src.shape[1] or y + height > src.shape[0]:
        raise ValueError(f"the rectangle {tuple(rectangle)} leaves the picture, which is {src.shape[1]}x{src.shape[0]}")
    return src[y : y + height, x : x + width]
