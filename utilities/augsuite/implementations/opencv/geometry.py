"""Resizing and warps."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from augsuite.implementations import derived
from augsuite.implementations.opencv.calls import by_plane, chain, clamped, is_packed, planes
from augsuite.implementations.opencv.values import linear
from augsuite.implementations.peers import Difference, Op, choose, pixelated, source_positions, tame_tables
from augsuite.references import Array
from augsuite.timing.rounds import Call

_RESIZE_FILTERS = {"nearest": cv2.INTER_NEAREST_EXACT, "bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}
_WARP_FILTERS = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR}


def _resize(src: Array, dst: Array, *, size: Sequence[int], interpolation: str = "bilinear", mirror: int = 0) -> Call:
    flag = choose(_RESIZE_FILTERS, interpolation, "opencv")
    resize: Call = functools.partial(cv2.resize, src, (size[1], size[0]), dst, interpolation=flag)
    if interpolation == "bicubic":
        resize = clamped(resize, dst)
    return chain(resize, lambda: cv2.flip(dst, 1, dst)) if mirror else resize


def _resize_mirror_normalize(src: Array, dst: Array, *, mean: Any, std_dev: Any, **resizing: Any) -> Call:
    if resizing.get("interpolation") == "bicubic":
        raise NotImplementedError("opencv would clamp between the steps")
    offset = -np.divide(mean, std_dev) / (1 if src.dtype == np.uint8 else 255)
    return chain(_resize(src, dst, **resizing), linear(dst, dst, np.divide(1, std_dev), offset, clamp=False))


def _pixelate(src: Array, dst: Array, *, pixelation_percentage: float) -> Call:
    size = pixelated(src.shape, pixelation_percentage)
    small = np.empty((*size, *src.shape[2:]), src.dtype)
    return chain(_resize(src, small, size=size), _resize(small, dst, size=dst.shape, interpolation="nearest"))


def _warp(src: Array, dst: Array, matrix: Sequence[float], interpolation: str) -> Call:
    flags = choose(_WARP_FILTERS, interpolation, "opencv") | cv2.WARP_INVERSE_MAP
    warp = cv2.warpAffine if len(matrix) == 6 else cv2.warpPerspective
    return functools.partial(warp, src, source_positions(matrix, src.shape), (src.shape[1], src.shape[0]), dst, flags)


def _remap(src: Array, dst: Array, *, row_remap_table: Array, col_remap_table: Array, interpolation: str) -> Call:
    x, y = tame_tables(col_remap_table, row_remap_table, src.shape, interpolation)
    return functools.partial(cv2.remap, src, x, y, choose(_WARP_FILTERS, interpolation, "opencv"), dst)


def _lens_correction(src: Array, dst: Array, *, camera_matrix: Any, distortion_coeffs: Any) -> list[Call]:
    """The map is made in the timed call, as each picture has a lens of its own; but once for all its planes."""
    camera, lens = np.reshape(camera_matrix, (3, 3)).astype(float), np.array(distortion_coeffs, float)
    x, y = np.empty((2, *src.shape[:2]), np.float32)
    pairs = [(src, dst)] if is_packed(src) else zip(planes(src), planes(dst), strict=True)
    return [
        chain(
            lambda: cv2.initUndistortRectifyMap(camera, lens, np.eye(3), camera, x.shape[::-1], cv2.CV_32FC1, x, y),
            *(functools.partial(cv2.remap, source, x, y, cv2.INTER_LINEAR, target) for source, target in pairs),
        )
    ]


OPS = {
    "lens_correction": Op(_lens_correction),
    "pixelate": by_plane(_pixelate),
    "remap": by_plane(_remap),
    "resize": by_plane(_resize),
    "resize_crop_mirror": by_plane(_resize),
    "resize_mirror_normalize": by_plane(_resize_mirror_normalize, "mean", "std_dev"),
    **{name: by_plane(warp) for name, warp in derived.warps(_warp).items()},
}

_SOFT_EDGE = "it blends the edge with black"
_NEAREST = {"interpolation": "nearest"}

DIFFERENCES = [
    Difference("image_resize", "its cubic has a = -0.75, ours -0.5", {"interpolation": "bicubic"}),
    Difference("image_resize_mirror_normalize", "it rounds between its steps", {"dtype": "uint8"}),
    Difference("image_lens_correction", _SOFT_EDGE),
    *(
        Difference(f"image_{name}", _SOFT_EDGE, {"interpolation": "bilinear"})
        for name in ("remap", "rotate", "warp_affine", "warp_perspective")
    ),
]
if cv2.getVersionMajor() < 5:
    DIFFERENCES += [
        Difference(f"image_{name}", "its positions are in fixed point", when)
        for name, when in {"pixelate": {}, "resize": _NEAREST, "rotate": _NEAREST, "warp_affine": _NEAREST}.items()
    ]
