"""The generator's distributions, and that one seed gives the same bits on the host and the interpreter."""

import math
from statistics import NormalDist

import numpy as np
import pytest

import augprim as ap
import seeded_calls
from augprim.compiler import interpreter
from augprim.compiler.expr import leaves, random_numbers
from augprim.compiler.expr.primitives import FLOAT, INT
from random_ops import VARIANTS

WORD, RATE = leaves.parameter(0, INT), leaves.parameter(1, FLOAT)
# Evenly spread draws show a sampler's distribution without the noise of a sample.
EVEN = ((np.arange(2**17) << 15) + 2**14).astype(np.uint32).view(np.int32)
ENDS = np.array([0, -1], np.int32)
RAIN = {"rain_percentage": 1, "rain_width": 1, "rain_height": 6, "slant_angle": 0, "alpha": 1, "seed": 0}


def value_of(root, *parameters):
    return interpreter.evaluate([root], lambda leaf: parameters[leaf.value])[0]


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_the_host_gives_the_interpreter_s_bits(variant):
    seeded_calls.check(variant, lambda op, sources, parameters, out: op(*sources, **parameters, out=out))


def test_uniform_is_never_0_or_1():
    assert value_of(random_numbers.uniform(WORD), ENDS).tolist() == [2.0**-24, 1 - 2.0**-24]


def test_chances_of_0_and_1_are_certain():
    assert value_of(random_numbers.happens(WORD, 1.0), ENDS).all()
    assert not value_of(random_numbers.happens(WORD, 0.0), ENDS).any()


def test_normal():
    reached = np.array([NormalDist().cdf(z) for z in value_of(random_numbers.normal(WORD), EVEN[::16]).tolist()])
    assert np.abs(reached - EVEN[::16].view(np.uint32) / 2**32).max() < 1e-4
    np.testing.assert_allclose(value_of(random_numbers.normal(WORD), ENDS), [-5.295, 5.295], atol=0.01)


@pytest.mark.parametrize("rate", [1e-9, 1e-3, 0.3, 1.25, 3.999, 4, 5.5, 12, 200, 25_500])
def test_poisson(rate):
    counts = np.bincount(value_of(random_numbers.poisson(WORD, RATE), EVEN, rate).astype(int))
    chances = [math.exp(k * math.log(rate) - rate - math.lgamma(k + 1)) for k in range(len(counts))]
    assert np.abs(np.cumsum(counts / len(EVEN) - chances)).max() < 4e-4


def test_poisson_at_its_extremes():
    huge = value_of(random_numbers.poisson(WORD, RATE), EVEN, 1e10).astype(float)
    assert abs(huge.mean() - 1e10) < 1e3 and huge.std() == pytest.approx(1e5, rel=1e-3)
    for rate in (0, -3, np.nan):
        assert not value_of(random_numbers.poisson(WORD, RATE), ENDS, rate).any()
    assert value_of(random_numbers.poisson(WORD, RATE), ENDS, 1e-3).tolist() == [0, 2]


def test_draws_show_no_structure_across_seeds_samples_rows_columns_and_channels():
    grey = ap.batch([np.full((32, 128, 3), 0.5, np.float32)] * 16, "PKD3")
    draws = np.array([list(ap.image.noise(grey, noise_type="gaussian", std_dev=0.1, seed=seed)) for seed in range(8)])
    draws = (draws - 0.5) / 0.1
    for values in (draws, (draws**2 - 1) / math.sqrt(2)):
        # At every lag along every axis at once. The largest of 1.5 million normal numbers is about 5.
        correlations = np.fft.irfftn(np.abs(np.fft.rfftn(values)) ** 2, values.shape, range(5)).ravel()[1:]
        assert np.abs(correlations).max() / math.sqrt(values.size) < 6


@pytest.mark.parametrize(("width", "height", "slant"), [(1, 1, 0), (3, 7, 35), (13, 2, -90), (1, 150, 10), (40, 3, 0)])
def test_the_wet_share_at_any_size_of_drop(width, height, slant):
    drops = {"rain_width": width, "rain_height": height, "slant_angle": slant}
    black = np.zeros((1, 1000 + height, 2000), np.uint8)
    wet = ap.image.rain(black, **drops, rain_percentage=75 / (width * height), alpha=1, seed=0)[0, height:] > 0
    assert abs(wet.mean() - (1 - math.exp(-0.3))) < 5 * math.sqrt(0.2 * width * height / wet.size)


@pytest.mark.parametrize("width", [3, 13])
def test_a_lone_drop_has_its_size(width):
    drops = RAIN | {"rain_width": width, "rain_percentage": 0.02}
    wet = np.pad(ap.image.rain(np.zeros((1, 900, 900), np.uint8), **drops)[0] > 0, 1)
    for lines, size in ((wet, width), (wet.T, 6)):
        starts, ends = np.flatnonzero(np.diff(lines.ravel())).reshape(-1, 2).T
        assert np.mean(ends - starts == size) > 0.9


@pytest.mark.parametrize(
    ("op", "params", "error", "words"),
    [
        ("jitter", {"kernel_size": 4}, ValueError, "kernel_size must be odd"),
        ("jitter", {"kernel_size": 3, "seed": -1}, ValueError, "seed must be in 0"),
        ("jitter", {"kernel_size": 3, "seed": 1.0}, TypeError, "seed must be an integer"),
        ("noise", {"noise_type": "pink"}, ValueError, "noise_type must be one of"),
        ("rain", RAIN | {"rain_width": 0}, ValueError, "rain_width must be in 1"),
        ("rain", RAIN | {"slant_angle": 91}, ValueError, "slant_angle must be in -90..90"),
    ],
)
def test_bad_parameters(op, params, error, words):
    with pytest.raises(error, match=words):
        getattr(ap.image, op)(np.zeros((4, 5, 3), np.uint8), **params)
