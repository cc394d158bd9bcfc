"""The scenes, and the camera that turns one into pixels."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from augsuite.samples import landscape, objects
from augsuite.samples.canvas import BLACK, Canvas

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
    landscape.sky(canvas, landscape.NOON, shore)
    landscape.mountains(canvas, landscape.NOON, shore, rise=0.46)
    for x in rng.uniform(0, canvas.aspect, round(110 * canvas.aspect)):
        colour = (0.75, 0.5, 0.06) if rng.random() < 0.25 else (0.07, 0.22, 0.08)
        landscape.pine(canvas, x, shore + 0.003, rng.uniform(0.025, 0.07), colour)
    _balloons(canvas)
    landscape.water(canvas, shore)
    objects.sailing_boat(canvas, rng.uniform(0.45, 0.6) * canvas.aspect, 0.86, 0.16)
    for x, height in ((0.2, 0.3), (0.12, 0.44), (0.03, 0.62)):
        landscape.pine(canvas, x * min(canvas.aspect, 1.3), 1.08, height, (0.02, 0.09, 0.04))


def tulip_fields(canvas: Canvas) -> None:
    rng, horizon = canvas.rng, 0.6
    landscape.sky(canvas, landscape.NOON, horizon)
    landscape.mountains(canvas, landscape.NOON, horizon, rise=0.24)
    landscape.tulips(canvas, horizon)
    for x in rng.uniform(0, canvas.aspect, round(40 * canvas.aspect)):
        landscape.pine(canvas, x, horizon + 0.005, rng.uniform(0.03, 0.07), (0.08, 0.24, 0.1))
    for number in range(3):
        objects.house(canvas, 0.1 * canvas.aspect + 0.06 * number, horizon + 0.01, 0.05, 1 + number % 2, rng.random())
    _balloons(canvas)


def harbour(canvas: Canvas) -> None:
    rng, street, shore = canvas.rng, 0.66, 0.7
    landscape.sky(canvas, landscape.SUNSET, street)
    landscape.mountains(canvas, landscape.SUNSET, street, rise=0.36)
    count, first_hue = round(6 * canvas.aspect), rng.random()
    width = (canvas.aspect - 0.24) / count
    for number in range(count):
        objects.house(canvas, 0.01 + number * width, street, width, int(rng.integers(2, 5)), first_hue + number / count)
    objects.lighthouse(canvas, canvas.aspect - 0.13, street, 0.58)
    objects.quay(canvas, street, shore)
    landscape.water(canvas, shore)
    objects.sailing_boat(canvas, rng.uniform(0.2, 0.5) * canvas.aspect, 0.92, 0.26)


def city_at_night(canvas: Canvas) -> None:
    rng, shore = canvas.rng, 0.7
    landscape.sky(canvas, landscape.NIGHT, shore)
    landscape.stars(canvas, lowest=0.4)
    landscape.mountains(canvas, landscape.NIGHT, shore, rise=0.28)
    for haze in (0.6, 0.0):
        left = -0.02
        while left < canvas.aspect:
            width = rng.uniform(0.05, 0.11)
            downtown = math.exp(-(((left / canvas.aspect - 0.6) / 0.25) ** 2))
            objects.tower_block(canvas, left, shore, width, rng.uniform(0.4, 1) * (0.2 + 0.38 * downtown), haze)
            left += width + rng.uniform(0.002, 0.025)
    canvas.box(0, shore - 0.008, canvas.aspect, shore, BLACK)
    landscape.water(canvas, shore)


def _balloons(canvas: Canvas) -> None:
    """Two far ones, and a near one in all the hues that is large enough to show in a thumbnail."""
    rng = canvas.rng
    for share, y, radius in ((0.36, 0.33, 0.03), (0.45, 0.14, 0.05)):
        objects.balloon(canvas, share * canvas.aspect, y + rng.uniform(-0.04, 0.04), radius, hue_range=0.25)
    objects.balloon(canvas, rng.uniform(0.7, 0.76) * canvas.aspect, rng.uniform(0.22, 0.27), 0.16)
