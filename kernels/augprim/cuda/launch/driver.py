"""Launches a kernel through the driver's own function, which spares CuPy's handling of the arguments."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from augprim.cuda.source.launchable import Sizes
from augprim.host.llvm import python_calls


def start(function: Any, grid: Sizes, arguments: bytes, stream: Any) -> None:
    """Queue a function of CuPy's, whose one argument is a struct."""
    launch, address = _launcher(), launch_kernel_address()
    if not address or launch(address, function.ptr, *grid, stream.ptr, arguments):
        # Nothing was queued. CuPy gives a thread the context that it lacks, or raises the error by name.
        by_value = np.frombuffer(arguments, np.dtype((np.void, len(arguments))))
        blocks, threads, shared_bytes = grid
        function((blocks,), (threads,), (by_value,), shared_bytes, stream)


@functools.cache
def launch_kernel_address() -> int | None:
    try:
        return ctypes.cast(ctypes.CDLL("libcuda.so.1").cuLaunchKernel, ctypes.c_void_p).value
    except OSError:
        return None


@functools.cache
def _launcher() -> Callable[..., int]:
    return python_calls.load_emitted("launch_kernel", _emit)


def _emit(f: python_calls.Builtin) -> None:
    """Call cuLaunchKernel without the GIL, since it waits where a queue is full. Give its status."""
    address, function, blocks, threads, shared_bytes, stream = (f.integer(f.argument(n)) for n in range(6))
    one, parameters = f.const(1, "i32"), f.on_stack("ptr")
    parameters.store(f.content(f.argument(6)))
    sizes = blocks.to("i32"), one, one, threads.to("i32"), one, one, shared_bytes.to("i32")
    arguments = function.to("ptr"), *sizes, stream.to("ptr"), parameters, f.const(0, "ptr")
    callee, state = address.to("ptr"), f.call("PyEval_SaveThread", "ptr", 0)
    status = f.emit("i32", 0, f"call i32 {callee.name}({', '.join(map(str, arguments))})")
    f.call("PyEval_RestoreThread", "void", 0, state)
    f.give(f.new_integer(status))
