"""Checks a batch: its decoding against Pillow, and its kernels against the references run on the decoded pixels."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps

from augsuite.decode.pipeline import MULTIPLIER, OFFSET, SIZE, LoadedBatch
from augsuite.errors import Unreadable
from augsuite.references import Array, hq_resize
from augsuite.references.image.tone_and_arithmetic import crop_mirror_normalize

_MOST_SAMPLES = 64  # of a larger batch, spread evenly from its first to its last
_ORIENTATION, _TURNED = 0x0112, (5, 6, 7, 8)
# JPEG lets an inverse DCT be a level out in each of Y, Cb and Cr. Blue is Y + 1.772 Cb, and is rounded again.
_OTHER_IDCT_LEVELS = 4
# libjpeg interpolates chroma of half the resolution, where nvJPEG may repeat it. They differ most on a chequerboard of
# chroma samples, by 1.5 times the range that interpolation leaves within a sample's reach. Clipping hides some of that.
_OTHER_CHROMA, _CHROMA_REACH = 2, np.ones((5, 5), np.uint8)
# The resized picture is stored as U8, and a near-tie may round the other way. Then half a step of F16 between 2 and 4.
_OUTPUT_LIMIT = np.array(MULTIPLIER) + 2.0**-10


class CheckResult(NamedTuple):
    fault: str = ""
    max_error: float | None = None  # in the numbers of the result, or of the stage at fault
    pictures: tuple[Array, Array] | None = None  # expected and got, in levels


class _Stage(NamedTuple):
    name: str
    expected: Array
    got: Array
    limit: Array | float


def check(loaded: LoadedBatch, like_libjpeg: bool) -> CheckResult:
    """Check a spread of the batch's samples. Raises Unreadable for a file that Pillow cannot read."""
    count = len(loaded.paths)
    for batch, form in ((loaded.decoded, "PKD3 uint8"), *([(loaded.output, "PLN3 float16")] if loaded.draw else [])):
        if (found := f"{len(batch)} x {batch.layout} {batch.dtype}") != f"{count} x {form}":
            return CheckResult(f"a batch is {found}, not {count} x {form}")
    crops = loaded.draw.crops(np.array([_size(path) for path in loaded.paths])) if loaded.draw else None
    worst = 0.0
    for index in np.linspace(0, count - 1, min(count, _MOST_SAMPLES)).round().astype(int).tolist():
        for stage in _stages(loaded, index, None if crops is None else crops[index], like_libjpeg):
            result = _compare(stage)
            if result.fault:
                return result._replace(fault=f"{Path(loaded.paths[index]).name}, sample {index}: {result.fault}")
        worst = max(worst, result.max_error or 0.0)
    return CheckResult(max_error=worst)


def _stages(loaded: LoadedBatch, index: int, crop: Array | None, like_libjpeg: bool) -> Iterator[_Stage]:
    whole, limits = _by_pillow(loaded.paths[index], like_libjpeg)
    x, y, width, height = (0, 0, whole.shape[1], whole.shape[0]) if crop is None else crop
    region = np.s_[y : y + height, x : x + width]
    decoded = loaded.decoded.tensors[[index]].cpu().tensors[0].astype(np.float64)
    yield _Stage("decoded", whole[region], decoded, limits[region])
    if loaded.draw:
        resized = np.rint(hq_resize.resize(decoded, (0, 1), size=SIZE).values).clip(0, 255)
        expected = crop_mirror_normalize(
            resized, offset=OFFSET, multiplier=MULTIPLIER, mirror=loaded.draw.mirrors[index], depths=("U8", "F16")
        )
        got = loaded.output.tensors[[index]].cpu().tensors[0].transpose(1, 2, 0).astype(np.float64)
        yield _Stage("normalised", expected, got, _OUTPUT_LIMIT)


def _compare(stage: _Stage) -> CheckResult:
    name, expected, got, limit = stage
    if got.shape != expected.shape:
        return CheckResult(f"the {name} picture has the shape {got.shape}, not {expected.shape}")
    errors = np.abs(got - expected)
    worst = float(errors.max()) if np.isfinite(errors).all() else None
    wrong = np.argwhere(~(errors <= limit))
    if not len(wrong):
        return CheckResult(max_error=worst)
    at = tuple(wrong[0])
    fault = (
        f"{len(wrong)} {name} values are wrong; at row {at[0]}, column {at[1]}, channel {at[2]} it is {got[at]:.5g}, "
        f"not {expected[at]:.5g} (limit {np.broadcast_to(limit, got.shape)[at]:.3g})"
    )
    if name == "normalised":
        expected, got = ((values - OFFSET) / MULTIPLIER for values in (expected, got))
    return CheckResult(fault, worst, (expected, got))


def _opened(path: str) -> Image.Image:
    try:
        return Image.open(path)
    except (OSError, Image.DecompressionBombError) as error:
        raise Unreadable(path, f"it cannot be checked, as Pillow does not read it: {error}") from None


def _size(path: str) -> tuple[int, int]:
    """Return the height and width when upright."""
    with _opened(path) as image:
        turned = image.getexif().get(_ORIENTATION) in _TURNED and image.format != "TIFF"  # whose size is upright
        return (image.width, image.height) if turned else (image.height, image.width)


def _by_pillow(path: str, like_libjpeg: bool) -> tuple[Array, Array]:
    """Return the upright picture, and how far each pixel may be from it."""
    with _opened(path) as image:
        is_jpeg = image.format in ("JPEG", "MPO")
        # Pillow truncates 16 bits where we round, and has its own rounding for CMYK.
        limit = 0 if is_jpeg and image.mode != "CMYK" else 1
        upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I;16"):
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    pixels = np.asarray(upright.convert("RGB"), np.float64)
    if like_libjpeg or not is_jpeg:
        return pixels, np.full((*pixels.shape[:2], 1), limit)
    chroma = pixels - (pixels @ (0.299, 0.587, 0.114))[..., None]
    ranges = cv2.morphologyEx(chroma, cv2.MORPH_GRADIENT, _CHROMA_REACH).max(axis=2, keepdims=True)
    return pixels, _OTHER_IDCT_LEVELS + _OTHER_CHROMA * ranges
