"""Ops that pick, reorder or mix whole channels."""

from collections.abc import Iterable, Sequence

import numpy as np

from augsuite.references import Array
from augsuite.references.strips import pointwise

LUMA = (0.299, 0.587, 0.114)


@pointwise
def copy(src: Array) -> Array:
    return src


@pointwise
def channel_permute(src: Array, *, permutation: Sequence[int]) -> Array:
    return src.take(permutation, axis=-1)


@pointwise
def channel_dropout(src: Array, *, dropout: Sequence[int] | int) -> Array:
    """1 keeps a channel, and 0 makes it black."""
    return np.where(np.asarray(dropout, bool), src, 0)


@pointwise
def color_to_greyscale(src: Array, *, src_subpixel_layout: str = "RGB") -> Array:
    return weighted_sum(src, {"RGB": LUMA, "BGR": LUMA[::-1]}[src_subpixel_layout])[..., None]


def weighted_sum(src: Array, weights: Iterable[float]) -> Array:
    """One plane from the channels. No matrix product: BLAS would leave threads spinning into the timing."""
    return np.asarray(np.einsum("...c,c->...", src, np.fromiter(weights, np.float64)))
