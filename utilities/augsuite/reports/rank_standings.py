"""What timed rows say, against the peers and among themselves."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

from augsuite.results import Row, Timing
from augsuite.timing.gate import ALLOWED_RATIO

_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item")

_AT_COPY_SPEED = 0.8  # of the copy's: a peer that is this fast leaves nothing to gain
LAYOUT_LIMIT = 2.0


class Dearer(NamedTuple):
    """A row that costs more for each byte than the best of the layouts of its sub-variant and depths."""

    row: Row
    best: Row
    ratio: float


def timing(row: Row) -> Timing:
    assert row.timing is not None
    return row.timing


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def worst_first(rows: Iterable[Row]) -> list[Row]:
    """The timed rows, by their speed-up over the faster peer; then those without a peer, by their share of the copy."""
    timed = (row for row in rows if row.timing)
    return sorted(timed, key=lambda row: (0, row.rival.speedup) if row.rival else (1, timing(row).copy_share))


def is_level(row: Row) -> bool:
    """Behind by no more than the gate allows, and behind a peer that runs at the copy's speed."""
    rival = row.rival
    if rival is None or not 1 / ALLOWED_RATIO <= rival.speedup < 1:
        return False
    return timing(row).copy_ms / rival.median_ms >= _AT_COPY_SPEED


def is_behind(row: Row) -> bool:
    return row.rival is not None and row.rival.speedup < 1 and not is_level(row)


def speedups(rows: Iterable[Row], peer: str | None = None) -> dict[str, float]:
    """For each case, the geometric mean over its rows: against the faster peer of each row, or against one peer."""
    found: dict[str, list[float]] = {}
    for row in rows:
        ratios = [each.speedup for each in row.timing.baselines if peer in (None, each.name)] if row.timing else []
        if ratios:
            found.setdefault(row.name, []).append(min(ratios))
    return {name: statistics.geometric_mean(ratios) for name, ratios in found.items()}


def layouts_compared(rows: Iterable[Row]) -> list[Dearer]:
    """The dearest layout of each sub-variant and pair of depths that was timed in several; dearest first."""

    def cost(row: Row) -> float:
        return timing(row).median_ms / max(timing(row).bytes_moved, 1)

    groups = grouped((row for row in rows if row.timing), lambda row: (row.name, row.variant, row.depths)).values()
    pairs = [(max(group, key=cost), min(group, key=cost)) for group in groups if len(group) > 1]
    return sorted((Dearer(row, best, cost(row) / cost(best)) for row, best in pairs), key=lambda each: -each.ratio)
