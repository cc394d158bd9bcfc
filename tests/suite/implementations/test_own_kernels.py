"""`per_sample`, and a user's kernel without a worker."""

import os

import numpy as np

import augprim as ap
import augsuite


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
