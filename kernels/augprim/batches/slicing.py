"""`Batch.slice`: NumPy's basic indexing, worked out for all samples at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from augprim.batches.devices import CPU
from augprim.batches.placement import Ints, Placement
from augprim.batches.stacking import stack
from augprim.batches.storage import Storage
from augprim.batches.strided_launch import Operand

_FAR = 2**62  # past the end of any axis, yet safe to add an extent to
_WHOLE = slice(None)


def planned(where: Placement, key: Any) -> tuple[Placement, Operand]:
    """Where the result goes, and the box of each sample that it holds."""
    entries = _for_each_axis(key, where.shapes.shape[1])
    whole = Operand.of(0, where)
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
    return Placement.in_one_buffer(shapes, where.dtype, layout, where.device), Operand(0, offsets, strides[:, kept])


def is_integer(value: Any) -> bool:
    """An array has `__index__` too, and a bool would pass for 0 or 1."""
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
    """One int64 for all samples, or an array of one for each."""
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
    """Each sample's first index, count and step, by the rules of `slice.indices`."""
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
    axis, channels = -1 if layout == "PKD3" else 0, 1 if layout == "PLN1" else 3
    left, entry = set(shapes[:, axis].tolist()), entries[axis]
    # A batch without samples gets the layout that it would have with some.
    if not left and not any(isinstance(bound, Storage) for bound in (entry.start, entry.stop, entry.step)):
        left = {len(range(channels)[entry])}
    return layout if left <= {channels} else "PLN1" if left == {1} and layout == "PLN3" else None
