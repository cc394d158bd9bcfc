"""Time a call kernel by kernel. It waits for each, so this has rounds of its own, after the timed ones."""

from __future__ import annotations

import collections
import functools

from augprim import debug
from augsuite.backends import Backend
from augsuite.results import KernelTimes
from augsuite.timing.rounds import Call, Series

_WHOLE_CALL = "whole call"


def profile(
    backend: Backend, name: str, timed: Series, *, rounds: int, cold: bool, by_kernel: bool
) -> list[KernelTimes]:
    """Only augprim's launches can be seen, so without `by_kernel` the call is timed as one."""
    samples: dict[str, list[float]] = collections.defaultdict(list)

    def measure(kernel: str, launch: Call) -> None:
        samples[kernel].append(backend.sample(backend.annotated(kernel, launch), 1, timed.wall_ms).ms)

    def run(call: Call) -> None:
        call()  # plans the launches anew, and wakes the threads
        samples.clear()
        for _ in range(rounds):
            if cold:
                backend.evict()
            backend.annotated(name, call)()

    if by_kernel:
        with debug.intercepted(measure):
            run(timed.call)
    else:
        run(functools.partial(measure, _WHOLE_CALL, timed.call))
    return [KernelTimes(kernel, len(each), sum(each), min(each), max(each)) for kernel, each in samples.items()]
