"""Generated code that strings together the steps of the usual call on plain arrays: geometry, numbers, tiles, launch.

Python does that in a microsecond while its code is in the processor's cache. But a picture pushes it out, and then it
takes several, which is a good part of a simple op's time.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.host.launch import thread_pool
from augprim.host.launch.pixel_launch import Launcher
from augprim.host.llvm import python_calls
from augprim.host.llvm.ir import Value, Variable
from augprim.host.llvm.python_calls import Builtin


class Steps(NamedTuple):
    """What a call is made of. It takes (tables, arrays, numbers, settings, out), and so does `otherwise`."""

    otherwise: Callable[..., Any]  # serves all but the usual call
    find: Callable[..., Any]  # of `host.geometry`, with its recipe
    places: Sequence[int]  # of the settings that `find` gets. -2 stands for None, and -1 for False
    pack: Callable[..., Any]  # checks and packs the numbers
    launchers: Sequence[Launcher]  # one for each group of pieces
    dtype: np.dtype[Any]
    axes: range  # those of its table that the result has
    least_large: int  # bytes
    allocate_large: Callable[..., Any]  # takes a shape, a dtype and the bytes


def pixels(steps: Steps) -> Callable[..., Any]:
    """Serve an op of one kernel."""
    return functools.partial(_builtin(_pixels), _state(steps))


def two_layers(
    steps: Steps, split: Callable[..., Any], at_fill: int = -1, paint: Callable[[bytes], bytes] | None = None
) -> Callable[..., Any]:
    """Serve an op that copies a box of its first input, and the rest from its last. Its numbers lead its settings.

    `split` is a `windower` or `patcher` with its recipe. With `paint`, the last launcher fills the rest instead, in
    the colour that this packs of the bytes of the setting `at_fill`.
    """
    return functools.partial(_builtin(_two_layers), (*_state(steps), split, at_fill, paint, b""))


def _state(steps: Steps) -> tuple[Any, ...]:
    numbers = struct.pack("6q", *steps.places, steps.axes.start, len(steps.axes), steps.least_large)
    kernels = steps.launchers[0].parts, steps.launchers[-1].parts
    results = np.empty, steps.allocate_large, steps.dtype
    return (
        steps.otherwise,
        steps.find,
        steps.pack,
        numbers,
        *kernels,
        *results,
        thread_pool.shared,
        "run_tiles",
        1,
        (None, False),
    )


@functools.cache
def _builtin(emit: Callable[[_Call], None]) -> Callable[..., Any]:
    return python_calls.load(f"usual{emit.__name__}", lambda f: emit(_Call(f)))


class _Call:
    """Emits the steps. It starts by finding the geometry."""

    def __init__(self, f: Builtin) -> None:
        self.function, self._arguments = f, [f.argument(n) for n in range(1, 6)]
        tables, self._arrays, self.numbers, self.settings, out = self._arguments
        self.inputs = f.call("PyTuple_Size", "i64", 0, self._arrays)
        state = self.items(f.argument(0), range(13))
        self._otherwise, find, self._pack, numbers, self.first_kernel, self.last_kernel = state[:6]
        self._empty, self._allocate, self._dtype, self._pool, self._run, self._one, absent = state[6:]
        *places, self._first_axis, self._rank, self._large = (
            (f.content(numbers) + 8 * n).load("i64") for n in range(6)
        )
        self._none = f.item(absent, f.const(0))
        self.go_on_if(out.equals(self._none))
        where = [f.item((at < 0).select(absent, self.settings), (at < 0).select(at + 2, at)) for at in places]
        found = f.invoke(find, tables, self._none, *where)
        self.go_on_if(f.is_a(found, tuple))
        self._table, self._size, self.pieces, self.plain_pieces = self.items(found, range(4))

    def items(self, tuple_: Value, indices: range) -> list[Value]:
        return [self.function.item(tuple_, self.function.const(n)) for n in indices]

    def go_on_if(self, condition: Value) -> None:
        with self.function.when(~condition, rarely=True):
            self.function.give_kept(self.function.invoke(self._otherwise, *self._arguments))

    def packed(self, values: Value) -> Value:
        packed = self.function.invoke(self._pack, values)
        self.go_on_if(~self.function.is_a(packed, int))
        return packed

    def result(self) -> Value:
        f, size = self.function, self.function.integer(self._size)
        shape, result = f.keep(f.call("PyTuple_New", "ptr", 0, self._rank)), Variable(self._none)
        with f.loop(0, self._rank) as axis:
            extent = f.new_integer((f.content(self._table) + (self._first_axis + axis) * 8).load("i64"))
            f.call("PyTuple_SetItem", "i32", 0, shape, axis, extent)
        f.pass_errors_on()
        with f.when(size < self._large):
            result.set(f.invoke(self._empty, shape, self._dtype))
        with f.when(size >= self._large):
            result.set(f.invoke(self._allocate, shape, self._dtype, self._size))
        return result.get()

    def launch(
        self, kernel: Value, pieces: Value, packed_params: Value, first: Value, count: Value, result: Value
    ) -> None:
        """Do as `Launcher.run`, on `count` of the arrays from the `first` on."""
        f, (cutter, recipe, functions) = self.function, self.items(kernel, range(3))
        cut = f.invoke(cutter, recipe, pieces, self._none)
        self.go_on_if(f.is_a(cut, tuple))
        pieces, tiles, threads, form = self.items(cut, range(4))
        function = f.call("PyDict_GetItem", "ptr", 0, functions, form)
        self.go_on_if(~function.equals(0))  # it has yet to be compiled
        operands = f.keep(f.call("PyTuple_New", "ptr", 0, count + 1))
        with f.loop(0, count + 1) as index:
            operand = (index < count).select(f.item(self._arrays, first + index.min(count - 1)), result)
            f.call("Py_IncRef", "void", 0, operand)
            f.call("PyTuple_SetItem", "i32", 0, operands, index, operand)
        run = f.keep(f.call("PyObject_GetAttr", "ptr", 0, f.invoke(self._pool), self._run))
        is_done = f.invoke(run, function, pieces, tiles, threads, operands, packed_params, self._one)
        self.go_on_if(f.integer(is_done) > 0)


def _pixels(call: _Call) -> None:
    packed_params, is_plain = call.packed(call.numbers), call.function.size(call.plain_pieces) > 0
    kernel, result = is_plain.select(call.last_kernel, call.first_kernel), call.result()
    pieces = is_plain.select(call.plain_pieces, call.pieces)
    call.launch(kernel, pieces, packed_params, call.function.const(0), call.inputs, result)
    call.function.give_kept(result)


def _two_layers(call: _Call) -> None:
    f, (split, at_fill, paint, no_params) = call.function, call.items(call.function.argument(0), range(13, 17))
    layers, color = f.invoke(split, call.pieces, call.packed(call.settings)), Variable(no_params)
    call.go_on_if(f.is_a(layers, tuple))
    with f.when(~f.is_a(paint, type(None))):
        given, fill_value = f.item(call.settings, f.integer(at_fill)), f.on_stack("double")
        fill_value.store(f.call("PyFloat_AsDouble", "double", 0, given))  # which `pack` has found to be a number
        color.set(f.invoke(paint, f.keep(f.new_bytes(fill_value, f.const(8)))))
    (box, rest), result = call.items(layers, range(2)), call.result()
    with f.when(f.size(rest) > 0):
        call.launch(call.last_kernel, rest, color.get(), call.inputs - 1, f.const(1), result)
    with f.when(f.size(box) > 0):
        call.launch(call.first_kernel, box, no_params, f.const(0), f.const(1), result)
    f.give_kept(result)
