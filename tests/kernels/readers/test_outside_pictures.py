"""Files that others made, with their stated results. They are kept beside the repository, not in it."""

import json
import re
import tarfile
from pathlib import Path

import pytest

from augprim import ReadError
from locations import SHARED

# The sums over all values in RGB and in grey, as RPP's own decoder gives them.
RPP_SUMS = {
    "three_images_mixed_src1": ([951988, 2313499, 8223713], [334225, 813471, 2631125]),
    "three_images_mixed_src2": ([583153, 3656746, 8538115], [204393, 1170312, 2998252]),
}


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is absent")
    return SHARED / name


def test_pictures_as_users_have_them(imread):
    folder = shared("inputs")
    entries = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    pictures = {name: entry for name, entry in entries.items() if name.startswith("images/") and "skip" not in entry}
    assert pictures
    for name, entry in pictures.items():
        if "error" in entry:
            with pytest.raises(ReadError, match=f"{re.escape(Path(name).name)}.*{entry['error']}"):
                imread(folder / name)
            continue
        pixels = imread(folder / name)
        assert list(pixels.shape) == entry["shape"], name
        assert pixels.mean() == pytest.approx(entry["mean"], abs=entry["atol"]), name
        assert pixels.ravel()[:6].tolist() == pytest.approx(entry["corner"], abs=entry["atol"]), name


@pytest.fixture(scope="module")
def rpp_inputs():
    files = {}
    with tarfile.open(shared("data/rpp-data.tar.xz")) as archive:
        for member in archive:
            if member.isfile() and Path(member.name).parent.name in RPP_SUMS:
                files[member.name] = archive.extractfile(member).read()
    return {folder: [files[name] for name in sorted(files) if folder in name] for folder in RPP_SUMS}


@pytest.mark.parametrize("folder", RPP_SUMS)
def test_rpps_inputs_decode_as_in_rpp(imread, rpp_inputs, folder):
    for layout, sums in zip(("PKD3", "PLN1"), RPP_SUMS[folder], strict=True):
        assert [int(sample.sum()) for sample in imread(rpp_inputs[folder], layout=layout)] == sums
