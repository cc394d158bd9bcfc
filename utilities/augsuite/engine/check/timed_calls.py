"""Check that the calls which are timed do the work: each of them, all of it, and before they return."""

from __future__ import annotations

import contextlib
import dataclasses
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import numpy as np

import augprim as ap
from augprim.batches import devices
from augsuite import machine
from augsuite.engine.check.compare_batch import Check, Checks, Finding, judged
from augsuite.engine.check.kernel_call import Refused, Trial
from augsuite.engine.inputs.sample_inputs import Question, Specimen, ask, digest
from augsuite.engine.outcomes import Outcome
from augsuite.implementations import Bound, Implementation
from augsuite.references import Array
from augsuite.results import Status
from augsuite.timing.rounds import Call, Series, Watch

Blame: TypeAlias = Callable[[], AbstractContextManager[object]]
ChecksOf: TypeAlias = Callable[[Sequence[Question]], Checks]

_STRAYED = "a timed call wrote"
_SINGLE_CALLS = 2
_LATE_WORK_S = 0.25
# Writing alone can be two or three times as fast as a copy, which reads too.
_UNREACHABLE = 5
# A call on inputs that it has seen gains by the branch predictor, but not this much in each of so many tries.
_SEEN_INPUT_GAIN, _SEEN_INPUT_NOISE_MS, _SEEN_INPUT_TRIES = 3, 0.03, 5


class ChangingInputs:
    """Puts other values into a trial's input buffers, and then its own again."""

    def __init__(self, trial: Trial, checks_of: ChecksOf) -> None:
        self.trial = trial
        self._checks_of = checks_of
        self._versions = 0
        with trial.backend.turn():
            trial.reset()
            self._own = [fenced.snapshot() for fenced in trial.inputs]
        self.renew()

    def renew(self) -> None:
        """Make other inputs, which no call has seen."""
        trial = self.trial
        self._versions += 1

        def changed(specimen: Specimen) -> Specimen:
            sources = tuple(_changed(source, self._versions) for source in specimen.sources)
            return specimen._replace(sources=sources)

        specimens = {id(question.specimen): question.specimen for question in trial.questions}
        made = {key: changed(specimen) for key, specimen in specimens.items()}
        self._questions = [dataclasses.replace(each, specimen=made[id(each.specimen)]) for each in trial.questions]
        staged = trial.staged_inputs(self._questions)
        with trial.backend.turn():
            self._other = [fenced.snapshot() for fenced in staged]

    def load(self, other: bool) -> None:
        for fenced, snapshot in zip(self.trial.inputs, self._other if other else self._own, strict=True):
            fenced.load(snapshot)

    def check_of_other(self, implementation: Implementation) -> Check:
        """This runs the reference."""
        trial, params = self.trial, [question.params for question in self._questions]
        specimens = [
            each.specimen._replace(digests=tuple(map(digest, each.specimen.sources))) for each in self._questions
        ]
        return self._checks_of(ask(trial.domain, trial.case, specimens, params, trial.variant.depths))(implementation)


def _changed(sample: Array, shift: int) -> Array:
    """Legal wherever the sample is, but with other values, in other places, and with other statistics."""
    moved = np.roll(sample, shift)
    return np.multiply(moved, 0.5, out=moved) if moved.dtype.kind == "f" else np.floor_divide(moved, 2, out=moved)


class GuardedCalls(Watch):
    """All contenders write to one output, so its guards are looked at after each one's calls."""

    def __init__(self, trial: Trial, blame: Blame | None) -> None:
        """`blame` is for a baseline: the block in which a fault is its own, and not the candidate's."""
        self._trial = trial
        self._is_candidate = blame is None
        self._blame = blame or contextlib.nullcontext

    @contextlib.contextmanager
    def calling(self) -> Iterator[None]:
        with self._blame():
            with self._trial.foreign_code():
                yield
                self._trial.backend.wait()
            self._trial.refuse_stray_writes(_STRAYED)

    def after_rounds(self, series: Series, copy_gb_per_s: float) -> None:
        pass


class CheckedCalls(GuardedCalls):
    """Before each sample there is a call on other inputs, and after it the result is checked. Raises Refused."""

    def __init__(
        self, inputs: ChangingInputs, implementation: Implementation, bound: Bound, check: Check, blame: Blame | None
    ) -> None:
        super().__init__(inputs.trial, blame)
        self._inputs = inputs
        self._implementation = implementation
        self._bound = bound
        self._check = check
        self._accepted: Any = None  # a snapshot of the last output that was checked in full
        self._ignores_change = False  # the reference has shown that one result does for both inputs

    def before_sample(self, call: Call) -> None:
        if self._accepted is None:
            self._refuse_gain_from_seen_inputs(call)
            self._single_call(call)
        self._inputs.load(other=True)
        with self.calling():
            returned = call()
        with self._blame():
            self._collect(returned)
            if self._trial.output.equals(self._accepted) and not self._ignores_change:
                finding = self._inputs.check_of_other(self._implementation)(self._trial.outputs())
                self._refuse(finding, "its result stayed the same when the values in its input buffers changed")
                self._ignores_change = True
        self._inputs.load(other=False)

    def after_sample(self, returned: object) -> None:
        with self._blame():
            self._collect(returned)
            self._check_output()

    def after_rounds(self, series: Series, copy_gb_per_s: float) -> None:
        for _ in range(_SINGLE_CALLS):
            self._single_call(series.call)
        trial = self._trial
        gb_per_s = sum(int(sample.nbytes) for sample in trial.request.out) / statistics.median(series.samples_ms) / 1e6
        # A kernel may bring threads of its own, whatever --threads says.
        idle_cores = 1 if trial.backend.launches else max(machine.usable_cores() / ap.get_num_threads(), 1)
        with self._blame():
            if gb_per_s > _UNREACHABLE * idle_cores * copy_gb_per_s:
                raise Refused(
                    Status.FAILED,
                    f"this machine cannot reach its time: it would have written {gb_per_s:,.0f} GB/s, where a plain "
                    f"copy moves {copy_gb_per_s:,.1f}, so the timed calls did not do the work",
                )
            trial.reset()
            trial.attempt(self._bound, series.call)  # which finds changed inputs and parameters

    def _single_call(self, call: Call) -> None:
        """In a row of calls, one may hide that another was skipped, or was not finished when it returned."""
        trial = self._trial
        trial.reset()
        with self._blame():
            with trial.foreign_code():
                returned = call()
                trial.backend.wait()
            self._collect(returned)
            self._check_output()
            trial.refuse_stray_writes(_STRAYED)

    def _refuse_gain_from_seen_inputs(self, call: Call) -> None:
        """A kernel that keeps results by the content of its inputs is right, but a sample repeats its inputs."""

        def wall_ms() -> float:
            self._inputs.load(other=True)
            with self.calling():
                return self._trial.backend.wall_ms(call)

        for _ in range(_SEEN_INPUT_TRIES):
            new_ms, seen_ms = wall_ms(), wall_ms()
            if new_ms < _SEEN_INPUT_GAIN * seen_ms + _SEEN_INPUT_NOISE_MS:
                self._inputs.load(other=False)
                return
            self._inputs.renew()
        self._inputs.load(other=False)
        with self._blame():
            raise Refused(
                Status.FAILED,
                f"it takes {new_ms:.3g} ms on new inputs and {seen_ms:.3g} ms on those that it has seen, so it keeps "
                "results, and the timed calls would not do the work",
            )

    def _collect(self, returned: object) -> None:
        """Bring what a call gave into the output buffer."""
        trial = self._trial
        with trial.foreign_code():
            result = self._bound.collect(returned)
            trial.backend.wait()
        if result is not trial.request.out:
            trial.store(result)
            if any(map(np.may_share_memory, map(devices.import_array, result), trial.request.sources[0])):
                raise Refused(Status.FAILED, "it returns a view of its input, so the timed calls do not do the work")

    def _check_output(self) -> None:
        """As it is at this moment. It takes a full check only if it is not bit for bit what was accepted before."""
        output = self._trial.output

        def is_known() -> bool:
            return self._accepted is not None and output.equals(self._accepted)

        if is_known():
            return
        now = output.snapshot()
        finding = self._check(self._trial.outputs())
        if finding.fault:
            time.sleep(_LATE_WORK_S)
            self._trial.backend.wait()
        if is_known() or not output.equals(now):
            # Its thread may go on writing after we have freed the buffers.
            reason = "its output changed after the call had returned, so a time would not cover all of its work"
            raise Refused(Status.FAILED, reason, tainted=True)
        self._refuse(finding, "while it was timed")
        self._accepted = now

    def _refuse(self, finding: Finding, how: str) -> None:
        """A baseline may differ as it has declared. So may the candidate, which is then not timed."""
        if not finding.fault:
            return
        finding = dataclasses.replace(finding, fault=f"{how}: {finding.fault}")
        outcome = judged(Outcome(Status.PASSED), finding, self._bound, self._trial)
        if outcome.status is Status.FAILED or self._is_candidate:
            raise Refused(outcome.status, outcome.reason, max_error=outcome.max_error)
