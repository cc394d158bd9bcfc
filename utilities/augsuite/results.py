"""The records of what a run found. The reports read nothing else.

Users keep them in `results.json`. A field's name is its key, so it stays, and a new field needs a default.
"""

from __future__ import annotations

import dataclasses
import enum
import statistics
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, final

from augsuite.plan.jobs import Mode
from augsuite.source import Source
from augsuite.timing.gate import Verdict

NOT_FINISHED = "not finished: the run was interrupted"  # a row's reason
MOST_FAILED_SAMPLES = 2000  # that a row names
MOST_FAILED_FIGURES, MOST_PASSED_FIGURES = 16, 120  # on a page

Json: TypeAlias = dict[str, Any]
_T = TypeVar("_T")
_Key = TypeVar("_Key", bound=Hashable)


class Status(enum.StrEnum):
    PASSED = "PASSED"
    FAILED = "FAILED"
    CRASHED = "CRASHED"
    SKIPPED = "SKIPPED"

    @property
    def is_bad(self) -> bool:
        return self in (Status.FAILED, Status.CRASHED)


# A frozen class takes several times as long to make, and a year of nights has millions of rows.
@final
@dataclass(slots=True)
class Baseline:
    """The times of a peer that did the same work in the same rounds."""

    name: str
    median_ms: float
    speedup: float  # its time over ours
    verdict: Verdict
    note: str
    samples_ms: list[float]

    @classmethod
    def of(cls, name: str, samples_ms: list[float], ours_ms: list[float], verdict: Verdict, note: str = "") -> Baseline:
        median_ms = statistics.median(samples_ms)
        return cls(name, median_ms, median_ms / statistics.median(ours_ms), verdict, note, samples_ms)


@dataclass(frozen=True)
class KernelTimes:
    """The times of all launches of one kernel in a variant's profile."""

    name: str
    calls: int
    total_ms: float
    min_ms: float
    max_ms: float


@dataclass(frozen=True)
class NewShapes:
    """The wall times of calls on one picture each, of a shape and region that the op had not seen."""

    median_ms: float
    samples_ms: list[float]
    baselines: list[Baseline]

    @property
    def rival(self) -> Baseline | None:
        """The fastest baseline."""
        return min(self.baselines, key=lambda baseline: baseline.speedup, default=None)


@final
@dataclass(slots=True)
class Timing:
    """The times of one call on one batch, from the worker to the reports. `of` derives the statistics.

    They are fields because a file's own must be kept: a history rounds its samples, and with several batches the
    extremes are of single calls while a sample is a mean.
    """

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
    yardstick_samples_ms: Mapping[str, list[float]] = dataclasses.field(default_factory=dict)  # not stored
    new_shapes: NewShapes | None = None  # in `rank`

    @classmethod
    def of(
        cls,
        samples_ms: list[float],
        wall_ms: float,
        bytes_moved: int,
        copy_ms: float,
        baselines: Sequence[Baseline] = (),
        yardsticks_ms: Mapping[str, list[float]] = {},
        kernels: Sequence[KernelTimes] = (),
    ) -> Timing:
        median_ms = statistics.median(samples_ms)
        quartiles = statistics.quantiles(samples_ms, method="inclusive") if len(samples_ms) > 1 else samples_ms
        return cls(
            min_ms=min(samples_ms),
            avg_ms=statistics.fmean(samples_ms),
            max_ms=max(samples_ms),
            median_ms=median_ms,
            iqr_ms=quartiles[-1] - quartiles[0],
            wall_ms=wall_ms,
            bytes_moved=bytes_moved,
            copy_ms=copy_ms,
            copy_share=copy_ms / median_ms,
            baselines=list(baselines),
            samples_ms=samples_ms,
            kernels=list(kernels),
            yardsticks={name: median_ratio(samples_ms, theirs) for name, theirs in yardsticks_ms.items()},
            yardstick_samples_ms=yardsticks_ms,
        )

    @property
    def gb_per_s(self) -> float:
        return self.bytes_moved / self.median_ms / 1e6


def median_ratio(ours_ms: Sequence[float], theirs_ms: Sequence[float]) -> float:
    """Compare round by round: on a machine whose speed drifts, the ratio of the two medians may say otherwise."""
    return statistics.median(ours / theirs for ours, theirs in zip(ours_ms, theirs_ms, strict=False))


@dataclass(frozen=True)
class FailingCall:
    """The smallest call that was found to fail as a row did. Only `note` is there if it could not be saved."""

    words: str = ""  # its shapes and parameters
    note: str = ""  # what it was shrunk from, or why it was not
    command: str = ""  # runs the script from where the run was started
    script: str = ""  # its path within the run's folder
    data: str = ""  # likewise
    after_other_rows: bool = False  # it fails only after a call of another variant


@dataclass(slots=True)
class Row:
    """The result of one variant. docs/file-formats.md describes each field."""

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
    declined: int = 0  # samples for which the implementation raised NotImplementedError
    missing: bool = False  # the implementation has no function for the case
    call: FailingCall | None = None
    known: str = ""  # why --known_failures lists it, whatever its status
    failed_samples: Sequence[str] = ()  # the names of the files that it fails on, in the folder's order
    failed_sample_count: int = 0  # with those that are too many to name

    @property
    def is_bad(self) -> bool:
        return self.status.is_bad

    @property
    def is_known_failure(self) -> bool:
        return bool(self.known) and self.is_bad

    @property
    def is_new_failure(self) -> bool:
        return self.is_bad and not self.known

    @property
    def is_unfinished(self) -> bool:
        return self.reason == NOT_FINISHED

    @property
    def layouts(self) -> str:
        return _change(self.input_layout, self.output_layout)

    @property
    def depths(self) -> str:
        return _change(self.input_depth, self.output_depth)

    @property
    def form(self) -> str:
        """The layouts and depths, as "PKD3>PLN3 U8"."""
        return f"{self.layouts} {self.depths}".strip()

    @property
    def frames_per_s(self) -> float:
        """The rate of a timed pipeline; 0 for any other row."""
        return (self.timing and self.timing.frames_per_s) or 0.0

    @property
    def rival(self) -> Baseline | None:
        """The fastest baseline."""
        return min(self.timing.baselines if self.timing else (), key=lambda baseline: baseline.speedup, default=None)

    @property
    def speed_verdict(self) -> str:
        """The worst verdict against a baseline; empty for a row that was not timed."""
        if self.timing is None:
            return ""
        verdicts = {baseline.verdict for baseline in self.timing.baselines}
        return next((str(verdict) for verdict in reversed(Verdict) if verdict in verdicts), "no baseline")


@dataclass(frozen=True)
class Run:
    """The header of a run: what was asked for, and how it ended."""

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
    unsaved: str = ""  # the first preview or file of a failure that could not be written, and why
    skip_bad_files: bool = False
    parameters: str = ""  # those given on the command line, as "alpha=1.5 roi=[0, 0, 8, 8]"
    unchecked: str = ""  # what the command line asked for and no row checked; a line for each
    unused_functions: str = ""  # those named like a kernel, but for no case; a line for each
    passed_over: str = ""  # what in the input folders was not taken, and why
    checked_by: str = ""  # --convention and --within, as they were given
    edge_inputs: bool = False  # whether they were checked too
    flags: str = ""  # those that the verdicts depend on, with whole paths, for --rerun_failed
    rerun_of: str = ""  # the run whose failures alone were run
    rerun_doubts: str = ""  # how one of those could have passed unseen; a line for each
    known_failures: str = ""  # the file that lists them
    known_notes: str = ""  # its lines that list rows which passed, or that match no row; a line for each
    tested: Source = dataclasses.field(default_factory=Source)
    bases: Sequence[Source] = ()  # those of --baseline


@dataclass(frozen=True)
class BadFile:
    """An input that cannot be read."""

    path: str
    cause: str

    @classmethod
    def sorted(cls, causes: Mapping[str, str]) -> list[BadFile]:
        """List the files of a mapping from path to cause."""
        return [cls(*each) for each in sorted(causes.items())]


@dataclass(frozen=True)
class Panel:
    picture: bytes  # a JPEG or PNG file; empty if the caption is all
    caption: str


@dataclass(frozen=True)
class Drawing:
    """What one call did to one sample."""

    headings: Sequence[str]  # a second line has details
    lines: Mapping[str, Sequence[Panel]]  # by name, such as a modality's: a panel for each heading
    note: str = ""
    legend: Mapping[str, str] = dataclasses.field(default_factory=dict)  # colours by name, as "#ff0000"


@dataclass(frozen=True)
class Figure:
    row: Row
    sample: str
    parameters: str
    failed: bool
    drawing: Drawing


@dataclass(frozen=True)
class Progress:
    """How far a run is, after one variant has done one batch."""

    share: float  # of all batches of all variants
    failing: int  # variants that have failed so far, finished or not
    row: Row | None  # if that batch was its last
    saving: str = ""  # once all rows are done: how many of their failing calls are, as "3/40"


@dataclass(frozen=True)
class Results:
    machine: Json
    run: Run
    rows: list[Row]
    bad_files: list[BadFile] = dataclasses.field(default_factory=list)
    figures: Sequence[Figure] = dataclasses.field(default=(), compare=False)  # only the page stores them

    def count(self, *statuses: Status) -> int:
        return sum(row.status in statuses for row in self.rows)

    @property
    def known_failures(self) -> list[Row]:
        return [row for row in self.rows if row.is_known_failure]

    @property
    def nothing_ran(self) -> bool:
        return all(row.status is Status.SKIPPED for row in self.rows)

    @property
    def exit_status(self) -> int:
        if self.run.interrupted:
            return 130
        if any(row.is_new_failure for row in self.rows):
            return 1
        if self.run.unchecked or (self.bad_files and not self.run.skip_bad_files):
            return 2
        return 2 if self.nothing_ran else 0


def grouped(items: Iterable[_T], key: Callable[[_T], _Key]) -> dict[_Key, list[_T]]:
    groups: dict[_Key, list[_T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _change(before: str, after: str) -> str:
    return before if before == after else f"{before}>{after}"
