"""Plans `transpose`, `concat` and `normalize`. Shapes, orders and masks are data of a plan, not of a kernel."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim import backends
from augprim.batches import constructors, devices, ragged_batch
from augprim.batches.formats import depth_of
from augprim.batches.placement import Placement
from augprim.batches.ragged_batch import Batch
from augprim.batches.strided_launch import OUT, StridedView, copying, launches
from augprim.calls import regions
from augprim.calls.op import Plan
from augprim.calls.ops.arrays import ArrayOp, place
from augprim.calls.ops.direct import Arguments, Array, Direct, by_form, host_result, only_sample
from augprim.calls.parameters import FLOAT_MAX, RPP_COMPAT, Number, check_count, real
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.kernel.array_boxes import ShapedWork
from augprim.compiler.kernel.work import Kind, Launch
from augprim.compiler.kinds.normalization import STATISTICS, Grouping, Normalization, Origin
from augprim.compiler.kinds.transposition import Permutation, Transposition


class TransposeOp(ArrayOp):
    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (source,), ((name, value),) = sources, settings.items()
        count, rank = source.shapes.shape
        orders = Number(INT, 0, rank - 1, size=rank, name=name).table(value, count)
        if (wrong := orders[(np.sort(orders) != np.arange(rank)).any(axis=1)]).size:
            raise ValueError(f"{name} must name each of the {rank} axes once, not {tuple(wrong[0].tolist())}")
        result = place(np.take_along_axis(source.shapes, orders, axis=1), source.dtype, source.device, out)
        merged = functools.cache(Permutation.merged)
        forms = list(map(merged, map(tuple, source.shapes.tolist()), map(tuple, orders.tolist())))
        return Plan(
            result, _launches(Transposition(source.dtype.itemsize), sources, result, forms, result.sizes > 0), 1
        )

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        order = only_sample(Number(INT, 0, arrays[0].ndim - 1, size=arrays[0].ndim), settings["perm"])
        run = by_form(Transposition(arrays[0].itemsize))

        def call(packed_params: bytes, source: Array) -> Array | None:
            if (result := host_result(tuple(map(source.shape.__getitem__, order)), source.dtype)) is not None:
                run(Permutation.merged(source.shape, order), packed_params, source, result)
            return result

        return call


class ConcatOp(ArrayOp):
    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        first, second = sources
        count, rank = first.shapes.shape
        if second.shapes.shape[1] != rank:
            raise ValueError(f"src2 has samples of rank {second.shapes.shape[1]}, but src has rank {rank}")
        axes = Number(INT, 0, rank - 1, name="axis").table(settings["axis"], count)
        joined = np.arange(rank) == axes
        if (wrong := ((first.shapes != second.shapes) & ~joined).any(axis=1)).any():
            index = int(wrong.argmax())
            raise ValueError(
                f"src2 has shape {tuple(second.shapes[index].tolist())} in sample {index}, but src has "
                f"{tuple(first.shapes[index].tolist())}: they may differ on axis {axes[index, 0]} only"
            )
        result = place(first.shapes + second.shapes * joined, first.dtype, first.device, out)
        kernel, start = copying(first.dtype), StridedView.of(OUT, result)
        rest = start.moved(first.shapes[joined], axes[:, 0])
        head = launches(kernel, first.shapes, [StridedView.of(0, first), start], first.device)
        return Plan(result, head + launches(kernel, second.shapes, [StridedView.of(1, second), rest], first.device), 1)

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        axis, copy = self.option("axis", settings["axis"]), backends.direct(copying(arrays[0].dtype))

        def call(packed_params: bytes, first: Array, second: Array) -> Array | None:
            outer, inner, size = first.shape[:axis], first.shape[axis + 1 :], first.itemsize
            if (second.shape[:axis], second.shape[axis + 1 :]) != (outer, inner):
                return None
            result = host_result((*outer, first.shape[axis] + second.shape[axis], *inner), first.dtype)
            if result is not None:
                rows = math.prod(outer)
                for source, start in ((first, 0), (second, first.nbytes // rows)):
                    width = source.size // rows
                    copy(b"", (source, result), width, (0, start), rows, (width * size, result.nbytes // rows))
            return result

        return call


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

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        (source, *arrays), (value, *origins) = sources, settings["axis_mask"]
        count, rank = source.shapes.shape
        (slot,) = Number(INT, 1, 2**rank - 1, name="axis_mask").slots(value, count, 1)  # no table holds 64 bits
        masks = slot if isinstance(slot, list) else [slot] * count
        shapes = list(map(tuple, source.shapes.tolist()))
        names = [number.name for number, origin in zip(self.numbers, origins, strict=False) if origin == "array"]
        for name, array in zip(names, arrays, strict=True):
            for index, given in enumerate(array.shapes.tolist()):
                _check_statistics(name, tuple(given), shapes[index], masks[index], index)
        kernel = Normalization(source.dtype, *origins)
        result = place(source.shapes, kernel.output.dtype, source.device, out)
        forms, steps = list(map(functools.cache(Grouping.merged), shapes, masks)), []
        biases = self.switches(settings, count)[RPP_COMPAT.name] * -int(depth_of(source.dtype).black)
        for bias in sorted(set(biases.tolist())):
            members = (biases == bias) & (result.sizes > 0)
            steps += _launches(dataclasses.replace(kernel, bias=bias), sources, result, forms, members)
        return Plan(result, steps, 1)

    def direct_arguments(self, numbers: Arguments, settings: Arguments) -> tuple[Arguments, Arguments] | None:
        origins, (mask, *others) = tuple(map(_origin, numbers[:2])), settings
        scalars = [0 if number is None else number for number in numbers[:2]]
        return None if "array" in origins else ((*scalars, *numbers[2:]), ((mask, *origins), *others))

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        dtype, (value, mean, deviation) = arrays[0].dtype, settings["axis_mask"]
        mask = only_sample(Number(INT, 1, 2 ** arrays[0].ndim - 1), value)
        bias = -int(depth_of(dtype).black) if self.switches(settings, 1)[RPP_COMPAT.name][0] else 0
        kernel = Normalization(dtype, mean, deviation, bias)
        run, result_type = by_form(kernel), kernel.output.dtype

        def call(packed_params: bytes, source: Array) -> Array | None:
            if (result := host_result(source.shape, result_type)) is not None:
                run(Grouping.merged(source.shape, mask), packed_params, source, result)
            return result

        return call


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


def _launches(
    kernel: Kind, sources: list[Placement], result: Placement, forms: Sequence[Any], members: NDArray[np.bool_]
) -> list[Launch]:
    (samples,) = np.nonzero(members)
    if not len(samples):
        return []
    *read, written = (regions.dense(each, each.shapes.prod(axis=1), 1)[samples] for each in (*sources, result))
    work = ShapedWork(samples, written, tuple(read), forms=[forms[sample] for sample in samples.tolist()])
    return [backends.prepare(kernel, work, result.device)]
