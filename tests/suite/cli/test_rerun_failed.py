"""--rerun_failed runs the failures of a run again, as that run had them."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from augsuite import bundled, domains
from augsuite.cli import flags
from augsuite.plan import rerun

HERE = ("--jobs", 0)
ROWS = ("--qa_mode", 1, "--case_list", "brightness", "flip", "--layouts", "PKD3", "--bit_depths", "U8", "I8", *HERE)
IN_I8 = "if src.dtype == np.int8: last ^= 64"


def statuses(done):
    return [(row["input_depth"], row["status"]) for row in done.rows]


def test_only_the_failures_run_and_with_that_runs_flags(run, kernel, monkeypatch):
    shutil.copytree(bundled.ROOT / "TEST_IMAGES" / "three_images_mixed_src2", "photos")
    kernel(after="if src.dtype == np.int8 and alpha == 0.25: last ^= 64")
    first = run(*ROWS, "--impl", "../mine.py", "--input_path1", "photos", "--param", "alpha=0.25", "--case_list", 0)
    assert statuses(first) == [("U8", "PASSED"), ("I8", "FAILED"), ("U8", "PASSED")]
    monkeypatch.chdir(first.folder)
    again = run("--rerun_failed", "results.json", *HERE)
    assert (again.status, statuses(again), again.err) == (1, [("I8", "FAILED")], "")
    assert Path(again.results["run"]["inputs"]).name == "photos"
    kernel()
    mended = run("--rerun_failed", again.folder, *HERE)
    assert (mended.status, statuses(mended)) == (0, [("I8", "PASSED")])
    nothing = run("--rerun_failed", mended.folder, *HERE)
    assert nothing.status == 2 and "no row failed or crashed" in nothing.err


def test_it_can_write_where_that_run_did(run, kernel):
    run(*ROWS, "--impl", kernel(after=IN_I8), "--output_path", "out")
    assert run("--rerun_failed", "out", "--output_path", "out", *HERE).status == 1
    assert len(json.loads(Path("out/results.json").read_text())["rows"]) == 1


def test_what_could_hide_a_failure_is_named(run, kernel):
    first = run(*ROWS, "--impl", kernel(after="last ^= 64"), "--sweep", 6)
    again = run("--rerun_failed", first.folder, "--impl", "augprim", "--sweep", 5, "--bit_depths", "U8", *HERE)
    assert again.status == 0
    for words in (
        "mine.py and this one has no --impl",
        "--sweep 6 and this one has --sweep 5",
        "leave out brightness_i8",
    ):
        assert words in again.err and words in (again.folder / "report.html").read_text()
    assert run("--rerun_failed", first.folder, "--sweep", 7, *HERE).err == ""
    assert "select none of the 3 rows" in run("--rerun_failed", first.folder, "--case_list", "flip").err


def test_another_suites_run_and_no_run_are_refused(run, kernel):
    first = run(*ROWS, "--impl", kernel(after=IN_I8))
    other = run("--rerun_failed", first.folder, suite="audio")
    assert other.status == 2 and "a run of the image suite" in other.err
    assert "cannot be read" in run("--rerun_failed", "nowhere").err


def test_a_run_of_an_earlier_release_serves_as_far_as_it_tells(run, kernel):
    first = run(*ROWS, "--impl", kernel(after=IN_I8), "--roi", 1, 1, 5, 5, "--size", 9, 9)
    del first.results["run"]["flags"], first.rows[1]["call"]
    Path("old.json").write_text(json.dumps(first.results))
    again = run("--rerun_failed", "old.json", *HERE)
    assert statuses(again) == [("I8", "FAILED")]
    assert "had 1 file of generated/9x9" in again.err and "had the parameters roi=" in again.err


@pytest.mark.parametrize(
    ("suite", "words"),
    [
        ("image", "--test_type 1 --qa_mode 1 --baseline opencv /a.py --cold --num_runs 7 --single_image 1 --seed -3"),
        ("image", "--qa_mode 1 --exhaustive --sweep 4 --size 3 4 --roi 0 0 1 1 --decoder_type 1 --timeout 2.5"),
        ("image", "--convention opencv cubic_a=-0.75 antialias=false --within 0.5 --param size=5,6 border=reflect"),
        ("voxel", "--quick --data_path /a --header_path /b --layouts PLN1 --threads 3 --backend gpu --rpp_lib /c"),
        ("audio", "--input_path /a --reference_path /b --skip_bad_files --batch_size 2 --variants down"),
        ("misc", "--num_dims_list 2 5 --broadcast 0 3 --toggle 1"),
    ],
)
def test_the_stored_flags_give_the_same_options(suite, words):
    parser = flags.runner_parser(domains.load(suite), "test")
    options = flags.to_options(suite, parser.parse_args([*words.split(), "--jobs", "3"]))
    assert flags.to_options(suite, parser.parse_args(rerun.flags_of(options))) == dataclasses.replace(
        options, jobs=None
    )
