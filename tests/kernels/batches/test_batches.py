import copy
import gc
import operator
import pickle
import weakref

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
    ("index", "error"),
    [
        (4, IndexError),
        (-5, IndexError),
        (1.0, TypeError),
        (True, TypeError),
        ([True], TypeError),
        (np.ones(4, bool), TypeError),
        (np.ones((1, 1), int), TypeError),
        ([0, 4], IndexError),
    ],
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
        ([np.zeros(2), np.zeros((2, 2))], {}, r"differ in rank.*sample 1, of shape \(2, 2\)"),
        ([np.zeros(2), np.zeros(2, np.uint8)], {}, "differ in dtype.*dtype="),
        ([np.zeros((4, 5, 3))], {"layout": "PLN3"}, r"sample 0.*\(4, 5, 3\).*PLN3"),
        ([np.zeros((4, 5, 3))], {"layout": "HWC"}, "layout must be"),
        ([np.zeros(2)], {"device": "tpu"}, "device must be"),
        (np.zeros((0, 4, 5)), {"layout": "PKD3"}, "does not fit layout"),
        ([], {}, "needs dtype="),
    ],
)
def test_what_is_no_batch_is_refused(samples, options, message):
    with pytest.raises(ValueError, match=message):
        ap.batch(samples, **options)


def test_selections_compose_and_the_batch_itself_takes_no_index(arrays):
    b = ap.batch(arrays)
    assert holds(b.tensors[1:], arrays[1:])
    np.testing.assert_array_equal(b.tensors[1:].tensors[0], arrays[1])
    with pytest.raises(TypeError, match=r"\.tensors.*\.slice"):
        b[0]


def test_as_batch_shares_the_contiguous_samples_of_one_array():
    whole = np.arange(48).reshape(4, 3, 4)
    for view, is_shared in [(whole, True), (whole[::-2], True), (whole[..., ::2], False)]:
        assert holds(ap.as_batch(view), view) and holds(ap.batch(view), view)
        assert [np.shares_memory(sample, whole) for sample in ap.as_batch(view)] == [is_shared] * len(view)
        assert not np.shares_memory(ap.batch(view).stack(), whole)


@pytest.mark.parametrize(
    "make", [ap.batch, ap.as_batch, lambda whole: ap.as_batch(list(whole)), lambda whole: ap.batch(list(whole))]
)
@pytest.mark.parametrize(
    ("index", "is_view"),
    [(slice(None), True), (slice(1, 3), True), ([2], True), (slice(0, 4, 2), False), ([1, 0], False)],
)
def test_stack_copies_only_samples_that_lie_apart(make, index, is_view):
    whole = np.arange(60, dtype=np.int16).reshape(4, 3, 5)
    b = make(whole)
    picked = b if index == slice(None) else b.tensors[index]
    stacked = picked.stack()
    np.testing.assert_array_equal(stacked, whole[index], strict=True)
    assert np.shares_memory(stacked, picked.tensors[0]) == is_view
    assert stacked.flags.writeable


def test_a_stack_keeps_every_owner_alive():
    memory = bytearray(range(8))
    owners = [np.frombuffer(memory, np.uint8, 4, start) for start in (0, 4)]
    stacked, watched = ap.as_batch(owners).stack(), list(map(weakref.ref, owners))
    del owners
    gc.collect()
    assert all(owner() is not None for owner in watched)
    memory[7] = 99
    assert stacked.tolist() == [[0, 1, 2, 3], [4, 5, 6, 99]]


@pytest.mark.parametrize("form", [lambda whole: whole, list])
def test_read_only_memory_stays_so(form):
    whole = np.frombuffer(bytes(8), np.uint8).reshape(2, 4)
    assert not ap.as_batch(form(whole)).stack().flags.writeable


def test_a_ragged_stack_needs_pad(arrays):
    with pytest.raises(ValueError, match=r"sample 1 has \(7, 3, 3\).*pad=True"):
        ap.batch(arrays).stack()


def test_stacks_of_nothing():
    assert ap.batch([], dtype="F32").stack().shape == (0, 0)
    assert ap.batch([np.zeros((0, 5))] * 2).stack().shape == (2, 0, 5)


OPERANDS = {
    "numbers": [np.array(-7), np.array(4), np.array(9)],
    "vectors": list(np.array([[3, 200], [5, 7], [255, 1]], np.uint8)),
    "ragged": [np.array([[-2.5]], np.float32), np.ones((0, 2), np.float32), np.full((3, 2), 4, np.float32)],
}


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod"])
@pytest.mark.parametrize("left", OPERANDS)
def test_arithmetic_is_numpys_sample_by_sample(name, left):
    function, samples = getattr(operator, name), OPERANDS[left]
    for right in (2, -0.75, np.int16(-3), np.array(5), *OPERANDS.values()):
        other, others = (ap.batch(right), right) if isinstance(right, list) else (right, [right] * 3)
        for got, operands in [
            (function(ap.batch(samples), other), (samples, others)),
            (function(other, ap.batch(samples)), (others, samples)),
        ]:
            for sample, wanted in zip(got, map(function, *operands), strict=True):
                np.testing.assert_array_equal(sample, wanted, strict=True)


def test_negation_layouts_and_no_samples(arrays):
    assert holds(-ap.batch([1, -2]), [-1, 2])
    assert (ap.batch(arrays, "PKD3") // ap.batch([1, 2, 3, 4])).layout == "PKD3"
    nothing = ap.batch([], dtype="U8") / 2
    assert (len(nothing), nothing.dtype) == (0, np.float64)


@pytest.mark.parametrize(
    ("other", "error", "message"),
    [
        (ap.batch([1, 2, 3]), ValueError, "2 samples and one of 3"),
        (ap.batch([(1, 2), (1, 2, 3)]), ValueError, r"sample 1 has the shapes \(2,\) and \(3,\)"),
        ([1, 2], TypeError, "unsupported operand"),
        (np.ones(2), TypeError, None),
    ],
)
def test_bad_arithmetic(other, error, message):
    with pytest.raises(error, match=message):
        ap.batch([(1, 2), (3, 4)]) + other


@pytest.mark.parametrize("dtype", ["U9,", "f4,,", ("f4", -1)], ids=repr)
def test_what_numpy_cannot_parse_as_a_type_is_named(dtype):
    with pytest.raises(TypeError, match="dtype must be"):
        ap.batch([1, 2], dtype=dtype)
