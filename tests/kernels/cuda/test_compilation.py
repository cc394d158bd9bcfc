"""NVRTC builds the kernels, with no GPU at hand."""

import os
import re

import numpy as np
import pytest

import augprim as ap
import every_op
import nvrtc
import seeded_calls
import toy_ops
from augprim import cuda, debug

pytestmark = pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs the nvidia-cuda-nvrtc-cu12 wheel")
SAMPLE = (seeded_calls.variants() + toy_ops.VARIANTS)[:: 1 if os.environ.get("AUGPRIM_TEST_ALL") else 37]


def source_of(variant):
    call, (layout, out_layout), (depth, out_depth) = variant
    rng = np.random.default_rng(0)
    images = ap.batch([seeded_calls.picture(rng, (4, 4), layout, depth)], layout)
    op = getattr(toy_ops if call in toy_ops.CALLS else ap.image, call.op)
    with debug.recorded() as kernels:
        op(*[images] * call.inputs, **call.fixed, **call.draw(rng), layout=out_layout, dtype=out_depth)
    return cuda.source_code(kernels[0])


def is_refused_by_an_h100(cubin):
    """F2IP with RELU, in the encoding that nvdisasm shows for sm_90. See `Scope.stored`."""
    return any(low & 0x1FF == 0x43 and high & 0x800 for low, high in nvrtc.instructions(cubin))


@pytest.mark.parametrize("name", every_op.OPS)
def test_every_op_compiles_to_what_an_h100_runs(name):
    with debug.recorded() as kernels:
        every_op.OPS[name](*every_op.inputs(name, [1, 2]), **every_op.required(name))
    assert kernels
    for source in set(map(cuda.source_code, kernels)):
        cubin, log = nvrtc.compiled(source)
        assert log == "" and not is_refused_by_an_h100(cubin)


@pytest.mark.parametrize(("channels", "depth"), [(3, "U8"), (4, "I16"), (5, "F16"), (1, "U16")])
def test_volume_filters_compile_in_every_depth(channels, depth):
    volumes = ap.batch([np.ones((2, 2, 2, channels))], f"PKD{channels}", depth)
    with debug.recorded() as kernels:
        ap.voxel.gaussian_filter(volumes, std_dev=1)
        ap.voxel.gamma_correction(volumes, gamma=2)
        ap.voxel.z_score(volumes)
    for kernel in kernels:
        cubin, log = nvrtc.compiled(cuda.source_code(kernel))
        assert log == "" and not is_refused_by_an_h100(cubin)


def test_a_maximum_with_zero_is_refused_only_without_its_guard():
    with debug.recorded() as kernels:
        toy_ops.floored(ap.batch([np.zeros((4, 4, 3), np.uint8)], "PKD3"), share=0.5)
    guarded = cuda.source_code(kernels[0])
    assert not is_refused_by_an_h100(nvrtc.compiled(guarded)[0])
    if not is_refused_by_an_h100(nvrtc.compiled("#define __fadd_rn(value, zero) (value)\n" + guarded)[0]):
        pytest.skip("this NVRTC does not fold the maximum")


@pytest.mark.parametrize(
    "floored",
    [
        lambda v: ap.expr.where(v > 0, v, 0),
        lambda v: ap.expr.where(~(v > 0), 0, v),
        lambda v: ap.expr.maximum(v, 0) ^ 0,
        lambda v: round(ap.expr.maximum(v, 0)),
    ],
)
def test_a_users_maximum_with_zero_is_guarded_however_it_is_spelled(floored):
    with debug.recorded() as kernels:
        ap.define(lambda src, gain=1.5: floored(src * gain - src.near(1, 0)))(np.zeros((4, 4, 3), np.uint8))
    assert not is_refused_by_an_h100(nvrtc.compiled(cuda.source_code(kernels[0]))[0])


@pytest.mark.parametrize("variant", SAMPLE, ids=lambda variant: variant.name)
def test_no_warning_and_no_array_in_local_memory(variant):
    source = source_of(variant)
    cubin, log = nvrtc.compiled(source, 90, "--ptxas-options=--warn-on-local-memory-usage")
    assert cubin.startswith(b"\x7fELF")
    if "TensorCoreResizer" in source:  # it gains more by a sixth block than it loses by two spilled registers
        log = re.sub(r".*size of stack frame: 8 bytes\n", "", log)
    assert log == "" and not is_refused_by_an_h100(cubin)


@pytest.mark.parametrize("architecture", [75, 120])
@pytest.mark.parametrize("op", ["resize", "box_filter"])
def test_other_generations(op, architecture):
    variant = next(variant for variant in seeded_calls.variants() if variant.call.op == op)
    assert nvrtc.compiled(source_of(variant), architecture)[0].startswith(b"\x7fELF")


def test_seven_blocks_of_a_nearest_warp_fit_the_registers():
    images = ap.batch([np.zeros((4, 4, 3), np.uint8)], "PKD3")
    with debug.recorded() as kernels:
        ap.image.warp_perspective(images, perspective=np.eye(3).ravel(), interpolation="nearest")
    _, log = nvrtc.compiled(cuda.source_code(kernels[0]), 90, "--ptxas-options=-v")
    assert int(re.search(r"Used (\d+) registers", log)[1]) <= 72 and " 0 bytes stack frame" in log, log
