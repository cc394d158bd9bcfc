"""Painters of built things, which bring the hard edges and the saturated colours. Light falls from the left."""

from __future__ import annotations

import numpy as np

from augsuite.samples.canvas import BLACK, WHITE, Canvas, blend, hue, noise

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
