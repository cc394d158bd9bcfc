"""NVRTC from its wheel, which needs neither a GPU nor CuPy."""

import ctypes
import functools
import struct
import sys
from pathlib import Path

from augprim.cuda.launch.nvrtc_compile import OPTIONS

_FOUND = [path for folder in sys.path for path in sorted(Path(folder).glob("nvidia/*/lib/libnvrtc.so.*"))]
AVAILABLE = bool(_FOUND)


@functools.cache
def _library():
    for builtins in _FOUND[0].parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(_FOUND[0]))


def compiled(source, architecture=90, *more_options):
    """The cubin and the compiler's log."""
    library, program = _library(), ctypes.c_void_p()
    assert library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None) == 0
    options = [option.encode() for option in (*OPTIONS, f"--gpu-architecture=sm_{architecture}", *more_options)]
    status = library.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))

    def result(name):
        size = ctypes.c_size_t()
        getattr(library, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(library, f"nvrtcGet{name}")(program, buffer)
        return buffer.raw

    try:
        log = result("ProgramLog").rstrip(b"\0").decode()
        assert status == 0, log
        return result("CUBIN"), log
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))


def instructions(cubin):
    """The two 64-bit words of each, from the executable sections."""
    (table,), (size, count) = struct.unpack_from("<Q", cubin, 0x28), struct.unpack_from("<HH", cubin, 0x3A)
    for entry in range(table, table + size * count, size):
        flags, _, start, length = struct.unpack_from("<4Q", cubin, entry + 8)
        if flags & 4:
            yield from struct.iter_unpack("<QQ", cubin[start : start + length])
