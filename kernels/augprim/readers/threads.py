"""Python threads for decoders, which release the GIL. They are kept between calls, and made anew after a fork."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import os
from collections.abc import Callable, Sequence

from augprim import threads


def count_for(jobs: int) -> int:
    return min(threads.get_num_threads(), jobs)


def for_each(work: Callable[[int], None], indices: Sequence[int]) -> None:
    """Share ascending indices among the threads, the caller's included. Raise the error of the lowest that fails."""
    waiting = list(reversed(indices))
    errors: dict[int, Exception] = {}

    def drain() -> None:
        while not errors:
            try:
                index = waiting.pop()
            except IndexError:
                return
            try:
                work(index)
            except Exception as error:
                errors[index] = error

    most, helpers = threads.get_num_threads(), []
    try:
        with contextlib.suppress(RuntimeError):  # once the main thread has ended, Python lends no others
            for _ in range(min(most, len(indices)) - 1):
                helpers.append(_executor(most - 1).submit(drain))
        drain()
    finally:
        waiting.clear()
        # One that has not started is queued behind another call's work.
        for helper in [helper for helper in helpers if not helper.cancel()]:
            helper.result()
    if errors:
        try:
            raise errors[min(errors)]
        finally:
            errors.clear()  # or the error and this frame would keep each other, and the batch's memory


@functools.lru_cache(maxsize=1)
def _executor(count: int) -> concurrent.futures.Executor:
    return concurrent.futures.ThreadPoolExecutor(count, "augprim-imread")


os.register_at_fork(after_in_child=_executor.cache_clear)
