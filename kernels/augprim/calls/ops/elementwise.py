"""Ops that map plain arrays value by value. Each says where its operands lie; `Strided` kernels do the rest."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from augprim.batches.placement import Ints, Placement, padded
from augprim.batches.strided_launch import Operand, kernel_of, launches
from augprim.calls.op import Plan
from augprim.calls.ops.arrays import ArrayOp, place
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.kinds.elementwise import element


class ElementwiseOp(ArrayOp):
    """Its function sees an element of each input, broadcast as in NumPy: an int if the result has integers.

    `gives` maps the inputs' type to the result's, and `bias` holds what is added to the elements of some types.
    """

    def __init__(
        self,
        function: Callable[..., Expr],
        gives: Callable[[np.dtype[Any]], np.dtype[Any]] = lambda dtype: dtype,
        bias: dict[np.dtype[Any], int] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(function, **options)
        self._gives, self._bias = gives, bias or {}

    def plan_checked(self, sources: list[Placement], settings: dict[str, Any], out: Placement | None) -> Plan:
        dtype, shapes = sources[0].dtype, self._broadcast(sources)
        result = place(shapes, self._gives(dtype), sources[0].device, out)
        type_ = FLOAT if result.dtype.kind == "f" else INT
        elements = [element(index, type_) + self._bias.get(dtype, 0) for index in range(len(sources))]
        kernel = kernel_of(self.function(*elements, **self.traced_numbers(1)), (dtype,) * len(sources), result.dtype)
        operands = [Operand.of(base, arrays, shapes.shape[1]) for base, arrays in enumerate((*sources, result))]
        return Plan(result, launches(kernel, shapes, operands, result.device), 1)

    def _broadcast(self, sources: list[Placement]) -> Ints:
        rank = max(source.shapes.shape[1] for source in sources)
        shapes = padded(sources[0].shapes, rank)
        for name, source in zip(self.inputs[1:], sources[1:], strict=True):
            other = padded(source.shapes, rank)
            if (wrong := ((shapes != other) & (shapes != 1) & (other != 1)).any(axis=1)).any():
                index = int(wrong.argmax())
                raise ValueError(
                    f"{name} has shape {tuple(source.shapes[index].tolist())} in sample {index}, which does not "
                    f"broadcast with {self.inputs[0]}'s {tuple(sources[0].shapes[index].tolist())}"
                )
            shapes = np.where(shapes == 1, other, shapes)
        return shapes


def elementwise_op(**options: Any) -> Callable[[Callable[..., Expr]], Callable[..., Any]]:
    return lambda function: ElementwiseOp(function, **options).public()


def planned_by(
    kind: type[ArrayOp], derived: int = 0, **options: Any
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """The decorator of an op that lays out its own operands. It supplies the function's last `derived` inputs."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        op = kind(function, **options)
        del op.inputs[len(op.inputs) - derived :]
        return op.public()

    return decorate
