"""A picture whose header has been read, and the geometry of its orientation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from augprim.batches.formats import Layout

Pixels: TypeAlias = NDArray[np.uint8]
Box: TypeAlias = Sequence[int]  # x, y, w, h

_MIRRORED, _UPSIDE_DOWN = (2, 3, 6, 7), (3, 4, 7, 8)  # EXIF's codes; from 5 on, the axes are swapped first


class Picture(NamedTuple):
    """A file whose header has been read and whose pixels have not."""

    width: int
    height: int
    orientation: int  # EXIF's code for the turn that is still to be made
    # Gives a rectangle, before the turn, as (h, w, 1 or 3). It may fill and return the array given.
    decode: Callable[[Box, Pixels | None], Pixels]
    host_decoder: str  # as a report names it
    common_jpeg: memoryview | None = None  # the file, if it is of a kind that nvImageCodec reads by our rules

    @property
    def upright_size(self) -> tuple[int, int]:
        """The height and width after the turn."""
        return (self.width, self.height) if self.orientation >= 5 else (self.height, self.width)

    def as_stored(self, box: Box) -> Box:
        """Return where a rectangle of the upright picture lies before the turn."""
        if self.orientation == 1:
            return box
        (x, y, w, h), (height, width) = box, self.upright_size
        if self.orientation in _MIRRORED:
            x = width - x - w
        if self.orientation in _UPSIDE_DOWN:
            y = height - y - h
        return (y, x, h, w) if self.orientation >= 5 else (x, y, w, h)


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Return a view of `pixels` as they are meant to be seen."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in _MIRRORED:
        pixels = pixels[:, ::-1]
    if orientation in _UPSIDE_DOWN:
        pixels = pixels[::-1]
    return pixels


def crop(pixels: Pixels, box: Box) -> Pixels:
    x, y, w, h = box
    return pixels[y : y + h, x : x + w]


def channels_last(sample: Any, layout: Layout) -> Any:
    return sample if layout.is_packed else sample.transpose(1, 2, 0)


def luma(rgb: Pixels) -> Pixels:
    """Return BT.601 grey with libjpeg's 16-bit weights, so that it means the same as the Y plane of a JPEG."""
    weighted = rgb @ np.array([[19595], [38470], [7471]], np.uint32)
    return ((weighted + 32768) >> 16).astype(np.uint8)
