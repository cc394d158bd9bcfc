"""What all workbooks share: their colours, their tables, and cells that hold text as text."""

from __future__ import annotations

import io
import operator
import re
from collections.abc import Sequence
from pathlib import Path

from openpyxl import Workbook
from openpyxl.cell.cell import Cell
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.hyperlink import Hyperlink
from openpyxl.worksheet.worksheet import Worksheet

from augsuite import saving
from augsuite.reports import wording
from augsuite.reports.columns import Column, Number, T, Tone
from augsuite.results import BadFile
from augsuite.text import legible

NAVY, BLUE, RED = "1F3864", "4472C4", "C00000"
_RULE = "D9D9D9"
_TONES = {"good": ("C6EFCE", "006100"), "bad": ("FFC7CE", "9C0006"), "unsure": ("FFEB9C", "7F6000")}  # fill, text
_LINK_FONT = Font(name="Calibri", size=11, color="0563C1", underline="single")
_WIDEST = 100
_LAST_ROW = 1_048_576
_LAST_LINKED_ROW = 16_000  # Excel takes 65,530 links on a sheet, and a line has up to four
_LONGEST_TEXT = 32_767  # in UTF-16 units. openpyxl counts code points, and cuts without a sign
_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # Excel reads _x0041_ as "A", and openpyxl does not guard against it


def new_book() -> Workbook:
    """Make a workbook with no sheet."""
    book = Workbook()
    book.remove(book.worksheets[0])
    return book


def new_sheet(book: Workbook, title: str) -> Worksheet:
    sheet: Worksheet = book.create_sheet(title)
    sheet.sheet_view.showGridLines = False
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True  # type: ignore[union-attr]  # a new sheet has them
    return sheet


def save(book: Workbook, path: Path) -> Path:
    """Save the workbook and return where it went, which is beside `path` if that is open in Excel."""
    content = io.BytesIO()
    with saving.writing(f"{path} by way of the temporary folder"):  # where openpyxl drafts each sheet
        book.save(content)
    return saving.save(path, content.getvalue())


def font(size: int = 11, bold: bool = False, colour: str = "000000") -> Font:
    return Font(name="Calibri", size=size, bold=bold, color=colour)


def paint(cell: Cell, tone: Tone, size: int) -> None:
    """Colour a cell as a banner."""
    fill, ink = _TONES[tone]
    cell.fill, cell.font = PatternFill("solid", start_color=fill), font(size, bold=True, colour=ink)


def put(sheet: Worksheet, row: int, column: int, value: str | float | None) -> Cell:
    cell = sheet.cell(row, column)
    assert isinstance(cell, Cell)
    if not isinstance(value, str):
        cell.value = value
    elif value:
        cell.value = _fitted(_ESCAPE.sub("_x005F_", legible(value)))
        cell.data_type = "s"  # or a leading "=" makes a formula of it
    return cell


def link(cell: Cell, address: str) -> None:
    """Make a cell lead to a file, or to a place in the workbook, as "#'Sheet'!A1"."""
    cell.hyperlink = Hyperlink(cell.coordinate, location=address[1:]) if address.startswith("#") else address


def put_link(sheet: Worksheet, row: int, column: int, text: str, address: str) -> None:
    cell = put(sheet, row, column, text)
    cell.font = _LINK_FONT
    cell.alignment = Alignment(horizontal="center", vertical="center")
    link(cell, address)


def _fitted(text: str) -> str:
    """Cut out the middle of a text too long for a cell, because a reason ends with where to look."""
    units = text.encode("utf-16-le")
    if len(units) <= 2 * _LONGEST_TEXT:
        return text
    half = (_LONGEST_TEXT - 3) // 2 * 2  # in bytes
    return " \N{HORIZONTAL ELLIPSIS} ".join(end.decode("utf-16-le", "ignore") for end in (units[:half], units[-half:]))


def table(sheet: Worksheet, columns: Sequence[Column[T]], items: Sequence[T], top: int = 1) -> int:
    """Write headings in row `top` and a line for each item; return the first free row.

    A table in row 1 is taken to be its sheet's only one: its headings are frozen, and filter and sort it.
    """
    room = _LAST_ROW - top - 2  # a row for the note, and one for the caller's total
    items, left_out = items[:room], len(items) - room
    for x, column in enumerate(columns, 1):
        heading = put(sheet, top, x, column.heading)
        heading.fill, heading.font = PatternFill("solid", start_color=NAVY), font(bold=True, colour="FFFFFF")
        heading.alignment = Alignment(horizontal="center", vertical="center", wrap_text=True)
        longest = max([8, *map(len, column.heading.split())])
        for y, item in enumerate(items, top + 1):
            cell = put(sheet, y, x, column.value(item))
            if address := cell.value is not None and y <= _LAST_LINKED_ROW and column.link(item):
                link(cell, address)
            cell.style = _style(sheet, column.number, column.tone(item), bool(address))
            if cell.value is not None and not column.number:
                longest = max(longest, len(str(cell.value)))
        size = sheet.column_dimensions[get_column_letter(x)]
        size.width = min(max(size.width, longest + 5), _WIDEST)
    sheet.row_dimensions[top].height = 34
    if top == 1:
        sheet.freeze_panes = "A2"
        sheet.auto_filter.ref = f"A1:{get_column_letter(len(columns))}{len(items) + 1}"
    below = top + len(items) + 1
    if left_out > 0:
        put(sheet, below, 1, f"... and {left_out} more, in results.json")
    return below + (left_out > 0)


def add_bad_files(book: Workbook, files: Sequence[BadFile]) -> None:
    if files:
        table(new_sheet(book, wording.BAD_FILES), wording.BAD_FILE_COLUMNS, files)


def add_machine_sheet(book: Workbook, headings: Sequence[str], lines: Sequence[Sequence[str | float]]) -> None:
    columns = [Column[Sequence[str | float]](heading, operator.itemgetter(x)) for x, heading in enumerate(headings)]
    table(new_sheet(book, "Machine"), columns, lines)


def _style(sheet: Worksheet, number: Number | None, tone: Tone | None, is_link: bool) -> str:
    """Return a named style, because that is set ten times as fast as a cell's own font, border and alignment."""
    name = " ".join(filter(None, ["Table", number.name.lower() if number else "text", tone, "link" * is_link]))
    book = sheet.parent
    assert book is not None
    if name not in book.named_styles:
        style = NamedStyle(name, font(), border=Border(bottom=Side("thin", color=_RULE)))
        style.alignment = Alignment(horizontal="right" if number else "left", indent=1)
        style.number_format = number.in_sheet if number else "General"
        if tone:
            fill, ink = _TONES[tone]
            style.fill, style.font = PatternFill("solid", start_color=fill), font(colour=ink)
        if is_link:
            style.font = _LINK_FONT
        book.add_named_style(style)
    return name
