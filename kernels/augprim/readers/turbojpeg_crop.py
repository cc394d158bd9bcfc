"""TurboJPEG 3's cropping region, which neither PyTurboJPEG nor simplejpeg offers."""

from __future__ import annotations

import ctypes
import ctypes.util
import functools
from ctypes import c_char_p, c_int, c_size_t, c_void_p

import numpy as np

from augprim.batches.devices import address_of
from augprim.readers.pixels import Box, Pixels

_DECOMPRESS, _STOP_ON_WARNING, _RGB, _GREY = 1, 0, 0, 6  # from turbojpeg.h
_BLOCK = 16  # a region starts at a whole block of chroma
# libjpeg upsamples a region's outer columns as if they were the picture's, and under five columns not smoothly at all.
_MARGIN = 4


class _Region(ctypes.Structure):
    _fields_ = tuple((name, c_int) for name in "xywh")


def decode(stream: bytes, grey: bool, box: Box, picture_width: int) -> Pixels | None:
    """The pixels of `box`; None if the library is absent or has any complaint. What lies below is never looked at."""
    if (library := _library()) is None or not (handle := library.tj3Init(_DECOMPRESS)):
        return None
    x, y, w, h = box
    left, right = max(x - _MARGIN, 0) // _BLOCK * _BLOCK, min(x + w + _MARGIN, picture_width)
    pixels = np.empty((h, right - left, 1 if grey else 3), np.uint8)
    try:
        failed = (
            library.tj3Set(handle, _STOP_ON_WARNING, 1)
            or library.tj3DecompressHeader(handle, stream, len(stream))
            or library.tj3SetCroppingRegion(handle, _Region(left, y, right - left, h))
            or library.tj3Decompress8(handle, stream, len(stream), address_of(pixels), 0, _GREY if grey else _RGB)
        )
    finally:
        library.tj3Destroy(handle)
    return None if failed else pixels[:, x - left : x - left + w]


@functools.cache
def _library() -> ctypes.CDLL | None:
    """Only the decoding releases the GIL: the other calls take less time than getting it back."""
    try:
        name = ctypes.util.find_library("turbojpeg") or "libturbojpeg.so.0"
        library = ctypes.PyDLL(name)
        library.tj3Init.restype = c_void_p
        library.tj3Set.argtypes = [c_void_p, c_int, c_int]
        library.tj3DecompressHeader.argtypes = [c_void_p, c_char_p, c_size_t]
        library.tj3SetCroppingRegion.argtypes = [c_void_p, _Region]
        library.tj3Destroy.argtypes = [c_void_p]
        releasing = ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p, c_size_t, c_void_p, c_int, c_int)
        vars(library)["tj3Decompress8"] = releasing(("tj3Decompress8", library))
    except (OSError, AttributeError):
        return None
    return library
