"""What a domain is given, to draw what one call did to one sample."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from augsuite.cases import Case, Params, Shape
from augsuite.references import Array, Where

BEFORE, SECOND, AFTER, EXPECTED, DIFFERENCE = "Before", "Second input", "After", "Expected", "Difference"


class Fault(NamedTuple):
    """How a result is wrong."""

    at: Shape  # the index of its worst value
    # For each cut, which has a slice for every axis: what was expected, and how far the result is from right.
    # A call may run the reference again, so a drawing asks for all its cuts at once.
    look: Callable[[Sequence[Where]], Sequence[tuple[Array, Array]]]


class Scene(NamedTuple):
    case: Case
    sources: Sequence[Array]  # in plain form
    params: Params  # with the ROI
    result: Array  # as stored, but with the plain axes
    fault: Fault | None = None  # None also for a failure that has no one right answer
    labels: Array | None = None  # of the first source
    channels: Sequence[str] = ()  # the names of the file's
    memo: dict[object, Any] | None = None  # for a drawing of the sources, which the next case may use again
