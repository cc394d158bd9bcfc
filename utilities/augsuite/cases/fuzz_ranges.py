"""Ranges for `Case.fuzz`. Faults gather at the ends of a range, so those come up often.

For anything else, write a `Draw` of your own; `draw.value(rng, sample)` uses one of these inside it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from augsuite.cases import Draw, SampleInfo

_AT_AN_END = 0.3


def between(low: float, high: float) -> Draw:
    """Draw an end of the range, or a number that float32 holds exactly, so that kernel and reference get the same."""

    def value(rng: np.random.Generator, _: SampleInfo) -> float:
        if rng.random() < _AT_AN_END:
            return (low, high)[rng.integers(2)]
        return min(max(float(np.float32(rng.uniform(low, high))), low), high)

    return Draw(value)


def whole(low: int | Callable[[SampleInfo], int], high: int | Callable[[SampleInfo], int]) -> Draw:
    """Draw an integer. Both ends are included, and may depend on the sample."""

    def value(rng: np.random.Generator, sample: SampleInfo) -> int:
        first, last = (end(sample) if callable(end) else end for end in (low, high))
        return (first, last)[rng.integers(2)] if rng.random() < _AT_AN_END else int(rng.integers(first, last + 1))

    return Draw(value)


def one_of(*values: Any) -> Draw:
    return Draw(lambda rng, _: values[rng.integers(len(values))])


def several(*draws: Draw) -> Draw:
    """Draw a tuple with one value from each range."""
    return Draw(lambda rng, sample: tuple(draw.value(rng, sample) for draw in draws))


def per_channel(draw: Draw) -> Draw:
    """Draw a tuple as long as the sample's last axis."""
    return Draw(lambda rng, sample: tuple(draw.value(rng, sample) for _ in range(sample.shape[-1])))


def shared(draw: Draw) -> Draw:
    """Draw one value for the whole batch, where the op takes no more."""
    return dataclasses.replace(draw, shared=True)


SEEDS = shared(whole(0, 2**31 - 1))
