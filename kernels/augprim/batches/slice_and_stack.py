"""`Batch.slice` and `Batch.stack`. Both copy a strided box of each sample, worked out for all samples at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from augprim import backends
from augprim.batches import devices
from augprim.batches.devices import CPU
from augprim.batches.formats import LAYOUTS, Layout
from augprim.batches.placement import Ints, Placement
from augprim.batches.storage import Storage, host_bytes
from augprim.batches.strided_launch import StridedView, copying, launches
from augprim.threads import get_num_threads

_FAR = 2**62  # past the end of any axis, yet safe to add an extent to
_WHOLE = slice(None)
_WIDEST = 4  # bytes: the widest value that a kernel moves
# In bytes of a plain copy: what NumPy spends on each row, and what it takes to plan a launch.
_ROW_COST = 64
_PLAN_COST = 8 << 20


def plan_slice(where: Placement, key: Any) -> tuple[Placement, StridedView]:
    """Apply NumPy's basic indexing. Return the result's placement, and the box of each sample to copy into it."""
    entries = _for_each_axis(key, where.shapes.shape[1])
    whole = StridedView.of(where)
    shapes, offsets, strides = where.shapes.copy(), whole.offsets.copy(), whole.strides.copy()
    for axis, entry in enumerate(entries):
        if not isinstance(entry, slice):
            offsets += _index(entry, axis, where.shapes) * whole.strides[:, axis]
        elif not (entry.start is entry.stop is entry.step is None):
            start, shapes[:, axis], step = _range(entry, where.shapes[:, axis])
            offsets += start * whole.strides[:, axis]
            strides[:, axis] *= step
    kept = [axis for axis, entry in enumerate(entries) if isinstance(entry, slice)]
    shapes = shapes[:, kept]
    layout = _layout(where.layout, entries, shapes) if len(kept) == len(entries) else None
    return Placement.in_one_buffer(shapes, where.dtype, layout, where.device), StridedView(offsets, strides[:, kept])


def is_integer(value: Any) -> bool:
    """Tell whether `value` is a true integer. An array has `__index__` too, and a bool would pass for 0 or 1."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _for_each_axis(key: Any, ndim: int) -> list[Any]:
    entries = list(key) if isinstance(key, tuple) else [key]
    for entry in entries:
        if not (entry is Ellipsis or isinstance(entry, slice | Storage) or is_integer(entry)):
            raise TypeError(f".slice takes integers, Batches of them, start:stop:step and ..., not {entry!r}")
    gaps = [place for place, entry in enumerate(entries) if entry is Ellipsis]
    if len(gaps) > 1:
        raise IndexError(".slice takes at most one ...")
    named = len(entries) - len(gaps)
    if named > ndim:
        raise IndexError(f".slice got {named} entries for samples of rank {ndim}")
    gap = gaps[0] if gaps else len(entries)
    entries[gap : gap + 1] = [_WHOLE] * (ndim - named)
    return entries


def _integers(value: Any, what: str, count: int) -> Any:
    """Check an index or a bound. Return one int64 for all samples, or an array with one for each."""
    if is_integer(value):
        return np.int64(max(min(int(value), _FAR), -_FAR))
    if not isinstance(value, Storage):
        raise TypeError(f"{what} in .slice must be an integer or a Batch of integers, not {value!r}")
    if value.device != CPU:
        raise ValueError(f"{what} in .slice must be on the host: reading it from the GPU would wait for the stream")
    if len(value) != count:
        raise ValueError(f"{what} in .slice has {len(value)} samples for a batch of {count}")
    if value.ndim and count:
        raise ValueError(f"{what} in .slice must have samples of rank 0, but sample 0 has the shape {value.shape[0]}")
    if value.dtype.kind not in "iu":
        raise TypeError(f"{what} in .slice must hold integers, not {value.dtype}; // divides integers")
    numbers = stack(value, pad=False).reshape(count)
    if numbers.dtype == np.uint64:
        numbers = np.minimum(numbers, _FAR)
    return np.maximum(np.minimum(numbers.astype(np.int64), _FAR), -_FAR)


def _index(entry: Any, axis: int, shapes: Ints) -> Ints:
    extents = shapes[:, axis]
    indices = _integers(entry, "an index", len(extents))
    if (wrong := (indices < -extents) | (indices >= extents)).any():
        sample = int(wrong.argmax())
        given = entry._samples()[sample] if isinstance(entry, Storage) else entry
        shape = tuple(shapes[sample].tolist())
        raise IndexError(f"index {given} is out of range for axis {axis} of sample {sample}, of shape {shape}")
    from_start: Ints = indices + extents * (indices < 0)
    return from_start


def _range(entry: slice, extents: Ints) -> tuple[Ints, Ints, Ints]:
    """Work out each sample's first index, count and step, by the rules of `slice.indices`."""
    steps = _integers(1 if entry.step is None else entry.step, "a step", len(extents))
    if not steps.all():
        whose = f" (sample {int((steps == 0).argmax())})" if isinstance(entry.step, Storage) else ""
        raise ValueError(f"a step in .slice cannot be 0{whose}")
    backwards = steps < 0
    low = -backwards.astype(np.int64)
    high = extents + low

    def clipped(bound: Any, what: str, at_high_end: Any) -> Any:
        if bound is None:
            return np.where(at_high_end, high, low)
        given = _integers(bound, what, len(extents))
        return np.minimum(np.maximum(given + extents * (given < 0), low), high)

    starts, stops = clipped(entry.start, "a start", backwards), clipped(entry.stop, "a stop", ~backwards)
    counts = np.maximum(-((starts - stops) // steps), 0)
    return starts, counts, steps * (counts > 1)  # a step that is never taken may be too large for a stride


def _layout(layout: str | None, entries: list[slice], shapes: Ints) -> str | None:
    if layout is None:
        return None
    (channels, is_packed), axis = LAYOUTS[layout], LAYOUTS[layout].channel_axis
    left, entry = set(shapes[:, axis].tolist()), entries[axis]
    # A batch without samples gets the layout that it would have with some.
    if not left and not any(isinstance(bound, Storage) for bound in (entry.start, entry.stop, entry.step)):
        left = {len(range(channels)[entry])}
    name = Layout(max(left, default=channels), is_packed).name
    return name if len(left) <= 1 and name in LAYOUTS else None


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
            copy_boxes(source, StridedView.of(where), where.shapes, result)
        return memory.view(where.dtype).reshape(shape)


def _shared_bytes(source: Storage) -> Any:
    """Return the bytes of samples that lie end to end, in an array that keeps them alive; else None."""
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


def copy_boxes(source: Storage, boxes: StridedView, shapes: Ints, target: Storage) -> None:
    """Copy each box, bit for bit, to the low corner of its sample of `target`. On a GPU that is one launch."""
    corners = StridedView.of(target._placement)
    if source.device == CPU and backends.override.get() is None and _saving(boxes, shapes, source) < _PLAN_COST:
        _copy_with_numpy(source, boxes, shapes, target, corners)
        return
    # A last axis walks the parts of a wide value, and gives samples of rank 0 an axis.
    part = min(source.dtype.itemsize, _WIDEST)
    shapes = _with_last(shapes, source.dtype.itemsize // part)
    operands = [operand._replace(strides=_with_last(operand.strides, part)) for operand in (boxes, corners)]
    for launch in launches(copying(np.dtype(f"u{part}")), shapes, operands, source.device):
        launch((source._base, target._base), b"", 1)


def _saving(boxes: StridedView, shapes: Ints, source: Storage) -> int:
    """Estimate what a kernel saves: NumPy's cost for each row, and the share of the bytes that other threads take.

    NumPy's rows are the trailing axes that lie end to end, or else the last axis, which it walks value by value.
    """
    size, values = source.dtype.itemsize, shapes.prod(axis=1)
    if values.sum() * (size + _ROW_COST) < _PLAN_COST:
        return 0
    runs = np.maximum(np.cumprod(shapes[:, ::-1], axis=1), 1)
    dense = (boxes.strides[:, ::-1] * shapes[:, ::-1] == runs * size) | (shapes[:, ::-1] == 1)
    row = np.where(np.logical_and.accumulate(dense, axis=1), runs, runs[:, :1]).max(axis=1, initial=1)
    return int((values // row).sum() * _ROW_COST + values.sum() * size * (1 - 1 / get_num_threads()))


def _copy_with_numpy(source: Storage, boxes: StridedView, shapes: Ints, target: Storage, corners: StridedView) -> None:
    (samples,) = np.nonzero(shapes.all(axis=1))
    if not len(samples):
        return
    dtype, inputs, outputs = source.dtype, host_bytes(source), host_bytes(target)
    starts, ends = boxes.offsets - source._placement.low, corners.offsets - target._placement.low
    columns = (column[samples].tolist() for column in (shapes, starts, boxes.strides, ends, corners.strides))
    for shape, start, strides, end, target_strides in zip(*columns, strict=True):
        np.ndarray(shape, dtype, outputs, end, target_strides)[...] = np.ndarray(shape, dtype, inputs, start, strides)


def _with_last(table: Ints, value: int) -> Ints:
    return np.concatenate((table, np.full((len(table), 1), value)), axis=1)
