"""The tables of the workbook and the page."""

from __future__ import annotations

import statistics

from augsuite.nightly.records import Entry
from augsuite.nightly.summary import TONES, Digest
from augsuite.reports import columns
from augsuite.reports.columns import Column, Number, Tone
from augsuite.results import Row, Status

_STATUS_TONES: dict[Status, Tone] = {Status.FAILED: "bad", Status.CRASHED: "bad", Status.SKIPPED: "unsure"}


def _of_row(*shown: Column[Row]) -> list[Column[Entry]]:
    return [column.of(lambda entry: entry.row) for column in shown]


def _tone(entry: Entry) -> Tone | None:
    return TONES.get(entry.finding)


def _tonight_ms(entry: Entry) -> float | None:
    return statistics.median(each.median_ms for each in entry.measurements) if entry.measurements else None


_FINDING = Column[Entry]("Finding", lambda entry: entry.finding, tone=_tone, menu=True)
_CHANGE = Column[Entry]("Time change", lambda entry: entry.change, Number.CHANGE, tone=_tone)
_REASON = Column[Entry]("Reason", lambda entry: entry.row.reason, prose=True)
_PLACE = [
    Column[Entry]("Case", lambda entry: entry.row.title),
    Column[Entry]("Format", lambda entry: entry.row.form),
    Column[Entry]("Back end", lambda entry: entry.row.backend, menu=True),
    Column[Entry]("Run", lambda entry: "timing" if entry.part.run.mode.timed else "QA", menu=True, minor=True),
]

(FRAMES,) = _of_row(columns.FRAMES)
NEWS = [
    _FINDING,
    Column[Entry]("Suite", lambda entry: entry.row.suite, menu=True),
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
    *_of_row(Column("Status", lambda row: row.status, tone=lambda row: _STATUS_TONES.get(row.status), menu=True)),
    _FINDING,
    _CHANGE,
    *_of_row(
        Column("Min ms", lambda row: row.timing and row.timing.min_ms, Number.MS, minor=True),
        Column("Avg ms", lambda row: row.timing and row.timing.avg_ms, Number.MS, minor=True),
        Column("Max ms", lambda row: row.timing and row.timing.max_ms, Number.MS, minor=True),
        columns.MEDIAN,
    ),
    FRAMES,
    *_of_row(
        Column("GB/s", lambda row: row.timing and row.timing.gb_per_s, Number.TENTHS, minor=True),
        Column("Of copy", lambda row: row.timing and row.timing.copy_share, Number.SHARE, minor=True),
        columns.SPEEDUP,
        Column("Baseline", lambda row: row.rival and row.rival.name, minor=True),
    ),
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
