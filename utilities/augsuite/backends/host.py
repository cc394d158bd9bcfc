"""The CPU."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

import augprim as ap
from augsuite import machine
from augsuite.backends.contract import ALIGNMENT, Pairs
from augsuite.references import Array
from augsuite.timing.rounds import Call, Measurement, in_a_row
from augsuite.timing.threads import wait_for_idle_threads, ways_to_run

_LIBC, _NO_ACCESS = ctypes.CDLL(None, use_errno=True), 0
_ROW_BYTES = 1 << 14
_SINE_TASKS = 2  # about a millisecond: the longer a sample, the likelier that another process breaks into it


class Host:
    peers: Sequence[str] = ("opencv", "pillow", "numpy", "librosa", "rpp", "torch", "scipy")
    launches = is_shared = False

    def __init__(self, threads: int) -> None:
        self._threads = threads

    def describe(self) -> dict[str, Any]:
        return {}

    def memory_bytes(self) -> int:
        return machine.memory_bytes()

    def turn(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def allocate(self, size: int) -> Array:
        spare = np.empty(size + ALIGNMENT, np.uint8)
        skip = -spare.ctypes.data % ALIGNMENT
        return spare[skip : skip + size]

    def allocate_fenced(self, count: int, size: int) -> tuple[Array, list[range]]:
        size += -size % mmap.PAGESIZE
        buffer = np.frombuffer(mmap.mmap(-1, (2 * count + 1) * size), np.uint8)
        for start in range(0, buffer.size, 2 * size):
            if _LIBC.mprotect(ctypes.c_void_p(buffer.ctypes.data + start), ctypes.c_size_t(size), _NO_ACCESS):
                raise OSError(ctypes.get_errno(), "cannot protect a page")
        return buffer, [range(start, start + size) for start in range(size, buffer.size, 2 * size)]

    def hold(self, contents: Array) -> Array:
        return contents

    def restore(self, pairs: Pairs) -> None:
        for buffer, held in pairs:
            np.copyto(buffer, held)

    def same(self, pairs: Pairs) -> list[bool]:
        return [bool((first.view(np.uint64) == second.view(np.uint64)).all()) for first, second in pairs]

    def download(self, buffer: Array, landing: Array | None) -> Array:
        return buffer

    def wait(self) -> None:
        """A call on the host is done when it returns."""

    def annotated(self, name: str, call: Call) -> Call:
        return call

    def copies(self, size: int) -> Sequence[Call]:
        source, target = self.allocate(size), self.allocate(size)
        source.fill(1)  # untouched pages would all be one shared page of zeros, which is always in cache
        parts = zip(np.array_split(target, self._threads), np.array_split(source, self._threads), strict=True)
        split = ways_to_run([functools.partial(np.copyto, *part) for part in parts], self._threads)[-1]
        # Python's threads take long to wake, and many of them longer than the copy. augprim's do not.
        rows = max(size // _ROW_BYTES, 1)
        src, out = (
            ap.as_batch([flat[: size - size % rows].reshape(1, rows, -1)], layout="PLN1") for flat in (source, target)
        )
        return [functools.partial(np.copyto, target, source), split, functools.partial(ap.image.copy, src, out=out)]

    def yardsticks(self) -> dict[str, Call]:
        # A busy machine slows a kernel on one thread and a kernel on all of them by quite different factors.
        alone = ways_to_run([_sines() for _ in range(_SINE_TASKS)], 1)[-1]
        together = ways_to_run([_sines() for _ in range(_SINE_TASKS * self._threads)], self._threads)[-1]
        return {"one thread": alone, "all threads": together}

    def wall_ms(self, call: Call) -> float:
        start = time.perf_counter_ns()
        call()
        return (time.perf_counter_ns() - start) / 1e6

    def sample(self, call: Call, repeats: int, wall_ms: float) -> Measurement:
        calls = in_a_row(call, repeats)
        start = time.perf_counter_ns()
        returned = calls()
        return Measurement((time.perf_counter_ns() - start) / 1e6 / repeats, returned)

    def settle(self) -> None:
        wait_for_idle_threads()

    def evict(self) -> None:
        self._eviction()

    @functools.cached_property
    def _eviction(self) -> Call:
        # Adding, because a fill may bypass the cache; on every thread, because each core has caches of its own.
        parts = np.array_split(np.zeros(2 * machine.last_level_cache_bytes() // 8, np.int64), self._threads)
        return ways_to_run([functools.partial(np.add, part, 1, out=part) for part in parts], self._threads)[-1]


def _sines() -> Call:
    """Eight passes over one row, so that the work stays in a core's own cache and seldom needs the GIL."""
    angles = np.linspace(0, 3, 1 << 15, dtype=np.float32)
    passes = np.broadcast_to(angles, (8, angles.size))
    out = np.lib.stride_tricks.as_strided(np.empty_like(angles), passes.shape, passes.strides)
    return functools.partial(np.sin, passes, out=out)
