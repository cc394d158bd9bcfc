"""`augsuite nightly`, `report` and `compare`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from augsuite import saving
from augsuite.errors import UsageError
from augsuite.nightly import index, judging, night, records, selection, summary, workbook
from augsuite.nightly.history import History
from augsuite.nightly.records import Entry, Key, Night, Part
from augsuite.reports import terminal
from augsuite.results import FILE_NAME
from augsuite.text import one_line
from augsuite.timing.rounds import no_garbage_collection

_MOST_LISTED = 30


def nightly(arguments: Sequence[str], program: str, suites: Sequence[str]) -> int:
    own, others = selection.parser(program, suites).parse_known_args(arguments)
    steps = selection.steps(own, others, program)
    history = History(own.history)
    unsaved: list[str] = []
    with history.turn("run"):  # two at once would also spoil each other's times
        tonight, is_stored = night.run(history, steps, own.machine, own.accept, unsaved)
    if is_stored:
        _rebuild(history, unsaved)
    elif tonight.entries:
        _announce(tonight)
    saving.raise_if_any(unsaved)
    return 130 if tonight.interrupted else tonight.exit_status


def report(arguments: Sequence[str], program: str) -> int:
    parser = argparse.ArgumentParser(prog=program, description="Rebuild the workbook and the page of a history.")
    parser.add_argument("--history", type=Path, required=True, metavar="DIR", help="as given to `augsuite nightly`")
    history = History(parser.parse_args(arguments).history)
    if not history.paths():
        raise UsageError(f"{history.folder} holds no nights: `augsuite nightly --history DIR` adds one")
    unsaved: list[str] = []
    _rebuild(history, unsaved)
    saving.raise_if_any(unsaved)
    return 0


def compare(arguments: Sequence[str], program: str) -> int:
    parser = argparse.ArgumentParser(
        prog=program,
        description="Say what broke, slowed down or sped up from one run or night to another.",
        epilog="exit status: 0 all is well; 1 B has a failure or a regression; 2 bad usage or input",
    )
    parser.add_argument("A", type=Path, help=f"the earlier {FILE_NAME}, or its folder")
    parser.add_argument("B", type=Path, help="the later one")
    given = parser.parse_args(arguments)
    before, after = records.read(given.A), records.read(given.B)

    earlier = {_place(entry): entry for entry in before.entries}
    pairs = [(earlier.get(_place(entry)), entry) for entry in after.entries]
    shared = sum(old is not None for old, _ in pairs)
    if not shared:
        raise UsageError(f"{given.A} and {given.B} have no row in common: compare runs of one suite, mode and back end")
    unlike: set[str] = set()
    for old, entry in pairs:
        past = judging.Past(old.row.status if old else None)
        if old and old.measurements:
            theirs, ours = _conditions(old.part), _conditions(entry.part)
            unlike |= (differences := {name for name in ours if ours[name] != theirs[name]})
            past.usual = [] if differences else old.measurements
        judging.judge(entry, past, repeated=False)
    print(f"{shared} rows in both, {len(earlier) - shared} only in A, {len(pairs) - shared} only in B")
    if unlike:
        print(f"warning: times are not compared where the runs differ in {', '.join(sorted(unlike))}", file=sys.stderr)
    _announce(after)
    return after.exit_status


def _place(entry: Entry) -> tuple[str, str, bool, Key]:
    return entry.row.suite, entry.row.backend, entry.part.run.mode.timed, entry.key


def _conditions(part: Part) -> dict[str, object]:
    conditions = {name: part.machine.get(name) for name in ("cpu", "gpu")}
    conditions |= {
        name: getattr(part.run, name) for name in ("file_count", "parameters", "batch_size", "threads", "cold")
    }
    return conditions | {"inputs": Path(part.run.inputs).name}


def _rebuild(history: History, unsaved: list[str]) -> None:
    book, page = history.folder / "nightly_summary.xlsx", history.folder / "index.html"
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
    _announce(whole.latest)
    if written:
        print(f"Report: {' and '.join(map(str, written))}")


def _announce(judged: Night) -> None:
    found = summary.news(judged)
    for entry in found[:_MOST_LISTED]:
        detail = (
            entry.row.reason if entry.change is None else f"{entry.change:+.0%} in time (noise limit {entry.limit:.0%})"
        )
        print(one_line(f"{entry.finding.upper()}: {summary.label(entry)}: {detail}").rstrip(":"))
    if len(found) > _MOST_LISTED:
        print(f"... and {len(found) - _MOST_LISTED} more")
    print(one_line(summary.verdict(judged)[0]))
    terminal.name_bad_files(judged.bad_files, judged.skips_bad_files)
