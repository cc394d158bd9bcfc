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
) -> Array:
    def average(term: Callable[[Array, Array], Array], centre: Array) -> Array:
        """Of `term(x, centre)`, over the reduced axes."""
        axes, longest = reduced_axes(axis_mask, x.ndim), int(np.argmax(x.shape))
        sums = np.zeros(statistics_shape(x.shape, axis_mask))
        for part in split(x.shape[longest], x.size):
            where = (*[slice(None)] * longest, part)
            terms = term(_meant(x[where], depths), np.broadcast_to(centre, x.shape)[where])
            sums[... if longest in axes else where] += terms.sum(axes, keepdims=True)
        return sums / (x.size // sums.size)

    def given(statistic: float | Array) -> Array:
        values = np.asarray(statistic, np.float64)
        return values.reshape(statistics_shape(x.shape, axis_mask)) if values.ndim else values

    if not x.size:
        return x
    centre = average(lambda values, _: values, np.zeros(())) if mean is None else given(mean)
    sigma = np.sqrt(average(lambda values, at: (values - at) ** 2, centre)) if std_dev is None else given(std_dev)
    gain = np.divide(scale, sigma, out=np.full(sigma.shape, 0.0 if std_dev is None else 1.0), where=sigma != 0)
    statistics = [lazily(each, np.asarray) if isinstance(x, LazyArray) else each for each in (centre, gain)]
    return _scaled(x, *statistics, shift=shift, depths=depths)


@local(axis=None)
def _scaled(x: Array, centre: Array, gain: Array, *, shift: float, depths: tuple[str, str]) -> Array:
    return np.asarray((_meant(x, depths) - centre) * gain + shift)


@local(axis=None)
def log(x: Array, *, depths: tuple[str, str]) -> Array:
    return np.asarray(np.log(np.maximum(np.abs(_meant(x, depths)), _SMALLEST_FLOAT32)))


@local(axis=None)
def log1p(x: Array) -> Array:
    return np.asarray(np.log1p(np.abs(x)))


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


def _meant(x: Array, depths: tuple[str, str]) -> Array:
    return x + 128 if depths[0] == "I8" else x
