"""Python threads for decoders, which release the GIL. They are kept between calls, and made anew after a fork."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from augprim import threads


def for_each(work: Callable[[int], None], indices: Sequence[int]) -> None:
    """Shares ascending indices among the threads, the caller's included. Raises the error of the lowest that fails."""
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

    most = threads.get_num_threads()
    helpers = [_executor(most - 1).submit(drain) for _ in range(min(most, len(indices)) - 1)]
    try:
        drain()
    finally:
        waiting.clear()
        # One that has not started is queued behind another call's work.
        for helper in [helper for helper in helpers if not helper.cancel()]:
            helper.result()
    if errors:
        raise errors[min(errors)]


@functools.lru_cache(maxsize=1)
def _executor(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "augprim-imread")


os.register_at_fork(after_in_child=_executor.cache_clear)
