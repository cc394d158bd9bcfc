"""Random ops have no answer. Their outputs must be repeatable, and convince the case's judge."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import augprim as ap
from augsuite import backends
from augsuite.backends import Backend
from augsuite.cases import Case
from augsuite.domains import Domain, dtype_of
from augsuite.engine.check import compare_values
from augsuite.engine.check.compare_batch import Finding
from augsuite.engine.check.kernel_call import Refused, Trial
from augsuite.engine.inputs import depth_conversion
from augsuite.engine.inputs.sample_inputs import Question, Specimen, without_region
from augsuite.implementations import Implementation
from augsuite.plan.jobs import Variant
from augsuite.references import Answer, Array, Evidence, strips
from augsuite.results import Status

# With the repeat's output filled otherwise than the first's, a value that is never written differs between them.
_FIRST_FILL, _SECOND_FILL = 90, 37
_MOST_VALUES_JUDGED = 1 << 24  # a judge gets float64


def stage(
    domain: Domain,
    backend: Backend,
    case: Case,
    variant: Variant,
    questions: Sequence[Question],
    fill: int = _FIRST_FILL,
) -> Trial:
    def blank(index: int) -> Array:
        region, _ = domain.region(questions[index].specimen.sources[0], questions[index].params)
        return np.broadcast_to(np.array(fill, dtype_of(variant.output_depth)), region.shape)

    return Trial(domain, backend, case, variant, questions, blank)


class Hearing:
    """Of one implementation on one trial. With `probing`, its seed and threads are tried on a large sample too."""

    def __init__(self, trial: Trial, implementation: Implementation, probing: bool) -> None:
        self._trial = trial
        self._implementation = implementation
        self._probing = probing
        self._accepted: Sequence[Array] = ()

    def __call__(self, outputs: Sequence[Array]) -> Finding:
        if self._accepted:
            return self._difference(outputs, self._accepted, "the same seed gave another result") or Finding()
        checks = (self._repeat, self._verdict, self._elsewhere, self._rounding)
        finding = next(filter(None, (check(outputs) for check in checks)), None) or self._probe()
        if finding is None:
            self._accepted = [output.copy(order="K") for output in outputs]
            return Finding()
        # Other draws than the seed promises may be excused, but only if they are of the right kind.
        return dataclasses.replace(finding, wrong_region=lambda: (self._verdict(outputs) or Finding()).fault)

    def _run(
        self, questions: Sequence[Question], variant: Variant | None = None, backend: Backend | None = None
    ) -> list[Array]:
        own = self._trial
        trial = stage(own.domain, backend or own.backend, own.case, variant or own.variant, questions, _SECOND_FILL)
        outputs = trial.first_attempt(self._implementation)[1].outputs
        with own.backend.turn():  # at whose end the other workers get the memory
            del trial
        return outputs

    def _questions(self, samples: Sequence[Array], judged: int | None = None, /, **changes: Any) -> list[Question]:
        """For samples of our own making, with the parameters of the trial's first `judged` samples, or of all."""
        asked = self._trial.questions[:judged]
        return [
            Question(
                Specimen(index, "a probe", (np.asarray(sample),)),
                without_region(self._trial.domain, asked[index % len(asked)].params) | changes,
                fingerprint=str(index),
            )
            for index, sample in enumerate(samples)
        ]

    def _repeat(self, outputs: Sequence[Array]) -> Finding | None:
        again = self._run(self._trial.questions)
        for index, (first, second) in enumerate(zip(outputs, again, strict=True)):
            if first.dtype.kind == "f" and not np.isfinite(first).all() and self._is_finite(index):
                return Finding(f"{self._trial.name(index)} has values that are not finite")
            if np.array_equal(first, second):
                continue
            if count := np.count_nonzero((first == _FIRST_FILL) & (second == _SECOND_FILL)):
                if count == np.count_nonzero(first != second):
                    return Finding(f"{count} values of {self._trial.name(index)} look never written")
                break
        return self._difference(outputs, again, "the same seed gave another result")

    def _is_finite(self, index: int) -> bool:
        """If the input is not, it is for the judge to say where the output may not be."""
        return bool(np.isfinite(self._trial.questions[index].specimen.sources[0]).all())

    def _verdict(self, outputs: Sequence[Array]) -> Finding | None:
        trial, domain = self._trial, self._trial.domain
        assert trial.case.judge is not None
        most = np.inf if trial.case.narrow else _MOST_VALUES_JUDGED
        count = 1 + int(np.searchsorted(np.cumsum([output.size for output in outputs]), most))
        questions, (input_depth, output_depth) = trial.questions[:count], trial.variant.depths

        def seen(results: Sequence[Array]) -> list[Array]:
            return [result if trial.case.narrow else strips.converted(result, domain.from_depth) for result in results]

        def source(region: Array) -> Array:
            return depth_conversion.as_seen(domain, trial.case, region, input_depth)

        def run(samples: Sequence[Array], **changes: Any) -> list[Array]:
            return seen(self._run(self._questions(samples, count, **changes)))

        regions = (domain.region(question.specimen.sources[0], question.params)[0] for question in questions)
        lost = domain.rounding(input_depth) if domain.rounds_input(input_depth) else 0
        fault = trial.case.judge(
            Evidence(
                sources=[
                    source(region) if trial.case.narrow else strips.converted(region, source) for region in regions
                ],
                params=[without_region(domain, question.params) for question in questions],
                outputs=seen(outputs[:count]),
                rounding=lost + domain.rounding(output_depth),
                run=run,
            )
        )
        names = ", ".join(question.specimen.name for question in questions)
        return Finding(f"{fault}; the batch is {names}") if fault else None

    def _elsewhere(self, outputs: Sequence[Array]) -> Finding | None:
        """The same draws in another layout, and on the host. Their arithmetic may round otherwise."""
        trial, domain, variant = self._trial, self._trial.domain, self._trial.variant
        others: list[tuple[str, Variant, Backend]] = []
        for source, target in trial.case.layouts or domain.layouts:
            if source != variant.input_layout and domain.reading(source) == domain.reading(variant.input_layout):
                other = dataclasses.replace(variant, input_layout=source, output_layout=target)
                others = [(f"the layouts {source} to {target} gave another result", other, trial.backend)]
                break
        # Only augprim is known to take host batches when it is tested on a GPU.
        if trial.backend.launches and self._implementation.name == "augprim":
            others.append(("the host gave another result", variant, backends.load("host", ap.get_num_threads())))
        for what, other, backend in others:
            try:
                theirs = self._run(trial.questions, other, backend)
            except Refused as refusal:
                if refusal.outcome.status is Status.SKIPPED:
                    continue
                raise
            if finding := self._difference(outputs, theirs, what, exactly=False):
                return finding
        return None

    def _rounding(self, outputs: Sequence[Array]) -> Finding | None:
        """With no reference to show a bias, the op's own F32 result for the same seed does."""
        trial, domain, variant = self._trial, self._trial.domain, self._trial.variant
        if outputs[0].dtype.kind == "f" or (variant.input_depth, "F32") not in (trial.case.depths or domain.depths):
            return None
        try:
            floats = self._run(trial.questions, dataclasses.replace(variant, output_depth="F32"))
        except Refused as refusal:
            if refusal.outcome.tainted:
                raise
            return None  # the row of that variant says why

        def in_numbers(values: Array) -> Array:
            return domain.to_numbers(domain.from_depth(values), variant.output_depth)

        exact = (Answer(strips.converted(values, in_numbers)) for values in floats)
        total = compare_values.total(map(compare_values.roundings, outputs, exact))
        if not total.biased:
            return None
        return Finding(
            f"the values are biased: {total.low} are below its own F32 result, rounded, and {total.high} above"
        )

    def _probe(self) -> Finding | None:
        if not self._probing:
            return None
        question = self._trial.questions[0]
        samples = [self._trial.domain.probe(question.specimen.sources[0].shape)]
        (usual,) = self._run(self._questions(samples))
        if np.array_equal(usual, self._run(self._questions(samples, seed=question.params["seed"] ^ 1))[0]):
            return Finding("another seed gave the same result")
        if self._trial.backend.launches:
            return None
        with _other_thread_count() as (before, now):
            (threaded,) = self._run(self._questions(samples))
        if np.array_equal(usual, threaded):
            return None
        return Finding(f"the result depends on the number of threads: it differs between {before} and {now}")

    def _difference(
        self, outputs: Sequence[Array], others: Sequence[Array], what: str, exactly: bool = True
    ) -> Finding | None:
        trial = self._trial
        tolerance, depth = trial.case.tolerance_of(trial.variant.subvariant), trial.variant.output_depth
        for index, (got, other, question) in enumerate(zip(outputs, others, trial.questions, strict=True)):
            limit = 0.0 if exactly else tolerance.limit(depth, got.shape, question.params)
            relative = 0.0 if exactly else tolerance.relative.get(depth, 0)
            # A tolerance allows for one rounding to a float depth, and here both sides have one.
            sides = 2 if got.dtype.kind == "f" else 1
            survey = compare_values.survey(got, Answer(other), sides * limit, sides * relative, trial.domain.axes)
            if survey.wrong:
                return Finding(f"{what}: {trial.name(index)}, {survey.text}", resembles=True, culprit=(index, other))
        return None


@contextlib.contextmanager
def _other_thread_count() -> Iterator[tuple[int, int]]:
    before = ap.get_num_threads()
    ap.set_num_threads(now := 1 if before > 1 else 3)
    try:
        yield before, now
    finally:
        ap.set_num_threads(before)
