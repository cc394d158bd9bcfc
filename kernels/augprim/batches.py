"""The ragged batch, and the ways to make one."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn, overload

import numpy as np

from augprim import devices
from augprim.devices import CPU
from augprim.formats import check_layout, fits, parse_dtype
from augprim.placement import ALIGNMENT, Placement


class Batch:
    """N samples of one dtype, rank, layout and device, each contiguous and of its own size.

    Make one with `augprim.batch`, `augprim.as_batch` or `augprim.imread`.
    """

    __slots__ = ("_base", "_buffer", "_placement", "_views")

    _placement: Placement
    _base: int
    _buffer: Any  # the one allocation behind all samples; None where they are the caller's arrays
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
        return iter(self._samples())

    def __getitem__(self, index: Any) -> NoReturn:
        raise TypeError("a Batch takes no index: .tensors[...] picks samples")

    def __repr__(self) -> str:
        shapes = ", ".join(map(str, self.shape[:4])) + (", ..." if len(self) > 4 else "")
        return f"Batch({len(self)} x {self.dtype}, layout={self.layout}, device={self.device}, shape=[{shapes}])"

    def __reduce__(self) -> tuple[Any, ...]:
        # Addresses mean nothing in another process, or in a deep copy.
        return _gather, (self._samples(), self.ndim, self.dtype, self.layout, self.device)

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
            return _gather(self._samples(), self.ndim, self.dtype, self.layout, device)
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
        if isinstance(index, bool | np.bool_) or not hasattr(index, "__index__"):
            raise TypeError(f".tensors takes an integer, a slice or a list of integers, not {index!r}")
        count = len(self._source)
        if not -count <= operator.index(index) < count:
            raise IndexError(f"sample {index} is out of range for a batch of {count}")
        return self._source._samples()[index]


def batch(samples: Iterable[Any], layout: str | None = None, dtype: Any = None, device: str | None = None) -> Batch:
    """Copy samples into a new Batch.

    `samples` is a sequence of NumPy, CuPy or DLPack arrays, of numbers or of tuples; one array whose first axis
    counts the samples; or a Batch. `layout` labels the data and never transposes it. `dtype` converts the numbers as
    they are (rounding and saturating), with no division by 255. `device` defaults to where the samples are.
    """
    return _gather(*_inspect(samples, layout, dtype, device))


def as_batch(samples: Iterable[Any], layout: str | None = None, dtype: Any = None, device: str | None = None) -> Batch:
    """As `batch`, but sharing memory with each sample that is contiguous and already of that dtype and device."""
    arrays, ndim, wanted, layout, device = _inspect(samples, layout, dtype, device)
    return borrow([usable(array, wanted, device) for array in arrays], ndim, wanted, layout, device)


def allocate(placement: Placement) -> Batch:
    """A batch of undefined values, in one buffer."""
    if placement.device == CPU:
        spare = np.empty(placement.high + ALIGNMENT, np.uint8)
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


def is_usable(array: Any) -> bool:
    """Whether a kernel can address `array` as it lies."""
    return bool(array.flags.c_contiguous) and devices.address_of(array) % array.dtype.itemsize == 0


def usable(array: Any, dtype: np.dtype[Any], device: str) -> Any:
    """`array` contiguous, aligned, of `dtype` and on `device`; copied only if it has to be."""
    array = devices.moved(_converted(array, dtype), device)
    if is_usable(array):
        return array
    with devices.selected(device):
        return array.copy(order="C")


def _assemble(placement: Placement, base: int, buffer: Any, views: list[Any] | None) -> Batch:
    made = object.__new__(Batch)
    made._placement, made._base, made._buffer, made._views = placement, base, buffer, views
    return made


def _shapes(arrays: list[Any], ndim: int) -> np.ndarray[Any, np.dtype[np.int64]]:
    return np.array([array.shape for array in arrays], np.int64).reshape(len(arrays), ndim)


def _gather(arrays: list[Any], ndim: int, dtype: np.dtype[Any], layout: str | None, device: str) -> Batch:
    # Host arrays bound for a GPU are packed first: one transfer is much cheaper than one for each sample.
    packed_on = CPU if all(isinstance(array, np.ndarray) for array in arrays) else device
    made = allocate(Placement.in_one_buffer(_shapes(arrays, ndim), dtype, layout, packed_on))
    with devices.selected(packed_on):
        for target, array in zip(made, arrays, strict=True):
            target[...] = devices.moved(_converted(array, dtype), packed_on)
    return made._on(device)


def _converted(array: Any, dtype: np.dtype[Any]) -> Any:
    if array.dtype == dtype:
        return array
    device = devices.device_of(array)
    xp = devices.array_module(device)
    with devices.selected(device), np.errstate(over="ignore", invalid="ignore"):
        if dtype.kind not in "iu" or array.dtype.kind == "b":
            return array.astype(dtype)
        limits = np.iinfo(dtype)
        if array.dtype.kind in "iu":
            own = np.iinfo(array.dtype)
            return xp.asarray(xp.clip(array, max(limits.min, own.min), min(limits.max, own.max)).astype(dtype))
        whole = xp.rint(xp.nan_to_num(array.astype(np.float64)))
        # The largest 64-bit integers have no float64, so the top is set after the cast.
        return xp.where(whole >= limits.max, dtype.type(limits.max), xp.maximum(whole, limits.min).astype(dtype))


def _inspect(
    samples: Any, layout: str | None, dtype: Any, device: str | None
) -> tuple[list[Any], int, np.dtype[Any], str | None, str]:
    """The arrays in `samples`, and the rank, dtype, layout and device that a batch of them has."""
    whole: Any = None
    if isinstance(samples, Batch):
        whole, arrays, ndim = samples, list(samples), samples.ndim
        layout = samples.layout if layout is None else layout
    else:
        if isinstance(samples, str | bytes) or not (isinstance(samples, Iterable) or devices.is_array(samples)):
            raise TypeError(f"samples must be a sequence of arrays, not {type(samples).__name__}")
        if devices.is_array(samples):
            whole = devices.import_array(samples)
            if whole.ndim == 0:
                raise ValueError("samples must have a first axis that counts the samples")
            arrays, ndim = [whole[index, ...] for index in range(len(whole))], whole.ndim - 1
        else:
            arrays = _import_each(list(samples))
            ndim = arrays[0].ndim if arrays else 3 if layout else 1

    for index, array in enumerate(arrays):
        if array.dtype.kind not in "biuf":
            raise TypeError(f"samples must be numeric: sample {index} is {array.dtype}")
    _agree("rank", [array.ndim for array in arrays], "")
    if dtype is None:
        if whole is None and not arrays:
            raise ValueError("a batch without samples needs dtype=")
        _agree("dtype", [parse_dtype(array.dtype) for array in arrays], "; give dtype= to convert them")
        dtype = (arrays[0] if arrays else whole).dtype
    if device is None:
        _agree("device", [devices.device_of(array) for array in arrays], "; give device= to move them")
        first = arrays[0] if arrays else whole
        device = CPU if first is None else first.device if isinstance(first, Batch) else devices.device_of(first)
    if layout is not None:
        check_layout(layout)
        for index, array in enumerate(arrays):
            if not fits(array.shape, layout):
                raise ValueError(f"sample {index} has the shape {array.shape}, which does not fit layout {layout}")
    return arrays, ndim, parse_dtype(dtype), layout, devices.parse_device(device)


def _import_each(samples: list[Any]) -> list[Any]:
    arrays = [devices.import_array(sample) for sample in samples]
    if not arrays or any(map(devices.is_array, samples)) or any(array.dtype.kind not in "biuf" for array in arrays):
        return arrays
    # Plain numbers are typed together, as in np.array([1, 2.5]).
    common = np.result_type(*{array.dtype for array in arrays})
    return [array.astype(common) for array in arrays]


def _agree(what: str, values: list[Any], remedy: str) -> None:
    for index, value in enumerate(values):
        if value != values[0]:
            raise ValueError(f"samples differ in {what}: sample 0 has {values[0]}, sample {index} has {value}{remedy}")
