"""Adds up the outcomes of a variant's batches into its row, in memory that does not grow with their number."""

from __future__ import annotations

import dataclasses
import math
import operator
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from augsuite.domains import Domain, find_case
from augsuite.engine import unchecked
from augsuite.engine.outcomes import BaselineTimes, Outcome, Times
from augsuite.plan.jobs import Job, Mode, Variant
from augsuite.plan.planner import Plan
from augsuite.plan.selection import sweep_command
from augsuite.results import NOT_FINISHED, BadFile, Baseline, KernelTimes, Row, Status, Timing
from augsuite.timing.gate import ALLOWED_RATIO, Verdict

_SEVERITY = (Status.PASSED, Status.SKIPPED, Status.FAILED, Status.CRASHED)
UNFINISHED = Outcome(Status.SKIPPED, NOT_FINISHED)
_MOST_NAMED = 5


@dataclass
class _Samples:
    """How many something happened to, and the first few of them."""

    count: int = 0
    first: list[tuple[int, str]] = field(default_factory=list)

    def add(self, by_number: Mapping[int, str]) -> None:
        self.count += len(by_number)
        self.first = sorted([*self.first, *by_number.items()])[:_MOST_NAMED]

    def remark(self, what: str) -> str:
        more = f" and {self.count - len(self.first)} more" if self.count > len(self.first) else ""
        return f"{self.count} {what}: {', '.join(text for _, text in self.first)}{more}" if self.count else ""


@dataclass
class _Tally:
    worst: Outcome  # of equals, the one from the earliest batch
    worst_at: int
    batches: int = 0
    failures: int = 0
    max_error: float | None = None
    times: Times | None = None  # summed over the batches, round by round
    fastest_ms: float = math.inf
    slowest_ms: float = 0.0
    verdicts: dict[str, set[Verdict]] = field(default_factory=dict)
    values: dict[str, list[float]] = field(default_factory=dict)
    machines: set[str] = field(default_factory=set)
    empty_batches: int = 0
    timed_batches: int = 0
    declined: _Samples = field(default_factory=_Samples)
    left_out: _Samples = field(default_factory=_Samples)
    adapted: _Samples = field(default_factory=_Samples)

    def add(self, outcome: Outcome, at: int) -> None:
        if (_severity(outcome), -at) > (_severity(self.worst), -self.worst_at):
            self.worst, self.worst_at = outcome, at
        self.batches += 1
        self.empty_batches += outcome.is_empty
        self.declined.add(outcome.declined)
        self.left_out.add(outcome.left_out)
        self.adapted.add(outcome.adapted)
        self.values |= outcome.values
        self.machines.add(outcome.machine)
        self.failures += outcome.status is Status.FAILED
        if outcome.max_error is not None:
            self.max_error = max(self.max_error or 0.0, outcome.max_error)
        if times := outcome.times:
            self.timed_batches += 1
            self.times = _sum(self.times, times) if self.times else times
            self.fastest_ms = min(self.fastest_ms, *times.samples_ms)
            self.slowest_ms = max(self.slowest_ms, *times.samples_ms)
            for name, baseline in times.baselines.items():
                self.verdicts.setdefault(name, set()).add(baseline.verdict)


class Ledger:
    def __init__(self, domain: Domain, plan: Plan) -> None:
        self._domain = domain
        self._plan = plan
        self._open: dict[Variant, _Tally] = {}
        self._rows: dict[Variant, Row] = {}
        self._bad_files: dict[str, str] = {}
        self._compared: set[str] = set()  # the baselines that did some batch
        self.unsaved = ""  # the first picture that could not be written, and why

    def add(self, job: Job, outcome: Outcome) -> Row | None:
        """The variant's row, if this outcome completes it."""
        self.unsaved = self.unsaved or outcome.unsaved
        self._bad_files |= outcome.bad_files
        self._compared.update(outcome.times.baselines if outcome.times else ())
        if self.is_closed(job.variant):
            return None
        plan = self._plan
        file_batches = plan.batch_count(job.variant.case)
        at = file_batches * plan.batch_size + job.trials.start if job.trials else job.items[0].number
        if job.trials and outcome.status in (Status.FAILED, Status.CRASHED):
            command = sweep_command(self._domain, plan.settings, job.variant, job.trials)
            outcome = dataclasses.replace(outcome, reason=f"{outcome.reason}; to repeat it: {command}")
        tally = self._open.setdefault(job.variant, _Tally(outcome, at))
        tally.add(outcome, at)
        # No further batch can undo a crash or a stray write, and each of those costs a new worker.
        is_settled = outcome.closes_row or outcome.status is Status.CRASHED or outcome.tainted
        if tally.batches < file_batches + len(plan.sweeps) and not is_settled:
            return None
        row = self._rows[job.variant] = self._row(job.variant, self._open.pop(job.variant))
        return row

    def is_closed(self, variant: Variant) -> bool:
        return variant in self._rows

    def rows(self) -> list[Row]:
        """In the order of the plan. Only an interrupted run has some that are not finished."""
        return [self._rows.get(variant) or self._unfinished(variant) for variant in self._plan.variants]

    def unchecked(self) -> str:
        """As `Run.unchecked`."""
        plan, rows = self._plan, self.rows()
        # A night asks this of all its suites together.
        names = [name for name in plan.settings.baselines if not (plan.settings.nightly or name in self._compared)]
        return "\n".join([*unchecked.cases(plan.named_cases, rows), *unchecked.baselines(names, rows)])

    def bad_files(self) -> list[BadFile]:
        return [BadFile(*each) for each in sorted(self._bad_files.items())]

    def _unfinished(self, variant: Variant) -> Row:
        """One wrong batch is enough to fail, but it takes all of them to pass."""
        tally = self._open.get(variant)
        if tally is None or tally.worst.status is not Status.FAILED:
            tally = _Tally(UNFINISHED, 0)
        return self._row(variant, tally)

    def _row(self, variant: Variant, tally: _Tally) -> Row:
        domain, settings, worst = self._domain, self._plan.settings, tally.worst
        case = find_case(domain, variant.case)
        status, remarks = worst.status, [worst.reason]
        if tally.empty_batches == self._plan.batch_count(variant.case) and status in (Status.PASSED, Status.SKIPPED):
            status, remarks = Status.SKIPPED, ["no sample suits it" if tally.left_out.count else "no file can be read"]
        if not worst.is_declined:
            remarks.append(tally.declined.remark("declined"))
        remarks += [tally.left_out.remark("left out"), tally.adapted.remark("adapted")]
        if tally.failures > 1:
            remarks.insert(0, f"{tally.failures} of {tally.batches} batches failed")
        timing = _timing(tally) if status is Status.PASSED else None
        if timing and settings.mode is Mode.PERFORMANCE_QA:
            # A baseline that missed a batch has no time to show, but must not take its verdicts away with it.
            whole = {baseline.name for baseline in timing.baselines}
            partial = {
                name: seen == {Verdict.SLOWER} for name, seen in sorted(tally.verdicts.items()) if name not in whole
            }
            remarks.insert(0, _speed_remark(timing, partial))
            if any(partial.values()) or any(baseline.verdict is Verdict.SLOWER for baseline in timing.baselines):
                status = Status.FAILED
        return Row.of(
            settings,
            variant,
            name=case.name,
            status=status,
            reason="; ".join(filter(None, remarks)),
            oracle=worst.oracle or settings.oracle,
            max_error=tally.max_error,
            title=f"{case.name} {case.subvariant(variant.subvariant).label}".strip(),
            run_name=domain.names.run_name(case, variant, settings.backend),
            qa_name=domain.names.qa_name(case, variant),
            first_call_ms=worst.first_call_ms,
            first_call_cpu_ms=worst.first_call_cpu_ms,
            timing=timing,
            picture=worst.picture,
            values=dict(sorted(tally.values.items())) if status is Status.PASSED else {},
            machine=", ".join(sorted(tally.machines)),
            left_out=tally.left_out.count,
            declined=tally.declined.count,
            missing=worst.is_missing,
        )


def _severity(outcome: Outcome) -> int:
    """A batch that has no sample left, or was declined, says nothing of the others."""
    return -2 if outcome.is_empty else -1 if outcome.is_declined else _SEVERITY.index(outcome.status)


def timing_of(outcome: Outcome) -> Timing | None:
    """Of a variant that is one job."""
    tally = _Tally(outcome, 0)
    tally.add(outcome, 0)
    return _timing(tally)


def _sum(first: Times, second: Times) -> Times:
    """Only rounds and baselines that both have are kept, so that all sums cover the same batches."""

    def added(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
        return [a + b for a, b in zip(ours, theirs, strict=False)]

    baselines = {
        name: dataclasses.replace(times, samples_ms=added(times.samples_ms, second.baselines[name].samples_ms))
        for name, times in first.baselines.items()
        if name in second.baselines
    }
    return Times(
        added(first.samples_ms, second.samples_ms),
        first.wall_ms + second.wall_ms,
        first.bytes_moved + second.bytes_moved,
        first.copy_ms + second.copy_ms,
        baselines,
        {name: added(samples, second.yardsticks[name]) for name, samples in first.yardsticks.items()},
        _merged([*first.kernels, *second.kernels]),
    )


def _merged(kernels: Sequence[KernelTimes]) -> list[KernelTimes]:
    by_name: dict[str, KernelTimes] = {}
    for new in kernels:
        old = by_name.get(new.name) or KernelTimes(new.name, 0, 0, math.inf, 0)
        extremes = min(old.min_ms, new.min_ms), max(old.max_ms, new.max_ms)
        by_name[new.name] = KernelTimes(new.name, old.calls + new.calls, old.total_ms + new.total_ms, *extremes)
    return list(by_name.values())


def _timing(tally: _Tally) -> Timing | None:
    if tally.times is None:
        return None
    times, batches = tally.times, tally.timed_batches
    samples = [total / batches for total in times.samples_ms]
    median = statistics.median(samples)
    lower, _, upper = statistics.quantiles(samples, method="inclusive") if len(samples) > 1 else samples * 3

    def baseline(name: str, theirs: BaselineTimes) -> Baseline:
        their_samples = [total / batches for total in theirs.samples_ms]
        their_median = statistics.median(their_samples)
        seen = tally.verdicts[name]
        # One slow batch does not fail a variant that is fast enough over the whole folder.
        slower = seen == {Verdict.SLOWER} or (Verdict.SLOWER in seen and median > ALLOWED_RATIO * their_median)
        verdict = Verdict.SLOWER if slower else Verdict.PASS if seen == {Verdict.PASS} else Verdict.UNDECIDED
        return Baseline(name, their_median, their_median / median, verdict, theirs.note, their_samples)

    return Timing(
        min_ms=tally.fastest_ms,
        avg_ms=statistics.fmean(samples),
        max_ms=tally.slowest_ms,
        median_ms=median,
        iqr_ms=upper - lower,
        wall_ms=times.wall_ms / batches,
        bytes_moved=times.bytes_moved // batches,
        copy_ms=times.copy_ms / batches,
        copy_share=times.copy_ms / batches / median,
        baselines=[baseline(name, theirs) for name, theirs in times.baselines.items()],
        samples_ms=samples,
        kernels=times.kernels,
        yardsticks={
            name: statistics.median(map(operator.truediv, times.samples_ms, theirs))
            for name, theirs in times.yardsticks.items()
        },
    )


def _speed_remark(timing: Timing, partial: Mapping[str, bool]) -> str:
    """`partial` has the baselines that did only some batches, and whether the candidate lost on all of those."""
    remarks = [f"slower than {name} on every batch that both did" for name, lost in partial.items() if lost]
    if not (remarks or timing.baselines):
        return f"no baseline: no installed peer does the same work{' on every batch' if partial else ''}"
    for baseline in timing.baselines:
        if baseline.verdict is Verdict.SLOWER:
            # Round by round, as the gate judges: on a machine whose speed drifts, the two medians may say otherwise.
            ratio = statistics.median(map(operator.truediv, timing.samples_ms, baseline.samples_ms))
            remarks.append(f"slower than {baseline.name}: {ratio:.2f} times its time")
        elif baseline.verdict is Verdict.UNDECIDED:
            remarks.append(f"undecided against {baseline.name}: the rounds vary too much to tell")
    return "; ".join(remarks)
