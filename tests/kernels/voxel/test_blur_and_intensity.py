"""The blur against SciPy, and gamma and z-score against NumPy, with guard pages: on every back end."""

import numpy as np
import pytest

import augprim as ap
import cuda_runners
import seeded_calls
from augprim import debug, voxel
from augprim.batches.formats import DEPTHS, LAYOUTS

ndimage = pytest.importorskip("scipy.ndimage")

MODES = {"replicate": "nearest", "constant": "constant", "reflect": "reflect", "reflect101": "mirror"}
FORMATS = [("PLN4", "F32"), ("PKD3", "U8"), ("PKD4", "I16"), ("PKD5", "F16"), ("PLN1", "U16")]
EXTENTS = [(11, 35, 9), (0, 4, 4), (3, 2, 150), (1, 1, 1), (9, 5, 40)]
BOXES = [(2, 1, 1, 6, 33, 9), (0, 0, 0, 1, 1, 1), (0, 0, 1, 150, 2, 2), (0, 0, 0, 1, 1, 1), (0, 1, 0, 40, 3, 9)]


def on_the_host(function, sources, out):
    function(sources, out)


def interpreted(function, sources, out):
    with debug.interpreted():
        function(sources, out)


@pytest.fixture(params=[on_the_host, interpreted, *cuda_runners.RUNNERS])
def device(request):
    return request.param


def volumes(layout, depth, extents=EXTENTS):
    """As (channels, depth, height, width). Each channel has a scale of its own, and a third of the voxels are 0."""
    rng, channels, (dtype, low, high) = np.random.default_rng(0), LAYOUTS[layout].channels, DEPTHS[depth]
    low, high = (-500, 3000) if dtype.kind == "f" else (low, high)
    gains = 1 / np.arange(1, channels + 1)[:, None, None, None]
    shapes = [(channels, *each) for each in extents]
    return [(rng.uniform(low, high, shape) * gains * (rng.random(shape) > 0.3)).astype(dtype) for shape in shapes]


def check(device, op, layout, plain, reference, error, roi=None, dtype=None, **parameters):
    """`reference` gets a channel in float64 and its sample's parameters. Beyond `error`, storing may round once."""
    axis, expected = LAYOUTS[layout].channel_axis, []
    for n, volume in enumerate(plain):
        x, y, z, w, h, d = roi[n] if roi and volume.size else (0, 0, 0, *volume.shape[:0:-1])
        own = {name: value[n] if isinstance(value, list) else value for name, value in parameters.items()}
        channels = volume[:, z : z + d, y : y + h, x : x + w].astype(np.float64)
        expected.append(np.stack([reference(each, **own) if each.size else each for each in channels], axis))
    dtype = np.dtype(dtype or plain[0].dtype)
    source = seeded_calls.guarded([np.moveaxis(volume, 0, axis) for volume in plain], layout, bool(roi))
    out = seeded_calls.guarded([np.full(each.shape, 77, dtype) for each in expected], layout, not roi)
    device(lambda sources, out: op(*sources, **parameters, roi=roi, out=out), [source], out)
    relative, rounding = (float(np.finfo(dtype).eps), 0) if dtype.kind == "f" else (0, 0.5)
    for got, wanted in zip(out, expected, strict=True):
        np.testing.assert_allclose(got.astype(np.float64), wanted, relative, error + rounding)
    return out


def largest(plain):
    return max(np.abs(volume.astype(np.float64)).max(initial=0) for volume in plain)


def blurred(channel, std_dev, border="replicate"):
    return ndimage.gaussian_filter(channel, std_dev, mode=MODES[border])


def curved(channel, gamma):
    finite = np.isfinite(channel)
    low, high = channel[finite].min(initial=np.inf), channel[finite].max(initial=-np.inf)
    result = channel.copy()
    if high > low:
        result[finite] = low + (high - low) * ((channel[finite] - low) / (high - low)) ** gamma
    return result


def standardized(channel):
    counts, result = np.isfinite(channel) & (channel != 0), channel.copy()
    if counts.any():
        result[counts] = (channel[counts] - channel[counts].mean()) / (channel[counts].std() or 1)
    return result


@pytest.mark.parametrize(("layout", "depth"), FORMATS)
def test_the_blur_is_scipys_in_every_border(device, layout, depth):
    plain, borders = volumes(layout, depth), list(MODES)
    for turn, std_dev in enumerate([1, [(2, 0, 0.6), 1, 8, 3, (0, 2.5, 1.2)], (0.3, 1.9, 0), [0.7, 1, 2, 0, 3.1]]):
        border = [borders[(turn + n) % 4] for n in range(len(plain))]
        roi, error = BOXES if turn % 2 else None, 2**-21 * largest(plain)
        check(device, voxel.gaussian_filter, layout, plain, blurred, error, roi, std_dev=std_dev, border=border)


@pytest.mark.parametrize("border", MODES)
def test_the_blur_has_no_seams_between_jobs(border):
    plain = volumes("PLN1", "F32", [(7, 230, 700), (40, 60, 70)])
    parameters = {"std_dev": [(1, 1.5, 2), 1], "border": border}
    check(on_the_host, voxel.gaussian_filter, "PLN1", plain, blurred, 2**-21 * largest(plain), **parameters)


def test_the_blur_spreads_nan_no_farther_than_its_radius(device):
    plain = volumes("PLN1", "F32", [(12, 12, 40)])
    plain[0][0, 5, 6, 20], plain[0][0, 0, 0, 0] = np.nan, np.inf
    (got,) = check(device, voxel.gaussian_filter, "PLN1", plain, blurred, 0.002, std_dev=(0, 0.5, 1))
    assert np.isnan(got).sum() == 5 * 9


@pytest.mark.parametrize("roi", [None, BOXES])
@pytest.mark.parametrize(("layout", "depth"), FORMATS)
def test_gamma_goes_by_each_channels_range(device, layout, depth, roi):
    plain, gamma = volumes(layout, depth), [0.5, 1, 2.5, 2, 0] if roi else 1.5
    check(device, voxel.gamma_correction, layout, plain, curved, 2**-20 * largest(plain), roi, gamma=gamma)


@pytest.mark.parametrize("roi", [None, BOXES])
@pytest.mark.parametrize(("layout", "depth"), FORMATS)
def test_the_z_score_leaves_zeros_out(device, layout, depth, roi):
    dtype = np.float16 if depth == "F16" else np.float32
    check(device, voxel.z_score, layout, volumes(layout, depth), standardized, 1e-7, roi, dtype)


def test_awkward_channels(device):
    """Large enough for several parts: a large mean, values that are not finite, a wide range, and flat channels."""
    rng, shape = np.random.default_rng(1), (3, 100, 231)
    noise, brain = rng.normal(size=shape), rng.random(shape) > 0.4
    holes = np.where(rng.random(shape) < 0.01, rng.choice([np.nan, np.inf, -np.inf], shape), noise)
    others = [noise.clip(-1, 1) * 3e38, brain * 0.1, 0 * noise, noise * np.nan]
    plain = [np.stack([(1e7 + 2 * noise) * brain, holes, *others]).astype(np.float32)]
    (got,) = check(device, voxel.z_score, "PLN6", plain, standardized, 1e-7)
    assert not got[3:5].any()
    for channel, error in zip(plain[0], (4, 2e-6, 2e32, 0, 0, 0), strict=True):
        check(device, voxel.gamma_correction, "PLN1", [channel[None]], curved, error, gamma=0.7)


@pytest.mark.parametrize(
    "call", [voxel.z_score, lambda src: voxel.gaussian_filter(src, std_dev=1)], ids=["z_score", "blur"]
)
def test_threads_change_nothing(call):
    source, before, results = ap.batch(volumes("PLN1", "F32", [(40, 100, 130)]), "PLN1"), ap.get_num_threads(), []
    try:
        for threads in (1, 3):
            ap.set_num_threads(threads)
            results.append(call(source).tensors[0])
    finally:
        ap.set_num_threads(before)
    np.testing.assert_array_equal(*results)


@pytest.mark.gpu
def test_a_whole_subject_on_the_gpu():
    plain, run = volumes("PLN4", "F32", [(128, 128, 128)]), cuda_runners.on_the_gpu
    check(run, voxel.gaussian_filter, "PLN4", plain, blurred, 2**-21 * largest(plain), std_dev=1)
    check(run, voxel.gamma_correction, "PLN4", plain, curved, 2**-20 * largest(plain), gamma=0.7)
    check(run, voxel.z_score, "PLN4", plain, standardized, 1e-7)


@pytest.mark.parametrize(
    ("std_dev", "message"),
    [(8.5, r"std_dev must be in 0\.\.8"), ([1, 2, 3], "a tuple"), ((1, 2), "must have 3 values"), (-1, "std_dev")],
)
def test_a_bad_std_dev_is_named(std_dev, message):
    with pytest.raises(ValueError, match=message):
        voxel.gaussian_filter(np.zeros((1, 4, 5, 6), np.float32), std_dev=std_dev)
