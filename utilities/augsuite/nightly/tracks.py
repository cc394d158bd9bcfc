"""Follows each row of the latest night back through the earlier ones, and keeps only what a trend shows."""

from __future__ import annotations

import math
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from augsuite.nightly.findings import log_level, steadiest_yardsticks
from augsuite.nightly.history import REGRESSIONS, Finding, JudgedRow, Measurement, Night
from augsuite.results import Status

MOST_NIGHTS = 366
ABSENT = "-"
STATES = {"P": "passed", "F": "failed", "C": "crashed", "K": "known failure", "S": "skipped", ABSENT: "not run"}
_LETTERS = {status: ord(status[0]) for status in Status}
_PASSED, _KNOWN, _FAILING = ord("P"), ord("K"), b"FCK"
_NIGHTS_FOR_USUAL = 30


@dataclass(slots=True)
class Track:
    """One row over the nights. A night is known by its age: 0 is the latest."""

    number: int  # from 1, by which the reports refer to it
    latest: JudgedRow
    letters: bytearray = field(default_factory=lambda: bytearray(ABSENT.encode() * MOST_NIGHTS))  # of `STATES`
    ms: dict[int, float] = field(default_factory=dict)
    speedup: dict[int, float] = field(default_factory=dict)  # over the latest baseline, and no other
    relative: dict[int, float] = field(default_factory=dict)  # its time against the yardstick, with 1 for the usual
    notes: dict[int, tuple[Finding, str]] = field(default_factory=dict)  # what was found, and the row's reason
    baseline: str = ""
    _recent: dict[int, list[Measurement]] = field(default_factory=dict)
    _yardstick: tuple[str, float] | None = None  # its name and the usual level

    def states(self, nights: int) -> str:
        return self.letters[:nights].decode()

    def first_night(self, age: int) -> int | None:
        """Find where the failure or the slowdown of that night began, for a night that does not say so itself."""

        def trouble(age: int) -> str:
            is_slower = age in self.notes and self.notes[age][0] in REGRESSIONS
            return "failing" if self.letters[age] in _FAILING else "slower" * is_slower

        first = None
        for older in range(age, MOST_NIGHTS):
            if trouble(older) and trouble(older) == trouble(age):
                first = older
            elif first is None or self.letters[older] == _PASSED:
                break
        return first

    def add_times(self, age: int, judged: JudgedRow) -> None:
        if (median_ms := judged.median_ms) is None:
            return
        self.ms[age], taken = median_ms, judged.measurements
        if not self.baseline and (rival := judged.row.rival):
            self.baseline = rival.name
        for baseline in judged.row.timing.baselines if judged.row.timing else ():
            if baseline.name == self.baseline:
                self.speedup[age] = baseline.speedup
        if self._yardstick:
            self._add_relative(age, taken, *self._yardstick)
        else:
            self._recent[age] = taken
            if len(self._recent) == _NIGHTS_FOR_USUAL:
                self.settle()

    def settle(self) -> None:
        """Choose the yardstick and the usual level from the recent nights, so that older ones need not be held."""
        recent, self._recent = self._recent, {}
        if recent and (spreads := steadiest_yardsticks([each for taken in recent.values() for each in taken])):
            name = min(spreads, key=spreads.__getitem__)
            # As in a finding, a loss does not become usual by lasting.
            calm = [taken for age, taken in recent.items() if age not in self.notes] or list(recent.values())
            self._yardstick = name, statistics.median(log_level(taken, name) for taken in calm)
            for age, taken in recent.items():
                self._add_relative(age, taken, *self._yardstick)

    def _add_relative(self, age: int, taken: Sequence[Measurement], name: str, usual: float) -> None:
        if len(taken) == 1 and name in taken[0].yardsticks:  # most nights, and several times as quick
            self.relative[age] = taken[0].yardsticks[name] / math.exp(usual)
        elif all(name in each.yardsticks for each in taken):
            self.relative[age] = math.exp(log_level(taken, name) - usual)


class Tracks:
    """The tracks of a night's rows. `noted` are the findings to keep."""

    def __init__(self, rows: Sequence[JudgedRow], noted: Collection[Finding]) -> None:
        self.each = [Track(number, judged) for number, judged in enumerate(rows, 1)]
        self.nights = 0
        self._by_key = {track.latest.key: track for track in self.each}
        self._noted = noted

    def of(self, judged: JudgedRow) -> Track | None:
        """Find the track of any night's row. It has none unless the latest night has that row in the same setup."""
        return self._by_key.get(judged.key)

    def add(self, night: Night) -> None:
        """Add one more night, going back in time."""
        if (age := self.nights) == MOST_NIGHTS:
            return
        self.nights += 1
        for judged in night.rows:
            if track := self._by_key.get(judged.key):
                row = judged.row
                track.letters[age] = letter = _KNOWN if row.known and row.is_bad else _LETTERS[row.status]
                if letter in _FAILING or (judged.finding and judged.finding in self._noted):
                    track.notes[age] = judged.finding, row.reason
                track.add_times(age, judged)

    def settle(self) -> None:
        for track in self.each:
            track.settle()
