"""Runs a job in a worker: checks its output, and only then times it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Sequence

import augprim as ap
from augsuite import backends, domains, implementations, machine, saving
from augsuite.cases import Case, Unsuitable
from augsuite.conventions import Marks
from augsuite.engine.benchmark import Benchmark, Candidate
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
from augsuite.engine.expected.oracles import NO_RPP_GOLDEN, Oracles, choices_of_batch
from augsuite.engine.inputs import edge_inputs
from augsuite.engine.inputs.edge_inputs import EdgeCall
from augsuite.engine.inputs.sample_inputs import SampleInputs, UnsuitableSample
from augsuite.engine.inputs.skip_bad_samples import BadSampleFilter, without_declined
from augsuite.engine.outcomes import Outcome, WorkerInfo
from augsuite.engine.workers.crash_attribution import CrashRecord
from augsuite.errors import GoldenError, Unreadable
from augsuite.implementations import Implementation, PreparedCall
from augsuite.implementations.modules import unused_functions
from augsuite.plan.jobs import Job, Settings, Variant
from augsuite.references import Answer, Array
from augsuite.results import Status
from augsuite.timing.turns import Turns

_PLAIN_CALL = EdgeCall(())


class JobRunner:
    """Runs one job after another. Raises UsageError if the back end or an implementation cannot be had."""

    def __init__(self, settings: Settings, turns: Turns | None = None, crash_record: CrashRecord | None = None) -> None:
        if settings.threads:
            ap.set_num_threads(settings.threads)
        threads = ap.get_num_threads()
        self._settings = settings
        self._domain = domains.load(settings.suite)
        self._turns = turns or Turns()
        self._backend = backends.load(settings.backend, threads, self._turns)
        self._oracles = Oracles(self._domain, settings)
        load = functools.partial(
            implementations.load, backend=settings.backend, threads=threads, rpp_lib=settings.rpp_lib
        )
        self._candidate = load(settings.implementation)
        self._benchmark = Benchmark(settings, self._backend, self._turns, crash_record or CrashRecord(), load)
        self._pictured: set[Variant] = set()
        self._settled: set[Variant] = set()  # edge inputs could add nothing to their rows
        self._staged: StagedBatch | None = None  # of the latest edge call
        self._unsaved: list[str] = []  # of the current job
        self._sample_filter = functools.lru_cache(maxsize=1)(lambda case, subvariant, items: BadSampleFilter(items))
        described, peers = machine.describe() | self._backend.describe(), tuple(self._benchmark.peers)
        cases, loaded = [case.name for case in self._domain.cases], (self._candidate, *self._benchmark.peers.values())
        unused = tuple(line for each in loaded for line in unused_functions(each, settings.suite, cases))
        self.info = WorkerInfo(threads, described, self._backend.memory_bytes(), peers, unused)

    def run(self, job: Job) -> Outcome:
        """Raises UsageError for a parameter that cannot be used."""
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
        calls, declined, note = self._oracles.edge_calls(case, job), list[str](), ""
        with self._backend.turn():
            for number in edge_inputs.numbers_of_calls(self._domain, case, job.variant, calls):
                own, call = dataclasses.replace(job, call=number), calls[number]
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

    def _check_and_time(self, case: Case, job: Job, timed: bool, call: EdgeCall = _PLAIN_CALL) -> Outcome:
        """Raises UnreadableSample or UnsuitableSample for a sample that must be taken out first."""
        try:
            staged, checks, oracle = self._prepare(case, job, self._oracles.batch_inputs(case, job), call=call)
        except UnsuitableSample:
            raise
        except Unsuitable as reason:
            return Outcome(Status.SKIPPED, str(reason), self._settings.oracle)
        except GoldenError as error:
            return Outcome(Status.FAILED, str(error), closes_row=True)

        try:
            prepared, (outputs, wall_ms, cpu_ms) = staged.first_attempt(self._candidate)
            check = checks(self._candidate, prepared)
            checked = check(outputs)
            oracle = checked.oracle or oracle
            outcome = Outcome(Status.PASSED, checked.note, oracle, first_call_ms=wall_ms, first_call_cpu_ms=cpu_ms)
            outcome = self._save_previews(outcome, job, staged, outputs)
            if self._settings.oracle == "reference" and job.items:  # a golden's inputs are meant as they are
                outcome = dataclasses.replace(outcome, adapted=self._adaptations(staged.batch_inputs))
            outcome = apply_check(outcome, checked, prepared, staged)
            if outcome.status is Status.FAILED:
                return self._with_picture(outcome, job, staged, checked, outputs)
            if outcome.status is Status.PASSED and (call.repeats or call.thread_counts):
                check_repeats(staged, prepared, check, call.repeats, call.thread_counts)
            if outcome.status is Status.PASSED and timed:
                checks_of = functools.partial(self._checks_of_other_inputs, case, job)
                candidate = Candidate(self._candidate, staged, prepared, check, checks, checks_of)
                return self._benchmark.run(job, outcome, candidate)
        except CallRejected as rejection:
            return dataclasses.replace(rejection.outcome, oracle=oracle)
        except GoldenError as error:  # one that serves only for the kernel's own conventions
            return Outcome(Status.FAILED, str(error), closes_row=True)
        return outcome

    def _checks_of_other_inputs(self, case: Case, job: Job, batch_inputs: Sequence[SampleInputs]) -> Checks:
        return self._prepare(case, job, batch_inputs, live=True)[1]

    def _prepare(
        self,
        case: Case,
        job: Job,
        batch_inputs: Sequence[SampleInputs],
        live: bool = False,
        call: EdgeCall = _PLAIN_CALL,
    ) -> tuple[StagedBatch, Checks, str]:
        """Return the job in memory, how to check an implementation on it, and the oracle of one that has no marks."""
        domain, variant = self._domain, job.variant
        staging = domain, self._backend, case, variant, batch_inputs
        where = call.placement, self._staged if call.reuses_buffers else None
        if case.judge:
            staged, usual = StagedBatch(*staging, random_checks.blank(domain, variant, batch_inputs), *where), None
        else:
            usual, dtype = self._oracles.expect(case, job, batch_inputs, live), domains.dtype_of(variant.output_depth)
            answers = usual.answers
            staged = StagedBatch(*staging, lambda index: compare_values.blank(answers[index], dtype), *where)
        self._staged = staged if job.edge else None

        def checks(implementation: Implementation, prepared: PreparedCall) -> Check:
            marks = self._marks(implementation, prepared, len(batch_inputs))
            choices = choices_of_batch(domain, case, variant, batch_inputs, marks)
            within = [max((mark.within or 0 for mark in own), default=0) for own in marks]
            check: Check
            if usual is None:
                depth = random_checks.depth_of_check(job, call)
                check = random_checks.RandomCheck(staged, implementation, depth, choices[0], max(within))
                oracle, note = "reference", NO_RPP_GOLDEN if self._settings.oracle == "rpp" else ""
            else:
                expected = self._oracles.expect(case, job, batch_inputs, live, marks) if any(marks) else usual
                unit = domain.values.unit(variant.input_depth if case.formats.reduces else variant.output_depth)
                limits = [each * unit for each in within]
                # How a peer rounds does not change how much work it does.
                check = functools.partial(
                    compare_batch, staged, expected, limits, bias=implementation is self._candidate, edge=job.edge
                )
                oracle, note = expected.oracle, expected.note
            unmarked = choices_of_batch(domain, case, variant, batch_inputs, ())
            return functools.partial(
                noted_check, check, oracle, note, marks_remark(marks, choices, unmarked, within), any(within)
            )

        return staged, checks, usual.oracle if usual else "reference"

    def _marks(self, implementation: Implementation, prepared: PreparedCall, count: int) -> Marks:
        """Add the run's mark to each sample's own. As baselines, augprim and the peers are as they are."""
        is_users = not (implementation.name == "augprim" or implementations.is_peer(implementation.name))
        mark = self._settings.mark
        of_run = [mark] if mark.is_checkable and (is_users or implementation is self._candidate) else []
        return [[*of_run, *own] for own in prepared.marks or [()] * count]

    def _adaptations(self, batch_inputs: Sequence[SampleInputs]) -> dict[int, str]:
        return {
            sample.number: f"{sample.name} ({how})"
            for sample in (inputs.sample for inputs in batch_inputs)
            if (how := sample.remark or self._domain.adaptation(sample.shape_read, sample.sources[0].shape))
        }

    def _save_previews(self, outcome: Outcome, job: Job, staged: StagedBatch, outputs: Sequence[Array]) -> Outcome:
        """Save the outputs that the job asks for. Those of a reduction go into the outcome instead."""
        case, backend = staged.case, self._settings.backend
        samples = list(zip(job.kept_items, staged.batch_inputs, outputs, strict=False))
        if case.formats.reduces:
            values = {item.preview_stem: output.tolist() for item, _, output in samples if item.preview_stem}
            return dataclasses.replace(outcome, values=values)
        gone, save = {}, self._domain.previews.save_result
        for item, inputs, output in samples:
            try:
                if save and item.preview_stem:
                    with saving.noting(self._unsaved):
                        save(job.output, case, job.variant, backend, item, inputs.keywords, output)
            except Unreadable as error:  # a preview takes its rate or its orientation from the file
                gone[error.path] = error.cause
        return dataclasses.replace(outcome, bad_files=gone)

    def _with_picture(
        self, outcome: Outcome, job: Job, staged: StagedBatch, checked: CheckResult, outputs: Sequence[Array]
    ) -> Outcome:
        """Save a variant's first failure, and point to it."""
        if checked.culprit is None or staged.case.formats.reduces or job.variant in self._pictured:
            return outcome
        self._pictured.add(job.variant)
        index, expected = checked.culprit
        sample = (
            f"{'file' if job.items else 'trial' if job.trials else 'edge'}{staged.batch_inputs[index].sample.number}"
        )
        path = job.output / "FAILURES" / f"{self._domain.names.qa_name(staged.case, job.variant)}_{sample}.png"
        with saving.noting(self._unsaved):
            parts = compare_values.worst_part(outputs[index], Answer.of(expected))
            self._domain.previews.save_difference(path, staged.case, *parts)
            picture = path.relative_to(job.output).as_posix()
            return dataclasses.replace(outcome, reason=f"{outcome.reason}; see {path}", picture=picture)
        return outcome
