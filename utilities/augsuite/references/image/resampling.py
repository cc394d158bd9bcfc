"""Resizing. The axes are independent: each output row or column is a weighted sum of source rows or columns."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augsuite.references import Answer, Array, Ties
from augsuite.references.strips import ALL, by_rows, converted


class _Filter(NamedTuple):
    radius: int
    antialiased: bool
    weight: Callable[[Array], Array]  # of the distance from the centre


def _catmull_rom(t: Array) -> Array:
    near, far = 1.5 * t**3 - 2.5 * t**2 + 1, -0.5 * t**3 + 2.5 * t**2 - 4 * t + 2
    return np.where(t <= 1, near, np.where(t < 2, far, 0))


FILTERS = {
    "bicubic": _Filter(2, False, _catmull_rom),
    "lanczos": _Filter(3, True, lambda t: np.where(t < 3, np.sinc(t) * np.sinc(t / 3), 0)),
    "triangular": _Filter(1, True, lambda t: np.maximum(1 - t, 0)),
    "gaussian": _Filter(1, True, lambda t: np.exp(-4 * t**2)),
}

_resized = by_rows(lambda src, size, **_: size[0])


@_resized
def resize(
    src: Array, *, size: tuple[int, int], interpolation: str = "bilinear", rpp_compat: bool = False, rows: slice = ALL
) -> Answer:
    if interpolation == "nearest":
        return _nearest(src, _neighbours(src.shape[0], size[0])[:, rows], _neighbours(src.shape[1], size[1]))
    indices, weights = _taps(src.shape[0], size[0], interpolation, rpp_compat)
    turned = np.ascontiguousarray(_weighted_rows(src, indices[rows], weights[rows]).swapaxes(0, 1))
    columns = _weighted_rows(turned, *_taps(src.shape[1], size[1], interpolation, rpp_compat))
    return Answer(np.ascontiguousarray(columns.swapaxes(0, 1)))


@_resized
def resize_crop_mirror(src: Array, *, mirror: int = 0, **resizing: Any) -> Answer:
    answer = resize(src, **resizing)
    if not mirror:
        return answer
    # A mirror is its own inverse, so where a value comes from is also where it goes.
    moved = np.arange(answer.values.size).reshape(answer.values.shape)[:, ::-1].ravel()
    return Answer(answer.values[:, ::-1], answer.ties and Ties(moved[answer.ties.at], answer.ties.options))


@_resized
def resize_mirror_normalize(
    src: Array,
    *,
    mean: float | Sequence[float],
    std_dev: float | Sequence[float],
    depths: tuple[str, str],
    **resizing: Any,
) -> Answer:
    """Takes and gives stored numbers, as float results are not clamped, and those of integers not scaled either."""
    scale = 255 if depths[0] in ("F16", "F32") else 1
    black_in, black_out = (-128 if depth == "I8" else 0 for depth in depths)

    def normalized(pixels: Array) -> Array:
        return np.asarray(((pixels - black_in) * scale - np.asarray(mean)) / np.asarray(std_dev) / scale + black_out)

    # The weights sum to 1, so resizing may come last.
    return resize_crop_mirror(converted(src, normalized), **{"rows": ALL, **resizing})


@by_rows()
def pixelate(src: Array, *, pixelation_percentage: float, rows: slice = ALL) -> Answer:
    size = _pixelated_size(src.shape, pixelation_percentage)
    down, across = _neighbours(size[0], src.shape[0])[:, rows], _neighbours(size[1], src.shape[1])
    small = resize(src, size=size, rows=slice(down.min(), down.max() + 1))
    return _nearest(small.values, down - down.min(), across)


def pixelate_footprint(shape: tuple[int, ...], *, pixelation_percentage: float) -> float:
    return resize_footprint(shape, size=_pixelated_size(shape, pixelation_percentage))


def _pixelated_size(shape: tuple[int, ...], percentage: float) -> tuple[int, int]:
    height, width = (max(1, math.floor(n * (100 - percentage) / 100)) for n in shape[:2])
    return height, width


def resize_footprint(
    shape: tuple[int, ...],
    *,
    size: tuple[int, int],
    interpolation: str = "bilinear",
    rpp_compat: bool = False,
    **_: Any,
) -> float:
    """The share of the source that has a weight in the result. Reducing without antialiasing skips the rest."""
    share = 1.0
    for n, m in zip(shape[:2], size, strict=True):
        indices, weights = _taps(n, m, interpolation, rpp_compat)
        share *= len(np.unique(indices[weights != 0])) / n
    return share


def last_index(n: int, rpp_compat: bool) -> int:
    """The highest index that bilinear sampling reads. RPP stops one short."""
    return max(n - 2, 0) if rpp_compat else n - 1


def _taps(n: int, m: int, interpolation: str, rpp_compat: bool) -> tuple[Array, Array]:
    """Source indices and their weights, each (m, taps), for an axis that goes from n pixels to m."""
    # Output pixel i has its centre at `centres[i] / 2m`. Whole numbers keep the choice of taps exact.
    centres = (2 * np.arange(m)[:, None] + 1) * n - m
    if interpolation == "nearest":
        return (centres + m) // (2 * m), np.ones((m, 1))
    if interpolation == "bilinear":
        left, rest = np.divmod(centres, 2 * m)
        fraction = rest / (2 * m)
        return np.clip(left + np.arange(2), 0, last_index(n, rpp_compat)), np.hstack([1 - fraction, fraction])
    if interpolation not in FILTERS:
        raise ValueError(f"resize has no interpolation {interpolation!r}")
    radius, antialiased, weight = FILTERS[interpolation]
    stretch = max(n, m) if antialiased else m
    first = -((2 * radius * stretch - centres) // (2 * m))
    indices = first + np.arange(-(-2 * radius * stretch // m))
    weights = weight(np.abs(2 * m * indices - centres) / (2 * stretch))
    return np.clip(indices, 0, n - 1), weights / weights.sum(axis=1, keepdims=True)


def _weighted_rows(src: Array, indices: Array, weights: Array) -> Array:
    # No matrix product: the threads of a BLAS library would still be spinning when the timing starts.
    return np.stack([np.einsum("t,twc->wc", weight, src[rows]) for rows, weight in zip(indices, weights, strict=True)])


def _neighbours(n: int, m: int) -> Array:
    """The nearest source pixels, as (2, m). The two differ only where a centre falls exactly between them."""
    position = (2 * np.arange(m) + 1) * n
    return np.stack([position // (2 * m), (position - 1) // (2 * m)])


def _nearest(src: Array, rows: Array, columns: Array) -> Answer:
    tied = (rows[0] != rows[1])[:, None] | (columns[0] != columns[1])
    values, *others = (src[np.ix_(row, column)] for row in rows for column in columns)
    return Answer.with_tied_pixels(values, tied, [other[tied] for other in others])
