"""Plans ops on samples that have no layout, such as clips and N-D arrays: the base class, and broadcasting."""

from __future__ import annotations

import abc
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim import backends
from augprim.batches.formats import depth_of
from augprim.batches.placement import Ints, Placement, broadcast, padded
from augprim.batches.strided_launch import StridedView, kernel_of, launches
from augprim.calls import operands
from augprim.calls.op import Plan, planned_by
from augprim.calls.ops.direct import Array, Direct, DirectOp, host_result
from augprim.calls.parameters import RPP_COMPAT, Choice
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.kinds.elementwise import Elementwise, element


class ArrayOp(DirectOp):
    """An op whose inputs share one of the `depths`, and have one of the `ranks`: by default, any from 1 up.

    A layout is only a label here: it is not looked at, and the result has none.
    """

    rank = None
    common = ()

    def __init__(
        self,
        function: Callable[..., Any],
        depths: tuple[str, ...] = ("F32",),
        ranks: tuple[int, ...] | None = None,
        rpp_compat: bool = False,
    ) -> None:
        super().__init__(function, rpp_compat=rpp_compat)
        self.depths, self.ranks = depths, ranks

    @abc.abstractmethod
    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        """Do the work of `plan`, for inputs whose depth, rank, device and number of samples have been checked."""

    def output_layout(self, source: str | None, wanted: Any) -> None:
        return None

    def plan(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        first, first_name = sources[0], self.inputs[0]
        operands.check_depth(first_name, first, self.name, self.depths)
        for name, source in zip(self.inputs, sources, strict=False):
            rank = source.shapes.shape[1]
            if not rank or rank not in (self.ranks or (rank,)):
                wanted = " or ".join(map(str, self.ranks or ("1", "more")))
                raise ValueError(f"{name} has samples of rank {rank}, but {self.name} takes rank {wanted}")
            for what in ("device", "dtype"):
                if (has := getattr(source, what)) != getattr(first, what):
                    raise ValueError(f"{name} has {what} {has}, but {first_name} has {getattr(first, what)}")
            if len(source.shapes) != len(first.shapes):
                raise ValueError(f"{name} has {len(source.shapes)} samples, but {first_name} has {len(first.shapes)}")
        self.switches(settings, len(first.shapes))
        return self.plan_checked(sources, settings, out)

    def switches(self, settings: dict[str, Any], count: int) -> dict[str, NDArray[np.bool_]]:
        """Check the flags that are compiled in, and return each sample's."""
        flags = (p for p in self.parameters if isinstance(p, Choice) and isinstance(p.default, bool))
        return {flag.name: np.array(flag.each(settings[flag.name], count), bool) for flag in flags}


def place(shapes: Ints, dtype: np.dtype[Any], device: str, out: Placement | None) -> Placement:
    return operands.place(shapes, dtype, None, device, out)


class ElementwiseOp(ArrayOp):
    """An op whose function sees an element of each input, broadcast as in NumPy: an int if the result has integers.

    `gives` maps the inputs' type to the result's. The function does not see `rpp_compat`: where the op takes it,
    integers that give floats then count from their depth's black.
    """

    def __init__(
        self,
        function: Callable[..., Expr],
        gives: Callable[[np.dtype[Any]], np.dtype[Any]] = lambda dtype: dtype,
        **options: Any,
    ) -> None:
        super().__init__(function, **options)
        self._gives = gives
        self._kernel = functools.cache(self._traced)

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        dtype, shapes = sources[0].dtype, self._broadcast(sources)
        result = place(shapes, self._gives(dtype), sources[0].device, out)
        everything = list(enumerate((*sources, result)))
        if all(source.shapes.tobytes() == shapes.tobytes() for source in sources):
            shapes, views = shapes.prod(axis=1, keepdims=True), [StridedView.flat(*each) for each in everything]
        else:
            views = [StridedView.of(*each, shapes.shape[1]) for each in everything]
        switches, steps = self.switches(settings, len(shapes)), []
        for values in itertools.product((False, True), repeat=len(switches)):
            members = np.ones(len(shapes), bool)
            for each, value in zip(switches.values(), values, strict=True):
                members &= each == value
            if members.any():
                kernel = self._kernel(dtype, tuple(zip(switches, values, strict=True)))
                steps += launches(kernel, shapes * members[:, None], views, result.device)
        return Plan(result, steps, 1)

    def direct(self, arrays: Sequence[Array], settings: dict[str, Any]) -> Direct:
        flags = tuple((name, bool(each[0])) for name, each in self.switches(settings, 1).items())
        kernel = self._kernel(arrays[0].dtype, flags)
        run, dtype = backends.direct(kernel), kernel.output.dtype

        def call(packed_params: bytes, *inputs: Array) -> Array | None:
            shape = inputs[0].shape
            if inputs[-1].shape != shape:
                return _broadcasting(run, dtype, packed_params, *inputs)
            if (result := host_result(shape, dtype)) is not None:
                run(packed_params, (*inputs, result), result.size)
            return result

        return call

    def _traced(self, dtype: np.dtype[Any], switches: tuple[tuple[str, bool], ...]) -> Elementwise:
        flags, result = dict(switches), self._gives(dtype)
        bias = -depth_of(dtype).black if flags.pop(RPP_COMPAT.name, False) else 0
        elements = [element(index, FLOAT if result.kind == "f" else INT) + bias for index in range(len(self.inputs))]
        formula = self.function(*elements, **flags, **self.traced_numbers(1))
        return kernel_of(formula, (dtype,) * len(elements), result)

    def _broadcast(self, sources: list[Placement]) -> Ints:
        if len(sources) == 1:
            return sources[0].shapes
        rank = max(source.shapes.shape[1] for source in sources)
        shapes = padded(sources[0].shapes, rank)
        for name, source in zip(self.inputs[1:], sources[1:], strict=True):
            shapes, index = broadcast(shapes, padded(source.shapes, rank))
            if index is not None:
                raise ValueError(
                    f"{name} has shape {tuple(source.shapes[index].tolist())} in sample {index}, which does not "
                    f"broadcast with {self.inputs[0]}'s {tuple(sources[0].shapes[index].tolist())}"
                )
        return shapes


def _broadcasting(
    run: Callable[..., None], dtype: np.dtype[Any], packed_params: bytes, left: Array, right: Array
) -> Array | None:
    """Map two arrays that broadcast, if their axes merge into at most two."""
    shape: list[int] = []
    extents: dict[tuple[bool, bool], int] = {}  # of each run of axes, by the inputs that repeat along it
    repeated = None
    for a, b in itertools.zip_longest(left.shape[::-1], right.shape[::-1], fillvalue=1):
        shape.append(extent := max(a, b))
        if extent > 1:
            previous, repeated = repeated, (a == 1, b == 1)
            if min(a, b) not in (1, extent) or (repeated != previous and (repeated in extents or len(extents) == 2)):
                return None
            extents[repeated] = extents.get(repeated, 1) * extent
    (along, width), (down, height), *_ = *extents.items(), *[((False, False), 1)] * 2
    if (result := host_result(tuple(shape[::-1]), dtype)) is not None:
        pitches = [0 if down[n] else left.itemsize * (1 if along[n] else width) for n in range(2)]
        run(packed_params, (left, right, result), width, (0, 0, 0), height, (*pitches, width * dtype.itemsize), along)
    return result


elementwise_op = functools.partial(planned_by, ElementwiseOp)
