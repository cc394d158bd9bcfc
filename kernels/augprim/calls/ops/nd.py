"""Plans `transpose`, `concat` and `normalize`. Shapes, orders and masks are data of a plan, not of a kernel."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from augprim.batches import constructors, devices, ragged_batch
from augprim.batches.formats import depth_of
from augprim.batches.placement import Placement
from augprim.batches.ragged_batch import Batch
from augprim.batches.strided_launch import copying
from augprim.calls.ops.arrays import ArrayOp, row
from augprim.calls.ops.by_sample import (
    OUT,
    Arguments,
    Made,
    Pass,
    Planner,
    Shape,
    Step,
)
from augprim.calls.parameters import FLOAT_MAX, RPP_COMPAT, Number, check_count, real
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.kernel.columns import Each
from augprim.compiler.kinds.normalization import STATISTICS, Grouping, Normalization, Origin
from augprim.compiler.kinds.transposition import Permutation, Transposition


class TransposeOp(ArrayOp):
    def planner_of_checked(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        (source,), ((name, value),) = sources, settings.items()
        count, rank = source.shapes.shape
        orders = Each(Number(INT, 0, rank - 1, size=rank, name=name).each(value, count))
        for order in orders.listed:
            if len(set(order)) < rank:
                raise ValueError(f"{name} must name each of the {rank} axes once, not {order}")
        pass_ = Pass(Transposition(source.dtype.itemsize))

        def rule(sample: int, shape: Shape) -> Made:
            order = orders[sample]
            return tuple(map(shape.__getitem__, order)), [(pass_, None, Permutation.merged(shape, order))]

        return Planner(rule, source.dtype, rank)


class ConcatOp(ArrayOp):
    def planner_of_checked(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        (count, rank), dtype = sources[0].shapes.shape, sources[0].dtype
        if (other := sources[1].shapes.shape[1]) != rank:
            raise ValueError(f"src2 has samples of rank {other}, but src has rank {rank}")
        axes = Each(Number(INT, 0, rank - 1, name="axis").each(settings["axis"], count))
        passes, size = [Pass(copying(dtype), (index, OUT)) for index in range(2)], dtype.itemsize

        def rule(sample: int, first: Shape, second: Shape) -> Made:
            axis = int(axes[sample])
            outer, inner = first[:axis], first[axis + 1 :]
            if (second[:axis], second[axis + 1 :]) != (outer, inner):
                raise ValueError(
                    f"src2 has shape {second} in sample {sample}, but src has {first}: they may differ on axis {axis} "
                    "only"
                )
            rows, left, right = math.prod(outer), math.prod(first[axis:]), math.prod(second[axis:])
            pitch, steps = (left + right) * size, list[Step]()
            for pass_, start, width, other in ((passes[0], 0, left, right), (passes[1], left * size, right, left)):
                if not other or (width and rows == 1):
                    steps.append(row(pass_, rows * width, (0, start)))
                elif width:
                    steps.append((pass_, (0, start), ((width, size, size), (rows, width * size, pitch))))
            return (*outer, first[axis] + second[axis], *inner), steps

        return Planner(rule, dtype, rank)


class NormalizeOp(ArrayOp):
    """Plans `normalize`. A mean or deviation that is an array becomes an input, so a new one needs no new plan."""

    def call(self, sources: tuple[Any, ...], numbers: tuple[Any, ...], settings: tuple[Any, ...], out: Any) -> Any:
        if not isinstance(sources[0], Batch) or not (out is None or isinstance(out, Batch)):
            return self._call_on_arrays(sources, numbers, settings, out)
        origins, scalars = [], list(numbers)
        for index, number in enumerate(self.numbers[:2]):
            origins.append(_origin(numbers[index]))
            if origins[-1] == "array":
                sources += (_statistics(number, numbers[index], sources[0]),)
            if origins[-1] != "scalar":
                scalars[index] = 0
        mask, *others = settings
        return super().call(sources, tuple(scalars), ((mask, *origins), *others), out)

    def planner_of_checked(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        source, (value, *origins) = sources[0], settings["axis_mask"]
        count, rank = source.shapes.shape
        masks = Each(Number(INT, 1, 2**rank - 1, name="axis_mask").each(value, count))
        names = [number.name for number, origin in zip(self.numbers, origins, strict=False) if origin == "array"]
        kernel, compat = Normalization(source.dtype, *origins), self.each(RPP_COMPAT.name, settings, count)
        passes = [Pass(kernel)] * 2
        if black := int(depth_of(source.dtype).black):
            passes[True] = Pass(dataclasses.replace(kernel, bias=-black))

        def rule(sample: int, shape: Shape, *arrays: Shape) -> Made:
            for name, given in zip(names, arrays, strict=True):
                _check_statistics(name, given, shape, int(masks[sample]), sample)
            return shape, [(passes[compat[sample]], None, Grouping.merged(shape, int(masks[sample])))]

        return Planner(rule, kernel.output.dtype, rank)

    def plain_arguments(self, numbers: Arguments, settings: Arguments) -> tuple[Arguments, Arguments] | None:
        origins, (mask, *others) = tuple(map(_origin, numbers[:2])), settings
        scalars = [0 if number is None else number for number in numbers[:2]]
        return None if "array" in origins else ((*scalars, *numbers[2:]), ((mask, *origins), *others))


def double_float(low: float = -FLOAT_MAX, **options: Any) -> Any:
    """Declare a number that the kernel gets as the sum of two floats."""
    return real(low, derive=_two_floats, derived=(FLOAT, FLOAT), **options)


def _two_floats(number: float) -> tuple[float, float]:
    high = float(np.float32(number))
    return high, number - high


def _origin(value: Any) -> Origin:
    if value is None:
        return "computed"
    entries = value if isinstance(value, list | tuple) else [value]
    has_axes = any(isinstance(entry, list | tuple) or getattr(entry, "ndim", 0) for entry in entries)
    return "array" if has_axes else "scalar"


def _statistics(number: Number, value: Any, first: Batch) -> Batch:
    """Put an array for each sample on the op's device. Values on a GPU are not checked, to avoid waiting for it."""
    name, device, is_shared = number.name, first.device, not isinstance(value, list | tuple | Batch)
    if not is_shared:
        check_count(name, value, len(first))
    arrays = []
    for entry in [value] if is_shared else value:
        try:
            array = devices.import_array(entry)
        except ValueError as error:
            raise ValueError(f"{name} is not an array: {error}") from None
        if array.dtype.kind not in "iuf":
            raise TypeError(f"{name} must be a numeric array, not one of {array.dtype}")
        if devices.device_of(array) not in (devices.CPU, device):
            raise ValueError(f"{name} is on {devices.device_of(array)}, but the op runs on {device}")
        if devices.device_of(array) == devices.CPU and array.size:
            for extreme in (array.min(), array.max()):
                dataclasses.replace(number, derive=None).slots(float(extreme), 1, 1)
        arrays.append(array)
    if len(ranks := {array.ndim for array in arrays}) > 1:
        raise ValueError(f"{name} must have one rank in all samples, not {' and '.join(map(str, sorted(ranks)))}")
    if not is_shared:
        # In one buffer, so that its offsets fit the last plan.
        return constructors.batch(arrays, None, STATISTICS.dtype, device)
    shared = devices.usable(arrays[0], STATISTICS.dtype, device)
    return ragged_batch.borrow([shared] * len(first), shared.ndim, STATISTICS.dtype, None, device)


def _check_statistics(name: str, given: tuple[int, ...], shape: tuple[int, ...], mask: int, sample: int) -> None:
    dropped = tuple(extent for axis, extent in enumerate(shape) if not mask >> axis & 1)
    kept = tuple(1 if mask >> axis & 1 else extent for axis, extent in enumerate(shape))
    if given not in (dropped, kept):
        raise ValueError(
            f"{name} must be a number or have the shape {dropped} or {kept}, not {given} (sample {sample})"
        )
