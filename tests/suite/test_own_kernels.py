"""`per_sample`, and the examples of the page on testing one's own kernels, run as they are printed."""

import os
import re
import shlex
from pathlib import Path

import numpy as np

import augprim as ap
import augsuite

PAGE = (Path(__file__).parents[2] / "docs" / "own-kernels.md").read_text()
FILES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))
CHECK, SWEEP, _ = (shlex.split(line) for line in re.findall(r"^python runTests.py (.*)", PAGE, re.MULTILINE))


def statuses(done):
    return {(row["input_depth"], row["output_depth"], row["status"]) for row in done.rows if row["status"] != "SKIPPED"}


def test_the_page_s_kernel_fails_for_its_bias_and_passes_once_it_rounds(run):
    Path("mine.py").write_text(FILES["mine.py"])
    done = run(*CHECK)
    assert (done.status, statuses(done)) == (1, {("U8", "U8", "FAILED")})
    assert all(row["max_error"] == 1 and "bias" in row["reason"] for row in done.rows if row["status"] == "FAILED")

    Path("mine.py").write_text(re.sub(r"(np\.clip\(.*255\))", r"np.rint(\1)", FILES["mine.py"]))
    done = run(*SWEEP)
    assert (done.status, statuses(done)) == (0, {("U8", "U8", "PASSED")})
    assert sum(row["status"] == "PASSED" for row in done.rows) == 5


def test_the_page_s_batched_kernel_passes(run):
    Path("batched.py").write_text(FILES["batched.py"])
    done = run("--qa_mode", 1, "--case_list", "bitwise_not", "--impl", "batched.py")
    assert (done.status, statuses(done)) == (0, {("U8", "U8", "PASSED")})


def test_per_sample_serves_two_inputs_vectors_and_changes_of_depth(outcomes, tmp_path):
    (tmp_path / "more.py").write_text(
        """
import numpy as np
from augsuite import per_sample

@per_sample
def image_blend(image, other, *, alpha):
    return alpha * image.astype(float) + (1 - alpha) * other.astype(float)

@per_sample
def image_channel_permute(image, *, permutation, dtype):
    moved = image[..., list(permutation)]
    if dtype == image.dtype:
        return moved
    return moved / 255 if dtype.kind == "f" else moved.astype(int) - 128
"""
    )
    arguments = ("--qa_mode", 1, "--impl", tmp_path / "more.py", "--case_list")
    assert {outcome.status for outcome in outcomes(*arguments, "channel_permute")} == {"PASSED"}
    assert {outcome.status for outcome in outcomes(*arguments, "blend", "--bit_depths", "F32")} == {"PASSED"}


def test_without_workers_the_kernel_runs_in_this_process(run, kernel):
    mine = kernel(before=f"assert os.getpid() == {os.getpid()}")
    arguments = ("--qa_mode", 1, "--case_list", 0, "--layouts", "PLN1", "--bit_depths", "U8", "--impl", mine)
    assert [run(*arguments, "--jobs", jobs).rows[0]["status"] for jobs in (0, 1)] == ["PASSED", "CRASHED"]


def test_a_function_that_takes_the_roi_gets_the_whole_sample():
    seen = []

    @augsuite.per_sample
    def image_hq_resize(image, *, roi=None):
        seen.append((image.shape, roi))
        return image

    pictures = ap.batch(np.zeros((1, 4, 6, 3), np.uint8), "PKD3")
    image_hq_resize(pictures, out=pictures, roi=(5.5, 0, -3, 4))
    assert seen == [((4, 6, 3), (5.5, 0, -3, 4))]
