"""What every picture format hands over, and the conversions that they share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
Box: TypeAlias = Sequence[int]  # x, y, w, h

_MIRRORED, _UPSIDE_DOWN = (2, 3, 6, 7), (3, 4, 7, 8)  # EXIF's codes; from 5 on, the axes are swapped first


class Picture(NamedTuple):
    """A file whose header has been read and whose pixels have not."""

    width: int
    height: int
    decode: Callable[[], Pixels]  # gives (height, width, 1 or 3)
    orientation: int = 1  # EXIF's code for the turn that is still to be made
    # As `decode` and then a crop, but faster. It may fill and return the array given.
    decode_part: Callable[[Box, Pixels | None], Pixels] | None = None
    common_jpeg: memoryview | None = None  # the file, if it is of a kind that nvImageCodec reads by our rules
    is_short: bool = False  # the file is too small for that many pixels, however well they were compressed
    host_decoder: str = "the readers of other formats than JPEG"  # as a report names it

    @property
    def upright_size(self) -> tuple[int, int]:
        """Height and width after the turn."""
        return (self.width, self.height) if self.orientation >= 5 else (self.height, self.width)

    def as_stored(self, box: Box) -> Box:
        """Where a rectangle of the upright picture lies before the turn."""
        if self.orientation == 1:
            return box
        (x, y, w, h), (height, width) = box, self.upright_size
        if self.orientation in _MIRRORED:
            x = width - x - w
        if self.orientation in _UPSIDE_DOWN:
            y = height - y - h
        return (y, x, h, w) if self.orientation >= 5 else (x, y, w, h)


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """A view of `pixels` as they are meant to be seen."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in _MIRRORED:
        pixels = pixels[:, ::-1]
    if orientation in _UPSIDE_DOWN:
        pixels = pixels[::-1]
    return pixels


def to_8_bits(values: NDArray[Any], bits: int = 16) -> Pixels:
    """Rounds to the nearest level; for 16 bits that is round(v / 257), which keeping the high byte is not."""
    top = 2**bits - 1
    levels = np.rint(np.arange(top + 1) * (255 / top)).astype(np.uint8)
    scaled: Pixels = levels[values]
    return scaled


def cmyk_to_rgb(inks: Pixels) -> Pixels:
    """R = (255 - C)(255 - K) / 255, rounded, and likewise G and B."""
    light = 255 - inks.astype(np.uint16)
    return ((light[..., :3] * light[..., 3:] + 127) // 255).astype(np.uint8)


def luma(rgb: Pixels) -> Pixels:
    """BT.601 grey with libjpeg's 16-bit weights, so that it means the same as the Y plane of a JPEG."""
    weighted = rgb @ np.array([[19595], [38470], [7471]], np.uint32)
    return ((weighted + 32768) >> 16).astype(np.uint8)
