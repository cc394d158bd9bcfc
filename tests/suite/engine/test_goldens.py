"""Goldens are what the references give, and a bad one is never a pass."""

import gc
import hashlib
import json
import shutil

import numpy as np
import pytest
from PIL import Image

import augsuite
from augsuite import bundled, domains
from augsuite.errors import GoldenError
from augsuite.plan.jobs import Variant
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


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


def rewrite(change):
    """Changes every array, and the checksum to suit, so that only the content can tell."""

    def harm(path):
        with np.load(path) as stored:
            arrays = {key: change(stored[key]) for key in stored.files}
        np.savez(path, **arrays)
        edit_manifest(path, lambda m: m.update(sha256=hashlib.sha256(path.read_bytes()).hexdigest()))

    return harm


def each_entry(**changes):
    return lambda path: edit_manifest(path, lambda m: [entry.update(changes) for entry in m["entries"].values()])


def no_archive(path):
    path.write_bytes(b"PK\x03\x04")
    edit_manifest(path, lambda m: m.update(sha256=hashlib.sha256(path.read_bytes()).hexdigest()))


HARMS = [
    (lambda path: path.unlink(), "is missing"),
    (lambda path: path.with_suffix(".json").unlink(), "is missing"),
    (lambda path: path.write_bytes(path.read_bytes()[:-9]), "is damaged"),
    (flip_a_bit, "is damaged"),
    (no_archive, "is damaged"),
    (rewrite(lambda values: values[:-1]), "has the shape"),
    (rewrite(lambda values: values.astype(object)), "it holds object"),
    (rewrite(lambda values: np.array(["text"])), "must be real numbers"),
    (lambda path: path.with_suffix(".json").write_text("[1"), "is damaged"),
    (lambda path: path.with_suffix(".json").write_text("[1]"), "is damaged"),
    (lambda path: path.with_suffix(".json").write_text("[" * 100_000), "is damaged"),
    (lambda path: edit_manifest(path, lambda m: m.update(format=3)), "needs a later release"),
    (lambda path: edit_manifest(path, lambda m: m["entries"].clear()), "is missing"),
    (lambda path: edit_manifest(path, lambda m: m["entries"].update({"old-0": {}})), "no longer has the variant 'old'"),
    (each_entry(setting=1), "is damaged"),
    (each_entry(conventions={"border": "none"}), "is damaged"),
    (each_entry(inputs=["0"]), "other inputs"),
    (each_entry(params={"other": 1}), "other params"),
]


@pytest.mark.parametrize(
    ("suite", "case", "narrowing"),
    [
        ("image", "brightness", ("--layouts", "PKD3", "--bit_depths", "U8")),
        ("audio", "pre_emphasis_filter", ()),
        ("voxel", "add_scalar", ("--layouts", "PLN1")),
        ("misc", "log", ("--num_dims", 2, "--bit_depths", "F32")),
    ],
)
def test_a_bad_golden_fails_its_rows_and_says_how_to_mend_it(outcomes, tmp_path, request, suite, case, narrowing):
    # One harm takes the parser to the recursion limit, where the finalizers of other tests' garbage could not run.
    gc.disable()
    request.addfinalizer(gc.enable)
    (tmp_path / suite).mkdir()
    for harm, said in HARMS:
        for path in bundled.GOLDENS.glob(f"{suite}/{case}.*"):
            shutil.copy(path, tmp_path / suite)
        harm(tmp_path / suite / f"{case}.npz")
        found = outcomes("--qa_mode", 1, "--case_list", case, *narrowing, "--reference_path", tmp_path, suite=suite)
        assert {outcome.status for outcome in found} == {Status.FAILED}, said
        assert said in found[0].reason and f"`augsuite goldens {suite} --case_list {case}`" in found[0].reason


def test_one_stale_entry_is_enough(outcomes, kernel, goldens):
    edit_manifest(goldens / "image/brightness.npz", lambda m: m["entries"]["rgb-1"]["params"].update(beta=1))
    (outcome,) = outcomes(*QA, "--impl", kernel(), "--reference_path", goldens)
    assert outcome.status is Status.FAILED and "2_img47x61.jpg in" in outcome.reason


@pytest.mark.parametrize(
    ("suite", "case", "variant", "shape", "file", "size"),
    [
        ("image", 0, ("", "PKD3", "PKD3", "U8", "U8"), (5, 5, 3), "REFERENCE_OUTPUT/{0}/{0}_u8_Tensor.bin", 273600),
        (
            "voxel",
            "add_scalar",
            ("", "PLN1", "PLN1", "F32", "F32"),
            (1, 2, 2, 2),
            "REFERENCE_OUTPUT_VOXEL/{0}/{0}_nifti_output.bin",
            4377600,
        ),
        ("misc", "log", ("2d", "", "", "F32", "F32"), (100, 100), "REFERENCE_OUTPUTS_MISC/{0}/{1}_output.bin", 120000),
    ],
)
def test_a_golden_of_rpps_must_have_its_exact_size(tmp_path, suite, case, variant, shape, file, size):
    domain = domains.load(suite)
    case = next(each for each in domain.cases if case in (each.name, each.number))
    path = tmp_path / file.format(case.name, case.subvariant(variant[0]).read_mode)
    path.parent.mkdir(parents=True)
    arguments = tmp_path, case, Variant(case.number, *variant), 0, shape
    path.write_bytes(bytes(size))
    assert domain.read_rpp_golden(*arguments).shape == shape
    for wrong in (0, size - 4, size * 3 // 4, size + 4, size * 2):
        path.write_bytes(bytes(wrong))
        with pytest.raises(GoldenError, match=f"is damaged: it has {wrong} bytes, not {size}"):
            domain.read_rpp_golden(*arguments)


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
