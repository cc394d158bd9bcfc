"""What the judges of random ops share. A check raises `Objection`, and `judge` makes that the verdict."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, ParamSpec

import numpy as np

from augsuite.references import Array, Evidence
from augsuite.references.strips import split

P = ParamSpec("P")

_STANDARD_ERRORS = 5
_FLOAT32_ERROR = 5e-4  # in levels: a few roundings of a number up to 255


class Objection(Exception):
    """What is wrong with a result."""


def judge(check: Callable[P, None]) -> Callable[P, str]:
    """Decorate a function of the evidence, and of any conventions, which keeps its signature."""

    @functools.wraps(check)
    def verdict(*arguments: P.args, **conventions: P.kwargs) -> str:
        try:
            check(*arguments, **conventions)
        except Objection as objection:
            return str(objection)
        return ""

    return verdict


def precision(evidence: Evidence) -> float:
    """How far a right output may be from the exact value."""
    return evidence.rounding + _FLOAT32_ERROR


class Part(NamedTuple):
    """Some rows of one sample."""

    sample: int
    rows: slice


def in_parts(evidence: Evidence) -> Iterator[tuple[Part, Mapping[str, Any], Array, Array]]:
    """Yield the strips of each picture, with its parameters, source and output."""
    for n, (source, params, output) in enumerate(zip(evidence.sources, evidence.params, evidence.outputs, strict=True)):
        for rows in split(len(source), source.size):
            yield Part(n, rows), params, source[rows], output[rows]


def expect(sample: int | Part, got: Array, expected: Array | float, limit: Array | float, why: str) -> None:
    """Every value is within `limit` of `expected`, for the reason `why`."""
    error = np.abs(got - expected)
    right = error <= limit
    if not right.all():
        worst = np.unravel_index(np.where(right, 0, np.nan_to_num(error, nan=np.inf)).argmax(), right.shape)
        value, wanted, allowed = (np.broadcast_to(array, right.shape)[worst] for array in (got, expected, limit))
        number, top = (sample.sample, sample.rows.start) if isinstance(sample, Part) else (sample, 0)
        at = tuple(int(index) + top * (axis == 0) for axis, index in enumerate(worst))
        raise Objection(
            f"sample {number}, at {at}: got {value:.6g}, expected {wanted:.6g}, "
            f"limit {allowed:.3g} ({why}); {right.size - np.count_nonzero(right)} of {right.size} values are wrong"
        )


def expect_between(
    sample: int | Part, got: Array, low: Array | float, high: Array | float, limit: float, why: str
) -> None:
    expect(sample, got, np.clip(got, low, high), limit, why)


class Deviation(NamedTuple):
    errors: float  # how many standard errors it is off
    text: str


def share(what: str, marks: Array, low: float, high: float | None = None, clump: float = 1) -> Deviation:
    """Each of `marks` is set with the chance `low`, or one in low..high, and hangs together with `clump` of them."""
    got = np.count_nonzero(marks) / marks.size
    expected = min(max(got, low), low if high is None else high)
    errors = _errors(got - expected, expected * (1 - expected), marks.size / clump)
    return Deviation(errors, f"{what} is {got:.4f}, expected {expected:.4f}")


def independence(what: str, marks: Sequence[Array]) -> Iterator[Deviation]:
    """A mark says nothing of its neighbours, of the other channels (the last axis), or of the next sample."""
    centred = np.stack([np.moveaxis(sample, -1, 0) for sample in marks]).astype(np.float32, order="C")
    chances = centred.mean(axis=tuple(range(2, centred.ndim)), keepdims=True)
    centred -= chances
    variances = np.broadcast_to(chances * (1 - chances), centred.shape)
    for axis, name in enumerate(("samples", "channels", *("slices", "rows", "columns")[5 - centred.ndim :])):
        if centred.shape[axis] > 1:
            before, after = ((slice(None),) * axis + (part,) for part in (slice(None, -1), slice(1, None)))
            products = centred[before] * centred[after]
            covariance, variance = float(products.mean()), float((variances[before] * variances[after]).mean())
            text = f"the covariance of {what} between neighbouring {name} is {covariance:.4f}, expected 0"
            yield Deviation(_errors(covariance, variance, products.size), text)


def repeats(what: str, marks: Array) -> Deviation:
    """The marks of one large sample, whose last axis is its channels, do not come again at any lag, however long."""
    worst = Deviation(0, "")
    # A generator may run through the pixels, or through one plane after another.
    for order in [marks, np.moveaxis(marks, -1, 0)][: min(marks.shape[-1], 2)]:
        centred = order.ravel() - np.float32(chance := order.mean())
        covariances = np.fft.irfft(np.square(np.abs(np.fft.rfft(centred))))[1 : centred.size // 2] / centred.size
        lag = int(np.abs(covariances).argmax())
        errors = _errors(float(covariances[lag]), (chance * (1 - chance)) ** 2, centred.size)
        text = f"the covariance of {what} at a lag of {lag + 1} values is {covariances[lag]:.4f}, expected 0"
        # Among so many lags, chance alone takes one as far as this root.
        worst = max(worst, Deviation(errors - math.sqrt(2 * math.log(centred.size)) + _STANDARD_ERRORS / 2, text))
    return worst


def normal_tails(what: str, draws: Array, doubt: float) -> Iterator[Deviation]:
    """Standard normal `draws`, each known to within `doubt`, go as far out as they should. Sums of uniforms do not."""
    for bar in (2.5, 3, 3.5):
        chances = (math.erfc((bar + side) / math.sqrt(2)) for side in (doubt, -doubt))
        yield share(f"the share of {what} beyond {bar} standard deviations", np.abs(draws) > bar, *chances)


def expect_distribution(evidence: Evidence, measure: Callable[[int], Iterable[Deviation]]) -> None:
    """`measure(seed)` finds nothing beyond five standard errors.

    A long sweep makes a million findings, so chance alone would fail one. A fault shows with the next seed too.
    """
    if not evidence.wants_statistics:
        return
    seed = evidence.params[0]["seed"]
    worst = max(measure(seed))
    if worst.errors > _STANDARD_ERRORS and max(measure((seed + 1) % 2**64)).errors > _STANDARD_ERRORS:
        raise Objection(f"on a test input, {worst.text}: {worst.errors:.0f} standard errors off")


def _errors(difference: float, variance: float, count: float) -> float:
    """For a mean of terms of at most 1. The addition to the variance is Bernstein's, which holds for rare events."""
    return abs(difference) * math.sqrt(count / (variance + abs(difference) / 3)) if difference else 0.0
