"""Any number of channels, 16 bits and labels: each op gives the right values on every back end, or refuses in words."""

import itertools
import os

import numpy as np
import pytest

import augprim as ap
import cuda_runners
import nvrtc
import seeded_calls
from augprim import cuda, debug
from augprim.batches.formats import MOST_CHANNELS, parse_dtype
from every_format import CASES, Trial, takes

FORMATS = [
    *(("PKD4", "U8"), ("PKD3", "U16"), ("PLN1", "int64"), ("PKD13", "F32"), ("PLN1", "I16"), ("PKD2", "int32")),
    *(("PKD4", "U16"), ("PLN5", "U8"), ("PKD1", "bool"), ("PKD5", "I8"), ("PLN3", "uint64"), ("PKD4", "I16")),
    *(("PLN1", "U16"), ("PKD2", "F16"), ("PLN4", "uint32"), ("PKD4", "F32"), ("PKD3", "int64"), ("PKD7", "U16")),
]
# Planes of 64 bits cannot change their order.
REFUSED = {("image.channel_permute", "PLN3", "uint64")}


def is_taken(case, layout, depth):
    return takes(case, layout, parse_dtype(depth)) and (case.op, layout, depth) not in REFUSED


TAKEN = [(case, *format_) for case, format_ in itertools.product(CASES, FORMATS) if is_taken(case, *format_)]


def one_in(step):
    """AUGPRIM_TEST_ALL=1 takes every case in every format."""
    chosen = TAKEN[:: 1 if os.environ.get("AUGPRIM_TEST_ALL") else step]
    return pytest.mark.parametrize(("case", "layout", "depth"), chosen, ids=lambda each: getattr(each, "name", each))


def on_the_host(function, sources, out):
    function(sources, out)


def check(runner, trial):
    sources = trial.sources()
    with debug.interpreted():
        like = trial.call(sources)
    wrong = [~a if a.dtype.kind != "f" else a + 1000 for a in like]  # so that a value which is never written shows
    out = seeded_calls.guarded(wrong, like.layout, 1)
    runner(lambda sources, out: trial.call(sources, out=out), sources, out)
    trial.check(out)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_an_op_computes_a_format_or_says_that_it_cannot(case):
    for layout, depth in FORMATS:
        trial = Trial(case, layout, depth)
        with debug.interpreted():
            if is_taken(case, layout, depth):
                trial.check(trial.call(trial.sources()))
            else:
                with pytest.raises(ValueError, match=f"{layout}|{trial.dtype}"):
                    trial.call(trial.sources())


@one_in(17)
def test_on_the_host(case, layout, depth):
    check(on_the_host, Trial(case, layout, depth))


@cuda_runners.needs_gxx
@one_in(71)
def test_on_the_shim(case, layout, depth):
    check(cuda_runners.on_the_shim, Trial(case, layout, depth))


@pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs the nvidia-cuda-nvrtc-cu12 wheel")
@one_in(67)
def test_nvrtc_compiles_it(case, layout, depth):
    trial = Trial(case, layout, depth)
    with debug.recorded() as kernels:
        trial.call(trial.sources())
    assert kernels
    for source in set(map(cuda.source_code, kernels)):
        assert nvrtc.compiled(source)[1] == ""


@pytest.mark.gpu
@one_in(1)
def test_on_the_gpu(case, layout, depth):
    check(cuda_runners.on_the_gpu, Trial(case, layout, depth))


SCHEDULES = "flip vignette rotate resize resize-lanczos gaussian_filter median_filter tensor_stddev".split()  # noqa: SIM905
WIDE = [("PKD4", "U8"), ("PKD3", "U16"), (f"PKD{MOST_CHANNELS}", "F32"), (f"PLN{MOST_CHANNELS}", "U16")]


@pytest.mark.parametrize("runner", [pytest.param(on_the_host, id="host"), *cuda_runners.RUNNERS])
@pytest.mark.parametrize("name", SCHEDULES)
def test_many_tiles_and_the_most_channels(runner, name):
    (case,) = (case for case in CASES if case.name == f"image.{name}")
    everything = runner is cuda_runners.on_the_gpu or os.environ.get("AUGPRIM_TEST_ALL")
    for layout, depth in WIDE if everything else WIDE[:1]:
        check(runner, Trial(case, layout, depth, [(70, 531), (1, 1)]))


@pytest.mark.parametrize(("layout", "depth"), [("PKD4", "U8"), ("PKD3", "U16"), ("PLN2", "int64")])
def test_a_result_that_is_written_past_the_cache(layout, depth):
    (case,) = (case for case in CASES if case.name == "image.flip")
    (source,) = Trial(case, layout, depth, [(1100, 2001)]).sources()
    result = ap.image.flip(source, horizontal=True).tensors[0]
    assert np.array_equal(result, np.flip(source.tensors[0], 1 if "PKD" in layout else 2))


def test_each_channel_has_noise_of_its_own():
    grey = ap.batch([np.full((64, 64, 13), 0.5, np.float32)], "PKD13")
    volume = ap.batch([np.zeros((13, 4, 32, 32), np.int16)], "PLN13")
    with debug.interpreted():
        image = ap.image.noise(grey, noise_type="gaussian", std_dev=0.1, seed=1).tensors[0].reshape(-1, 13).T - 0.5
        voxels = ap.voxel.gaussian_noise_voxel(volume, std_dev=100, seed=1).tensors[0].reshape(13, -1)
    for draws in (image / 0.1, voxels / 100):
        np.testing.assert_allclose(np.cov(draws), np.eye(13), atol=0.1)


@pytest.mark.parametrize(("source", "result"), [("U16", "U8"), ("U8", "U16"), ("F32", "U16"), ("U16", "F32")])
def test_a_change_of_depth_and_layout_scales(source, result):
    whites = {"U8": 255, "U16": 65535, "F32": 1}
    shares = np.random.default_rng(0).random((9, 40, 4))
    picture = ap.batch([shares * whites[source]], "PKD4", source)
    got = ap.image.copy(picture, layout="PLN4", dtype=result).tensors[0]
    wanted = picture.tensors[0].transpose(2, 0, 1).astype("f8") / whites[source] * whites[result]
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-7 if result == "F32" else 0.51)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        *(((6, 7), 1), ((6, 3), 1), ((6, 7, 4), 1), ((4, 6, 7), 2), ((6, 7, 1), 1), ((40, 50, 13), 1)),
        *(((13, 40, 50), 2), ((3, 7, 4), 2), ((1, 7, 4), 2), ((4, 7, 3), 1), ((1, 7, 1), 2)),
    ],
    ids=str,
)
def test_a_plain_array_has_its_columns_where_one_expects(shape, axis):
    array = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    with debug.interpreted():
        np.testing.assert_array_equal(ap.image.flip(array, horizontal=True), np.flip(array, axis), strict=True)
        out = np.zeros_like(array)
        assert ap.image.flip(array, horizontal=True, out=out) is out
    np.testing.assert_array_equal(out, np.flip(array, axis))


def test_a_plain_volume_of_one_channel():
    volume = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
    with debug.interpreted():
        np.testing.assert_array_equal(ap.voxel.flip_voxel(volume, depth=True), volume[::-1], strict=True)


@pytest.mark.parametrize(
    ("shape", "dtype", "given", "message"),
    [
        ((4, 9, 4), "u1", {}, "both PKD4 and PLN4"),
        ((13, 9, 20), "u1", {}, "both PKD20 and PLN13"),
        ((40, 9, 50), "u1", {}, "C in 1..32"),
        ((5, 5), "i4", {"dtype": "F32"}, "must stay int32"),
        ((5, 5), "u1", {"dtype": "I16"}, "not I16"),
        ((5, 5), "i8", {"fill_value": 2**24 + 1}, "fill_value must be whole"),
        ((5, 5), "u4", {"fill_value": 0.5}, "fill_value must be whole"),
        ((5, 5), "?", {"fill_value": 2}, "in 0..1"),
        ((2, 5, 5), "i8", {"layout": "PKD2"}, "cannot change"),
    ],
    ids=str,
)
def test_what_cannot_be_done_is_said(shape, dtype, given, message):
    with debug.interpreted(), pytest.raises(ValueError, match=message):
        ap.image.rotate(np.zeros(shape, dtype), angle=5, interpolation="nearest", **given)


@pytest.mark.parametrize("dtype", ["?", "i4"])
@pytest.mark.parametrize(
    "function",
    [
        lambda src: ap.expr.where(src > 0, src, 0),
        lambda src: ap.expr.where(src.x > 0, src, 255),
        lambda src, *, share=0.5: ap.expr.where(src.x > 0, src, share * 255),
    ],
)
def test_a_defined_op_that_takes_labels_for_levels_is_refused(function, dtype):
    with pytest.raises(ValueError, match="can only be moved"):
        ap.define(function)(np.ones((5, 5), dtype))


def test_a_batch_may_have_more_channels_than_an_op_takes():
    with pytest.raises(ValueError, match="at most 32 channels"):
        ap.image.copy(ap.batch([np.zeros((224, 2, 2), np.uint8)], "PLN224"))
