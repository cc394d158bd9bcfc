"""Calls a kernel again on the same batch, also on other numbers of threads, to find races."""

from __future__ import annotations

import contextlib
import functools
import sys
import time
from collections.abc import Iterator, Sequence

import threadpoolctl

import augprim as ap
from augsuite.engine.check.compare_batch import Check
from augsuite.engine.check.kernel_call import CallRejected, StagedBatch
from augsuite.implementations import PreparedCall
from augsuite.results import Status

_PATIENCE_S = 2.0  # a slow kernel gets fewer repeats


def check_repeats(
    staged: StagedBatch, prepared: PreparedCall, check: Check, repeats: int, thread_counts: Sequence[int]
) -> None:
    """The output holds a result that has passed. Raises CallRejected if a further call gives another."""
    accepted = staged.output.snapshot()
    staged.reset()
    blank = staged.output.snapshot()

    def call_again(how: str, must_agree: bool) -> None:
        staged.output.load(blank)
        with staged.foreign_code():
            result = prepared.collect(prepared.ways[0]())
            staged.backend.wait()
        if result is not staged.request.out:
            staged.store(result)
        if staged.output.equals(accepted):
            return
        staged.reject_stray_writes(f"{how}, it wrote")
        fault = check(staged.outputs()).fault
        if fault or must_agree:
            raise CallRejected(Status.FAILED, f"{how} gave another result than the first{fault and f': {fault}'}")

    deadline = time.monotonic() + _PATIENCE_S
    for number in range(2, repeats + 2):
        # Floats that threads add up in any order may differ in their last bits.
        call_again(f"call {number} on the same inputs", must_agree=staged.request.out.dtype.kind != "f")
        if time.monotonic() > deadline:
            break
    for count in thread_counts:  # other strips may round otherwise
        with thread_count(count):
            call_again(f"a call on {count} thread{'s' * (count > 1)}", must_agree=False)


@contextlib.contextmanager
def thread_count(count: int) -> Iterator[None]:
    """Give augprim, OpenMP and, if it is loaded, OpenCV so many threads for a while."""
    with contextlib.ExitStack() as stack:
        stack.callback(ap.set_num_threads, ap.get_num_threads())
        ap.set_num_threads(count)
        stack.enter_context(_loaded_libraries(len(sys.modules)).limit(limits=count, user_api="openmp"))
        if opencv := sys.modules.get("cv2"):
            stack.callback(opencv.setNumThreads, opencv.getNumThreads())
            opencv.setNumThreads(count)
        yield


@functools.lru_cache(maxsize=1)
def _loaded_libraries(modules: int) -> threadpoolctl.ThreadpoolController:
    """Finding them takes milliseconds, so it is done again only after an import."""
    return threadpoolctl.ThreadpoolController()
