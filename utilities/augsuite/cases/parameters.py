"""How a row gives an op's parameters: as constants, for each sample, or drawn in a sweep from a range."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

_AT_AN_END = 0.3  # faults gather at the ends of a range, so those come up often
Params: TypeAlias = Mapping[str, Any]

Shape: TypeAlias = tuple[int, ...]

Roi: TypeAlias = Sequence[int]  # (x, y, width, height) or (x, y, z, width, height, depth); empty for the whole sample

Need: TypeAlias = Literal["origin", "place", "batch", "depths"]
"""What an answer can depend on, beyond one sample and its parameters. The reference gets it as a keyword of that name
if it has one; otherwise it is only the parameters that depend on it, through `SampleInfo`.

origin: the index of the region's first value in the whole sample, such as (row, column, 0).
place:  the sample's index in its batch.
batch:  the regions of all samples of the batch, in order.
depths: the variant's input and output depth, such as ("U8", "F16").
"""


def roi_slices(roi: Roi) -> tuple[slice, ...]:
    """Return the slices that cut a ROI out, outermost axis first."""
    rank = len(roi) // 2
    return tuple(slice(start, start + size) for start, size in zip(roi[:rank], roi[rank:], strict=True))[::-1]


class SampleInfo(NamedTuple):
    """What a parameter may know of its sample. To use `place`, `batch` or `depths`, name it in `Case.needs`."""

    number: int  # of the file in its folder, or of the sweep's trial, from 0
    shape: Shape  # of the whole input; a picture's channel count is shape[-1]
    region: Shape = ()  # of the part that the op works on; while `roi` itself is worked out, the same as `shape`
    origin: Shape = ()
    params: Params = MappingProxyType({})  # `roi`, the sub-variant's, and those that stand before this one in the row
    place: int = 0
    batch: Sequence[Shape] = ()  # every sample's `region`
    depths: tuple[str, str] = ("", "")
    path: Path | None = None  # of its file; None in a sweep


class Unsuitable(Exception):
    """Raised, with the reason, by a parameter or by `Sources.make` for a sample that the case cannot be run on.

    A file is left out of its batch, and a sweep draws another sample. Where a parameter can adapt instead, it should.
    """


@dataclass(frozen=True)
class PerSample:
    """A parameter that is worked out for each sample. It may be a number, a string, nested tuples or an array.

    An op is given one value if all samples agree, and otherwise a list of them. So a parameter that must be one for
    the whole batch is a constant, or depends on nothing but `batch` and the channel count.
    """

    value: Callable[[SampleInfo], Any]


def each(*values: Any) -> PerSample:
    """Return a parameter that takes the values in turn, file by file."""
    return PerSample(lambda sample: values[sample.number % len(values)])


@dataclass(frozen=True)
class Draw:
    """How a sweep chooses a parameter."""

    value: Callable[[np.random.Generator, SampleInfo], Any]
    shared: bool = False  # one for the whole batch: every sample's generator starts from the same state


class Units(enum.Enum):
    """How a parameter that is written in plain values, and reaches the reference so, is stored for the op."""

    INPUT = enum.auto()  # in the input's numbers, not rounded: level 29.5 is -98.5 in I8 and 29.5 / 255 in F16
    OUTPUT = enum.auto()
    INPUT_ARRAY = enum.auto()  # stored as a sample is: an array of the input's type
    OUTPUT_ARRAY = enum.auto()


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
