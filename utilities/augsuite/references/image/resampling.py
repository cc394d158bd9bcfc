"""Resizing. The axes are independent: each output row or column is a weighted sum of source rows or columns."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augsuite.references import Answer, Array
from augsuite.references.image.color import LEVEL_DOUBT
from augsuite.references.image.spans import after_storing
from augsuite.references.strips import ALL, by_rows, cached_parts, converted

# Of each depth: the distance from black to white, and black.
SPAN_AND_BLACK = {
    "U8": (255, 0),
    "I8": (255, -128),
    "U16": (65535, 0),
    "I16": (32767, 0),
    "F16": (1, 0),
    "F32": (1, 0),
}
POSITION_BITS = 22  # those that are sure in a float32 position, after the roundings of its scale, product and shift


class _Filter(NamedTuple):
    radius: int
    antialiased: bool
    weight: Callable[[Array], Array]  # of the distance from the centre


class _Sampling(NamedTuple):
    """The filter, and the conventions that it is applied by."""

    interpolation: str = "bilinear"
    rpp_compat: bool = False
    pixel_center: str = "half"
    cubic_a: float | str = -0.5
    gaussian_window: str = "symmetric"
    border: str = "replicate"
    resize_edge: str = "repeat"
    resize_passes: str = "exact"


def _keys_cubic(t: Array, a: float = -0.5) -> Array:
    near, far = (a + 2) * t**3 - (a + 3) * t**2 + 1, a * t**3 - 5 * a * t**2 + 8 * a * t - 4 * a
    return np.where(t <= 1, near, np.where(t < 2, far, 0))


def _lagrange_cubic(t: Array) -> Array:
    return np.asarray((t - 1) * (t - 2) * np.where(t <= 1, (t + 1) / 2, np.where(t < 2, (3 - t) / 6, 0)))


FILTERS = {
    "bicubic": _Filter(2, False, _keys_cubic),
    "lanczos": _Filter(3, True, lambda t: np.where(t < 3, np.sinc(t) * np.sinc(t / 3), 0)),
    "triangular": _Filter(1, True, lambda t: np.maximum(1 - t, 0)),
    "gaussian": _Filter(1, True, lambda t: np.exp(-4 * t**2)),
}

_resized = by_rows(lambda src, size, **_: size[0])


@_resized
def resize(
    src: Array,
    *,
    size: tuple[int, int],
    interpolation: str = "bilinear",
    rpp_compat: bool = False,
    pixel_center: str = "half",
    cubic_a: float | str = -0.5,
    gaussian_window: str = "symmetric",
    border: str = "replicate",
    resize_edge: str = "repeat",
    resize_passes: str = "exact",
    rows: slice = ALL,
) -> Answer:
    sampling = _Sampling(
        interpolation, rpp_compat, pixel_center, cubic_a, gaussian_window, border, resize_edge, resize_passes
    )
    return _resampled(src, size, sampling, rows)


@_resized
def resize_crop_mirror(
    src: Array,
    *,
    size: tuple[int, int],
    mirror: int = 0,
    interpolation: str = "bilinear",
    rpp_compat: bool = False,
    pixel_center: str = "half",
    cubic_a: float | str = -0.5,
    gaussian_window: str = "symmetric",
    border: str = "replicate",
    resize_edge: str = "repeat",
    resize_passes: str = "exact",
    rows: slice = ALL,
) -> Answer:
    sampling = _Sampling(
        interpolation, rpp_compat, pixel_center, cubic_a, gaussian_window, border, resize_edge, resize_passes
    )
    return _resampled(src, size, sampling, rows, mirror)


@_resized
def resize_mirror_normalize(
    src: Array,
    *,
    size: tuple[int, int],
    mean: float | Sequence[float],
    std_dev: float | Sequence[float],
    depths: tuple[str, str],
    mirror: int = 0,
    interpolation: str = "bilinear",
    rpp_compat: bool = False,
    pixel_center: str = "half",
    cubic_a: float | str = -0.5,
    gaussian_window: str = "symmetric",
    border: str = "replicate",
    resize_edge: str = "repeat",
    resize_passes: str = "exact",
    normalized_floats: str = "same",
    between_steps: str = "exact",
    rows: slice = ALL,
) -> Answer:
    """Takes and gives stored numbers, as float results are neither scaled nor clamped."""
    sampling = _Sampling(
        interpolation, rpp_compat, pixel_center, cubic_a, gaussian_window, border, resize_edge, resize_passes
    )
    (span, black_in), (_, black_out) = (SPAN_AND_BLACK[depth] for depth in depths)
    scale = 255 / span
    divisor = 255 if normalized_floats == "over_255" and span == 1 else 1

    def normalized(levels: Array) -> Array:
        pixels = levels.reshape(-1, src.shape[2])  # ties come flat, but as whole pixels
        return np.reshape((pixels - np.asarray(mean)) / np.asarray(std_dev) / divisor + black_out, levels.shape)

    resized = _resampled(converted(src, lambda pixels: (pixels - black_in) * scale), size, sampling, rows, mirror)
    is_rounded = between_steps == "stored" and interpolation != "nearest"
    return after_storing(resized, normalized) if is_rounded else resized.map(normalized)


@by_rows()
def pixelate(src: Array, *, pixelation_percentage: float, pixel_center: str = "half", rows: slice = ALL) -> Answer:
    """Only the nearest enlargement can be "asymmetric": the libraries that have it shrink bilinearly by "half"."""
    size = _pixelated_size(src.shape, pixelation_percentage)
    down, across = (_neighbours(n, m, pixel_center) for n, m in zip(size, src.shape, strict=False))
    down = down[:, rows]
    shrinking = _Sampling(pixel_center="half" if pixel_center == "asymmetric" else pixel_center)
    small = _resampled(src, size, shrinking, slice(down.min(), down.max() + 1))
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
        indices, weights = _taps(n, m, _Sampling(interpolation, rpp_compat))
        share *= len(np.unique(indices[weights != 0])) / n
    return share


def last_index(n: int, rpp_compat: bool) -> int:
    """The highest index that bilinear sampling reads. RPP stops one short."""
    return max(n - 2, 0) if rpp_compat else n - 1


def without_outer_taps(indices: Array, weights: Array, n: int) -> Array:
    """Give the taps outside an axis of n pixels no weight, and the others a sum of 1 again."""
    kept = np.where((indices >= 0) & (indices < n), weights, 0)
    return np.asarray(kept / kept.sum(axis=1, keepdims=True))


def _resampled(src: Array, size: tuple[int, int], sampling: _Sampling, rows: slice, mirror: int = 0) -> Answer:
    (height, width, _), order = src.shape, slice(None, None, -1 if mirror else 1)
    if sampling.interpolation == "nearest":
        down, across = (_neighbours(n, m, sampling.pixel_center) for n, m in zip((height, width), size, strict=True))
        return _nearest(src, down[:, rows], across[:, order])
    indices, weights = _taps(height, size[0], sampling)
    indices, weights = indices[rows], weights[rows]

    def along_rows(picture: Array) -> Array:
        columns = _weighted_rows(np.ascontiguousarray(picture.swapaxes(0, 1)), *_taps(width, size[1], sampling))
        return np.ascontiguousarray(columns[order].swapaxes(0, 1))

    down = _weighted_rows(src, indices, weights)
    if sampling.resize_passes == "exact":
        return Answer(along_rows(down))
    read = np.unique(indices)
    across_first = _weighted_rows(along_rows(src[read]).clip(0, 255), read.searchsorted(indices), weights)
    down_first = along_rows(down.clip(0, 255))
    tied = abs(down_first - across_first).max(axis=-1) > LEVEL_DOUBT
    return Answer.with_tied_pixels(across_first, tied, [down_first[tied]])


def _positions(n: int, m: int, pixel_center: str) -> tuple[Array, int, int]:
    """Where the m outputs lie on an axis of n pixels, as (m, 1); the step between them; and the width of a pixel.

    All are whole numbers, which keep the choice of taps exact. The width is even.
    """
    outputs = np.arange(m)[:, None]
    if pixel_center == "corners":
        step, pixel = (2 * (n - 1), 2 * (m - 1)) if m > 1 else (0, 2)
        return outputs * step, step, pixel
    return outputs * 2 * n + (n - m if pixel_center == "half" else 0), 2 * n, 2 * m


def _taps(n: int, m: int, sampling: _Sampling) -> tuple[Array, Array]:
    """Source indices and their weights, each (m, taps), for an axis that goes from n pixels to m."""
    if sampling.interpolation == "nearest":
        return _neighbours(n, m, sampling.pixel_center)[0, :, None], np.ones((m, 1))
    centres, step, pixel = _positions(n, m, sampling.pixel_center)
    if sampling.interpolation == "bilinear":
        left, rest = np.divmod(centres, pixel)
        indices, weights = left + np.arange(2), np.hstack([1 - rest / pixel, rest / pixel])
    else:
        indices, weights = _window(centres, step, pixel, sampling)
    if sampling.resize_edge == "renormalize":
        weights = without_outer_taps(indices, weights, n)
    elif sampling.border == "constant":
        weights = np.where((indices >= 0) & (indices < n), weights, 0)
    elif sampling.border != "replicate":
        mode: Any = {"reflect": "symmetric", "reflect101": "reflect"}[sampling.border]
        margin = max(-indices.min(), indices.max() - n + 1, 0)
        indices = np.pad(np.arange(n), margin, mode)[indices + margin]
    return np.clip(indices, 0, last_index(n, sampling.rpp_compat and sampling.interpolation == "bilinear")), weights


def _window(centres: Array, step: int, pixel: int, sampling: _Sampling) -> tuple[Array, Array]:
    """The taps of one of `FILTERS`, some of which may lie outside the picture."""
    if sampling.interpolation not in FILTERS:
        raise ValueError(f"resize has no interpolation {sampling.interpolation!r}")
    radius, antialiased, weight = FILTERS[sampling.interpolation]
    if sampling.interpolation == "bicubic":
        a = sampling.cubic_a
        weight = _lagrange_cubic if a == "lagrange" else functools.partial(_keys_cubic, a=float(a))
    stretch = max(step, pixel) if antialiased else pixel
    reach = radius * stretch
    # The other filters are 0 from their radius on, so where their window ends is of no account.
    is_closed = sampling.interpolation == "gaussian" and sampling.gaussian_window == "symmetric"
    count = 2 * reach // pixel + 1 if is_closed else -(-2 * reach // pixel)
    indices = -((reach - centres) // pixel) + np.arange(count)
    distances = np.abs(pixel * indices - centres)
    weights = np.where(is_closed & (distances > reach), 0, weight(distances / stretch))
    return indices, weights / weights.sum(axis=1, keepdims=True)


def _weighted_rows(src: Array, indices: Array, weights: Array) -> Array:
    # No matrix product: the threads of a BLAS library would still be spinning when the timing starts.
    result = np.empty((len(indices), *src.shape[1:]))
    for part in cached_parts(len(indices), indices.shape[1] * math.prod(src.shape[1:])):
        taps = src[indices[part].ravel()].reshape(*indices[part].shape, *src.shape[1:])
        np.einsum("mt,mtwc->mwc", weights[part], taps, out=result[part])
    return result


def _neighbours(n: int, m: int, pixel_center: str) -> Array:
    """The source pixels that "nearest" reads, as (2, m). They differ where float32 may take a boundary's other side."""
    centres, _, pixel = _positions(n, m, pixel_center)
    # "asymmetric" rounds down. A product with a rounded scale may fall just short, but a power of two is not rounded.
    is_floor = pixel_center == "asymmetric"
    is_exact = is_floor and (n * m // math.gcd(n, m) ** 2).bit_count() == 1
    position = centres[:, 0] + (0 if is_floor else pixel // 2)
    doubt = 0 if is_exact else position >> POSITION_BITS
    own, below, above = (
        (each // pixel).clip(0, n - 1) for each in (position, position - doubt - (not is_exact), position + doubt)
    )
    return np.stack([own, np.where(below < own, below, above)])


def _nearest(src: Array, rows: Array, columns: Array) -> Answer:
    tied = (rows[0] != rows[1])[:, None] | (columns[0] != columns[1])
    values, *others = (src[np.ix_(row, column)] for row in rows for column in columns)
    return Answer.with_tied_pixels(values, tied, [other[tied] for other in others])
