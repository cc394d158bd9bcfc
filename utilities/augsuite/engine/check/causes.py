"""Puts the cause of a failure in front of its reason: what explains the outputs, or else where the errors lie."""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from augsuite.conventions import CONVENTIONS, Mark, spelled
from augsuite.domains import Domain
from augsuite.engine.check import compare_values, error_places, guesses
from augsuite.engine.check.compare_batch import Check, CheckResult, Checks
from augsuite.engine.check.failed_batch import FailedBatch
from augsuite.engine.check.guesses import Guess
from augsuite.engine.check.kernel_call import CallRejected, StagedBatch
from augsuite.engine.check.try_guesses import PART_VALUES, Matches, Reach, Search
from augsuite.engine.expected.reference_runner import ReferenceRunner, defaults_for
from augsuite.engine.inputs.sample_inputs import SampleInputs
from augsuite.engine.outcomes import Outcome
from augsuite.implementations import Implementation, PreparedCall
from augsuite.plan.jobs import Job, Variant
from augsuite.references import Array

_KEPT_BYTES = 1 << 23  # of guessed answers, which serve the next layouts and depths too
_SMALL_BATCH = 1 << 20  # values. Only such a batch is kept for the next call, or run again for a random op
_MOST_REFILLED_BYTES = 1 << 26  # showing that values are never written takes copies of the output
_MOST_NAMED = 3
_IGNORED: tuple[type[Exception], ...] = (Exception,)
_SUBJECTS = {
    Reach.BATCH: "it matches",
    Reach.SAMPLES: "each wrong sample matches",
    Reach.VALUES: "each wrong value matches",
}


class CauseFinder:
    """Explains the first failure of each variant, which is the one that its row shows. It changes no verdict."""

    def __init__(self, domain: Domain, implementation: Implementation) -> None:
        self._implementation = implementation
        self._references = ReferenceRunner(domain, _KEPT_BYTES, PART_VALUES)
        self._explained: set[Variant] = set()
        self._case: int | None = None
        self._previous: Sequence[SampleInputs] = ()
        self._latest: Sequence[SampleInputs] = ()

    def note_call(self, staged: StagedBatch) -> None:
        """Keep a call's inputs, since the next one may give their result."""
        if staged.case.number != self._case:
            self._case, self._latest = staged.case.number, ()
        self._previous, self._latest = self._latest, staged.batch_inputs if _is_small(staged) else ()

    def explained(
        self,
        outcome: Outcome,
        job: Job,
        staged: StagedBatch,
        prepared: PreparedCall,
        checks: Checks,
        checked: CheckResult,
        outputs: Sequence[Array],
    ) -> Outcome:
        """Return a failed outcome with its cause. The kernel may be called again, and then `outputs` are lost."""
        if job.variant in self._explained or not checked.fault:
            return outcome
        self._explained.add(job.variant)
        cause = ""
        with self._harmless():
            try:
                if checked.failed_by:
                    batch = FailedBatch(staged, outputs, *checked.failed_by, self._previous)
                    cause = self._cause(batch, job, None if "never written" in outcome.reason else prepared)
                elif staged.case.judge and _is_small(staged):
                    cause = self._of_random_op(staged, prepared, checks, outputs)
                cause = self._of_strides(staged, prepared, checks) or cause
            except CallRejected as rejection:
                outcome = dataclasses.replace(outcome, tainted=rejection.outcome.tainted)
        return dataclasses.replace(outcome, reason=f"{cause}; {outcome.reason}") if cause else outcome

    def explaining(self, check: Check, job: Job, staged: StagedBatch) -> Check:
        """Return the check with the cause in front of its fault. It never calls the kernel."""

        def explained(outputs: Sequence[Array]) -> CheckResult:
            checked = check(outputs)
            with self._harmless():
                if checked.failed_by and (
                    cause := self._cause(FailedBatch(staged, outputs, *checked.failed_by, ()), job)
                ):
                    return dataclasses.replace(checked, fault=f"{cause}; {checked.fault}")
            return checked

        return explained

    @contextlib.contextmanager
    def _harmless(self) -> Iterator[None]:
        """Guesses give the references odd parameters. Whatever comes of that, the failure is still reported."""
        with contextlib.suppress(*_IGNORED), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield

    def _cause(self, batch: FailedBatch, job: Job, prepared: PreparedCall | None = None) -> str:
        if not batch.is_bias and _holds_its_fill(batch):
            places = error_places.describe(batch, of_values=False)
            if prepared and sum(output.nbytes for output in batch.outputs) > _MOST_REFILLED_BYTES:
                return _joined("each wrong value is what the output held before the call", places)
            with_values = error_places.describe(batch)
            unwritten = batch.staged.unwritten(prepared) if prepared else ""
            # A kernel that adds to its output leaves a few values as they were too: those to which it adds 0.
            is_all = unwritten.startswith(f"{next(iter(batch.wrong.values())).count} values")
            return _joined(unwritten, places) if is_all else with_values
        matches = Matches()
        with self._harmless():
            matches = Search(batch, self._references, job.edge).run()
        # An answer in strips holds on to its inputs, which the cache does not count.
        if any(inputs.sample.sources[0].size > PART_VALUES for inputs in batch.inputs):
            self._references.forget_answers()
        if matches.reach is Reach.BATCH:
            return _matching(batch, matches)
        if matches.reach is Reach.SAMPLES:
            return _joined(_matching(batch, matches), error_places.describe_samples(batch))
        places = error_places.describe(batch, of_values=not (matches.reach or batch.is_bias)) if batch.wrong else ""
        return _joined(_matching(batch, matches) if matches.reach else "", places)

    def _of_strides(self, staged: StagedBatch, prepared: PreparedCall, checks: Checks) -> str:
        """Try the call again with the same values in dense rows."""
        if prepared.on_dense_inputs is None:
            return ""
        with staged.backend.turn():
            staged.reset()
            outputs = staged.attempt(prepared.on_dense_inputs()).outputs
        if checks(self._implementation, prepared)(outputs).fault:
            return ""
        gaps = "padded rows" if staged.request.padded else "a ROI"
        return (
            f"it is right on a dense copy of its input, but not on {gaps}: "
            "it ignores the strides of src, or uses values beyond the ends of its rows"
        )

    def _of_random_op(
        self, staged: StagedBatch, prepared: PreparedCall, checks: Checks, outputs: Sequence[Array]
    ) -> str:
        """Name a convention by which the judge accepts it. Rounding is none: that mark only spares a check."""
        defaults = defaults_for(staged.domain, staged.case, staged.batch_inputs[0].params, staged.variant.depths)
        for name in (name for name in defaults if name != "rounding"):
            for word in ((name, value) for value in CONVENTIONS[name].values if value not in (None, defaults[name])):
                marks = [[*own, Mark("", (word,))] for own in prepared.marks or [()] * len(outputs)]
                if not checks(self._implementation, dataclasses.replace(prepared, marks=marks))(outputs).fault:
                    return f"it passes with {spelled(dict([word]))}: {_remedy(dict([word]), {name: defaults[name]})}"
        return ""


def _is_small(staged: StagedBatch) -> bool:
    return sum(inputs.sample.sources[0].size for inputs in staged.batch_inputs) <= _SMALL_BATCH


def _joined(*parts: str) -> str:
    return "; ".join(filter(None, parts))


def _holds_its_fill(batch: FailedBatch) -> bool:
    """Say whether each wrong value equals what the output held before the call. A computed one may do so too."""
    for index in batch.wrong:
        for where, strip in batch.expected(index):
            got, fill = batch.outputs[index][where], compare_values.poison(strip.values, batch.dtype)
            if not np.all((got == fill) | ((got != got) & (fill != fill)), where=batch.mask(index)[where]):
                return False
    return True


def _matching(batch: FailedBatch, matches: Matches) -> str:
    probe = matches.probe
    named = list(dict.fromkeys(guesses.words_of(batch, probe, guess) for guess in matches.found))
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED - 1 :] = [f"{len(named) - _MOST_NAMED + 1} other causes"]
    text = f"{_SUBJECTS[matches.reach]} with {', and also with '.join(named)}"
    if len(named) > 1:
        text += " (these inputs cannot tell which)"
    elif not matches.is_complete:
        text += " (the batch is too large to try every other cause)"
    if matches.reach is Reach.BATCH and matches.found[0].is_convention:
        return f"{text}: {_advice(batch, probe, matches.found[0])}"
    return text


def _advice(batch: FailedBatch, probe: int, guess: Guess) -> str:
    defaults = defaults_for(batch.domain, batch.case, batch.inputs[probe].params, batch.variant.depths)
    before, after = batch.expectation.choices[probe], guesses.choices_with(batch, probe, guess.convention)
    due = {name: before.get(name, usual) for name, usual in defaults.items() if before.get(name) != after.get(name)}
    if not any(name in after for name in due):
        return f"that is the default, so take {spelled(due)} off its mark"
    (word, *others) = guess.convention
    return _remedy(
        word if isinstance(word, str) and not others else {name: after.get(name, defaults[name]) for name in due}, due
    )


def _remedy(convention: str | dict[str, Any], due: dict[str, Any]) -> str:
    literal = repr(convention).replace("'", '"')
    return f"mark it so with @augsuite.differs(..., convention={literal}), or use {spelled(due)}"
