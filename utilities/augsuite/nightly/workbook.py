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
from augsuite.nightly.summary import Summary, Trend, news
from augsuite.plan.jobs import DECODE
from augsuite.reports import sheets
from augsuite.reports.columns import Column, Number, Tone
from augsuite.text import one_line

_INKS = {"bad": sheets.RED, "good": "2E8540", "unsure": "BF9000", None: sheets.BLUE}
_CHART_ROWS = 16


def write(summary: Summary, path: Path) -> Path:
    book = sheets.new_book()
    _front(sheets.new_sheet(book, "Summary"), summary)
    for suite, rows in summary.suites().items():
        shown = [column for column in columns.ROWS if column is not columns.FRAMES or suite == DECODE]
        sheets.table(sheets.new_sheet(book, suite.title()), shown, rows)
    if summary.trends:
        _trends(book, summary)
    sheets.table(sheets.new_sheet(book, "Nights"), columns.NIGHTS, summary.nights)
    sheets.add_bad_files(book, summary.latest.bad_files)
    sheets.add_facts(book, ("Item", "Value"), list(summary.facts().items()))
    return sheets.save(book, path)


def _front(sheet: Worksheet, summary: Summary) -> None:
    night = summary.nights[0]
    sheets.put(sheet, 1, 1, "Nightly summary").font = sheets.font(18, bold=True, colour=sheets.NAVY)
    sheets.put(sheet, 2, 1, summary.subtitle).font = sheets.font(colour="595959")
    banners: list[tuple[str, Tone]] = [(night.verdict, night.tone)]
    banners += [(f"Passed over: {damage}", "unsure") for damage in summary.damaged]
    for row, (text, tone) in enumerate(banners, 4):
        cell = sheets.put(sheet, row, 1, text)
        sheets.paint(cell, tone, size=13)
        cell.alignment = Alignment(vertical="center", wrap_text=True, indent=1)
        sheet.merge_cells(start_row=row, end_row=row, start_column=1, end_column=len(columns.NEWS))
        sheet.row_dimensions[row].height = 44
    top = 5 + len(banners)
    for x, (count, label, shade) in enumerate(summary.figures(), 1):
        figure, caption = sheets.put(sheet, top, x, count), sheets.put(sheet, top + 1, x, label)
        figure.font = sheets.font(20, bold=True, colour=_INKS[shade] if shade else "000000")
        figure.alignment = caption.alignment = Alignment(horizontal="center")
        sheet.column_dimensions[figure.column_letter].width = 16
    if found := news(summary.latest):
        end = sheets.table(sheet, columns.NEWS, found, top + 3)
        for row in range(top + 4, end):  # the reasons wrap, so that the sheet fits a screen
            reason = sheet.cell(row, len(columns.NEWS))
            reason.alignment = Alignment(wrap_text=True, indent=1)
        sheet.column_dimensions[get_column_letter(len(columns.NEWS))].width = 48


def _trends(book: Workbook, summary: Summary) -> None:
    charts, data = sheets.new_sheet(book, "Trends"), sheets.new_sheet(book, "Trend data")
    charts.page_setup.orientation = "portrait"
    heading = "Time against the yardstick, relative to the usual. Higher is slower."
    sheets.put(charts, 1, 1, heading).font = sheets.font(13, bold=True, colour=sheets.NAVY)

    def column(trend: Trend) -> Column[int]:
        return Column(trend.title, lambda night: (time := trend.times[night]) and time - 1, Number.CHANGE)

    nights = range(len(summary.dates))
    dates = Column[int]("Night", lambda night: summary.dates[night][:10])
    sheets.table(data, [dates, *map(column, summary.trends)], nights)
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
