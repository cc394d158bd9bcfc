"""Pictures as files to look at. They are given as stored, but as (height, width, channels)."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from augsuite import saving
from augsuite.cases import Case
from augsuite.domains import levels
from augsuite.references import Array

_SMALLEST_PANEL = 256


def save_result(path: Path, case: Case, values: Array) -> None:
    _save(path, _visible(case, values, values), quality=95)


def save_difference(path: Path, case: Case, expected: Array, got: Array) -> None:
    """Side by side, with white where the difference is largest. Small pictures are enlarged."""
    with np.errstate(invalid="ignore", over="ignore"):
        difference = np.abs(np.subtract(got, expected, dtype=np.float64))
        if got.dtype.kind != "f":
            limits = np.iinfo(got.dtype)
            expected = np.clip(expected, limits.min, limits.max).astype(got.dtype)
    finite = np.isfinite(difference)
    difference = np.where(finite, difference * (255 / (difference[finite].max(initial=0) or 1)), 255)
    panels = _visible(case, expected, expected), _visible(case, got, expected), levels.rounded(difference)
    zoom = max(1, _SMALLEST_PANEL // max(got.shape[:2]))
    framed = [
        np.pad(panel.repeat(zoom, 0).repeat(zoom, 1), ((4, 4), (4, 4), (0, 0)), constant_values=128) for panel in panels
    ]
    _save(path, np.hstack(framed))


def _visible(case: Case, stored: Array, like: Array) -> Array:
    """Floats that have no fixed range are stretched over that of `like`."""
    if not (case.raw and stored.dtype.kind == "f"):
        return levels.rounded(np.nan_to_num(levels.from_stored(stored)))
    finite = like[np.isfinite(like)].astype(np.float64)
    low, high = finite.min(initial=0), finite.max(initial=1)
    return levels.rounded(np.nan_to_num((stored.astype(np.float64) - low) * (255 / (high - low))))


def _save(path: Path, picture: Array, **options: int) -> None:
    from PIL import Image  # not at the top: --help needs this module

    saving.save_picture(path, Image.fromarray(picture[..., 0] if picture.shape[2] == 1 else picture), **options)
