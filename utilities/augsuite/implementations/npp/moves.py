"""Ops that move or paint pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from augsuite.implementations.npp.library import Launch, MirrorItem, launch, on_host, pointers, records
from augsuite.implementations.npp.steps import Member, Picture, Task, by_plane, by_value, filled, mapped, step
from augsuite.implementations.npp.values import linear
from augsuite.implementations.peers import Op, overlap
from augsuite.references import Array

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


OPS = {
    **dict.fromkeys(("channel_permute", "copy", "crop"), Op(_channel_permute, changes=("layout",))),
    **dict.fromkeys(("cutout_dropout", "erase"), by_plane(_erase, "colors")._replace(takes_roi=False)),
    "coarse_dropout": by_plane(_erase)._replace(takes_roi=False),
    "crop_and_patch": by_plane(_crop_and_patch),
    "crop_mirror_normalize": by_plane(_crop_mirror_normalize, "offset", "multiplier"),
    "flip": by_plane(flip),
    "slice": by_plane(_slice),
}
