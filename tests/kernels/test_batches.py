import copy
import gc
import pickle

import numpy as np
import pytest

import augprim as ap

SHAPES = [(4, 5, 3), (7, 3, 3), (0, 6, 3), (2, 6, 3)]


@pytest.fixture
def arrays():
    return [np.random.default_rng(n).integers(0, 256, shape, np.uint8) for n, shape in enumerate(SHAPES)]


def holds(batch, arrays):
    return len(batch) == len(arrays) and all(map(np.array_equal, batch, arrays))


def test_properties(arrays):
    b = ap.batch(arrays, "PKD3")
    assert (b.batch_size, b.shape, b.ndim, b.dtype, b.layout, b.device) == (4, SHAPES, 3, np.uint8, "PKD3", "cpu")
    assert holds(b, arrays)
    assert b.cpu() is b


def test_batch_copies_and_as_batch_shares_what_it_can(arrays):
    arrays[1] = arrays[1][::-1]
    assert not any(map(np.shares_memory, ap.batch(arrays), arrays))
    shared = ap.as_batch(arrays)
    assert list(map(np.shares_memory, shared, arrays)) == [True, False, False, True]
    assert holds(shared, arrays)


def test_a_sample_keeps_its_memory_alive(arrays):
    sample = ap.batch(arrays).tensors[1]
    gc.collect()
    ap.batch([np.zeros_like(array) for array in arrays])
    np.testing.assert_array_equal(sample, arrays[1])


@pytest.mark.parametrize("index", [slice(1, None), slice(0, 0), slice(None, None, -2), [3, -4, 3], [], np.array([1])])
def test_tensors_picks_samples_without_copying(arrays, index):
    b = ap.batch(arrays, "PKD3")
    numbers = np.arange(4)[index]
    picked = b.tensors[index]
    assert holds(ap.image.brightness(picked), [arrays[n] for n in numbers])
    assert [s.ctypes.data for s in picked] == [b.tensors[n].ctypes.data for n in numbers]


@pytest.mark.parametrize(
    ("index", "error"), [(4, IndexError), (-5, IndexError), (1.0, TypeError), (True, TypeError), ([True], TypeError)]
)
def test_bad_indices(arrays, index, error):
    with pytest.raises(error):
        ap.batch(arrays).tensors[index]


def test_numbers_tuples_and_one_array():
    assert holds(ap.batch([1, 2.5]), [1.0, 2.5])
    assert ap.batch([(1, 2), (3, 4, 5)]).shape == [(2,), (3,)]
    assert ap.batch(np.zeros((2, 1, 4, 5)), "PLN1").shape == [(1, 4, 5)] * 2


def test_dtype_rounds_and_saturates():
    assert ap.batch([np.array([-3, 0.5, 1.5, 300, np.nan])], dtype="U8").tensors[0].tolist() == [0, 0, 2, 255, 0]
    assert ap.batch([np.array([200], np.uint8)], dtype="I8").tensors[0].tolist() == [127]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda b: pickle.loads(pickle.dumps(b))])
def test_a_duplicate_has_memory_of_its_own(arrays, duplicate):
    original = ap.batch(arrays, "PKD3")
    twin = duplicate(original)
    original.tensors[0][...] = 0
    assert holds(ap.image.brightness(twin), arrays)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([np.zeros(2), np.zeros((2, 2))], {}, "differ in rank.*sample 1"),
        ([np.zeros(2), np.zeros(2, np.uint8)], {}, "differ in dtype.*dtype="),
        ([np.zeros((4, 5, 3))], {"layout": "PLN3"}, r"sample 0.*\(4, 5, 3\).*PLN3"),
        ([np.zeros((4, 5, 3))], {"layout": "HWC"}, "layout must be"),
        ([np.zeros(2)], {"device": "tpu"}, "device must be"),
        ([], {}, "needs dtype="),
    ],
)
def test_what_is_no_batch_is_refused(samples, options, message):
    with pytest.raises(ValueError, match=message):
        ap.batch(samples, **options)
