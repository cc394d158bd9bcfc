"""NPP's resizing, warps, moves and window filters.

A warp leaves the pixels that have no source as they were, so the result is cleared first. The only border that NPP has
for filters repeats the edge.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from augsuite.implementations import peers
from augsuite.implementations.npp import library
from augsuite.implementations.npp.library import (
    Launch,
    Member,
    MirrorItem,
    Picture,
    Point,
    Size,
    Step,
    Task,
    by_plane,
    by_value,
    filled,
    launch,
    mapped,
    on_device,
    on_host,
    pointers,
    records,
    scratch,
    step,
)
from augsuite.implementations.npp.pixel_ops import grey, linear
from augsuite.implementations.peers import (
    Difference,
    Op,
    choose,
    embossing,
    overlap,
    pixelated,
    sobel_weights,
    source_positions,
    tame_tables,
)
from augsuite.references import Array

_WARP_FILTERS = {"nearest": 1, "bilinear": 2}
_RESIZE_FILTERS = {**_WARP_FILTERS, "bicubic": 4}  # its Lanczos does not antialias


def _scaled(src: Picture, dst: Picture, mode: int) -> Task:
    """Unlike nppiResize, this aligns the pixels' centres."""
    factors = (ctypes.c_double(dst.shape[axis] / src.shape[axis]) for axis in (1, 0))
    arguments = src.start, src.size, src.step, src.rect, *dst.rows, dst.rect, *factors, *[ctypes.c_double(0)] * 2, mode
    return step(f"ResizeSqrPixel_{src.kind}", *arguments)


def _resize(src: Picture, dst: Picture, *, size: object, interpolation: str = "bilinear", mirror: int = 0) -> Task:
    if mirror:
        return _resize(src, small := dst.blank(), size=size, interpolation=interpolation) + flip(
            small, dst, horizontal=1
        )
    mode = choose(_RESIZE_FILTERS, interpolation, "npp")
    (single,) = _scaled(src, dst, mode)

    def combine(pairs: Sequence[tuple[Picture, Picture]]) -> list[Launch]:
        name = f"ResizeBatch_{src.kind}"
        if all((first.shape, second.shape) == (src.shape, dst.shape) for first, second in pairs):
            items = records([library.ResizeItem(*first.rows, *second.rows) for first, second in pairs])
            return [launch(name, src.size, src.rect, dst.size, dst.rect, mode, items, len(pairs))]
        ends = [records([library.Descriptor(*own.rows, own.size) for own in end]) for end in zip(*pairs, strict=True)]
        regions = records([library.ResizeRegions(first.rect, second.rect) for first, second in pairs])
        height, width = (max(second.shape[axis] for _, second in pairs) for axis in (0, 1))
        return [launch(f"{name}_Advanced", width, height, *ends, regions, len(pairs), mode)]

    return [single._replace(member=Member(("resize", mode), (src, dst), combine))]


def _resize_mirror_normalize(src: Picture, dst: Picture, *, mean: Any, std_dev: Any, **resizing: Any) -> Task:
    choose(_WARP_FILTERS, resizing.get("interpolation", "bilinear"), "npp")  # the others would clamp between the steps
    gain, offset = np.divide(255 / src.white, std_dev), -np.divide(mean, std_dev)
    return _resize(src, dst, **resizing) + linear(dst, dst, gain, offset, clamp=False)


def _pixelate(src: Picture, dst: Picture, *, pixelation_percentage: float) -> Task:
    height, width = pixelated(src.shape, pixelation_percentage)
    small = src.cut(0, 0, width, height).blank()
    return _scaled(src, small, _WARP_FILTERS["bilinear"]) + _scaled(small, dst, _WARP_FILTERS["nearest"])


def _warp(src: Picture, dst: Picture, matrix: Sequence[float], interpolation: str) -> Task:
    mode, back = choose(_WARP_FILTERS, interpolation, "npp"), source_positions(matrix, src.shape)
    name, item = ("WarpAffine", library.AffineItem) if len(back) == 2 else ("WarpPerspective", library.PerspectiveItem)
    arguments = src.start, src.size, src.step, src.rect, *dst.rows, dst.rect, on_host(back, np.float64), mode

    def combine(members: Sequence[Any]) -> list[Launch]:
        items, count = records([item(*member) for member in members]), len(members)
        launch(f"{name}BatchInit", items, count)(library.current_context())
        return [launch(f"{name}Batch_{src.kind}", src.size, src.rect, dst.rect, mode, items, count)]

    forth = on_device(np.linalg.pinv(np.vstack([back, (0, 0, 1)])[:3])[: len(back)], np.float64)
    member = Member((name, src.shape), (*src.rows, *dst.rows, forth), combine)
    return [*filled(dst, 0), Step([launch(f"{name}Back_{src.kind}", *arguments)], member)]


def _remap(src: Picture, dst: Picture, *, row_remap_table: Array, col_remap_table: Array, interpolation: str) -> Any:
    mode, pitch = choose(_WARP_FILTERS, interpolation, "npp"), 4 * dst.shape[1]
    x, y = (on_device(t, np.float32) for t in tame_tables(col_remap_table, row_remap_table, src.shape, interpolation))
    arguments = src.start, src.size, src.step, src.rect, x, pitch, y, pitch, *dst.rows, dst.size, mode
    return [filled(dst, 0) + step(f"Remap_{src.kind}", *arguments)]


_AXES = {(False, True): 0, (True, False): 1, (True, True): 2}  # by horizontal and vertical


def _copy(src: Picture, dst: Picture) -> Task:
    # NPP 13's copy of one channel can give wrong bytes from a start that is not aligned; that of three does not.
    as_plane = src.packed and src.array.data.ptr % 4 == 0
    return mapped("Copy", *((src.flat() or src, dst.flat() or dst) if as_plane else (src, dst)))


def _channel_permute(src: Picture, dst: Picture, *, permutation: Sequence[int] = (0, 1, 2)) -> Any:
    order = tuple(permutation[: src.shape[2]])
    if src.layout == dst.layout and order == (0, 1, 2)[: len(order)]:
        return [_copy(src, dst)] if src.packed else by_value(_copy).function(src, dst)
    if src.packed and dst.packed:
        return [mapped("SwapChannels", src, dst, then=[on_host(order, np.int32)])]
    if src.packed:
        if len(set(order)) < 3:
            raise NotImplementedError("npp splits each channel once")
        targets = pointers([dst.planes()[order.index(channel)].start for channel in range(3)])
        return [step(f"Copy_{src.depth}_C3P3R", *src.rows, targets, dst.step, dst.size)]
    sources = [src.planes()[channel] for channel in order]
    if dst.packed:
        starts = pointers([source.start for source in sources])
        return [step(f"Copy_{src.depth}_P3C3R", starts, src.step, *dst.rows, dst.size)]
    return list(map(_copy, sources, dst.planes()))


def flip(src: Picture, dst: Picture, *, horizontal: int, vertical: int = 0) -> Task:
    if not (horizontal or vertical):
        return _copy(src, dst)
    if src.packed and not horizontal:
        src, dst = src.flat() or src, dst.flat() or dst
    axis = _AXES[bool(horizontal), bool(vertical)]
    (single,) = mapped("Mirror", src, dst, then=[axis])

    def combine(items: Sequence[Any]) -> list[Launch]:
        return [launch(f"MirrorBatch_{src.kind}", dst.size, axis, records(items), len(items))]

    member = Member(("flip", dst.shape, axis), MirrorItem(*src.rows, *dst.rows), combine)
    return [single._replace(member=member) if src.floats else single]


def _crop_mirror_normalize(src: Picture, dst: Picture, *, offset: Any, multiplier: Any, mirror: int) -> Task:
    first = flip(src, dst, horizontal=1) if mirror else []
    return first + linear(dst if mirror else src, dst, multiplier, offset, clamp=False)


def _crop_and_patch(src: Picture, src2: Picture, dst: Picture, *, crop_roi: Any, patch_roi: Any) -> Task:
    return _copy(src2, dst) + _copy(src.cut(*crop_roi), dst.cut(*patch_roi))


def _slice(src: Picture, dst: Picture, *, anchor: Any, shape: Any, fill_value: float, enable_padding: bool) -> Task:
    (rows, top, _), (columns, left, _) = map(overlap, anchor, shape, src.shape)
    inside = Picture(src.array[rows, columns])
    if not enable_padding:
        return _copy(inside, dst)
    if not inside.array.size:
        return filled(dst, fill_value)
    arguments = *inside.rows, inside.size, *dst.rows, dst.size, top, left, dst.pixel(fill_value)
    return step(f"CopyConstBorder_{src.kind}", *arguments)


def _erase(src: Picture, dst: Picture, *, anchor_box_info: Array, colors: Array | None = None) -> Task:
    task = _copy(src, dst)
    fills = np.zeros(len(anchor_box_info)) if colors is None else colors
    for (left, top, right, bottom), fill in zip(np.asarray(anchor_box_info).tolist(), fills, strict=True):
        box = dst.array[max(top, 0) : max(bottom + 1, 0), max(left, 0) : max(right + 1, 0)]
        task += filled(Picture(box), fill) if box.size else []
    return task


_BORDERS = {"replicate": 2}


def _filter(name: str, src: Picture, dst: Picture, *arguments: Any, border: str = "replicate") -> Task:
    flag = choose(_BORDERS, border, "npp")
    return step(f"{name}_{src.kind}", *src.rows, src.size, Point(0, 0), *dst.rows, dst.size, *arguments, flag)


def _window(side: int) -> tuple[Any, Any]:
    return Size(side, side), Point(side // 2, side // 2)


def _box_filter(src: Picture, dst: Picture, *, kernel_size: int, border: str) -> Task:
    return _filter("FilterBoxBorder", src, dst, *_window(kernel_size), border=border)


def _gaussian_filter(src: Picture, dst: Picture, *, kernel_size: int, std_dev: float, border: str) -> Task:
    weights = np.exp(-0.5 * ((np.arange(kernel_size) - kernel_size // 2) / std_dev) ** 2)
    taps = on_device(weights / weights.sum(), np.float32)
    return _filter("FilterGaussAdvancedBorder", src, dst, kernel_size, taps, border=border)


def _median_filter(src: Picture, dst: Picture, *, kernel_size: int) -> Task:
    if src.floats and kernel_size > 5:
        raise NotImplementedError("npp's float median of this size makes an illegal access on a 1080p picture")
    size, anchor = _window(kernel_size)
    query = f"FilterMedianBorderGetBufferSize_{src.kind}"
    room = scratch(query, dst.size, size, size=ctypes.c_uint32(), after=[_BORDERS["replicate"]])
    return _filter("FilterMedianBorder", src, dst, size, anchor, room)


def _morphology(name: str, extreme: str, src: Picture, dst: Picture, *, kernel_size: int) -> Task:
    if kernel_size == 3:
        return _filter(f"{name}3x3Border", src, dst)
    return _filter(f"Filter{extreme}Border", src, dst, *_window(kernel_size))


def _weighted(src: Picture, dst: Picture, weights: Array) -> Task:
    taps = on_device(weights[::-1, ::-1], np.float32)  # it convolves
    name = "FilterBorder" if src.floats else "FilterBorder32f"
    return _filter(name, src, dst, taps, *_window(len(weights)))


def _emboss(src: Picture, dst: Picture, *, kernel_size: int, strength: float) -> Task:
    return _weighted(src, dst, embossing(kernel_size=kernel_size, strength=strength))


def _sobel_filter(src: Picture, dst: Picture, *, kernel_size: int, sobel_type: int) -> list[Task]:
    if sobel_type == 2:
        raise NotImplementedError("npp has no call for the size of this gradient")
    plane = src if src.shape[2] == 1 else dst.blank()
    task = [] if plane is src else grey(src, plane)
    return [task + _weighted(plane, dst, sobel_weights(kernel_size)[sobel_type])]


OPS = {
    "pixelate": by_plane(_pixelate),
    "remap": Op(_remap),
    "resize": by_plane(_resize),
    "resize_crop_mirror": by_plane(_resize),
    "resize_mirror_normalize": by_plane(_resize_mirror_normalize, "mean", "std_dev"),
    **{name: by_plane(warp) for name, warp in peers.warps(_warp).items()},
    **dict.fromkeys(("channel_permute", "copy", "crop"), Op(_channel_permute, changes=("layout",))),
    **dict.fromkeys(("cutout_dropout", "erase"), by_plane(_erase, "colors")._replace(takes_roi=False)),
    "coarse_dropout": by_plane(_erase)._replace(takes_roi=False),
    "crop_and_patch": by_plane(_crop_and_patch),
    "crop_mirror_normalize": by_plane(_crop_mirror_normalize, "offset", "multiplier"),
    "flip": by_plane(flip),
    "slice": by_plane(_slice),
    "box_filter": by_plane(_box_filter),
    "dilate": by_plane(functools.partial(_morphology, "Dilate", "Max")),
    "emboss": by_plane(_emboss),
    "erode": by_plane(functools.partial(_morphology, "Erode", "Min")),
    "gaussian_filter": by_plane(_gaussian_filter),
    "median_filter": by_plane(_median_filter),
    "sobel_filter": Op(_sobel_filter, changes=("layout",)),
}

_RESIZES = ("image_resize", "image_resize_crop_mirror", "image_resize_mirror_normalize")
_EXTENTS = {
    **dict.fromkeys(("image_rotate", "image_warp_affine", "image_warp_perspective"), "centers"),
    "image_remap": "from_half",
}

DIFFERENCES = (
    *(
        Difference(op, "its cubic is Lagrange's", {"interpolation": "bicubic"}, convention={"cubic_a": "lagrange"})
        for op in _RESIZES
    ),
    *(Difference(op, "its batch call does not align the pixels' centres", shifts_later_ways=True) for op in _RESIZES),
    peers.NORMALIZES_BYTES,
    *(
        Difference(op, "its picture has a hard edge", convention={"warp_extent": extent})
        for op, extent in _EXTENTS.items()
    ),
    *(
        Difference(
            op, "it rounds halves either way", {"interpolation": "nearest"}, convention={"warp_halves": "either"}
        )
        for op in _EXTENTS
    ),
    *(
        Difference(f"image_{name}", "it truncates", {"dtype": "uint8"}, convention={"rounding": "truncate"})
        for name in ("box_filter", "emboss", "gaussian_filter")
    ),
)
