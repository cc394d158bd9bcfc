"""`performance_results.xlsx`: the rows of a timed run, a chart of the speed-ups, and the machine."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

from openpyxl.chart import BarChart, Reference
from openpyxl.chart.label import DataLabelList
from openpyxl.chart.marker import DataPoint
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.worksheet.worksheet import Worksheet

from augsuite.plan.jobs import DECODE
from augsuite.reports import wording, xlsx_parts
from augsuite.reports.columns import FRAMES, SPEEDUP, Column, Number, Tone
from augsuite.results import Results, Row, Status

_VERDICT_TONES: dict[str, Tone] = {"pass": "good", "slower": "bad", "undecided": "unsure", "no baseline": "unsure"}


def _short_name(row: Row, api: str = "Tensor") -> str:
    depths = row.depths.replace(">", "_").lower()
    return "_".join(filter(None, [row.name, depths, api, row.input_layout, row.variant]))


def _note(row: Row) -> str:
    return "; ".join(filter(None, ["crashed" if row.status is Status.CRASHED else "", wording.note(row)]))


_COLUMNS: Sequence[Column[Row]] = (
    # RPP's four, in its order.
    Column("BatchPD_Augmentation_Type", lambda row: _short_name(row, row.rival.name) if row.rival else "no baseline"),
    Column("Performance Speedup (%)", lambda r: r.rival and math.trunc(100 - 100 / r.rival.speedup), Number.WHOLE),
    Column("Tensor_Augmentation_Type", _short_name),
    Column("Test_Result", lambda row: "FAILED" if row.is_bad else str(row.status), tone=wording.tone),
    Column("Speed verdict", lambda row: row.speed_verdict, tone=lambda row: _VERDICT_TONES.get(row.speed_verdict)),
    SPEEDUP,
    Column("Median (ms)", lambda row: row.timing and row.timing.median_ms, Number.MS),
    Column("Baseline median (ms)", lambda row: row.rival and row.rival.median_ms, Number.MS),
    Column("IQR (ms)", lambda row: row.timing and row.timing.iqr_ms, Number.MS),
    Column("Min (ms)", lambda row: row.timing and row.timing.min_ms, Number.MS),
    Column("Avg (ms)", lambda row: row.timing and row.timing.avg_ms, Number.MS),
    Column("Max (ms)", lambda row: row.timing and row.timing.max_ms, Number.MS),
    Column("Traffic (GB/s)", lambda row: row.timing and row.timing.gb_per_s, Number.TENTHS),
    Column("Share of copy speed", lambda row: row.timing and row.timing.copy_share, Number.SHARE),
    Column("First call (ms)", lambda row: row.timing and row.first_call_ms, Number.TENTHS),
    Column("Max error", lambda row: row.max_error, Number.ERROR),
    Column("Output layout", lambda row: row.output_layout),  # RPP's names do not tell it
    Column("Machine", lambda row: row.machine),
    Column("Notes", _note),
)
_CHART_COLUMNS: Sequence[Column[Row]] = (
    Column("Variant", lambda row: f"{row.title} {row.form}"),
    Column("Baseline", lambda row: row.rival and row.rival.name),
    SPEEDUP,
)


def write(results: Results, path: Path) -> Path:
    book = xlsx_parts.new_book()
    _results_sheet(xlsx_parts.new_sheet(book, "Sheet1"), results)  # RPP's name for it
    if compared := [row for row in results.rows if row.rival]:
        _chart_sheet(xlsx_parts.new_sheet(book, "Speed-up"), compared)
    xlsx_parts.add_bad_files(book, results.bad_files)
    lines = [(section, *fact) for section, named in wording.run_details(results).items() for fact in named.items()]
    xlsx_parts.add_machine_sheet(book, ("Section", "Item", "Value"), lines)
    return xlsx_parts.save(book, path)


def _results_sheet(sheet: Worksheet, results: Results) -> None:
    columns = [*_COLUMNS[:4], FRAMES, *_COLUMNS[4:]] if results.run.suite == DECODE else _COLUMNS
    below = xlsx_parts.table(sheet, columns, results.rows)
    passed, failed = results.count(Status.PASSED), results.count(Status.FAILED, Status.CRASHED)
    total = xlsx_parts.put(sheet, below, 4, f"Final Results of Tests: Passed: {passed}, Failed: {failed}")
    if results.known_failures:
        xlsx_parts.put(sheet, below + 1, 4, f"Known failures among those: {len(results.known_failures)}")
    total.font = xlsx_parts.font(bold=True)


def _chart_sheet(sheet: Worksheet, rows: Sequence[Row]) -> None:
    last = xlsx_parts.table(sheet, _CHART_COLUMNS, rows) - 1

    chart = BarChart(barDir="bar", gapWidth=45)
    chart.add_data(Reference(sheet, min_col=3, min_row=1, max_row=last), titles_from_data=True)
    chart.set_categories(Reference(sheet, min_col=1, min_row=2, max_row=last))
    chart.title = "Baseline time over ours (above 1x is faster)"
    chart.title.overlay = False  # type: ignore[union-attr]  # the setter made a Title of the text
    chart.legend = None
    chart.width, chart.height = 22, 4 + 0.55 * len(rows)
    chart.x_axis.scaling.orientation = "maxMin"
    chart.y_axis.scaling.min = 0
    chart.y_axis.majorGridlines = None
    # Excel hides an axis unless told not to. The labels on the bars stand in for the one of values.
    chart.x_axis.delete, chart.y_axis.delete = False, True
    bars = chart.series[0]
    bars.graphicalProperties = GraphicalProperties(solidFill=xlsx_parts.BLUE)
    bars.dPt = [
        DataPoint(idx=index, spPr=GraphicalProperties(solidFill=xlsx_parts.RED))
        for index, row in enumerate(rows)
        if row.rival and row.rival.speedup < 1
    ]
    bars.dLbls = DataLabelList(
        showVal=True, showSerName=False, showCatName=False, showLegendKey=False, showPercent=False
    )
    sheet.add_chart(chart, "E2")
