"""NPP's C interface: its structures, and calls that are made ready once and launched on any stream."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib

_PARTS = ("nppial", "nppicc", "nppidei", "nppif", "nppig", "nppim", "nppist", "nppitc")
_CUDA_FAILED = -1000  # this status and those below it; the other negative ones are objections to the arguments


def _structure(name: str, **fields: Any) -> Any:
    return type(name, (ctypes.Structure,), {"_fields_": list(fields.items())})


_INT, _POINTER = ctypes.c_int, ctypes.c_void_p
_ENDS = {"pSrc": _POINTER, "nSrcStep": _INT, "pDst": _POINTER, "nDstStep": _INT}

Point = _structure("NppiPoint", x=_INT, y=_INT)
Size = _structure("NppiSize", width=_INT, height=_INT)
Rect = _structure("NppiRect", x=_INT, y=_INT, width=_INT, height=_INT)
Descriptor = _structure("NppiImageDescriptor", pData=_POINTER, nStep=_INT, oSize=Size)
MirrorItem = _structure("NppiMirrorBatchCXR", **_ENDS)
ResizeItem = _structure("NppiResizeBatchCXR", **_ENDS)
ResizeRegions = _structure("NppiResizeBatchROI_Advanced", oSrcRectROI=Rect, oDstRectROI=Rect)
TwistItem = _structure("NppiColorTwistBatchCXR", **_ENDS, pTwist=_POINTER)
AffineItem = _structure("NppiWarpAffineBatchCXR", **_ENDS, pCoeffs=_POINTER, aTransformedCoeffs=ctypes.c_double * 6)
PerspectiveItem = _structure(
    "NppiWarpPerspectiveBatchCXR", **_ENDS, pCoeffs=_POINTER, aTransformedCoeffs=ctypes.c_double * 9
)
Context = _structure(
    "NppStreamContext",
    hStream=_POINTER,
    nCudaDeviceId=_INT,
    nMultiProcessorCount=_INT,
    nMaxThreadsPerMultiProcessor=_INT,
    nMaxThreadsPerBlock=_INT,
    nSharedMemPerBlock=ctypes.c_size_t,
    nCudaDevAttrComputeCapabilityMajor=_INT,
    nCudaDevAttrComputeCapabilityMinor=_INT,
    nStreamFlags=ctypes.c_uint,
    nReserved0=_INT,
)


class Launch(NamedTuple):
    """A call but for its stream. Python's integers go as C's ints; all else must be of a type of ctypes."""

    name: str  # without "nppi" and "_Ctx"
    arguments: Sequence[Any]

    def __call__(self, context: Any) -> None:
        status = _function(self.name)(*self.arguments, context)
        if status <= _CUDA_FAILED:
            raise RuntimeError(f"nppi{self.name}_Ctx failed with status {status}")
        if status < 0:
            raise NotImplementedError(f"nppi{self.name}_Ctx refuses this, with status {status}")


def launch(name: str, *arguments: Any) -> Launch:
    return Launch(name, arguments)


@functools.cache
def libraries() -> list[ctypes.CDLL]:
    """From NVIDIA's wheel, conda or the toolkit, wherever CuPy would look for its own."""
    return [ctypes.CDLL(load_nvidia_dynamic_lib(part).abs_path) for part in _PARTS]


@functools.cache
def _function(name: str) -> Any:
    for library in libraries():
        if function := getattr(library, f"nppi{name}_Ctx", None):
            return function
    raise NotImplementedError(f"this release of NPP has no nppi{name}_Ctx")


def context(stream: Any) -> Any:
    device = cupy.cuda.Device()
    names = ("MultiProcessorCount", "MaxThreadsPerMultiProcessor", "MaxThreadsPerBlock", "MaxSharedMemoryPerBlock")
    limits = [device.attributes[name] for name in names]
    capability = divmod(int(device.compute_capability), 10)
    return Context(stream.ptr, device.id, *limits, *capability, int(stream.is_non_blocking))


def current_context() -> Any:
    return context(cupy.cuda.get_current_stream())


def pointer(array: Any) -> Any:
    """To the GPU's memory, which it keeps alive."""
    address: Any = ctypes.c_void_p(array.data.ptr)
    address.owner = array
    return address


def on_device(values: Any, dtype: Any) -> Any:
    return pointer(cupy.asarray(np.ascontiguousarray(values, dtype)))


def on_host(values: Any, dtype: Any) -> Any:
    return np.ctypeslib.as_ctypes(np.array(values, dtype).ravel())


def pointers(addresses: Sequence[Any]) -> Any:
    """A list in the host's memory."""
    array: Any = (ctypes.c_void_p * len(addresses))(*addresses)
    array.owners = addresses
    return array


def records(items: Sequence[Any]) -> Any:
    """A list of structures in the GPU's memory."""
    return on_device(np.frombuffer(b"".join(map(bytes, items)), np.uint8), np.uint8)


def scratch(query: str, *arguments: Any, size: Any, after: Sequence[Any] = ()) -> Any:
    """As much memory as a function of NPP's asks for through `size`."""
    launch(query, *arguments, ctypes.pointer(size), *after)(current_context())
    return pointer(cupy.empty(max(size.value, 1), np.uint8))
