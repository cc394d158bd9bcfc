"""Makes `Elementwise` kernels, and launches one over a strided box of each sample, for the methods of a Batch."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim import backends
from augprim.batches.formats import ONE_CHANNEL, Format
from augprim.batches.placement import Ints, Placement
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import INT
from augprim.compiler.kernel.work import Launch
from augprim.compiler.kinds.elementwise import Boxes, Elementwise, element, merged


class StridedView(NamedTuple):
    """Where each box starts in a batch, and its strides there, in bytes."""

    offsets: Ints
    strides: Ints

    @classmethod
    def of(cls, arrays: Placement) -> StridedView:
        """View whole samples. They repeat along axes of size 1."""
        shapes = arrays.shapes
        strides = (shapes > 1) * arrays.dtype.itemsize
        if shapes.shape[1] > 1:
            strides[:, :-1] *= shapes[:, :0:-1].cumprod(axis=1)[:, ::-1]
        return cls(arrays.offsets, strides)


def launches(kernel: Elementwise, shapes: Ints, operands: Sequence[StridedView], device: str) -> list[Launch]:
    """Prepare a launch over a box of each sample, or none if all are empty. The last operand is the target."""
    (samples,) = np.nonzero(shapes.all(axis=1))
    if not len(samples):
        return []
    offsets = np.array([operand.offsets for operand in operands])
    strides = np.array([operand.strides for operand in operands]).transpose(1, 2, 0)
    if len(samples) < len(shapes):
        shapes, offsets, strides = shapes[samples], offsets[:, samples], strides[samples]
    work = Boxes.of(kernel, samples, offsets, *merged(shapes, strides, np.array(kernel.sizes)))
    return [backends.prepare(kernel, work, device)]


@functools.cache
def kernel_of(value: Expr, inputs: tuple[np.dtype[Any], ...], output: np.dtype[Any], span: int = 1) -> Elementwise:
    return Elementwise(tuple(Format(ONE_CHANNEL, dtype) for dtype in inputs), Format(ONE_CHANNEL, output), value, span)


@functools.cache
def copying(dtype: np.dtype[Any]) -> Elementwise:
    """Return the kernel that copies this type. It moves bits, so that even a NaN stays as it is."""
    bits = np.dtype(f"u{dtype.itemsize}")
    return kernel_of(element(0, INT), (bits,), bits)
