"""Fuzzes one target under atheris, on Linux: `worker.py TARGET FOLDER SECONDS`. With a file for SECONDS, tries that.

A finding ends the process, and libFuzzer keeps its input in FOLDER/open.
"""

from __future__ import annotations

import json
import os
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path

import atheris

import locations

_SLOW_SECONDS = 2  # of CPU time, so that a busy machine finds nothing more than an idle one
_HANG_SECONDS = 900  # by the wall clock, for a C library that never returns to Python
_GREEDY_BYTES = 128 << 20  # twice the largest tile that a TIFF may have under the targets' limits
_NO_THREADS = {"OPENCV_FOR_THREADS_NUM": "1"}  # a thread's stack and heap would count as memory taken
_READERS = locations.ROOT / "kernels" / "augprim" / "readers"
# Pillow's parsers guide the search too: what they raise is ours to explain.
_PLUGINS = [f"PIL.{kind}ImagePlugin" for kind in ("Bmp", "Jpeg", "Png", "Tiff", "WebP")]


def _peak_bytes() -> int:
    """Of address space, which also counts what a C library asks for and never touches."""
    with open("/proc/self/status", "rb", buffering=0) as status:
        return int(status.read(4096).partition(b"VmPeak:")[2].split(None, 1)[0]) << 10


def _too_slow(*_: object) -> None:
    # Not a TimeoutError, which is an OSError and would be taken for a decoder's complaint.
    raise AssertionError(f"one input took over {_SLOW_SECONDS} s")


def main(name: str, folder: Path, task: str) -> None:
    guides = [f"augprim.readers.{path.stem}" for path in _READERS.glob("*.py")]
    guides += [plugin for plugin in _PLUGINS if name in plugin.lower()]
    with atheris.instrument_imports(include=guides):
        from fuzz import seeds, targets

    os.environ.update(targets.LIMITS | _NO_THREADS)
    scratch = tempfile.TemporaryDirectory(dir=folder, prefix="scratch")
    for index, seed in enumerate(getattr(seeds, name)()):
        (folder / "corpus" / f"seed{index}").write_bytes(seed)
        targets.attempt(name, seed, Path(scratch.name))  # loads the libraries before anything is measured
    resource.setrlimit(resource.RLIMIT_AS, (_peak_bytes() + (3 << 30),) * 2)
    signal.signal(signal.SIGPROF, _too_slow)
    is_replay = not task.isdecimal()
    began, reported, executions, usual_peak = time.process_time(), 0.0, 0, 0

    def run(data: bytes) -> None:
        nonlocal reported, executions, usual_peak
        usual_peak = usual_peak or _peak_bytes()
        signal.setitimer(signal.ITIMER_PROF, _SLOW_SECONDS)
        targets.attempt(name, data, Path(scratch.name))
        signal.setitimer(signal.ITIMER_PROF, 0)
        now = time.process_time()
        executions += 1
        if (growth := _peak_bytes() - usual_peak) > _GREEDY_BYTES:
            raise MemoryError(f"{len(data)} bytes took {growth >> 20} MiB")
        if not is_replay and now - reported > 0.5:
            reported = now
            print("\nprogress", json.dumps([now - began, executions]), file=sys.stderr, flush=True)
            if now - began >= int(task):
                scratch.cleanup()
                os._exit(0)  # libFuzzer can stop only by the wall clock, and takes any other exit for a crash

    options = [f"-timeout={_HANG_SECONDS}", "-max_len=4096", f"-artifact_prefix={folder}/open/"]
    options += [f"-report_slow_units={_HANG_SECONDS}", task if is_replay else str(folder / "corpus")]
    atheris.Setup([sys.argv[0], *options], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
