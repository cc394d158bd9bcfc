"""Copies a strided box of each sample into another batch, bit for bit."""

from __future__ import annotations

import numpy as np

from augprim import backends
from augprim.batches.devices import CPU
from augprim.batches.placement import Ints
from augprim.batches.storage import Storage, host_bytes
from augprim.batches.strided_launch import Operand, copying, launches
from augprim.threads import get_num_threads

_WORD = 4  # the widest value that a kernel moves
# In bytes of a plain copy: what NumPy spends on each row, and what it takes to plan a launch.
_ROW_COST = 64
_PLAN_COST = 8 << 20


def copy_boxes(source: Storage, boxes: Operand, shapes: Ints, target: Storage) -> None:
    """Each box goes to the low corner of its sample of `target`. On a GPU that is one launch."""
    corners = Operand.of(1, target._placement)
    if source.device == CPU and backends.override.get() is None and _saving(boxes, shapes, source) < _PLAN_COST:
        _copy_with_numpy(source, boxes, shapes, target, corners)
        return
    # A last axis walks the words of a value, and gives samples of rank 0 an axis.
    word = min(source.dtype.itemsize, _WORD)
    shapes = _with_last(shapes, source.dtype.itemsize // word)
    operands = [operand._replace(strides=_with_last(operand.strides, word)) for operand in (boxes, corners)]
    for launch in launches(copying(np.dtype(f"u{word}")), shapes, operands, source.device):
        launch((source._base, target._base), b"", 1)


def _saving(boxes: Operand, shapes: Ints, source: Storage) -> int:
    """What a kernel saves: NumPy's cost for each row, and the share of the bytes that other threads take.

    NumPy's rows are the trailing axes that lie end to end, or else the last axis, which it walks value by value.
    """
    size, values = source.dtype.itemsize, shapes.prod(axis=1)
    if values.sum() * (size + _ROW_COST) < _PLAN_COST:
        return 0
    runs = np.maximum(np.cumprod(shapes[:, ::-1], axis=1), 1)
    dense = (boxes.strides[:, ::-1] * shapes[:, ::-1] == runs * size) | (shapes[:, ::-1] == 1)
    row = np.where(np.logical_and.accumulate(dense, axis=1), runs, runs[:, :1]).max(axis=1, initial=1)
    return int((values // row).sum() * _ROW_COST + values.sum() * size * (1 - 1 / get_num_threads()))


def _copy_with_numpy(source: Storage, boxes: Operand, shapes: Ints, target: Storage, corners: Operand) -> None:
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
