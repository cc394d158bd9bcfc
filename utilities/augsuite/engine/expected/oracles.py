"""Chooses who says what is right for a variant: a stored golden, one of RPP's, or the reference run live."""

from __future__ import annotations

import dataclasses
import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from augsuite import bundled
from augsuite.cases import Case, Tolerance, Unsuitable
from augsuite.conventions import RPP, Choices, Marks
from augsuite.domains import Domain, dtype_of, find_case
from augsuite.engine.cache import Cache
from augsuite.engine.expected.goldens import Goldens, OtherMaths
from augsuite.engine.expected.reference_runner import ReferenceRunner, choices_for
from augsuite.engine.inputs import depth_conversion, sweeps
from augsuite.engine.inputs.edge_inputs import Designer, EdgeCall, design_key
from augsuite.engine.inputs.read_samples import SampleReader
from augsuite.engine.inputs.sample_inputs import SampleInputs, needs_of, read_mode_of, resolve_inputs
from augsuite.plan.jobs import Edge, Job, Settings, Variant
from augsuite.plan.selection import is_usual
from augsuite.references import Answer, strips

NO_RPP_GOLDEN = "RPP has no golden for this variant"
_STORED_BYTES = 1 << 27  # of small answers in the numbers of a depth, which all layouts share
_RPP_FLOAT_LIMIT = 2e-6  # its float goldens are rounded to six decimals, and come from float32 kernels


class Expectation(NamedTuple):
    oracle: str
    answers: list[Answer]  # in the numbers of the output's depth; equal inputs share one object
    tolerance: Tolerance
    exact: Callable[[int], Answer]  # a sample's by the reference, in the same numbers but neither rounded nor clamped
    choices: Sequence[Choices]  # each sample's conventions, on which a tolerance may depend
    note: str = ""


def choices_of_batch(
    domain: Domain, case: Case, variant: Variant, batch_inputs: Sequence[SampleInputs], marks: Marks
) -> list[Choices]:
    """Return the conventions by which each sample is to be checked."""
    pairs = zip(batch_inputs, marks or [()] * len(batch_inputs), strict=True)
    return [choices_for(domain, case, inputs.params, variant.depths, own) for inputs, own in pairs]


class Oracles:
    def __init__(self, domain: Domain, settings: Settings) -> None:
        self._domain = domain
        self._settings = settings
        self._references = ReferenceRunner(domain)
        self._reader = SampleReader(domain, settings.decoder, settings.cache_bytes, settings.stretch)
        self._goldens = functools.lru_cache(maxsize=1)(self._load_goldens)
        # The inputs of the latest batch, which its layouts and depths need one after another.
        self._batch: object = None
        self._keys: dict[Variant, tuple[str, object]] = {}
        self._inputs: dict[object, list[SampleInputs]] = {}
        self._stored_answers: Cache[Answer] = Cache(_STORED_BYTES, lambda answer: answer.nbytes)
        self._edge_calls: dict[object, list[EdgeCall]] = {}

    def edge_calls(self, case: Case, job: Job) -> list[EdgeCall]:
        """Return the calls of the job's kind of edge inputs, among which `Job.call` chooses."""
        read_mode, _ = key = self._start(case, job)
        if key not in self._edge_calls:
            calls = Designer(self._domain, case, read_mode, job).calls()
            if job.edge is Edge.EMPTY:
                calls = calls if calls and self._is_defined_on_empty(case, job, calls[0]) else []
            self._edge_calls[key] = calls
        return self._edge_calls[key]

    def _is_defined_on_empty(self, case: Case, job: Job, call: EdgeCall) -> bool:
        """An op is, if its maths makes an empty result of an empty sample, or has a number for it."""
        try:
            with warnings.catch_warnings(action="error"):
                empty = [each for each in call.inputs(self._domain, case, job) if not each.sample.sources[0].size]
                if case.judge or not empty:
                    return bool(empty)
                answers = [self._references.answer(case, each, job.variant.depths, {}) for each in empty]
                return case.formats.reduces or not any(math.prod(answer.shape) for answer in answers)
        except (ArithmeticError, LookupError, RuntimeError, ValueError, Warning):
            return False

    def _start(self, case: Case, job: Job) -> tuple[str, object]:
        """Forget the batch before. Return the read mode, and what else of the variant its samples depend on."""
        variant = job.variant
        family = "" if job.edge is Edge.STATE else variant.subvariant  # those jobs go back and forth between two
        if self._batch != (batch := (case.number, family, job.items, job.trials, job.edge)):
            self._batch, self._inputs, self._edge_calls, self._keys = batch, {}, {}, {}
            self._references.forget_answers()
            self._stored_answers.clear()
        if variant not in self._keys:
            read_mode = case.subvariant(variant.subvariant).read_mode
            read_mode = read_mode or read_mode_of(self._domain, case, variant.input_layout, variant.input_depth)
            self._keys[variant] = read_mode, design_key(self._domain, case, job)
        return self._keys[variant]

    def batch_inputs(self, case: Case, job: Job) -> list[SampleInputs]:
        """Raises Unsuitable if the case cannot be run on one of the job's samples."""
        domain, settings, variant = self._domain, self._settings, job.variant
        subvariant = case.subvariant(variant.subvariant)
        read_mode, design = self._start(case, job)

        def make() -> list[SampleInputs]:
            if job.edge:
                return self.edge_calls(case, job)[job.call].inputs(domain, case, job)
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

        key = read_mode, design, job.call, job.only, variant.depths if "depths" in needs_of(case) else None
        if key not in self._inputs:
            self._inputs[key] = make()
        return self._inputs[key]

    def expect(
        self, case: Case, variant: Variant, batch_inputs: Sequence[SampleInputs], by_golden: bool, marks: Marks = ()
    ) -> Expectation:
        """Raises GoldenError if a golden should serve and cannot. Only a run's files can have one."""
        domain, settings = self._domain, self._settings
        has_none = case.declared_at and (settings.oracle == "rpp" or settings.reference_path == bundled.GOLDENS)
        wanted = settings.oracle if by_golden and not has_none and is_usual(domain, case, variant) else "reference"
        choices = choices_of_batch(domain, case, variant, batch_inputs, marks)
        stored: dict[str, Answer] = {}
        oracle, other_maths = wanted, ""
        for inputs, own in zip(batch_inputs, choices, strict=True):
            if inputs.fingerprint in stored:
                continue
            answer = None
            try:
                if wanted != "reference":
                    answer = (self._golden if wanted == "golden" else self._rpp)(case, variant, inputs, own)
            except OtherMaths as why:
                other_maths = str(why)
            if answer is None:
                oracle, answer = "reference", self._live(case, variant, inputs, own)
            stored[inputs.fingerprint] = answer

        def exact(index: int) -> Answer:
            answer = self._references.answer(case, batch_inputs[index], variant.depths, choices[index])
            return (
                answer
                if case.storage.raw
                else answer.map(lambda values: domain.values.to_numbers(values, variant.output_depth))
            )

        tolerance, note = case.tolerance_of(variant.subvariant), NO_RPP_GOLDEN if wanted == "rpp" else other_maths
        if oracle == "rpp":
            limits = {**tolerance.limits, "F32": max(tolerance.limits.get("F32", 0), _RPP_FLOAT_LIMIT)}
            tolerance = case.rpp.tolerance or dataclasses.replace(tolerance, limits=limits, moves=False)
            note = case.rpp.fault and f"RPP's golden holds a known fault: {case.rpp.fault}"
        answers = [stored[inputs.fingerprint] for inputs in batch_inputs]
        return Expectation(oracle, answers, tolerance, exact, choices, note)

    def _stored(self, case: Case, variant: Variant, answer: Answer, choices: Choices) -> Answer:
        depth, clamps = variant.output_depth, "clamp_floats" in choices
        stored = answer.map(lambda values: depth_conversion.stored_result(self._domain, case, values, depth, clamps))
        # Integers take no more room than the output. Floats stay float64, and so stay in strips.
        return stored if dtype_of(depth).kind == "f" else stored.joined()

    def _live(self, case: Case, variant: Variant, inputs: SampleInputs, choices: Choices) -> Answer:
        def work_out() -> Answer:
            return self._stored(case, variant, self._references.answer(case, inputs, variant.depths, choices), choices)

        if inputs.sample.sources[0].size > strips.STRIP_VALUES:
            return work_out()
        key = self._references.key(case, inputs, variant.input_depth, choices), variant.output_depth
        return self._stored_answers.get(key, work_out)

    def _golden(self, case: Case, variant: Variant, inputs: SampleInputs, choices: Choices) -> Answer | None:
        domain, values = self._domain, self._domain.values
        too_coarse = variant.output_depth not in values.golden_depths or values.rounds_input(variant.input_depth)
        if too_coarse and not case.storage.raw:
            return None
        read_mode = read_mode_of(domain, case, variant.input_layout)
        if read_mode != read_mode_of(domain, case, variant.input_layout, variant.input_depth):
            return None
        like = functools.partial(self._references.answer, case, inputs, variant.depths, choices)
        answer = self._goldens(case.number).answer(variant, read_mode, inputs, choices, like)
        return answer and self._stored(case, variant, answer, choices)

    def _rpp(self, case: Case, variant: Variant, inputs: SampleInputs, choices: Choices) -> Answer | None:
        assert self._settings.reference_path is not None
        rpps = choices_for(self._domain, case, inputs.params, variant.depths, [RPP])
        if {name for name, _ in choices.items() - rpps.items()} - {"rounding", "sums"}:
            return None  # its golden is of other maths than the kernel says that it has
        # RPP's files do not record the size of a result; that much is taken from the reference.
        ours = self._live(case, variant, inputs, choices).values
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
