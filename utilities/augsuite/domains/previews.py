"""Saves results for people to look at: in unit mode, and beside the expected result when they fail."""

from __future__ import annotations

import contextlib
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from augsuite import saving
from augsuite.cases import Case, Params
from augsuite.domains import rpp_files
from augsuite.domains.layouts_and_depths import PictureValues, to_bytes
from augsuite.plan.jobs import Item, Variant
from augsuite.references import Array

_SMALLEST_PANEL = 256
_FRAME_MS = 100
_DECIBELS_SHOWN = 80
_PANEL = (1200, 200)
_MOST_CHANNELS = 8  # a result with more columns is drawn as a spectrogram


# Pictures, as (height, width, channels), and tensors.


def save_image(
    output: Path, case: Case, variant: Variant, backend: str, item: Item, params: Params, values: Array
) -> None:
    folder = rpp_files.preview_folder(output, case, variant, backend) / rpp_files.IMAGE.run_name(case, variant, backend)
    for layout in ("PKD3", "PLN3", "PLN1"):  # RPP's users count on all three folders
        with saving.writing(output / layout):
            (output / layout).mkdir(exist_ok=True)
    _save(folder / f"{item.preview_stem}.jpg", _visible(case, values, values), quality=95)


def save_image_difference(path: Path, case: Case, expected: Array, got: Array) -> None:
    """Draw both side by side, and white where the difference is largest. Small pictures are enlarged."""
    with np.errstate(invalid="ignore", over="ignore"):
        difference = np.abs(np.subtract(got, expected, dtype=np.float64))
        if got.dtype.kind != "f":
            limits = np.iinfo(got.dtype)
            expected = np.clip(expected, limits.min, limits.max).astype(got.dtype)
    finite = np.isfinite(difference)
    difference = np.where(finite, difference * (255 / (difference[finite].max(initial=0) or 1)), 255)
    panels = _visible(case, expected, expected), _visible(case, got, expected), to_bytes(difference)
    _save_side_by_side(path, panels)


def save_tensor_difference(path: Path, case: Case, expected: Array, got: Array) -> None:
    """Draw tensors as grey pictures, with the axes folded into the two that come nearest to a square."""
    rows = min((math.prod(got.shape[:axis]) for axis in range(got.ndim)), key=lambda n: max(n, got.size // n))
    save_image_difference(path, case, *(x.astype(np.float64).reshape(rows, -1, 1) for x in (expected, got)))


def _visible(case: Case, stored: Array, like: Array) -> Array:
    """Floats that have no fixed range are stretched over that of `like`."""
    if not (case.storage.raw and stored.dtype.kind == "f"):
        return to_bytes(np.nan_to_num(PictureValues().from_depth(stored)))
    finite = like[np.isfinite(like)].astype(np.float64)
    return _levels(stored, finite.min(initial=0), finite.max(initial=1))


# Volumes.


def save_nifti(path: Path, volume: Array, source_header: Any, to_source: Array) -> None:
    """`volume` is (D, H, W). The 4 x 4 matrix takes a voxel's (x, y, z) to where it lay in the source."""
    import nibabel  # not at the top: --help needs this module

    if not np.linalg.det(to_source):  # all voxels lay in one plane, and no header can say that
        to_source = np.eye(4)
    best = source_header.get_best_affine() @ to_source
    image: Any = nibabel.Nifti1Image(volume.T, best)  # type: ignore[no-untyped-call]
    image.header["xyzt_units"] = source_header["xyzt_units"]
    # The two transforms may lead to different spaces, and viewers differ in the one that they take.
    (qform, qform_code), (_, sform_code) = source_header.get_qform(coded=True), source_header.get_sform(coded=True)
    if qform_code:
        with contextlib.suppress(nibabel.spatialimages.HeaderDataError):  # a qform cannot hold a shear
            image.set_qform(qform @ to_source, qform_code, strip_shears=False)
    image.set_sform(best, sform_code or qform_code or "aligned")
    saving.save(path, image.to_bytes(), durable=False)


def save_planes(plane_stem: Path, gif: Path, volume: Array) -> None:
    low, high = _range(volume)
    frames = [_picture(_scan_levels(plane, low, high)) for plane in volume]
    for z, frame in enumerate(frames):
        saving.save_picture(Path(f"{plane_stem}_{z}.jpg"), frame, quality=95)
    first, *rest = frames
    # Pillow shows equal neighbours as one frame that lasts as long as all of them.
    saving.save_picture(gif, first, save_all=True, append_images=rest, duration=_FRAME_MS, loop=0, optimize=False)


def save_volume_difference(path: Path, case: Case, expected: Array, got: Array) -> None:
    """Draw the plane that differs most: expected, got, and white where the difference is largest."""

    def difference(plane: tuple[int, ...]) -> Array:
        ours, theirs = expected[plane], got[plane]
        with np.errstate(invalid="ignore"):
            error = np.abs(np.subtract(theirs, ours, dtype=np.float64))
        agree = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        return np.where(agree, 0, np.where(np.isnan(error), np.inf, error))

    worst = max(np.ndindex(got.shape[:2]), key=lambda plane: difference(plane).max())
    error, (low, high) = difference(worst), _range(expected[worst])
    panels = [_scan_levels(volume[worst], low, max(high, low + 1)) for volume in (expected, got)]
    panels.append(_scan_levels(error, 0, _range(error)[1] or 1))
    _save_side_by_side(path, panels)


def _range(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def _scan_levels(plane: Array, low: float, high: float) -> Array:
    if high == low:
        return np.zeros(plane.shape, np.uint8)
    return np.asarray(np.nan_to_num((255 * (plane.astype(np.float64) - low) / (high - low)).clip(0, 255)), np.uint8)


# Sounds.


def save_sound(path: Path, clip: Array, rate: int) -> None:
    """Save a clip as floats, so that values beyond 1 are kept."""
    import soundfile

    content = io.BytesIO()  # libsndfile's callbacks cannot pass on a failed write
    soundfile.write(content, clip, rate, "FLOAT", format="WAV")
    saving.save(path, content.getvalue(), durable=False)


def save_spectrum(path: Path, decibels: Array) -> None:
    """Draw a pixel for each value of (bins, frames), with the low frequencies at the bottom."""
    if decibels.size:
        _save(path, _levels(decibels, decibels.max() - _DECIBELS_SHOWN, decibels.max())[::-1])


def save_plot(path: Path, values: Array) -> None:
    if values.size:
        _save(path, _plot(values, values))


def save_sound_difference(path: Path, case: Case, expected: Array, got: Array) -> None:
    """Draw one above the other, and below them their difference at a scale of its own."""
    with np.errstate(invalid="ignore", over="ignore"):
        difference = np.abs(np.subtract(got, expected, dtype=np.float64))
    finite = np.isfinite(difference)
    difference[~finite] = difference[finite].max(initial=0) or 1
    draw = _heat_map if got.ndim == 2 and got.shape[1] > _MOST_CHANNELS else _plot
    panels = draw(expected, expected), draw(got, expected), draw(difference, difference)
    _save(path, np.vstack([np.pad(panel, 4, constant_values=128) for panel in panels]))


def to_decibels(magnitudes: Array, power: int) -> Array:
    return np.asarray(20 / power * np.log10(np.fmax(magnitudes, 1e-30)))


def _extremes(values: Array) -> tuple[Array, Array]:
    """Return the lowest and highest value under each column of a panel, so that a single wrong one still shows."""
    starts = np.arange(_PANEL[0]) * values.shape[1] // _PANEL[0]
    return np.minimum.reduceat(values, starts, axis=1), np.maximum.reduceat(values, starts, axis=1)


def _plot(values: Array, like: Array) -> Array:
    """Draw all channels in one outline, over the range of `like`."""
    levels = _levels(values, min(like.min(), 0), max(like.max(), 0)).reshape(len(values), -1).T
    low, high = (extreme.astype(int) * (_PANEL[1] - 1) // 255 for extreme in _extremes(levels))
    heights = np.arange(_PANEL[1])[::-1, None]
    return np.where((low.min(axis=0) <= heights) & (heights <= high.max(axis=0)), np.uint8(255), np.uint8(0))


def _heat_map(values: Array, like: Array) -> Array:
    if like.min() >= 0:  # not yet in decibels
        values, like = to_decibels(values, 2), to_decibels(like, 2)
    levels = _levels(values, like.max() - _DECIBELS_SHOWN, like.max())
    return _extremes(levels)[1][::-1].repeat(max(_PANEL[1] // len(levels), 1), axis=0)


# Drawing.


def _levels(values: Array, low: float, high: float) -> Array:
    scaled = (values.astype(np.float64) - low) * (255 / (float(high - low) or 1))
    return to_bytes(np.nan_to_num(scaled))


def _save_side_by_side(path: Path, panels: Sequence[Array]) -> None:
    zoom = max(1, _SMALLEST_PANEL // max(panels[0].shape[:2]))
    enlarged = (np.atleast_3d(panel).repeat(zoom, 0).repeat(zoom, 1) for panel in panels)
    _save(path, np.hstack([np.pad(panel, ((4, 4), (4, 4), (0, 0)), constant_values=128) for panel in enlarged]))


def _save(path: Path, levels: Array, **options: int) -> None:
    saving.save_picture(path, _picture(levels), **options)


def _picture(levels: Array) -> Any:
    from PIL import Image  # not at the top: --help needs this module

    if levels.shape[2:] not in ((), (3,)):  # other channels are no colours, so they stand one below the other
        levels = np.vstack(list(np.moveaxis(levels, 2, 0)))
    return Image.fromarray(levels)
