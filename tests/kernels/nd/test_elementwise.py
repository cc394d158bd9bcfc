"""The ops that `Elementwise` kernels serve give what NumPy does, on every back end, and stay inside their samples."""

import dataclasses
import functools
import operator

import llvmlite.binding as llvm
import numpy as np
import pytest

import augprim as ap
import cuda_runners
import nvrtc
import seeded_calls
import shim
from augprim import cuda, debug, host
from augprim.compiler import interpreter
from augprim.host.llvm import cpu_target

# Equal, one side or both repeated, rows of every vector width, axes that carry, empty, and more than one tile.
PAIRS = [
    ((1, 1, 1, 1), (1, 1, 1, 1)),
    ((2, 3, 5, 67), (2, 3, 5, 67)),
    ((2, 9, 31, 3), (2, 9, 31, 1)),
    ((3, 1, 4, 1), (1, 5, 4, 133)),
    ((7, 1, 3, 1), (1, 2, 1, 2)),
    ((1, 1, 1, 1), (1, 1, 9, 50)),
    ((1, 4, 5, 21), (3, 1, 1, 21)),
    ((2, 0, 3, 1), (2, 1, 3, 4)),
    ((1, 1, 1, 70001), (1, 1, 1, 70001)),
    ((11, 1, 37, 3), (11, 13, 1, 3)),
]
OPERATORS = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": lambda a, b: a / b if a.dtype.kind == "f" else a.astype("f4") / b.astype("f4"),
}
TYPED = [
    *[("and", "i1"), ("or", "u2"), ("xor", "i4"), ("add", "u1"), ("subtract", "f2"), ("multiply", "i2")],
    *[("multiply", "f4"), ("divide", "u4"), ("divide", "i1"), ("divide", "u2")],
]


def on(prepare):
    def run(function, sources, out):
        with debug.backend(prepare):
            function(sources, out)

    return run


def on_cpu(cpu):
    return on(functools.partial(host.prepare, target=cpu))


NO_SSE4 = not llvm.get_host_cpu_features().get("sse4.2")
WIDE = dataclasses.replace(cpu_target.current(), lanes=16, x86_intrinsics=False)


@pytest.fixture(
    params=[
        pytest.param(on(host.prepare), id="host"),
        pytest.param(on(interpreter.prepare), id="interpreter"),
        pytest.param(on_cpu(WIDE), id="16-lanes"),
        pytest.param(
            on_cpu(cpu_target.x86_level("x86-64-v2")), id="v2", marks=pytest.mark.skipif(NO_SSE4, reason="needs SSE4")
        ),
        pytest.param(
            cuda_runners.on_the_shim, id="shim", marks=pytest.mark.skipif(not shim.AVAILABLE, reason="needs g++")
        ),
        pytest.param(cuda_runners.on_the_gpu, id="gpu", marks=pytest.mark.gpu),
    ]
)
def check(request):
    def check(op, inputs, expected, rtol=0.0, atol=0.0, **parameters):
        for parity in (0, 1):
            # Every bit starts wrong, so that a value which is never written shows.
            out = seeded_calls.guarded(
                [(~each.view(f"u{each.itemsize}")).view(each.dtype) for each in expected], None, parity
            )
            sources = [seeded_calls.guarded(arrays, None, parity + index) for index, arrays in enumerate(inputs)]
            request.param(lambda sources, out: op(*sources, **parameters, out=out), sources, out)
            for got, wanted in zip(out, expected, strict=True):
                np.testing.assert_allclose(got, wanted, rtol, atol, strict=True)

    return check


def drawn(shapes, dtype="f4", seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return [rng.uniform(-1, 1, shape).astype(dtype) for shape in shapes]
    return [rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True) for shape in shapes]


@pytest.mark.parametrize(("name", "dtype"), TYPED)
def test_operators_broadcast(check, name, dtype):
    first, second = (drawn(shapes, dtype, seed) for seed, shapes in enumerate(zip(*PAIRS, strict=True)))
    with np.errstate(all="ignore"):
        expected = list(map(OPERATORS[name], first, second))
    check(getattr(ap.nd, f"tensor_{name}_tensor"), [first, second], expected)


@pytest.mark.parametrize(("dtype", "width"), [("u1", 8197), ("f4", 2053)])
def test_results_too_large_for_the_cache(dtype, width):
    first, second = drawn([(1030, width), (width,)], dtype)
    (out,) = seeded_calls.guarded([np.zeros_like(first)], None, 1)
    assert np.array_equal(ap.nd.tensor_add_tensor(first, second, out=out), first + second)
    assert np.array_equal(ap.nd.tensor_subtract_tensor(first, first[::-1], out=out), first - first[::-1])


def test_ranks_differ_and_tiles_start_inside_axes(check):
    (first,), (second,) = drawn([(5, 1, 7, 1, 3, 1, 9)], "u1"), drawn([(11, 1, 6, 1, 4, 1)], "u1", 1)
    check(ap.nd.tensor_add_tensor, [[first], [second]], [first + second])


@pytest.mark.parametrize(
    ("name", "dtype"), [("log", "i1"), ("log", "f2"), ("log", "f4"), ("log1p", "i2"), ("log1p", "f4")]
)
def test_logarithms(check, name, dtype):
    (values,) = drawn([(999,)], dtype)
    if values.dtype.kind == "f":
        limits = np.finfo(dtype)
        values[:7] = 0, 1, np.inf, np.nan, limits.smallest_subnormal, limits.min, 1e-7
    else:
        values[:2] = 0, np.iinfo(dtype).min
    size = abs(values.astype("f8"))
    exact = np.log(np.maximum(size, 2.0**-149)) if name == "log" else np.log1p(size)
    result = np.dtype("f2" if dtype == "f2" else "f4")
    # The polynomial and the product with ln 2 are good for three units of float32; F16 may round the other way.
    check(getattr(ap.nd, name), [[values]], [exact.astype(result)], rtol=1e-3 if dtype == "f2" else 4e-7)


@pytest.mark.parametrize("name", ["log", "log1p"])
def test_logarithms_without_the_absolute_value_are_numpy_s(check, name):
    values = np.array([-np.inf, -7, -1, -0.99999, -0.5, -1e-9, -0.0, 0, 1e-9, 0.3, 1, 1e30, np.inf, np.nan], "f4")
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(values.astype("f8"))
    check(getattr(ap.nd, name), [[values]], [exact.astype("f4")], rtol=4e-7, absolute=False)


def test_only_rpp_s_logarithm_moves_signed_bytes(check):
    values = np.array([-127, 1, 100], "i1")
    expected = list(np.log([[127, 1, 100], [1, 129, 228]]).astype("f4"))
    check(ap.nd.log, [[values, values]], expected, rtol=4e-7, rpp_compat=[False, True])


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4"])
def test_concat(check, dtype):
    axes = [0, 1, 2, 2, 2, 2, 1]
    first = drawn([(3, 5, 7), (3, 5, 7), (9, 11, 3), (5, 6, 1), (2, 3, 131), (2, 2, 0), (1, 1, 1)], dtype)
    second = drawn([(8, 5, 7), (3, 1, 7), (9, 11, 2), (5, 6, 1), (2, 3, 77), (2, 2, 3), (1, 0, 1)], dtype, 1)
    expected = [np.concatenate(pair, axis) for *pair, axis in zip(first, second, axes, strict=True)]
    check(ap.nd.concat, [first, second], expected, axis=axes)


def test_scalars_of_more_samples_than_a_launch_has_arguments_for(check):
    clips, scalars = drawn([(index % 3 * 20, 2) for index in range(130)]), np.arange(130, dtype="f4")
    check(ap.audio.audio_tensor_add_tensor, [clips], list(map(operator.add, clips, scalars)), src2=scalars)
    check(ap.audio.audio_tensor_mul_scalar, [clips[:3]], [clip * 3 for clip in clips[:3]], scalar_value=3)


@pytest.mark.parametrize("references", [[0, 0, 0, 0, 1e-30], [1, 2, 3, 4, 1e-30]])
def test_to_decibels(check, references):
    clips = drawn([(301, 3), (40, 1), (40, 1), (0, 2), (9, 5)])
    clips[1], clips[2], clips[4] = -abs(clips[1]), np.minimum(clips[2], 0), clips[4] * np.float32(1e30)
    floors, expected = [-20, -200, -200, -200, -2000], []
    for clip, given, floor in zip(clips, references, floors, strict=True):
        ratio = clip.astype("f8") / (given or float(clip.max(initial=-np.inf)) or 1)
        expected.append((20 * np.log10(np.maximum(ratio, max(10 ** (floor / 20), 2.0**-149)))).astype("f4"))
    parameters = {"cut_off_db": floors, "multiplier": 20, "reference_magnitude": references}
    check(ap.audio.to_decibels, [clips], expected, rtol=3e-7, atol=1e-5, **parameters)


def test_pre_emphasis_filter(check):
    borders = ["zero", "clamp", "reflect"] * 4
    clips, expected = drawn([(frames,) for frames in (0, 1, 2, 1500) for _ in range(3)]), []
    for clip, border in zip(clips, borders, strict=True):
        mode = {"zero": "constant", "clamp": "edge"}.get(border, border) if len(clip) else "constant"
        expected.append((clip - 0.75 * np.pad(clip.astype("f8"), (1, 0), mode)[:-1]).astype("f4"))
    check(ap.audio.pre_emphasis_filter, [clips], expected, coeff=0.75, border_type=borders)


def test_down_mixing(check):
    clips = drawn([(70, 1), (1201, 2), (1, 2), (0, 2), (45, 7), (19, 8), (13, 9), (6, 300)])
    means = [clip.mean(axis=1, dtype="f8").astype("f4") for clip in clips]
    check(ap.audio.down_mixing, [clips], means, atol=2e-7, rpp_compat=True)  # the last is wider than it is long


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_slice(check, dtype):
    windows = [(10, 50, 0), (-5, 20, 0), (90, 20, 0), (-7, 300, 1), (-30, 9, 1), (140, 70, 1), (99, 1, 1)]
    clips, expected = drawn([(100, 3)] * len(windows), dtype), []
    for clip, (anchor, length, padded) in zip(clips, windows, strict=True):
        around = np.pad(clip, ((300, 300), (0, 0)), constant_values=7)
        expected.append(around[300 + anchor :][:length] if padded else clip[max(anchor, 0) : anchor + length])
    anchor, shape, padding = zip(*windows, strict=True)
    check(ap.audio.slice, [clips], expected, anchor=anchor, shape=shape, fill_value=7, enable_padding=padding)


ONES = np.ones((4, 3), "f4")
CALLS = [
    (ap.nd.tensor_add_tensor, 2, "u1", {}),
    (ap.nd.tensor_divide_tensor, 2, "i2", {}),
    (ap.nd.log, 1, "f2", {}),
    (ap.nd.concat, 2, "f4", {"axis": 0}),
    (ap.audio.to_decibels, 1, "f4", {}),
    (ap.audio.down_mixing, 1, "f4", {}),
    (ap.audio.slice, 1, "u1", {"anchor": -1, "shape": 9, "enable_padding": True}),
]


@pytest.mark.parametrize(("op", "inputs", "dtype", "parameters"), CALLS)
def test_nothing_gives_nothing(op, inputs, dtype, parameters):
    assert len(op(*[ap.batch([], dtype=dtype)] * inputs, **parameters)) == 0
    assert op(*[np.ones((0, 2), dtype)] * inputs, **parameters).size == 0


@pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs NVRTC")
@pytest.mark.parametrize(("op", "inputs", "dtype", "parameters"), CALLS)
def test_nvrtc_keeps_everything_in_registers(op, inputs, dtype, parameters):
    with debug.recorded() as kernels:
        op(*[ONES.astype(dtype)] * inputs, **parameters)
    _, log = nvrtc.compiled(cuda.source_code(kernels[-1]), 90, "--ptxas-options=-v")
    assert " 0 bytes stack frame" in log, log


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ap.nd.tensor_add_tensor(ONES, ONES[:2]), r"src2 has shape \(2, 3\) in sample 0, which does not broad"),
        (lambda: ap.nd.tensor_add_tensor(ONES, ONES.astype("u1")), "src2 has dtype uint8"),
        (lambda: ap.nd.tensor_add_tensor(ap.batch(ONES), ap.batch(ONES[:2])), "src2 has 2 samples"),
        (lambda: ap.nd.tensor_or_tensor(ONES, ONES), "src has dtype float32"),
        (lambda: ap.nd.log(ONES, out=np.ones((3, 4), "f4")), "out has shape"),
        (lambda: ap.nd.concat(ONES, ONES, axis=2), r"axis must be in 0\.\.1"),
        (lambda: ap.nd.concat(ONES, ONES[:2], axis=1), "on axis 1 only"),
        (lambda: ap.nd.concat(ONES, ONES[0], axis=0), "src2 has samples of rank 1"),
        (lambda: ap.audio.pre_emphasis_filter(ONES), "takes rank 1"),
        (lambda: ap.audio.slice(ONES, anchor=4, shape=2), "leave nothing of sample 0"),
        (
            lambda: ap.audio.slice(ONES.astype("u1"), anchor=0, shape=2, fill_value=256),
            r"fill_value must be in 0\.\.255",
        ),
        (lambda: ap.audio.down_mixing(ONES[:, :0]), "no channels"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
