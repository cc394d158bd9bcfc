"""--write_known_failures: adds lines for new failures to the end of a list. What is there is never touched."""

from __future__ import annotations

import contextlib
import functools
import glob
import json
import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from augsuite import saving
from augsuite.errors import UsageError
from augsuite.plan import known_failures
from augsuite.plan.jobs import DECODE
from augsuite.plan.known_failures import NOT_IN_A_GLOB, SPEED, RowName, every_row, name_of
from augsuite.reports.wording import counted
from augsuite.results import Row, Run, grouped
from augsuite.text import file_name, one_line

_HEADING = "# Known failures, for augsuite --known_failures: a glob on a row's QA name, then # and the reason."
_LONGEST_REASON = 160


def require_list(path: Path, cases: Sequence[str]) -> None:
    """Raise UsageError unless lines can be added to this file, so that a slip of the hand spoils no other."""
    if os.path.lexists(path):
        if not path.is_file():
            raise UsageError(f"--write_known_failures {path} is not a file")
        known = known_failures.load(path, cases)
        is_tagged = any(line.backends for line in known.lines)  # as ours are, also for cases that this run lacks
        if known.lines and not is_tagged and len(known.unmatched()) == len(known.lines):
            raise UsageError(f"{path} names no row, so it may be no list of known failures: give another file")
        if not json.detect_encoding(path.read_bytes()).startswith("utf-8"):
            raise UsageError(f"lines can be added only to UTF-8: save {path} as that")
        with saving.writing(path):
            path.open("ab").close()
    else:
        saving.require_writable(path.parent)


def add(path: Path, cases: Sequence[str], rows: Sequence[tuple[Row, Run]], unsaved: list[str]) -> None:
    """List the bad rows that the file does not, and say so. Adds to `unsaved` why they could not be."""
    known = known_failures.load(path, may_be_missing=True)
    new = [row for row, run in rows if row.is_bad and not known.line_of(row, run.mode)]
    with saving.noting(unsaved):
        _append(path, lines := list(_lines(new, cases)))
        with saving.writing(saving.OUTPUT):
            print(f"Added {counted(len(lines), 'line')} to {file_name(str(path))}")


def _append(path: Path, lines: Sequence[str]) -> None:
    with saving.writing(path), path.open("a+b", buffering=0) as file:
        file.seek(0)
        before = file.read()
        newline = "\r\n" if b"\r\n" in before else "\n"
        start = [_HEADING] if not before else [""] if lines and not before.endswith((b"\n", b"\r")) else []
        content = "".join(line + newline for line in [*start, *lines]).encode()
        try:
            while content:
                content = content[file.write(content) :]
        except OSError:
            with contextlib.suppress(OSError):
                file.truncate(len(before))  # half a line could cover more than the whole one
            raise


def _lines(rows: Sequence[Row], cases: Sequence[str]) -> Iterator[str]:
    names = {*every_row(cases), *map(name_of, rows)}
    kinds = grouped(rows, lambda row: (row.suite, row.name, row.backend, bool(row.timing)))
    for (suite, case, backend, is_slow), own in kinds.items():
        near = [name for name in names if name.qa_name.startswith(case.lower())]
        for text, covered in _globs(own, [name for name in near if name.suite == suite]):
            is_shared = any(name.suite != suite and _matches(text, name.qa_name) for name in near)
            tags = [suite] * (is_shared or suite == DECODE) + [backend] + [SPEED] * is_slow
            first = covered[0]
            count = f"{len(covered)} rows; the first " if len(covered) > 1 else ""
            reason = one_line(re.sub(r"; (see|to repeat it:) .*", "", first.reason))  # those paths will not last
            reason = textwrap.shorten(reason, _LONGEST_REASON, placeholder=" ...")
            written = "*".join(NOT_IN_A_GLOB.sub("?", glob.escape(part)) for part in text)
            yield f"{written}  # {' '.join(f'[{tag}]' for tag in tags)} {count}{first.status.lower()}: {reason}"


def _globs(rows: Sequence[Row], near: Sequence[RowName]) -> Iterator[tuple[tuple[str, ...], list[Row]]]:
    """Cover the failures of one case. A glob is the parts around its star, and covers nothing else of the suite."""
    failed = {name.qa_name: row for row in rows for name in [name_of(row)]}

    @functools.cache
    def covered(parts: tuple[str, ...]) -> list[str]:
        matched = [name.qa_name for name in near if _matches(parts, name.qa_name)]
        return matched if all(name in failed for name in matched) else []

    left = dict(failed)
    while left:
        key, row = next(iter(left.items()))
        cuts = [found.start() for found in re.finditer("_", row.qa_name) if found.start() >= len(row.name)]
        heads, tails = [row.qa_name[: cut + 1] for cut in cuts], ["", *(row.qa_name[cut:] for cut in cuts)]
        # Not all names of pipelines can be listed, so no glob is safe among them.
        starred = [(head, tail) for head in heads for tail in tails if row.suite != DECODE]
        choices = [(row.qa_name,), *(parts for parts in starred if _matches(parts, key))]
        best = max(choices, key=lambda parts: (sum(name in left for name in covered(parts)), -len(parts)))
        yield best, [row, *(failed[name] for name in covered(best) if name != key)]
        left = {name: each for name, each in left.items() if not _matches(best, name)}


def _matches(parts: Sequence[str], name: str) -> bool:
    if len(parts) == 1:
        return name == parts[0].lower()
    head, tail = parts
    return name.startswith(head.lower()) and name[len(head) :].endswith(tail.lower())
