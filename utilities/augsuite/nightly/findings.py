"""Gives each row its finding, such as a new failure or a regression, from earlier nights or from one other run.

A change of speed counts only if the machine's noise does not explain it. A busy machine slows arithmetic more than a
copy, and many threads more than one, so no single yardstick suits every kernel. Each is judged by those against which
its own time has been steadiest.
"""

from __future__ import annotations

import dataclasses
import math
import statistics
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from augsuite.errors import UsageError
from augsuite.nightly import bisect_command
from augsuite.nightly.history import REGRESSIONS, Finding, JudgedRow, Measurement, Night, RowKey, Since, SuiteRun, read
from augsuite.plan.known_failures import KnownFailures
from augsuite.results import Status
from augsuite.source import Source

_NIGHTS_REMEMBERED = 30
_FEWEST_EARLIER = 3  # measurements
_TO_CONFIRM = 5
_MOST_MEASUREMENTS = 12
_GOOD_START = 8

_SMALLEST_CHANGE = math.log(1.15)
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
# Rounds that vary by more than this share of their median were interrupted. The yardsticks do not show that, since
# they are short enough to fit between two interruptions.
_INTERRUPTED = 0.25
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
        return max(_SMALLEST_CHANGE, _STANDARD_ERRORS * self.error)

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
            return -self.size > max(_SMALLEST_CHANGE, 2 * self.error)
        may_be_large = self.size + _STANDARD_ERRORS * self.error > _NEVER_TO_MISS
        return self.size > (_WORTH_A_LOOK if may_be_large else _SMALLEST_CHANGE)


def _change_between(before: Sequence[Measurement], after: Sequence[Measurement]) -> Change | None:
    """Estimate the change. Return None if the two have no yardstick in common."""
    spreads = steadiest_yardsticks(before, after) if before and after else {}
    if not spreads:
        return None
    sizes = [log_level(after, name) - log_level(before, name) for name in spreads]
    size = statistics.fmean(sizes, [spread**-2 for spread in spreads.values()])
    spread, lasting = min(spreads.values()), _SHARED + _MEDIAN_VARIANCE / len(before)
    unanimous = all(math.copysign(1, size) * each > _SMALLEST_CHANGE / 2 for each in sizes)
    error = spread * math.sqrt(lasting + _MEDIAN_VARIANCE / len(after))
    if all(each.iqr_ms > _INTERRUPTED * each.median_ms for each in after):
        error *= 2
    return Change(size, error, spread * math.sqrt(lasting), unanimous)


def _count_calm(before: Sequence[Measurement], after: Sequence[Measurement]) -> int:
    """Count those of `after` that were taken while the yardsticks themselves had their usual speed."""

    def pace(each: Measurement) -> float:
        return statistics.geometric_mean(each.median_ms / each.yardsticks[name] for name in names)

    names = steadiest_yardsticks(before, after)
    usual = statistics.median(map(pace, before))
    return sum(math.log(pace(each) / usual) < _SMALLEST_CHANGE for each in after)


def log_level(measurements: Sequence[Measurement], yardstick: str) -> float:
    return statistics.median(math.log(each.yardsticks[yardstick]) for each in measurements)


def steadiest_yardsticks(*groups: Sequence[Measurement]) -> dict[str, float]:
    """Return the best yardsticks, each with the spread of one measurement about the level of its own group."""
    every = [each for group in groups for each in group]
    least, most = _ASSUMED_SPREAD
    assumed = min(max(statistics.median(each.iqr_ms / each.median_ms for each in every), least), most)

    def spread(name: str) -> float:
        total = 0.0
        for group in groups:
            middle = log_level(group, name)
            total += sum(min(abs(math.log(each.yardsticks[name]) - middle), _WILDEST) for each in group)
        weight = len(every) - len(groups) + _ASSUMED_WEIGHT
        return (_DEVIATIONS_IN_A_SIGMA * total + _ASSUMED_WEIGHT * assumed) / weight

    spreads = {name: spread(name) for name in every[0].yardsticks if all(name in each.yardsticks for each in every)}
    return {name: each for name, each in spreads.items() if each <= _AS_STEADY * min(spreads.values())}


@dataclass
class _Spell:
    """The unbroken series of nights with one trouble that ends with a row's last, found by going back in time."""

    since: Since | None = None  # None if the last night was free of it
    last_good: Source | None = None
    is_whole: bool = False

    def add(self, judged: JudgedRow, night: Night, has_it: bool, is_good: bool) -> None:
        if self.is_whole:
            return
        if has_it:
            self.since = judged.since or Since(night.started, None, night.tested)
            self.last_good, self.is_whole = self.since.last_good, judged.since is not None
        elif is_good:
            self.last_good, self.is_whole = night.tested, True


@dataclass
class RowHistory:
    """What earlier nights say of one row in one setup."""

    status: Status | None = None  # on its last night
    finding: Finding = Finding.NONE
    usual: list[Measurement] = field(default_factory=list)
    failing: _Spell = field(default_factory=_Spell)
    slower: _Spell = field(default_factory=_Spell)
    skipped: _Spell = field(default_factory=_Spell)
    _nights: int = 0
    _gain: list[Measurement] = field(default_factory=list)  # of the night after, if that was an improvement

    @property
    def was_bad(self) -> bool:
        return self.status is not None and self.status.is_bad

    @property
    def is_complete(self) -> bool:
        return self._nights >= _NIGHTS_REMEMBERED

    def add_to_spells(self, judged: JudgedRow, night: Night) -> None:
        """A night that skipped the row is neither good nor bad. Nor is one on which it may have been slower."""
        status, finding = judged.row.status, judged.finding
        self.failing.add(judged, night, status.is_bad, status is Status.PASSED)
        self.skipped.add(judged, night, finding is Finding.NOW_SKIPPED, status is not Status.SKIPPED)
        is_in_doubt = (judged.change or 0) > math.expm1(_SMALLEST_CHANGE) and finding is not Finding.ACCEPTED
        self.slower.add(judged, night, finding in REGRESSIONS, bool(judged.measurements) and not is_in_doubt)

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


def read_histories(judged_rows: Iterable[JudgedRow], nights: Iterable[Night]) -> dict[RowKey, RowHistory]:
    """Return each row's history by its key, reading no more of `nights` (newest first) than it takes."""
    pasts = {judged.key: RowHistory() for judged in judged_rows}
    wanted = set(pasts)
    for night in nights:
        for judged in night.rows:
            if (key := judged.key) in wanted and not judged.row.is_unfinished:
                pasts[key].add(judged)
                pasts[key].add_to_spells(judged, night)
                is_dated = pasts[key].failing.is_whole or not pasts[key].was_bad
                if is_dated and (pasts[key].is_complete or not judged.in_timed_run):
                    wanted.remove(key)
        if not wanted:
            break
    return pasts


def needs_repeat(judged: JudgedRow, past: RowHistory) -> bool:
    """Say whether the row's change is still in doubt, so that it should be measured again."""
    count = len(judged.measurements)
    found = _change_between(past.usual, judged.measurements) if len(past.usual) >= _FEWEST_EARLIER else None
    if found is None or count >= _MOST_MEASUREMENTS:
        return False
    if not found.is_clear:
        return found.is_suspect
    # A change that is only just clear may be luck, and one seen on a busy machine may pass with the load.
    is_marginal = abs(found.size) < found.limit + found.error
    return is_marginal or _count_calm(past.usual, judged.measurements) < _TO_CONFIRM


def needs_history(judged: JudgedRow, past: RowHistory) -> bool:
    """Say whether later nights would have too little to go by."""
    return bool(judged.measurements) and len(past.usual) + len(judged.measurements) < _GOOD_START


def judge(judged: JudgedRow, past: RowHistory, repeated: bool = True) -> None:
    """Set the row's finding and change. `repeated` says that there was the chance to measure it again."""
    judged.finding, judged.change, judged.limit, judged.usual_ms = Finding.NONE, None, None, None
    if judged.row.is_known_failure:
        judged.finding = Finding.KNOWN_FAILURE
    elif judged.row.is_bad:
        judged.finding = Finding.STILL_FAILING if past.was_bad else Finding.NEW_FAILURE
    elif judged.row.status is Status.SKIPPED:
        used_to_run = past.status not in (None, Status.SKIPPED) or past.finding is Finding.NOW_SKIPPED
        judged.finding = Finding.NOW_SKIPPED if used_to_run and not judged.row.is_unfinished else Finding.NONE
    else:
        speed = _judge_speed(judged, past, repeated) if judged.measurements else Finding.NONE
        judged.finding = Finding.FIXED if past.was_bad and speed not in REGRESSIONS else speed


def trace(judged: JudgedRow, past: RowHistory, night: Night) -> None:
    """Say of a judged row's trouble when it began, and between which commits."""
    spells = {Finding.NOW_SKIPPED: past.skipped, **dict.fromkeys(REGRESSIONS, past.slower)}
    judged.since = None
    if spell := past.failing if judged.row.is_bad else spells.get(judged.finding):
        since = spell.since or Since(night.started, None, night.tested)
        good = spell.last_good
        command = bisect_command.command(judged, good, since.first_bad) if good and spell is not past.skipped else ""
        judged.since = dataclasses.replace(since, last_good=good, bisect=command)


def _judge_speed(judged: JudgedRow, past: RowHistory, repeated: bool) -> Finding:
    found = _change_between(past.usual, judged.measurements)
    if found is None or (repeated and len(past.usual) < _FEWEST_EARLIER):
        return Finding.NO_HISTORY
    judged.change, judged.limit = math.expm1(found.size), abs(math.expm1(math.copysign(found.limit, found.size)))
    judged.usual_ms = statistics.median(each.median_ms for each in past.usual)
    if not found.is_clear or (repeated and len(judged.measurements) < _TO_CONFIRM):
        if found.size > _SMALLEST_CHANGE:
            return Finding.SUSPECT
        return Finding.TOO_NOISY if found.is_too_noisy else Finding.NONE
    if found.size < 0:
        return Finding.IMPROVEMENT
    return Finding.STILL_SLOWER if past.finding in REGRESSIONS else Finding.REGRESSION


def compare(first: Path, second: Path, known: KnownFailures | None = None) -> Night:
    """Return the second run or night with its findings against the first, and print what the two have in common.

    `known` takes the place of the list that the second was run with.
    """
    before, after = read(first), read(second)
    if known is not None:
        for row, run in after.rows_with_runs:
            known.mark(row, run.mode)
        after.known_notes = known.notes(after.rows_with_runs)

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
        if old:
            past.add_to_spells(old, before)
        trace(judged, past, after)
    after.merge_findings()
    print(f"{shared} rows in both, {len(earlier) - shared} only in A, {len(pairs) - shared} only in B")
    if unlike:
        print(f"warning: times are not compared where the runs differ in {', '.join(sorted(unlike))}", file=sys.stderr)
    return after


def _place(judged: JudgedRow) -> tuple[object, ...]:
    """Identify a row without its setup, so that runs of different setups can be compared."""
    return judged.row.suite, judged.row.backend, judged.in_timed_run, judged.key[1]


def _conditions(suite_run: SuiteRun) -> dict[str, object]:
    run = {name: getattr(suite_run.run, name) for name in ("file_count", "parameters", "batch_size", "threads", "cold")}
    machine = {name: suite_run.machine.get(name) for name in ("cpu", "gpu")}
    return machine | run | {"inputs": Path(suite_run.run.inputs).name}
