"""Ops on the waveform of a clip: slicing, pre-emphasis, down-mixing, arithmetic, resampling and silence detection."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from augprim.batches.placement import Ints
from augprim.calls.op import planned_by
from augprim.calls.ops.arrays import elementwise_op
from augprim.calls.ops.audio import DownMixingOp, PreEmphasisOp, ResamplingOp, SilenceOp, SliceOp
from augprim.calls.parameters import FLOAT_MAX, INT_MAX, above, choice, flag, integer, real
from augprim.compiler.expr.expression import Expr

Floats: TypeAlias = NDArray[np.float64]

_LEAST_FLOAT = 2.0**-149
_MOST_DECIBELS = 20 * math.floor(math.log10(FLOAT_MAX))


@planned_by(SliceOp, depths=("F32", "U8"), ranks=(1, 2))
def slice(
    src: Any,
    *,
    anchor: int = integer(planned=True),
    shape: int = integer(1, planned=True),
    fill_value: Expr = real(default=0),
    enable_padding: bool = flag(planned=True),
) -> Expr:
    """`shape` frames from frame `anchor` on, with all their channels.

    Frames outside the clip are left out, or with `enable_padding` are `fill_value`, in the clip's own numbers.
    """
    return fill_value


@planned_by(PreEmphasisOp, ranks=(1,), derived=1)
def pre_emphasis_filter(
    src: Expr,
    previous: Expr,
    *,
    coeff: Expr = real(default=0.97),
    border_type: str = choice("zero", "clamp", "reflect", default="clamp"),
) -> Expr:
    """x[t] - coeff * x[t - 1], where x[-1] is 0 for "zero", x[0] for "clamp" and x[1] for "reflect"."""
    return src - coeff * previous


@planned_by(DownMixingOp, ranks=(1, 2), derived=1)
def down_mixing(src: Expr, channels: Expr, *, normalize_weights: bool = flag()) -> Expr:
    """The mean of the channels. Their weights are equal and add up to 1, so `normalize_weights` changes nothing."""
    return src / channels  # `src` is a frame's sum


@elementwise_op(ranks=(1, 2))
def audio_tensor_add_tensor(src: Expr, *, src2: Expr = real()) -> Expr:
    """x + src2, which is one number for each sample."""
    return src + src2


@elementwise_op(ranks=(1, 2))
def audio_tensor_mul_scalar(src: Expr, *, scalar_value: Expr = real()) -> Expr:
    """x * scalar_value."""
    return src * scalar_value


@planned_by(ResamplingOp, ranks=(1, 2))
def resample(
    src: Ints,
    *,
    in_rate: Floats = above(0, planned=True),
    out_rate: Floats = above(0, planned=True),
    quality: Floats = real(0, 100, default=50, planned=True),
) -> tuple[Ints, Floats, Ints]:
    """A clip (T,) or (T, C) at another rate: ceil(T * out_rate / in_rate) frames. Equal rates give a copy.

    The filter is a windowed sinc with 3, 5, 16 and 64 lobes on each side at `quality` 0, 25, 50 and 100. Each number of
    lobes is compiled on its first use.

    There is no anti-aliasing, as in RPP: when the rate goes down, what lies above half the new rate keeps its
    amplitude and folds back. Filter it out first.
    """
    with np.errstate(over="ignore"):
        lengths = np.where(in_rate == out_rate, src, np.ceil(src * out_rate / in_rate))
        # Any step beyond the clip leaves the one output at 0.
        steps = np.minimum(in_rate / out_rate, src + 1)
    if (longest := lengths.max(initial=0)) > INT_MAX:
        raise ValueError(f"out_rate is too far above in_rate: a clip would have {longest:g} frames, over {INT_MAX}")
    lobes = np.floor(0.007 * quality**2 - 0.09 * quality + 3.5)
    return lengths.astype(np.int64), steps, lobes.astype(np.int64)


def _amplitude_of_decibels(decibels: float) -> tuple[float]:
    return (10 ** (min(decibels, _MOST_DECIBELS) / 20),)


def _amplitude_of_power(power: float) -> tuple[float]:
    return (power and max(math.sqrt(power), _LEAST_FLOAT),)


@planned_by(SilenceOp, ranks=(1,))
def non_silent_region_detection(
    src: Ints,
    *,
    cut_off_db: float = real(default=-60, derive=_amplitude_of_decibels),
    window_length: Ints = integer(1, default=2048, planned=True),
    reference_power: float = real(0, default=0, derive=_amplitude_of_power),
    reset_interval: Ints = integer(-1, default=8192, planned=True),
) -> Ints:
    """[begin, length] of the part of a clip (T,) from its first to its last loud window, as int32; else [0, 0].

    A window is the `window_length` frames up to a frame, with zeros before the clip. It is loud if its mean square is
    above 0 and at least `cut_off_db` from `reference_power`, or, if that is 0, from the clip's loudest window. One that
    holds a NaN is silent.

    `reset_interval`, at least 1 or -1 for never, changes nothing: RPP needs it against the drift of a running sum, and
    there is none here.
    """
    if (reset_interval == 0).any():
        raise ValueError("reset_interval must be at least 1, or -1 for never, not 0")
    return window_length
