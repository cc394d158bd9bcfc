"""Seeded arrays of any rank, as float64. They are made when they are needed, and saturate in the narrower types."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import numpy as np

from augsuite.references import Array

_Shape = tuple[int, ...]

_ENDS = np.array(
    [0, 1, -1]
    + [end for bits in (8, 16, 32) for end in (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 2**bits - 1)]
    + [
        sign * float(end)
        for info in (np.finfo(np.float16), np.finfo(np.float32))
        for end in (info.max, info.smallest_subnormal)
        for sign in (1, -1)
    ]
)


def moderate(rng: np.random.Generator, shape: _Shape) -> Array:
    # Rounded, as the goldens know their inputs by digest and the last bits of a draw may differ between machines.
    return rng.normal(50, 70, shape).astype(np.float32).astype(np.float64)


def _ends(rng: np.random.Generator, shape: _Shape) -> Array:
    """Every end of every type, if there is room, among moderate values."""
    values = moderate(rng, shape)
    places = rng.permutation(values.size)[: values.size // 2 + 1]
    values.flat[places] = np.resize(rng.permutation(_ENDS), len(places))
    return values


def _level(rng: np.random.Generator, shape: _Shape) -> Array:
    """Moderate values, whose first slices along the first and the last axis do not vary."""
    values = moderate(rng, shape)
    values[0] = values[..., 0] = 7
    return values


def _wide(rng: np.random.Generator, shape: _Shape) -> Array:
    """All magnitudes alike, so that every bit of a 32-bit type has its turn."""
    return np.asarray(
        rng.choice([-1, 1, 1], shape) * np.ldexp(rng.random(shape), rng.integers(-7, 33, shape, np.int32))
    )


def _close(rng: np.random.Generator, shape: _Shape) -> Array:
    """Far from 0 for their spread, so that a variance which comes from the mean of the squares loses its digits."""
    return rng.normal(100, 0.25, shape)


def _flat(rng: np.random.Generator, shape: _Shape) -> Array:
    return np.full(shape, rng.choice([0, -1, 0.1, 255]))


def _bytes(rng: np.random.Generator, shape: _Shape) -> Array:
    return rng.integers(0, 255, shape).astype(np.float64)


# For each sample, its values and its shape at each rank from 1 to 6. Ranks 2 to 4 are timed at RPP's sizes.
_SAMPLES: Mapping[str, tuple[Callable[[np.random.Generator, _Shape], Array], tuple[_Shape, ...]]] = {
    "ends": (_ends, ((67,), (9, 13), (5, 7, 3), (3, 2, 5, 4), (2, 3, 1, 4, 5), (2, 3, 2, 1, 4, 3))),
    "level": (_level, ((1031,), (19, 43), (3, 7, 37), (2, 3, 4, 33), (3, 2, 4, 2, 19), (3, 2, 2, 3, 2, 17))),
    "wide": (_wide, ((256,), (35, 8), (17, 2, 8), (9, 17, 1, 2), (17, 2, 3, 2, 2), (5, 1, 3, 9, 2, 2))),
    "large": (
        _bytes,
        ((2**21,), (1920, 1080), (1920, 1080, 3), (1, 128, 128, 128), (8, 16, 16, 32, 32), (4, 8, 8, 16, 16, 32)),
    ),
}
SMALL, LARGE = ("ends", "level", "wide"), ("large",)

_MOST_DRAWN_VALUES = 40_000


def sample(name: str, rank: int) -> Array:
    values, shapes = _SAMPLES[name]
    return values(np.random.default_rng((list(_SAMPLES).index(name), rank)), shapes[rank - 1])


def draw_shape(rng: np.random.Generator, rank: int) -> _Shape:
    """Short axes, and some that lie next to the length of a vector or a tile."""
    shape = rng.integers(1, 6, rank).tolist()
    for axis in rng.permutation(rank)[: rng.integers(1, 3)]:
        room = _MOST_DRAWN_VALUES * shape[axis] // math.prod(shape)
        shape[axis] = min(int(2 ** rng.integers(2, 9) + rng.integers(-1, 2)), room)
    return tuple(shape)


KINDS = {
    "moderate": moderate,
    "the ends of all types": _ends,
    "partly flat": _level,
    "all magnitudes": _wide,
    "close together": _close,
    "flat": _flat,
}


def draw_values(rng: np.random.Generator, shape: _Shape) -> Array:
    return list(KINDS.values())[rng.choice(len(KINDS), p=[0.2, 0.25, 0.15, 0.2, 0.1, 0.1])](rng, shape)
