"""The phrases that several reports share."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from augsuite.plan.jobs import Mode
from augsuite.reports.columns import Column, Tone
from augsuite.results import BadFile, Results, Row, Run, Status
from augsuite.results_file import FORMAT
from augsuite.text import file_name, one_line

_MODE_NAMES = {Mode.UNIT: "Unit run", Mode.QA: "QA", Mode.PERFORMANCE: "Timing", Mode.PERFORMANCE_QA: "Performance QA"}
_LOG_WORDING = ("program", "noun", "case_count", "random_case_count")  # of no interest to a reader
BAD_FILES = "Unreadable files"
BAD_FILE_COLUMNS: Sequence[Column[BadFile]] = (
    Column("File", lambda file: file_name(file.path), prose=True),
    Column("Cause", lambda file: one_line(file.cause), prose=True),
)


def heading(run: Run) -> str:
    return f"{_MODE_NAMES[run.mode]} of {run.impl} on the {'GPU' if run.backend == 'gpu' else 'host'}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], count: int) -> str:
    """List the first few names of `count`, as "a, b and 3 more"."""
    return ", ".join(names) + (f" and {count - len(names)} more" if count > len(names) else "")


def bad_file_count(files: Sequence[BadFile]) -> str:
    return f"{counted(len(files), 'file')} cannot be read"


def bad_file_line(file: BadFile) -> str:
    return f"cannot read {file_name(file.path)}: {one_line(file.cause)}"


def tone(row: Row) -> Tone:
    return "bad" if row.is_new_failure else "good" if row.status is Status.PASSED else "unsure"


def result(row: Row) -> str:
    return f"{row.status} (known)" if row.is_known_failure else str(row.status)


def known_remark(row: Row) -> str:
    """Say why the row is among the known failures, if it is."""
    return row.known and f"{'known failure' if row.is_bad else 'listed as a known failure'}: {row.known}"


def note(row: Row) -> str:
    difference = f"{row.rival.name} differs: {row.rival.note}" if row.rival and row.rival.note else ""
    return "; ".join(filter(None, [known_remark(row), row.reason, difference]))


def call_lines(row: Row) -> list[str]:
    """Say what was saved of a row's failure, and how to repeat it."""
    if row.call is None:
        return []
    if not row.call.script:
        return [f"the failing call was {row.call.note}"]
    return [f"failing call: {row.call.words} ({row.call.note})", f"repeat it: {row.call.command}"]


def with_command(row: Row) -> str:
    """Return the reason, with why it is known or the command that repeats a failure."""
    command = f"repeat it: {row.call.command}" if row.call and row.call.command else ""
    return "; ".join(filter(None, [known_remark(row), row.reason, command]))


def run_details(results: Results) -> dict[str, dict[str, Any]]:
    """Describe the machine, the versions and the run, as sections of named values."""
    machine = dict(results.machine)
    versions = machine.pop("versions")
    run = {name: value for name, value in dataclasses.asdict(results.run).items() if name not in _LOG_WORDING}
    tested, bases = run.pop("tested"), run.pop("bases")
    machine["augsuite commit"] = machine.pop("commit", None)
    sections = {"Under test": tested} if tested["name"] else {}
    sections |= {f"Baseline {number}": base for number, base in enumerate(bases, 1)}
    sections |= {"Machine": machine, "Versions": versions | {"report format": FORMAT}, "Run": run}
    return {
        section: {
            name.replace("_", " "): value if type(value) in (int, float) else str(value)
            for name, value in named.items()
            if value not in (None, "")
        }
        for section, named in sections.items()
    }
