"""Times a candidate whose output is right, beside the baselines that are seen to do the same work."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import statistics
from collections.abc import Callable, Iterator, Mapping

from augsuite import implementations
from augsuite.backends import Backend
from augsuite.engine.check.compare_batch import Check, Checks, judged
from augsuite.engine.check.kernel_call import Refused, Trial, bytes_moved
from augsuite.engine.check.timed_calls import ChangingInputs, CheckedCalls, ChecksOf, GuardedCalls
from augsuite.engine.kernel_profile import profile
from augsuite.engine.outcomes import Outcome
from augsuite.engine.workers.crash_attribution import Witness
from augsuite.errors import UsageError
from augsuite.implementations import Bound, Implementation
from augsuite.plan.jobs import Job, Mode, Settings
from augsuite.results import Baseline, KernelTimes, Status, Timing
from augsuite.timing.rounds import Call, Series, Watch, race
from augsuite.timing.turns import Turns

_NIGHTLY_PATIENCE_MS = 20.0  # a night judges by its own history, so a rough figure for a baseline will do


class Contest:
    """Raises UsageError if a baseline that was asked for cannot be had."""

    def __init__(
        self,
        settings: Settings,
        backend: Backend,
        turns: Turns,
        witness: Witness,
        candidate: Implementation,
        load: Callable[[str], Implementation],
    ) -> None:
        self._candidate = candidate
        self._settings = settings
        self._backend = backend
        self._turns = turns
        self._witness = witness
        self.peers = {name: load(name) for name in settings.baselines} or dict(self._default_peers(load))

    def run(
        self, job: Job, outcome: Outcome, trial: Trial, bound: Bound, check: Check, checks: Checks, checks_of: ChecksOf
    ) -> Outcome:
        """The outcome with its times. Raises Refused for the candidate, and for a baseline that taints the worker."""
        self._witness.start_job()
        broken = dict(job.broken_baselines)
        while True:
            try:
                return self._timed(outcome, trial, bound, check, checks, checks_of, broken)
            except Refused as refusal:
                if refusal.outcome.tainted or not refusal.outcome.baseline:
                    raise
                broken[refusal.outcome.baseline] = refusal.outcome.reason

    def _default_peers(self, load: Callable[[str], Implementation]) -> Iterator[tuple[str, Implementation]]:
        settings = self._settings
        names = list(self._backend.peers) if settings.mode is Mode.PERFORMANCE_QA or settings.nightly else []
        for name in implementations.names(settings.suite) if settings.every_peer else names:
            if name != settings.implementation:
                try:
                    yield name, load(name)
                except UsageError:  # not installed or not for this back end, which is an error only if a file was named
                    if name == "rpp" and settings.rpp_lib:
                        raise

    def _timed(
        self,
        outcome: Outcome,
        trial: Trial,
        bound: Bound,
        check: Check,
        checks: Checks,
        checks_of: ChecksOf,
        broken: Mapping[str, str],
    ) -> Outcome:
        settings = self._settings
        peers, left_out = self._baselines(trial, checks, broken)
        moved = bytes_moved(trial.domain, trial.case, trial.questions, trial.request.sources[0], trial.request.out)
        inputs = ChangingInputs(trial, checks_of)
        own = CheckedCalls(inputs, self._candidate, bound, check, None)
        watches: list[GuardedCalls] = [own]
        for name, peer in peers.items():
            blame, theirs = functools.partial(self._blaming, name), self.peers[name]
            # Our adapters keep no results, and to fetch theirs after each sample would take long.
            if implementations.is_peer(name):
                watches.append(GuardedCalls(trial, blame))
            else:
                watches.append(CheckedCalls(inputs, theirs, peer, checks(theirs), blame))
        with self._backend.turn():
            copies = self._backend.copies(max(moved // 2, 1))
            trial.reset()
            with self._turns.alone():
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
                    watches=watches,
                )
                with own.calling():
                    kernels = self._profile(trial, result.candidate) if settings.profiling else []
                copy_gb_per_s = moved / min(result.copy.samples_ms) / 1e6
                for watch, series in zip(watches, (result.candidate, *result.baselines), strict=True):
                    watch.after_rounds(series, copy_gb_per_s)
            del copies, result.copy.call, inputs, own, watches, watch  # their memory is given back with the turn
            for series in (result.candidate, *result.baselines):
                series.watch = Watch()
        ours_ms, baselines = result.candidate.samples_ms, []
        for (name, peer), series, verdict in zip(peers.items(), result.baselines, result.verdicts, strict=True):
            if fault := self._fault_of_way(trial, checks, name, peer, series.call):
                left_out[name] = f"in its fastest way, {fault}"
            else:
                baselines.append(Baseline.of(name, series.samples_ms, ours_ms, verdict, peer.difference))
        copy_ms = statistics.median(result.copy.samples_ms)
        fixed = result.yardsticks | {"copy": result.copy} if settings.nightly else {}
        yardsticks_ms = {name: series.samples_ms for name, series in fixed.items()}
        timing = Timing.of(ours_ms, result.candidate.wall_ms, moved, copy_ms, baselines, yardsticks_ms, kernels)
        notes = (f"{name} was left out: {why}" for name, why in left_out.items())
        return dataclasses.replace(outcome, reason="; ".join(filter(None, [outcome.reason, *notes])), timing=timing)

    def _baselines(
        self, trial: Trial, checks: Checks, broken: Mapping[str, str]
    ) -> tuple[dict[str, Bound], dict[str, str]]:
        """The peers that are seen to do the same work, and why any that should have do not."""
        chosen: dict[str, Bound] = {}
        left_out = dict(broken)
        for name, peer in self.peers.items():
            if chosen and not (self._settings.baselines or self._settings.every_peer):
                break
            if name in broken or not peer.has(trial.request.op):
                continue
            try:
                with self._blaming(name):
                    bound, attempt = trial.first_attempt(peer, as_baseline=True)
                    outcome = judged(Outcome(Status.PASSED), checks(peer)(attempt.outputs), bound, trial)
            except Refused as refusal:
                if refusal.outcome.tainted:
                    raise
                if refusal.outcome.status is not Status.SKIPPED:
                    left_out[name] = refusal.outcome.reason
                continue
            if outcome.status is not Status.FAILED:
                chosen[name] = bound
            elif bound.fault:
                notes = filter(None, [f"wrong values; its known fault: {bound.fault}", bound.difference])
                chosen[name] = dataclasses.replace(bound, difference="; ".join(notes))
            else:
                left_out[name] = outcome.reason
        return chosen, left_out

    def _fault_of_way(self, trial: Trial, checks: Checks, name: str, bound: Bound, way: Call) -> str:
        """Only a baseline's first way was checked. Only on a GPU are the others different calls."""
        if way is bound.ways[0] or not (self._backend.launches and bound.ways_agree):
            return ""
        with self._blaming(name):
            with self._backend.turn():
                trial.reset()
                outputs = trial.attempt(bound, way).outputs
            outcome = judged(Outcome(Status.PASSED), checks(self.peers[name])(outputs), bound, trial)
        return outcome.reason if outcome.status is Status.FAILED else ""

    def _profile(self, trial: Trial, timed: Series) -> list[KernelTimes]:
        settings = self._settings
        name = trial.domain.run_name(trial.case, trial.variant, settings.backend)
        ours = settings.implementation == "augprim"
        return profile(self._backend, name, timed, rounds=settings.rounds, cold=settings.cold, by_kernel=ours)

    @contextlib.contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        """A refusal in this block is the baseline's, and so is the worker's death."""
        try:
            with self._witness.in_baseline(list(self.peers).index(name)):
                yield
        except Refused as refusal:
            refusal.outcome = dataclasses.replace(refusal.outcome, baseline=name)
            raise
