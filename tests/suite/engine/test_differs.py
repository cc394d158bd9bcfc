"""What a mark of other maths excuses, and what it does not."""

from pathlib import Path

import numpy as np
import pytest

from augsuite.engine.check.compare_values import wrong_region
from augsuite.results import Status

ONE = ("--qa_mode", 1, "--case_list", "brightness", "--layouts", "PKD3", "--bit_depths", "U8")
MARK = "\nimport augsuite\nimage_brightness = augsuite.differs('it truncates')(image_brightness)\n"
BEFORE = "fill = out.tensors[-1].copy()"


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("last -= last > 0; last -= last > 0", Status.SKIPPED, "other maths"),
        ("last[:2] = 0", Status.SKIPPED, "other maths"),
        ("last[: len(last) * 2 // 5] = 0", Status.FAILED, "is wrong all around row 4"),
        ("last[:12] = fill[:12]", Status.FAILED, "is wrong all around row 4"),
        ("last[20:26, 20:26] = 0", Status.FAILED, "is wrong all around row 20, column 20"),
        ("last[:, 30] = 0", Status.FAILED, "column 28"),
        ("last[..., 1] = 0", Status.FAILED, "is wrong all around"),
        ("last[np.random.default_rng(0).random(last.shape) < 0.2] = 0", Status.FAILED, "is wrong all around"),
        ("last[:, -1] = fill[:, -1]", Status.FAILED, "values of sample 2"),
        ("last[25, 25, 0] = fill[25, 25, 0]", Status.FAILED, "1 values of sample 2"),
    ],
)
def test_a_mark_excuses_small_errors_and_the_edge_only(outcomes, kernel, fault, status, words):
    path = Path(kernel(BEFORE, fault))
    path.write_text(path.read_text() + MARK)
    (outcome,) = outcomes(*ONE, "--impl", path)
    assert outcome.status is status and words in outcome.reason, outcome.reason


def test_a_marked_random_op_must_still_have_its_distribution(outcomes, tmp_path):
    (tmp_path / "noise.py").write_text(
        "import itertools, augprim as ap, augsuite\n"
        "seeds = itertools.count()\n"
        "@augsuite.differs('its own generator')\n"
        "def image_noise(src, *, seed, out, **keywords):\n"
        "    for sample in ap.image.noise(src, seed=next(seeds), out=out, **keywords):\n"
        "        sample[:20] = 0\n"
    )
    (outcome,) = outcomes(*ONE, "--case_list", "noise", "--variants", "gauss", "--impl", tmp_path / "noise.py")
    assert outcome.status is Status.FAILED and "does not explain" in outcome.reason


def test_an_op_that_moves_pixels_may_be_one_off_but_not_black():
    picture = np.zeros((40, 40, 1), np.uint8) + 100
    picture[:, 20:] = 250
    axes, shifted, holed = ("row", "column", "channel"), np.roll(picture, 1, axis=1), picture.copy()
    holed[12:20, 12:20] = 0
    assert not wrong_region(shifted, picture, axes, 4, moves=True)
    assert wrong_region(shifted, picture, axes, 4, moves=False) == "row 4, column 20"
    assert wrong_region(holed, picture, axes, 4, moves=True) == "row 12, column 12"
