"""The references against facts that owe nothing to them: worked examples, other libraries and RPP's goldens."""

import dataclasses
import itertools
import subprocess
import sys

import numpy as np
import pytest

from augsuite import bundled, domains
from augsuite.engine.check import compare_values
from augsuite.engine.expected.oracles import Oracles
from augsuite.references import hq_resize
from augsuite.references.image import color, resampling, tone_and_arithmetic, warps

IMAGES = domains.load("image")
PICTURE = np.random.default_rng(0).integers(0, 256, (9, 13, 3)).astype(np.float64)


def test_the_case_tables_and_their_references_import_no_kernels():
    code = "import sys, augsuite.cases.image; sys.exit('augprim' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=bundled.ROOT / "utilities").returncode == 0


def test_numbers_and_names_are_unique():
    assert len({case.number for case in IMAGES.cases}) == len({case.name for case in IMAGES.cases}) == len(IMAGES.cases)


def test_color_twist():
    neutral = {"brightness": 1, "contrast": 0, "hue": 0, "saturation": 1}
    np.testing.assert_allclose(color.color_twist(PICTURE, **neutral).values, PICTURE, atol=1e-9)
    turned = color.color_twist(np.array([[[200.0, 50, 50], [7, 7, 7]]]), **neutral | {"hue": 60})
    np.testing.assert_allclose(turned.values, [[[200, 200, 50], [7, 7, 7]]])


def test_phase():
    angles = tone_and_arithmetic.phase(np.array([[0.0, 9, 9, -0.0]]), np.array([[0.0, 9, 0, -9]]))
    np.testing.assert_allclose(angles.values, [[0, 127.5, 255, 510]])
    assert angles.ties.options[0, -1] == pytest.approx(-510)


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic", "lanczos", "triangular"])
def test_resizing_by_one_changes_nothing(interpolation):
    answer = resampling.resize(PICTURE, size=(9, 13), interpolation=interpolation)
    np.testing.assert_allclose(answer.values, PICTURE, atol=1e-9)


def test_halving_by_nearest_is_a_tie_everywhere():
    answer = resampling.resize(np.arange(4.0).reshape(2, 2, 1), size=(1, 1), interpolation="nearest")
    assert (answer.values.item(), sorted(answer.ties.options.ravel())) == (3, [0, 1, 2])


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_a_quarter_turn_is_anticlockwise_and_exact(interpolation):
    answer = warps.rotate(PICTURE[:, :9], angle=90, interpolation=interpolation)
    np.testing.assert_array_equal(answer.values, np.rot90(PICTURE[:, :9]))
    assert answer.ties is None


def test_a_turn_by_30_degrees_has_ties_on_its_axes():
    answer = warps.rotate(PICTURE, angle=30, interpolation="nearest")
    rows, columns, _ = np.unravel_index(answer.ties.at, PICTURE.shape)
    assert len(rows) and ((rows == 4) | (columns == 6)).all()


def test_footprints():
    assert resampling.resize_footprint((40, 40, 3), size=(10, 10), interpolation="nearest") == 1 / 16
    assert resampling.resize_footprint((40, 40, 3), size=(10, 10), interpolation="bilinear") == 1 / 4
    assert resampling.resize_footprint((40, 40, 3), size=(10, 10), interpolation="lanczos") == 1
    assert hq_resize.footprint((40, 40), size=(10, 10), antialias=False) == 1 / 4
    assert hq_resize.footprint((8, 40, 40), size=(2, 10, 10), interpolation="nearest") == 1 / 64
    assert warps.rotate_footprint((400, 400, 3), angle=45) == pytest.approx(2 * (2**0.5 - 1), abs=0.01)


@pytest.mark.parametrize("case", [case for case in IMAGES.cases if case.reference], ids=lambda case: case.name)
def test_references_match_rpps_goldens(rpp_data, make_plan, tmp_path, case):
    selection = ("--case_list", case.name, "--layouts", "PKD3", "PLN1", "--bit_depths", "U8", "F32")
    plan = make_plan("--qa_mode", 1, "--reference_path", rpp_data, *selection)
    theirs = Oracles(IMAGES, plan.settings)
    ours = Oracles(IMAGES, dataclasses.replace(plan.settings, oracle="reference"))
    compared = 0
    for job in itertools.chain.from_iterable(plan.groups(tmp_path)):
        batch_inputs = theirs.batch_inputs(case, job)
        if (goldens := theirs.expect(case, job.variant, batch_inputs, True)).oracle != "rpp":
            continue
        depth = job.variant.output_depth
        limit = goldens.tolerance.limits[depth] if case.formats.reduces else {"U8": 1, "F32": 1e-6}[depth]
        for answer, golden in zip(
            ours.expect(case, job.variant, batch_inputs, True).answers, goldens.answers, strict=True
        ):
            assert compare_values.errors(golden.values, answer).max() <= limit
            compared += 1
    if not compared:
        assert not (rpp_data / "REFERENCE_OUTPUT" / case.name).exists() and not case.rpp.constants
        pytest.skip("RPP has no golden for this case")
