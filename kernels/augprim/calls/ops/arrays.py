"""Plans ops on samples that have no layout, such as clips and N-D arrays: the base class, and broadcasting."""

from __future__ import annotations

import abc
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augprim.batches.formats import depth_of
from augprim.batches.placement import Placement
from augprim.batches.strided_launch import kernel_of
from augprim.calls import operands
from augprim.calls.op import planned_by
from augprim.calls.ops.by_sample import (
    Made,
    Pass,
    Planner,
    SampleOp,
    Shape,
    Step,
)
from augprim.calls.parameters import RPP_COMPAT, Choice
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.kernel.columns import Each
from augprim.compiler.kinds.elementwise import element


class ArrayOp(SampleOp):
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
    def planner_of_checked(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        """Do the work of `planner`, for inputs whose depth, rank, device and number of samples have been checked."""

    def output_layout(self, source: str | None, wanted: Any) -> None:
        return None

    def planner(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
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
        return self.planner_of_checked(sources, settings)

    def switches(self, settings: dict[str, Any], count: int) -> dict[str, list[bool]]:
        """Check the flags that are compiled in, and return each sample's."""
        flags = (p for p in self.parameters if isinstance(p, Choice) and isinstance(p.default, bool))
        return {flag.name: flag.each(settings[flag.name], count) for flag in flags}


def row(pass_: Pass, length: int, starts: Sequence[int] | None = None) -> Step:
    """Make the step in which an `Elementwise` kernel maps so many adjacent elements."""
    return pass_, starts, ((length, *pass_.kernel.sizes),)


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
        self._pass = functools.cache(self._traced)

    def planner_of_checked(self, sources: list[Placement], settings: dict[str, Any]) -> Planner:
        dtype, count = sources[0].dtype, len(sources[0].offsets)
        switches = self.switches(settings, count).items()
        passes = Each([self._pass(dtype, tuple([(name, each[n]) for name, each in switches])) for n in range(count)])

        def rule(sample: int, shape: Shape, other: Shape | None = None) -> Made:
            if other is None or other == shape:
                return shape, [row(passes[sample], math.prod(shape))]
            if (found := _broadcast(shape, other, passes[sample].kernel.sizes)) is None:
                raise ValueError(
                    f"{self.inputs[1]} has shape {other} in sample {sample}, which does not broadcast with "
                    f"{self.inputs[0]}'s {shape}"
                )
            return found[0], [(passes[sample], None, found[1])]

        return Planner(rule, self._gives(dtype), max(source.shapes.shape[1] for source in sources))

    def _traced(self, dtype: np.dtype[Any], switches: tuple[tuple[str, bool], ...]) -> Pass:
        flags, result = dict(switches), self._gives(dtype)
        bias = -depth_of(dtype).black if flags.pop(RPP_COMPAT.name, False) else 0
        elements = [element(index, FLOAT if result.kind == "f" else INT) + bias for index in range(len(self.inputs))]
        formula = self.function(*elements, **flags, **self.traced_numbers(1))
        return Pass(kernel_of(formula, (dtype,) * len(elements), result))


def _broadcast(left: Shape, right: Shape, sizes: Sequence[int]) -> tuple[Shape, tuple[Shape, ...]] | None:
    """Return the shape that two broadcast to, if any, and the fewest axes that walk it, as `Elementwise` takes them."""
    shape, axes, previous = [], list[Shape](), None
    left_stride, right_stride, stride = sizes
    for a, b in itertools.zip_longest(left[::-1], right[::-1], fillvalue=1):
        shape.append(extent := b if a == 1 else a)
        if b not in (1, extent):
            return None
        if extent > 1:
            if (moves := (a > 1, b > 1)) == previous:
                axes[-1] = axes[-1][0] * extent, *axes[-1][1:]
            else:
                axes.append((extent, left_stride * moves[0], right_stride * moves[1], stride))
            left_stride, right_stride, stride, previous = left_stride * a, right_stride * b, stride * extent, moves
    return tuple(shape[::-1]), tuple(axes) or ((1, *sizes),)


elementwise_op = functools.partial(planned_by, ElementwiseOp)
