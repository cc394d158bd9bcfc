"""Resizing and warps."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional

from augsuite.implementations.peers import Difference, Op, choose, pixelated, source_positions, tame_tables
from augsuite.implementations.torch_stacks import Tensor
from augsuite.implementations.torchvision.tensors import constant, stored, white
from augsuite.implementations.torchvision.values import linear
from augsuite.references import Array
from augsuite.timing.rounds import Call

_RESIZE_FILTERS = {  # the mode, and whether to antialias
    "nearest": (InterpolationMode.NEAREST_EXACT, False),
    "bilinear": (InterpolationMode.BILINEAR, False),
    "bicubic": (InterpolationMode.BICUBIC, False),
    "triangular": (InterpolationMode.BILINEAR, True),
}
_HQ_FILTERS = {
    "nearest": InterpolationMode.NEAREST_EXACT,
    "linear": InterpolationMode.BILINEAR,
    "cubic": InterpolationMode.BICUBIC,
}
_WARP_FILTERS = {"nearest": InterpolationMode.NEAREST, "bilinear": InterpolationMode.BILINEAR}


def _resize(src: Tensor, *, size: Sequence[int], interpolation: str = "bilinear", mirror: int = 0) -> Call:
    mode, antialias = choose(_RESIZE_FILTERS, interpolation, "torchvision")

    def call() -> Tensor:
        result = functional.resize(src, list(size), mode, antialias=antialias)
        if interpolation == "bicubic" and src.is_floating_point():
            result = result.clamp(0, 1)
        return functional.horizontal_flip(result) if mirror else result

    return call


def _resize_mirror_normalize(src: Tensor, *, mean: Any, std_dev: Any, **resizing: Any) -> Call:
    if resizing.get("interpolation") == "bicubic":
        raise NotImplementedError("torchvision would clamp between the steps")
    normalize = linear(src, np.divide(1, std_dev), -np.divide(mean, std_dev) * white(src) / 255, clamp=False)
    resize = _resize(src, **resizing)
    return lambda: normalize(resize())


def _hq_resize(src: Tensor, *, size: Sequence[int], interpolation: str) -> Call:
    mode = choose(_HQ_FILTERS, interpolation, "torchvision")
    return functools.partial(functional.resize, src, list(size), mode, antialias=True)


def _pixelate(src: Tensor, *, pixelation_percentage: float) -> Call:
    shrink = _resize(src, size=pixelated(src.shape[2:], pixelation_percentage))
    return lambda: functional.resize(shrink(), list(src.shape[2:]), InterpolationMode.NEAREST_EXACT)


def _rotate(src: Tensor, *, angle: float, interpolation: str) -> Call:
    height, width = src.shape[-2:]
    centre = [width // 2 + 0.5, height // 2 + 0.5]  # its origin is a pixel's corner, ours a pixel's centre
    mode = choose(_WARP_FILTERS, interpolation, "torchvision")
    return functools.partial(functional.rotate, src, angle, mode, center=centre)


def _warp_perspective(src: Tensor, *, perspective: Sequence[float], interpolation: str) -> Call:
    to_corner = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    matrix = to_corner @ source_positions(perspective, src.shape[2:]) @ np.linalg.inv(to_corner)
    coefficients, mode = (
        (matrix.ravel()[:8] / matrix[2, 2]).tolist(),
        choose(_WARP_FILTERS, interpolation, "torchvision"),
    )
    return functools.partial(functional.perspective, src, None, None, mode, coefficients=coefficients)


def _to_grid(src: Tensor) -> Array:
    """From pixels to grid_sample's -1..1."""
    height, width = src.shape[2:]
    return np.array([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1], [0, 0, 1]])


def _sampled(src: Tensor, grid: Callable[[], Tensor], interpolation: str) -> Call:
    mode = choose(_WARP_FILTERS, interpolation, "torchvision").value
    sample = functools.partial(torch.nn.functional.grid_sample, mode=mode, align_corners=False)
    return lambda: stored(sample(src.float(), grid().expand(len(src), -1, -1, -1)), src, clamp=False)


def _warp_affine(src: Tensor, *, affine: Sequence[float], interpolation: str) -> Call:
    """As torchvision's affine does, which takes no matrix."""
    matrix = _to_grid(src) @ source_positions([*affine, 0, 0, 1], src.shape[2:]) @ np.linalg.inv(_to_grid(src))
    theta = constant(matrix[None, :2], src)
    return _sampled(src, lambda: torch.nn.functional.affine_grid(theta, [1, *src.shape[1:]], False), interpolation)


def _remap(src: Tensor, *, row_remap_table: Array, col_remap_table: Array, interpolation: str) -> Call:
    x, y = tame_tables(col_remap_table, row_remap_table, src.shape[2:], interpolation)
    grid = constant(np.stack([x, y], axis=-1) * _to_grid(src).diagonal()[:2] + _to_grid(src)[:2, 2], src)
    return _sampled(src, lambda: grid, interpolation)


OPS = {
    "hq_resize": Op(_hq_resize),
    "pixelate": Op(_pixelate),
    "remap": Op(_remap),
    "resize": Op(_resize),
    "resize_crop_mirror": Op(_resize),
    "resize_mirror_normalize": Op(_resize_mirror_normalize),
    "rotate": Op(_rotate),
    "warp_affine": Op(_warp_affine),
    "warp_perspective": Op(_warp_perspective),
}

DIFFERENCES = (
    Difference("image_remap", "its scaled positions let a half round either way", {"interpolation": "nearest"}),
    Difference("image_resize_mirror_normalize", "it rounds between its steps", {"dtype": "uint8"}),
    Difference("image_resize", "its cubic has a = -0.75, ours -0.5", {"interpolation": "bicubic"}),
    Difference("image_resize", "it drops taps beyond the edge", {"interpolation": "triangular"}),
    Difference("image_hq_resize", "it drops taps beyond the edge", {"interpolation": "linear"}),
    Difference("image_hq_resize", "it drops taps beyond the edge", {"interpolation": "cubic"}),
    *(
        Difference(f"image_{name}", "it blends the edge with black", {"interpolation": "bilinear"})
        for name in ("remap", "rotate", "warp_affine", "warp_perspective")
    ),
)
