"""One result against its answer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from augsuite.references import Answer, Array


def poison(expected: Array, dtype: np.dtype[np.generic]) -> Array:
    """What an output holds before the call. No fixed integer would do: somewhere it is the right answer."""
    if dtype.kind == "f":
        return np.broadcast_to(np.array(np.nan, dtype), expected.shape)
    return np.asarray(expected ^ np.array(1 << (8 * dtype.itemsize - 1)).astype(dtype))


def errors(got: Array, answer: Answer) -> Array:
    """How far each value is from the nearest right one. NaN is infinitely far."""
    wide = np.int16 if got.dtype.itemsize == 1 else np.float64
    error: Array = np.abs(np.subtract(got, answer.values, dtype=wide, order="C"))
    if answer.ties:
        at, flat = answer.ties.at, error.reshape(-1)
        tied = got[np.unravel_index(at, got.shape)]
        flat[at] = np.minimum(flat[at], np.abs(np.subtract(tied, answer.ties.options, dtype=wide)).min(axis=0))
    if got.dtype.kind == "f":
        error[np.isnan(error)] = np.inf
    return error


def describe(got: Array, answer: Answer, error: Array, limit: float, axes: Sequence[str]) -> str:
    """Where the worst value is, and how many are wrong."""
    worst = np.unravel_index(error.argmax(), error.shape)
    place = ", ".join(f"{axis} {index}" for axis, index in zip(axes, worst, strict=False))
    wrong = error > limit
    count = int(np.count_nonzero(wrong))
    text = (
        f"{place}: got {got[worst]:.8g}, expected {answer.values[worst]:.8g}, limit {limit:.3g}; "
        f"{count} of {error.size} values are wrong"
    )
    unwritten = np.array_equal(got[wrong], poison(answer.values, got.dtype)[wrong], equal_nan=True)
    return f"{text}, and look never written" if unwritten else text
