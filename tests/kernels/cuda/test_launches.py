"""What a call asks of CuPy, and in which order: against a fake whose streams run late."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import augprim as ap
import fake_cupy
import shim
from augprim import backends, cuda, debug
from augprim.cuda.launch import launches
from cuda_runners import needs_gxx, pictures

pytestmark = needs_gxx

DIMMED = ap.define(lambda src, share=0.5: src * (1 - share))


@pytest.fixture
def gpu(monkeypatch):
    return fake_cupy.Gpu(monkeypatch)


def regions(count, seed):
    return np.random.default_rng(seed).uniform((0, 0, 10, 9), (8, 4, 16, 12), (count, 4)).tolist()


def resized(images, roi):
    return ap.image.hq_resize(images, (5, 6), roi=roi)


def assert_as_on_the_shim(gpu, result, images, roi):
    with debug.backend(shim.prepare):
        np.testing.assert_array_equal(gpu.read(result), list(resized(images, roi)))


@pytest.mark.parametrize(("count", "copies"), [(1, 0), (8, 0), (9, 1), (140, 2)])
def test_new_regions_take_few_calls_and_no_more_memory(gpu, count, copies):
    images = pictures([(16, 24)] * count)
    results = [resized(gpu.shared(images), regions(count, seed)) for seed in range(3)]
    assert gpu.calls == (["copy"] * copies + ["fill_tables", "run"]) * 3
    assert len(gpu.blocks) == len(results) + 1
    gpu.stream.synchronize()
    for seed, result in enumerate(results):
        assert_as_on_the_shim(gpu, result, images, regions(count, seed))


@pytest.mark.parametrize(("enlarged", "kernels"), [((511, 512), 1), ((512, 512), 2)])
@pytest.mark.parametrize("way", [contextlib.nullcontext, lambda: debug.backend(backends.native)])
def test_only_a_large_enlargement_takes_a_kernel_of_its_own(gpu, way, enlarged, kernels):
    with way():
        ap.image.hq_resize(gpu.shared(pictures([(16, 24)] * 2)), [(5, 6), enlarged])
    assert gpu.calls == ["fill_tables", "run"] * kernels


def test_a_capturing_stream_refuses_new_shapes(gpu, monkeypatch):
    gpu.use(stream := fake_cupy.Stream())
    monkeypatch.setattr(stream, "is_capturing", lambda: True)
    with pytest.raises(RuntimeError, match="capturing"):
        resized(gpu.shared(pictures([(16, 24)])), regions(1, 0))
    assert not gpu.calls


def test_a_repeated_call_is_one_launch(gpu):
    images, roi = pictures([(16, 24)] * 2), regions(2, 0)
    for _ in range(2):
        resized(gpu.shared(images), roi)
    resized(gpu.shared(images), regions(2, 1))
    gpu.calls.clear()
    result = resized(gpu.shared(images), roi)
    assert gpu.calls == ["run"]
    gpu.stream.synchronize()
    assert_as_on_the_shim(gpu, result, images, roi)


@pytest.mark.parametrize("handle", [None, fake_cupy.PER_THREAD])
def test_no_stream_relies_on_the_work_of_another(gpu, handle):
    images, roi = pictures([(16, 24)] * 2), regions(2, 0)

    def call():
        gpu.use(stream := fake_cupy.Stream(handle))
        return stream, [resized(gpu.shared(images), roi) for _ in range(2)]

    queued = []
    for _ in range(launches._STREAMS_KEPT + 2):
        with ThreadPoolExecutor(1) as thread:  # each ends before the next starts, which may then get its number
            queued.append(thread.submit(call).result())
    for stream, results in reversed(queued):
        stream.synchronize()
        for result in results:
            assert_as_on_the_shim(gpu, result, images, roi)


@pytest.mark.parametrize("layout", ["PKD3", "PLN3"])
@pytest.mark.parametrize(
    "call",
    [
        lambda src: ap.image.brightness(src, alpha=2),
        lambda src: ap.image.blend(src, src, alpha=0.5, roi=[(0, 1, 20, 5), (1, 0, 4, 5)]),
        lambda src: ap.image.box_filter(src, kernel_size=3),
        lambda src: ap.image.rotate(src, angle=30),
        lambda src: ap.image.resize(src, size=(7, 9), roi=(1, 0, 4, 5)),
        lambda src: ap.image.hq_resize(src, [(19, 30), (2, 2)]),
        lambda src: ap.fuse(lambda src: ap.image.brightness(ap.image.resize(src, size=(7, 9)), alpha=2))(src),
        DIMMED,
    ],
)
def test_generated_code_lays_a_call_out_as_its_planner_does(gpu, monkeypatch, call, layout):
    def launch(self, bases, packed_params, count):
        tables = self._tables
        laid_out.append((self._kernel.text, tables.content, tables.passes, tables.taps))

    laid_out, images = [], gpu.shared(pictures([(9, 20), (5, 7)], layout))
    monkeypatch.setattr(launches._Launch, "__call__", launch)
    with debug.backend(backends.native):
        call(images)
    planned, laid_out = laid_out, []
    monkeypatch.setattr(cuda, "prepare", None)  # which the planner would call
    call(images)
    assert planned and laid_out == planned


def test_equal_axes_share_their_taps():
    def prepare(kernel, work, device):
        ((_, tables),) = launches.tables_of(kernel, work, 1)
        blocks.append(tables.taps[0][0])
        return lambda *arguments: None

    blocks = []
    with debug.backend(prepare):
        resized(pictures([(16, 24)] * 20), regions(1, 0)[0])
    assert blocks == [2]


@pytest.mark.parametrize(
    ("name", "settings"),
    [("brightness", {"alpha": 1.5}), ("rotate", {"angle": 30}), ("box_filter", {"kernel_size": 3})],
)
def test_new_shapes_take_one_copy_and_one_launch(gpu, name, settings):
    op, batches = getattr(ap.image, name), [pictures([(9 + n, 20), (5, 7 + n)]) for n in range(3)]
    results = [op(gpu.shared(images), **settings) for images in batches]
    assert gpu.calls == ["copy", "run"] * 3
    gpu.stream.synchronize()
    for images, result in zip(batches, results, strict=True):
        with debug.interpreted():
            for got, wanted in zip(gpu.read(result), op(images, **settings), strict=True):
                np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("slice", {"anchor": [(-2, 3), (1, -1)], "shape": (6, 9), "fill_value": [7, 200], "enable_padding": True}),
        ("ricap", {"permuted_indices": (1, 0, 0, 1), "input_crop_region": [(1, 1, 4, 3)] * 4}),
        ("erase", {"anchor_box_info": [(0, 0, 3, 3), (50, 0, 51, 1), (2, 2, 5, 4)], "colors": np.eye(3) * 99}),
        ("pixelate", {"pixelation_percentage": [50, 0]}),
    ],
)
def test_rectangles_and_blocks_of_new_shapes_give_what_the_interpreter_does(gpu, name, settings):
    for n in range(2):
        images = pictures([(10, 20 + 2 * n), (6 + 2 * n, 8)])
        result = getattr(ap.image, name)(gpu.shared(images), **settings)
        gpu.stream.synchronize()
        with debug.interpreted():
            for got, wanted in zip(gpu.read(result), getattr(ap.image, name)(images, **settings), strict=True):
                np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(
    ("op", "settings", "passes"),
    [
        (ap.voxel.flip_voxel, {"depth": [True, False], "roi": (1, 0, 1, 4, 3, 2)}, 1),
        (ap.voxel.slice, {"anchor": [(0, 0, 0), (-1, 2, 1)], "shape": (3, 3, 4), "enable_padding": True}, 2),
        (ap.voxel.hq_resize, {"size": (2, 9, 9), "interpolation": "nearest"}, 2),
        (ap.audio.to_decibels, {}, 2),
    ],
)
def test_volumes_and_clips_of_new_shapes_give_what_the_interpreter_does(gpu, op, settings, passes):
    rng, is_clip = np.random.default_rng(0), op is ap.audio.to_decibels
    for n in range(2):
        arrays = [rng.random(shape, np.float32) for shape in ((2, 4, 4 + n, 5), (2, 5, 4, 6 + n))]
        batch = ap.batch([array.ravel() for array in arrays]) if is_clip else ap.batch(arrays, "PLN2")
        gpu.calls.clear()
        result = op(gpu.shared(batch), **settings)
        assert gpu.calls.count("run") == passes
        gpu.stream.synchronize()
        with debug.interpreted():
            for got, wanted in zip(gpu.read(result), op(batch, **settings), strict=True):
                np.testing.assert_array_equal(got, wanted)
