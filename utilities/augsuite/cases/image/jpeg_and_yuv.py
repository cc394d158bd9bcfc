"""Cases from picture and video coding: JPEG's losses, and NV12 frames."""

from collections.abc import Callable, Sequence

import numpy as np

from augsuite.cases import Case, Draw, Formats, RppGolden, SampleInfo, Sources, Unsuitable, each
from augsuite.cases.image.common import FLOAT32, GREY_OR_RGB, anywhere
from augsuite.cases.parameters import one_of, shared, whole
from augsuite.references import Array
from augsuite.references.image import jpeg_and_yuv


def _frame(picture: Array) -> Array:
    """An odd last row or column is dropped."""
    height, width = (n - n % 2 for n in picture.shape[:2])
    if not height or not width:
        raise Unsuitable("an NV12 frame has at least 2 x 2 pixels")
    return jpeg_and_yuv.frame(picture[:height, :width])


def _cut(frame: Array, roi: Sequence[int]) -> Array:
    if any(number % 2 for number in roi) or roi[1] + roi[3] > len(frame) * 2 // 3:
        raise Unsuitable("the ROI of an NV12 frame must be even, and lie inside its picture")
    return jpeg_and_yuv.cropped(frame, roi)


def _even_roi(rng: np.random.Generator, sample: SampleInfo) -> tuple[int, ...]:
    return tuple(2 * n for n in anywhere(rng, sample, (sample.shape[0] // 3, sample.shape[1] // 2)))


def _video(number: int, reference: Callable[..., Array], col_standard: str, color_range: str) -> Case:
    return Case(
        number,
        reference.__name__,
        group="data_exchange_operations",
        reference=reference,
        sources=Sources(
            make=_frame, cut=_cut, fit=lambda shape: (shape[0] + shape[0] % 2, shape[1] + shape[1] % 2, *shape[2:])
        ),
        formats=Formats(
            (("PLN1", "PKD3"), ("PLN1", "PLN3")), depths=[("U8", depth) for depth in ("U8", "F16", "F32", "I8")]
        ),
        params={"col_standard": col_standard, "color_range": color_range},
        fuzz={
            "roi": Draw(_even_roi),
            "col_standard": shared(one_of(*jpeg_and_yuv.STANDARDS)),
            "color_range": shared(one_of("full", "studio")),
        },
        tolerance=FLOAT32,
    )


CASES = (
    Case(
        93,
        "jpeg_compression_distortion",
        group="geometric_augmentations",
        reference=jpeg_and_yuv.jpeg_compression_distortion,
        formats=GREY_OR_RGB,
        params={"quality": each(50, 12, 83)},
        fuzz={"quality": whole(1, 100)},
        rpp=RppGolden({"quality": 50}, fault="RPP truncates instead of rounding"),
        tolerance=FLOAT32,
    ),
    _video(103, jpeg_and_yuv.yuv_to_rgb, "BT601", "studio"),
    _video(104, jpeg_and_yuv.yuv_to_rgb_cubic_v, "BT709", "full"),
    _video(105, jpeg_and_yuv.yuv_to_rgb_linear_v, "BT2020", "studio"),
)
