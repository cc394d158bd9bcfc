"""A canvas, and painters of sky, land, water and built things.

Each painter covers what was painted before it. Built things bring the hard edges and the saturated colours. Light falls
from the left.
"""

from __future__ import annotations

import colorsys
import math
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Field: TypeAlias = NDArray[np.floating[Any]]
Colour: TypeAlias = tuple[float, float, float]

# Beyond the range, so that they are still pure after grain and compression.
BLACK: Colour = (-0.08, -0.08, -0.08)
WHITE: Colour = (1.1, 1.1, 1.1)


class Canvas:
    """RGB from 0 to 1. Lengths count in picture heights: y runs down from 0 to 1, and x from 0 to `aspect`."""

    def __init__(self, width: int, height: int, rng: np.random.Generator) -> None:
        self.width, self.height, self.aspect = width, height, width / height
        self.rng = rng
        self.pixels: Field = np.zeros((height, width, 3), np.float32)
        self.x: Field = (np.arange(width, dtype=np.float32)[None, :] + 0.5) / height
        self.y: Field = (np.arange(height, dtype=np.float32)[:, None] + 0.5) / height

    def row(self, y: float) -> int:
        return min(max(round(y * self.height), 0), self.height)

    def window(self, left: float, top: float, right: float, bottom: float) -> tuple[Field, Field, Field]:
        """A view of the pixels in a rectangle, and their x and y."""
        rows = slice(self.row(top), self.row(bottom))
        columns = slice(max(round(left * self.height), 0), max(round(right * self.height), 0))
        return self.pixels[rows, columns], self.x[:, columns], self.y[rows]

    def box(self, left: float, top: float, right: float, bottom: float, colour: ArrayLike) -> None:
        self.window(left, top, right, bottom)[0][...] = colour

    def polygon(self, corners: ArrayLike, colour: ArrayLike) -> None:
        sixteenths = np.rint(np.asarray(corners) * self.height * 16).astype(np.int32)
        cv2.fillPoly(self.pixels, [sixteenths], np.asarray(colour, float).tolist(), shift=4)

    def disc(self, x: float, y: float, radius: float, colour: ArrayLike) -> None:
        column, row, size = (round(length * self.height * 16) for length in (x, y, radius))
        cv2.circle(self.pixels, (column, row), size, np.asarray(colour, float).tolist(), cv2.FILLED, shift=4)


def blend(pixels: Field, colour: ArrayLike, opacity: NDArray[Any]) -> None:
    pixels += (np.asarray(colour, np.float32) - pixels) * opacity[..., None].astype(np.float32)


def hue(turns: float, saturation: float = 1.0, value: float = 1.0) -> Field:
    return np.array(colorsys.hsv_to_rgb(turns % 1, saturation, value), np.float32)


def smoothstep(low: float, high: float, values: Field) -> Field:
    share: Field = np.clip((values - low) / (high - low), 0, 1)
    return share * share * (3 - 2 * share)


def noise(rng: np.random.Generator, shape: tuple[int, ...], rows: float, columns: float) -> Field:
    """Smooth noise of about unit spread, with that many bumps down and across."""
    knots = rng.standard_normal((math.ceil(rows) + 1, math.ceil(columns) + 1), np.float32)
    return np.asarray(cv2.resize(knots, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC), np.float32)


def fractal(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    rows: float,
    columns: float,
    octaves: int,
    gain: float = 0.5,
    ridged: bool = False,
) -> Field:
    """Noise with detail at every scale. Folding each octave at zero gives it the creases of a mountain range."""
    total: Field = np.zeros(shape[:2], np.float32)
    for octave in range(octaves):
        layer = noise(rng, shape, rows * 1.93**octave, columns * 1.93**octave)
        total += gain**octave * (0.7 - np.abs(layer) if ridged else layer)
    return total


def sample(field: Field, columns: Field, rows: Field) -> Field:
    """`field` between its pixels, mirrored beyond its edges."""
    x, y = (np.ascontiguousarray(axis, np.float32) for axis in np.broadcast_arrays(columns, rows))
    return np.asarray(cv2.remap(field, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), np.float32)


class Light(NamedTuple):
    """A time of day."""

    sky: tuple[Colour, Colour, Colour]  # from the top of the picture down to the horizon
    sun: Colour
    shade: Colour
    cloud: Colour
    cloud_base: Colour
    sun_height: float  # as a share of the sky's


NOON = Light(
    sky=((0.03, 0.22, 0.68), (0.22, 0.52, 0.90), (0.72, 0.85, 0.96)),
    sun=(1.05, 0.98, 0.85),
    shade=(0.24, 0.31, 0.46),
    cloud=WHITE,
    cloud_base=(0.66, 0.70, 0.78),
    sun_height=0.8,
)
SUNSET = Light(
    sky=((0.10, 0.14, 0.45), (0.72, 0.40, 0.52), (1.00, 0.70, 0.28)),
    sun=(1.15, 0.68, 0.38),
    shade=(0.20, 0.18, 0.34),
    cloud=(1.05, 0.68, 0.48),
    cloud_base=(0.36, 0.24, 0.42),
    sun_height=0.5,
)
NIGHT = Light(
    sky=((-0.04, -0.04, 0.0), (0.05, 0.07, 0.30), (0.75, 0.25, 0.45)),
    sun=(0.30, 0.34, 0.50),
    shade=(0.07, 0.07, 0.16),
    cloud=(0.26, 0.22, 0.42),
    cloud_base=(0.05, 0.05, 0.14),
    sun_height=0.76,
)


def sky(canvas: Canvas, light: Light, horizon: float) -> None:
    """The gradient, the sun or moon on the left, and a layer of cloud seen in perspective."""
    rng = canvas.rng
    pixels, x, y = canvas.window(0, 0, canvas.aspect, horizon)
    for channel, stops in enumerate(zip(*light.sky, strict=True)):
        pixels[..., channel] = np.interp(y / horizon, (0, 0.5, 0.9), stops)
    distance = np.hypot(x - rng.uniform(0.14, 0.24) * canvas.aspect, y - horizon * (1 - light.sun_height))
    pixels += (0.55 * np.exp(-distance / 0.13))[..., None] * np.array(light.sun, np.float32)

    layer = fractal(rng, (1024, 1024), 11, 11, octaves=7, gain=0.58)
    depth = 1 / (1.25 - y / horizon)
    columns, rows = 512 + 190 * (x - canvas.aspect / 2) * depth, 250 * depth
    density, above = sample(layer, columns, rows), sample(layer, columns - 3, rows - 7)
    cover = smoothstep(0.25, 1.3, density) * smoothstep(0, 0.3, 1 - y / horizon)
    blend(pixels, light.cloud, cover)
    blend(pixels, light.cloud_base, cover * smoothstep(0.5, 2.6, 1.6 * above - 0.6 * density))
    blend(pixels, WHITE, 1 - smoothstep(0.034, 0.044, distance))


def stars(canvas: Canvas, lowest: float) -> None:
    for x, y, brightness in canvas.rng.random((round(160 * canvas.aspect), 3)):
        canvas.disc(x * canvas.aspect, y * y * lowest, 0.0004 + 0.0012 * brightness**3, [0.4 + 0.7 * brightness] * 3)


def mountains(canvas: Canvas, light: Light, horizon: float, rise: float) -> None:
    """A lit height map with forest, rock and snow, whose highest peak stands `rise` above the horizon."""
    rng = canvas.rng
    shape = (720, canvas.width)  # from near to far, and across
    depth = np.linspace(0, 1, shape[0], dtype=np.float32)[:, None]
    relief = fractal(rng, shape, 3, 0.7 * canvas.aspect / rise, octaves=8, gain=0.46, ridged=True)
    altitude = ((relief - relief.min()) / np.ptp(relief)) ** 1.6 * smoothstep(-0.08, 0.75, depth)
    altitude /= altitude.max()

    away, across = np.gradient(altitude, 2.2 / shape[0], 2.2 / canvas.height)
    sunlit = np.clip((0.75 * across + 0.2 * away + 0.5) / np.sqrt(across**2 + away**2 + 1), 0, 1)
    mottle = fractal(rng, shape, 40, 50 * canvas.aspect, octaves=4, gain=0.8)
    ground = (1 + 0.2 * mottle)[..., None] * np.array([0.13, 0.30, 0.08], np.float32)
    blend(ground, (0.47, 0.44, 0.42), smoothstep(0.2, 0.36, altitude + 0.03 * mottle))
    blend(ground, WHITE, smoothstep(0.5, 0.56, altitude + 0.04 * mottle - 0.04 * np.abs(across)))
    ground *= np.array(light.shade, np.float32) + sunlit[..., None] * np.array(light.sun, np.float32)
    blend(ground, np.mean(light.sky[1:], axis=0), 0.05 + 0.4 * depth)

    # A pixel shows the nearest ground that reaches up to it.
    pixels, _, y = canvas.window(0, horizon - rise, canvas.aspect, horizon)
    skyline = np.maximum.accumulate(altitude * rise)
    for column in range(canvas.width):
        nearest = np.searchsorted(skyline[:, column], horizon - y[:, 0])
        hit = nearest < shape[0]
        pixels[hit, column] = ground[nearest[hit], column]


def water(canvas: Canvas, shore: float) -> None:
    """A rippled mirror of everything above the shore."""
    pixels, x, y = canvas.window(0, shore, canvas.aspect, 1)
    nearness = (y - shore) / (1 - shore)
    swell = fractal(canvas.rng, (1024, 512), 110, 14, octaves=3, gain=0.6)
    ripple = sample(swell, 256 + 110 * (x - canvas.aspect / 2) / (nearness + 0.4), 560 / (nearness + 0.4) - 390)
    sway = ripple * (0.15 + nearness)
    rows = np.minimum((2 * shore - y + 0.014 * sway) * canvas.height, canvas.row(shore) - 1)
    pixels[...] = sample(canvas.pixels, (x + 0.004 * sway) * canvas.height, rows) * (0.82 + 0.04 * ripple)[..., None]
    blend(pixels, (0.0, 0.13, 0.20), 0.08 + 0.3 * nearness)


def tulips(canvas: Canvas, horizon: float) -> None:
    """Beds of every hue that run to the horizon, with single blooms where they are near enough to tell apart."""
    rng = canvas.rng
    pixels, x, y = canvas.window(0, horizon, canvas.aspect, 1)
    vanishing, bed_width = rng.uniform(0.4, 0.6) * canvas.aspect, 0.55
    colours = np.array([hue(turns, 0.95) for turns in (0.0, 0.14, 0.9, 0.07, 0.76, 0.98, 0.62)] + [WHITE])
    colours = np.roll(colours, rng.integers(len(colours)), axis=0)

    spread = y - horizon + 0.02
    bed = (x - vanishing) / spread / bed_width
    pixels[...] = (1 + 0.45 * noise(rng, pixels.shape, 70, 260 * canvas.aspect))[..., None] * (0.07, 0.24, 0.04)
    in_bloom = (bed % 1 < 0.8) * (1 - smoothstep(0.03, 0.25, spread))
    blend(pixels, 0.8 * colours[np.floor(bed).astype(int) % len(colours)], in_bloom)

    count = round(9000 * canvas.aspect)
    for bloom_y in horizon + 0.015 + (1 - horizon) * np.sort(rng.random(count)) ** 1.9:
        bloom_x, scale = rng.uniform(0, canvas.aspect), bloom_y - horizon + 0.02
        number, place = divmod((bloom_x - vanishing) / scale / bed_width, 1)
        if place < 0.78:
            colour, radius = colours[int(number) % len(colours)] * rng.uniform(0.75, 1.05), 0.019 * scale
            canvas.disc(bloom_x, bloom_y, radius, 0.62 * colour)
            canvas.disc(bloom_x - 0.2 * radius, bloom_y - 0.45 * radius, 0.8 * radius, colour)
    blend(pixels, NOON.sky[2], 0.35 * np.exp(-spread / 0.05))


def pine(canvas: Canvas, x: float, foot: float, height: float, colour: Colour) -> None:
    rng = canvas.rng
    trunk = 0.012 * height
    canvas.polygon([(x - trunk, foot), (x, foot - height), (x + trunk, foot)], 0.4 * np.array(colour))
    for share in rng.uniform(0.02, 0.9, round(60 + 900 * height)):
        y, reach = foot - height * (1 - share), rng.uniform(-0.24, 0.24) * share * height
        tip = (x + reach, y + rng.uniform(0.1, 0.5) * abs(reach))
        shade = rng.uniform(0.4, 1.5 if reach < 0 else 0.9)
        canvas.polygon([(x, y - 0.02 * height), tip, (x + 0.3 * reach, y + 0.01 * height)], shade * np.array(colour))


_GORES = 12


def balloon(canvas: Canvas, x: float, y: float, radius: float, hue_range: float = 1.0) -> None:
    """A hot-air balloon whose gores span that share of the colour wheel."""
    pixels, columns, rows = canvas.window(x - radius, y - radius, x + radius, y + 1.35 * radius)
    across, down = (columns - x) / radius, (rows - y) / radius
    # A sphere, and below it the cone that touches it.
    half_width = np.where(down < 0.6, np.sqrt(np.clip(1 - down**2, 1e-6, 1)), 0.8 - 0.82 * (down - 0.6))
    sine = np.clip(across / half_width, -1, 1)
    gore = np.minimum((np.arcsin(sine) / np.pi + 0.5) * _GORES, _GORES - 1e-3)
    first = canvas.rng.random()
    cloth = np.array([hue(first + hue_range * number / _GORES) for number in range(_GORES)])[gore.astype(int)]
    belt = np.abs(down - 0.42 - 0.16 * np.abs(gore % 1 - 0.5) + 0.1 * np.sqrt(1 - sine**2))
    blend(cloth, BLACK, (belt < 0.11) | (down > 1.24))
    blend(cloth, WHITE, belt < 0.06)
    facing = np.sqrt(1 - sine**2) * half_width
    lit = np.clip(0.62 - 0.3 * sine - 0.16 * down + 0.34 * facing, 0.25, 1.05)
    seams = 0.84 + 0.16 * np.sqrt(np.abs(np.sin(np.pi * gore)))
    gloss = 0.25 * np.exp(-((across + 0.4) ** 2 + (down + 0.45) ** 2) / 0.09)
    blend(pixels, cloth * (lit * seams)[..., None] + gloss[..., None], np.abs(across) < half_width)

    for side in (-1, 1):
        rope = [(0.17, 1.35), (0.18, 1.35), (0.09, 1.53), (0.08, 1.53)]
        canvas.polygon([(x + side * dx * radius, y + dy * radius) for dx, dy in rope], (0.12, 0.1, 0.08))
    canvas.box(x - 0.1 * radius, y + 1.52 * radius, x + 0.1 * radius, y + 1.68 * radius, (0.28, 0.16, 0.07))
    canvas.box(x - 0.1 * radius, y + 1.55 * radius, x + 0.02 * radius, y + 1.68 * radius, (0.55, 0.36, 0.16))


def house(canvas: Canvas, left: float, foot: float, width: float, storeys: int, turns: float) -> None:
    """A gabled house, painted in the hue `turns`."""
    rng, storey, right = canvas.rng, 0.42 * width, left + width
    eaves, paint = foot - (storeys + 0.2) * storey, hue(turns, 0.85, 0.92)
    for inset, colour in ((-0.05, (0.16, 0.13, 0.13)), (0.02, WHITE), (0.07, 0.9 * paint)):
        edge = inset * width
        ridge = (left + width / 2, eaves - 0.55 * width + edge)
        canvas.polygon([(left + edge, eaves), ridge, (right - edge, eaves)], colour)
    canvas.disc(left + width / 2, eaves - 0.18 * width, 0.07 * width, BLACK)

    wall, x, y = canvas.window(left, eaves, right, foot)
    boards = 1 - 0.16 * ((y - eaves) / storey * 6 % 1) ** 3
    wall[...] = paint * ((1.05 - 0.25 * (x - left) / width) * boards + 0.035 * noise(rng, wall.shape, 9, 14))[..., None]
    for level, bay in np.ndindex(storeys, 3):
        pane_x, pane_y, unit = left + (0.13 + 0.29 * bay) * width, eaves + (level + 0.3) * storey, 0.02 * width
        canvas.box(pane_x - unit, pane_y - unit, pane_x + 9 * unit, pane_y + 12 * unit, WHITE)
        glass = (1.0, 0.8, 0.35) if rng.random() < 0.25 else (0.03, 0.06, 0.1)
        for column, row in np.ndindex(2, 2):
            pane_left, pane_top = pane_x + 4.3 * column * unit, pane_y + 5.8 * row * unit
            canvas.box(pane_left, pane_top, pane_left + 3.7 * unit, pane_top + 5.2 * unit, glass)


def quay(canvas: Canvas, top: float, bottom: float) -> None:
    """A wall of neutral grey stones."""
    pixels, x, y = canvas.window(0, top, canvas.aspect, bottom)
    course = (y - top) / (bottom - top) * 3
    joints = (course % 1 > 0.85) | ((x * 24 + np.floor(course) / 2) % 1 < 0.07)
    pixels[...] = ((0.52 + 0.07 * noise(canvas.rng, pixels.shape, 6, 90) - 0.06 * course) * (1 - joints / 2))[..., None]


def lighthouse(canvas: Canvas, x: float, foot: float, height: float) -> None:
    """A round tower in bands of black and white."""
    top, unit = foot - 0.8 * height, 0.01 * height
    pixels, columns, rows = canvas.window(x - 13 * unit, top, x + 13 * unit, foot)
    down = (rows - top) / (foot - top)
    across = (columns - x) / ((7 + 5 * down) * unit)
    band = np.floor(5 * down + 0.06 * across**2) % 2
    lit = np.clip(1.1 - 0.6 * np.maximum(across + 0.2, 0) ** 2, 0.3, 1.1)
    blend(pixels, (lit * (1 - band))[..., None], np.abs(across) < 1)

    canvas.box(x - 5 * unit, top - 11 * unit, x + 5 * unit, top, (1.1, 0.92, 0.45))
    canvas.disc(x, top - 7 * unit, 2.5 * unit, WHITE)
    for bar in (-9, -5, -1.7, 1.7, 5, 9):
        canvas.box(x + (bar - 0.3) * unit, top - (11 if abs(bar) < 9 else 4) * unit, x + (bar + 0.3) * unit, top, BLACK)
    canvas.box(x - 9 * unit, top - 4.4 * unit, x + 9 * unit, top - 3.8 * unit, BLACK)
    canvas.box(x - 10 * unit, top - unit, x + 10 * unit, top + unit, BLACK)
    canvas.polygon([(x - 7 * unit, top - 11 * unit), (x, foot - height), (x + 7 * unit, top - 11 * unit)], hue(0))


def sailing_boat(canvas: Canvas, x: float, waterline: float, height: float) -> None:
    parts = (
        ([(-0.36, -0.02), (0.4, -0.02), (0.3, 0.07), (-0.3, 0.07)], (0.03, 0.07, 0.11)),
        ([(-0.4, -0.1), (0.44, -0.12), (0.32, 0), (-0.34, 0)], hue(canvas.rng.random(), 0.9, 0.8)),
        ([(0, -0.1), (0, -1), (0.015, -1), (0.015, -0.1)], BLACK),
        ([(-0.01, -0.16), (-0.01, -0.98), (-0.22, -0.6), (-0.38, -0.18)], WHITE),
        ([(0.04, -0.16), (0.03, -0.86), (0.27, -0.48), (0.41, -0.15)], hue(canvas.rng.random())),
    )
    for corners, colour in parts:
        canvas.polygon(np.array(corners) * height + (x, waterline), colour)


def tower_block(canvas: Canvas, left: float, foot: float, width: float, height: float, haze: float) -> None:
    """An office tower by night, with some of its windows lit."""
    rng, top = canvas.rng, foot - height
    pixels, x, y = canvas.window(left, top, left + width, foot)
    bays, storey = int(rng.integers(4, 9)), rng.uniform(0.011, 0.017)
    bay, level = np.clip((x - left) / width * bays, 0, bays - 1e-3), np.maximum(y - top, 0) / storey
    lamps = np.clip(rng.normal(0.15, 0.6, (int(height / storey) + 2, bays)), 0, 1.1)[level.astype(int), bay.astype(int)]
    panes = (np.abs(bay % 1 - 0.5) < 0.3) & (level % 1 > 0.45) & (level > 1)
    pixels[...] = (lamps * panes)[..., None] * hue(rng.choice([0.1, 0.12, 0.55]), 0.5)
    if haze:
        blend(pixels, (0.2, 0.12, 0.34), np.array(haze))
        return
    neon = hue(left * 1.7)
    pixels += np.exp((y - foot) / 0.06)[..., None] * neon
    canvas.box(left, top, left + width, top + 0.008, neon)
    canvas.box(left + 0.48 * width, top - rng.uniform(0, 0.06), left + 0.52 * width, top, BLACK)
