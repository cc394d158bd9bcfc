"""How a row gives an op's parameters: as constants, for each sample, or drawn in a sweep from a range."""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

_AT_AN_END = 0.3  # faults gather at the ends of a range, so those come up often
_FAST_PATHS = (0.0, 1.0, -1.0, 0.5, 2.0)
_FEW = 8
INT32_MAX = 2**31 - 1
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
    """A parameter's range: how a sweep draws from it, and which of its values every QA run tries."""

    value: Callable[[np.random.Generator, SampleInfo], Any]
    shared: bool = False  # one for the whole batch: every sample's generator starts from the same state
    edges: Sequence[Any] = ()  # constants or `PerSample`. Without any, a few draws stand in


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

    return Draw(value, edges=(low, high, *(number for number in _FAST_PATHS if low < number < high)))


def whole(low: int | Callable[[SampleInfo], int], high: int | Callable[[SampleInfo], int]) -> Draw:
    """Draw an integer. Both ends are included, and may depend on the sample."""

    def value(rng: np.random.Generator, sample: SampleInfo) -> int:
        first, last = (end(sample) if callable(end) else end for end in (low, high))
        return (first, last)[rng.integers(2)] if rng.random() < _AT_AN_END else int(rng.integers(first, last + 1))

    if callable(low) or callable(high):
        return Draw(value, edges=[PerSample(end) if callable(end) else end for end in (low, high)])
    inner = range(low + 1, high) if high - low <= _FEW else [number for number in (0, 1, -1) if low < number < high]
    return Draw(value, edges=(low, high, *inner))


def one_of(*values: Any) -> Draw:
    return Draw(lambda rng, _: values[rng.integers(len(values))], edges=tuple(dict.fromkeys(values)))


def several(*draws: Draw) -> Draw:
    """Draw a tuple with one value from each range."""
    return Draw(lambda rng, sample: tuple(draw.value(rng, sample) for draw in draws), edges=_edge_tuples(draws))


def per_channel(draw: Draw) -> Draw:
    """Draw a tuple as long as the sample's last axis."""
    return Draw(
        lambda rng, sample: tuple(draw.value(rng, sample) for _ in range(sample.shape[-1])),
        edges=_edge_tuples([draw], lambda sample: sample.shape[-1]),
    )


def _edge_tuples(draws: Sequence[Draw], length: Callable[[SampleInfo], int] | None = None) -> list[PerSample]:
    """Return tuples with every value at its one end, then at its other, and then with each at another edge."""

    def edge(turn: int, stagger: int, sample: SampleInfo) -> tuple[Any, ...]:
        own = [draws[n % len(draws)].edges for n in range(length(sample) if length else len(draws))]
        values = (edges[(turn + n * stagger) % len(edges)] for n, edges in enumerate(own))
        return tuple(value.value(sample) if isinstance(value, PerSample) else value for value in values)

    turns = [(0, 0), (1, 0), *((turn, 1) for turn in range(max(len(draw.edges) for draw in draws)))]
    return [PerSample(functools.partial(edge, *turn)) for turn in turns if all(draw.edges for draw in draws)]


def with_edges(draw: Draw, *edges: Any) -> Draw:
    """Add values that are tried in every QA run, such as those that get a fast path."""
    return dataclasses.replace(draw, edges=(*draw.edges, *edges))


def shared(draw: Draw) -> Draw:
    """Draw one value for the whole batch, where the op takes no more."""
    return dataclasses.replace(draw, shared=True)


SEEDS = Draw(whole(0, INT32_MAX).value, shared=True, edges=(0, 2**32, 2**64 - 1))
