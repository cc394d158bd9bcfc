"""The CPUs that tests generate host code for."""

import dataclasses
import functools

import llvmlite.binding as llvm
import numpy as np
import pytest

import seeded_calls
from augprim import debug, host
from augprim.host.llvm.cpu_target import current, portable, x86_level

# Each with the feature that this machine needs to run its code.
CPUS = {
    "native": (None, current()),
    "portable": (None, portable(current())),
    "portable-16-lanes": (None, portable(current(), lanes=16)),  # AVX-512's order of lanes, without its instructions
    "v2": ("sse4.2", x86_level("x86-64-v2")),
    "v3": ("avx2", x86_level("x86-64-v3")),
    "v4": ("avx512vl", x86_level("x86-64-v4")),
    "v3-gathers": ("avx2", dataclasses.replace(x86_level("x86-64-v3"), gathers=True)),
    "v4-gathers": ("avx512vl", dataclasses.replace(x86_level("x86-64-v4"), gathers=True)),
}


def can_run(cpu):
    needs, _ = CPUS[cpu]
    return needs is None or llvm.get_host_cpu_features().get(needs)


def on(cpu):
    """Run the block's ops with the code for this CPU, or skip the test if this machine cannot."""
    if not can_run(cpu):
        pytest.skip(f"this CPU has no {CPUS[cpu][0]}")
    return debug.backend(functools.partial(host.prepare, target=CPUS[cpu][1]))


def check(variant, cpu, seed=0):
    """Compare the variant's results on this CPU with the interpreter's."""
    with on(cpu):
        seeded_calls.check(variant, lambda op, sources, parameters, out: op(*sources, **parameters, out=out), seed)


def assert_like_the_interpreter(call, cpu="native", within=0):
    """Compare the batch that `call()` gives on this CPU with the interpreter's."""
    with debug.interpreted():
        expected = call()
    with on(cpu):
        for got, wanted in zip(call(), expected, strict=True):
            np.testing.assert_allclose(got.astype(float), wanted, rtol=0, atol=within)
