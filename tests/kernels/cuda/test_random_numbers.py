"""One seed gives the same bits in CUDA as on the interpreter."""

import pytest

import seeded_calls
from random_ops import VARIANTS


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_the_same_bits(variant, runner):
    def run(op, sources, parameters, out):
        runner(lambda sources, out: op(*sources, **parameters, out=out), sources, out)

    seeded_calls.check(variant, run)
