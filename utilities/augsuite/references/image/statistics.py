"""Reductions of stored numbers, and histogram equalisation.

A reduction has a value for each channel and, if there are several, one for all together. Extremes pass NaN over.
 Equalisation rounds three times on the
way, and each rounding can be a tie.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augsuite.references import Answer, Array
from augsuite.references.image.color import LEVEL_DOUBT, LUMA, weighted_sum
from augsuite.references.strips import pointwise, strips_of, takes_lazy_arrays


@takes_lazy_arrays
def tensor_sum(src: Array) -> Array:
    return np.asarray(_of_strips(np.sum, src).sum(axis=0))


@takes_lazy_arrays
def tensor_min(src: Array, *, nan_extremes: str = "skipped") -> Array:
    return _extremes(np.fmin if nan_extremes == "skipped" else np.minimum, src, np.inf)


@takes_lazy_arrays
def tensor_max(src: Array, *, nan_extremes: str = "skipped") -> Array:
    return _extremes(np.fmax if nan_extremes == "skipped" else np.maximum, src, -np.inf)


def _extremes(pick: np.ufunc, src: Array, of_nothing: float) -> Array:
    return np.asarray(pick(pick.reduce(_of_strips(lambda values: pick.reduce(values, None), src)), of_nothing))


@takes_lazy_arrays
def tensor_mean(src: Array) -> Array:
    return np.asarray(tensor_sum(src) / _of_strips(np.size, src).sum(axis=0))


@takes_lazy_arrays
def tensor_stddev(src: Array, *, mean: Sequence[float] | None = None) -> Array:
    centres = tensor_mean(src) if mean is None else mean
    squares = [
        [np.square(values - at).sum() for values, at in zip(_populations(strip), centres, strict=True)]
        for strip in strips_of(src)
    ]
    return np.asarray(np.sqrt(np.sum(squares, axis=0) / _of_strips(np.size, src).sum(axis=0)))


def _of_strips(reduce: Callable[[Array], Any], src: Array) -> Array:
    """A row of results for each strip."""
    return np.array([[reduce(values) for values in _populations(strip)] for strip in strips_of(src)])


def _populations(src: Array) -> list[Array]:
    return [src] if src.shape[-1] == 1 else [*np.moveaxis(src, -1, 0), src]


_BLUE_SPAN, _RED_SPAN = 1.772, 1.402


@takes_lazy_arrays
def histogram_equalize(src: Array, *, equalize_table: str = "share", equalize_ycbcr: str = "exact") -> Answer:
    """Spread the levels of a grey picture, or the Y of a colour picture's YCbCr, evenly over the range."""
    counts = np.sum([_histograms(_luma(strip, equalize_ycbcr)) for strip in strips_of(src)], axis=0)
    settled, low, high = map(_table if equalize_table == "share" else _table_in_steps, counts)
    # A tied Y can be counted in either of two bins, and so moves the table for other pixels too.
    tables = np.unique([*_sides(low), *_sides(high)], axis=0).astype(np.float64)
    return _equalized(src, table=_stored(settled).astype(np.float64), tables=tables, ycbcr=equalize_ycbcr)


@pointwise
def _equalized(src: Array, *, table: Array, tables: Array, ycbcr: str) -> Answer:
    exact = _luma(src, ycbcr)
    luma, (low, high) = _stored(exact), _sides(exact)
    unsure = (tables != table).any(axis=0)
    tied = (low != high) | unsure[luma]
    if src.shape[-1] != 3:
        return Answer.with_tied_pixels(table[luma][..., None], tied, [other[luma[tied]] for other in tables])

    blue, red = src[..., 2] - exact, src[..., 0] - exact
    if ycbcr == "14_bits":
        blue, red = 128 + _in_14_bits(blue[..., None], [0.564]), 128 + _in_14_bits(red[..., None], [0.713])
    else:
        blue, red = 128 + blue / _BLUE_SPAN, 128 + red / _RED_SPAN
    for chroma in (blue, red):
        tied |= np.not_equal(*_sides(chroma))
    choices = itertools.product(
        [other[plane[tied]] for other in tables for plane in (low, high)],
        _sides(blue[tied]),
        _sides(red[tied]),
    )
    values = _rgb(table[luma], _stored(blue), _stored(red))
    return Answer.with_tied_pixels(values, tied, [_rgb(*choice) for choice in choices])


def _luma(src: Array, ycbcr: str) -> Array:
    if src.shape[-1] != 3:
        return src[..., 0]
    return _in_14_bits(src, LUMA) if ycbcr == "14_bits" else weighted_sum(src, LUMA)


def _in_14_bits(src: Array, weights: Sequence[float]) -> Array:
    return np.asarray(np.floor(weighted_sum(src, np.rint(np.multiply(weights, 2**14))) / 2**14 + 0.5))


def _histograms(luma: Array) -> list[Array]:
    """Of the levels as they are stored, and as their lowest and highest."""
    return [np.bincount(plane.ravel(), minlength=256) for plane in (_stored(luma), *_sides(luma))]


def _stored(levels: Array) -> Array:
    return np.asarray(np.rint(np.clip(levels, 0, 255)), np.uint8)


def _sides(levels: Array) -> tuple[Array, Array]:
    """The lowest and the highest that float32 may store them as."""
    return _stored(levels - LEVEL_DOUBT), _stored(levels + LEVEL_DOUBT)


def _table(counts: Array) -> Array:
    at_most = counts.cumsum()
    darkest, total = counts[counts > 0][0], at_most[-1]
    if darkest == total:
        return np.arange(256.0)
    return np.asarray(255 * (at_most - darkest) / (total - darkest))


def _table_in_steps(counts: Array) -> Array:
    """A level becomes the number of steps that the darker pixels fill. Too few pixels for a step stay as they are."""
    step = (counts.sum() - counts[counts > 0][-1]) // 255
    return np.asarray((counts.cumsum() - counts + step // 2) // step if step else np.arange(256), np.float64)


def _rgb(luma: Array, blue_chroma: Array, red_chroma: Array) -> Array:
    red, blue = luma + _RED_SPAN * (red_chroma - 128.0), luma + _BLUE_SPAN * (blue_chroma - 128.0)
    return np.stack([red, (luma - LUMA[0] * red - LUMA[2] * blue) / LUMA[1], blue], axis=-1)
