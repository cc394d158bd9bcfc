"""`augsuite nightly`, `report` and `compare`. Each reads its flags before the slow imports, so --help is quick."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from augsuite import interrupts, saving
from augsuite.errors import UsageError
from augsuite.nightly import selection
from augsuite.reports import stale_reports
from augsuite.results import FILE_NAME


def nightly(arguments: Sequence[str], program: str, suites: Sequence[str]) -> int:
    own, others = selection.parser(program, suites).parse_known_args(arguments)
    steps = selection.steps(own, others, program)

    from augsuite.nightly import night, reporting
    from augsuite.nightly.history import History

    history = History(own.history)
    unsaved: list[str] = []
    with history.turn("run"):  # two at once would also spoil each other's times
        stale_reports.withdraw_night(history.folder)  # again, since a night that we waited for has rebuilt the page
        tonight, is_stored = night.run(history, steps, own.machine, own.accept, own.case_list or (), unsaved)
    if is_stored:
        with interrupts.deferred():
            reporting.rebuild(history, unsaved)
    elif tonight.entries:
        reporting.announce(tonight)
    saving.raise_if_any(unsaved)
    return 130 if tonight.interrupted else tonight.exit_status


def report(arguments: Sequence[str], program: str) -> int:
    parser = argparse.ArgumentParser(prog=program, description="Rebuild the workbook and the page of a history.")
    parser.add_argument("--history", type=Path, required=True, metavar="DIR", help="as given to `augsuite nightly`")
    given = parser.parse_args(arguments)

    from augsuite.nightly import reporting
    from augsuite.nightly.history import History

    history = History(given.history)
    if not history.paths():
        raise UsageError(f"{history.folder} holds no nights: `augsuite nightly --history DIR` adds one")
    stale_reports.require_own_history(history.folder)
    unsaved: list[str] = []
    reporting.rebuild(history, unsaved)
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

    from augsuite.nightly import comparing, reporting

    reporting.announce(after := comparing.compared(given.A, given.B))
    if after.interrupted and not after.exit_status:
        raise UsageError(f"{given.B} was interrupted, so its unfinished rows are unchecked: run it again")
    return after.exit_status
