"""Ops that move or paint pixels. A plain copy is NumPy's, as OpenCV's pictures are arrays in Python."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from augsuite.implementations.opencv.calls import by_plane, chain, is_packed, planes, scalar
from augsuite.implementations.opencv.values import linear
from augsuite.implementations.peers import Op, overlap
from augsuite.references import Array
from augsuite.timing.rounds import Call


def _copy(src: Array, dst: Array) -> Call:
    return functools.partial(np.copyto, dst, src)


def _channel_permute(src: Array, dst: Array, *, permutation: Sequence[int] = (0, 1, 2)) -> list[Call]:
    order = tuple(permutation[: src.shape[2]])
    if not is_packed(src):
        return _gathered([src[..., channel] for channel in order], dst)
    if not is_packed(dst) and len(set(order)) == 3:
        return [functools.partial(cv2.split, src, [dst[..., order.index(channel)] for channel in range(3)])]
    if order == (0, 1, 2):
        return [_copy(src, dst)]
    if order == (2, 1, 0):
        return [functools.partial(cv2.cvtColor, src, cv2.COLOR_RGB2BGR, dst)]
    # Both of these are vectorised, and mixChannels is not.
    parts = list(np.empty((3, *src.shape[:2]), src.dtype))
    return [chain(lambda: cv2.split(src, parts), *_gathered([parts[channel] for channel in order], dst))]


def _gathered(sources: list[Array], dst: Array) -> list[Call]:
    return [functools.partial(cv2.merge, sources, dst)] if is_packed(dst) else list(map(_copy, sources, planes(dst)))


def _flip(src: Array, dst: Array, *, horizontal: int, vertical: int = 0) -> Call:
    if not (horizontal or vertical):
        return _copy(src, dst)
    return functools.partial(cv2.flip, src, -1 if horizontal and vertical else int(horizontal), dst)


def _crop_mirror_normalize(src: Array, dst: Array, *, offset: Any, multiplier: Any, mirror: int) -> Call:
    normalize = linear(dst if mirror else src, dst, multiplier, offset, clamp=False)
    return chain(_flip(src, dst, horizontal=1), normalize) if mirror else normalize


def _crop_and_patch(src: Array, src2: Array, dst: Array, *, crop_roi: Sequence[int], patch_roi: Sequence[int]) -> Call:
    def cut(picture: Array, x: int, y: int, width: int, height: int) -> Array:
        return picture[y : y + height, x : x + width]

    return chain(_copy(src2, dst), _copy(cut(src, *crop_roi), cut(dst, *patch_roi)))


def _slice(src: Array, dst: Array, *, anchor: Any, shape: Any, fill_value: float, enable_padding: bool) -> Call:
    (rows, top, bottom), (columns, left, right) = map(overlap, anchor, shape, src.shape)
    inside = src[rows, columns]
    if not enable_padding:
        return _copy(inside, dst)
    if not inside.size:
        return functools.partial(dst.fill, fill_value)
    fill = scalar(fill_value)
    return lambda: cv2.copyMakeBorder(inside, top, bottom, left, right, cv2.BORDER_CONSTANT, dst, fill)


def _erase(src: Array, dst: Array, *, anchor_box_info: Array, colors: Array | None = None) -> Call:
    fills = np.zeros(len(anchor_box_info)) if colors is None else colors
    boxes = zip(np.asarray(anchor_box_info).tolist(), map(scalar, fills), strict=True)
    paint = [functools.partial(cv2.rectangle, dst, box[:2], box[2:], fill, cv2.FILLED) for box, fill in boxes]
    return chain(_copy(src, dst), *paint)


OPS = {
    **dict.fromkeys(("channel_permute", "copy", "crop"), Op(_channel_permute, changes=("layout",))),
    **dict.fromkeys(("cutout_dropout", "erase"), by_plane(_erase, "colors")._replace(takes_roi=False)),
    **dict.fromkeys(("coarse_dropout", "grid_dropout"), by_plane(_erase)._replace(takes_roi=False)),
    "crop_and_patch": by_plane(_crop_and_patch),
    "crop_mirror_normalize": by_plane(_crop_mirror_normalize, "offset", "multiplier"),
    "flip": by_plane(_flip),
    "slice": by_plane(_slice),
}
