"""A finding on the page: its cause, since when, the commits on either side, the commands, and its picture."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from augsuite.nightly.history import JudgedRow
from augsuite.nightly.summary import TONES, HistorySummary, NightSummary, label
from augsuite.reports import html_parts, wording
from augsuite.reports.html_parts import Html, tag
from augsuite.reports.run_page import clipped, embedded

_MOST_PICTURE_BYTES = 3_000_000  # the latest nights' are in the page, and older ones are links
_MOST_PICTURES_READ = 500


def row_link(summary: HistorySummary, judged: JudgedRow) -> str:
    return f"#row={track.number}" if (track := summary.tracks.of(judged)) else ""


def night_link(night: NightSummary) -> str:
    return f"#night={night.folder.name}"


class Cards:
    """Makes cards, and gathers their pictures, of which one that is the same every night is held once."""

    def __init__(self, summary: HistorySummary) -> None:
        self.pictures: list[str] = []  # as data addresses
        self._summary = summary
        self._by_path: dict[Path, int | None] = {}
        self._by_content: dict[bytes, int] = {}

    def of(self, found: Sequence[JudgedRow], night: NightSummary) -> Html:
        return tag("div", *(self._card(judged, night) for judged in found), class_="cards findings")

    def _card(self, judged: JudgedRow, night: NightSummary) -> Html:
        row, tone, track = judged.row, TONES[judged.finding], self._summary.tracks.of(judged)
        name = tag("a", label(judged), href=row_link(self._summary, judged)) if track else label(judged)
        reason = "; ".join(filter(None, [wording.known_remark(row), night.cause(row.reason)]))
        return tag(
            "article",
            tag("h3", tag("span", judged.finding, class_=f"mark {tone}"), " ", name),
            tag("p", clipped(reason)) if reason else None,
            _speed(judged),
            self._since(judged, night),
            self._figure(judged, night),
            _command("Find the commit, in the repository's top folder", judged.since.bisect) if judged.since else None,
            _command("Repeat the failing call", row.call.command) if row.call else None,
            class_=f"card finding {tone}",
            data_row=track.number if track else None,
        )

    def _since(self, judged: JudgedRow, night: NightSummary) -> Html | None:
        if (began := self._summary.beginning(judged, night.age)) is None:
            return None
        facts: dict[str, object] = {"since": began.when}
        if began.night:
            nights = wording.counted(began.night.age - night.age + 1, "night")
            facts["since"] = tag("span", tag("a", began.when, href=night_link(began.night)), f" ({nights})")
        if judged.since:
            facts |= {what: source.words for what, source in judged.since.commits.items()}
        return html_parts.details(facts)

    def _figure(self, judged: JudgedRow, night: NightSummary) -> Html | None:
        if not (file := judged.row.picture):
            return None
        if (path := night.folder / str(file)) not in self._by_path:
            self._by_path[path] = self._add_picture(path)
        if (number := self._by_path[path]) is None:
            link = tag("a", "The picture of the failure", href=night.address(file))
            return tag("p", link, class_="note") if os.path.isfile(path) else None
        link = tag("a", "full size", href=night.address(file))
        caption = tag("figcaption", "Expected, got, and their difference \N{MIDDLE DOT} ", link)
        return tag("figure", tag("img", data_picture=number, alt=f"The wrong output of {judged.row.title}"), caption)

    def _add_picture(self, path: Path) -> int | None:
        if len(self._by_path) >= _MOST_PICTURES_READ or not os.path.isfile(path):
            return None
        with contextlib.suppress(OSError):
            content = hashlib.sha256(path.read_bytes()).digest()
            has_room = sum(map(len, self.pictures)) < _MOST_PICTURE_BYTES
            if content not in self._by_content and has_room and (address := embedded(path)):
                self._by_content[content] = len(self.pictures)
                self.pictures.append(address)
            return self._by_content.get(content)
        return None


def _speed(judged: JudgedRow) -> Html | None:
    if judged.change is None:
        return None
    times = f"{judged.median_ms or 0:.3g} ms, usually {judged.usual_ms:.3g}"
    measured = f"{wording.counted(len(judged.measurements), 'measurement')}, noise limit {judged.limit:.0%}"
    return tag("p", tag("strong", f"{judged.change:+.0%} in time"), f": {times} ({measured})")


def _command(purpose: str, command: str) -> Html | None:
    return tag("div", tag("p", purpose, class_="note"), tag("code", command), class_="call") if command else None
