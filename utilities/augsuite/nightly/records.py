"""A night, and its `results.json`. Reading checks every value that is used later, so that damage shows here."""

from __future__ import annotations

import collections
import datetime
import enum
import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from augsuite import results
from augsuite.errors import UsageError
from augsuite.nightly.change import Measurement
from augsuite.results import BadFile, Status

FORMAT = 1

Json: TypeAlias = dict[str, Any]


class Finding(enum.StrEnum):
    """The most urgent first."""

    NEW_FAILURE = "new failure"
    REGRESSION = "regression"
    STILL_FAILING = "still failing"
    STILL_SLOWER = "still slower"
    SUSPECT = "suspect"
    NOW_SKIPPED = "now skipped"
    IMPROVEMENT = "improvement"
    FIXED = "fixed"
    ACCEPTED = "accepted"
    TOO_NOISY = "too noisy"
    NO_HISTORY = "no history"
    NONE = ""


FAILURES = Finding.NEW_FAILURE, Finding.STILL_FAILING
REGRESSIONS = Finding.REGRESSION, Finding.STILL_SLOWER
# Several times as quick as calling the enumeration, and a year has millions of rows.
_STATUSES = {status.value: status for status in Status}
_FINDINGS = {finding.value: finding for finding in Finding}


class Key(NamedTuple):
    name: str
    variant: str
    input_layout: str
    output_layout: str
    input_depth: str
    output_depth: str


class Figures(NamedTuple):
    min_ms: float
    avg_ms: float
    max_ms: float
    median_ms: float
    gb_per_s: float
    copy_share: float
    baseline: str
    speedup: float | None
    frames_per_s: float | None


@dataclass(slots=True)
class Entry:
    """A row of a run, and what was made of it."""

    part: Part
    key: Key
    title: str
    status: Status
    reason: str
    finding: Finding
    figures: Figures | None = None
    measurements: list[Measurement] = field(default_factory=list)
    change: float | None = None  # 0.3 for 30 % more time
    limit: float | None = None  # the least change that would have counted
    usual_ms: float | None = None


@dataclass(frozen=True)
class Part:
    """One suite on one back end, checked or timed."""

    suite: str
    backend: str
    impl: str
    timed: bool
    machine: Json
    run: Json
    setup: str  # parts are comparable if this is equal
    has_bad_files: bool = False


@dataclass
class Night:
    started: datetime.datetime
    machine: str
    parts: list[Part] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    interrupted: bool = False
    causes: dict[str, str] = field(default_factory=dict)  # of the files that cannot be read, by path

    def add(self, stored: Json) -> list[Entry]:
        """Take in a run, in the form of its own `results.json`."""
        _require_format(stored, results.FORMAT)
        run = dict(stored["run"])
        timed = run["mode"].startswith("performance")
        setup = json.dumps(stored.get("setup"), sort_keys=True)
        suite, backend, impl = (str(run[name]) for name in ("suite", "backend", "impl"))
        part = Part(suite, backend, impl, timed, dict(stored["machine"]), run, setup, bool(stored.get("bad_files")))
        entries = [_entry(part, row) for row in stored["rows"]]
        self.note_bad_files(stored)
        self.parts.append(part)
        self.entries += entries
        return entries

    def note_bad_files(self, stored: Json) -> None:
        self.causes |= {str(file["path"]): str(file["cause"]) for file in stored.get("bad_files", ())}

    @property
    def bad_files(self) -> list[BadFile]:
        return [BadFile(*each) for each in sorted(self.causes.items())]

    @property
    def skips_bad_files(self) -> bool:
        return all(part.run.get("skip_bad_files") for part in self.parts)

    def tally(self) -> collections.Counter[Finding]:
        return collections.Counter(entry.finding for entry in self.entries if entry.finding)

    def count(self, status: Status) -> int:
        return sum(entry.status is status for entry in self.entries)

    @property
    def commit(self) -> str:
        return str(self.parts[0].machine.get("commit") or "")

    @property
    def exit_status(self) -> int:
        tally = self.tally()
        if any(tally[bad] for bad in FAILURES + REGRESSIONS):
            return 1
        # A suite none of whose files can be read is not excused by another that ran.
        ran = {entry.part.suite for entry in self.entries if entry.status is Status.PASSED}
        starved = any(part.has_bad_files and part.suite not in ran for part in self.parts)
        return 0 if ran and not starved and (self.skips_bad_files or not self.causes) else 2


def read(path: Path) -> Night:
    """A night's file, or a single run's. Raises UsageError, with the path and the cause, if it is neither."""
    try:
        stored = json.loads(path.read_bytes())
        _require_format(stored, FORMAT if "runs" in stored else results.FORMAT)
        runs = stored.get("runs", [stored])
        started = datetime.datetime.fromisoformat(stored.get("started") or runs[0]["run"]["started"]).astimezone()
        night = Night(started, str(stored.get("machine_name") or runs[0]["machine"]["hostname"]))
        night.interrupted = bool(stored.get("interrupted"))
        night.note_bad_files(stored)
        for run in runs:
            night.add(run)
        if not night.entries:
            raise ValueError("it has no rows")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None
    except _LaterFormat as error:
        raise UsageError(f"{path} has format {error}, which takes a later augsuite") from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise UsageError(f"{path} is damaged: {cause}") from None
    return night


def to_text(night: Night, runs: list[Json]) -> str:
    """`runs` are what was added to the night, in the same order."""
    entries = iter(night.entries)
    header = {"format": FORMAT, "started": night.started.isoformat(), "machine_name": night.machine}
    noted = [run | {"rows": [row | dict(_notes(next(entries))) for row in run["rows"]]} for run in runs]
    whole = header | {"interrupted": night.interrupted, "bad_files": list(map(asdict, night.bad_files)), "runs": noted}
    return json.dumps(_rounded(whole), separators=(",", ":"), allow_nan=False) + "\n"


class _LaterFormat(Exception):
    pass


def _require_format(stored: Json, known: int) -> None:
    if stored["format"] > known:
        raise _LaterFormat(stored["format"])


def _notes(entry: Entry) -> Iterator[tuple[str, object]]:
    yield from (("status", entry.status), ("reason", entry.reason))  # it may have failed when measured again
    if entry.finding:
        yield "finding", entry.finding
    if entry.measurements:
        yield "measurements", [asdict(each) for each in entry.measurements]
    if entry.change is not None:
        yield from (("change", entry.change), ("limit", entry.limit), ("usual_ms", entry.usual_ms))


def _rounded(value: Any) -> Any:
    """Further digits are noise, and would double the room and the time that the samples take."""
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return float(f"{value:.5g}") if isinstance(value, float) else value


def _entry(part: Part, row: Json) -> Entry:
    key = Key(
        row["name"], row["variant"], row["input_layout"], row["output_layout"], row["input_depth"], row["output_depth"]
    )
    "".join(key)  # raises unless all of it is text
    finding = _FINDINGS[row.get("finding", "")]
    entry = Entry(part, key, str(row["title"]), _STATUSES[row["status"]], str(row["reason"]), finding)
    if "median_ms" not in row:
        return entry
    times = [_positive(row[name]) for name in ("min_ms", "avg_ms", "max_ms", "median_ms")]
    share = _positive(row["copy_share"])
    speedup, rival = min(((_positive(b["speedup"]), str(b["name"])) for b in row["baselines"]), default=(None, ""))
    least, mean, most, median = times
    traffic = int(row["bytes_moved"]) / median / 1e6
    frames = None if row.get("frames_per_s") is None else _positive(row["frames_per_s"])
    entry.figures = Figures(least, mean, most, median, traffic, share, rival, speedup, frames)
    first = row | {"yardsticks": row.get("yardsticks") or {"copy": 1 / share}}  # a single run times no other
    entry.measurements = [_measurement(each) for each in row.get("measurements") or [first]]
    if "change" in row:
        entry.change = _positive(row["change"] + 1) - 1
        entry.limit, entry.usual_ms = _positive(row["limit"]), _positive(row["usual_ms"])
    return entry


def _measurement(stored: Json) -> Measurement:
    ratios = {name: _positive(ratio) for name, ratio in stored["yardsticks"].items()}
    return Measurement(_positive(stored["median_ms"]), float(stored["iqr_ms"]), ratios)


def _positive(value: float) -> float:
    if not 0 < value < math.inf:
        raise ValueError(f"{value!r} is no time or ratio")
    return value
