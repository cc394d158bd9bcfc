"""Works out the verdict, the notable rows and the trends that the page, the workbook and the terminal show."""

from __future__ import annotations

import collections
import datetime
import functools
import itertools
import statistics
import urllib.parse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from augsuite.errors import UsageError
from augsuite.nightly.history import ACCEPTABLE, FAILURES, REGRESSIONS, Finding, History, JudgedRow, Night, when
from augsuite.nightly.tracks import Track, Tracks
from augsuite.reports.columns import Tone
from augsuite.reports.wording import bad_file_count, some_of
from augsuite.results import Status, grouped
from augsuite.source import Source

_TREND_NIGHTS = 90
_MOST_ROW_TRENDS = 6
_MOST_FOREMOST = 12
_ORDER = list(Finding)
_PLURALS = {Finding.NEW_FAILURE, Finding.REGRESSION, Finding.SUSPECT, Finding.IMPROVEMENT, Finding.KNOWN_FAILURE}
TONES: dict[Finding, Tone] = {
    **dict.fromkeys(FAILURES + ACCEPTABLE, "bad"),
    **dict.fromkeys((Finding.SUSPECT, Finding.ACCEPTED, Finding.KNOWN_FAILURE), "unsure"),
    **dict.fromkeys((Finding.IMPROVEMENT, Finding.FIXED), "good"),
}


class NightSummary(NamedTuple):
    """A line in the list of nights, and what is shown when it is opened."""

    age: int  # 0 for the latest
    folder: Path
    started: datetime.datetime
    machine: str
    tested: Source
    verdict: str
    tone: Tone
    passed: int
    skipped: int
    failures: int
    regressions: int
    foremost: list[JudgedRow]  # of its notable rows
    notable: int

    @property
    def when(self) -> str:
        return when(self.started)

    @property
    def commit(self) -> str:
        return self.tested.label

    def cause(self, reason: str) -> str:
        """Cut from a reason the path of its picture, with which one cause is a new text on every night."""
        before, see, after = reason.rpartition("; see ")
        return before if see and self.folder.name in after else reason

    def address(self, file: str) -> str:
        """Return the address of one of the night's files, for a report in the history's folder."""
        return urllib.parse.quote(f"nights/{self.folder.name}/{file}", errors="backslashreplace")


class Beginning(NamedTuple):
    """Since when a row has had its trouble."""

    when: str
    night: NightSummary | None  # None if it has been deleted


@dataclass(frozen=True)
class Trend:
    title: str
    tone: Tone | None
    times: list[float | None]  # relative to the usual, for each of the summary's dates
    track: Track | None = None  # None for a mean


@dataclass(frozen=True)
class HistorySummary:
    latest: Night
    nights: list[NightSummary]  # newest first
    dates: list[str]  # oldest first
    trends: list[Trend]
    damaged: list[str]
    tracks: Tracks

    @property
    def subtitle(self) -> str:
        night = self.nights[0]
        details = night.when, night.machine, night.tested.words
        return " \N{MIDDLE DOT} ".join(filter(None, details))

    def beginning(self, judged: JudgedRow, age: int = 0) -> Beginning | None:
        """Date a trouble of the night of that age."""
        if since := judged.since:
            return Beginning(when(since.night), self._by_start.get(since.night))
        track = self.tracks.of(judged) if age < self.tracks.nights else None
        first = track.first_night(age) if track else None
        return None if first is None else Beginning(self.nights[first].when, self.nights[first])

    @functools.cached_property
    def _by_start(self) -> dict[datetime.datetime, NightSummary]:
        return {night.started: night for night in self.nights}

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
        facts = {"machine": self.latest.machine, "under test": suite_runs[0].run.impl}
        facts |= {"its code": code} if (code := self.latest.tested.words) else {}
        facts |= {"augsuite commit" if name == "commit" else name: value for name, value in machine.items()}
        facts |= versions if isinstance(versions, dict) else {}
        for run in (suite_run.run for suite_run in suite_runs if suite_run.run.mode.timed):
            facts[f"{run.suite} on {run.backend}"] = (
                f"{run.num_runs} rounds, {run.threads} threads, batches of {run.batch_size} from {run.inputs}"
            )
        return {name.replace("_", " "): str(value) for name, value in facts.items()}


def summarize(history: History) -> HistorySummary:
    nights = history.nights_with_folders()
    if (first := next(nights, None)) is None:
        raise UsageError("; ".join([f"{history.folder} holds no night to report on", *history.damaged.values()]))
    latest = first[1]
    summaries, tracks = [], Tracks(latest.rows, TONES)
    for age, (folder, night) in enumerate(itertools.chain([first], nights)):
        summaries.append(_night_summary(age, folder, night))
        tracks.add(night)
    tracks.settle()
    ages = sorted({age for track in tracks.each for age in track.relative})[:_TREND_NIGHTS][::-1]
    trends = list(_trends(latest, tracks, ages)) if len(ages) > 1 else []
    dates = [summaries[age].when for age in ages]
    return HistorySummary(latest, summaries, dates, trends, list(history.damaged.values()), tracks)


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


def track_label(track: Track) -> str:
    return f"{label(track.latest)}, {'timing' if track.latest.in_timed_run else 'QA'}"


def _night_summary(age: int, folder: Path, night: Night) -> NightSummary:
    found = notable_rows(night)
    statuses = collections.Counter(judged.row.status for judged in night.rows)
    failures, regressions = (sum(judged.finding in group for judged in found) for group in (FAILURES, REGRESSIONS))
    counts = statuses[Status.PASSED], statuses[Status.SKIPPED], failures, regressions
    about = age, folder, night.started, night.machine, night.tested
    return NightSummary(*about, *verdict(night), *counts, _foremost(found), len(found))


def _foremost(found: Sequence[JudgedRow]) -> list[JudgedRow]:
    """One fault fails many variants of its case. Each case has its turn, so that it does not crowd out the others."""
    cases = grouped(range(len(found)), lambda place: (found[place].finding, found[place].row.name)).values()
    turns = sorted((turn, place) for places in cases for turn, place in enumerate(places))
    return [found[place] for place in sorted(place for _, place in turns[:_MOST_FOREMOST])]


def _trends(latest: Night, tracks: Tracks, ages: Sequence[int]) -> Iterator[Trend]:
    changed = [each for each in notable_rows(latest) if each.change is not None and each.finding is not Finding.FIXED]
    for judged in changed[:_MOST_ROW_TRENDS]:
        if (track := tracks.of(judged)) and track.relative:
            yield Trend(label(judged), TONES[judged.finding], list(map(track.relative.get, ages)), track)
    for suite_run in latest.suite_runs:
        if rows := [each.relative for each in tracks.each if each.relative and each.latest.suite_run is suite_run]:
            nights = ([row[age] for row in rows if age in row] for age in ages)
            means = [statistics.geometric_mean(night) if night else None for night in nights]
            yield Trend(f"{suite_run.run.suite} on {suite_run.run.backend}, mean of {len(rows)}", None, means)
