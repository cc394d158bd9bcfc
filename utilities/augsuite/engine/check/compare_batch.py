"""Compares a batch of outputs with its answers: every value within its limit, and no bias inside that limit."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from augsuite.cases import Tolerance
from augsuite.conventions import Choices, Marks, spelled
from augsuite.domains import dtype_of
from augsuite.engine.check import compare_values
from augsuite.engine.check.kernel_call import StagedBatch
from augsuite.engine.expected.oracles import Expectation
from augsuite.engine.inputs.depth_conversion import as_seen
from augsuite.engine.inputs.sample_inputs import SampleInputs
from augsuite.engine.outcomes import Outcome
from augsuite.implementations import Implementation, PreparedCall
from augsuite.plan.jobs import Edge
from augsuite.references import Answer, Array, strips
from augsuite.results import Status

# A peer with other maths must still be doing the same job: half its values lie within this share of the range.
_RESEMBLANCE = 0.02
_EDGE = 4  # values, within which another border rule may give anything
_LEAST_UNWRITTEN_ERROR = 64
_VECTORS = (4, 8, 16, 32)  # pixels; the code for the rest of a row often rounds otherwise


@dataclass(frozen=True)
class CheckResult:
    fault: str = ""  # empty if all is well
    max_error: float | None = None
    resembles: bool = False  # only its values are off, and not by much
    wrong_region: Callable[[], str] = str  # says where, if not only the edge is far off; slow, so asked only at need
    culprit: tuple[int, Array | Answer] | None = None  # the first wrong sample, and what it should have been
    oracle: str | None = None
    note: str = ""  # on what it was checked by
    is_widened: bool = False  # by a mark's `within`
    failed_by: tuple[Expectation, Sequence[float]] | None = None  # the `expectation` and `within` of `compare_batch`
    # By index, each sample that has values beyond their limits: its answer, and the place of the worst.
    wrong: Mapping[int, tuple[Answer, tuple[int, ...]]] = dataclasses.field(default_factory=dict)


Check: TypeAlias = Callable[[Sequence[Array]], CheckResult]
Checks: TypeAlias = Callable[[Implementation, PreparedCall], Check]


def marks_remark(marks: Marks, choices: Sequence[Choices], unmarked: Sequence[Choices], within: Sequence[float]) -> str:
    """Say by what a batch is checked, and why, as in "its own border (checked by border=reflect101)"."""
    own = {
        name: value
        for each, usual in zip(choices, unmarked, strict=True)
        for name, value in each.items() - usual.items()
    }
    how = [f"by {spelled(dict(sorted(own.items())))}"] * bool(own) + [f"within {max(within):g}"] * any(within)
    reasons = "; ".join(dict.fromkeys(mark.why for each in marks for mark in each if mark.why))
    return (
        f"{reasons} (checked {', '.join(how)})" if reasons and how else f"checked {', '.join(how)}" if how else reasons
    )


def noted_check(
    check: Check, oracle: str, note: str, remark: str, is_widened: bool, outputs: Sequence[Array]
) -> CheckResult:
    checked = check(outputs)
    fault = f"{checked.fault}; {remark}" if checked.fault and remark else checked.fault
    note = "; ".join(filter(None, [remark, note]))
    return dataclasses.replace(checked, fault=fault, oracle=oracle, note=note, is_widened=is_widened)


def apply_check(outcome: Outcome, checked: CheckResult, prepared: PreparedCall, staged: StagedBatch) -> Outcome:
    """Fail the outcome for a fault, unless a difference that the implementation has declared explains it.

    To find that out, the implementation may be called again.
    """
    outcome = dataclasses.replace(outcome, max_error=checked.max_error)
    error = math.inf if checked.max_error is None else checked.max_error
    if not checked.fault:
        is_wide = checked.is_widened and _LEAST_UNWRITTEN_ERROR <= error < math.inf
        unwritten = is_wide and staged.unwritten(prepared)
        return dataclasses.replace(outcome, status=Status.FAILED, reason=unwritten) if unwritten else outcome
    if not (prepared.difference and checked.resembles):
        return dataclasses.replace(outcome, status=Status.FAILED, reason=checked.fault)
    # An integer that is never written is off by half of its range, and a float is NaN.
    may_be_unwritten = error >= _LEAST_UNWRITTEN_ERROR
    region = checked.wrong_region()
    if inexcusable := region or (may_be_unwritten and staged.unwritten(prepared)):
        reason = f"{checked.fault}; {prepared.difference!r} does not explain that {inexcusable}"
        return dataclasses.replace(outcome, status=Status.FAILED, reason=reason)
    return dataclasses.replace(outcome, status=Status.SKIPPED, reason=f"other maths: {prepared.difference}")


def compare_batch(
    staged: StagedBatch,
    expectation: Expectation,
    within: Sequence[float],
    outputs: Sequence[Array],
    bias: bool = True,
    edge: Edge | None = None,
) -> CheckResult:
    """`within` has for each sample the least limit, which a mark may have raised."""
    depth, tolerance = staged.variant.output_depth, expectation.tolerance
    relative = tolerance.relative.get(depth, 0)
    keeps_bits = tolerance.moves and staged.variant.input_depth == depth and outputs[0].dtype.kind == "f"
    first_fault, culprit, matching, largest, resembles = "", None, len(outputs), 0.0, True
    compared: dict[int, tuple[int, bool]] = {}  # a file that is repeated in the batch is compared once
    places: dict[int, tuple[Answer, tuple[int, ...]]] = {}
    leaning = {index for index, least in enumerate(within) if least}
    for index, (got, answer, inputs) in enumerate(zip(outputs, expectation.answers, staged.batch_inputs, strict=True)):
        if not got.size:
            continue
        first, was_right = compared.get(id(answer), (None, False))
        if first is not None and (got is outputs[first] or np.array_equal(got, outputs[first])):
            matching -= not was_right
            if not was_right:
                places[index] = places[first]
            continue
        limit, by_value = limits_of(staged, tolerance, inputs, expectation.choices[index], within[index])
        if depth in ("U16", "I16") and limit >= 2:  # at this depth, float32 itself may be off by a whole number
            leaning.add(index)
        axes = ("value",) if staged.case.formats.reduces else staged.domain.axes.names
        comparison = compare_values.compare(got, answer, limit, relative, axes, _RESEMBLANCE, by_value)
        if keeps_bits and not (comparison.wrong or within[index]):
            comparison = compare_values.compare_bits(got, answer, axes)
        largest = max(largest, comparison.largest)
        compared[id(answer)] = index, not comparison.wrong
        if not comparison.wrong:
            continue
        matching -= 1
        places[index] = answer, comparison.at
        if not first_fault:
            first_fault, culprit = f"{staged.name(index)}, {comparison.text}", (index, answer)
        # The smallest edge inputs are all border.
        resembles &= math.isfinite(comparison.largest) and (edge is not None or 2 * comparison.near >= got.size)
    max_error = largest if math.isfinite(largest) else None
    if first_fault:
        tally = f"{matching}/{len(outputs)} outputs are matching with reference outputs"
        wrong = {index: outputs[index] for index, is_right in compared.values() if not is_right}
        region = functools.partial(_wrong_region, staged, expectation, wrong)
        return CheckResult(
            f"{tally}; {first_fault}",
            max_error,
            resembles,
            region,
            culprit,
            failed_by=(expectation, within),
            wrong=places,
        )
    # Outputs that equal our own answers are rounded as those are. RPP's goldens are often truncated themselves.
    strict = {index: outputs[index] for index, _ in compared.values() if index not in leaning}
    if (
        bias
        and not tolerance.leans
        and strict
        and outputs[0].dtype.kind in "iu"
        and (largest or expectation.oracle == "rpp")
    ):
        checked = _bias(staged, expectation, strict, max_error, edge)
        return dataclasses.replace(checked, failed_by=(expectation, within)) if checked.fault else checked
    return CheckResult(max_error=max_error)


def limits_of(
    staged: StagedBatch, tolerance: Tolerance, inputs: SampleInputs, choices: Choices, within: float
) -> tuple[float, Callable[[Array], Array | float]]:
    """Return a sample's `limit` and `by_value`, as `compare_values.compare` takes them."""
    seen = functools.partial(as_seen, staged.domain, staged.case, depth=staged.variant.input_depth)
    source = strips.lazily(inputs.sample.sources[0], seen)
    known = {**inputs.keywords, **inputs.needs, **choices, "source": source}
    is_float = dtype_of(staged.variant.input_depth).kind == "f"  # an integer's limit is for all of its range
    spread = max(map(staged.domain.values.spread, inputs.sample.sources)) if is_float else 1
    limit = max(spread * tolerance.limit(staged.variant.output_depth, inputs.sample.sources[0].shape, known), within)
    return limit, functools.partial(tolerance.added, params=known)


def _wrong_region(staged: StagedBatch, expectation: Expectation, outputs: dict[int, Array]) -> str:
    for index, got in outputs.items():
        case, params, axes = staged.case, staged.batch_inputs[index].params, staged.domain.axes.names
        moves = case.group == "geometric_augmentations" or case.footprint is not None or "interpolation" in params
        edge = max(params.get("kernel_size", 0) // 2, _EDGE)
        if place := compare_values.wrong_region(got, expectation.answers[index].values, axes, edge, moves):
            return f"{staged.name(index)} is wrong all around {place}"
    return ""


def _bias(
    staged: StagedBatch, expectation: Expectation, outputs: dict[int, Array], max_error: float | None, edge: Edge | None
) -> CheckResult:
    exact = {index: expectation.exact(index) for index in outputs}

    def failure(index: int, fault: str) -> CheckResult:
        return CheckResult(fault, max_error, resembles=True, culprit=(index, exact[index].map(np.rint)))

    axes = staged.domain.axes.names
    has_rows = "channel" in axes and not staged.case.formats.reduces
    # Only in noise do the errors of one column have nothing in common.
    for vector in (None, *_VECTORS) if edge is Edge.SIZES and has_rows else (None,):
        tail = (axes.index("column"), vector) if vector else None
        roundings = {index: compare_values.roundings(got, exact[index], tail) for index, got in outputs.items()}
        if (total := compare_values.total(roundings.values())).biased:
            index = max(roundings, key=lambda index: abs(roundings[index].low - roundings[index].high))
            where = f" in the last width % {vector} columns" if vector else ""
            cause = ", as if truncated" if total.is_truncated else ""
            return failure(
                index,
                f"the values are within the limit but biased{where}{cause}: {total.low} are below the nearest whole "
                f"number to the reference's and {total.high} above it, most of them in {staged.name(index)}",
            )
    for index, got in outputs.items() if edge is Edge.VALUES and has_rows else ():
        is_flat = not any(np.ptp(source) for source in staged.batch_inputs[index].sample.sources)
        if is_flat and (missed := compare_values.missed_end(got, exact[index])):
            return failure(index, f"{staged.name(index)} is within the limit, but {missed}")
    return CheckResult(max_error=max_error)
