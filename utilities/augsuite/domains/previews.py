"""Saves results as files in unit mode, for people to look at or listen to."""

from __future__ import annotations

import contextlib
import io
from pathlib import Path
from typing import Any

import numpy as np

from augsuite import saving
from augsuite.cases import Case, Params
from augsuite.domains import rpp_files
from augsuite.domains.drawing import pictures, pixels, sounds, volumes
from augsuite.plan.jobs import Item, Variant
from augsuite.references import Array

_FRAME_MS = 100


# Pictures, as (height, width, channels).


def save_image(
    output: Path, case: Case, variant: Variant, backend: str, item: Item, params: Params, values: Array
) -> None:
    folder = rpp_files.preview_folder(output, case, variant, backend) / rpp_files.IMAGE.run_name(case, variant, backend)
    for layout in ("PKD3", "PLN3", "PLN1"):  # RPP's users count on all three folders
        with saving.writing(output / layout):
            (output / layout).mkdir(exist_ok=True)
    if values.size:
        shown = pictures.laid_out(pictures.visible(case, values, values))
        pixels.save(folder / f"{item.preview_stem}.jpg", shown, quality=95)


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
    low, high = pixels.finite_range(volume)
    frames = [pixels.picture(volumes.plane_levels(plane, low, high)) for plane in volume]
    for z, frame in enumerate(frames):
        saving.save_picture(Path(f"{plane_stem}_{z}.jpg"), frame, quality=95)
    first, *rest = frames
    # Pillow shows equal neighbours as one frame that lasts as long as all of them.
    saving.save_picture(gif, first, save_all=True, append_images=rest, duration=_FRAME_MS, loop=0, optimize=False)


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
        pixels.save(path, pixels.levels(decibels, decibels.max() - sounds.DECIBELS_SHOWN, decibels.max())[::-1])


def save_plot(path: Path, values: Array) -> None:
    if values.size:
        pixels.save(path, sounds.plot(values, values))
