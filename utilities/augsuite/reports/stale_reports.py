"""Withdraws an earlier run's verdict, so that a run that is killed or cannot start is not taken for a success.

This comes before the flags and the dependencies are checked, so it needs only the standard library.
"""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from augsuite import saving
from augsuite.reports import own_files
from augsuite.reports.own_files import PREVIOUS

_UNFINISHED = "has not finished: it is still going, was killed, or could not start"
_JUNIT = f"""<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="augsuite">
  <testsuite name="augsuite" tests="1" failures="0" errors="1" skipped="0">
    <testcase classname="augsuite" name="run">
      <error message="the run {_UNFINISHED}" />
    </testcase>
  </testsuite>
</testsuites>
"""
_BANNER = f'<p class="banner bad">The latest night {_UNFINISHED}. This page is of the nights before it.</p>'


def withdraw_run(folder: Path) -> None:
    """Rename the reports in `folder` to `*.previous`, and leave a `junit.xml` that fails.

    Raises UsageError if a user's own file has a name that the run needs.
    """
    reports, junit = own_files.run_reports(folder), folder / "junit.xml"
    foreign = {path for path, ours in reports.items() if not ours}
    if not own_files.is_run_folder(folder) and any(folder.glob("*/")):
        foreign.update(own_files.run_pictures(folder))
    for path in reports.keys() - foreign:
        if path.suffix != PREVIOUS and _previous(path) not in foreign and not is_unfinished(path):
            with contextlib.suppress(OSError):  # open in Excel, or a read-only folder: writing there will say so
                path.replace(_previous(path))
    if not foreign or reports.get(junit):
        saving.require_writable(folder)
        saving.save(junit, _JUNIT)
    own_files.refuse_to_replace(foreign, "--output_path")


def delete_replaced(folder: Path) -> None:
    """Delete each `*.previous` whose place a new report has taken."""
    reports = own_files.run_reports(folder)
    for path in reports:
        if reports.get(_previous(path)):
            _previous(path).unlink()


def is_unfinished(report: Path) -> bool:
    """Whether this is the `junit.xml` that stands in until a run has written its own."""
    return own_files.has_content(report, re.escape(_UNFINISHED.encode()))


def withdraw_night(history: Path) -> None:
    """Say on a history's page that it lacks the latest night. Raises UsageError as `withdraw_run` does."""
    page = history / own_files.NIGHTLY_PAGE
    if own_files.history_reports(history).get(page) and not is_unfinished(page):
        saving.save(page, page.read_bytes().replace(b"<main>", f"<main>{_BANNER}".encode(), 1))
    require_own_history(history)


def require_own_history(history: Path) -> None:
    foreign = (path for path, ours in own_files.history_reports(history).items() if not ours)
    own_files.refuse_to_replace(foreign, "--history")


def _previous(report: Path) -> Path:
    return report.with_name(report.name + PREVIOUS)
