"""NPP's C interface: its structures, pictures as it sees them, and calls that are made ready once for any stream."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import cupy
import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib

from augsuite.implementations.peers import BOTH_DEPTHS, Op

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


@dataclasses.dataclass(frozen=True)
class Picture:
    array: Any  # CuPy's view of it, as (height, width, channels)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def floats(self) -> bool:
        return bool(self.array.dtype == np.float32)

    @property
    def white(self) -> int:
        return 1 if self.floats else 255

    @property
    def packed(self) -> bool:
        return bool(self.shape[2] == 3 and self.array.strides[1:] == (3 * self.array.itemsize, self.array.itemsize))

    @property
    def depth(self) -> str:
        return "32f" if self.floats else "8u"

    @property
    def layout(self) -> str:
        return "C1" if self.shape[2] == 1 else "C3" if self.packed else "P3"

    @property
    def kind(self) -> str:
        """How the names of NPP's functions end."""
        return f"{self.depth}_{self.layout}R"

    @property
    def start(self) -> Any:
        return pointers([plane.start for plane in self.planes()]) if self.layout == "P3" else pointer(self.array)

    @property
    def step(self) -> int:
        return int(max(self.array.strides[0], self.shape[1] * self.array.itemsize * (3 if self.packed else 1)))

    @property
    def rows(self) -> tuple[Any, int]:
        return self.start, self.step

    @property
    def size(self) -> Any:
        return Size(self.shape[1], self.shape[0])

    @property
    def rect(self) -> Any:
        return Rect(0, 0, self.shape[1], self.shape[0])

    def cut(self, x: int, y: int, width: int, height: int) -> Picture:
        return Picture(self.array[y : y + height, x : x + width])

    def planes(self) -> list[Picture]:
        return [Picture(self.array[..., channel : channel + 1]) for channel in range(self.shape[2])]

    def flat(self) -> Picture | None:
        """All its values as one plane, if they lie so."""
        height, width, channels = self.shape
        if self.packed:
            return Picture(self.array.reshape(height, 3 * width, 1))
        if channels == 1 or self.array.strides[2] == height * self.array.strides[0]:
            return Picture(self.array.transpose(2, 0, 1).reshape(channels * height, width, 1))
        return None

    def blank(self) -> Picture:
        return Picture(cupy.empty(self.shape, self.array.dtype))

    def pixel(self, values: Any) -> Any:
        """NPP takes the value of one channel as it is, and those of three by address."""
        if self.shape[2] == 3:
            return on_host(np.broadcast_to(values, 3), self.array.dtype)
        value = np.ravel(values)[0]
        return ctypes.c_float(value) if self.floats else ctypes.c_uint8(int(value))


class Member(NamedTuple):
    """A step's place in one of NPP's batch calls, which does the steps of all members with the same key."""

    key: Hashable
    item: Any
    combine: Callable[[Sequence[Any]], Sequence[Launch]]  # from the items


class Step(NamedTuple):
    launches: Sequence[Launch]
    member: Member | None = None
    finish: Callable[[], object] | None = None  # what is left to do once the timing is over


Task: TypeAlias = list[Step]
"""Steps that must run in order."""


def step(name: str, *arguments: Any) -> Task:
    return [Step([launch(name, *arguments)])]


def mapped(name: str, *pictures: Picture, then: Sequence[Any] = ()) -> Task:
    """NPP's usual signature: the inputs, the output and its size."""
    arguments = [argument for picture in pictures for argument in picture.rows]
    return step(f"{name}_{pictures[0].kind}", *arguments, pictures[-1].size, *then)


def filled(dst: Picture, values: Any) -> Task:
    target = dst if np.ptp(values) else dst.flat() or dst
    return step(f"Set_{target.kind}", target.pixel(values), *target.rows, target.size)


def clamped(dst: Picture) -> Task:
    """Integers saturate by themselves."""
    if not dst.floats:
        return []
    dst = dst.flat() or dst
    return step(f"Threshold_LTValGTVal_32f_{dst.layout}IR", *dst.rows, dst.size, *map(dst.pixel, (0, 0, 1, 1)))


def by_plane(function: Callable[..., Task], *per_channel: str, dtypes: Sequence[str] = BOTH_DEPTHS) -> Op:
    """For an op that keeps the channels apart. The parameters named are one number, or have a last axis of channels."""

    def tasks(*pictures: Picture, **params: Any) -> list[Task]:
        if pictures[0].packed:
            return [function(*pictures, **params)]
        arrays = {name: np.asarray(params[name]) for name in per_channel if np.ndim(params[name])}
        return [
            function(*planes, **params | {name: array[..., [channel]] for name, array in arrays.items()})
            for channel, planes in enumerate(zip(*(picture.planes() for picture in pictures), strict=True))
        ]

    return Op(tasks, dtypes)


def by_value(function: Callable[..., Task], dtypes: Sequence[str] = BOTH_DEPTHS) -> Op:
    """For an op that treats all values alike, and so needs one call in any layout."""

    def tasks(*pictures: Picture, **params: Any) -> Any:
        flats = [picture.flat() for picture in pictures]
        return [function(*flats, **params)] if all(flats) else by_plane(function).function(*pictures, **params)

    return Op(tasks, dtypes)
