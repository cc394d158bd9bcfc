"""What the workbook, the page and the terminal all say about a history."""

from __future__ import annotations

import collections
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from augsuite.errors import UsageError
from augsuite.nightly import change
from augsuite.nightly.change import Measurement
from augsuite.nightly.history import History
from augsuite.nightly.records import ACCEPTABLE, FAILURES, REGRESSIONS, Entry, Finding, Key, Night
from augsuite.reports.columns import Tone
from augsuite.reports.facts import unread
from augsuite.results import Status

_TREND_NIGHTS = 90
_MOST_ROW_TRENDS = 6
_ORDER = list(Finding)
_PLURALS = {Finding.NEW_FAILURE, Finding.REGRESSION, Finding.SUSPECT, Finding.IMPROVEMENT}
TONES: dict[Finding, Tone] = {
    **dict.fromkeys(FAILURES + ACCEPTABLE, "bad"),
    **dict.fromkeys((Finding.SUSPECT, Finding.ACCEPTED), "unsure"),
    **dict.fromkeys((Finding.IMPROVEMENT, Finding.FIXED), "good"),
}


class Digest(NamedTuple):
    """A line in the list of nights."""

    when: str
    machine: str
    commit: str
    verdict: str
    tone: Tone
    passed: int
    skipped: int
    failures: int
    regressions: int


@dataclass(frozen=True)
class Trend:
    title: str
    tone: Tone | None
    times: list[float | None]  # relative to the usual, for each of the summary's dates


@dataclass(frozen=True)
class Summary:
    latest: Night
    nights: list[Digest]  # newest first
    dates: list[str]  # oldest first
    trends: list[Trend]
    damaged: list[str]

    @property
    def subtitle(self) -> str:
        night = self.nights[0]
        return " \N{MIDDLE DOT} ".join(
            filter(None, [night.when, night.machine, night.commit and f"commit {night.commit}"])
        )

    def figures(self) -> list[tuple[int, str, Tone | None]]:
        night, tally = self.nights[0], self.latest.tally()
        each: list[tuple[int, str, Tone | None]] = [
            (night.failures, "failed", "bad"),
            (night.regressions, "slower", "bad"),
            (tally[Finding.IMPROVEMENT], "faster", "good"),
            (night.passed, "passed", None),
            (night.skipped, "skipped", None),
        ]
        return [(count, label, tone if count else None) for count, label, tone in each]

    def suites(self) -> dict[str, list[Entry]]:
        """The timed rows first."""
        suites = collections.defaultdict(list)
        for entry in sorted(self.latest.entries, key=lambda entry: not entry.part.run.mode.timed):
            suites[entry.row.suite].append(entry)
        return suites

    def facts(self) -> dict[str, str]:
        parts = self.latest.parts
        machine = {name: value for part in parts for name, value in part.machine.items() if value is not None}
        versions = machine.pop("versions", {})
        facts = {"machine": self.latest.machine, "under test": parts[0].run.impl} | machine
        facts |= versions if isinstance(versions, dict) else {}
        for run in (part.run for part in parts if part.run.mode.timed):
            facts[f"{run.suite} on {run.backend}"] = (
                f"{run.num_runs} rounds, {run.threads} threads, batches of {run.batch_size} from {run.inputs}"
            )
        return {name.replace("_", " "): str(value) for name, value in facts.items()}


def summarize(history: History) -> Summary:
    nights = history.nights()
    latest = next(nights, None)
    if latest is None:
        raise UsageError("; ".join([f"{history.folder} holds no night to report on", *history.damaged.values()]))
    digests = [_digest(latest)]
    timed = {(entry.part.setup, entry.key): entry for entry in latest.entries if entry.measurements}
    recent = [(digests[0].when, {key: entry.measurements for key, entry in timed.items()})]
    for night in nights:
        digests.append(_digest(night))
        if len(recent) < _TREND_NIGHTS:
            rows = {(entry.part.setup, entry.key): entry.measurements for entry in night.entries if entry.measurements}
            if rows.keys() & timed.keys():
                recent.append((digests[-1].when, rows))
    recent.reverse()
    times = {key: _relative([rows.get(key, []) for _, rows in recent]) for key in timed} if len(recent) > 1 else {}
    trends = list(_trends(latest, times))
    return Summary(latest, digests, [when for when, _ in recent], trends, list(history.damaged.values()))


def news(night: Night) -> list[Entry]:
    """The rows to look at, the most urgent first."""
    entries = (entry for entry in night.entries if entry.finding and entry.finding in TONES)
    return sorted(entries, key=lambda entry: (_ORDER.index(entry.finding), -abs(entry.change or 0)))


def verdict(night: Night) -> tuple[str, Tone]:
    """In one line: what happened, and to which cases."""
    found, tally, status = news(night), night.tally(), night.exit_status
    sentences = ["Interrupted"] if night.interrupted else []
    if night.causes:
        sentences.append(unread(night.bad_files))
    sentences += night.unchecked.splitlines()
    if status == 2 and not night.count(Status.PASSED):
        sentences.append("Nothing ran: every variant was skipped")
    elif status != 1:
        judged = any(entry.change is not None for entry in night.entries)
        sentences.append("Nothing broke or slowed down" if judged else "Nothing broke")
    for finding in dict.fromkeys(entry.finding for entry in found):
        names = list(dict.fromkeys(entry.row.name for entry in found if entry.finding is finding))
        where = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
        sentences.append(f"{tally[finding]} {finding}{'s' * (tally[finding] > 1 and finding in _PLURALS)} ({where})")
    if tally[Finding.TOO_NOISY]:
        sentences.append(f"Noise could hide a loss of 30 % in {tally[Finding.TOO_NOISY]} of the timed rows")
    if tally[Finding.NO_HISTORY]:
        sentences.append(f"Too little history to judge the speed of {tally[Finding.NO_HISTORY]} of the timed rows")
    doubtful = night.interrupted or status or tally[Finding.SUSPECT]
    return ". ".join(sentences) + ".", "bad" if status == 1 else "unsure" if doubtful else "good"


def label(entry: Entry) -> str:
    row = entry.row
    return f"{row.suite} {row.title} {row.form} on {row.backend}"


def _digest(night: Night) -> Digest:
    tally = night.tally()
    counts = night.count(Status.PASSED), night.count(Status.SKIPPED)
    failures, regressions = (sum(tally[finding] for finding in group) for group in (FAILURES, REGRESSIONS))
    when = f"{night.started:%Y-%m-%d %H:%M}"
    return Digest(when, night.machine, night.commit, *verdict(night), *counts, failures, regressions)


def _relative(nights: Sequence[Sequence[Measurement]]) -> list[float | None]:
    """Each night's time against the row's steadiest yardstick, with 1 for the median of the earlier ones."""
    spreads = change.steadiest([each for night in nights for each in night])
    if not spreads:
        return [None] * len(nights)
    yardstick = min(spreads, key=spreads.__getitem__)
    levels = [change.level(night, yardstick) if night else None for night in nights]
    known = [level for level in levels if level is not None]
    usual = statistics.median(known[:-1] or known)
    return [None if level is None else math.exp(level - usual) for level in levels]


def _trends(latest: Night, times: dict[tuple[str, Key], list[float | None]]) -> Iterator[Trend]:
    changed = [entry for entry in news(latest) if entry.change is not None and entry.finding is not Finding.FIXED]
    for entry in changed[:_MOST_ROW_TRENDS]:
        if series := times.get((entry.part.setup, entry.key)):
            yield Trend(label(entry), TONES[entry.finding], series)
    for part in latest.parts:
        if rows := [series for (setup, _), series in times.items() if setup == part.setup]:
            nights = (list(filter(None, night)) for night in zip(*rows, strict=True))
            means = [statistics.geometric_mean(night) if night else None for night in nights]
            yield Trend(f"{part.run.suite} on {part.run.backend}, mean of {len(rows)}", None, means)
