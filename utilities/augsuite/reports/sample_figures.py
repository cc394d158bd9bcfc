"""The parts of `report.html` that are about samples: which failed, and what was done to some."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from typing import TypeAlias

from augsuite.reports import html_parts, wording
from augsuite.reports.columns import Column, Number
from augsuite.reports.html_parts import Html, tag
from augsuite.results import MOST_FAILED_FIGURES, MOST_FAILED_SAMPLES, MOST_PASSED_FIGURES, Figure, Panel, Results, Row

_Named: TypeAlias = tuple[str, list[Row]]
_MOST_CASES_NAMED = 6
_KEYS = {
    "voxel": "Each strip has the planes across z, y and x, through the labels or the worst voxel. Black to white "
    "is the range below it: percentiles 0.5 to 99.5 of the voxels that are not zero. NaN is magenta.",
    "image": "Inputs and result have one scale. Channels after the third are grey, beside the rest. NaN is magenta.",
    "audio": "Time runs to the right. A spectrogram has its low frequencies at the bottom, and shows 80 dB.",
}


def failed_samples(results: Results) -> Html | None:
    """Name every sample that a new failure has, and show the first few."""
    rows = [row for row in results.rows if row.is_new_failure]
    by_name: dict[str, list[Row]] = {}
    for row in rows:
        for name in row.failed_samples:
            by_name.setdefault(name, []).append(row)
    if not by_name:
        return None
    figures = [figure for figure in results.figures if figure.failed and figure.row.is_new_failure]
    drawn = {figure.sample for figure in figures}
    columns: Sequence[Column[_Named]] = (
        Column("Name", lambda each: each[0], wraps=True),
        Column("Variants that it fails", lambda each: len(each[1]), Number.WHOLE),
        Column("Drawn below", lambda each: "yes" if each[0] in drawn else ""),
        Column("Cases", lambda each: _cases(each[1]), prose=True),
    )
    notes = [f"{len(by_name)} of {results.run.file_count} fail."]
    if any(row.failed_sample_count > len(row.failed_samples) for row in rows):
        notes = [f"At least {notes[0]} A variant names only the first {MOST_FAILED_SAMPLES} that it fails on."]
    if figures and len(drawn) < len(by_name):
        notes.append(f"{len(drawn)} are drawn, as a page has at most {MOST_FAILED_FIGURES} figures of failures.")
    return html_parts.section(
        f"Failing {results.run.noun}",
        tag("p", " ".join(notes), class_="note"),
        tag("div", html_parts.table(columns, sorted(by_name.items(), key=lambda each: each[0])), class_="names"),
        *_figures(results, figures),
    )


def passed_samples(results: Results) -> Html | None:
    if not (figures := [figure for figure in results.figures if not figure.failed]):
        return None
    limit = f", of the first {MOST_PASSED_FIGURES}" if len(figures) == MOST_PASSED_FIGURES else ""
    parts = _figures(results, figures, f"For each case{limit}, one sample that passes.")
    return tag("section", tag("h2", "What was done"), *parts, id="done")


def _cases(rows: Sequence[Row]) -> str:
    names = list(dict.fromkeys(row.name for row in rows))
    return wording.some_of(names[:_MOST_CASES_NAMED], len(names))


def _figures(results: Results, figures: Sequence[Figure], lead: str = "") -> list[Html]:
    key = tag("p", f"{lead} {_KEYS.get(results.run.suite, '')}".strip(), class_="note")
    return [key, tag("div", *map(_figure, figures), class_=f"figures {results.run.suite}")] if figures else []


def _figure(figure: Figure) -> Html:
    row, drawing = figure.row, figure.drawing
    has_names = any(drawing.lines)
    cells = [tag("span")] * has_names + [_heading(text) for text in drawing.headings]
    for name, panels in drawing.lines.items():
        cells += [tag("span", name, class_="line")] * has_names
        for heading, panel in zip(drawing.headings, panels, strict=True):
            cells.append(_panel(panel, f"{figure.sample} {name}: {heading.splitlines()[0].lower()}"))
    columns = f"grid-template-columns:{'auto ' * has_names}repeat({len(drawing.headings)},minmax(0,1fr))"
    keys = (tag("span", tag("i", style=f"background:{colour}"), name) for name, colour in drawing.legend.items())
    other = "This one passes, but the variant fails elsewhere." if row.is_bad and not figure.failed else ""
    mark = tag("span", "FAILED", class_="mark bad") if figure.failed else None
    return tag(
        "article",
        tag("h3", mark, f" {row.title} ", tag("span", row.form, class_="form")),
        tag("p", tag("span", figure.sample, class_="name"), *keys, class_="about"),
        tag("p", figure.parameters, class_="note parameters") if figure.parameters else None,
        tag("div", *cells, class_="panels", style=columns) if cells else None,
        tag("p", note, class_="note") if (note := f"{drawing.note} {other}".strip()) else None,
        class_="figure wide" if len(drawing.headings) > 3 else "figure",
    )


def _heading(text: str) -> Html:
    name, _, rest = text.partition("\n")
    return tag("span", tag("strong", name), f" {rest}" if rest else None, class_="heading")


def _panel(panel: Panel, alt: str) -> Html:
    if not panel.picture:
        return tag("span", panel.caption, class_="numbers")
    kind = "png" if panel.picture.startswith(b"\x89PNG") else "jpeg"
    address = f"data:image/{kind};base64,{base64.b64encode(panel.picture).decode()}"
    return tag("figure", tag("img", src=address, alt=alt), tag("figcaption", panel.caption))
