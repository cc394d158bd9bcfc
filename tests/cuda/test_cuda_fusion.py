"""On the GPU too, a fused chain gives the bits of its steps."""

import os

import pytest
import shim

import chains
from augprim import debug


@pytest.mark.skipif(not shim.AVAILABLE, reason="needs g++")
@pytest.mark.parametrize(
    "names", chains.CHOSEN if os.environ.get("AUGPRIM_TEST_ALL") else chains.CHOSEN[::3], ids="-".join
)
def test_on_the_shim(names):
    with debug.backend(shim.prepare):
        chains.check(names, 1, chains.pictures(0, "PKD3", "U8"), converting=False)


@pytest.mark.gpu
@pytest.mark.parametrize("names", chains.CHOSEN, ids="-".join)
def test_chosen_chains(names):
    chains.check(names, 1, chains.pictures(0, "PKD3", "U8").gpu(), converting=False)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(60))
def test_random_chains(seed):
    chains.check(chains.drawn(seed), seed, chains.pictures(seed).gpu())
