"""Makes users' file names and messages safe to show in a terminal, XML or a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence

# What XML forbids, what a terminal obeys, and what turns the direction of the text after it.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FORMULA_STARTS = ("=", "+", "-", "@")


def legible(text: str) -> str:
    r"""Spell out control characters and undecodable bytes, as `\x1b`. Tabs and line feeds stay."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return " ".join(legible(text).split())


def file_name(path: str) -> str:
    """Show a path on one line, with its spaces as they are."""
    return re.sub("[\t\n\u2028\u2029]", lambda found: ascii(found[0])[1:-1], legible(path))


def csv_table(lines: Iterable[Sequence[str | float]]) -> str:
    """Write CSV. Text that a spreadsheet would take for a formula, quoted or not, gets an apostrophe before it."""

    def inert(value: str | float) -> str | float:
        if not isinstance(value, str):
            return value
        text = one_line(value)
        return f"'{text}" if text.startswith(_FORMULA_STARTS) else text

    table = io.StringIO()
    csv.writer(table, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(map(inert, line) for line in lines)
    return table.getvalue()
