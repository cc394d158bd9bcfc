"""Runs a case's reference on a sample's inputs."""

from __future__ import annotations

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from augsuite.cases import Case
from augsuite.domains import Domain
from augsuite.engine.cache import Cache
from augsuite.engine.inputs import depth_conversion
from augsuite.engine.inputs.sample_inputs import SampleInputs, region_of, unusable
from augsuite.references import Answer, Array, strips

_ANSWER_BYTES = 1 << 29  # a larger answer is worked out again, strip by strip, whenever it is needed


class ReferenceRunner:
    """Runs the reference once for all layouts and depths that have the same inputs."""

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._answers: Cache[Answer] = Cache(_ANSWER_BYTES, lambda answer: answer.nbytes)

    def forget_answers(self) -> None:
        self._answers.clear()

    def answer(self, case: Case, inputs: SampleInputs, pair: tuple[str, str]) -> Answer:
        """Return the result, neither rounded nor clamped: in plain values, or for a raw case in stored ones."""
        domain, reference = self._domain, case.reference
        assert reference is not None

        def seen(region: Array) -> Array:
            return depth_conversion.as_seen(domain, case, region, pair[0])

        def compute() -> Answer:
            params = (
                depth_conversion.stored_params(domain, case, inputs.params, pair) if case.storage.raw else inputs.params
            )
            keywords = {name: value for name, value in inputs.needs.items() if name in _keywords(reference)}
            if "batch" in keywords:  # a large batch would not fit in memory as float64
                keywords["batch"] = [strips.lazily(region, seen) for region in keywords["batch"]]
            regions = [region_of(domain, case, source, inputs.roi)[0] for source in inputs.sample.sources]
            in_strips = hasattr(reference, "takes_lazy_arrays") and _extent(regions) > strips.STRIP_VALUES
            regions = [strips.lazily(region, seen) if in_strips else seen(region) for region in regions]
            try:
                result = reference(*regions, **params, **keywords)
            except (ValueError, TypeError) as error:
                raise unusable(case, inputs.sample, error) from error
            if isinstance(result, strips.LazyAnswer):
                result.keep_strips(_ANSWER_BYTES)
            return Answer.of(result)

        rounded_to = pair[0] if domain.values.rounds_input(pair[0]) else None
        return self._answers.get((case.number, inputs.fingerprint, rounded_to), compute)


def _extent(samples: Sequence[Array]) -> int:
    """Count the values of a box that holds each sample: small ones may broadcast to a large result."""
    return math.prod(map(max, itertools.zip_longest(*(sample.shape[::-1] for sample in samples), fillvalue=1)))


@functools.cache
def _keywords(function: Callable[..., Any]) -> Sequence[str]:
    return tuple(inspect.signature(function).parameters)
