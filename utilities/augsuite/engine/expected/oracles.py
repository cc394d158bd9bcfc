"""Who says what is right for a variant: a stored golden, one of RPP's, or the reference run live."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from augsuite.cases import Case, Tolerance, Unsuitable
from augsuite.domains import Domain, dtype_of, find_case
from augsuite.engine.expected.goldens import Goldens
from augsuite.engine.expected.reference_runner import Examiner
from augsuite.engine.inputs import depth_conversion, sweeps
from augsuite.engine.inputs.sample_inputs import Question, ask, needs_of, reading_of, with_operands, without_region
from augsuite.plan.jobs import Job, Settings, Variant
from augsuite.references import Answer

NO_RPP_GOLDEN = "RPP has no golden for this variant"
_RPP_FLOAT_LIMIT = 2e-6  # its float goldens are rounded to six decimals, and come from float32 kernels


class Expectation(NamedTuple):
    oracle: str
    answers: list[Answer]  # in the numbers of the output's depth; equal questions share one object
    tolerance: Tolerance
    exact: Callable[[Question], Answer]  # the reference's, in the same numbers but neither rounded nor clamped
    note: str = ""


class Oracles:
    def __init__(self, domain: Domain, settings: Settings) -> None:
        self._domain = domain
        self._settings = settings
        self._examiner = Examiner(domain, settings.decoder, settings.cache_bytes, settings.stretch)
        self._goldens = functools.lru_cache(maxsize=1)(self._load_goldens)
        # The questions of the latest batch, which the variants of a family ask one after another.
        self._batch: object = None
        self._asked: dict[object, list[Question]] = {}

    def questions(self, case: Case, job: Job) -> list[Question]:
        """Raises Unsuitable if the case cannot be run on one of the job's samples."""
        domain, settings, variant = self._domain, self._settings, job.variant
        subvariant = case.subvariant(variant.subvariant)
        reading = subvariant.reading or reading_of(domain, case, variant.input_layout)

        def make() -> list[Question]:
            if job.trials:
                return sweeps.questions(domain, case, subvariant, reading, job)
            own = case.rpp_params if settings.oracle == "rpp" and case.rpp_params is not None else case.params
            overrides = dict(settings.overrides)
            if domain.region_parameter in overrides and not case.takes_roi:
                raise Unsuitable(f"{case.name} takes no {domain.region_parameter}")
            operands = (case.rpp.operands if settings.oracle == "rpp" else None) or subvariant.operands
            specimens = with_operands(self._examiner.specimens(case, job.kept_items, reading), operands)
            params = subvariant.over({**own, **overrides})
            return ask(domain, case, specimens, [params] * len(specimens), variant.depths)

        if self._batch != (batch := (case.number, subvariant.name, job.items, job.trials)):
            self._batch, self._asked = batch, {}
            self._examiner.forget_answers()
        key = reading, job.only, variant.depths if "depths" in needs_of(case) else None
        if key not in self._asked:
            self._asked[key] = make()
        return self._asked[key]

    def expect(self, case: Case, job: Job, questions: Sequence[Question], live: bool = False) -> Expectation:
        """Raises GoldenError if a golden should serve and cannot. `live` is for inputs that can have none."""
        domain, variant = self._domain, job.variant
        wanted = "reference" if job.trials or live else self._settings.oracle
        consult = {"golden": self._golden, "rpp": self._rpp}.get(wanted)
        stored, oracle = {}, wanted
        for fingerprint, question in {question.fingerprint: question for question in questions}.items():
            answer = consult(case, variant, question) if consult else None
            if answer is None:
                oracle, answer = "reference", self._live(case, variant, question)
            stored[fingerprint] = answer

        def exact(question: Question) -> Answer:
            answer = self._examiner.answer(case, question, variant.depths)
            return answer if case.raw else answer.map(lambda values: domain.to_numbers(values, variant.output_depth))

        tolerance, note = case.tolerance_of(variant.subvariant), NO_RPP_GOLDEN if wanted == "rpp" else ""
        if oracle == "rpp":
            limits = {**tolerance.limits, "F32": max(tolerance.limits.get("F32", 0), _RPP_FLOAT_LIMIT)}
            tolerance = case.rpp.tolerance or dataclasses.replace(tolerance, limits=limits)
            note = case.rpp.fault and f"RPP's golden holds a known fault: {case.rpp.fault}"
        return Expectation(oracle, [stored[question.fingerprint] for question in questions], tolerance, exact, note)

    def _stored(self, case: Case, variant: Variant, answer: Answer) -> Answer:
        stored = answer.map(
            lambda values: depth_conversion.stored_result(self._domain, case, values, variant.output_depth)
        )
        # Integers take no more room than the output. Floats stay float64, and so stay in strips.
        return stored if dtype_of(variant.output_depth).kind == "f" else stored.joined()

    def _live(self, case: Case, variant: Variant, question: Question) -> Answer:
        return self._stored(case, variant, self._examiner.answer(case, question, variant.depths))

    def _golden(self, case: Case, variant: Variant, question: Question) -> Answer | None:
        domain = self._domain
        if not case.raw and (
            variant.output_depth not in domain.golden_depths or domain.rounds_input(variant.input_depth)
        ):
            return None
        reading = reading_of(domain, case, variant.input_layout)
        answer = self._goldens(case.number).answer(
            variant.subvariant, reading, question, lambda: self._examiner.answer(case, question, variant.depths)
        )
        return answer and self._stored(case, variant, answer)

    def _rpp(self, case: Case, variant: Variant, question: Question) -> Answer | None:
        assert self._settings.reference_path is not None
        # RPP's files do not record the size of a result; that much is taken from the reference.
        ours = self._live(case, variant, question).values
        root, number = self._settings.reference_path, question.specimen.number
        theirs = self._domain.rpp_golden(root, case, variant, number, ours.shape)
        if theirs is None:
            return None
        theirs = theirs.astype(ours.dtype)
        if case.rpp.faulty:
            theirs = np.where(
                case.rpp.faulty(ours.shape, **without_region(self._domain, question.params)), ours, theirs
            )
        return Answer(theirs)

    def _load_goldens(self, number: int) -> Goldens:
        assert self._settings.reference_path is not None
        return Goldens(self._settings.reference_path, self._domain, find_case(self._domain, number))
