"""What goes wrong in a timed run is laid on whoever was running: a baseline is left out, the candidate fails."""

import pytest

from augsuite import bundled
from augsuite.engine.workers import crash_attribution
from augsuite.results import Status

PICTURES = bundled.ROOT / "TEST_IMAGES" / "three_images_mixed_src1"
TIMED = ("--test_type", 1, "--num_runs", 2, "--input_path1", PICTURES, "--batch_size", 3, "--case_list", "brightness")
TIMED += ("--layouts", "PLN1", "--bit_depths", "U8")
DIES = "os.kill(os.getpid(), 9)"
STRAYS = "ctypes.memset(last.ctypes.data + last.nbytes, 0, 1)"


def test_baselines_that_break_are_left_out_and_the_others_stay(run, kernel):
    faults = {
        kernel(f"if calls == 5: {DIES}", name="dies.py"): "with it, the worker was killed by SIGKILL",  # in the rounds
        kernel(after=STRAYS, name="strays.py"): "it wrote outside the output",
        kernel("if calls == 2: 1 / 0", name="raises.py"): "it raised ZeroDivisionError",  # in the warm-up
    }
    done = run(*TIMED, "--impl", kernel(), "--baseline", *faults, "opencv")
    (row,) = done.rows
    assert (done.status, [baseline["name"] for baseline in row["baselines"]]) == (2, ["opencv"])
    for name, why in faults.items():
        assert f"{name} was left out: {why}" in row["reason"]


def test_a_crash_of_the_candidate_that_would_not_come_again_is_still_its_own(run, kernel, tmp_path):
    once = f"if calls == 5 and not os.path.exists(mark := {str(tmp_path / 'mark')!r}):\n    os.mkdir(mark); {DIES}"
    done = run(*TIMED, "--impl", kernel(once), "--baseline", "opencv")
    assert (done.status, done.rows[0]["status"]) == (1, "CRASHED")


@pytest.mark.parametrize("baseline", [(), ("--baseline", "opencv")])
def test_a_single_stray_write_among_the_timed_calls_fails_the_row(run, kernel, baseline):
    done = run(*TIMED, "--impl", kernel(after=f"if calls == 5: {STRAYS}"), *baseline)
    (row,) = done.rows
    assert (done.status, row["status"], row.get("median_ms")) == (1, "FAILED", None)
    assert row["reason"].startswith("a timed call wrote outside the output of sample 2")


def test_a_baselines_single_stray_write_is_not_laid_on_the_candidate(run, kernel):
    peer = kernel(after=f"if calls == 5: {STRAYS}", name="peer.py")
    done = run(*TIMED, "--impl", kernel(), "--baseline", peer, "opencv")
    (row,) = done.rows
    assert (done.status, [baseline["name"] for baseline in row["baselines"]]) == (2, ["opencv"])
    assert f"{peer} was left out: a timed call wrote outside the output" in row["reason"]


def test_a_baseline_that_gives_up_in_the_rounds_does_not_skip_the_row(outcomes, kernel):
    peer = kernel("if calls > 1: raise NotImplementedError('tired')", name="peer.py")
    (outcome,) = outcomes(*TIMED, "--impl", kernel(), "--baseline", peer)
    assert (outcome.status, outcome.reason) == (Status.PASSED, f"{peer} was left out: tired")


def test_without_workers_a_baseline_that_strays_spoils_the_row(run, kernel):
    peer = kernel(after=STRAYS, name="peer.py")
    (row,) = run(*TIMED, "--jobs", 0, "--impl", kernel(), "--baseline", peer).rows
    assert row["status"] == "CRASHED" and f"the baseline {peer} broke the process" in row["reason"]


def test_without_workers_a_kernel_cannot_end_the_run_as_a_success(run, kernel):
    done = run(*TIMED, "--jobs", 0, "--impl", kernel("raise SystemExit(0)"))
    assert done.status == 1 and "it raised SystemExit" in done.rows[0]["reason"]


@pytest.mark.parametrize(("earlier_s", "blamed"), [(1, None), (4, 1)])
def test_a_timeout_is_a_baselines_only_if_it_had_the_time(monkeypatch, earlier_s, blamed):
    now = [0]
    monkeypatch.setattr(crash_attribution, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    seen = crash_attribution.CrashRecord()
    with seen.in_baseline(1):
        now[0] += earlier_s
    now[0] = 8
    assert seen.baseline() is None
    with seen.in_baseline(1):
        now[0] = 10
        assert seen.baseline(least_s=5) == blamed
