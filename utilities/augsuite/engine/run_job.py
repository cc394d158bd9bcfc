"""A worker's side of a run: check a job's output, and only then time it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Sequence

import augprim as ap
from augsuite import backends, domains, implementations, machine, saving
from augsuite.cases import Case, Unsuitable
from augsuite.engine.benchmark import Contest
from augsuite.engine.check import compare_values, random_checks
from augsuite.engine.check.compare_batch import Check, Checks, Finding, judged, mark
from augsuite.engine.check.declined_samples import without_declined
from augsuite.engine.check.kernel_call import Refused, Trial
from augsuite.engine.expected.oracles import NO_RPP_GOLDEN, Oracles
from augsuite.engine.inputs.sample_inputs import Question, UnsuitableSample
from augsuite.engine.inputs.skip_bad_samples import Sieve
from augsuite.engine.outcomes import Outcome, WorkerInfo
from augsuite.engine.workers.crash_attribution import Witness
from augsuite.errors import GoldenError, Unreadable
from augsuite.implementations import Implementation
from augsuite.implementations.modules import unused_functions
from augsuite.plan.jobs import Item, Job, Settings, Variant
from augsuite.references import Answer, Array
from augsuite.results import Status
from augsuite.timing.turns import Turns


class Bench:
    """All that outlives a job. Raises UsageError if the back end or an implementation cannot be had."""

    def __init__(self, settings: Settings, turns: Turns | None = None, witness: Witness | None = None) -> None:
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
        self._contest = Contest(settings, self._backend, self._turns, witness or Witness(), self._candidate, load)
        self._pictured: set[Variant] = set()
        self._unsaved: list[str] = []  # of the current job
        self._sieve = functools.lru_cache(maxsize=1)(lambda case, subvariant, items: Sieve(items))
        described, peers = machine.describe() | self._backend.describe(), tuple(self._contest.peers)
        cases, loaded = [case.name for case in self._domain.cases], (self._candidate, *self._contest.peers.values())
        unused = tuple(line for each in loaded for line in unused_functions(each, settings.suite, cases))
        self.info = WorkerInfo(threads, described, self._backend.memory_bytes(), peers, unused)

    def run(self, job: Job) -> Outcome:
        """Raises UsageError for a parameter that cannot be used."""
        # On the host any work disturbs a worker that is timing. On a GPU only that in `Backend.turn` does.
        with contextlib.nullcontext() if self._backend.launches else self._turns.shared():
            self._unsaved.clear()
            outcome = self._run(job)
        return dataclasses.replace(outcome, unsaved=self._unsaved[0]) if self._unsaved else outcome

    def _run(self, job: Job) -> Outcome:
        case = domains.find_case(self._domain, job.variant.case)
        if not self._candidate.has(op := f"{self._domain.name}_{case.name}"):
            return Outcome(Status.SKIPPED, f"{self._candidate.name} has no {op}", is_missing=True, closes_row=True)
        if job.trials:
            return without_declined(job, functools.partial(self._tried, case))
        sieve = self._sieve(case.number, job.variant.subvariant, job.items)

        def tried(items: tuple[Item, ...]) -> Outcome:
            return without_declined(dataclasses.replace(job, items=items), functools.partial(self._tried, case))

        outcome = sieve.sift(tried) or Outcome(Status.SKIPPED, oracle=self._settings.oracle, is_empty=True)
        return dataclasses.replace(outcome, bad_files=outcome.bad_files | sieve.bad_files, left_out=sieve.left_out)

    def _tried(self, case: Case, job: Job, timed: bool) -> Outcome:
        """Raises UnreadableSample or UnsuitableSample for one that must go first."""
        try:
            trial, checks, outcome = self._prepare(case, job, self._oracles.questions(case, job))
        except UnsuitableSample:
            raise
        except Unsuitable as reason:
            return Outcome(Status.SKIPPED, str(reason), self._settings.oracle)
        except GoldenError as error:
            return Outcome(Status.FAILED, str(error), closes_row=True)

        try:
            bound, (outputs, wall_ms, cpu_ms) = trial.first_attempt(self._candidate)
            check = checks(self._candidate)
            finding = check(outputs)
            outcome = dataclasses.replace(outcome, first_call_ms=wall_ms, first_call_cpu_ms=cpu_ms)
            outcome = self._shown(outcome, job, trial, outputs)
            if self._settings.oracle == "reference" and not job.trials:  # a golden's inputs are meant as they are
                outcome = dataclasses.replace(outcome, adapted=self._adaptations(trial.questions))
            outcome = judged(outcome, finding, bound, trial)
            if outcome.status is Status.FAILED:
                return self._with_picture(outcome, job, trial, finding, outputs)
            if outcome.status is Status.PASSED and timed:
                checks_of = functools.partial(self._checks_of_other_inputs, case, job)
                return self._contest.run(job, outcome, trial, bound, check, checks, checks_of)
        except Refused as refusal:
            return dataclasses.replace(refusal.outcome, oracle=outcome.oracle)
        return outcome

    def _checks_of_other_inputs(self, case: Case, job: Job, questions: Sequence[Question]) -> Checks:
        return self._prepare(case, job, questions, live=True)[1]

    def _prepare(
        self, case: Case, job: Job, questions: Sequence[Question], live: bool = False
    ) -> tuple[Trial, Checks, Outcome]:
        """The job in memory, how to check an implementation on it, and the outcome if all goes well."""
        staging = self._domain, self._backend, case, job.variant, questions
        if case.judge:
            trial = random_checks.stage(*staging)
            # Other parameters than the row's may leave nothing to chance.
            probing = not job.trials and dict(self._settings.overrides).keys() <= {self._domain.region_parameter}
            note = NO_RPP_GOLDEN if self._settings.oracle == "rpp" else ""
            hearings = functools.partial(random_checks.Hearing, trial, probing=probing)
            return trial, hearings, Outcome(Status.PASSED, note, "reference")
        expectation = self._oracles.expect(case, job, questions, live)
        dtype = domains.dtype_of(job.variant.output_depth)
        trial = Trial(*staging, lambda index: compare_values.blank(expectation.answers[index], dtype))

        def checks(implementation: Implementation) -> Check:
            # How a peer rounds does not change how much work it does.
            return functools.partial(mark, trial, expectation, bias=implementation is self._candidate)

        return trial, checks, Outcome(Status.PASSED, expectation.note, expectation.oracle)

    def _adaptations(self, questions: Sequence[Question]) -> dict[int, str]:
        return {
            specimen.number: f"{specimen.name} ({how})"
            for specimen in (question.specimen for question in questions)
            if (how := specimen.remark or self._domain.adaptation(specimen.shape_read, specimen.sources[0].shape))
        }

    def _shown(self, outcome: Outcome, job: Job, trial: Trial, outputs: Sequence[Array]) -> Outcome:
        """Save the outputs that the job asks for. Those of a reduction go into the outcome instead."""
        case, backend = trial.case, self._settings.backend
        samples = list(zip(job.kept_items, trial.questions, outputs, strict=False))
        if case.reduces:
            values = {item.preview_stem: output.tolist() for item, _, output in samples if item.preview_stem}
            return dataclasses.replace(outcome, values=values)
        gone = {}
        for item, question, output in samples:
            try:
                if item.preview_stem:
                    with saving.noting(self._unsaved):
                        self._domain.save_preview(job.output, case, job.variant, backend, item, question.params, output)
            except Unreadable as error:  # a preview takes its rate or its orientation from the file
                gone[error.path] = error.cause
        return dataclasses.replace(outcome, bad_files=gone)

    def _with_picture(
        self, outcome: Outcome, job: Job, trial: Trial, finding: Finding, outputs: Sequence[Array]
    ) -> Outcome:
        """Save a variant's first failure, and point to it."""
        if finding.culprit is None or trial.case.reduces or job.variant in self._pictured:
            return outcome
        self._pictured.add(job.variant)
        index, expected = finding.culprit
        sample = f"{'trial' if job.trials else 'file'}{trial.questions[index].specimen.number}"
        stem = job.output / "FAILURES" / f"{self._domain.qa_name(trial.case, job.variant)}_{sample}"
        with saving.noting(self._unsaved):
            path = self._domain.save_failure(
                stem, trial.case, *compare_values.worst_part(outputs[index], Answer.of(expected))
            )
            picture = path.relative_to(job.output).as_posix()
            return dataclasses.replace(outcome, reason=f"{outcome.reason}; see {path}", picture=picture)
        return outcome
