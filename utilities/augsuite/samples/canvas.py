"""A surface to paint on, with the noise and colour helpers that all painters share."""

from __future__ import annotations

import colorsys
import math
from typing import Any, TypeAlias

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
