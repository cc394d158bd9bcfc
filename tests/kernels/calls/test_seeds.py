"""A random op draws anew in every call, wherever that is made, unless it is given a seed."""

import multiprocessing
import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import augprim as ap
from augprim import debug
from every_op import OPS, inputs, keywords, required

GREYS = ap.batch(np.full((2, 8, 8, 3), 128, np.uint8), "PKD3")
_TELLING = {"fog": {"intensity_factor": 0}, "rain": {"rain_percentage": 10}}  # more would cover everything


def noisy(**seed):
    return ap.image.noise(GREYS, noise_type="gaussian", **seed)


def draws(_=None):
    return [sample.tobytes() for sample in noisy()]


def assert_all_differ(calls):
    samples = [sample for call in calls for sample in call]
    assert len(set(samples)) == len(samples)


@pytest.mark.parametrize("name", [name for name in OPS if "seed" in keywords(name)])
def test_only_a_seed_repeats(name):
    domain, _, short = name.partition(".")
    picture = np.random.default_rng(0).integers(0, 256, (1, 6, 900), np.uint8)  # long enough to meet a blob
    source = ap.batch([picture] * 2, "PLN1") if domain == "image" else inputs(name, [1, 1])[0]
    values = {key: value for key, value in required(name).items() if key != "seed"} | _TELLING.get(short, {})

    def call(**more):
        return [sample.tobytes() for sample in OPS[name](source, **values, **more)]

    with debug.interpreted():
        assert_all_differ([call(), call(), call(seed=None), call(seed=0), call(rpp_compat=True)])
        assert call(seed=0) == call(seed=0)
        first, second = call(seed=[0, None]), call(seed=[0, None])
        assert first[0] == second[0] == call(seed=0)[0] and first[1] != second[1]


def test_a_seed_keeps_its_draws_between_releases():
    assert zlib.crc32(noisy(seed=0, rpp_compat=True).stack().tobytes()) == 754227363


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_draw_their_own():
    before = draws()
    with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        assert_all_differ([before, *pool.map(draws, range(3), chunksize=1), draws()])


def test_threads_draw_their_own():
    with ThreadPoolExecutor(4) as pool:
        assert_all_differ(pool.map(draws, range(64)))


def test_a_fused_function_draws_in_each_call():
    fused = ap.fuse(lambda: ap.image.brightness(noisy(), beta=1))
    assert len(fused.passes()) == 1
    assert_all_differ([sample.tobytes() for sample in fused()] for _ in range(3))


def test_the_program_s_own_generator_is_left_alone():
    draws()
    state = random.getstate()
    draws()
    assert random.getstate() == state
