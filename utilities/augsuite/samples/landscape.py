"""Painters of sky, land and water. Each covers what was painted before it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from augsuite.samples.canvas import WHITE, Canvas, Colour, blend, fractal, hue, noise, sample, smoothstep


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
