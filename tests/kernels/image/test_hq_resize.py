"""`hq_resize` against known values and the float64 reference: on the host, the interpreter, the CUDA shim and a GPU."""

import pickle

import numpy as np
import pytest

import augprim as ap
import cuda_runners
import nvrtc
import seeded_calls
import shim
from augprim import cuda, debug, image, voxel
from augprim.compiler import interpreter
from augsuite.references import hq_resize as reference

ROW = np.array([0, 10, 50, 200, 255, 255, 0, 100], np.float32)
LIMITS = {"uint8": 0.55, "int8": 0.55, "float16": 1e-3, "float32": 5e-6}  # from the unrounded reference
SIZES = {
    2: [(37, 53), (1, 1), (0, 5), (9, 130), (70, 8), (21, 19)],
    3: [(5, 7, 33), (1, 1, 1), (4, 0, 4), (14, 9, 6), (3, 20, 17), (9, 5, 11)],
}


def on_the_host(function, sources, out):
    function(sources, out)


def on_the_interpreter(function, sources, out):
    with debug.backend(interpreter.prepare):
        function(sources, out)


@pytest.fixture(
    params=[
        on_the_host,
        on_the_interpreter,
        pytest.param(cuda_runners.on_the_shim, marks=pytest.mark.skipif(not shim.AVAILABLE, reason="needs g++")),
        pytest.param(cuda_runners.on_the_gpu, marks=pytest.mark.gpu),
    ]
)
def device(request):
    return request.param


def run(device, plain, expected, layouts, depth, **keywords):
    """Samples have their channels last, whatever the layouts."""

    def stored(arrays, layout):
        return [array if layout == "PKD3" else np.moveaxis(array, -1, 0) for array in arrays]

    op = (image if plain[0].ndim == 3 else voxel).hq_resize
    out = seeded_calls.guarded(stored([np.full(np.shape(e), 99, depth) for e in expected], layouts[1]), layouts[1], 1)
    source = seeded_calls.guarded(stored(plain, layouts[0]), layouts[0], 0)
    device(lambda sources, out: op(*sources, **keywords, layout=layouts[1], dtype=depth, out=out), [source], out)
    return [sample if layouts[1] == "PKD3" else np.moveaxis(sample, 0, -1) for sample in out]


def check(device, rank, layouts, depths, **keywords):
    """A list has a value for each sample."""
    rng, channels = np.random.default_rng(rank), 1 if layouts[0] == "PLN1" else 3
    (white, black), (out_white, out_black) = ((1 if "float" in d else 255, -128 * (d == "int8")) for d in depths)
    plain = [(rng.random((*size, channels)) * white + black).astype(depths[0]) for size in SIZES[rank]]
    expected = []
    for n, sample in enumerate(plain):
        own = {name: value[n] if isinstance(value, list) else value for name, value in keywords.items()}
        values = reference.resize((sample.astype(float) - black) / white, range(rank), **own).values
        expected.append((values if out_white == 1 else values.clip(0, 1)) * out_white + out_black)
    for got, wanted in zip(run(device, plain, expected, layouts, depths[1], **keywords), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=LIMITS[depths[1]])


def boxes(rank):
    """Between pixels, flipped and overhanging at random. The last misses its sample."""
    rng, sides = np.random.default_rng(5), np.array(SIZES[rank])[:, ::-1] + 1
    length = rng.uniform(0.3, 1.4, sides.shape) * sides * rng.choice((-1, 1), sides.shape)
    start = rng.uniform(0.2, 0.8, sides.shape) * sides - length / 2
    start[-1] -= 100
    return np.hstack((start, length)).tolist()


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({}, [27.907, 191.905, 108.372]),
        ({"antialias": False}, [8.333, 227.5, 16.667]),
        ({"interpolation": "nearest"}, [10, 255, 0]),
        ({"interpolation": "cubic"}, [16.320, 208.512, 108.164]),
        ({"interpolation": "lanczos"}, [10.189, 213.587, 110.939]),
        ({"interpolation": "gaussian"}, [20.167, 203.979, 93.479]),
        ({"interpolation": "cubic", "roi": (6.25, 0, -3.5, 1)}, [154.309, 275.443, 255, 225.203, 141.555]),
    ],
)
def test_the_values_that_dali_gives(device, keywords, expected):
    plain, expected = ROW.reshape(1, 8, 1), np.reshape(expected, (1, -1, 1))
    keywords = {"size": expected.shape[:2], **keywords}
    (got,) = run(device, [plain], [expected], ("PLN1", "PLN1"), "float32", **keywords)
    np.testing.assert_allclose(got, expected, rtol=0, atol=6e-4)
    np.testing.assert_allclose(reference.resize(plain, (0, 1), **keywords).values, expected, rtol=0, atol=6e-4)


@pytest.mark.parametrize(
    ("layouts", "depths", "keywords"),
    [
        (("PKD3", "PKD3"), ("uint8", "uint8"), {}),
        (("PKD3", "PLN3"), ("uint8", "float16"), {"min_interpolation": "lanczos", "mag_interpolation": "gaussian"}),
        (("PLN3", "PKD3"), ("float16", "int8"), {"interpolation": "cubic", "mag_interpolation": "nearest"}),
        (("PLN3", "PLN3"), ("int8", "int8"), {"antialias": False, "subpixel_scale": False}),
        (("PLN1", "PLN1"), ("float32", "float32"), {"interpolation": ["cubic", "nearest", "gaussian"] * 2}),
    ],
)
def test_images_match_the_reference(device, layouts, depths, keywords):
    check(device, 2, layouts, depths, size=(20, 23), **keywords)
    sizes = [(11.4, None), (3, 2), (4, 4), (0, 171.5), (1, 1), (40, 7)]
    check(device, 2, layouts, depths, size=sizes, roi=boxes(2), **keywords)


@pytest.mark.parametrize(
    ("layouts", "depths", "keywords"),
    [
        (("PKD3", "PLN3"), ("uint8", "int8"), {"min_interpolation": "cubic", "mag_interpolation": "linear"}),
        (("PLN3", "PLN3"), ("int8", "float32"), {"interpolation": ["nearest", "gaussian"] * 3, "antialias": False}),
    ],
)
def test_volumes_match_the_reference(device, layouts, depths, keywords):
    check(device, 3, layouts, depths, size=(6, 8, 10), **keywords)
    sizes = [(2.4, 0, 40), (3, 2, 2), (4, 4, 4), (3, None, None), (9, 4, 5), (1, 7, 7)]
    check(device, 3, layouts, depths, size=sizes, roi=boxes(3), **keywords)


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("mode", ["default", "stretch", "not_larger", "not_smaller"])
def test_every_mode_sizes_as_the_reference_does(rank, mode):
    formats = ("PLN1", "PLN1"), ("float32", "float32")
    for size, max_size in ((9, 0, 14.5), None), ((0, 12.3, 7), 25), ((0.01, 0.2, 30), (8, 40.5, 12)[-rank:]):
        check(on_the_host, rank, *formats, size=size[-rank:], mode=mode, max_size=max_size)


@pytest.mark.parametrize(
    ("extents", "keywords", "expected"),
    [
        ((375, 500), {"resize_shorter": 256}, (256, 341)),
        ((375, 500), {"resize_longer": [100]}, (75, 100)),
        ((600, 1200), {"resize_shorter": 800, "max_size": 1400}, (700, 1400)),
        ((720, 1280), {"size": (480, 640), "mode": "not_larger"}, (360, 640)),
        ((0, 5), {"size": (3, 4)}, (0, 4)),
        ((0, 5), {"size": (3, 0)}, (0, 5)),
        ((0, 0), {"size": (3, 4)}, (0, 0)),
        ((6, 5), {"size": (3, 4), "roi": (1, 1, 0, 2)}, (3, 0)),
    ],
)
def test_sizes(extents, keywords, expected):
    source = ap.batch([np.zeros((*extents, 3), np.uint8)], "PKD3")
    assert image.hq_resize(source, **keywords).shape == [(*expected, 3)]


def test_the_reference_narrows_the_interval_to_keep_the_scale():
    assert reference.spans((375, 500), resize_shorter=256)[1] == pytest.approx((341, 0.2441, 499.7559), abs=1e-4)


def test_the_reference_marks_a_centre_between_two_pixels():
    answer = reference.resize(ROW[:6], (0,), size=(3,), interpolation="nearest")
    assert answer.values.tolist() == [10, 200, 255]
    assert (answer.ties.at.tolist(), answer.ties.options.tolist()) == ([0, 1], [[0, 50]])


def test_tiles_join_without_a_seam_and_a_negative_extent_mirrors():
    picture = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    whole = image.hq_resize(picture, (16, 24))
    halves = [image.hq_resize(picture, (16, 12), roi=(x, 0, 30, 40)) for x in (0, 30)]
    np.testing.assert_array_equal(np.hstack(halves), whole)
    np.testing.assert_array_equal(image.hq_resize(picture, (40, 60), roi=(60, 0, -60, 40)), picture[:, ::-1])


def test_a_nan_reaches_only_the_outputs_that_have_a_tap_on_it(device):
    plain = np.ones((12, 12, 1), np.float32)
    plain[3, 3] = np.nan
    expected = reference.resize(plain, (0, 1), size=(17, 17), interpolation="cubic").values
    (got,) = run(device, [plain], [expected], ("PLN1", "PLN1"), "float32", size=(17, 17), interpolation="cubic")
    np.testing.assert_allclose(got, expected, atol=1e-6)


@pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs the nvidia-cuda-nvrtc-cu12 wheel")
def test_nvrtc_builds_both_passes_of_a_volume_without_local_memory():
    source = ap.batch([np.zeros((4, 4, 4, 3), np.uint8)], "PKD3")
    with debug.recorded() as kernels:
        voxel.hq_resize(source, (2, 3, 5), min_interpolation="lanczos")
    logs = [nvrtc.compiled(cuda.source_code(k), 90, "--ptxas-options=--warn-on-local-memory-usage")[1] for k in kernels]
    assert logs == ["", ""]


def test_samples_that_shrink_and_grow_share_one_launch():
    prepared = []

    def prepare(kernel, work, device):
        prepared.append(work.sample.tolist())
        return interpreter.prepare(kernel, work, device)

    source = ap.batch([np.zeros((*size, 3), np.uint8) for size in SIZES[2]], "PKD3")
    with debug.backend(prepare):
        image.hq_resize(source, (20, 23), min_interpolation="cubic")
    assert prepared == [[0, 1, 3, 4, 5]]


@pytest.mark.parametrize(("op", "size"), [(image.hq_resize, (2, 2)), (voxel.hq_resize, (2, 2, 2))])
def test_a_batch_of_none_gives_none_and_the_op_pickles(op, size):
    source = ap.batch([np.zeros((*size, 3), np.uint8)], "PKD3").tensors[:0]
    assert len(pickle.loads(pickle.dumps(op))(source, size)) == 0


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "exactly one"),
        ({"size": (2, 2), "resize_longer": 3}, "exactly one"),
        ({"resize_shorter": 3, "mode": "stretch"}, "mode cannot be 'stretch' with resize_shorter"),
        ({"resize_shorter": 0}, "resize_shorter must give at least one extent"),
        ({"size": (2, 2, 2)}, "size must have 2 values"),
        ({"size": 2}, "size must have 2 values"),
        ({"size": [(2, 2), (0, None)]}, r"size must give at least one extent above 0 \(sample 1\)"),
        ({"size": [(2, 2)] * 3}, "size has 3 entries"),
        ({"size": (-2, 2)}, "size must be finite and at least 0"),
        ({"size": np.array([(2, 2), (np.nan, 2)])}, r"size must be finite.*\(sample 1\)"),
        ({"size": (1e30, 0)}, "size is too large"),
        ({"size": (2, 2), "roi": (0, 0, np.inf, 1)}, "roi must be in"),
        ({"size": (2, 2), "roi": (0, 0, 1e9, 1)}, "roi reaches too far"),
        ({"size": (2, 2), "max_size": 0}, "max_size must be finite and above 0"),
        ({"size": (2, 2), "max_size": [(4, 4), (4, 4)]}, "max_size must be one number or 2"),
        ({"size": (2, 2), "mode": "fit"}, "mode must be one of"),
        ({"size": (2, 2), "antialias": [True, False]}, "antialias must be one value for the whole batch"),
        ({"size": (2, 2), "interpolation": "bilinear"}, "interpolation must be one of"),
        ({"size": (2, 2), "mag_interpolation": ["cubic", "box"]}, "mag_interpolation must be one of"),
    ],
)
def test_bad_arguments_are_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        image.hq_resize(ap.batch(np.zeros((2, 4, 5, 3), np.uint8), "PKD3"), **keywords)
