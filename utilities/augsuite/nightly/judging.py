"""What to make of a row, given its past."""

from __future__ import annotations

import collections
import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field

from augsuite.nightly import change
from augsuite.nightly.change import Measurement
from augsuite.nightly.records import REGRESSIONS, Entry, Finding, Key, Night
from augsuite.results import Status

_NIGHTS_REMEMBERED = 30
_FEWEST_EARLIER = 3  # measurements
_TO_CONFIRM = 5
_MOST_MEASUREMENTS = 12
_GOOD_START = 8
_BAD = Status.FAILED, Status.CRASHED


@dataclass
class Past:
    """Of one row in one setup."""

    status: Status | None = None  # on its last night
    finding: Finding = Finding.NONE
    usual: list[Measurement] = field(default_factory=list)
    _nights: int = 0
    _gain: list[Measurement] = field(default_factory=list)  # of the night after, if that was an improvement

    @property
    def is_complete(self) -> bool:
        return self._nights >= _NIGHTS_REMEMBERED

    def add(self, entry: Entry) -> None:
        """Newest first."""
        if self.status is None:
            self.status, self.finding = entry.row.status, entry.finding
        # A loss never becomes usual by lasting. A gain does on its second night, so that to lose it is a regression.
        if self.is_complete or entry.finding in REGRESSIONS:
            return
        faster = entry.finding is Finding.IMPROVEMENT
        if faster and not self._gain:
            self._gain = entry.measurements
            return
        self.usual += entry.measurements + (self._gain if faster else [])
        self._gain = []
        is_new_usual = faster or (entry.finding is Finding.ACCEPTED and entry.measurements)
        self._nights = _NIGHTS_REMEMBERED if is_new_usual else self._nights + 1


def recall(entries: Iterable[Entry], nights: Iterable[Night]) -> dict[tuple[str, Key], Past]:
    """The past of each entry, by its setup and key, from no more of `nights` (newest first) than it takes."""
    pasts = {(entry.part.setup, entry.key): Past() for entry in entries}
    wanted = collections.defaultdict(set)
    for setup, key in pasts:
        wanted[setup].add(key)
    for night in nights:
        for entry in night.entries:
            setup, key = entry.part.setup, entry.key
            if key in wanted.get(setup, ()) and not entry.row.is_unfinished:
                (past := pasts[setup, key]).add(entry)
                if past.is_complete or not entry.part.run.mode.timed:
                    wanted[setup].remove(key)
        if not any(wanted.values()):
            break
    return pasts


def is_unsettled(entry: Entry, past: Past) -> bool:
    """Whether to measure it again."""
    count = len(entry.measurements)
    found = change.between(past.usual, entry.measurements) if len(past.usual) >= _FEWEST_EARLIER else None
    if found is None or count >= _MOST_MEASUREMENTS:
        return False
    if not found.is_clear:
        return found.is_suspect
    # A change that is only just clear may be luck, and one seen on a busy machine may pass with the load.
    return abs(found.size) < found.limit + found.error or change.calm(past.usual, entry.measurements) < _TO_CONFIRM


def is_new(entry: Entry, past: Past) -> bool:
    """Whether later nights would have too little to go by."""
    return bool(entry.measurements) and len(past.usual) + len(entry.measurements) < _GOOD_START


def judge(entry: Entry, past: Past, repeated: bool = True) -> None:
    """Set the entry's finding and change. `repeated` says that there was the chance to measure it again."""
    entry.finding, entry.change, entry.limit, entry.usual_ms = Finding.NONE, None, None, None
    if entry.row.is_bad:
        entry.finding = Finding.STILL_FAILING if past.status in _BAD else Finding.NEW_FAILURE
    elif entry.row.status is Status.SKIPPED:
        used_to_run = past.status not in (None, Status.SKIPPED) or past.finding is Finding.NOW_SKIPPED
        entry.finding = Finding.NOW_SKIPPED if used_to_run and not entry.row.is_unfinished else Finding.NONE
    else:
        speed = _judge_speed(entry, past, repeated) if entry.measurements else Finding.NONE
        entry.finding = Finding.FIXED if past.status in _BAD and speed not in REGRESSIONS else speed


def _judge_speed(entry: Entry, past: Past, repeated: bool) -> Finding:
    found = change.between(past.usual, entry.measurements)
    if found is None or (repeated and len(past.usual) < _FEWEST_EARLIER):
        return Finding.NO_HISTORY
    entry.change, entry.limit = math.expm1(found.size), abs(math.expm1(math.copysign(found.limit, found.size)))
    entry.usual_ms = statistics.median(each.median_ms for each in past.usual)
    if not found.is_clear or (repeated and len(entry.measurements) < _TO_CONFIRM):
        if found.size > change.SMALLEST_CHANGE:
            return Finding.SUSPECT
        return Finding.TOO_NOISY if found.is_blind else Finding.NONE
    if found.size < 0:
        return Finding.IMPROVEMENT
    return Finding.STILL_SLOWER if past.finding in REGRESSIONS else Finding.REGRESSION
