"""As much of CuPy as a launch uses, on host memory. A stream runs its work on the shim, and only when it is waited for.

As in CuPy, freed memory goes at once to the next allocation on its stream, whatever is still queued there.
"""

import collections
import contextlib
import ctypes
import itertools
import threading
from types import SimpleNamespace

import numpy as np

import augprim as ap
import shim
from augprim.batches import devices
from augprim.batches.placement import Placement
from augprim.cuda.launch import driver, nvrtc_compile

PER_THREAD = 2  # the handle that stands for each thread's own stream
_NO_CONTEXT = 201
_handles = itertools.count(3)
_LAUNCH_KERNEL = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, *[ctypes.c_uint] * 7, *[ctypes.c_void_p] * 3)


class Stream:
    def __init__(self, ptr=None):
        self.ptr, self.queue, self.free = next(_handles) if ptr is None else ptr, [], collections.defaultdict(list)

    def is_capturing(self):
        return False

    def synchronize(self):
        while self.queue:
            self.queue.pop(0)()


class Pointer:
    def __init__(self, gpu, ptr, end, owner):
        self._gpu, self.ptr, self._end, self._owner = gpu, ptr, end, owner

    def __add__(self, offset):
        return Pointer(self._gpu, self.ptr + offset, self._end, self._owner)

    def copy_from_host_async(self, mem, size, stream):
        assert self.ptr + size <= self._end and size <= 64 << 10, "beyond the allocation, or a copy that may wait"
        ptr, content = self.ptr, ctypes.string_at(mem, size)
        self._gpu.calls.append("copy")
        stream.queue.append(lambda: ctypes.memmove(ptr, content, size))


class _Lease:
    def __init__(self, block, free):
        self._block, self._free = block, free

    def __del__(self):
        self._free.append(self._block)


class Gpu:
    """Stands in for the module `cupy`. `calls` lists the copies and the entry points that were queued."""

    def __init__(self, monkeypatch):
        self.calls, self.blocks, self.stream, self._local = [], [], Stream(0), threading.local()
        runtime = SimpleNamespace(streamPerThread=PER_THREAD)
        self.cuda = SimpleNamespace(
            runtime=runtime, Device=_Device, alloc=self._alloc, get_current_stream=self._current
        )
        monkeypatch.setattr(devices, "cupy", lambda: self)
        monkeypatch.setattr(nvrtc_compile, "entry_point", self._entry_point)
        self._functions, self._launch_kernel = {}, _LAUNCH_KERNEL(self._driver_launch)
        address = ctypes.cast(self._launch_kernel, ctypes.c_void_p).value
        monkeypatch.setattr(driver, "launch_kernel_address", lambda: address)
        # Plans are kept by the device's name, and those of this one must not reach another.
        self.device = f"gpu:{next(_handles) + 100}"
        runtime.getDevice = lambda: devices.gpu_index(self.device)

    def use(self, stream):
        self._local.stream = stream

    def empty(self, size, dtype):
        return SimpleNamespace(data=self._alloc(size * np.dtype(dtype).itemsize))

    def shared(self, batch):
        """View a host batch as one on this device."""
        where = batch._placement
        there = Placement(where.shapes, where.offsets, where.dtype, where.layout, self.device)
        return ap.Batch._assemble(there, batch._base, batch, None)

    def read(self, batch):
        starts = (batch._base + offset for offset in batch._placement.offsets.tolist())
        contents = map(ctypes.string_at, starts, batch._placement.sizes.tolist())
        return [np.frombuffer(each, batch.dtype).reshape(n) for each, n in zip(contents, batch.shape, strict=True)]

    def _current(self):
        return getattr(self._local, "stream", self.stream)

    def _alloc(self, size):
        free = self._current().free[size]
        if not free:
            self.blocks.append(np.full(size // 16 + 1, np.nan, np.complex128))
            free.append(self.blocks[-1].ctypes.data)
        return Pointer(self, (start := free.pop()), start + size, _Lease(start, free))

    def _entry_point(self, kernel, device, name):
        def through_cupy(grid, block, arguments, shared_bytes, stream):
            (by_value,) = arguments
            assert by_value.size == 1 and by_value.nbytes == shim.argument_bytes(kernel, name) <= 4096
            self._local.has_context = True
            self._queue(kernel, name, (*grid, *block, shared_bytes), by_value.tobytes(), stream)

        through_cupy.ptr = next(_handles) << 32
        self._functions[through_cupy.ptr] = kernel, name
        return through_cupy

    def _driver_launch(self, function, x, y, z, threads, down, deep, shared_bytes, handle, parameters, extra):
        if not hasattr(self._local, "has_context"):
            return _NO_CONTEXT
        (kernel, name), stream = self._functions[function], self._current()
        assert (y, z, down, deep, handle or 0, extra) == (1, 1, 1, 1, stream.ptr, None)
        content = ctypes.string_at(ctypes.c_void_p.from_address(parameters), shim.argument_bytes(kernel, name))
        self._queue(kernel, name, (x, threads, shared_bytes), content, stream)
        return 0

    def _queue(self, kernel, name, grid, arguments, stream):
        self.calls.append(name)
        stream.queue.append(lambda: shim.run_unguarded(kernel, name, grid, arguments))


class _Device(contextlib.nullcontext):
    attributes = {"MultiProcessorCount": 132}  # noqa: RUF012
