"""A kernel may decline some samples. It is judged on the others, wherever they lie in the folder."""

import itertools

import numpy as np
import pytest
from PIL import Image

ONE = ("--qa_mode", 1, "--case_list", "brightness", "--layouts", "PKD3", "--bit_depths", "U8", "--jobs", 0)
MINIMUM_WIDTH = "if min(x.shape[1] for x in src) < 16: raise NotImplementedError('under 16 columns')"
TAIL_BUG = "for y in out: y[:, y.shape[1] // 16 * 16 :] = 0"


def pictures(folder, widths):
    folder.mkdir()
    for place, width in enumerate(widths):
        values = np.random.default_rng(width).integers(0, 256, (20, width, 3), np.uint8)
        Image.fromarray(values).save(folder / f"{place}_{width}.png")
    return folder


@pytest.mark.parametrize("batch_size", [1, 2, 3])
@pytest.mark.parametrize("widths", list(itertools.permutations([8, 32, 37])))
def test_a_decline_hides_no_failure_in_any_order(run, kernel, tmp_path, widths, batch_size):
    folder = pictures(tmp_path / "in", widths)
    done = run(*ONE, "--impl", kernel(MINIMUM_WIDTH, TAIL_BUG), "--input_path1", folder, "--batch_size", batch_size)
    (row,) = done.rows
    assert (done.status, row["status"], row["declined"]) == (1, "FAILED", 1)
    assert "_37.png" in row["reason"]


@pytest.mark.parametrize("mode", [(), ("--test_type", 1, "--qa_mode", 0, "--num_runs", 1)])
@pytest.mark.parametrize("batch_size", [1, 3])
def test_a_right_kernel_passes_and_the_declined_are_counted(run, kernel, tmp_path, batch_size, mode):
    folder = pictures(tmp_path / "in", [8, 32, 9, 37])
    done = run(*ONE, "--impl", kernel(MINIMUM_WIDTH), "--input_path1", folder, "--batch_size", batch_size, *mode)
    (row,) = done.rows
    assert (done.status, row["status"], row["declined"], "median_ms" in row) == (0, "PASSED", 2, bool(mode))
    assert "2 declined: 0_8.png (under 16 columns), 2_9.png (under 16 columns)" in done.out


def test_a_kernel_for_samples_of_one_size_is_checked_on_each_alone(run, kernel, tmp_path):
    alike = "if len({x.shape for x in src}) > 1: raise NotImplementedError('one size only')"
    flags = (*ONE, "--input_path1", pictures(tmp_path / "in", [32, 37]))
    assert run(*flags, "--impl", kernel(alike), "--output_path", "right").status == 0
    assert run(*flags, "--impl", kernel(alike, TAIL_BUG, "wrong.py"), "--output_path", "wrong").status == 1


def test_a_kernel_without_rois_passes_a_sweep(run, kernel):
    done = run(*ONE, "--impl", kernel("if roi: raise NotImplementedError('whole pictures only')"), "--sweep", 20)
    assert (done.status, done.rows[0]["status"], done.rows[0]["declined"]) == (0, "PASSED", 10)


def test_a_sweep_finds_a_fault_beside_a_trial_that_is_declined(run, kernel, tmp_path):
    flags = ("--input_path1", pictures(tmp_path / "in", [32]), "--sweep", 5)
    done = run(*ONE, "--impl", kernel(MINIMUM_WIDTH, TAIL_BUG), *flags)
    assert done.status == 1 and "trial" in done.rows[0]["reason"]


def test_a_row_whose_samples_are_all_declined_is_skipped(run, kernel):
    done = run(*ONE, "--impl", kernel("raise NotImplementedError('not yet')"))
    assert (done.status, done.rows[0]["status"], done.rows[0]["reason"]) == (2, "SKIPPED", "not yet")
