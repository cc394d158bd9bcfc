"""Works out the verdict, the notable rows and the trends that the page, the workbook and the terminal show."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from augsuite.errors import UsageError
from augsuite.nightly.findings import log_level, steadiest_yardsticks
from augsuite.nightly.history import (
    ACCEPTABLE,
    FAILURES,
    REGRESSIONS,
    Finding,
    History,
    JudgedRow,
    Measurement,
    Night,
    RowKey,
)
from augsuite.reports.columns import Tone
from augsuite.reports.wording import bad_file_count, some_of
from augsuite.results import Status, grouped

_TREND_NIGHTS = 90
_MOST_ROW_TRENDS = 6
_ORDER = list(Finding)
_PLURALS = {Finding.NEW_FAILURE, Finding.REGRESSION, Finding.SUSPECT, Finding.IMPROVEMENT, Finding.KNOWN_FAILURE}
TONES: dict[Finding, Tone] = {
    **dict.fromkeys(FAILURES + ACCEPTABLE, "bad"),
    **dict.fromkeys((Finding.SUSPECT, Finding.ACCEPTED, Finding.KNOWN_FAILURE), "unsure"),
    **dict.fromkeys((Finding.IMPROVEMENT, Finding.FIXED), "good"),
}


class NightSummary(NamedTuple):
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
class HistorySummary:
    latest: Night
    nights: list[NightSummary]  # newest first
    dates: list[str]  # oldest first
    trends: list[Trend]
    damaged: list[str]

    @property
    def subtitle(self) -> str:
        night = self.nights[0]
        details = night.when, night.machine, night.commit and f"commit {night.commit}"
        return " \N{MIDDLE DOT} ".join(filter(None, details))

    def figures(self) -> list[tuple[int, str, Tone | None]]:
        night, findings = self.nights[0], self.latest.count_findings()
        each: list[tuple[int, str, Tone | None]] = [
            (night.failures, "failed", "bad"),
            (night.regressions, "slower", "bad"),
            (findings[Finding.IMPROVEMENT], "faster", "good"),
            (night.passed, "passed", None),
            (night.skipped, "skipped", None),
        ]
        if known := findings[Finding.KNOWN_FAILURE]:
            each.append((known, "known failures", "unsure"))
        return [(count, label, tone if count else None) for count, label, tone in each]

    def suites(self) -> dict[str, list[JudgedRow]]:
        """Group the latest rows by suite, the timed ones first."""
        rows = sorted(self.latest.rows, key=lambda judged: not judged.in_timed_run)
        return grouped(rows, lambda judged: judged.row.suite)

    def machine_details(self) -> dict[str, str]:
        suite_runs = self.latest.suite_runs
        machine = {name: value for each in suite_runs for name, value in each.machine.items() if value is not None}
        versions = machine.pop("versions", {})
        facts = {"machine": self.latest.machine, "under test": suite_runs[0].run.impl} | machine
        facts |= versions if isinstance(versions, dict) else {}
        for run in (suite_run.run for suite_run in suite_runs if suite_run.run.mode.timed):
            facts[f"{run.suite} on {run.backend}"] = (
                f"{run.num_runs} rounds, {run.threads} threads, batches of {run.batch_size} from {run.inputs}"
            )
        return {name.replace("_", " "): str(value) for name, value in facts.items()}


def summarize(history: History) -> HistorySummary:
    nights = history.nights()
    latest = next(nights, None)
    if latest is None:
        raise UsageError("; ".join([f"{history.folder} holds no night to report on", *history.damaged.values()]))
    summaries: list[NightSummary] = []
    timed = [judged.key for judged in latest.rows if judged.measurements]
    recent: list[tuple[str, dict[RowKey, list[Measurement]]]] = []
    for night in itertools.chain([latest], nights):
        summaries.append(_night_summary(night))
        if len(recent) < _TREND_NIGHTS:
            rows = {judged.key: judged.measurements for judged in night.rows if judged.measurements}
            if not rows.keys().isdisjoint(timed):
                recent.append((summaries[-1].when, rows))
    recent.reverse()
    times = {key: _relative([rows.get(key, []) for _, rows in recent]) for key in timed} if len(recent) > 1 else {}
    trends = list(_trends(latest, times))
    return HistorySummary(latest, summaries, [when for when, _ in recent], trends, list(history.damaged.values()))


def notable_rows(night: Night) -> list[JudgedRow]:
    """Return the rows to look at, the most urgent first."""
    judged_rows = (judged for judged in night.rows if judged.finding and judged.finding in TONES)
    return sorted(judged_rows, key=lambda judged: (_ORDER.index(judged.finding), -abs(judged.change or 0)))


def verdict(night: Night) -> tuple[str, Tone]:
    """Say in one line what happened, and to which cases."""
    found, findings, status = notable_rows(night), night.count_findings(), night.exit_status
    sentences = ["Interrupted"] if night.interrupted else []
    if night.causes:
        sentences.append(bad_file_count(night.bad_files))
    sentences += night.unchecked.splitlines()
    if status == 2 and night.count(Status.SKIPPED) == len(night.rows):
        sentences.append("Nothing ran: every variant was skipped")
    elif status != 1:
        speed_judged = any(judged.change is not None for judged in night.rows)
        sentences.append("Nothing broke or slowed down" if speed_judged else "Nothing broke")
    for finding in dict.fromkeys(judged.finding for judged in found):
        names = list(dict.fromkeys(judged.row.name for judged in found if judged.finding is finding))
        plural = "s" * (findings[finding] > 1 and finding in _PLURALS)
        sentences.append(f"{findings[finding]} {finding}{plural} ({some_of(names[:3], len(names))})")
    if findings[Finding.TOO_NOISY]:
        sentences.append(f"Noise could hide a loss of 30 % in {findings[Finding.TOO_NOISY]} of the timed rows")
    if findings[Finding.NO_HISTORY]:
        sentences.append(f"Too little history to judge the speed of {findings[Finding.NO_HISTORY]} of the timed rows")
    doubtful = night.interrupted or status or findings[Finding.SUSPECT]
    return ". ".join(sentences) + ".", "bad" if status == 1 else "unsure" if doubtful else "good"


def label(judged: JudgedRow) -> str:
    row = judged.row
    return f"{row.suite} {row.title} {row.form} on {row.backend}"


def _night_summary(night: Night) -> NightSummary:
    findings = night.count_findings()
    counts = night.count(Status.PASSED), night.count(Status.SKIPPED)
    failures, regressions = (sum(findings[finding] for finding in group) for group in (FAILURES, REGRESSIONS))
    when = f"{night.started:%Y-%m-%d %H:%M}"
    return NightSummary(when, night.machine, night.commit, *verdict(night), *counts, failures, regressions)


def _relative(nights: Sequence[Sequence[Measurement]]) -> list[float | None]:
    """Return each night's time against the row's steadiest yardstick, with 1 for the median of the earlier ones."""
    spreads = steadiest_yardsticks([each for night in nights for each in night])
    if not spreads:
        return [None] * len(nights)
    yardstick = min(spreads, key=spreads.__getitem__)
    levels = [log_level(night, yardstick) if night else None for night in nights]
    known = [level for level in levels if level is not None]
    usual = statistics.median(known[:-1] or known)
    return [None if level is None else math.exp(level - usual) for level in levels]


def _trends(latest: Night, times: dict[RowKey, list[float | None]]) -> Iterator[Trend]:
    changed = [each for each in notable_rows(latest) if each.change is not None and each.finding is not Finding.FIXED]
    for judged in changed[:_MOST_ROW_TRENDS]:
        if series := times.get(judged.key):
            yield Trend(label(judged), TONES[judged.finding], series)
    for suite_run in latest.suite_runs:
        if rows := [series for (setup, _), series in times.items() if setup == suite_run.setup]:
            nights = (list(filter(None, night)) for night in zip(*rows, strict=True))
            means = [statistics.geometric_mean(night) if night else None for night in nights]
            yield Trend(f"{suite_run.run.suite} on {suite_run.run.backend}, mean of {len(rows)}", None, means)
