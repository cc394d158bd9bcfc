"""The parts of a page that is one file and needs no network. Whatever is not `Html` is text, and is escaped."""

from __future__ import annotations

import base64
import hashlib
import html
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources

from augsuite.reports.columns import Column, T, Tone
from augsuite.reports.wording import BAD_FILE_COLUMNS, BAD_FILES
from augsuite.results import BadFile
from augsuite.text import legible

_VOID = ("img", "input", "meta")
_ROWS_AT_ONCE = 200  # a browser is slow to lay out thousands, and nobody reads them
_LONGEST_RATIO = 16  # fills its half of a bar


@dataclass(frozen=True)
class Html:
    source: str


def tag(name: str, /, *children: Html | str | None, **attributes: str | float | bool | None) -> Html:
    """Make an element. `class_` and `data_key` become `class` and `data-key`. None and False are left out."""
    opening = name + "".join(
        f" {key.rstrip('_').replace('_', '-')}" + ("" if value is True else f'="{_escaped(str(value))}"')
        for key, value in attributes.items()
        if value is not None and value is not False
    )
    inside = "".join(child.source if isinstance(child, Html) else _escaped(child) for child in children if child)
    return Html(f"<{opening}>" if name in _VOID else f"<{opening}>{inside}</{name}>")


def document(title: str, subtitle: str, *parts: Html | None, more_script: str = "") -> str:
    style, script = (resources.files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    script += more_script
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # Should some text ever escape its escaping, the browser will still run no other script and fetch nothing.
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Html(style)),
    )
    header = tag("header", tag("h1", title), tag("p", subtitle))
    body = tag("body", header, tag("main", *parts), tag("script", Html(script)))
    return f"<!doctype html>\n{tag('html', head, body, lang='en').source}\n"


def data(name: str, value: object) -> Html:
    """Hold a value for the script, as JSON in which no text can end the element."""
    source = json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")
    return tag("script", Html(source), type="application/json", id=name)


def section(heading: str, *parts: Html | None) -> Html:
    return tag("section", tag("h2", heading), *parts)


def banner(text: str, tone: Tone) -> Html:
    """Show a verdict, in a sentence."""
    return tag("p", text, class_=f"banner {tone}")


def warnings(lines: str) -> Html | None:
    """Show any number of warnings in one banner."""
    return tag("div", *(tag("div", line) for line in lines.splitlines()), class_="banner unsure") if lines else None


def tiles(figures: Iterable[tuple[str, str, Tone | None]]) -> Html:
    """Show large figures, each with a label."""
    each = (tag("li", tag("strong", figure), label, class_=tone) for figure, label, tone in figures)
    return tag("ul", *each, class_="tiles")


def details(named: Mapping[str, object]) -> Html:
    def shown(value: object) -> Html | str:
        return value if isinstance(value, Html) else str(value)

    pairs = (tag("div", tag("dt", name), tag("dd", shown(value))) for name, value in named.items() if value is not None)
    return tag("dl", *pairs, class_="facts")


def table(columns: Sequence[Column[T]], items: Sequence[T]) -> Html:
    """Make a table that sorts by any heading, and filters by words and by menus. Empty columns are left out."""
    columns = [column for column in columns if any(column.value(item) not in (None, "") for item in items)]
    headings = (
        tag("th", tag("button", column.heading), class_=_classes(column), data_menu=column.menu) for column in columns
    )
    rows = (tag("tr", *(_cell(column, item) for column in columns)) for item in items)
    grid = tag("table", tag("thead", tag("tr", *headings)), tag("tbody", *rows))
    return tag("div", tag("div", grid, class_="scroll"), class_="table", data_step=_ROWS_AT_ONCE)


def bad_files(files: Sequence[BadFile]) -> Html | None:
    return section(BAD_FILES, table(BAD_FILE_COLUMNS, files)) if files else None


def _cell(column: Column[T], item: T) -> Html:
    value, tone = column.value(item), column.tone(item)
    if value is None or value == "":
        return tag("td", class_=_classes(column))
    text = column.number.format(value) if column.number else str(value)
    shown = tag("span", text, class_=f"mark {tone}") if tone else text
    if address := column.link(item):
        shown = tag("a", shown, href=address)
    if isinstance(value, str):
        return tag("td", shown, class_=_classes(column))
    bar = _bar(column.bar, value) if column.bar else None
    return tag("td", shown, bar, class_=_classes(column), data_key=f"{value:.6g}")


def _bar(kind: str, value: float) -> Html:
    start, end = 0.0, min(value, 1)
    if kind == "ratio":
        start, end = 0.5, 0.5 + 0.5 * math.log(min(max(value, 1 / _LONGEST_RATIO), _LONGEST_RATIO), _LONGEST_RATIO)
    extent = f"left:{min(start, end):.1%};width:{abs(end - start):.1%}"
    return tag("span", tag("i", style=extent, class_="loss" if end < start else None), class_=f"bar {kind}")


def _classes(column: Column[T]) -> str | None:
    kinds = {
        "number": column.number,
        "barred": column.bar,
        "wraps": column.wraps,
        "prose": column.prose,
        "minor": column.minor,
    }
    return " ".join(name for name, applies in kinds.items() if applies) or None


def _escaped(text: str) -> str:
    return html.escape(legible(text))
