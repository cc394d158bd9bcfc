"""Converts samples, results and parameters between plain values and the numbers that a depth stores."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from augsuite.cases import Case, Params, Units
from augsuite.domains import Domain, dtype_of
from augsuite.references import Array, strips

BAND_VALUES = 1 << 15  # the temporaries of so many stay in a core's cache; those of a whole sample take gigabytes
_WHOLE_STRIPS = 8  # a sample of up to so many strips is quicker to convert in one go, and small enough


def typed(domain: Domain, values: Array, depth: str) -> Array:
    """Convert plain values to the array that an op is given."""
    if values.dtype == np.uint8 and dtype_of(depth).kind == "f":
        return in_bands(_table_of_bytes(domain, depth).take, values)
    return in_bands(lambda band: domain.values.to_input(band, depth).astype(dtype_of(depth), copy=False), values)


@functools.cache
def _table_of_bytes(domain: Domain, depth: str) -> Array:
    return typed(domain, np.arange(256.0), depth)


def typed_lazily(domain: Domain, values: Array, depth: str) -> Array:
    """Like `typed`, but a large sample is converted only where it is indexed, which spares a copy."""
    if values.dtype == dtype_of(depth) or values.size <= _WHOLE_STRIPS * strips.STRIP_VALUES:
        return typed(domain, values, depth)
    return strips.lazily(values, lambda part: typed(domain, part, depth))


def as_seen(domain: Domain, case: Case, sample: Array, depth: str) -> Array:
    """Return a plain sample as the reference takes it: by default as float64, less what it lost by being stored."""
    if case.storage.narrow:
        return typed(domain, sample, depth)
    if case.storage.raw:
        return typed(domain, sample, depth).astype(np.float64)
    return (
        domain.values.from_depth(typed(domain, sample, depth))
        if domain.values.rounds_input(depth)
        else sample.astype(np.float64)
    )


def stored_result(domain: Domain, case: Case, values: Array, depth: str, clamp_floats: bool = False) -> Array:
    """Convert a reference's result to the numbers of `depth`. Floats stay float64, not yet rounded."""
    dtype = dtype_of(depth)
    if not case.storage.raw:
        keeps_range = not clamp_floats if case.storage.keeps_range else case.tolerance.moves
        convert = domain.values.to_numbers if keeps_range and dtype.kind == "f" else domain.values.to_depth
        return in_bands(lambda band: convert(band, depth), values)
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            narrow = values.astype(dtype)
        return np.where(np.isinf(narrow), narrow, values.astype(np.float64))
    if values.dtype == dtype:
        return values
    limits = np.iinfo(dtype)
    return np.asarray(np.rint(np.clip(values.astype(np.float64), limits.min, limits.max))).astype(dtype)


def stored_params(domain: Domain, case: Case, params: Params, pair: tuple[str, str]) -> Params:
    """Return the parameters as the op takes them."""

    def stored(value: Any, units: Units) -> Any:
        depth = pair[units in (Units.OUTPUT, Units.OUTPUT_ARRAY)]
        if units in (Units.INPUT_ARRAY, Units.OUTPUT_ARRAY):
            return typed(domain, np.asarray(value), depth)
        numbers = domain.values.to_numbers(np.asarray(value), depth)
        return numbers if isinstance(value, np.ndarray) else _tuples(numbers.tolist())

    return {
        name: stored(value, case.storage.units[name]) if name in case.storage.units and value is not None else value
        for name, value in params.items()
    }


def in_bands(convert: Callable[[Array], Array], values: Array) -> Array:
    """Apply a conversion that goes value by value, a band at a time."""
    # Bands of a scattered array are slow to gather, so that waits until memory is at stake.
    if values.size <= (BAND_VALUES if values.flags.c_contiguous else _WHOLE_STRIPS * strips.STRIP_VALUES):
        return convert(values)
    dtype = (tried := convert(first := values.flat[:1])).dtype
    # Most likely it has nothing to do, and then it makes no copy.
    if tried is first or (dtype == values.dtype and dtype != np.float64):
        return convert(values)
    result = np.empty(values.size, dtype)
    flat = values.reshape(-1) if values.flags.c_contiguous else values.flat
    for start in range(0, values.size, BAND_VALUES):
        result[start : start + BAND_VALUES] = convert(flat[start : start + BAND_VALUES])
    return result.reshape(values.shape)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
