"""What holds for the call of every image op."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest

import augprim as ap
import seeded_calls
from augprim import debug
from augprim.image import box_filter, brightness, color_twist, phase, resize, rotate

SIZES = [(21, 34), (40, 19), (5, 70)]
every_call = pytest.mark.parametrize("call", seeded_calls.CALLS, ids=lambda call: call.name)


def pictures(seed=0, sizes=SIZES):
    rng = np.random.default_rng(seed)
    return ap.batch([seeded_calls.picture(rng, size, "PKD3", "U8") for size in sizes], "PKD3", dtype="U8")


def apply(call, sources, **options):
    return getattr(ap.image, call.op)(*sources, **call.fixed, **call.draw(np.random.default_rng(1)), **options)


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


@every_call
def test_a_batch_equals_its_samples_and_leaves_them_alone(call):
    sources = [pictures(n) for n in range(call.inputs)]
    assert same(apply(call, sources), [apply(call, samples) for samples in zip(*sources, strict=True)])
    assert same(sources[0], pictures())


@every_call
def test_a_roi_equals_a_crop(call):
    sources = [pictures(n) for n in range(call.inputs)]
    crops = [ap.batch([sample[1:5, 3:16] for sample in source], "PKD3") for source in sources]
    assert same(apply(call, sources, roi=(3, 1, 13, 4)), apply(call, crops))


@every_call
def test_the_layout_never_changes_a_value(call):
    packed = [pictures(n) for n in range(call.inputs)]
    planar = [ap.batch([sample.transpose(2, 0, 1) for sample in source], "PLN3") for source in packed]
    expected = apply(call, packed)
    assert same(apply(call, planar, layout="PKD3"), expected)
    for result in (apply(call, planar), apply(call, packed, layout="PLN3")):
        assert same([sample.transpose(1, 2, 0) for sample in result], expected)


@every_call
def test_empty_batches_and_samples(call):
    assert len(apply(call, [pictures(sizes=[])] * call.inputs)) == 0
    result = apply(call, [pictures(sizes=[(0, 4), (6, 7)])] * call.inputs)
    assert [sample.size > 0 for sample in result] == [False, True]


@pytest.mark.parametrize("form", [list, tuple, np.array, ap.batch, lambda values: list(np.float32(values))])
def test_each_sample_gets_its_own_value(form):
    gains = [0.5, 1.0, 2.0]
    expected = [np.rint(np.clip(sample * gain + 3, 0, 255)) for sample, gain in zip(pictures(), gains, strict=True)]
    assert same(brightness(pictures(), alpha=form(gains), beta=3), expected)


def test_the_rank_of_a_vector_decides_not_its_length():
    two = pictures(sizes=SIZES[:2])
    assert resize(two, size=[5, 6]).shape == [(5, 6, 3), (5, 6, 3)]
    assert resize(two, size=np.array([[5, 6], [7, 8]])).shape == [(5, 6, 3), (7, 8, 3)]


def test_choices_may_differ_by_sample():
    sizes = [3, 9, 3]
    expected = [box_filter(sample, kernel_size=size) for sample, size in zip(pictures(), sizes, strict=True)]
    assert same(box_filter(pictures(), kernel_size=sizes), expected)


def test_new_values_and_new_buffers_reuse_the_plan():
    prepared = []
    with debug.backend(lambda *launch: prepared.append(launch) or (lambda *_: None)):
        for angle in (10, 20.5, [1, 2, 3]):
            rotate(pictures(), angle=angle)
    assert len(prepared) == 1


def test_a_list_that_is_changed_in_place_is_read_again():
    size = [4, 4]
    resize(pictures(), size=size)
    size[0] = 6
    assert resize(pictures(), size=size).shape[0] == (6, 4, 3)


def test_right_angles_are_exact():
    picture = pictures(sizes=[(9, 9)]).tensors[0]
    for quarters in range(-2, 6):
        np.testing.assert_array_equal(rotate(picture, angle=90 * quarters), np.rot90(picture, quarters))


def test_only_moved_floats_escape_the_clamp():
    wild = np.array([[[-2, 0.25, 7, np.nan]]], np.float32)
    np.testing.assert_array_equal(rotate(wild, angle=0, interpolation="nearest"), wild)
    np.testing.assert_array_equal(brightness(wild), [[[0, 0.25, 1, 0]]])
    np.testing.assert_array_equal(brightness(wild * 1e30, dtype="U8"), [[[0, 255, 255, 0]]])


def test_strided_and_read_only_arrays_are_taken():
    picture = pictures().tensors[0]
    picture.flags.writeable = False
    np.testing.assert_array_equal(brightness(picture[::-1, ::2]), picture[::-1, ::2])


def test_out_is_filled_and_returned():
    picture, out = pictures().tensors[0], np.empty((3, *SIZES[0]), np.uint8)
    assert brightness(picture, layout="PLN3", out=out) is out
    np.testing.assert_array_equal(out, picture.transpose(2, 0, 1))


def read_only(array):
    array.flags.writeable = False
    return array


ONE = pictures().tensors[0]
GREY = np.zeros((1, 4, 5), np.uint8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: brightness(pictures(), alpha=21), ValueError, r"alpha must be in 0\.\.20"),
        (lambda: brightness(pictures(), beta=[0, float("nan"), 0]), ValueError, "beta.*sample 1"),
        (lambda: brightness(pictures(), alpha=[1, 2]), ValueError, "alpha has 2 entries for a batch of 3"),
        (lambda: brightness(pictures(), alpha="1"), TypeError, "alpha must be a number"),
        (lambda: brightness(pictures(), layout="PLN1"), ValueError, "layout cannot change"),
        (lambda: brightness(pictures(), dtype="int32"), ValueError, "dtype must be one of"),
        (lambda: brightness(pictures(), roi=(0, 0, 20, 5)), ValueError, "roi.*sample 1"),
        (lambda: brightness(pictures(), roi=(0, 0, 0, 5)), ValueError, "roi"),
        (lambda: brightness(pictures(), roi=(-1, 0, 2, 2)), ValueError, "roi"),
        (lambda: brightness(pictures(), roi=(n for n in range(4))), TypeError, "roi"),
        (lambda: brightness([ONE]), TypeError, "src must be a Batch or an array"),
        (lambda: brightness(ap.batch([ONE])), ValueError, "layout="),
        (lambda: brightness(ONE.astype(float)), ValueError, "src has dtype float64"),
        (lambda: brightness(np.zeros((3, 5, 3), np.uint8)), ValueError, r"fits both PKD3 and PLN3: use augprim\.batch"),
        (lambda: brightness(ONE, out=ONE), ValueError, "out shares memory"),
        (lambda: brightness(ONE, out=ONE[1:].copy()), ValueError, "out has shape"),
        (lambda: brightness(ONE, out=ONE.astype(np.int8)), ValueError, "out has dtype"),
        (lambda: brightness(ONE, out=ONE.copy()[::-1]), ValueError, "out must be C-contiguous"),
        (lambda: brightness(ONE, out=read_only(ONE.copy())), ValueError, "out is read-only"),
        (lambda: brightness(pictures().tensors[[0, 0]], out=pictures().tensors[[0, 0]]), ValueError, "share memory"),
        (lambda: color_twist(GREY), ValueError, "takes PKD3 or PLN3"),
        (lambda: phase(ONE, ONE[1:]), ValueError, "src2 has shape"),
        (lambda: resize(ONE, size=(0, 4)), ValueError, "size must be in 1"),
        (lambda: resize(ONE, size=(4.0, 4.0)), TypeError, "size must be an integer"),
        (lambda: resize(ONE, size=4), ValueError, "size must have 2 values"),
        (lambda: resize(ONE, size=(2**31 - 1, 2**31 - 1)), ValueError, "this src, size: the result"),
        (lambda: rotate(ONE, angle=float("inf")), ValueError, "angle must be finite"),
        (lambda: rotate(ONE, angle=1, interpolation="bicubic"), ValueError, "interpolation must be one of"),
        (lambda: box_filter(ONE, kernel_size=4), ValueError, "kernel_size must be one of"),
    ],
)
def test_a_bad_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_an_op_is_a_plain_function():
    keywords = "size, interpolation='bilinear', rpp_compat=False, roi=None, layout=None, dtype=None, out=None"
    assert str(inspect.signature(resize)) == f"(src, *, {keywords})"
    assert pickle.loads(pickle.dumps(resize)) is resize


def test_import_loads_no_compiler_and_no_decoder():
    script = "import sys; from augprim import *\n"
    script += "print(*{'llvmlite', 'cv2', 'cupy', 'PIL', 'augsuite'} & set(sys.modules))"
    root = ap.__path__[0] + "/.."
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, cwd=root).stdout == b"\n"
