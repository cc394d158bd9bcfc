"""`fuse`: a chain of image ops as one pass over memory."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from augprim.calls.fusion.deferred_ops import Pass, Recorder
from augprim.calls.op import recorder

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")


class Fused(Generic[P, R]):
    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if recorder.get() is not None:  # the caller is fused too, and its chains go on through here
            return self._function(*args, **kwargs)
        return self._recorded(Recorder(), args, kwargs)

    def passes(self, *args: P.args, **kwargs: P.kwargs) -> list[Pass]:
        """Make the call, and give the passes that it took: each has `ops`, their names, and a `reason` for starting."""
        record = Recorder()
        self._recorded(record, args, kwargs)
        return record.passes

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Fused[P, R]: ...
    @overload
    def __get__(self: Fused[Concatenate[Any, Q], R], instance: object, owner: type | None = None) -> Fused[Q, R]: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else Fused(types.MethodType(self._function, instance))

    def __reduce__(self) -> str | tuple[Any, ...]:
        # As a decorator it has taken the function's own name, so the function can be found only through it.
        if isinstance(self._function, types.FunctionType) and _named(self._function) is self:
            return self._function.__qualname__
        return Fused, (self._function,)

    def _recorded(self, record: Recorder, args: Any, kwargs: Any) -> R:
        token = recorder.set(record)
        try:
            result = self._function(*args, **kwargs)
        finally:
            recorder.reset(token)
        record.finish()
        return result


def fuse(function: Callable[P, R]) -> Fused[P, R]:
    """Decorate a function that chains image ops on Batches, so that they take as few passes over memory as they can.

    A pass is any op, followed by pixel ops, flips and crops. Its result has the very bits of the steps, with the
    rounding and clamping between them. The function is plain Python and runs in every call, so parameters may change
    freely, and what cannot be fused runs in steps. `function.passes(...)` makes a call and tells where they divide.

    An op reads its inputs when its pass runs, which may be as late as the function's end. So do not write to them
    within the function, except through `out=`.
    """
    if not callable(function):
        raise TypeError(f"fuse decorates a function, not {type(function).__name__}")
    return Fused(function)


def _named(function: types.FunctionType) -> object:
    first, *rest = function.__qualname__.split(".")
    return functools.reduce(lambda owner, name: getattr(owner, name, None), rest, function.__globals__.get(first))
