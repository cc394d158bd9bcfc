"""Decides whether a kernel's speed has changed by more than the machine's noise explains.

A busy machine slows arithmetic more than a copy, and many threads more than one, so no single yardstick suits every
kernel. Each is judged by those against which its own time has been steadiest.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from augsuite.nightly.history import Measurement

SMALLEST_CHANGE = math.log(1.15)
_WORTH_A_LOOK = math.log(1.07)
_NEVER_TO_MISS = math.log(1.3)
_STANDARD_ERRORS = 3
_MEDIAN_VARIANCE = 1.3  # a median of a few values varies this much more than their mean
_SHARED = 0.25  # of the variance is taken to last all night, so that no number of repeats removes it
_DEVIATIONS_IN_A_SIGMA = 1.25  # of a normal law, for the mean absolute deviation
_WILDEST = 0.3  # one measurement that is further out adds no more than this to the spread
# Until there are measurements enough to show it, the spread is taken to be that of the rounds, within these limits.
_ASSUMED_SPREAD = 0.03, 0.10
_ASSUMED_WEIGHT = 2
_AS_STEADY = 1.3  # a yardstick with up to this many times the least spread has a say


@dataclass(frozen=True)
class Change:
    """A change of speed. Sizes are logarithms of a ratio of times, so that slower and faster are alike."""

    size: float
    error: float
    least_error: float  # that is left after any number of repeats
    unanimous: bool  # whether each steady yardstick shows a good part of it

    @property
    def limit(self) -> float:
        return max(SMALLEST_CHANGE, _STANDARD_ERRORS * self.error)

    @property
    def is_clear(self) -> bool:
        return self.unanimous and abs(self.size) > self.limit

    @property
    def is_too_noisy(self) -> bool:
        return _STANDARD_ERRORS * self.least_error > _NEVER_TO_MISS

    @property
    def is_suspect(self) -> bool:
        """A lucky measurement can hide most of a loss, so a small one is looked at again. A small gain is not."""
        if self.size < 0:
            return -self.size > max(SMALLEST_CHANGE, 2 * self.error)
        may_be_large = self.size + _STANDARD_ERRORS * self.error > _NEVER_TO_MISS
        return self.size > (_WORTH_A_LOOK if may_be_large else SMALLEST_CHANGE)


def between(before: Sequence[Measurement], after: Sequence[Measurement]) -> Change | None:
    """Estimate the change. Return None if the two have no yardstick in common."""
    spreads = steadiest(before, after) if before and after else {}
    if not spreads:
        return None
    sizes = [level(after, name) - level(before, name) for name in spreads]
    size = statistics.fmean(sizes, [spread**-2 for spread in spreads.values()])
    spread, lasting = min(spreads.values()), _SHARED + _MEDIAN_VARIANCE / len(before)
    unanimous = all(math.copysign(1, size) * each > SMALLEST_CHANGE / 2 for each in sizes)
    return Change(
        size, spread * math.sqrt(lasting + _MEDIAN_VARIANCE / len(after)), spread * math.sqrt(lasting), unanimous
    )


def count_calm(before: Sequence[Measurement], after: Sequence[Measurement]) -> int:
    """Count those of `after` that were taken while the yardsticks themselves had their usual speed."""

    def pace(each: Measurement) -> float:
        return statistics.geometric_mean(each.median_ms / each.yardsticks[name] for name in names)

    names = steadiest(before, after)
    usual = statistics.median(map(pace, before))
    return sum(math.log(pace(each) / usual) < SMALLEST_CHANGE for each in after)


def level(measurements: Sequence[Measurement], yardstick: str) -> float:
    return statistics.median(math.log(each.yardsticks[yardstick]) for each in measurements)


def steadiest(*groups: Sequence[Measurement]) -> dict[str, float]:
    """Return the best yardsticks, each with the spread of one measurement about the level of its own group."""
    every = [each for group in groups for each in group]
    least, most = _ASSUMED_SPREAD
    assumed = min(max(statistics.median(each.iqr_ms / each.median_ms for each in every), least), most)

    def spread(name: str) -> float:
        total = 0.0
        for group in groups:
            middle = level(group, name)
            total += sum(min(abs(math.log(each.yardsticks[name]) - middle), _WILDEST) for each in group)
        weight = len(every) - len(groups) + _ASSUMED_WEIGHT
        return (_DEVIATIONS_IN_A_SIGMA * total + _ASSUMED_WEIGHT * assumed) / weight

    spreads = {name: spread(name) for name in every[0].yardsticks if all(name in each.yardsticks for each in every)}
    return {name: each for name, each in spreads.items() if each <= _AS_STEADY * min(spreads.values())}
