"""What the user gets from a history: its workbook and page, and the news in the terminal."""

from __future__ import annotations

import sys

from augsuite import saving
from augsuite.domains import scanning
from augsuite.nightly import index, summary, workbook
from augsuite.nightly.history import History
from augsuite.nightly.records import Night
from augsuite.reports import own_files, terminal
from augsuite.text import one_line
from augsuite.timing.rounds import no_garbage_collection

_MOST_LISTED = 30


def rebuild(history: History, unsaved: list[str]) -> None:
    book, page = history.folder / own_files.NIGHTLY_WORKBOOK, history.folder / own_files.NIGHTLY_PAGE
    written = []
    with history.turn("report"):  # or one that has read fewer nights could be the last to write
        with no_garbage_collection():  # nights hold no cycles, and the search for some is slower than reading them
            whole = summary.summarize(history)
        with saving.noting(unsaved):
            written.append(book := workbook.write(whole, book))
        with saving.noting(unsaved):
            written.insert(0, saving.save(page, index.render(whole, book.name)))
    for damage in whole.damaged:
        print(f"warning: passed over: {one_line(damage)}", file=sys.stderr)
    announce(whole.latest)
    if written:
        print(f"Report: {' and '.join(map(str, written))}")


def announce(judged: Night) -> None:
    found = summary.news(judged)
    for entry in found[:_MOST_LISTED]:
        detail = (
            entry.row.reason if entry.change is None else f"{entry.change:+.0%} in time (noise limit {entry.limit:.0%})"
        )
        print(one_line(f"{entry.finding.upper()}: {summary.label(entry)}: {detail}").rstrip(":"))
    if len(found) > _MOST_LISTED:
        print(f"... and {len(found) - _MOST_LISTED} more")
    print(one_line(summary.verdict(judged)[0]))
    for passed_over in dict.fromkeys(part.run.passed_over for part in judged.parts):
        scanning.warn(passed_over)
    terminal.name_bad_files(judged.bad_files, judged.skips_bad_files)
