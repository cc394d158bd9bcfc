"""A night, and its file: the results of its runs, and what was made of each row."""

from __future__ import annotations

import collections
import datetime
import enum
import json
import operator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from augsuite import results
from augsuite.nightly.change import Measurement
from augsuite.results import BadFile, Json, Results, Row, Status, positive

FORMAT = 1

Key: TypeAlias = tuple[str, ...]  # tells a row from the others of its run


class Finding(enum.StrEnum):
    """The most urgent first. Histories store these words."""

    NEW_FAILURE = "new failure"
    REGRESSION = "regression"
    STILL_FAILING = "still failing"
    STILL_SLOWER = "still slower"
    NOW_SKIPPED = "now skipped"
    SUSPECT = "suspect"
    IMPROVEMENT = "improvement"
    FIXED = "fixed"
    ACCEPTED = "accepted"
    TOO_NOISY = "too noisy"
    NO_HISTORY = "no history"
    NONE = ""


FAILURES = Finding.NEW_FAILURE, Finding.STILL_FAILING
REGRESSIONS = Finding.REGRESSION, Finding.STILL_SLOWER
ACCEPTABLE = *REGRESSIONS, Finding.NOW_SKIPPED  # they fail a night until they are mended or accepted
_FINDINGS = {finding.value: finding for finding in Finding}  # several times as quick as calling the enumeration
_key_of = operator.attrgetter("name", "variant", "input_layout", "output_layout", "input_depth", "output_depth")
# What two runs must share to be comparable. A night stores the facts, so that a release which asks for one more
# (with a default, as all new fields have) still finds the earlier nights.
_OF_MACHINE = "cpu", "cores", "gpu"
_OF_RUN = "suite", "mode", "backend", "impl", "parameters", "batch_size", "num_runs", "threads", "cold"


@dataclass(frozen=True)
class Part:
    """One suite on one back end, checked or timed."""

    run: results.Run
    machine: Json
    bad_files: list[BadFile]
    inputs_hash: str
    setup: str  # parts are comparable if this is equal


@dataclass(slots=True)
class Entry:
    """A row of a run, and what was made of it."""

    part: Part
    row: Row
    measurements: list[Measurement]
    finding: Finding = Finding.NONE
    change: float | None = None  # 0.3 for 30 % more time
    limit: float | None = None  # the least change that would have counted
    usual_ms: float | None = None

    @property
    def key(self) -> Key:
        return _key_of(self.row)


@dataclass
class Night:
    started: datetime.datetime
    machine: str
    parts: list[Part] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    interrupted: bool = False
    causes: dict[str, str] = field(default_factory=dict)  # of the files that cannot be read, by path
    unchecked: str = ""  # as in a run

    def add(self, found: Results, inputs_hash: str) -> list[Entry]:
        facts = [*map(found.machine.get, _OF_MACHINE), *(getattr(found.run, name) for name in _OF_RUN)]
        setup = json.dumps([self.machine, inputs_hash, *facts])
        part = Part(found.run, found.machine, found.bad_files, inputs_hash, setup)
        entries = [Entry(part, row, measured(row)) for row in found.rows]
        self.note_bad_files(found.bad_files)
        self.parts.append(part)
        self.entries += entries
        return entries

    def note_bad_files(self, files: list[BadFile]) -> None:
        self.causes |= {file.path: file.cause for file in files}

    @property
    def bad_files(self) -> list[BadFile]:
        return BadFile.sorted(self.causes)

    @property
    def skips_bad_files(self) -> bool:
        return all(part.run.skip_bad_files for part in self.parts)

    def tally(self) -> collections.Counter[Finding]:
        return collections.Counter(entry.finding for entry in self.entries if entry.finding)

    def count(self, status: Status) -> int:
        return sum(entry.row.status is status for entry in self.entries)

    @property
    def commit(self) -> str:
        return str(self.parts[0].machine.get("commit") or "")

    @property
    def exit_status(self) -> int:
        tally = self.tally()
        if any(tally[bad] for bad in FAILURES + ACCEPTABLE):
            return 1
        if self.unchecked:
            return 2
        # A suite none of whose files can be read is not excused by another that ran.
        passed = Status.PASSED
        ran = {entry.row.suite for entry in self.entries if entry.row.status is passed}
        starved = any(part.bad_files and part.run.suite not in ran for part in self.parts)
        return 0 if ran and not starved and (self.skips_bad_files or not self.causes) else 2


def measured(row: Row) -> list[Measurement]:
    """Its one measurement, or none if it was not timed."""
    if (timing := row.timing) is None:
        return []
    yardsticks = timing.yardsticks or {"copy": 1 / timing.copy_share}  # a single run times no other
    return [Measurement(timing.median_ms, timing.iqr_ms, yardsticks)]


def read(path: Path) -> Night:
    """A night's file or a single run's, or the folder of one. Raises UsageError, with the path and the cause."""
    with results.reading(path) as stored:
        night = _night(stored) if "runs" in stored else _single(Results.from_json(stored))
        if not night.entries:
            raise ValueError("it has no rows")
        return night


def to_text(night: Night) -> str:
    def stored(part: Part) -> Json:
        entries = [entry for entry in night.entries if entry.part is part]
        run = Results(part.machine, part.run, [entry.row for entry in entries], part.bad_files).to_json()
        rows = [row | _notes(entry) for row, entry in zip(run["rows"], entries, strict=True)]
        return run | {"rows": rows, "inputs_hash": part.inputs_hash}

    whole = {
        "format": FORMAT,
        "started": night.started.isoformat(),
        "machine_name": night.machine,
        "interrupted": night.interrupted,
        "unchecked": night.unchecked,
        "bad_files": list(map(asdict, night.bad_files)),
        "runs": list(map(stored, night.parts)),
    }
    return json.dumps(_rounded(whole), separators=(",", ":"), allow_nan=False) + "\n"


def _night(stored: Json) -> Night:
    results.require_format(stored, FORMAT)
    night = Night(_local(stored["started"]), str(stored["machine_name"]), interrupted=bool(stored["interrupted"]))
    night.unchecked = str(stored.get("unchecked", ""))
    night.note_bad_files(results.bad_files_in(stored))
    for run in stored["runs"]:
        for entry, row in zip(night.add(Results.from_json(run), run["inputs_hash"]), run["rows"], strict=True):
            entry.finding = _FINDINGS[row.get("finding", "")]
            if "measurements" in row:
                entry.measurements = list(map(_measurement, row["measurements"]))
            if "change" in row:
                entry.change = positive(row["change"] + 1) - 1
                entry.limit, entry.usual_ms = positive(row["limit"]), positive(row["usual_ms"])
    return night


def _single(found: Results) -> Night:
    night = Night(_local(found.run.started), str(found.machine["hostname"]), interrupted=found.run.interrupted)
    night.add(found, inputs_hash="")
    return night


def _local(time: str) -> datetime.datetime:
    return datetime.datetime.fromisoformat(time).astimezone()


def _notes(entry: Entry) -> Json:
    notes: Json = {"finding": entry.finding} if entry.finding else {}
    if entry.measurements:
        notes["measurements"] = list(map(asdict, entry.measurements))
    if entry.change is not None:
        notes |= {"change": entry.change, "limit": entry.limit, "usual_ms": entry.usual_ms}
    return notes


def _rounded(value: Any) -> Any:
    """Further digits are noise, and would double the room and the time that the samples take."""
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return float(f"{value:.5g}") if isinstance(value, float) else value


def _measurement(stored: Json) -> Measurement:
    ratios = {name: positive(ratio) for name, ratio in stored["yardsticks"].items()}
    return Measurement(positive(stored["median_ms"]), float(stored["iqr_ms"]), ratios)
