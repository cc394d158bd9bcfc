"""The types that the ops' stubs are written in. Only type checkers read this."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from augprim.batches.ragged_batch import Batch

T = TypeVar("T")


class _DLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


Array: TypeAlias = NDArray[Any] | _DLPack
Vector: TypeAlias = Sequence[T] | Array
Each: TypeAlias = T | Sequence[T] | Array | Batch
"""One value for the batch, or one for each sample."""

Integer: TypeAlias = int | np.integer[Any]
Real: TypeAlias = float | np.floating[Any] | Integer
Flag: TypeAlias = Integer | np.bool
Table: TypeAlias = Vector[Any]

Layout: TypeAlias = Literal["PKD3", "PLN3", "PLN1"] | str
"""PKD<n> or PLN<n>, for n channels."""
Depth: TypeAlias = (
    Literal["U8", "I8", "U16", "I16", "F16", "F32", "uint8", "int8", "uint16", "int16", "float16", "float32"]
    | type[np.number[Any]]
    | np.dtype[Any]
)
