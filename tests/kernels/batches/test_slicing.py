"""`Batch.slice` is NumPy's indexing and `Batch.stack` its padding, on every back end."""

import contextlib

import numpy as np
import pytest

import augprim as ap
import seeded_calls
import shim
from augprim import backends, debug
from augprim.batches import devices
from augprim.compiler import interpreter

DTYPES = ["?", "u1", "i2", "f2", "f4", "i8", "u8", "f8"]
SHAPES = [(4, 5, 3), (7, 3, 3), (2, 6, 3)]
# Small host batches go through NumPy, unless a back end is named.
_BACK_ENDS = {"host kernel": backends.native, "interpreter": interpreter.prepare, "shim": shim.prepare}


@pytest.fixture(
    params=[
        "host",
        "host kernel",
        "interpreter",
        pytest.param("shim", marks=pytest.mark.skipif(not shim.AVAILABLE, reason="needs g++")),
        pytest.param("gpu", marks=pytest.mark.gpu),
    ]
)
def make(request):
    """Makes a batch for one of the back ends: of one buffer in even trials, and of separate arrays in odd ones."""

    def made(arrays, trial):
        if request.param == "gpu":
            return ap.as_batch(list(map(devices.cupy().asarray, arrays))) if trial % 2 else ap.batch(arrays).gpu()
        return seeded_calls.guarded(arrays, None, trial // 2) if trial % 2 else ap.batch(arrays)

    with debug.backend(_BACK_ENDS[request.param]) if request.param in _BACK_ENDS else contextlib.nullcontext():
        yield made


def noise(rng, shape, dtype):
    """Any bits, so that floats have NaNs of every kind."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return rng.integers(0, 2 if dtype == "?" else 256, size, np.uint8).view(dtype).reshape(shape)


def random_samples(rng, dtype):
    extents = [0, 1, 2, 3, 3, 5, 5, 8, 8, 17, 17]
    shapes = rng.choice(extents, (rng.integers(1, 6), rng.integers(5)))
    shapes[:, -1:] *= rng.choice([1, 1, 7])
    return [noise(rng, tuple(shape), dtype) for shape in shapes]


def random_key(rng, shapes):
    """A key for the batch. Lists stand for per-sample Batches."""
    count, rank = shapes.shape

    def either(draw):
        return [int(draw(n)) for n in range(count)] if rng.random() < 0.5 else int(draw(None))

    def entry(extents):
        if extents.all() and rng.random() < 0.2:
            return either(lambda n: rng.integers(-(end := extents.min() if n is None else extents[n]), end))
        reach = extents.max() + 2
        start, stop = (either(lambda n: rng.integers(-reach, reach)) if rng.random() < 0.4 else None for _ in "ab")
        return slice(start, stop, either(lambda n: rng.choice([1, 1, -1, -1, 2, -3])) if rng.random() < 0.6 else None)

    entries = list(map(entry, shapes.T))
    first, last = sorted(rng.integers(rank + 1, size=2))
    return [(*entries,), (*entries[:last],), (*entries[:first], ..., *entries[last:])][rng.integers(3)]


def resolved(key, each):
    if isinstance(key, tuple):
        return tuple(resolved(entry, each) for entry in key)
    if isinstance(key, slice):
        return slice(*resolved((key.start, key.stop, key.step), each))
    return each(key) if isinstance(key, list) else key


def assert_sliced(source, arrays, key):
    result = source.slice[resolved(key, ap.batch)]
    assert (result.device, result.dtype) == (source.device, source.dtype)
    for n, (got, array) in enumerate(zip(result.cpu(), arrays, strict=True)):
        wanted = array[resolved(key, lambda values, n=n: values[n])]
        assert (got.shape, got.tobytes()) == (wanted.shape, wanted.tobytes()), f"{key}, sample {n} of {array.shape}"
    return sum(sample.size for sample in result)


@pytest.mark.parametrize("dtype", DTYPES)
def test_slice_is_numpys_indexing(make, dtype):
    rng, moved = np.random.default_rng(DTYPES.index(dtype)), 0
    for trial in range(40):
        arrays = random_samples(rng, dtype)
        shapes = np.array([array.shape for array in arrays], int)
        moved += assert_sliced(make(arrays, trial), arrays, random_key(rng, shapes))
    assert moved > 1000


@pytest.mark.parametrize("key", [np.s_[::-1], np.s_[:, ::-1], np.s_[3:-2, 1:, ::-1], np.s_[..., 1], np.s_[::-2, 5:]])
def test_samples_of_several_tiles(make, key):
    rng = np.random.default_rng(0)
    arrays = [noise(rng, shape, "u1") for shape in [(150, 131, 3), (0, 9, 3), (41, 307, 3)]]
    assert_sliced(make(arrays, 1), arrays, key)


@pytest.mark.parametrize("dtype", DTYPES)
def test_stack_pads_with_zeros(make, dtype):
    rng = np.random.default_rng(DTYPES.index(dtype))
    for trial in range(8):
        arrays = random_samples(rng, dtype)
        wanted = np.zeros((len(arrays), *np.max([array.shape for array in arrays], axis=0).astype(int)), dtype)
        for n, array in enumerate(arrays):
            wanted[n, *map(slice, array.shape)] = array
        got = devices.moved(make(arrays, trial).stack(pad=True), "cpu")
        assert (got.shape, got.dtype, got.tobytes()) == (wanted.shape, wanted.dtype, wanted.tobytes())


def test_a_large_host_slice_is_right_whichever_way_it_is_copied():
    arrays = [noise(np.random.default_rng(n), (400 + n, 500, 3), "u1") for n in range(2)]
    for key in np.s_[:, ::-1], np.s_[3:, 5:], np.s_[7, 7, 1], np.s_[..., 0]:
        assert_sliced(ap.batch(arrays), arrays, key)


def test_a_slice_is_one_launch_and_a_copy():
    b = ap.batch([np.zeros(shape) for shape in [*SHAPES, (0, 2, 3)]])
    with debug.recorded() as kernels:
        b.slice[:: ap.batch([1, -1, 2, 1]), 1:]
    assert len(kernels) == 1
    assert not np.shares_memory(b.slice[...].tensors[0], b.tensors[0])


def test_bounds_of_any_size_and_integer_type():
    arrays = [np.arange(5), np.arange(3)]
    b = ap.batch(arrays)
    for key in np.s_[-(10**30) : 10**30, :: 10**30, :: -(2**63), np.uint8(1) :]:
        assert_sliced(b, arrays, key)
    assert b.slice[: ap.batch(np.array([2**64 - 1, 1], np.uint64))].shape == [(5,), (1,)]
    assert b.slice[ap.batch([-1, -128], dtype="I8") :].shape == [(1,), (3,)]


def test_bounds_from_the_shapes():
    b = ap.batch([np.zeros(shape) for shape in SHAPES])
    height = ap.batch(b.shape).slice[0]
    assert b.slice[1 : height // 2].shape == [(1, 5, 3), (2, 3, 3), (0, 6, 3)]


@pytest.mark.parametrize("count", [0, 2])
@pytest.mark.parametrize(
    ("layout", "key", "wanted"),
    [
        ("PKD3", np.s_[1:, ::2, ::-1], "PKD3"),
        ("PKD3", np.s_[..., :1], "PKD1"),
        ("PKD3", np.s_[0], None),
        ("PLN3", np.s_[:, :0], "PLN3"),
        ("PLN3", np.s_[1:2], "PLN1"),
        ("PLN3", np.s_[1:], "PLN2"),
        ("PLN1", np.s_[:5], "PLN1"),
        ("PLN1", np.s_[1:], None),
    ],
)
def test_when_the_layout_survives(count, layout, key, wanted):
    result = ap.batch(np.zeros((count, 1 if layout == "PLN1" else 3, 4, 3)), layout).slice[key]
    assert (len(result), result.layout) == (count, wanted)


_THREE = ap.batch([1, 1, 0])


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (3, IndexError, r"index 3 .* sample 2, of shape \(2, 6, 3\)"),
        (np.s_[:, ap.batch([0, -4, 0])], IndexError, r"index -4 .* axis 1 of sample 1"),
        ((0, 0, 0, 0), IndexError, "4 entries"),
        ((..., 0, ...), IndexError, "at most one"),
        (np.s_[::0], ValueError, "cannot be 0"),
        (np.s_[::_THREE], ValueError, r"cannot be 0 \(sample 2\)"),
        (np.s_[: ap.batch([1, 2])], ValueError, "2 samples for a batch of 3"),
        (np.s_[: ap.batch([(1,)] * 3)], ValueError, "rank 0"),
        *((key, TypeError, "takes integers") for key in (1.0, True, np.True_, None, [0], np.array([0]), np.array(0))),
        *((slice(stop), TypeError, "a stop") for stop in (2.0, True, [1] * 3, np.ones(3, int), _THREE / 2)),
        (ap.batch([True] * 3), TypeError, "must hold integers"),
    ],
)
def test_bad_keys(key, error, message):
    with pytest.raises(error, match=message):
        ap.batch([np.zeros(shape) for shape in SHAPES]).slice[key]


@pytest.mark.gpu
def test_bounds_and_arithmetic_stay_on_the_host():
    there = ap.batch([1, 2]).gpu()
    with pytest.raises(ValueError, match="on the host"):
        ap.batch([(1, 2), (3, 4)]).slice[:there]
    with pytest.raises(ValueError, match="on the host"):
        there + 1


@pytest.mark.gpu
def test_a_stack_on_the_gpu_is_a_view_where_it_can_be():
    whole = devices.cupy().arange(60).reshape(4, 3, 5)
    for b, first in [(ap.as_batch(whole), 0), (ap.as_batch(whole).tensors[1:], 1), (ap.as_batch(list(whole)), 0)]:
        assert b.stack().data.ptr == whole[first].data.ptr
        np.testing.assert_array_equal(b.stack().get(), whole[first:].get())
    np.testing.assert_array_equal(ap.as_batch(whole).tensors[::-1].stack().get(), whole.get()[::-1])
