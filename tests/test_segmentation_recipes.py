"""The manual's recipes for segmentation give what SciPy does."""

import re

import nibabel
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from augsuite import bundled
from augsuite.samples.phantoms import Phantom

BRATS, PICTURES = re.findall(r"```python\n(.*?)```", (bundled.ROOT / "docs/segmentation.md").read_text(), re.DOTALL)


def run(recipe):
    exec(recipe, names := {})
    return names


def positions(affine, size, source):
    """Where each value of the result is read, outermost axis first. The matrix has x first."""
    matrix = np.reshape(affine, (len(size), -1))
    places = np.indices(size).T - (np.array(size) - 1) / 2
    return ((places[..., ::-1] @ matrix[:, :-1].T + matrix[:, -1])[..., ::-1] + (np.array(source) - 1) / 2).T


def assert_nearest(got, labels, places, outside):
    expected = ndimage.map_coordinates(labels, places, order=0, mode="grid-constant", cval=outside)
    is_clear = (np.abs(places % 1 - 0.5) > 1e-3).all(axis=0)  # float32 may take the other side of a tie
    assert (got.dtype, is_clear.mean() > 0.98) == (labels.dtype, True)
    assert np.array_equal(got[is_clear], expected[is_clear])
    assert set(np.unique(got)) == {outside, *np.unique(labels)}


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_brats(tmp_path, device):
    parts, size = Phantom("", 1, (31, 48, 44), 3).render(), (30, 36, 40)
    (folder := tmp_path / "BraTS-1").mkdir()
    for name, part in {"t1n": "t1", "t1c": "t1ce", "t2w": "t2", "t2f": "flair", "seg": "seg"}.items():
        image = nibabel.Nifti1Image(parts[part].T, np.diag([-1, -1, 1, 1]))
        nibabel.save(image, folder / f"BraTS-1-{name}.nii.gz")
    recipe = run(BRATS)
    warp = recipe["draw_warp"](np.random.default_rng(0), size)
    loaded = recipe["load"](folder)
    if device == "gpu":
        import cupy

        got_scans, got_labels = (each.get() for each in recipe["augment"](*map(cupy.asarray, loaded), warp, 0.8, 1.3))
    else:
        got_scans, got_labels = recipe["augment"](*loaded, warp, 0.8, 1.3)

    labels, *scans = (parts[part][:, ::-1, ::-1] for part in ("seg", "t1", "t1ce", "t2", "flair"))
    places = positions(warp["affine"], size, labels.shape)
    places += [ndimage.zoom(grid, np.divide(size, grid.shape), float, order=1) for grid in warp["displacement"][::-1]]
    assert_nearest(got_labels[0], labels, places, 0)
    for got, scan in zip(got_scans, scans, strict=True):
        brain = scan[scan != 0]
        scores = np.where(scan != 0, (scan - brain.mean()) / brain.std(), 0)
        warped = ndimage.map_coordinates(scores, places, order=1, mode="grid-constant")
        blurred = ndimage.gaussian_filter(warped, 0.8, mode="nearest")
        low, span = blurred.min(), np.ptp(blurred)
        assert np.abs(got - (low + span * ((blurred - low) / span) ** 1.3)).max() < 1e-4


def test_a_picture_and_its_palette_mask(tmp_path):
    rng, size = np.random.default_rng(0), (50, 64)
    picture, classes = rng.integers(0, 256, (45, 60, 3), np.uint8), rng.integers(0, 21, (45, 60), np.uint8)
    Image.fromarray(picture).save(tmp_path / "picture.png")
    mask = Image.fromarray(classes)
    mask.putpalette(rng.bytes(768))
    mask.save(tmp_path / "mask.png")
    got_picture, got_mask = run(PICTURES)["load_warped"](
        tmp_path / "picture.png", tmp_path / "mask.png", 0.3, 1.1, size
    )

    cos, sin = np.cos(0.3) / 1.1, np.sin(0.3) / 1.1
    places = positions((cos, -sin, 0, sin, cos, 0), size, classes.shape)
    assert_nearest(got_mask, classes, places, 255)
    for got, channel in zip(got_picture.T, picture.T, strict=True):
        assert np.abs(got.T - ndimage.map_coordinates(channel.T, places, float, 1, "grid-constant")).max() < 0.51
