"""`nightly_summary.xlsx`: the verdict and what changed, a sheet for each suite, the trends, the nights, the machine."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from openpyxl import Workbook
from openpyxl.chart import LineChart, Reference
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.worksheet import Worksheet

from augsuite.nightly import columns, line_charts, row_trend_sheet
from augsuite.nightly.history import JudgedRow
from augsuite.nightly.summary import HistorySummary, Trend, notable_rows
from augsuite.plan.jobs import DECODE
from augsuite.reports import xlsx_parts
from augsuite.reports.columns import Column, Number, Tone
from augsuite.results_file import FILE_NAME
from augsuite.text import one_line

_INKS = {"bad": xlsx_parts.RED, "good": "2E8540", "unsure": "BF9000", None: xlsx_parts.BLUE}
_CHART_ROWS = 16
_BANNER_COLUMNS = 10
_PROSE_WIDTH, _MOST_LINES = 56, 12


def write(summary: HistorySummary, path: Path) -> Path:
    suites = summary.suites()
    places = {id(row): f"#'{suite.title()}'!A{y}" for suite, rows in suites.items() for y, row in enumerate(rows, 2)}
    tables = columns.Tables(summary, lambda judged: places[id(judged)], lambda night: f"#Nights!A{night.age + 2}")

    def number(judged: JudgedRow) -> int | None:
        return track.number if (track := summary.tracks.of(judged)) else None

    trend = Column("Trend no.", number, Number.WHOLE, link=lambda _: row_trend_sheet.CHOICE)
    book = xlsx_parts.new_book()
    front = xlsx_parts.new_sheet(book, "Summary")
    for suite, rows in suites.items():
        case, *others = (column for column in tables.rows if column is not columns.FRAMES or suite == DECODE)
        shown = [replace(case, link=lambda _: None), *others[:3], trend, *others[3:]]
        xlsx_parts.table(xlsx_parts.new_sheet(book, suite.title()), shown, rows)
    row_trend_sheet.add(book, summary)
    if summary.trends:
        _trends(book, summary)
    night, *others_of_night = tables.nights
    nights = [replace(night, link=lambda night: night.address(FILE_NAME)), *others_of_night]
    xlsx_parts.table(xlsx_parts.new_sheet(book, "Nights"), nights, summary.nights)
    xlsx_parts.add_bad_files(book, summary.latest.bad_files)
    xlsx_parts.add_machine_sheet(book, ("Item", "Value"), list(summary.machine_details().items()))
    _front(front, summary, [*tables.findings, trend, _picture(summary), columns.BISECT, *tables.finding_details])
    sheets = [sheet for sheet in book.worksheets[1:] if sheet.sheet_state == "visible"]
    for x, sheet in enumerate(sheets, 1):
        xlsx_parts.put_link(front, 3, x, sheet.title, f"#'{sheet.title}'!A1")
        if sheet.freeze_panes == "A2":  # a table, whose first heading is always in sight
            xlsx_parts.link(xlsx_parts.put(sheet, 1, 1, str(sheet["A1"].value)), "#Summary!A1")
            sheet["A1"].font = Font(name="Calibri", size=11, bold=True, color="FFFFFF", underline="single")
            sheet["A1"].hyperlink.tooltip = "Back to the summary"
    return xlsx_parts.save(book, path)


def _picture(summary: HistorySummary) -> Column[JudgedRow]:
    def address(judged: JudgedRow) -> str | None:
        return judged.row.picture and summary.nights[0].address(judged.row.picture)

    return Column("Picture", lambda judged: judged.row.picture and "open", link=address)


def _front(sheet: Worksheet, summary: HistorySummary, shown: Sequence[Column[JudgedRow]]) -> None:
    night = summary.nights[0]
    xlsx_parts.put(sheet, 1, 1, "Nightly summary").font = xlsx_parts.font(18, bold=True, colour=xlsx_parts.NAVY)
    xlsx_parts.put(sheet, 2, 1, summary.subtitle).font = xlsx_parts.font(colour="595959")
    banners: list[tuple[str, Tone]] = [(night.verdict, night.tone)]
    banners += [(f"Passed over: {damage}", "unsure") for damage in summary.damaged]
    banners += [(line, "unsure") for line in summary.latest.known_notes.splitlines()]
    sheet.row_dimensions[3].height = 28
    for row, (text, tone) in enumerate(banners, 4):
        cell = xlsx_parts.put(sheet, row, 1, text)
        xlsx_parts.paint(cell, tone, size=13)
        cell.alignment = Alignment(vertical="center", wrap_text=True, indent=1)
        sheet.merge_cells(start_row=row, end_row=row, start_column=1, end_column=_BANNER_COLUMNS)
        sheet.row_dimensions[row].height = 44
    top = 5 + len(banners)
    for x, (count, label, shade) in enumerate(summary.figures(), 1):
        figure, caption = xlsx_parts.put(sheet, top, x, count), xlsx_parts.put(sheet, top + 1, x, label)
        figure.font = xlsx_parts.font(20, bold=True, colour=_INKS[shade] if shade else "000000")
        figure.alignment = caption.alignment = Alignment(horizontal="center")
        sheet.column_dimensions[figure.column_letter].width = 14
    if found := notable_rows(summary.latest):
        end = xlsx_parts.table(sheet, shown, found, top + 3)
        for x, column in enumerate(shown, 1):
            if column.prose:  # it wraps, so that it is on the screen
                sheet.column_dimensions[get_column_letter(x)].width = _PROSE_WIDTH
            across = "right" if column.number else "left"
            for y in range(top + 4, end):
                sheet.cell(y, x).alignment = Alignment(across, "top", wrap_text=column.prose, indent=1)
        for y, judged in enumerate(found, top + 4):  # LibreOffice does not fit a line's height to its text
            longest = max(len(str(column.value(judged) or "")) for column in shown if column.prose)
            sheet.row_dimensions[y].height = 15 * min(1 + longest // (_PROSE_WIDTH - 8), _MOST_LINES) + 3
        sheet.print_area = f"A1:{get_column_letter(shown.index(columns.BISECT) + 1)}{end}"


def _trends(book: Workbook, summary: HistorySummary) -> None:
    charts, data = xlsx_parts.new_sheet(book, "Trends"), xlsx_parts.new_sheet(book, "Trend data")
    charts.page_setup.orientation = "portrait"
    heading = "Time against the yardstick, relative to the usual. Higher is slower."
    xlsx_parts.put(charts, 1, 1, heading).font = xlsx_parts.font(13, bold=True, colour=xlsx_parts.NAVY)

    xlsx_parts.put_link(charts, 2, 1, "Summary", "#Summary!A1")

    def column(trend: Trend) -> Column[int]:
        return Column(trend.title, lambda night: (time := trend.times[night]) and time - 1, Number.CHANGE)

    nights = range(len(summary.dates))
    dates = Column[int]("Night", lambda night: summary.dates[night][:10])
    xlsx_parts.table(data, [dates, *map(column, summary.trends)], nights)
    data.row_dimensions[1].height = 64
    for index, trend in enumerate(summary.trends):
        chart = _chart(trend, Reference(data, index + 2, 1, index + 2, len(nights) + 1))
        chart.set_categories(Reference(data, 1, 2, 1, len(nights) + 1))
        charts.add_chart(chart, f"{'AJ'[index % 2]}{3 + index // 2 * _CHART_ROWS}")


def _chart(trend: Trend, values: Reference) -> LineChart:
    chart = line_charts.make(one_line(trend.title), values, _INKS[trend.tone], Number.CHANGE.in_sheet)
    changes = [time - 1 for time in trend.times if time]
    # Never less than this, so that noise looks small.
    chart.y_axis.scaling.min = math.floor(min([-0.2, *changes]) * 10) / 10
    chart.y_axis.scaling.max = math.ceil(max([0.2, *changes]) * 10) / 10
    return chart
