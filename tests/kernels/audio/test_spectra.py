"""Spectrograms and mel filters against NumPy in float64, on every back end."""

import dataclasses
import functools

import numpy as np
import pytest

import augprim as ap
import nvrtc
from augprim import cuda, debug, host
from augprim.compiler import interpreter
from augprim.host.llvm import cpu_target
from seeded_calls import guarded

SPEECH = {"nfft": 512, "window_length": 320, "window_step": 160}
FRAMINGS = {
    "speech": SPEECH,
    "radices 3, 5 and 7": {"nfft": 420, "window_length": 333, "window_step": 7, "layout": "TF", "power": 1},
    "prime": {"window_length": 101, "window_step": 150, "reflect_padding": False},
    "twice a prime": {"nfft": 26, "window_length": 9, "window_step": 40, "layout": "TF", "center_windows": False},
    "one point": {"window_length": 1, "window_step": 30},
    "two points": {"window_length": 2, "window_step": 30, "power": 1},
    "few frames in shared memory": {"nfft": 2048, "window_length": 2047, "window_step": 500},
    "beyond shared memory": {"nfft": 8191, "window_length": 4000, "window_step": 700},
}
BANKS = {
    "speech": {"num_filter": 80, "sample_rate": 16000},
    "htk": {"num_filter": 7, "min_freq": 1200.5, "max_freq": 9000, "mel_formula": "htk", "normalize": False},
    "empty filters": {"num_filter": 300, "min_freq": 1500},
}


def spectrogram(
    x,
    window_length,
    window_step,
    nfft=None,
    power=2,
    layout="FT",
    window_function=None,
    center_windows=True,
    reflect_padding=True,
):
    nfft = nfft or window_length
    if window_function is None:
        window_function = 0.5 - 0.5 * np.cos(2 * np.pi * (np.arange(window_length) + 0.5) / window_length)
    frames = np.zeros((0, window_length))
    if len(x):
        margins = (window_length // 2, (window_length + 1) // 2) if center_windows else 0
        padded = np.pad(x.astype(np.float64), margins, "reflect" if reflect_padding else "constant")
        frames = np.lib.stride_tricks.sliding_window_view(padded, window_length)[::window_step]
    spectra = np.abs(np.fft.rfft(frames * window_function, nfft)) ** power
    return spectra if layout == "TF" else spectra.T


def mel(x, num_filter, sample_rate=44100, min_freq=0, max_freq=0, mel_formula="slaney", normalize=True):
    ends = np.array([min_freq, max_freq or sample_rate / 2])
    if mel_formula == "htk":
        edges = np.geomspace(*(ends + 700), num_filter + 2) - 700
    else:
        mels = np.linspace(
            *(3 * f / 200 if f < 1000 else 15 + 27 * np.emath.logn(6.4, f / 1000) for f in ends), num_filter + 2
        )
        edges = np.where(mels < 15, 200 * mels / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    f, e = np.arange(len(x)) * sample_rate / (2 * len(x) - 2), edges[:, None]
    weights = np.minimum((f - e[:-2]) / (e[1:-1] - e[:-2]), (e[2:] - f) / (e[2:] - e[1:-1])).clip(0)
    return (weights * 2 / (e[2:] - e[:-2]) if normalize else weights) @ x


def clips(*lengths):
    """They fade by 80 dB, so that a frame which leaks into its neighbour shows."""
    rng = np.random.default_rng(4)
    return [(rng.normal(0.3, 1, n) * np.geomspace(1, 1e-4, n)).astype(np.float32) for n in lengths]


def results(run, op, arrays, wanted, options):
    out = guarded([np.full(each.shape, np.nan, np.float32) for each in wanted], None, 0)
    run(lambda sources, out: op(*sources, **options, out=out), [guarded(arrays, None, 1)], out)
    return zip(out, wanted, strict=True)


def assert_spectra_close(got, wanted, power=2, layout="FT", **_):
    """Each pass rounds once more at the size of the frame's peak; 2e-6 is 17 units in the last place of that."""
    got, wanted = got ** (1 / power), wanted ** (1 / power)
    assert got.shape == wanted.shape
    assert (np.abs(got - wanted) <= 2e-6 * wanted.max(axis=int(layout == "TF"), keepdims=True)).all()


def check_spectrogram(run, options):
    arrays = clips(2999, 2720, 0, 640, *([1, 2, 5] if options.get("center_windows", True) else [9]))
    for got, wanted in results(run, ap.audio.spectrogram, arrays, [spectrogram(x, **options) for x in arrays], options):
        assert_spectra_close(got, wanted, **options)


def check_mel(run, options):
    rng = np.random.default_rng(7)
    arrays = [
        rng.random(shape, np.float32) for shape in ((257, 131), (257, 64), (257, 0), (2, 33), (129, 1), (257, 15))
    ]
    for got, wanted in results(run, ap.audio.mel_filter_bank, arrays, [mel(x, **options) for x in arrays], options):
        # Sums of up to 60 positive terms. A bin on a filter's very edge may get a weight of 1e-16 or none.
        np.testing.assert_allclose(got, wanted, rtol=2e-6, atol=1e-12)


def on(prepare):
    def run(function, sources, out):
        with debug.backend(prepare):
            function(sources, out)

    return run


CHECKS = [
    pytest.param(functools.partial(check, options=options), id=f"{check.__name__[6:]}, {name}")
    for check, table in ((check_spectrogram, FRAMINGS), (check_mel, BANKS))
    for name, options in table.items()
]


@pytest.mark.parametrize("prepare", [host.prepare, interpreter.prepare], ids=["host", "interpreter"])
@pytest.mark.parametrize("check", CHECKS)
def test_on_the_cpu(check, prepare):
    check(on(prepare))


@pytest.mark.parametrize("check", CHECKS)
def test_in_cuda(check, runner):
    check(runner)


@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_every_width_of_register(lanes):
    """LLVM splits vectors that are wider than this CPU's."""
    cpu = dataclasses.replace(cpu_target.current(), lanes=lanes, x86_intrinsics=False)
    run = on(functools.partial(host.prepare, target=cpu))
    check_spectrogram(run, SPEECH)
    check_spectrogram(run, FRAMINGS["twice a prime"])
    check_mel(run, BANKS["speech"])


@pytest.mark.skipif(not nvrtc.AVAILABLE, reason="needs NVRTC")
@pytest.mark.parametrize("check", [CHECKS[n] for n in (0, 1, 4, 7, 8)])
def test_nvrtc_compiles_without_a_warning(check):
    kernels = set()
    check(on(lambda kernel, *rest: kernels.add(kernel) or interpreter.prepare(kernel, *rest)))
    (kernel,) = kernels
    cubin, log = nvrtc.compiled(cuda.source_code(kernel))
    assert cubin and not log


def test_each_sample_has_its_own_parameters():
    window = np.random.default_rng(1).normal(size=300)
    each = [
        SPEECH | {"window_function": None, "center_windows": True},
        {"nfft": 512, "window_length": 300, "window_step": 33, "window_function": window, "center_windows": False},
        {
            "nfft": 512,
            "window_length": 300,
            "window_step": 33,
            "window_function": window[::-1],
            "center_windows": False,
        },
        {"nfft": None, "window_length": 101, "window_step": 50, "window_function": None, "center_windows": True},
    ]
    arrays = clips(900, 800, 800, 700)
    got = ap.audio.spectrogram(ap.as_batch(arrays, None), **{name: [own[name] for own in each] for name in each[0]})
    for result, x, options in zip(got, arrays, each, strict=True):
        assert_spectra_close(result, spectrogram(x, **options))


def test_a_nan_spoils_only_the_frames_that_hold_it(runner):
    options = FRAMINGS["twice a prime"]
    (x,) = clips(400)
    x[[49, 88]] = np.nan  # just behind frame 1, and last in frame 2
    ((got, _),) = results(runner, ap.audio.spectrogram, [x], [spectrogram(x, **options)], options)
    for result in (got, ap.audio.spectrogram(x, **options)):
        assert np.flatnonzero(np.isnan(result).any(axis=1)).tolist() == [2]


def test_a_long_clip_is_cut_into_tiles():
    (x,) = clips(400_000)
    spectra = ap.audio.spectrogram(x, **SPEECH)
    assert_spectra_close(spectra, spectrogram(x, **SPEECH))
    bank = BANKS["speech"]
    np.testing.assert_allclose(ap.audio.mel_filter_bank(spectra, **bank), mel(spectra, **bank), rtol=2e-6)


@pytest.mark.parametrize("nfft", [3, 551, 552])
def test_mel_filters_lie_at_the_frequencies_of_the_bins(nfft):
    edges, hertz = np.geomspace(700, 700 + 11025, 82) - 700, np.fft.rfftfreq(nfft, 1 / 22050)
    bank = functools.partial(
        ap.audio.mel_filter_bank, np.eye(len(hertz), dtype=np.float32), sample_rate=22050, num_filter=80
    )
    wanted = [np.interp(hertz, edges[m : m + 3], [0, 1, 0]) for m in range(80)]
    np.testing.assert_allclose(bank(nfft=nfft, mel_formula="htk", normalize=False), wanted, atol=1e-7)
    np.testing.assert_array_equal(bank(nfft=nfft, rpp_compat=True), bank())


def test_an_empty_batch_gives_one():
    assert len(ap.audio.mel_filter_bank(ap.audio.spectrogram(ap.as_batch(np.zeros((0, 9), np.float32), None)))) == 0


@pytest.mark.parametrize(
    ("op", "shape", "options", "message"),
    [
        ("spectrogram", (600,), {"nfft": 511}, "nfft must be at least window_length"),
        ("spectrogram", (600,), {"power": 3}, "power must be one of 1, 2"),
        ("spectrogram", (600,), {"window_step": 0}, "window_step must be in 1"),
        ("spectrogram", (600,), {"window_function": np.ones(5)}, r"window_function must have the shape \(512,\)"),
        ("spectrogram", (511,), {"center_windows": False}, "src has a clip of 511 values"),
        ("spectrogram", (600, 2), {}, "src has samples of rank 2"),
        ("mel_filter_bank", (1, 4), {}, "at least 2 frequency bins"),
        ("mel_filter_bank", (9, 4), {"nfft": 18}, "nfft must be 16 or 17 for a spectrogram of 9 bins"),
        ("mel_filter_bank", (9, 4), {"max_freq": 22051}, "max_freq must be at most half"),
        ("mel_filter_bank", (9, 4), {"min_freq": 22050}, "min_freq must be below max_freq"),
        ("mel_filter_bank", (9, 4), {"mel_formula": "bark"}, "mel_formula must be one of"),
    ],
)
def test_bad_arguments_are_named(op, shape, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(ap.audio, op)(np.zeros(shape, np.float32), **options)
