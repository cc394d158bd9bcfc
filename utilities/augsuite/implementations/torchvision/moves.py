"""Ops that move or paint pixels."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torchvision.transforms.v2 import functional

from augsuite.implementations.peers import Op, overlap
from augsuite.implementations.torch_stacks import Tensor
from augsuite.implementations.torchvision.tensors import constant, per_channel
from augsuite.implementations.torchvision.values import linear
from augsuite.references import Array
from augsuite.timing.rounds import Call


def _copy(src: Tensor, *, layout: str) -> Call:
    return functools.partial(
        src.clone, memory_format=torch.channels_last if layout == "PKD3" else torch.contiguous_format
    )


def _channel_permute(src: Tensor, *, permutation: Sequence[int]) -> Call:
    """As permute_channels, but with the order on the device beforehand."""
    order = constant(permutation, src, torch.int64)
    return lambda: src[:, order]


def _flip(src: Tensor, *, horizontal: int, vertical: int) -> Call:
    return functools.partial(src.flip, [axis for axis, wanted in ((-1, horizontal), (-2, vertical)) if wanted])


def _crop_mirror_normalize(src: Tensor, *, offset: Any, multiplier: Any, mirror: int) -> Call:
    normalize = linear(src, multiplier, offset, clamp=False)
    return lambda: normalize(functional.horizontal_flip(src) if mirror else src)


def _crop_and_patch(src: Tensor, src2: Tensor, *, crop_roi: Sequence[int], patch_roi: Sequence[int]) -> Call:
    (x, y, width, height), (left, top, _, _) = crop_roi, patch_roi
    return functools.partial(functional.erase, src2, top, left, height, width, src[..., y : y + height, x : x + width])


def _slice(src: Tensor, *, anchor: Any, shape: Any, fill_value: float, enable_padding: bool) -> Call:
    (rows, top, bottom), (columns, left, right) = map(overlap, anchor, shape, src.shape[2:])
    inside = src[..., rows, columns]
    if not enable_padding:
        return functools.partial(torch.clone, inside)
    if not inside.numel():
        return functools.partial(src.new_full, (*src.shape[:2], *shape), fill_value)
    return functools.partial(functional.pad, inside, [left, top, right, bottom], float(fill_value))


def _erase(src: Tensor, *, anchor_box_info: Array, colors: Array | None = None) -> Call:
    fills = np.zeros(len(anchor_box_info)) if colors is None else colors
    boxes = [
        (
            np.s_[..., max(top, 0) : max(bottom + 1, 0), max(left, 0) : max(right + 1, 0)],
            per_channel(fill, src, src.dtype),
        )
        for (left, top, right, bottom), fill in zip(np.asarray(anchor_box_info).tolist(), fills, strict=True)
    ]

    def call() -> Tensor:
        result = src.clone()
        for box, fill in boxes:
            result[box] = fill
        return result

    return call


OPS = {
    **dict.fromkeys(("copy", "crop"), Op(_copy, changes=("layout",))),
    **dict.fromkeys(("coarse_dropout", "cutout_dropout", "erase"), Op(_erase, takes_roi=False)),
    "channel_permute": Op(_channel_permute),
    "crop_and_patch": Op(_crop_and_patch),
    "crop_mirror_normalize": Op(_crop_mirror_normalize),
    "flip": Op(_flip),
    "slice": Op(_slice),
}
