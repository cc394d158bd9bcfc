"""Which pictures are bundled, and how they are stored."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from augsuite import saving
from augsuite.samples import scenes

# Widths and heights. The QA sizes are odd, to leave a tail after every vector loop, and small, as goldens must be.
_QA_SIZES = ((37, 29), (47, 61), (83, 45))
_PERFORMANCE_SIZES = ((150, 150), (224, 224), (301, 199), (333, 467), (500, 375), (640, 427), (731, 487), (1280, 720))

_LAKE, _TULIPS, _HARBOUR, _CITY = scenes.mountain_lake, scenes.tulip_fields, scenes.harbour, scenes.city_at_night
_FOLDERS = {
    "three_images_mixed_src1": (_QA_SIZES, (_TULIPS, _LAKE, _HARBOUR)),
    "three_images_mixed_src2": (_QA_SIZES, (_HARBOUR, _TULIPS, _CITY)),
    "eight_images_mixed_src1": (_PERFORMANCE_SIZES, (_CITY, _TULIPS, _HARBOUR, _LAKE, _HARBOUR, _TULIPS, _CITY, _LAKE)),
    "eight_images_mixed_src2": (_PERFORMANCE_SIZES, (_LAKE, _HARBOUR, _CITY, _TULIPS, _LAKE, _CITY, _HARBOUR, _TULIPS)),
}
_QUALITY = 83
_CARD_LEVELS = (0, 128, 255)
_QA_QUALITY = 100  # any less, and the grey card takes on the colours around it


class BundledPicture(NamedTuple):
    path: str
    width: int
    height: int
    scene: scenes.Scene
    seed: tuple[int, int]

    @property
    def is_for_qa(self) -> bool:
        return (self.width, self.height) in _QA_SIZES

    def render(self) -> NDArray[np.uint8]:
        """The RGB pixels before they are compressed."""
        pixels = scenes.photograph(self.scene, self.width, self.height, np.random.default_rng(self.seed))
        if self.is_for_qa:
            # A grey card. Colour ops have their special cases at black, grey and white, which a thumbnail blurs away.
            pixels[-5:, :12] = np.repeat(_CARD_LEVELS, 4)[:, None]
        return pixels


SAMPLES = tuple(
    BundledPicture(f"{folder}/{number}_img{width}x{height}.jpg", width, height, scene, (folder_number, number))
    for folder_number, (folder, (sizes, subjects)) in enumerate(_FOLDERS.items())
    for number, ((width, height), scene) in enumerate(zip(sizes, subjects, strict=True), start=1)
)


def of_size(height: int, width: int) -> NDArray[np.uint8]:
    """An RGB picture of any size, at once: a small scene and its mirror images, under a grain that does not repeat."""
    tile = _tile()
    picture = np.pad(
        tile, [(0, max(height - tile.shape[0], 0)), (0, max(width - tile.shape[1], 0)), (0, 0)], "symmetric"
    )
    grain = np.random.default_rng([height, width]).integers(0, 4, (height, width, 3), np.uint8)
    return np.asarray(picture[:height, :width] ^ grain)


@functools.cache
def _tile() -> NDArray[np.uint8]:
    return scenes.photograph(_HARBOUR, 320, 240, np.random.default_rng(0))


def write_pictures(folder: Path) -> None:
    for sample in SAMPLES:
        quality = _QA_QUALITY if sample.is_for_qa else _QUALITY
        picture = Image.fromarray(sample.render())
        saving.save_picture(folder / sample.path, picture, quality=quality, subsampling="4:2:0", optimize=True)
