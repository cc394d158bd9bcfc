"""NVRTC builds the kernels, with no GPU at hand."""

import os

import numpy as np
import nvrtc
import pytest
import toys

import augprim as ap
import trials
from augprim import cuda, debug

pytestmark = pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs the nvidia-cuda-nvrtc-cu12 wheel")
SAMPLE = (trials.variants() + toys.VARIANTS)[:: 1 if os.environ.get("AUGPRIM_TEST_ALL") else 37]


def source_of(variant):
    call, (layout, out_layout), (depth, out_depth) = variant
    rng = np.random.default_rng(0)
    images = ap.batch([trials.picture(rng, (4, 4), layout, depth)], layout)
    op = getattr(toys if call in toys.CALLS else ap.image, call.op)
    with debug.recorded() as kernels:
        op(*[images] * call.inputs, **call.fixed, **call.draw(rng), layout=out_layout, dtype=out_depth)
    return cuda.source(kernels[0])


@pytest.mark.parametrize("variant", SAMPLE, ids=lambda variant: variant.name)
def test_no_warning_and_no_array_in_local_memory(variant):
    cubin, log = nvrtc.compiled(source_of(variant), 90, "--ptxas-options=--warn-on-local-memory-usage")
    assert cubin.startswith(b"\x7fELF")
    assert log == ""


@pytest.mark.parametrize("architecture", [75, 120])
@pytest.mark.parametrize("op", ["resize", "box_filter"])
def test_other_generations(op, architecture):
    variant = next(variant for variant in trials.variants() if variant.call.op == op)
    assert nvrtc.compiled(source_of(variant), architecture)[0].startswith(b"\x7fELF")
