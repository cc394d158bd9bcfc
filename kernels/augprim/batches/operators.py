"""The operators of host batches: NumPy's own, sample by sample."""

from __future__ import annotations

from typing import Any

import numpy as np

from augprim.batches.devices import CPU
from augprim.batches.placement import Ints, Placement, padded
from augprim.batches.stacking import stack
from augprim.batches.storage import Storage


def computed(function: np.ufunc, operands: tuple[Any, ...], kind: type[Storage]) -> Any:
    """A batch of that `kind`, or NotImplemented if an operand is neither a Batch nor a number."""
    if not all(isinstance(operand, Storage) or _is_number(operand) for operand in operands):
        return NotImplemented
    batches = [operand for operand in operands if isinstance(operand, Storage)]
    for each in batches:
        if each.device != CPU:
            raise ValueError(f"arithmetic takes batches on the host, not on {each.device}; see augprim.nd")
        if len(each) != len(batches[0]):
            raise ValueError(f"arithmetic on a batch of {len(batches[0])} samples and one of {len(each)}")
    rank = max(each.ndim for each in batches)
    given = [padded(each._placement.shapes, rank) for each in batches]
    shapes = _broadcast(batches, given)
    # A layout survives where the result has the shapes of the batch that bears it.
    layouts = {each.layout for each in batches if each.layout and np.array_equal(each._placement.shapes, shapes)}
    layout = layouts.pop() if len(layouts) == 1 else None

    if len(shapes) and shapes.all() and all((own == own[0]).all() for own in given):
        stacks = (stack(each, pad=False).reshape(len(each), *own[0]) for each, own in zip(batches, given, strict=True))
        whole = function(*(next(stacks) if isinstance(each, Storage) else each for each in operands), order="C")
        return kind._borrow_stacked(whole, layout)
    dtype = function(*(np.empty(0, each.dtype) if isinstance(each, Storage) else each for each in operands)).dtype
    result = kind._allocate(Placement.in_one_buffer(shapes, dtype, layout, CPU))
    columns = [each if isinstance(each, Storage) else [each] * len(result) for each in operands]
    for target, *samples in zip(result, *columns, strict=True):
        function(*samples, out=target)
    return result


def _is_number(value: Any) -> bool:
    if isinstance(value, np.generic | np.ndarray):
        return value.ndim == 0 and value.dtype.kind in "biuf"
    return isinstance(value, int | float)


def _broadcast(batches: list[Storage], given: list[Ints]) -> Ints:
    left, right = given[0], given[-1]
    if (wrong := ((left != right) & (left != 1) & (right != 1)).any(axis=1)).any():
        sample = int(wrong.argmax())
        raise ValueError(
            f"sample {sample} has the shapes {batches[0].shape[sample]} and {batches[1].shape[sample]}, "
            "which do not broadcast"
        )
    return np.where(left == 1, right, left)
