"""Checks random ops, which have no answer: their outputs must repeat, and satisfy the case's judge."""

from __future__ import annotations

import dataclasses
import enum
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import augprim as ap
from augsuite import backends
from augsuite.backends import Backend
from augsuite.conventions import BY_ENGINE, Choices
from augsuite.domains import Domain, dtype_of
from augsuite.engine.check import compare_values
from augsuite.engine.check.compare_batch import CheckResult
from augsuite.engine.check.kernel_call import CallRejected, StagedBatch
from augsuite.engine.check.repeats import thread_count
from augsuite.engine.inputs import depth_conversion
from augsuite.engine.inputs.edge_inputs import EdgeCall
from augsuite.engine.inputs.sample_inputs import Sample, SampleInputs
from augsuite.implementations import Implementation
from augsuite.plan.jobs import Edge, Job, Variant
from augsuite.references import Answer, Array, Evidence, strips
from augsuite.results import Status

# With the repeat's output filled otherwise than the first's, a value that is never written differs between them.
_FIRST_FILL, _SECOND_FILL = 90, 37
_UPPER_BITS = (31, 32, 63)
_MOST_VALUES_JUDGED = 1 << 24  # a judge gets float64


class Depth(enum.IntEnum):
    """How much is checked. Each includes those before it."""

    REPEAT = enum.auto()  # for a batch that no judge can take
    VALUES = enum.auto()  # the judge looks at the outputs, but makes no statistics of its own
    FORMATS = enum.auto()  # other layouts and depths are held against these
    DISTRIBUTION = enum.auto()
    SEED = enum.auto()  # another seed and thread count are tried on a large sample
    GENERATOR = enum.auto()  # so are a seed's upper bits, and the judge looks at tails and long lags


def depth_of_check(job: Job, call: EdgeCall) -> Depth:
    if job.edge is Edge.EMPTY:
        return Depth.REPEAT
    if job.edge and call.repeats:
        return Depth.GENERATOR
    if job.edge:
        return {Edge.SIZES: Depth.FORMATS, Edge.PARAMETERS: Depth.DISTRIBUTION}.get(job.edge, Depth.VALUES)
    # Other parameters than the row's may leave nothing to chance.
    has_rows_params = dict(job.settings.overrides).keys() <= {"roi"}
    return Depth.SEED if job.items and has_rows_params else Depth.DISTRIBUTION


def blank(
    domain: Domain, variant: Variant, batch_inputs: Sequence[SampleInputs], fill: int = _FIRST_FILL
) -> Callable[[int], Array]:
    """Return what `StagedBatch` fills the output with."""

    def of_sample(index: int) -> Array:
        region, _ = domain.axes.region(batch_inputs[index].sample.sources[0], batch_inputs[index].roi)
        return np.broadcast_to(np.array(fill, dtype_of(variant.output_depth)), region.shape)

    return of_sample


class RandomCheck:
    """Checks that a random op repeats for a seed and has the right distribution."""

    def __init__(
        self, staged: StagedBatch, implementation: Implementation, depth: Depth, choices: Choices, within: float
    ) -> None:
        """`within` is in levels."""
        self._choices, self._within = choices, within
        self._staged = staged
        self._implementation = implementation
        self._depth = depth
        self._accepted: Sequence[Array] = ()

    def __call__(self, outputs: Sequence[Array]) -> CheckResult:
        if self._accepted:
            return self._difference(outputs, self._accepted, "the same seed gave another result") or CheckResult()
        checks = (
            (Depth.REPEAT, self._repeat),
            (Depth.VALUES, self._run_judge),
            (Depth.FORMATS, self._other_layout_and_host),
            (Depth.FORMATS, self._rounding),
            (Depth.SEED, lambda _: self._probe()),
        )
        checked = next(filter(None, (check(outputs) for depth, check in checks if depth <= self._depth)), None)
        if checked is None:
            self._accepted = [output.copy(order="K") for output in outputs]
            return CheckResult()
        # Other draws than the seed promises may be excused, but only if they are of the right kind.
        return dataclasses.replace(checked, wrong_region=lambda: (self._run_judge(outputs) or CheckResult()).fault)

    def _run(
        self, batch_inputs: Sequence[SampleInputs], variant: Variant | None = None, backend: Backend | None = None
    ) -> list[Array]:
        own = self._staged
        variant = variant or own.variant
        fill = blank(own.domain, variant, batch_inputs, _SECOND_FILL)
        staged = StagedBatch(own.domain, backend or own.backend, own.case, variant, batch_inputs, fill)
        outputs = staged.first_attempt(self._implementation)[1].outputs
        with own.backend.turn():  # at whose end the other workers get the memory
            del staged
        return outputs

    def _probes(self, arrays: Sequence[Array], count: int | None = None, /, **changes: Any) -> list[SampleInputs]:
        """Give arrays of our own making the parameters of the batch's first `count` samples, or of all."""
        params = itertools.cycle([{**inputs.params, **changes} for inputs in self._staged.batch_inputs[:count]])
        samples = (Sample(index, "a probe", (np.asarray(array),)) for index, array in enumerate(arrays))
        return [SampleInputs(sample, next(params), (), fingerprint=str(sample.number)) for sample in samples]

    def _repeat(self, outputs: Sequence[Array]) -> CheckResult | None:
        again = self._run(self._staged.batch_inputs)
        for index, (first, second) in enumerate(zip(outputs, again, strict=True)):
            if first.dtype.kind == "f" and not np.isfinite(first).all() and self._is_finite(index):
                return CheckResult(f"{self._staged.name(index)} has values that are not finite")
            if np.array_equal(first, second):
                continue
            if count := np.count_nonzero((first == _FIRST_FILL) & (second == _SECOND_FILL)):
                if count == np.count_nonzero(first != second):
                    return CheckResult(f"{count} values of {self._staged.name(index)} are never written")
                break
        return self._difference(outputs, again, "the same seed gave another result")

    def _is_finite(self, index: int) -> bool:
        """If the input is not, it is for the judge to say where the output may not be."""
        return bool(np.isfinite(self._staged.batch_inputs[index].sample.sources[0]).all())

    def _run_judge(self, outputs: Sequence[Array]) -> CheckResult | None:
        staged, domain = self._staged, self._staged.domain
        assert staged.case.judge is not None
        narrow, values = staged.case.storage.narrow, domain.values
        most = np.inf if narrow else _MOST_VALUES_JUDGED
        count = 1 + int(np.searchsorted(np.cumsum([output.size for output in outputs]), most))
        batch_inputs, (input_depth, output_depth) = staged.batch_inputs[:count], staged.variant.depths
        as_seen = functools.partial(depth_conversion.as_seen, domain, staged.case, depth=input_depth)

        def plain(results: Sequence[Array]) -> list[Array]:
            return [result if narrow else strips.converted(result, values.from_depth) for result in results]

        regions = (domain.axes.region(inputs.sample.sources[0], inputs.roi)[0] for inputs in batch_inputs)
        lost = values.rounding(input_depth) if values.rounds_input(input_depth) else 0
        evidence = Evidence(
            sources=[as_seen(region) if narrow else strips.converted(region, as_seen) for region in regions],
            params=[inputs.params for inputs in batch_inputs],
            outputs=plain(outputs[:count]),
            rounding=lost + max(values.rounding(output_depth) * (1 + ("rounding" in self._choices)), self._within),
            run=lambda arrays, **changes: plain(self._run(self._probes(arrays, count, **changes))),
            wants_statistics=self._depth >= Depth.DISTRIBUTION,
            wants_many_draws=self._depth >= Depth.GENERATOR,
        )
        fault = staged.case.judge(
            evidence, **{name: own for name, own in self._choices.items() if name not in BY_ENGINE}
        )
        names = ", ".join(inputs.sample.name for inputs in batch_inputs)
        return CheckResult(f"{fault}; the batch is {names}") if fault else None

    def _other_layout_and_host(self, outputs: Sequence[Array]) -> CheckResult | None:
        """Check for the same draws in another layout, and on the host. Their arithmetic may round otherwise."""
        staged, domain, variant = self._staged, self._staged.domain, self._staged.variant
        others: list[tuple[str, Variant, Backend]] = []
        for source, target in () if "draws" in self._choices else domain.layouts_of(staged.case):
            if source != variant.input_layout and domain.read_mode(source) == domain.read_mode(variant.input_layout):
                other = dataclasses.replace(variant, input_layout=source, output_layout=target)
                others = [(f"the layouts {source} to {target} gave another result", other, staged.backend)]
                break
        # Only augprim is known to take host batches when it is tested on a GPU.
        if staged.backend.launches and self._implementation.name == "augprim":
            others.append(("the host gave another result", variant, backends.load("host", ap.get_num_threads())))
        for what, other, backend in others:
            try:
                theirs = self._run(staged.batch_inputs, other, backend)
            except CallRejected as rejection:
                if rejection.outcome.status is Status.SKIPPED:
                    continue
                raise
            if checked := self._difference(outputs, theirs, what, exactly=False):
                return checked
        return None

    def _rounding(self, outputs: Sequence[Array]) -> CheckResult | None:
        """Look for a bias against the op's own F32 result for the same seed, as there is no reference."""
        staged, domain, variant = self._staged, self._staged.domain, self._staged.variant
        if self._within or "rounding" in self._choices:
            return None
        if outputs[0].dtype.kind == "f" or (variant.input_depth, "F32") not in (domain.depths_of(staged.case)):
            return None
        try:
            floats = self._run(staged.batch_inputs, dataclasses.replace(variant, output_depth="F32"))
        except CallRejected as rejection:
            if rejection.outcome.tainted:
                raise
            return None  # the row of that variant says why

        def in_numbers(values: Array) -> Array:
            return domain.values.to_numbers(domain.values.from_depth(values), variant.output_depth)

        exact = (Answer(strips.converted(values, in_numbers)) for values in floats)
        total = compare_values.total(map(compare_values.roundings, outputs, exact))
        if not total.biased:
            return None
        cause = ", as if truncated" if total.is_truncated else ""
        return CheckResult(
            f"the values are biased{cause}: {total.low} are below its own F32 result, rounded, and {total.high} above"
        )

    def _probe(self) -> CheckResult | None:
        probe = self._staged.domain.random_samples.probe
        if not probe:
            return None
        inputs = self._staged.batch_inputs[0]
        samples = [probe(inputs.sample.sources[0].shape)]
        (usual,) = self._run(self._probes(samples))
        if np.array_equal(usual, self._run(self._probes(samples, seed=inputs.params["seed"] ^ 1))[0]):
            return CheckResult("another seed gave the same result")
        for bit in _UPPER_BITS if self._depth >= Depth.GENERATOR else ():
            try:
                (other,) = self._run(self._probes(samples, seed=inputs.params["seed"] ^ 1 << bit))
            except CallRejected as rejection:
                if rejection.outcome.is_declined:  # among the parameters' edges, such a seed is counted as that
                    continue
                raise
            if np.array_equal(usual, other):
                return CheckResult(f"a seed that differs only in bit {bit} gave the same result")
        if self._staged.backend.launches:
            return None
        before = ap.get_num_threads()
        with thread_count(now := 1 if before > 1 else 3):
            (threaded,) = self._run(self._probes(samples))
        if np.array_equal(usual, threaded):
            return None
        return CheckResult(f"the result depends on the number of threads: it differs between {before} and {now}")

    def _difference(
        self, outputs: Sequence[Array], others: Sequence[Array], what: str, exactly: bool = True
    ) -> CheckResult | None:
        staged = self._staged
        tolerance, depth = staged.case.tolerance_of(staged.variant.subvariant), staged.variant.output_depth
        for index, (got, other, inputs) in enumerate(zip(outputs, others, staged.batch_inputs, strict=True)):
            limit = 0.0 if exactly else tolerance.limit(depth, got.shape, inputs.keywords)
            relative = 0.0 if exactly else tolerance.relative.get(depth, 0)
            # A tolerance allows for one rounding to a float depth, and here both sides have one.
            sides = 2 if got.dtype.kind == "f" else 1
            comparison = compare_values.compare(
                got, Answer(other), sides * limit, sides * relative, staged.domain.axes.names
            )
            if comparison.wrong:
                return CheckResult(
                    f"{what}: {staged.name(index)}, {comparison.text}", resembles=True, culprit=(index, other)
                )
        return None
