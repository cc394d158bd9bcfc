"""A batch's table and memory: all that slicing, stacking and arithmetic need of it, and `Batch` needs them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from augprim.batches import devices, memory_pool
from augprim.batches.devices import CPU
from augprim.batches.placement import ALIGNMENT, Placement


class Storage:
    __slots__ = ("_base", "_buffer", "_placement", "_views")

    _placement: Placement
    _base: int
    _buffer: Any  # the one allocation behind all samples; None where they are the caller's arrays
    _views: list[Any] | None  # made on first use: a batch that only feeds the next op never needs them

    @property
    def batch_size(self) -> int:
        return len(self._placement.offsets)

    @property
    def shape(self) -> list[tuple[int, ...]]:
        """The shape of each sample."""
        return [tuple(shape) for shape in self._placement.shapes.tolist()]

    @property
    def ndim(self) -> int:
        """The rank of one sample."""
        return int(self._placement.shapes.shape[1])

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._placement.dtype

    @property
    def layout(self) -> str | None:
        """PKD3, PLN3 or PLN1; None for audio and N-dimensional data."""
        return self._placement.layout

    @property
    def device(self) -> str:
        """Where the samples live: "cpu" or "gpu:<index>"."""
        return self._placement.device

    def __len__(self) -> int:
        return len(self._placement.offsets)

    def __iter__(self) -> Iterator[Any]:
        # Views of our views, which the caller may then reshape in place without making the table untrue.
        return (sample.view() for sample in self._samples())

    def _samples(self) -> list[Any]:
        if self._views is None:
            where = self._placement
            with devices.selected(where.device):
                self._views = [
                    self._buffer[start : start + size].view(where.dtype).reshape(shape)
                    for start, size, shape in zip(where.offsets.tolist(), where.sizes.tolist(), self.shape, strict=True)
                ]
        return self._views

    @classmethod
    def _allocate(cls, placement: Placement) -> Self:
        """A batch of undefined values, in one buffer."""
        if placement.device == CPU:
            spare = memory_pool.empty(placement.high + ALIGNMENT)
            address = devices.address_of(spare)
            skip = -address % ALIGNMENT
            return cls._assemble(placement, address + skip, spare[skip : skip + placement.high], None)
        with devices.selected(placement.device):
            buffer = devices.cupy().empty(placement.high, np.uint8)
        return cls._assemble(placement, buffer.data.ptr, buffer, None)

    @classmethod
    def _borrow_stacked(cls, array: Any, layout: str | None) -> Self:
        """A batch over one array that is `usable` as it is, whose first axis counts the samples."""
        count, device = len(array), devices.device_of(array)
        shapes = np.tile(np.array(array.shape[1:], np.int64), (count, 1))
        offsets = np.arange(count) * (array.nbytes // max(count, 1))
        placement = Placement(shapes, offsets, array.dtype, layout, device, device != CPU or array.flags.writeable)
        with devices.selected(device):
            return cls._assemble(placement, devices.address_of(array), array.reshape(array.size).view(np.uint8), None)

    @classmethod
    def _assemble(cls, placement: Placement, base: int, buffer: Any, views: list[Any] | None) -> Self:
        made = object.__new__(cls)
        made._placement, made._base, made._buffer, made._views = placement, base, buffer, views
        return made


def host_bytes(source: Storage) -> Any:
    """A host batch's memory from its lowest sample to the end of its highest. What lies between them is not ours."""
    where = source._placement
    if source._buffer is not None:
        return source._buffer[where.low : where.high]
    return np.asarray(_Span(source._base + where.low, where.high - where.low, where.writable, source._views))


class _Span:
    """NumPy makes it the base of an array, which so keeps all the `owners` alive."""

    def __init__(self, address: int, size: int, writable: bool, owners: Any) -> None:
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (size,), "data": (address, not writable)}
        self._owners = owners
