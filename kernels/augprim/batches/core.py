"""The ragged batch and its memory. What builds on it (slicing, stacking, arithmetic) is imported on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, overload

import numpy as np

from augprim import devices
from augprim.batches import recycling
from augprim.batches.conversion import converted
from augprim.devices import CPU
from augprim.placement import ALIGNMENT, Placement

if TYPE_CHECKING:
    from augprim.batches.slicing import Slicer

_Operator: TypeAlias = Callable[["Batch", Any], "Batch"]


def _computed(function: np.ufunc, *operands: Any) -> Any:
    from augprim.batches.arithmetic import computed

    return computed(function, operands)


def _operators(function: np.ufunc) -> tuple[_Operator, _Operator]:
    """A binary operator and its reflected form."""
    return lambda self, other: _computed(function, self, other), lambda self, other: _computed(function, other, self)


class Batch:
    """N samples of one dtype, rank, layout and device, each contiguous and of its own size.

    Make one with `augprim.batch`, `augprim.as_batch` or `augprim.imread`.
    """

    __slots__ = ("__weakref__", "_base", "_buffer", "_placement", "_step", "_views")

    __array_ufunc__ = None  # so that `np.int64(2) * batch` comes to `__rmul__`

    _placement: Placement
    _base: int
    _buffer: Any  # the one allocation behind all samples; None where they are the caller's arrays
    _step: Any  # only while `calls.deferral` has yet to make the samples
    _views: list[Any] | None  # made on first use: a batch that only feeds the next op never needs them

    def __init__(self) -> None:
        raise TypeError("make a Batch with augprim.batch, augprim.as_batch or augprim.imread")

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

    @property
    def tensors(self) -> _Tensors:
        """Picks samples without copying: an integer gives an array, a slice or a list of integers a Batch."""
        return _Tensors(self)

    @property
    def slice(self) -> Slicer:
        """Indexes inside every sample as NumPy would, and copies. Any integer may be a host Batch of one for each."""
        from augprim.batches.slicing import Slicer

        return Slicer(self)

    def stack(self, pad: bool = False) -> Any:
        """The samples as one (N, ...) array: a view if they are equal in shape and adjacent in memory, else a copy.

        Samples of different shapes need `pad`, which adds zeros at the high end of each axis.
        """
        from augprim.batches.stacking import stack

        return stack(self, pad)

    def cpu(self) -> Batch:
        """This batch on the host: itself if it is there, else a copy, for which the call waits."""
        return self._on(CPU)

    def gpu(self, index: int | None = None) -> Batch:
        """This batch on a GPU (by default CuPy's current one): itself if it is there, else a copy."""
        if index is None and self.device != CPU:
            return self
        return self._on(devices.parse_device("gpu" if index is None else f"gpu:{index}"))

    def __len__(self) -> int:
        return len(self._placement.offsets)

    def __iter__(self) -> Iterator[Any]:
        # Views of our views, which the caller may then reshape in place without making the table untrue.
        return (sample.view() for sample in self._samples())

    def __getitem__(self, index: Any) -> NoReturn:
        raise TypeError("a Batch takes no index: .tensors[...] picks samples, and .slice[...] indexes inside them")

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.true_divide)
    __floordiv__, __rfloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__ = _operators(np.remainder)

    def __neg__(self) -> Batch:
        negated: Batch = _computed(np.negative, self)
        return negated

    def __repr__(self) -> str:
        shapes = ", ".join(map(str, self.shape[:4])) + (", ..." if len(self) > 4 else "")
        return f"Batch({len(self)} x {self.dtype}, layout={self.layout}, device={self.device}, shape=[{shapes}])"

    def __reduce__(self) -> tuple[Any, ...]:
        # Addresses mean nothing in another process, or in a deep copy.
        return gather, (self._samples(), self.ndim, self.dtype, self.layout, self.device)

    def _samples(self) -> list[Any]:
        if self._views is None:
            where = self._placement
            with devices.selected(where.device):
                self._views = [
                    self._buffer[start : start + size].view(where.dtype).reshape(shape)
                    for start, size, shape in zip(where.offsets.tolist(), where.sizes.tolist(), self.shape, strict=True)
                ]
        return self._views

    def _on(self, device: str) -> Batch:
        if device == self.device:
            return self
        if self._buffer is None:
            return gather(self._samples(), self.ndim, self.dtype, self.layout, device)
        where = self._placement
        placement = Placement(where.shapes, where.offsets, where.dtype, where.layout, device)
        buffer = devices.moved(self._buffer, device)
        return _assemble(placement, devices.address_of(buffer), buffer, None)


class _Tensors:
    def __init__(self, source: Batch) -> None:
        self._source = source

    def __len__(self) -> int:
        return len(self._source)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._source)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | np.ndarray[Any, Any]) -> Batch: ...
    def __getitem__(self, index: Any) -> Any:
        source = self._source
        if isinstance(index, slice):
            picked = source._samples()[index]
        elif isinstance(index, list) or (isinstance(index, np.ndarray) and index.ndim == 1):
            picked = [self._one(entry) for entry in index]
        else:
            return self._one(index)
        return borrow(picked, source.ndim, source.dtype, source.layout, source.device)

    def _one(self, index: Any) -> Any:
        if devices.is_array(index) and getattr(index, "ndim", None) == 0:
            index = index.item()
        if not is_integer(index):
            raise TypeError(f".tensors takes an integer, a slice or a list of integers, not {index!r}")
        count = len(self._source)
        if not -count <= index < count:
            raise IndexError(f"sample {index} is out of range for a batch of {count}")
        return self._source._samples()[index].view()


def allocate(placement: Placement) -> Batch:
    """A batch of undefined values, in one buffer."""
    if placement.device == CPU:
        spare = recycling.empty(placement.high + ALIGNMENT)
        address = devices.address_of(spare)
        skip = -address % ALIGNMENT
        return _assemble(placement, address + skip, spare[skip : skip + placement.high], None)
    with devices.selected(placement.device):
        buffer = devices.cupy().empty(placement.high, np.uint8)
    return _assemble(placement, buffer.data.ptr, buffer, None)


def borrow(arrays: list[Any], ndim: int, dtype: np.dtype[Any], layout: str | None, device: str) -> Batch:
    """A batch over arrays that are `usable` as they are."""
    addresses = np.array([devices.address_of(array) for array in arrays], np.int64)
    base = int(addresses[0]) if arrays else 0
    writable = device != CPU or all(array.flags.writeable for array in arrays)
    placement = Placement(_shapes(arrays, ndim), addresses - base, dtype, layout, device, writable)
    # Views of our own, so that the table stays true if the caller reshapes an array in place.
    return _assemble(placement, base, None, [array.view() for array in arrays])


def borrow_stacked(array: Any, layout: str | None) -> Batch:
    """A batch over one array that is `usable` as it is, whose first axis counts the samples."""
    count, device = len(array), devices.device_of(array)
    shapes = np.tile(np.array(array.shape[1:], np.int64), (count, 1))
    offsets = np.arange(count) * (array.nbytes // max(count, 1))
    placement = Placement(shapes, offsets, array.dtype, layout, device, device != CPU or array.flags.writeable)
    with devices.selected(device):
        return _assemble(placement, devices.address_of(array), array.reshape(array.size).view(np.uint8), None)


def gather(arrays: list[Any], ndim: int, dtype: np.dtype[Any], layout: str | None, device: str) -> Batch:
    """A copy of the arrays, in one buffer."""
    # Host arrays bound for a GPU are packed first: one transfer is much cheaper than one for each sample.
    packed_on = CPU if all(isinstance(array, np.ndarray) for array in arrays) else device
    made = allocate(Placement.in_one_buffer(_shapes(arrays, ndim), dtype, layout, packed_on))
    with devices.selected(packed_on):
        for target, array in zip(made, arrays, strict=True):
            target[...] = devices.moved(converted(array, dtype), packed_on)
    return made._on(device)


def host_bytes(source: Batch) -> Any:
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


def is_integer(value: Any) -> bool:
    """An array has `__index__` too, and a bool would pass for 0 or 1."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _assemble(placement: Placement, base: int, buffer: Any, views: list[Any] | None) -> Batch:
    made = object.__new__(Batch)
    made._placement, made._base, made._buffer, made._views = placement, base, buffer, views
    return made


def _shapes(arrays: list[Any], ndim: int) -> np.ndarray[Any, np.dtype[np.int64]]:
    return np.array([array.shape for array in arrays], np.int64).reshape(len(arrays), ndim)
