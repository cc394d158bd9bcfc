"""The inputs and `out=` of a call: wraps plain arrays as batches of one, checks them, and places the result."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from augprim.batches import devices, ragged_batch, size_limits
from augprim.batches.formats import (
    LABELS,
    LAYOUTS,
    MOST_CHANNELS,
    ONE_CHANNEL,
    USUAL_LAYOUTS,
    Layout,
    depth_name,
    is_label,
    parse_dtype,
)
from augprim.batches.placement import Ints, Placement
from augprim.batches.ragged_batch import Batch

_FEW_CHANNELS = 4  # as in RGBA; no one means a side of so few pixels where the other end is longer


def input_batch(name: str, value: Any, rank: int | None) -> Batch:
    """Wrap a plain array as a batch of one sample. With a `rank`, the array's layout is read from its shape."""
    if isinstance(value, Batch):
        return value
    if not devices.is_array(value):
        raise TypeError(f"{name} must be a Batch or an array, not {type(value).__name__}; see augprim.batch")
    array = devices.import_array(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be numeric, not {array.dtype}")
    layout: str | None
    if rank is not None and array.ndim == rank - 1:
        array, layout = array[None], ONE_CHANNEL
    else:
        layout = None if rank is None else _layout_of(name, array.shape, rank)
    dtype, device = parse_dtype(array.dtype), devices.device_of(array)
    return ragged_batch.borrow([devices.usable(array, dtype, device)], array.ndim, dtype, layout, device)


def output_batch(value: Any, layout: str | None, rank: int | None = None) -> Batch:
    """Wrap a plain `out`. A result of one channel and that `rank` may go into an array with no axis for it."""
    if isinstance(value, Batch):
        return value
    if not devices.is_array(value):
        raise TypeError(f"out must be a Batch or an array, not {type(value).__name__}")
    array = devices.import_array(value)
    if not devices.is_usable(array):
        raise ValueError("out must be C-contiguous and aligned")
    if layout is not None and LAYOUTS[layout].channels == 1 and array.ndim + 1 == rank:
        array = _with_channel_axis(array, layout)
    return ragged_batch.borrow([array], array.ndim, array.dtype, layout, devices.device_of(array))


def returned(result: Any, src: Any, out: Any) -> Any:
    """Choose what a call returns: `out` if there is one, and a plain array for a plain array.

    That has no axis for a single channel if `src` has none.
    """
    if out is not None or isinstance(src, Batch):
        return result if out is None else out
    array, layout = result.tensors[0], result.layout
    if layout is not None and LAYOUTS[layout].channels == 1 and devices.import_array(src).ndim < array.ndim:
        return array.squeeze(LAYOUTS[layout].channel_axis)
    return array


def check_depth(name: str, given: Placement, op: str, depths: Collection[str]) -> None:
    if depth_name(given.dtype) not in depths and not (LABELS in depths and is_label(given.dtype)):
        raise ValueError(f"{name} has dtype {given.dtype}, but {op} takes {', '.join(depths)}")


def check_channels(name: str, given: Placement, op: str) -> None:
    if given.layout is not None and LAYOUTS[given.layout].channels > MOST_CHANNELS:
        raise ValueError(f"{name} has layout {given.layout}, but {op} takes at most {MOST_CHANNELS} channels")


def check_alike(name: str, given: Placement, other_name: str, other: Placement) -> None:
    for what in ("device", "layout", "dtype"):
        if getattr(given, what) != getattr(other, what):
            raise ValueError(f"{name} has {what} {getattr(given, what)}, but {other_name} has {getattr(other, what)}")
    if len(given.shapes) != len(other.shapes):
        raise ValueError(f"{name} has {len(given.shapes)} samples, but {other_name} has {len(other.shapes)}")
    for index, (has, needs) in enumerate(zip(given.shapes.tolist(), other.shapes.tolist(), strict=True)):
        if has != needs:
            raise ValueError(f"{name} has shape {tuple(has)} in sample {index}, but {other_name} has {tuple(needs)}")


def place(shapes: Ints, dtype: np.dtype[Any], layout: str | None, device: str, out: Placement | None) -> Placement:
    """Place results of these shapes: in `out`, which must fit them, or without one in a new buffer."""
    if out is None:
        size_limits.check_result(shapes, dtype.itemsize)
    result = Placement.in_one_buffer(shapes, dtype, layout, device)
    if out is None:
        return result
    check_output(out, result)
    return out


def check_output(given: Placement, wanted: Placement) -> None:
    check_alike("out", given, "the result", wanted)
    if not given.writable:
        raise ValueError("out is read-only")
    if given.overlaps_itself():
        raise ValueError("out has samples that share memory")


def shares_memory(out: Batch, source: Batch) -> bool:
    return out._placement.overlaps(out._base, source._placement, source._base)


def check_apart(out: Batch, sources: Iterable[Batch]) -> None:
    for source in sources:
        if shares_memory(out, source):
            raise ValueError("out shares memory with an input; an op cannot run in place")


@functools.cache
def image_layout(first: int, last: int) -> str | None:
    """Return the layout of a plain array of rank 3 with these ends, each cut to `MOST_CHANNELS` + 1, if it has one."""
    try:
        return _layout_of("", (first, 1, last), 3)
    except ValueError:
        return None


def _with_channel_axis(array: Any, layout: str) -> Any:
    return array[..., None] if LAYOUTS[layout].is_packed else array[None]


def _layout_of(name: str, shape: tuple[int, ...], rank: int) -> str:
    """Find the end of a plain array that holds its channels: the one that fits the first rule which either does."""
    axes = "H, W" if rank == 3 else "D, H, W"
    if len(shape) != rank:
        raise ValueError(f"{name} has shape {shape}; it must be ({axes}), ({axes}, C) or (C, {axes})")
    ends = Layout(shape[-1], is_packed=True), Layout(shape[0], is_packed=False)
    found = (
        [end.name for end in ends if end.name in USUAL_LAYOUTS]
        or [end.name for end in ends if 0 < end.channels <= _FEW_CHANNELS]
        or [end.name for end in ends if 0 < end.channels <= MOST_CHANNELS]
    )
    if len(found) > 1:
        raise ValueError(
            f"{name} has shape {shape}, which fits both {' and '.join(found)}: use augprim.batch([array], layout=...)"
        )
    if not found:
        raise ValueError(
            f"{name} has shape {shape}; it must be ({axes}), ({axes}, C) or (C, {axes}), with C in 1..{MOST_CHANNELS}"
        )
    return found[0]
