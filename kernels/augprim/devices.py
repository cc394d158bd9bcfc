"""Where arrays live. CuPy is imported only when a GPU is asked for."""

from __future__ import annotations

import contextlib
import functools
import re
from typing import Any

import numpy as np

CPU = "cpu"
_DLPACK_CUDA = (2, 13)  # kDLCUDA and kDLCUDAManaged
_FOREIGN_TYPES = ("torch.bfloat16", "torch.float8")


@functools.cache
def cupy() -> Any:
    """The CuPy module, or a RuntimeError of one line that says what to install."""
    try:
        import cupy as module
    except ImportError as error:
        raise RuntimeError(
            "the GPU back end needs CuPy: pip install 'cupy-cuda12x[ctk]' (or 'cupy-cuda13x[ctk]' for CUDA 13)"
        ) from error
    try:
        module.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise RuntimeError(f"no usable NVIDIA GPU ({cause}): install the NVIDIA driver, or use the host") from error
    return module


def parse_device(device: Any) -> str:
    """The canonical name of a device: "cpu" or "gpu:<index>". A bare "gpu" is CuPy's current one."""
    if device == CPU:
        return CPU
    match = re.fullmatch(r"gpu(?::(\d+))?", device) if isinstance(device, str) else None
    if match is None:
        raise ValueError(f"device must be 'cpu', 'gpu' or 'gpu:<index>', not {device!r}")
    runtime = cupy().cuda.runtime
    index = runtime.getDevice() if match[1] is None else int(match[1])
    if index >= runtime.getDeviceCount():
        raise RuntimeError(f"device {device!r} does not exist: there are {runtime.getDeviceCount()} GPUs")
    return f"gpu:{index}"


def gpu_index(device: str) -> int:
    return int(device[4:])


def selected(device: str) -> contextlib.AbstractContextManager[Any]:
    """A context in which new arrays are made on `device`."""
    if device == CPU:
        return contextlib.nullcontext()
    context: contextlib.AbstractContextManager[Any] = cupy().cuda.Device(gpu_index(device))
    return context


def array_module(device: str) -> Any:
    return np if device == CPU else cupy()


def device_of(array: Any) -> str:
    return CPU if isinstance(array, np.ndarray) else f"gpu:{array.device.id}"


def address_of(array: Any) -> int:
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


def is_array(value: Any) -> bool:
    return any(hasattr(value, protocol) for protocol in ("__array__", "__dlpack__", "__cuda_array_interface__"))


def import_array(value: Any) -> Any:
    """A NumPy or CuPy array over the memory of `value`; for a GPU array, ordered after its producer's stream."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        if getattr(value, "requires_grad", False):
            raise ValueError("the tensor requires grad, and augprim computes no gradients: pass tensor.detach()")
        if str(getattr(value, "dtype", "")).startswith(_FOREIGN_TYPES):
            raise TypeError(f"NumPy has no type for a tensor of {value.dtype}: convert it to float16 or float32")
        if value.__dlpack_device__()[0] not in _DLPACK_CUDA:
            return np.from_dlpack(value)
        return value if isinstance(value, cupy().ndarray) else cupy().from_dlpack(value)
    if hasattr(value, "__cuda_array_interface__"):
        return cupy().asarray(value)
    return np.asarray(value)


def moved(array: Any, device: str) -> Any:
    """`array` on `device`: itself if it is there already."""
    if device_of(array) == device:
        return array
    if device == CPU:
        with selected(device_of(array)):
            return array.get()
    with selected(device):
        return cupy().asarray(array)
