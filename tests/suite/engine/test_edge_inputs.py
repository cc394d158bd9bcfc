"""The edge inputs: what they hold, who gets them, and what becomes of a row."""

import dataclasses
import itertools
import math
import shutil
import subprocess

import numpy as np
import pytest

from augsuite import domains
from augsuite.engine.expected.oracles import Oracles
from augsuite.engine.inputs import edge_inputs
from augsuite.engine.run_job import JobRunner
from augsuite.plan.jobs import SUITES, Edge

ONE = ("--qa_mode", 1, "--case_list", "brightness", "--layouts", "PKD3", "--bit_depths", "U8")
CASES = {f"{suite}-{case.name}": (suite, case) for suite in SUITES for case in domains.load(suite).cases}


@pytest.fixture
def designed(make_plan, tmp_path):
    """Gives the batches that the first variant gets of one kind."""

    def batches(edge, case, *flags, suite="image"):
        plan = make_plan("--qa_mode", 1, "--case_list", case, *flags, suite=suite, edges=True)
        job = next(job for job in next(plan.groups(tmp_path)) if job.edge is edge)
        domain = domains.load(suite)
        oracles, row = Oracles(domain, plan.settings), domains.find_case(domain, job.variant.case)
        numbers = range(len(oracles.edge_calls(row, job)))
        return [oracles.batch_inputs(row, dataclasses.replace(job, call=number)) for number in numbers]

    return batches


def shapes(batches):
    return [inputs.sample.sources[0].shape for inputs in itertools.chain(*batches)]


@pytest.mark.parametrize(("suite", "case"), CASES.values(), ids=CASES)
def test_augprim_passes_them_and_no_kind_is_missing(suite, case, make_plan, tmp_path):
    plan = make_plan("--qa_mode", 1, "--case_list", case.number, suite=suite, edges=True)
    plan = dataclasses.replace(plan, variants=plan.variants[:1])
    job_runner, oracles = JobRunner(plan.settings), Oracles(domains.load(suite), plan.settings)
    for job in next(plan.groups(tmp_path)):
        outcome = job_runner.run(job)
        assert (outcome.status, outcome.declined) == ("PASSED", {}), (job.edge, outcome.reason)
        if job.edge not in (None, Edge.PARAMETERS, Edge.EMPTY):
            assert oracles.batch_inputs(case, job), job.edge


@pytest.mark.parametrize(
    ("suite", "case", "axes"), [("image", 70, (0, 1)), ("voxel", 4, (1, 2, 3)), ("misc", 2, (0, 1))]
)
def test_each_axis_passes_each_limit(designed, suite, case, axes):
    long = shapes(designed(Edge.LONG, case, suite=suite))
    for axis, limit in itertools.product(axes, (256, 2048, 65535)):
        assert any(limit < shape[axis] < 2 * limit for shape in long)
    small = designed(Edge.SIZES, case, suite=suite)[0]
    assert len(small) > 32 and {side for shape in shapes([small]) for side in shape} >= {1, 15, 16, 17, 63, 64, 65}


def test_choices_and_kernel_sizes_are_enumerated(designed):
    def tried(name, *flags):
        batches = designed(Edge.PARAMETERS, "gaussian_filter", *flags)
        return {inputs.params[name] for inputs in itertools.chain(*batches)}

    assert tried("border") == {"replicate", "constant", "reflect", "reflect101"}
    assert tried("std_dev") >= {0.05, 20}
    assert tried("kernel_size") == {1, 3} and tried("kernel_size", "--variants", "Size9") == set(range(9, 32, 2))


def test_a_param_that_suits_only_the_files_fails_no_right_kernel(outcomes):
    flags = "--qa_mode", 1, "--case_list", "slice", "--param", "enable_padding=False", "anchor=700"
    assert not any(outcome.status.is_bad for outcome in outcomes(*flags, suite="audio", edges=True))


def test_two_inputs_meet_in_every_pair_of_levels(designed):
    for suite, case, flags in (("image", "blend", ()), ("misc", "tensor_add_tensor", ("--bit_depths", "U8"))):
        (batch,) = designed(Edge.VALUES, case, *flags, suite=suite)
        first, second = max((inputs.sample.sources for inputs in batch), key=lambda sources: sources[0].size)
        assert len(np.unique(first.astype(int) * 256 + second)) == 65536


def test_a_sweep_adds_a_sample_past_2_to_the_24_values(designed):
    for suite, case in (("image", "copy"), ("voxel", "flip_voxel"), ("audio", "slice"), ("misc", "log")):
        assert max(map(math.prod, shapes(designed(Edge.HUGE, case, "--sweep", 1, suite=suite)))) > 2**24


def test_every_layout_and_depth_has_a_variant_that_gets_them_all(make_plan):
    plan, images = make_plan("--qa_mode", 1, "--case_list", 0), domains.load("image")
    chosen = [each for each in plan.variants if edge_inputs.gets_all(images, images.cases[0], each)]
    assert {(each.input_layout, each.output_layout) for each in chosen} >= set(images.layouts)
    assert {each.depths for each in chosen} >= set(images.depths)


def test_quick_leaves_them_out_and_so_do_the_modes_that_are_no_qa(run, kernel):
    faulty = ("--impl", kernel(after="if last.shape[0] > 256: last[256] ^= 8"), "--jobs", 0)
    quick, unit, full = run(*ONE, *faulty), run(*ONE[2:], *faulty, edges=True), run(*ONE, *faulty, edges=True)
    assert (quick.status, unit.status, full.status) == (0, 0, 1)
    assert [done.results["run"]["edge_inputs"] for done in (quick, unit, full)] == [False, False, True]
    assert full.rows[0]["reason"].startswith(f"on {Edge.LARGE}: ")


def test_a_kernel_that_fails_them_gets_no_time(run, kernel):
    faulty = kernel(after="if len(out) > 32: last[0] ^= 8")
    done = run(*ONE, "--test_type", 1, "--num_runs", 9, "--size", 8, 8, "--impl", faulty, "--jobs", 0, edges=True)
    assert done.status == 1 and not done.rows[0].get("median_ms") and Edge.SIZES in done.rows[0]["reason"]


def test_declined_ones_are_counted_and_hide_no_fault(run, kernel):
    narrow = "if any(x.shape[1] > 40000 for x in src): raise NotImplementedError('too wide')"
    done = run(*ONE, "--impl", kernel(narrow), "--jobs", 0, edges=True)
    assert done.status == 0 and "2 edge inputs declined: 2x65539x3 (too wide)" in done.rows[0]["reason"]
    done = run(*ONE, "--impl", kernel(narrow, "last[:, 32768:] = 0", "other.py"), "--jobs", 0, edges=True)
    assert done.status == 1 and Edge.LONG in done.rows[0]["reason"]


def test_they_do_not_pass_a_row_whose_files_were_all_declined(run, kernel):
    even = kernel("if any(x.shape[0] % 2 for x in src): raise NotImplementedError('odd')")
    done = run(*ONE, "--impl", even, "--jobs", 0, edges=True)
    assert (done.status, done.rows[0]["status"]) == (2, "SKIPPED")


def test_exhaustive_finds_one_colour_in_16_million_and_says_that_it_looked(run, tmp_path):
    (path := tmp_path / "one.py").write_text(
        "import augprim as ap\n"
        "def image_bitwise_not(src, *, out, roi=None):\n"
        "    for x, y in zip(ap.image.copy(src, roi=roi), ap.image.bitwise_not(src, roi=roi, out=out)):\n"
        "        y[(x[..., 0] == 17) & (x[..., 1] == 3) & (x[..., 2] == 250)] = 0\n"
    )
    flags = (*ONE, "--case_list", "bitwise_not", "--jobs", 0)
    assert run(*flags, "--impl", path, edges=True).status == 0
    assert run(*flags, "--impl", path, "--exhaustive", edges=True).status == 1
    assert run(*flags, "--exhaustive", edges=True).rows[0]["reason"] == "all 16,777,216 colours were checked"
    assert run(*flags, "--exhaustive").status == 2


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("if ap.get_num_threads() == 7: last[-1] = 0", "a call on 7 threads gave another result"),
        ("if calls % 97 == 0: last[0, 0] ^= 1", "on the same inputs gave another result"),
        ("if last.ctypes.data % 2: ctypes.memset(last.ctypes.data - 1, 0, 1)", "up to byte 1 before its start"),
        ("last[...] = kept.setdefault((src.tensors[-1].ctypes.data, last.shape, repr(alpha)), last.copy())", "wrong"),
    ],
)
def test_races_state_and_addresses(outcomes, kernel, fault, said):
    faulty = kernel("kept = globals().setdefault('_kept', {})", fault)
    assert [outcome.status for outcome in outcomes(*ONE, "--impl", faulty)] == ["PASSED"]
    (failed,) = (outcome for outcome in outcomes(*ONE, "--impl", faulty, edges=True) if outcome.status.is_bad)
    assert said in failed.reason


def test_white_must_stay_white_though_a_level_is_within_the_limit(outcomes, kernel):
    faulty = kernel(after="for x, y in zip(src, out):\n    if x.size and x.min() == 255: y[0, 0][y[0, 0] == 255] = 254")
    (failed,) = (outcome for outcome in outcomes(*ONE, "--impl", faulty, edges=True) if outcome.status.is_bad)
    assert "254 where they should be white" in failed.reason


def test_other_thread_counts_reach_openmp(run, kernel, tmp_path):
    (source := tmp_path / "threads.c").write_text(
        "#include <omp.h>\nint threads(void) { return omp_get_max_threads(); }"
    )
    command = [shutil.which("gcc") or pytest.skip("no gcc"), "-shared", "-fPIC", "-fopenmp", source, "-o", "threads.so"]
    subprocess.run(command, check=True, cwd=tmp_path)
    faulty = kernel(after=f"if ctypes.CDLL({str(tmp_path / 'threads.so')!r}).threads() == 7: last[-1] = 0")
    assert "a call on 7 threads" in run(*ONE, "--impl", faulty, edges=True).rows[0]["reason"]


def test_a_crash_in_one_sub_variant_is_not_blamed_on_the_next(run, tmp_path):
    (path := tmp_path / "small.py").write_text(
        "import os, augprim as ap\n"
        "def image_median_filter(src, **given):\n"
        "    return os.abort() if given['kernel_size'] == 3 else ap.image.median_filter(src, **given)\n"
    )
    flags = "--case_list", "median_filter", "--variants", "Size3", "Size5", "--layouts", "PLN1", "--jobs", 1
    assert [row["status"] for row in run(*ONE, *flags, "--impl", path, edges=True).rows] == ["CRASHED", "PASSED"]
