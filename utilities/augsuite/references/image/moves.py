"""Ops that only move pixels. A rectangle is (x, y, width, height)."""

from collections.abc import Sequence

import numpy as np

from augsuite.references import Array


def flip(src: Array, *, horizontal: int = 0, vertical: int = 0) -> Array:
    return src[:: -1 if vertical else 1, :: -1 if horizontal else 1]


def crop_and_patch(src: Array, src2: Array, *, crop_roi: Sequence[int], patch_roi: Sequence[int]) -> Array:
    patched = src2.copy()
    _cut(patched, patch_roi)[...] = _cut(src, crop_roi)
    return patched


def glitch(src: Array, *, rgb_offsets: Sequence[Sequence[int]]) -> Array:
    height, width, _ = src.shape
    result = src.copy()
    for channel, (dx, dy) in enumerate(rgb_offsets):
        (rows, from_rows), (columns, from_columns) = _overlap(dy, height, height), _overlap(dx, width, width)
        result[rows, columns, channel] = src[from_rows, from_columns, channel]
    return result


def ricap(
    _: Array, *, permuted_indices: Sequence[int], input_crop_region: Sequence[Sequence[int]], batch: Sequence[Array]
) -> Array:
    tiles = [_cut(batch[index], tile) for index, tile in zip(permuted_indices, input_crop_region, strict=True)]
    return np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])


def ricap_footprint(shape: tuple[int, ...], *, input_crop_region: Sequence[Sequence[int]], **_: object) -> float:
    return sum(width * height for _x, _y, width, height in input_crop_region) / (shape[0] * shape[1])


def window(
    src: Array, *, anchor: Sequence[int], shape: Sequence[int], fill_value: float = 0, enable_padding: bool = False
) -> Array:
    """The op `slice`."""
    (rows, from_rows), (columns, from_columns) = map(_overlap, anchor, shape, src.shape)
    if not enable_padding:
        return src[from_rows, from_columns]
    padded = np.full((*shape, src.shape[2]), float(fill_value))
    padded[rows, columns] = src[from_rows, from_columns]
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
