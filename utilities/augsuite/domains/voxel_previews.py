"""Volumes as files to look at: NIfTI, a picture of each plane, and a GIF of them all."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from PIL import Image

from augsuite import saving
from augsuite.references import Array

_FRAME_MS = 100
_SMALLEST_PANEL = 256


def save_nifti(path: Path, volume: Array, source_header: Any, corner: Sequence[int]) -> None:
    """`volume` is (D, H, W), and its first voxel lies where the source has `corner`, which is (x, y, z)."""
    shift = np.eye(4)
    shift[:3, 3] = corner
    image: Any = nibabel.Nifti1Image(volume.T, source_header.get_best_affine() @ shift)  # type: ignore[no-untyped-call]
    image.header["xyzt_units"] = source_header["xyzt_units"]
    # The two transforms may lead to different spaces, and viewers differ in the one that they take.
    for (affine, code), keep in (
        (source_header.get_qform(coded=True), image.set_qform),
        (source_header.get_sform(coded=True), image.set_sform),
    ):
        if code:
            keep(affine @ shift, code)
    saving.save(path, image.to_bytes(), durable=False)


def save_pictures(plane_stem: Path, gif: Path, volume: Array) -> None:
    low, high = _range(volume)
    frames = [Image.fromarray(_levels(plane, low, high)) for plane in volume]
    for z, frame in enumerate(frames):
        saving.save_picture(Path(f"{plane_stem}_{z}.jpg"), frame, quality=95)
    # Pillow shows equal neighbours as one frame that lasts as long as all of them.
    saving.save_picture(
        gif, frames[0], save_all=True, append_images=frames[1:], duration=_FRAME_MS, loop=0, optimize=False
    )


def save_difference(path: Path, expected: Array, got: Array) -> None:
    """The plane that differs most: expected, got, and white where the difference is largest."""

    def difference(plane: tuple[int, ...]) -> Array:
        ours, theirs = expected[plane], got[plane]
        with np.errstate(invalid="ignore"):
            error = np.abs(np.subtract(theirs, ours, dtype=np.float64))
        agree = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        return np.where(agree, 0, np.where(np.isnan(error), np.inf, error))

    worst = max(np.ndindex(got.shape[:2]), key=lambda plane: difference(plane).max())
    error, (low, high) = difference(worst), _range(expected[worst])
    panels = [_levels(volume[worst], low, max(high, low + 1)) for volume in (expected, got)]
    panels.append(_levels(error, 0, _range(error)[1] or 1))
    zoom = max(1, _SMALLEST_PANEL // max(error.shape))
    framed = [np.pad(panel.repeat(zoom, 0).repeat(zoom, 1), 4, constant_values=128) for panel in panels]
    saving.save_picture(path, Image.fromarray(np.hstack(framed)))


def _range(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def _levels(plane: Array, low: float, high: float) -> Array:
    if high == low:
        return np.zeros(plane.shape, np.uint8)
    return np.asarray(np.nan_to_num((255 * (plane.astype(np.float64) - low) / (high - low)).clip(0, 255)), np.uint8)
