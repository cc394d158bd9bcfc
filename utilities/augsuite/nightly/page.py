"""`index.html`: the verdict, what changed, the trends, and then every row."""

from __future__ import annotations

import math
from collections.abc import Sequence

from augsuite.nightly import columns
from augsuite.nightly.summary import HistorySummary, Trend, notable_rows
from augsuite.reports import html_parts
from augsuite.reports.html_parts import Html, tag

_WIDTH, _HEIGHT = 440, 130
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 430, 10, 108
_LEAST_REACH = 1.25  # so that noise looks small


def render(summary: HistorySummary, workbook: str) -> str:
    night, found = summary.nights[0], notable_rows(summary.latest)
    charts = tag("div", *(_card(trend, summary.dates) for trend in summary.trends), class_="cards")
    explanation = tag("p", "Time against the yardstick, relative to the usual. Higher is slower.", class_="note")
    passed_over = dict.fromkeys(suite_run.run.passed_over for suite_run in summary.latest.suite_runs)
    return html_parts.document(
        "Nightly summary",
        summary.subtitle,
        html_parts.banner(night.verdict, night.tone),
        *(html_parts.banner(f"Passed over: {damage}", "unsure") for damage in summary.damaged),
        *(html_parts.banner(f"Passed over: {files}", "unsure") for files in passed_over if files),
        html_parts.warnings(summary.latest.known_notes),
        html_parts.tiles((f"{count:,}", label, tone) for count, label, tone in summary.figures()),
        html_parts.section("What changed", html_parts.table(columns.NOTABLE_ROWS, found)) if found else None,
        html_parts.bad_files(summary.latest.bad_files),
        html_parts.section("Trends", explanation, charts) if summary.trends else None,
        html_parts.section("Nights", html_parts.table(columns.NIGHTS, summary.nights)),
        *(
            html_parts.section(suite.title(), html_parts.table(columns.ROWS, rows))
            for suite, rows in summary.suites().items()
        ),
        html_parts.section("Machine", html_parts.details(summary.machine_details())),
        tag("p", "The same as a workbook: ", tag("a", workbook, href=workbook), class_="note"),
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
    return tag("div", tag("h3", trend.title), chart, class_=f"card {trend.tone or ''}")
