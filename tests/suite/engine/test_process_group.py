"""A worker that is stuck in C with the GIL, and the processes that it started, end with the runner."""

import contextlib
import os
import select
import signal
import subprocess
import sys

import pytest

from augsuite import bundled

STUCK = """import ctypes, os, subprocess
child = subprocess.Popen(["sleep", "60"])
with open("pids", "w") as pids: print(os.getpid(), child.pid, file=pids)
ctypes.PyDLL(None).sleep(60)"""
FLAGS = ("--qa_mode", "1", "--case_list", "0", "--bit_depths", "U8", "--layouts", "PLN1")


@pytest.fixture
def survivors(tmp_path):
    """Runs Python until it is stuck, lets `end` end it, and counts the stuck processes that live on."""
    os.mkfifo(tmp_path / "pids")

    def count(arguments, end):
        command = ["env", "--default-signal=INT", sys.executable, *arguments]  # a background job would ignore it
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as runner:
            handles = [os.pidfd_open(int(pid)) for pid in (tmp_path / "pids").read_text().split()]
            end(runner)
        alive = [handle for handle in handles if not select.select([handle], [], [], 5)[0]]
        for handle in handles:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(handle, signal.SIGKILL)
            os.close(handle)
        return len(alive)

    return count


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_they_end_with_the_runner(survivors, kernel, number):
    arguments = [bundled.ROOT / "runTests.py", *FLAGS, "--impl", kernel(STUCK)]
    assert survivors(arguments, lambda runner: runner.send_signal(number)) == 0


def test_they_end_at_a_timeout(survivors, kernel):
    arguments = [bundled.ROOT / "runTests.py", *FLAGS, "--timeout", "4", "--impl", kernel(STUCK)]
    assert survivors(arguments, subprocess.Popen.wait) == 0


def test_a_probe_ends_with_the_doctor(survivors):
    script = f"""import functools, sys
sys.path.insert(0, {str(bundled.ROOT / "utilities")!r})
from augsuite.cli.doctor.checks import Prober
Prober().ask(functools.partial(exec, {STUCK!r}, {{}}))"""
    assert survivors(["-c", script], subprocess.Popen.kill) == 0
