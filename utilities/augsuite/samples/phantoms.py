"""Subjects like those of BraTS: a skull-stripped brain with a tumour, as four int16 modalities and a label map."""

from __future__ import annotations

import gzip
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np

from augsuite import saving
from augsuite.references import Array

# Of background, fluid, grey matter, white matter, oedema, enhancing tumour and necrosis.
_INTENSITIES = {
    "t1": (0, 70, 260, 370, 230, 250, 130),
    "t1ce": (0, 55, 150, 220, 125, 640, 80),
    "t2": (0, 700, 240, 160, 510, 380, 590),
    "flair": (0, 40, 190, 140, 420, 330, 230),
}
_LABELS = (0, 0, 0, 0, 2, 4, 1)  # of the same tissues, as BraTS 2020 numbers them
_FIELD_OF_VIEW_MM = (240, 240, 155)


class Phantom(NamedTuple):
    folder: str
    number: int
    size: tuple[int, int, int]  # (D, H, W)
    grain: int  # the deviation of the noise; a large phantom has none, or its files would be megabytes

    def path(self, part: str) -> str:
        patient = f"Phantom_{self.number:03}"
        return f"{self.folder}/{patient}/{patient}_{part}.nii.gz"

    def render(self) -> dict[str, Array]:
        """Return the four modalities and the label map, by the endings of their names."""
        rng = np.random.default_rng(self.number)
        z, y, x = np.ix_(*((np.arange(side) + 0.5) * 2 / side - 1 for side in self.size))

        def distance(centre: tuple[float, ...], radii: tuple[float, ...]) -> Array:
            return np.asarray(
                np.sqrt(sum(((a - c) / r) ** 2 for a, c, r in zip((z, y, x), centre, radii, strict=True)))
            )

        phases = rng.uniform(0, 2 * np.pi, 3)
        folds = np.sin(17 * x + phases[0]) * np.sin(15 * y + phases[1]) + 0.5 * np.sin(9 * z + phases[2])
        brain = distance((0, 0.02, 0), (0.95, 0.86, 0.7))
        tumour = distance((0.1, rng.uniform(-0.4, 0.4), rng.choice([-0.3, 0.3])), (0.4, 0.26, 0.22)) + 0.08 * folds
        ventricles = np.minimum(*(distance((0.05, 0, side), (0.3, 0.3, 0.07)) for side in (-0.11, 0.11)))
        tissues = {0: brain > 1, 6: tumour < 0.35, 5: tumour < 0.6, 4: tumour < 1, 1: (ventricles < 1) | (brain > 0.96)}
        labels = np.select(list(tissues.values()), list(tissues), np.where(brain + 0.11 * folds > 0.76, 2, 3))
        parts = {"seg": np.take(_LABELS, labels).astype(np.uint8)}
        for modality, intensities in _INTENSITIES.items():
            values = np.take(intensities, labels) + (self.grain and self.grain * rng.standard_normal(self.size))
            parts[modality] = np.asarray(np.where(labels > 0, np.rint(values).clip(1), 0), np.int16)
        return parts


PHANTOMS = (
    Phantom("three_volumes", 1, (7, 37, 33), 3),
    Phantom("three_volumes", 2, (9, 26, 23), 3),
    Phantom("three_volumes", 3, (4, 40, 48), 3),
    Phantom("one_volume_240x240x155", 4, (155, 240, 240), 0),
)


def write_phantoms(folder: Path) -> None:
    for phantom in PHANTOMS:
        # BraTS's orientation: the first two axes run to the left and to the back.
        affine = np.diag([*np.divide(_FIELD_OF_VIEW_MM, phantom.size[::-1]) * (-1, -1, 1), 1])
        affine[1, 3] = _FIELD_OF_VIEW_MM[1] - 1
        for part, volume in phantom.render().items():
            image = nibabel.Nifti1Image(volume.T, affine)  # type: ignore[no-untyped-call]
            image.header.set_xyzt_units("mm")  # type: ignore[no-untyped-call]
            saving.save(folder / phantom.path(part), gzip.compress(image.to_bytes(), mtime=0))
