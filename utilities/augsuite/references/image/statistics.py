"""Reductions of stored numbers. The result has a value for each channel and, for RGB, a fourth for all together."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augsuite.references import Array
from augsuite.references.strips import strips_of, takes_lazy_arrays


@takes_lazy_arrays
def tensor_sum(src: Array) -> Array:
    return np.asarray(_of_strips(np.sum, src).sum(axis=0))


@takes_lazy_arrays
def tensor_min(src: Array) -> Array:
    return np.asarray(_of_strips(np.min, src).min(axis=0))


@takes_lazy_arrays
def tensor_max(src: Array) -> Array:
    return np.asarray(_of_strips(np.max, src).max(axis=0))


@takes_lazy_arrays
def tensor_mean(src: Array) -> Array:
    return np.asarray(tensor_sum(src) / _of_strips(np.size, src).sum(axis=0))


@takes_lazy_arrays
def tensor_stddev(src: Array, *, mean: Sequence[float] | None = None) -> Array:
    centres = tensor_mean(src) if mean is None else mean
    squares = [
        [np.square(values - at).sum() for values, at in zip(_populations(strip), centres, strict=True)]
        for strip in strips_of(src)
    ]
    return np.asarray(np.sqrt(np.sum(squares, axis=0) / _of_strips(np.size, src).sum(axis=0)))


def _of_strips(reduce: Callable[[Array], Any], src: Array) -> Array:
    """A row of results for each strip."""
    return np.array([[reduce(values) for values in _populations(strip)] for strip in strips_of(src)])


def _populations(src: Array) -> list[Array]:
    return [src] if src.shape[-1] == 1 else [*np.moveaxis(src, -1, 0), src]
