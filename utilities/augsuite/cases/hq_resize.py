"""What the image and the voxel row of `hq_resize` share. RPP has no such op, and uses no number from 200 up."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from augsuite.cases import Draw, Params, PerSample, SampleInfo, Shape
from augsuite.cases.parameters import between, one_of, shared

NUMBER = 200
FILTERS = ("linear", "nearest", "cubic", "lanczos", "gaussian")

Sides = Callable[[SampleInfo], Shape]
"""The extents that are resized, outermost first."""


def scaled(sides: Sides, *scales: tuple[float, ...]) -> PerSample:
    """A `size` of whole pixels; the scales go to the files in turn."""

    def size(sample: SampleInfo) -> Shape:
        own = scales[sample.number % len(scales)]
        return tuple(max(round(side * scale), 1) for side, scale in zip(sides(sample), own, strict=True))

    return PerSample(size)


def edge_sizes(sides: Sides) -> list[PerSample]:
    """The scales that get a fast path, on all axes and on some; and one pixel, which takes the widest filter."""

    def size(scales: tuple[float, float], sample: SampleInfo) -> Shape:
        *outer, width = sides(sample)
        return *(max(round(side * scales[0]), 1) for side in outer), max(round(width * scales[1]), 1)

    scales = [*((scale, scale) for scale in (1, 2, 1 / 2, 3, 1 / 3, 1 / 4, 0)), (1, 1 / 2), (2, 1), (1 / 12, 4)]
    return [PerSample(functools.partial(size, pair)) for pair in scales]


def flipped(sides: Sides) -> PerSample:
    """A `roi` between pixels that overhangs the far end of each axis. Every other axis runs backwards."""

    def roi(sample: SampleInfo) -> tuple[float, ...]:
        ends = [(0.25 * side + 0.125, side + 1.75) for side in sides(sample)[::-1]]
        ends = [pair if (axis + sample.number) % 2 else pair[::-1] for axis, pair in enumerate(ends)]
        return *(low for low, _ in ends), *(high - low for low, high in ends)

    return PerSample(roi)


def fuzz(sides: Sides, *max_sizes: Any) -> dict[str, Draw]:
    """There is always a `max_size`, since a thin sample that keeps its proportions could grow without bound."""

    def size(rng: np.random.Generator, sample: SampleInfo) -> tuple[float, ...]:
        drawn = [between(0.5, 2 * side + 3).value(rng, sample) for side in sides(sample)]
        drawn = [round(extent + 0.25) for extent in drawn] if rng.random() < 0.5 else drawn
        kept = rng.integers(len(drawn))
        return tuple(extent if axis == kept or rng.random() < 0.8 else 0 for axis, extent in enumerate(drawn))

    return {
        "size": Draw(size, edges=edge_sizes(sides)),
        "mode": shared(one_of("default", "default", "stretch", "not_larger", "not_smaller")),
        "max_size": shared(one_of(*max_sizes)),
        "subpixel_scale": shared(one_of(True, False)),
        "antialias": shared(one_of(True, True, False)),
    }


def any_roi(sides: Sides) -> dict[str, Draw]:
    def roi(rng: np.random.Generator, sample: SampleInfo) -> tuple[float, ...]:
        across = np.array(sides(sample)[::-1])
        start = rng.uniform(-3, across + 3)
        length = rng.uniform(0.25, across + 3) * rng.choice((-1, 1), len(across))
        return tuple(np.concatenate((start, length)).tolist())

    return {"roi": Draw(roi)}


TWO_FILTERS: Params = {"min_interpolation": "lanczos", "mag_interpolation": "gaussian"}


def filter_pairs(sides: Sides) -> list[Params]:
    """Each filter to reduce and each to enlarge, beside another one, in sizes that do both."""

    def size(sample: SampleInfo) -> Shape:
        return tuple(2 * n if (axis + sample.number) % 2 else (n + 1) // 2 for axis, n in enumerate(sides(sample)))

    pairs = zip(FILTERS, (*FILTERS[1:], FILTERS[0]), strict=True)
    return [{"min_interpolation": down, "mag_interpolation": up, "size": PerSample(size)} for down, up in pairs]
