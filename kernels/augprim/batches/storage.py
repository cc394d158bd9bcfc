"""The memory behind a batch, and its allocation. Slicing and stacking work on this base class of `Batch`."""

from __future__ import annotations

import collections
import contextlib
import math
import weakref
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from augprim.batches import devices
from augprim.batches.devices import CPU
from augprim.batches.placement import ALIGNMENT, Placement

# glibc reuses smaller blocks by itself; larger ones are too much to hold on to.
_POOLED_SIZES = range(32 << 20, 256 << 20)
LEAST_ALIGNED = 8 << 20  # bytes; a smaller array gains less by it than the aligning takes, with the caches cold
_free_blocks: collections.deque[NDArray[np.uint8]] = collections.deque(maxlen=2)  # a finalizer must not lock


class Storage:
    __slots__ = ("_base", "_buffer", "_placement", "_views")

    _placement: Placement
    _base: int
    _buffer: Any  # the one allocation behind all samples; None where they are the caller's arrays
    _views: list[Any] | None  # made on first use: a batch that only feeds the next op never needs them

    @property
    def batch_size(self) -> int:
        return self._placement.count

    @property
    def shape(self) -> list[tuple[int, ...]]:
        """The shape of each sample."""
        return [tuple(shape) for shape in self._placement.shapes.tolist()]

    @property
    def ndim(self) -> int:
        """The rank of one sample."""
        return self._placement.rank

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._placement.dtype

    @property
    def layout(self) -> str | None:
        """The name of the layout, such as PKD3; None for audio and N-dimensional data."""
        return self._placement.layout

    @property
    def device(self) -> str:
        """Where the samples live: "cpu" or "gpu:<index>"."""
        return self._placement.device

    def __len__(self) -> int:
        return self._placement.count

    def __iter__(self) -> Iterator[Any]:
        # Views of our views, which the caller may then reshape in place without making the table untrue.
        return (sample.view() for sample in self._samples())

    def _samples(self) -> list[Any]:
        if self._views is None:
            where = self._placement
            places = zip(where.shapes.tolist(), where.offsets.tolist(), strict=True)
            with devices.selected(where.device):
                self._views = [
                    self._buffer[start : start + math.prod(shape) * where.dtype.itemsize]
                    .view(where.dtype)
                    .reshape(shape)
                    for shape, start in places
                ]
        return self._views

    @classmethod
    def _allocate(cls, placement: Placement) -> Self:
        """Allocate a batch of undefined values, in one buffer."""
        if placement.device == CPU:
            spare = _host_buffer(placement.high + ALIGNMENT)
            address = devices.address_of(spare)
            skip = -address % ALIGNMENT
            return cls._assemble(placement, address + skip, spare[skip : skip + placement.high], None)
        with devices.selected(placement.device):
            buffer = devices.cupy().empty(placement.high, np.uint8)
        return cls._assemble(placement, buffer.data.ptr, buffer, None)

    @classmethod
    def _borrow_stacked(cls, array: Any, layout: str | None) -> Self:
        """Make a batch that shares the memory of one `usable` array, whose first axis counts the samples."""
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
    """Return a host batch's memory from its lowest sample to the end of its highest. The gaps are not ours."""
    where = source._placement
    if source._buffer is not None:
        return source._buffer[where.low : where.high]
    return np.asarray(_RawMemory(source._base + where.low, where.high - where.low, where.writable, source._views))


class _RawMemory:
    """Memory at an address. NumPy makes this object the base of an array, which so keeps all the `owners` alive."""

    def __init__(self, address: int, size: int, writable: bool, owners: Any) -> None:
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (size,), "data": (address, not writable)}
        self._owners = owners


def host_array(shape: tuple[int, ...], dtype: np.dtype[Any], size: int) -> NDArray[Any]:
    """Allocate a result that is a plain array, of `size` bytes."""
    if size < LEAST_ALIGNED:
        return np.empty(shape, dtype)
    spare = _host_buffer(size + ALIGNMENT)
    return np.ndarray(shape, dtype, spare, -devices.address_of(spare) % ALIGNMENT)


def _host_buffer(size: int) -> NDArray[np.uint8]:
    """Allocate host memory for a result, reusing the last two large blocks.

    The C library gives a large block back to the system as soon as it is freed, and to have the next one zeroed, page
    by page, takes longer than most ops do.
    """
    if size not in _POOLED_SIZES:
        return np.empty(size, np.uint8)
    block = _take_block(size)
    # By way of a memoryview, so that all that is made of this view keeps the view alive, rather than the block.
    view = np.frombuffer(block.data, np.uint8, size)
    weakref.finalize(view, _free_blocks.append, block)
    return view


def _take_block(size: int) -> NDArray[np.uint8]:
    with contextlib.suppress(IndexError):  # another thread took the last
        for _ in range(len(_free_blocks)):
            block = _free_blocks.popleft()
            if size <= block.size <= size * 1.25:
                return block
            _free_blocks.append(block)
    return np.empty(size, np.uint8)
