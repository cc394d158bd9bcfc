"""Calls a C function once for each row of a table, without the GIL.

Through ctypes or `os`, each call would hand the GIL over and queue to get it back. Among busy threads that costs
several times as much as reading a picture's file.
"""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.batches.devices import address_of
from augprim.batches.placement import Ints
from augprim.host.launch import thread_pool
from augprim.host.llvm import cpu_target, jit
from augprim.host.llvm.ir import Function, module

_ARGUMENTS = 5  # all travel in registers, so a function that takes fewer, or narrower ones, ignores the rest
_WORDS = _ARGUMENTS + 1  # a row ends with the result


def call_each(function: Any, *columns: Ints | list[int] | int, threads: int = 1) -> Ints:
    """Call a ctypes function of integers and pointers. Of a C `int`, only the low 32 bits are defined."""
    count = max([len(column) for column in columns if isinstance(column, list | np.ndarray)])
    table = np.zeros((count, _WORDS), np.int64)
    for index, column in enumerate(columns):
        table[:, index] = column
    if len(table):
        helpers, rows = min(threads, len(table)) - 1, address_of(table)
        callee = ctypes.c_void_p.from_buffer(function)
        _pool().run(thread_pool.HEADER.pack(helpers, _caller(), rows, len(table)) + bytes(callee), helpers)
    return table[:, _ARGUMENTS]


def addresses(array: NDArray[Any]) -> Ints:
    """Return the address of each entry of a vector."""
    return address_of(array) + array.strides[0] * np.arange(len(array), dtype=np.int64)


@functools.cache
def _pool() -> thread_pool.Pool:
    """Make a pool apart from the kernels', which would have to work alone while a reader waits for a disk."""
    return thread_pool.Pool()


os.register_at_fork(after_in_child=_pool.cache_clear)


@functools.cache
def _caller() -> int:
    # The cache does not watch this file, so the source is its own description.
    source = _source()
    return jit.load(source, lambda: source, cpu_target.current(), "call_row")[0]


def _source() -> str:
    f = Function("call_row", 3)
    call, tile, _ = f.arguments
    # The pool steps through the table by the size of its own tiles, which is less than that of a row.
    row = tile + thread_pool.tile_number(f) * (8 * _WORDS - thread_pool.TILE_BYTES)
    arguments = ", ".join(str((row + 8 * index).load("i64")) for index in range(_ARGUMENTS))
    callee = (call + thread_pool.HEADER.size).load("ptr")
    (row + 8 * _ARGUMENTS).store(f.emit("i64", 0, f"call i64 {callee.name}({arguments})"))
    return module(f)
