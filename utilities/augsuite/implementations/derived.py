"""Ops that a peer does as another op with other parameters. Each is made from that op, whatever pictures it takes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

_T = TypeVar("_T")


def contrast(brightness: Callable[..., _T]) -> Callable[..., _T]:
    def op(*pictures: Any, contrast_factor: float, contrast_center: float) -> _T:
        return brightness(*pictures, alpha=contrast_factor, beta=contrast_center * (1 - contrast_factor))

    return op


def exposure(brightness: Callable[..., _T]) -> Callable[..., _T]:
    return lambda *pictures, exposure_factor: brightness(*pictures, alpha=2.0**exposure_factor, beta=0)


def color_cast(brightness: Callable[..., _T]) -> Callable[..., _T]:
    return lambda *pictures, rgb, alpha: brightness(*pictures, alpha=alpha, beta=np.multiply(rgb, 1 - alpha))


def warps(warp: Callable[..., _T]) -> dict[str, Callable[..., _T]]:
    """By name. `warp` takes a `matrix` of 6 or 9 numbers, and an `interpolation`."""
    return {
        "rotate": lambda *pictures, angle, **rest: warp(*pictures, matrix=_rotation(angle), **rest),
        "warp_affine": lambda *pictures, affine, **rest: warp(*pictures, matrix=affine, **rest),
        "warp_perspective": lambda *pictures, perspective, **rest: warp(*pictures, matrix=perspective, **rest),
    }


def _rotation(angle: float) -> Sequence[float]:
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return cos, -sin, 0, sin, cos, 0
