"""A worker's side of a run: check a job's output, and only then time it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import statistics
import time
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

import augprim as ap
from augsuite import backends, domains, implementations
from augsuite.engine.oracles import Oracles
from augsuite.engine.outcomes import BaselineTimes, Facts, Outcome, Times
from augsuite.engine.trial import Finding, Trial
from augsuite.errors import GoldenError, UsageError
from augsuite.implementations import Bound, Implementation
from augsuite.jobs import Job, Mode, Settings
from augsuite.results import Status
from augsuite.timing.rounds import Call, race


class _Refused(Exception):
    """The code under test raised, or lacks the variant."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Bench:
    """All that outlives a job. Raises UsageError if the back end or an implementation cannot be had."""

    def __init__(self, settings: Settings) -> None:
        if settings.threads:
            ap.set_num_threads(settings.threads)
        threads = ap.get_num_threads()
        self._settings = settings
        self._domain = domains.load(settings.suite)
        self._backend = backends.load(settings.backend, threads)
        self._oracles = Oracles(self._domain, settings)
        self._load = functools.partial(implementations.load, backend=settings.backend, threads=threads)
        self._candidate = self._load(settings.implementation)
        self._peers = [self._load(name) for name in settings.baselines] or list(self._default_peers())
        self.facts = Facts(threads, self._backend.describe())

    def run(self, job: Job) -> Outcome:
        """Raises UsageError for an input that cannot be used."""
        case = domains.find_case(self._domain, job.variant.case)
        if not self._candidate.has(op := f"{self._domain.name}_{case.name}"):
            return Outcome(Status.SKIPPED, f"{self._candidate.name} has no {op}")
        questions = self._oracles.questions(case, job.variant, job.items)
        try:
            oracle, answers, note = self._oracles.expect(case, job.variant, questions)
        except GoldenError as error:
            return Outcome(Status.FAILED, str(error), self._settings.oracle)
        trial = Trial(self._domain, self._backend, case, job.variant, questions, answers)

        try:
            with self._foreign_code():
                bound = self._candidate.bind(trial.request)
            finding, wall_ms, cpu_ms = self._attempt(trial, bound, bound.ways[0])
            for item, output in zip(job.items, finding.outputs, strict=False):
                if item.preview_stem:
                    values = self._domain.from_depth(output)
                    self._domain.save_preview(
                        job.output, case, job.variant, self._settings.backend, item.preview_stem, values
                    )
            outcome = _judged(Outcome(Status.PASSED, note, oracle, None, wall_ms, cpu_ms), finding, bound)
            if outcome.status is Status.PASSED and self._settings.mode.timed:
                return self._timed(outcome, trial, bound)
        except _Refused as refusal:
            return refusal.outcome
        return outcome

    def _default_peers(self) -> Iterator[Implementation]:
        for name in self._backend.peers if self._settings.mode is Mode.PERFORMANCE_QA else ():
            if name != self._candidate.name:
                with contextlib.suppress(UsageError):  # not installed
                    yield self._load(name)

    def _attempt(self, trial: Trial, bound: Bound, call: Call) -> tuple[Finding, float, float]:
        """One checked call, with its wall and processor time."""
        with self._foreign_code():
            wall, cpu = time.perf_counter(), time.process_time()
            returned = call()
            self._backend.wait()
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            result = bound.collect(returned)
            self._backend.wait()
        return trial.inspect(result), wall * 1e3, cpu * 1e3

    def _timed(self, outcome: Outcome, trial: Trial, bound: Bound) -> Outcome:
        settings = self._settings
        peers, notes = self._baselines(trial)
        bytes_moved = trial.bytes_moved()
        copies = self._backend.copies(max(bytes_moved // 2, 1))
        trial.reset()
        with self._foreign_code():
            result = race(
                self._backend,
                bound.ways,
                [peer.ways for peer in peers.values()],
                copies,
                rounds=settings.rounds,
                cold=settings.cold,
                seed=settings.seed,
                confirm=settings.mode is Mode.PERFORMANCE_QA,
            )
        # A kernel that keeps state can be right the first time only.
        trial.reset()
        finding, _, _ = self._attempt(trial, bound, result.candidate.call)
        if finding.fault:
            return _judged(outcome, dataclasses.replace(finding, fault=f"after timing, {finding.fault}"), bound)
        baselines = {
            name: BaselineTimes(series.samples_ms, verdict, peer.difference)
            for (name, peer), series, verdict in zip(peers.items(), result.baselines, result.verdicts, strict=True)
        }
        copy_ms = statistics.median(result.copy.samples_ms)
        times = Times(result.candidate.samples_ms, result.candidate.wall_ms, bytes_moved, copy_ms, baselines)
        return dataclasses.replace(outcome, reason="; ".join(filter(None, [outcome.reason, *notes])), times=times)

    def _baselines(self, trial: Trial) -> tuple[dict[str, Bound], Sequence[str]]:
        """The peers that are seen to do the same work, and why any that should have do not."""
        chosen: dict[str, Bound] = {}
        notes = []
        for peer in self._peers:
            if not peer.has(trial.request.op) or (chosen and not self._settings.baselines):
                continue
            trial.reset()
            try:
                with self._foreign_code():
                    bound = peer.bind(trial.request)
                finding, _, _ = self._attempt(trial, bound, bound.ways[0])
                outcome = _judged(Outcome(Status.PASSED), finding, bound)
            except _Refused as refusal:
                if refusal.outcome.status is Status.SKIPPED:
                    continue
                outcome = refusal.outcome
            if outcome.tainted:
                reason = f"the baseline {peer.name} broke the worker: {outcome.reason}"
                raise _Refused(Outcome(Status.CRASHED, reason, tainted=True))
            if outcome.status in (Status.PASSED, Status.SKIPPED):
                chosen[peer.name] = bound
            else:
                notes.append(f"{peer.name} was left out: {outcome.reason}")
        return chosen, notes

    @contextlib.contextmanager
    def _foreign_code(self) -> Iterator[None]:
        """Keeps the errors of the code under test apart from our own."""
        try:
            yield
        except NotImplementedError as error:
            raise _Refused(Outcome(Status.SKIPPED, str(error) or "not implemented")) from None
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            reason = f"it raised {type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
            raise _Refused(Outcome(Status.CRASHED, reason, tainted=not self._device_works())) from None

    def _device_works(self) -> bool:
        """After a failed launch, a CUDA context fails every later call."""
        try:
            self._backend.wait()
        except RuntimeError:
            return False
        return True


def _judged(outcome: Outcome, finding: Finding, bound: Bound) -> Outcome:
    outcome = dataclasses.replace(outcome, max_error=finding.max_error, tainted=finding.tainted)
    if not finding.fault:
        return outcome
    if bound.difference and finding.resembles:
        return dataclasses.replace(outcome, status=Status.SKIPPED, reason=f"other maths: {bound.difference}")
    return dataclasses.replace(outcome, status=Status.FAILED, reason=finding.fault)
