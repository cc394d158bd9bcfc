"""The cases of spectrograms and mel filters."""

from __future__ import annotations

import functools

import numpy as np

from augsuite.cases import Draw, Params, RppGolden, Sample, Tolerance
from augsuite.cases.audio.clips import at_least, power_spectrogram
from augsuite.cases.audio.common import RATES, case, variant, zero_or
from augsuite.cases.draws import between, one_of, shared, whole
from augsuite.references import Array, audio

_FLAG = one_of(False, True)

_ODD_WINDOW = 75


def _frame_peaks(spectrogram: Array, params: Params) -> Array:
    return np.asarray(spectrogram.max(axis=int(params.get("layout") == "TF"), keepdims=True, initial=0))


def _spectrum_limits(expected: Array, params: Params) -> Array:
    magnitudes = expected ** (1 / params["power"])
    return np.asarray((magnitudes + 1e-5 * _frame_peaks(magnitudes, params)) ** params["power"] - expected)


_SPECTRUM = Tolerance(
    {"F32": 0},
    "an FFT spreads its roundings over a frame: 1e-5 of the frame's largest magnitude",
    by_value=_spectrum_limits,
)

_MEL = Tolerance(
    {"F32": 0},
    "a float32 weight at a filter's foot is a difference of near frequencies: 1e-6 of the frame's largest is added",
    relative={"F32": 2e-4},
    by_value=lambda expected, params: 1e-6 * _frame_peaks(expected, params),
)


def _any_nfft(rng: np.random.Generator, sample: Sample) -> int | None:
    window: int = sample.params["window_length"]
    return (None, 1 << (window - 1).bit_length(), window + int(rng.integers(100)))[rng.integers(3)]


def _any_window(rng: np.random.Generator, sample: Sample) -> Array | None:
    length: int = sample.params["window_length"]
    return rng.random(length, np.float32) if rng.random() < 0.5 else None


def _nyquist_share(low: float, high: float) -> Draw:
    return Draw(lambda rng, sample: int(between(low, high).value(rng, sample) * sample.params["sample_rate"] / 2))


CASES = (
    case(
        4,
        "spectrogram",
        reference=audio.spectrogram,
        params={
            "center_windows": True,
            "reflect_padding": True,
            "window_length": 320,
            "window_step": 160,
            "window_function": None,
            "nfft": 512,
            "power": 2,
            "layout": "FT",
        },
        subvariants=(
            variant(),
            variant(
                "magnitudeTF400",
                {"window_length": 400, "window_step": 320, "nfft": 400}
                | {"power": 1, "layout": "TF", "reflect_padding": False},
            ),
            variant(
                "uncentredRamp",
                {"center_windows": False, "window_length": _ODD_WINDOW, "window_step": 97, "nfft": None}
                | {"window_function": np.arange(1, _ODD_WINDOW + 1, dtype=np.float32) / 64},
                source=at_least(_ODD_WINDOW),
            ),
        ),
        fuzz={
            "reflect_padding": shared(_FLAG),
            "window_length": shared(whole(1, 512)),
            "window_step": shared(whole(16, 300)),
            "window_function": Draw(_any_window, shared=True),
            "nfft": Draw(_any_nfft, shared=True),
            "power": shared(one_of(1, 2)),
            "layout": shared(one_of("FT", "TF")),
        },
        rpp=RppGolden(slot=(257, 225)),
        tolerance=_SPECTRUM,
    ),
    case(
        7,
        "mel_filter_bank",
        reference=audio.mel_filter_bank,
        params={
            "sample_rate": 16000,
            "max_freq": 8000,
            "min_freq": 0,
            "mel_formula": "slaney",
            "num_filter": 80,
            "normalize": True,
        },
        subvariants=(
            variant(source=power_spectrogram),
            variant(
                "htk",
                {"mel_formula": "htk", "sample_rate": 22050, "min_freq": 125, "max_freq": 0}
                | {"num_filter": 23, "normalize": False},
                source=functools.partial(power_spectrogram, nfft=200),
            ),
        ),
        fuzz={
            "sample_rate": shared(RATES),
            "max_freq": shared(zero_or(_nyquist_share(0.5, 1))),
            "min_freq": shared(_nyquist_share(0, 0.4)),
            "mel_formula": shared(one_of("slaney", "htk")),
            "num_filter": shared(whole(1, 128)),
            "normalize": shared(_FLAG),
        },
        rpp=RppGolden(slot=(80, 225)),
        tolerance=_MEL,
    ),
)
