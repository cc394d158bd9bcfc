"""QA fails the faulty kernels and passes the correct ones. A file's first line says what to run it with."""

import re
import runpy
from pathlib import Path

import pytest

from augsuite.engine.run_job import JobRunner
from locations import SHARED

HERE = Path(__file__).parent
NEED_A_SWEEP = {"audio_slice_float_anchor", "mean_long_row_overflows", "noise_runs_out_of_blocks"}
MISSED = {
    "box_running_sum_drifts": "no edge input has values a million times their neighbours'",
    "copy_pack_loses_sign": "no variant goes from a float to an integer",
}
STRAY_READS = {"erode_reads_past_end", "mirror_reads_before_start", "not_reads_past_end"}  # they need a worker
# Whether real threads collide is up to the scheduler, so no verdict is sure. test_edge_inputs.py plants a race.
RACES = {"mel_shared_factors", "rotate_shared_angle"}
OWN = [path for path in sorted((HERE / "faulty_kernels").glob("*.py")) if path.stem not in RACES]


def samples(own, shared):
    found = sorted((SHARED / "kernels" / shared).glob("*.py"))
    absent = pytest.param(None, marks=pytest.mark.skip(reason="../shared/kernels is absent"), id="shared")
    marks = {name: pytest.mark.xfail(reason=why, strict=True) for name, why in MISSED.items()}
    marks |= dict.fromkeys(RACES, pytest.mark.skip(reason="a real race does not show in every run"))
    paths = [*sorted((HERE / own).glob("*.py")), *found]
    return [*(pytest.param(p, marks=marks.get(p.stem, ()), id=p.stem) for p in paths), *[absent] * (not found)]


def selection(path):
    suite, case, layouts, depths = re.match(r'"""(\w+) (\w+) (\S+) (\S+):', path.read_text()).groups()
    flags = ["--qa_mode", 1, "--impl", path, "--case_list", case, "--bit_depths", *depths.split(",")]
    flags += ["--layouts", *layouts.split(",")] * (layouts != "-") + ["--sweep", 20] * (path.stem in NEED_A_SWEEP)
    return suite, flags


@pytest.fixture
def jobs(make_plan, tmp_path):
    """Yields a kernel's outcomes one by one, so that a test can stop at the first failure."""

    def outcomes(path):
        suite, flags = selection(path)
        plan = make_plan(*flags, suite=suite, edges=True)
        job_runner = JobRunner(plan.settings)
        return (job_runner.run(job) for group in plan.groups(tmp_path) for job in group)

    return outcomes


@pytest.mark.parametrize("path", samples("faulty_kernels", "faulty"))
def test_a_faulty_kernel_fails(path, jobs, run):
    if path.stem in STRAY_READS:
        suite, flags = selection(path)
        done = run(*flags, "--jobs", 1, suite=suite, edges=True)
        assert done.status == 1 and "against an unmapped page" in done.out
    else:
        assert any(outcome.status.is_bad for outcome in jobs(path))


@pytest.mark.parametrize("path", samples("correct_kernels", "correct"))
def test_a_correct_kernel_passes(path, jobs):
    outcomes = list(jobs(path))
    assert [outcome.reason for outcome in outcomes if outcome.status.is_bad] == []
    assert any(outcome.status == "PASSED" and outcome.oracle for outcome in outcomes)


@pytest.mark.parametrize("path", [path for path in OWN if path.stem not in STRAY_READS], ids=lambda path: path.stem)
def test_a_faulty_kernel_is_wrong_on_a_legal_call(path):
    assert runpy.run_path(str(path))["witness"]()
