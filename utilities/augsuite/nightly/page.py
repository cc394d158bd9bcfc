"""`index.html`: the verdict, what changed, the trends, and then every row. `page.js` opens a row or a night."""

from __future__ import annotations

import math
from collections.abc import Sequence
from importlib import resources

from augsuite.nightly import columns, page_data
from augsuite.nightly.finding_cards import Cards, night_link, row_link
from augsuite.nightly.summary import HistorySummary, NightSummary, Trend, notable_rows
from augsuite.reports import html_parts
from augsuite.reports.html_parts import Html, tag
from augsuite.results_file import FILE_NAME

_WIDTH, _HEIGHT = 440, 130
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 430, 10, 108
_MOST_OTHER_CARDS = 1000
_LEAST_REACH = 1.25  # so that noise looks small


def render(summary: HistorySummary, workbook: str) -> str:
    night, found = summary.nights[0], notable_rows(summary.latest)
    cards, tables = Cards(summary), columns.Tables(summary, lambda judged: row_link(summary, judged), night_link)
    changed = [cards.of(night.foremost, night)]
    if len(found) > len(night.foremost):
        changed += [tag("h3", f"All {len(found)} findings"), html_parts.table(tables.findings, found)]
    in_sight = set(map(id, night.foremost))
    others = [judged for judged in found if id(judged) not in in_sight][:_MOST_OTHER_CARDS]
    changed.append(tag("template", cards.of(others, night), id="other-findings"))  # shown with their rows
    past_nights = [_night(each, cards) for each in summary.nights]
    charts = tag("div", *(_card(trend, summary.dates) for trend in summary.trends), class_="cards")
    explanation = tag("p", "Time against the yardstick, relative to the usual. Higher is slower.", class_="note")
    hint = tag("p", "Click a row for its history.", class_="note")
    return html_parts.document(
        "Nightly summary",
        summary.subtitle,
        html_parts.banner(night.verdict, night.tone),
        *(html_parts.banner(f"Passed over: {damage}", "unsure") for damage in summary.damaged),
        *(html_parts.banner(f"Passed over: {files}", "unsure") for files in summary.latest.passed_over),
        html_parts.warnings(summary.latest.known_notes),
        html_parts.tiles((f"{count:,}", label, tone) for count, label, tone in summary.figures()),
        html_parts.section("What changed", *changed) if found else None,
        html_parts.bad_files(summary.latest.bad_files),
        html_parts.section("Trends", explanation, charts) if summary.trends else None,
        html_parts.section("Nights", html_parts.table(tables.nights, summary.nights)),
        *(
            html_parts.section(suite.title(), hint, html_parts.table(tables.rows_on_page, rows))
            for suite, rows in summary.suites().items()
        ),
        html_parts.section("Machine", html_parts.details(summary.machine_details())),
        tag("p", "The same as a workbook: ", tag("a", workbook, href=workbook), class_="note"),
        *past_nights,
        html_parts.data("past", page_data.of(summary) | {"pictures": cards.pictures}),
        more_script=resources.files(__package__).joinpath("page.js").read_text("utf-8"),
    )


def _night(night: NightSummary, cards: Cards) -> Html:
    """A browser does not lay out a template, so a year of them costs little."""
    counts = f"{night.passed:,} passed", f"{night.skipped:,} skipped"
    about = " \N{MIDDLE DOT} ".join(filter(None, [night.machine, night.tested.words, *counts]))
    rest = f"These are {len(night.foremost)} of its {night.notable} findings."
    return tag(
        "template",
        html_parts.banner(night.verdict, night.tone),
        tag("p", about, " \N{MIDDLE DOT} ", tag("a", FILE_NAME, href=night.address(FILE_NAME)), class_="note"),
        cards.of(night.foremost, night),
        tag("p", rest, class_="note") if night.notable > len(night.foremost) else None,
        id=f"night-{night.age}",
    )


def _card(trend: Trend, dates: Sequence[str]) -> Html:
    known = [(night, time) for night, time in enumerate(trend.times) if time]
    reach = max([_LEAST_REACH, *(max(time, 1 / time) for _, time in known)])

    def x(night: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * night / (len(dates) - 1), 1)

    def y(time: float) -> float:
        return round((_TOP + _BOTTOM) / 2 - (_BOTTOM - _TOP) / 2 * math.log(time, reach), 1)

    def text(words: str, at: float, height: float, anchor: str) -> Html:
        return tag("text", words, x=at, y=height, text_anchor=anchor, font_size=11, fill="var(--faint)")

    ink = "var(--tone, var(--accent))"
    marks = [text(dates[0][:10], _LEFT, _HEIGHT - 4, "start"), text(dates[-1][:10], _RIGHT, _HEIGHT - 4, "end")]
    for time in (reach, 1, 1 / reach):
        marks.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=y(time), y2=y(time), stroke="var(--rule)"))
        marks.append(text("usual" if time == 1 else f"{time - 1:+.0%}", _LEFT - 6, y(time) + 4, "end"))
    points = " ".join(f"{x(night)},{y(time)}" for night, time in known)
    marks.append(tag("polyline", points=points, fill="none", stroke=ink, stroke_width=1.5))
    for night, time in known:
        hint = tag("title", f"{dates[night]}: {time - 1:+.0%}")
        marks.append(tag("circle", hint, cx=x(night), cy=y(time), r=4 if night == len(dates) - 1 else 2, fill=ink))
    chart = tag("svg", *marks, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=trend.title)
    title = tag("a", trend.title, href=f"#row={trend.track.number}") if trend.track else trend.title
    return tag("div", tag("h3", title), chart, class_=f"card {trend.tone or ''}")
