"""Resizing. The axes are independent: each output row or column is a weighted sum of source rows or columns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from augsuite.references import Answer, Array


class _Filter(NamedTuple):
    radius: int
    antialiased: bool
    weight: Callable[[Array], Array]  # of the distance from the centre


def _catmull_rom(t: Array) -> Array:
    near, far = 1.5 * t**3 - 2.5 * t**2 + 1, -0.5 * t**3 + 2.5 * t**2 - 4 * t + 2
    return np.where(t <= 1, near, np.where(t < 2, far, 0))


_FILTERS = {
    "bicubic": _Filter(2, False, _catmull_rom),
    "lanczos": _Filter(3, True, lambda t: np.where(t < 3, np.sinc(t) * np.sinc(t / 3), 0)),
    "triangular": _Filter(1, True, lambda t: np.maximum(1 - t, 0)),
    "gaussian": _Filter(1, True, lambda t: np.exp(-4 * t**2)),
}


def resize(src: Array, *, size: tuple[int, int], interpolation: str = "bilinear", rpp_compat: bool = False) -> Answer:
    if interpolation == "nearest":
        return _nearest(src, size)
    rows = _weighted_rows(src, *_taps(src.shape[0], size[0], interpolation, rpp_compat))
    turned = np.ascontiguousarray(rows.swapaxes(0, 1))
    columns = _weighted_rows(turned, *_taps(src.shape[1], size[1], interpolation, rpp_compat))
    return Answer(np.ascontiguousarray(columns.swapaxes(0, 1)))


def resize_footprint(
    shape: tuple[int, ...], *, size: tuple[int, int], interpolation: str = "bilinear", rpp_compat: bool = False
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
    if interpolation not in _FILTERS:
        raise ValueError(f"resize has no interpolation {interpolation!r}")
    radius, antialiased, weight = _FILTERS[interpolation]
    stretch = max(n, m) if antialiased else m
    first = -((2 * radius * stretch - centres) // (2 * m))
    indices = first + np.arange(-(-2 * radius * stretch // m))
    weights = weight(np.abs(2 * m * indices - centres) / (2 * stretch))
    return np.clip(indices, 0, n - 1), weights / weights.sum(axis=1, keepdims=True)


def _weighted_rows(src: Array, indices: Array, weights: Array) -> Array:
    # No matrix product: the threads of a BLAS library would still be spinning when the timing starts.
    return np.stack([np.einsum("t,twc->wc", weight, src[rows]) for rows, weight in zip(indices, weights, strict=True)])


def _nearest(src: Array, size: tuple[int, int]) -> Answer:
    def neighbours(n: int, m: int) -> tuple[Array, Array]:
        """They differ only where a centre falls exactly between two source pixels."""
        position = (2 * np.arange(m) + 1) * n
        return position // (2 * m), (position - 1) // (2 * m)

    rows, columns = neighbours(src.shape[0], size[0]), neighbours(src.shape[1], size[1])
    tied = (rows[0] != rows[1])[:, None] | (columns[0] != columns[1])
    values, *others = (src[np.ix_(row, column)] for row in rows for column in columns)
    return Answer.with_tied_pixels(values, tied, [other[tied] for other in others])
