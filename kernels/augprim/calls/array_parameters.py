"""Parameters that are arrays. A kernel reads one as a further input image."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from augprim.batches import conversion, devices, ragged_batch
from augprim.batches.formats import DEPTHS, U8, depth_name, parse_dtype
from augprim.batches.ragged_batch import Batch
from augprim.calls.parameters import REQUIRED, check_count


@dataclasses.dataclass(frozen=True)
class Lookup:
    """One array for the batch, or one for each sample. A host array is uploaded for an op on the GPU.

    `shape` is a row, a plane, or a plane of packed pixels; None leaves an extent open. With a `dtype` it is converted.
    """

    shape: tuple[int | None, ...]
    dtype: np.dtype[Any] | None = None
    like_input: bool = False  # it is converted to the depth of the first input
    sets_depth: bool = False  # the output has its depth
    sets_size: bool = False  # the output has its size, so the kernel may load it at the pixel's own position
    default: Any = REQUIRED
    name: str = ""

    def batch(self, value: Any, first: Batch) -> Batch:
        """As images: one, or one for each sample of the first input."""
        arrays, device = self._arrays(value, len(first)), first.device
        wanted = first.dtype if self.like_input else self.dtype
        dtypes = {parse_dtype(array.dtype) for array in arrays} or {U8}
        dtype = dtypes.pop() if wanted is None else wanted
        if wanted is None and (dtypes or depth_name(dtype) not in DEPTHS):
            raise ValueError(f"{self.name} must be of one of the depths {', '.join(DEPTHS)}, not {dtype}")
        packed = len(self.shape) == 3 and all(array.shape[2] == 3 for array in arrays)
        homes = set(map(devices.device_of, arrays))
        if strangers := homes - {devices.CPU, device}:
            raise ValueError(f"{self.name} is on {strangers.pop()}, but the op runs on {device}")
        images = arrays if packed else [array.reshape((1, 1, *array.shape[:2])[-3:]) for array in arrays]
        if homes == {devices.CPU} != {device}:  # one transfer for them all
            return ragged_batch.gather(images, 3, dtype, "PKD3" if packed else "PLN1", device)
        images = [conversion.usable(image, dtype, device) for image in images]
        return ragged_batch.borrow(images, 3, dtype, "PKD3" if packed else "PLN1", device)

    def _arrays(self, value: Any, count: int) -> list[Any]:
        entries = [value]
        if isinstance(value, Batch) or _rank(value) > len(self.shape) or (isinstance(value, list) and not value):
            entries = list(value)
            check_count(self.name, entries, count)
        try:
            arrays = [devices.import_array(entry) for entry in entries]
        except ValueError as error:
            raise ValueError(f"{self.name} is no array: {error}") from None
        for array in arrays:
            if array.dtype.kind not in "biuf":
                raise TypeError(f"{self.name} must be a numeric array, not one of {array.dtype}")
            fits = array.ndim == len(self.shape) and array.shape[2:] in ((), (1,), (3,))
            if not fits or any(wanted not in (None, has) for wanted, has in zip(self.shape, array.shape, strict=True)):
                shape = ", ".join("any" if extent is None else str(extent) for extent in self.shape)
                raise ValueError(f"{self.name} must have the shape ({shape}), not {array.shape}")
        if len({array.shape[2:] for array in arrays}) > 1:
            raise ValueError(f"{self.name} must have the same number of channels in every sample")
        return arrays


def _rank(value: Any) -> int:
    if isinstance(value, list | tuple):
        return 1 + (_rank(value[0]) if value else 0)
    return int(getattr(value, "ndim", 0))


def lookup(*shape: int | None, **options: Any) -> Any:
    return Lookup(shape, **options)
