"""Writes a history's page and workbook, and prints its latest night."""

from __future__ import annotations

import sys

from augsuite import saving
from augsuite.domains import scanning
from augsuite.nightly import markdown, page, summary, workbook
from augsuite.nightly.history import Finding, History, Night, when
from augsuite.reports import own_files, terminal, wording
from augsuite.text import file_name, one_line
from augsuite.timing.rounds import no_garbage_collection

_MOST_LISTED = 30


def rebuild(history: History, unsaved: list[str]) -> None:
    book, index = history.folder / own_files.NIGHTLY_WORKBOOK, history.folder / own_files.NIGHTLY_PAGE
    written = []
    with history.lock("report"):  # or one that has read fewer nights could be the last to write
        with no_garbage_collection():  # nights hold no cycles, and the search for some is slower than reading them
            whole = summary.summarize(history)
        with saving.noting(unsaved), no_garbage_collection():
            written.append(book := workbook.write(whole, book))
        with saving.noting(unsaved):
            written.insert(0, saving.save(index, page.render(whole, book.name)))
        with saving.noting(unsaved):
            saving.save(history.folder / own_files.SUMMARY, markdown.document(whole.latest))
    for damage in whole.damaged:
        print(f"warning: passed over: {one_line(damage)}", file=sys.stderr)
    print_night(whole.latest)
    if written:
        print(f"Report: {' and '.join(map(str, written))}")


def print_night(night: Night) -> None:
    found = summary.notable_rows(night)
    for judged in found[:_MOST_LISTED]:
        change, limit = judged.change, judged.limit
        reason = wording.with_command(judged.row)
        detail = reason if change is None else f"{change:+.0%} in time (noise limit {limit:.0%})"
        print(one_line(f"{judged.finding.upper()}: {summary.label(judged)}: {detail}").rstrip(":"))
        if (since := judged.since) and since.commits and judged.finding is not Finding.KNOWN_FAILURE:
            commits = (f"{what} {source.label or source.words}" for what, source in since.commits.items())
            print(file_name(f"    since {when(since.night)}: {', '.join(commits)}"))
            if since.bisect:
                print(file_name(f"    find the commit: {since.bisect}"))
    if len(found) > _MOST_LISTED:
        print(f"... and {len(found) - _MOST_LISTED} more")
    if night.tested.words:
        print(file_name(f"Tested: {night.tested.name}, {night.tested.words}"))
    print(one_line(summary.verdict(night)[0]))
    terminal.print_messages("warning", night.known_notes)
    for passed_over in night.passed_over:
        scanning.warn(passed_over)
    terminal.name_bad_files(night.bad_files, night.skips_bad_files)
