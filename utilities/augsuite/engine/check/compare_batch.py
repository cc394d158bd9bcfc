"""A batch of outputs against its answers: every value within its limit, and no bias inside that limit."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from augsuite.engine.check import compare_values, wrong_regions
from augsuite.engine.check.kernel_call import Trial
from augsuite.engine.expected.oracles import Expectation
from augsuite.engine.outcomes import Outcome
from augsuite.implementations import Bound, Implementation
from augsuite.references import Answer, Array
from augsuite.results import Status

# A peer with other maths must still be doing the same job: half its values lie within this share of the range.
_RESEMBLANCE = 0.02
_EDGE = 4  # values, within which another border rule may give anything
_LEAST_UNWRITTEN_ERROR = 64


@dataclass(frozen=True)
class Finding:
    fault: str = ""  # empty if all is well
    max_error: float | None = None
    resembles: bool = False  # only its values are off, and not by much
    wrong_region: Callable[[], str] = str  # says where, if not only the edge is far off; slow, so asked only at need
    culprit: tuple[int, Array | Answer] | None = None  # the first wrong sample, and what it should have been


Check: TypeAlias = Callable[[Sequence[Array]], Finding]
Checks: TypeAlias = Callable[[Implementation], Check]


def judged(outcome: Outcome, finding: Finding, bound: Bound, trial: Trial) -> Outcome:
    """A fault fails the outcome, unless a difference that the implementation has declared explains it.

    To find that out, the implementation may be called again.
    """
    outcome = dataclasses.replace(outcome, max_error=finding.max_error)
    if not finding.fault:
        return outcome
    error = math.inf if finding.max_error is None else finding.max_error
    if not (bound.difference and finding.resembles and error <= bound.reach):
        return dataclasses.replace(outcome, status=Status.FAILED, reason=finding.fault)
    # An integer that is never written is off by half of its range, and a float is NaN.
    may_be_unwritten = error >= _LEAST_UNWRITTEN_ERROR
    region = finding.wrong_region() if bound.reach == math.inf else ""  # a stated reach holds for every value
    if inexcusable := region or (may_be_unwritten and trial.unwritten(bound)):
        reason = f"{finding.fault}; {bound.difference!r} does not explain that {inexcusable}"
        return dataclasses.replace(outcome, status=Status.FAILED, reason=reason)
    return dataclasses.replace(outcome, status=Status.SKIPPED, reason=f"other maths: {bound.difference}")


def mark(trial: Trial, expectation: Expectation, outputs: Sequence[Array], bias: bool = True) -> Finding:
    depth, tolerance = trial.variant.output_depth, expectation.tolerance
    relative = tolerance.relative.get(depth, 0)
    first_fault, culprit, matching, largest, resembles = "", None, len(outputs), 0.0, True
    compared: dict[int, tuple[int, bool]] = {}  # a file that is repeated in the batch is compared once
    for index, (got, answer, question) in enumerate(zip(outputs, expectation.answers, trial.questions, strict=True)):
        if (earlier := compared.get(id(answer))) and compare_values.equal(got, outputs[earlier[0]]):
            matching -= not earlier[1]
            continue
        known = {**question.params, **question.needs}
        limit = tolerance.limit(depth, question.specimen.sources[0].shape, known)
        by_value = functools.partial(tolerance.added, params=known)
        axes = ("value",) if trial.case.reduces else trial.domain.axes
        survey = compare_values.survey(got, answer, limit, relative, axes, _RESEMBLANCE, by_value)
        largest = max(largest, survey.largest)
        compared[id(answer)] = index, not survey.wrong
        if not survey.wrong:
            continue
        matching -= 1
        if not first_fault:
            first_fault, culprit = f"{trial.name(index)}, {survey.text}", (index, answer)
        resembles &= math.isfinite(survey.largest) and 2 * survey.near >= got.size
    max_error = largest if math.isfinite(largest) else None
    if first_fault:
        tally = f"{matching}/{len(outputs)} outputs are matching with reference outputs"
        wrong = {index: outputs[index] for index, is_right in compared.values() if not is_right}
        region = functools.partial(_wrong_region, trial, expectation, wrong)
        return Finding(f"{tally}; {first_fault}", max_error, resembles, region, culprit)
    # Outputs that equal our own answers are rounded as those are. RPP's goldens are often truncated themselves.
    if bias and outputs[0].dtype.kind in "iu" and (largest or expectation.oracle == "rpp"):
        return _bias(trial, expectation, {index: outputs[index] for index, _ in compared.values()}, max_error)
    return Finding(max_error=max_error)


def _wrong_region(trial: Trial, expectation: Expectation, outputs: dict[int, Array]) -> str:
    for index, got in outputs.items():
        params, axes = trial.questions[index].params, trial.domain.axes
        moves = (
            trial.case.group == "geometric_augmentations"
            or trial.case.footprint is not None
            or "interpolation" in params
        )
        edge = max(params.get("kernel_size", 0) // 2, _EDGE)
        if place := wrong_regions.wrong_region(got, expectation.answers[index].values, axes, edge, moves):
            return f"{trial.name(index)} is wrong all around {place}"
    return ""


def _bias(trial: Trial, expectation: Expectation, outputs: dict[int, Array], max_error: float | None) -> Finding:
    exact = {index: expectation.exact(trial.questions[index]) for index in outputs}
    roundings = {index: compare_values.roundings(got, exact[index]) for index, got in outputs.items()}
    total = compare_values.total(roundings.values())
    if not total.biased:
        return Finding(max_error=max_error)
    index = max(roundings, key=lambda index: abs(roundings[index].low - roundings[index].high))
    cause = ", as if truncated" if total.low > total.high else ""
    fault = (
        f"the values are within the limit but biased{cause}: {total.low} are below the nearest whole number to the "
        f"reference's and {total.high} above it, most of them in {trial.name(index)}"
    )
    return Finding(fault, max_error, resembles=True, culprit=(index, exact[index].map(np.rint)))
