"""The limits of the audio, misc and statistics cases: careful float32 code passes QA, and sloppy code fails it."""

import functools

import numpy as np
import pytest
from PIL import Image

import augsuite
from augsuite.implementations import modules
from augsuite.references import audio, nd

F32 = np.float32
using = functools.partial
FIRST = "only the first variant"  # among the flags; it has no name to be asked for by


@pytest.fixture
def statuses(outcomes, monkeypatch):
    """Runs QA on a function of one sample, in place of augprim's op."""

    def of(function, suite, case, *flags, convention=None):
        op = augsuite.per_sample(function)
        op = augsuite.differs("its library's way", convention=convention)(op) if convention else op
        monkeypatch.setattr(modules, "augprim_op", lambda _: op)
        with np.errstate(all="ignore"):
            found = outcomes(
                "--qa_mode", 1, "--case_list", case, *(flag for flag in flags if flag != FIRST), suite=suite
            )
        print(*(outcome.reason for outcome in found), sep="\n")  # shown if the test fails
        return {outcome.status for outcome in (found[:1] if FIRST in flags else found)}

    return of


def library(name):
    return pytest.importorskip(name)


def tensor(x):
    return library("torch").from_numpy(np.array(x, F32))


def coarse(x, bits):
    """Round to so many bits of mantissa: 11 is a matrix unit's TF32, and about 16 a quick approximation's."""
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(fraction * 2**bits), exponent - bits).astype(F32)


def running(x, axis=0):
    return np.cumsum(x, axis, dtype=F32).take(-1, axis)


def silence(x, *, cut_off_db, window_length, reference_power, reset_interval, sums):
    power = sums(np.pad(x * x, (window_length, 0)), window_length) / F32(window_length)
    loud = np.flatnonzero((power > 0) & (power >= (reference_power or power.max()) * 10 ** (cut_off_db / 10)))
    begin = max(loud[0] - window_length + 1, 0) if loud.size else 0
    return np.array([begin, loud[-1] - begin + 1 if loud.size else 0], np.int32)


def window_sums(squares, length):
    return np.lib.stride_tricks.sliding_window_view(squares[1:], length).sum(axis=1)


def sums_at_hops(squares, length):
    return window_sums(squares, length)[::8].repeat(8)[: len(squares) - length]


def decibels(x, *, cut_off_db, multiplier, reference_magnitude, log10):
    return np.maximum(F32(multiplier) * log10(np.maximum(x / F32(reference_magnitude or x.max()), 0)), cut_off_db)


def pre_emphasis(x, *, coeff, border_type, number=F32):
    before = {"zero": x[:1] * 0, "clamp": x[:1], "reflect": x[1:2]}[border_type]
    return x - F32(number(coeff)) * np.concatenate([before, x[:-1]])


def down_mixing(x, *, normalize_weights, weight=F32):
    return x if x.ndim == 1 else x @ np.full(x.shape[1], weight(1 / x.shape[1]), F32)


def spectrogram(x, *, window_length, window_step, nfft, transform, **_):
    """With the parameters of the case's first variant, and a window that is worked out in float32."""
    window = 0.5 - 0.5 * np.cos(F32(2 * np.pi / window_length) * (np.arange(window_length, dtype=F32) + 0.5))
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(x, window_length // 2, "reflect"), window_length)
    return np.abs(transform(frames[::window_step] * window, nfft)).T ** 2


def fourier_matrix(frames, nfft, angle=np.float64):
    turns = np.outer(np.arange(frames.shape[1]), np.arange(nfft // 2 + 1))
    return frames @ np.exp(-1j * turns.astype(angle) * angle(2 * np.pi / nfft)).astype(np.complex64)


def librosa_spectrogram(x, *, window_length, window_step, nfft, **_):
    stft = library("librosa").stft(x, n_fft=nfft, hop_length=window_step, win_length=window_length, pad_mode="reflect")
    return np.abs(stft) ** 2


def torch_spectrogram(x, *, window_length, window_step, nfft, **_):
    window = library("torch").hann_window(window_length)
    return tensor(x).stft(nfft, window_step, window_length, window, return_complex=True).abs() ** 2


def mel(x, *, weights=F32, **params):
    return weights(audio.mel_filter_bank(np.eye(len(x)), **params)) @ x


def mel_of_float32_edges(x, *, sample_rate, min_freq, max_freq, num_filter, mel_formula, normalize):
    exact = audio.mel_edges(min_freq, max_freq or sample_rate / 2, mel_formula, num_filter)
    edges = 700 * (np.exp(np.log1p(exact / 700).astype(F32)) - 1)[:, None]  # by way of a float32 mel
    hertz, widths = np.linspace(0, sample_rate / 2, len(x), dtype=F32), np.diff(edges, axis=0)
    weights = np.minimum((hertz - edges[:-2]) / widths[:-1], (edges[2:] - hertz) / widths[1:]).clip(0)
    return (weights * 2 / (edges[2:] - edges[:-2]) if normalize else weights) @ x


def scipy_resample(x, *, in_rate, out_rate, quality):
    if in_rate == out_rate:
        return x
    signal, wider = library("scipy.signal"), max(in_rate, out_rate) // np.gcd(in_rate, out_rate)
    hann = signal.firwin(2 * audio.resampling_lobes(quality) * wider + 1, 1 / wider, window="hann", scale=False)
    return signal.resample_poly(x, out_rate, in_rate, window=hann.astype(F32))


def torchaudio_resample(x, *, in_rate, out_rate, quality):
    lobes = audio.resampling_lobes(quality)
    resampler = library("torchaudio.transforms").Resample(in_rate, out_rate, lowpass_filter_width=lobes, rolloff=1)
    return resampler(tensor(x.T.copy())).numpy().T


def resample_at_float32_step(x, *, in_rate, out_rate, quality):
    """The step is off by a few units in its last place, as one that is added up is."""
    y = audio.resample(x, in_rate=in_rate * (1 + 2e-7), out_rate=out_rate, quality=quality)
    return np.resize(y, (-(-len(x) * out_rate // in_rate), *x.shape[1:]))


def normalize(x, *, axis_mask, mean, std_dev, scale, shift, statistics):
    if mean is None:
        centre, deviation = statistics(x, nd.reduced_axes(axis_mask, x.ndim))
        gain = np.where(deviation == 0, 0, F32(scale) / deviation)
        return (x - centre) * gain + F32(shift)
    centre, deviation = (each.reshape(nd.statistics_shape(x.shape, axis_mask)) for each in (mean, std_dev))
    gain = np.where(deviation == 0, 1, F32(scale) / deviation)
    return x * gain + (F32(shift) - centre * gain)  # folded, as in a batch norm


def two_passes(x, axes, ddof=0):
    return x.mean(axes, keepdims=True), x.std(axes, keepdims=True, ddof=ddof)


def torch_moments(x, axes):
    return [each.numpy() for each in library("torch").std_mean(tensor(x), axes, correction=0, keepdim=True)][::-1]


def mean_of_squares(x, axes):
    centre = x.mean(axes, keepdims=True)
    return centre, np.sqrt(np.maximum((x * x).mean(axes, keepdims=True) - centre * centre, 0))


def with_epsilon(x, axes):
    return x.mean(axes, keepdims=True), np.sqrt(x.var(axes, keepdims=True) + F32(1e-5))


def log(x, dtype, function=np.log):
    return function(np.maximum(np.abs(x, dtype=F32), F32(2.0**-149)))


def log1p(x, dtype, function=np.log1p):
    return function(np.abs(x, dtype=F32))


def toward_zero(exact, dtype):
    nearest = exact.astype(dtype)
    return np.where(np.isfinite(nearest) & (np.abs(nearest) > np.abs(exact)), np.nextafter(nearest, 0), nearest)


EXACT_SINC, PERIODIC = {"sinc_window": "exact"}, {"hann_window": "periodic"}
RANK_2 = ("--num_dims", 2)
FLOATS = (*RANK_2, "--bit_depths", "F32", "F16")
SOME_MASKS = ("--num_dims", 3, "--bit_depths", "F32", "--variants", *(f"3d_axisMask{mask}" for mask in (2, 4, 6, 7)))

# By suite, case and flags: the careful functions, each perhaps with its conventions, and the sloppy ones.
PAIRS = {
    ("audio", "non_silent_region_detection"): (
        {"pairwise": using(silence, sums=window_sums)},
        {"hops": using(silence, sums=sums_at_hops)},
    ),
    ("audio", "to_decibels"): (
        {"numpy": using(decibels, log10=np.log10), "torch": using(decibels, log10=lambda x: tensor(x).log10().numpy())},
        {"quick logarithm": using(decibels, log10=lambda x: coarse(np.log10(x), 16))},
    ),
    ("audio", "pre_emphasis_filter"): (
        {"numpy": pre_emphasis},
        {"16-bit coefficient": using(pre_emphasis, number=lambda x: coarse(x, 15))},
    ),
    ("audio", "pre_emphasis_filter", FIRST): (
        {"scipy": (lambda x, coeff, **_: library("scipy.signal").lfilter([1, -coeff], 1, x), {"border": "constant"})},
        {"other border": lambda x, coeff, **_: pre_emphasis(x, coeff=coeff, border_type="zero")},
    ),
    ("audio", "down_mixing"): (
        {"weights": down_mixing, "mean": lambda x, **_: x.reshape(len(x), -1).mean(axis=1)},
        {"16-bit weights": using(down_mixing, weight=lambda x: coarse(x, 15))},
    ),
    ("audio", "spectrogram", FIRST): (
        {
            "numpy": using(spectrogram, transform=np.fft.rfft),
            "matrix": using(spectrogram, transform=fourier_matrix),
            "librosa": (librosa_spectrogram, PERIODIC),
            "torch": (torch_spectrogram, PERIODIC),
        },
        {
            "float32 angles": using(spectrogram, transform=using(fourier_matrix, angle=F32)),
            "TF32": using(spectrogram, transform=lambda frames, nfft: np.fft.rfft(coarse(frames, 11), nfft)),
        },
    ),
    ("audio", "slice"): (
        {"numpy": audio.window_of},
        {"rounded": lambda x, **params: coarse(audio.window_of(x, **params), 11)},
    ),
    ("audio", "resample"): (
        {
            "float32": lambda x, **params: audio.resample(x, **params).astype(F32),
            "scipy": (scipy_resample, EXACT_SINC),
            "torchaudio": (torchaudio_resample, EXACT_SINC),
            "rpp": (using(audio.resample, antialias=False), "rpp"),
        },
        {"aliases": using(audio.resample, antialias=False), "drifts": resample_at_float32_step},
    ),
    ("audio", "mel_filter_bank"): (
        {"numpy": mel, "float32 edges": mel_of_float32_edges},
        {"TF32": using(mel, weights=lambda x: coarse(x, 11))},
    ),
    ("audio", "audio_tensor_add_tensor"): (
        {"numpy": lambda x, src2: x + F32(src2)},
        {"16 bits": lambda x, src2: coarse(x + src2, 16)},
    ),
    ("audio", "audio_tensor_mul_scalar"): (
        {"numpy": lambda x, scalar_value: x * F32(scalar_value)},
        {"16 bits": lambda x, scalar_value: coarse(x * scalar_value, 16)},
    ),
    ("misc", "normalize", *SOME_MASKS): (
        {"numpy": using(normalize, statistics=two_passes), "torch": using(normalize, statistics=torch_moments)},
        {
            "count less one": using(normalize, statistics=using(two_passes, ddof=1)),
            "epsilon": using(normalize, statistics=with_epsilon),
        },
    ),
    ("misc", "log", *RANK_2): (
        {
            "numpy": log,
            "torch": using(log, function=lambda x: tensor(x).log()),
            "from log2": using(log, function=lambda x: np.log2(x) * F32(np.log(2))),
            "plain": (lambda x, dtype: np.log(x, dtype=F32), {"absolute": False}),
        },
        {"quick logarithm": using(log, function=lambda x: coarse(np.log(x), 19))},
    ),
    ("misc", "log1p", *RANK_2): (
        {
            "numpy": log1p,
            "torch": using(log1p, function=lambda x: tensor(x).log1p()),
            "plain": (lambda x, dtype: np.log1p(x, dtype=F32), {"absolute": False}),
        },
        {"log(1 + x)": using(log1p, function=lambda x: np.log(1 + x))},
    ),
    ("misc", "tensor_multiply_tensor", *FLOATS): (
        {"numpy": lambda x, y: x * y, "through float32": lambda x, y: x.astype(F32) * y},
        {"truncated": lambda x, y: toward_zero(x.astype(float) * y, x.dtype)},
    ),
    ("misc", "tensor_divide_tensor", *RANK_2, "--bit_depths", "F16", "I32"): (
        {"numpy": lambda x, y, dtype: F32(x) / F32(y), "reciprocal": lambda x, y, dtype: F32(x) * (1 / F32(y))},
        {"quick reciprocal": lambda x, y, dtype: F32(x) * coarse(1 / F32(y), 20)},
    ),
}


def rows(side):
    return [
        pytest.param(key, *(each if isinstance(each, tuple) else (each, None)), id=f"{key[1]}, {name}")
        for key, sides in PAIRS.items()
        for name, each in sides[side].items()
    ]


@pytest.mark.parametrize(("key", "function", "convention"), rows(0))
def test_careful_code_passes(statuses, key, function, convention):
    assert statuses(function, *key, convention=convention) == {"PASSED"}


@pytest.mark.parametrize(("key", "function", "convention"), rows(1))
def test_sloppy_code_fails(statuses, key, function, convention):
    assert "FAILED" in statuses(function, *key)


@pytest.mark.parametrize("level", [1e-4, 32768])
def test_a_clip_s_limits_follow_its_level(statuses, tmp_path, level):
    clip = np.random.default_rng(0).uniform(-level, level, 999)
    library("soundfile").write(tmp_path / "a.wav", clip, 8000, "FLOAT")
    flags = "audio", "pre_emphasis_filter", "--input_path", tmp_path / "a.wav"
    assert statuses(pre_emphasis, *flags) == {"PASSED"}
    assert statuses(using(pre_emphasis, number=np.float16), *flags, FIRST) == {"FAILED"}


def test_close_values_excuse_a_float32_mean_but_not_a_mean_of_squares(statuses, tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).normal(100, 0.1, (9, 200)).astype(F32))
    flags = "misc", "normalize", "--input_path", tmp_path / "a.npy", "--bit_depths", "F32", "--variants", "axisMask2"
    assert statuses(using(normalize, statistics=two_passes), *flags, FIRST) == {"PASSED"}
    assert statuses(using(normalize, statistics=mean_of_squares), *flags, FIRST) == {"FAILED"}


def statistic(reduce):
    """From a function of one population of values."""

    def op(picture, dtype):
        populations = [*np.moveaxis(picture, -1, 0), picture]
        return np.array([float(reduce(values.astype(F32))) for values in populations])

    return op


def torch_means(picture, dtype):
    return np.append(tensor(picture).mean((0, 1)), tensor(picture).mean())


STATISTICS = {
    "tensor_sum": (
        {"numpy": statistic(np.sum), "torch": statistic(lambda x: tensor(x).sum())},
        {"running": statistic(lambda x: running(x.ravel())), "dropped row": statistic(lambda x: x[:-1].sum())},
    ),
    "tensor_mean": (
        {"numpy": statistic(np.mean), "torch": torch_means},
        {
            "running": statistic(lambda x: running(x.ravel()) / x.size),
            "dropped row": statistic(lambda x: x[:-1].mean()),
        },
    ),
    "tensor_stddev": (
        {"numpy": statistic(np.std), "torch": statistic(lambda x: tensor(x).std(correction=0))},
        {
            "mean of squares": statistic(lambda x: mean_of_squares(x, None)[1].item()),
            "dropped row": statistic(lambda x: x[:-1].std()),
        },
    ),
}


@pytest.fixture(scope="module")
def large_pictures(tmp_path_factory):
    """One is flat, one has little contrast, and one goes from dark to light, so that its signed bytes cancel."""
    folder, noise = tmp_path_factory.mktemp("large"), np.random.default_rng(0).integers(0, 6, (540, 960, 3))
    for name, levels in {
        "a": noise * 0 + 201,
        "b": noise + 230,
        "c": noise + np.linspace(0, 251, 540)[:, None, None],
    }.items():
        Image.fromarray(levels.astype(np.uint8)).save(folder / f"{name}.png", compress_level=0)
    return folder


@pytest.mark.parametrize(
    ("case", "function", "status"),
    [
        pytest.param(case, function, status, id=f"{case}, {name}")
        for case, sides in STATISTICS.items()
        for side, status in zip(sides, ("PASSED", "FAILED"), strict=True)
        for name, function in side.items()
    ],
)
def test_statistics_of_large_pictures(statuses, large_pictures, case, function, status):
    depths = ("F32",) if case == "tensor_sum" else ("F32", "I8")  # a sum of integers is exact
    flags = "--input_path1", large_pictures, "--layouts", "PKD3", "--bit_depths", *depths
    assert statuses(function, "image", case, *flags) == {status}
