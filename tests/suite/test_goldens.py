"""Goldens are what the references give, and a bad one is never a pass."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import augsuite
from augsuite import bundled
from augsuite.results import Status

QA = ("--qa_mode", 1, "--case_list", 0, "--layouts", "PKD3", "--bit_depths", "U8")


@pytest.fixture
def goldens(tmp_path):
    return shutil.copytree(bundled.GOLDENS, tmp_path / "goldens")


def test_the_bundled_goldens_are_up_to_date(tmp_path):
    assert augsuite.main(["goldens", "--output_path", str(tmp_path)]) == 0
    made = sorted(path.relative_to(tmp_path) for path in tmp_path.glob("image/*"))
    assert made == sorted(path.relative_to(bundled.GOLDENS) for path in bundled.GOLDENS.glob("image/*"))
    for name in made:
        paths = tmp_path / name, bundled.GOLDENS / name
        if name.suffix == ".json":
            fresh, stored = (json.loads(path.read_text())["entries"] for path in paths)
            assert fresh == stored
            continue
        with np.load(paths[0]) as fresh, np.load(paths[1]) as stored:
            assert fresh.files == stored.files
            for key in fresh.files:
                assert_same_but_for_exact_halves(fresh[key], stored[key], differenced="." not in key)


def assert_same_but_for_exact_halves(fresh, stored, differenced):
    """Another build of NumPy may round x.5 the other way."""
    if fresh.dtype != np.uint8:
        np.testing.assert_allclose(fresh, stored, rtol=1e-12)
        return
    if differenced:
        fresh, stored = (np.cumsum(values, axis=0, dtype=np.uint8) for values in (fresh, stored))
    error = np.abs(fresh.astype(int) - stored)
    assert error.max() <= 1 and error.mean() < 0.02


def edit_manifest(path, change):
    manifest = json.loads(path.with_suffix(".json").read_text())
    change(manifest)
    path.with_suffix(".json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.with_suffix(".json").unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "is damaged"),
        (lambda path: path.with_suffix(".json").write_text("[1"), "is damaged"),
        (lambda path: path.with_suffix(".json").write_text("[1]"), "is damaged"),
        (lambda path: edit_manifest(path, lambda m: m.update(format=2)), "has format 2"),
        (lambda path: edit_manifest(path, lambda m: m["entries"].pop("rgb-1")), "2_img47x61.jpg in"),
        (lambda path: edit_manifest(path, lambda m: m["entries"]["rgb-1"].update(inputs=["0"])), "other inputs"),
        (lambda path: edit_manifest(path, lambda m: m["entries"]["rgb-1"]["params"].update(beta=1)), "other params"),
    ],
)
def test_a_bad_golden_fails_its_rows(outcomes, kernel, goldens, harm, said):
    harm(goldens / "image/brightness.npz")
    (outcome,) = outcomes(*QA, "--impl", kernel(), "--reference_path", goldens)
    assert outcome.status is Status.FAILED
    assert said in outcome.reason and "brightness" in outcome.reason


@pytest.mark.parametrize("batch_size", [1, 2, 5])
def test_goldens_hold_at_any_batch_size(outcomes, kernel, batch_size):
    found = outcomes(*QA, "--impl", kernel(), "--batch_size", batch_size)
    assert {(outcome.status, outcome.oracle) for outcome in found} == {(Status.PASSED, "golden")}


@pytest.mark.parametrize(("batch_size", "oracles"), [(3, ["golden"]), (2, ["golden", "reference"])])
def test_a_golden_for_another_place_in_the_batch_gives_way(outcomes, batch_size, oracles):
    found = outcomes(*QA, "--case_list", "random_erase", "--batch_size", batch_size)
    assert [(outcome.status, outcome.oracle) for outcome in found] == [(Status.PASSED, name) for name in oracles]


def test_goldens_for_a_users_own_pictures(outcomes, kernel, tmp_path):
    pictures, goldens = tmp_path / "pictures", tmp_path / "goldens"
    pictures.mkdir()
    Image.fromarray(np.random.default_rng(1).integers(0, 256, (5, 7, 3), np.uint8)).save(pictures / "a.png")
    making = ["goldens", "--case_list", "0", "--input_path1", str(pictures)]
    assert augsuite.main(making) == 2  # it would replace the bundled ones
    assert augsuite.main([*making, "--output_path", str(goldens)]) == 0

    checking = (*QA, "--impl", kernel(), "--input_path1", pictures)
    found = outcomes(*checking) + outcomes(*checking, "--reference_path", goldens)
    assert [(o.status, o.oracle) for o in found] == [(Status.PASSED, "reference"), (Status.PASSED, "golden")]


def test_rpps_goldens_serve_where_it_has_them(outcomes, kernel, rpp_data):
    arguments = ("--qa_mode", 1, "--case_list", 0, "--layouts", "PLN1", "--reference_path", rpp_data)
    found = outcomes(*arguments, "--impl", kernel())
    assert {outcome.status for outcome in found} == {Status.PASSED}
    assert [outcome.oracle for outcome in found] == ["rpp", "reference", "rpp"] + ["reference"] * 4
    assert found[1].reason == "RPP has no golden for this variant"
    assert outcomes(*arguments, "--impl", kernel("beta = 47", name="wrong.py"))[0].status is Status.FAILED


def test_a_row_names_the_known_fault_of_rpps_golden(outcomes, rpp_data):
    (outcome,) = outcomes(*QA, "--case_list", "gaussian_filter", "--variants", "Size9", "--reference_path", rpp_data)
    assert (outcome.status, outcome.oracle) == (Status.PASSED, "rpp")
    assert outcome.reason.startswith("RPP's golden holds a known fault: ")
