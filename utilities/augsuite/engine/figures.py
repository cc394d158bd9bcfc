"""Chooses and draws, in a worker, the samples that a run's page may show.

A figure travels in its outcome and is stored only in the page, so it needs no file and no shared folder.
"""

from __future__ import annotations

import dataclasses
import functools
import warnings
from collections.abc import Sequence

import numpy as np

from augsuite.domains.drawing.scene import Fault, Scene
from augsuite.engine.check import compare_values
from augsuite.engine.check.compare_batch import CheckResult
from augsuite.engine.check.kernel_call import StagedBatch
from augsuite.engine.outcomes import Outcome, Sketch
from augsuite.plan.jobs import Job
from augsuite.references import Answer, Array, Where
from augsuite.results import MOST_FAILED_FIGURES, MOST_PASSED_FIGURES, Drawing, Status

_PASSING_SAMPLES = 3  # the cases take turns on the first few


class Sketcher:
    """Draws in a worker. It remembers what it has drawn, so its work does not grow with the folder."""

    def __init__(self) -> None:
        self._passed: dict[int, tuple[bool, ...]] = {}  # by case, the rank of its best
        self._failed_samples: dict[int, tuple[bool, ...]] = {}
        self._failed_cases: set[int] = set()

    def sketch(
        self, outcome: Outcome, job: Job, staged: StagedBatch, checked: CheckResult, outputs: Sequence[Array]
    ) -> Outcome:
        """Add to the outcome of a batch of files which of them are wrong, and the drawings that are still wanted."""
        if not job.items or outcome.status not in (Status.PASSED, Status.FAILED):
            return outcome
        samples = [inputs.sample for inputs in staged.batch_inputs]
        wrong: dict[int, Fault | None] = {}
        if outcome.status is Status.FAILED:
            for index, (answer, at) in _faults(checked, outputs).items():
                wrong[index] = Fault(at, functools.partial(_look, outputs[index], answer))
            wrong = wrong or dict.fromkeys(range(len(samples)))
            outcome = dataclasses.replace(outcome, wrong={samples[n].number: samples[n].name for n in wrong})
        if not (job.draws and staged.domain.previews.draw):
            return outcome

        case, sketches = job.variant.case, []
        is_partial = not staged.domain.previews.shows_all(job.variant)
        for index, fault in wrong.items():
            if self._wants_failed(case, samples[index].number, (is_partial,)):
                sketches.append(_sketch(staged, index, outputs[index], True, (is_partial,), fault))
        # Only a comparison value by value tells that the others of a failed batch are right.
        right = [
            n for n, each in enumerate(samples) if each.number not in outcome.wrong and (checked.wrong or not wrong)
        ]
        turn = staged.domain.cases.index(staged.case) % _PASSING_SAMPLES
        if right and (case in self._passed or len(self._passed) < MOST_PASSED_FIGURES):
            index = min(right, key=lambda n: samples[n].number != turn)
            if (rank := (is_partial, samples[index].number != turn)) < self._passed.get(case, (True,) * 3):
                self._passed[case] = rank
                sketches.append(_sketch(staged, index, outputs[index], False, rank, None))
        return dataclasses.replace(outcome, sketches=tuple(sketches))

    def _wants_failed(self, case: int, number: int, rank: tuple[bool, ...]) -> bool:
        samples, cases = self._failed_samples, self._failed_cases
        if number in samples:
            wanted = rank < samples[number] or (case not in cases and len(samples) + len(cases) <= MOST_FAILED_FIGURES)
        else:
            wanted = len(samples) < MOST_FAILED_FIGURES
        if wanted:
            samples[number] = min(rank, samples.get(number, rank))
            cases.add(case)
        return wanted


def _faults(checked: CheckResult, outputs: Sequence[Array]) -> dict[int, tuple[Answer, tuple[int, ...]]]:
    """By each wrong sample's index: its answer and its worst place. Empty if the check was of the whole batch."""
    if checked.wrong or not checked.culprit:
        return dict(checked.wrong)
    index, answer = checked.culprit[0], Answer.of(checked.culprit[1])
    worst, at = -1.0, (0,) * outputs[index].ndim
    for where, strip in answer.strips():
        errors = compare_values.errors(outputs[index][where], strip)
        if (largest := float(errors.max(initial=0))) > worst and errors.size:
            starts = [part.start or 0 for part in where] + [0] * (errors.ndim - len(where))
            worst, at = largest, tuple(np.add(starts, np.unravel_index(errors.argmax(), errors.shape)).tolist())
    return {index: (answer, at)}


def _sketch(
    staged: StagedBatch, index: int, output: Array, failed: bool, rank: tuple[bool, ...], fault: Fault | None
) -> Sketch:
    inputs, draw = staged.batch_inputs[index], staged.domain.previews.draw
    sample = inputs.sample
    assert draw
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            drawing = draw(Scene(staged.case, sample.path, sample.sources, inputs.keywords, output, fault))
    except Exception as error:  # a user's case may give anything, and no drawing is worth a verdict
        drawing = Drawing((), {}, f"It could not be drawn: {type(error).__name__}: {error}")
    return Sketch(sample.number, sample.name, failed, rank, drawing)


def _look(got: Array, answer: Answer, cuts: Sequence[Where]) -> list[tuple[Array, Array]]:
    """Gather the cuts strip by strip, so that a large answer is worked out once and is never whole."""
    found = [(np.zeros(got[cut].shape), np.zeros(got[cut].shape)) for cut in cuts]
    for where, strip in answer.strips():
        part = got[where]
        errors = compare_values.errors(part, strip) if strip.ties else None  # on a tie, either side is right
        for cut, (expected, distances) in zip(cuts, found, strict=True):
            target, source = _overlap(cut, where, got.shape)
            expected[target] = values = strip.values[source]
            distances[target] = (
                compare_values.errors(part[source], Answer(values)) if errors is None else errors[source]
            )
    return found


def _overlap(cut: Where, strip: Where, shape: Sequence[int]) -> tuple[Where, Where]:
    """Return where the values that a cut and a strip share lie in each."""
    in_cut, in_strip = [], []
    for axis, side in enumerate(shape):
        taken = range(side)[cut[axis]]
        held = range(side)[strip[axis]] if axis < len(strip) else range(side)
        first, last = (len(range(taken.start, min(end, taken.stop), taken.step)) for end in (held.start, held.stop))
        shared = taken[first:last]
        in_cut.append(slice(first, last))
        in_strip.append(slice(shared[0] - held.start, shared[-1] - held.start + 1, shared.step) if shared else slice(0))
    return tuple(in_cut), tuple(in_strip)
