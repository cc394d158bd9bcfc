"""`nightly_summary.xlsx`: the verdict and what changed, a sheet for each suite, the trends, the nights, the machine."""

from __future__ import annotations

import math
from pathlib import Path

from openpyxl import Workbook
from openpyxl.chart import LineChart, Reference
from openpyxl.chart.axis import ChartLines
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.chart.text import RichText
from openpyxl.drawing.line import LineProperties
from openpyxl.drawing.text import CharacterProperties, Paragraph, ParagraphProperties, RichTextProperties
from openpyxl.styles import Alignment
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.worksheet import Worksheet

from augsuite.nightly import columns
from augsuite.nightly.summary import HistorySummary, Trend, notable_rows
from augsuite.plan.jobs import DECODE
from augsuite.reports import xlsx_parts
from augsuite.reports.columns import Column, Number, Tone
from augsuite.text import one_line

_INKS = {"bad": xlsx_parts.RED, "good": "2E8540", "unsure": "BF9000", None: xlsx_parts.BLUE}
_CHART_ROWS = 16


def write(summary: HistorySummary, path: Path) -> Path:
    book = xlsx_parts.new_book()
    _front(xlsx_parts.new_sheet(book, "Summary"), summary)
    for suite, rows in summary.suites().items():
        shown = [column for column in columns.ROWS if column is not columns.FRAMES or suite == DECODE]
        xlsx_parts.table(xlsx_parts.new_sheet(book, suite.title()), shown, rows)
    if summary.trends:
        _trends(book, summary)
    xlsx_parts.table(xlsx_parts.new_sheet(book, "Nights"), columns.NIGHTS, summary.nights)
    xlsx_parts.add_bad_files(book, summary.latest.bad_files)
    xlsx_parts.add_machine_sheet(book, ("Item", "Value"), list(summary.machine_details().items()))
    return xlsx_parts.save(book, path)


def _front(sheet: Worksheet, summary: HistorySummary) -> None:
    night = summary.nights[0]
    xlsx_parts.put(sheet, 1, 1, "Nightly summary").font = xlsx_parts.font(18, bold=True, colour=xlsx_parts.NAVY)
    xlsx_parts.put(sheet, 2, 1, summary.subtitle).font = xlsx_parts.font(colour="595959")
    banners: list[tuple[str, Tone]] = [(night.verdict, night.tone)]
    banners += [(f"Passed over: {damage}", "unsure") for damage in summary.damaged]
    banners += [(line, "unsure") for line in summary.latest.known_notes.splitlines()]
    for row, (text, tone) in enumerate(banners, 4):
        cell = xlsx_parts.put(sheet, row, 1, text)
        xlsx_parts.paint(cell, tone, size=13)
        cell.alignment = Alignment(vertical="center", wrap_text=True, indent=1)
        sheet.merge_cells(start_row=row, end_row=row, start_column=1, end_column=len(columns.NOTABLE_ROWS))
        sheet.row_dimensions[row].height = 44
    top = 5 + len(banners)
    for x, (count, label, shade) in enumerate(summary.figures(), 1):
        figure, caption = xlsx_parts.put(sheet, top, x, count), xlsx_parts.put(sheet, top + 1, x, label)
        figure.font = xlsx_parts.font(20, bold=True, colour=_INKS[shade] if shade else "000000")
        figure.alignment = caption.alignment = Alignment(horizontal="center")
        sheet.column_dimensions[figure.column_letter].width = 16
    if found := notable_rows(summary.latest):
        end = xlsx_parts.table(sheet, columns.NOTABLE_ROWS, found, top + 3)
        for row in range(top + 4, end):  # the reasons wrap, so that the sheet fits a screen
            reason = sheet.cell(row, len(columns.NOTABLE_ROWS))
            reason.alignment = Alignment(wrap_text=True, indent=1)
        sheet.column_dimensions[get_column_letter(len(columns.NOTABLE_ROWS))].width = 48


def _trends(book: Workbook, summary: HistorySummary) -> None:
    charts, data = xlsx_parts.new_sheet(book, "Trends"), xlsx_parts.new_sheet(book, "Trend data")
    charts.page_setup.orientation = "portrait"
    heading = "Time against the yardstick, relative to the usual. Higher is slower."
    xlsx_parts.put(charts, 1, 1, heading).font = xlsx_parts.font(13, bold=True, colour=xlsx_parts.NAVY)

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
    chart = LineChart()
    chart.add_data(values, titles_from_data=True)
    chart.title, chart.legend, chart.width, chart.height = one_line(trend.title), None, 16, 7.6
    chart.title.overlay = False  # type: ignore[union-attr]  # the text has become a Title
    chart.title.tx.rich.p[0].pPr = _lettering(1100)  # type: ignore[union-attr]
    (series,) = chart.series
    series.smooth, ink = False, _INKS[trend.tone]
    series.graphicalProperties = GraphicalProperties(ln=LineProperties(solidFill=ink, w=19050))
    series.marker.symbol, series.marker.size = "circle", 4
    series.marker.graphicalProperties = GraphicalProperties(solidFill=ink, ln=LineProperties(solidFill=ink))
    changes = [time - 1 for time in trend.times if time]
    across, up = chart.x_axis, chart.y_axis
    # Never less than this, so that noise looks small.
    up.scaling.min, up.scaling.max = (
        math.floor(min([-0.2, *changes]) * 10) / 10,
        math.ceil(max([0.2, *changes]) * 10) / 10,
    )
    up.majorGridlines = ChartLines(GraphicalProperties(ln=LineProperties(solidFill="E5E5E5")))
    up.number_format = Number.CHANGE.in_sheet
    across.delete = up.delete = False
    across.tickLblPos = "low"
    across.txPr = RichText(RichTextProperties(rot=-30 * 60000), p=[Paragraph(pPr=_lettering(800))])
    return chart


def _lettering(hundredths_of_points: int) -> ParagraphProperties:
    return ParagraphProperties(defRPr=CharacterProperties(sz=hundredths_of_points))
