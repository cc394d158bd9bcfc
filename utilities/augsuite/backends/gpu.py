"""An NVIDIA GPU, through CuPy. Making one initialises CUDA, so only workers do."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import sys
import time
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import augprim as ap
from augsuite.backends.contract import Pairs
from augsuite.backends.gpu_fences import FencedMemory
from augsuite.errors import UsageError
from augsuite.references import Array
from augsuite.timing.rounds import Call, Measurement, in_a_row
from augsuite.timing.turns import Turns

_DELAY_SOURCE = r"""
extern "C" __global__ void delay(unsigned long long nanoseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    } while (now - start < nanoseconds);
}
"""
_DIFFER_SOURCE = r"""
extern "C" __global__ void differ(
    const unsigned long long* first, const unsigned long long* second, unsigned long long count, int* found
) {
    unsigned long long step = (unsigned long long)gridDim.x * blockDim.x;
    for (unsigned long long i = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step)
        if (first[i] != second[i]) *found = 1;
}
"""
_LONGEST_DELAY_MS = 20.0


class Gpu:
    peers: Sequence[str] = ("torchvision", "npp", "cupy", "torchaudio", "torch")
    launches = True

    def __init__(self, turns: Turns | None = None) -> None:
        try:
            ap.batch([], dtype="U8").gpu()
        except RuntimeError as error:
            raise UsageError(str(error)) from None
        import cupy

        self._cupy = cupy
        self._turns = turns or Turns()
        self.is_shared = self._turns.in_company
        self._launching_ms: weakref.WeakKeyDictionary[Call, float] = weakref.WeakKeyDictionary()
        self._attributes = cupy.cuda.Device().attributes
        self._delay = cupy.RawKernel(_DELAY_SOURCE, "delay")
        self._differ = cupy.RawKernel(_DIFFER_SOURCE, "differ")
        self._start, self._stop = cupy.cuda.Event(), cupy.cuda.Event()
        self._all_done = cupy.cuda.Event(disable_timing=True)
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._fenced = FencedMemory(cupy, self._driver)
        # Before CUDA 12.5 no event spans streams, so the host waits for the device, and its launch time counts.
        self._spans_streams = hasattr(self._driver, "cuCtxRecordEvent")

    def describe(self) -> dict[str, Any]:
        runtime = self._cupy.cuda.runtime
        # Two transfers a clock; the clock is in kHz and the width in bits.
        peak = 2e-6 * self._attributes.get("MemoryClockRate", 0) * self._attributes.get("GlobalMemoryBusWidth", 0) / 8
        return {
            "gpu": runtime.getDeviceProperties(runtime.getDevice())["name"].decode(),
            "gpu_peak_gb_per_s": round(peak) or None,
            "cuda_driver": runtime.driverGetVersion(),
            "cupy": self._cupy.__version__,
        }

    def memory_bytes(self) -> int:
        return int(self._cupy.cuda.Device().mem_info[1])

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        with self._turns.alone() as starts_here:
            try:
                yield
            finally:
                if starts_here:
                    with contextlib.suppress(RuntimeError):  # a fault is reported by whoever caused it
                        self._vacate()

    def _vacate(self) -> None:
        """The next worker needs an idle device, and the memory that our allocators keep for later."""
        self.wait()
        self._cupy.get_default_memory_pool().free_all_blocks()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()

    def allocate(self, size: int) -> Any:
        return self._cupy.empty(size, np.uint8)

    def allocate_fenced(self, count: int, size: int) -> tuple[Any, list[range]]:
        return self._fenced.allocate(count, size)

    def hold(self, contents: Array) -> Any:
        held = self.allocate(contents.size)
        held.set(contents)
        self.wait()
        return held

    def restore(self, pairs: Pairs) -> None:
        for buffer, held in pairs:
            buffer.data.copy_from_device_async(held.data, held.nbytes, self._cupy.cuda.get_current_stream())
        self.wait()

    def same(self, pairs: Pairs) -> list[bool]:
        found = self._cupy.zeros(len(pairs), np.int32)
        for index, (first, second) in enumerate(pairs):
            self._differ((1024,), (256,), (first, second, np.uint64(first.nbytes // 8), found[index:]))
        return [not differs for differs in found.get()]

    def download(self, buffer: Any, landing: Array | None) -> Array:
        contents: Array = buffer.get(out=landing)
        return contents

    def wait(self) -> None:
        self._cupy.cuda.runtime.deviceSynchronize()

    def annotated(self, name: str, call: Call) -> Call:
        nvtx = self._cupy.cuda.nvtx

        def in_range() -> object:
            nvtx.RangePush(name)
            try:
                return call()
            finally:
                nvtx.RangePop()

        return in_range if nvtx.available else call  # CuPy can be built without it

    def copies(self, size: int) -> Sequence[Call]:
        source, target = self._cupy.zeros(size, np.uint8), self.allocate(size)
        return [lambda: target.data.copy_from_device_async(source.data, size, self._cupy.cuda.get_current_stream())]

    def yardsticks(self) -> dict[str, Call]:
        angles = self._cupy.asarray(np.linspace(0, 3, 1 << 22, dtype=np.float32))
        return {"all threads": functools.partial(self._cupy.sin, angles, out=self._cupy.empty_like(angles))}

    def wall_ms(self, call: Call) -> float:
        self.wait()
        start = time.perf_counter_ns()
        call()
        with contextlib.suppress(TypeError):  # not every callable can be a weak key
            self._launching_ms[call] = (time.perf_counter_ns() - start) / 1e6
        self.wait()
        return (time.perf_counter_ns() - start) / 1e6

    def sample(self, call: Call, repeats: int, wall_ms: float) -> Measurement:
        """From the start of the first call's work to the end of the last one's, on whichever streams that runs."""
        cuda, stream = self._cupy.cuda, self._cupy.cuda.get_current_stream()
        calls = in_a_row(call, repeats)
        if self._spans_streams:
            # The delay holds all streams until every launch is queued; else Python's time would count as the GPU's.
            launching_ms = self._launching_ms[call] if call in self._launching_ms else wall_ms  # noqa: SIM401
            delay_ms = min(0.1 + repeats * min(1.5 * wall_ms, 3 * launching_ms), _LONGEST_DELAY_MS)
            self._for_all_streams("cuCtxRecordEvent", self._all_done)  # an earlier call may still run on another
            stream.wait_event(self._all_done)
            self._delay((1,), (1,), (np.uint64(delay_ms * 1e6),))
            self._start.record(stream)
            self._for_all_streams("cuCtxWaitEvent", self._start)
        else:
            self._start.record(stream)
            self.wait()
        returned = calls()
        if self._spans_streams:
            self._for_all_streams("cuCtxRecordEvent", self._all_done)
            stream.wait_event(self._all_done)
        else:
            self.wait()
        self._stop.record(stream)
        self.wait()
        return Measurement(float(cuda.get_elapsed_time(self._start, self._stop)) / repeats, returned)

    def _for_all_streams(self, function: str, event: Any) -> None:
        """CuPy does not wrap these two functions of the driver."""
        context = ctypes.c_void_p(self._cupy.cuda.driver.ctxGetCurrent())
        if status := getattr(self._driver, function)(context, ctypes.c_void_p(event.ptr)):
            raise self._cupy.cuda.driver.CUDADriverError(status)

    def settle(self) -> None:
        self.wait()

    def evict(self) -> None:
        self._ballast.fill(0)

    @functools.cached_property
    def _ballast(self) -> Any:
        return self.allocate(2 * self._attributes["L2CacheSize"])
