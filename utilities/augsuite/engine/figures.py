"""Chooses and draws, in a worker, the samples that a run's page may show.

A figure travels in its outcome and is stored only in the page, so it needs no file and no shared folder.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augsuite.domains import Domain
from augsuite.domains.drawing.scene import Fault, Scene
from augsuite.engine.check import compare_values
from augsuite.engine.check.compare_batch import CheckResult
from augsuite.engine.check.kernel_call import StagedBatch
from augsuite.engine.hand_over import call_words
from augsuite.engine.inputs.sample_inputs import Sample
from augsuite.engine.outcomes import Outcome, Rank, Sketch
from augsuite.errors import Unreadable
from augsuite.plan.jobs import Draws, Job
from augsuite.references import Answer, Array, Where
from augsuite.results import MOST_FAILED_FIGURES, MOST_PASSED_FIGURES, Drawing, Status

_PASSING_SAMPLES = 3  # the cases take turns on the first few


class Sketcher:
    """Draws in a worker. It remembers what it has drawn, so its work does not grow with the folder."""

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._passed: dict[tuple[int, str], Rank] = {}  # by topic, that of its best
        self._failed_samples: dict[int, Rank] = {}
        self._failed_cases: set[int] = set()
        self._is_whole = functools.lru_cache(maxsize=64)(domain.previews.is_whole)
        self._annotation = functools.lru_cache(maxsize=_PASSING_SAMPLES)(domain.annotation)
        self._memo: Callable[..., dict[object, Any]] = functools.lru_cache(maxsize=_PASSING_SAMPLES)(lambda *sample: {})

    def sketch(
        self, outcome: Outcome, job: Job, staged: StagedBatch, checked: CheckResult, outputs: Sequence[Array]
    ) -> Outcome:
        """Add to the outcome of a batch of files which of them are wrong, and the drawings that are still wanted."""
        if not job.items or outcome.status not in (Status.PASSED, Status.FAILED):
            return outcome
        samples = [inputs.sample for inputs in staged.batch_inputs]
        wrong: Sequence[int] = ()
        if outcome.status is Status.FAILED:
            # Only a comparison value by value tells that the others of a failed batch are right.
            wrong = list(checked.wrong or range(len(samples)))
            outcome = dataclasses.replace(outcome, wrong={samples[n].number: samples[n].name for n in wrong})
        if not (job.draws and self._domain.previews.draw):
            return outcome

        case, sketches = staged.case, []
        for index in wrong:
            if self._wants_failed(case.number, samples[index].number, rank := (self._is_part(samples[index]),)):
                sketches.append(self._sketch(staged, index, outputs[index], rank, checked))
        right = [n for n, sample in enumerate(samples) if job.draws is Draws.ANY and sample.number not in outcome.wrong]
        topic = _topic(staged)
        best = self._passed.get(topic, (True,) * 3)
        if right and any(best) and (topic in self._passed or len(self._passed) < MOST_PASSED_FIGURES):
            turn = [each.number for each in self._domain.cases].index(case.number) % _PASSING_SAMPLES
            index = min(right, key=lambda n: samples[n].number != turn)
            if (own := (self._is_part(samples[index]), samples[index].number != turn)) < best:
                self._passed[topic] = own
                sketches.append(self._sketch(staged, index, outputs[index], own, None))
        return dataclasses.replace(outcome, sketches=tuple(sketches))

    def _is_part(self, sample: Sample) -> bool:
        return not self._is_whole(sample.path, sample.sources[0].shape)

    def _wants_failed(self, case: int, number: int, rank: Rank) -> bool:
        samples, cases = self._failed_samples, self._failed_cases
        if number in samples:
            wanted = rank < samples[number] or (case not in cases and len(samples) + len(cases) <= MOST_FAILED_FIGURES)
        else:
            wanted = len(samples) < MOST_FAILED_FIGURES
        if wanted:
            samples[number] = min(rank, samples.get(number, rank))
            cases.add(case)
        return wanted

    def _sketch(
        self, staged: StagedBatch, index: int, output: Array, rank: Rank, failure: CheckResult | None
    ) -> Sketch:
        case, inputs, draw = staged.case, staged.batch_inputs[index], self._domain.previews.draw
        sample = inputs.sample
        assert draw and sample.path
        scene = Scene(case, sample.sources, inputs.keywords, output, memo=self._memo(sample.path, sample.digests))
        with contextlib.suppress(Unreadable):  # the row that checks the labels names their file
            _, labels, channels = self._annotation(sample.path, sample.sources[0].shape[1:])
            read_mode = case.subvariant(staged.variant.subvariant).read_mode
            scene = scene._replace(labels=labels, channels=[read_mode] if read_mode and channels else channels)
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                drawing = draw(scene._replace(fault=_fault(failure, index, output) if failure else None))
        except Exception as error:  # a user's case may give anything, and no drawing is worth a verdict
            drawing = Drawing((), {}, f"It could not be drawn: {type(error).__name__}: {error}")
        parameters = call_words.parameters(self._domain, case, staged.variant, inputs)
        return Sketch(sample.number, sample.name, parameters, failure is not None, _topic(staged), rank, drawing)


def _topic(staged: StagedBatch) -> tuple[int, str]:
    subvariant = staged.case.subvariant(staged.variant.subvariant)
    return staged.case.number, subvariant.name if subvariant.featured else ""


def _fault(checked: CheckResult, index: int, got: Array) -> Fault | None:
    if index in checked.wrong:
        answer, at = checked.wrong[index]
    elif checked.culprit and checked.culprit[0] == index and got.size:  # as of a bias, which has no place
        answer = Answer.of(checked.culprit[1])
        if got.dtype.kind in "iu":
            answer = answer.map(lambda values: np.clip(values, np.iinfo(got.dtype).min, np.iinfo(got.dtype).max))
        _, at = max(_worst(got, where, strip) for where, strip in answer.strips())
    else:
        return None
    return Fault(at, functools.partial(_look, got, answer))


def _worst(got: Array, where: Where, strip: Answer) -> tuple[float, tuple[int, ...]]:
    errors = compare_values.errors(got[where], strip)
    starts = [part.start or 0 for part in where] + [0] * (errors.ndim - len(where))
    return float(errors.max()), tuple(np.add(starts, np.unravel_index(errors.argmax(), errors.shape)).tolist())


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
