"""Calls a C function many times in a row from machine code, so that a sample's time holds no Python."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

from augsuite.timing.rounds import Call, NativeCall

# It stops at the first call that does not return 0.
_SOURCE = """
define i32 @repeat(ptr %function, i64 %times, i64 %count, ptr %src, ptr %out, ptr %params, ptr %stream) {
start:
  br label %again
again:
  %done = phi i64 [0, %start], [%next, %again]
  %code = call i32 %function(i64 %count, ptr %src, ptr %out, ptr %params, ptr %stream)
  %next = add i64 %done, 1
  %more = icmp slt i64 %next, %times
  %fine = icmp eq i32 %code, 0
  %goes_on = and i1 %more, %fine
  br i1 %goes_on, label %again, label %end
end:
  ret i32 %code
}
"""


def native_call(function: Any, count: int, addresses: Sequence[int], owner: object) -> NativeCall:
    """`function` is ctypes'. `owner` is kept for as long as the addresses can be used."""
    arguments = ctypes.c_int64(count), *map(ctypes.c_void_p, addresses)

    def in_a_row(times: int) -> Call:
        return functools.partial(_loop()[0], ctypes.cast(function, ctypes.c_void_p), ctypes.c_int64(times), *arguments)

    call = NativeCall(function, *arguments)
    call.in_a_row, call.owner = in_a_row, owner
    return call


@functools.cache
def _loop() -> tuple[Any, object]:
    """Return the function, and what owns its code."""
    import llvmlite.binding as llvm  # only a run that times needs it

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    linker = llvm.create_lljit_compiler()
    code = llvm.JITLibraryBuilder().add_ir(_SOURCE).export_symbol("repeat").link(linker, "native_loop")
    arguments = ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, *[ctypes.c_void_p] * 4
    return ctypes.CFUNCTYPE(ctypes.c_int, *arguments)(code["repeat"]), (code, linker)
