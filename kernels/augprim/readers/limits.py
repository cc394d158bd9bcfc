"""Bounds on what a header may claim, so that a few bad bytes cannot ask for all of the memory."""

from __future__ import annotations

import os

from augprim.readers.errors import ContentError

MAX_PIXELS_VARIABLE = "AUGPRIM_MAX_IMAGE_PIXELS"
DEFAULT_MAX_PIXELS = 16384 * 16384  # above the 200 megapixels of the largest phone cameras


def max_pixels() -> int:
    text = os.environ.get(MAX_PIXELS_VARIABLE, "").strip()
    if not text:
        return DEFAULT_MAX_PIXELS
    if not text.isdecimal() or int(text) == 0:
        raise ValueError(f"{MAX_PIXELS_VARIABLE} must be a positive whole number, not {text!r}")
    return int(text)


def check_size(width: int, height: int, limit: int) -> None:
    if width <= 0 or height <= 0:
        raise ContentError(f"empty picture: the header claims {width}x{height} pixels")
    if width * height > limit:
        raise ContentError(
            f"the header claims {width}x{height} pixels, over the limit of {limit:,}; "
            f"set {MAX_PIXELS_VARIABLE} to raise it"
        )
