"""Launches of `Elementwise` kernels over a box of each sample. Ops and the methods of a Batch both build on them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim import backends
from augprim.batches.formats import ONE_CHANNEL, Format
from augprim.batches.placement import Ints, Placement, padded
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import INT
from augprim.compiler.kernel.work import Launch
from augprim.compiler.kinds.elementwise import Boxes, Elementwise, element

OUT = -1  # in place of an input's number


class StridedView(NamedTuple):
    """Where each piece starts in one of the call's batches, and its strides there, in bytes."""

    base: int
    offsets: Ints
    strides: Ints

    @classmethod
    def of(cls, base: int, arrays: Placement, rank: int | None = None) -> StridedView:
        """View whole samples. They repeat along axes of size 1, and along leading axes added to reach `rank`."""
        shapes = arrays.shapes if rank in (None, arrays.shapes.shape[1]) else padded(arrays.shapes, rank or 0)
        strides = (shapes > 1) * arrays.dtype.itemsize
        if shapes.shape[1] > 1:
            strides[:, :-1] *= shapes[:, :0:-1].cumprod(axis=1)[:, ::-1]
        return cls(base, arrays.offsets, strides)

    @classmethod
    def flat(cls, base: int, arrays: Placement) -> StridedView:
        """View each sample as one row."""
        return cls(base, arrays.offsets, np.full((len(arrays.offsets), 1), arrays.dtype.itemsize))

    def moved(self, steps: Ints | int, axis: Ints | int = 0) -> StridedView:
        strides = self.strides[:, axis] if isinstance(axis, int) else self.strides[np.arange(len(axis)), axis]
        return StridedView(self.base, self.offsets + steps * strides, self.strides)


def launches(kernel: Elementwise, shapes: Ints, operands: Sequence[StridedView], device: str) -> list[Launch]:
    """Prepare a launch over a box of each sample, or none if all are empty. The last operand is the target."""
    (samples,) = np.nonzero(shapes.all(axis=1))
    if not len(samples):
        return []
    offsets = np.array([operand.offsets for operand in operands])
    strides = np.array([operand.strides for operand in operands]).transpose(1, 2, 0)
    if len(samples) < len(shapes):
        shapes, offsets, strides = shapes[samples], offsets[:, samples], strides[samples]
    work = Boxes.of(kernel, samples, shapes, offsets, strides)
    launch, picks = backends.prepare(kernel, work, device), [operand.base for operand in operands]
    return [lambda bases, packed_params, count: launch(tuple([bases[pick] for pick in picks]), packed_params, count)]


@functools.cache
def kernel_of(value: Expr, inputs: tuple[np.dtype[Any], ...], output: np.dtype[Any], span: int = 1) -> Elementwise:
    return Elementwise(tuple(Format(ONE_CHANNEL, dtype) for dtype in inputs), Format(ONE_CHANNEL, output), value, span)


@functools.cache
def copying(dtype: np.dtype[Any]) -> Elementwise:
    """Return the kernel that copies this type. It moves bits, so that even a NaN stays as it is."""
    bits = np.dtype(f"u{dtype.itemsize}")
    return kernel_of(element(0, INT), (bits,), bits)
