"""albucore, the kernels of Albumentations, for the ops in which it is more than a call of OpenCV.

It picks among OpenCV, NumKong, StringZilla and NumPy. It fills given results, and gets a picture to a thread.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import albucore
import numpy as np

from augsuite.implementations import peers
from augsuite.implementations.contract import PreparedCall, Request
from augsuite.implementations.opencv.calls import chain, clamped, is_packed
from augsuite.implementations.peers import U8, Op, Peer
from augsuite.references import Array
from augsuite.timing.rounds import Call
from augsuite.timing.threads import ways_to_run

_LEVELS = np.arange(256)


def _lut(src: Array, dst: Array, *, lut: Array) -> Call:
    return functools.partial(albucore.apply_uint8_lut, src, np.ascontiguousarray(lut, np.uint8), out=dst)


def _linear(src: Array, dst: Array, gain: Any, offset: Any) -> Call:
    """`gain` and `offset` are one number or one for each channel. The offset is in stored numbers."""
    gain, offset = (
        np.asarray(each, np.float32) if np.size(each) > 1 else float(np.ravel(each)[0]) for each in (gain, offset)
    )
    # It truncates.
    return functools.partial(albucore.multiply_add, src, gain, offset + 0.5 * (src.dtype == np.uint8), out=dst)


def _brightness(src: Array, dst: Array, *, alpha: float, beta: Any) -> Call:
    offset = np.divide(beta, 1 if src.dtype == np.uint8 else 255)
    ends = np.append(offset, alpha + offset)
    return clamped(_linear(src, dst, alpha, offset), dst, ends.min(), ends.max())


def _gamma_correction(src: Array, dst: Array, *, gamma: float) -> Call:
    if src.dtype == np.uint8:
        return _lut(src, dst, lut=np.rint(255 * (_LEVELS / 255) ** gamma))
    return functools.partial(albucore.power, src, float(gamma), out=dst)


def _blend(src: Array, src2: Array, dst: Array, *, alpha: float) -> Call:
    return functools.partial(albucore.add_weighted, src, float(alpha), src2, 1 - float(alpha), out=dst)


def _crop_mirror_normalize(src: Array, dst: Array, *, offset: Any, multiplier: Any, mirror: int) -> Call:
    source = albucore.hflip(src) if mirror else src  # a view
    if src.dtype == dst.dtype:
        return _linear(source, dst, multiplier, offset)
    if dst.dtype != np.float32 or not np.all(multiplier):
        raise NotImplementedError("albucore normalizes to float32, by a multiplier that is not 0")
    mean, scale = (np.asarray(each, np.float32) for each in (-np.divide(offset, multiplier), multiplier))
    return functools.partial(albucore.normalize, source, mean, scale, out=dst)


_OPS = {
    "image_blend": Op(_blend),
    "image_brightness": Op(_brightness),
    "image_color_cast": Op(peers.color_cast(_brightness)),
    "image_contrast": Op(peers.contrast(_brightness)),
    "image_crop_mirror_normalize": Op(_crop_mirror_normalize, changes=("dtype",)),
    "image_exposure": Op(peers.exposure(_brightness)),
    "image_gamma_correction": Op(_gamma_correction),
    "image_lut": Op(_lut, U8),
}
_PER_CHANNEL = ("rgb", "offset", "multiplier")
_LIMITS = (
    peers.no_empty_samples(),
    peers.unit_floats("brightness", "color_cast", "contrast", "exposure", "gamma_correction"),
)


def load(backend: str, threads: int) -> Peer:
    return Peer("albucore", _OPS, (), functools.partial(_adapt, threads=threads), _LIMITS)


def _adapt(function: Callable[..., Call], request: Request, threads: int) -> PreparedCall:
    def call(arrays: list[Array], params: dict[str, Any]) -> Call:
        if is_packed(arrays[0]):
            return function(*arrays, **params)
        return chain(
            *(
                function(
                    *(array[..., channel][..., None] for array in arrays),
                    **params | {name: np.ravel(params[name])[channel] for name in _PER_CHANNEL if name in params},
                )
                for channel in range(arrays[0].shape[2])
            )
        )

    largest_first = sorted(peers.pictures(request), key=lambda sample: -sample[0][0].size)
    return PreparedCall(ways_to_run([call(*sample) for sample in largest_first], threads), lambda _: request.out)
