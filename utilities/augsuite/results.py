"""What a run found. The reports read this and nothing else; `results.json` is the same, written out."""

from __future__ import annotations

import dataclasses
import enum
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, final

from augsuite.errors import UsageError
from augsuite.jobs import Mode, Settings, Variant
from augsuite.timing.gate import Verdict

FORMAT = 1


class Status(enum.StrEnum):
    PASSED = "PASSED"
    FAILED = "FAILED"
    CRASHED = "CRASHED"
    SKIPPED = "SKIPPED"


@final
@dataclass(frozen=True)
class Baseline:
    name: str
    median_ms: float
    speedup: float  # its time over ours
    verdict: Verdict
    note: str
    samples_ms: list[float]


@dataclass(frozen=True)
class KernelTimes:
    """Of all launches of one kernel in a variant's profile."""

    name: str
    calls: int
    total_ms: float
    min_ms: float
    max_ms: float


@final
@dataclass(frozen=True)
class Timing:
    """Per call on one batch."""

    min_ms: float
    avg_ms: float
    max_ms: float
    median_ms: float
    iqr_ms: float
    wall_ms: float  # the call and the wait for its result
    bytes_moved: int
    copy_ms: float
    copy_share: float
    baselines: list[Baseline]
    samples_ms: list[float]
    kernels: list[KernelTimes] = dataclasses.field(default_factory=list)  # with --profiling
    yardsticks: dict[str, float] = dataclasses.field(default_factory=dict)  # our time over theirs, in a nightly run
    frames_per_s: float | None = None  # of a pipeline


@dataclass(frozen=True)
class Row:
    suite: str
    case: int
    name: str
    variant: str
    input_layout: str
    output_layout: str
    input_depth: str
    output_depth: str
    backend: str
    impl: str
    status: Status
    reason: str
    oracle: str
    max_error: float | None
    title: str  # "resize bilinear"
    run_name: str
    qa_name: str
    first_call_ms: float | None  # includes compiling
    first_call_cpu_ms: float | None
    timing: Timing | None
    values: dict[str, list[float]]  # a reduction's results by input, in unit mode
    machine: str = ""  # the host name; several if a cluster shared out the batches
    picture: str | None = None  # of the failure; its path within the run's folder
    left_out: int = 0  # samples that the case cannot take

    @classmethod
    def of(cls, settings: Settings, variant: Variant, /, **rest: Any) -> Row:
        """`rest` are the fields that neither the settings nor the variant tell."""
        return cls(
            suite=settings.suite,
            case=variant.case,
            variant=variant.subvariant,
            input_layout=variant.input_layout,
            output_layout=variant.output_layout,
            input_depth=variant.input_depth,
            output_depth=variant.output_depth,
            backend=settings.backend,
            impl=settings.implementation,
            **rest,
        )

    @property
    def is_bad(self) -> bool:
        return self.status in (Status.FAILED, Status.CRASHED)

    @property
    def layouts(self) -> str:
        return _change(self.input_layout, self.output_layout)

    @property
    def depths(self) -> str:
        return _change(self.input_depth, self.output_depth)

    @property
    def rival(self) -> Baseline | None:
        """The fastest baseline."""
        return min(self.timing.baselines if self.timing else (), key=lambda baseline: baseline.speedup, default=None)

    @property
    def speed_verdict(self) -> str:
        """In a word or two; empty for a row that was not timed."""
        if self.timing is None:
            return ""
        verdicts = {baseline.verdict for baseline in self.timing.baselines}
        return next((str(verdict) for verdict in reversed(Verdict) if verdict in verdicts), "no baseline")


@dataclass(frozen=True)
class Run:
    suite: str
    mode: Mode
    program: str
    noun: str
    started: str
    backend: str
    impl: str
    inputs: str
    file_count: int
    batch_size: int
    num_runs: int
    threads: int
    cold: bool
    seed: int
    sweep: int
    case_count: int
    random_case_count: int
    interrupted: bool = False
    unsaved: str = ""  # the first preview or failure picture that could not be written, and why
    skip_bad_files: bool = False
    parameters: str = ""  # those given on the command line, as "alpha=1.5 roi=[0, 0, 8, 8]"

    @classmethod
    def of(cls, settings: Settings, /, **rest: Any) -> Run:
        """`rest` are the fields that the settings do not tell."""
        # JSON, because histories are matched by this text, and Python's own spelling of a value may change.
        given = (f"{name}={json.dumps(value, default=str, skipkeys=True)}" for name, value in sorted(settings.overrides))
        return cls(
            suite=settings.suite,
            mode=settings.mode,
            backend=settings.backend,
            impl=settings.implementation,
            cold=settings.cold,
            seed=settings.seed,
            sweep=settings.sweep,
            skip_bad_files=settings.skip_bad_files,
            parameters=" ".join(given),
            **rest,
        )


@dataclass(frozen=True)
class BadFile:
    """An input that cannot be read."""

    path: str
    cause: str


@dataclass(frozen=True)
class Progress:
    """Of a run, after one variant has done one batch."""

    share: float  # of all batches of all variants
    failing: int  # variants that have failed so far, finished or not
    row: Row | None  # if that batch was its last


@dataclass(frozen=True)
class Results:
    machine: dict[str, Any]
    run: Run
    rows: list[Row]
    bad_files: list[BadFile] = dataclasses.field(default_factory=list)

    def count(self, *statuses: Status) -> int:
        return sum(row.status in statuses for row in self.rows)

    @property
    def exit_status(self) -> int:
        if self.run.interrupted:
            return 130
        if any(row.is_bad for row in self.rows):
            return 1
        return 0 if self.count(Status.PASSED) and (self.run.skip_bad_files or not self.bad_files) else 2

    def to_json(self) -> dict[str, Any]:
        rows = [vars(row) | (dataclasses.asdict(row.timing) if row.timing else {}) for row in self.rows]
        for row in rows:
            del row["timing"]
        run, bad_files = dataclasses.asdict(self.run), [dataclasses.asdict(file) for file in self.bad_files]
        return {"format": FORMAT, "machine": self.machine, "run": run, "bad_files": bad_files, "rows": rows}


def load(path: Path) -> Results:
    """A `results.json`, or the one in a run's folder. Keys of later releases are passed over."""
    path = path / "results.json" if path.is_dir() else path

    def made(kind: Any, stored: dict[str, Any], **converted: Any) -> Any:
        names = [field.name for field in dataclasses.fields(kind)]
        return kind(**{name: stored[name] for name in names if name in stored} | converted)

    def timing(row: dict[str, Any]) -> Any:
        baselines = [made(Baseline, each, verdict=Verdict(each["verdict"])) for each in row["baselines"]]
        if not all(ms > 0 for ms in (row["median_ms"], row["copy_share"], *(each.speedup for each in baselines))):
            raise ValueError("a time is not above 0")
        return made(Timing, row, baselines=baselines, kernels=[made(KernelTimes, k) for k in row.get("kernels", ())])

    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise UsageError(f"{path} has format {stored['format']}, and needs a later release of augsuite")
        rows = [
            made(Row, row, status=Status(row["status"]), timing=timing(row) if "median_ms" in row else None)
            for row in stored["rows"]
        ]
        run = made(Run, stored["run"], mode=Mode(stored["run"]["mode"]))
        return Results(dict(stored["machine"]), run, rows, [made(BadFile, f) for f in stored.get("bad_files", ())])
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is not the results.json of a run: {type(error).__name__}: {error}") from None


def _change(before: str, after: str) -> str:
    return before if before == after else f"{before}>{after}"
