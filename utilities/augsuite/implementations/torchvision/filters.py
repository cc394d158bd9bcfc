"""Ops on a square window around each pixel."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional as layers
from torchvision.transforms.v2 import functional

from augsuite.implementations.peers import Difference, Op, sobel_weights
from augsuite.implementations.torch_stacks import Tensor
from augsuite.implementations.torchvision.tensors import constant, stored
from augsuite.references import Array
from augsuite.references.image.filters import emboss_weights
from augsuite.timing.rounds import Call


def _padded(src: Tensor, kernel_size: int, border: str = "replicate") -> Tensor:
    return layers.pad(src.float(), [kernel_size // 2] * 4, mode=border)


def _box_filter(src: Tensor, *, kernel_size: int, border: str) -> Call:
    return lambda: stored(layers.avg_pool2d(_padded(src, kernel_size, border), kernel_size, 1), src, clamp=False)


def _gaussian_filter(src: Tensor, *, kernel_size: int, std_dev: float, border: str) -> Call:
    if kernel_size // 2 >= min(src.shape[2:]):
        raise NotImplementedError("torchvision cannot mirror so small a picture")
    return functools.partial(functional.gaussian_blur, src, [kernel_size] * 2, [float(std_dev)] * 2)


def _dilated(values: Tensor, kernel_size: int) -> Tensor:
    return layers.max_pool2d(values, kernel_size, 1, kernel_size // 2)


def _narrow_float(src: Tensor) -> Tensor:
    """A GPU pools floats only, and a half holds every level."""
    return src.half() if src.is_cuda and not src.is_floating_point() else src.float()


def _dilate(src: Tensor, *, kernel_size: int) -> Call:
    return lambda: _dilated(_narrow_float(src), kernel_size).to(src.dtype)


def _erode(src: Tensor, *, kernel_size: int) -> Call:
    return lambda: _dilated(-_narrow_float(src), kernel_size).neg_().to(src.dtype)


def _weighted(src: Tensor, weights: Array) -> Callable[[], Tensor]:
    """Each channel by each of the (n, side, side) weights."""
    channels = src.shape[1]
    kernels = constant(np.tile(weights[:, None], (channels, 1, 1, 1)), src)
    return lambda: layers.conv2d(_padded(src, weights.shape[1]), kernels, groups=channels)


def _emboss(src: Tensor, *, kernel_size: int, strength: float) -> Call:
    weighted = _weighted(src, min(strength, 2) * emboss_weights(kernel_size)[None])
    return lambda: stored(weighted(), src)


def _sobel_filter(src: Tensor, *, kernel_size: int, sobel_type: int) -> Call:
    gradients = _weighted(src, sobel_weights(kernel_size)[[[0], [1], [0, 1]][sobel_type]])
    return lambda: stored(torch.hypot(*gradients().split(1, 1)) if sobel_type == 2 else gradients(), src)


OPS = {
    "box_filter": Op(_box_filter),
    "dilate": Op(_dilate),
    "emboss": Op(_emboss),
    "erode": Op(_erode),
    "gaussian_filter": Op(_gaussian_filter),
    "sobel_filter": Op(_sobel_filter),
}

DIFFERENCES = (Difference("image_gaussian_filter", "it mirrors the picture beyond its edge"),)
