"""A batch's table of shapes and offsets: all that a launch needs to know of it but its base address."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]

ALIGNMENT = 64


class Placement:
    """Where each sample lies. Offsets count from a base address, so batches of like shapes share a `key` and a plan."""

    __slots__ = ("device", "dtype", "high", "key", "layout", "low", "offsets", "shapes", "sizes", "writable")

    def __init__(
        self, shapes: Ints, offsets: Ints, dtype: np.dtype[Any], layout: str | None, device: str, writable: bool = True
    ) -> None:
        self.shapes = shapes
        self.offsets = offsets
        self.dtype = dtype
        self.layout = layout
        self.device = device
        self.writable = writable
        self.sizes: Ints = shapes.prod(axis=1) * dtype.itemsize
        used = self.sizes > 0
        self.low = int(offsets[used].min()) if used.any() else 0
        self.high = int((offsets + self.sizes)[used].max()) if used.any() else 0
        header = f"{dtype.str} {layout} {device} {writable} {shapes.shape}"
        self.key = header.encode() + shapes.tobytes() + offsets.tobytes()

    @classmethod
    def in_one_buffer(cls, shapes: Ints, dtype: np.dtype[Any], layout: str | None, device: str) -> Placement:
        """Place samples of one shape end to end, so that they form one array, and others each on a cache line."""
        if shapes.size and shapes.prod(axis=1, dtype=np.float64).sum() * dtype.itemsize >= 2.0**62:
            raise ValueError(f"samples of a size up to {tuple(shapes.max(axis=0).tolist())} cannot be held in memory")
        sizes = shapes.prod(axis=1) * dtype.itemsize
        if not (shapes == shapes[:1]).all():
            sizes = -(-sizes // ALIGNMENT) * ALIGNMENT
        return cls(shapes, np.cumsum(sizes) - sizes, dtype, layout, device)

    def spans(self, base: int) -> tuple[Ints, Ints]:
        """Return the first and the past-the-end address of each sample that is not empty, in ascending order."""
        used = self.sizes > 0
        starts = self.offsets[used] + base
        order = np.argsort(starts)
        return starts[order], (starts + self.sizes[used])[order]

    def overlaps_itself(self) -> bool:
        starts, ends = self.spans(0)
        return bool((starts[1:] < ends[:-1]).any())

    def overlaps(self, base: int, other: Placement, other_base: int) -> bool:
        """Tell whether any byte of `other` is also ours. Our own samples must not overlap each other."""
        if base + self.high <= other_base + other.low or other_base + other.high <= base + self.low:
            return False
        starts, ends = self.spans(base)
        other_starts, other_ends = other.spans(other_base)
        return bool((np.searchsorted(starts, other_ends) > np.searchsorted(ends, other_starts, side="right")).any())


def padded(shapes: Ints, rank: int) -> Ints:
    """Add leading axes of extent 1 up to `rank`, as broadcasting does."""
    return np.concatenate((np.ones((len(shapes), rank - shapes.shape[1]), np.int64), shapes), axis=1)


def broadcast(left: Ints, right: Ints) -> tuple[Ints, int | None]:
    """Broadcast shapes of one rank. Return the result, and the first sample that does not broadcast, if any."""
    wrong = ((left != right) & (left != 1) & (right != 1)).any(axis=1)
    return np.where(left == 1, right, left), int(wrong.argmax()) if wrong.any() else None
