"""The audio ops. A clip is (frames,) or (frames, channels); a spectrogram is (bins, frames)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from augsuite.references import Answer, Array, Ties
from augsuite.references.strips import ALL, by_rows, local, pointwise, split, strips_of, takes_lazy_arrays

_NEAR_THE_THRESHOLD = 1e-4
_TABLE_STEPS = 32  # of the resampling filter, to a lobe
_SLANEY_KNEE_HZ, _SLANEY_KNEE_MEL, _SLANEY_LOG_STEP = 1000, 15, math.log(6.4) / 27


@takes_lazy_arrays
def non_silent_region_detection(
    x: Array, *, cut_off_db: float, window_length: int, reference_power: float, reset_interval: int
) -> Answer:
    """`reset_interval` only bounds the drift of a float32 running sum, so it plays no part here."""

    def power(rows: slice) -> Array:
        first = rows.start - window_length
        sums = np.cumsum(np.pad(np.square(x[max(first, 0) : rows.stop]), (max(-first, 0), 0)))
        return np.asarray((sums[window_length:] - sums[:-window_length]) / window_length)

    parts = split(len(x), len(x))
    threshold = (reference_power or max(power(rows).max(initial=0) for rows in parts)) * 10 ** (cut_off_db / 10)

    def above(margin: float) -> Array:
        return np.concatenate([(part > 0) & (part >= threshold * (1 + margin)) for part in map(power, parts)])

    loud, surely, possibly = _ends(above(0)), _ends(above(_NEAR_THE_THRESHOLD)), above(-_NEAR_THE_THRESHOLD)
    if surely.size:  # what lies between its ends cannot begin or end the region
        possibly[surely[0] + 1 : surely[-1]] = False
    maybe = np.flatnonzero(possibly)

    def begin(first: Array) -> Array:
        return np.asarray(np.maximum(first - window_length + 1, 0))

    region = np.array([begin(loud[0]), loud[-1] - begin(loud[0]) + 1] if loud.size else [0, 0])
    firsts, lasts = (maybe[maybe <= surely[0]], maybe[maybe >= surely[-1]]) if surely.size else (maybe, maybe)
    if not maybe.size or (surely.size and firsts.size == lasts.size == 1):
        return Answer(region)
    begins, possible = np.unique(begin(firsts)), np.zeros(len(x) + 1, bool)
    for start in begins:
        possible[lasts[lasts >= start] - start + 1] = True
    options = [
        np.append(values, region[i] if surely.size else 0) for i, values in enumerate((begins, *possible.nonzero()))
    ]
    count = max(map(len, options))
    return Answer(region, Ties(np.arange(2), np.stack([np.resize(values, count) for values in options], axis=1)))


def _ends(marks: Array) -> Array:
    """The indices of the first and the last mark, or none."""
    return np.array([marks.argmax(), len(marks) - 1 - marks[::-1].argmax()] if marks.any() else [], np.int64)


@takes_lazy_arrays
def to_decibels(x: Array, *, cut_off_db: float, multiplier: float, reference_magnitude: float) -> Array:
    reference = reference_magnitude or (np.max([strip.max() for strip in strips_of(x)]) if x.size else 0) or 1
    floor = max(10 ** (cut_off_db / multiplier), 2.0**-149)
    return _decibels(x, reference=reference, floor=floor, multiplier=multiplier)


@pointwise
def _decibels(x: Array, *, reference: float, floor: float, multiplier: float) -> Array:
    return np.asarray(multiplier * np.log10(np.maximum(x / reference, floor)))


@local(reach=lambda **_: 1)
def pre_emphasis_filter(x: Array, *, coeff: float, border_type: str, border: str = "replicate") -> Array:
    """The convention `border` takes the place of the op's default, "clamp"."""
    if border_type == "clamp":
        border_type = {"constant": "zero", "reflect101": "reflect"}.get(border, "clamp")
    before = {"zero": [0.0], "clamp": x[:1], "reflect": x[:2][-1:]}[border_type]
    return np.asarray(x - coeff * np.concatenate([before, x])[: len(x)])


@pointwise
def down_mixing(x: Array, *, normalize_weights: bool) -> Array:
    """The weights are equal and sum to 1 either way."""
    return np.asarray(x.mean(axis=1)) if x.ndim == 2 else x


def default_window(length: int, hann_window: str = "half_sample") -> Array:
    """Hann's, taken at the middle or at the start of each sample. Libraries make one of length 1 a 1 either way."""
    shift = 0 if hann_window == "periodic" and length > 1 else 0.5
    return 0.5 - 0.5 * np.cos(2 * np.pi * (np.arange(length) + shift) / length)


def window_count(x: Array, *, window_length: int, window_step: int, center_windows: bool = True, **_: Any) -> int:
    return (len(x) - (0 if center_windows else window_length)) // window_step + 1 if len(x) else 0


@by_rows(window_count, axis=lambda layout="FT", **_: int(layout == "FT"))
def spectrogram(
    x: Array,
    *,
    center_windows: bool = True,
    reflect_padding: bool = True,
    window_function: Array | None = None,
    nfft: int | None = None,
    power: int = 2,
    window_length: int,
    window_step: int,
    layout: str = "FT",
    hann_window: str = "half_sample",
    rows: slice = ALL,
) -> Array:
    nfft = nfft or window_length
    if nfft < window_length or (not center_windows and 0 < len(x) < window_length):
        raise ValueError(f"a window of {window_length} must fit nfft and, unless it is centred, the clip")
    frames = np.zeros((0, window_length))
    if len(x):
        count = window_count(x, window_length=window_length, window_step=window_step, center_windows=center_windows)
        starts = np.arange(*rows.indices(count))[:, None] * window_step
        at = starts + np.arange(window_length) - window_length // 2 * center_windows
        period = max(2 * len(x) - 2, 1)
        frames = x[np.minimum(at % period, -at % period)]
        if not reflect_padding:
            frames[(at < 0) | (at >= len(x))] = 0
    window = default_window(window_length, hann_window) if window_function is None else window_function
    result: Array = np.abs(np.fft.rfft(frames * window, nfft)) ** power
    return {"FT": result.T, "TF": result}[layout]


def _window_frames(x: Array, *, anchor: int, shape: int, enable_padding: bool, **_: Any) -> range:
    return range(anchor, anchor + shape) if enable_padding else range(max(anchor, 0), min(anchor + shape, len(x)))


@by_rows(lambda x, **params: len(_window_frames(x, **params)))
def window_of(
    x: Array, *, anchor: int, shape: int, fill_value: float, enable_padding: bool, rows: slice = ALL
) -> Array:
    """The op `slice`."""
    frames = _window_frames(x, anchor=anchor, shape=shape, enable_padding=enable_padding)[rows]
    if not (enable_padding or frames):
        raise ValueError("the window lies outside the clip")
    at = np.arange(frames.start, frames.stop)
    inside = (at >= 0) & (at < len(x))
    result = np.full((len(at), *x.shape[1:]), fill_value, np.float64)
    result[inside] = x[at[inside]]
    return result


def resampling_lobes(quality: float) -> int:
    return round(0.007 * quality**2 - 0.09 * quality + 3)


def _resampled_length(x: Array, *, in_rate: float, out_rate: float, **_: Any) -> int:
    return len(x) if in_rate == out_rate else math.ceil(len(x) * out_rate / in_rate)


@by_rows(_resampled_length)
def resample(
    x: Array,
    *,
    in_rate: float,
    out_rate: float,
    quality: float,
    antialias: bool = True,
    sinc_window: str = "table",
    rows: slice = ALL,
) -> Array:
    if in_rate == out_rate:
        return x[rows]
    lobes = resampling_lobes(quality)
    knots = np.arange(-_TABLE_STEPS * lobes, _TABLE_STEPS * lobes + 1) / _TABLE_STEPS
    table = np.sinc(knots) * (1 + np.cos(np.pi * knots * 64 / (64 * lobes + 1))) / 2

    def weight(distance: Array) -> Array:
        if sinc_window == "table":
            return np.asarray(np.interp(distance, knots, table))
        return np.asarray(np.sinc(distance) * np.cos(np.pi / 2 * np.clip(distance / lobes, -1, 1)) ** 2)

    positions = (
        np.arange(*rows.indices(_resampled_length(x, in_rate=in_rate, out_rate=out_rate))) * float(in_rate) / out_rate
    )
    result = np.zeros((len(positions), *x.shape[1:]))
    stretch = max(in_rate / out_rate, 1) if antialias else 1
    reach = math.ceil(lobes * stretch)
    first, end = (np.clip(np.ceil(positions) + side, 0, len(x)).astype(np.int64) for side in (-reach, reach))
    for tap in range((end - first).max(initial=0)):
        at = first + tap
        weights = weight((at - positions) / stretch) / stretch * (at < end)
        result += (x[np.clip(at, 0, len(x) - 1)].T * weights).T
    return result


@local(axis=1)
def mel_filter_bank(
    x: Array,
    *,
    max_freq: float,
    min_freq: float,
    mel_formula: str,
    num_filter: int,
    sample_rate: float,
    normalize: bool,
    nfft: int | None = None,
    rpp_compat: bool = False,
) -> Array:
    if nfft and nfft // 2 + 1 != len(x):
        raise ValueError(f"an nfft of {nfft} does not give {len(x)} bins")
    edges = mel_edges(min_freq, max_freq or sample_rate / 2, mel_formula, num_filter)[:, None]
    low, middle, high = edges[:-2], edges[1:-1], edges[2:]
    bins: Array = np.linspace(0, sample_rate / 2, len(x))
    if nfft and not rpp_compat:  # RPP takes every size to be even
        bins = np.fft.rfftfreq(nfft, 1 / sample_rate)
    weights = np.maximum(0, np.minimum((bins - low) / (middle - low), (high - bins) / (high - middle)))
    return np.asarray((weights * 2 / (high - low) if normalize else weights) @ x)


def mel_edges(min_freq: float, max_freq: float, mel_formula: str, num_filter: int) -> Array:
    to_mel, to_hertz = {"slaney": (_slaney_mel, _slaney_hertz), "htk": (_htk_mel, _htk_hertz)}[mel_formula]
    return to_hertz(np.linspace(to_mel(min_freq), to_mel(max_freq), num_filter + 2))


@pointwise
def audio_tensor_add_tensor(x: Array, *, src2: float) -> Array:
    return x + src2


@pointwise
def audio_tensor_mul_scalar(x: Array, *, scalar_value: float) -> Array:
    return x * scalar_value


def _slaney_mel(hertz: float) -> float:
    if hertz < _SLANEY_KNEE_HZ:
        return hertz * _SLANEY_KNEE_MEL / _SLANEY_KNEE_HZ
    return _SLANEY_KNEE_MEL + math.log(hertz / _SLANEY_KNEE_HZ) / _SLANEY_LOG_STEP


def _slaney_hertz(mel: Array) -> Array:
    above = np.exp((mel - _SLANEY_KNEE_MEL) * _SLANEY_LOG_STEP)
    return _SLANEY_KNEE_HZ * np.where(mel < _SLANEY_KNEE_MEL, mel / _SLANEY_KNEE_MEL, above)


def _htk_mel(hertz: float) -> float:
    return 1127 * math.log1p(hertz / 700)


def _htk_hertz(mel: Array) -> Array:
    return np.asarray(700 * np.expm1(mel / 1127))
