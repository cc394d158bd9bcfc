"""What was asked for and not checked is no success."""

from pathlib import Path

import pytest

FORMAT = ("--layouts", "PKD3", "--bit_depths", "U8", "--jobs", 0)
QA = ("--qa_mode", 1, *FORMAT)


@pytest.fixture(autouse=True)
def no_repeats(monkeypatch):
    monkeypatch.setattr("augsuite.nightly.run_night._PATIENCE_S", 0)


def test_a_named_case_with_no_checked_row_is_exit_2(run, kernel):
    done = run(*QA, "--impl", kernel(), "--case_list", "brightness", "flip")
    assert done.status == 2 and "--case_list asks for flip, and no row of it was checked" in done.err
    assert "asks for flip" in (done.folder / "junit.xml").read_text()
    assert "asks for flip" in (done.folder / "report.html").read_text()


def test_so_is_one_that_the_other_flags_leave_no_variant_of(run):
    done = run(*QA, "--layouts", "PLN1", "--case_list", "brightness", "hue")
    assert done.status == 2 and "asks for hue" in done.err


def test_a_baseline_that_does_none_of_the_work_is_exit_2(run, kernel):
    done = run(*QA, "--test_type", 1, "--num_runs", 1, "--case_list", "flip", "--baseline", kernel())
    assert done.status == 2 and "mine.py did the work of no row" in done.err


@pytest.mark.parametrize("flags", [("resize", "--variants", "bilinear", "bicubik"), ("flip", "--variants", "bicubik")])
def test_a_word_of_variants_that_matches_nothing_is_refused(run, flags):
    done = run(*QA, "--case_list", *flags)
    assert (done.status, done.folder) == (2, None) and "--variants bicubik matches no sub-variant" in done.err


def test_a_misspelt_function_is_named_and_missing_ones_take_one_line(run, kernel):
    path = Path(kernel())
    path.write_text(path.read_text() + "\ndef image_gausian_filter(src): ...\n")
    done = run(*QA, "--impl", path)
    assert done.status == 0 and "matches no case; the nearest is image_gaussian_filter" in done.err
    assert done.out.count("has no") == 1 and len(done.out.splitlines()) < 30


def test_a_row_that_stops_running_fails_each_night_until_it_is_accepted(command, kernel, tmp_path):
    night = ("nightly", "--history", tmp_path / "nights", "--suites", "image", "--case_list", 0, "--num_runs", 1)
    night += (*FORMAT, "--layouts", "PKD3", "PLN1", "--impl", kernel())
    statuses = [command(*night).status]
    kernel("if src.layout == 'PLN1': raise NotImplementedError('gone')")
    nights = [command(*night, *more) for more in ((), (), ("--accept",), ())]
    assert statuses + [each.status for each in nights] == [0, 1, 1, 0, 0]
    assert "now skipped" in nights[1].text


def test_a_night_asks_for_each_named_case_in_some_suite(command, kernel, tmp_path):
    night = ("nightly", "--history", tmp_path / "nights", "--suites", "image", "misc", "--num_runs", 1, "--jobs", 0)
    night += ("--bit_depths", "U8", "--num_dims", 2, "--impl", kernel(), "--case_list", 0)
    assert command(*night).status == 0
    done = command(*night, "flip")
    assert done.status == 2 and "asks for flip" in done.text
