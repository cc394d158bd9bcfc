"""A run fits its workers to the memory that it has. The suite's own lack of memory is never the kernel's crash."""

import numpy as np
import pytest
import soundfile
from PIL import Image

from augsuite import bundled, machine, runner
from augsuite.errors import UsageError

FLAGS = ("--qa_mode", 1, "--case_list", 0, "--bit_depths", "U8", "--layouts", "PLN1")
ADVICE = "Use fewer --jobs, a smaller --batch_size or smaller inputs"
KILL = "os.kill(os.getpid(), signal.SIGKILL)"
ALLOCATE = "np.empty(1 << 60, np.uint8)"


@pytest.mark.parametrize("fault", [ALLOCATE, KILL])
def test_a_lack_of_memory_in_the_comparison_is_exit_2(run, kernel, fault):
    done = run(
        *FLAGS,
        "--impl",
        kernel(f"from augsuite.engine.check import compare_values as c\nc.compare = lambda *_: {fault}"),
    )
    assert done.status == 2 and ADVICE in done.err and "CRASHED" not in done.out and "Traceback" not in done.err


@pytest.mark.parametrize("fault", [ALLOCATE, KILL])
def test_a_lack_of_memory_in_the_kernel_is_its_crash(run, kernel, fault):
    done = run(*FLAGS, "--impl", kernel(fault))
    assert (done.status, done.rows[0]["status"]) == (1, "CRASHED")


def test_a_lack_of_memory_in_the_runner_is_exit_2(run, monkeypatch):
    monkeypatch.setattr(runner, "Aggregator", lambda *_: np.empty(1 << 60, np.uint8))
    done = run(*FLAGS, "--jobs", 0)
    assert done.status == 2 and ADVICE in done.err


def test_workers_follow_the_memory_and_the_pictures(make_plan, monkeypatch):
    monkeypatch.setattr(machine, "memory_bytes", lambda: 4 << 30)
    sizes = ((8, 8), (2160, 3840), (10000, 10000))
    assert [make_plan(*FLAGS, "--size", *size).workers_in_memory for size in sizes] == [13, 4, 1]


def test_inputs_that_cannot_fit_are_refused_before_the_run(make_plan, monkeypatch, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (600, 600), np.uint8)
    Image.fromarray(noise).save(tmp_path / "large.png")
    soundfile.write(tmp_path / "long.wav", noise.ravel() / 255, 16000)
    np.save(tmp_path / "large.npy", noise)
    monkeypatch.setattr(machine, "memory_bytes", lambda: 1 << 20)
    for suite, flags in [
        ("image", ("--size", 600, 600)),
        ("image", ("--input_path1", tmp_path)),
        ("audio", ("--input_path", tmp_path)),
        ("misc", ("--input_path", tmp_path)),
        ("voxel", ("--data_path", bundled.ROOT / "TEST_IMAGES" / "one_volume_240x240x155")),
    ]:
        with pytest.raises(UsageError, match=r"needs over \d+ MiB, and this machine or container allows 1 MiB"):
            make_plan("--qa_mode", 1, *flags, suite=suite)
    assert make_plan(*FLAGS).workers_in_memory == 1
