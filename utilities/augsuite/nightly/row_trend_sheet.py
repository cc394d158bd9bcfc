"""The sheet on which the reader chooses a row and gets its history, by formulas that Excel and LibreOffice share.

A cell for each row, night and measure would be a million in a year. So a hidden sheet has one text for each row and
measure, with six digits a night, and the formulas unpack the chosen row. No formula holds a user's text.
"""

from __future__ import annotations

from collections.abc import Mapping

from openpyxl import Workbook
from openpyxl.chart import Reference
from openpyxl.formatting.rule import Rule
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from augsuite.nightly import line_charts
from augsuite.nightly.summary import HistorySummary, NightSummary, notable_rows, track_label
from augsuite.nightly.tracks import STATES
from augsuite.reports import xlsx_parts
from augsuite.reports.columns import Column, Number
from augsuite.text import one_line

_TITLE, _DATA = "Row trend", "Row data"
CHOICE = f"#'{_TITLE}'!B2"
_TOP = 22  # the table's headings, under the charts
_DIGITS = 6  # four of the number and two of its power of ten, with no decimal sign for a locale to misread
_BIAS = 50
_MEASURES = (  # the column of the packed text, that of the table, the heading, the chart's title and the format
    ("C", "D", "Median ms", "Median ms. Lower is faster", Number.MS),
    ("D", "E", "Speed-up", "Speed-up over the baseline", Number.RATIO),
    ("E", "F", "Against usual", "Time against the yardstick. 100% is usual", Number.SHARE),
)


def add(book: Workbook, summary: HistorySummary) -> None:
    sheet, data = xlsx_parts.new_sheet(book, _TITLE), xlsx_parts.new_sheet(book, _DATA)
    data.sheet_state = "hidden"
    tracks, nights = summary.tracks.each, summary.nights[: summary.tracks.nights]
    for track in tracks:
        series = (_packed(each) for each in (track.ms, track.speedup, track.relative))
        texts = f"{track.number} {one_line(track_label(track))}", track.states(len(nights)), *series, track.baseline
        for x, text in enumerate(texts, 1):
            if text:
                xlsx_parts.put(data, track.number, x, text)
    for y, state in enumerate(STATES.items(), 1):
        for x, text in enumerate(state, 8):
            xlsx_parts.put(data, y, x, text)

    notable = list(filter(None, map(summary.tracks.of, notable_rows(summary.latest))))
    first = next((track for track in [*notable, *tracks] if track.ms), (notable or tracks)[0])
    _chooser(sheet, str(data.cell(first.number, 1).value), len(tracks))
    # J1 is the number that starts the choice, or 0; K1 to K6 are that row's texts.
    number = f"""VALUE(LEFT('{_TITLE}'!B2,FIND(" ",'{_TITLE}'!B2&" ")-1))"""
    data["J1"] = f"=IFERROR(IF(AND({number}>=1,{number}<={len(tracks)}),INT({number}),0),0)"
    for column in "ABCDEF":
        data[f"K{ord(column) - ord('A') + 1}"] = f'=IF(J1=0,"",INDEX({column}1:{column}{len(tracks)},J1)&"")'
    baseline = f"""IF({_chosen("F")}="","",", against "&{_chosen("F")})"""
    sheet["B3"] = f"""=IF('{_DATA}'!J1=0,"There is no row of that number.",{_chosen("A")}&{baseline})"""
    _table(sheet, nights)
    _charts(sheet, data, nights)


def _packed(values: Mapping[int, float]) -> str:
    def digits(value: float | None) -> str:
        if value is None or not 1e-40 < value < 1e40:
            return "0" * _DIGITS
        text = f"{value:.3e}"
        return f"{text[0]}{text[2:5]}{int(text[6:]) - 3 + _BIAS:02}"

    return "".join(digits(values.get(age)) for age in range(max(values, default=-1) + 1))


def _chosen(column: str) -> str:
    return f"'{_DATA}'!$K${ord(column) - ord('A') + 1}"


def _chooser(sheet: Worksheet, first: str, count: int) -> None:
    heading = "Choose a row from the list, or type its Trend no. Red bands are the nights on which it failed."
    xlsx_parts.put_link(sheet, 1, 1, "Summary", "#Summary!A1")
    xlsx_parts.put(sheet, 1, 2, heading).font = xlsx_parts.font(colour="595959")
    xlsx_parts.put(sheet, 2, 1, "Row").alignment = Alignment(horizontal="center", vertical="center")
    choice = xlsx_parts.put(sheet, 2, 2, first)
    xlsx_parts.paint(choice, "unsure", size=13)
    choice.alignment = Alignment(horizontal="left", vertical="center")
    sheet.merge_cells("B2:G2")
    sheet.row_dimensions[2].height = 26
    menu = DataValidation("list", formula1=f"'{_DATA}'!$A$1:$A${count}", showErrorMessage=False)
    menu.add("B2")
    sheet.add_data_validation(menu)


def _table(sheet: Worksheet, nights: list[NightSummary]) -> None:
    columns: list[Column[NightSummary]] = [
        Column("Night", lambda night: night.when, link=lambda night: f"#Nights!A{night.age + 2}"),
        Column("Commit", lambda night: night.commit),
        Column("Status", lambda _: None),
        *(Column[NightSummary](heading, lambda _: None, number) for _, _, heading, _, number in _MEASURES),
        Column("Subject", lambda night: night.tested.subject),
    ]
    end = xlsx_parts.table(sheet, columns, nights, _TOP)
    for column, width in zip("ABCDEFG", (21, 21, 16, 13, 13, 14, 44), strict=True):  # each chart spans 71
        sheet.column_dimensions[column].width = width
    for y, night in enumerate(nights, _TOP + 1):
        place = f"""FIND(MID({_chosen("B")}&REPT("-",{len(nights)}),{night.age + 1},1),"{"".join(STATES)}")"""
        sheet[f"C{y}"] = f"=INDEX('{_DATA}'!$I$1:$I${len(STATES)},{place})"
        for packed, column, *_ in _MEASURES:
            start = night.age * _DIGITS + 1
            figures, power = (f"VALUE(MID({_chosen(packed)},{at},{size}))" for at, size in ((start, 4), (start + 4, 2)))
            sheet[f"{column}{y}"] = f'=IFERROR(IF({figures}=0,"",{figures}*10^({power}-{_BIAS})),"")'
    red = DifferentialStyle(font=Font(color="9C0006"), fill=PatternFill(bgColor="FFC7CE"))
    failing = Rule("expression", formula=[_is_failing(f"$C{_TOP + 1}")], dxf=red)
    sheet.conditional_formatting.add(f"C{_TOP + 1}:F{end - 1}", failing)


def _is_failing(cell: str) -> str:
    return "OR(" + ",".join(f'{cell}="{STATES[letter]}"' for letter in "FCK") + ")"


def _charts(sheet: Worksheet, data: Worksheet, nights: list[NightSummary]) -> None:
    """Chart a copy of the table, oldest first. It has #N/A for a gap, since Excel would draw an empty text as 0."""
    names, last = 13, len(nights) + 1  # a column and a row
    for y, night in enumerate(reversed(nights), 2):
        xlsx_parts.put(data, y, names, f"{night.when[5:10]} {night.commit[:7]}")
    for index, (_, column, heading, title, number) in enumerate(_MEASURES):
        x = names + 1 + 2 * index
        xlsx_parts.put(data, 1, x, heading)
        xlsx_parts.put(data, 1, x + 1, "Failed")
        data[f"L{index + 1}"] = f"=MAX('{_TITLE}'!{column}{_TOP + 1}:{column}{_TOP + len(nights)})"
        most = f"$L${index + 1}"
        for y, night in enumerate(reversed(nights), 2):
            cell, status = (f"'{_TITLE}'!{each}{_TOP + 1 + night.age}" for each in (column, "C"))
            data.cell(y, x, f'=IF({cell}="",NA(),{cell})').number_format = number.in_sheet
            data.cell(y, x + 1, f"=IF({_is_failing(status)},IF({most}=0,1,{most}),0)")
        chart = line_charts.make(title, Reference(data, x, 1, x, last), xlsx_parts.BLUE, number.in_sheet)
        line_charts.add_bands(chart, Reference(data, x + 1, 1, x + 1, last))
        chart.set_categories(Reference(data, names, 2, names, last))
        chart.y_axis.scaling.min, chart.visible_cells_only = 0, False
        chart.display_blanks = "span"  # with "gap", LibreOffice draws a formula's #N/A as 0
        chart.width, chart.height = 13, 8.4
        sheet.add_chart(chart, f"{'AEH'[index]}5")
