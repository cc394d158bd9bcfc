"""The judges pass the ops as NumPy's own generator draws them, and fail wrong distributions and wrong values."""

import functools
import math

import numpy as np
import pytest

from augsuite.cases import PerSample, SampleInfo
from augsuite.cases.image.random import CASES
from augsuite.references import Evidence


def jitter(src, rng, kernel_size, draw=None, edge=lambda at, size: np.clip(at, 0, size - 1)):
    reach, (height, width, _) = kernel_size // 2, src.shape
    dy, dx = (draw or rng.integers)(-reach, reach + 1, (2, height, width))
    return src[edge(np.arange(height)[:, None] + dy, height), edge(np.arange(width) + dx, width)]


def salt_and_pepper(src, rng, noise_probability, salt_probability, salt_value, pepper_value, channels=1):
    hit, salty = rng.random((2, *src.shape[:2], channels))
    return np.where(hit < noise_probability, 255 * np.where(salty < salt_probability, salt_value, pepper_value), src)


def gaussian(src, rng, mean, std_dev, draw=None, scale=lambda src: 255):
    return src + scale(src) * (mean + std_dev * (draw or rng.standard_normal)(src.shape))


def shot(src, rng, shot_noise_factor, draw=None):
    return shot_noise_factor * (draw or rng.poisson)(src / shot_noise_factor) if shot_noise_factor else src


def rain(src, rng, rain_percentage, rain_width, rain_height, slant_angle, alpha):
    height, width, _ = src.shape
    drops = int(0.004 * rain_percentage * width * height)
    k, j = np.arange(rain_height)[:, None, None], np.arange(rain_width)[:, None]
    x = np.floor(rng.integers(width, size=drops) + k * math.sin(math.radians(slant_angle))).astype(int) + j
    y = np.broadcast_to(rng.integers(height, size=drops) + k, x.shape)
    inside, layer = (y < height) & (x >= 0) & (x < width), np.zeros((height, width, 1))
    layer[y[inside], x[inside]] = 200
    return src + alpha * (layer - src)


def waves(src, rng, length):
    """A smooth field with a deviation of 1."""
    y, x, _ = np.indices(src.shape, sparse=True)
    draws = zip(*rng.normal(0, 4 / length, (2, 12)), rng.uniform(0, 2 * np.pi, 12), strict=True)
    return sum(np.sin(u * x + v * y + phase) for u, v, phase in draws) / math.sqrt(6)


def fog(src, rng, intensity_factor, gray_factor, length=None):
    opacity, level = (np.tanh(waves(src, rng, length or max(src.shape))) for _ in range(2))
    if src.shape[-1] == 3:
        src = src + gray_factor * ((src * (0.299, 0.587, 0.114)).sum(axis=-1, keepdims=True) - src)
    return src + np.minimum(0.675 + 0.175 * opacity + intensity_factor, 1) * (222.5 + 32.5 * level - src)


def spatter(src, rng, spatter_color, length=60, threshold=0.32, least=0.75):
    depth = waves(src, rng, length) - threshold
    colour = np.array(spatter_color) if src.shape[-1] == 3 else np.mean(spatter_color)
    return src + np.where(depth > 0, np.minimum(least + depth, 1), 0) * (colour - src)


OPS = (jitter, salt_and_pepper, gaussian, shot, fog, rain, spatter)
_BY_NAME = {each.params.get("noise_type", case.name): (case, each) for case in CASES for each in case.subvariants}
ROWS = {op: _BY_NAME[op.__name__] for op in OPS}


def verdict(op, change=None, store=np.rint, channels=3, trial=None, rng_of=np.random.default_rng, **conventions):
    """`change(rng, params)` gives arguments of `op` to replace. A `trial` draws its parameters as a sweep does."""
    case, subvariant = ROWS[op]
    rng = np.random.default_rng(trial or 0)
    sizes = [(40, 57), (33, 20), (64, 64)] if trial is None else [(1, 1), (3, 17)]
    sources = [rng.integers(0, 256, (*size, channels)).astype(float) for size in sizes]
    samples = [SampleInfo(n, source.shape) for n, source in enumerate(sources)]
    row = {**case.params, **subvariant.params}
    params = [{k: v.value(sample) if isinstance(v, PerSample) else v for k, v in row.items()} for sample in samples]
    if trial is not None:
        for own, sample in zip(params, samples, strict=True):
            own |= {name: draw.value(rng, sample) for name, draw in {**case.fuzz, **subvariant.fuzz}.items()}

    def one(place, sample, seed, noise_type=None, rpp_compat=None, **arguments):
        rng = rng_of([seed, place])
        return store(np.clip(op(sample, rng, **arguments | (change(rng, arguments) if change else {})), 0, 255))

    def run(batch, **changes):
        return [one(n, sample, **params[n % len(params)] | changes) for n, sample in enumerate(batch)]

    return case.judge(Evidence(sources, params, run(sources), 0 if store is np.asarray else 0.5, run), **conventions)


every_op = functools.partial(pytest.mark.parametrize, "op", ids=lambda op: op.__name__)


@every_op(OPS)
def test_another_generator_passes(op):
    assert verdict(op) == verdict(op, store=np.asarray, channels=1) == ""
    for trial in range(1, 9):
        assert verdict(op, trial=trial, channels=3 if trial % 2 else 1) == ""


def scaled(name, factor):
    return lambda rng, params: {name: params[name] * factor}


def fixed(**arguments):
    return lambda rng, params: arguments


def drawn(draw):
    return lambda rng, params: {"draw": functools.partial(draw, rng)}


@pytest.mark.parametrize(
    ("op", "change", "words"),
    [
        (jitter, drawn(lambda rng, low, high, size: rng.integers(low, high - 1, size)), "share of d"),
        (jitter, drawn(lambda rng, low, high, size: rng.integers(low, high + 1, size)), "window"),
        (jitter, drawn(lambda rng, low, high, size: [rng.integers(low, high, size[1:])] * 2), "covariance"),
        (jitter, fixed(edge=lambda at, size: size - 1 - abs(size - 1 - abs(at))), "on an edge"),
        (salt_and_pepper, scaled("noise_probability", 1.2), "share of"),
        (salt_and_pepper, lambda rng, params: {"salt_probability": 1 - params["salt_probability"]}, "share of"),
        (salt_and_pepper, fixed(channels=3), "untouched, salt or pepper"),
        (gaussian, scaled("std_dev", 1.05), "share of grey"),
        (gaussian, fixed(mean=0), "from the draw"),
        (gaussian, fixed(scale=lambda src: 255 * (src > 0)), "from the draw"),
        (gaussian, drawn(lambda rng, shape: rng.uniform(-(3**0.5), 3**0.5, shape)), "share of grey"),
        (gaussian, drawn(lambda rng, shape: rng.standard_normal((*shape[:2], 1))), "neighbouring channels"),
        (gaussian, drawn(lambda rng, shape: rng.standard_normal(shape[1:])), "standard errors"),
        (shot, drawn(lambda rng, rate: np.rint(rng.normal(rate, np.sqrt(rate)))), "share of level"),
        (shot, drawn(lambda rng, rate: np.minimum(rng.poisson(rate), 100)), "furthest"),
        (shot, fixed(shot_noise_factor=80), "sample 1"),
        (rain, scaled("rain_percentage", 1.4), "wet share"),
        (rain, scaled("slant_angle", -1), "wrong slant"),
        (rain, lambda rng, params: {"rain_width": 1}, "too narrow"),
        (rain, fixed(rain_height=1), "too short"),
        (fog, scaled("intensity_factor", 0.5), "opacity"),
        (fog, fixed(gray_factor=0.3), "sample 1"),
        (fog, fixed(length=2), "no smooth cloud"),
        (spatter, fixed(threshold=-0.5), "covered share"),
        (spatter, fixed(length=8), "a blob starts"),
        (spatter, fixed(least=0.5), "opacity"),
        (spatter, lambda rng, params: {"spatter_color": params["spatter_color"][::-1]}, "from the mask"),
    ],
)
def test_a_wrong_op_fails(op, change, words):
    assert words in verdict(op, change)


@pytest.mark.parametrize("trial", [None, 1, 2])
def test_the_two_scales_of_gaussian_noise_are_told_apart(trial):
    by_root = fixed(scale=lambda src: np.sqrt(255 * src))
    assert verdict(gaussian, by_root, trial=trial, noise_scale="root") == ""
    assert verdict(gaussian, by_root, trial=trial)
    assert verdict(gaussian, trial=trial, noise_scale="root")


@every_op(OPS)
def test_samples_that_share_their_draws_fail(op):
    assert "samples" in verdict(op, rng_of=lambda key: np.random.default_rng(key[0]))


@every_op(OPS)
def test_a_wrong_last_value_and_swapped_channels_fail(op):
    def spoiled(values):
        values[-1, -1, -1] += 5 if values[-1, -1, -1] < 128 else -5
        return np.rint(values)

    assert "1 of" in verdict(op, store=spoiled)
    assert verdict(op, store=lambda values: np.rint(values[..., ::-1]))


# Jitter only moves values, and a truncated fog is the right fog of a slightly darker cloud.
@every_op([op for op in OPS if op not in (jitter, fog)])
def test_truncation_fails(op):
    assert verdict(op, store=np.floor)
