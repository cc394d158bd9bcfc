"""Gives each row its finding, such as a new failure or a regression, from earlier nights or from one other run."""

from __future__ import annotations

import collections
import math
import statistics
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from augsuite.errors import UsageError
from augsuite.nightly import speed_change
from augsuite.nightly.history import REGRESSIONS, Finding, JudgedRow, Measurement, Night, RowKey, SuiteRun, read
from augsuite.results import Status

_NIGHTS_REMEMBERED = 30
_FEWEST_EARLIER = 3  # measurements
_TO_CONFIRM = 5
_MOST_MEASUREMENTS = 12
_GOOD_START = 8
_BAD = Status.FAILED, Status.CRASHED


@dataclass
class RowHistory:
    """What earlier nights say of one row in one setup."""

    status: Status | None = None  # on its last night
    finding: Finding = Finding.NONE
    usual: list[Measurement] = field(default_factory=list)
    _nights: int = 0
    _gain: list[Measurement] = field(default_factory=list)  # of the night after, if that was an improvement

    @property
    def is_complete(self) -> bool:
        return self._nights >= _NIGHTS_REMEMBERED

    def add(self, judged: JudgedRow) -> None:
        """Add the row of one more night, going back in time."""
        if self.status is None:
            self.status, self.finding = judged.row.status, judged.finding
        # A loss never becomes usual by lasting. A gain does on its second night, so that to lose it is a regression.
        if self.is_complete or judged.finding in REGRESSIONS:
            return
        faster = judged.finding is Finding.IMPROVEMENT
        if faster and not self._gain:
            self._gain = judged.measurements
            return
        self.usual += judged.measurements + (self._gain if faster else [])
        self._gain = []
        is_new_usual = faster or (judged.finding is Finding.ACCEPTED and judged.measurements)
        self._nights = _NIGHTS_REMEMBERED if is_new_usual else self._nights + 1


def read_histories(judged_rows: Iterable[JudgedRow], nights: Iterable[Night]) -> dict[tuple[str, RowKey], RowHistory]:
    """Return each row's history by its setup and key, reading no more of `nights` (newest first) than it takes."""
    pasts = {(judged.suite_run.setup, judged.key): RowHistory() for judged in judged_rows}
    wanted = collections.defaultdict(set)
    for setup, key in pasts:
        wanted[setup].add(key)
    for night in nights:
        for judged in night.rows:
            setup, key = judged.suite_run.setup, judged.key
            if key in wanted.get(setup, ()) and not judged.row.is_unfinished:
                (past := pasts[setup, key]).add(judged)
                if past.is_complete or not judged.suite_run.run.mode.timed:
                    wanted[setup].remove(key)
        if not any(wanted.values()):
            break
    return pasts


def needs_repeat(judged: JudgedRow, past: RowHistory) -> bool:
    """Say whether the row's change is still in doubt, so that it should be measured again."""
    count = len(judged.measurements)
    found = speed_change.between(past.usual, judged.measurements) if len(past.usual) >= _FEWEST_EARLIER else None
    if found is None or count >= _MOST_MEASUREMENTS:
        return False
    if not found.is_clear:
        return found.is_suspect
    # A change that is only just clear may be luck, and one seen on a busy machine may pass with the load.
    return (
        abs(found.size) < found.limit + found.error
        or speed_change.count_calm(past.usual, judged.measurements) < _TO_CONFIRM
    )


def needs_history(judged: JudgedRow, past: RowHistory) -> bool:
    """Say whether later nights would have too little to go by."""
    return bool(judged.measurements) and len(past.usual) + len(judged.measurements) < _GOOD_START


def judge(judged: JudgedRow, past: RowHistory, repeated: bool = True) -> None:
    """Set the row's finding and change. `repeated` says that there was the chance to measure it again."""
    judged.finding, judged.change, judged.limit, judged.usual_ms = Finding.NONE, None, None, None
    if judged.row.is_bad:
        judged.finding = Finding.STILL_FAILING if past.status in _BAD else Finding.NEW_FAILURE
    elif judged.row.status is Status.SKIPPED:
        used_to_run = past.status not in (None, Status.SKIPPED) or past.finding is Finding.NOW_SKIPPED
        judged.finding = Finding.NOW_SKIPPED if used_to_run and not judged.row.is_unfinished else Finding.NONE
    else:
        speed = _judge_speed(judged, past, repeated) if judged.measurements else Finding.NONE
        judged.finding = Finding.FIXED if past.status in _BAD and speed not in REGRESSIONS else speed


def _judge_speed(judged: JudgedRow, past: RowHistory, repeated: bool) -> Finding:
    found = speed_change.between(past.usual, judged.measurements)
    if found is None or (repeated and len(past.usual) < _FEWEST_EARLIER):
        return Finding.NO_HISTORY
    judged.change, judged.limit = math.expm1(found.size), abs(math.expm1(math.copysign(found.limit, found.size)))
    judged.usual_ms = statistics.median(each.median_ms for each in past.usual)
    if not found.is_clear or (repeated and len(judged.measurements) < _TO_CONFIRM):
        if found.size > speed_change.SMALLEST_CHANGE:
            return Finding.SUSPECT
        return Finding.TOO_NOISY if found.is_too_noisy else Finding.NONE
    if found.size < 0:
        return Finding.IMPROVEMENT
    return Finding.STILL_SLOWER if past.finding in REGRESSIONS else Finding.REGRESSION


def compare(first: Path, second: Path) -> Night:
    """Return the second run or night with its findings against the first, and print what the two have in common."""
    before, after = read(first), read(second)

    earlier = {_place(judged): judged for judged in before.rows}
    pairs = [(earlier.get(_place(judged)), judged) for judged in after.rows]
    shared = sum(old is not None for old, _ in pairs)
    if not shared:
        raise UsageError(f"{first} and {second} have no row in common: compare runs of one suite, mode and back end")
    unlike: set[str] = set()
    for old, judged in pairs:
        past = RowHistory(old.row.status if old else None)
        if old and old.measurements:
            theirs, ours = _conditions(old.suite_run), _conditions(judged.suite_run)
            unlike |= (differences := {name for name in ours if ours[name] != theirs[name]})
            past.usual = [] if differences else old.measurements
        judge(judged, past, repeated=False)
    print(f"{shared} rows in both, {len(earlier) - shared} only in A, {len(pairs) - shared} only in B")
    if unlike:
        print(f"warning: times are not compared where the runs differ in {', '.join(sorted(unlike))}", file=sys.stderr)
    return after


def _place(judged: JudgedRow) -> tuple[str, str, bool, RowKey]:
    return judged.row.suite, judged.row.backend, judged.suite_run.run.mode.timed, judged.key


def _conditions(suite_run: SuiteRun) -> dict[str, object]:
    conditions = {name: suite_run.machine.get(name) for name in ("cpu", "gpu")}
    conditions |= {
        name: getattr(suite_run.run, name) for name in ("file_count", "parameters", "batch_size", "threads", "cold")
    }
    return conditions | {"inputs": Path(suite_run.run.inputs).name}
