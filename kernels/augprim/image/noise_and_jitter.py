"""Ops that draw random numbers for each pixel."""

from __future__ import annotations

import math

from augprim.calls.ops.image import image_op
from augprim.calls.parameters import RPP_COMPAT, choice, integer, random_seed, real
from augprim.compiler.expr.expression import LEVELS, Expr, maximum, pixel, select, sqrt, to_int
from augprim.compiler.expr.leaves import SAMPLE, X, Y
from augprim.compiler.expr.random_numbers import Key, happens, normal, poisson, uniform
from augprim.compiler.tracer import Image

_ROOT_OF_WHITE = math.sqrt(LEVELS)
_FINEST_PHOTON = 1e-12  # in levels; the noise of a smaller one is below float32's precision


def _odd(kernel_size: int) -> list[float]:
    if kernel_size % 2 == 0:
        raise ValueError(f"kernel_size must be odd, not {kernel_size}")
    return [kernel_size]


@image_op(only_moves=True)
def jitter(src: Image, *, kernel_size: Expr = integer(1, derive=_odd), seed: tuple[Expr, Expr] = random_seed()) -> Expr:
    """Take each pixel from a random place in the window around it, `kernel_size` (odd) a side.

    All places are equally likely, and the channels move together. The edge is repeated.
    """
    row = Key(*seed).split(SAMPLE).split(Y)
    dx, dy = (to_int((uniform(row.bits(X, axis)) - 0.5) * kernel_size) for axis in range(2))
    return src.at(X + dx, Y + dy)


@image_op()
def noise(
    src: Image,
    *,
    noise_type: str = choice("salt_and_pepper", "gaussian", "shot"),
    noise_probability: Expr = real(0, 1, default=0.1),
    salt_probability: Expr = real(0, 1, default=0.5),
    salt_value: Expr = real(0, 1, default=1),
    pepper_value: Expr = real(0, 1, default=0),
    mean: Expr = real(default=0),
    std_dev: Expr = real(0, default=0.2),
    shot_noise_factor: Expr = real(0, default=80),
    seed: tuple[Expr, Expr] = random_seed(),
    rpp_compat: bool = RPP_COMPAT,
) -> Expr:
    """Add noise. `mean`, `std_dev`, `salt_value` and `pepper_value` are on a scale of 0..1 at every depth, U8 too.

    Each `noise_type` reads its own keywords only:

    "salt_and_pepper"  With `noise_probability`, a pixel becomes `salt_value` or `pepper_value` in all channels;
                       `salt_probability` is salt's share of those.
    "gaussian"         On a scale of 0..1, a value t becomes t + mean + std_dev * z, with a standard normal z of its
                       own. With `rpp_compat`, it becomes t + sqrt(t) * (mean + std_dev * z), so black stays black.
    "shot"             A level x becomes f * Poisson(x / f), where f is `shot_noise_factor`; 0 copies.
    """
    row = Key(*seed).split(SAMPLE).split(Y)
    bits = pixel(row.bits(X, channel) for channel in range(src.format.channels))
    if noise_type == "gaussian" and rpp_compat:
        return src + sqrt(maximum(src, 0)) * (normal(bits) * (std_dev * _ROOT_OF_WHITE) + mean * _ROOT_OF_WHITE)
    if noise_type == "gaussian":
        return src + (normal(bits) * (std_dev * LEVELS) + mean * LEVELS)
    if noise_type == "shot":
        photons = poisson(bits, src * (1 / shot_noise_factor))
        return select(shot_noise_factor < _FINEST_PHOTON, src, photons * shot_noise_factor)
    speck = select(happens(row.bits(X), noise_probability * salt_probability), salt_value, pepper_value)
    return select(happens(row.bits(X), noise_probability), speck * LEVELS, src)
