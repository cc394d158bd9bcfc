"""A new shape costs the audio, nd and volume ops and the statistics few Python calls, and changes no bit or check."""

import sys

import numpy as np
import pytest

import augprim as ap
from augprim import debug
from augprim.calls.op import Op
from augprim.calls.ops import volume_resize
from augprim.compiler.expr import expression
from augprim.compiler.kinds import fft

audio, nd, voxel, image = ap.audio, ap.nd, ap.voxel, ap.image
TURN = (0.9, 0.1, 0, 1, -0.1, 0.9, 0, 0, 0, 0.1, 1, 0)
GRID = np.linspace(-2, 2, 3 * 2 * 3 * 3).reshape(3, 2, 3, 3)
N, M, S = (1, 2, 7, 450, 5001, 140_003), (1, 3, 40, 333, 4100), (5, 18, 31, 70)


def row(op, *shapes, sizes=M, dtype="f4", stored=None, most=70, **parameters):
    """`None` in a shape stands for each of `sizes`, and a parameter may be a function of that."""
    label = "-".join([op.__name__, *map(str, shapes), dtype, *parameters]).replace(" ", "").replace("None", "n")
    return pytest.param(op, shapes, sizes, np.dtype(dtype), stored, most, parameters, id=label)


def volume(op, layout, **more):
    shape = {"PLN1": (None, 19, None), "PLN2": (2, None, 19, None), "PKD3": (None, None, 19, 3)}[layout]
    return row(op, shape, sizes=S, stored=layout, **more)


def box(n):
    return 1, 2, n // 4, n // 5 + 1, 3, n // 2


ROWS = [
    row(audio.spectrogram, (None,), sizes=N, window_length=400, window_step=160, window_function=np.hanning(400)),
    row(audio.spectrogram, (None,), sizes=N[3:], window_length=400, layout="TF", center_windows=False),
    row(audio.mel_filter_bank, (201, None), num_filter=80, sample_rate=16000),
    row(audio.to_decibels, (80, None), most=90),
    row(audio.to_decibels, (None,), sizes=N, reference_magnitude=[0.5]),
    row(audio.resample, (None,), sizes=N[2:], in_rate=lambda n: 16000 + n % 999, out_rate=8000),
    row(audio.resample, (None, 2), sizes=N, in_rate=8000, out_rate=22050, quality=25),
    row(audio.resample, (None,), sizes=N[2:], in_rate=3, out_rate=2, rpp_compat=True),
    *(row(audio.pre_emphasis_filter, (None,), sizes=N, border_type=each) for each in ("zero", "clamp", "reflect")),
    row(audio.down_mixing, (None, 3), sizes=N),
    row(audio.slice, (None, 2), sizes=N, anchor=lambda n: n // 3, shape=999),
    row(audio.slice, (None,), dtype="u1", anchor=lambda n: n // 9 - 9, shape=999, enable_padding=True, fill_value=7),
    row(audio.audio_tensor_mul_scalar, (None,), sizes=(*N, 2_200_001), scalar_value=0.3),
    row(audio.non_silent_region_detection, (None,), sizes=N, cut_off_db=-0.2),
    row(audio.non_silent_region_detection, (None,), sizes=N, cut_off_db=-3, window_length=5),
    row(nd.log, (80, None), dtype="i1", rpp_compat=True),
    row(nd.tensor_add_tensor, (None, 5), (None, 5)),
    row(nd.tensor_subtract_tensor, (3, 7, None), (None,), dtype="u1"),
    row(nd.tensor_divide_tensor, (None, 1), (1, 70), dtype="i2"),
    row(nd.tensor_subtract_tensor, (1,), (2, None)),
    row(nd.tensor_subtract_tensor, (4, 1, None), (4, 5, None)),
    row(nd.concat, (3, None, 5), (3, 2, 5), axis=1),
    row(nd.concat, (None, 9), (None, 9), axis=0, dtype="u1"),
    row(nd.transpose, (80, None), perm=(1, 0), most=110),
    row(nd.transpose, (None, 9, 3), perm=[(2, 0, 1)], dtype="u1", most=110),
    row(nd.normalize, (80, None), axis_mask=2, most=110),
    row(nd.normalize, (None, 80), axis_mask=1, mean=0.5, scale=2, dtype="i1", rpp_compat=True, most=110),
    row(nd.normalize, (None, 80), axis_mask=1, mean=np.arange(80), most=None),
    volume(voxel.multiply_scalar, "PLN2", mul=0.3, dtype="i2"),
    volume(voxel.add_scalar, "PKD3", add=0.3, roi=box),
    volume(voxel.add_scalar, "PLN1", add=2, roi=lambda n: (1, 0, 2, 3, 19, 3)),
    volume(voxel.gaussian_noise_voxel, "PLN2", seed=3, roi=box),
    volume(voxel.flip_voxel, "PLN2", horizontal=True, depth=lambda n: n % 2, roi=box),
    volume(voxel.flip_voxel, "PKD3", vertical=True, depth=True, dtype="i4"),
    volume(voxel.slice, "PKD3", anchor=lambda n: (n // 2, -1, 3), shape=(9, 7, 30), dtype="u1"),
    volume(
        voxel.slice,
        "PLN2",
        anchor=(-2, 9, -1),
        shape=(9, 17, 8),
        enable_padding=True,
        fill_value=-9,
        dtype="i1",
        most=80,
    ),
    volume(
        voxel.slice, "PLN1", anchor=(1, -9, 1), shape=(9, 17, 8), enable_padding=True, fill_value=7, dtype="i8", most=80
    ),
    volume(voxel.z_score, "PLN2", dtype="i2", most=95),
    volume(voxel.gamma_correction, "PKD3", gamma=0.7, roi=box, most=90),
    volume(voxel.gaussian_filter, "PLN1", std_dev=lambda n: n / 50, most=90),
    volume(voxel.gaussian_filter, "PLN2", std_dev=(1, 0, 0.5), border="reflect", roi=box, most=110),
    volume(voxel.warp_affine, "PLN2", affine=TURN, fill_value=3, most=90),
    volume(voxel.warp_affine, "PKD3", affine=TURN, displacement=GRID, roi=box, size=lambda n: (n, 4, 5), most=110),
    volume(voxel.hq_resize, "PLN2", size=lambda n: (9, 7.5, n), roi=box, most=110),
    volume(voxel.hq_resize, "PKD3", size=(30, 4, 5), dtype="u1", most=110),
    row(image.tensor_sum, (None, 333, 3), sizes=M[2:], stored="PKD3"),
    row(image.tensor_stddev, (3, None, 333), sizes=M[2:], stored="PLN3", roi=lambda n: (3, 1, 300, n - 2)),
    row(image.tensor_max, (None, 50), stored="PLN1", dtype="u1", roi=lambda n: (0, n // 2, 50, 1)),
    row(image.histogram_equalize, (None, 50, 3), sizes=M[2:], stored="PKD3", dtype="u1"),
    row(image.histogram_equalize, (None, 50), stored="PLN1", dtype="u1", roi=lambda n: (5, n // 2, 40, 1 + n // 3)),
]
every_row = pytest.mark.parametrize(("op", "shapes", "sizes", "dtype", "layout", "most", "parameters"), ROWS)


def arguments(shapes, n, dtype, parameters):
    rng = np.random.default_rng(n)
    arrays = [rng.uniform(1, 120, [n if side is None else side for side in shape]).astype(dtype) for shape in shapes]
    return arrays, {name: value(n) if callable(value) else value for name, value in parameters.items()}


def as_batches(arrays, layout):
    if layout == "PLN1":
        arrays = [array[None] for array in arrays]
    return [ap.batch([array], layout) for array in arrays]


def python_calls(function, *args, **kwargs):
    """Return the code of every Python function that a call enters."""
    entered = []
    sys.setprofile(lambda frame, event, _: entered.append(frame.f_code) if event == "call" else None)
    try:
        function(*args, **kwargs)
    finally:
        sys.setprofile(None)
    return entered


@every_row
def test_a_plain_array_gives_the_bits_of_a_batch(op, shapes, sizes, dtype, layout, most, parameters):
    for n in (sizes[-1], *sizes):
        arrays, given = arguments(shapes, n, dtype, parameters)
        (wanted,), result = op(*as_batches(arrays, layout), **given), op(*arrays, **given)
        assert result.shape == wanted.shape[layout == "PLN1" and wanted.ndim > 1 :]
        assert result.dtype == wanted.dtype and result.tobytes() == wanted.tobytes()
        assert result.flags.writeable and result.flags.c_contiguous


@pytest.mark.parametrize(
    ("op", "shapes", "sizes", "dtype", "layout", "most", "parameters"),
    [each for each in ROWS if "seed" not in each.values[-1]],  # each sample of a batch draws other noise
)
def test_a_ragged_batch_and_out_give_the_bits_of_each_sample(op, shapes, sizes, dtype, layout, most, parameters):
    calls = [arguments(shapes, n, dtype, parameters) for n in (*sizes[:4], sizes[0])]
    wanted = [op(*arrays, **given) for arrays, given in calls]
    for (arrays, given), each in zip(calls, wanted, strict=True):
        out = np.full_like(each, 77)
        assert op(*arrays, **given, out=out) is out and out.tobytes() == each.tobytes()

    inputs = zip(*(arrays for arrays, _ in calls), strict=True)
    batches = [ap.batch([array[None] if layout == "PLN1" else array for array in each], layout) for each in inputs]
    given = {name: value * len(calls) if isinstance(value, list) else value for name, value in parameters.items()}
    given |= {name: [own[name] for _, own in calls] for name, value in parameters.items() if callable(value)}
    result = op(*batches, **given)
    backwards = ap.batch([np.full_like(each, 77) for each in result][::-1], result.layout).tensors[::-1]
    for made in (result, op(*batches, **given, out=result * 0), op(*batches, **given, out=backwards)):
        assert [each.tobytes() for each in made] == [each.tobytes() for each in wanted]


@every_row
def test_a_new_shape_traces_nothing_and_takes_few_calls(op, shapes, sizes, dtype, layout, most, parameters):
    def entered(n, wrap=list):
        arrays, given = arguments(shapes, n, dtype, parameters)
        return python_calls(op, *wrap(arrays), **given)

    n = max(size for size in sizes if size < 6000)
    for earlier in (n + 1, n + 2):
        entered(earlier)
    plain, batched = entered(n + 3), entered(n + 4, lambda arrays: as_batches(arrays, layout))
    files = {code.co_filename for code in plain + batched}
    assert not files & {expression.__file__} and fft.Transform.tables.__code__ not in plain + batched
    assert not any(code.co_name == "_triangles" for code in plain + batched)
    assert Op.run.__code__ in batched
    if most is not None:
        assert len(plain) <= most and Op.run.__code__ not in plain
        if op.__module__.split(".")[1] != "image":
            assert len(batched) <= most + 80 and not {"planner", "tabulate"} & {code.co_name for code in batched}


def floats(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("call", "good", "bad", "message"),
    [
        (lambda x: audio.spectrogram(x, center_windows=False), floats(600), floats(500), "fewer than window_length"),
        (lambda x: audio.mel_filter_bank(x, nfft=16), floats(9, 4), floats(8, 4), "nfft must be 14 or 15"),
        (audio.down_mixing, floats(99, 2), floats(2, 99), "looks like"),
        (audio.pre_emphasis_filter, floats(9), np.ones(9), "dtype float64"),
        (lambda x: audio.resample(x, in_rate=1, out_rate=2), floats(99, 2), floats(2, 99), "looks like"),
        (lambda rate: audio.resample(floats(9), in_rate=1, out_rate=rate), 2, 1e9, "too far above"),
        (lambda rate: audio.resample(floats(9), in_rate=1, out_rate=rate), 0.5, 1e-9, "too far below"),
        (lambda at: audio.slice(floats(9), anchor=at, shape=3), 8, 9, "leave nothing"),
        (lambda fill: audio.slice(np.ones(9, "u1"), anchor=0, shape=3, fill_value=fill), 255, 256, "fill_value"),
        (lambda x: nd.tensor_add_tensor(floats(2, 3), x), floats(3), floats(2), "does not broadcast"),
        (lambda x: nd.concat(floats(2, 3), x, axis=0), floats(1, 3), floats(1, 4), "may differ on axis 0"),
        (lambda x: nd.normalize(floats(3), axis_mask=1, std_dev=x), 1, -1, "std_dev"),
        (lambda roi: image.tensor_sum(floats(8, 9), roi=roi), (1, 1, 8, 7), (1, 1, 9, 7), "roi"),
        (lambda roi: image.tensor_sum(floats(8, 9), roi=roi), (1, 1, 8, 7), (1, 1, 0, 7), "roi"),
        (image.tensor_sum, floats(5, 9, 3), floats(3, 9, 3), "fits both"),
        (lambda roi: voxel.z_score(floats(7, 8, 9), roi=roi), (0, 0, 1, 9, 8, 6), (0, 0, 1, 9, 8, 7), "roi"),
        (lambda d: voxel.flip_voxel(floats(7, 8, 9), depth=d), True, 2, "depth"),
        (lambda z: voxel.slice(floats(7, 8, 9), anchor=(z, 0, 0), shape=(2, 2, 2)), 6, 7, "outside sample"),
        (lambda s: voxel.gaussian_filter(floats(7, 8, 9), std_dev=s), 1, 9, "std_dev"),
        (lambda f: voxel.warp_affine(np.ones((5, 6, 7), "u1"), affine=TURN, fill_value=f), 9, 256, "fill_value"),
        (
            lambda g: voxel.warp_affine(floats(5, 6, 7), affine=TURN, displacement=g),
            GRID,
            np.ones((9, 2, 3, 9)),
            "shape",
        ),
    ],
)
def test_what_is_wrong_is_refused_after_good_calls(call, good, bad, message):
    call(good), call(good)
    with pytest.raises(ValueError, match=message):
        call(bad)


@pytest.mark.parametrize("wrap", [lambda array: array, lambda array: ap.as_batch([array])], ids=["array", "batch"])
def test_a_wrong_out_is_refused_after_good_calls(wrap):
    memory, fixed = floats(30), floats(2, 6)
    source, fixed.flags.writeable = wrap(memory[:12].reshape(2, 6)), False
    for _ in range(2):
        nd.log(source, out=wrap(memory[12:24].reshape(2, 6)))
    for out, message in (
        (memory[11:23].reshape(2, 6), "shares memory"),
        (floats(6, 2), "shape"),
        (floats(12), "shape"),
        (np.ones((2, 6), np.int32), "dtype"),
        (fixed, "read-only"),
    ):
        with pytest.raises(ValueError, match=message):
            nd.log(source, out=wrap(out))
    with pytest.raises(ValueError, match="contiguous"):
        nd.log(source, out=floats(6, 2).T)
    with pytest.raises(ValueError, match="samples that share memory"):
        nd.log(ap.batch([floats(6)] * 2), out=ap.as_batch([memory[:6], memory[5:11]]))


def test_generated_code_scales_a_volume_as_the_definition_does():
    op, rng, taken = voxel.hq_resize._op, np.random.default_rng(0), 0
    defaults = {parameter.name: parameter.default for parameter in op.parameters}
    for _ in range(300):
        sides, roi = tuple(rng.integers(1, 300, 3).tolist()), tuple(rng.uniform(-200, 200, 6).tolist())
        settings = defaults | {
            "size": tuple((rng.uniform(0.1, 300, 3) if rng.random() < 0.5 else rng.integers(0, 30, 3)).tolist()),
            "roi": roi if rng.random() < 0.7 else None,
            "subpixel_scale": rng.random() < 0.5,
            "antialias": rng.random() < 0.5,
            "interpolation": str(rng.choice(["nearest", "linear", "lanczos"])),
            "mag_interpolation": "cubic" if rng.random() < 0.3 else None,
        }
        extents, (filters,), axes = op._by_definition(np.array([sides]), settings)
        wanted = [(tuple(extents[0].tolist()), filters, tuple(axes[0].tolist()))]
        found = op._quickly(volume_resize._scaler(filters, settings["subpixel_scale"]), [sides], settings)
        assert found == (wanted if all(settings["size"]) else None)
        taken += found is not None
    assert 250 < taken < 300


def test_a_list_of_options_that_changes_in_place_is_not_kept():
    squares, axes = ap.batch([floats(3, 3)] * 2), [0, 1]
    nd.concat(squares, squares, axis=axes)
    axes.reverse()
    larger = ap.batch([floats(4, 4)] * 2)
    assert nd.concat(larger, larger, axis=[0, 1]).shape == [(8, 4), (4, 8)]


def test_the_limit_on_results_holds_after_good_calls(monkeypatch):
    nd.log(floats(9)), nd.log(floats(9))
    monkeypatch.setenv("AUGPRIM_MAX_RESULT_BYTES", "400")
    nd.log(floats(100))
    for source in (floats(101), ap.batch([floats(50), floats(51)])):
        with pytest.raises(ValueError, match="over the limit"):
            nd.log(source)


def test_odd_arrays_and_other_back_ends_are_served_after_good_calls():
    values = np.arange(1, 61, dtype=np.float32).reshape(6, 10)
    wanted = nd.log(values)
    unaligned = np.frombuffer(b"." + values.tobytes(), np.float32, offset=1).reshape(6, 10)
    for odd in (np.asfortranarray(values), unaligned, *[values.astype(">f4")] * 2):
        np.testing.assert_array_equal(nd.log(odd), wanted)
    assert nd.log(values[:0]).shape == (0, 10)
    with debug.recorded() as kernels:
        nd.log(values)
    assert len(kernels) == 1


def test_a_window_that_changes_in_place_is_seen():
    window, clip = np.ones(8), floats(40)
    for _ in range(2):
        before = audio.spectrogram(clip, window_length=8, window_function=window)
    window *= 2
    np.testing.assert_array_equal(audio.spectrogram(clip, window_length=8, window_function=window), 4 * before)
