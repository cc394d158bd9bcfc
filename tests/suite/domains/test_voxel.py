import functools
import json

import nibabel
import numpy as np
import pytest
from PIL import Image

import augprim as ap
import augsuite
from augsuite import backends, bundled
from augsuite.engine.check import random_checks
from augsuite.engine.inputs import guarded_buffers
from augsuite.references import Evidence, voxel
from augsuite.samples import phantoms

OBLIQUE = np.array([[0, -1.2, 0, 30], [1.6, 0, -1.8, -7], [1.2, 0, 2.4, 11], [0, 0, 0, 1]])
VOXELS = np.random.default_rng(0).permutation(12 * 10 * 8).reshape(12, 10, 8).astype(np.int16)
ONE_VARIANT = ("--layouts", "PLN1", "--bit_depths", "F32")


@pytest.fixture
def outcomes(outcomes):
    return functools.partial(outcomes, suite="voxel")


@pytest.fixture
def run(run):
    return functools.partial(run, suite="voxel")


@pytest.fixture
def scan(tmp_path):
    def write(name, voxels=VOXELS):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(voxels, OBLIQUE), path)
        return path

    return write


def test_qa_passes_with_no_other_flag(run):
    done = run("--qa_mode", 1, "--jobs", 0)
    assert done.status == 0
    assert {row["status"] for row in done.rows} == {"PASSED"}
    assert done.folder.name.startswith("QA_RESULTS_HOST_VOXEL_")
    assert "flip_voxel_Tensor_PKD3: PASSED" in (done.folder / "QA_results.txt").read_text().splitlines()


@pytest.mark.parametrize("flags", [("--sweep", 10), ("--sweep", 10, "--impl", "numpy", "--case_end", 5)])
def test_sweeps_pass(outcomes, flags):
    assert [o.reason for o in outcomes("--qa_mode", 1, *flags) if o.status != "PASSED"] == []


@pytest.mark.gpu
@pytest.mark.parametrize("flags", [(), ("--impl", "cupy", "--case_end", 5)])
def test_qa_passes_on_a_gpu(run, flags):
    done = run("--qa_mode", 1, "--backend", "gpu", "--sweep", 5, *flags)
    assert [row["reason"] for row in done.rows if row["status"] != "PASSED"] == []


def test_nan_and_infinity_in_a_scan_are_no_failure(outcomes, scan):
    voxels = VOXELS.astype(np.float32)
    voxels[4:7, 4, 3] = np.nan, np.inf, -np.inf
    assert [
        o.reason for o in outcomes("--qa_mode", 1, "--data_path", scan("a.nii", voxels)) if o.status != "PASSED"
    ] == []


def test_the_judge_knows_the_parameters_of_a_large_batch(outcomes, monkeypatch):
    monkeypatch.setattr(random_checks, "_MOST_VALUES_JUDGED", 1)
    assert {outcome.status for outcome in outcomes("--qa_mode", 1, "--case_list", 6, *ONE_VARIANT)} == {"PASSED"}


def test_a_tree_is_checked_and_the_sample_that_fails_is_named(outcomes, scan, tmp_path):
    scan("a/flair.nii.gz")
    scan("b/flair.nii.gz", np.stack([-VOXELS, VOXELS], -1))
    (kernel := tmp_path / "mine.py").write_text(
        "import augsuite\nvoxel_add_scalar = augsuite.per_sample(lambda volume, add: abs(volume) + add)"
    )
    flags = (
        "--header_path",
        tmp_path / "in",
        "--case_list",
        2,
        "--impl",
        kernel,
        "--batch_size",
        1,
    )
    results = outcomes("--qa_mode", 1, *flags, *ONE_VARIANT)[::2]  # every other one is of a box
    assert [result.status for result in results] == ["PASSED", "FAILED"]
    assert "b/flair.nii.gz" in results[1].reason
    assert Image.open(results[1].reason.rpartition("see ")[2]).width > 3 * 200


def test_bad_inputs_are_refused_by_name(run, scan, tmp_path):
    good, other = scan("good.nii"), scan("other.nii", VOXELS[:3])
    (tmp_path / "cut.nii").write_bytes(good.read_bytes()[:-9])
    (tmp_path / "none").mkdir()
    for flags, words in (
        (("--data_path", tmp_path / "cut.nii"), "cut.nii: truncated"),
        (("--data_path", tmp_path / "none"), "has no volumes"),
        (("--data_path", good, "--header_path", other), "other.nii is (1, 8, 10, 3)"),
        (("--data_path", good, "--roi", 0, 0, 5, 1, 1, 4), "good.nii (the ROI"),
    ):
        done = run("--case_list", 2, "--jobs", 0, *ONE_VARIANT, *flags)
        assert (done.status, words in done.out + done.err) == (2, True), done.err


@pytest.mark.parametrize(
    ("flags", "shape"),
    [
        (("--case_list", "slice"), (6, 5, 4)),
        (("--case_list", "slice", "--param", "anchor=-1,2,-3"), (3, 5, 3)),
        (("--case_list", "slice", "--param", "anchor=-1,2,-3", "enable_padding=True", "fill_value=-1"), (6, 5, 4)),
        (("--case_list", "add_scalar", "--param", "add=0", "--roi", 1, 2, 3, 7, 6, 5), (7, 6, 5)),
    ],
)
def test_a_saved_voxel_lies_where_it_lay_in_the_scan(outcomes, scan, tmp_path, flags, shape):
    outcomes("--data_path", scan("a.nii"), *flags, *ONE_VARIANT)
    (path,) = tmp_path.glob("PLN1/*/0_*_chn_0_nifti_output.nii")
    saved = nibabel.load(path)
    assert (saved.shape, saved.get_data_dtype()) == (shape, np.float32)
    values = saved.get_fdata()
    places = nibabel.affines.apply_affine(np.linalg.inv(OBLIQUE) @ saved.affine, np.argwhere(values >= 0))
    assert np.array_equal(VOXELS[tuple(np.rint(places).astype(int).T)], values[values >= 0])


@pytest.mark.parametrize(
    "flags",
    [
        ("--case_list", "hq_resize", "--param", "size=16,15,30"),
        ("--case_list", "hq_resize", "--param", "size=9,12,16", "--roi", 1, 2, 3, 8, 6, 4),
        ("--case_list", "warp_affine", "--param", "affine=.5,.2,0,1,-.1,.4,0,0,0,.1,.6,-.5", "size=7,9,8"),
        ("--case_list", "warp_affine", "--param", "affine=0,.5,0,1,-.5,0,0,0,0,0,.4,0", "--roi", 1, 2, 3, 8, 6, 4),
    ],
)
def test_a_resampled_result_lies_over_the_scan(outcomes, scan, tmp_path, flags):
    """Linear sampling keeps a ramp, so each voxel's value says where in the scan it came from."""
    slopes = np.array([1, 16, 256])
    outcomes("--data_path", scan("a.nii", np.float32(np.indices(VOXELS.shape).T @ slopes).T), *flags, *ONE_VARIANT)
    (path,) = tmp_path.glob(f"PLN1/*/0_{flags[1]}_chn_0_nifti_output.nii")
    saved = nibabel.load(path)
    places = nibabel.affines.apply_affine(np.linalg.inv(OBLIQUE) @ saved.affine, list(np.ndindex(saved.shape)))
    low, high = ((1, 2, 3), (8, 7, 6)) if "--roi" in flags else (0, np.subtract(VOXELS.shape, 1))
    inside = ((low <= places) & (places <= high)).all(axis=1)
    assert inside.mean() > 0.5
    assert np.allclose(saved.get_fdata().ravel()[inside], places[inside] @ slopes, atol=0.01)
    assert np.allclose(saved.header.get_zooms(), nibabel.affines.voxel_sizes(saved.affine))


def test_unit_mode_saves_each_plane_and_a_gif_in_each_depth(outcomes, scan, tmp_path):
    outcomes("--data_path", scan("a.nii"), "--case_list", 4, "--layouts", "PLN1")
    folder = tmp_path / "PLN1" / "rpp_host_pln1_miscellaneous"
    assert len(list(folder.iterdir())) == 2 * (8 + 2)
    assert Image.open(folder / "flip_voxel_u8_nifti_0_zPlane_chn_0_7.jpg").size == (12, 10)
    saved = nibabel.load(folder / "0_flip_voxel_chn_0_nifti_output.nii")
    assert np.array_equal(saved.get_fdata(), VOXELS[::-1])
    assert np.allclose(saved.affine, OBLIQUE)
    with Image.open(folder / "flip_voxel_niftiOutput_0_chn_0.gif") as gif:
        assert (gif.n_frames, gif.info["duration"], gif.info["loop"]) == (8, 100, 0)
        gif.seek(5)
        assert np.array_equal(gif.convert("L"), VOXELS[::-1, :, 5].T.astype(int) * 255 // VOXELS.max())


def test_rpps_goldens_are_read_in_its_layout(outcomes, scan, tmp_path):
    slots = np.zeros((3, 4, 150, 152), "<f4")
    for number in range(3):
        scan(f"TEST_QA_IMAGES_VOXEL/{number}.nii", voxels := VOXELS[number:, :, :4])
        slots[number, :, :10, : 12 - number] = voxels.T + 40
    (golden := tmp_path / "in/REFERENCE_OUTPUT_VOXEL/add_scalar/add_scalar_nifti_output.bin").parent.mkdir(parents=True)
    for shift, status in ((0, "PASSED"), (0.01, "FAILED")):
        golden.write_bytes((slots + np.float32(shift)).repeat(3).tobytes() + (slots + np.float32(shift)).tobytes())
        results = outcomes("--qa_mode", 1, "--case_list", 2, "--reference_path", tmp_path / "in")
        assert [result.status for result in results if result.oracle == "rpp"] == [status] * 3


def test_large_scans_lower_the_defaults(make_plan):
    large = bundled.ROOT / "TEST_IMAGES" / "one_volume_240x240x155"
    small, plan = (make_plan("--qa_mode", 1, *flags, suite="voxel") for flags in ((), ("--data_path", large)))
    assert (small.batch_size, plan.batch_size, plan.workers_in_memory) == (3, 1, 2)


def test_a_batch_too_large_to_keep_a_copy_of_is_guarded_all_the_same(monkeypatch):
    monkeypatch.setattr(guarded_buffers, "_LARGEST_HELD_BYTES", 0)
    sample = np.full((3, 2, 4, 5), np.nan, np.float32).transpose(1, 2, 3, 0)
    buffer = guarded_buffers.GuardedBuffer(
        backends.load("host", 1), [sample] * 2, np.float32, "PKD3", guarded_buffers.INPUT_GUARD
    )
    assert buffer.is_untouched()
    buffer.batch.tensors[1][-1, -1, -1, -1] = 0
    assert (buffer.is_untouched(), buffer.first_changed(buffer.download())) == (False, 1)
    buffer.reset()
    assert buffer.is_untouched()
    buffer.download()[-1][-1] ^= 1
    assert not buffer.is_untouched()


NOISES = {
    "right": lambda rng, x: rng.standard_normal(x.shape),
    "too wide": lambda rng, x: 1.1 * rng.standard_normal(x.shape),
    "shifted": lambda rng, x: 0.15 + rng.standard_normal(x.shape),
    "uniform": lambda rng, x: rng.uniform(-(3**0.5), 3**0.5, x.shape),
    "one draw for all channels": lambda rng, x: rng.standard_normal(x.shape[1:]),
    "one plane repeated": lambda rng, x: rng.standard_normal((len(x), 1, *x.shape[2:])),
    "the same in each sample": lambda rng, x: np.random.default_rng(1).standard_normal(x.shape),
    "growing with the value": lambda rng, x: np.sqrt(x) * rng.standard_normal(x.shape),
}


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("kind", NOISES)
def test_the_judge_accepts_only_independent_normal_noise(kind, dtype):
    params = {"mean": 0.1, "std_dev": 0.2, "seed": 5}

    def noisy(samples, **changes):
        mean, deviation, seed = (params | changes).values()
        rng, scale = np.random.default_rng(seed), 255 if dtype is np.uint8 else 1
        exact = [x + scale * (mean + deviation * NOISES[kind](rng, x.astype(float))) for x in samples]
        return [(y if scale == 1 else np.rint(y).clip(0, 255)).astype(dtype) for y in exact]

    sources = [np.resize(VOXELS % 256, (3, 8, 30, 30)).astype(dtype)]
    verdict = voxel.gaussian_noise_voxel(Evidence(sources, [params], noisy(sources), 0, noisy))
    assert bool(verdict) == (kind != "right"), verdict


def test_the_bundled_phantoms_and_goldens_are_up_to_date(tmp_path, monkeypatch):
    monkeypatch.setattr(phantoms, "PHANTOMS", phantoms.PHANTOMS[:3])
    phantoms.write_phantoms(tmp_path)
    made = list(tmp_path.rglob("*.nii.gz"))
    assert len(made) == 3 * 5
    for path in made:
        fresh, stored = ap.read_volume([path, bundled.ROOT / "TEST_IMAGES" / path.relative_to(tmp_path)])
        assert np.array_equal(fresh, stored)
    assert augsuite.main(["goldens", "voxel", "--output_path", str(tmp_path)]) == 0
    fresh, stored = (
        {path.name: json.loads(path.read_text())["entries"] for path in root.glob("voxel/*.json")}
        for root in (tmp_path, bundled.GOLDENS)
    )
    assert fresh == stored
