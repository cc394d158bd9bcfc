"""`Batch.stack`: a batch as one array."""

from __future__ import annotations

from typing import Any

import numpy as np

from augprim.batches import devices
from augprim.batches.copying import copy_boxes
from augprim.batches.placement import Placement
from augprim.batches.storage import Storage, host_bytes
from augprim.batches.strided_launch import Operand


def stack(source: Storage, pad: bool) -> Any:
    where = source._placement
    unlike = (where.shapes != where.shapes[:1]).any(axis=1)
    ragged = bool(unlike.any())
    if ragged and not pad:
        sample = int(unlike.argmax())
        raise ValueError(
            f"samples differ in shape: sample 0 has {source.shape[0]}, but sample {sample} has "
            f"{source.shape[sample]}; stack(pad=True) fills them up with zeros"
        )
    largest = where.shapes.max(axis=0, initial=0)
    shape = (len(source), *largest.tolist())
    with devices.selected(where.device):
        if not all(shape):
            return devices.array_module(where.device).empty(shape, where.dtype)
        memory = None if ragged else _shared_bytes(source)
        if memory is None:
            result = Storage._allocate(
                Placement.in_one_buffer(np.tile(largest, (len(source), 1)), where.dtype, None, where.device)
            )
            memory = result._buffer
            if ragged:
                memory.fill(0)
            copy_boxes(source, Operand.of(0, where), where.shapes, result)
        return memory.view(where.dtype).reshape(shape)


def _shared_bytes(source: Storage) -> Any:
    """The bytes of samples that lie end to end, in an array that keeps them alive; else None."""
    where = source._placement
    if (where.offsets[1:] != where.offsets[:-1] + where.sizes[:-1]).any():
        return None
    if where.device == devices.CPU:
        return host_bytes(source)
    if source._buffer is not None:
        return source._buffer[where.low : where.high]
    # Two allocations may be neighbours by chance, and CUDA refuses a transfer that spans both.
    first, *others = source._samples()
    if any(other.data.mem is not first.data.mem for other in others):
        return None
    return devices.cupy().ndarray((where.high - where.low,), np.uint8, first.data)
