"""Ops as users define them, at the top of a module, where a pickle finds them."""

import numpy as np

import augprim as ap
from augprim import expr


@ap.define
def dim(src, *, share=0.5):
    """Take `share` of the light away."""
    return src * (1 - share)


@ap.define(keeps_range=True)
def bilateral(src, *, sigma_space=2.0, sigma_color=30.0, radius=2):
    total = weights = 0
    for dx, dy, other in src.window(radius, border="replicate"):
        distance = sum(abs(other - src))
        weight = expr.exp(distance**2 * (-0.5 / sigma_color**2) - (dx**2 + dy**2) / (2 * sigma_space**2))
        total += weight * other
        weights += weight
    return total / weights


def halved(src):
    return src / 2


def picture(height=6, width=7, channels=3, seed=0):
    shape = (height, width, 3) if channels == 3 else (1, height, width)
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
