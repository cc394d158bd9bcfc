"""Arrays on the host or a GPU: importing, converting and moving them. CuPy is imported only if a GPU is asked for."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import re
from types import SimpleNamespace
from typing import Any

import numpy as np

CPU = "cpu"
_DLPACK_CUDA = (2, 13)  # kDLCUDA and kDLCUDAManaged
_DLPACK_FLAGS_AT, _DLPACK_READ_ONLY = 24, 1  # in a DLManagedTensorVersioned, after the version and two pointers
# By extra, the compute capabilities that our kernels and its NVRTC serve. CUDA 12 ended with 12.9; 13 still grows.
_EXTRAS = {"gpu": (*range(61, 104), 120, 121), "gpu-cuda13": range(75, 1000)}
_FOREIGN_TYPES = ("torch.bfloat16", "torch.float8")


@functools.cache
def cupy() -> Any:
    """Import CuPy, or raise a RuntimeError of one line that says what to install."""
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
    """Return the canonical name of a device: "cpu" or "gpu:<index>". A bare "gpu" is CuPy's current one."""
    if device == CPU:
        return CPU
    match = re.fullmatch(r"gpu(?::(\d+))?", device) if isinstance(device, str) else None
    if match is None:
        raise ValueError(f"device must be 'cpu', 'gpu' or 'gpu:<index>', not {device!r}")
    runtime = cupy().cuda.runtime
    index = runtime.getDevice() if match[1] is None else int(match[1])
    if index >= runtime.getDeviceCount():
        raise RuntimeError(f"device {device!r} does not exist: there are {runtime.getDeviceCount()} GPUs")
    check_nvrtc(index)  # now, since CuPy's own kernels would fail first, with no advice
    return f"gpu:{index}"


def extras_for(capability: int) -> list[str]:
    """List the extras of our package that serve a GPU of this compute capability, given as 75 for 7.5."""
    return [extra for extra, served in _EXTRAS.items() if capability in served]


def check_nvrtc(index: int) -> None:
    """Raise a RuntimeError that says what to install, if the installed NVRTC cannot compile for this GPU."""
    cuda = cupy().cuda
    capability, (major, minor) = int(cuda.Device(index).compute_capability), cuda.nvrtc.getVersion()
    if capability in cuda.nvrtc.getSupportedArchs():
        return
    fault = f"NVRTC {major}.{minor} cannot compile for GPU {index}, of compute capability {capability / 10}"
    if not (extras := extras_for(capability)):
        raise RuntimeError(f"{fault}, and no extra serves a GPU below {min(_EXTRAS['gpu']) / 10}: use the host")
    installed = "gpu" if major < 13 else "gpu-cuda13"
    extra = installed if installed in extras else extras[0]  # it may only be out of date
    first = "" if extra == installed else f"pip uninstall cupy-cuda{major}x; "
    package = f"cupy-cuda{12 if extra == 'gpu' else 13}x[ctk]"  # the extra's content, since augsuite is on no index
    raise RuntimeError(
        f"{fault}. The extra {extra} serves it: {first}pip install -U --upgrade-strategy eager '{package}'"
    )


def gpu_index(device: str) -> int:
    return int(device[4:])


def selected(device: str) -> contextlib.AbstractContextManager[Any]:
    """Return a context in which new arrays are made on `device`."""
    if device == CPU:
        return contextlib.nullcontext()
    context: contextlib.AbstractContextManager[Any] = cupy().cuda.Device(gpu_index(device))
    return context


def array_module(device: str) -> Any:
    return np if device == CPU else cupy()


def device_of(array: Any) -> str:
    return CPU if isinstance(array, np.ndarray) else f"gpu:{array.device.id}"


def address_of(array: Any) -> int:
    if not isinstance(array, np.ndarray):
        return int(array.data.ptr)
    try:  # three times as quick as NumPy's own way
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):  # it is read-only, empty or not contiguous
        return int(array.ctypes.data)


def is_array(value: Any) -> bool:
    return hasattr(value, "__array__") or hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")


def is_on_a_gpu(value: Any) -> bool:
    """DLPack is asked first, since PyTorch raises an error of its own for the other interface of some tensors."""
    if hasattr(value, "__dlpack_device__"):
        return value.__dlpack_device__()[0] in _DLPACK_CUDA
    return hasattr(value, "__cuda_array_interface__")


def import_array(value: Any) -> Any:
    """Wrap the memory of `value` in a NumPy or CuPy array. A GPU array is ordered after its producer's stream."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        if getattr(value, "requires_grad", False):
            raise ValueError("the tensor requires grad, and augprim computes no gradients: pass tensor.detach()")
        if str(getattr(value, "dtype", "")).startswith(_FOREIGN_TYPES):
            raise TypeError(f"NumPy has no type for a tensor of {value.dtype}: convert it to float16 or float32")
        if not is_on_a_gpu(value):
            return _from_host_dlpack(value)
        return value if isinstance(value, cupy().ndarray) else cupy().from_dlpack(value)
    if hasattr(value, "__cuda_array_interface__"):
        return cupy().asarray(value)
    return np.asarray(value)


def _from_host_dlpack(value: Any) -> Any:
    """Import a host tensor, as writable unless its owner says otherwise.

    `np.from_dlpack` alone makes every array read-only before NumPy 2.2.5, and since then every one that comes by the
    protocol before DLPack 1.0, as from PyTorch 2.8.
    """
    array = np.from_dlpack(value)
    if array.flags.writeable:
        return array
    if hasattr(value, "__array__"):  # by the old protocol, only this tells JAX's immutable arrays from PyTorch's
        view = np.asarray(value)
        return view if address_of(view) == address_of(array) or not array.size else array
    if _is_marked_read_only(value):
        return array
    interface = array.__array_interface__ | {"data": (address_of(array), False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def _is_marked_read_only(value: Any) -> bool:
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    try:
        capsule = value.__dlpack__(max_version=(1, 0))
        tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    except (TypeError, ValueError):  # the old protocol has no such mark: an exporter refuses what is read-only
        return False
    return bool(ctypes.c_uint64.from_address(tensor + _DLPACK_FLAGS_AT).value & _DLPACK_READ_ONLY)


def moved(array: Any, device: str) -> Any:
    """Copy `array` to `device`, unless it is there already."""
    if device_of(array) == device:
        return array
    if device == CPU:
        with selected(device_of(array)):
            return array.get()
    with selected(device):
        return cupy().asarray(array)


def is_usable(array: Any) -> bool:
    """Tell whether a kernel can address `array` without a copy: it must be contiguous and aligned."""
    return bool(array.flags.c_contiguous) and address_of(array) % array.dtype.itemsize == 0


def usable(array: Any, dtype: np.dtype[Any], device: str) -> Any:
    """Make `array` contiguous, aligned, of `dtype` and on `device`, copying it only if necessary."""
    array = moved(converted(array, dtype), device)
    if is_usable(array):
        return array
    with selected(device):
        return array.copy(order="C")


def converted(array: Any, dtype: np.dtype[Any]) -> Any:
    """Convert the numbers to `dtype`, rounding and saturating. An array of that type is returned as it is."""
    if array.dtype == dtype:
        return array
    device = device_of(array)
    xp = array_module(device)
    with selected(device), np.errstate(over="ignore", invalid="ignore"):
        if dtype.kind not in "iu" or array.dtype.kind == "b":
            return array.astype(dtype)
        limits = np.iinfo(dtype)
        if array.dtype.kind in "iu":
            own = np.iinfo(array.dtype)
            return xp.asarray(xp.clip(array, max(limits.min, own.min), min(limits.max, own.max)).astype(dtype))
        whole = xp.rint(xp.nan_to_num(array.astype(np.float64)))
        # The largest 64-bit integers have no float64, so the top is set after the cast.
        return xp.where(whole >= limits.max, dtype.type(limits.max), xp.maximum(whole, limits.min).astype(dtype))
