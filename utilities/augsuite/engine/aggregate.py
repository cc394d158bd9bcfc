"""Adds up the outcomes of a variant's batches into its row, in memory that does not grow with their number."""

from __future__ import annotations

import bisect
import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from augsuite.engine.gallery import Gallery
from augsuite.engine.outcomes import Outcome
from augsuite.plan.jobs import Edge, Job, Mode, Variant
from augsuite.plan.planner import Plan
from augsuite.plan.selection import decline_advice, sweep_command
from augsuite.reports.wording import some_of
from augsuite.results import (
    MOST_FAILED_SAMPLES,
    NOT_FINISHED,
    Baseline,
    FailingCall,
    KernelTimes,
    Row,
    Status,
    Timing,
    median_ratio,
)
from augsuite.timing.gate import ALLOWED_RATIO, Verdict

_SEVERITY = (Status.PASSED, Status.SKIPPED, Status.FAILED, Status.CRASHED)
_UNFINISHED = Outcome(Status.SKIPPED, NOT_FINISHED)
_NOTHING = Outcome(Status.SKIPPED, is_empty=True)
_MOST_NAMED = 5


@dataclass
class _SampleList:
    """Counts the samples that were declined, left out, adapted or wrong, and names the first few."""

    most: int = _MOST_NAMED
    count: int = 0
    first: list[tuple[int, str]] = field(default_factory=list)

    def add(self, by_number: Mapping[int, str]) -> None:
        self.count += len(by_number)
        for each in by_number.items():
            bisect.insort(self.first, each)
        del self.first[self.most :]

    def remark(self, what: str, most: int = _MOST_NAMED) -> str:
        named = [text for _, text in self.first[:most]]
        return f"{self.count} {what}: {some_of(named, self.count)}" if self.count else ""


@dataclass
class _Totals:
    """What the batches of one variant have given so far."""

    worst: Outcome  # of equals, the one from the earliest batch
    worst_at: int
    note: str = ""  # of the first batch that passed with one: a mark may hold for some batches only
    edge_note: str = ""
    jobs: int = 0
    batches: int = 0  # of files and trials
    failures: int = 0
    max_error: float | None = None
    timing: Timing | None = None  # summed over the batches, round by round
    verdicts: dict[str, set[Verdict]] = field(default_factory=dict)
    values: dict[str, list[float]] = field(default_factory=dict)
    machines: set[str] = field(default_factory=set)
    empty_batches: int = 0
    timed_batches: int = 0
    declined: _SampleList = field(default_factory=_SampleList)
    declined_edges: _SampleList = field(default_factory=_SampleList)
    left_out: _SampleList = field(default_factory=_SampleList)
    adapted: _SampleList = field(default_factory=_SampleList)
    wrong: _SampleList = field(default_factory=lambda: _SampleList(MOST_FAILED_SAMPLES))

    def add_edge(self, outcome: Outcome, at: int) -> None:
        """Edge inputs can spoil a row, but only its files and trials can make it pass."""
        self.jobs += 1
        self.declined_edges.add(outcome.declined)
        if outcome.status is Status.PASSED:
            self.edge_note = self.edge_note or outcome.reason
        elif (_severity(outcome), -at) > max((_severity(self.worst), -self.worst_at), (0, 0)):
            self.worst, self.worst_at = outcome, at
            self.max_error = outcome.max_error

    def add(self, outcome: Outcome, at: int) -> None:
        self.jobs += 1
        if (_severity(outcome), -at) > (_severity(self.worst), -self.worst_at):
            self.worst, self.worst_at = outcome, at
        self.note = self.note or (outcome.reason if outcome.status is Status.PASSED else "")
        self.batches += 1
        self.empty_batches += outcome.is_empty
        self.declined.add(outcome.declined)
        self.left_out.add(outcome.left_out)
        self.adapted.add(outcome.adapted)
        self.wrong.add(outcome.wrong)
        self.values |= outcome.values
        self.machines.add(outcome.machine)
        self.failures += outcome.status is Status.FAILED
        if outcome.max_error is not None:
            self.max_error = max(self.max_error or 0.0, outcome.max_error)
        if timing := outcome.timing:
            self.timed_batches += 1
            self.timing = _sum(self.timing, timing) if self.timing else timing
            for baseline in timing.baselines:
                self.verdicts.setdefault(baseline.name, set()).add(baseline.verdict)


class Aggregator:
    """Collects the outcomes of a run's jobs, and makes a row of each variant's."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._open: dict[Variant, _Totals] = {}
        self._rows: dict[Variant, Row] = {}
        self.bad_files: dict[str, str] = {}  # causes by path
        self._compared: set[str] = set()  # the baselines that did some batch
        self.unsaved = ""  # the first picture or saved call that could not be written, and why
        self.failed_calls: dict[Variant, Outcome] = {}  # of the finished rows whose verdict comes from one call
        self.gallery = Gallery(plan)

    def add(self, job: Job, outcome: Outcome) -> Row | None:
        """Add an outcome, and return the variant's row if this outcome completes it."""
        self.unsaved = self.unsaved or outcome.unsaved
        self.bad_files |= outcome.bad_files
        self._compared.update(each.name for each in (outcome.timing.baselines if outcome.timing else ()))
        if self.is_closed(job.variant):
            return None
        plan = self._plan
        after_files = plan.batch_count(job.variant.case) * plan.batch_size
        if job.edge:
            if outcome.status.is_bad:
                outcome = dataclasses.replace(outcome, reason=f"on {job.edge}: {outcome.reason}")
            totals = self._open.setdefault(job.variant, _Totals(_NOTHING, 0))
            totals.add_edge(outcome, after_files + plan.settings.edges.index(job.edge))
        else:
            if job.trials and outcome.status.is_bad:
                command = sweep_command(plan.settings, job.variant, job.trials)
                outcome = dataclasses.replace(outcome, reason=f"{outcome.reason}; to repeat it: {command}")
            if outcome.status.is_bad and not outcome.wrong:
                outcome = dataclasses.replace(outcome, wrong=_whole_batch(job, outcome))
            # A sample that was drawn as right may have failed since, in a timed call.
            sketches = (each for each in outcome.sketches if each.failed == (each.number in outcome.wrong))
            self.gallery.add(job.variant, sketches)
            at = job.items[0].number if job.items else after_files + len(Edge) + job.trials.start
            totals = self._open.setdefault(job.variant, _Totals(outcome, at))
            totals.add(outcome, at)
        # No further batch can undo a crash or a stray write, and each of those costs a new worker.
        is_settled = outcome.closes_row or outcome.status is Status.CRASHED or outcome.tainted
        if totals.jobs < plan.job_count(job.variant.case) and not is_settled:
            return None
        row = self._rows[job.variant] = self._row(job.variant, self._open.pop(job.variant))
        if totals.worst.calls:
            self.failed_calls[job.variant] = totals.worst
        return row

    def add_call(self, variant: Variant, call: FailingCall, unsaved: str = "") -> None:
        """Add to a finished row what was saved of its failure."""
        self._rows[variant].call, self.unsaved = call, self.unsaved or unsaved

    def is_closed(self, variant: Variant) -> bool:
        return variant in self._rows

    def rows(self) -> list[Row]:
        """Return the rows in the order of the plan. Only an interrupted run has some that are not finished."""
        return [self._rows.get(variant) or self._unfinished(variant) for variant in self._plan.variants]

    def unchecked(self) -> str:
        """Return the text of `Run.unchecked`."""
        settings = self._plan.settings
        # A night asks this of all its suites together.
        baselines = [name for name in settings.baselines if not (settings.nightly or name in self._compared)]
        return list_unchecked(self._plan.named_cases, baselines, self.rows())

    def _unfinished(self, variant: Variant) -> Row:
        """One wrong batch is enough to fail, but it takes all of them to pass."""
        totals = self._open.get(variant)
        if totals is None or totals.worst.status is not Status.FAILED:
            totals = _Totals(_UNFINISHED, 0)
        return self._row(variant, totals)

    def _row(self, variant: Variant, totals: _Totals) -> Row:
        settings, worst = self._plan.settings, totals.worst
        status, remarks = worst.status, [worst.reason or totals.note]
        if status.is_bad and worst.calls:
            remarks.append(decline_advice(settings, variant))
        if totals.empty_batches == self._plan.batch_count(variant.case) and status in (Status.PASSED, Status.SKIPPED):
            status, remarks = Status.SKIPPED, ["no sample suits it" if totals.left_out.count else "no file can be read"]
        if not worst.is_declined:
            remarks.append(totals.declined.remark("declined"))
        if status is Status.PASSED:
            remarks += [totals.edge_note, totals.declined_edges.remark("edge inputs declined", most=1)]
        remarks += [totals.left_out.remark("left out"), totals.adapted.remark("adapted")]
        if totals.failures > 1:
            remarks.insert(0, f"{totals.failures} of {totals.batches} batches failed")
        timing = _mean_timing(totals) if status is Status.PASSED else None
        if timing and settings.mode is Mode.PERFORMANCE_QA:
            # A baseline that missed a batch has no time to show, but must not take its verdicts away with it.
            whole = {baseline.name for baseline in timing.baselines}
            partial = {
                name: seen == {Verdict.SLOWER} for name, seen in sorted(totals.verdicts.items()) if name not in whole
            }
            remarks.insert(0, _speed_remark(timing, partial))
            if any(partial.values()) or any(baseline.verdict is Verdict.SLOWER for baseline in timing.baselines):
                status = Status.FAILED
        return Row(
            suite=settings.suite,
            case=variant.case,
            variant=variant.subvariant,
            input_layout=variant.input_layout,
            output_layout=variant.output_layout,
            input_depth=variant.input_depth,
            output_depth=variant.output_depth,
            backend=settings.backend,
            impl=settings.implementation,
            status=status,
            reason="; ".join(filter(None, remarks)),
            oracle=worst.oracle or settings.oracle,
            max_error=totals.max_error,
            first_call_ms=worst.first_call_ms,
            first_call_cpu_ms=worst.first_call_cpu_ms,
            timing=timing,
            picture=worst.picture,
            values=dict(sorted(totals.values.items())) if status is Status.PASSED else {},
            machine=", ".join(sorted(totals.machines)),
            left_out=totals.left_out.count,
            declined=totals.declined.count,
            failed_samples=tuple(name for _, name in totals.wrong.first),
            failed_sample_count=totals.wrong.count,
            missing=worst.is_missing,
            **self._plan.row_names(variant),
        )


def list_unchecked(cases: Sequence[str], baselines: Sequence[str], rows: Sequence[Row]) -> str:
    """Return a line for each word of --case_list and each name of --baseline that no row has checked."""
    lines = []
    for word in dict.fromkeys(cases):
        own = [row for row in rows if word.lower() in (str(row.case), row.name.lower())]
        if all(row.status is Status.SKIPPED for row in own):
            why = own[0].reason if own else "none of its variants has these --layouts, --bit_depths and --variants"
            lines.append(f"--case_list asks for {word}, and no row of it was checked: {why}")
    timed = [row for row in rows if row.timing]
    compared = {baseline.name for row in timed if row.timing for baseline in row.timing.baselines}
    for name in baselines:
        if timed and name not in compared:
            why = next((f" ({row.reason})" for row in timed if f"{name} was left out" in row.reason), "")
            lines.append(f"--baseline {name} did the work of no row, so nothing was compared with it{why}")
    return "\n".join(lines)


def _whole_batch(job: Job, outcome: Outcome) -> dict[int, str]:
    """Name the samples of a call that went wrong as a whole, as by a crash."""
    if not outcome.calls or outcome.baseline:
        return {}
    absent = outcome.left_out | outcome.declined
    items = (item for item in outcome.calls[-1].kept_items if job.items and item.number not in absent)
    return {item.number: item.name or item.path.name for item in items}


def _severity(outcome: Outcome) -> int:
    """A batch that has no sample left, or was declined, says nothing of the others."""
    return -2 if outcome.is_empty else -1 if outcome.is_declined else _SEVERITY.index(outcome.status)


def _sum(first: Timing, second: Timing) -> Timing:
    """Add up round by round. Only rounds and baselines that both have are kept, so all sums cover the same batches."""

    def added(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
        return [a + b for a, b in zip(ours, theirs, strict=False)]

    samples = added(first.samples_ms, second.samples_ms)
    others = {baseline.name: baseline.samples_ms for baseline in second.baselines}
    baselines = [
        Baseline.of(each.name, added(each.samples_ms, others[each.name]), samples, each.verdict, each.note)
        for each in first.baselines
        if each.name in others
    ]
    total = Timing.of(
        samples,
        first.wall_ms + second.wall_ms,
        first.bytes_moved + second.bytes_moved,
        first.copy_ms + second.copy_ms,
        baselines,
        {name: added(each, second.yardstick_samples_ms[name]) for name, each in first.yardstick_samples_ms.items()},
        _merged([*first.kernels, *second.kernels]),
    )
    total.new_shapes = first.new_shapes or second.new_shapes
    return dataclasses.replace(total, min_ms=min(first.min_ms, second.min_ms), max_ms=max(first.max_ms, second.max_ms))


def _merged(kernels: Sequence[KernelTimes]) -> list[KernelTimes]:
    by_name: dict[str, KernelTimes] = {}
    for new in kernels:
        old = by_name.get(new.name) or KernelTimes(new.name, 0, 0, math.inf, 0)
        extremes = min(old.min_ms, new.min_ms), max(old.max_ms, new.max_ms)
        by_name[new.name] = KernelTimes(new.name, old.calls + new.calls, old.total_ms + new.total_ms, *extremes)
    return list(by_name.values())


def _mean_timing(totals: _Totals) -> Timing | None:
    total, batches = totals.timing, totals.timed_batches
    if total is None or batches == 1:
        return total
    samples = [ms / batches for ms in total.samples_ms]

    def baseline(theirs: Baseline) -> Baseline:
        seen = totals.verdicts[theirs.name]
        # One slow batch does not fail a variant that is fast enough over the whole folder.
        is_behind = total.median_ms > ALLOWED_RATIO * theirs.median_ms
        slower = seen == {Verdict.SLOWER} or (Verdict.SLOWER in seen and is_behind)
        verdict = Verdict.SLOWER if slower else Verdict.PASS if seen == {Verdict.PASS} else Verdict.UNDECIDED
        return Baseline.of(theirs.name, [ms / batches for ms in theirs.samples_ms], samples, verdict, theirs.note)

    baselines = list(map(baseline, total.baselines))
    mean = Timing.of(samples, total.wall_ms / batches, total.bytes_moved // batches, total.copy_ms / batches, baselines)
    mean.new_shapes = total.new_shapes
    return dataclasses.replace(
        mean, min_ms=total.min_ms, max_ms=total.max_ms, kernels=total.kernels, yardsticks=total.yardsticks
    )


def _speed_remark(timing: Timing, partial: Mapping[str, bool]) -> str:
    """Word the verdicts. `partial` has the baselines that did only some batches, and whether each won them all."""
    remarks = [f"slower than {name} on every batch that both did" for name, lost in partial.items() if lost]
    if not (remarks or timing.baselines):
        return f"no baseline: no installed peer does the same work{' on every batch' if partial else ''}"
    for baseline in timing.baselines:
        if baseline.verdict is Verdict.SLOWER:
            ratio = median_ratio(timing.samples_ms, baseline.samples_ms)  # as the gate judges
            remarks.append(f"slower than {baseline.name}: {ratio:.2f} times its time")
        elif baseline.verdict is Verdict.UNDECIDED:
            remarks.append(f"undecided against {baseline.name}: the rounds vary too much to tell")
    return "; ".join(remarks)
