"""--known_failures: reads the list, marks the rows that it names, and says which of its lines are out of date."""

from __future__ import annotations

import dataclasses
import difflib
import fnmatch
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from augsuite.errors import UsageError
from augsuite.plan.jobs import DECODE, SUITES, Mode
from augsuite.plan.own_cases import domain_with
from augsuite.plan.selection import variants_of
from augsuite.reports.wording import some_of
from augsuite.results import Results, Row, Run, Status, grouped
from augsuite.text import file_name, one_line

SPEED = "speed"
NOT_IN_A_GLOB = re.compile(r"""[\s,;:#"'`\u2018\u2019\u201c\u201d]""")
_QUOTES = "\"'`\u2018\u2019\u201c\u201d"
_INVISIBLE = re.compile("[\ufeff\u200b]")  # from files that were joined, and from web pages
_BACKENDS = {"host": "host", "cpu": "host", "gpu": "gpu", "hip": "gpu", "cuda": "gpu"}
_TAG = re.compile(rf"\s*\[\s*({'|'.join([*_BACKENDS, *SUITES, DECODE, SPEED])})\s*\]", re.IGNORECASE | re.ASCII)
_MOST_NAMED = 5
_MOST_HINTS = 12  # each takes a search of all names


class RowName(NamedTuple):
    suite: str
    case: str
    qa_name: str  # in lower case


@dataclass(frozen=True)
class Line:
    """A line of the file. Without a tag of some kind, it holds for all of that kind."""

    number: int
    glob: str
    pattern: re.Pattern[str]
    reason: str
    suites: frozenset[str]
    backends: frozenset[str]
    speed_only: bool

    def names(self, suite: str, qa_name: str) -> bool:
        return (not self.suites or suite in self.suites) and bool(self.pattern.match(qa_name))

    def lists(self, row: Row, mode: Mode) -> bool:
        # Only a right output is timed, and only performance QA fails it for its time.
        if self.speed_only and not (mode is Mode.PERFORMANCE_QA and row.timing):
            return False
        return (not self.backends or row.backend in self.backends) and self.names(row.suite, row.qa_name)


@dataclass(frozen=True)
class KnownFailures:
    path: str = ""
    lines: Sequence[Line] = ()
    cases: Sequence[str] = ()  # the sources of users' own, whose rows a line may name too

    def line_of(self, row: Row, mode: Mode) -> Line | None:
        return next((line for line in self.lines if line.lists(row, mode)), None)

    def mark(self, row: Row, mode: Mode) -> None:
        line = self.line_of(row, mode)
        row.known = (line.reason or self._place(line)) if line else ""

    def applied_to(self, results: Results) -> Results:
        """Mark the rows of a run, and return it with the notes on this list."""
        for row in results.rows:
            self.mark(row, results.run.mode)
        notes = self.notes([(row, results.run) for row in results.rows])
        return dataclasses.replace(
            results, run=dataclasses.replace(results.run, known_failures=self.path, known_notes=notes)
        )

    def notes(self, rows: Sequence[tuple[Row, Run]]) -> str:
        """Return the text of `Run.known_notes`, for marked rows."""
        return "\n".join([*self._passes(rows), *self.unmatched(row for row, _ in rows)])

    def unmatched(self, rows: Iterable[Row] = ()) -> list[str]:
        """Describe each line that names no row of any suite. That does not depend on what a run selects."""
        if not self.lines:
            return []
        names = {*every_row(self.cases), *map(name_of, rows)}
        # The names of pipelines follow from the machine's cores and decoders.
        lines = (line for line in self.lines if DECODE not in line.suites)
        lost = [line for line in lines if not any(line.names(name.suite, name.qa_name) for name in names)]
        return [
            f"{self._place(line)}: {one_line(line.glob)} matches no row{_hint(line, names) if n < _MOST_HINTS else ''}"
            for n, line in enumerate(lost)
        ]

    def _passes(self, rows: Sequence[tuple[Row, Run]]) -> Iterator[str]:
        # A night has a row twice, and times it without the edge inputs.
        failed = {(row.backend, name_of(row)) for row, _ in rows if row.is_bad}
        listed = ((row, run) for row, run in rows if row.known and row.status is Status.PASSED)
        passed = [(row, run) for row, run in listed if (row.backend, name_of(row)) not in failed]
        for (line, backend), own in grouped(passed, lambda x: (self.line_of(x[0], x[1].mode), x[0].backend)).items():
            names = list(dict.fromkeys(row.qa_name for row, _ in own))
            how = "" if any(run.edge_inputs for _, run in own) else ", without the edge inputs"
            assert line is not None
            yield f"{self._place(line)} lists what passed on {backend}{how}: {some_of(names[:_MOST_NAMED], len(names))}"

    def _place(self, line: Line) -> str:
        return f"line {line.number} of {file_name(Path(self.path).name)}"


def load(path: Path | None, cases: Sequence[str] = (), may_be_missing: bool = False) -> KnownFailures:
    """Raises UsageError, which names the line."""
    if path is None:
        return KnownFailures()
    try:
        content = b"" if may_be_missing and not path.exists() else path.read_bytes()
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise UsageError(f"the known failures in {path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        number = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"line {number} of {path} is not UTF-8: save the file as UTF-8 text") from None
    lines = (_parse(path, *each) for each in enumerate(re.split(r"\r\n|[\r\n]", _INVISIBLE.sub("", text)), 1))
    return KnownFailures(str(path), tuple(filter(None, lines)), cases)


def _parse(path: Path, number: int, text: str) -> Line | None:
    written, _, reason = text.partition("#")
    if not (glob := written.strip().strip(_QUOTES).strip()):
        return None
    if NOT_IN_A_GLOB.search(glob) or not glob.isprintable():
        raise UsageError(
            f"line {number} of {path} is not one QA name or glob: {written.strip()[:80]!r}. "
            "Put each on a line of its own, with # before its reason"
        )
    tags = set()
    while tag := _TAG.match(reason):
        tags.add(tag[1].lower())
        reason = reason[tag.end() :]
    pattern = re.compile(fnmatch.translate(glob), re.IGNORECASE)
    backends = frozenset(_BACKENDS[tag] for tag in tags if tag in _BACKENDS)
    return Line(number, glob, pattern, one_line(reason), frozenset(tags & {*SUITES, DECODE}), backends, SPEED in tags)


def every_row(cases: Sequence[str] = ()) -> list[RowName]:
    """Name each variant of each case of the four suites."""
    return [
        RowName(domain.name, case.name, domain.names.qa_name(case, variant).lower())
        for domain in (domain_with(suite, cases) for suite in SUITES)
        for case in domain.cases
        for variant in variants_of(domain, case, extras=True)
    ]


def name_of(row: Row) -> RowName:
    return RowName(row.suite, row.name, row.qa_name.lower())


def _hint(line: Line, names: Iterable[RowName]) -> str:
    glob, own = line.glob.lower(), [name.qa_name for name in names if not line.suites or name.suite in line.suites]
    if any(name.startswith(f"{glob}_") for name in own):
        return f"; a name must match whole, as with {line.glob}_*"
    alike = [name for name in own if name[:3] == glob[:3]]
    return "".join(f"; the nearest is {name}" for name in difflib.get_close_matches(glob, alike, n=1, cutoff=0.8))
