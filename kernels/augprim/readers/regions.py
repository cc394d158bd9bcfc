"""`imread`'s `roi`: from what the caller gave to one rectangle for each file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from augprim.batches import devices
from augprim.batches.placement import Ints
from augprim.batches.ragged_batch import Batch
from augprim.readers.errors import ReadError

Roi: TypeAlias = ArrayLike | Batch | Callable[[Ints], ArrayLike | Batch] | None


def rectangles(roi: Roi, sizes: Ints, names: Sequence[str]) -> Ints:
    """The (x, y, w, h) of each picture, given their upright (height, width)."""
    if roi is None:
        return np.hstack([np.zeros_like(sizes), sizes[:, ::-1]])
    boxes = _table(roi(sizes.copy()) if callable(roi) else roi, len(sizes))
    corners, extents = boxes[:, :2], boxes[:, 2:]
    outside = ((corners < 0) | (extents < 0) | (extents > sizes[:, ::-1] - corners)).any(axis=1)
    if outside.any():
        index = int(outside.argmax())
        height, width = sizes[index].tolist()
        raise ReadError(
            names[index], f"roi {tuple(boxes[index].tolist())} lies outside the picture of {width}x{height} pixels"
        )
    return boxes


def _table(given: ArrayLike | Batch, count: int) -> Ints:
    if isinstance(given, Batch):
        if given.device != devices.CPU:
            raise ValueError(f"roi must be on the host, not on {given.device}")
        given = list(given)
    expected = f"roi must be one (x, y, w, h), or one for each of the {count} files"
    try:
        boxes = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"{expected}; its entries differ in length") from error
    if boxes.size == 0 and count == 0:
        return np.empty((0, 4), np.int64)
    if boxes.dtype.kind not in "iu":
        raise TypeError(f"roi must hold integers, not {boxes.dtype}")
    if boxes.shape not in ((4,), (count, 4)):
        raise ValueError(f"{expected}; it has the shape {boxes.shape}")
    return np.broadcast_to(boxes.astype(np.int64), (count, 4))
