"""One result against its answer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from augsuite.references import Answer, Array

# Nearer to a half than this, either neighbour is an honest rounding of a float32 or fixed-point result.
_NEAR_A_TIE = 0.1
# Truncation gets all the values wrong that it could. Arithmetic that is merely coarse errs far less, and both ways.
_BIASED_SHARE = 0.25
_STANDARD_ERRORS = 5
_WHOLE = 1e-6  # a reference is this near to a whole number only where it means one


class Roundings(NamedTuple):
    """Counts among the values of which it is plain how they round."""

    low: int
    high: int
    should_rise: int
    should_fall: int

    @property
    def biased(self) -> bool:
        excess = abs(self.low - self.high)
        exposed = self.should_rise if self.low > self.high else self.should_fall
        return excess > max(_STANDARD_ERRORS * math.sqrt(self.low + self.high), _BIASED_SHARE * exposed)


def poison(expected: Array, dtype: np.dtype[Any]) -> Array:
    """What an output holds before the call. No fixed integer would do: somewhere it is the right answer."""
    if dtype.kind != "f":
        return np.asarray(expected ^ np.array(1 << (8 * dtype.itemsize - 1)).astype(dtype))
    nan = np.array(np.nan, dtype)
    undefined = np.isnan(expected)
    return np.where(undefined, dtype.type(0), nan) if undefined.any() else np.broadcast_to(nan, expected.shape)


def errors(got: Array, answer: Answer) -> Array:
    """How far each value is from the nearest right one. A NaN that is not expected is infinitely far."""
    error = _distances(got, answer.values)
    if answer.ties:
        at, flat = answer.ties.at, error.reshape(-1)
        tied = got[np.unravel_index(at, got.shape)]
        if answer.ties.span:
            nearest = np.where(np.isnan(tied), np.inf, _distances(tied, np.clip(tied, *answer.ties.options)))
        else:
            nearest = _distances(tied, answer.ties.options).min(axis=0)
        flat[at] = np.minimum(flat[at], nearest)
    return error


def _distances(got: Array, expected: Array) -> Array:
    wide = np.int16 if got.dtype.itemsize == 1 else np.float64
    with np.errstate(invalid="ignore"):
        error: Array = np.abs(np.subtract(got, expected, dtype=wide, order="C"))
    if got.dtype.kind == "f" and (odd := np.isnan(error)).any():
        ours, theirs = (side[odd] for side in np.broadcast_arrays(expected, got))
        error[odd] = np.where((ours == theirs) | (np.isnan(ours) & np.isnan(theirs)), 0, np.inf)
    return error


def sizes(values: Array) -> Array:
    """What a relative tolerance is taken of."""
    size: Array = np.abs(values, dtype=np.float64)
    size[~np.isfinite(size)] = 0
    return size


def largest_error_within(got: Array, expected: Array, limit: float, relative: float) -> float | None:
    """None if it is not within. Plane by plane, since the temporaries of a whole volume are slow and take gigabytes."""
    largest = 0.0
    for plane in np.ndindex(got.shape[:-2]):
        if np.array_equal(got[plane], expected[plane]):
            continue
        error = errors(got[plane], Answer(expected[plane]))
        if (error > limit + relative * sizes(expected[plane])).any():
            return None
        largest = max(largest, float(error.max()))
    return largest


def roundings(got: Array, exact: Answer) -> Roundings:
    """How integers stand to the unrounded reference."""
    limits = np.iinfo(got.dtype)
    values = np.clip(exact.values.astype(np.float64, copy=False), limits.min, limits.max)
    nearest = np.rint(values)
    lift = nearest - values
    plain = np.abs(lift) < 0.5 - _NEAR_A_TIE
    if exact.ties:
        plain[np.unravel_index(exact.ties.at, plain.shape)] = False
    counted = got < nearest, got > nearest, lift > _WHOLE, lift < -_WHOLE
    return Roundings(*(int(np.count_nonzero(mask & plain)) for mask in counted))


def describe(got: Array, answer: Answer, error: Array, limit: float | Array, axes: Sequence[str]) -> str:
    """Where the worst value is, and how many are wrong."""
    limits = np.broadcast_to(limit, error.shape)
    worst = np.unravel_index((error - limits).argmax(), error.shape)
    place = ", ".join(f"{axis} {index}" for axis, index in zip(axes, worst, strict=False))
    wrong = error > limits
    count = int(np.count_nonzero(wrong))
    digits = "d" if got.dtype.kind in "iu" else ".8g"
    text = (
        f"{place}: got {got[worst]:{digits}}, expected {answer.values[worst]:{digits}}, limit {limits[worst]:.3g}; "
        f"{count} of {error.size} values are wrong"
    )
    unwritten = np.array_equal(got[wrong], poison(answer.values, got.dtype)[wrong], equal_nan=True)
    return f"{text}, and look never written" if unwritten else text
