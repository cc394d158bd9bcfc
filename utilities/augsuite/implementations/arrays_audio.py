"""The simple audio ops in NumPy or CuPy, written so that nothing waits for the GPU."""

from __future__ import annotations

from typing import Any

from augsuite.implementations.peers import Op, decibel_floor


def _to_decibels(
    xp: Any, x: Any, out: Any, *, cut_off_db: float, multiplier: float, reference_magnitude: float
) -> None:
    floor = decibel_floor(cut_off_db, multiplier)
    reference = reference_magnitude
    if x.size and not reference:
        reference = (peak := x.max()) + (peak == 0)
    xp.maximum(x if reference_magnitude == 1 else xp.divide(x, reference, out=out), floor, out=out)
    xp.multiply(xp.log10(out, out=out), multiplier, out=out)


def _pre_emphasis_filter(xp: Any, x: Any, out: Any, *, coeff: float, border_type: str) -> None:
    xp.multiply(x[:-1], coeff, out=out[1:])
    xp.multiply(x[:2][-1:] if border_type == "reflect" else x[:1], 0 if border_type == "zero" else coeff, out=out[:1])
    xp.subtract(x, out, out=out)


def _down_mixing(xp: Any, x: Any, out: Any, *, normalize_weights: bool) -> None:
    if x.ndim == 1:
        xp.copyto(out, x)
    else:  # many times faster than a mean over so short an axis
        xp.dot(x, xp.full(x.shape[1], 1 / x.shape[1], x.dtype), out=out)


def _slice(xp: Any, x: Any, out: Any, *, anchor: int, shape: int, fill_value: float, enable_padding: bool) -> None:
    inside = x[max(anchor, 0) : max(anchor + shape, 0)]
    start = max(-anchor, 0) if enable_padding else 0
    out[start : start + len(inside)] = inside
    for padding in (out[:start], out[start + len(inside) :]):
        if padding.size:
            padding.fill(fill_value)


OPS = {
    "audio_audio_tensor_add_tensor": Op(lambda xp, x, out, src2: xp.add(x, src2, out=out)),
    "audio_audio_tensor_mul_scalar": Op(lambda xp, x, out, scalar_value: xp.multiply(x, scalar_value, out=out)),
    "audio_down_mixing": Op(_down_mixing),
    "audio_pre_emphasis_filter": Op(_pre_emphasis_filter),
    "audio_slice": Op(_slice),
    "audio_to_decibels": Op(_to_decibels),
}
