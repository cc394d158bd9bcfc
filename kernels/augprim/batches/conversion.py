"""Brings an array into the form that a kernel can address."""

from __future__ import annotations

from typing import Any

import numpy as np

from augprim.batches import devices


def is_usable(array: Any) -> bool:
    """Whether a kernel can address `array` as it lies."""
    return bool(array.flags.c_contiguous) and devices.address_of(array) % array.dtype.itemsize == 0


def usable(array: Any, dtype: np.dtype[Any], device: str) -> Any:
    """`array` contiguous, aligned, of `dtype` and on `device`; copied only if it has to be."""
    array = devices.moved(converted(array, dtype), device)
    if is_usable(array):
        return array
    with devices.selected(device):
        return array.copy(order="C")


def converted(array: Any, dtype: np.dtype[Any]) -> Any:
    """The same numbers in another type, rounded and saturated; `array` itself if it has that type."""
    if array.dtype == dtype:
        return array
    device = devices.device_of(array)
    xp = devices.array_module(device)
    with devices.selected(device), np.errstate(over="ignore", invalid="ignore"):
        if dtype.kind not in "iu" or array.dtype.kind == "b":
            return array.astype(dtype)
        limits = np.iinfo(dtype)
        if array.dtype.kind in "iu":
            own = np.iinfo(array.dtype)
            return xp.asarray(xp.clip(array, max(limits.min, own.min), min(limits.max, own.max)).astype(dtype))
        whole = xp.rint(xp.nan_to_num(array.astype(np.float64)))
        # The largest 64-bit integers have no float64, so the top is set after the cast.
        return xp.where(whole >= limits.max, dtype.type(limits.max), xp.maximum(whole, limits.min).astype(dtype))
