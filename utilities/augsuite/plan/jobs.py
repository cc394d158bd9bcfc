"""A job is one variant on one batch. It holds only names and paths, so that any process can run it."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from augsuite.conventions import NO_MARK, Mark

SUITES = ("image", "voxel", "audio", "misc")  # each has a module in `domains`
DECODE = "decode"  # the suite of whole pipelines, which has a bench of its own and no domain


class Mode(enum.StrEnum):
    """What `--test_type` and `--qa_mode` choose between. Every mode checks the output."""

    UNIT = "unit"
    QA = "qa"
    PERFORMANCE = "performance"
    PERFORMANCE_QA = "performance_qa"

    @property
    def timed(self) -> bool:
        return self in (Mode.PERFORMANCE, Mode.PERFORMANCE_QA)


class Edge(enum.StrEnum):
    """The kinds of edge inputs. Each is a job of every variant, and is named so in a failure, after "on"."""

    SIZES = "sizes around the widths of vectors"
    PARAMETERS = "the edges of its parameters"
    VALUES = "special values"
    EMPTY = "a batch with empty samples"
    STATE = "one call after another"
    LARGE = "a large sample"
    LONG = "long and thin samples"
    ODD_ADDRESSES = "samples at odd addresses"
    PAGE_END = "samples that end against an unmapped page, where a read past the end faults"
    PAGE_START = "samples that start against an unmapped page, where a read before the start faults"
    HUGE = "a huge batch or sample"  # only in a sweep
    EXHAUSTIVE = "every value"  # only with --exhaustive


class Draws(enum.IntEnum):
    """Which of a job's samples the run's page may show."""

    NOTHING = 0
    FAILURES = 1
    ANY = 2


@dataclass(frozen=True)
class Settings:
    """What a worker needs to know, and is the same for all jobs of a run."""

    suite: str
    mode: Mode = Mode.QA
    backend: str = "host"
    bench: str = (
        "augsuite.engine.run_job:JobRunner"  # runs the jobs. By name, as only a worker needs it and its kernels
    )
    gpu: int = 0  # which one; only the decode suite has a choice
    implementation: str = "augprim"
    cases: tuple[str, ...] = ()  # the files and modules that declare users' own cases
    baselines: tuple[str, ...] = ()
    rpp_lib: Path | None = None
    mark: Mark = NO_MARK  # for the implementation, and for the baselines that are a user's own
    oracle: Literal["reference", "golden", "rpp"] = "reference"
    reference_path: Path | None = None
    overrides: tuple[tuple[str, Any], ...] = ()  # parameters given on the command line
    decoder: str = "turbojpeg"
    compared: tuple[str, ...] = ()  # the decoders that the decode suite times
    rounds: int = 1
    patience_ms: float = math.inf  # a contender whose samples add up to this may stop short of `rounds`
    ranking: bool = False  # without `baselines`, it races the installed peers although nothing is gated
    new_shapes: int = 0  # calls on pictures of new shapes that are timed after a row's first batch
    cold: bool = False
    profiling: bool = False
    nightly: bool = False  # time the yardsticks and the default peers too
    threads: int | None = None
    seed: int = 0
    sweep: int = 0  # trials for each variant
    edges: tuple[Edge, ...] = ()
    skip_bad_files: bool = False  # they are named all the same, but do not spoil the exit status
    cache_bytes: int = 1 << 30  # of the decoded samples that a worker keeps
    stretch: int = 1  # the files that all cases work on before the next are read


@dataclass(frozen=True)
class Variant:
    """One case in one sub-variant, pair of layouts and pair of depths. It gives one row of the results."""

    case: int
    subvariant: str
    input_layout: str
    output_layout: str
    input_depth: str
    output_depth: str

    @property
    def depths(self) -> tuple[str, str]:
        return self.input_depth, self.output_depth

    @property
    def suffix(self) -> str:
        return f"_{self.subvariant}" if self.subvariant else ""

    @property
    def depth_tag(self) -> str:
        same = self.input_depth == self.output_depth
        return (self.input_depth if same else f"{self.input_depth}_{self.output_depth}").lower()


@dataclass(frozen=True)
class Item:
    """The files behind one sample."""

    number: int  # its place in the folder; a file that is repeated to fill a batch keeps it
    path: Path
    second_path: Path | None = None
    preview_stem: str | None = None  # the name to save its output under, in unit mode
    name: str = ""  # for messages, where the file's own name does not tell it from those of other folders


@dataclass(frozen=True)
class Failure:
    """What went wrong in a row, and how much may be spent on handing it over."""

    calls: tuple[Job, ...]  # as in its outcome
    reason: str
    max_error: float | None
    seconds: float  # for shrinking; 0 if no other process may be started
    most_bytes: int  # of the arrays that are saved
    timeout: float


@dataclass(frozen=True)
class Job:
    """One variant on one batch."""

    settings: Settings
    variant: Variant
    items: tuple[Item, ...]
    output: Path
    trials: range = range(0)  # of a sweep, in place of `items`
    edge: Edge | None = None  # likewise
    after: Variant | None = None  # another sub-variant, which is called first on the same shapes, to leave its state
    call: int = 0  # which of that kind's calls. A worker goes through them by itself
    only: tuple[int, ...] = ()  # if any, the numbers of the samples that stay in the batch
    broken_baselines: tuple[tuple[str, str], ...] = ()  # those that cost a worker in an earlier try, and how
    failure: Failure | None = None  # the job is then to shrink and save that, once all rows have their verdicts
    draws: Draws = Draws.NOTHING

    @property
    def kept_items(self) -> tuple[Item, ...]:
        """The items that `only` keeps. The last fills the gaps, since times are for a batch of the run's size."""
        kept = [item for item in self.items if not self.only or item.number in self.only]
        return (*kept, *(replace(kept[-1], preview_stem=None) for _ in self.items[len(kept) :]))
