"""Notes what a function reads from outside itself, so that a change to it is noticed and the function traced again.

It follows global and enclosing variables through users' functions, containers, arrays and the attributes that the
code names. Packages that are installed are taken to stay as they are.
"""

from __future__ import annotations

import dis
import functools
import site
import sys
import sysconfig
import types
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_PLAIN = frozenset((int, bool, str, bytes, type(None), range))
_INSTALLED = (str(Path(__file__).parents[2]) + "/", sysconfig.get_path("stdlib"), *site.getsitepackages(), "<frozen")
_UNSET = object()


class _Names(NamedTuple):
    variables: tuple[str, ...]  # global ones
    attributes: frozenset[str]


class _Same:
    """Equals only what holds the very same object, which it keeps alive so that no other can take its place."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def state_of(function: types.FunctionType) -> list[object]:
    """Return a list that compares equal for as long as nothing has changed."""
    state: list[object] = []
    _add_function(function, frozenset(), state, set())
    return state


@functools.lru_cache(1024)
def _names(code: types.CodeType) -> _Names:
    inner = [_names(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    own = [each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    variables = dict.fromkeys([*own, *(name for each in inner for name in each.variables)])
    return _Names(tuple(variables), frozenset(code.co_names).union(*(each.attributes for each in inner)))


def _add_function(function: types.FunctionType, named: frozenset[str], state: list[object], seen: set[Any]) -> None:
    names = _names(function.__code__)
    named = named | names.attributes if named else names.attributes
    values = [function.__globals__.get(name, _UNSET) for name in names.variables]
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # not assigned yet
            values.append(_UNSET)
    # What one function takes from outside it may hand to another, which then names the attributes.
    for value in values:
        if type(value) is types.FunctionType and not _is_installed(value.__code__.co_filename):
            named = named | _names(value.__code__).attributes
    for value in values:
        _add(value, named, state, seen)


def _add(value: Any, named: frozenset[str], state: list[object], seen: set[Any]) -> None:
    kind = type(value)
    if kind in _PLAIN or value is _UNSET:
        state += (kind, value)
    elif kind is types.ModuleType and _is_installed(vars(value).get("__file__") or "<frozen"):
        state.append(value)
    elif kind is float:
        state.append(value.hex())  # NaN would differ from itself
    elif isinstance(value, np.ndarray | np.generic):
        state += (value.dtype.str, value.shape, value.tobytes())
    elif (id(value), named) not in seen:
        seen.add((id(value), named))
        state.append(_Same(value))
        if kind is types.FunctionType and not _is_installed(value.__code__.co_filename):
            state.append(_Same(value.__code__))  # a notebook's autoreload replaces it in place
            _add_function(value, named, state, seen)
        for part in _parts(value, named):
            _add(part, named, state, seen)


def _parts(value: Any, named: frozenset[str]) -> list[Any]:
    if isinstance(value, tuple | list | set | frozenset):
        return [len(value), *value]
    if isinstance(value, dict):
        return [len(value), *value, *value.values()]
    if isinstance(value, types.FunctionType):
        return [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values(), *vars(value).values()]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__, *_parts(value.__self__, named | _method_names(value.__func__))]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    classes = [each for each in (value if isinstance(value, type) else type(value)).__mro__ if _is_users(each)]
    spaces = [getattr(value, "__dict__", {}), *map(vars, classes)]
    found: dict[tuple[int, str], Any] = {}
    wanted = [*sorted(named), "__call__"]
    for name in wanted:  # which grows by the names that methods and properties use
        for place, space in enumerate(spaces):
            if name in space and (place, name) not in found:
                part = found[place, name] = space[name]
                if isinstance(part, types.MemberDescriptorType) and not isinstance(value, type):
                    found[place, name] = getattr(value, name, _UNSET)
                wanted += sorted(_method_names(part.fget if isinstance(part, property) else part))
    return list(found.values())


def _method_names(method: object) -> frozenset[str]:
    return _names(method.__code__).attributes if isinstance(method, types.FunctionType) else frozenset()


def _is_users(cls: type) -> bool:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return cls.__module__ != "builtins" and not (file and _is_installed(file))


@functools.cache
def _is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED)
