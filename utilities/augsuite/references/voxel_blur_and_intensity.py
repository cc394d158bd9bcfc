"""The blur, gamma correction and z-score of volumes: (channels, depth, height, width), in their stored type."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from augsuite.references import Array
from augsuite.references.strips import ALL, by_rows, cached_parts, local, split, takes_lazy_arrays

_PADDINGS = {"replicate": "edge", "reflect": "symmetric", "reflect101": "reflect"}


def gaussian_weights(std_dev: float | Sequence[float]) -> list[Array]:
    """Return the weights along z, y and x."""
    weights = []
    for deviation in np.broadcast_to(std_dev, 3):
        radius = int(4 * deviation + 0.5)
        bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / deviation) ** 2) if radius else np.ones(1)
        weights.append(bell / bell.sum())
    return weights


def padded_positions(extent: int, radius: int, border: str) -> Array:
    """Say what each position reads, from `radius` before an axis to as far behind it: -1 for the constant border."""
    if border == "constant":
        return np.pad(np.arange(extent), radius, constant_values=-1)
    return np.asarray(np.pad(np.arange(extent), radius, _PADDINGS[border]))  # type: ignore[call-overload]


@by_rows(count=lambda x, **_: x.shape[1], axis=lambda **_: 1)
def gaussian_filter(
    x: Array, std_dev: float | Sequence[float], border: str = "replicate", *, rows: slice = ALL
) -> Array:
    start, stop, _ = rows.indices(x.shape[1])
    result = np.empty((len(x), stop - start, *x.shape[2:]))
    if not result.size:
        return result
    weights = gaussian_weights(std_dev)
    planes, *others = (padded_positions(n, len(w) // 2, border) for n, w in zip(x.shape[1:], weights, strict=True))
    planes = planes[start : stop + len(weights[0]) - 1]
    first = planes[planes >= 0].min()
    for source, target in zip(x[:, first : planes.max() + 1], result, strict=True):
        for part in cached_parts(len(target), target[0].size):
            values = _weighted(source, 0, planes[part.start : part.stop + len(weights[0]) - 1] - first, weights[0])
            for axis, positions in enumerate(others, 1):
                values = _weighted(values, axis, positions, weights[axis])
            target[part] = values
    return result


def _weighted(values: Array, axis: int, positions: Array, weights: Array) -> Array:
    padded = values.take(np.maximum(positions, 0), axis).swapaxes(0, axis)
    padded[positions < 0] = 0
    length = len(positions) - len(weights) + 1
    total = np.multiply(padded[:length], weights[0], dtype=np.float64)
    term = np.empty_like(total)
    with np.errstate(invalid="ignore"):
        for tap in range(1, len(weights)):
            total += np.multiply(padded[tap : tap + length], weights[tap], out=term, dtype=np.float64)
    return np.asarray(total.swapaxes(0, axis))


def finite_values(x: Array) -> Iterator[tuple[int, Array]]:
    """Yield each channel's index with its finite values, a strip at a time."""
    for planes in split(x.shape[1], x.size):
        for channel, values in enumerate(x[:, planes]):
            finite = np.isfinite(values)
            yield channel, values.ravel() if finite.all() else values[finite]


def ranges(x: Array) -> tuple[Array, Array]:
    """Return each channel's least and greatest finite value. Both are 0 where it has none."""
    low, high = np.full(len(x), np.inf), np.full(len(x), -np.inf)
    for channel, values in finite_values(x):
        if values.size:
            low[channel], high[channel] = min(low[channel], values.min()), max(high[channel], values.max())
    return np.where(low <= high, low, 0), np.where(low <= high, high, 0)


@takes_lazy_arrays
def gamma_correction(x: Array, gamma: float) -> Array:
    low, high = ranges(x)
    return _curved(x, lows=low, spans=high - low, gamma=gamma)


@local(axis=1)
def _curved(x: Array, *, lows: Array, spans: Array, gamma: float) -> Array:
    result = x.astype(np.float64)
    for values, low, span in zip(result, lows, spans, strict=True):
        if span:
            with np.errstate(invalid="ignore"):
                np.copyto(values, low + span * ((values - low) / span) ** gamma, where=np.isfinite(values))
    return result


def moments(x: Array) -> tuple[Array, Array]:
    """Return the mean and the deviation of each channel's finite values that are not 0."""
    counts, totals, squares = np.zeros((3, len(x)))
    for channel, values in finite_values(x):
        counts[channel] += np.count_nonzero(values)
        totals[channel] += values[values != 0].sum(dtype=np.float64)
    means = totals / np.maximum(counts, 1)
    for channel, values in finite_values(x):
        squares[channel] += np.square(values[values != 0].astype(np.float64) - means[channel]).sum()
    return means, np.sqrt(squares / np.maximum(counts, 1))


@takes_lazy_arrays
def z_score(x: Array) -> Array:
    means, deviations = moments(x)
    return _standardized(x, means=means, deviations=deviations)


@local(axis=1)
def _standardized(x: Array, *, means: Array, deviations: Array) -> Array:
    result = x.astype(np.float64)
    for values, mean, deviation in zip(result, means, deviations, strict=True):
        np.copyto(values, (values - mean) / (deviation or 1), where=values != 0)
    return result
