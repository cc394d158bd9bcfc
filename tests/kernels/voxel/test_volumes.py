"""The volume ops against NumPy, with guard pages: on the host, on the CUDA shim and on a GPU."""

import numpy as np
import pytest

import augprim as ap
import cuda_runners
import seeded_calls
from augprim import voxel

EXTENTS = [(5, 7, 33), (0, 4, 4), (3, 40, 65), (1, 1, 1)]
BOXES = [(2, 1, 1, 30, 5, 3), (0, 0, 0, 1, 1, 1), (1, 0, 1, 64, 40, 2), (0, 0, 0, 1, 1, 1)]


def on_the_host(function, sources, out):
    function(sources, out)


@pytest.fixture(
    params=[on_the_host, cuda_runners.on_the_shim, pytest.param(cuda_runners.on_the_gpu, marks=pytest.mark.gpu)]
)
def device(request):
    return request.param


def volumes(layout, dtype):
    rng = np.random.default_rng(0)
    return [rng.uniform(0, 255, (*extents, 1 if layout == "PLN1" else 3)).astype(dtype) for extents in EXTENTS]


def check(device, op, layout, plain, expected, **parameters):
    def stored(arrays):
        return [array if layout == "PKD3" else np.moveaxis(array, -1, 0) for array in arrays]

    out = seeded_calls.guarded([array + 1 for array in stored(expected)], layout, 1)
    device(
        lambda sources, out: op(*sources, **parameters, out=out), [seeded_calls.guarded(stored(plain), layout, 0)], out
    )
    for got, wanted in zip(out, stored(expected), strict=True):
        np.testing.assert_array_equal(got, wanted)


def cropped(plain):
    boxes = zip(plain, BOXES, strict=True)
    return [v[z : z + d, y : y + h, x : x + w] if v.size else v for v, (x, y, z, w, h, d) in boxes]


@pytest.mark.parametrize("layout", ["PKD3", "PLN3"])
def test_arithmetic_on_a_box_is_not_clamped(device, layout):
    plain, gains = volumes(layout, np.float32), [80, 1, -0.5, 3]
    expected = [volume * np.float32(gain) for volume, gain in zip(cropped(plain), gains, strict=True)]
    check(device, voxel.multiply_scalar, layout, plain, expected, mul=gains, roi=BOXES)


@pytest.mark.parametrize(("layout", "dtype"), [("PKD3", np.uint8), ("PLN1", np.float32)])
def test_flips_act_inside_the_box(device, layout, dtype):
    plain = volumes(layout, dtype)
    expected = [np.flip(volume, axes) for volume, axes in zip(cropped(plain), [(0, 2), (), (0, 1), ()], strict=True)]
    flags = {"horizontal": [1, 0, 0, 0], "vertical": [0, 0, 1, 0], "depth": 1}
    check(device, voxel.flip_voxel, layout, plain, expected, **flags, roi=BOXES)


def test_a_slice_is_padded_on_every_side(device):
    plain = volumes("PLN3", np.float32)
    padded = [np.pad(volume, [(50, 50)] * 3 + [(0, 0)], constant_values=-7.5) for volume in plain]
    expected = [volume[49:55, 48:60, 53:93] for volume in padded]
    expected[1] = plain[1][:, :4, 3:]
    window = {"anchor": (-1, -2, 3), "shape": (6, 12, 40), "fill_value": -7.5, "enable_padding": True}
    check(device, voxel.slice, "PLN3", plain, expected, **window)


def test_every_plane_gets_noise_of_its_own():
    noise = voxel.gaussian_noise_voxel(np.zeros((1, 6, 50, 50), np.float32), seed=3)[0]
    assert np.abs(np.corrcoef(noise.reshape(6, -1)) - np.eye(6)).max() < 0.1


VOLUME = np.zeros((1, 4, 5, 6), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: voxel.add_scalar(VOLUME, add=1, roi=(0, 0, 2, 6, 5, 3)), "roi.*4 deep"),
        (lambda: voxel.add_scalar(VOLUME.astype(np.uint8), add=1), "src has dtype uint8"),
        (lambda: voxel.add_scalar(ap.batch([VOLUME[0, :3]], "PLN3"), add=1), "src must hold volumes"),
        (lambda: voxel.slice(VOLUME, anchor=(4, 0, 0), shape=(1, 1, 1)), "outside sample 0"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
