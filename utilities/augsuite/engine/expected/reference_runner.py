"""Reads the samples, and runs the reference on them."""

from __future__ import annotations

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from augsuite.cases import Case, Shape, Unsuitable
from augsuite.domains import Domain
from augsuite.engine.expected.cache import Cache
from augsuite.engine.inputs import depth_conversion
from augsuite.engine.inputs.sample_inputs import (
    Question,
    Specimen,
    UnreadableSample,
    UnsuitableSample,
    digest,
    made_for,
    refusal,
    region_of,
    without_region,
)
from augsuite.errors import Unreadable
from augsuite.plan.jobs import Item, Settings
from augsuite.references import Answer, Array, strips

_DECODINGS = 4  # of one sample: two inputs, in two readings each
_ANSWER_BYTES = 1 << 29  # a larger answer is worked out again, strip by strip, whenever it is needed


class Examiner:
    """Reads specimens and answers questions, decoding each file and running each reference once."""

    def __init__(self, domain: Domain, decoder: str, cache_bytes: int = Settings.cache_bytes, stretch: int = 1) -> None:
        self._domain = domain
        self._decoder = decoder
        self._samples: Cache[tuple[Array, str]] = Cache(
            cache_bytes, lambda entry: entry[0].nbytes, _DECODINGS * stretch
        )
        self._answers: Cache[Answer] = Cache(_ANSWER_BYTES, lambda answer: answer.nbytes)

    def forget_answers(self) -> None:
        self._answers.clear()

    def specimens(self, case: Case, items: Sequence[Item], reading: str) -> list[Specimen]:
        made: dict[int, Specimen] = {}
        for item in items:
            if item.number not in made:
                made[item.number] = made_for(case, self._specimen(item, reading, case.inputs))
        return [made[item.number] for item in items]

    def answer(self, case: Case, question: Question, pair: tuple[str, str]) -> Answer:
        """Neither rounded nor clamped. In plain values, or for a raw case in stored ones."""
        domain, reference = self._domain, case.reference
        assert reference is not None

        def seen(region: Array) -> Array:
            return depth_conversion.as_seen(domain, case, region, pair[0])

        def compute() -> Answer:
            params = (
                depth_conversion.stored_params(domain, case, question.params, pair) if case.raw else question.params
            )
            keywords = {name: value for name, value in question.needs.items() if name in _keywords(reference)}
            if "batch" in keywords:  # a large batch would not fit in memory as float64
                keywords["batch"] = [strips.lazily(region, seen) for region in keywords["batch"]]
            regions = [region_of(domain, case, source, question.params)[0] for source in question.specimen.sources]
            in_strips = hasattr(reference, "takes_lazy_arrays") and _extent(regions) > strips.STRIP_VALUES
            regions = [strips.lazily(region, seen) if in_strips else seen(region) for region in regions]
            try:
                result = reference(*regions, **(without_region(domain, params) if case.crops else params), **keywords)
            except (ValueError, TypeError) as error:
                raise refusal(case, question.specimen, error) from error
            if isinstance(result, strips.LazyAnswer):
                result.keep_strips(_ANSWER_BYTES)
            return Answer.of(result)

        rounded_to = pair[0] if domain.rounds_input(pair[0]) else None
        return self._answers.get((case.number, question.fingerprint, rounded_to), compute)

    def _specimen(self, item: Item, reading: str, inputs: int) -> Specimen:
        named = Specimen(item.number, item.name or item.path.name, (), path=item.path)
        try:
            first, first_digest = self._read(item.path, reading)
        except Unsuitable as reason:
            raise UnsuitableSample(named, reason) from None
        alone = named._replace(sources=(first,), digests=(first_digest,), shape_read=first.shape)
        if inputs == 1:
            return alone
        remark = ""
        if item.second_path is None:
            second, second_digest = first[::-1], f"{first_digest} reversed"
        else:
            second, second_digest = self._read(item.second_path, reading)
            if second.shape != first.shape:
                second, second_digest = _scaled(second, first.shape), f"{second_digest} scaled"
                remark = f"its second input, {item.second_path.name}, is scaled to its size"
        return alone._replace(sources=(first, second), digests=(first_digest, second_digest), remark=remark)

    def _read(self, path: Path, reading: str) -> tuple[Array, str]:
        def decode() -> tuple[Array, str]:
            try:
                sample = self._domain.read(path, reading, self._decoder)
            except Unreadable as error:
                raise UnreadableSample(path, error) from None
            return sample, digest(sample)

        return self._samples.get((path, reading), decode)


def _scaled(sample: Array, shape: Shape) -> Array:
    """By the nearest value, in whole numbers, so that a golden's input is the same on every machine."""
    for axis, (old, new) in enumerate(zip(sample.shape, shape, strict=True)):
        sample = sample.take((2 * np.arange(new) + 1) * old // (2 * new), axis)
    return sample


def _extent(samples: Sequence[Array]) -> int:
    """Count the values of a box that holds each sample: small ones may broadcast to a large result."""
    return math.prod(map(max, itertools.zip_longest(*(sample.shape[::-1] for sample in samples), fillvalue=1)))


@functools.cache
def _keywords(function: Callable[..., Any]) -> Sequence[str]:
    return tuple(inspect.signature(function).parameters)
