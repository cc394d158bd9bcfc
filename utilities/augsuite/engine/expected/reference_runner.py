"""Runs a case's reference on a sample's inputs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from augsuite import conventions
from augsuite.cases import Case, Params
from augsuite.conventions import Choices, Mark
from augsuite.domains import Domain
from augsuite.engine.cache import Cache
from augsuite.engine.inputs import depth_conversion
from augsuite.engine.inputs.sample_inputs import SampleInputs, region_of, unusable
from augsuite.references import Answer, Array, strips

_ANSWER_BYTES = 1 << 29  # a larger answer is worked out again, strip by strip, whenever it is needed
_WHOLE = 1e-6  # a reference is this near to a whole number only where it means one


class ReferenceRunner:
    """Runs the reference once for all layouts and depths that have the same inputs."""

    def __init__(self, domain: Domain, most_bytes: int = 0, most_whole: int = 0) -> None:
        """It keeps `most_bytes` of answers, and takes a sample of over `most_whole` values in strips. 0 is as usual."""
        self._domain = domain
        self._most_bytes, self._most_whole = most_bytes or _ANSWER_BYTES, most_whole
        self._answers: Cache[Answer] = Cache(self._most_bytes, lambda answer: answer.nbytes)

    def forget_answers(self) -> None:
        self._answers.clear()

    def answer(self, case: Case, inputs: SampleInputs, pair: tuple[str, str], choices: Choices) -> Answer:
        """Return the result, neither rounded nor clamped: in plain values, or for a raw case in stored ones.

        Where the conventions truncate, it is lowered so that rounding it to the nearest does that.
        """
        own = {name: value for name, value in choices.items() if name not in conventions.BY_ENGINE}
        answer = self._answer(case, inputs, pair, own)
        return answer.map(_for_truncation) if choices.get("rounding") == "truncate" else answer

    def _answer(self, case: Case, inputs: SampleInputs, pair: tuple[str, str], choices: Choices) -> Answer:
        domain, reference = self._domain, case.reference
        assert reference is not None

        def seen(region: Array) -> Array:
            return depth_conversion.as_seen(domain, case, region, pair[0])

        def compute() -> Answer:
            params = (
                depth_conversion.stored_params(domain, case, inputs.params, pair) if case.storage.raw else inputs.params
            )
            # Most of what `rpp_compat` means is conventions. Only a reference that imitates a fault too takes it.
            params = {name: value for name, value in params.items() if name != "rpp_compat" or name in case.keywords}
            keywords = {name: value for name, value in inputs.needs.items() if name in case.keywords}
            if "batch" in keywords:  # a large batch would not fit in memory as float64
                keywords["batch"] = [strips.lazily(region, seen) for region in keywords["batch"]]
            regions = [region_of(domain, case, source, inputs.roi)[0] for source in inputs.sample.sources]
            most_whole = self._most_whole or strips.STRIP_VALUES
            in_strips = hasattr(reference, "takes_lazy_arrays") and _extent(regions) > most_whole
            regions = [strips.lazily(region, seen) if in_strips else seen(region) for region in regions]
            try:
                result = reference(*regions, **{**params, **keywords, **choices})
            except (ValueError, TypeError) as error:
                raise unusable(case, inputs.sample, error) from error
            if isinstance(result, strips.LazyAnswer):
                result.keep_strips(self._most_bytes)
            return Answer.of(result)

        return self._answers.get(self.key(case, inputs, pair[0], choices), compute)

    def key(self, case: Case, inputs: SampleInputs, input_depth: str, choices: Choices) -> tuple[object, ...]:
        """Return all that an answer depends on."""
        rounded_to = input_depth if self._domain.values.rounds_input(input_depth) else None
        return case.number, inputs.fingerprint, rounded_to, *choices.items()


def choices_for(domain: Domain, case: Case, params: Params, pair: tuple[str, str], marks: Iterable[Mark]) -> Choices:
    """Return the conventions, other than the defaults, by which a sample with these parameters is to be checked."""
    return conventions.in_force(marks, _facts(domain, case, params, pair), case.keywords)


def defaults_for(domain: Domain, case: Case, params: Params, pair: tuple[str, str]) -> Choices:
    """Return the defaults of all conventions that would change such a sample's result."""
    return conventions.concerning(_facts(domain, case, params, pair), case.keywords)


def _facts(domain: Domain, case: Case, params: Params, pair: tuple[str, str]) -> conventions.Facts:
    return {**params, "op": f"{domain.name}_{case.name}", "depths": pair}


def _for_truncation(values: Array) -> Array:
    """A whole value stays. Below 0, a cast and a floor go opposite ways, so the value becomes a tie between the two."""
    if values.dtype.kind != "f":
        return values
    lowered = values - (0.5 - _WHOLE)
    return np.where(lowered < -0.5, (np.floor(values + _WHOLE) + np.ceil(values - _WHOLE)) / 2, lowered)


def _extent(samples: Sequence[Array]) -> int:
    """Count the values of a box that holds each sample: small ones may broadcast to a large result."""
    return math.prod(map(max, itertools.zip_longest(*(sample.shape[::-1] for sample in samples), fillvalue=1)))
