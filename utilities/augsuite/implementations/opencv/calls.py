"""From calls on what OpenCV can take, one plane or a packed picture, to ops on any layout."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from augsuite.implementations.peers import BOTH_DEPTHS, Op
from augsuite.references import Array
from augsuite.timing.rounds import Call
from augsuite.timing.threads import ways_to_run

_SCALAR_VALUES = 4


def by_plane(function: Callable[..., Call], *per_channel: str, dtypes: tuple[str, ...] = BOTH_DEPTHS) -> Op:
    """For an op that keeps the channels apart. The parameters named may have a value for each along their last axis."""

    def calls(*pictures: Array, **params: Any) -> list[Call]:
        if is_packed(pictures[0]):
            return [function(*pictures, **params)]
        divided = [name for name in per_channel if np.ndim(params.get(name, 0))]
        return [
            function(*operands, **params | {name: np.asarray(params[name])[..., [channel]] for name in divided})
            for channel, operands in enumerate(zip(*map(planes, pictures), strict=True))
        ]

    return Op(calls, dtypes, most_packed=_SCALAR_VALUES)


def by_pixel(function: Callable[..., Call], dtypes: tuple[str, ...] = BOTH_DEPTHS, changes: tuple[str, ...] = ()) -> Op:
    """For an op that mixes the channels, which OpenCV does only in packed pictures."""

    def calls(src: Array, dst: Array, **params: Any) -> list[Call]:
        (source, merge), (target, split) = _packed(src), _packed(dst)
        steps = [function(source, target, **params)]
        if merge:
            steps.insert(0, lambda: cv2.merge(merge, source))
        if split:
            steps.append(lambda: cv2.split(target, split))
        return [chain(*steps)]

    return Op(calls, dtypes, changes)


def _packed(picture: Array) -> tuple[Array, list[Array]]:
    """What stands in for a picture, and the planes to merge into that or split it into, if any."""
    if picture.shape[2] == 1:
        return picture[..., 0], []
    return (picture, []) if is_packed(picture) else (np.empty(picture.shape, picture.dtype), planes(picture))


def is_packed(picture: Array) -> bool:
    channels = picture.shape[2]
    return channels > 1 and picture.strides[1:] == (channels * picture.itemsize, picture.itemsize)


def planes(picture: Array) -> list[Array]:
    return list(picture.transpose(2, 0, 1))


def chain(*steps: Call) -> Call:
    return steps[0] if len(steps) == 1 else ways_to_run(steps, threads=1)[0]


def clamped(call: Call, dst: Array, lowest: float = -np.inf, highest: float = np.inf) -> Call:
    """Integers saturate by themselves. Floats take another pass, unless the call's bounds show that none is needed."""
    if dst.dtype.kind != "f" or (lowest >= 0 and highest <= 1):
        return call
    if lowest >= 0:
        return chain(call, lambda: cv2.threshold(dst, 1, 0, cv2.THRESH_TRUNC, dst))
    if highest <= 1:
        return chain(call, lambda: cv2.threshold(dst, 0, 0, cv2.THRESH_TOZERO, dst))
    return chain(call, lambda: dst.clip(0, 1, out=dst))


def scalar(values: Any) -> tuple[float, ...]:
    """One value, or one for each channel, as OpenCV's four."""
    return tuple(np.resize(values, _SCALAR_VALUES).astype(float).tolist())
