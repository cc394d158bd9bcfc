"""Arrays of any rank. Every function takes and returns stored numbers; `depths` names the input's and output's type."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from augsuite.references import Array
from augsuite.references.strips import LazyArray, lazily, local, only_moves, split, takes_lazy_arrays

_SMALLEST_FLOAT32 = 2.0**-149


@only_moves
def transpose(x: Array, *, perm: Sequence[int]) -> Array:
    return x.transpose(perm)


def reduced_axes(axis_mask: int, rank: int) -> tuple[int, ...]:
    if not 0 < axis_mask < 2**rank:
        raise ValueError(f"axis_mask must be from 1 to {2**rank - 1}, not {axis_mask}")
    return tuple(axis for axis in range(rank) if axis_mask >> axis & 1)


def statistics_shape(shape: Sequence[int], axis_mask: int) -> tuple[int, ...]:
    """With the reduced axes kept, at size 1."""
    axes = reduced_axes(axis_mask, len(shape))
    return tuple(1 if axis in axes else size for axis, size in enumerate(shape))


@takes_lazy_arrays
def normalize(
    x: Array,
    *,
    axis_mask: int,
    mean: float | Array | None = None,
    std_dev: float | Array | None = None,
    scale: float = 1,
    shift: float = 0,
    depths: tuple[str, str],
    signed_bytes: str = "plain",
    sums: str = "pairwise",
) -> Array:
    """The convention `sums` changes the case's limit, and not the exact result."""
    if not x.size:
        return x
    bias = _bias(depths, signed_bytes)
    found = centre_and_gain(x, axis_mask, mean, std_dev, scale, bias)
    statistics = [lazily(each, np.asarray) if isinstance(x, LazyArray) else each for each in found]
    return _scaled(x, *statistics, shift=shift, bias=bias)


def centre_and_gain(
    x: Array, axis_mask: int, mean: float | Array | None, std_dev: float | Array | None, scale: float, bias: int = 0
) -> tuple[Array, Array]:
    """What `normalize` takes off each group of x + bias, and what it multiplies the rest by."""

    def given(statistic: float | Array) -> Array:
        values = np.asarray(statistic, np.float64)
        return values.reshape(statistics_shape(x.shape, axis_mask)) if values.ndim else values

    centre = average(x, axis_mask, lambda values, _: values + bias) if mean is None else given(mean)
    if std_dev is None:
        sigma = np.sqrt(average(x, axis_mask, lambda values, at: (values + bias - at) ** 2, centre))
    else:
        sigma = given(std_dev)
    return centre, np.divide(scale, sigma, out=np.full(sigma.shape, float(std_dev is not None)), where=sigma != 0)


def average(x: Array, axis_mask: int, term: Callable[[Array, Array], Array], centre: Array | float = 0) -> Array:
    """Of `term(x, centre)`, over the reduced axes."""
    axes, longest = reduced_axes(axis_mask, x.ndim), int(np.argmax(x.shape))
    sums = np.zeros(statistics_shape(x.shape, axis_mask))
    for part in split(x.shape[longest], x.size):
        where = (*[slice(None)] * longest, part)
        terms = term(x[where], np.broadcast_to(centre, x.shape)[where])
        sums[... if longest in axes else where] += terms.sum(axes, keepdims=True)
    return sums / (x.size // sums.size)


@local(axis=None)
def _scaled(x: Array, centre: Array, gain: Array, *, shift: float, bias: int) -> Array:
    return np.asarray((x + bias - centre) * gain + shift)


@local(axis=None)
def log(x: Array, *, depths: tuple[str, str], absolute: bool = True, signed_bytes: str = "plain") -> Array:
    x = x + _bias(depths, signed_bytes)
    with np.errstate(all="ignore"):
        return np.asarray(np.log(np.maximum(np.abs(x), _SMALLEST_FLOAT32) if absolute else x))


@local(axis=None)
def log1p(x: Array, *, absolute: bool = True) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.log1p(np.abs(x) if absolute else x))


@only_moves
def concat(x: Array, y: Array, *, axis: int) -> Array:
    return np.concatenate([x, y], axis)


def operator(function: np.ufunc) -> Callable[..., Array]:
    """The reference of a broadcasting operator. Integer results wrap."""

    @local(axis=None)
    def reference(x: Array, y: Array, *, depths: tuple[str, str]) -> Array:
        kind, bits = depths[1][0], int(depths[1][1:])
        if kind == "F":
            with np.errstate(all="ignore"):
                return np.asarray(function(x, y))
        # A product of two U32 can overflow int64, which leaves its low bits right.
        lowest = -(2 ** (bits - 1)) if kind == "I" else 0
        return np.asarray((function(x.astype(np.int64), y.astype(np.int64)) - lowest) % 2**bits + lowest, np.float64)

    return reference


def _bias(depths: tuple[str, str], signed_bytes: str) -> int:
    return 128 if depths[0] == "I8" and signed_bytes == "plus_128" else 0
