"""Launches a tile function on a single piece that plain integers describe, in a few microseconds."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable
from typing import Any

from augprim import threads
from augprim.compiler.kernel.work import AXIS, PIECE_HEAD, VIEW
from augprim.host.launch import thread_pool
from augprim.host.launch.tiling import Cut
from augprim.host.llvm import python_calls
from augprim.host.llvm.ir import Variable

_BUFFER_BYTES = 80  # of a Py_buffer, which starts with the address
HEAD = bytes(PIECE_HEAD)
NO_VIEW = bytes(VIEW.itemsize)  # of an input of which the code reads only the address
NO_AXIS = bytes(AXIS.itemsize)

# A piece is `HEAD` or a `head`, and then a `view` of each input and of the target. These take the leading fields.
head = struct.Struct(f"8x{AXIS.itemsize}s{AXIS.itemsize}s").pack
axis = struct.Struct(f"4dq{AXIS.itemsize - 40}x").pack
view = struct.Struct(f"5q{VIEW.itemsize - 40}x").pack
box = struct.Struct(f"{len(VIEW)}q").pack


def dense(width: int, height: int, item_bytes: int = 4) -> bytes:
    return view(0, width * item_bytes, width * height * item_bytes, width, height)


def run(function: int, piece: bytes, cut: Cut, packed_params: bytes, *buffers: Any) -> None:
    """`buffers` are the inputs and then the output: dense arrays, or bytes."""
    address, tiles = _address(), _tiles()(*cut[:4])
    workers = 0 if cut.threads == 1 else min(cut.threads, threads.get_num_threads()) - 1
    fields = (workers, function, address(tiles), len(tiles) // thread_pool.TILE_BYTES, address(piece), 1)
    thread_pool.shared().run(_packer(len(buffers))(*fields, *map(address, buffers)) + packed_params, workers)


@functools.cache
def _packer(buffers: int) -> Callable[..., bytes]:
    return struct.Struct(f"{thread_pool.HEADER.format}2q{buffers}q").pack


@functools.cache
def _address() -> Callable[[Any], int]:
    def emit(f: python_calls.Builtin) -> None:
        buffer = f.buffer(_BUFFER_BYTES)
        with f.when(f.call("PyObject_GetBuffer", "i32", 0, f.argument(0), buffer, f.const(0, "i32")) < 0, rarely=True):
            f.give(f.const(0, "ptr"))
        address = buffer.load("i64")
        f.call("PyBuffer_Release", "void", 0, buffer)
        f.give(f.new_integer(address))

    return python_calls.load("buffer_address", emit)


@functools.cache
def _tiles() -> Callable[..., bytes]:
    """Load the function that does as `work.rectangles` for one piece."""

    def emit(f: python_calls.Builtin) -> None:
        width, height, columns, rows = (f.integer(f.argument(n)) for n in range(4))
        across, down = (width + columns - 1) // columns, (height + rows - 1) // rows
        tiles = f.allocate(size := across * down * thread_pool.TILE_BYTES)
        tile = Variable(tiles)
        with f.when(size > 0), f.loop(0, across) as column, f.loop(0, down) as row:
            x, y = column * columns, row * rows
            for field in (f.const(0), x, (x + columns).min(width), y, (y + rows).min(height)):
                tile.get().store(field)
                tile.set(tile.get() + 8)
        f.give(f.new_bytes(tiles, size))

    return python_calls.load("tiles_of_piece", emit)
