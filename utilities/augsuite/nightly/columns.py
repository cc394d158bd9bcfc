"""The tables of the workbook and the page."""

from __future__ import annotations

from collections.abc import Callable

from augsuite.nightly.records import Entry, Figures
from augsuite.nightly.summary import TONES, Digest, form
from augsuite.reports.columns import Column, Number, Tone
from augsuite.results import Status

_STATUS_TONES: dict[Status, Tone] = {Status.FAILED: "bad", Status.CRASHED: "bad", Status.SKIPPED: "unsure"}


def _figure(read: Callable[[Figures], str | float | None]) -> Callable[[Entry], str | float | None]:
    return lambda entry: read(entry.figures) if entry.figures else None


def _tone(entry: Entry) -> Tone | None:
    return TONES.get(entry.finding)


def _tonight_ms(entry: Entry) -> float | None:
    times = sorted(each.median_ms for each in entry.measurements)
    return times[len(times) // 2] if times else None


_FINDING = Column[Entry]("Finding", lambda entry: entry.finding, tone=_tone, menu=True)
_CHANGE = Column[Entry]("Time change", lambda entry: entry.change, Number.CHANGE, tone=_tone)
_REASON = Column[Entry]("Reason", lambda entry: entry.reason, prose=True)
_PLACE = [
    Column[Entry]("Case", lambda entry: entry.title),
    Column[Entry]("Format", form),
    Column[Entry]("Back end", lambda entry: entry.part.backend, menu=True),
    Column[Entry]("Run", lambda entry: "timing" if entry.part.timed else "QA", menu=True, minor=True),
]

FRAMES = Column[Entry]("Frames/s", _figure(lambda figures: figures.frames_per_s), Number.WHOLE)
NEWS = [
    _FINDING,
    Column[Entry]("Suite", lambda entry: entry.part.suite, menu=True),
    *_PLACE,
    _CHANGE,
    Column[Entry]("Limit", lambda entry: entry.limit, Number.SHARE, minor=True),
    Column[Entry]("Usual ms", lambda entry: entry.usual_ms, Number.MS, minor=True),
    Column[Entry]("Now ms", _tonight_ms, Number.MS, minor=True),
    Column[Entry]("Measured", lambda entry: len(entry.measurements) or None, Number.WHOLE, minor=True),
    _REASON,
]
ROWS = [
    *_PLACE,
    Column[Entry]("Status", lambda entry: entry.status, tone=lambda entry: _STATUS_TONES.get(entry.status), menu=True),
    _FINDING,
    _CHANGE,
    Column("Min ms", _figure(lambda figures: figures.min_ms), Number.MS, minor=True),
    Column("Avg ms", _figure(lambda figures: figures.avg_ms), Number.MS, minor=True),
    Column("Max ms", _figure(lambda figures: figures.max_ms), Number.MS, minor=True),
    Column("Median ms", _figure(lambda figures: figures.median_ms), Number.MS),
    FRAMES,
    Column("GB/s", _figure(lambda figures: figures.gb_per_s), Number.TENTHS, minor=True),
    Column("Of copy", _figure(lambda figures: figures.copy_share), Number.SHARE, minor=True),
    Column("Speed-up", _figure(lambda figures: figures.speedup), Number.RATIO, bar="ratio"),
    Column("Baseline", _figure(lambda figures: figures.baseline), minor=True),
    _REASON,
]
NIGHTS = [
    Column[Digest]("Night", lambda night: night.when),
    Column[Digest]("Machine", lambda night: night.machine, menu=True, minor=True),
    Column[Digest]("Commit", lambda night: night.commit, minor=True),
    Column[Digest]("Passed", lambda night: night.passed, Number.WHOLE),
    Column[Digest]("Skipped", lambda night: night.skipped, Number.WHOLE, minor=True),
    Column[Digest]("Failures", lambda n: n.failures, Number.WHOLE, tone=lambda n: "bad" if n.failures else None),
    Column[Digest](
        "Regressions", lambda n: n.regressions, Number.WHOLE, tone=lambda n: "bad" if n.regressions else None
    ),
    Column[Digest]("Verdict", lambda night: night.verdict, prose=True),
]
