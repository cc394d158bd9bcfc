"""What the engine asks of an implementation, and what it gets back."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

import augprim as ap
from augprim.batches.formats import LAYOUTS
from augsuite.cases import Case, Params, Roi, Shape
from augsuite.conventions import Mark, Marks
from augsuite.timing.rounds import Call


def is_packed(layout: str | None) -> bool:
    """Whether samples have their channels on the last axis. Those without a layout have no channels."""
    return layout is not None and LAYOUTS[layout].is_packed


class UnsupportedFormat(NotImplementedError):
    """The implementation lacks a layout or a depth, so it would decline every batch of the variant."""


class CallFailed(Exception):
    """The code under test has reported an error, which the message gives in full."""


class WrongInterface(Exception):
    """The code under test expects other arguments than it would get."""


class Strided(NamedTuple):
    """Where a sample's values lie."""

    address: int
    shape: Shape
    strides: Shape  # in values

    @classmethod
    def dense(cls, address: int, shape: Shape) -> Strided:
        return cls(address, shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))


@dataclass(frozen=True)
class Request:
    """One op on one batch."""

    op: str  # "image_brightness"
    sources: Sequence[ap.Batch]
    params: Sequence[Params]  # one set for each sample
    rois: Sequence[Roi]  # likewise. An op whose `roi` is no crop has it among its `params`
    out: ap.Batch
    implied: Sequence[str] = ()  # of "layout" and "dtype", those that the op has no keyword for
    tables: Sequence[str] = ()  # the parameters that belong on the device of the sources
    optional: Sequence[str] = ()  # the parameters that an implementation declines if it does not know them
    case: Case | None = None
    # Only for a shared library, and only if rows are padded: the samples of each source, and then those of `out`.
    # A Batch cannot be padded, so those above are then copies.
    padded: Sequence[Sequence[Strided]] = ()

    @property
    def keywords(self) -> list[Params]:
        """Each sample's parameters with its ROI among them, as augprim and users' functions take them."""
        return [{"roi": roi, **own} if roi else own for own, roi in zip(self.params, self.rois, strict=True)]

    def meets(self, conditions: Params) -> list[bool]:
        """Say for each sample whether its parameters have these values. "dtype" and "channels" are the input's."""
        source = self.sources[0]
        channels = LAYOUTS[source.layout].channels if source.layout else 1
        facts: dict[str, Any] = {"dtype": source.dtype.name, "channels": channels}
        return [
            all(np.array_equal({**facts, **own}.get(name, ()), value) for name, value in conditions.items())
            for own in self.keywords
        ]

    def marks(self, declared: Iterable[Mark]) -> list[tuple[Mark, ...]]:
        """Return for each sample those of the marks that hold for it and can be checked."""
        met = [(mark, self.meets(mark.when)) for mark in declared if mark.is_checkable]
        return [tuple(mark for mark, holds in met if holds[index]) for index in range(len(self.params))]


@dataclass(frozen=True)
class PreparedCall:
    """A request made ready to run. What is done in making this, or in `collect`, is not timed."""

    ways: Sequence[Call]  # each does the whole work; the fastest is timed
    collect: Callable[[Any], Any]  # from what a way returned to a Batch or a list of arrays
    difference: str = ""  # where its maths is known to differ from ours in a way that cannot be checked
    changed: Callable[[], str] = str  # the name of a parameter that is no longer as it was handed over, or ""
    reread: Callable[[], object] = tuple  # if it works on copies of the sources: makes them anew, as those have changed
    fault: str = ""  # a known one that leaves the work the same: wrong values fail QA, but do for a baseline
    unfit: str = ""  # why it is no baseline, where that is known without calling it
    ways_agree: bool = True  # if not, a mark says why, and only the first way can be checked
    marks: Marks = ()  # the conventions and limits to check it by
    whole: Call | None = None  # for one packed picture: the call as a user makes it, which also makes its result
    # If it was given inputs with gaps between their rows: makes the same call ready on copies that have none.
    on_dense_inputs: Callable[[], PreparedCall] | None = None

    @property
    def note(self) -> str:
        """All the ways in which it says that it differs."""
        reasons = [self.difference, *(mark.why for own in self.marks for mark in own)]
        return "; ".join(filter(None, dict.fromkeys(reasons)))


class Implementation(Protocol):
    name: str

    def has(self, op: str) -> bool: ...

    def bind(self, request: Request) -> PreparedCall:
        """Raises NotImplementedError, with the reason, to decline the batch. So may the call itself."""
