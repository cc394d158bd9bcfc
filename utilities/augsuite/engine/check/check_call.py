"""Makes one call of the implementation under test and checks it: for a job, for shrinking, and for a saved script."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import augprim as ap
from augsuite import backends, domains, implementations
from augsuite.cases import Case
from augsuite.conventions import Marks
from augsuite.engine.check import compare_values, random_checks
from augsuite.engine.check.compare_batch import (
    Check,
    CheckResult,
    Checks,
    apply_check,
    compare_batch,
    marks_remark,
    noted_check,
)
from augsuite.engine.check.kernel_call import CallRejected, StagedBatch
from augsuite.engine.check.repeats import check_repeats
from augsuite.engine.expected.oracles import NO_RPP_GOLDEN, Expectation, Oracles, choices_of_batch
from augsuite.engine.inputs.edge_inputs import EdgeCall
from augsuite.engine.inputs.guarded_buffers import Placement
from augsuite.engine.inputs.sample_inputs import SampleInputs
from augsuite.engine.outcomes import Outcome
from augsuite.implementations import Implementation, PreparedCall
from augsuite.plan import own_cases
from augsuite.plan.jobs import Edge, Job, Settings, Variant
from augsuite.references import Array
from augsuite.results import Status
from augsuite.timing.turns import Turns


@dataclass(frozen=True)
class BatchCall:
    """One variant on a batch that is in memory: how it is called, and how closely it is checked."""

    variant: Variant
    inputs: Sequence[SampleInputs]
    by_golden: bool  # the run's goldens serve, if it has any
    edge: Edge | None
    depth: random_checks.Depth
    placement: Placement = Placement.ALIGNED
    reuses_buffers: bool = False
    repeats: int = 0
    thread_counts: Sequence[int] = ()

    @classmethod
    def of(cls, job: Job, inputs: Sequence[SampleInputs], how: EdgeCall) -> BatchCall:
        checked = bool(job.items), job.edge, random_checks.depth_of_check(job, how)
        # Two of a sweep's three batches, so that padding meets each of the ways in which they take turns.
        is_padded = job.trials.start % 3 and implementations.is_library(job.settings.implementation)
        placement = Placement.PADDED if is_padded else how.placement
        return cls(job.variant, inputs, *checked, placement, how.reuses_buffers, how.repeats, how.thread_counts)


class Staging(NamedTuple):
    staged: StagedBatch
    checks: Checks  # how to check an implementation on it
    oracle: str  # of an implementation that has no marks


class CheckedCall(NamedTuple):
    outcome: Outcome
    prepared: PreparedCall
    check: Check
    result: CheckResult
    outputs: Sequence[Array]  # they last until the next call


class CallChecker:
    """Raises UsageError if the back end or the implementation cannot be had."""

    def __init__(self, settings: Settings, turns: Turns | None = None) -> None:
        if settings.threads:
            ap.set_num_threads(settings.threads)
        self.settings, self.threads = settings, ap.get_num_threads()
        self.domain = own_cases.domain_of(settings)
        self.backend = backends.load(settings.backend, self.threads, turns)
        self.oracles = Oracles(self.domain, settings)
        self.candidate = self.load(settings.implementation)

    def load(self, name: str) -> Implementation:
        return implementations.load(name, self.settings.backend, self.threads, self.settings.rpp_lib)

    def case_of(self, call: BatchCall) -> Case:
        return domains.find_case(self.domain, call.variant.case)

    def verdict(self, calls: Sequence[BatchCall]) -> tuple[Outcome, bool]:
        """Make the calls in turn. Return the last one's outcome, and whether it has a mark that cannot be checked."""
        staged = None
        for call in calls:
            staging, is_excused = self.stage(call, staged), False
            try:
                checked = self.check(staging)
                outcome, is_excused = checked.outcome, bool(checked.prepared.difference)
                self.repeat(call, staging, checked)
            except CallRejected as rejection:
                outcome = rejection.outcome
                if outcome.tainted:
                    break
            staged = staging.staged
        return outcome, is_excused

    def stage(self, call: BatchCall, before: StagedBatch | None = None) -> Staging:
        """Lay the call out in memory: that of the call `before`, if it is to reuse it. Raises GoldenError."""
        domain, case, variant, batch_inputs = self.domain, self.case_of(call), call.variant, call.inputs
        staging = domain, self.backend, case, variant, batch_inputs
        # A library's failing call may be tried on another implementation.
        is_dense = call.placement is Placement.PADDED and not implementations.is_library(self.candidate.name)
        where = Placement.ALIGNED if is_dense else call.placement, before if call.reuses_buffers else None
        if case.judge:
            staged, usual = StagedBatch(*staging, random_checks.blank(domain, variant, batch_inputs), *where), None
        else:
            usual, dtype = self.expect(call), domains.dtype_of(variant.output_depth)
            answers = usual.answers
            staged = StagedBatch(*staging, lambda index: compare_values.blank(answers[index], dtype), *where)

        def checks(implementation: Implementation, prepared: PreparedCall) -> Check:
            marks = self.marks(implementation, prepared, len(batch_inputs))
            choices = choices_of_batch(domain, case, variant, batch_inputs, marks)
            within = [max((mark.within or 0 for mark in own), default=0) for own in marks]
            check: Check
            if usual is None:
                check = random_checks.RandomCheck(staged, implementation, call.depth, choices[0], max(within))
                oracle, note = "reference", NO_RPP_GOLDEN if self.settings.oracle == "rpp" else ""
            else:
                expected = self.expect(call, marks) if any(marks) else usual
                unit = domain.values.unit(variant.input_depth if case.formats.reduces else variant.output_depth)
                limits = [each * unit for each in within]
                # How a peer rounds does not change how much work it does.
                check = functools.partial(
                    compare_batch, staged, expected, limits, bias=implementation is self.candidate, edge=call.edge
                )
                oracle, note = expected.oracle, expected.note
            unmarked = choices_of_batch(domain, case, variant, batch_inputs, ())
            return functools.partial(
                noted_check, check, oracle, note, marks_remark(marks, choices, unmarked, within), any(within)
            )

        return Staging(staged, checks, usual.oracle if usual else "reference")

    def check(self, staging: Staging) -> CheckedCall:
        """Call the implementation once. Raises CallRejected, or GoldenError for a golden of its own conventions."""
        prepared, (outputs, wall_ms, cpu_ms) = staging.staged.first_attempt(self.candidate)
        check = staging.checks(self.candidate, prepared)
        result = check(outputs)
        oracle = result.oracle or staging.oracle
        outcome = Outcome(Status.PASSED, result.note, oracle, first_call_ms=wall_ms, first_call_cpu_ms=cpu_ms)
        return CheckedCall(apply_check(outcome, result, prepared, staging.staged), prepared, check, result, outputs)

    @staticmethod
    def repeat(call: BatchCall, staging: Staging, checked: CheckedCall) -> None:
        """Make the further calls that follow one that has passed. Raises CallRejected."""
        if checked.outcome.status is Status.PASSED and (call.repeats or call.thread_counts):
            check_repeats(staging.staged, checked.prepared, checked.check, call.repeats, call.thread_counts)

    def expect(self, call: BatchCall, marks: Marks = ()) -> Expectation:
        return self.oracles.expect(self.case_of(call), call.variant, call.inputs, call.by_golden, marks)

    def marks(self, implementation: Implementation, prepared: PreparedCall, count: int) -> Marks:
        """Add the run's mark to each sample's own. As baselines, augprim and the peers are as they are."""
        is_users = not (implementation.name == "augprim" or implementations.is_peer(implementation.name))
        mark = self.settings.mark
        of_run = [mark] if mark.is_checkable and (is_users or implementation is self.candidate) else []
        return [[*of_run, *own] for own in prepared.marks or [()] * count]
