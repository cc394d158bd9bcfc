"""Is the candidate clearly over 10 % slower than its baseline? A sign test on the ratios of interleaved rounds."""

from __future__ import annotations

import enum
import statistics
from collections.abc import Sequence

ALLOWED_RATIO = 1.10
FEWEST_ROUNDS = 9


class Verdict(enum.StrEnum):
    """From best to worst."""

    PASS = "pass"
    UNDECIDED = "undecided"
    SLOWER = "slower"


def verdict_of_run(candidate_ms: Sequence[float], baseline_ms: Sequence[float]) -> Verdict:
    """Return the verdict of one run, over the rounds in which both took part."""
    ratios = sorted(ours / theirs for ours, theirs in zip(candidate_ms, baseline_ms, strict=False))
    if len(ratios) < FEWEST_ROUNDS:
        return Verdict.UNDECIDED
    rank = bracket_rank(len(ratios))
    if ratios[-rank] <= ALLOWED_RATIO:
        return Verdict.PASS
    if statistics.median(ratios) > ALLOWED_RATIO and ratios[rank - 1] > 1:
        return Verdict.SLOWER
    return Verdict.UNDECIDED


def settle(verdicts: Sequence[Verdict]) -> Verdict | None:
    """Return the verdict after these runs, or None if it takes another. Of many variants some are unlucky once."""
    if Verdict.PASS in verdicts:
        return Verdict.PASS
    return next((verdict for verdict in verdicts if verdicts.count(verdict) > 1), None)


def bracket_rank(count: int) -> int:
    """Find the largest k where the k-th from each end of `count` sorted values are 99 % sure to hold the median."""
    rank, ways, tail, allowed = 0, 1, 1, 2**count // 200
    while tail <= allowed:
        ways = ways * (count - rank) // (rank + 1)
        rank += 1
        tail += ways
    return rank
