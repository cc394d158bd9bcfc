"""The bundled pictures: their scenes, the camera that turns one into pixels, and how they are stored."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from augsuite import saving
from augsuite.samples import painters
from augsuite.samples.painters import BLACK, Canvas

Scene: TypeAlias = Callable[[Canvas], None]

_MIN_CANVAS_HEIGHT = 600
_GRAIN = 0.006


def photograph(scene: Scene, width: int, height: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Paints large and averages down, as a sensor does, so that edges are soft by a pixel; then adds grain."""
    factor = max(2, math.ceil(_MIN_CANVAS_HEIGHT / height))
    canvas = Canvas(width * factor, height * factor, rng)
    scene(canvas)
    exposure = cv2.resize(canvas.pixels, (width, height), interpolation=cv2.INTER_AREA)
    levels = 255 * (exposure + rng.normal(0, _GRAIN, (height, width, 1)))
    return np.asarray(np.rint(np.clip(levels, 0, 255)), np.uint8)


def mountain_lake(canvas: Canvas) -> None:
    rng, shore = canvas.rng, 0.66
    painters.sky(canvas, painters.NOON, shore)
    painters.mountains(canvas, painters.NOON, shore, rise=0.46)
    for x in rng.uniform(0, canvas.aspect, round(110 * canvas.aspect)):
        colour = (0.75, 0.5, 0.06) if rng.random() < 0.25 else (0.07, 0.22, 0.08)
        painters.pine(canvas, x, shore + 0.003, rng.uniform(0.025, 0.07), colour)
    _balloons(canvas)
    painters.water(canvas, shore)
    painters.sailing_boat(canvas, rng.uniform(0.45, 0.6) * canvas.aspect, 0.86, 0.16)
    for x, height in ((0.2, 0.3), (0.12, 0.44), (0.03, 0.62)):
        painters.pine(canvas, x * min(canvas.aspect, 1.3), 1.08, height, (0.02, 0.09, 0.04))


def tulip_fields(canvas: Canvas) -> None:
    rng, horizon = canvas.rng, 0.6
    painters.sky(canvas, painters.NOON, horizon)
    painters.mountains(canvas, painters.NOON, horizon, rise=0.24)
    painters.tulips(canvas, horizon)
    for x in rng.uniform(0, canvas.aspect, round(40 * canvas.aspect)):
        painters.pine(canvas, x, horizon + 0.005, rng.uniform(0.03, 0.07), (0.08, 0.24, 0.1))
    for number in range(3):
        painters.house(canvas, 0.1 * canvas.aspect + 0.06 * number, horizon + 0.01, 0.05, 1 + number % 2, rng.random())
    _balloons(canvas)


def harbour(canvas: Canvas) -> None:
    rng, street, shore = canvas.rng, 0.66, 0.7
    painters.sky(canvas, painters.SUNSET, street)
    painters.mountains(canvas, painters.SUNSET, street, rise=0.36)
    count, first_hue = round(6 * canvas.aspect), rng.random()
    width = (canvas.aspect - 0.24) / count
    for number in range(count):
        painters.house(
            canvas, 0.01 + number * width, street, width, int(rng.integers(2, 5)), first_hue + number / count
        )
    painters.lighthouse(canvas, canvas.aspect - 0.13, street, 0.58)
    painters.quay(canvas, street, shore)
    painters.water(canvas, shore)
    painters.sailing_boat(canvas, rng.uniform(0.2, 0.5) * canvas.aspect, 0.92, 0.26)


def city_at_night(canvas: Canvas) -> None:
    rng, shore = canvas.rng, 0.7
    painters.sky(canvas, painters.NIGHT, shore)
    painters.stars(canvas, lowest=0.4)
    painters.mountains(canvas, painters.NIGHT, shore, rise=0.28)
    for haze in (0.6, 0.0):
        left = -0.02
        while left < canvas.aspect:
            width = rng.uniform(0.05, 0.11)
            downtown = math.exp(-(((left / canvas.aspect - 0.6) / 0.25) ** 2))
            painters.tower_block(canvas, left, shore, width, rng.uniform(0.4, 1) * (0.2 + 0.38 * downtown), haze)
            left += width + rng.uniform(0.002, 0.025)
    canvas.box(0, shore - 0.008, canvas.aspect, shore, BLACK)
    painters.water(canvas, shore)


def _balloons(canvas: Canvas) -> None:
    """Two far ones, and a near one in all the hues that is large enough to show in a thumbnail."""
    rng = canvas.rng
    for share, y, radius in ((0.36, 0.33, 0.03), (0.45, 0.14, 0.05)):
        painters.balloon(canvas, share * canvas.aspect, y + rng.uniform(-0.04, 0.04), radius, hue_range=0.25)
    painters.balloon(canvas, rng.uniform(0.7, 0.76) * canvas.aspect, rng.uniform(0.22, 0.27), 0.16)


# Widths and heights. The QA sizes are odd, to leave a tail after every vector loop, and small, as goldens must be.
_QA_SIZES = ((37, 29), (47, 61), (83, 45))
_PERFORMANCE_SIZES = ((150, 150), (224, 224), (301, 199), (333, 467), (500, 375), (640, 427), (731, 487), (1280, 720))

_LAKE, _TULIPS, _HARBOUR, _CITY = mountain_lake, tulip_fields, harbour, city_at_night
_FOLDERS = {
    "three_images_mixed_src1": (_QA_SIZES, (_TULIPS, _LAKE, _HARBOUR)),
    "three_images_mixed_src2": (_QA_SIZES, (_HARBOUR, _TULIPS, _CITY)),
    "eight_images_mixed_src1": (_PERFORMANCE_SIZES, (_CITY, _TULIPS, _HARBOUR, _LAKE, _HARBOUR, _TULIPS, _CITY, _LAKE)),
    "eight_images_mixed_src2": (_PERFORMANCE_SIZES, (_LAKE, _HARBOUR, _CITY, _TULIPS, _LAKE, _CITY, _HARBOUR, _TULIPS)),
    "three_images_150x150_src1": (((150, 150),) * 3, (_LAKE, _TULIPS, _HARBOUR)),  # RPP's README names it for ricap
}
_QUALITY = 83
_CARD_LEVELS = (0, 128, 255)
_QA_QUALITY = 100  # any less, and the grey card takes on the colours around it


class BundledPicture(NamedTuple):
    path: str
    width: int
    height: int
    scene: Scene
    seed: tuple[int, int]

    @property
    def is_for_qa(self) -> bool:
        return (self.width, self.height) in _QA_SIZES

    def render(self) -> NDArray[np.uint8]:
        """The RGB pixels before they are compressed."""
        pixels = photograph(self.scene, self.width, self.height, np.random.default_rng(self.seed))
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
    return photograph(_HARBOUR, 320, 240, np.random.default_rng(0))


def write_pictures(folder: Path) -> None:
    for sample in SAMPLES:
        quality = _QA_QUALITY if sample.is_for_qa else _QUALITY
        picture = Image.fromarray(sample.render())
        saving.save_picture(folder / sample.path, picture, quality=quality, subsampling="4:2:0", optimize=True)
