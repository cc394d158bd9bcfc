"""Spectrograms, mel filter banks, and conversion to decibels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.calls.array_parameters import array
from augprim.calls.op import planned_by
from augprim.calls.ops.audio import DecibelsOp, Framed, FramesOp, SpectraOp
from augprim.calls.parameters import RPP_COMPAT, above, choice, flag, integer, real
from augprim.compiler.expr.expression import Expr, maximum, select
from augprim.compiler.expr.math_functions import log2
from augprim.compiler.kinds.fft import Transform
from augprim.compiler.kinds.filter_bank import Band, Bands
from augprim.compiler.kinds.spectra import Framing, Spectra

_LONGEST = 2**24  # offsets into the tables of such a transform still fit in 31 bits
_MOST_FILTERS = 2**14  # each is planned by itself, in Python
_SLANEY_KNEE_HZ, _SLANEY_KNEE, _SLANEY_RATE = 1000, 15, math.log(6.4) / 27


@planned_by(SpectraOp, ranks=(1,))
def spectrogram(
    src: tuple[()],
    *,
    center_windows: int = flag(True, planned=True),
    reflect_padding: int = flag(True, planned=True),
    window_function: NDArray[np.float64] | None = array(None),
    nfft: int = integer(0, _LONGEST, default=None, planned=True),
    power: int = choice(1, 2, default=2),
    window_length: int = integer(1, _LONGEST, default=512, planned=True),
    window_step: int = integer(1, default=256, planned=True),
    layout: str = choice("FT", "TF", default="FT"),
    rpp_compat: bool = RPP_COMPAT,
) -> Framed:
    """The unscaled magnitudes of a clip's short-time Fourier transform, to the `power` 1 or 2.

    A clip (T,) gives (nfft // 2 + 1, frames), or the transpose with `layout="TF"`. `nfft` is any size from
    `window_length` up; None or 0 means that very length. Frame k is `window_length` values from k * step on, times the
    window, and then zeros up to `nfft`. There are (T - length) // step + 1 frames; an empty clip has none.

    With `center_windows` they start length // 2 earlier, and there are T // step + 1. Beyond its ends the clip is
    0, or with `reflect_padding` mirrored as often as needed, without repeating the end: x[-1] = x[1].

    The default window is Hann's, taken at the middle of each value: sin(pi (j + 1/2) / length) squared. For that of
    librosa, SciPy and torchaudio, pass sin(pi j / length) squared as `window_function`.
    """
    nfft = nfft or window_length
    if nfft < window_length:
        raise ValueError(f"nfft must be at least window_length, {window_length}, not {nfft}")
    if window_function is None:
        window_function = np.sin(np.pi * (np.arange(window_length) + 0.5) / window_length) ** 2
    if window_function.shape != (window_length,):
        raise ValueError(f"window_function must have the shape ({window_length},), not {window_function.shape}")
    framing = Framing(-(window_length // 2) * center_windows, window_step, window_length, reflect_padding)
    kernel = Spectra(Transform.of(nfft, window_length), power == 2, layout == "TF", framing, window_function)
    bins, least = kernel.transform.bins, 0 if center_windows else window_length

    def shape(length: int) -> tuple[int, int]:
        if 0 < length < least:
            raise ValueError(
                f"src has a clip of {length} values, fewer than window_length, {window_length}: it needs center_windows"
            )
        frames = length and (length - least) // window_step + 1
        return (frames, bins) if kernel.transposed else (bins, frames)

    return Framed(kernel, shape)


@planned_by(FramesOp, ranks=(2,))
def mel_filter_bank(
    src: tuple[int],
    *,
    max_freq: float = real(0, default=0, planned=True),
    min_freq: float = real(0, default=0, planned=True),
    mel_formula: str = choice("slaney", "htk", default="slaney"),
    num_filter: int = integer(1, _MOST_FILTERS, default=128, planned=True),
    sample_rate: float = above(0, default=44100, planned=True),
    normalize: int = flag(True, planned=True),
    nfft: int = integer(0, default=None, planned=True),
    rpp_compat: bool = RPP_COMPAT,
) -> Framed:
    """Mel filters on a spectrogram, whose `nfft` must be given if it was odd: (bins, frames) to (num_filter, frames).

    Bin k lies at k * sample_rate / nfft. `nfft` is 2 * (bins - 1), which None and 0 mean too, or one more. With
    `rpp_compat` it counts as the even one.

    num_filter + 2 edges are equally spaced in mel from `min_freq` to `max_freq`, which are in Hz; a `max_freq` of 0
    means half the sample rate. "htk" is 1127 ln(1 + f / 700). "slaney" is 3 f / 200 up to 1000 Hz, and then
    15 + 27 ln(f / 1000) / ln(6.4). Filter m is a triangle in Hz over the edges m, m + 1 and m + 2. With `normalize` it
    has an area of 1, else a height of 1. One so narrow that it holds no bin gives zeros.
    """
    (bins,), max_freq = src, max_freq or sample_rate / 2
    even = 2 * (bins - 1)

    def shape(frames: int) -> tuple[int, int]:
        if bins < 2 and frames:
            raise ValueError(f"src must have at least 2 frequency bins, not {bins}")
        if nfft and nfft // 2 + 1 != bins and frames:
            raise ValueError(f"nfft must be {even} or {even + 1} for a spectrogram of {bins} bins, not {nfft}")
        return num_filter, frames

    if max_freq > sample_rate / 2:
        raise ValueError(f"max_freq must be at most half of sample_rate, {sample_rate / 2:g}, not {max_freq:g}")
    if min_freq >= max_freq:
        raise ValueError(f"min_freq must be below max_freq, {max_freq:g}, not {min_freq:g}")
    last_bin = sample_rate / 2 * (even / nfft if nfft % 2 and not rpp_compat else 1)
    return Framed(_triangles(bins, last_bin, min_freq, max_freq, mel_formula, num_filter, normalize), shape)


def _triangles(bins: int, last_bin: float, low: float, high: float, formula: str, count: int, normalize: int) -> Bands:
    edges = _to_hertz(np.linspace(_to_mel(low, formula), _to_mel(high, formula), count + 2), formula)
    hertz = np.linspace(0, last_bin, bins)
    rows = []
    for left, peak, right in zip(edges, edges[1:], edges[2:], strict=False):
        first = int(np.searchsorted(hertz, left, side="right"))
        inside = hertz[first : np.searchsorted(hertz, right)]
        weights = np.interp(inside, (left, peak, right), (0, 1, 0))
        rows.append(Band(first, (2 * weights / (right - left) if normalize else weights).astype(np.float32)))
    return Bands(rows)


def _to_mel(hertz: float, formula: str) -> float:
    if formula == "htk":
        return 1127 * math.log1p(hertz / 700)
    ratio = hertz / _SLANEY_KNEE_HZ
    return _SLANEY_KNEE * ratio if ratio < 1 else _SLANEY_KNEE + math.log(ratio) / _SLANEY_RATE


def _to_hertz(mel: NDArray[Any], formula: str) -> Any:
    if formula == "htk":
        return 700 * np.expm1(mel / 1127)
    return _SLANEY_KNEE_HZ * np.where(
        mel < _SLANEY_KNEE, mel / _SLANEY_KNEE, np.exp((mel - _SLANEY_KNEE) * _SLANEY_RATE)
    )


@planned_by(DecibelsOp, ranks=(1, 2), derived=1, rpp_compat=True)
def to_decibels(
    src: Expr,
    peak: Expr,
    *,
    cut_off_db: Expr = real(default=-200),
    multiplier: Expr = above(0, default=10),
    reference_magnitude: Expr = real(0, default=0),
) -> Expr:
    """multiplier * log10(x / r) of powers, or with a `multiplier` of 20 of magnitudes; by default r is the peak.

    r is `reference_magnitude`; if that is 0, the sample's largest value; if that is 0 too, 1. The result is at least
    `cut_off_db`, which is also what a ratio of 0 or less gives: no absolute value is taken. No ratio counts as less
    than 2^-149.
    """
    reference = select(reference_magnitude > 0, reference_magnitude, select(peak == 0, 1.0, peak))
    signed = select(reference < 0, -src, src)
    # The ratio itself might leave float32's range.
    octaves = select(signed < math.inf, log2(signed), signed) - log2(abs(reference))
    scale = multiplier * math.log10(2)
    level, floor = octaves * scale, maximum(cut_off_db, scale * -149.0)
    return select((signed <= 0) | (level < floor), floor, level)
