"""A history folder, the records of a night, and how they are stored.

Each night is one file that appears whole and is never changed. The page and the workbook are made from those.
"""

from __future__ import annotations

import collections
import contextlib
import datetime
import enum
import json
import operator
import statistics
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import filelock

from augsuite import results_file, saving
from augsuite.errors import UsageError
from augsuite.results import BadFile, Json, Results, Row, Run, Status
from augsuite.results_file import FILE_NAME, positive
from augsuite.source import Source

FORMAT = 1

RowKey: TypeAlias = tuple[str, tuple[str, ...]]  # the setup of a row's run, and what tells the row from its others


class Finding(enum.StrEnum):
    """What a night says of a row, the most urgent first. Histories store these words."""

    NEW_FAILURE = "new failure"
    REGRESSION = "regression"
    STILL_FAILING = "still failing"
    STILL_SLOWER = "still slower"
    NOW_SKIPPED = "now skipped"
    SUSPECT = "suspect"
    IMPROVEMENT = "improvement"
    FIXED = "fixed"
    ACCEPTED = "accepted"
    KNOWN_FAILURE = "known failure"  # stored as "still failing", which every release reads, with the row's `known`
    TOO_NOISY = "too noisy"
    NO_HISTORY = "no history"
    NONE = ""


FAILURES = Finding.NEW_FAILURE, Finding.STILL_FAILING
REGRESSIONS = Finding.REGRESSION, Finding.STILL_SLOWER
ACCEPTABLE = *REGRESSIONS, Finding.NOW_SKIPPED  # they fail a night until they are mended or accepted
_TROUBLES = {
    **dict.fromkeys(FAILURES, Finding.NEW_FAILURE),
    **{finding: finding for finding in (Finding.KNOWN_FAILURE, Finding.FIXED, Finding.NOW_SKIPPED)},
}
_FINDINGS = {finding.value: finding for finding in Finding}  # several times as quick as calling the enumeration
_key_of = operator.attrgetter("name", "variant", "input_layout", "output_layout", "input_depth", "output_depth")
# What two runs must share to be comparable. A night stores the facts, so that a release which asks for one more
# (with a default, as all new fields have) still finds the earlier nights.
_OF_MACHINE = "cpu", "cores", "gpu"
_OF_RUN = "suite", "mode", "backend", "impl", "parameters", "batch_size", "num_runs", "threads", "cold"


@dataclass(frozen=True, slots=True)
class Measurement:
    """The time of one row in one series of rounds."""

    median_ms: float
    iqr_ms: float
    yardsticks: dict[str, float]  # the median over the rounds of our time over theirs


@dataclass(frozen=True)
class SuiteRun:
    """One suite on one back end, checked or timed."""

    run: Run
    machine: Json
    bad_files: list[BadFile]
    inputs_hash: str
    setup: str  # runs are comparable if this is equal


@dataclass(frozen=True)
class Since:
    """When a failure, a slowdown or a skip began."""

    night: datetime.datetime  # the start of the first night that had it
    last_good: Source | None  # what the row's night before that tested; None if it had none, or was never good
    first_bad: Source
    bisect: str = ""  # a shell command for the repository's top folder; empty unless two clean commits differ

    @property
    def commits(self) -> dict[str, Source]:
        """The last good and the first bad, as far as anything is known of them."""
        both = {"last good": self.last_good, "first bad": self.first_bad}
        return {what: source for what, source in both.items() if source and source.words}


@dataclass(slots=True)
class JudgedRow:
    """A row of a run, with its measurements and its finding."""

    suite_run: SuiteRun
    row: Row
    measurements: list[Measurement]
    finding: Finding = Finding.NONE
    change: float | None = None  # 0.3 for 30 % more time
    limit: float | None = None  # the least change that would have counted
    usual_ms: float | None = None
    since: Since | None = None  # of a row that fails, is slower or is now skipped. Older nights have none

    @property
    def key(self) -> RowKey:
        return self.suite_run.setup, _key_of(self.row)

    @property
    def variant(self) -> tuple[object, ...]:
        """What a checked row shares with its timed row."""
        return self.row.suite, self.row.backend, _key_of(self.row)

    @property
    def median_ms(self) -> float | None:
        """Of all its measurements."""
        if len(self.measurements) == 1:  # most rows, and several times as quick
            return self.measurements[0].median_ms
        return statistics.median(each.median_ms for each in self.measurements) if self.measurements else None

    @property
    def in_timed_run(self) -> bool:
        return self.suite_run.run.mode.timed


@dataclass
class Night:
    started: datetime.datetime
    machine: str
    suite_runs: list[SuiteRun] = field(default_factory=list)
    rows: list[JudgedRow] = field(default_factory=list)
    interrupted: bool = False
    causes: dict[str, str] = field(default_factory=dict)  # of the files that cannot be read, by path
    unchecked: str = ""  # as in a run
    known_notes: str = ""  # likewise

    def add(self, found: Results, inputs_hash: str) -> list[JudgedRow]:
        facts = [*map(found.machine.get, _OF_MACHINE), *(getattr(found.run, name) for name in _OF_RUN)]
        setup = json.dumps([self.machine, inputs_hash, *facts])
        suite_run = SuiteRun(found.run, found.machine, found.bad_files, inputs_hash, setup)
        judged_rows = [JudgedRow(suite_run, row, measured(row)) for row in found.rows]
        self.note_bad_files(found.bad_files)
        self.suite_runs.append(suite_run)
        self.rows += judged_rows
        return judged_rows

    def merge_findings(self) -> None:
        """Leave one finding to a variant whose checked row and timed row say the same: that of the checked row."""
        found = [(judged, _TROUBLES[judged.finding]) for judged in self.rows if judged.finding in _TROUBLES]
        said = {(judged.variant, trouble) for judged, trouble in found if not judged.in_timed_run}
        for judged, trouble in found:
            if judged.in_timed_run and (judged.variant, trouble) in said:
                judged.finding = Finding.NONE

    def note_bad_files(self, files: list[BadFile]) -> None:
        self.causes |= {file.path: file.cause for file in files}

    @property
    def bad_files(self) -> list[BadFile]:
        return BadFile.sorted(self.causes)

    @property
    def passed_over(self) -> list[str]:
        """What in the input folders was not taken. Runs on the same folder say the same."""
        return list(dict.fromkeys(filter(None, (each.run.passed_over for each in self.suite_runs))))

    @property
    def skips_bad_files(self) -> bool:
        return all(suite_run.run.skip_bad_files for suite_run in self.suite_runs)

    def count_findings(self) -> collections.Counter[Finding]:
        return collections.Counter(judged.finding for judged in self.rows if judged.finding)

    def count(self, status: Status) -> int:
        return sum(judged.row.status is status for judged in self.rows)

    @property
    def rows_with_runs(self) -> list[tuple[Row, Run]]:
        return [(judged.row, judged.suite_run.run) for judged in self.rows]

    @property
    def tested(self) -> Source:
        """Older nights know only augsuite's own commit, which is that of augprim and of nothing else."""
        first = self.suite_runs[0]
        if first.run.tested.name or first.run.impl != "augprim":
            return first.run.tested
        return Source(first.run.impl, str(first.machine.get("commit") or ""))

    @property
    def exit_status(self) -> int:
        findings = self.count_findings()
        if any(findings[bad] for bad in FAILURES + ACCEPTABLE):
            return 1
        if self.unchecked:
            return 2
        # A suite none of whose files can be read is not excused by another that ran.
        ran = {judged.row.suite for judged in self.rows if judged.row.status is not Status.SKIPPED}
        has_no_inputs = any(suite_run.bad_files and suite_run.run.suite not in ran for suite_run in self.suite_runs)
        return 0 if ran and not has_no_inputs and (self.skips_bad_files or not self.causes) else 2


def when(time: datetime.datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


def measured(row: Row) -> list[Measurement]:
    """Return the row's one measurement, or none if it was not timed."""
    if (timing := row.timing) is None:
        return []
    yardsticks = timing.yardsticks or {"copy": 1 / timing.copy_share}  # a single run times no other
    return [Measurement(timing.median_ms, timing.iqr_ms, yardsticks)]


def read(path: Path) -> Night:
    """Read a night's file or a single run's, or the folder of one. Raises UsageError, with the path and the cause."""
    with results_file.reading(path) as stored:
        night = _night_from_json(stored) if "runs" in stored else _night_of_run(results_file.from_json(stored))
        if not night.rows:
            raise ValueError("it has no rows")
        return night


def to_text(night: Night) -> str:
    def stored(suite_run: SuiteRun) -> Json:
        judged_rows = [judged for judged in night.rows if judged.suite_run is suite_run]
        found = Results(suite_run.machine, suite_run.run, [judged.row for judged in judged_rows], suite_run.bad_files)
        run = results_file.to_json(found)
        rows = [row | _finding_to_json(judged) for row, judged in zip(run["rows"], judged_rows, strict=True)]
        return run | {"rows": rows, "inputs_hash": suite_run.inputs_hash}

    whole = {
        "format": FORMAT,
        "started": night.started.isoformat(),
        "machine_name": night.machine,
        "interrupted": night.interrupted,
        "unchecked": night.unchecked,
        "known_notes": night.known_notes,
        "bad_files": list(map(asdict, night.bad_files)),
        "runs": list(map(stored, night.suite_runs)),
    }
    return json.dumps(_rounded(whole), separators=(",", ":"), allow_nan=False) + "\n"


def _night_from_json(stored: Json) -> Night:
    results_file.require_format(stored, FORMAT)
    night = Night(_local(stored["started"]), str(stored["machine_name"]), interrupted=bool(stored["interrupted"]))
    night.unchecked = str(stored.get("unchecked", ""))
    night.known_notes = str(stored.get("known_notes", ""))
    night.note_bad_files(results_file.bad_files_in(stored))
    for run in stored["runs"]:
        for judged, row in zip(night.add(results_file.from_json(run), run["inputs_hash"]), run["rows"], strict=True):
            judged.finding = Finding.KNOWN_FAILURE if judged.row.is_known_failure else _FINDINGS[row.get("finding", "")]
            if "measurements" in row:
                judged.measurements = list(map(_measurement, row["measurements"]))
            if "change" in row:
                judged.change = positive(row["change"] + 1) - 1
                judged.limit, judged.usual_ms = positive(row["limit"]), positive(row["usual_ms"])
            if "since" in row:
                judged.since = _since(row["since"])
    return night


def _night_of_run(found: Results) -> Night:
    night = Night(_local(found.run.started), str(found.machine["hostname"]), interrupted=found.run.interrupted)
    night.add(found, inputs_hash="")
    night.known_notes = found.run.known_notes
    return night


def _local(time: str) -> datetime.datetime:
    return datetime.datetime.fromisoformat(time).astimezone()


def _finding_to_json(judged: JudgedRow) -> Json:
    finding = Finding.STILL_FAILING if judged.finding is Finding.KNOWN_FAILURE else judged.finding
    notes: Json = {"finding": finding} if finding else {}
    if judged.measurements:
        notes["measurements"] = list(map(asdict, judged.measurements))
    if judged.change is not None:
        notes |= {"change": judged.change, "limit": judged.limit, "usual_ms": judged.usual_ms}
    if judged.since:
        notes["since"] = asdict(judged.since) | {"night": judged.since.night.isoformat()}
    return notes


def _since(stored: Json) -> Since:
    good = Source.from_json(stored["last_good"]) if stored["last_good"] else None
    return Since(_local(stored["night"]), good, Source.from_json(stored["first_bad"]), str(stored["bisect"]))


def _rounded(value: Any) -> Any:
    """Keep five digits. More are noise, and would double the room and the time that the samples take."""
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return float(f"{value:.5g}") if isinstance(value, float) else value


def _measurement(stored: Json) -> Measurement:
    ratios = {name: positive(ratio) for name, ratio in stored["yardsticks"].items()}
    return Measurement(positive(stored["median_ms"]), float(stored["iqr_ms"]), ratios)


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged: dict[Path, str] = {}  # the nights that were passed over, and why
        self._nights = folder / "nights"

    def paths(self) -> list[Path]:
        """List the nights' files, newest first. A night that was killed, or is still running, has no file."""
        return sorted(self._nights.glob(f"*/{FILE_NAME}"), reverse=True)

    def nights(self) -> Iterator[Night]:
        """Read the nights newest first, and one at a time, since a year of them is too much to hold."""
        return (night for _, night in self.nights_with_folders())

    def nights_with_folders(self) -> Iterator[tuple[Path, Night]]:
        for path in self.paths():
            try:
                night = read(path)
            except UsageError as error:
                self.damaged[path] = str(error)
            else:
                night.merge_findings()  # earlier releases stored both
                yield path.parent, night

    @contextlib.contextmanager
    def lock(self, work: str) -> Iterator[None]:
        """Wait until no other process does this work here. The system frees the lock of one that is killed."""
        with saving.writing(f"into {self.folder}"):
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / f".{work}.lock").touch()
        lock = filelock.FileLock(self.folder / f".{work}.lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            print(f"waiting for another {work} in {self.folder}", file=sys.stderr, flush=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def new_folder(self, started: datetime.datetime) -> Iterator[Path]:
        """Make a night's folder, named in UTC so that names sort by time. It is removed again if it stays empty."""
        folder = self._nights / f"{started.astimezone(datetime.UTC):%Y-%m-%d_%H-%M-%S.%f}Z"
        with saving.writing(f"into {self._nights}"):
            folder.mkdir(parents=True)
        try:
            saving.require_writable(folder)
            yield folder
        finally:
            with contextlib.suppress(OSError):
                folder.rmdir()
