"""The base class of ops that take one plain host array straight to their kernels, with no batch, plan or table.

The first call with a format and some options is planned, which checks them all. It leaves a `Direct`, which holds the
kernels and their tables, and from then on works out what depends on shapes with a few steps on plain integers.
"""

from __future__ import annotations

import abc
import functools
import math
import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from augprim import backends
from augprim.batches import devices, size_limits, storage
from augprim.batches.formats import LAYOUTS, MOST_CHANNELS, ONE_CHANNEL, Format
from augprim.batches.ragged_batch import Batch
from augprim.calls import operands
from augprim.calls.op import Op, PackedParams, cache_plan, recorder
from augprim.calls.parameters import Choice, Number

Array: TypeAlias = NDArray[Any]
Arguments: TypeAlias = tuple[Any, ...]

Direct: TypeAlias = Callable[..., Array | None]
"""Takes the packed parameters, the inputs, which are dense and not empty, and the `varying` settings as they came.

It gives None for all that is wrong or rare. The call is then planned, so only the planners word errors.
"""


class DirectOp(Op):
    varying: tuple[str, ...] = ()  # the settings that choose no kernel, and may be new in every call

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        super().__init__(function, **options)
        self._directs: dict[tuple[Any, ...], tuple[Direct | None, PackedParams]] = {}

    @abc.abstractmethod
    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct | None:
        """Serve all calls with the formats of these arrays and with these settings, which have passed the checks."""

    def format_key(self, array: Array) -> Any:
        """Return all of an array that a `Direct` may take for granted."""
        return array.dtype, array.ndim, self.rank and layout_of(array, self.rank)

    def option(self, name: str, value: Any) -> Any:
        """Check a choice or a planned number for one sample."""
        parameter = self._named[name]
        if not isinstance(parameter, Number):
            assert isinstance(parameter, Choice)
            return parameter.each(value, 1)[0]
        return only_sample(parameter, value)

    def direct_arguments(self, numbers: Arguments, settings: Arguments) -> tuple[Arguments, Arguments] | None:
        """Return the numbers and the settings as `run` would get them, or None if the call must be planned."""
        return numbers, settings

    def _call_on_arrays(self, sources: Arguments, numbers: Arguments, settings: Arguments, out: Any) -> Any:
        is_plain = out is None and recorder.get() is None and backends.override.get() is None
        if not (is_plain and (arrays := _on_host(sources)) and (own := self.direct_arguments(numbers, settings))):
            return self.call_planned(sources, numbers, settings, out)
        (own_numbers, own_settings), (fixed, varying) = own, self._indices
        try:
            key = (pickle.dumps([own_settings[n] for n in fixed]), *map(self.format_key, arrays))
        except (pickle.PicklingError, TypeError, AttributeError):  # planning will name the argument
            return self.call_planned(sources, numbers, settings, out)
        if (found := self._directs.get(key)) is None:
            result = self.call_planned(sources, numbers, settings, out)
            is_native = all(array.dtype.isnative for array in arrays)
            direct = self.direct(arrays, dict(zip(self.settings, own_settings, strict=True))) if is_native else None
            cache_plan(self._directs, key, (direct, PackedParams(self.slot_codes(1), 1)))
            return result
        direct, params = found
        if direct is not None:
            packed, _ = params.pack(self.slots(own_numbers, 1, 1))
            if (result := direct(packed, *arrays, *[own_settings[n] for n in varying])) is not None:
                return result
        return self.call_planned(sources, numbers, settings, out)

    def call_planned(self, sources: Arguments, numbers: Arguments, settings: Arguments, out: Any) -> Any:
        return super()._call_on_arrays(sources, numbers, settings, out)

    @functools.cached_property
    def _indices(self) -> tuple[list[int], list[int]]:
        fixed = [index for index, name in enumerate(self.settings) if name not in self.varying]
        return fixed, [self.settings.index(name) for name in self.varying if name in self.settings]

    @functools.cached_property
    def _named(self) -> dict[str, Any]:
        return {parameter.name: parameter for parameter in self.parameters}


def only_sample(number: Number, value: Any) -> Any:
    """Check a planned number for one sample. Return it, or a list if it is a vector."""
    values = [slot[0] if type(slot) is list else slot for slot in number.slots(value, 1, 1)]
    return values[0] if number.size is None else values


def layout_of(array: Array, rank: int) -> str | None:
    """Return the layout that a plain picture or volume is taken to have, or None if it has none."""
    if array.ndim != rank:
        return ONE_CHANNEL if array.ndim == rank - 1 else None
    return operands.image_layout(min(len(array), MOST_CHANNELS + 1), min(array.shape[-1], MOST_CHANNELS + 1))


def host_result(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array | None:
    """Allocate a result, unless it is empty or over the limit."""
    size = math.prod(shape) * dtype.itemsize
    limit = size_limits.setting(size_limits.RESULT_VARIABLE, size_limits.MOST_RESULT_BYTES)
    return storage.host_array(shape, dtype, size) if 0 < size <= limit else None


class Sides:
    """Says where the sides lie in the shape of a plain picture or volume."""

    def __init__(self, array: Array, rank: int) -> None:
        self.format = Format(layout_of(array, rank) or "", array.dtype)
        self.pixel_bytes = self.format.pixel_bytes
        channels, is_packed = (self.format.channels,) * (array.ndim == rank), LAYOUTS[self.format.layout].is_packed
        self._before: tuple[int, ...] = () if is_packed else channels
        self._after: tuple[int, ...] = channels if is_packed else ()
        self._sides = slice(len(self._before), len(self._before) + rank - 1)

    def of(self, array: Array) -> tuple[int, ...]:
        return array.shape[self._sides]

    def shape(self, sides: Sequence[int]) -> tuple[int, ...]:
        return (*self._before, *sides, *self._after)


def _on_host(sources: tuple[Any, ...]) -> list[Array] | None:
    """Return the inputs as dense NumPy arrays, if all are on the host and hold something. Absent tables drop out."""
    arrays: list[Array] = []
    for value in sources:
        array = value
        if type(value) is not np.ndarray:
            if value is None and arrays:
                continue
            if isinstance(value, Batch) or not devices.is_array(value) or hasattr(value, "__cuda_array_interface__"):
                return None
            if type(array := devices.import_array(value)) is not np.ndarray:
                return None
        if not array.size:
            return None
        flags = array.flags
        arrays.append(array if flags.c_contiguous and flags.aligned else array.copy())
    return arrays
