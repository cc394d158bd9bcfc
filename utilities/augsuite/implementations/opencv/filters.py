"""Ops on a square window around each pixel."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from augsuite.implementations.opencv.calls import by_plane, chain, clamped
from augsuite.implementations.opencv.colour import grey
from augsuite.implementations.peers import Difference, Op, choose, sobel_weights
from augsuite.references import Array
from augsuite.references.image.filters import emboss_weights
from augsuite.timing.rounds import Call

_BORDERS = {"replicate": cv2.BORDER_REPLICATE, "constant": cv2.BORDER_CONSTANT}


def _box_filter(src: Array, dst: Array, *, kernel_size: int, border: str) -> Call:
    return functools.partial(cv2.blur, src, (kernel_size,) * 2, dst, borderType=choose(_BORDERS, border, "opencv"))


def _gaussian_filter(src: Array, dst: Array, *, kernel_size: int, std_dev: float, border: str) -> Call:
    flag = choose(_BORDERS, border, "opencv")
    return functools.partial(cv2.GaussianBlur, src, (kernel_size,) * 2, std_dev, dst, borderType=flag)


def _median_filter(src: Array, dst: Array, *, kernel_size: int) -> Call:
    if kernel_size > 5 and src.dtype != np.uint8:
        raise NotImplementedError("opencv has medians of floats up to 5x5 only")
    return functools.partial(cv2.medianBlur, src, kernel_size, dst)


def _morphology(function: Callable[..., Any], src: Array, dst: Array, *, kernel_size: int) -> Call:
    return functools.partial(function, src, np.ones((kernel_size,) * 2, np.uint8), dst)


def _emboss(src: Array, dst: Array, *, kernel_size: int, strength: float) -> Call:
    weights = (min(strength, 2) * emboss_weights(kernel_size)).astype(np.float32)
    return clamped(functools.partial(cv2.filter2D, src, -1, weights, dst, borderType=cv2.BORDER_REPLICATE), dst)


def _sobel_filter(src: Array, dst: Array, *, kernel_size: int, sobel_type: int) -> list[Call]:
    plane, dst, steps = src[..., 0], dst[..., 0], []
    if src.shape[2] == 3:
        steps.append(grey(src, plane := np.empty_like(dst)))

    def gradient(axis: int, target: Array) -> Call:
        depth = cv2.CV_8U if target.dtype == np.uint8 else cv2.CV_32F
        return lambda: cv2.Sobel(plane, depth, 1 - axis, axis, target, kernel_size, borderType=cv2.BORDER_REPLICATE)

    if sobel_type < 2:
        return [chain(*steps, clamped(gradient(sobel_type, dst), dst))]
    x, y = np.empty((2, *dst.shape), np.float32)
    steps += [gradient(0, x), gradient(1, y)]
    if dst.dtype == np.uint8:
        return [chain(*steps, lambda: cv2.convertScaleAbs(cv2.magnitude(x, y, x), dst))]
    return [chain(*steps, clamped(lambda: cv2.magnitude(x, y, dst), dst, lowest=0))]


OPS = {
    "box_filter": by_plane(_box_filter),
    "dilate": by_plane(functools.partial(_morphology, cv2.dilate)),
    "emboss": by_plane(_emboss),
    "erode": by_plane(functools.partial(_morphology, cv2.erode)),
    "gaussian_filter": by_plane(_gaussian_filter),
    "median_filter": by_plane(_median_filter),
    "sobel_filter": Op(_sobel_filter, changes=("layout",)),
}

DIFFERENCES = (
    Difference("image_gaussian_filter", "its weights have 8 bits", {"dtype": "uint8"}, reach=2),
    *(
        Difference(
            "image_sobel_filter",
            "its grey is in fixed point, and the gradient magnifies that",
            {"dtype": "uint8", "channels": 3, "kernel_size": size},
            reach=2 * float(np.abs(sobel_weights(size)[0]).sum()),  # one level under every weight, in both directions
        )
        for size in (3, 5, 7)
    ),
)
