"""Resizing and warps. A warp leaves the pixels that have no source as they were, so the result is cleared first."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from augsuite.implementations import derived
from augsuite.implementations.npp import library
from augsuite.implementations.npp.library import Launch, launch, on_device, on_host, records
from augsuite.implementations.npp.moves import flip
from augsuite.implementations.npp.steps import Member, Picture, Step, Task, by_plane, clamped, filled, step
from augsuite.implementations.npp.values import linear
from augsuite.implementations.peers import Difference, Op, choose, pixelated, source_positions, tame_tables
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

    task = [single._replace(member=Member(("resize", mode), (src, dst), combine))]
    return task if interpolation in _WARP_FILTERS else task + clamped(dst)


def _resize_mirror_normalize(src: Picture, dst: Picture, *, mean: Any, std_dev: Any, **resizing: Any) -> Task:
    choose(_WARP_FILTERS, resizing.get("interpolation", "bilinear"), "npp")  # the others would clamp between the steps
    offset = -np.divide(mean, std_dev) * src.white / 255
    return _resize(src, dst, **resizing) + linear(dst, dst, np.divide(1, std_dev), offset, clamp=False)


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


OPS = {
    "pixelate": by_plane(_pixelate),
    "remap": Op(_remap),
    "resize": by_plane(_resize),
    "resize_crop_mirror": by_plane(_resize),
    "resize_mirror_normalize": by_plane(_resize_mirror_normalize, "mean", "std_dev"),
    **{name: by_plane(warp) for name, warp in derived.warps(_warp).items()},
}

DIFFERENCES = (
    Difference("image_resize", "its cubic is Lagrange's", {"interpolation": "bicubic"}),
    *(
        Difference(f"image_{name}", "its batch call does not align the pixels' centres", shifts_later_ways=True)
        for name in ("resize", "resize_crop_mirror", "resize_mirror_normalize")
    ),
    Difference("image_resize_mirror_normalize", "it rounds between its steps", {"dtype": "uint8"}),
    *(
        Difference(f"image_{name}", "it draws the picture's edge up to a pixel from where we do")
        for name in ("remap", "rotate", "warp_affine", "warp_perspective")
    ),
    Difference("image_remap", "it rounds halves up, and we to even", {"interpolation": "nearest"}),
)
