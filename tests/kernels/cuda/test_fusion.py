"""On the GPU too, a fused chain gives the bits of its steps."""

import os

import numpy as np
import pytest

import augprim as ap
import chains
import shim
from augprim import debug
from cuda_runners import needs_gxx


@needs_gxx
@pytest.mark.parametrize(
    "names", [*chains.CHOSEN[:: 1 if os.environ.get("AUGPRIM_TEST_ALL") else 3], ("jpeg", "lut")], ids="-".join
)
def test_on_the_shim(names):
    with debug.backend(shim.prepare):
        chains.check(names, 1, chains.pictures(0, "PKD3", "U8"), converting=False)


@needs_gxx
def test_the_bits_of_a_resampling_do_not_depend_on_its_strips():
    planes = chains.pictures(23, "PLN3", "F32")
    with debug.backend(shim.prepare):
        apart = ap.image.resize(planes, size=(2, 70), interpolation="triangular")
        together = ap.image.resize(planes, size=(2, 70), interpolation="triangular", layout="PKD3")
    assert all(np.array_equal(a, b.transpose(2, 0, 1)) for a, b in zip(apart, together, strict=True))


@pytest.mark.gpu
@pytest.mark.parametrize("names", chains.CHOSEN, ids="-".join)
def test_chosen_chains(names):
    chains.check(names, 1, chains.pictures(0, "PKD3", "U8").gpu(), converting=False)


@pytest.mark.gpu
@pytest.mark.parametrize("head", chains.HEADS)
@pytest.mark.parametrize("tail", chains.TAILS)
def test_every_pair(head, tail):
    chains.check((head, tail), 1, chains.pictures(0, "PKD3", "U8").gpu(), converting=False)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(60))
def test_random_chains(seed):
    chains.check(chains.drawn(seed), seed, chains.pictures(seed).gpu())
