"""Decodes regions of JPEG files by the libjpeg-turbo that Pillow has loaded.

No Python package offers its calls that skip rows and columns. Generated code makes them, since an error leaves libjpeg
by `longjmp`, and so that a whole table of files needs the GIL only once.
"""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from augprim.host.llvm import cpu_target, jit
from augprim.host.llvm.ir import Function, Value, module
from augprim.readers import threads

_FUNCTIONS = [
    "std_error",
    "CreateDecompress",
    "mem_src",
    "read_header",
    "has_multiple_scans",
    "start_decompress",
    "crop_scanline",
    "skip_scanlines",
    "read_scanlines",
    "finish_decompress",
    "destroy_decompress",
]
_OLDEST = (2, 1)  # earlier releases skip rows wrongly
# For each version of the interface: the size of `jpeg_decompress_struct`, which libjpeg checks, and the place of its
# `restart_interval`.
_INTERFACES = {62: (632, 368), 80: (656, 372)}

# From jpeglib.h, for 64 bits. These fields have the same place in every version.
_ERRORS, _CLIENT_DATA, _OUT_COLOR_SPACE, _OUTPUT_WIDTH, _OUTPUT_HEIGHT = 0, 24, 64, 136, 140
_ERROR_EXIT, _EMIT_MESSAGE, _FORMAT_MESSAGE = 0, 8, 24
_GREY, _RGB, _MESSAGE_BYTES = 1, 2, 200
# One block holds libjpeg's decoder, its error manager and a `jmp_buf`.
_ERRORS_AT, _JUMP_AT, _STATE_BYTES = 1024, 1536, 2560

# libjpeg upsamples a region's outer columns as if they were the picture's, and under five columns not smoothly at all.
_MARGIN = 4
_ROWS_BELOW = 2
_LARGEST_UNIT = 32  # pixels a side, of the blocks that are coded together
_JOBS_A_CALL = 64  # an interrupt waits for so many


class Job(NamedTuple):
    """A file, the size that its header gave, a region inside that, and room for the region's packed pixels."""

    data: Any
    length: Any
    width: Any
    height: Any
    x: Any
    y: Any
    w: Any
    h: Any
    channels: Any
    out: Any


_WORDS = len(Job._fields)
_JOB = struct.Struct(f"{_WORDS}q")
_QUEUE_HEAD = 16  # bytes: the next job and the count, which the jobs follow
_Message = ctypes.c_char * _MESSAGE_BYTES


@functools.cache
def library() -> bytes | None:
    """Return the table of libjpeg's functions and version, or None if Pillow's is not a libjpeg-turbo that serves."""
    from PIL import _imaging

    release = tuple(map(int, getattr(_imaging, "libjpeg_turbo_version", "0").split(".")[:2]))
    interface = int(getattr(_imaging, "jpeglib_version", "0").replace(".", ""))
    if release < _OLDEST or interface not in _INTERFACES:
        return None
    try:
        loaded = ctypes.CDLL(_imaging.__file__)  # a search in it goes on to the libraries that it needs
        addresses = [ctypes.cast(loaded[f"jpeg_{name}"], ctypes.c_void_p).value for name in _FUNCTIONS]
    except (AttributeError, OSError):  # it was linked statically
        return None
    return struct.pack(f"{len(addresses) + 3}Q", *addresses, interface, *_INTERFACES[interface])


def decode(job: Job) -> str | None:
    """Return libjpeg's first complaint, if any. It stops there, where by default it would fill in and go on."""
    message = _Message()
    return message.value.decode(errors="replace") if _code()[0](library(), _JOB.pack(*job), message) else None


def decode_all(jobs: Sequence[Job]) -> list[int]:
    """Decode on all threads. Return the places of the jobs that met a complaint."""
    # The longest come first, so that the threads end together. Most of the time goes to the bytes up to the last row.
    costs = [job.length * (job.y + job.h) / job.height for job in jobs]
    order = sorted(range(len(jobs)), key=costs.__getitem__, reverse=True)
    queue = bytearray().join([struct.pack("2q", 0, len(jobs)), *[_JOB.pack(*jobs[index]) for index in order]])
    take = functools.partial(_code()[1], library(), ctypes.byref(ctypes.c_char.from_buffer(queue)))
    threads.for_each(lambda _: take(), range(max(threads.count_for(len(jobs)), -(-len(jobs) // _JOBS_A_CALL))))
    left = memoryview(queue)[_QUEUE_HEAD:].cast("q")[::_WORDS]
    return [index for index, data in zip(order, left, strict=True) if data]


@functools.cache
def _code() -> tuple[Any, Any]:
    # The cache does not watch this file, so the source is its own description.
    source = module(_stop(), _warn(), _rows(), _guarded(), _decode(), _take())
    one, several = jit.load(source, lambda: source, cpu_target.current(), "decode_jpeg", "take_jpegs")
    text, address = ctypes.c_char_p, ctypes.c_void_p
    return ctypes.CFUNCTYPE(ctypes.c_int, text, text, text)(one), ctypes.CFUNCTYPE(None, text, address)(several)


def _call(callee: Value | str, *arguments: Value) -> Value:
    """Call a pointer, or a function of this module. The result is an i32, and means nothing if there is none."""
    name = f"@{callee}" if isinstance(callee, str) else callee.name
    return arguments[0].function.emit("i32", 0, f"call i32 {name}({', '.join(map(str, arguments))})")


def _function(functions: Value, name: str) -> Value:
    return (functions + 8 * _FUNCTIONS.index(name)).load("ptr")


def _fields(job: Value) -> Job:
    return Job(*((job + 8 * index).load("i64") for index in range(_WORDS)))


def _stop() -> Function:
    """Emit `error_exit`: write the message, and leave libjpeg."""
    f = Function("stop", 1)
    (decoder,) = f.arguments
    _call((decoder + _ERRORS_AT + _FORMAT_MESSAGE).load("ptr"), decoder, (decoder + _CLIENT_DATA).load("ptr"))
    f.call("_longjmp", "void", 0, decoder + _JUMP_AT, f.const(1, "i32"))
    return f


def _warn() -> Function:
    """Emit `emit_message`, whose level is negative for a warning."""
    f = Function("warn", 2)
    decoder, level = f.arguments
    with f.when(level.to("i64").to("i32") < 0):
        _call("stop", decoder)
    return f


def _rows() -> Function:
    """Emit the decoding itself, which any complaint cuts short."""
    f = Function("rows", 4)
    functions, given, decoder, row = f.arguments
    job, one = _fields(given), f.const(1, "i32")

    def jpeg(name: str, *arguments: Value) -> Value:
        return _call(_function(functions, name), decoder, *arguments)

    version = functions + 8 * len(_FUNCTIONS)
    jpeg("CreateDecompress", version.load("i32"), (version + 8).load("i64"))
    jpeg("mem_src", job.data, job.length)
    jpeg("read_header", one)
    (decoder + _OUT_COLOR_SPACE).store(job.channels.equals(1).select(f.const(_GREY, "i32"), _RGB))
    # A progressive file that lacks its last scans is smoothed across blocks, and would differ at a region's sides.
    in_one_scan = jpeg("has_multiple_scans").equals(0)
    jpeg("start_decompress")
    width, height = ((decoder + at).load("i32").to("i64") for at in (_OUTPUT_WIDTH, _OUTPUT_HEIGHT))
    with f.when(~(width.equals(job.width) & height.equals(job.height))):
        f.leave(1)
    with f.when((job.w < 1) | (job.h < 1)):
        f.leave(0)

    first = in_one_scan.select((job.x - _MARGIN).max(0), 0)
    end = in_one_scan.select((job.x + job.w + _MARGIN).min(width), width)
    left, columns, rows = f.on_stack("i32"), f.on_stack("i32"), f.on_stack("ptr")
    left.store(first.to("i32"))
    columns.store((end - first).to("i32"))
    rows.store(row)
    jpeg("crop_scanline", left, columns)  # it moves `left` to the start of a block
    with f.when(job.y > 0):
        jpeg("skip_scanlines", job.y.to("i32"))
    wanted, size = row + (job.x - left.load("i32").to("i64")) * job.channels, job.w * job.channels
    # Damage often shows only in the next blocks, or at the next restart marker, so go on that far.
    interval = (decoder + (version + 16).load("i64")).load("i32").to("i64")
    below = (interval > 0).select((interval * _LARGEST_UNIT // width + 2) * _LARGEST_UNIT, _ROWS_BELOW)
    bottom = (job.y + job.h + below).min(height)
    with f.loop(0, bottom - job.y) as index:
        with f.when(~jpeg("read_scanlines", rows, one).equals(1), rarely=True):
            f.leave(1)
        with f.when(index < job.h):
            f.copy(job.out.to("ptr") + index * size, wanted, size)
    with f.when(bottom.equals(height)):
        jpeg("finish_decompress")
    return f


def _guarded() -> Function:
    """Emit the place to which `stop` jumps. It is a function apart, so that no value has to survive the jump."""
    f = Function("guarded", 4)
    jumped = f.call("_setjmp", "i32", 0, f.arguments[2] + _JUMP_AT)
    f.declarations["_setjmp"] += " returns_twice"
    with f.when(~jumped.equals(0)):
        f.leave(1)
    f.leave(_call("rows", *f.arguments))
    return f


def _decode() -> Function:
    f = Function("decode_jpeg", 3)
    functions, job, message = f.arguments
    row = f.call("malloc", "ptr", 0, _fields(job).width * 3 + 64)
    with f.when(row.to("i64").equals(0)):
        f.leave(1)
    decoder = f.buffer(_STATE_BYTES)
    errors = decoder + _ERRORS_AT
    f.fill(decoder, 0, f.const(_ERRORS_AT))
    _call(_function(functions, "std_error"), errors)
    (errors + _ERROR_EXIT).store(Value(f, "ptr", 0, "@stop"))
    (errors + _EMIT_MESSAGE).store(Value(f, "ptr", 0, "@warn"))
    (decoder + _ERRORS).store(errors)
    (decoder + _CLIENT_DATA).store(message)
    status = _call("guarded", functions, job, decoder, row + 8)  # libjpeg would write an aligned row past the cache
    _call(_function(functions, "destroy_decompress"), decoder)
    f.call("free", "void", 0, row)
    f.leave(status)
    return f


def _take() -> Function:
    """Emit a thread's loop over the queue that `decode_all` makes. It clears the `data` of each job that succeeds."""
    f = Function("take_jpegs", 2)
    functions, queue = f.arguments
    count, message = (queue + 8).load("i64"), f.buffer(_MESSAGE_BYTES)
    with f.loop(0, _JOBS_A_CALL):
        place = f.emit("i64", 0, f"atomicrmw add {queue}, i64 1 seq_cst")
        with f.when(place >= count):
            f.leave(0)
        job = queue + _QUEUE_HEAD + place * _JOB.size
        with f.when(_call("decode_jpeg", functions, job, message).equals(0)):
            job.store(f.const(0))
    return f
