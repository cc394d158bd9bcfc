"""Loads and stores any count of a volume's own numbers as floats. Unlike levels, they do not count from black."""

from __future__ import annotations

from typing import Any

import numpy as np

from augprim.batches.formats import F16
from augprim.host.llvm.ir import Value
from augprim.host.llvm.load_store import load_values
from augprim.host.llvm.simd import Simd


def load(simd: Simd, address: Value, dtype: np.dtype[Any], lanes: int) -> Value:
    if dtype.kind == "f":
        return load_values(simd, address, dtype, lanes)
    return address.load(f"i{8 * dtype.itemsize}", lanes).to("i32", unsigned=dtype.kind == "u").to("float")


def store(simd: Simd, address: Value, dtype: np.dtype[Any], value: Value) -> None:
    """An integer is rounded, ties to even, and saturates."""
    if dtype.kind == "f":
        address.store(simd.to_half(value) if dtype == F16 else value)
    else:
        limits = np.iinfo(dtype)
        address.store(simd.round(value.clamp(limits.min, limits.max)).to(f"i{limits.bits}"))
