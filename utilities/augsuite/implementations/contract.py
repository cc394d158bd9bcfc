"""What the engine asks of an implementation, and what it gets back."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

import augprim as ap
from augsuite.cases import Params
from augsuite.timing.rounds import Call


class UnsupportedFormat(NotImplementedError):
    """The implementation lacks a layout or a depth, so it would decline every batch of the variant."""


@dataclass(frozen=True)
class Request:
    """One op on one batch."""

    op: str  # "image_brightness"
    sources: Sequence[ap.Batch]
    params: Sequence[Params]  # one set for each sample
    out: ap.Batch
    implied: Sequence[str] = ()  # of "layout" and "dtype", those that the op has no keyword for
    tables: Sequence[str] = ()  # the parameters that belong on the device of the sources

    def meets(self, conditions: Params) -> bool:
        """Whether some sample's parameters have these values. "dtype" and "channels" are the input's."""
        source = self.sources[0]
        facts: dict[str, Any] = {"dtype": source.dtype.name, "channels": 3 if source.layout in ("PKD3", "PLN3") else 1}
        return any(
            all(np.array_equal({**facts, **own}.get(name, ()), value) for name, value in conditions.items())
            for own in self.params
        )


@dataclass(frozen=True)
class Bound:
    """A request made ready to run. What is done in making this, or in `collect`, is not timed."""

    ways: Sequence[Call]  # each does the whole work; the fastest is timed
    collect: Callable[[Any], Any]  # from what a way returned to a Batch or a list of arrays
    difference: str = ""  # where its maths is known to differ from ours
    changed: Callable[[], str] = str  # the name of a parameter that is no longer as it was handed over, or ""
    reach: float = math.inf  # the largest error that `difference` explains
    fault: str = ""  # a known one that leaves the work the same: wrong values fail QA, but do for a baseline
    unfit: str = ""  # why it is no baseline, where that is known without calling it
    ways_agree: bool = True  # if not, `difference` says why, and only the first way can be checked


class Implementation(Protocol):
    name: str

    def has(self, op: str) -> bool: ...

    def bind(self, request: Request) -> Bound:
        """Raises NotImplementedError, with the reason, to decline the batch. So may the call itself."""
