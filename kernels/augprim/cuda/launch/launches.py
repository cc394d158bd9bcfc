"""Uploads a plan's tables and launches through CuPy, on the caller's current stream. Nothing here waits for the GPU.

Each stream has its own copy of the tables, made in its own order, so no event is needed. Nor does a copy need to
outlive the launches that read it: CuPy's pool hands memory out again only for later work on the same stream.
"""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Sequence
from typing import Any

from augprim.batches import devices
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import AnyKernel, Launch, Work, in_turn, module_of
from augprim.compiler.passes.flatten import Folds
from augprim.cuda.launch import driver, nvrtc_compile
from augprim.cuda.source.launchable import TAPS_ENTRY, Launchable
from augprim.cuda.tiles import launch_tables

_STREAMS_KEPT = 16
_QUEUED_BYTES = 64 << 10  # up to this size, the driver queues a copy from pageable memory without waiting
_ROUNDED_BYTES = 64 << 20


class _Thread(threading.local):
    def __init__(self) -> None:
        self.token = object()  # unlike the thread's number, it passes to no later thread


_thread = _Thread()


def prepare(kernel: AnyKernel, work: Work, device: str) -> Launch:
    index = devices.gpu_index(device)
    return in_turn([_Launch(each, tables, index) for each, tables in tables_of(kernel, work, _processors(index))])


def tables_of(kernel: AnyKernel, work: Work, processors: int) -> Sequence[tuple[AnyKernel, Launchable]]:
    """Lay the work out for the kernels that do it."""
    if isinstance(kernel, Kernel):
        return launch_tables.writer(kernel, Folds()).tables(work.records().tobytes(), processors)
    return [(kernel, module_of(kernel, "cuda").tables(kernel, work, processors))]


class Launcher:
    """Launches one kernel on pieces of any shapes, which it first folds."""

    def __init__(self, kernel: Kernel, folds: Folds, device: str) -> None:
        self._writer, self._device = launch_tables.writer(kernel, folds), devices.gpu_index(device)
        self._processors = _processors(self._device)

    def prepare(self, pieces: bytes) -> Launch | None:
        """Lay the records of some pieces out once for many launches, unless they are beyond the GPU's limits."""
        try:
            found = self._writer.tables(pieces, self._processors)
        except ValueError:  # the op's planner meets it again, and names the arguments
            return None
        if len(found) == 1:
            return _Launch(*found[0], self._device)
        return in_turn([_Launch(kernel, tables, self._device) for kernel, tables in found])


class _Launch:
    __slots__ = ("_copies", "_device", "_kernel", "_tables")

    def __init__(self, kernel: AnyKernel, tables: Launchable, device: int) -> None:
        self._kernel, self._tables, self._device = kernel, tables, device
        # By stream: the tables, and the stream itself, so that its handle passes to no other. None before any call.
        self._copies: dict[Any, tuple[Any, Any]] | None = None

    def __call__(self, bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
        cuda, tables = devices.cupy().cuda, self._tables
        if cuda.runtime.getDevice() != self._device:
            with cuda.Device(self._device):
                return self(bases, packed_params, count)
        stream, size = cuda.get_current_stream(), len(tables.content) + tables.taps_bytes
        if (copies := self._copies) is None:
            # Most plans for new shapes run once, so a first call keeps nothing. With few sizes, the pool has one ready.
            self._copies = {}
            memory = self._filled(cuda, 1 << (size - 1).bit_length() if size < _ROUNDED_BYTES else size, stream)
        else:
            # The per-thread default stream has one handle for all threads.
            key = _thread.token if stream.ptr == cuda.runtime.streamPerThread else stream.ptr
            if (copy := copies.get(key)) is None:
                if len(copies) >= _STREAMS_KEPT:
                    copies.clear()
                copy = copies[key] = self._filled(cuda, size, stream), stream
            memory = copy[0]
        spilled = _uploaded(cuda, packed_params, len(packed_params), stream) if count > tables.inline_samples else None
        if tables.scratch_bytes:
            scratch = cuda.alloc(tables.scratch_bytes)
            bases = (*bases, scratch.ptr)
        arguments = tables.arguments(memory.ptr, bases, packed_params, count, 0 if spilled is None else spilled.ptr)
        for name, grid in tables.passes.items():
            driver.start(nvrtc_compile.entry_point(self._kernel, self._device, name), grid, arguments, stream)
        return None

    def _filled(self, cuda: Any, size: int, stream: Any) -> Any:
        if stream.ptr and stream.is_capturing():  # the graph would write to memory that has since been freed
            raise RuntimeError("a stream that is capturing cannot take new shapes: first make the call twice on it")
        content, taps = self._tables.content, self._tables.taps
        memory = _uploaded(cuda, content, size, stream) if content else cuda.alloc(size)
        if taps is not None:
            function = nvrtc_compile.entry_point(self._kernel, self._device, TAPS_ENTRY)
            driver.start(function, taps[0], memory.ptr.to_bytes(8, "little") + taps[1], stream)
        return memory


def _uploaded(cuda: Any, content: bytes, size: int, stream: Any) -> Any:
    """Allocate `size` bytes that start with `content`. The driver takes its copy of that before it returns."""
    memory, source, length = cuda.alloc(size), ctypes.cast(content, ctypes.c_void_p).value or 0, len(content)  # type: ignore[arg-type]
    for start in range(0, length, _QUEUED_BYTES):
        target = memory + start if start else memory
        target.copy_from_host_async(source + start, min(length - start, _QUEUED_BYTES), stream)
    return memory


@functools.cache
def _processors(device: int) -> int:
    return int(devices.cupy().cuda.Device(device).attributes["MultiProcessorCount"])
