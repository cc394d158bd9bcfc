"""Reads a user's signature: which arguments are pictures, and what kind of parameter each of the others is."""

from __future__ import annotations

import dataclasses
import inspect
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from augprim.calls import parameters
from augprim.calls.own.errors import Mistake
from augprim.calls.parameters import INT_MAX, REQUIRED, Choice, IntegerChoice, Number, Switch, TextChoice

_RESERVED = ("out", "roi", "layout", "dtype", "_call")
_MOST_PICTURES = 2
_NAMED_TYPES = {"bool": bool, "str": str, "int": int, "float": float}


@dataclasses.dataclass(frozen=True)
class _NeededInteger(IntegerChoice):
    """A number that is compiled in because of what the function does with it, which its caller must be told."""

    reason: str = ""

    def _checked(self, value: Any) -> Any:
        if not isinstance(value, int):
            raise TypeError(f"{self.name} must be an integer, not {value!r}, {self.reason}")
        return super()._checked(value)


class Declarations:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.pictures: list[str] = []
        self.integers: set[str] = set()  # the numbers that are compiled in if Python turns out to need their values
        self._parameters: dict[str, Number | Choice] = {}
        for name, declared in inspect.signature(function).parameters.items():
            if name in _RESERVED:
                raise Mistake(f"every op has {name}= by itself, so the function cannot take it: remove or rename it")
            if declared.kind in (declared.VAR_POSITIONAL, declared.VAR_KEYWORD):
                raise Mistake(f"an op cannot take {declared}: name each picture and each parameter")
            if declared.kind is declared.KEYWORD_ONLY or declared.default is not REQUIRED:
                self._parameters[name] = self._parameter(declared)
            else:
                self.pictures.append(name)
        if not 1 <= len(self.pictures) <= _MOST_PICTURES:
            raise Mistake(
                f"an op takes one or two pictures, not {len(self.pictures)}. "
                "Parameters follow a star, as in def dim(src, *, share)"
            )

    def parameters(self, constants: Mapping[str, str]) -> dict[str, Number | Choice]:
        """Declare the parameters as our ops do, with these `integers` compiled in, each for its reason."""
        return {
            name: _NeededInteger((-INT_MAX, INT_MAX), each.default, name, constants[name])
            if name in constants
            else each
            for name, each in self._parameters.items()
        }

    def _parameter(self, declared: inspect.Parameter) -> Number | Choice:
        name, default, annotation = declared.name, declared.default, declared.annotation
        if declared.kind is declared.POSITIONAL_ONLY:
            raise Mistake(f"{name} is a parameter, which is given by name: put it after a star")
        if isinstance(default, Number | Choice):
            return default
        if name == "seed":
            if default is not None and default is not REQUIRED:
                raise Mistake("seed is the seed of expr.uniform and expr.normal: declare it as seed=None")
            seed: Number = parameters.random_seed()
            return seed
        if isinstance(default, np.ndarray | np.generic):
            default = default.tolist()
        named = _NAMED_TYPES.get(annotation, annotation) if isinstance(annotation, str) else annotation
        kind = named if default is REQUIRED else type(default)
        if kind is bool:
            return Switch((False, True), default)
        if kind is str:
            return TextChoice((), default)
        if default is REQUIRED and str(annotation).lower().removeprefix("typing.").startswith(("tuple", "list")):
            raise Mistake(f"{name} needs a length: give it a default, or declare it as {name}=expr.number(size=3)")
        if named is int and kind is int:
            return IntegerChoice((-INT_MAX, INT_MAX), default)
        if named is not float and (kind is int or default is REQUIRED):
            self.integers.add(name)
        return number(name, default)


def number(name: str, default: Any, **options: Any) -> Number:
    """Declare a number, a vector or a matrix, by the shape of its default unless `options` give a size."""
    if default is not REQUIRED:
        array = np.array(default, object)
        if array.ndim > 2 or not array.size or not all(isinstance(each, numbers.Real) for each in array.flat):
            raise Mistake(
                f"{name} has the default {default!r}; it must be a number, a tuple of them, a string or a bool"
            )
        if array.ndim and "size" not in options:
            options |= {"size": array.size, "rows": len(array) if array.ndim == 2 else None}
        if array.ndim:  # a copy, which later changes to a list do not reach
            default = tuple(map(tuple, array) if array.ndim == 2 else array)
    declared: Number = parameters.real(default=default, name=name, **options)
    if default is not REQUIRED:
        try:
            declared.slots(default, 1, np.size(default))
        except (TypeError, ValueError) as error:
            raise Mistake(f"its default is wrong: {error}") from None
    return declared
