"""The columns of the tables in the nightly page and workbook."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from augsuite.nightly.history import JudgedRow
from augsuite.nightly.summary import TONES, HistorySummary, NightSummary
from augsuite.reports import columns, wording
from augsuite.reports.columns import Column, Number, Tone
from augsuite.results import Row, Status


def _status_tone(row: Row) -> Tone | None:
    return None if row.status is Status.PASSED else wording.tone(row)


def _of_row(*shown: Column[Row]) -> list[Column[JudgedRow]]:
    return [column.of(lambda judged: judged.row) for column in shown]


def _tone(judged: JudgedRow) -> Tone | None:
    return TONES.get(judged.finding)


_FINDING = Column[JudgedRow]("Finding", lambda judged: judged.finding, tone=_tone, menu=True)
_CHANGE = Column[JudgedRow]("Time change", lambda judged: judged.change, Number.CHANGE, tone=_tone)
_REASON = Column[JudgedRow]("Reason", lambda judged: wording.with_command(judged.row), prose=True)
_CASE = Column[JudgedRow]("Case", lambda judged: judged.row.title)
_FORMAT = Column[JudgedRow]("Format", lambda judged: judged.row.form)
_BACK_END = Column[JudgedRow]("Back end", lambda judged: judged.row.backend, menu=True)
_RUN = Column[JudgedRow]("Run", lambda judged: "timing" if judged.in_timed_run else "QA", menu=True, minor=True)
(FRAMES,) = _of_row(columns.FRAMES)
_SPEED: list[Column[JudgedRow]] = [
    Column("Limit", lambda judged: judged.limit, Number.SHARE, minor=True),
    Column("Usual ms", lambda judged: judged.usual_ms, Number.MS, minor=True),
    Column("Now ms", lambda judged: judged.median_ms, Number.MS, minor=True),
    Column("Measured", lambda judged: len(judged.measurements) or None, Number.WHOLE, minor=True),
]
BISECT = Column[JudgedRow]("Find the commit", lambda judged: judged.since.bisect if judged.since else "", prose=True)
_COMMITS: list[Column[JudgedRow]] = [
    Column("Last good", lambda judged: good.label if judged.since and (good := judged.since.last_good) else ""),
    Column("First bad", lambda judged: judged.since.first_bad.label if judged.since else ""),
]
_TIMES: list[Column[JudgedRow]] = [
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
]
_NIGHTS: list[Column[NightSummary]] = [
    Column("Machine", lambda night: night.machine, menu=True, minor=True),
    Column("Commit", lambda night: night.commit, minor=True),
    Column("Subject", lambda night: night.tested.subject, prose=True, minor=True),
    Column("Passed", lambda night: night.passed, Number.WHOLE),
    Column("Skipped", lambda night: night.skipped, Number.WHOLE, minor=True),
    Column("Failures", lambda n: n.failures, Number.WHOLE, tone=lambda n: "bad" if n.failures else None),
    Column("Regressions", lambda n: n.regressions, Number.WHOLE, tone=lambda n: "bad" if n.regressions else None),
    Column("Verdict", lambda night: night.verdict, prose=True),
]


class Tables:
    """The tables of one report, which says where a row and a night are found in it."""

    def __init__(
        self, summary: HistorySummary, row_link: Callable[[JudgedRow], str], night_link: Callable[[NightSummary], str]
    ) -> None:
        def when(judged: JudgedRow) -> str | None:
            return began.when if (began := summary.beginning(judged)) else None

        def first_night(judged: JudgedRow) -> str | None:
            return night_link(began.night) if (began := summary.beginning(judged)) and began.night else None

        since, case = Column("Since", when, link=first_night), replace(_CASE, link=row_link)
        suite = Column[JudgedRow]("Suite", lambda judged: judged.row.suite, menu=True)
        status = _of_row(Column("Status", wording.result, tone=_status_tone, menu=True))
        self.findings = [_FINDING, suite, case, _FORMAT, _BACK_END, _CHANGE, _REASON, since, *_COMMITS]
        self.finding_details = [_RUN, *_SPEED]
        self.rows = [case, _FORMAT, _BACK_END, _RUN, *status, _FINDING, since, _CHANGE, *_TIMES, _REASON]
        # On the page the reason comes before the lesser figures, so that it is on the screen.
        first = {column.heading for column in (columns.MEDIAN, columns.FRAMES, columns.SPEEDUP, _REASON)}
        figures = sorted([since, *_TIMES, _REASON], key=lambda column: column.heading not in first)
        self.rows_on_page = [case, _FORMAT, _BACK_END, _RUN, *status, _FINDING, _CHANGE, *figures]
        self.nights = [Column[NightSummary]("Night", lambda night: night.when, link=night_link), *_NIGHTS]
