"""A BraTS tree is read as subjects."""

import functools
import json

import nibabel
import numpy as np
import pytest

from augsuite import domains
from augsuite.domains import voxel
from augsuite.errors import UsageError

NAMINGS = {2020: ("_t1", "_t1ce", "_t2", "_flair", "_seg"), 2023: ("-t1n", "-t1c", "-t2w", "-t2f", "-seg")}
LPS = np.array([[-1, 0, 0, 3], [0, -2, 0, 40], [0, 0, 1.5, -7], [0, 0, 0, 1]])
SCANS = np.random.default_rng(0).integers(300, 4000, (4, 5, 6, 7)).astype(np.int16)  # as a real brain, all above 255
LABELS = np.random.default_rng(1).choice([0, 1, 2, 4], (5, 6, 7)).astype(np.float32)  # as 2023 stores them
DOMAIN = domains.load("voxel")
FLIPS = "--qa_mode", 1, "--quick", "--jobs", 0, "--case_list", "flip_voxel", "--variants", "labels"


def save(path, volume, orientation="LPS", affine=LPS):
    tools = nibabel.orientations
    turn = tools.ornt_transform(tools.io_orientation(affine), tools.axcodes2ornt(orientation))
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(volume.T, affine).as_reoriented(turn), path)


def subject(folder, name, year=2023, suffix=".nii.gz", without=(), orientations=("LPS",) * 5):
    for part, volume, orientation in zip(NAMINGS[year], (*SCANS, LABELS), orientations, strict=True):
        if part not in without:
            save(folder / f"{name}{part}{suffix}", volume, orientation)


@pytest.fixture
def tree(tmp_path):
    return tmp_path / "in"


@pytest.fixture
def make_plan(make_plan):
    return functools.partial(make_plan, suite="voxel")


@pytest.fixture
def flips(run, tree):
    def go(*flags):
        done = run(*FLIPS, "--impl", "numpy", "--data_path", tree, *flags, suite="voxel")
        return done, {row["qa_name"].removeprefix("flip_voxel_"): row for row in done.rows}

    return go


@pytest.mark.parametrize("year", NAMINGS)
@pytest.mark.parametrize("is_flat", [False, True])
def test_modalities_are_channels_in_one_order_and_orientation(make_plan, tree, year, is_flat):
    for name, suffix in (("Case_1", ".nii"), ("Case_10", ".nii.gz")):
        subject(tree if is_flat else tree / name, name, year, suffix, orientations=("RAS", "LPS", "PIL", "SLA", "IRP"))
    (items,) = make_plan("--qa_mode", 1, "--batch_size", 2, "--data_path", tree).batches()
    assert sorted(item.name for item in items) == ["Case_1", "Case_10"]
    for item in items:
        for mode, expected in (("4", SCANS), ("three", SCANS[:3]), ("one", SCANS[:1]), ("labels", LABELS[None])):
            assert np.array_equal(DOMAIN.read(item.path, mode, "distinct"), expected)
        name, labels, channels = DOMAIN.annotation(item.path)
        assert (name, labels.dtype, channels) == (item.name, np.uint8, ["t1", "t1ce", "t2", "flair"])


@pytest.mark.parametrize("is_here", [False, True])
def test_one_subjects_folder_is_one_sample(make_plan, tree, monkeypatch, is_here):
    subject(tree / "Case_355", "Case_355", 2020, without=["_seg"])
    save(tree / "Case_355" / "W39_1998.09.19_Segm.nii", LABELS)
    monkeypatch.chdir(tree / "Case_355")
    ((item,),) = make_plan("--data_path", "." if is_here else tree / "Case_355").batches()
    assert item.name == "Case_355"
    assert np.array_equal(DOMAIN.annotation(item.path).labels, LABELS)


def test_what_a_subject_lacks_is_said(flips, tree):
    subject(tree, "Whole")
    subject(tree, "Unlabelled", without=["-seg"])
    subject(tree, "Short", without=["-t2w"])
    save(tree / "Lone_seg.nii", LABELS)
    done, rows = flips()
    assert (done.status, {row["status"] for row in rows.values()}) == (0, {"PASSED"})
    assert "Unlabelled (it has no label map)" in rows["u8_Tensor_PLN1_labels"]["reason"]
    assert "Short (it has no t2 file)" in rows["Tensor_PLN4"]["reason"]
    assert "Lone_seg.nii (it has only a label map)" in rows["Tensor_PLN1"]["reason"]
    assert [rows[name]["left_out"] for name in ("u8_Tensor_PLN1_labels", "Tensor_PLN4", "Tensor_PLN3")] == [1, 2, 1]


@pytest.mark.parametrize(
    ("part", "changes", "words"),
    [
        (
            "-t2w.nii.gz",
            {"volume": SCANS[2, 1:]},
            "differ in shape: Bad-t1n.nii.gz is 7x6x5, and Bad-t2w.nii.gz is 7x6x4",
        ),
        ("-seg.nii.gz", {"volume": LABELS, "affine": LPS + np.eye(4, k=3)}, "Bad-seg.nii.gz are up to 1 mm apart"),
        ("-seg.nii.gz", {"volume": LABELS * 0 + 0.5}, "Bad-seg.nii.gz: it has the value 0.5"),
        ("-t2w.nii", {"volume": SCANS[2]}, "two t2 files"),
        ("-t1c.nii.gz", {"volume": SCANS}, "Bad-t1c.nii.gz has 4 channels"),
    ],
)
def test_a_bad_subject_is_named_and_the_others_are_checked(flips, tree, part, changes, words):
    subject(tree / "Bad", "Bad")
    subject(tree / "Good", "Good")
    save(tree / "Bad" / f"Bad{part}", **changes)
    done, rows = flips("--layouts", "PLN1")
    assert (done.status, {row["status"] for row in rows.values()}) == (2, {"PASSED"})
    assert words in " ".join((done.out + done.err).split())


def test_a_4d_file_is_one_sample_with_a_row_of_its_own(flips, tree):
    save(tree / "dwi.nii", np.concatenate([SCANS, -SCANS[:3]]))
    done, rows = flips()
    assert (done.status, rows["Tensor_PLN7"]["status"], "u8_Tensor_PLN1_labels" in rows) == (0, "PASSED", False)
    assert np.array_equal(DOMAIN.read(tree / "dwi.nii", "three", "distinct"), SCANS[:3])
    assert np.array_equal(DOMAIN.read(tree / "dwi.nii", "9", "distinct")[6:], [-SCANS[2], *(SCANS[:2] / 2 + 16)])


def test_a_flip_that_ignores_two_axes_fails_in_every_depth(flips, tree, tmp_path):
    for name in "AB":
        subject(tree, f"Subject{name}")
    (kernel := tmp_path / "mine.py").write_text(
        "import augsuite\n"
        "@augsuite.per_sample\n"
        "def voxel_flip_voxel(volume, horizontal, vertical, depth):\n"
        "    return volume[:, :, ::-1] if horizontal else volume\n"
    )
    _, rows = flips("--impl", kernel, "--layouts", "PLN4", "PLN1", "--bit_depths", "U8", "U16")
    assert len(rows) == 5
    assert all(row["status"] == "FAILED" and "(SubjectB)" in row["reason"] for row in rows.values()), rows


@pytest.mark.parametrize(("depth", "top"), [("U8", 255), ("U16", 65535)])
def test_each_channel_is_stretched_over_the_depth(tree, depth, top):
    scans = SCANS * np.float32([1, -2, 0.001, 0])[:, None, None, None]
    scans[0, 0, 0, :2] = np.nan, np.inf
    save(tree / "a.nii", scans)
    sample = DOMAIN.read(tree / "a.nii", DOMAIN.read_mode("PLN4", depth), "distinct")
    assert [(each.min(), each.max()) for each in sample] == [(0, top)] * 3 + [(0, 0)]
    assert len(np.unique(sample[0])) > 100


def test_qa_takes_a_large_subject_whole_in_two_rows_and_as_labels(make_plan, tree, monkeypatch):
    monkeypatch.setattr(voxel, "_MOST_UNABRIDGED", 0)
    monkeypatch.setattr("augsuite.cases.voxel._MIDDLE", (3, 2, 5))
    subject(tree, "A")

    def whole(*flags):
        decoder = make_plan("--data_path", tree, *flags).settings.decoder
        modes = "one", "one U8", "three", "4", "4 U16", "labels"
        return [mode for mode in modes if DOMAIN.read(tree / "A", mode, decoder).shape[1:] == LABELS.shape]

    assert whole("--qa_mode", 1) == ["one", "4", "labels"]
    assert len(whole()) == len(whole("--test_type", 1)) == len(whole("--qa_mode", 1, "--roi", 0, 0, 0, 7, 6, 5)) == 6
    assert np.array_equal(DOMAIN.annotation(tree / "A", (3, 2, 5)).labels, LABELS[1:4, 2:4, 1:6])


@pytest.mark.parametrize(
    ("suite", "flag", "ends"),
    [("voxel", "--data_path", NAMINGS[2020]), ("image", "--input_path1", [""]), ("audio", "--input_path", [""])],
)
def test_a_seeded_sample_of_a_folder(make_plan, tree, suite, flag, ends):
    tree.mkdir()
    for name in (f"{n:02}{end}" for n in range(30) for end in ends):
        (tree / name).with_suffix({"voxel": ".nii", "image": ".png", "audio": ".wav"}[suite]).touch()

    def drawn(*flags):
        return [path.stem for path, _ in make_plan(flag, tree, *flags, suite=suite).files]

    assert drawn("--sample", 31) == drawn() == [f"{n:02}" for n in range(30)]
    assert drawn("--sample", 4) == sorted(set(drawn("--sample", 4))) != drawn("--sample", 4, "--seed", 1)
    assert len(drawn("--sample", 4)) == 4
    with pytest.raises(UsageError, match="leave out --sample"):
        drawn("--sample", 4, "--reference_path", tree)


def test_goldens_of_subjects_serve_and_the_first_releases_give_way(flips, run, command, tree, tmp_path):
    subject(tree, "A")
    goldens = tmp_path / "goldens"
    command("goldens", "voxel", "--case_list", "flip_voxel", "--data_path", tree, "--output_path", goldens)
    assert flips("--reference_path", goldens)[1]["Tensor_PLN3"]["oracle"] == "golden"

    path = goldens / "voxel" / "flip_voxel.json"
    manifest = json.loads(path.read_text())
    for entry in manifest["entries"].values():
        entry.update(file="A-seg.nii.gz", inputs=["of that file alone"])
    path.write_text(json.dumps(manifest))
    assert "is stale" in flips("--reference_path", goldens)[1]["Tensor_PLN3"]["reason"]
    path.write_text(json.dumps({**manifest, "format": 1}))
    done, rows = flips("--reference_path", goldens)
    assert (done.status, rows["Tensor_PLN3"]["oracle"]) == (0, "reference")
    done, rows = flips("--reference_path", goldens, "--impl", "augprim", "--case_list", 203, 4, "--layouts", "PLN1")
    assert done.status == 0
    assert any("a release that lacked this case" in row["reason"] for row in done.rows)
