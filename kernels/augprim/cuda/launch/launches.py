"""Uploads a plan's tables and launches through CuPy, on the caller's current stream. Nothing here waits for the GPU."""

from __future__ import annotations

import collections
import functools
import threading
import weakref
from typing import Any

import numpy as np

from augprim.batches import devices
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import AnyKernel, Launch, Work, module_of
from augprim.cuda.launch import nvrtc_compile
from augprim.cuda.source.launchable import TAPS_ENTRY, Grid, Launchable
from augprim.cuda.tiles import launch_tables, resize_tensor_core

# The tables of dropped plans, with the events after which no stream reads them any more.
_retired: collections.deque[tuple[Any, dict[tuple[int, int], Any]]] = collections.deque()


def prepare(kernel: AnyKernel, work: Work, device: str) -> Launch:
    with devices.selected(device):
        _release_finished()
        launch = functools.partial(_Launch, device=devices.gpu_index(device))
        return resize_tensor_core.split_by_method(kernel, work, launch)


def tables_of(kernel: AnyKernel, work: Work, processors: int) -> Launchable:
    module = launch_tables if isinstance(kernel, Kernel) else module_of(kernel, "cuda")
    tables: Launchable = module.tables(kernel, work, processors)
    return tables


class _Launch:
    def __init__(self, kernel: AnyKernel, work: Work, device: int) -> None:
        self._cuda = cuda = devices.cupy().cuda
        self._device = device
        self._tables = tables = tables_of(kernel, work, _processors(device))
        self._passes = [(nvrtc_compile.entry_point(kernel, device, name), grid) for name, grid in tables.passes.items()]
        # The tables are made on a stream of our own, so that no launch waits behind the work of another's stream.
        with _upload_stream(device) as stream:
            memory = _uploaded(tables.content, len(tables.content) + tables.taps_bytes, stream)
            if tables.taps is not None:
                grid, arguments = tables.taps
                _start(nvrtc_compile.entry_point(kernel, device, TAPS_ENTRY), grid, arguments(memory.ptr), stream)
            self._ready = cuda.Event(disable_timing=True)
            self._ready.record(stream)
        self._address: int = memory.ptr
        self._last_uses: dict[tuple[int, int], Any] = {}
        weakref.finalize(self, _retired.append, (memory, self._last_uses))

    def __call__(self, bases: tuple[int, ...], packed_params: bytes, count: int) -> None:
        cuda, tables = self._cuda, self._tables
        if cuda.runtime.getDevice() != self._device:
            with cuda.Device(self._device):
                return self(bases, packed_params, count)
        stream = cuda.get_current_stream()
        # The per-thread default stream has one handle for all threads.
        user = stream.ptr, threading.get_ident() if stream.ptr == cuda.runtime.streamPerThread else 0
        last_use = self._last_uses.get(user)
        if last_use is None:
            stream.wait_event(self._ready)
            last_use = self._last_uses.setdefault(user, cuda.Event(disable_timing=True))
        # CuPy's pool hands this memory out again only for later work on the same stream.
        spilled = _uploaded(packed_params, len(packed_params), stream) if count > tables.inline_samples else None
        if tables.scratch_bytes:
            scratch = cuda.alloc(tables.scratch_bytes)
            bases = (*bases, scratch.ptr)
        arguments = tables.arguments(self._address, bases, packed_params, count, 0 if spilled is None else spilled.ptr)
        for function, grid in self._passes:
            _start(function, grid, arguments, stream)
        last_use.record(stream)
        return None


def _start(function: Any, grid: Grid, arguments: bytes, stream: Any) -> None:
    # CuPy passes a NumPy array of one element by value.
    by_value = np.frombuffer(arguments, _opaque(len(arguments)))
    function((grid.blocks,), (grid.threads,), (by_value,), grid.shared_bytes, stream)


def _uploaded(content: bytes, size: int, stream: Any) -> Any:
    memory = devices.cupy().cuda.alloc(size)
    # The driver takes its copy of pageable memory before it returns.
    memory.copy_from_host_async(devices.address_of(np.frombuffer(content, np.uint8)), len(content), stream)
    return memory


def _release_finished() -> None:
    for _ in range(len(_retired)):
        try:
            entry = _retired.popleft()
        except IndexError:  # another thread took it
            return
        if not all(event.done for event in entry[1].values()):
            _retired.append(entry)


@functools.cache
def _opaque(size: int) -> np.dtype[np.void]:
    return np.dtype((np.void, size))


@functools.cache
def _upload_stream(device: int) -> Any:
    return devices.cupy().cuda.Stream(non_blocking=True)


@functools.cache
def _processors(device: int) -> int:
    return int(devices.cupy().cuda.Device(device).attributes["MultiProcessorCount"])
