"""The host's generated code gives what the interpreter does, and touches no byte that is not its own."""

import functools
import re

import numpy as np
import pytest

import augprim as ap
import seeded_calls
from augprim import debug, host
from augprim.host.llvm import cpu_target
from host_cpus import assert_like_the_interpreter, can_run, check, on

OTHER_CPUS = ["v2", "v3", "v4", "portable", "portable-16-lanes"]
SAMPLE = seeded_calls.variants(every=5) + seeded_calls.window_variants()[::3]


def name_of(variant):
    return variant.name


def kernel_of(variant):
    call, (layout, out_layout), (depth, out_depth) = variant
    rng = np.random.default_rng(0)
    source = ap.batch([seeded_calls.picture(rng, (4, 5), layout, depth)], layout)
    with debug.recorded() as kernels:
        getattr(ap.image, call.op)(
            *[source] * call.inputs, **call.fixed, **call.draw(rng), layout=out_layout, dtype=out_depth
        )
    return kernels[0]


@pytest.mark.parametrize("variant", SAMPLE, ids=name_of)
def test_this_cpu(variant):
    check(variant, "native")


@pytest.mark.parametrize(
    ("cpu", "variant"),
    [(cpu, variant) for n, cpu in enumerate(OTHER_CPUS) for variant in SAMPLE[n::7]],
    ids=lambda value: getattr(value, "name", value),
)
def test_other_cpus(cpu, variant):
    check(variant, cpu, seed=1)


@pytest.mark.parametrize("variant", SAMPLE[::6], ids=name_of)
@pytest.mark.parametrize(
    "cpu", [cpu_target.AARCH64, cpu_target.x86_level("x86-64-v2"), cpu_target.x86_level("x86-64-v4")], ids=repr
)
def test_every_target_compiles_without_calls_for_arithmetic(variant, cpu):
    called = set(re.findall(r"^\s+(?:callq?|bl)\s+(\w+)", host.assembly(kernel_of(variant), cpu), re.MULTILINE))
    assert called <= {"memcpy", "memset", "aligned_alloc", "free"}


def test_half_floats_convert_exactly_without_f16c():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(1, 256, 256)
    rng = np.random.default_rng(0)
    floats = (rng.standard_normal((1, 256, 256)) * 10.0 ** rng.uniform(-9, 6, (1, 256, 256))).astype(np.float32)
    for values, dtype in ((halves, np.float32), (floats, np.float16)):
        with on("v2"):
            out = ap.image.resize(values, size=(256, 256), interpolation="nearest", dtype=dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            np.testing.assert_array_equal(out, values.astype(dtype))


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "lanczos"])
@pytest.mark.parametrize(("size", "resized"), [((3000, 70), (2, 1)), ((2, 9000), (5, 3)), ((3, 2), (40, 5000))])
def test_extreme_scales(interpolation, size, resized):
    source = seeded_calls.guarded([seeded_calls.picture(np.random.default_rng(2), size, "PKD3", "U8")], "PKD3", 1)
    resize = functools.partial(ap.image.resize, source, size=resized, interpolation=interpolation)
    assert_like_the_interpreter(resize, within=int(interpolation != "nearest"))


def test_halving_bytes_rounds_ties_to_even():
    picture = np.random.default_rng(3).integers(0, 256, (1, 64, 200), np.uint8)
    expected = np.rint(picture.reshape(1, 32, 2, 100, 2).mean(axis=(2, 4)))
    np.testing.assert_array_equal(ap.image.resize(picture, size=(32, 100)), expected)


@pytest.mark.parametrize(("name", "message"), [("pentium", "must be native"), ("x86-64-v4", "lacks avx512")])
def test_an_unknown_or_unsupported_cpu_is_refused(monkeypatch, name, message):
    if name == "x86-64-v4" and can_run("v4"):
        pytest.skip("this CPU has AVX-512")
    monkeypatch.setenv("AUGPRIM_CPU", name)
    with pytest.raises(ValueError, match=message if can_run("v3") else "AUGPRIM_CPU"):
        cpu_target.current.__wrapped__()


@pytest.mark.parametrize("cpu", ["native", "v2", "v3", "v4"])
@pytest.mark.parametrize(
    ("layouts", "depths"), list(zip(seeded_calls.LAYOUT_PAIRS, seeded_calls.BYTE_PAIRS, strict=True))
)
def test_moves_and_tables_of_bytes(cpu, layouts, depths):
    for call in seeded_calls.BY_LEVEL:
        check(seeded_calls.Variant(call, layouts, depths), cpu)
