"""Generated code that strings together the steps of the usual call on plain arrays: geometry, numbers, tiles, launch.

Python does that in a microsecond while its code is in the processor's cache. But a picture pushes it out, and then it
takes several, which is a good part of a simple op's time.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augprim.host.launch import thread_pool
from augprim.host.launch.pixel_launch import Launcher
from augprim.host.llvm import python_calls
from augprim.host.llvm.ir import Value, Variable
from augprim.host.llvm.python_calls import Builtin


def server(
    otherwise: Callable[..., Any],
    find: Callable[..., Any],
    places: Sequence[int],
    pack: Callable[..., Any],
    launchers: Sequence[Launcher],
    dtype: np.dtype[Any],
    axes: range,
    allocate: tuple[int, Callable[..., Any]],
) -> Callable[..., Any]:
    """Return a function of (tables, arrays, numbers, settings, out). It hands all but the usual call to `otherwise`.

    `find` is a function of `host.geometry` with its recipe. It gets the settings at `places`, where -2 stands for None
    and -1 for False. There is a launcher for each group of its pieces. `pack` checks and packs the numbers. The result
    has these `axes` of its table. From the given size on it is made by the given function of shape, dtype and size.
    """
    numbers = struct.pack("6q", *places, axes.start, len(axes), allocate[0])
    cutters = launchers[0].parts, launchers[-1].parts
    constants = np.empty, allocate[1], dtype, thread_pool.shared, "run_tiles", 1, (None, False)
    return functools.partial(_builtin(), (otherwise, find, pack, numbers, *cutters, *constants))


@functools.cache
def _builtin() -> Callable[..., Any]:
    return python_calls.load("usual_call", _emit)


def _emit(f: Builtin) -> None:
    def items(tuple_: Value, count: int) -> list[Value]:
        return [f.item(tuple_, f.const(n)) for n in range(count)]

    tables, arrays, numbers, settings, out = arguments = [f.argument(n) for n in range(1, 6)]
    otherwise, find, pack, own, first, last, empty, allocate, dtype, pool, run, one, absent = items(f.argument(0), 13)
    *places, start, rank, large = ((f.content(own) + 8 * n).load("i64") for n in range(6))
    none = f.item(absent, f.const(0))

    def go_on_if(condition: Value) -> None:
        with f.when(~condition, rarely=True):
            f.give_kept(f.invoke(otherwise, *arguments))

    go_on_if(out.equals(none))
    where = [f.item((place < 0).select(absent, settings), (place < 0).select(place + 2, place)) for place in places]
    found = f.invoke(find, tables, none, *where)
    go_on_if(f.is_a(found, tuple))
    packed_params = f.invoke(pack, numbers)
    go_on_if(~f.is_a(packed_params, int))

    table, size, pieces, plain_pieces = items(found, 4)
    is_plain = f.size(plain_pieces) > 0
    cutter, recipe, functions = items(is_plain.select(last, first), 3)
    cut = f.invoke(cutter, recipe, is_plain.select(plain_pieces, pieces), none)
    go_on_if(f.is_a(cut, tuple))
    pieces, tiles, threads, form = items(cut, 4)
    function = f.call("PyDict_GetItem", "ptr", 0, functions, form)
    go_on_if(~function.equals(0))  # it has yet to be compiled

    shape, result = f.keep(f.call("PyTuple_New", "ptr", 0, rank)), Variable(none)
    with f.loop(0, rank) as axis:
        extent = f.new_integer((f.content(table) + (start + axis) * 8).load("i64"))
        f.call("PyTuple_SetItem", "i32", 0, shape, axis, extent)
    f.pass_errors_on()
    with f.when(f.integer(size) < large):
        result.set(f.invoke(empty, shape, dtype))
    with f.when(f.integer(size) >= large):
        result.set(f.invoke(allocate, shape, dtype, size))

    count = f.call("PyTuple_Size", "i64", 0, arrays)
    operands = f.keep(f.call("PyTuple_New", "ptr", 0, count + 1))
    with f.loop(0, count + 1) as index:
        operand = (index < count).select(f.item(arrays, index.min(count - 1)), result.get())
        f.call("Py_IncRef", "void", 0, operand)
        f.call("PyTuple_SetItem", "i32", 0, operands, index, operand)
    run = f.keep(f.call("PyObject_GetAttr", "ptr", 0, f.invoke(pool), run))
    is_done = f.invoke(run, function, pieces, tiles, threads, operands, packed_params, one)
    go_on_if(f.integer(is_done) > 0)
    f.give_kept(result.get())
