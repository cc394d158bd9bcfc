# Written by `make derived`, from the ops' declarations. Do not edit.
# ruff: noqa: E501, I001, RUF100
# fmt: off
"""Audio ops, under RPP's names. A clip is float32 (T,) or (T, C); nothing is scaled or clamped."""

from typing import Any, Literal, overload
from numpy.typing import NDArray
from augprim.batches.ragged_batch import Batch
from augprim.calls.type_hints import Array, Each, Flag, Integer, Real, Table

__all__ = [
    "audio_tensor_add_tensor", "audio_tensor_mul_scalar", "down_mixing", "mel_filter_bank",
    "non_silent_region_detection", "pre_emphasis_filter", "resample", "slice", "spectrogram", "to_decibels",
]

@overload
def audio_tensor_add_tensor(
    src: Batch, *, src2: Each[Real], rpp_compat: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """x + src2, which is one number for each sample.

    Arguments:
        src         a Batch or an array; F32; rank 1 or 2
        src2        a number
        rpp_compat  a bool: RPP's maths
    """
@overload
def audio_tensor_add_tensor(
    src: Array, *, src2: Each[Real], rpp_compat: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def audio_tensor_mul_scalar(
    src: Batch, *, scalar_value: Each[Real], rpp_compat: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """x * scalar_value.

    Arguments:
        src           a Batch or an array; F32; rank 1 or 2
        scalar_value  a number
        rpp_compat    a bool: RPP's maths
    """
@overload
def audio_tensor_mul_scalar(
    src: Array, *, scalar_value: Each[Real], rpp_compat: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def down_mixing(
    src: Batch, *, normalize_weights: Each[Flag] = False, rpp_compat: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """The mean of the channels of a clip (T, C), as (T,). Their weights are equal whatever `normalize_weights` is.

    What looks like (C, T), with over 64 channels and fewer frames, is an error unless `rpp_compat`.

    Arguments:
        src                a Batch or an array; F32; rank 1 or 2
        normalize_weights  a bool
        rpp_compat         a bool: RPP's maths
    """
@overload
def down_mixing(
    src: Array, *, normalize_weights: Each[Flag] = False, rpp_compat: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def mel_filter_bank(
    src: Batch, *, max_freq: Each[Real] = 0, min_freq: Each[Real] = 0,
    mel_formula: Each[Literal["slaney", "htk"]] = "slaney", num_filter: Each[Integer] = 128,
    sample_rate: Each[Real] = 44100, normalize: Each[Flag] = True, nfft: Each[Integer | None] | None = None,
    rpp_compat: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """Mel filters on a spectrogram, whose `nfft` must be given if it was odd: (bins, frames) to (num_filter, frames).

    Bin k lies at k * sample_rate / nfft. `nfft` is 2 * (bins - 1), which None and 0 mean too, or one more. With
    `rpp_compat` it counts as the even one.

    num_filter + 2 edges are equally spaced in mel from `min_freq` to `max_freq`, which are in Hz; a `max_freq` of 0
    means half the sample rate. "htk" is 1127 ln(1 + f / 700). "slaney" is 3 f / 200 up to 1000 Hz, and then
    15 + 27 ln(f / 1000) / ln(6.4). Filter m is a triangle in Hz over the edges m, m + 1 and m + 2. With `normalize` it
    has an area of 1, else a height of 1. One so narrow that it holds no bin gives zeros.

    Arguments:
        src          a Batch or an array; F32; rank 2
        max_freq     a number from 0 up
        min_freq     a number from 0 up
        mel_formula  "slaney" or "htk"
        num_filter   an integer in 1..16384
        sample_rate  a number above 0
        normalize    a bool
        nfft         an integer from 0 up
        rpp_compat   a bool: RPP's maths
    """
@overload
def mel_filter_bank(
    src: Array, *, max_freq: Each[Real] = 0, min_freq: Each[Real] = 0,
    mel_formula: Each[Literal["slaney", "htk"]] = "slaney", num_filter: Each[Integer] = 128,
    sample_rate: Each[Real] = 44100, normalize: Each[Flag] = True, nfft: Each[Integer | None] | None = None,
    rpp_compat: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def non_silent_region_detection(
    src: Batch, *, cut_off_db: Each[Real] = -60, window_length: Each[Integer] = 2048, reference_power: Each[Real] = 0,
    reset_interval: Each[Integer] = 8192, rpp_compat: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """[begin, length] of the part of a clip (T,) from its first to its last loud window, as int32; else [0, 0].

    A window is the `window_length` frames up to a frame, with zeros before the clip. It is loud if its mean square is
    above 0 and at least `cut_off_db` from `reference_power`, or, if that is 0, from the clip's loudest window. One that
    holds a NaN is silent.

    `reset_interval`, at least 1 or -1 for never, changes nothing: RPP needs it against the drift of a running sum, and
    there is none here.

    Arguments:
        src              a Batch or an array; F32; rank 1
        cut_off_db       a number
        window_length    an integer from 1 up
        reference_power  a number from 0 up
        reset_interval   an integer from -1 up
        rpp_compat       a bool: RPP's maths
    """
@overload
def non_silent_region_detection(
    src: Array, *, cut_off_db: Each[Real] = -60, window_length: Each[Integer] = 2048, reference_power: Each[Real] = 0,
    reset_interval: Each[Integer] = 8192, rpp_compat: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def pre_emphasis_filter(
    src: Batch, *, coeff: Each[Real] = 0.97, border_type: Each[Literal["zero", "clamp", "reflect"]] = "clamp",
    rpp_compat: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """x[t] - coeff * x[t - 1], where x[-1] is 0 for "zero", x[0] for "clamp" and x[1] for "reflect".

    "zero" gives what torchaudio and `scipy.signal.lfilter` do. A clip of one frame reflects onto itself.

    Arguments:
        src          a Batch or an array; F32; rank 1
        coeff        a number
        border_type  "zero", "clamp" or "reflect"
        rpp_compat   a bool: RPP's maths
    """
@overload
def pre_emphasis_filter(
    src: Array, *, coeff: Each[Real] = 0.97, border_type: Each[Literal["zero", "clamp", "reflect"]] = "clamp",
    rpp_compat: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def resample(
    src: Batch, *, in_rate: Each[Real], out_rate: Each[Real], quality: Each[Real] = 50, rpp_compat: Each[Flag] = False,
    out: Batch | None = None,
) -> Batch:
    """A clip (T,) or (T, C) at another rate: ceil(T * out_rate / in_rate) frames. Equal rates give a copy.

    Output n is the sum of x[i] * h((i - p) / s) / s over the clip's frames, with p = n * in_rate / out_rate and
    s = max(in_rate / out_rate, 1). So the clip has zeros beyond its ends, and the weights are not renormalized.
    h(u) is sinc(u) * (1 + cos(pi u / (L + 1/64))) / 2 at the multiples of 1/32 in -L..L, linear between them and 0
    beyond. The lobes L are round(0.007 quality^2 - 0.09 quality + 3): 3, 5, 16 and 64 at `quality` 0, 25, 50 and 100.
    Each L is compiled on its first use.

    When the rate goes down, from `quality` 50 up, a tone above 0.625 of the new rate loses 60 dB or more, and one
    below 0.4 of it under 0.1 dB. It can go down by a factor of 2^20 at most.

    What looks like (C, T), with over 64 channels and fewer frames, is an error. `rpp_compat` lifts that check, and
    makes s = 1: what lies above half the new rate then keeps its amplitude and folds back.

    Arguments:
        src         a Batch or an array; F32; rank 1 or 2
        in_rate     a number above 0
        out_rate    a number above 0
        quality     a number in 0..100
        rpp_compat  a bool: RPP's maths
    """
@overload
def resample(
    src: Array, *, in_rate: Each[Real], out_rate: Each[Real], quality: Each[Real] = 50, rpp_compat: Each[Flag] = False,
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def slice(
    src: Batch, *, anchor: Each[Integer], shape: Each[Integer], fill_value: Each[Real] = 0,
    enable_padding: Each[Flag] = False, rpp_compat: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """`shape` frames of a clip (T,) or (T, C) from frame `anchor` on; a negative `anchor` lies before its start.

    Frames outside the clip are left out, or with `enable_padding` are `fill_value`, in the clip's own numbers. It is an
    error if nothing is left. So is what looks like (C, T), with over 64 channels and fewer frames, unless `rpp_compat`.

    Arguments:
        src             a Batch or an array; F32 or U8; rank 1 or 2
        anchor          an integer
        shape           an integer from 1 up
        fill_value      a number
        enable_padding  a bool
        rpp_compat      a bool: RPP's maths
    """
@overload
def slice(
    src: Array, *, anchor: Each[Integer], shape: Each[Integer], fill_value: Each[Real] = 0,
    enable_padding: Each[Flag] = False, rpp_compat: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def spectrogram(
    src: Batch, *, center_windows: Each[Flag] = True, reflect_padding: Each[Flag] = True,
    window_function: Each[Table] | None = None, nfft: Each[Integer | None] | None = None, power: Each[Integer] = 2,
    window_length: Each[Integer] = 512, window_step: Each[Integer] = 256, layout: Each[Literal["FT", "TF"]] = "FT",
    rpp_compat: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """The unscaled magnitudes of a clip's short-time Fourier transform, to the `power` 1 or 2.

    A clip (T,) gives (nfft // 2 + 1, frames), or the transpose with `layout="TF"`. `nfft` is any size from
    `window_length` up; None or 0 means that very length. Frame k is `window_length` values from k * step on, times the
    window, and then zeros up to `nfft`. There are (T - length) // step + 1 frames; an empty clip has none.

    With `center_windows` they start length // 2 earlier, and there are T // step + 1. Beyond its ends the clip is
    0, or with `reflect_padding` mirrored as often as needed, without repeating the end: x[-1] = x[1].

    The default window is Hann's, taken at the middle of each value: sin(pi (j + 1/2) / length) squared. For that of
    librosa, SciPy and torchaudio, pass sin(pi j / length) squared as `window_function`.

    Arguments:
        src              a Batch or an array; F32; rank 1
        center_windows   a bool
        reflect_padding  a bool
        window_function  an array of numbers
        nfft             an integer in 0..16777216
        power            1 or 2
        window_length    an integer in 1..16777216
        window_step      an integer from 1 up
        layout           "FT" or "TF"
        rpp_compat       a bool: RPP's maths
    """
@overload
def spectrogram(
    src: Array, *, center_windows: Each[Flag] = True, reflect_padding: Each[Flag] = True,
    window_function: Each[Table] | None = None, nfft: Each[Integer | None] | None = None, power: Each[Integer] = 2,
    window_length: Each[Integer] = 512, window_step: Each[Integer] = 256, layout: Each[Literal["FT", "TF"]] = "FT",
    rpp_compat: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def to_decibels(
    src: Batch, *, cut_off_db: Each[Real] = -200, multiplier: Each[Real] = 10, reference_magnitude: Each[Real] = 0,
    rpp_compat: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """multiplier * log10(x / r) of powers, or with a `multiplier` of 20 of magnitudes; by default r is the peak.

    r is `reference_magnitude`; if that is 0, the sample's largest value; if that is 0 too, 1. The result is at least
    `cut_off_db`, which is also what a ratio of 0 or less gives: no absolute value is taken. No ratio counts as less
    than 2^-149.

    Arguments:
        src                  a Batch or an array; F32; rank 1 or 2
        cut_off_db           a number
        multiplier           a number above 0
        reference_magnitude  a number from 0 up
        rpp_compat           a bool: RPP's maths
    """
@overload
def to_decibels(
    src: Array, *, cut_off_db: Each[Real] = -200, multiplier: Each[Real] = 10, reference_magnitude: Each[Real] = 0,
    rpp_compat: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...
