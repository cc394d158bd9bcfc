"""The inputs and `out=` of a call: wraps plain arrays as batches of one, checks them, and places the result."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from augprim.batches import devices, ragged_batch, size_limits
from augprim.batches.formats import LAYOUTS, USUAL_LAYOUTS, depth_name, fits, parse_dtype
from augprim.batches.placement import Ints, Placement
from augprim.batches.ragged_batch import Batch


def input_batch(name: str, value: Any, rank: int | None) -> Batch:
    """Wrap a plain array as a batch of one sample. With a `rank`, the array's layout is read from its shape."""
    if isinstance(value, Batch):
        return value
    if not devices.is_array(value):
        raise TypeError(f"{name} must be a Batch or an array, not {type(value).__name__}; see augprim.batch")
    array = devices.import_array(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be numeric, not {array.dtype}")
    layout = None if rank is None else _layout_of(name, array.shape, rank)
    dtype, device = parse_dtype(array.dtype), devices.device_of(array)
    return ragged_batch.borrow([devices.usable(array, dtype, device)], array.ndim, dtype, layout, device)


def output_batch(value: Any, layout: str | None) -> Batch:
    if isinstance(value, Batch):
        return value
    if not devices.is_array(value):
        raise TypeError(f"out must be a Batch or an array, not {type(value).__name__}")
    array = devices.import_array(value)
    if not devices.is_usable(array):
        raise ValueError("out must be C-contiguous and aligned")
    return ragged_batch.borrow([array], array.ndim, array.dtype, layout, devices.device_of(array))


def returned(result: Any, src: Any, out: Any) -> Any:
    """Choose what a call returns: `out` if there is one, and a plain array for a plain array."""
    return out if out is not None else result if isinstance(src, Batch) else result.tensors[0]


def check_depth(name: str, given: Placement, op: str, depths: Collection[str]) -> None:
    if depth_name(given.dtype) not in depths:
        raise ValueError(f"{name} has dtype {given.dtype}, but {op} takes {', '.join(depths)}")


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


def _layout_of(name: str, shape: tuple[int, ...], rank: int) -> str:
    found = [layout for layout in USUAL_LAYOUTS if len(shape) == rank and fits(shape, layout)]
    if len(found) > 1:
        raise ValueError(
            f"{name} has shape {shape}, which fits both {' and '.join(found)}: use augprim.batch([array], layout=...)"
        )
    if not found:
        axes = "H, W" if rank == 3 else "D, H, W"
        *most, last = (
            f"({axes}, {n})" if is_packed else f"({n}, {axes})"
            for n, is_packed in map(LAYOUTS.__getitem__, USUAL_LAYOUTS)
        )
        raise ValueError(f"{name} has shape {shape}; it must be {', '.join(most)} or {last}")
    return found[0]
