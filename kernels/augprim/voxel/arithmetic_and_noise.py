"""Arithmetic and noise on each voxel. An integer result is rounded, ties to even, and saturates."""

from __future__ import annotations

from augprim.calls.ops.voxel import voxel_op
from augprim.calls.parameters import flag, random_seed, real
from augprim.compiler.expr.expression import Expr, pixel
from augprim.compiler.expr.leaves import SAMPLE, X, Y, Z
from augprim.compiler.expr.random_numbers import Key, normal
from augprim.compiler.tracer import Image, Planned, Unscaled


@voxel_op("F32", "U16", "I16")
def fused_multiply_add_scalar(src: Image, *, mul: Expr = real(default=1), add: Expr = real(default=0)) -> Unscaled:
    """src * mul + add, rounded once."""
    return Unscaled(src.unscaled * mul + add)


@voxel_op("F32", "U16", "I16")
def add_scalar(src: Image, *, add: Expr = real()) -> Unscaled:
    """src + add."""
    return Unscaled(src.unscaled + add)


@voxel_op("F32", "U16", "I16")
def subtract_scalar(src: Image, *, subtract: Expr = real()) -> Unscaled:
    """src - subtract."""
    return Unscaled(src.unscaled - subtract)


@voxel_op("F32", "U16", "I16")
def multiply_scalar(src: Image, *, mul: Expr = real()) -> Unscaled:
    """src * mul."""
    return Unscaled(src.unscaled * mul)


@voxel_op("F32", "U8", "U16", "I16")
def gaussian_noise_voxel(
    src: Image,
    *,
    mean: Expr = real(default=0),
    std_dev: Expr = real(0, default=1),
    seed: tuple[Expr, Expr] = random_seed(),
    rpp_compat: Planned = flag(planned=True),
) -> Unscaled:
    """Add normal noise. For U8 and U16, `mean` and `std_dev` are on a scale of 0..1; else in the volume's own numbers.

    Each value gets a standard normal z of its own. F32 becomes x + mean + std_dev * z, and is not clamped. U8 becomes
    x + 255 * (mean + std_dev * z), cut to 0..255 and rounded, ties to even. `rpp_compat` changes nothing.
    """
    row = Key(*seed).split(SAMPLE).split(Z).split(Y)
    noise = normal(pixel(row.bits(X, channel) for channel in range(src.format.channels))) * std_dev + mean
    return Unscaled(src.unscaled + noise * (src.format.depth.span if src.format.dtype.kind == "u" else 1))
