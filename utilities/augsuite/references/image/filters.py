"""Ops on a square window around each pixel."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from augsuite.references import Answer, Array, Ties
from augsuite.references.image.color import color_to_greyscale
from augsuite.references.strips import cached_parts, local

# By kernel size: the difference along the gradient, and the smoothing across it.
SOBEL = {
    3: ((-1, 0, 1), (1, 2, 1)),
    5: ((-1, -2, 0, 2, 1), (1, 4, 6, 4, 1)),
    7: ((-1, -4, -5, 0, 5, 4, 1), (1, 6, 15, 20, 15, 6, 1)),
}
_GREY_DOUBT = 2.0**-22  # relative: three float32 products and their sum
_FIXED_POINT_DOUBT = 2.0**-7  # in levels: weights of 14 bits that add up to 1
_PADDINGS: dict[str, Any] = {
    "replicate": "edge",
    "constant": "constant",
    "reflect": "symmetric",
    "reflect101": "reflect",
}

_windowed = local(reach=lambda kernel_size, **_: kernel_size // 2)


@_windowed
def box_filter(src: Array, *, kernel_size: int, border: str = "replicate") -> Array:
    ones = np.ones(kernel_size)
    return _separable(src, ones, ones, border) / kernel_size**2


@_windowed
def gaussian_filter(
    src: Array, *, std_dev: float, kernel_size: int, border: str = "replicate", blur_weights: str = "exact"
) -> Array:
    weights = np.exp(-((np.arange(kernel_size) - kernel_size // 2) ** 2) / (2 * std_dev**2))
    weights /= weights.sum()
    if blur_weights == "8_bits":  # each weight's error is carried on to the next, so they still add up to 1
        weights = np.diff(np.rint(256 * weights.cumsum()), prepend=0) / 256
    return _separable(src, weights, weights, border)


@_windowed
def emboss(src: Array, *, strength: float, kernel_size: int, border: str = "replicate") -> Array:
    return min(strength, 2) * _weighted(src, emboss_weights(kernel_size), border)


def emboss_weights(kernel_size: int) -> Array:
    a, b = np.indices((kernel_size, kernel_size)) - kernel_size // 2
    return np.where(a != b, -(a + b), np.where(a <= 0, 1 - a, -1 - a))


@_windowed
def erode(src: Array, *, kernel_size: int, border: str = "replicate") -> Array:
    return _extreme(src, kernel_size, np.minimum, border)


@_windowed
def dilate(src: Array, *, kernel_size: int, border: str = "replicate") -> Array:
    return _extreme(src, kernel_size, np.maximum, border)


@_windowed
def median_filter(src: Array, *, kernel_size: int, border: str = "replicate") -> Array:
    # Ranks sort several times faster than float64 values, and in the same order. Black has the rank 0, for the border.
    levels = np.union1d(src, [0])
    black = np.searchsorted(levels, 0)
    ranks = (np.searchsorted(levels, src) - black).astype(np.int32)
    rows = _windows(ranks, (kernel_size, kernel_size), border)
    middle = kernel_size**2 // 2
    medians = np.empty(src.shape, np.int32)
    for part in cached_parts(len(rows), rows[:1].size):
        medians[part] = np.sort(rows[part].reshape(*rows[part].shape[:3], -1))[..., middle]
    return np.asarray(levels[medians + black])


@_windowed
def sobel_filter(
    src: Array,
    *,
    sobel_type: int,
    kernel_size: int,
    depths: tuple[str, str],
    border: str = "replicate",
    grey_weights: str = "exact",
) -> Answer:
    """Grey is rounded to the input's depth first.

    A window can hold dozens of greys that are near a tie, each free to go either way, so the answer there is a span.
    """
    difference, smoothing = (np.array(taps) for taps in SOBEL[kernel_size])
    kernels = [[(smoothing, difference)], [(difference, smoothing)], [(smoothing, difference), (difference, smoothing)]]
    grey = low = high = color_to_greyscale(src, grey_weights=grey_weights) if src.shape[2] == 3 else src
    if src.shape[2] == 3 and depths[0] != "F32":
        doubt = _FIXED_POINT_DOUBT if grey_weights == "fixed_point" and depths[0] != "F16" else _GREY_DOUBT * abs(grey)
        grey, low, high = [_stored(levels, depths[0]) for levels in (grey, grey - doubt, grey + doubt)]

    def gradients(plane: Array, taps: Callable[[Array], Array] = np.positive) -> Array:
        return np.stack([_separable(plane, taps(down), taps(across), border) for down, across in kernels[sobel_type]])

    def combined(parts: Array) -> Array:
        return np.asarray(np.hypot(*parts) if sobel_type == 2 else parts[0])

    values = combined(gradients(grey))
    if np.array_equal(low, high):
        return Answer(values)
    reach = gradients((high - low) / 2, np.abs)
    tied = reach.any(axis=0)
    middle, reach = gradients((high + low) / 2)[:, tied], reach[:, tied]
    ends = (
        (np.maximum(abs(middle) - reach, 0), abs(middle) + reach)
        if sobel_type == 2
        else (middle - reach, middle + reach)
    )
    return Answer(values, Ties(np.flatnonzero(tied), np.stack([combined(end) for end in ends]), span=True))


def sobel_gain(kernel_size: int) -> int:
    """The sum of the sizes of one gradient's weights."""
    difference, smoothing = SOBEL[kernel_size]
    return sum(map(abs, difference)) * sum(smoothing)


def _stored(levels: Array, depth: str) -> Array:
    if depth == "F16":
        return np.asarray((levels / 255).astype(np.float16).astype(np.float64) * 255)
    steps = {"U16": 257, "I16": 32767 / 255}.get(depth, 1)  # to a level
    return np.asarray(np.rint(levels * steps) / steps)


def _extreme(src: Array, kernel_size: int, pick: np.ufunc, border: str) -> Array:
    # Only "constant", which is black, adds a new value to a window. The others are the same as ignoring the outside.
    for shape in ((kernel_size, 1), (1, kernel_size)):
        windows = _windows(src, shape, border)
        src = functools.reduce(pick, (windows[..., i, j] for i, j in np.ndindex(shape)))
    return src


def _separable(src: Array, down: Array, across: Array, border: str) -> Array:
    return _weighted(_weighted(src, down[:, None], border), across[None], border)


def _weighted(src: Array, weights: Array, border: str) -> Array:
    windows, sums = _windows(src, weights.shape, border), np.zeros(src.shape)
    taps = [(i, j, float(weights[i, j])) for i, j in np.argwhere(weights)]
    for rows in cached_parts(len(src), src[0].size):
        for i, j, weight in taps:
            sums[rows] += weight * windows[rows, ..., i, j]
    return sums


def _windows(src: Array, shape: tuple[int, ...], border: str) -> Array:
    """A view of shape (height, width, channels, *shape): the window around each value."""
    if border not in _PADDINGS:
        raise ValueError(f"border must be one of {', '.join(map(repr, _PADDINGS))}, not {border!r}")
    margins = [(n // 2, n // 2) for n in (*shape, 1)]
    padded = np.pad(src, margins, _PADDINGS[border])
    return np.asarray(sliding_window_view(padded, shape, axis=(0, 1)))
