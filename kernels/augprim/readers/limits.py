"""Bounds on what a header may claim, so that a few bad bytes cannot ask for all of the memory."""

from __future__ import annotations

import math

from augprim.batches.size_limits import setting
from augprim.readers.errors import ContentError

MAX_PIXELS_VARIABLE = "AUGPRIM_MAX_IMAGE_PIXELS"
DEFAULT_MAX_PIXELS = 16384 * 16384  # above the 200 megapixels of the largest phone cameras
MAX_AUDIO_VARIABLE = "AUGPRIM_MAX_AUDIO_VALUES"
DEFAULT_MAX_AUDIO_VALUES = 2**30  # 4 GiB as float32: three hours of stereo at 48 kHz
MAX_VOLUME_VARIABLE = "AUGPRIM_MAX_VOLUME_VALUES"
DEFAULT_MAX_VOLUME_VALUES = 1024**3  # 4 GiB as float32

DEFLATE_RATIO = 1032  # the most bytes that one byte of gzip, zip or PNG can stand for
_PIXEL_BYTES = 8  # 16-bit RGBA, uncompressed
_METADATA_BYTES = 1 << 27


def max_pixels() -> int:
    return setting(MAX_PIXELS_VARIABLE, DEFAULT_MAX_PIXELS)


def max_audio_values() -> int:
    return setting(MAX_AUDIO_VARIABLE, DEFAULT_MAX_AUDIO_VALUES)


def check_size(width: int, height: int, limit: int) -> None:
    if width <= 0 or height <= 0:
        raise ContentError(f"empty picture: the header claims {width}x{height} pixels")
    if width * height > limit:
        raise ContentError(
            f"the header claims {width}x{height} pixels, over the limit of {limit:,}; "
            f"set {MAX_PIXELS_VARIABLE} to raise it"
        )


def check_picture_bytes(size: int, limit: int) -> None:
    if size > _PIXEL_BYTES * limit + _METADATA_BYTES:
        raise ContentError(
            f"its {size:,} bytes are more than a picture needs within the limit of {limit:,} pixels; "
            f"set {MAX_PIXELS_VARIABLE} to raise it"
        )


def check_audio_size(frames: int, channels: int, limit: int) -> None:
    if frames * channels > limit:
        raise ContentError(
            f"it has at least {frames * channels:,} values, over the limit of {limit:,}; "
            f"set {MAX_AUDIO_VARIABLE} to raise it"
        )


def check_volume_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > (limit := setting(MAX_VOLUME_VARIABLE, DEFAULT_MAX_VOLUME_VALUES)):
        raise ContentError(
            f"the header claims {'x'.join(map(str, shape))} values, over the limit of {limit:,}; "
            f"set {MAX_VOLUME_VARIABLE} to raise it"
        )


def check_skipped_bytes(size: int) -> None:
    """For what lies before a volume's values in a compressed file, and has to be inflated to be passed over."""
    limit = max(setting(MAX_VOLUME_VARIABLE, DEFAULT_MAX_VOLUME_VALUES) // 8, _METADATA_BYTES)
    if size > limit:
        raise ContentError(
            f"the header claims {size:,} bytes before the voxels, over the limit of {limit:,}; "
            f"set {MAX_VOLUME_VARIABLE} to eight times as many to raise it"
        )
