"""A batch's table of shapes and offsets: all that a launch needs to know of it but its base address."""

from __future__ import annotations

import functools
import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]

ALIGNMENT = 64
_FEW = 16  # samples; up to here, a loop in Python is quicker than NumPy


class Placement:
    """Where each sample lies. Offsets count from a base address, so batches of like shapes share a `key` and a plan."""

    __slots__ = (
        "_arrays",
        "_sizes",
        "count",
        "device",
        "dtype",
        "high",
        "key",
        "layout",
        "low",
        "rank",
        "table",
        "writable",
    )

    low: int  # the first byte of any sample, and
    high: int  # the one after the last

    def __init__(
        self, shapes: Ints, offsets: Ints, dtype: np.dtype[Any], layout: str | None, device: str, writable: bool = True
    ) -> None:
        self._describe(shapes.tobytes() + offsets.tobytes(), shapes.shape[1], dtype, layout, device, writable)
        self._arrays: tuple[Ints, Ints] | None = shapes, offsets
        if len(offsets) <= _FEW:
            sizes = [math.prod(shape) * dtype.itemsize for shape in shapes.tolist()]
            spans = [(start, start + size) for start, size in zip(offsets.tolist(), sizes, strict=True) if size]
            self.low, self.high = (min(spans)[0], max([end for _, end in spans])) if spans else (0, 0)
        else:
            used = self.sizes > 0
            self.low = int(offsets[used].min()) if used.any() else 0
            self.high = int((offsets + self.sizes)[used].max()) if used.any() else 0

    @classmethod
    def of_table(
        cls, table: bytes, high: int, dtype: np.dtype[Any], layout: str | None, device: str, rank: int = 3
    ) -> Placement:
        """Take the `table` of writable samples that start at offset 0 and end at `high`."""
        made = cls.__new__(cls)
        made._describe(table, rank, dtype, layout, device, True)
        made._arrays, made.low, made.high = None, 0, high
        return made

    def _describe(
        self, table: bytes, rank: int, dtype: np.dtype[Any], layout: str | None, device: str, writable: bool
    ) -> None:
        self.table = table  # the shapes and then the offsets, as generated code reads them
        self.count, self.rank = len(table) // (8 * rank + 8), rank
        self.dtype, self.layout, self.device, self.writable = dtype, layout, device, writable
        self._sizes: Ints | None = None
        self.key = _header(dtype, layout, device, writable, rank) + table

    @property
    def shapes(self) -> Ints:
        return (self._arrays or self._unpacked())[0]

    @property
    def offsets(self) -> Ints:
        return (self._arrays or self._unpacked())[1]

    def _unpacked(self) -> tuple[Ints, Ints]:
        """Make the arrays, for which most calls on new shapes have no use."""
        numbers, end = np.frombuffer(self.table, np.int64), self.count * self.rank
        self._arrays = numbers[:end].reshape(self.count, self.rank), numbers[end:]
        return self._arrays

    @property
    def sizes(self) -> Ints:
        """The bytes of each sample."""
        if self._sizes is None:
            self._sizes = self.shapes.prod(axis=1) * self.dtype.itemsize
        return self._sizes

    @classmethod
    def in_one_buffer(cls, shapes: Ints, dtype: np.dtype[Any], layout: str | None, device: str) -> Placement:
        """Place samples of one shape end to end, so that they form one array, and others each on a cache line."""
        if 0 < len(shapes) <= _FEW:
            listed = shapes.tolist()
            step, end, offsets = 1 if listed.count(listed[0]) == len(listed) else ALIGNMENT, 0, []
            for shape in listed:
                offsets.append(end := -(-end // step) * step)
                end += math.prod(shape) * dtype.itemsize
            if end < 2**61:
                return cls(shapes, np.array(offsets, np.int64), dtype, layout, device)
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


@functools.cache
def _header(dtype: np.dtype[Any], layout: str | None, device: str, writable: bool, rank: int) -> bytes:
    return f"{dtype.str} {layout} {device} {writable} {rank} ".encode()


def padded(shapes: Ints, rank: int) -> Ints:
    """Add leading axes of extent 1 up to `rank`, as broadcasting does."""
    return np.concatenate((np.ones((len(shapes), rank - shapes.shape[1]), np.int64), shapes), axis=1)


def broadcast(left: Ints, right: Ints) -> tuple[Ints, int | None]:
    """Broadcast shapes of one rank. Return the result, and the first sample that does not broadcast, if any."""
    wrong = ((left != right) & (left != 1) & (right != 1)).any(axis=1)
    return np.where(left == 1, right, left), int(wrong.argmax()) if wrong.any() else None
