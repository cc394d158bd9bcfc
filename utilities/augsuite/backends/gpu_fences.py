"""GPU memory with unmapped addresses between its parts, through the driver's virtual memory calls."""

from __future__ import annotations

import ctypes
import weakref
from typing import Any

import numpy as np

_PINNED, _ON_A_DEVICE, _READ_AND_WRITE = 1, 1, 3
_LEAST_PARTS = 8  # so that one kind of mapping serves all batches


class _Properties(ctypes.Structure):
    """CUmemAllocationProp."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("type", "handle_types", "location_type", "device")),
        ("win32_handle", ctypes.c_void_p),
        ("flags", ctypes.c_ubyte * 8),
    )


class _Lease:
    """The owner of an array's memory, whose end hands the mapping back."""


class FencedMemory:
    """Mapping takes milliseconds, so a mapping is kept for the next array once its own is gone."""

    def __init__(self, cupy: Any, driver: ctypes.CDLL) -> None:
        self._cupy, self._driver = cupy, driver
        self._free: dict[tuple[int, int], list[int]] = {}  # addresses, by the number and the size of the parts

    def allocate(self, count: int, size: int) -> tuple[Any, list[range]]:
        """See `Backend.allocate_fenced`."""
        cuda, unit = self._cupy.cuda, ctypes.c_size_t()
        properties = _Properties(_PINNED, 0, _ON_A_DEVICE, cuda.runtime.getDevice())
        self._call("cuMemGetAllocationGranularity", ctypes.byref(unit), ctypes.byref(properties), 0)
        count, size = max(count, _LEAST_PARTS), size + -size % unit.value
        whole = (2 * count + 1) * size
        parts = [range(start, start + size) for start in range(size, whole, 2 * size)]
        free = self._free.setdefault((count, size), [])
        address, lease = free.pop() if free else self._map(whole, parts, properties), _Lease()
        weakref.finalize(lease, free.append, address)
        memory = cuda.UnownedMemory(address, whole, lease, properties.device)
        return self._cupy.ndarray(whole, np.uint8, cuda.MemoryPointer(memory, 0)), parts

    def _map(self, whole: int, parts: list[range], properties: _Properties) -> int:
        wide, address = ctypes.c_uint64, ctypes.c_uint64()
        access = (ctypes.c_int * 3)(_ON_A_DEVICE, properties.device, _READ_AND_WRITE)
        self._call("cuMemAddressReserve", ctypes.byref(address), wide(whole), wide(0), wide(0), wide(0))
        for part in parts:
            handle, start, size = wide(), wide(address.value + part.start), wide(len(part))
            self._call("cuMemCreate", ctypes.byref(handle), size, ctypes.byref(properties), wide(0))
            self._call("cuMemMap", start, size, wide(0), handle, wide(0))
            self._call("cuMemRelease", handle)  # the mapping keeps it
            self._call("cuMemSetAccess", start, size, access, wide(1))
        return address.value

    def _call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._driver, function)(*arguments):
            raise self._cupy.cuda.driver.CUDADriverError(status)
