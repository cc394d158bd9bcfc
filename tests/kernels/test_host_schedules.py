"""The host's generated code gives what the interpreter does, and touches no byte that is not its own."""

import pytest

import trials


def run(op, sources, parameters, out):
    op(*sources, **parameters, out=out)


@pytest.mark.parametrize("variant", trials.variants(every=3), ids=lambda variant: variant.name)
def test_this_cpu(variant):
    trials.check(variant, run)
