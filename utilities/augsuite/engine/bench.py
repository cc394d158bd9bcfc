"""A worker's side of a run: check a job's output, and only then time it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import augprim as ap
from augsuite import backends, domains, implementations, machine, saving
from augsuite.cases import Case, Unsuitable
from augsuite.engine import chance, compare
from augsuite.engine.marking import Finding, mark
from augsuite.engine.oracles import NO_RPP_GOLDEN, Oracles
from augsuite.engine.outcomes import BaselineTimes, Facts, Outcome, Times
from augsuite.engine.profile import profile
from augsuite.engine.questions import Question, UnsuitableSample
from augsuite.engine.sieve import Sieve
from augsuite.engine.trial import Refused, Trial, bytes_moved
from augsuite.errors import GoldenError, Unreadable, UsageError
from augsuite.implementations import Bound, Implementation
from augsuite.jobs import Item, Job, Mode, Settings, Variant
from augsuite.references import Array
from augsuite.results import KernelTimes, Status
from augsuite.timing.rounds import Call, Series, race
from augsuite.timing.turns import Turns

Check: TypeAlias = Callable[[Sequence[Array]], Finding]
Checks: TypeAlias = Callable[[Implementation], Check]

_NIGHTLY_PATIENCE_MS = 20.0  # a night judges by its own history, so a rough figure for a baseline will do


class Bench:
    """All that outlives a job. Raises UsageError if the back end or an implementation cannot be had."""

    def __init__(self, settings: Settings, turns: Turns | None = None) -> None:
        if settings.threads:
            ap.set_num_threads(settings.threads)
        threads = ap.get_num_threads()
        self._settings = settings
        self._domain = domains.load(settings.suite)
        self._turns = turns or Turns()
        self._backend = backends.load(settings.backend, threads, self._turns)
        self._oracles = Oracles(self._domain, settings)
        self._load = functools.partial(
            implementations.load, backend=settings.backend, threads=threads, rpp_lib=settings.rpp_lib
        )
        self._candidate = self._load(settings.implementation)
        self._peers = [self._load(name) for name in settings.baselines] or list(self._default_peers())
        self._pictured: set[Variant] = set()
        self._unsaved: list[str] = []  # of the current job
        self._sieve = functools.lru_cache(maxsize=1)(lambda case, subvariant, items: Sieve(items))
        described, peers = machine.describe() | self._backend.describe(), tuple(peer.name for peer in self._peers)
        self.facts = Facts(threads, described, self._backend.memory_bytes(), peers)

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
            return Outcome(Status.SKIPPED, f"{self._candidate.name} has no {op}")
        if job.trials:
            return self._tried(case, job)
        sieve = self._sieve(case.number, job.variant.subvariant, job.items)

        def tried(items: tuple[Item, ...]) -> Outcome:
            return self._tried(case, dataclasses.replace(job, items=items))

        outcome = sieve.sift(tried) or Outcome(Status.SKIPPED, oracle=self._settings.oracle, is_empty=True)
        return dataclasses.replace(outcome, bad_files=outcome.bad_files | sieve.bad_files, left_out=sieve.left_out)

    def _tried(self, case: Case, job: Job) -> Outcome:
        """Raises UnreadableSample or UnsuitableSample for one that must go first."""
        try:
            trial, checks, outcome = self._prepare(case, job)
        except UnsuitableSample:
            raise
        except Unsuitable as reason:
            return Outcome(Status.SKIPPED, str(reason), self._settings.oracle)
        except GoldenError as error:
            return Outcome(Status.FAILED, str(error))

        try:
            bound, (outputs, wall_ms, cpu_ms) = trial.first_attempt(self._candidate)
            check = checks(self._candidate)
            finding = check(outputs)
            outcome = dataclasses.replace(outcome, first_call_ms=wall_ms, first_call_cpu_ms=cpu_ms)
            outcome = self._shown(outcome, job, trial, outputs)
            if self._settings.oracle == "reference" and not job.trials:  # a golden's inputs are meant as they are
                outcome = dataclasses.replace(outcome, adapted=self._adaptations(trial.questions))
            outcome = _judged(outcome, finding, bound)
            if outcome.status is Status.FAILED:
                return self._with_picture(outcome, job, trial, finding, outputs)
            if outcome.status is Status.PASSED and self._settings.mode.timed:
                return self._timed(job, outcome, trial, bound, check, checks)
        except Refused as refusal:
            failed = refusal.outcome.status is Status.FAILED
            return dataclasses.replace(refusal.outcome, oracle=outcome.oracle if failed else None)
        return outcome

    def _prepare(self, case: Case, job: Job) -> tuple[Trial, Checks, Outcome]:
        """The job in memory, how to check an implementation on it, and the outcome if all goes well."""
        staging = self._domain, self._backend, case, job.variant, (questions := self._oracles.questions(case, job))
        if case.judge:
            trial = chance.stage(*staging)
            # Other parameters than the row's may leave nothing to chance.
            probing = not job.trials and dict(self._settings.overrides).keys() <= {self._domain.region_parameter}
            note = NO_RPP_GOLDEN if self._settings.oracle == "rpp" else ""
            return (
                trial,
                functools.partial(chance.Hearing, trial, probing=probing),
                Outcome(Status.PASSED, note, "judge"),
            )
        expectation = self._oracles.expect(case, job, questions)
        dtype = domains.dtype_of(job.variant.output_depth)
        trial = Trial(*staging, lambda index: compare.poison(expectation.answers[index].values, dtype))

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
        samples = list(zip(job.items, trial.questions, outputs, strict=False))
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
            path = self._domain.save_failure(stem, trial.case, expected, outputs[index])
            picture = path.relative_to(job.output).as_posix()
            return dataclasses.replace(outcome, reason=f"{outcome.reason}; see {path}", picture=picture)
        return outcome

    def _default_peers(self) -> Iterator[Implementation]:
        settings = self._settings
        names = list(self._backend.peers) if settings.mode is Mode.PERFORMANCE_QA or settings.nightly else []
        for name in implementations.names(settings.suite) if settings.every_peer else names:
            if name != self._candidate.name:
                try:
                    yield self._load(name)
                except UsageError:  # not installed or not for this back end, which is an error only if a file was named
                    if name == "rpp" and settings.rpp_lib:
                        raise

    def _timed(self, job: Job, outcome: Outcome, trial: Trial, bound: Bound, check: Check, checks: Checks) -> Outcome:
        settings = self._settings
        peers, notes = self._baselines(job, trial, checks)
        moved = bytes_moved(trial.domain, trial.case, trial.questions, trial.request.sources[0], trial.request.out)
        with self._backend.turn():
            copies = self._backend.copies(max(moved // 2, 1))
            trial.reset()
            with self._turns.alone(), trial.foreign_code():
                result = race(
                    self._backend,
                    bound.ways,
                    [peer.ways for peer in peers.values()],
                    copies,
                    rounds=settings.rounds,
                    cold=settings.cold,
                    seed=settings.seed,
                    confirm=settings.mode is Mode.PERFORMANCE_QA,
                    yardsticks=self._backend.yardsticks() if settings.nightly else None,
                    patience_ms=settings.patience_ms,
                    baseline_patience_ms=_NIGHTLY_PATIENCE_MS if settings.nightly else math.inf,
                )
                kernels = self._profile(trial, result.candidate) if settings.profiling else []
            # A kernel that keeps state can be right the first time only.
            trial.reset()
            outputs = trial.attempt(bound, result.candidate.call).outputs
            del copies, result.copy.call  # its memory is given back with the turn
        finding = check(outputs)
        if finding.fault:
            return _judged(outcome, dataclasses.replace(finding, fault=f"after timing, {finding.fault}"), bound)
        baselines = {}
        for (name, peer), series, verdict in zip(peers.items(), result.baselines, result.verdicts, strict=True):
            if fault := self._fault_of_way(trial, checks, name, peer, series.call):
                notes = [*notes, f"{name} was left out: in its fastest way, {fault}"]
            else:
                baselines[name] = BaselineTimes(series.samples_ms, verdict, peer.difference)
        copy_ms = statistics.median(result.copy.samples_ms)
        times = Times(result.candidate.samples_ms, result.candidate.wall_ms, moved, copy_ms, baselines, kernels=kernels)
        if settings.nightly:
            fixed = result.yardsticks | {"copy": result.copy}
            times = dataclasses.replace(times, yardsticks={name: series.samples_ms for name, series in fixed.items()})
        return dataclasses.replace(outcome, reason="; ".join(filter(None, [outcome.reason, *notes])), times=times)

    def _fault_of_way(self, trial: Trial, checks: Checks, name: str, bound: Bound, way: Call) -> str:
        """Only a baseline's first way was checked. Only on a GPU are the others different calls."""
        if way is bound.ways[0] or not (self._backend.launches and bound.ways_agree):
            return ""
        with self._backend.turn():
            trial.reset()
            outputs = trial.attempt(bound, way).outputs
        peer = next(peer for peer in self._peers if peer.name == name)
        outcome = _judged(Outcome(Status.PASSED), checks(peer)(outputs), bound)
        return outcome.reason if outcome.status is Status.FAILED else ""

    def _profile(self, trial: Trial, timed: Series) -> list[KernelTimes]:
        settings = self._settings
        name = self._domain.run_name(trial.case, trial.variant, settings.backend)
        ours = settings.implementation == "augprim"
        return profile(self._backend, name, timed, rounds=settings.rounds, cold=settings.cold, by_kernel=ours)

    def _baselines(self, job: Job, trial: Trial, checks: Checks) -> tuple[dict[str, Bound], Sequence[str]]:
        """The peers that are seen to do the same work, and why any that should have do not."""
        chosen: dict[str, Bound] = {}
        notes = []
        for peer in self._peers:
            if not peer.has(trial.request.op) or (
                chosen and not (self._settings.baselines or self._settings.every_peer)
            ):
                continue
            if peer.name == "rpp" and job.rpp_crash:
                notes.append(f"rpp was left out: with it, {job.rpp_crash}")
                continue
            try:
                bound, attempt = trial.first_attempt(peer, as_baseline=True)
                outcome = _judged(Outcome(Status.PASSED), checks(peer)(attempt.outputs), bound)
                if outcome.status is Status.FAILED and bound.fault:
                    notes_on_it = filter(None, [f"wrong values; its known fault: {bound.fault}", bound.difference])
                    bound = dataclasses.replace(bound, difference="; ".join(notes_on_it))
                    outcome = Outcome(Status.PASSED)
            except Refused as refusal:
                if refusal.outcome.status is Status.SKIPPED:
                    continue
                outcome = refusal.outcome
            if outcome.tainted:
                raise Refused(Status.CRASHED, f"the baseline {peer.name} broke the worker: {outcome.reason}", True)
            if outcome.status in (Status.PASSED, Status.SKIPPED):
                chosen[peer.name] = bound
            else:
                notes.append(f"{peer.name} was left out: {outcome.reason}")
        return chosen, notes


def _judged(outcome: Outcome, finding: Finding, bound: Bound) -> Outcome:
    outcome = dataclasses.replace(outcome, max_error=finding.max_error)
    if not finding.fault:
        return outcome
    error = math.inf if finding.max_error is None else finding.max_error
    if bound.difference and finding.resembles and error <= bound.reach:
        return dataclasses.replace(outcome, status=Status.SKIPPED, reason=f"other maths: {bound.difference}")
    return dataclasses.replace(outcome, status=Status.FAILED, reason=finding.fault)
