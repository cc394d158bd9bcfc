"""Threads for the peers and the copy, so that a library without threads of its own still gets every core."""

from __future__ import annotations

import functools
import queue
import threading
from collections.abc import Iterator, Sequence

from augsuite.timing.rounds import Call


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
