"""Arithmetic, logic and curves, value by value."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from augsuite.implementations import derived
from augsuite.implementations.opencv.calls import by_pixel, by_plane, chain, clamped, scalar
from augsuite.implementations.peers import U8, Difference, Op
from augsuite.references import Array
from augsuite.timing.rounds import Call


def linear(src: Array, dst: Array, gain: Any, offset: Any, clamp: bool = True) -> Call:
    """`gain` and `offset` are one number or one for each channel. The offset is in stored numbers."""
    gains, offsets = np.broadcast_arrays(np.ravel(gain).astype(float), np.ravel(offset))
    alpha, beta = float(gains[0]), float(offsets[0])
    ends = np.concatenate([offsets, gains * _white(src) + offsets])
    call: Call
    if np.ptp(gains) or np.ptp(offsets):
        call = functools.partial(cv2.transform, src, np.column_stack([np.diag(gains), offsets]), dst)
    elif (alpha, beta) == (1, 0):
        call = functools.partial(np.copyto, dst, src)
    elif src.dtype == np.uint8 and ends.min() >= 0:  # it would mirror negative results
        call = functools.partial(cv2.convertScaleAbs, src, dst, alpha, beta)
    else:
        call = functools.partial(cv2.addWeighted, src, alpha, src, 0, beta, dst)
    return clamped(call, dst, ends.min(), ends.max()) if clamp else call


def brightness(src: Array, dst: Array, *, alpha: Any, beta: Any) -> Call:
    return linear(src, dst, alpha, np.multiply(beta, _white(src) / 255))


def _shift(src: Array, dst: Array, *, levels: Array) -> Call:
    return brightness(src, dst, alpha=1, beta=levels)


def _color_temperature(src: Array, dst: Array, *, adjustment_value: int) -> Any:
    return by_plane(_shift, "levels").function(src, dst, levels=(adjustment_value, 0, -adjustment_value))


def _channel_dropout(src: Array, dst: Array, *, dropout: Sequence[int]) -> Call:
    if not any(dropout):
        return functools.partial(dst.fill, 0)
    if src.dtype == np.uint8:
        return _masked(src, dst, np.multiply(dropout, 255))
    return linear(src, dst, dropout, 0)


def _lut(src: Array, dst: Array, *, lut: Array) -> Call:
    return functools.partial(cv2.LUT, src, lut, dst)


def _gamma_correction(src: Array, dst: Array, *, gamma: float) -> Call:
    if src.dtype == np.uint8:
        return _lut(src, dst, lut=np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))
    return functools.partial(cv2.pow, src, gamma, dst)


def _posterize(src: Array, dst: Array, *, posterize_level_bits: int) -> Call:
    return _masked(src, dst, 256 - 2 ** (8 - posterize_level_bits))


def _solarize(src: Array, dst: Array, *, threshold: float) -> Call:
    """Several times as fast as a table."""
    below = (
        math.floor(255 * threshold - 0.5) if src.dtype == np.uint8 else float(np.nextafter(np.float32(threshold), -1))
    )
    return lambda: cv2.absdiff(src, cv2.threshold(src, below, _white(src), cv2.THRESH_BINARY, dst)[1], dst)


def _threshold(src: Array, dst: Array, *, min: Sequence[float], max: Sequence[float]) -> Call:
    low, high = scalar(np.ceil(min)), scalar(np.floor(max))  # it would round them
    if src.ndim == 2:
        return lambda: cv2.inRange(src, low, high, dst)
    mask = np.empty(src.shape[:2], np.uint8)
    return lambda: cv2.cvtColor(cv2.inRange(src, low, high, mask), cv2.COLOR_GRAY2RGB, dst)


def _blend(src: Array, src2: Array, dst: Array, *, alpha: float) -> Call:
    return functools.partial(cv2.addWeighted, src, alpha, src2, 1 - alpha, 0, dst)


def _polar(function: Callable[..., Any], gain: float, src: Array, src2: Array, dst: Array) -> Call:
    """OpenCV has these for floats only."""
    y, x = np.empty((2, *src.shape), np.float32)
    return chain(
        lambda: np.copyto(y, src), lambda: np.copyto(x, src2), lambda: cv2.convertScaleAbs(function(x, y, y), dst, gain)
    )


def _magnitude(src: Array, src2: Array, dst: Array) -> Call:
    if src.dtype == np.uint8:
        return _polar(cv2.magnitude, 1, src, src2, dst)
    return clamped(functools.partial(cv2.magnitude, src, src2, dst), dst, lowest=0)


def _phase(src: Array, src2: Array, dst: Array) -> Call:
    if src.dtype == np.uint8:
        return _polar(cv2.phase, 510 / np.pi, src, src2, dst)
    return lambda: np.multiply(cv2.phase(src2, src, dst), 2 / np.pi, out=dst)


def _masked(src: Array, dst: Array, bits: Any) -> Call:
    if src.shape[0] * src.shape[1] <= 4:
        raise NotImplementedError("opencv takes so small a picture for a scalar")
    return _logic(cv2.bitwise_and, src, scalar(bits), dst)


def _logic(function: Callable[..., Any], *operands: Any) -> Call:
    return functools.partial(function, *operands)


def _white(like: Array) -> int:
    return 255 if like.dtype == np.uint8 else 1


OPS = {
    **{
        name: by_plane(functools.partial(_logic, getattr(cv2, name)), dtypes=U8)
        for name in ("bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor")
    },
    "blend": by_plane(_blend),
    "brightness": by_plane(brightness),
    "channel_dropout": by_plane(_channel_dropout, "dropout"),
    "color_cast": by_plane(derived.color_cast(brightness), "rgb"),
    "color_temperature": Op(_color_temperature),
    "contrast": by_plane(derived.contrast(brightness)),
    "exposure": by_plane(derived.exposure(brightness)),
    "gamma_correction": by_plane(_gamma_correction),
    "lut": by_plane(_lut, dtypes=U8)._replace(changes=("dtype",)),
    "magnitude": by_plane(_magnitude),
    "phase": by_plane(_phase),
    "posterize": by_plane(_posterize, dtypes=U8),
    "solarize": by_plane(_solarize),
    "threshold": by_pixel(_threshold, U8),
}

DIFFERENCES = (Difference("image_phase", "its arctangent is good to 1e-4 only", {"dtype": "float32"}, 2e-4),)
