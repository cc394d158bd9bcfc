"""Times one picture a call, on one thread, with repeated shapes and with new ones, beside OpenCV and Albumentations.

    python benchmarks/new_shapes.py [part of a row's name ...]

A round calls each contender on each picture, in shuffled order. A figure is the quickest round's CPU time for a call.
"New" is 200 shapes or regions in turn, more than any cache of plans holds. "Repeated" is one of their mean area.
"""

from __future__ import annotations

import gc
import math
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

import augprim as ap

COUNT, ROUNDS = 200, 11
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
PHOTOS = Path(__file__).resolve().parents[1] / "TEST_IMAGES"


class Row(NamedTuple):
    name: str
    inputs: Sequence[Any]  # the first is the one that is repeated
    ours: Callable[[Any], Any]
    peer_name: str
    peer: Callable[[Any], Any]


def random_crop(height: int, width: int) -> tuple[int, int, int, int]:
    """Draw a region as torchvision's RandomResizedCrop does."""
    for _ in range(10):
        area, ratio = height * width * random.uniform(0.08, 1), math.exp(random.uniform(-0.2877, 0.2877))
        w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < w <= width and 0 < h <= height:
            return random.randint(0, width - w), random.randint(0, height - h), w, h
    return 0, 0, width, height


def shaped(pixels: np.ndarray, sizes: Sequence[tuple[int, int]]) -> list[np.ndarray]:
    """Give the same memory each shape, so that a new shape is not also a miss of the processor's cache."""
    return [pixels[: h * w * 3].reshape(h, w, 3) for h, w in sizes]


def kernel_rows(pictures: list[np.ndarray], small: list[np.ndarray]) -> Iterator[Row]:
    image = ap.image
    yield Row(
        "8x8 brightness", small, lambda a: image.brightness(a, alpha=1.2, beta=5), "cv2.flip", lambda a: cv2.flip(a, 1)
    )
    yield Row("8x8 flip", small, lambda a: image.flip(a, horizontal=True), "cv2.flip", lambda a: cv2.flip(a, 1))
    crops = [(pictures[0], (90, 60, 300, 255)), *((a, random_crop(*a.shape[:2])) for a in pictures[1:])]

    def cropped(given: Any) -> Any:
        picture, (x, y, w, h) = given
        return cv2.resize(picture[y : y + h, x : x + w], (224, 224))

    def rotated(a: np.ndarray) -> Any:
        height, width = a.shape[:2]
        matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 17.0, 1)
        return cv2.warpAffine(a, matrix, (width, height))

    yield Row("crop and resize", crops, lambda c: image.resize(c[0], size=(224, 224), roi=c[1]), "OpenCV", cropped)
    yield Row(
        "brightness",
        pictures,
        lambda a: image.brightness(a, alpha=1.2, beta=5),
        "OpenCV",
        lambda a: cv2.convertScaleAbs(a, alpha=1.2, beta=5),
    )
    yield Row("rotate", pictures, lambda a: image.rotate(a, angle=17.0), "OpenCV", rotated)
    yield Row(
        "Gaussian 5",
        pictures,
        lambda a: image.gaussian_filter(a, std_dev=1.3, kernel_size=5),
        "OpenCV",
        lambda a: cv2.GaussianBlur(a, (5, 5), 1.3, borderType=cv2.BORDER_REPLICATE),
    )

    @ap.fuse
    def chain(batch: ap.Batch, roi: Any) -> ap.Batch:
        return image.brightness(
            image.flip(image.resize(batch, size=(224, 224), roi=roi), horizontal=True), alpha=1.2, beta=5
        )

    yield Row(
        "as_batch, fused crop, resize, flip, brightness",
        crops,
        lambda c: chain(ap.as_batch([c[0]], "PKD3"), c[1]),
        "OpenCV",
        lambda c: cv2.convertScaleAbs(cv2.flip(cropped(c), 1), alpha=1.2, beta=5),
    )


def loading_rows(sizes: Sequence[tuple[int, int]], folder: Path) -> Iterator[Row]:
    try:
        import albumentations
    except ImportError:
        print("Albumentations is not installed, so there is no row for decoding")
        return
    photo = cv2.imread(str(max(PHOTOS.rglob("*.jpg"), key=lambda path: path.stat().st_size)))
    paths = [str(folder / f"{n}.jpg") for n in range(len(sizes))]
    for path, (height, width) in zip(paths, sizes, strict=True):
        cv2.imwrite(
            path, cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA), [cv2.IMWRITE_JPEG_QUALITY, 90]
        )
    steps = [albumentations.RandomResizedCrop((224, 224)), albumentations.HorizontalFlip(), albumentations.Normalize()]
    transform = albumentations.Compose(steps)

    def theirs(path: str) -> Any:
        return transform(image=cv2.imread(path, cv2.IMREAD_COLOR_RGB))["image"]

    def finish(picture: np.ndarray, roi: Any) -> Any:
        mirror = random.random() < 0.5
        return ap.image.resize_mirror_normalize(
            picture, size=(224, 224), roi=roi, mirror=mirror, mean=MEAN, std_dev=STD
        )

    def whole(path: str) -> Any:
        picture = ap.imread(path)
        return finish(picture, random_crop(*picture.shape[:2]))

    def region(path: str) -> Any:
        return finish(ap.imread(path, roi=lambda sizes: random_crop(*sizes[0].tolist())), None)

    yield Row("decode, crop, resize, flip, normalise", paths, whole, "Albumentations", theirs)
    yield Row("decode the crop, resize, flip, normalise", paths, region, "Albumentations", theirs)


def microseconds(row: Row) -> list[float]:
    """Time ours and the peer on the repeated input, and then both on new ones."""
    runs = [(call, given) for given in ([row.inputs[0]] * len(row.inputs), row.inputs) for call in (row.ours, row.peer)]
    best = [math.inf] * len(runs)
    for _ in range(1 + ROUNDS):
        for index in random.sample(range(len(runs)), len(runs)):
            call, inputs = runs[index]
            start = time.thread_time_ns()
            for each in inputs:
                call(each)
            best[index] = min(best[index], (time.thread_time_ns() - start) / len(inputs) / 1000)
    return best


def main(wanted: Sequence[str]) -> None:
    random.seed(0)
    ap.set_num_threads(1)
    cv2.setNumThreads(1)
    gc.disable()
    pixels = np.random.default_rng(0).integers(0, 256, 600 * 600 * 3, np.uint8)
    sizes = [(375, 500), *random.sample([(h, w) for h in range(325, 426) for w in range(450, 551)], COUNT - 1)]
    tiny = [(8, 8), *((h, w) for h in range(4, 14) for w in range(4, 14))]
    print(f"{'us a call':47}{'repeated':>9}{'peer':>8}{'speed':>7}{'new':>9}{'peer':>8}{'speed':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for row in (*kernel_rows(shaped(pixels, sizes), shaped(pixels, tiny)), *loading_rows(sizes[:70], Path(folder))):
            if not wanted or any(part in row.name for part in wanted):
                times = microseconds(row)
                cells = (f"{ours:9.1f}{peer:8.1f}{peer / ours:6.2f}x" for ours, peer in (times[:2], times[2:]))
                print(f"{row.name:47}{''.join(cells)}  {row.peer_name}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
