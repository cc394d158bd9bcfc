"""Calls as a user writes them. Strict mypy also reports an `ignore` that silences nothing."""

from collections.abc import Callable
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import augprim as ap
import augsuite
from augprim import expr

picture: NDArray[np.uint8] = np.zeros((6, 8, 3), np.uint8)
images = ap.batch([picture, picture], layout="PKD3")


@ap.fuse
def chain(src: ap.Batch, *, gain: float) -> ap.Batch:
    return ap.image.flip(ap.image.brightness(src, alpha=gain), horizontal=True)


class Model:
    @ap.fuse
    def prepare(self, src: ap.Batch) -> ap.Batch:
        return ap.image.copy(src)


@augsuite.differs("it does nothing")
def own(src: ap.Batch) -> ap.Batch:
    return src


@ap.define
def dim(src: expr.Picture, *, share: float = 0.5) -> expr.Value:
    edge = abs(src - src.near(1, 0)) ** 2 / src.width
    return expr.where((edge > 9) & (src.x < 4), 255 - src, src * (1 - share))


@ap.define(gives="PLN1", keeps_range=True)
def greatest(src: expr.Picture, src2: expr.Picture) -> expr.Value:
    return expr.maximum(*src, *src2)


def right() -> None:
    assert_type(dim(images, share=[0.1, 0.2], dtype="F32"), ap.Batch)
    assert_type(greatest(picture, picture), NDArray[Any])
    assert_type(ap.image.brightness(images, alpha=[1.2, 0.8], beta=10, layout="PLN3", dtype="float16"), ap.Batch)
    assert_type(ap.image.brightness(picture, alpha=np.float32(2), dtype=np.float32), NDArray[Any])
    assert_type(ap.image.blend(images, images, alpha=np.array([0.1, 0.9]), out=ap.batch(images)), ap.Batch)
    assert_type(ap.voxel.add_scalar(np.zeros((1, 2, 4, 5), np.float32), add=1), NDArray[Any])
    assert_type(ap.audio.spectrogram(ap.batch([np.ones(600, np.float32)]), nfft=None, layout="TF"), ap.Batch)
    assert_type(chain(images, gain=2), ap.Batch)
    assert_type(Model().prepare(images), ap.Batch)
    assert_type(own(images), ap.Batch)
    ap.image.resize(images, size=[(2, 3), (4, 5)], interpolation=["nearest", "bilinear"], roi=(0, 0, 4, 4))
    ap.image.hq_resize(images, (None, 4), interpolation="cubic", roi=(0.5, 0, 4, 4))
    ap.image.crop_mirror_normalize(images, offset=(1, 2, 3), multiplier=0.5, mirror=[0, 1])
    ap.image.erase(images, anchor_box_info=[(0, 0, 1, 1)], colors=[(1, 2, 3)])
    ap.image.lut(images, lut=np.arange(256, dtype=np.uint8))
    ap.image.box_filter(images, kernel_size=len(picture) - 3)
    ap.image.gamma_correction(images, gamma=ap.batch([1.0, 2.0]))
    ap.nd.transpose(picture, perm=(2, 0, 1))


WRONG: list[Callable[[], object]] = [
    lambda: ap.image.brightness(images, alpah=2),  # type: ignore[call-overload]
    lambda: ap.image.brightness(images, alpha="2"),  # type: ignore[arg-type]
    lambda: ap.image.brightness(images, 2),  # type: ignore[call-overload]
    lambda: ap.image.brightness([picture], alpha=2),  # type: ignore[call-overload]
    lambda: ap.image.resize(images, size=(2, 3), interpolation="bilnear"),  # type: ignore[arg-type]
    lambda: ap.image.resize(images, size=2),  # type: ignore[call-overload]
    lambda: ap.image.resize(images),  # type: ignore[call-overload]
    lambda: ap.image.copy(images, layout=3),  # type: ignore[call-overload]
    lambda: ap.image.posterize(images, posterize_level_bits=2.5),  # type: ignore[call-overload]
    lambda: ap.image.tensor_sum(images, dtype="F32"),  # type: ignore[call-overload]
    lambda: dim([picture]),  # type: ignore[call-overload]
    lambda: ap.define(gives=1),  # type: ignore[call-overload]
    lambda: chain(images, gian=2),  # type: ignore[call-arg]
    lambda: Model().prepare(images, 2),  # type: ignore[call-arg]
]
