"""Ops that map plain arrays value by value. Each says where its operands lie; `Strided` kernels do the rest."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.calls import backends
from augprim.calls.array_op import ArrayOp, place
from augprim.calls.op import Plan
from augprim.compiler.expr import Expr
from augprim.compiler.primitives import FLOAT, INT
from augprim.compiler.strided import Boxes, Strided, element
from augprim.compiler.work import Launch
from augprim.formats import Format
from augprim.placement import Ints, Placement

OUT = -1  # in place of an input's number


class Operand(NamedTuple):
    """Where each piece starts in one of the call's batches, and its strides there, in bytes."""

    base: int
    offsets: Ints
    strides: Ints

    @classmethod
    def of(cls, base: int, arrays: Placement, rank: int | None = None) -> Operand:
        """Whole samples, which repeat along axes of size 1 and along those that they lack of `rank`."""
        shapes = _padded(arrays.shapes, rank or arrays.shapes.shape[1])
        strides = np.cumprod(shapes[:, ::-1], axis=1)[:, ::-1] // np.maximum(shapes, 1) * arrays.dtype.itemsize
        return cls(base, arrays.offsets, np.where(shapes > 1, strides, 0))

    def moved(self, steps: Ints | int, axis: Ints | int = 0) -> Operand:
        return self._replace(offsets=self.offsets + steps * self.strides[np.arange(len(self.offsets)), axis])


def launches(kernel: Strided, shapes: Ints, operands: Sequence[Operand], device: str) -> list[Launch]:
    """A launch over a box of each sample, or none if all are empty. `operands` are the inputs, then the target."""
    (samples,) = np.nonzero(shapes.all(axis=1))
    if not len(samples):
        return []
    strides = np.stack([operand.strides[samples] for operand in operands], axis=2)
    work = Boxes.of(kernel, samples, shapes[samples], [operand.offsets[samples] for operand in operands], strides)
    launch, picks = backends.prepare(kernel, work, device), [operand.base for operand in operands]
    return [lambda bases, words, count: launch(tuple([bases[pick] for pick in picks]), words, count)]


@functools.cache
def kernel_of(value: Expr, inputs: tuple[np.dtype[Any], ...], output: np.dtype[Any], span: int = 1) -> Strided:
    return Strided(tuple(Format("PLN1", dtype) for dtype in inputs), Format("PLN1", output), value, span)


def copying(dtype: np.dtype[Any]) -> Strided:
    """It moves bits, so that even a NaN stays as it is."""
    bits = np.dtype(f"u{dtype.itemsize}")
    return kernel_of(element(0, INT), (bits,), bits)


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
        shapes = _padded(sources[0].shapes, rank)
        for name, source in zip(self.inputs[1:], sources[1:], strict=True):
            other = _padded(source.shapes, rank)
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


def _padded(shapes: Ints, rank: int) -> Ints:
    return np.concatenate((np.ones((len(shapes), rank - shapes.shape[1]), np.int64), shapes), axis=1)
