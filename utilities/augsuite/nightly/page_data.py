"""What `page.js` draws a row's history from. Each text is stored once, and a row's numbers are a few strings."""

from __future__ import annotations

from collections.abc import Mapping

from augsuite.nightly.summary import TONES, HistorySummary, track_label
from augsuite.nightly.tracks import STATES, Track
from augsuite.reports.run_page import clipped
from augsuite.results import Json
from augsuite.text import legible


def of(summary: HistorySummary) -> Json:
    texts: dict[str, int] = {}

    def place(text: str) -> int:
        return texts.setdefault(text, len(texts))

    def row(track: Track) -> list[object]:
        about: list[object] = [legible(track_label(track)), place(track.states(summary.tracks.nights))]
        if not track.ms and not track.notes:
            return about
        noted = track.notes.items()
        notes = [(age, place(found), place(summary.nights[age].cause(reason))) for age, (found, reason) in noted]
        return [*about, legible(track.baseline), *map(_joined, (track.ms, track.speedup, track.relative)), notes]

    nights = [{"id": each.folder.name, "when": each.when, "commit": legible(each.commit)} for each in summary.nights]
    rows = list(map(row, summary.tracks.each))
    return {
        "nights": nights,
        "tracked": summary.tracks.nights,
        "states": STATES,
        "tones": TONES,
        "rows": rows,
        "texts": [legible(clipped(text)) for text in texts],
    }


def _joined(values: Mapping[int, float]) -> str:
    ages = range(max(values, default=-1) + 1)
    return ",".join(f"{values[age]:.3g}".removeprefix("0") if age in values else "" for age in ages)
