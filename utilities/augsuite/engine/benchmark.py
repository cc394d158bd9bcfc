"""Times a candidate whose output is right, beside the baselines that are seen to do the same work."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import math
import statistics
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from augprim import debug
from augsuite import implementations
from augsuite.backends import Backend
from augsuite.engine.check.compare_batch import Check, Checks, apply_check
from augsuite.engine.check.kernel_call import CallRejected, StagedBatch, bytes_moved
from augsuite.engine.check.timed_calls import ChangingInputs, CheckedCalls, ChecksOf, GuardedCalls
from augsuite.engine.outcomes import Outcome
from augsuite.engine.workers.crash_attribution import CrashRecord
from augsuite.errors import UsageError
from augsuite.implementations import Implementation, PreparedCall
from augsuite.plan.jobs import Job, Mode, Settings
from augsuite.results import Baseline, KernelTimes, Status, Timing
from augsuite.timing.rounds import Call, Series, Watch, race
from augsuite.timing.turns import Turns

_NIGHTLY_PATIENCE_MS = 20.0  # a night goes by its own history, so a rough figure for a baseline will do


class Candidate(NamedTuple):
    """The implementation under test, whose first call on a batch was right."""

    implementation: Implementation
    staged: StagedBatch
    prepared: PreparedCall
    check: Check  # of its own outputs
    checks: Checks  # for any implementation on this batch
    checks_of: ChecksOf  # likewise, on other inputs


class Benchmark:
    """Loads the baselines and times each job. Raises UsageError if one that was asked for cannot be had."""

    def __init__(
        self,
        settings: Settings,
        backend: Backend,
        turns: Turns,
        crash_record: CrashRecord,
        load: Callable[[str], Implementation],
    ) -> None:
        self._settings = settings
        self._backend = backend
        self._turns = turns
        self._crash_record = crash_record
        self.peers = {name: load(name) for name in settings.baselines} or dict(self._default_peers(load))

    def run(self, job: Job, outcome: Outcome, candidate: Candidate) -> Outcome:
        """Add the times. Raises CallRejected for the candidate, and for a baseline that taints the worker."""
        self._crash_record.start_job()
        broken = dict(job.broken_baselines)
        while True:
            try:
                return self._timed(outcome, candidate, broken)
            except CallRejected as rejection:
                if rejection.outcome.tainted or not rejection.outcome.baseline:
                    raise
                broken[rejection.outcome.baseline] = rejection.outcome.reason

    def _default_peers(self, load: Callable[[str], Implementation]) -> Iterator[tuple[str, Implementation]]:
        settings = self._settings
        names = implementations.names(settings.suite)
        if settings.nightly:  # its rounds stay the same whatever else is installed, and so do its times
            names = [name for name in self._backend.peers if name in names]
        elif not (settings.ranking or settings.mode is Mode.PERFORMANCE_QA):
            names = []
        for name in names:
            if name != settings.implementation:
                try:
                    yield name, load(name)
                except UsageError:  # not installed or not for this back end, which is an error only if a file was named
                    if name == "rpp" and settings.rpp_lib:
                        raise

    def _timed(self, outcome: Outcome, candidate: Candidate, broken: Mapping[str, str]) -> Outcome:
        settings, (implementation, staged, prepared, check, checks, checks_of) = self._settings, candidate
        peers, left_out = self._baselines(staged, checks, broken)
        moved = bytes_moved(
            staged.domain, staged.case, staged.batch_inputs, staged.request.sources[0], staged.request.out
        )
        inputs = ChangingInputs(staged, checks_of)
        own = CheckedCalls(inputs, implementation, prepared, check, None)
        watches: list[GuardedCalls] = [own]
        for name, peer in peers.items():
            blame, theirs = functools.partial(self.blaming, name), self.peers[name]
            # Our adapters keep no results, and to fetch theirs after each sample would take long.
            if implementations.is_peer(name):
                watches.append(GuardedCalls(staged, blame))
            else:
                watches.append(CheckedCalls(inputs, theirs, peer, checks(theirs, peer), blame))
        with self._backend.turn():
            copies = self._backend.copies(max(moved // 2, 1))
            staged.reset()
            with self._turns.alone():
                result = race(
                    self._backend,
                    prepared.ways,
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
                    only_fastest=not settings.baselines,
                )
                with own.calling():
                    kernels = self._profile(staged, result.candidate) if settings.profiling else []
                copy_gb_per_s = moved / min(result.copy.samples_ms) / 1e6
                for watch, series in zip(watches, (result.candidate, *result.baselines), strict=True):
                    watch.after_rounds(series, copy_gb_per_s)
            del copies, result.copy.call, inputs, own, watches, watch  # their memory is given back with the turn
            for series in (result.candidate, *result.baselines):
                series.watch = Watch()
        ours_ms, baselines = result.candidate.samples_ms, []
        for (name, peer), series, verdict in zip(peers.items(), result.baselines, result.verdicts, strict=True):
            if fault := self._fault_of_way(staged, checks, name, peer, series.call):
                left_out[name] = f"in its fastest way, {fault}"
            else:
                baselines.append(Baseline.of(name, series.samples_ms, ours_ms, verdict, peer.note))
        copy_ms = statistics.median(result.copy.samples_ms)
        fixed = result.yardsticks | {"copy": result.copy} if settings.nightly else {}
        yardsticks_ms = {name: series.samples_ms for name, series in fixed.items()}
        timing = Timing.of(ours_ms, result.candidate.wall_ms, moved, copy_ms, baselines, yardsticks_ms, kernels)
        notes = (f"{name} was left out: {why}" for name, why in left_out.items())
        return dataclasses.replace(outcome, reason="; ".join(filter(None, [outcome.reason, *notes])), timing=timing)

    def _baselines(
        self, staged: StagedBatch, checks: Checks, broken: Mapping[str, str]
    ) -> tuple[dict[str, PreparedCall], dict[str, str]]:
        """Return the peers that are seen to do the same work, and why any that should have do not."""
        chosen: dict[str, PreparedCall] = {}
        left_out = dict(broken)
        for name, peer in self.peers.items():
            if chosen and self._settings.nightly and not self._settings.baselines:
                break
            if name in broken or not peer.has(staged.request.op):
                continue
            try:
                with self.blaming(name):
                    prepared, attempt = staged.first_attempt(peer, as_baseline=True)
                    outcome = apply_check(
                        Outcome(Status.PASSED), checks(peer, prepared)(attempt.outputs), prepared, staged
                    )
            except CallRejected as rejection:
                if rejection.outcome.tainted:
                    raise
                if rejection.outcome.status is not Status.SKIPPED:
                    left_out[name] = rejection.outcome.reason
                continue
            if outcome.status is not Status.FAILED:
                chosen[name] = prepared
            elif prepared.fault:
                notes = filter(None, [f"wrong values; its known fault: {prepared.fault}", prepared.difference])
                chosen[name] = dataclasses.replace(prepared, difference="; ".join(notes))
            else:
                left_out[name] = outcome.reason
        return chosen, left_out

    def _fault_of_way(self, staged: StagedBatch, checks: Checks, name: str, prepared: PreparedCall, way: Call) -> str:
        """Check a baseline's fastest way, if not its first. Only on a GPU are the others different calls."""
        if way is prepared.ways[0] or not (self._backend.launches and prepared.ways_agree):
            return ""
        with self.blaming(name):
            with self._backend.turn():
                staged.reset()
                outputs = staged.attempt(prepared, way).outputs
            outcome = apply_check(Outcome(Status.PASSED), checks(self.peers[name], prepared)(outputs), prepared, staged)
        return outcome.reason if outcome.status is Status.FAILED else ""

    def _profile(self, staged: StagedBatch, timed: Series) -> list[KernelTimes]:
        settings = self._settings
        name = staged.domain.names.run_name(staged.case, staged.variant, settings.backend)
        ours = settings.implementation == "augprim"
        return profile(self._backend, name, timed, rounds=settings.rounds, cold=settings.cold, by_kernel=ours)

    @contextlib.contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        """Blame the baseline for a rejected call in this block, and for the worker's death."""
        try:
            with self._crash_record.in_baseline(list(self.peers).index(name)):
                yield
        except CallRejected as rejection:
            rejection.outcome = dataclasses.replace(rejection.outcome, baseline=name)
            raise


def profile(
    backend: Backend, name: str, timed: Series, *, rounds: int, cold: bool, by_kernel: bool
) -> list[KernelTimes]:
    """Time a call kernel by kernel. It waits for each, so this has rounds of its own, after the timed ones.

    Only augprim's launches can be seen, so without `by_kernel` the call is timed as one.
    """
    samples: dict[str, list[float]] = collections.defaultdict(list)

    def measure(kernel: str, launch: Call) -> None:
        samples[kernel].append(backend.sample(backend.annotated(kernel, launch), 1, timed.wall_ms).ms)

    def run(call: Call) -> None:
        call()  # plans the launches anew, and wakes the threads
        samples.clear()
        for _ in range(rounds):
            if cold:
                backend.evict()
            backend.annotated(name, call)()

    if by_kernel:
        with debug.intercepted(measure):
            run(timed.call)
    else:
        run(functools.partial(measure, "whole call", timed.call))
    return [KernelTimes(kernel, len(each), sum(each), min(each), max(each)) for kernel, each in samples.items()]
