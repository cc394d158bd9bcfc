"""`batch` and `as_batch`, which check the caller's data and make a Batch of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from augprim.batches import devices, size_limits
from augprim.batches.devices import is_usable, usable
from augprim.batches.formats import LAYOUTS, USUAL_LAYOUTS, check_layout, fits, parse_dtype
from augprim.batches.placement import Placement
from augprim.batches.ragged_batch import Batch, allocate, borrow, borrow_stacked, gather

_USUAL = (None, *USUAL_LAYOUTS)


class _BatchType(NamedTuple):
    """What all the samples of a batch have in common."""

    ndim: int
    dtype: np.dtype[Any]
    layout: str | None
    device: str


def batch(samples: Iterable[Any], layout: str | None = None, dtype: Any = None, device: str | None = None) -> Batch:
    """Copy samples into a new Batch.

    `samples` is a sequence of NumPy, CuPy or DLPack arrays, of numbers or of tuples; one array whose first axis
    counts the samples; or a Batch. `layout` labels the data and never transposes it. `dtype` converts the numbers as
    they are (rounding and saturating), with no division by 255. `device` defaults to where the samples are.
    """
    return _copied(*_inspect(samples, layout, dtype, device))


def as_batch(samples: Iterable[Any], layout: str | None = None, dtype: Any = None, device: str | None = None) -> Batch:
    """Work as `batch`, but share memory with each sample that is contiguous and already of that dtype and device."""
    if type(samples) is list and dtype is None and device is None and _are_ready(samples, layout):
        return borrow(samples, samples[0].ndim, samples[0].dtype, layout, devices.CPU)
    arrays, batch_type = _inspect(samples, layout, dtype, device)

    def can_share(array: Any) -> bool:
        return array.dtype == batch_type.dtype and devices.device_of(array) == batch_type.device and is_usable(array)

    if not isinstance(arrays, list):
        if arrays.size and can_share(arrays):
            return borrow_stacked(arrays, batch_type.layout)
        if not arrays.size or not can_share(arrays[0, ...]):
            return _copied(arrays, batch_type)
        arrays = [arrays[index, ...] for index in range(len(arrays))]
    if not any(map(can_share, arrays)):
        return _copied(arrays, batch_type)
    return borrow([usable(array, batch_type.dtype, batch_type.device) for array in arrays], *batch_type)


def _are_ready(samples: list[Any], layout: str | None) -> bool:
    """Tell, in one pass, whether these are NumPy arrays that `_inspect` would accept, and that need no copy."""
    if not samples or type(first := samples[0]) is not np.ndarray or not (layout in _USUAL or layout in LAYOUTS):
        return False
    if len(samples) > 1:  # no limit is lower, and to read it takes as long as all the rest
        size_limits.check_count(len(samples), "samples")
    ndim, dtype = first.ndim, first.dtype
    for array in samples:
        if type(array) is not np.ndarray or array.ndim != ndim or array.dtype != dtype or not array.size:
            return False
        if not ((flags := array.flags).c_contiguous and flags.aligned and (not layout or fits(array.shape, layout))):
            return False
    return dtype.kind in "biuf" and dtype.isnative and dtype.alignment == dtype.itemsize


def _copied(arrays: Any, batch_type: _BatchType) -> Batch:
    if isinstance(arrays, list):
        return gather(arrays, *batch_type)
    shapes = np.tile(np.array(arrays.shape[1:], np.int64), (len(arrays), 1))
    if not arrays.size:
        return allocate(Placement.in_one_buffer(shapes, batch_type.dtype, batch_type.layout, batch_type.device))
    # As one large sample, it takes a single copy or transfer.
    (whole,) = gather([arrays], arrays.ndim, batch_type.dtype, None, batch_type.device)
    return borrow_stacked(whole, batch_type.layout)


def _inspect(samples: Any, layout: str | None, dtype: Any, device: str | None) -> tuple[Any, _BatchType]:
    """Return a list of the arrays in `samples`, or the one array that holds them, and the type of their batch."""
    if isinstance(samples, Batch):
        arrays, shapes = list(samples), samples.shape
        own = _BatchType(samples.ndim, samples.dtype, samples.layout, samples.device)
    elif devices.is_array(samples):
        arrays = devices.import_array(samples)
        if arrays.ndim == 0:
            raise ValueError("samples must have a first axis that counts the samples")
        if arrays.dtype.kind not in "biuf":
            raise TypeError(f"samples must be numeric, not {arrays.dtype}")
        size_limits.check_count(len(arrays), "samples")
        shapes, own = [arrays.shape[1:]], _BatchType(arrays.ndim - 1, arrays.dtype, None, devices.device_of(arrays))
    elif isinstance(samples, Iterable) and not isinstance(samples, str | bytes):
        arrays = _import_each(list(samples))
        shapes, own = [array.shape for array in arrays], _common(arrays, layout, dtype, device)
    else:
        raise TypeError(f"samples must be a sequence of arrays, not {type(samples).__name__}")

    if layout is not None:
        check_layout(layout)
        for index, shape in enumerate(shapes):
            if not fits(shape, layout):
                raise ValueError(f"sample {index} has the shape {shape}, which does not fit layout {layout}")
        if own.ndim not in (3, 4):
            raise ValueError(f"samples of rank {own.ndim} do not fit layout {layout}")
    dtype, device = own.dtype if dtype is None else dtype, own.device if device is None else device
    return arrays, _BatchType(own.ndim, parse_dtype(dtype), layout or own.layout, devices.parse_device(device))


def _common(arrays: list[Any], layout: str | None, dtype: Any, device: str | None) -> _BatchType:
    """Return the first array's type. The others must agree with it, in all that the caller has left open."""
    if not arrays:
        if dtype is None:
            raise ValueError("a batch without samples needs dtype=")
        return _BatchType(3 if layout else 1, parse_dtype(dtype), None, devices.CPU)
    _agree(arrays, "rank", lambda array: array.ndim, "")
    if dtype is None:
        _agree(arrays, "dtype", lambda array: parse_dtype(array.dtype), "; give dtype= to convert them")
    if device is None:
        _agree(arrays, "device", devices.device_of, "; give device= to move them")
    return _BatchType(arrays[0].ndim, arrays[0].dtype, None, devices.device_of(arrays[0]))


def _import_each(samples: list[Any]) -> list[Any]:
    size_limits.check_count(len(samples), "samples")
    arrays = []
    for index, sample in enumerate(samples):
        try:
            array = devices.import_array(sample)
        except ValueError as error:
            raise ValueError(f"sample {index} is not a usable array: {error}") from None
        if array.dtype.kind not in "biuf":
            raise TypeError(f"samples must be numeric: sample {index}, of shape {array.shape}, is {array.dtype}")
        arrays.append(array)
    if not arrays or any(devices.is_array(sample) and not isinstance(sample, np.generic) for sample in samples):
        return arrays
    # Plain numbers are typed together, as in np.array([1, 2.5]). An empty tuple has no say.
    common = np.result_type(*{array.dtype for array in arrays if array.size} or [np.float64])
    return [array.astype(common) for array in arrays]


def _agree(arrays: list[Any], what: str, value_of: Callable[[Any], Any], remedy: str) -> None:
    first = value_of(arrays[0])
    for index, array in enumerate(arrays):
        if (value := value_of(array)) != first:
            raise ValueError(
                f"samples differ in {what}: sample 0 has {first}, "
                f"but sample {index}, of shape {array.shape}, has {value}{remedy}"
            )
