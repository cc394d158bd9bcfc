"""`Batch`, the ragged batch as its users see it: its methods and its arithmetic operators."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias, overload

import numpy as np

from augprim.batches import devices, slice_and_stack
from augprim.batches.devices import CPU, converted
from augprim.batches.placement import Ints, Placement, broadcast, padded
from augprim.batches.slice_and_stack import copy_boxes
from augprim.batches.storage import Storage

_Operator: TypeAlias = Callable[["Batch", Any], "Batch"]


def _operators(function: np.ufunc) -> tuple[_Operator, _Operator]:
    """Make a binary operator and its reflected form."""
    return lambda a, b: _apply_ufunc(function, a, b), lambda a, b: _apply_ufunc(function, b, a)


class Batch(Storage):
    """N samples of one dtype, rank, layout and device, each contiguous and of its own size.

    Make one with `augprim.batch`, `augprim.as_batch` or `augprim.imread`.
    """

    __slots__ = ("__weakref__", "_step")

    __array_ufunc__ = None  # so that `np.int64(2) * batch` comes to `__rmul__`

    _step: Any  # only while `fuse` has yet to compute the samples

    def __init__(self) -> None:
        raise TypeError("make a Batch with augprim.batch, augprim.as_batch or augprim.imread")

    @property
    def tensors(self) -> _Tensors:
        """Picks samples without copying: an integer gives an array, a slice or a list of integers a Batch."""
        return _Tensors(self)

    @property
    def slice(self) -> _Slicer:
        """Indexes inside every sample as NumPy would, and copies. Any integer may be a host Batch of one for each."""
        return _Slicer(self)

    def stack(self, pad: bool = False) -> Any:
        """Return one (N, ...) array: a view if the samples are equal in shape and adjacent in memory, else a copy.

        Samples of different shapes need `pad`, which adds zeros at the high end of each axis.
        """
        return slice_and_stack.stack(self, pad)

    def cpu(self) -> Batch:
        """Return this batch on the host: itself if it is there, else a copy, for which the call waits."""
        return self._on(CPU)

    def gpu(self, index: int | None = None) -> Batch:
        """Return this batch on a GPU (by default CuPy's current one): itself if it is there, else a copy."""
        if index is None and self.device != CPU:
            return self
        return self._on(devices.parse_device("gpu" if index is None else f"gpu:{index}"))

    def __getitem__(self, index: Any) -> NoReturn:
        raise TypeError("a Batch takes no index: .tensors[...] picks samples, and .slice[...] indexes inside them")

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.true_divide)
    __floordiv__, __rfloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__ = _operators(np.remainder)

    def __neg__(self) -> Batch:
        negated: Batch = _apply_ufunc(np.negative, self)
        return negated

    def __repr__(self) -> str:
        shapes = ", ".join(map(str, self.shape[:4])) + (", ..." if len(self) > 4 else "")
        return f"Batch({len(self)} x {self.dtype}, layout={self.layout}, device={self.device}, shape=[{shapes}])"

    def __reduce__(self) -> tuple[Any, ...]:
        # Addresses mean nothing in another process, or in a deep copy.
        return gather, (self._samples(), self.ndim, self.dtype, self.layout, self.device)

    def _on(self, device: str) -> Batch:
        if device == self.device:
            return self
        if self._buffer is None:
            return gather(self._samples(), self.ndim, self.dtype, self.layout, device)
        where = self._placement
        placement = Placement(where.shapes, where.offsets, where.dtype, where.layout, device)
        buffer = devices.moved(self._buffer, device)
        return Batch._assemble(placement, devices.address_of(buffer), buffer, None)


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
        if not slice_and_stack.is_integer(index):
            raise TypeError(f".tensors takes an integer, a slice or a list of integers, not {index!r}")
        count = len(self._source)
        if not -count <= index < count:
            raise IndexError(f"sample {index} is out of range for a batch of {count}")
        return self._source._samples()[index].view()


class _Slicer:
    __iter__ = None  # or Python would iterate by trying 0, 1, 2...

    def __init__(self, source: Batch) -> None:
        self._source = source

    def __getitem__(self, key: Any) -> Batch:
        placement, boxes = slice_and_stack.plan_slice(self._source._placement, key)
        result = allocate(placement)
        copy_boxes(self._source, boxes, placement.shapes, result)
        return result


allocate, borrow_stacked = Batch._allocate, Batch._borrow_stacked


def borrow(arrays: list[Any], ndim: int, dtype: np.dtype[Any], layout: str | None, device: str) -> Batch:
    """Make a batch that shares the memory of arrays which are already `usable`."""
    if len(arrays) == 1 and (device != CPU or arrays[0].flags.writeable):
        base, table = devices.address_of(arrays[0]), struct.pack(f"{ndim + 1}q", *arrays[0].shape, 0)
        placement = Placement.of_table(table, arrays[0].nbytes, dtype, layout, device, ndim)
    else:
        addresses = list(map(devices.address_of, arrays))
        base = addresses[0] if arrays else 0
        writable = device != CPU or all(array.flags.writeable for array in arrays)
        offsets = np.array([address - base for address in addresses], np.int64)
        placement = Placement(_shapes(arrays, ndim), offsets, dtype, layout, device, writable)
    # Views of our own, so that the table stays true if the caller reshapes an array in place.
    return Batch._assemble(placement, base, None, [array.view() for array in arrays])


def gather(arrays: list[Any], ndim: int, dtype: np.dtype[Any], layout: str | None, device: str) -> Batch:
    """Copy the arrays into a batch of one buffer."""
    # Host arrays bound for a GPU are packed first: one transfer is much cheaper than one for each sample.
    packed_on = CPU if all(isinstance(array, np.ndarray) for array in arrays) else device
    made = allocate(Placement.in_one_buffer(_shapes(arrays, ndim), dtype, layout, packed_on))
    with devices.selected(packed_on):
        for target, array in zip(made, arrays, strict=True):
            target[...] = devices.moved(converted(array, dtype), packed_on)
    return made._on(device)


def _shapes(arrays: list[Any], ndim: int) -> Ints:
    return np.array([array.shape for array in arrays], np.int64).reshape(len(arrays), ndim)


def _apply_ufunc(function: np.ufunc, *operands: Any) -> Any:
    """Apply NumPy's function sample by sample. Return NotImplemented if an operand is no Batch and no number."""
    if not all(isinstance(operand, Batch) or _is_number(operand) for operand in operands):
        return NotImplemented
    batches = [operand for operand in operands if isinstance(operand, Batch)]
    for each in batches:
        if each.device != CPU:
            raise ValueError(f"arithmetic takes batches on the host, not on {each.device}; see augprim.nd")
        if len(each) != len(batches[0]):
            raise ValueError(f"arithmetic on a batch of {len(batches[0])} samples and one of {len(each)}")
    rank = max(each.ndim for each in batches)
    given = [padded(each._placement.shapes, rank) for each in batches]
    shapes, wrong = broadcast(given[0], given[-1])
    if wrong is not None:
        left, right = (each.shape[wrong] for each in batches)
        raise ValueError(f"sample {wrong} has the shapes {left} and {right}, which do not broadcast")
    # A layout survives where the result has the shapes of the batch that has it.
    layouts = {each.layout for each in batches if each.layout and np.array_equal(each._placement.shapes, shapes)}
    layout = layouts.pop() if len(layouts) == 1 else None

    if len(shapes) and shapes.all() and all((own == own[0]).all() for own in given):
        stacks = (each.stack().reshape(len(each), *own[0]) for each, own in zip(batches, given, strict=True))
        whole = function(*(next(stacks) if isinstance(each, Batch) else each for each in operands), order="C")
        return borrow_stacked(whole, layout)
    dtype = function(*(np.empty(0, each.dtype) if isinstance(each, Batch) else each for each in operands)).dtype
    result = allocate(Placement.in_one_buffer(shapes, dtype, layout, CPU))
    columns = [each if isinstance(each, Batch) else [each] * len(result) for each in operands]
    for target, *samples in zip(result, *columns, strict=True):
        function(*samples, out=target)
    return result


def _is_number(value: Any) -> bool:
    if isinstance(value, np.generic | np.ndarray):
        return value.ndim == 0 and value.dtype.kind in "biuf"
    return isinstance(value, int | float)
