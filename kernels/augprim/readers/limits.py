"""Bounds on what a header may claim, so that a few bad bytes cannot ask for all of the memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from augprim.batches.size_limits import setting
from augprim.readers.errors import ContentError

DEFLATE_RATIO = 1032  # the most bytes that one byte of gzip or zip can stand for
METADATA_BYTES = 1 << 27


class Limit(NamedTuple):
    variable: str
    most: int
    unit: str

    def current(self) -> Limit:
        """Return this limit as its environment variable sets it."""
        return Limit(self.variable, setting(self.variable, self.most), self.unit)

    def check(self, sides: Sequence[int]) -> None:
        if math.prod(sides) > self.most:
            claim = "x".join(map(str, sides))
            raise ContentError(
                f"it claims {claim} {self.unit}, over the limit of {self.most:,}; set {self.variable} to raise it"
            )


PIXELS = Limit("AUGPRIM_MAX_IMAGE_PIXELS", 16384 * 16384, "pixels")  # the largest phone cameras have 200 megapixels
VOLUME_VALUES = Limit("AUGPRIM_MAX_VOLUME_VALUES", 2**30, "values")  # 4 GiB as float32
AUDIO_VALUES = Limit("AUGPRIM_MAX_AUDIO_VALUES", 2**30, "values")  # three hours of stereo at 48 kHz
