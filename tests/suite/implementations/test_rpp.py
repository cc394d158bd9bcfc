"""The peer rpp: against a small stand-in that is compiled here, and against the real library if $RPP_LIB names it."""

import ctypes
import gc
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import locations
from augsuite.implementations.rpp import image, table
from augsuite.implementations.rpp.library import Tensor
from augsuite.results import Status

ONE_VARIANT = ("--layouts", "PKD3", "--bit_depths", "U8")
LISTED = Path(__file__).with_name("rpp_faults.txt").read_text()
FAULTS = re.findall(r"^    (\w+) (--.+)\n    (FAILED|CRASHED): (.+)", LISTED, re.MULTILINE)

needs_rpp = pytest.mark.skipif(not os.environ.get("RPP_LIB"), reason="RPP_LIB does not name a librpp.so")


@pytest.fixture(scope="module")
def fake(tmp_path_factory):
    if not (compiler := shutil.which("cc")):
        pytest.skip("there is no C compiler")
    link = tmp_path_factory.mktemp("rpp") / "librpp.so"
    link.symlink_to("librpp.so.2.0.0")
    source = Path(__file__).with_name("fake_rpp.c")
    subprocess.run([compiler, "-shared", "-fPIC", source, "-o", link.resolve(), "-lm"], check=True)
    return link


@pytest.fixture
def tested(fake, outcomes):
    return lambda *flags, **suite: outcomes("--qa_mode", 1, "--impl", "rpp", "--rpp_lib", fake, *flags, **suite)


@pytest.fixture
def timing(fake, make_plan):
    """Flags for a timed run of one variant beside the stand-in, on the small pictures."""
    inputs = "--input_path1", make_plan("--qa_mode", 1).folder, "--batch_size", 3
    return "--test_type", 1, "--num_runs", 2, "--baseline", "rpp", "--rpp_lib", fake, *inputs, *ONE_VARIANT


def counter(library, name):
    return ctypes.c_int.in_dll(ctypes.CDLL(str(library)), name)


def test_a_tensor_has_slots_as_rpp_pads_them():
    samples = [np.full((2, 16, 3), 1, np.int16), np.full((5, 3, 3), 2, np.int16)]
    tensor = Tensor(samples, padded_axis=-2)
    assert tensor.array.shape == (2, 5, 24, 3)
    assert tensor.array.sum() == 2 * 16 * 3 + 2 * 5 * 3 * 3
    assert tensor.boxes().tolist() == [[0, 0, 0, 2, 16, 3], [0, 0, 0, 5, 3, 3]]
    tensor.array += 1
    assert not tensor.is_unchanged()
    tensor.unpack()
    assert [np.unique(sample).tolist() for sample in samples] == [[2], [3]]


@pytest.mark.parametrize(
    ("suite", "flags", "count"),
    [
        ("image", ("brightness", "--bit_depths", "U8", "--sweep", 10), 15),
        ("image", ("lut", "--bit_depths", "U8", "--roi", 3, 5, 16, 9), 5),
        ("voxel", ("add_scalar", "--layouts", "PKD3", "PLN3", "PLN1"), 6),
        ("audio", ("down_mixing",), 3),
        ("misc", ("log1p", "--bit_depths", "I16"), 3),
    ],
)
def test_packing_and_descriptors_lead_a_right_library_to_pass(tested, suite, flags, count):
    done = tested("--case_list", *flags, suite=suite)
    assert [(outcome.status, outcome.reason) for outcome in done] == [(Status.PASSED, "")] * count


@pytest.mark.parametrize(
    ("flags", "status", "reason"),
    [
        (("blend", *ONE_VARIANT), Status.SKIPPED, "this build of RPP has no rppt_blend_host"),
        (("snow", *ONE_VARIANT), Status.SKIPPED, "this build of RPP has no rppt_snow_host"),
        (("brightness", "--layouts", "PLN1", "--bit_depths", "F32"), Status.SKIPPED, "not implemented (status -6)"),
        (("gamma_correction", *ONE_VARIANT), Status.FAILED, "values are wrong"),
        (("contrast", *ONE_VARIANT), Status.FAILED, "it changed its parameter src"),
    ],
)
def test_a_row_says_what_is_lacking_or_wrong(tested, flags, status, reason):
    (outcome,) = tested("--case_list", *flags)
    assert outcome.status is status
    assert reason in outcome.reason


def test_samples_share_a_call_unless_a_parameter_of_the_whole_batch_differs(fake, tested):
    calls, threads = counter(fake, "calls"), counter(fake, "most_threads")
    for case, expected in (("brightness", 1), ("lut", 3)):
        calls.value = threads.value = 0
        tested("--case_list", case, *ONE_VARIANT)
        assert calls.value == expected
    assert threads.value == 1
    gc.collect()
    assert counter(fake, "handles").value == 0


@pytest.mark.parametrize(
    ("flags", "status", "reason"),
    [
        ("box_filter --variants 3", Status.PASSED, "it has black beyond the edge (checked by border=constant)"),
        ("gaussian_filter --variants 3", Status.FAILED, "values are wrong; it has black beyond the edge"),
        ("box_filter --variants 3 --param border=reflect101", Status.SKIPPED, "do not reflect at the edge"),
        ("rotate --variants Nearest --param angle=0", Status.PASSED, "checked by warp_center=floor"),
    ],
)
def test_it_is_checked_by_its_conventions_and_declines_what_it_lacks(tested, flags, status, reason):
    (outcome,) = tested(*ONE_VARIANT, "--case_list", *flags.split())
    assert outcome.status is status
    assert reason in outcome.reason


@pytest.mark.parametrize("formats", ["PKD4 U8", "PLN2 F32", "PKD3 U16", "PLN1 I16"])
def test_it_is_never_handed_other_channels_or_16_bits(tested, formats):
    layout, depth = formats.split()
    (outcome,) = tested("--case_list", "rotate", "--variants", "Nearest", "--layouts", layout, "--bit_depths", depth)
    assert outcome.status is Status.SKIPPED
    assert "does not take" in outcome.reason


def test_on_the_edge_inputs_it_declines_empty_samples_and_packs_wide_beside_tall_ones(fake, outcomes):
    done = outcomes("--qa_mode", 1, "--impl", "rpp", "--rpp_lib", fake, "--case_list", "lut", *ONE_VARIANT, edges=True)
    assert {outcome.status for outcome in done} == {Status.PASSED}
    reasons = [reason for outcome in done for reason in outcome.declined.values()]
    assert reasons and all("takes no empty sample" in reason for reason in reasons)


def test_a_seed_is_not_cut_to_fit():
    assert table.SEED.convert(2**32 - 1).value == 2**32 - 1
    with pytest.raises(NotImplementedError, match="32 bits"):
        table.SEED.convert(2**32)


def test_it_declines_the_keywords_that_rpp_lacks(tested):
    done = tested("--case_list", "rotate", "--variants", "Nearest", *ONE_VARIANT, "--sweep", 300)
    reasons = " ".join(reason for outcome in done for reason in outcome.declined.values())
    lacking = ", ".join(re.findall(r"rppt_rotate_host takes no (.+?)\)", reasons))
    assert set(lacking.split(", ")) == {"border", "fill_value", "size"}


@pytest.mark.parametrize(
    ("facts", "step"),
    [
        ({"op": "blend"}, 2.0**-10),
        ({"op": "blend", "out_dtype": "float32"}, None),
        ({"op": "flip"}, None),
        ({"op": "rotate", "interpolation": "nearest"}, None),
        ({"op": "crop_mirror_normalize", "dtype": "uint8", "multiplier": (1, -4, 1), "offset": (0, -9, 0)}, 1),
        ({"op": "crop_mirror_normalize", "multiplier": (4,), "offset": (-9,)}, 2.0**-7),
        ({"op": "resize_mirror_normalize", "dtype": "uint8", "mean": (60,), "std_dev": (2,)}, 2.0**-4),
        ({"op": "resize_mirror_normalize", "mean": (60,), "std_dev": (0.25,)}, 2.0**-9),
    ],
)
def test_a_computed_f16_result_may_be_one_step_off_at_the_end_of_its_range(facts, step):
    facts = {"dtype": "float16", "out_dtype": "float16", **facts}
    differences = *image.SUITE.differences, *image.SUITE.ops[facts["op"]].differences
    limits = [each.mark(facts).within / 255 for each in differences if each.when(facts)]
    assert max(limits, default=None) == step


def test_a_wrong_baseline_is_timed_only_if_its_fault_is_known(outcomes, timing):
    split, known, unknown = outcomes(*timing, "--case_list", "lut", "gamma_correction", "vignette")
    assert split.timing.baselines[0].note == ""
    assert "known fault: it truncates" in known.timing.baselines[0].note
    assert unknown.timing.baselines == []
    assert unknown.reason.startswith("rpp was left out")


def test_a_crash_is_one_row_under_test(run, fake):
    flags = "--qa_mode", 1, "--jobs", 1, "--case_list", "exposure", "brightness", *ONE_VARIANT
    done = run(*flags, "--impl", "rpp", "--rpp_lib", fake)
    assert {row["name"]: row["status"] for row in done.rows} == {"exposure": "CRASHED", "brightness": "PASSED"}


def test_a_crash_of_the_baseline_costs_only_the_baseline(run, timing):
    done = run(*timing, "--case_list", "exposure", "brightness")
    rows = {row["name"]: row for row in done.rows}
    assert done.status == 0
    assert "rpp was left out: with it, the worker was killed by SIGKILL" in rows["exposure"]["reason"]
    assert "left out" not in rows["brightness"]["reason"]


def test_a_crash_of_the_candidate_is_not_laid_on_the_baseline(run, timing, kernel):
    (row,) = run(*timing, "--case_list", "brightness", "--impl", kernel("os.kill(os.getpid(), 9)")).rows
    assert row["status"] == "CRASHED"


def test_its_openmp_settings_do_not_reach_other_peers(outcomes, timing):
    before = dict(os.environ)
    outcomes(*timing, "--case_list", "brightness")
    assert dict(os.environ) == before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("librpp.so.1.9.10", "is RPP 1.9, but only the interfaces of 2 and 3 are known"),
        ("librpp.so.4.0.0", "is RPP 4.0"),
        ("librpp.so.2", "does not say its version"),
        ("copy.so", "does not say its version"),
        (None, "name your librpp.so with --rpp_lib or RPP_LIB"),
    ],
)
def test_a_library_that_cannot_be_used_is_refused(run, fake, tmp_path, monkeypatch, name, message):
    monkeypatch.setenv("RPP_LIB", str(shutil.copy(fake, tmp_path / name) if name else tmp_path / "missing.so"))
    done = run("--qa_mode", 1, "--impl", "rpp", "--jobs", 0)
    assert done.status == 2
    assert message in done.err


def test_the_faults_are_listed_in_the_form_that_is_run_below_and_the_manual_counts_them():
    assert 2 * len(FAULTS) == LISTED.count("\n    ")
    assert f"rpp_faults.txt) has {len(FAULTS)}," in (locations.ROOT / "docs" / "from-rpp.md").read_text()


@needs_rpp
@pytest.mark.parametrize(("suite", "flags", "status", "words"), FAULTS, ids=[fault[1].split()[1] for fault in FAULTS])
def test_the_real_library_shows_the_fault(run, suite, flags, status, words):
    arguments = "--qa_mode", 1, "--impl", "rpp", "--jobs", 1, "--threads", 1, *shlex.split(flags)
    done = run(*arguments, suite=suite, edges=True)
    assert any(row["status"] == status and words in row["reason"] for row in done.rows), done.out


@needs_rpp
@pytest.mark.parametrize(
    ("suite", "flags"),
    [
        ("image", "--bit_depths U8 --case_list 0 2 4 15 20 29 30 33 34 37 38 46 61 65 66 70 82 83 85 86 87 88 90 91"),
        ("image", "--bit_depths F16 F32 --case_list brightness blend box_filter crop_mirror_normalize magnitude"),
        ("image", "--bit_depths F32 --case_list noise rotate --variants SaltAndPepper Nearest"),
        ("voxel", "--case_list 0 2 3 5"),
        ("audio", "--case_list 1 2 3 4 7"),
        ("misc", "--case_list transpose"),
    ],
)
def test_the_real_library_passes_what_it_gets_right(run, suite, flags):
    done = run("--qa_mode", 1, "--impl", "rpp", "--jobs", 1, *flags.split(), suite=suite)
    assert {row["status"] for row in done.rows} == {"PASSED"}
