"""Runs a job in a worker: checks its output, and only then times it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Sequence

from augsuite import domains, implementations, machine
from augsuite.cases import Case, Unsuitable
from augsuite.engine.benchmark import Benchmark, Candidate
from augsuite.engine.check.causes import CauseFinder
from augsuite.engine.check.check_call import BatchCall, CallChecker
from augsuite.engine.check.compare_batch import Checks
from augsuite.engine.check.kernel_call import CallRejected, StagedBatch
from augsuite.engine.figures import Sketcher
from augsuite.engine.hand_over.hand_over import HandOver
from augsuite.engine.inputs import edge_inputs
from augsuite.engine.inputs.edge_inputs import EdgeCall
from augsuite.engine.inputs.sample_inputs import SampleInputs, UnsuitableSample
from augsuite.engine.inputs.skip_bad_samples import BadSampleFilter, without_declined
from augsuite.engine.new_shapes import NewShapeTimer
from augsuite.engine.outcomes import Outcome, WorkerInfo
from augsuite.engine.saved_pictures import PictureSaver
from augsuite.engine.workers.crash_attribution import CrashRecord
from augsuite.errors import GoldenError, Undefined
from augsuite.plan.jobs import Job, Settings, Variant
from augsuite.results import Status
from augsuite.timing.rounds import settle_heap
from augsuite.timing.turns import Turns

_PLAIN_CALL = EdgeCall(())


class JobRunner:
    """Runs one job after another. Raises UsageError if the back end or an implementation cannot be had."""

    def __init__(self, settings: Settings, turns: Turns | None = None, crash_record: CrashRecord | None = None) -> None:
        settle_heap()
        self._settings = settings
        self._turns, self._crash_record = turns or Turns(), crash_record or CrashRecord()
        self._checker = checker = CallChecker(settings, self._turns)
        self._domain, self._backend, self._oracles = checker.domain, checker.backend, checker.oracles
        self._candidate = checker.candidate
        self._benchmark = Benchmark(settings, self._backend, self._turns, self._crash_record, checker.load)
        self._new_shapes = NewShapeTimer(checker, self._turns, self._benchmark.peers, self._benchmark.blaming)
        self._causes = CauseFinder(self._domain, self._candidate)
        self._hand_over = HandOver(checker)
        self._settled: set[Variant] = set()  # edge inputs could add nothing to their rows
        self._staged: StagedBatch | None = None  # of the latest edge call
        self._unsaved: list[str] = []  # of the current job
        self._pictures, self._sketcher = PictureSaver(self._unsaved), Sketcher(self._domain)
        self._sample_filter = functools.lru_cache(maxsize=1)(lambda case, subvariant, items: BadSampleFilter(items))
        described, peers = machine.describe() | self._backend.describe(), tuple(self._benchmark.peers)
        cases, loaded = [case.name for case in self._domain.cases], (self._candidate, *self._benchmark.peers.values())
        unused = tuple(line for each in loaded for line in implementations.warnings(each, settings.suite, cases))
        has = tuple(name for name in cases if self._candidate.has(f"{settings.suite}_{name}"))
        self.info = WorkerInfo(checker.threads, described, self._backend.memory_bytes(), peers, unused, has)

    def run(self, job: Job) -> Outcome:
        """Raises UsageError for a parameter that cannot be used."""
        self._crash_record.end_call()
        if job.failure:
            return self._hand_over.run(job, job.failure)
        # On the host any work disturbs a worker that is timing. On a GPU only that in `Backend.turn` does.
        with contextlib.nullcontext() if self._backend.launches else self._turns.shared():
            self._unsaved.clear()
            outcome = self._run(job)
        if outcome.status.is_bad or outcome.closes_row:
            self._settled.add(job.variant)
        return dataclasses.replace(outcome, unsaved=self._unsaved[0]) if self._unsaved else outcome

    def _run(self, job: Job) -> Outcome:
        case = domains.find_case(self._domain, job.variant.case)
        if not self._candidate.has(op := f"{self._domain.name}_{case.name}"):
            return Outcome(Status.SKIPPED, f"{self._candidate.name} has no {op}", is_missing=True, closes_row=True)
        if job.edge:
            return self._run_edge(case, job)
        check_and_time = functools.partial(self._check_and_time, case)
        if job.trials:
            return without_declined(job, check_and_time)
        bad = self._sample_filter(case.number, job.variant.subvariant, job.items)
        outcome = bad.run(lambda items: without_declined(dataclasses.replace(job, items=items), check_and_time))
        outcome = outcome or Outcome(Status.SKIPPED, oracle=self._settings.oracle, is_empty=True)
        return dataclasses.replace(outcome, bad_files=outcome.bad_files | bad.bad_files, left_out=bad.left_out)

    def _run_edge(self, case: Case, job: Job) -> Outcome:
        """Make the calls of one kind of edge inputs, up to the first that does not pass."""
        if job.variant in self._settled or not edge_inputs.is_for(self._domain, case, job):
            return Outcome(Status.PASSED)
        if job.after and (tainted := self._call_before(case, job, job.after)):
            return tainted
        calls, declined, note = self._oracles.edge_calls(case, job), list[str](), ""
        with self._backend.turn():
            for number, call in enumerate(calls):
                own = dataclasses.replace(job, call=number)
                names = {each.sample.number: each.sample.name for each in self._oracles.batch_inputs(case, own)}
                if not names:
                    continue
                outcome = without_declined(own, functools.partial(self._check_and_time, case, call=call), names)
                if outcome.status is not Status.PASSED and not outcome.is_declined:
                    return outcome
                declined += outcome.declined.values()
                note = "" if declined else call.note
            self._staged = None
        return Outcome(Status.PASSED, note, declined=dict(enumerate(declined)))

    def _call_before(self, case: Case, job: Job, other: Variant) -> Outcome | None:
        """Make the same first call for another sub-variant. Its result is for that one's row to judge."""
        job = dataclasses.replace(job, variant=other)
        try:
            staged = self._checker.stage(BatchCall.of(job, self._oracles.batch_inputs(case, job), _PLAIN_CALL)).staged
            self._crash_record.start_call(job)
            staged.first_attempt(self._candidate)
        except Undefined:
            pass
        except CallRejected as rejection:
            if rejection.outcome.tainted:
                return dataclasses.replace(rejection.outcome, calls=self._crash_record.calls())
        return None

    def _check_and_time(self, case: Case, job: Job, timed: bool, call: EdgeCall = _PLAIN_CALL) -> Outcome:
        """Raises UnreadableSample or UnsuitableSample for a sample that must be taken out first."""
        self._crash_record.end_call()
        outcome = self._outcome_of_call(case, job, timed, call)
        return dataclasses.replace(outcome, calls=self._crash_record.calls()) if outcome.status.is_bad else outcome

    def _outcome_of_call(self, case: Case, job: Job, timed: bool, how: EdgeCall) -> Outcome:
        try:
            call = BatchCall.of(job, self._oracles.batch_inputs(case, job), how)
            staged, checks, oracle = staging = self._checker.stage(call, self._staged)
        except UnsuitableSample:
            raise
        except Unsuitable as reason:
            return Outcome(Status.SKIPPED, str(reason), self._settings.oracle)
        except Undefined as reason:  # so each sample is tried alone, as if the kernel had declined the batch
            return Outcome(Status.SKIPPED, str(reason), "reference", is_declined=True)
        except GoldenError as error:
            return Outcome(Status.FAILED, str(error), closes_row=True)
        self._staged = staged if job.edge else None

        self._crash_record.start_call(job)
        try:
            outcome, prepared, check, checked, outputs = first = self._checker.check(staging)
            self._causes.note_call(staged)
            oracle = checked.oracle or oracle
            outcome = self._pictures.save_previews(outcome, job, staged, outputs)
            outcome = self._sketcher.sketch(outcome, job, staged, checked, outputs)
            if self._settings.oracle == "reference" and job.items:  # a golden's inputs are meant as they are
                outcome = dataclasses.replace(outcome, adapted=self._adaptations(staged.batch_inputs))
            if outcome.status is Status.FAILED:
                outcome = self._pictures.save_failure(outcome, job, staged, checked, outputs)
                return self._causes.explained(outcome, job, staged, prepared, checks, checked, outputs)
            self._checker.repeat(call, staging, first._replace(check=self._causes.explaining(check, job, staged)))
            if outcome.status is Status.PASSED and timed:
                checks_of = functools.partial(self._checks_of_other_inputs, call)
                candidate = Candidate(self._candidate, staged, prepared, check, checks, checks_of)
                outcome = self._benchmark.run(job, outcome, candidate)
                if self._settings.new_shapes and job.items and not job.items[0].number:
                    return self._new_shapes.run(call, outcome)
        except CallRejected as rejection:
            return dataclasses.replace(rejection.outcome, oracle=oracle)
        except GoldenError as error:  # one that serves only for the kernel's own conventions
            self._crash_record.end_call()
            return Outcome(Status.FAILED, str(error), closes_row=True)
        return outcome

    def _checks_of_other_inputs(self, call: BatchCall, batch_inputs: Sequence[SampleInputs]) -> Checks:
        return self._checker.stage(dataclasses.replace(call, inputs=batch_inputs, by_golden=False)).checks

    def _adaptations(self, batch_inputs: Sequence[SampleInputs]) -> dict[int, str]:
        return {
            sample.number: f"{sample.name} ({how})"
            for sample in (inputs.sample for inputs in batch_inputs)
            if (how := sample.remark or self._domain.adaptation(sample.shape_read, sample.sources[0].shape))
        }
