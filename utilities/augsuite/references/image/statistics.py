"""Reductions of stored numbers. The result has a value for each channel and, for RGB, a fourth for all together."""

from collections.abc import Sequence

import numpy as np

from augsuite.references import Array


def tensor_sum(src: Array) -> Array:
    return np.array([values.sum() for values in _populations(src)])


def tensor_min(src: Array) -> Array:
    return np.array([values.min() for values in _populations(src)])


def tensor_max(src: Array) -> Array:
    return np.array([values.max() for values in _populations(src)])


def tensor_mean(src: Array) -> Array:
    return np.array([values.mean() for values in _populations(src)])


def tensor_stddev(src: Array, *, mean: Sequence[float] | None = None) -> Array:
    centres = tensor_mean(src) if mean is None else mean
    return np.sqrt([np.square(values - at).mean() for values, at in zip(_populations(src), centres, strict=True)])


def _populations(src: Array) -> list[Array]:
    return [src] if src.shape[-1] == 1 else [*np.moveaxis(src, -1, 0), src]
