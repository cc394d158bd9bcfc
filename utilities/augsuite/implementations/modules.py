"""Functions with augprim's signatures: augprim's own, or a user's, named `<domain>_<op>`."""

from __future__ import annotations

import functools
import importlib
import importlib.metadata
import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import augprim as ap
from augsuite.cases import Params
from augsuite.conventions import Mark
from augsuite.decorators import DIFFERENCES
from augsuite.errors import UsageError
from augsuite.implementations.contract import Implementation, PreparedCall, Request, is_packed
from augsuite.implementations.importing import import_by_name, import_file
from augsuite.timing.rounds import Call

_ENTRY_POINTS = "augsuite.implementations"
_PACKAGES = {"misc": "nd"}  # where augprim's name for a suite is not RPP's

_imported_for_cases: dict[str, object] = {}


class _Functions:
    def __init__(self, name: str, find: Callable[[str], Any], function_names: Sequence[str] = ()) -> None:
        self.name = name
        self.function_names = function_names
        self._find = find

    def has(self, op: str) -> bool:
        return callable(self._find(op))

    def bind(self, request: Request) -> PreparedCall:
        source, out = request.sources[0], request.out
        params = _for_the_batch(request.keywords)
        keywords = {name: _copied(value) for name, value in params.items()}
        if source.device != "cpu":  # a transfer is no part of the work that is timed
            keywords |= {name: _uploaded(params[name], source.device) for name in request.tables if name in params}
        for name in ("layout", "dtype"):
            if name not in request.implied and getattr(out, name) != getattr(source, name):
                keywords[name] = getattr(out, name)
        function = self._find(request.op)
        if lacking := [name for name in request.optional if not _takes(function, name)]:
            raise NotImplementedError(f"{request.op} takes no {lacking[0]}=")
        marks: Sequence[Mark] = getattr(function, DIFFERENCES, ())
        return PreparedCall(
            [functools.partial(function, *request.sources, **keywords, out=out)],
            lambda result: out if result is None else result,
            "; ".join(mark.why for mark in marks if not mark.is_checkable and any(request.meets(mark.when))),
            changed=lambda: next((name for name, value in params.items() if not _same(keywords[name], value)), ""),
            marks=request.marks(marks),
            whole=_whole_call(function, request, keywords) if self.name == "augprim" else None,
        )


def _whole_call(function: Callable[..., Any], request: Request, keywords: Params) -> Call | None:
    """One of augprim's ops on plain arrays, and without `out`."""
    source, out = request.sources[0], request.out
    if len(source) != 1 or not is_packed(source.layout):
        return None
    if request.case and request.case.formats.gives_floats:
        keywords = {**keywords, "dtype": out.dtype}
    call = functools.partial(function, *(next(iter(batch)) for batch in request.sources), **keywords)
    return lambda: result if isinstance(result := call(), ap.Batch) else [result]


def load(name: str) -> Implementation:
    if name == "augprim":
        return _Functions(name, augprim_op)
    module = _imported_for_cases.pop(_identity(name), None) or _import_or_explain(name, "the implementation")

    def find(op: str) -> Any:
        return getattr(module, "_".join(_in_augprim(op)), None) or getattr(module, op, None)

    return _Functions(name, find, [each for each in dir(module) if callable(getattr(module, each, None))])


def import_for_cases(name: str) -> object:
    """Import a file or module that may declare cases. If it is the implementation too, it still runs once."""
    module = _imported_for_cases[_identity(name)] = _import_or_explain(name, "the cases of")
    return module


def forget_imports() -> None:
    _imported_for_cases.clear()


def _identity(name: str) -> str:
    return str(Path(name).resolve()) if name.endswith(".py") else name


def _import_or_explain(name: str, what: str) -> object:
    try:
        return _import(name)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load {what} {name}: {type(error).__name__}: {error}") from None


def registered() -> list[str]:
    return sorted(importlib.metadata.entry_points(group=_ENTRY_POINTS).names)


def module_of(name: str) -> str:
    """Return the name of the module that an entry point's or a module's name leads to, without importing it."""
    return next((each.module for each in importlib.metadata.entry_points(group=_ENTRY_POINTS, name=name)), name)


def _takes(function: Callable[..., Any], keyword: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{keyword: None})
    except TypeError:
        return False
    except ValueError:  # compiled code need not tell its signature
        pass
    return True


def _in_augprim(op: str) -> tuple[str, str]:
    """The package and the function."""
    suite, _, function = op.partition("_")
    return _PACKAGES.get(suite, suite), function


def augprim_op(op: str) -> Any:
    package, function = _in_augprim(op)
    return getattr(importlib.import_module(f"augprim.{package}"), function, None)


def _import(name: str) -> object:
    if name.endswith(".py"):
        return import_file(Path(name).resolve())
    for entry_point in importlib.metadata.entry_points(group=_ENTRY_POINTS, name=name):
        return import_by_name(name, entry_point.load)
    sys.path.append(str(Path.cwd()))  # an installed command does not look there by itself
    return import_by_name(name, lambda: importlib.import_module(name))


def _for_the_batch(params: Sequence[Params]) -> dict[str, Any]:
    """One value where all samples agree, otherwise a list with one for each."""
    columns = {name: [sample[name] for sample in params] for name in params[0]}
    return {
        name: values[0] if all(_same(value, values[0]) for value in values) else values
        for name, values in columns.items()
    }


def _uploaded(table: Any, device: str) -> Any:
    """One table, or a list with one for each sample."""
    if not isinstance(table, list):
        return ap.batch([table], device=device).tensors[0]
    distinct = {id(each): _uploaded(each, device) for each in {id(each): each for each in table}.values()}
    return [distinct[id(each)] for each in table]


def _copied(value: Any) -> Any:
    """A parameter that the op may spoil without harm to the original."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, list | tuple) and not _is_frozen(value):
        return list(map(_copied, value)) if isinstance(value, list) else tuple(map(_copied, value))
    return value


def _is_frozen(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if hasattr(first, "__cuda_array_interface__"):
        first = first.get()
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return (first.dtype, first.shape) == (second.dtype, second.shape) and first.tobytes() == second.tobytes()
    if _is_frozen(first) and _is_frozen(second):
        return bool(first == second)
    return type(first) is type(second) and len(first) == len(second) and all(map(_same, first, second))
