"""The columns of the tables in the nightly page and workbook."""

from __future__ import annotations

import statistics

from augsuite.nightly.history import JudgedRow
from augsuite.nightly.summary import TONES, NightSummary
from augsuite.reports import columns, wording
from augsuite.reports.columns import Column, Number, Tone
from augsuite.results import Row, Status


def _status_tone(row: Row) -> Tone | None:
    return None if row.status is Status.PASSED else wording.tone(row)


def _of_row(*shown: Column[Row]) -> list[Column[JudgedRow]]:
    return [column.of(lambda judged: judged.row) for column in shown]


def _tone(judged: JudgedRow) -> Tone | None:
    return TONES.get(judged.finding)


def _tonight_ms(judged: JudgedRow) -> float | None:
    return statistics.median(each.median_ms for each in judged.measurements) if judged.measurements else None


_FINDING = Column[JudgedRow]("Finding", lambda judged: judged.finding, tone=_tone, menu=True)
_CHANGE = Column[JudgedRow]("Time change", lambda judged: judged.change, Number.CHANGE, tone=_tone)
_REASON = Column[JudgedRow]("Reason", lambda judged: wording.with_command(judged.row), prose=True)
_PLACE: list[Column[JudgedRow]] = [
    Column("Case", lambda judged: judged.row.title),
    Column("Format", lambda judged: judged.row.form),
    Column("Back end", lambda judged: judged.row.backend, menu=True),
    Column("Run", lambda judged: "timing" if judged.in_timed_run else "QA", menu=True, minor=True),
]

(FRAMES,) = _of_row(columns.FRAMES)
NOTABLE_ROWS: list[Column[JudgedRow]] = [
    _FINDING,
    Column("Suite", lambda judged: judged.row.suite, menu=True),
    *_PLACE,
    _CHANGE,
    Column("Limit", lambda judged: judged.limit, Number.SHARE, minor=True),
    Column("Usual ms", lambda judged: judged.usual_ms, Number.MS, minor=True),
    Column("Now ms", _tonight_ms, Number.MS, minor=True),
    Column("Measured", lambda judged: len(judged.measurements) or None, Number.WHOLE, minor=True),
    _REASON,
]
ROWS = [
    *_PLACE,
    *_of_row(Column("Status", wording.result, tone=_status_tone, menu=True)),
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
NIGHTS: list[Column[NightSummary]] = [
    Column("Night", lambda night: night.when),
    Column("Machine", lambda night: night.machine, menu=True, minor=True),
    Column("Commit", lambda night: night.commit, minor=True),
    Column("Passed", lambda night: night.passed, Number.WHOLE),
    Column("Skipped", lambda night: night.skipped, Number.WHOLE, minor=True),
    Column("Failures", lambda n: n.failures, Number.WHOLE, tone=lambda n: "bad" if n.failures else None),
    Column("Regressions", lambda n: n.regressions, Number.WHOLE, tone=lambda n: "bad" if n.regressions else None),
    Column("Verdict", lambda night: night.verdict, prose=True),
]
