"""The workbook of performance QA: results, a chart of the speed-ups, and the machine."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell
from openpyxl.chart import BarChart, Reference
from openpyxl.chart.label import DataLabelList
from openpyxl.chart.marker import DataPoint
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.worksheet import Worksheet

from augsuite.results import FORMAT, Results, Row, Status

_NAVY, _BLUE, _RED, _RULE = "1F3864", "4472C4", "C00000", "D9D9D9"
_GOOD, _BAD, _UNSURE = ("C6EFCE", "006100"), ("FFC7CE", "9C0006"), ("FFEB9C", "7F6000")  # fill, text
_VERDICT_COLOURS = {
    "PASSED": _GOOD,
    "FAILED": _BAD,
    "SKIPPED": _UNSURE,
    "pass": _GOOD,
    "slower": _BAD,
    "undecided": _UNSURE,
    "no baseline": _UNSURE,
}
_LOG_WORDING = ("program", "noun", "case_count")  # of no interest to a reader
_MS = "0.000"
_TIMES = '0.00"x"'


class _Column(NamedTuple):
    heading: str
    value: Callable[[Row], Any]
    number_format: str | None = None
    is_verdict: bool = False


def _short_name(row: Row, api: str = "Tensor") -> str:
    depths = row.depths.replace(">", "_").lower()
    return "_".join(filter(None, [row.name, depths, api, row.input_layout, row.variant]))


def _note(row: Row) -> str:
    difference = f"{row.rival.name} differs: {row.rival.note}" if row.rival and row.rival.note else ""
    return "; ".join(filter(None, ["crashed" if row.status is Status.CRASHED else "", row.reason, difference]))


_COLUMNS = (
    # RPP's four, in its order.
    _Column("BatchPD_Augmentation_Type", lambda row: _short_name(row, row.rival.name) if row.rival else "no baseline"),
    _Column("Performance Speedup (%)", lambda row: row.rival and math.trunc(100 - 100 / row.rival.speedup), "0"),
    _Column("Tensor_Augmentation_Type", _short_name),
    _Column("Test_Result", lambda row: "FAILED" if row.is_bad else str(row.status), is_verdict=True),
    _Column("Speed verdict", lambda row: row.speed_verdict, is_verdict=True),
    _Column("Speed-up", lambda row: row.rival and row.rival.speedup, _TIMES),
    _Column("Median (ms)", lambda row: row.timing and row.timing.median_ms, _MS),
    _Column("Baseline median (ms)", lambda row: row.rival and row.rival.median_ms, _MS),
    _Column("IQR (ms)", lambda row: row.timing and row.timing.iqr_ms, _MS),
    _Column("Min (ms)", lambda row: row.timing and row.timing.min_ms, _MS),
    _Column("Avg (ms)", lambda row: row.timing and row.timing.avg_ms, _MS),
    _Column("Max (ms)", lambda row: row.timing and row.timing.max_ms, _MS),
    _Column("Traffic (GB/s)", lambda row: row.timing and row.timing.bytes_moved / row.timing.median_ms / 1e6, "0.0"),
    _Column("Share of copy speed", lambda row: row.timing and row.timing.copy_share, "0%"),
    _Column("First call (ms)", lambda row: row.timing and row.first_call_ms, "0.0"),
    _Column("Max error", lambda row: row.max_error, "[=0]0;[<0.5]0.0E+00;0"),
    _Column("Notes", _note),
)


def write(results: Results, path: Path) -> None:
    book = Workbook()
    book.remove(book.worksheets[0])
    _results_sheet(book.create_sheet("Sheet1"), results)  # RPP's name for it
    if any(row.rival for row in results.rows):
        _chart_sheet(book.create_sheet("Speed-up"), results)
    _machine_sheet(book.create_sheet("Machine"), results)
    book.save(path)


def _results_sheet(sheet: Worksheet, results: Results) -> None:
    lines = [[column.value(row) for column in _COLUMNS] for row in results.rows]
    cells = _table(sheet, [column.heading for column in _COLUMNS], lines, [c.number_format for c in _COLUMNS])
    for line in cells:
        for column, cell in zip(_COLUMNS, line, strict=True):
            if column.is_verdict and cell.value:
                fill, ink = _VERDICT_COLOURS[str(cell.value)]
                cell.fill, cell.font = PatternFill("solid", start_color=fill), Font(name="Calibri", size=11, color=ink)
                cell.alignment = Alignment(horizontal="center")
    sheet.auto_filter.ref = sheet.dimensions
    passed, failed = results.count(Status.PASSED), results.count(Status.FAILED, Status.CRASHED)
    total = _put(sheet, len(lines) + 2, 4, f"Final Results of Tests: Passed: {passed}, Failed: {failed}")
    total.font = Font(name="Calibri", size=11, bold=True)


def _chart_sheet(sheet: Worksheet, results: Results) -> None:
    rivals = [(f"{row.title} {row.layouts} {row.depths}", row.rival) for row in results.rows if row.rival]
    lines = [[label, rival.name, rival.speedup] for label, rival in rivals]
    _table(sheet, ["Variant", "Baseline", "Speed-up"], lines, [None, None, _TIMES])

    chart = BarChart(barDir="bar", gapWidth=45)
    chart.add_data(Reference(sheet, min_col=3, min_row=1, max_row=len(lines) + 1), titles_from_data=True)
    chart.set_categories(Reference(sheet, min_col=1, min_row=2, max_row=len(lines) + 1))
    chart.title = "Baseline time over ours (above 1x is faster)"
    chart.title.overlay = False  # type: ignore[union-attr]  # the setter made a Title of the text
    chart.legend = None
    chart.width, chart.height = 22, 4 + 0.55 * len(lines)
    chart.x_axis.scaling.orientation = "maxMin"
    chart.y_axis.scaling.min = 0
    chart.y_axis.majorGridlines = None
    # Excel hides an axis unless told not to. The labels on the bars stand in for the one of values.
    chart.x_axis.delete, chart.y_axis.delete = False, True
    bars = chart.series[0]
    bars.graphicalProperties = GraphicalProperties(solidFill=_BLUE)
    bars.dPt = [
        DataPoint(idx=index, spPr=GraphicalProperties(solidFill=_RED))
        for index, (_, rival) in enumerate(rivals)
        if rival.speedup < 1
    ]
    bars.dLbls = DataLabelList(
        showVal=True, showSerName=False, showCatName=False, showLegendKey=False, showPercent=False
    )
    sheet.add_chart(chart, "E2")


def _machine_sheet(sheet: Worksheet, results: Results) -> None:
    machine = dict(results.machine)
    versions = machine.pop("versions")
    run = {name: value for name, value in dataclasses.asdict(results.run).items() if name not in _LOG_WORDING}
    sections = {"Machine": machine, "Versions": versions | {"report format": FORMAT}, "Run": run}
    lines = [
        [section, name.replace("_", " "), str(value) if isinstance(value, bool) else value]
        for section, facts in sections.items()
        for name, value in facts.items()
    ]
    _table(sheet, ["Section", "Item", "Value"], lines, [None] * 3)


def _table(
    sheet: Worksheet, headings: Sequence[str], lines: Sequence[Sequence[Any]], number_formats: Sequence[str | None]
) -> list[list[Cell]]:
    """A frozen heading in row 1 and the lines below it. Returns their cells."""
    cells = [[_put(sheet, y, x, value) for x, value in enumerate(line, 1)] for y, line in enumerate(lines, 2)]
    for x, (heading, number_format) in enumerate(zip(headings, number_formats, strict=True), 1):
        top = _put(sheet, 1, x, heading)
        top.fill = PatternFill("solid", start_color=_NAVY)
        top.font = Font(name="Calibri", size=11, bold=True, color="FFFFFF")
        top.alignment = Alignment(horizontal="center", vertical="center", wrap_text=True)
        column = [line[x - 1] for line in cells]
        for cell in column:
            cell.border = Border(bottom=Side("thin", color=_RULE))
            cell.alignment = Alignment(horizontal="right" if number_format else "left", indent=1)
            cell.number_format = number_format or "General"
        texts = [*heading.split(), *(str(cell.value or "") for cell in column if not number_format)]
        sheet.column_dimensions[get_column_letter(x)].width = min(max(8, *map(len, texts)) + 5, 100)
    sheet.row_dimensions[1].height = 34
    sheet.freeze_panes = "A2"
    sheet.sheet_view.showGridLines = False
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True  # type: ignore[union-attr]  # a new sheet has them
    return cells


def _put(sheet: Worksheet, row: int, column: int, value: Any) -> Cell:
    cell = sheet.cell(row, column)
    assert isinstance(cell, Cell)
    if not isinstance(value, str):
        cell.value = value
    elif value:
        # File names and messages are the user's: neither a control character nor a leading "=" may do anything.
        cell.value = ILLEGAL_CHARACTERS_RE.sub("\ufffd", value.encode(errors="replace").decode())
        cell.data_type = "s"
    return cell
