"""Tells the files that augsuite wrote from a user's own, by their names and content.

It also withdraws an earlier verdict, so that a run that is killed or cannot start is not taken for a success.
Only the standard library is imported at the top, so that this works where a dependency is missing.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

from augsuite import saving
from augsuite.errors import UsageError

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
MARKER = ".augsuite"  # in each dated folder
PREVIOUS = ".previous"  # ends the name of a report that a later run has set aside
NIGHTLY_PAGE, NIGHTLY_WORKBOOK = "index.html", "nightly_summary.xlsx"
NIGHTS = "nights/????-??-??_??-??-??.??????Z"
SUMMARY, SUMMARY_MARK = "summary.md", "<!-- augsuite summary -->"  # its first line, which a reader does not see
GOLDEN_MANIFEST = rb'\A\{\s*"format":\s*\d+,\s*"sha256"'
FAILURES = "FAILURES"

_SEAL = b"# While this file is unchanged, the next run into its folder deletes it. Checksum: "
_MOST_READ = 1 << 24  # a user's file of the same name may be of any size
_PAGE = rb"Content-Security-Policy.*script-src &#x27;sha256-"
_SUMMARY = rb"\A" + SUMMARY_MARK.encode()
_PROFILE = rb'"Calls","TotalDurationNs","AverageNs","Percentage","MinNs","MaxNs"'
# For each name, what our file of that name has in it. Users keep these files, so a pattern may widen but not narrow.
_RUN_REPORTS = {
    "results.json": rb'\A\{\s*"format":\s*\d+,\s*"machine"',
    "junit.xml": rb'<testsuites name="augsuite"',
    "report.html": _PAGE,
    SUMMARY: _SUMMARY,
    "performance_results.xlsx": rb">report format<",
    "performance_qa_results.xlsx": rb">report format<",
    "QA_results.txt": rb"including all subvariants REQUESTED",
    "Tensor_*_raw_performance_log.txt": rb"\A(Running |\n\nUnreadable files|\Z)|: (SKIPPED|FAILED|CRASHED) \(",
    "consolidated_results*.stats.csv": _PROFILE,
    "Tensor_*/case_*/output_case*.stats.csv": _PROFILE,
    "case_*/output_case*.stats.csv": _PROFILE,
}
_HISTORY_REPORTS = {
    NIGHTLY_PAGE: _PAGE + rb".*<title>Nightly summary<",
    NIGHTLY_WORKBOOK: rb'<sheet [^>]*name="Nights"',
    SUMMARY: _SUMMARY,
}
_PICTURES = (
    "FAILURES/*_file[0-9]*.png",
    "FAILURES/*_trial[0-9]*.png",
    "FAILURES/*_edge[0-9]*.png",
    "FAILURES/*_threads[0-9]*.png",
    "P??[13]/rpp_*/*/*.jpg",
    "P??[13]/rpp_*/*_nifti*",
)


def run_reports(folder: Path) -> dict[Path, bool]:
    """The files in `folder` under the names of a run's reports, and whether augsuite wrote each."""
    is_run = is_run_folder(folder)  # RPP's own suite writes the same text files
    return {
        path: is_run and has_content(path, content)
        for name, content in _RUN_REPORTS.items()
        for suffix in ("", PREVIOUS)
        for path in folder.glob(name + suffix)
    }


def history_reports(folder: Path) -> dict[Path, bool]:
    """The same for the reports of a nightly history."""
    return {
        path: has_content(path, content) for name, content in _HISTORY_REPORTS.items() for path in folder.glob(name)
    }


def run_pictures(folder: Path) -> list[Path]:
    """The files in `folder` that lie where a run saves its previews and its pictures of failures."""
    from augsuite.cases.audio import CASES

    sounds = {f"{case.name}_{each.name}".rstrip("_") for case in CASES for each in case.subvariants}
    patterns = [*_PICTURES, *(f"{name}/*.{kind}" for name in sorted(sounds) for kind in ("wav", "png"))]
    return [path for pattern in patterns for path in folder.glob(pattern)]


def sealed(script: bytes, path: Path) -> bytes:
    """Add the last line by which a saved call's script is known. One that a user has edited or copied is theirs."""
    return script + _SEAL + hashlib.sha256(os.fsencode(path.name) + script).hexdigest()[:16].encode() + b"\n"


def archive_comment(path: Path) -> bytes:
    """Return the comment of a saved call's .npz file, with which that file ends."""
    return b"augsuite saved this failing call as " + os.fsencode(path.name)


def saved_calls(folder: Path) -> list[Path]:
    """The scripts and data of failing calls that a run has left in `folder`, but not the data of an edited script."""
    scripts = set(filter(_is_sealed, folder.glob(f"{FAILURES}/*.py")))
    data = (path for path in folder.glob(f"{FAILURES}/*.npz") if _end_of(path, 512).endswith(archive_comment(path)))
    return [*scripts, *(path for path in data if (own := path.with_suffix(".py")) in scripts or not own.exists())]


def delete_saved_calls(folder: Path) -> None:
    for path in saved_calls(folder):
        with saving.writing(path):
            path.unlink(missing_ok=True)


def _is_sealed(path: Path) -> bool:
    script = _end_of(path, _MOST_READ)
    return script == sealed(script.rpartition(_SEAL)[0], path)


def _end_of(path: Path, count: int) -> bytes:
    if os.path.isfile(path) and not path.is_symlink():
        with contextlib.suppress(OSError), path.open("rb") as file:
            file.seek(max(path.stat().st_size - count, 0))
            return file.read(count)
    return b""


def is_run_folder(folder: Path) -> bool:
    names = "results.json", "junit.xml"
    return any(has_content(folder / (name + end), _RUN_REPORTS[name]) for name in names for end in ("", PREVIOUS))


def written_in(folder: Path) -> set[Path]:
    """The files and whole sub-folders that runs, nights and `augsuite goldens` have left in `folder`."""
    found = {path for path, ours in history_reports(folder).items() if ours}
    if any(folder.glob(NIGHTS)):
        found.add(folder / "nights")
    if is_run_folder(folder):
        found.update(saved_calls(folder))
        found.update(run_pictures(folder), (path for path, ours in run_reports(folder).items() if ours))
    for archive in folder.glob("*.npz"):
        if has_content(manifest := archive.with_suffix(".json"), GOLDEN_MANIFEST):
            found |= {archive, manifest}
    return found


def has_content(path: Path, pattern: bytes) -> bool:
    """Whether `pattern` is in the file, or in a part of it if it is a workbook."""
    if not os.path.isfile(path):  # reading a pipe might never end
        return False
    try:
        if ".xlsx" not in path.suffixes:
            with path.open("rb") as file:
                return bool(re.search(pattern, file.read(_MOST_READ)))
        with zipfile.ZipFile(path) as book:
            return any(re.search(pattern, book.read(part)) for part in book.namelist())
    except (OSError, zipfile.BadZipFile, zlib.error):
        return False


def refuse_to_replace(foreign: Iterable[Path], flag: str) -> None:
    """Raise UsageError if there is any such file. `flag` is the one that named their folder."""
    for path in sorted(foreign):
        raise UsageError(
            f"{path} could be replaced, and this command did not write it: move it, or give another {flag}"
        )


def withdraw_run(folder: Path) -> None:
    """Rename the reports in `folder` to `*.previous`, and leave a `junit.xml` that fails.

    Raises UsageError if a user's own file has a name that the run needs.
    """
    reports, junit = run_reports(folder), folder / "junit.xml"
    foreign = {path for path, ours in reports.items() if not ours}
    if not is_run_folder(folder) and any(folder.glob("*/")):
        foreign.update(run_pictures(folder))
    for path in reports.keys() - foreign:
        if path.suffix != PREVIOUS and _previous(path) not in foreign and not is_unfinished(path):
            with contextlib.suppress(OSError):  # open in Excel, or a read-only folder: writing there will say so
                path.replace(_previous(path))
    if not foreign or reports.get(junit):
        saving.require_writable(folder)
        saving.save(junit, _JUNIT)
    refuse_to_replace(foreign, "--output_path")


def delete_replaced(folder: Path) -> None:
    """Delete each `*.previous` whose place a new report has taken."""
    reports = run_reports(folder)
    for path in reports:
        if reports.get(_previous(path)):
            _previous(path).unlink()


def is_unfinished(report: Path) -> bool:
    """Whether this is the `junit.xml` that stands in until a run has written its own."""
    return has_content(report, re.escape(_UNFINISHED.encode()))


def withdraw_night(history: Path) -> None:
    """Say on a history's page that it lacks the latest night. Raises UsageError as `withdraw_run` does."""
    page = history / NIGHTLY_PAGE
    if history_reports(history).get(page) and not is_unfinished(page):
        saving.save(page, page.read_bytes().replace(b"<main>", f"<main>{_BANNER}".encode(), 1))
    if has_content(history / SUMMARY, _SUMMARY):
        withdraw_summary(history / SUMMARY)
    require_own_history(history)


def withdraw_summary(path: Path) -> None:
    """Make an earlier summary say that it has no verdict. Raises UsageError if the file is a user's own."""
    if has_content(path, _SUMMARY):
        saving.save(path, f"{SUMMARY_MARK}\n### Incomplete: the latest run {_UNFINISHED}\n")
    elif os.path.lexists(path):
        refuse_to_replace([path], "--summary")


def require_own_history(history: Path) -> None:
    foreign = (path for path, ours in history_reports(history).items() if not ours)
    refuse_to_replace(foreign, "--history")


def _previous(report: Path) -> Path:
    return report.with_name(report.name + PREVIOUS)
