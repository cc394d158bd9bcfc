"""Threads for the peers and the copy, so that a library without threads of its own still gets every core.

Also the wait for threads that spin on after a call, and would take cores from the next contender.
"""

from __future__ import annotations

import contextlib
import functools
import os
import queue
import threading
import time
from collections.abc import Iterator, Sequence

from augsuite.timing.rounds import Call

_PAUSE_S = 0.0003
_LONGEST_SPIN_S = 0.3  # PyTorch's threads spin for about 10 ms, and those of Intel's OpenMP for 200
_restless: set[str] = set()  # threads that outlasted a wait, and would outlast the next


def wait_for_idle_threads() -> None:
    deadline = time.monotonic() + _LONGEST_SPIN_S
    time.sleep(_PAUSE_S)
    while running := _running_threads() - _restless:
        if time.monotonic() > deadline:
            _restless.update(running)
        time.sleep(_PAUSE_S)


def _running_threads() -> set[str]:
    """Find this process's other threads that use a core or wait for one. CPU time would tell only at each tick."""
    running = set()
    for thread in set(os.listdir("/proc/self/task")) - {str(threading.get_native_id())}:
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/stat", "rb", buffering=0) as stat:
            if stat.read(128).rpartition(b") ")[2].startswith(b"R"):
                running.add(thread)
    return running


def ways_to_run(tasks: Sequence[Call], threads: int) -> list[Call]:
    """Return calls that run the tasks in turn and, where it can help, on threads. They must release the GIL."""

    def in_turn() -> None:
        for task in tasks:
            task()

    if min(threads, len(tasks)) < 2:
        return [in_turn]
    return [in_turn, functools.partial(_thread_pool(threads).run, tasks)]


class _ThreadPool:
    """Far cheaper to wake than a ThreadPoolExecutor, which makes a future for each task. The caller works too."""

    def __init__(self, threads: int) -> None:
        self._helpers = threads - 1
        self._calls: queue.SimpleQueue[Iterator[Call]] = queue.SimpleQueue()
        self._returns: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
        for _ in range(self._helpers):
            threading.Thread(target=self._help, daemon=True).start()

    def run(self, tasks: Sequence[Call]) -> None:
        remaining = iter(tasks)
        helpers = min(self._helpers, len(tasks) - 1)
        for _ in range(helpers):
            self._calls.put(remaining)
        for error in [_drain(remaining), *(self._returns.get() for _ in range(helpers))]:
            if error:
                raise error

    def _help(self) -> None:
        while True:
            self._returns.put(_drain(self._calls.get()))


_thread_pool = functools.cache(_ThreadPool)


def _drain(tasks: Iterator[Call]) -> Exception | None:
    try:
        for task in tasks:
            task()
    except Exception as error:
        return error
    return None
