"""The generated CUDA gives what the interpreter does, and touches no byte that is not its own."""

import functools
import os

import pytest

import augprim as ap
import cuda_runners
import seeded_calls
import shim
import toy_ops
from augprim import debug

EVERYTHING = seeded_calls.variants() + toy_ops.VARIANTS + seeded_calls.window_variants()
needs_gxx = pytest.mark.skipif(not shim.AVAILABLE, reason="needs g++")


def one_in(step):
    """A step that is prime to the 40 formats of a call visits them all. AUGPRIM_TEST_ALL=1 takes every variant."""
    variants = EVERYTHING[:: 1 if os.environ.get("AUGPRIM_TEST_ALL") else step]
    return pytest.mark.parametrize("variant", variants, ids=lambda variant: variant.name)


@pytest.fixture
def check(variant, monkeypatch):
    if variant.call in toy_ops.CALLS:
        monkeypatch.setattr(ap.image, variant.call.op, getattr(toy_ops, variant.call.op), raising=False)

    def check_with(runner):
        def run(op, sources, parameters, out):
            runner(lambda sources, out: op(*sources, **parameters, out=out), sources, out)

        seeded_calls.check(variant, run)

    return check_with


@needs_gxx
@one_in(27)
def test_on_the_shim(check):
    check(cuda_runners.on_the_shim)


@needs_gxx
@one_in(163)
def test_with_the_small_tiles_of_a_large_gpu(check):
    def runner(function, sources, out):
        with debug.backend(functools.partial(shim.prepare, processors=132)):
            function(sources, out)

    check(runner)


@pytest.mark.gpu
@one_in(7)
def test_on_the_gpu(check):
    check(cuda_runners.on_the_gpu)
