"""Rectangles, as (x, y, width, height), for the parameters of image cases."""

from typing import TypeAlias

import numpy as np

from augsuite.cases import Sample, Shape
from augsuite.cases.draws import whole

Rectangle: TypeAlias = tuple[int, int, int, int]

# Of each side: the share that is kept, and how much of the rest lies before it.
_CROPS = (((0.8, 0.3), (0.7, 0.9)), ((0.55, 1.0), (0.85, 0.4)), ((0.65, 0.6), (0.6, 0.25)))


def off_centre(shape: Shape, number: int) -> Rectangle:
    """A large part of a picture, away from its top left corner. It differs with `number`."""
    (across, left), (down, top) = _CROPS[number % len(_CROPS)]
    width, height = max(1, round(shape[1] * across)), max(1, round(shape[0] * down))
    return round((shape[1] - width) * left), round((shape[0] - height) * top), width, height


def offset_crop(sample: Sample) -> Rectangle:
    return off_centre(sample.shape, sample.number)


def anywhere(rng: np.random.Generator, sample: Sample, shape: Shape, size: Shape | None = None) -> Rectangle:
    """A random rectangle in a picture of this shape. Its `size`, as (height, width), is random too unless given."""
    height, width = size or (whole(1, n).value(rng, sample) for n in shape[:2])
    return whole(0, shape[1] - width).value(rng, sample), whole(0, shape[0] - height).value(rng, sample), width, height
