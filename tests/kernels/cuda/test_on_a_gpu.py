"""What only a real GPU can show: streams, threads, and arrays that come from elsewhere."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import augprim as ap
import seeded_calls
from augprim import debug
from augprim.batches import devices
from augprim.cuda.launch import driver

pytestmark = pytest.mark.gpu

_SPIN = """extern "C" __global__ void spin(long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {}
}"""


@pytest.fixture
def cupy():
    return devices.cupy()


@pytest.fixture
def images():
    rng = np.random.default_rng(0)
    return ap.batch([seeded_calls.picture(rng, size, "PKD3", "U8") for size in [(31, 45), (0, 4), (90, 133)]], "PKD3")


def interpreted(op, *sources, **parameters):
    with debug.interpreted():
        return op(*sources, **parameters)


def assert_equal(got, expected):
    assert (got.layout, got.dtype, got.shape) == (expected.layout, expected.dtype, expected.shape)
    for a, b in zip(got.cpu(), expected, strict=True):
        np.testing.assert_array_equal(a, b)


def keep_busy(cupy):
    """Holds the current stream for about half a second."""
    cupy.RawKernel(_SPIN, "spin")((1,), (1,), (np.int64(10**9),))


def test_a_batch_goes_there_and_back(cupy, images):
    there = images.gpu()
    assert there.device == f"gpu:{cupy.cuda.Device().id}" and there.gpu() is there
    assert all(isinstance(sample, cupy.ndarray) for sample in there)
    assert_equal(there, images)
    assert_equal(ap.batch(there.tensors[::-1]), images.tensors[::-1])


def test_a_plain_array_gives_a_plain_array(cupy, images):
    result = ap.image.rotate(cupy.asarray(images.tensors[0]), angle=30)
    assert isinstance(result, cupy.ndarray)
    np.testing.assert_array_equal(result.get(), interpreted(ap.image.rotate, images.tensors[0], angle=30))


def test_torch_tensors_are_shared_both_ways(images):
    torch = pytest.importorskip("torch")
    stack = np.stack([images.tensors[2]] * 3)
    source = torch.from_numpy(stack).cuda()
    target = torch.zeros_like(source)
    shared = ap.as_batch(source, "PKD3")
    assert shared.tensors[0].data.ptr == source.data_ptr()
    result = ap.image.brightness(shared, beta=[1, 2, 3], out=ap.as_batch(target, "PKD3"))
    assert torch.from_dlpack(result.tensors[1]).data_ptr() == target[1].data_ptr()
    expected = interpreted(ap.image.brightness, ap.batch(stack, "PKD3"), beta=[1, 2, 3])
    np.testing.assert_array_equal(target.cpu().numpy(), np.stack(list(expected)))


def test_imread_to_the_gpu(images, tmp_path):
    pictures, paths = images.tensors[::2], [tmp_path / "small.png", tmp_path / "large.png"]
    for picture, path in zip(pictures, paths, strict=True):
        Image.fromarray(picture).save(path)
    there = ap.imread(paths, device="gpu")
    assert there.device.startswith("gpu")
    assert_equal(there, pictures)


def test_a_call_joins_the_current_stream_and_does_not_wait_for_it(cupy, images):
    source, staging = images.gpu(), ap.image.brightness(images.gpu(), alpha=0)
    out = ap.image.resize(ap.image.resize(source, size=(9, 9), interpolation="nearest"), size=(20, 21))
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        keep_busy(cupy)
        ap.image.brightness(source, out=staging)
        ap.image.resize(staging, size=(20, 21), interpolation="nearest", out=out)  # a new plan, with tables to fill
        assert not stream.done
        stream.synchronize()
    assert_equal(out, interpreted(ap.image.resize, images, size=(20, 21), interpolation="nearest"))


def test_tables_outlive_their_plan_while_a_launch_is_queued(cupy, images):
    source = images.gpu()
    out = ap.image.resize(source, size=(50, 50), interpolation="nearest")
    out.tensors[2].fill(0)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        keep_busy(cupy)
        ap.image.resize(source, size=(50, 50), interpolation="nearest", out=out)
    for width in range(1, 140):  # more plans than an op keeps
        ap.image.resize(source, size=(50, width), interpolation="nearest")
        gc.collect(0)
    stream.synchronize()
    assert_equal(out, interpreted(ap.image.resize, images, size=(50, 50), interpolation="nearest"))


@pytest.mark.parametrize("count", [1, 8, 300])
def test_new_regions_queue_behind_a_busy_stream(cupy, count):
    """The tables of 8 pictures travel as arguments, and those of 300 in several copies."""
    rng = np.random.default_rng(count)
    pictures = ap.batch([seeded_calls.picture(rng, (40, 60), "PKD3", "U8") for _ in range(count)], "PKD3")
    source, regions = pictures.gpu(), rng.uniform((0, 0, 25, 20), (20, 10, 40, 30), (4, count, 4)).tolist()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.cuda.Device().synchronize()
        # Compiling and the pool's first allocations would wait for the GPU.
        outs = [ap.image.hq_resize(source, (16, 12), roi=regions[0]) for _ in regions]
        stream.synchronize()
        keep_busy(cupy)
        for roi, out in zip(regions[::-1], outs[::-1], strict=True):
            ap.image.hq_resize(source, (16, 12), roi=roi, out=out)
        assert not stream.done
        stream.synchronize()
    for roi, out in zip(regions, outs, strict=True):
        expected = interpreted(ap.image.hq_resize, pictures, size=(16, 12), roi=roi)
        assert np.abs(out.cpu().stack().astype(int) - expected.stack()).max() <= 1
        assert_equal(out, ap.image.hq_resize(source, (16, 12), roi=roi).cpu())


def test_launches_go_straight_to_the_driver(cupy, images, monkeypatch):
    source = images.gpu()
    ap.image.brightness(source, beta=9)
    monkeypatch.setattr(driver, "np", None)  # which only the way through CuPy uses
    assert_equal(ap.image.brightness(source, beta=3), interpreted(ap.image.brightness, images, beta=3))


def test_threads_share_a_plan_on_streams_of_their_own(cupy, images):
    source = images.gpu()
    cupy.cuda.Device().synchronize()

    def turned(angle):
        with cupy.cuda.Stream(non_blocking=True):
            return [ap.image.rotate(source, angle=angle) for _ in range(20)][-1].cpu()

    with ThreadPoolExecutor(8) as pool:
        for angle, result in enumerate(pool.map(turned, range(16))):
            assert_equal(result, interpreted(ap.image.rotate, images, angle=angle))
