"""Who says what is right for a variant: a stored golden, one of RPP's, or the reference run live."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from augsuite.cases import Case, Subvariant
from augsuite.domains import Domain
from augsuite.engine.goldens import Goldens
from augsuite.engine.questions import Examiner, Question
from augsuite.jobs import Item, Settings, Variant
from augsuite.references import Answer


class Expectation(NamedTuple):
    oracle: str
    answers: list[Answer]  # in the numbers of the output's depth; equal questions share one object
    note: str = ""


class Oracles:
    def __init__(self, domain: Domain, settings: Settings) -> None:
        self._domain = domain
        self._settings = settings
        self._examiner = Examiner(domain, settings.decoder)
        self._goldens = functools.lru_cache(maxsize=1)(self._load_goldens)

    def questions(self, case: Case, variant: Variant, items: Sequence[Item]) -> list[Question]:
        params = {
            **(case.rpp_params or case.params if self._settings.oracle == "rpp" else case.params),
            **dict(self._settings.overrides),
        }
        subvariant, reading = case.subvariant(variant.subvariant), self._domain.reading(variant.input_layout)
        return [self._examiner.ask(case, subvariant, params, item, reading) for item in items]

    def expect(self, case: Case, variant: Variant, questions: Sequence[Question]) -> Expectation:
        """Raises GoldenError if a golden should serve and cannot."""
        distinct = {question.fingerprint: question for question in questions}
        stored = {}
        for fingerprint, question in distinct.items():
            oracle, answer = self._answer(case, case.subvariant(variant.subvariant), variant, question)
            stored[fingerprint] = answer.map(lambda values: self._domain.to_depth(values, variant.output_depth))
        note = "RPP has no golden for this variant" if self._settings.oracle == "rpp" and oracle != "rpp" else ""
        return Expectation(oracle, [stored[question.fingerprint] for question in questions], note)

    def _answer(self, case: Case, subvariant: Subvariant, variant: Variant, question: Question) -> tuple[str, Answer]:
        domain, root = self._domain, self._settings.reference_path
        rounded_to = variant.input_depth if domain.rounds_input(variant.input_depth) else None
        if self._settings.oracle == "golden" and variant.output_depth in domain.golden_depths and not rounded_to:
            return "golden", self._goldens(case.name).answer(subvariant, question)
        answer = self._examiner.answer(case, question, rounded_to)
        if self._settings.oracle == "rpp" and root:
            # RPP's files do not record the size of a result; that much is taken from the reference.
            values = domain.rpp_golden(root, case, variant, question.item.number, answer.values.shape)
            if values is not None:
                return "rpp", Answer(values)
        return "reference", answer

    def _load_goldens(self, case_name: str) -> Goldens:
        assert self._settings.reference_path is not None
        return Goldens(self._settings.reference_path, self._domain, case_name)
