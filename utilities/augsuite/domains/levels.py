"""A picture's values as levels from 0 to 255."""

from __future__ import annotations

import numpy as np

from augsuite.references import Array


def from_stored(values: Array) -> Array:
    """Of any depth, as float64."""
    wide = values.astype(np.float64)
    return wide * 255 if values.dtype.kind == "f" else wide + 128 if values.dtype.kind == "i" else wide


def rounded(values: Array) -> Array:
    """As bytes."""
    return values if values.dtype == np.uint8 else np.asarray(np.rint(np.clip(values, 0, 255)), np.uint8)
