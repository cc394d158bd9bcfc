"""Every back end resamples and finds silence as the formulas say, and touches only its own bytes."""

import dataclasses
import functools
import math
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import numpy as np
import pytest

import augprim as ap
import nvrtc
import seeded_calls
from augprim import cuda, debug, host
from augprim.batches.formats import F32
from augprim.compiler import interpreter
from augprim.compiler.kinds.silence import Silence
from augprim.compiler.kinds.sinc_resampling import Sinc
from augprim.host.llvm import cpu_target

detect = ap.audio.non_silent_region_detection

LOBES = {0: 3, 25: 5, 50: 16, 100: 64}
# Frames, channels, the two rates and the quality.
RESAMPLINGS = [
    (0, 2, 8000, 16000, 50),
    (1, 1, 8000, 44100, 50),
    (5, 3, 44100, 8000, 0),
    (33, 0, 2, 3, 0),
    (70, 2, 22050, 22050, 50),
    (131, 7, 3, 2, 100),
    (3, 2, 1, 700.5, 0),
    (4001, 2, 16000, 18400, 50),
    (2500, 1, 48000, 16000, 25),
    (1700, 2, 16000, 15999, 100),
    (5000, 3, 44100, 4000, 50),
    (9000, 1, 192000, 250, 0),
    (40, 2, 2**20, 1, 50),
    (900, 1, 1000, 7, 100),
    (1900, 2, 44100, 16000, 25),
]
WINDOWS = [1, 2, 3, 7, 8, 9, 100, 255, 256, 257, 512, 700, 1025, 2047, 2048, 2049, 4096, 5000, 7001, 2**31 - 1]
BACK_ENDS = {
    "host": (None, host.prepare),
    "interpreter": (None, interpreter.prepare),
    "x86-64-v2": ("sse4.2", functools.partial(host.prepare, target=cpu_target.x86_level("x86-64-v2"))),
    "x86-64-v4": ("avx512vl", functools.partial(host.prepare, target=cpu_target.x86_level("x86-64-v4"))),
    "portable-16-lanes": (
        None,
        functools.partial(
            host.prepare, target=dataclasses.replace(cpu_target.current(), lanes=16, x86_intrinsics=False)
        ),
    ),
}


@pytest.fixture(params=BACK_ENDS)
def on_the_host(request):
    needs, prepare = BACK_ENDS[request.param]
    if needs and not llvm.get_host_cpu_features().get(needs):
        pytest.skip(f"this CPU has no {needs}")

    def run(function, sources, out):
        with debug.backend(prepare):
            function(sources, out)

    return run


def resampled(clip, in_rate, out_rate, quality, rpp_compat):
    if in_rate == out_rate:
        return clip
    lobes = LOBES[quality]
    grid = np.arange(-32 * lobes, 32 * lobes + 1) / 32
    window = np.sinc(grid) * (1 + np.cos(np.pi * grid * 64 / (64 * lobes + 1))) / 2
    position = np.arange(math.ceil(len(clip) * out_rate / in_rate))[:, None] * in_rate / out_rate
    stretch = 1 if rpp_compat else max(in_rate / out_rate, 1)
    weights = np.interp((np.arange(len(clip)) - position) / stretch, grid, window, left=0, right=0) / stretch
    return np.where((weights != 0).astype(F32) @ np.isnan(clip), np.nan, weights @ np.nan_to_num(clip))


def region(clip, cut_off_db=-60, window_length=2048, reference_power=0):
    if not clip.size:
        return [0, 0]
    means = np.convolve(clip.astype(float) ** 2, np.ones(min(window_length, clip.size)))[: clip.size] / window_length
    loud = np.flatnonzero((means >= (reference_power or np.nanmax(means)) * 10 ** (cut_off_db / 10)) & (means > 0))
    begin = max(loud[0] - window_length + 1, 0) if loud.size else 0
    return [begin, loud[-1] - begin + 1 if loud.size else 0]


@functools.cache
def clips_and_results(rank, rpp_compat):
    rng = np.random.default_rng(0)
    clips = [rng.uniform(-1, 1, row[:rank]).astype(F32) for row in RESAMPLINGS]
    clips[-1][431] = clips[-2][431] = np.nan  # it must spoil only the outputs whose taps reach it
    return clips, [
        resampled(clip, *row[2:], own) for clip, row, own in zip(clips, RESAMPLINGS, rpp_compat, strict=True)
    ]


def check_resampling(run):
    _, _, in_rate, out_rate, quality = zip(*RESAMPLINGS, strict=True)
    none, most = (False,) * len(quality), tuple(rate != 16000 for rate in in_rate)
    for rank, rpp_compat in ((1, none), (2, none), (2, most)):
        clips, expected = clips_and_results(rank, rpp_compat)
        out = seeded_calls.guarded([np.full(each.shape, 77, F32) for each in expected], None, rank)
        op = functools.partial(
            ap.audio.resample, in_rate=in_rate, out_rate=out_rate, quality=quality, rpp_compat=rpp_compat
        )
        run(lambda sources, out, op=op: op(*sources, out=out), [seeded_calls.guarded(clips, None, rank)], out)
        for got, wanted, row in zip(out, expected, RESAMPLINGS, strict=True):
            # A float32 sum of terms whose magnitudes add up to less than 4.
            np.testing.assert_allclose(got, wanted, rtol=0, atol=2e-6 * (row[2] != row[3]), err_msg=str(row))


def check_regions(run, clips, **parameters):
    out = seeded_calls.guarded([np.full(2, 77, np.int32) for _ in clips], None, 0)
    run(
        lambda sources, out: detect(*sources, **parameters, out=out),
        [seeded_calls.guarded(clips, None, len(clips))],
        out,
    )
    for index, (got, clip) in enumerate(zip(out, clips, strict=True)):
        own = {name: value[index] if isinstance(value, list) else value for name, value in parameters.items()}
        assert got.tolist() == region(clip, **own), f"{len(clip)} frames, {own}"


def swell(rng, frames):
    """Noise that fades in and out, so that the answer moves with any error in a sum."""
    return (rng.standard_normal(frames) * np.exp(-(np.linspace(-4, 6, frames) ** 2))).astype(F32)


def check_silence(run):
    rng = np.random.default_rng(1)
    clips = [swell(rng, int(rng.integers(9000, 13000))) for _ in WINDOWS]
    levels = rng.uniform(-40, -3, len(clips)).tolist()
    check_regions(run, clips, window_length=WINDOWS, cut_off_db=levels, reference_power=[0, 0.01] * (len(clips) // 2))

    burst = np.pad(rng.standard_normal(700) * 1e15, (2500, 5000)).astype(F32)
    whisper, spoilt = burst.copy(), np.ones(2100, F32)
    whisper[5500], spoilt[-3] = 1e-15, np.nan
    odd = [burst, whisper, burst * 1e-30 * 1e-20, spoilt, np.zeros(300, F32)]
    odd += [np.ones(frames, F32) for frames in (0, 1, 5, 2048)]
    for window in (5, 2100):
        check_regions(run, odd[:3] + odd[3 + (window > 5) :], window_length=window, cut_off_db=-700)
    check_regions(run, odd[4:], window_length=4, cut_off_db=0)
    check_regions(run, odd[4:], window_length=4, cut_off_db=1)
    check_regions(run, odd[5:6])


@pytest.mark.parametrize("check", [check_resampling, check_silence])
def test_on_the_host(on_the_host, check):
    check(on_the_host)


@pytest.mark.parametrize("check", [check_resampling, check_silence])
def test_cuda(runner, check):
    check(runner)


def test_positions_do_not_drift():
    frames = 3_000_000
    tone = np.sin(np.arange(frames) * 0.5).astype(F32)
    got = ap.audio.resample(tone, in_rate=44100, out_rate=16000)
    # The filter's own error is below 1e-3; a float32 position would be off by an eighth of a frame.
    np.testing.assert_allclose(got[-900:-100], np.sin(np.arange(len(got))[-900:-100] * 44100 / 16000 * 0.5), atol=1e-3)


RATIOS = [(48000, 16000), (44100, 16000), (16000, 15000), (192000, 1000), (48000, 47999), (22050, 8000)]


@pytest.mark.parametrize(("in_rate", "out_rate"), RATIOS)
def test_tones_are_kept_below_the_new_rate_s_half_and_removed_above(in_rate, out_rate):
    shares = np.concatenate([np.linspace(0, 0.4, 17), np.geomspace(0.625, 96, 300)])
    shares = shares[shares <= in_rate / out_rate / 2]
    angles = 2 * np.pi * np.outer(shares * out_rate / in_rate, np.arange(100 * in_rate // out_rate))
    cosines, sines = (
        np.array(list(ap.audio.resample(ap.batch(list(wave(angles).astype(F32))), in_rate=in_rate, out_rate=out_rate)))
        for wave in (np.cos, np.sin)
    )
    gains = np.hypot(cosines, sines)[:, 16:-17]
    assert np.abs(20 * np.log10(gains[shares <= 0.4])).max() < 0.1
    assert gains[shares > 0.4].max(initial=0) < 1e-3


@pytest.mark.parametrize(("up", "down"), [(1, 3), (160, 441), (15, 16), (1, 192), (23, 20), (3, 1)])
def test_resampling_is_scipy_s_up_to_the_ends(up, down):
    signal = pytest.importorskip("scipy.signal")
    clip, wider = np.random.default_rng(3).uniform(-1, 1, (20_001, 2)).astype(F32), max(up, down)
    got = ap.audio.resample(clip, in_rate=down, out_rate=up)
    # Our table is linear between its entries, which moves a weight by up to 4e-4.
    hann = signal.firwin(32 * wider + 1, 1 / wider, window="hann", scale=False)
    np.testing.assert_allclose(got, signal.resample_poly(clip, up, down, window=hann), atol=2e-3 * np.abs(got).max())

    # SciPy's own filter is another, so that the two agree only on what both keep or both remove.
    time = np.arange(len(clip)) * min(up / down, 1)
    tones = sum(np.sin(2 * np.pi * share * time) for share in (0.05, 0.3, 0.7)[: 2 + (down > 2 * up)])
    faded = (tones * signal.windows.tukey(len(clip))).astype(F32)
    got = ap.audio.resample(faded, in_rate=down, out_rate=up)
    np.testing.assert_allclose(got, signal.resample_poly(faded, up, down), atol=5e-3)


def test_a_long_sum_keeps_its_digits(runner):
    clip, step = np.full(300_000, 0.7, F32), 40_000
    options = {"in_rate": step, "out_rate": 1, "quality": 0}
    wanted, out = resampled(clip, *options.values(), False), seeded_calls.guarded([np.zeros(8, F32)], None, 0)
    runner(lambda sources, out: ap.audio.resample(*sources, **options, out=out), [ap.batch([clip])], out)
    for got in (*out, ap.audio.resample(clip, **options)):
        np.testing.assert_allclose(got, wanted, atol=1e-6)


def test_without_a_wider_filter_any_ratio_will_do():
    clip = np.arange(1, 301, dtype=F32)
    assert ap.audio.resample(clip, in_rate=1e30, out_rate=1e-30, rpp_compat=True) == pytest.approx([1])


@pytest.mark.parametrize(
    ("op", "arguments"),
    [("resample", {"in_rate": 2, "out_rate": 3}), ("down_mixing", {}), ("slice", {"anchor": 0, "shape": 1})],
)
def test_channels_first_is_refused_unless_it_is_meant(op, arguments):
    call = functools.partial(getattr(ap.audio, op), **arguments)
    with pytest.raises(ValueError, match=r"\(2, 65\) in sample 1, which looks like \(C, T\).*\(T, C\).*rpp_compat"):
        call(ap.batch([np.ones((65, 2), F32), np.ones((2, 65), F32)]))
    assert call(np.ones((2, 65), F32), rpp_compat=True).size
    assert call(np.ones((2, 64), F32)).size and call(np.ones((65, 65), F32)).size


@pytest.mark.parametrize("op", [ap.audio.spectrogram, ap.audio.pre_emphasis_filter, detect])
def test_ops_on_one_channel_name_the_axes_too(op):
    with pytest.raises(ValueError, match=r"looks like \(C, T\).*\(T,\)"):
        op(np.ones((1, 1000), F32))


def test_a_wide_spectrogram_is_no_clip():
    spectra = np.ones((9, 300), F32)
    scaled = ap.audio.audio_tensor_mul_scalar(ap.audio.to_decibels(spectra), scalar_value=2)
    assert scaled.shape == (9, 300) and ap.audio.mel_filter_bank(spectra, num_filter=2).shape == (2, 300)


def test_threads_change_nothing():
    clip = swell(np.random.default_rng(2), 600_000)

    def results(window):
        return detect(clip, window_length=window), ap.audio.resample(clip, in_rate=window, out_rate=window * 0.7)

    before, windows = ap.get_num_threads(), [10, 2048, 100_000]
    try:
        ap.set_num_threads(1)
        alone = list(map(results, windows))
        ap.set_num_threads(3)
        with ThreadPoolExecutor(3) as callers:
            np.testing.assert_equal(list(callers.map(results, windows * 3)), alone * 3)
    finally:
        ap.set_num_threads(before)
    assert alone[0][0].tolist() == region(clip, window_length=10)


def test_empty_batches():
    nothing = ap.batch(np.zeros((0, 5), F32))
    assert len(detect(nothing)) == len(ap.audio.resample(nothing, in_rate=1, out_rate=2)) == 0


@pytest.mark.parametrize(
    ("op", "shape", "arguments", "message"),
    [
        (detect, (4, 2), {}, "src has samples of rank 2"),
        (detect, (4,), {"window_length": 0}, "window_length"),
        (detect, (4,), {"reference_power": -1}, "reference_power"),
        (detect, (4,), {"reset_interval": 0}, "reset_interval"),
        (detect, (4,), {"out": np.zeros(2, F32)}, "out has dtype float32"),
        (ap.audio.resample, (4,), {"in_rate": 0, "out_rate": 1}, "in_rate must be finite and above 0"),
        (ap.audio.resample, (4,), {"in_rate": 1e-300, "out_rate": 1e30}, "out_rate is too far above"),
        (ap.audio.resample, (4,), {"in_rate": 1e30, "out_rate": 1e-300}, "out_rate is too far below"),
        (ap.audio.resample, (4,), {"in_rate": 1, "out_rate": 2, "quality": 101}, "quality"),
    ],
)
def test_bad_arguments(op, shape, arguments, message):
    with pytest.raises(ValueError, match=message):
        op(np.zeros(shape, F32), **arguments)


@pytest.mark.parametrize("kernel", [Sinc(5), Sinc(5, widened=True), Silence()], ids=str)
@pytest.mark.parametrize("cpu", [cpu_target.AARCH64, cpu_target.x86_level("x86-64-v4")], ids=lambda cpu: cpu.cpu)
def test_other_targets_compile(kernel, cpu):
    assert "ret" in host.assembly(kernel, cpu)


@pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs the nvidia-cuda-nvrtc-cu12 wheel")
@pytest.mark.parametrize(
    ("kernel", "architecture"),
    [(Sinc(3), 75), (Sinc(64), 90), (Sinc(3, True), 75), (Sinc(64, True), 90), (Silence(), 90)],
    ids=str,
)
def test_nvrtc_compiles_without_a_warning(kernel, architecture):
    cubin, log = nvrtc.compiled(cuda.source_code(kernel), architecture)
    assert cubin and not log
