"""The part of nvImageCodec's C interface that we use, after nvimgcodec.h of release 0.9.

Its Python module cannot decode into memory of ours, and makes several objects for each file under the GIL.
"""

from __future__ import annotations

import ctypes
import functools
import importlib.util
from ctypes import POINTER, byref, c_char, c_float, c_int, c_size_t, c_uint8, c_uint32, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

RELEASE = (0, 9)  # the structures change from one to the next

CPU_ONLY_DEVICE = -99999
CPU_BACKEND, HYBRID_BACKEND, ENGINE_BACKEND = 1, 3, 4
FIXED_LOAD = 2
DEVICE_BUFFER, HOST_BUFFER = 1, 2
UINT8 = 0x0802
PLANAR_Y, PLANAR_RGB, INTERLEAVED_RGB = 3, 7, 8
SRGB, GREY = 1, 2
SAMPLING_444, SAMPLING_GREY = 0, 7
DECODED = 1
_FATAL, _ANY = 0x00100000, 0x0FFFFFFF  # of messages: a severity and a category

_TAGS: dict[type[ctypes.Structure], int] = {}


def _structure(tag: int, **fields: Any) -> Any:
    """Each starts with its tag, its size and a link to an extension."""
    head = {"struct_type": c_int, "struct_size": c_size_t, "struct_next": c_size_t}
    made = type(f"Structure{tag}", (ctypes.Structure,), {"_fields_": list((head | fields).items())})
    _TAGS[made] = tag
    return made


_Properties = _structure(1, version=c_uint32, cudart_version=c_uint32)
_InstanceInfo = _structure(
    2,
    load_builtin_modules=c_int,
    load_extension_modules=c_int,
    extension_modules_path=c_void_p,
    create_debug_messenger=c_int,
    debug_messenger_desc=c_void_p,
    message_severity=c_uint32,
    message_category=c_uint32,
)
_Extension = _structure(
    27, instance=c_void_p, id=c_void_p, version=c_uint32, ext_api_version=c_uint32, create=c_void_p, destroy=c_void_p
)
DecodeParams = _structure(5, apply_exif_orientation=c_int)
Orientation = _structure(7, rotated=c_int, flip_x=c_int, flip_y=c_int)
Region = _structure(8, ndim=c_int, start=c_int * 5, end=c_int * 5, fill_policy=c_int, fill_samples=c_int * 10)
View = _structure(9, image_idx=c_size_t, region=Region, bitstream_offset=c_size_t)
Plane = _structure(
    12,
    width=c_uint32,
    height=c_uint32,
    row_stride=c_size_t,
    num_channels=c_uint32,
    sample_type=c_int,
    precision=c_uint8,
)
ImageInfo = _structure(
    11,
    codec_name=c_char * 256,
    color_spec=c_int,
    chroma_subsampling=c_int,
    sample_format=c_int,
    orientation=Orientation,
    num_planes=c_uint32,
    plane_info=Plane * 32,
    buffer=c_size_t,
    buffer_kind=c_int,
    cuda_stream=c_size_t,
)
BackendParams = _structure(29, load_hint=c_float, load_hint_policy=c_int)
Backend = _structure(17, kind=c_int, params=BackendParams)
ExecutionParams = _structure(
    30,
    device_allocator=c_void_p,
    pinned_allocator=c_void_p,
    max_num_cpu_threads=c_int,
    executor=c_void_p,
    device_id=c_int,
    pre_init=c_int,
    skip_pre_sync=c_int,
    num_backends=c_int,
    backends=POINTER(Backend),
)


class Library(NamedTuple):
    functions: ctypes.CDLL
    instance: int
    backend: int = CPU_BACKEND  # the kind of decoder that is asked for


def new(structure: Any, **fields: Any) -> Any:
    return structure(_TAGS[structure], ctypes.sizeof(structure), 0, **fields)


def repeated(model: ctypes.Structure, count: int) -> NDArray[Any]:
    """Copies of a structure, as an array whose fields can be set a column at a time."""
    return np.frombuffer(bytearray(bytes(model)) * count, _dtype(type(model)))


def check(status: int, what: str) -> None:
    if status:
        raise RuntimeError(f"nvImageCodec could not {what} (status {status})")


@functools.cache
def folder() -> Path | None:
    """Where the wheel lies, if it is installed and of our release."""
    try:
        spec = importlib.util.find_spec("nvidia.nvimgcodec")
    except ModuleNotFoundError:
        return None
    if spec is None or spec.origin is None or not (path := Path(spec.origin).with_name("libnvimgcodec.so.0")).exists():
        return None
    properties = new(_Properties)
    if ctypes.CDLL(str(path)).nvimgcodecGetProperties(byref(properties)):
        return None
    return path.parent if divmod(properties.version // 100, 10) == RELEASE else None


@functools.cache
def load(extension: str) -> Library | None:
    """An instance with one extension, or None if that cannot start. Loading all would print what the others miss.

    Without nvJPEG, its extension starts all the same, and has no decoder.
    """
    if (root := folder()) is None:
        return None
    functions, instance = ctypes.CDLL(str(root / "libnvimgcodec.so.0")), c_void_p()
    # A file that it cannot read goes to the host's decoder, which has the last word on it.
    info = new(
        _InstanceInfo, load_builtin_modules=1, create_debug_messenger=1, message_severity=_FATAL, message_category=_ANY
    )
    check(functions.nvimgcodecInstanceCreate(byref(instance), byref(info)), "start")
    description = new(_Extension)
    plugin = ctypes.CDLL(str(min(root.glob(f"extensions/lib{extension}_ext.so*"))))
    check(plugin.nvimgcodecExtensionModuleEntry(byref(description)), f"load {extension}")
    if functions.nvimgcodecExtensionCreate(instance, byref(c_void_p()), byref(description)):
        return None
    return Library(functions, instance.value or 0)


@functools.cache
def _dtype(structure: type[ctypes.Structure]) -> np.dtype[Any]:
    return np.dtype(structure)
