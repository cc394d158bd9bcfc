"""The records that a worker sends back."""

from __future__ import annotations

import platform
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from augsuite.plan.jobs import Job
from augsuite.results import Drawing, FailingCall, Status, Timing

NO_ANSWER = "no answer within"  # starts the reason of a hang
Rank: TypeAlias = tuple[
    bool, ...
]  # what speaks against a sketch. Of several for a case or a sample, the lowest is shown


@dataclass(frozen=True)
class WorkerInfo:
    """What only a worker can find out. It sends this once it is ready."""

    threads: int
    machine: dict[str, Any]  # with its GPU
    memory_bytes: int = 0  # of the GPU, or on the host of the machine
    peers: tuple[str, ...] = ()  # those that it has loaded as baselines
    unused: tuple[str, ...] = ()  # a sentence for each function that is named like a kernel, but for no case
    cases: tuple[str, ...] = ()  # the names of those that the implementation has a function for


@dataclass(frozen=True)
class Sketch:
    """A sample's drawing, which the page may show."""

    number: int
    name: str
    parameters: str
    failed: bool
    topic: tuple[int, str]  # its case, and its sub-variant if that is featured. The page has one that passes for each
    rank: Rank
    drawing: Drawing


@dataclass(frozen=True)
class Outcome:
    """The result of one job."""

    status: Status
    reason: str = ""
    oracle: str | None = None  # None where nothing was compared
    max_error: float | None = None
    first_call_ms: float | None = None
    first_call_cpu_ms: float | None = None
    timing: Timing | None = None
    tainted: bool = False  # the worker's memory or GPU context can no longer be trusted
    baseline: str = ""  # the one at fault, where that is not the candidate
    values: dict[str, list[float]] = field(default_factory=dict)  # a reduction's results by input, in unit mode
    picture: str | None = None  # of the failure; its path within the run's folder
    unsaved: str = ""  # a preview or a file of a failure that could not be written, and why
    machine: str = field(default_factory=platform.node)
    bad_files: dict[str, str] = field(default_factory=dict)  # causes by path
    left_out: dict[int, str] = field(default_factory=dict)  # by the sample's number: its name, and why
    adapted: dict[int, str] = field(default_factory=dict)  # likewise: its name, and how
    wrong: dict[int, str] = field(default_factory=dict)  # by their numbers, the names of the files that fail
    sketches: tuple[Sketch, ...] = ()
    is_empty: bool = False  # no sample of the batch was left
    is_declined: bool = False  # the implementation raised NotImplementedError
    declined: dict[int, str] = field(default_factory=dict)  # the samples that it raised that for, as in `left_out`
    is_missing: bool = False  # the implementation has no function for the case
    closes_row: bool = False  # every other batch would give the same
    calls: tuple[Job, ...] = ()  # if a call went wrong: the few that its process made before it, and then that one
    saved_call: FailingCall | None = None  # of a job that hands a failure over
