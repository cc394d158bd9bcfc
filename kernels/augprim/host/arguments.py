"""Generated code that reads the arguments of a call, where Python would take longer than a small kernel does.

    kinds = (arguments.kind(serve, options, arrays, out_dtype), ...)
    serve, tables = arguments.matcher()(kinds, sources, settings, out, "dtype")  # the first kind that fits
    packed_params = arguments.packer()(arguments.number_recipe(numbers), values)

`tables` has the `Placement.table` of each source, as one sample of rank 3. Both give 0 for all that they do not take.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.batches.formats import MOST_CHANNELS
from augprim.compiler.expr.primitives import BOOL, FLOAT
from augprim.host.launch.tile_function import Record
from augprim.host.llvm import python_calls
from augprim.host.llvm.ir import Value, Variable
from augprim.host.llvm.python_calls import Builtin

ANY = ()  # in place of a setting that may be anything but None
EXTENTS = range(1, MOST_CHANNELS + 2)  # the last stands for all that are greater too

_RANK = 3
_ARRAY = python_calls.record_type(["ndim", *(f"{name}{n}" for name in ("exact", "among") for n in range(_RANK))])
_NUMBER = python_calls.record_type(["floats", "flags", "numpy", "width", "spreads"], ["low", "high"])
_STRIDED, _BUFFER_BYTES, _NDIM, _SHAPE = 0x18, 80, 36, 48  # a request of the buffer protocol, and a `Py_buffer`
_ROW_NDIM, _ROW_DTYPE, _ROW = 32, 40, 48  # what is read of an operand starts with its table
_EQUAL = 2
_EXACT = 2**53 - 1  # an integer that becomes such a float was not rounded


class ArrayKind(NamedTuple):
    """The arrays that a kind of call takes. Each axis has one extent, or a choice of `EXTENTS`."""

    dtype: np.dtype[Any]
    axes: Sequence[int | Sequence[int]]


class NumberKind(NamedTuple):
    """A number, or a vector of `width`. If it `spreads`, one number may stand for the vector."""

    type: str
    low: float
    high: float
    width: int | None
    spreads: bool


def kind(
    serve: object, settings: Iterable[Any], arrays: Sequence[ArrayKind | None], out: np.dtype[Any] | None
) -> tuple[Any, ...]:
    """Describe a kind of call. Its settings must equal these and have their very types. An array may be absent."""
    records = b""
    for array in arrays:
        axes, fields = () if array is None else array.axes, dict[str, int]()
        for n, axis in enumerate((*[1] * (_RANK - len(axes)), *axes)):
            exact, among = (axis, ()) if isinstance(axis, int) else (-1, axis)
            fields |= {f"exact{n}": exact, f"among{n}": sum(1 << extent for extent in among)}
        records += python_calls.packed(_ARRAY, ndim=len(axes), **fields)
    return serve, tuple(settings), (*(None if array is None else array.dtype for array in arrays), out), records


def number_recipe(numbers: Iterable[NumberKind], numpy: bool = True) -> bytes:
    """`numpy` says whether that library's numbers are taken besides Python's."""
    return b"".join(
        python_calls.packed(
            _NUMBER,
            floats=number.type == FLOAT,
            flags=number.type == BOOL,
            numpy=numpy,
            width=number.width or 0,
            spreads=number.spreads,
            low=max(number.low, -_EXACT),
            high=min(number.high, _EXACT),
        )
        for number in numbers
    )


@functools.cache
def matcher() -> Callable[..., Any]:
    return python_calls.load("matcher", _emit_matcher)


@functools.cache
def packer() -> Callable[..., Any]:
    """It takes only numbers that all samples share, and ignores values beyond those of its recipe."""
    return python_calls.load("packer", _emit_packer)


def _length(f: Builtin, tuple_: Value) -> Value:
    return f.call("PyTuple_Size", "i64", 0, tuple_)


def _emit_matcher(f: Builtin) -> None:
    kinds, sources, settings, out = map(f.argument, range(4))
    count, buffer = _length(f, sources), f.buffer(_BUFFER_BYTES)
    f.require(_length(f, kinds) > 0)
    found = f.allocate((count + 1) * _ROW)
    with f.loop(0, count + 1) as index:
        operand, row = Variable(out), found + index * _ROW
        with f.when(index < count):
            operand.set(f.item(sources, index))
        row.store(f.vector([1, 1, 1, 0, 0], "i64"))
        (row + _ROW_DTYPE).store(operand.get())
        with f.when(~f.is_a(operand.get(), type(None))):
            f.require(f.is_a(operand.get(), np.ndarray))
            dtype = f.call("PyObject_GetAttr", "ptr", 0, operand.get(), f.argument(4))
            f.call("Py_DecRef", "void", 0, dtype)  # the array keeps it
            (row + _ROW_DTYPE).store(dtype)
            with f.when(index < count):
                f.require(f.call("PyObject_GetBuffer", "i32", 0, operand.get(), buffer, _i32(f, _STRIDED)).equals(0))
                ndim = (buffer + _NDIM).load("i32").to("i64")
                with f.when((ndim > 0) & (ndim <= _RANK)):
                    f.copy(row + (_RANK - ndim) * 8, (buffer + _SHAPE).load("ptr"), ndim * 8)
                f.call("PyBuffer_Release", "void", 0, buffer)
                (row + _ROW_NDIM).store(ndim)

    with f.loop(0, _length(f, kinds)) as each:
        serve, options, dtypes, records = (f.item(f.item(kinds, each), f.const(n)) for n in range(4))
        fits = Variable(f.const(1, "i1"))
        with f.loop(0, count + 1) as index:
            _compare(f, fits, f.item(dtypes, index), (found + index * _ROW + _ROW_DTYPE).load("ptr"))
        with f.when(fits.get()), f.loop(0, count) as index:
            row, wanted = found + index * _ROW, Record(f.content(records) + index * _ARRAY.itemsize, _ARRAY)
            fits.set(fits.get() & (row + _ROW_NDIM).load("i64").equals(wanted["ndim"]))
            for n in range(_RANK):
                extent = (row + 8 * n).load("i64")
                is_among = ((wanted[f"among{n}"] >> extent.min(EXTENTS[-1])) & 1) > 0
                fits.set(fits.get() & (is_among | extent.equals(wanted[f"exact{n}"])))
        with f.when(fits.get() & (_length(f, options) > 0)), f.loop(0, _length(f, options)) as index:
            option, setting = f.item(options, index), f.item(settings, index)
            with f.when(~option.equals(setting)):
                is_open = f.is_a(option, type(ANY))
                fits.set(fits.get() & ~(is_open & f.is_a(setting, type(None))))
                with f.when(~is_open):
                    _compare(f, fits, option, setting)
        f.require(f.no_error())
        with f.when(fits.get()):
            tables = f.call("PyTuple_New", "ptr", 0, count)
            with f.when(~tables.equals(0)), f.loop(0, count) as index:
                f.call(
                    "PyTuple_SetItem", "i32", 0, tables, index, f.new_bytes(found + index * _ROW, f.const(_ROW_NDIM))
                )
            f.call("Py_IncRef", "void", 0, serve)
            f.give(serve, tables)
    f.require(f.const(0, "i1"))


def _i32(f: Builtin, number: int) -> Value:
    return f.const(number, "i32")


def _compare(f: Builtin, fits: Variable, ours: Value, theirs: Value) -> None:
    """Clear `fits` unless the objects are equal and of one type, which tells 1 from 1.0 and True."""
    with f.when(fits.get() & ~ours.equals(theirs)):
        fits.set(f.type_of(ours).equals(f.type_of(theirs)))
        with f.when(fits.get()):
            fits.set(f.call("PyObject_RichCompareBool", "i32", 0, ours, theirs, _i32(f, _EQUAL)) > 0)


def _emit_packer(f: Builtin) -> None:
    recipe, values = f.argument(0), f.argument(1)
    count = f.size(recipe) // _NUMBER.itemsize
    slots = Variable(f.const(0))
    with f.when(count > 0), f.loop(0, count) as index:
        slots.set(slots.get() + Record(f.content(recipe) + index * _NUMBER.itemsize, _NUMBER)["width"].max(1))
    packed = f.allocate(slots.get() * 4)
    following = Variable(packed)
    with f.when(count > 0), f.loop(0, count) as index:
        given, value = Record(f.content(recipe) + index * _NUMBER.itemsize, _NUMBER), f.item(values, index)
        vector = python_calls.Sequence(f, value)
        is_vector, has_width = vector.length >= 0, given["width"] > 0
        f.require(
            is_vector.select(has_width & vector.length.equals(given["width"]), ~has_width | (given["spreads"] > 0))
        )
        with f.loop(0, given["width"]) as place:
            number = Variable(value)
            with f.when(is_vector):
                number.set(vector[place])
            f.require((given["numpy"] > 0) | f.is_a(number.get(), int, float, bool))
            with f.when(~f.is_a(number.get(), int, np.int64, np.int32)):
                is_float, is_flag = (
                    f.is_a(number.get(), float, np.float64, np.float32),
                    f.is_a(number.get(), bool, np.bool_),
                )
                f.require((is_float & (given["floats"] > 0)) | (is_flag & (given["flags"] > 0)))
            read = f.call("PyFloat_AsDouble", "double", 0, number.get())
            f.require((read >= given["low"]) & (read <= given["high"]) & f.no_error())
            following.get().store(read.to("float"))
            with f.when(given["floats"].equals(0)):
                following.get().store(read.to("i64").to("i32"))
            following.set(following.get() + 4)
    f.give(f.new_bytes(packed, slots.get() * 4))
