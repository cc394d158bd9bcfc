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
    src: Batch, *, src2: Each[Real], out: Batch | None = None,
) -> Batch:
    """x + src2, which is one number for each sample.

    Arguments:
        src   a Batch or an array; F32; rank 1 or 2
        src2  a number
    """
@overload
def audio_tensor_add_tensor(
    src: Array, *, src2: Each[Real], out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def audio_tensor_mul_scalar(
    src: Batch, *, scalar_value: Each[Real], out: Batch | None = None,
) -> Batch:
    """x * scalar_value.

    Arguments:
        src           a Batch or an array; F32; rank 1 or 2
        scalar_value  a number
    """
@overload
def audio_tensor_mul_scalar(
    src: Array, *, scalar_value: Each[Real], out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def down_mixing(
    src: Batch, *, normalize_weights: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """The mean of the channels. Their weights are equal and add up to 1, so `normalize_weights` changes nothing.

    Arguments:
        src                a Batch or an array; F32; rank 1 or 2
        normalize_weights  a bool
    """
@overload
def down_mixing(
    src: Array, *, normalize_weights: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def mel_filter_bank(
    src: Batch, *, max_freq: Each[Real] = 0, min_freq: Each[Real] = 0,
    mel_formula: Each[Literal["slaney", "htk"]] = "slaney", num_filter: Each[Integer] = 128,
    sample_rate: Each[Real] = 44100, normalize: Each[Flag] = True, out: Batch | None = None,
) -> Batch:
    """Triangular filters, equally spaced in mel, on a spectrogram: (bins, frames) gives (num_filter, frames).

    Frequencies are in Hz, and a `max_freq` of 0 means half the sample rate. With `normalize` each triangle has an area
    of 1, else a height of 1. A filter so narrow that it holds no bin gives zeros.

    Arguments:
        src          a Batch or an array; F32; rank 2
        max_freq     a number from 0 up
        min_freq     a number from 0 up
        mel_formula  "slaney" or "htk"
        num_filter   an integer in 1..16384
        sample_rate  a number above 0
        normalize    a bool
    """
@overload
def mel_filter_bank(
    src: Array, *, max_freq: Each[Real] = 0, min_freq: Each[Real] = 0,
    mel_formula: Each[Literal["slaney", "htk"]] = "slaney", num_filter: Each[Integer] = 128,
    sample_rate: Each[Real] = 44100, normalize: Each[Flag] = True, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def non_silent_region_detection(
    src: Batch, *, cut_off_db: Each[Real] = -60, window_length: Each[Integer] = 2048, reference_power: Each[Real] = 0,
    reset_interval: Each[Integer] = 8192, out: Batch | None = None,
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
    """
@overload
def non_silent_region_detection(
    src: Array, *, cut_off_db: Each[Real] = -60, window_length: Each[Integer] = 2048, reference_power: Each[Real] = 0,
    reset_interval: Each[Integer] = 8192, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def pre_emphasis_filter(
    src: Batch, *, coeff: Each[Real] = 0.97, border_type: Each[Literal["zero", "clamp", "reflect"]] = "clamp",
    out: Batch | None = None,
) -> Batch:
    """x[t] - coeff * x[t - 1], where x[-1] is 0 for "zero", x[0] for "clamp" and x[1] for "reflect".

    Arguments:
        src          a Batch or an array; F32; rank 1
        coeff        a number
        border_type  "zero", "clamp" or "reflect"
    """
@overload
def pre_emphasis_filter(
    src: Array, *, coeff: Each[Real] = 0.97, border_type: Each[Literal["zero", "clamp", "reflect"]] = "clamp",
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def resample(
    src: Batch, *, in_rate: Each[Real], out_rate: Each[Real], quality: Each[Real] = 50, out: Batch | None = None,
) -> Batch:
    """A clip (T,) or (T, C) at another rate: ceil(T * out_rate / in_rate) frames. Equal rates give a copy.

    The filter is a windowed sinc with 3, 5, 16 and 64 lobes on each side at `quality` 0, 25, 50 and 100. Each number of
    lobes is compiled on its first use.

    There is no anti-aliasing, as in RPP: when the rate goes down, what lies above half the new rate keeps its
    amplitude and folds back. Filter it out first.

    Arguments:
        src       a Batch or an array; F32; rank 1 or 2
        in_rate   a number above 0
        out_rate  a number above 0
        quality   a number in 0..100
    """
@overload
def resample(
    src: Array, *, in_rate: Each[Real], out_rate: Each[Real], quality: Each[Real] = 50, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def slice(
    src: Batch, *, anchor: Each[Integer], shape: Each[Integer], fill_value: Each[Real] = 0,
    enable_padding: Each[Flag] = False, out: Batch | None = None,
) -> Batch:
    """`shape` frames from frame `anchor` on, with all their channels.

    Frames outside the clip are left out, or with `enable_padding` are `fill_value`, in the clip's own numbers.

    Arguments:
        src             a Batch or an array; F32 or U8; rank 1 or 2
        anchor          an integer
        shape           an integer from 1 up
        fill_value      a number
        enable_padding  a bool
    """
@overload
def slice(
    src: Array, *, anchor: Each[Integer], shape: Each[Integer], fill_value: Each[Real] = 0,
    enable_padding: Each[Flag] = False, out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def spectrogram(
    src: Batch, *, center_windows: Each[Flag] = True, reflect_padding: Each[Flag] = True,
    window_function: Each[Table] | None = None, nfft: Each[Integer | None] | None = None, power: Each[Integer] = 2,
    window_length: Each[Integer] = 512, window_step: Each[Integer] = 256, layout: Each[Literal["FT", "TF"]] = "FT",
    out: Batch | None = None,
) -> Batch:
    """The unscaled magnitudes of a clip's short-time Fourier transform, to the `power` 1 or 2.

    A clip (T,) gives (nfft // 2 + 1, frames), or the transpose with `layout="TF"`. `nfft` is any size from
    `window_length` up; None or 0 means that very length. There are T // step + 1 centred frames, which find mirror
    images or zeros beyond the ends, or else (T - length) // step + 1. An empty clip has none.

    The default window is sin(pi (j + 1/2) / length) squared, half a sample off the Hann window of NumPy or librosa.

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
    """
@overload
def spectrogram(
    src: Array, *, center_windows: Each[Flag] = True, reflect_padding: Each[Flag] = True,
    window_function: Each[Table] | None = None, nfft: Each[Integer | None] | None = None, power: Each[Integer] = 2,
    window_length: Each[Integer] = 512, window_step: Each[Integer] = 256, layout: Each[Literal["FT", "TF"]] = "FT",
    out: Array | None = None,
) -> NDArray[Any]: ...

@overload
def to_decibels(
    src: Batch, *, cut_off_db: Each[Real] = -200, multiplier: Each[Real] = 10, reference_magnitude: Each[Real] = 0,
    out: Batch | None = None,
) -> Batch:
    """multiplier * log10(x / r), and at least `cut_off_db`, which is also what a ratio of 0 or less gives.

    r is `reference_magnitude`; if that is 0, the sample's largest value; if that is 0 too, 1. No ratio counts as less
    than 2^-149.

    Arguments:
        src                  a Batch or an array; F32; rank 1 or 2
        cut_off_db           a number
        multiplier           a number above 0
        reference_magnitude  a number from 0 up
    """
@overload
def to_decibels(
    src: Array, *, cut_off_db: Each[Real] = -200, multiplier: Each[Real] = 10, reference_magnitude: Each[Real] = 0,
    out: Array | None = None,
) -> NDArray[Any]: ...
