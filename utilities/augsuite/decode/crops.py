"""The random crop and mirror that ResNet-50 is trained with."""

from __future__ import annotations

import math

import numpy as np

from augsuite.references import Array

_LEAST_AREA = 0.08
_LONG, _SHORT = 4, 3  # the most that a crop's sides may differ
_ATTEMPTS = 10


class Draw:
    """The chance in one batch. It follows from the seed and the batch's number alone, whoever runs it and when."""

    def __init__(self, seed: int, number: int, count: int) -> None:
        rng = np.random.default_rng([seed, number])
        self.mirrors: Array = rng.random(count) < 0.5
        self._areas = rng.uniform(_LEAST_AREA, 1, (count, _ATTEMPTS))
        self._aspects = np.exp(math.log(_LONG / _SHORT) * rng.uniform(-1, 1, (count, _ATTEMPTS)))
        self._places = rng.random((count, 2))

    def crops(self, sizes: Array) -> Array:
        """From (N, 2) heights and widths, (N, 4) rectangles as x, y, width, height."""
        whole = np.asarray(sizes, np.int64)[:, ::-1]
        areas = self._areas * whole.prod(axis=1, keepdims=True)
        w, h = (np.rint(np.sqrt(areas * each)).clip(1).astype(np.int64) for each in (self._aspects, 1 / self._aspects))
        fits = (w <= whole[:, :1]) & (h <= whole[:, 1:]) & (_SHORT * w <= _LONG * h) & (_SHORT * h <= _LONG * w)
        first = np.stack([w, h], axis=-1)[np.arange(len(whole)), fits.argmax(axis=1)]

        largest = np.minimum(whole, (_LONG * whole[:, ::-1] // _SHORT).clip(1))
        is_strip = (largest < _LEAST_AREA * whole).any(axis=1)
        extents = np.where((fits.any(axis=1) & ~is_strip)[:, None], first, largest)
        corners = (self._places * (whole - extents + 1)).astype(np.int64)
        return np.hstack([corners, extents])
