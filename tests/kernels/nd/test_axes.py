"""transpose and normalize give what NumPy does on every back end, and touch only their own bytes."""

import dataclasses
import functools
import itertools

import llvmlite.binding as llvm
import numpy as np
import pytest

import augprim as ap
import nvrtc
import seeded_calls
from augprim import cuda, debug, host, nd
from augprim.batches.formats import DEPTHS, F16, F32, I8, USUAL_DEPTHS
from augprim.compiler import interpreter
from augprim.compiler.kinds.normalization import Normalization
from augprim.compiler.kinds.transposition import Permutation, Transposition
from augprim.host.llvm import cpu_target

# One list for each rank. Between them they take every way of every schedule, with and without overlap.
SHAPES = [
    [(1,), (0,), (7,), (67,), (9001,)],
    [(1, 1), (3, 0), (37, 2), (3, 50), (5, 33), (41, 4), (5, 7), (9, 70), (130, 75)],
    [(17, 35, 3), (6, 5, 9), (3, 40, 2), (2, 1, 19), (40, 3, 17)],
    [(3, 5, 2, 9), (2, 17, 1, 6)],
]
CPUS = {
    "x86-64-v2": ("sse4.2", cpu_target.x86_level("x86-64-v2")),
    "x86-64-v4": ("avx512vl", cpu_target.x86_level("x86-64-v4")),
    "portable": (None, dataclasses.replace(cpu_target.current(), lanes=4, x86_intrinsics=False)),
}
VARIANTS = [
    ("F32", "computed", "computed"),
    ("U8", "array", "computed"),
    ("I8", "computed", "array"),
    ("F16", "scalar", "scalar"),
    ("F32", "array", "array"),
]


def run_on(prepare):
    def run(function, sources, out):
        with debug.backend(prepare):
            function(sources, out)

    return run


NATIVE = run_on(None)


def values(rng, shape, dtype):
    if dtype.kind == "f":
        return rng.normal(3, 2, shape).astype(dtype)
    return rng.integers(0, 256, shape, np.uint8).view(dtype)


def axes_of(mask):
    return tuple(axis for axis in range(mask.bit_length()) if mask >> axis & 1)


def normalized(array, mask, mean=None, std_dev=None, scale=1, shift=0):
    x = array.astype(np.float64)
    if not x.size:
        return x
    x = x - (x.mean(axes_of(mask), keepdims=True) if mean is None else mean)
    sigma = np.sqrt((x * x).mean(axes_of(mask), keepdims=True)) if std_dev is None else std_dev
    return np.where(sigma == 0, 0 if std_dev is None else x, x * scale / np.where(sigma == 0, 1, sigma)) + shift


def result_of(run, op, arrays, shapes, dtype, **parameters):
    parity = len(arrays) % 2
    out = seeded_calls.guarded([np.full(shape, 77, dtype) for shape in shapes], None, parity)
    run(lambda sources, out: op(*sources, **parameters, out=out), [seeded_calls.guarded(arrays, None, parity)], out)
    return list(out)


def assert_close(got, expected):
    limit = (2e-3 if got.dtype == F16 else 1e-5) * np.maximum(1, np.abs(expected))
    assert (np.abs(got - expected) <= limit).all(), got.shape


def check_transpose(run, depth):
    rng = np.random.default_rng(1)
    groups = [list(itertools.product(shapes, itertools.permutations(range(len(shapes[0]))))) for shapes in SHAPES]
    groups.append([((3, 2, 4, 3, 2, 5, 3), rng.permutation(7).tolist()) for _ in range(6)])
    for group in groups:
        arrays, perms = [values(rng, shape, DEPTHS[depth].dtype) for shape, _ in group], [perm for _, perm in group]
        expected = list(map(np.transpose, arrays, perms))
        got = result_of(run, nd.transpose, arrays, [each.shape for each in expected], DEPTHS[depth].dtype, perm=perms)
        for each in zip(got, expected, strict=True):
            np.testing.assert_array_equal(*each)


def check_normalize(run, depth, mean, deviation, shapes=(*SHAPES, [(2, 3, 2, 2, 3, 2)])):
    rng, dtype = np.random.default_rng(2), DEPTHS[depth].dtype

    def statistic(origin, shape, mask):
        """A third of them are 0."""
        size = [1 if axis in axes_of(mask) else n for axis, n in enumerate(shape)] if origin == "array" else None
        return None if origin == "computed" else rng.uniform(0.5, 4, size) * rng.integers(0, 3, size)

    for alike in shapes:
        cases = list(itertools.product(alike, range(1, 2 ** len(alike[0]))))
        arrays = [values(rng, shape, dtype) for shape, _ in cases]
        given = {
            "axis_mask": [mask for _, mask in cases],
            "mean": [statistic(mean, *case) for case in cases],
            "std_dev": [statistic(deviation, *case) for case in cases],
            "scale": rng.uniform(-2, 2, len(cases)).tolist(),
            "shift": rng.uniform(-2, 2, len(cases)).tolist(),
        }
        parameters = {name: each for name, each in given.items() if each[0] is not None}
        sizes = [array.shape for array in arrays]
        got = result_of(run, nd.normalize, arrays, sizes, F16 if dtype == F16 else F32, **parameters)
        for each in zip(got, map(normalized, arrays, *given.values()), strict=True):
            assert_close(*each)


def check_signed_bytes(run):
    array = np.array([-128, -1, 0, 127], I8)
    options = {"axis_mask": 1, "mean": 0, "std_dev": 1, "rpp_compat": [False, True]}
    got = result_of(run, nd.normalize, [array] * 2, [array.shape] * 2, F32, **options)
    assert [each.tolist() for each in got] == [[-128, -1, 0, 127], [0, 127, 128, 255]]


def check_hard_statistics(run, shape):
    """A large mean with a small spread, a first value far from the rest, and a constant that no float sum keeps."""
    rng = np.random.default_rng(3)
    narrow, stray = rng.normal(1e4, 0.01, (2, *shape)).astype(F32)
    stray.flat[0] = -1e6
    for mask in range(1, 2 ** len(shape)):
        arrays = [narrow, stray, np.full(shape, 0.1, F32)]
        got = result_of(run, nd.normalize, arrays, [shape] * 3, F32, axis_mask=mask, shift=0.3)
        assert_close(got[0], normalized(narrow, mask, shift=0.3))
        assert_close(got[1], normalized(stray, mask, shift=0.3))
        assert (got[2] == np.float32(0.3)).all()


@pytest.mark.parametrize("depth", USUAL_DEPTHS)
def test_transpose_on_the_host(depth):
    check_transpose(NATIVE, depth)


@pytest.mark.parametrize("depth", ["U8", "F16", "F32"])
def test_transpose_on_cuda(runner, depth):
    check_transpose(runner, depth)


@pytest.mark.parametrize("depth", ["U8", "F32"])
@pytest.mark.parametrize("shape", [(301, 290, 3), (3, 23000, 2), (70, 65, 67)])
def test_transpose_of_many_boxes(depth, shape):
    array = values(np.random.default_rng(4), shape, DEPTHS[depth].dtype)
    for perm in itertools.permutations(range(3)):
        np.testing.assert_array_equal(nd.transpose(array, perm=perm), array.transpose(perm))


@pytest.mark.parametrize("variant", VARIANTS, ids="-".join)
def test_normalize_on_the_host(variant):
    check_normalize(NATIVE, *variant)
    check_normalize(NATIVE, *variant, shapes=[[(231, 203, 3)], [(170, 1100)]])


@pytest.mark.parametrize("variant", VARIANTS, ids="-".join)
def test_normalize_on_cuda(runner, variant):
    check_normalize(runner, *variant, shapes=[SHAPES[0], SHAPES[1][:-2], SHAPES[2][:3], [(2, 3, 2, 2, 3)]])


def test_the_interpreter():
    check_transpose(run_on(interpreter.prepare), "I8")
    for variant in VARIANTS:
        check_normalize(run_on(interpreter.prepare), *variant)


@pytest.mark.parametrize("cpu", CPUS)
def test_other_cpus(cpu):
    feature, chosen = CPUS[cpu]
    if feature and not llvm.get_host_cpu_features().get(feature):
        pytest.skip(f"needs {feature}")
    run = run_on(functools.partial(host.prepare, target=chosen))
    check_transpose(run, "U8")
    check_normalize(run, "F16", "computed", "computed")


def test_hard_statistics_on_the_host():
    check_hard_statistics(NATIVE, (1100, 640, 3))


def test_hard_statistics_on_cuda(runner):
    check_hard_statistics(runner, (150, 41, 3))


def test_a_given_mean_keeps_more_than_float32():
    array = np.random.default_rng(5).normal(1e4, 0.01, (50, 2)).astype(F32)
    for mean in (10000.0004, np.full(2, 10000.0004)):
        assert_close(nd.normalize(array, axis_mask=1, mean=mean), normalized(array, 1, mean))


def test_nan_spoils_only_its_group():
    array = values(np.random.default_rng(6), (40, 9), F32)
    array[7, 2] = np.nan
    for mask in (1, 2):
        expected = np.isnan(normalized(array, mask))
        np.testing.assert_array_equal(np.isnan(nd.normalize(array, axis_mask=mask)), expected)


def test_threads_change_no_bit():
    array, before = values(np.random.default_rng(7), (500, 400, 3), F32), ap.get_num_threads()
    try:
        for mask in range(1, 8):
            results = []
            for threads in (1, 3):
                ap.set_num_threads(threads)
                results.append(nd.normalize(array, axis_mask=mask))
            np.testing.assert_array_equal(*results)
    finally:
        ap.set_num_threads(before)


def test_axes_are_merged():
    assert Permutation.merged((2, 3, 1, 4, 5), (3, 4, 2, 0, 1)) == ((6, 20), (1, 0))


def test_empty_batches():
    empty = ap.batch(np.zeros((0, 2, 3), np.uint8))
    assert len(nd.transpose(empty, perm=(1, 0))) == 0
    assert nd.normalize(empty, axis_mask=1, mean=np.zeros(3)).dtype == F32


@pytest.mark.parametrize(
    ("op", "parameters", "message"),
    [
        (nd.transpose, {"perm": (0, 0)}, "perm must name each of the 2 axes once"),
        (nd.transpose, {"perm": (0, 2)}, r"perm must be in 0\.\.1"),
        (nd.transpose, {"perm": (0, 1, 2)}, "perm must have 2 values"),
        (nd.normalize, {"axis_mask": 0}, r"axis_mask must be in 1\.\.3"),
        (nd.normalize, {"axis_mask": 4}, r"axis_mask must be in 1\.\.3"),
        (nd.normalize, {"axis_mask": 1, "mean": np.zeros(2)}, r"mean must be a number or have the shape \(3,\)"),
        (nd.normalize, {"axis_mask": 1, "mean": np.full(3, np.nan)}, "mean must be finite"),
        (nd.normalize, {"axis_mask": 1, "std_dev": -1}, "std_dev must be finite and at least 0"),
        (nd.normalize, {"axis_mask": 1, "std_dev": -np.ones(3)}, "std_dev must be finite and at least 0"),
        (nd.normalize, {"axis_mask": 1, "std_dev": [np.ones(3)] * 2}, "std_dev has 2 entries for a batch of 1"),
    ],
)
def test_bad_parameters(op, parameters, message):
    with pytest.raises(ValueError, match=message):
        op(np.zeros((2, 3), F32), **parameters)


KERNELS = [
    *map(Transposition, (1, 2, 4)),
    *(Normalization(DEPTHS[depth].dtype, *origins) for depth, *origins in VARIANTS),
]


@pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs NVRTC")
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.text)
def test_nvrtc_compiles(kernel):
    cubin, log = nvrtc.compiled(cuda.source_code(kernel))
    assert cubin and not log


@pytest.mark.parametrize("run", [NATIVE, run_on(interpreter.prepare)], ids=["host", "interpreter"])
def test_a_signed_byte_is_itself_unless_rpp_is_imitated(run):
    check_signed_bytes(run)


def test_signed_bytes_in_cuda(runner):
    check_signed_bytes(runner)
