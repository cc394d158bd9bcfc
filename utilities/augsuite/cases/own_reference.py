"""Calls a user's reference, and tells its faults from those of the kernel under test."""

from __future__ import annotations

import inspect
import traceback
from typing import Any

import numpy as np

from augprim.batches.formats import LAYOUTS
from augsuite.cases.case import Pairs
from augsuite.conventions import CONVENTIONS
from augsuite.decorators import Declaration
from augsuite.errors import Undefined, UsageError
from augsuite.references import Array

_LONGEST_VALUE = 40


class OwnReference:
    """Takes and gives samples in plain form. The user's function has the channels last, as a kernel has."""

    def __init__(self, declared: Declaration, layouts: Pairs) -> None:
        self._declared = declared
        self.__doc__ = declared.function.__doc__  # for augsuite.h
        counts = [[LAYOUTS[name].channels for name in pair] for pair in layouts if all(pair)]
        self._channels = {source: {b for a, b in counts if a == source} for source, _ in counts}
        # A keyword with a convention's name and one of its values follows --convention. Any other is just a parameter.
        self.__signature__ = inspect.Signature(
            [
                own.replace(kind=own.KEYWORD_ONLY)
                for own in inspect.signature(declared.function).parameters.values()
                if own.name in CONVENTIONS
                and any(type(own.default) is type(v) and own.default == v for v in CONVENTIONS[own.name].values)
            ]
        )

    def __call__(self, *sources: Array, **params: Any) -> Array:
        is_volume = self._declared.suite == "voxel"
        given = [np.moveaxis(source, 0, -1) for source in sources] if is_volume else sources
        try:
            result = self._checked(given[0], self._result(given, params))
        except _Fault as fault:
            if not sources[0].size:
                raise Undefined("it has no result for an empty sample") from None
            shown = (f"{key}={value!r}" for key, value in params.items() if len(repr(value)) <= _LONGEST_VALUE)
            call = ", ".join([f"a sample of shape {given[0].shape}", *shown])
            raise UsageError(
                f"{self._declared.place}: the reference of {self._declared.name} {fault.args[0]}, given {call}. "
                f"{fault.args[1]}"
            ) from None
        return np.moveaxis(result, -1, 0) if is_volume else result

    def _result(self, sources: Any, params: dict[str, Any]) -> Any:
        own = {key: value.copy() if isinstance(value, np.ndarray) else value for key, value in params.items()}
        try:
            with np.errstate(all="warn" if not sources[0].size else "ignore"):
                return self._declared.function(*sources, **own)
        except NotImplementedError as reason:
            raise Undefined(f"the reference is not defined for it: {reason}".removesuffix(": ")) from None
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            inner = traceback.extract_tb(error.__traceback__)[1:2]
            where = "".join(f" in line {frame.lineno}" for frame in inner)
            raise _Fault(f"raised {type(error).__name__}{where}: {error}", _MEND) from None

    def _checked(self, source: Array, given: Any) -> Array:
        try:
            result = np.asarray(given)
        except ValueError:
            result = np.asarray(None)
        if result.dtype.kind not in "biuf":
            what = f"an array of {given.dtype}" if isinstance(given, np.ndarray) else f"a {type(given).__name__}"
            raise _Fault(f"returned {'nothing' if given is None else what}", "It must return an array of real numbers")
        result = result.astype(np.float64, copy=False)
        if self._channels:
            count = source.shape[-1]
            result = result[..., None] if result.ndim == source.ndim - 1 else result
            if result.ndim != source.ndim or self._channels.get(count, {count}) != {result.shape[-1]}:
                raise _Fault(f"returned the shape {result.shape}", _CHANNELS)
            if np.isnan(result).any() and np.isfinite(source).all():  # no integer depth could hold it
                raise _Fault("returned NaN", _MEND)
        if self._declared.pointwise and result.shape[:2] != source.shape[:2]:
            raise _Fault(f"returned the shape {result.shape}", "With pointwise=True it must keep the picture's size")
        return np.atleast_1d(result)


class _Fault(Exception):
    """What the reference did, and the remedy."""


_MEND = "Mend it, narrow the case's fuzz, or raise NotImplementedError where the op is not defined"
_CHANNELS = (
    "It must keep the axes and the number of channels, unless the case's layouts say otherwise, as in "
    'layouts=["PKD3", "PLN3"] for colour alone, or ["PKD3>PLN1", "PLN3>PLN1"]'
)
