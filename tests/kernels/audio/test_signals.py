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
    (300, 1, 1e30, 1e-30, 0),
    (3, 2, 1, 700.5, 0),
    (900, 1, 1000, 7, 100),
    (4001, 2, 16000, 18400, 50),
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


def resampled(clip, in_rate, out_rate, quality):
    if in_rate == out_rate:
        return clip
    lobes = LOBES[quality]
    grid = np.arange(-32 * lobes, 32 * lobes + 1) / 32
    window = np.sinc(grid) * (1 + np.cos(np.pi * grid * 64 / (64 * lobes + 1))) / 2
    position = np.arange(math.ceil(len(clip) * out_rate / in_rate))[:, None] * in_rate / out_rate
    taps = np.ceil(position).astype(int) + np.arange(-lobes, lobes)
    padded = np.pad(clip, [(lobes, lobes + 1)] + [(0, 0)] * (clip.ndim - 1))
    return np.einsum("nk,nk...->n...", np.interp(taps - position, grid, window), padded[taps + lobes])


def region(clip, cut_off_db=-60, window_length=2048, reference_power=0):
    if not clip.size:
        return [0, 0]
    means = np.convolve(clip.astype(float) ** 2, np.ones(min(window_length, clip.size)))[: clip.size] / window_length
    loud = np.flatnonzero((means >= (reference_power or np.nanmax(means)) * 10 ** (cut_off_db / 10)) & (means > 0))
    begin = max(loud[0] - window_length + 1, 0) if loud.size else 0
    return [begin, loud[-1] - begin + 1 if loud.size else 0]


def check_resampling(run):
    rng = np.random.default_rng(0)
    _, _, in_rate, out_rate, quality = zip(*RESAMPLINGS, strict=True)
    for rank in (1, 2):
        clips = [rng.uniform(-1, 1, row[:rank]).astype(F32) for row in RESAMPLINGS]
        clips[-2][431] = np.nan  # it must spoil only the outputs whose taps reach it
        expected = list(map(resampled, clips, in_rate, out_rate, quality))
        out = seeded_calls.guarded([np.full(each.shape, 77, F32) for each in expected], None, rank)
        op = functools.partial(ap.audio.resample, in_rate=in_rate, out_rate=out_rate, quality=quality)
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
        (ap.audio.resample, (4,), {"in_rate": 1, "out_rate": 2, "quality": 101}, "quality"),
    ],
)
def test_bad_arguments(op, shape, arguments, message):
    with pytest.raises(ValueError, match=message):
        op(np.zeros(shape, F32), **arguments)


@pytest.mark.parametrize("kernel", [Sinc(5), Silence()], ids=str)
@pytest.mark.parametrize("cpu", [cpu_target.AARCH64, cpu_target.x86_level("x86-64-v4")], ids=lambda cpu: cpu.cpu)
def test_other_targets_compile(kernel, cpu):
    assert "ret" in host.assembly(kernel, cpu)


@pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs the nvidia-cuda-nvrtc-cu12 wheel")
@pytest.mark.parametrize(("kernel", "architecture"), [(Sinc(3), 75), (Sinc(64), 90), (Silence(), 90)], ids=str)
def test_nvrtc_compiles_without_a_warning(kernel, architecture):
    cubin, log = nvrtc.compiled(cuda.source_code(kernel), architecture)
    assert cubin and not log
