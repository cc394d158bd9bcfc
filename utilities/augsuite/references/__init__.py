"""What each op should give, in plain float64 NumPy. Nothing here imports the kernels that it judges.

A reference is a function of one sample and its parameters. It knows no layout, depth or ROI, and neither rounds nor
clamps. It returns an array, or an `Answer` where more than one result is right. (`Case.raw` and `Case.needs` make the
exceptions.) It must not change its arguments. A random op has a judge instead, which is a function of `Evidence`.
A decorator from `strips` lets a reference take a large sample in little memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Where: TypeAlias = tuple[slice, ...]  # a box in an array; every slice has a start


@dataclass(frozen=True)
class Ties:
    """Values on a discontinuity, which a correct kernel may take from either side."""

    at: Array  # (n,) flat indices into the answer
    options: Array  # (k, n) further values that are right there
    span: bool = False  # the options are a lowest and a highest value, and all between them are right too


@dataclass(frozen=True)
class Answer:
    values: Array
    ties: Ties | None = None

    @staticmethod
    def of(result: Array | Answer) -> Answer:
        return result if isinstance(result, Answer) else Answer(np.asarray(result))

    @classmethod
    def with_tied_pixels(cls, values: Array, tied: Array, options: Sequence[Array]) -> Answer:
        """`tied` masks all axes of `values` but the last; each option has the shape of `values[tied]`."""
        if not tied.any():
            return cls(values)
        channels = values.shape[-1]
        at = np.flatnonzero(tied)[:, None] * channels + np.arange(channels)
        return cls(values, Ties(at.ravel(), np.stack([option.ravel() for option in options])))

    def map(self, convert: Callable[[Array], Array]) -> Answer:
        """This answer with every value, tied ones too, put through `convert`."""
        return Answer(
            convert(self.values), self.ties and Ties(self.ties.at, convert(self.ties.options), self.ties.span)
        )

    def strips(self) -> Iterator[tuple[Where, Answer]]:
        """Yield the parts in which it is worked out, each with its place. Only a `LazyAnswer` has several."""
        yield (), self

    def joined(self) -> Answer:
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + (self.ties.at.nbytes + self.ties.options.nbytes if self.ties else 0)


@dataclass(frozen=True)
class Evidence:
    """What a random op did with one batch. All samples are plain float64, with the parameters in plain values too.

    A large picture is a `strips.LazyArray`, so a judge takes sources and outputs through `judging.in_parts`.
    """

    sources: Sequence[Array]  # each sample's region, as the op saw it
    params: Sequence[Mapping[str, Any]]  # each sample's, with `seed` and without `roi`
    outputs: Sequence[Array]
    rounding: float  # how far storing can have moved an input plus an output value: half a level for U8 to U8
    # `run(samples, **changes)` calls the op again, in the same variant, on a batch of the judge's own making, and
    # returns the outputs. Sample i gets `params[i % len(params)]`, with `changes` in place of those that they name.
    # Samples should hold whole levels, and have as many channels as `sources`.
    run: Callable[..., list[Array]]
    wants_statistics: bool = True  # if not, another batch has shown the distribution for these parameters
    wants_many_draws: bool = False  # enough for the tails, and for repeats at long lags
