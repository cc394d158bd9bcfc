import gzip
import itertools
import json
import os
import re
from pathlib import Path

import nibabel
import numpy as np
import pytest

import locations
from augprim import ReadError, read_affine, read_volume

INPUTS = locations.SHARED / "inputs"
VOXELS = np.arange(5 * 4 * 3).reshape(5, 4, 3)


def encoded(voxels=VOXELS, dtype="<i2", kind=nibabel.Nifti1Header, start=None, **fields):
    header = kind(endianness=dtype[0])
    header.set_data_dtype(dtype)
    header.set_data_shape(voxels.shape)
    header["vox_offset"] = start = start or header.sizeof_hdr + 4
    for name, value in fields.items():
        header[name] = value
    return header.binaryblock.ljust(start, b"\0") + voxels.astype(dtype).tobytes("F")


@pytest.fixture
def file(tmp_path):
    def write(data, name="scan.nii"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


@pytest.mark.parametrize("kind", [nibabel.Nifti1Header, nibabel.Nifti2Header])
@pytest.mark.parametrize("order", "<>")
def test_every_type_in_either_version_and_byte_order(file, kind, order):
    for dtype in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"):
        volume = read_volume(file(encoded(dtype=order + dtype, kind=kind)))
        assert volume.dtype == np.float32
        assert np.array_equal(volume, VOXELS.T[None])


@pytest.mark.parametrize(
    ("slope", "expected"), [(0.5, VOXELS * 0.5 - 9), (0, VOXELS), (np.nan, VOXELS), (np.inf, VOXELS)]
)
def test_scaling(file, slope, expected):
    assert np.array_equal(read_volume(file(encoded(scl_slope=slope, scl_inter=-9)))[0], expected.T)


@pytest.mark.parametrize(
    ("stored", "shape"),
    [
        ((5, 12), (1, 1, 12, 5)),
        ((5, 4, 3, 1), (1, 3, 4, 5)),
        ((5, 2, 3, 2), (2, 3, 2, 5)),
        ((5, 2, 3, 1, 2), (2, 3, 2, 5)),
    ],
)
def test_axes(file, stored, shape):
    voxels = VOXELS.reshape(stored)
    assert np.array_equal(read_volume(file(encoded(voxels))), voxels.T.reshape(shape))


def test_the_content_decides_and_not_the_name(file):
    for path in (
        file(gzip.compress(encoded()), "zipped.nii"),
        file(encoded(), "plain.nii.gz"),
        file(encoded(start=2896), "extended.NII"),
        file(encoded(vox_offset=0), "no_offset"),
    ):
        assert np.array_equal(read_volume(path)[0], VOXELS.T)


def test_a_pair_of_files(tmp_path):
    nibabel.save(nibabel.Nifti1Pair(VOXELS.astype("i2"), np.eye(4)), tmp_path / "pair.hdr")
    assert np.array_equal(read_volume(tmp_path / "pair.hdr")[0], VOXELS.T)
    (tmp_path / "pair.img").unlink()
    with pytest.raises(ReadError, match=r"pair\.hdr.*missing"):
        read_volume(tmp_path / "pair.hdr")


@pytest.mark.parametrize("kind", [nibabel.nifti1.Nifti1PairHeader, nibabel.nifti2.Nifti2PairHeader])
@pytest.mark.parametrize("suffixes", [".HDR .IMG", ".Hdr .Img", ".hdr.gz .img.gz", ".HDR.GZ .IMG.gz", ".hdr .img.GZ"])
def test_a_pair_in_any_case_gzipped_or_not(file, kind, suffixes):
    data = encoded(dtype=">i2", kind=kind, vox_offset=16)
    parts = data[: kind.sizeof_hdr], bytes(16) + data[kind.sizeof_hdr + 4 :]
    header, _ = (
        file(gzip.compress(part) if "gz" in suffix.lower() else part, f"a.b{suffix}")
        for part, suffix in zip(parts, suffixes.split(), strict=True)
    )
    assert np.array_equal(read_volume(header)[0], VOXELS.T)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("AnalyzeImage", "a.hdr"),
        ("AnalyzeImage", "a.hdr.gz"),
        ("MGHImage", "a.mgz"),
        ("MGHImage", "a.mgh"),
        ("Nifti1Image", "a.nii.bz2"),
    ],
)
def test_other_formats_of_nibabel(tmp_path, kind, name):
    nibabel.save(getattr(nibabel, kind)(VOXELS.astype("i2"), np.eye(4)), path := tmp_path / name)
    assert np.array_equal(read_volume(path)[0], VOXELS.T)
    path = path.rename(tmp_path / "a.nii")
    assert np.array_equal(read_volume(path)[0], VOXELS.T)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(ReadError, match="truncated"):
        read_volume(path)


@pytest.mark.parametrize("name", ["tiny.mnc", "scaled+tlrc.HEAD", "phantom_EPI_asc_CLEAR_2_1.PAR", "functional.nii"])
def test_nibabels_own_samples(name):
    if not (path := Path(nibabel.__file__).parent / "tests/data" / name).exists():
        pytest.skip("nibabel is installed without its samples")
    np.testing.assert_array_equal(read_volume(path).squeeze(), np.float32(nibabel.load(path).get_fdata().T.squeeze()))


def test_a_list_gives_a_batch(file):
    grey, small = file(encoded()), file(encoded(VOXELS[:2]), "small.nii")
    colour = file(encoded(VOXELS.reshape(5, 2, 2, 3)), "colour.nii")
    batch = read_volume([grey, small])
    assert batch.layout == "PLN1"
    assert np.array_equal(batch.tensors[1], VOXELS[:2].T[None])
    assert (read_volume([colour]).layout, read_volume([grey, colour]).layout) == ("PLN3", None)
    assert len(read_volume([])) == 0
    with pytest.raises(TypeError, match="entry 1"):
        read_volume([grey, 3])


BAD = {
    "no bytes": (b"", "empty"),
    "a web page": (b"<html>" * 100, "format"),
    "half a header": (encoded()[:200], "truncated"),
    "a voxel short": (encoded()[:-1], "truncated"),
    "half a stream": (gzip.compress(encoded())[:-30], "truncated"),
    "a wrong checksum": (gzip.compress(encoded())[:-8] + bytes(8), "damaged"),
    "complex": (encoded(dtype="<c8"), "complex"),
    "an unknown type": (encoded(datatype=77), "format"),
    "five axes": (encoded(VOXELS.reshape(5, 1, 3, 2, 2)), "more than one"),
    "a negative size": (encoded(dim=[3, 5, -4, 3, 1, 1, 1, 1]), "sizes"),
    "no offset": (encoded(vox_offset=np.nan), "format"),
    "a far offset": (encoded(vox_offset=1e17), "truncated"),
    "huge": (encoded(dim=[3, 30000, 30000, 30000, 1, 1, 1, 1]), "AUGPRIM_MAX_VOLUME_VALUES"),
}


@pytest.mark.parametrize(("data", "cause"), BAD.values(), ids=BAD)
def test_a_bad_file_is_named_with_the_cause(file, data, cause):
    with pytest.raises(ReadError, match=rf"scan\.nii: .*{cause}"):
        read_volume([file(encoded(), "good.nii"), file(data)])


@pytest.mark.skipif(not INPUTS.is_dir(), reason="../shared/inputs is absent")
def test_volumes_as_users_have_them():
    entries = json.loads((INPUTS / "expected.json").read_text(encoding="utf-8"))
    volumes = {name: entry for name, entry in entries.items() if name.startswith("voxel/") and "skip" not in entry}
    assert volumes
    for name, entry in volumes.items():
        if "error" in entry:
            with pytest.raises(ReadError, match=f"{re.escape(Path(name).name)}: .*{entry['error']}"):
                read_volume(INPUTS / name)
            continue
        volume = read_volume(INPUTS / name)
        assert list(volume.shape) == [1, *entry["shape"]][-4:], name
        assert np.nanmean(volume, dtype=float) == pytest.approx(entry["mean"], abs=entry["atol"]), name
        assert np.isnan(volume).sum() == entry.get("nan_count", 0), name
        corner = np.array(entry["corner"], float)
        assert volume.ravel()[:6] == pytest.approx(corner, abs=entry["atol"], nan_ok=True), name


def test_a_pipe_is_refused_as_one(tmp_path):
    os.mkfifo(tmp_path / "scan.nii")
    with pytest.raises(ReadError, match="it is a pipe"):
        read_volume(tmp_path / "scan.nii")


@pytest.mark.parametrize("dtype", ["<u1", ">i2", "<u2", ">i8", "<f8"])
def test_stored_numbers_are_not_scaled(file, dtype):
    volume = read_volume(file(encoded(dtype=dtype, scl_slope=0.5, scl_inter=-9)), dtype="stored")
    assert volume.dtype == np.dtype(dtype[1:])
    assert np.array_equal(volume[0], VOXELS.T)


def test_a_batch_holds_the_stored_numbers_of_all(file):
    batch = read_volume([file(encoded(-VOXELS), "a.nii"), file(encoded(VOXELS + 65000, "<u2"))], dtype="stored")
    assert batch.dtype == np.int32
    assert np.array_equal(list(batch), [-VOXELS.T[None], VOXELS.T[None] + 65000])


@pytest.mark.parametrize("value", [0.5, 256, -1, np.nan])
def test_an_integer_type_must_hold_every_value(file, value):
    assert np.array_equal(read_volume(file(encoded(dtype="<f4")), dtype="uint8")[0], VOXELS.T)
    with pytest.raises(ReadError, match=f"the value {value}.*uint8 cannot hold"):
        read_volume(file(encoded(np.where(VOXELS == 7, value, VOXELS), "<f4")), dtype="uint8")


@pytest.mark.parametrize("shape", [(5, 4, 3), (5, 4, 3, 2)])
def test_every_orientation_is_nibabels(tmp_path, shape):
    affine = np.array([[0, -1.2, 0.1, 30], [1.6, 0, -0.8, -7], [0.2, 0, 2.4, 11], [0, 0, 0, 1]])
    image = nibabel.Nifti1Image(np.arange(np.prod(shape), dtype=np.int16).reshape(shape), affine)
    nibabel.save(image, path := tmp_path / "a.nii")
    assert np.allclose(read_affine([path, path]), [affine] * 2)
    tools = nibabel.orientations
    for code in (
        "".join(each) for axes in itertools.permutations(("LR", "PA", "IS")) for each in itertools.product(*axes)
    ):
        turned = image.as_reoriented(tools.ornt_transform(tools.io_orientation(affine), tools.axcodes2ornt(code)))
        assert np.array_equal(read_volume(path, orientation=code).T.squeeze(), turned.dataobj)
        assert np.allclose(read_affine(path, orientation=code), turned.affine, atol=1e-5)


def test_an_orientation_that_cannot_be_had(file):
    for code in ("RAL", "ras", "RASS", 3):
        with pytest.raises(ValueError, match="orientation must have"):
            read_volume(file(encoded()), orientation=code)
    with pytest.raises(ReadError, match="it has no orientation"):
        read_volume(file(encoded(sform_code=1)), orientation="RAS")
