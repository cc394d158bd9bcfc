"""A command deletes or replaces only what it wrote, and takes none of that as an input."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from augsuite import bundled
from locations import STORED

ONE = ("--case_list", 0, "--layouts", "PKD3", "--bit_depths", "U8", "--jobs", 0)
AUDIO = ("--case_list", "pre_emphasis_filter", "--jobs", 0)
THREE, OTHERS = (bundled.ROOT / "TEST_IMAGES" / f"three_images_mixed_src{n}" for n in (1, 2))


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("mine")


@pytest.mark.parametrize(
    ("suite", "name"),
    [
        *(("image", name) for name in ("results.json", "junit.xml", "report.html", "QA_results.txt")),
        ("rank", "performance_qa_results.xlsx"),
        ("decode", "results.json"),
        ("audio", "pre_emphasis_filter/sample1.wav"),
        ("goldens", "image/brightness.json"),
        ("goldens", "image/brightness.npz"),
    ],
)
def test_a_users_file_in_the_output_folder_is_not_replaced(run, suite, name):
    write(mine := Path("out", name))
    narrowing = {"image": ONE, "rank": ONE, "audio": AUDIO, "goldens": ONE[:2], "decode": ("-t", 2)}
    done = run(*narrowing[suite], "--output_path", "out", suite=suite)
    assert (done.status, done.out) == (2, "") and str(mine) in done.err and "--output_path" in done.err
    assert contents() == {mine: b"mine"}


def test_samples_replace_only_samples(run, monkeypatch):
    def generate(root):  # the real one takes many seconds
        shutil.copytree(THREE, root / "pictures", dirs_exist_ok=True)

    monkeypatch.setattr("augsuite.samples.generate", generate)
    assert [run("--output_path", ".", suite="samples").status for _ in range(2)] == [0, 0]
    write(mine := max(Path("pictures").iterdir()))
    done = run("--output_path", ".", suite="samples")
    assert (done.status, mine.read_bytes()) == (2, b"mine") and str(mine) in done.err


def test_a_run_does_not_replace_a_night(run):
    before = contents(night := shutil.copytree(min(STORED.glob("history/nights/*")), "night"))
    assert (run(*ONE, "--output_path", night).status, contents()) == (2, before)


def test_a_run_does_not_replace_its_inputs(run):
    run(*ONE, "--output_path", "out")
    before = contents("out/PKD3")
    done = run(*ONE, "--output_path", "out", "--input_path1", "out/PKD3")
    assert (done.status, contents("out/PKD3")) == (2, before) and "is an input" in done.err


@pytest.mark.parametrize(
    ("suite", "arguments"),
    [
        ("image", ONE),
        ("image", (*ONE, "--test_type", 1, "--num_runs", 1, "--size", 8, 8, "--profiling", "YES")),
        ("image", (*ONE, "--impl", "../mine.py", "--qa_mode", 1)),
        ("audio", AUDIO),
        ("audio", (*AUDIO, "--test_type", 1, "--num_runs", 1, "--profiling", "YES")),
        ("voxel", ("--case_list", "add_scalar", "--layouts", "PLN1", "--jobs", 0)),
    ],
)
def test_all_that_a_run_writes_is_known_as_its_own(run, kernel, suite, arguments):
    kernel(after="last[0, 0] ^= 64")
    run(*arguments, suite=suite)
    assert [run(*arguments, "--preserve_output", 0, suite=suite).folder] == list(Path().iterdir())


@pytest.mark.parametrize("name", ["notes.txt", "PKD3/mine.jpg", "PKD3/rpp_host_pkd3_color_augmentations/any/mine.jpg"])
def test_a_dated_folder_with_a_users_file_is_not_deleted(run, name):
    earlier = run(*ONE).folder
    write(mine := earlier / name)
    os.utime(mine, (later := mine.stat().st_mtime + 5, later))
    before = contents(earlier)
    done = run(*ONE, "--preserve_output", 0)
    assert (done.status, contents(earlier)) == (2, before) and f"{mine} would be deleted" in done.err


def test_a_dated_folder_with_the_runs_inputs_is_not_deleted(run):
    before = contents(earlier := run(*ONE).folder)
    done = run(*ONE, "--preserve_output", 0, "--input_path1", earlier)
    assert (done.status, contents(earlier)) == (2, before) and "holds this run's inputs" in done.err


def test_the_folder_of_a_run_still_going_is_left_to_it(run, kernel):
    waits = kernel("os.write(2, b'waiting\\n'); os.read(0, 1)")
    command = [sys.executable, bundled.ROOT / "runTests.py", *map(str, ONE), "--impl", waits]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as other:
        assert other.stderr.readline() == b"waiting\n"
        (going,) = Path().iterdir()
        assert run(*ONE, "--preserve_output", 0).status == 0 and going.exists()
        assert "another run is writing" in run(*ONE, "--output_path", going).err
        other.kill()
    assert run(*ONE, "--preserve_output", 0).status == 0 and not going.exists()


def test_goldens_are_replaced_only_from_their_own_folder(run):
    def make(folder):
        return run("--case_list", 0, "--input_path1", folder, "--output_path", "goldens", suite="goldens")

    assert make(shutil.copytree(THREE, "photos")).status == 0
    before = contents()
    done = make(OTHERS)
    assert (done.status, contents()) == (2, before) and "brightness.json holds goldens of other inputs" in done.err
    min(Path("photos").iterdir()).unlink()
    assert make("photos").status == 0 and contents("goldens").items() - before.items()


@pytest.mark.parametrize(
    ("suite", "flag", "inputs"),
    [
        ("image", "--input_path1", "pictures"),
        ("voxel", "--data_path", "volume.nii"),
        ("audio", "--input_path", "clip.wav"),
        ("misc", "--input_path", "array.npy"),
    ],
)
def test_the_first_releases_goldens_are_known_by_their_inputs(run, suite, flag, inputs):
    shutil.copytree(STORED / "goldens", "goldens")
    making = suite, "--case_list", *(path.stem for path in Path("goldens", suite).glob("*.json")), "--output_path"
    assert "holds goldens of other inputs" in run(*making, "goldens", suite="goldens").err
    assert run(*making, "goldens", flag, STORED / "inputs" / inputs, suite="goldens").status == 0


@pytest.mark.parametrize("output", [(), ("--output_path", "out"), ("--output_path", ".")])
def test_earlier_outputs_are_not_inputs(run, command, output):
    shutil.copytree(THREE, ".", dirs_exist_ok=True)
    shutil.copytree(STORED / "history", "history")
    run(*AUDIO, "--case_list", "spectrogram", "--output_path", "sounds", suite="audio")
    for _ in range(2):
        done = command("image", *ONE, "--input_path1", ".", *output)
        assert done.status == 0 and "3 files in batches" in done.text and "written by augsuite" in done.text


@pytest.mark.parametrize(
    ("suite", "arguments", "sample"),
    [
        ("image", (*ONE, "--qa_mode", 1, "--input_path1"), "pictures/a.png"),
        ("voxel", ("--case_list", "add_scalar", "--layouts", "PLN1", "--jobs", 0, "--data_path"), "volume.nii"),
        ("audio", (*AUDIO, "--input_path"), "clip.wav"),
        ("misc", ("--case_list", "log", "--jobs", 0, "--input_path"), "array.npy"),
        ("decode", ("-t", 2, "-j", 1, "-i"), "pictures/a.png"),
    ],
)
def test_files_that_are_passed_over_are_counted_and_named(run, suite, arguments, sample):
    for name in (".hidden", *(f"{n:02}.xyz" for n in range(12))):
        write(f"in/{name}")
    shutil.copy(STORED / "inputs" / sample, "in")
    done = run(*arguments, "in", suite=suite)
    said = done.results["run"]["passed_over"]
    assert done.status == 0 and said.startswith("1 hidden (in/.hidden); 12 ending in .xyz")
    assert said.endswith("(in/00.xyz, in/01.xyz, in/02.xyz, ...)") and said in done.err
    texts = [done.folder / "report.html", done.folder / "junit.xml", *done.folder.glob("*.txt")]
    assert all(said in path.read_text("utf-8") for path in texts)
