"""Ops on a square window around each pixel. The only border that NPP has for them repeats the edge."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import numpy as np

from augsuite.implementations.npp.library import Point, Size, on_device, scratch
from augsuite.implementations.npp.steps import Picture, Task, by_plane, clamped, step
from augsuite.implementations.npp.values import grey
from augsuite.implementations.peers import Difference, Op, choose, sobel_weights
from augsuite.references import Array
from augsuite.references.image.filters import emboss_weights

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
    return _filter(name, src, dst, taps, *_window(len(weights))) + clamped(dst)


def _emboss(src: Picture, dst: Picture, *, kernel_size: int, strength: float) -> Task:
    return _weighted(src, dst, min(strength, 2) * emboss_weights(kernel_size))


def _sobel_filter(src: Picture, dst: Picture, *, kernel_size: int, sobel_type: int) -> list[Task]:
    if sobel_type == 2:
        raise NotImplementedError("npp has no call for the size of this gradient")
    plane = src if src.shape[2] == 1 else dst.blank()
    task = [] if plane is src else grey(src, plane)
    return [task + _weighted(plane, dst, sobel_weights(kernel_size)[sobel_type])]


OPS = {
    "box_filter": by_plane(_box_filter),
    "dilate": by_plane(functools.partial(_morphology, "Dilate", "Max")),
    "emboss": by_plane(_emboss),
    "erode": by_plane(functools.partial(_morphology, "Erode", "Min")),
    "gaussian_filter": by_plane(_gaussian_filter),
    "median_filter": by_plane(_median_filter),
    "sobel_filter": Op(_sobel_filter, changes=("layout",)),
}

DIFFERENCES = tuple(
    Difference(f"image_{name}", "it truncates", {"dtype": "uint8"}, 1)
    for name in ("box_filter", "emboss", "gaussian_filter")
)
