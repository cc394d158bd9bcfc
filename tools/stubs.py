"""Writes the type stub of a package of ops, from their declarations.

It stands beside the package's `__init__.py` and hides only that file: the ops' own modules are still checked.
"""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from augprim import audio, image, nd, voxel
from augprim.calls import help_text
from augprim.calls.array_parameters import Array, Lookup, Rows
from augprim.calls.op import Op
from augprim.calls.op_registry import op_of
from augprim.calls.parameters import PER_CHANNEL, Choice, Number, Switch
from augprim.compiler.expr.primitives import BOOL, FLOAT

PACKAGES = (image, voxel, audio, nd)

_COMMON = {"roi": "Each[Vector[Integer]]", "layout": "Layout", "dtype": "Depth"}
_IMPORTS = {
    "typing": ("Any", "Literal", "overload"),
    "numpy.typing": ("NDArray",),
    "augprim.batches.ragged_batch": ("Batch",),
    "augprim.calls.type_hints": ("Array", "Depth", "Each", "Flag", "Integer", "Layout", "Real", "Table", "Vector"),
}
_WIDTH = 120


def path_of(package: ModuleType) -> Path:
    return Path(package.__path__[0], "__init__.pyi")


def text_of(package: ModuleType) -> str:
    body = "\n".join(_overloads(getattr(package, name)) for name in package.__all__)
    code = re.sub(r'""".*?"""', "", body, flags=re.DOTALL)
    used = set(re.findall(r"\w+", code))
    imports = (f"from {module} import {', '.join(n for n in names if n in used)}" for module, names in _IMPORTS.items())
    return "\n".join(
        [
            "# Written by `make derived`, from the ops' declarations. Do not edit.",
            "# ruff: noqa: E501, I001, RUF100",
            "# fmt: off",
            f'"""{package.__doc__}"""\n',
            *imports,
            "\n__all__ = [",
            _packed(f'"{name}"' for name in package.__all__),
            "]\n",
            body,
        ]
    )


def _overloads(function: Callable[..., Any]) -> str:
    op = op_of(function)
    assert op is not None
    # An editor shows the first overload's docstring for both.
    docstring = textwrap.indent(f'"""{help_text.of(op, common=False)}\n"""'.replace("\\", r"\\"), "    ")
    return "".join(
        f"@overload\ndef {op.name}(\n{_packed(_arguments(op, function, given))}\n) -> {result}:{body}\n"
        for given, result, body in (("Batch", "Batch", f"\n{docstring}"), ("Array", "NDArray[Any]", " ..."))
    )


def _arguments(op: Op, function: Callable[..., Any], samples: str) -> list[str]:
    types = _COMMON | dict.fromkeys([*op.inputs, "out"], samples) | {p.name: _type(op, p) for p in op.parameters}
    arguments = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in arguments:
            arguments.append("*")
        default = "" if parameter.default is parameter.empty else f" = {_literal(parameter.default)}"
        arguments.append(f"{name}: {types[name]}{' | None' * (parameter.default is None)}{default}")
    return arguments


def _type(op: Op, parameter: Number | Choice | Lookup | Rows | Array) -> str:
    if isinstance(parameter, Lookup | Array):
        return "Each[Table]"
    if isinstance(parameter, Rows):
        return f"Each[Vector[Vector[{'Integer' if parameter.whole else 'Real'}]]]"
    if isinstance(parameter, Switch):
        return "Each[Flag]"
    if isinstance(parameter, Choice):
        # A Literal of integers would refuse every kernel size that a program works out.
        named = isinstance(parameter.options[0], str)
        return f"Each[Literal[{', '.join(map(_literal, parameter.options))}]]" if named else "Each[Integer]"
    one = {BOOL: "Flag", FLOAT: "Real"}.get(parameter.type, "Integer")
    if help_text.has_open_shape(op, parameter) and parameter.type != BOOL:
        return f"Each[{one} | Table]"
    if parameter.size is None:
        return f"Each[{one} | None]" if parameter.default is None else f"Each[{one}]"
    if parameter.size == PER_CHANNEL:
        return f"Each[{one} | Vector[{one}]]"
    return f"Each[Vector[Vector[{one}]]]" if parameter.rows else f"Each[Vector[{one}]]"


def _literal(value: object) -> str:
    return f'"{value}"' if isinstance(value, str) else repr(value)


def _packed(items: Iterable[str]) -> str:
    """Put as many items on each line as fit."""
    lines = ["   "]
    for item in items:
        if len(f"{lines[-1]} {item},") > _WIDTH and lines[-1].strip():
            lines.append("   ")
        lines[-1] += f" {item},"
    return "\n".join(lines)
