"""Chooses who says what is right for a variant: a stored golden, one of RPP's, or the reference run live."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from augsuite.cases import Case, Tolerance, Unsuitable
from augsuite.domains import Domain, dtype_of, find_case
from augsuite.engine.expected.goldens import Goldens
from augsuite.engine.expected.reference_runner import ReferenceRunner
from augsuite.engine.inputs import depth_conversion, sweeps
from augsuite.engine.inputs.read_samples import SampleReader
from augsuite.engine.inputs.sample_inputs import SampleInputs, needs_of, read_mode_of, resolve_inputs
from augsuite.plan.jobs import Job, Settings, Variant
from augsuite.references import Answer

NO_RPP_GOLDEN = "RPP has no golden for this variant"
_RPP_FLOAT_LIMIT = 2e-6  # its float goldens are rounded to six decimals, and come from float32 kernels


class Expectation(NamedTuple):
    oracle: str
    answers: list[Answer]  # in the numbers of the output's depth; equal inputs share one object
    tolerance: Tolerance
    exact: Callable[[SampleInputs], Answer]  # the reference's, in the same numbers but neither rounded nor clamped
    note: str = ""


class Oracles:
    def __init__(self, domain: Domain, settings: Settings) -> None:
        self._domain = domain
        self._settings = settings
        self._references = ReferenceRunner(domain)
        self._reader = SampleReader(domain, settings.decoder, settings.cache_bytes, settings.stretch)
        self._goldens = functools.lru_cache(maxsize=1)(self._load_goldens)
        # The inputs of the latest batch, which its layouts and depths need one after another.
        self._batch: object = None
        self._inputs: dict[object, list[SampleInputs]] = {}

    def batch_inputs(self, case: Case, job: Job) -> list[SampleInputs]:
        """Raises Unsuitable if the case cannot be run on one of the job's samples."""
        domain, settings, variant = self._domain, self._settings, job.variant
        subvariant = case.subvariant(variant.subvariant)
        read_mode = subvariant.read_mode or read_mode_of(domain, case, variant.input_layout)

        def make() -> list[SampleInputs]:
            if job.trials:
                return sweeps.batch_inputs(domain, case, subvariant, read_mode, job)
            own = case.rpp.params if settings.oracle == "rpp" and case.rpp.params is not None else case.params
            overrides = dict(settings.overrides)
            if "roi" in overrides and not case.sources.takes_roi:
                raise Unsuitable(f"{case.name} takes no roi")
            operands = (case.rpp.operands if settings.oracle == "rpp" else None) or subvariant.operands
            samples = self._reader.samples(case, job.kept_items, read_mode, operands)
            params = subvariant.over({**own, **overrides})
            return resolve_inputs(domain, case, samples, [params] * len(samples), variant.depths)

        if self._batch != (batch := (case.number, subvariant.name, job.items, job.trials)):
            self._batch, self._inputs = batch, {}
            self._references.forget_answers()
        key = read_mode, job.only, variant.depths if "depths" in needs_of(case) else None
        if key not in self._inputs:
            self._inputs[key] = make()
        return self._inputs[key]

    def expect(self, case: Case, job: Job, batch_inputs: Sequence[SampleInputs], live: bool = False) -> Expectation:
        """Raises GoldenError if a golden should serve and cannot. `live` is for inputs that can have none."""
        domain, variant = self._domain, job.variant
        wanted = "reference" if job.trials or live else self._settings.oracle
        look_up = {"golden": self._golden, "rpp": self._rpp}.get(wanted)
        stored, oracle = {}, wanted
        for fingerprint, inputs in {inputs.fingerprint: inputs for inputs in batch_inputs}.items():
            answer = look_up(case, variant, inputs) if look_up else None
            if answer is None:
                oracle, answer = "reference", self._live(case, variant, inputs)
            stored[fingerprint] = answer

        def exact(inputs: SampleInputs) -> Answer:
            answer = self._references.answer(case, inputs, variant.depths)
            return (
                answer
                if case.storage.raw
                else answer.map(lambda values: domain.values.to_numbers(values, variant.output_depth))
            )

        tolerance, note = case.tolerance_of(variant.subvariant), NO_RPP_GOLDEN if wanted == "rpp" else ""
        if oracle == "rpp":
            limits = {**tolerance.limits, "F32": max(tolerance.limits.get("F32", 0), _RPP_FLOAT_LIMIT)}
            tolerance = case.rpp.tolerance or dataclasses.replace(tolerance, limits=limits)
            note = case.rpp.fault and f"RPP's golden holds a known fault: {case.rpp.fault}"
        return Expectation(oracle, [stored[inputs.fingerprint] for inputs in batch_inputs], tolerance, exact, note)

    def _stored(self, case: Case, variant: Variant, answer: Answer) -> Answer:
        depth = variant.output_depth
        stored = answer.map(lambda values: depth_conversion.stored_result(self._domain, case, values, depth))
        # Integers take no more room than the output. Floats stay float64, and so stay in strips.
        return stored if dtype_of(depth).kind == "f" else stored.joined()

    def _live(self, case: Case, variant: Variant, inputs: SampleInputs) -> Answer:
        return self._stored(case, variant, self._references.answer(case, inputs, variant.depths))

    def _golden(self, case: Case, variant: Variant, inputs: SampleInputs) -> Answer | None:
        domain, values = self._domain, self._domain.values
        too_coarse = variant.output_depth not in values.golden_depths or values.rounds_input(variant.input_depth)
        if too_coarse and not case.storage.raw:
            return None
        read_mode = read_mode_of(domain, case, variant.input_layout)
        answer = self._goldens(case.number).answer(
            variant.subvariant, read_mode, inputs, lambda: self._references.answer(case, inputs, variant.depths)
        )
        return answer and self._stored(case, variant, answer)

    def _rpp(self, case: Case, variant: Variant, inputs: SampleInputs) -> Answer | None:
        assert self._settings.reference_path is not None
        # RPP's files do not record the size of a result; that much is taken from the reference.
        ours = self._live(case, variant, inputs).values
        root, number = self._settings.reference_path, inputs.sample.number
        theirs = self._domain.read_rpp_golden(root, case, variant, number, ours.shape)
        if theirs is None:
            return None
        theirs = theirs.astype(ours.dtype)
        if case.rpp.faulty:
            theirs = np.where(case.rpp.faulty(ours.shape, **inputs.params), ours, theirs)
        return Answer(theirs)

    def _load_goldens(self, number: int) -> Goldens:
        assert self._settings.reference_path is not None
        return Goldens(self._settings.reference_path, self._domain, find_case(self._domain, number))
