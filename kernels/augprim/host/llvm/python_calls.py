"""Generates functions that Python calls as it does its built-in ones: in 30 ns, where ctypes takes ten times as long.

They hold the GIL, and reach objects only through functions of CPython's stable ABI. They read no object's fields, and
nothing of NumPy's but the buffer protocol, so one code serves every version of both.
"""

from __future__ import annotations

import ctypes
import hashlib
import struct
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from augprim.host.llvm import cpu_target, jit
from augprim.host.llvm.ir import Function, Value, Variable, module

_TYPES = (tuple, list, int, bool, float, type(None), np.int64, np.int32, np.float64, np.float32, np.bool_, np.ndarray)
_FASTCALL = 0x80
_definitions: list[Any] = []  # a built-in function points into its definition


class Builtin(Function):
    """A function of Python objects, which trusts their number. It gives what `give` is given, or 0 if it refuses."""

    def __init__(self, name: str) -> None:
        super().__init__(name, 3)
        self._types = self.content(self.arguments[0])
        self._memory: list[Value] = []
        self._kept: list[Value] = []  # places on the stack, each null or an object of ours

    def __str__(self) -> str:
        return super().__str__().replace("define i32", "define ptr", 1).replace("ret i32 0", "ret ptr null")

    def argument(self, index: int) -> Value:
        return (self.arguments[1] + 8 * index).load("ptr")

    def content(self, bytes_: Value) -> Value:
        return self.call("PyBytes_AsString", "ptr", 0, bytes_)

    def size(self, bytes_: Value) -> Value:
        return self.call("PyBytes_Size", "i64", 0, bytes_)

    def integer(self, number: Value) -> Value:
        return self.call("PyLong_AsLongLong", "i64", 0, number)

    def item(self, tuple_: Value, index: Value) -> Value:
        return self.call("PyTuple_GetItem", "ptr", 0, tuple_, index)

    def type_of(self, object_: Value) -> Value:
        own = self.call("PyObject_Type", "ptr", 0, object_)
        self.call("Py_DecRef", "void", 0, own)  # the object keeps it
        return own

    def is_a(self, object_: Value, *types: type) -> Value:
        """Tell whether an object has exactly one of these types, whose methods run no Python code."""
        return self.is_one_of(self.type_of(object_), *types)

    def is_one_of(self, own: Value, *types: type) -> Value:
        found = self.const(0, "i1")
        for type_ in types:
            found |= own.equals((self._types + 8 * _TYPES.index(type_)).load("ptr"))
        return found

    def text(self, text: str) -> Value:
        """Put a C string on the stack."""
        address = self.buffer(len(text) + 1)
        address.store(self.vector([*text.encode(), 0], "i8"))
        return address

    def new_bytes(self, address: Value, size: Value) -> Value:
        return self.call("PyBytes_FromStringAndSize", "ptr", 0, address, size)

    def new_integer(self, number: Value) -> Value:
        return self.call("PyLong_FromLongLong", "ptr", 0, number.to("i64", unsigned=True))

    def allocate(self, size: Value) -> Value:
        """Allocate memory until the function returns. It must not be called in a loop or a branch."""
        memory = self.call("malloc", "ptr", 0, size + 1)
        self._memory.append(memory)
        with self.when(memory.equals(0), rarely=True):
            self._return(self.call("PyErr_NoMemory", "ptr", 0))
        return memory

    def keep(self, object_: Value) -> Value:
        """Own a new object until the function returns, or if it is null, raise. It must not be called in a loop."""
        self._kept.append(place := self.on_stack("ptr"))
        self._stack.append(f"store ptr null, {place}")
        place.store(object_)
        with self.when(object_.equals(0), rarely=True):
            self._return(object_)
        return object_

    def invoke(self, callable_: Value, *objects: Value) -> Value:
        """Call a Python object, and `keep` its result."""
        listed = self.buffer(8 * len(objects) + 8)
        for index, each in enumerate(objects):
            (listed + 8 * index).store(each)
        count, no_keywords = self.const(len(objects)), self.const(0, "ptr")
        return self.keep(self.call("PyObject_Vectorcall", "ptr", 0, callable_, listed, count, no_keywords))

    def pass_errors_on(self) -> None:
        with self.when(~self.no_error(), rarely=True):
            self._return(self.const(0, "ptr"))

    def give_kept(self, object_: Value) -> None:
        self.call("Py_IncRef", "void", 0, object_)
        self._return(object_)

    def require(self, condition: Value) -> None:
        """Refuse the call unless the condition holds."""
        with self.when(~condition, rarely=True):
            self.call("PyErr_Clear", "void", 0)
            self._return(self.new_integer(self.const(0)))

    def no_error(self) -> Value:
        return self.call("PyErr_Occurred", "ptr", 0).equals(0)

    def give(self, *objects: Value) -> None:
        """Return a new object, or a tuple of several. Any may be null, for want of memory."""
        self._return(objects[0] if len(objects) == 1 else self.new_tuple(*objects))

    def new_tuple(self, *objects: Value) -> Value:
        """Take new objects over. Once memory has run out, they are dropped, and the tuple is null."""
        made = Variable(self.call("PyTuple_New", "ptr", 0, self.const(len(objects))))
        is_whole = self.no_error()
        with self.when(is_whole):
            for index, each in enumerate(objects):
                self.call("PyTuple_SetItem", "i32", 0, made.get(), self.const(index), each)
        with self.when(~is_whole, rarely=True):
            for each in (made.get(), *objects):
                self.call("Py_DecRef", "void", 0, each)
            made.set(self.const(0, "ptr"))
        return made.get()

    def _return(self, result: Value) -> None:
        for memory in self._memory:
            self.call("free", "void", 0, memory)
        for place in self._kept:
            self.call("Py_DecRef", "void", 0, place.load("ptr"))
        self.leave(result)


class Sequence:
    """Reads an object as a tuple or a list. The `length` of any other object is -1."""

    def __init__(self, f: Builtin, object_: Value) -> None:
        self._function, self._object, length = f, object_, Variable(f.const(-1))
        with f.when(f.is_a(object_, tuple, list)):
            length.set(f.call("PySequence_Size", "i64", 0, object_))
        self.length = length.get()

    def __getitem__(self, index: Value) -> Value:
        item = self._function.call("PySequence_GetItem", "ptr", 0, self._object, index)
        self._function.call("Py_DecRef", "void", 0, item)  # the sequence keeps it
        return item


def load(name: str, emit: Callable[[Builtin], None]) -> Callable[..., Any]:
    """Compile what `emit` writes, through the disk cache, which knows it by `name` and the sources of this package."""

    def source() -> str:
        emit(function := Builtin(name))
        return module(function)

    (address,) = jit.load(f"builtin {name}", source, cpu_target.current(), name)
    label = ctypes.create_string_buffer(name.encode())
    definition = ctypes.create_string_buffer(struct.pack("PPiP", ctypes.addressof(label), address, _FASTCALL, 0))
    _definitions.append((label, definition))
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    new = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    function: Callable[..., Any] = new(definition, struct.pack(f"{len(_TYPES)}P", *map(id, _TYPES)), None)
    return function


def load_emitted(name: str, emit: Callable[[Builtin], None]) -> Callable[..., Any]:
    """Do as `load` for an `emit` from another package, or one that varies. The cache knows it by what it writes."""
    emit(function := Builtin(name))
    return load(f"{name}_{hashlib.sha256(module(function).encode()).hexdigest()}", emit)


def record_type(integers: Iterable[str], floats: Iterable[str] = ()) -> np.dtype[np.void]:
    return np.dtype([*((name, np.int64) for name in integers), *((name, np.float64) for name in floats)])


def packed(dtype: np.dtype[np.void], **fields: Any) -> bytes:
    """Make the bytes of one record, in which the fields left out are 0."""
    record = np.zeros((), dtype)
    for name, value in fields.items():
        record[name] = value
    return record.tobytes()
