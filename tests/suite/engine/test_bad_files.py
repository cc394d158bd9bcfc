"""Files that cannot be read, and samples that a case cannot take: all are named, and nothing else is lost."""

import html
import json
import os
from pathlib import Path
from xml.etree import ElementTree

import cv2
import nibabel
import numpy as np
import openpyxl
import pytest
import soundfile
from PIL import Image

import augprim as ap
import augsuite
import locations
from augsuite import domains, results_file
from augsuite.engine.inputs.read_samples import SampleReader
from augsuite.engine.run_job import JobRunner

SHARED_INPUTS = locations.SHARED / "inputs"
ONE_FORM = ("--layouts", "PKD3", "--bit_depths", "U8", "--jobs", 0)
BRIGHTNESS = ("--case_list", "brightness", *ONE_FORM)
# Each name, and how the reports spell it.
AWKWARD = {
    "=1+1  <b>&amp;[red].png": "=1+1  <b>&amp;[red].png",
    "bell\x07\x1b[2J\nline.png": r"bell\x07\x1b[2J\nline.png",
    os.fsdecode(b"caf\xe9.png"): r"caf\udce9.png",
}


@pytest.fixture
def pictures(tmp_path):
    """Makes a folder. A size stands for a picture, and None for a download that failed."""

    def make(sizes, name="pictures"):
        (folder := tmp_path / name).mkdir()
        rng = np.random.default_rng(len(name))
        for file, size in sizes.items():
            with (folder / file).open("wb") as out:
                if size:
                    Image.fromarray(rng.integers(0, 256, (*size, 3), np.uint8)).save(out, "PNG")
                else:
                    out.write(b"<html>404</html>")
        return folder

    return make


def named(stored):
    return [Path(file["path"]).name for file in stored["bad_files"]]


def previews(done):
    return sorted(path.stem for path in done.folder.rglob("*.jpg"))


def test_good_files_outlive_the_bad_ones_of_their_batch(run, pictures):
    folder = pictures({"a.png": None, "b.png": (5, 6), "c.png": None, "d.png": None, "e.png": (4, 4)})
    (folder / "f.png").symlink_to("nowhere")
    done = run("--input_path1", folder, "--batch_size", 2, *BRIGHTNESS, "--jobs", 1)
    assert (done.status, done.rows[0]["status"], previews(done)) == (2, "PASSED", ["b", "e"])
    assert named(done.results) == ["a.png", "c.png", "d.png", "f.png"]
    assert "f.png: No such file" in done.err
    assert results_file.load(done.folder).exit_status == 2


@pytest.mark.parametrize(
    ("good", "fault", "flags", "status"),
    [
        ((4, 4), "", [], 2),
        ((4, 4), "", ["--skip_bad_files"], 0),
        ((4, 4), "last[0, 0, 0] ^= 128", [], 1),
        ((4, 4), "last[0, 0, 0] ^= 128", ["--skip_bad_files"], 1),
        (None, "", ["--skip_bad_files"], 2),
        (None, "", ["--skip_bad_files", "--sweep", 1], 2),
    ],
)
def test_exit_status(run, pictures, kernel, good, fault, flags, status):
    folder = pictures({"a.png": None, "b.png": good})
    done = run("--input_path1", folder, "--qa_mode", 1, "--impl", kernel(after=fault), *BRIGHTNESS, *flags)
    assert done.status == status
    assert "a.png" in named(done.results)
    assert (done.rows[0]["status"] == "SKIPPED") == (good is None)


@pytest.mark.parametrize("timed", [0, 1])
def test_every_report_names_each_file_once_and_as_text(run, pictures, timed):
    folder = pictures(dict.fromkeys(AWKWARD) | {"good.png": (8, 8)})
    mode = "--test_type", timed, "--qa_mode", 1 - timed, "--num_runs", 1
    done = run("--input_path1", folder, *mode, *BRIGHTNESS, "--case_list", "brightness", "copy")
    assert (done.status, named(done.results)) == (2, sorted(AWKWARD))
    tests = ElementTree.parse(done.folder / "junit.xml").findall("*/testcase[error]")
    page = (done.folder / "report.html").read_text()
    assert "<b>" not in page
    texts = [done.err, html.unescape(page), "\n".join(test.get("name") for test in tests)]
    (log,) = done.folder.glob("*.txt")
    texts.append(log.read_text())
    if timed:
        cells = openpyxl.load_workbook(done.folder / "performance_results.xlsx")["Unreadable files"]["A"]
        assert {cell.data_type for cell in cells} == {"s"}
        texts.append("\n".join(cell.value for cell in cells))
    for text in texts:
        assert [text.count(spelt) for spelt in AWKWARD.values()] == [1] * len(AWKWARD)


def test_an_error_spells_out_what_a_terminal_would_obey(tmp_path, capfd):
    assert augsuite.main(["image", "--input_path1", str(tmp_path / "\x1b[2Jgone")]) == 2
    error = capfd.readouterr().err
    assert r"\x1b[2Jgone" in error and "\x1b" not in error


def test_a_batch_with_no_file_left_does_not_count_in_the_times(run, pictures):
    def bytes_moved(folder):
        return run("--input_path1", folder, "--test_type", 1, "--num_runs", 1, *BRIGHTNESS).rows[0]["bytes_moved"]

    assert bytes_moved(pictures({"a.png": None, "b.png": (8, 8)})) == 2 * 8 * 8 * 3


def test_a_folder_that_cannot_be_listed_is_one_bad_file(run, pictures, monkeypatch):
    folder, scandir = pictures({"a.png": (4, 4)}), os.scandir
    (folder / "locked").mkdir()

    def denying(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", denying)
    done = run("--input_path1", folder, *BRIGHTNESS)
    assert (done.status, named(done.results), previews(done)) == (2, ["locked"], ["a"])


@pytest.mark.parametrize(
    ("suite", "flag", "suffix", "write"),
    [
        ("voxel", "--data_path", ".nii", lambda path, x: nibabel.Nifti1Image(x, np.eye(4)).to_filename(path)),
        ("audio", "--input_path", ".wav", lambda path, x: soundfile.write(path, x.ravel(), 8000)),
        ("misc", "--input_path", ".npy", np.save),
    ],
)
def test_files_that_are_cut_or_vanish_in_the_other_suites(make_plan, tmp_path, suite, flag, suffix, write):
    cut, gone, good = (tmp_path / f"{name}{suffix}" for name in ("cut", "gone", "good"))
    for path in (cut, gone, good):
        write(path, np.random.default_rng(0).random((3, 4, 5, 2), np.float32))
    cut.write_bytes(cut.read_bytes()[:-40])
    plan = make_plan(flag, tmp_path, "--qa_mode", 1, "--case_list", 2, "--batch_size", 8, suite=suite)
    gone.unlink()
    outcome = JobRunner(plan.settings).run(next(plan.groups(tmp_path))[0])
    assert (outcome.status, set(outcome.bad_files)) == ("PASSED", {str(cut), str(gone)})
    assert "No such file" in outcome.bad_files[str(gone)]


def test_a_sample_is_left_out_or_adapted_for_one_case_alone(run, pictures):
    folder = pictures({"dot.png": (1, 1), "even.png": (4, 6), "odd.png": (5, 6)})
    done = run("--input_path1", folder, "--qa_mode", 1, "--case_list", "yuv_to_rgb", "crop", *ONE_FORM[2:])
    assert done.status == 0
    assert {(row["name"], row["status"], row["left_out"], row["reason"]) for row in done.rows} == {
        ("crop", "PASSED", 0, ""),
        (
            "yuv_to_rgb",
            "PASSED",
            1,
            "1 left out: dot.png (an NV12 frame has at least 2 x 2 pixels); "
            "1 adapted: odd.png (its odd last row or column is dropped)",
        ),
    }
    assert "note: yuv_to_rgb: 1 left out" in done.out


@pytest.mark.parametrize(("width", "status", "saved"), [(9, 0, ["wide"]), (10, 2, [])])
def test_a_roi_leaves_out_the_pictures_that_it_does_not_fit(run, pictures, width, status, saved):
    folder = pictures({f"narrow{n}.png": (4, 4) for n in range(6)} | {"wide.png": (4, 9)})
    done = run("--input_path1", folder, "--roi", 0, 0, width, 2, "--batch_size", 7, *BRIGHTNESS)
    (row,) = done.rows
    assert (done.status, previews(done), row["left_out"]) == (status, saved, 7 - len(saved))
    assert row["status"] == ("PASSED" if saved else "SKIPPED")
    assert "narrow0.png (the ROI" in row["reason"] and row["reason"].endswith(f"and {2 - len(saved)} more")


def test_clips_are_adapted_or_left_out(run, tmp_path):
    clips = {"empty": np.zeros(0), "nan": np.full(9, np.nan), "stereo": np.full((9, 2), 0.5)}
    for name, clip in clips.items():
        soundfile.write(tmp_path / f"{name}.wav", clip, 8000, "FLOAT")
    done = run("--input_path", tmp_path, "--case_list", "slice", "--qa_mode", 1, "--jobs", 0, suite="audio")
    assert (done.status, done.rows[0]["left_out"]) == (0, 1)
    for words in ("nan.wav (it holds values that are not", "empty.wav (lengthened", "stereo.wav (averaged"):
        assert words in done.rows[0]["reason"]


def test_arrays_serve_at_their_own_ranks(run, tmp_path):
    for rank in (1, 3):
        np.save(tmp_path / f"{rank}.npy", np.full((2,) * rank, 3.0))
    done = run("--input_path", tmp_path, "--case_list", "log", "--bit_depths", "F32", "--jobs", 0, suite="misc")
    assert [(row["variant"], row["status"], row["reason"]) for row in done.rows] == [
        ("1d", "PASSED", "1 left out: 3.npy (it has rank 3)"),
        ("3d", "PASSED", "1 left out: 1.npy (it has rank 1)"),
    ]


@pytest.mark.parametrize(("counts", "pairs"), [((2, 3), "00 11 02"), ((3, 2), "00 11 20")])
def test_the_shorter_folder_starts_over(make_plan, pictures, counts, pairs):
    first, second = (pictures({f"{n}.png": (2, 2) for n in range(count)}, str(count)) for count in counts)
    plan = make_plan("--input_path1", first, "--input_path2", second, "--case_list", "blend", "copy")
    blend, copy = (family[0].case for family in plan.families)
    assert [item.path.stem + item.second_path.stem for (item,) in plan.batches(blend)] == pairs.split()
    assert plan.batch_count(copy) == counts[0]


def test_a_second_picture_is_scaled_and_a_lone_one_goes_on(make_plan, pictures, run):
    first = pictures({"a.png": (4, 6), "b.png": None, "c.png": (3, 3), "d.png": None}, "first")
    second = pictures({"w.png": (2, 3), "x.png": (5, 7), "y.png": None, "z.png": None}, "second")
    arguments = "--input_path1", first, "--input_path2", second, "--case_list", "blend", *ONE_FORM
    done = run(*arguments, "--batch_size", 4)
    assert (done.status, named(done.results)) == (2, ["b.png", "d.png", "y.png", "z.png"])
    saved = {path.stem: cv2.imread(str(path)).shape[:2] for path in done.folder.rglob("*.jpg")}
    assert saved == {"a": (4, 6), "b": (5, 7), "c": (3, 3)}
    assert done.rows[0]["reason"] == "1 adapted: a.png (its second input, w.png, is scaled to its size)"

    plan, images = make_plan(*arguments), domains.load("image")
    blend = domains.find_case(images, plan.variants[0].case)
    (sample,) = SampleReader(images, "opencv").samples(blend, next(plan.batches(blend.number)), "rgb")
    small = images.read(second / "w.png", "rgb", "opencv")
    assert np.array_equal(sample.sources[1], small.repeat(2, 0).repeat(2, 1))


def test_goldens_are_made_of_the_rest_and_serve(run, pictures, tmp_path):
    inputs = "--input_path1", pictures({"a.png": None, "b.png": (1, 1), "c.png": (4, 6)})
    cases = "--case_list", "brightness", "yuv_to_rgb"
    made = run(*inputs, *cases, "--output_path", tmp_path / "goldens", suite="goldens")
    assert (made.status, made.err.count("a.png"), "yuv_to_rgb: left out b.png" in made.out) == (2, 1, True)
    done = run(*inputs, *cases, *ONE_FORM[2:], "--reference_path", tmp_path / "goldens", "--skip_bad_files")
    assert (done.status, {(row["status"], row["oracle"]) for row in done.rows}) == (0, {("PASSED", "golden")})


@pytest.mark.parametrize(
    ("good", "flags", "status"), [((9, 9), [], 2), ((9, 9), ["--skip_bad_files"], 0), (None, [], 2)]
)
def test_decode(run, pictures, good, flags, status):
    folder = pictures({"a.png": good, "b.png": None, "c.png": good})
    (folder / "d.png").symlink_to("nowhere")
    done = run("-i", folder, "-t", 4, "-j", ap.get_num_threads(), *flags, suite="decode")
    assert (done.status, done.rows[0]["status"]) == (status, "PASSED" if good else "SKIPPED")
    assert named(done.results) == (["b.png", "d.png"] if good else ["a.png", "b.png", "c.png", "d.png"])


def test_rank(run, pictures):
    done = run(
        "--input_path1", pictures({"a.png": None, "b.png": (8, 8)}), *BRIGHTNESS, "--baseline", "opencv", suite="rank"
    )
    assert (done.status, done.rows[0]["status"], done.err.count("a.png")) == (2, "PASSED", 1)


@pytest.mark.parametrize(("flags", "status"), [([], 2), (["--skip_bad_files"], 0)])
def test_nightly(pictures, tmp_path, capfd, flags, status):
    folder, history = pictures({"a.png": None, "b.png": (8, 8)}), tmp_path / "history"
    arguments = "--history", history, "--suites", "image", "--backend", "host", "--input_path1", folder, "--num_runs", 2
    assert augsuite.main(["nightly", *map(str, (*arguments, *BRIGHTNESS, *flags))]) == status
    assert capfd.readouterr().err.count("a.png") == 1
    assert named(json.loads(next(history.rglob("results.json")).read_text())) == ["a.png"]
    assert (history / "index.html").read_text().count("a.png") == 1
    assert openpyxl.load_workbook(history / "nightly_summary.xlsx")["Unreadable files"]["A2"].value.endswith("a.png")


@pytest.mark.skipif(not SHARED_INPUTS.is_dir(), reason="the sample files are not beside the checkout, in ../shared")
@pytest.mark.parametrize(
    ("suite", "flag", "folder", "only"),
    [
        ("image", "--input_path1", "images", BRIGHTNESS),
        ("voxel", "--data_path", "voxel", ("--case_list", 2, "--layouts", "PLN1", "--jobs", 0)),
        ("audio", "--input_path", "audio", ("--case_list", 2, "--jobs", 0)),
    ],
)
def test_folders_as_users_have_them(run, suite, flag, folder, only):
    expected = json.loads((SHARED_INPUTS / "expected.json").read_bytes())
    broken = {
        str(SHARED_INPUTS / name) for name, entry in expected.items() if name.startswith(folder) and "error" in entry
    }
    done = run(flag, SHARED_INPUTS / folder, "--qa_mode", 1, *only, suite=suite)
    assert (done.status, {row["status"] for row in done.rows}) == (2, {"PASSED"})
    assert {file["path"] for file in done.results["bad_files"]} == broken
