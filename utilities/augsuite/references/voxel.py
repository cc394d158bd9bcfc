"""Volumes, as (channels, depth, height, width) and in their stored type: a scan is too large to widen all at once."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from augsuite.references import Array, Evidence, judging
from augsuite.references.strips import local

_FLOAT32_ERROR = 2.0**-21  # relative: a few roundings
_FARTHEST_DRAW = 8  # standard deviations; one draw in 10^15 is farther
_STANDARD_ERRORS = 5
_FEWEST_FOR_MOMENTS = 1000  # values, for a measured deviation to be normally distributed
_TEST_SIZE, _LARGE_SIZE = (6, 24, 37), (32, 128, 128)


@local(axis=1)
def fused_multiply_add_scalar(x: Array, mul: float, add: float) -> Array:
    product = multiply_scalar(x, mul)
    product += add
    return product


@local(axis=1)
def add_scalar(x: Array, add: float) -> Array:
    return np.asarray(np.add(x, add, dtype=np.float64))


@local(axis=1)
def subtract_scalar(x: Array, subtract: float) -> Array:
    return np.asarray(np.subtract(x, subtract, dtype=np.float64))


@local(axis=1)
def multiply_scalar(x: Array, mul: float) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.multiply(x, mul, dtype=np.float64))


def flip_voxel(x: Array, horizontal: int, vertical: int, depth: int) -> Array:
    return np.flip(x, tuple(axis for axis, flag in ((3, horizontal), (2, vertical), (1, depth)) if flag))


def slice_voxel(
    x: Array, anchor: Sequence[int], shape: Sequence[int], fill_value: float, enable_padding: bool
) -> Array:
    windows = zip(anchor, shape, x.shape[1:], strict=True)
    wanted = [np.arange(start, start + size if enable_padding else min(start + size, n)) for start, size, n in windows]
    inside = [(indices >= 0) & (indices < side) for indices, side in zip(wanted, x.shape[1:], strict=True)]
    part = x[(slice(None), *np.ix_(*(indices[mask] for indices, mask in zip(wanted, inside, strict=True))))]
    if not enable_padding:
        if not part.size:
            raise ValueError(f"the window of {shape} at {anchor} holds none of its {x.shape[1:]} voxels")
        return part
    result = np.full((len(x), *shape), fill_value, x.dtype)
    result[(slice(None), *np.ix_(*inside))] = part
    return result


@judging.judge
def gaussian_noise_voxel(evidence: Evidence) -> None:
    for index, (x, y, params) in enumerate(zip(evidence.sources, evidence.outputs, evidence.params, strict=True)):
        for channel in range(len(x)):
            _expect_noise(index, channel, x[channel], y[channel], params)

    like = evidence.sources[0]
    shape = (len(like), *_TEST_SIZE)
    ramp = np.resize(np.arange(251.0), shape)
    # 255 times this mean ends in .7, which tells rounding from truncation.
    (shifted,) = evidence.run([ramp], mean=0.14, std_dev=0)
    judging.expect_between(0, shifted, *_bounds(ramp.astype(like.dtype), 0.14, 0), 0, "std_dev 0 adds just the mean")
    flat = [np.full(shape, 128.0)] * max(2, min(len(evidence.params), 8))
    judging.expect_distribution(evidence, lambda seed: _measure(evidence, flat, seed))


def _bounds(x: Array, mean: float, reach: float) -> tuple[Array, Array]:
    """Of the values that a noise within `reach` of `mean` can make of `x`."""
    wide = x.astype(np.float64)
    if x.dtype == np.uint8:
        slack = 255 * (reach + _FLOAT32_ERROR * (1 + abs(mean)))
        return np.rint(wide + 255 * mean - slack).clip(0, 255), np.rint(wide + 255 * mean + slack).clip(0, 255)
    slack = reach + _FLOAT32_ERROR * abs(mean)
    ends = wide * (1 - _FLOAT32_ERROR), wide * (1 + _FLOAT32_ERROR)
    return np.minimum(*ends) + (mean - slack), np.maximum(*ends) + (mean + slack)


def _expect_noise(sample: int, channel: int, x: Array, y: Array, params: Mapping[str, Any]) -> None:
    """On the very output: no value is out of the noise's reach, and in F32 its mean and deviation are right."""
    mean, deviation = params["mean"], params["std_dev"]
    reach, is_bytes = _FARTHEST_DRAW * deviation, x.dtype == np.uint8
    lows, highs = (end.astype(np.uint8) for end in _bounds(np.arange(256, dtype=np.uint8), mean, reach))
    count, total, squares = 0, 0.0, 0.0
    for z, (before, after) in enumerate(zip(x, y, strict=True)):
        if is_bytes:
            plainly_right = ((lows.take(before) <= after) & (after <= highs.take(before))).all()
        else:
            with np.errstate(invalid="ignore"):
                noise = np.subtract(after, before, dtype=np.float64) - mean
            plainly_right = np.abs(noise).max() <= reach
            noise = noise[np.abs(before) < deviation * 2**16]  # beyond that, float32 is too coarse to hold the noise
            count, total, squares = count + noise.size, total + noise.sum(), squares + np.square(noise).sum()
        if not plainly_right:
            low, high = _bounds(before, mean, reach)
            wrong = ~(((low <= after) & (after <= high)) | (np.isnan(before) & np.isnan(after)))
            for row, column in np.argwhere(wrong)[:1]:
                raise judging.Objection(
                    f"sample {sample}, channel {channel}, plane {z}, row {row}, column {column}: got "
                    f"{after[row, column]:.8g}, expected {low[row, column]:.8g} to {high[row, column]:.8g}"
                )
    if count >= _FEWEST_FOR_MOMENTS and deviation > abs(mean) * 2**-16:
        moments = ("mean", mean + total / count, mean, 1), ("deviation", math.sqrt(squares / count), deviation, 2)
        for name, got, expected, weight in moments:
            if abs(got - expected) > _STANDARD_ERRORS * deviation / math.sqrt(weight * count) + deviation * 2**-16:
                raise judging.Objection(
                    f"sample {sample}, channel {channel}: the noise's {name} is {got:.6g}, expected {expected:.6g}"
                )


def _measure(evidence: Evidence, flat: Sequence[Array], seed: int) -> Iterator[judging.Deviation]:
    """The shape of the distribution, which also shows in U8, and the independence of the draws."""
    level, is_bytes = flat[0].flat[0], evidence.sources[0].dtype == np.uint8
    for index, y in enumerate(evidence.run(flat, seed=seed)):
        mean, deviation = (evidence.params[index % len(evidence.params)][name] for name in ("mean", "std_dev"))
        for step in (-2.5, -1, 0, 1, 2.5) if deviation else ():
            bar = level + (mean + step * deviation) * (255 if is_bytes else 1)
            bar = min(max(math.floor(bar), 0), 254) + 0.5 if is_bytes else bar
            noise, slack = (bar - level) / (255 if is_bytes else 1), _FLOAT32_ERROR * (level + abs(mean))
            chances = [math.erfc((noise + side - mean) / deviation / math.sqrt(2)) / 2 for side in (slack, -slack)]
            for channel, values in enumerate(y):
                what = f"the share of channel {channel} of sample {index} that is above {bar:.5g}"
                yield judging.share(what, values > bar, *chances)
    draws = evidence.run(flat, seed=seed, mean=0, std_dev=0.1)
    yield from judging.independence("the noise's sign", [np.moveaxis(y > level, 0, -1) for y in draws])
    if evidence.wants_many_draws:
        spread, unit = 24, 255 if is_bytes else 1
        volume = np.broadcast_to(level, (len(flat[0]), *_LARGE_SIZE))
        (y,) = evidence.run([volume], seed=seed, mean=0, std_dev=spread / unit)
        yield from judging.normal_tails("the noise", (y - level) / spread, (0.5 * is_bytes + 1e-3) / spread)
        yield judging.repeats("the noise's sign", np.moveaxis(y > level, 0, -1))
