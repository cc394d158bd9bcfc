"""Ops on the waveform of a clip: slicing, pre-emphasis, down-mixing, arithmetic, resampling and silence detection."""

from __future__ import annotations

import math
from typing import Any

from augprim.calls.op import planned_by
from augprim.calls.ops.arrays import elementwise_op
from augprim.calls.ops.audio import DownMixingOp, PreEmphasisOp, ResamplingOp, SilenceOp, SliceOp
from augprim.calls.parameters import FLOAT_MAX, INT_MAX, RPP_COMPAT, above, choice, flag, integer, real
from augprim.compiler.expr.expression import Expr

_LEAST_FLOAT = 2.0**-149
_MOST_STEP = 2**20  # beyond it, an output has too many terms for a float32 sum
_MOST_DECIBELS = 20 * math.floor(math.log10(FLOAT_MAX))


@planned_by(SliceOp, depths=("F32", "U8"), ranks=(1, 2), rpp_compat=True)
def slice(
    src: Any,
    *,
    anchor: int = integer(planned=True),
    shape: int = integer(1, planned=True),
    fill_value: Expr = real(default=0),
    enable_padding: bool = flag(planned=True),
) -> Expr:
    """`shape` frames of a clip (T,) or (T, C) from frame `anchor` on; a negative `anchor` lies before its start.

    Frames outside the clip are left out, or with `enable_padding` are `fill_value`, in the clip's own numbers. It is an
    error if nothing is left. So is what looks like (C, T), with over 64 channels and fewer frames, unless `rpp_compat`.
    """
    return fill_value


@planned_by(PreEmphasisOp, ranks=(1,), derived=1, rpp_compat=True)
def pre_emphasis_filter(
    src: Expr,
    previous: Expr,
    *,
    coeff: Expr = real(default=0.97),
    border_type: str = choice("zero", "clamp", "reflect", default="clamp"),
) -> Expr:
    """x[t] - coeff * x[t - 1], where x[-1] is 0 for "zero", x[0] for "clamp" and x[1] for "reflect".

    "zero" gives what torchaudio and `scipy.signal.lfilter` do. A clip of one frame reflects onto itself.
    """
    return src - coeff * previous


@planned_by(DownMixingOp, ranks=(1, 2), derived=1, rpp_compat=True)
def down_mixing(src: Expr, channels: Expr, *, normalize_weights: bool = flag()) -> Expr:
    """The mean of the channels of a clip (T, C), as (T,). Their weights are equal whatever `normalize_weights` is.

    What looks like (C, T), with over 64 channels and fewer frames, is an error unless `rpp_compat`.
    """
    return src / channels  # `src` is a frame's sum


@elementwise_op(ranks=(1, 2), rpp_compat=True)
def audio_tensor_add_tensor(src: Expr, *, src2: Expr = real()) -> Expr:
    """x + src2, which is one number for each sample."""
    return src + src2


@elementwise_op(ranks=(1, 2), rpp_compat=True)
def audio_tensor_mul_scalar(src: Expr, *, scalar_value: Expr = real()) -> Expr:
    """x * scalar_value."""
    return src * scalar_value


@planned_by(ResamplingOp, ranks=(1, 2))
def resample(
    src: int,
    *,
    in_rate: float = above(0, planned=True),
    out_rate: float = above(0, planned=True),
    quality: float = real(0, 100, default=50, planned=True),
    rpp_compat: bool = RPP_COMPAT,
) -> tuple[int, float, int, bool]:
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
    """
    length, step = src if in_rate == out_rate else src * out_rate / in_rate, in_rate / out_rate
    widened = step > 1 and not rpp_compat
    if widened and step > _MOST_STEP:
        raise ValueError(f"out_rate is too far below in_rate: by a factor of {step:g}, over {_MOST_STEP}")
    if length > INT_MAX:
        raise ValueError(f"out_rate is too far above in_rate: a clip would have {length:g} frames, over {INT_MAX}")
    lobes = math.floor(0.007 * (quality * quality) - 0.09 * quality + 3.5)
    # Unless the filter widens, any step beyond the clip leaves the one output at frame 0.
    return math.ceil(length), step if widened else min(step, src + 1.0), lobes, widened


def _amplitude_of_decibels(decibels: float) -> tuple[float]:
    return (10 ** (min(decibels, _MOST_DECIBELS) / 20),)


def _amplitude_of_power(power: float) -> tuple[float]:
    return (power and max(math.sqrt(power), _LEAST_FLOAT),)


@planned_by(SilenceOp, ranks=(1,), rpp_compat=True)
def non_silent_region_detection(
    src: None,
    *,
    cut_off_db: float = real(default=-60, derive=_amplitude_of_decibels),
    window_length: int = integer(1, default=2048, planned=True),
    reference_power: float = real(0, default=0, derive=_amplitude_of_power),
    reset_interval: int = integer(-1, default=8192, planned=True),
) -> int:
    """[begin, length] of the part of a clip (T,) from its first to its last loud window, as int32; else [0, 0].

    A window is the `window_length` frames up to a frame, with zeros before the clip. It is loud if its mean square is
    above 0 and at least `cut_off_db` from `reference_power`, or, if that is 0, from the clip's loudest window. One that
    holds a NaN is silent.

    `reset_interval`, at least 1 or -1 for never, changes nothing: RPP needs it against the drift of a running sum, and
    there is none here.
    """
    if reset_interval == 0:
        raise ValueError("reset_interval must be at least 1, or -1 for never, not 0")
    return window_length
