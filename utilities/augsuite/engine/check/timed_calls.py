"""Check that the calls which are timed do the work: each of them, all of it, and before they return."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import numpy as np

import augprim as ap
from augprim.batches import devices
from augsuite import machine
from augsuite.engine.check.compare_batch import Check, CheckResult, Checks, apply_check
from augsuite.engine.check.kernel_call import CallRejected, StagedBatch
from augsuite.engine.inputs.sample_inputs import Sample, SampleInputs, digest, resolve_inputs
from augsuite.engine.outcomes import Outcome
from augsuite.implementations import Implementation, PreparedCall
from augsuite.references import Array
from augsuite.results import Status
from augsuite.timing.rounds import Call, NativeCall, Series, Watch

Blame: TypeAlias = Callable[[], AbstractContextManager[object]]
ChecksOf: TypeAlias = Callable[[Sequence[SampleInputs]], Checks]

_STRAYED = "a timed call wrote"
_SINGLE_CALLS = 2
_LATE_WORK_S = 0.25
# Writing alone can be two or three times as fast as a copy, which reads too.
_UNREACHABLE = 5
_PYTHON_CALL_MS = 0.002  # the copy's time holds one, which is most of it for a tiny batch
# A call on inputs that it has seen gains by the branch predictor, but not this much in each of so many tries.
_SEEN_INPUT_GAIN, _SEEN_INPUT_NOISE_MS, _SEEN_INPUT_TRIES = 3, 0.03, 9


class ChangingInputs:
    """Puts other values into a batch's input buffers, and then its own again."""

    def __init__(self, staged: StagedBatch, checks_of: ChecksOf) -> None:
        self.staged = staged
        self._checks_of = checks_of
        self._versions = 0
        with staged.backend.turn():
            staged.reset()
            self._own = [buffer.snapshot() for buffer in staged.input_buffers]
        self.renew()

    def renew(self) -> None:
        """Make other inputs, which no call has seen."""
        staged = self.staged
        self._versions += 1

        def changed(sample: Sample) -> Sample:
            sources = tuple(_changed(source, self._versions) for source in sample.sources)
            return sample._replace(sources=sources)

        samples = {id(inputs.sample): inputs.sample for inputs in staged.batch_inputs}
        made = {key: changed(sample) for key, sample in samples.items()}
        self._batch_inputs = [dataclasses.replace(each, sample=made[id(each.sample)]) for each in staged.batch_inputs]
        buffers = staged.guarded_inputs(self._batch_inputs)
        with staged.backend.turn():
            self._other = [buffer.snapshot() for buffer in buffers]

    def load(self, other: bool) -> None:
        for buffer, snapshot in zip(self.staged.input_buffers, self._other if other else self._own, strict=True):
            buffer.load(snapshot)

    def check_of_other(self, implementation: Implementation, prepared: PreparedCall) -> Check:
        """Run the reference on the other inputs, and return the check against that."""
        staged, params = self.staged, [inputs.keywords for inputs in self._batch_inputs]
        samples = [each.sample._replace(digests=tuple(map(digest, each.sample.sources))) for each in self._batch_inputs]
        batch_inputs = resolve_inputs(staged.domain, staged.case, samples, params, staged.variant.depths)
        return self._checks_of(batch_inputs)(implementation, prepared)


def _changed(sample: Array, shift: int) -> Array:
    """Return a sample that is legal wherever this one is, but has other values, places and statistics."""
    moved = np.roll(sample, shift)
    return np.multiply(moved, 0.5, out=moved) if moved.dtype.kind == "f" else np.floor_divide(moved, 2, out=moved)


class GuardedCalls(Watch):
    """All contenders write to one output, so its guards are looked at after each one's calls."""

    def __init__(self, staged: StagedBatch, blame: Blame | None) -> None:
        """`blame` is for a baseline: the block in which a fault is its own, and not the candidate's."""
        self._staged = staged
        self._is_candidate = blame is None
        self._blame = blame or contextlib.nullcontext

    @contextlib.contextmanager
    def calling(self) -> Iterator[None]:
        with self._blame():
            with self._staged.foreign_code():
                yield
                self._staged.backend.wait()
            self._staged.reject_stray_writes(_STRAYED)

    def after_rounds(self, series: Series, copy_gb_per_s: float) -> None:
        pass


class CheckedCalls(GuardedCalls):
    """Before each sample there is a call on other inputs, and after it the result is checked. Raises CallRejected."""

    def __init__(
        self,
        inputs: ChangingInputs,
        implementation: Implementation,
        prepared: PreparedCall,
        check: Check,
        blame: Blame | None,
    ) -> None:
        super().__init__(inputs.staged, blame)
        self._inputs = inputs
        self._implementation = implementation
        self._prepared = prepared
        self._check = check
        self._accepted: Any = None  # a snapshot of the last output that was checked in full
        self._ignores_change = False  # the reference has shown that one result does for both inputs

    def before_sample(self, call: Call) -> None:
        if self._accepted is None:
            self._reject_gain_from_seen_inputs(call)
            self._single_call(call)
        self._load(other=True)
        with self.calling():
            returned = call()
        with self._blame():
            self._collect(returned)
            if self._staged.output.equals(self._accepted) and not self._ignores_change:
                checked = self._inputs.check_of_other(self._implementation, self._prepared)(self._staged.outputs())
                self._reject(checked, "its result stayed the same when the values in its input buffers changed")
                self._ignores_change = True
        self._load(other=False)

    def after_sample(self, returned: object) -> None:
        with self._blame():
            self._collect(returned)
            self._check_output()

    def after_rounds(self, series: Series, copy_gb_per_s: float) -> None:
        for _ in range(_SINGLE_CALLS):
            self._single_call(series.call)
        staged = self._staged
        ms = statistics.median(series.samples_ms) + _PYTHON_CALL_MS * isinstance(series.call, NativeCall)
        gb_per_s = sum(int(sample.nbytes) for sample in staged.request.out) / ms / 1e6
        # A kernel may bring threads of its own, whatever --threads says.
        idle_cores = 1 if staged.backend.launches else max(machine.usable_cores() / ap.get_num_threads(), 1)
        with self._blame():
            if gb_per_s > _UNREACHABLE * idle_cores * copy_gb_per_s:
                raise CallRejected(
                    Status.FAILED,
                    f"this machine cannot reach its time: it would have written {gb_per_s:,.0f} GB/s, where a plain "
                    f"copy moves {copy_gb_per_s:,.1f}, so the timed calls did not do the work",
                )
            staged.reset()
            staged.attempt(self._prepared, series.call)  # which finds changed inputs and parameters

    def _load(self, other: bool) -> None:
        self._inputs.load(other)
        self._prepared.reread()

    def _single_call(self, call: Call) -> None:
        """In a row of calls, one may hide that another was skipped, or was not finished when it returned."""
        staged = self._staged
        staged.reset()
        with self._blame():
            with staged.foreign_code():
                returned = call()
                staged.backend.wait()
            self._collect(returned)
            self._check_output()
            staged.reject_stray_writes(_STRAYED)

    def _reject_gain_from_seen_inputs(self, call: Call) -> None:
        """A kernel that keeps results by the content of its inputs is right, but a sample repeats its inputs."""

        def wall_ms(other: bool) -> float:
            self._load(other)
            with self.calling():
                return self._staged.backend.wall_ms(call)

        new_ms = seen_ms = math.inf
        for _ in range(_SEEN_INPUT_TRIES):
            new_ms, seen_ms = min(new_ms, wall_ms(other=True)), min(seen_ms, wall_ms(other=True))
            if new_ms < _SEEN_INPUT_GAIN * seen_ms + _SEEN_INPUT_NOISE_MS:
                self._load(other=False)
                return
            self._inputs.renew()
            wall_ms(other=False)  # its threads fell asleep meanwhile, and on a busy machine they are slow to wake
        with self._blame():
            raise CallRejected(
                Status.FAILED,
                f"it takes {new_ms:.3g} ms on new inputs and {seen_ms:.3g} ms on those that it has seen, so it keeps "
                "results, and the timed calls would not do the work",
            )

    def _collect(self, returned: object) -> None:
        """Bring what a call gave into the output buffer."""
        staged = self._staged
        with staged.foreign_code():
            result = self._prepared.collect(returned)
            staged.backend.wait()
        if result is not staged.request.out:
            staged.store(result)
            if any(map(np.may_share_memory, map(devices.import_array, result), staged.request.sources[0])):
                raise CallRejected(
                    Status.FAILED, "it returns a view of its input, so the timed calls do not do the work"
                )

    def _check_output(self) -> None:
        """Check the output as it is now: in full only if it is not bit for bit what was accepted before."""
        output = self._staged.output

        def is_known() -> bool:
            return self._accepted is not None and output.equals(self._accepted)

        if is_known():
            return
        now = output.snapshot()
        checked = self._check(self._staged.outputs())
        if checked.fault:
            time.sleep(_LATE_WORK_S)
            self._staged.backend.wait()
        if is_known() or not output.equals(now):
            # Its thread may go on writing after we have freed the buffers.
            reason = "its output changed after the call had returned, so a time would not cover all of its work"
            raise CallRejected(Status.FAILED, reason, tainted=True)
        self._reject(checked, "while it was timed")
        self._accepted = now

    def _reject(self, checked: CheckResult, how: str) -> None:
        """Raise for a fault. A baseline may differ as it has declared; so may the candidate, but it is not timed."""
        if not checked.fault:
            return
        checked = dataclasses.replace(checked, fault=f"{how}: {checked.fault}")
        outcome = apply_check(Outcome(Status.PASSED), checked, self._prepared, self._staged)
        if outcome.status is Status.FAILED or self._is_candidate:
            raise CallRejected(outcome.status, outcome.reason, max_error=outcome.max_error)
