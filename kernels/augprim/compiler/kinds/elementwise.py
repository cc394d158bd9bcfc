"""The kind of kernel that maps arrays of any rank value by value, where an input may repeat along any axis."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from augprim.batches.formats import Format
from augprim.batches.placement import Ints
from augprim.compiler import interpreter
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr, node
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import Piece, ShapedWork
from augprim.compiler.kernel.work import VIEW, Work

PARTIALS = 8


def element(source: int, type_: str) -> Expr:
    """Read the input's stored number, with no scale or bias. Only an input of integers can be read as an int."""
    return node("element", type_, (), source)


@dataclasses.dataclass(frozen=True, eq=False)
class Elementwise:
    """Each output is `value`, a function of `element`s and parameters. An int wraps to fit; nothing is clamped.

    No input is of a wider type than the output.

    With a `span` above 1 the inputs are F32, and an element is the sum of so many adjacent values. Value i goes to
    partial sum i % PARTIALS, and those are added in order, so that every device gives the same bits.

    A piece's form lists the axes of one of `Boxes`, though one axis is enough: each has its extent, and then its stride
    in each view. The piece's offsets are those of the box's first element. Some pieces, but not all, may have
    a first axis of extent 0, and are left out.
    """

    schedule: ClassVar[str] = "elementwise"

    inputs: tuple[Format, ...]
    output: Format
    value: Expr
    span: int = 1

    @functools.cached_property
    def text(self) -> str:
        head = f"strided {', '.join(map(repr, self.inputs))} -> {self.output!r}, span {self.span}"
        return f"{head}\n{graph.listing([self.value])}"

    @functools.cached_property
    def sizes(self) -> list[int]:
        """The bytes of one element of each input, then of the output."""
        return [*(format_.dtype.itemsize * self.span for format_ in self.inputs), self.output.dtype.itemsize]

    def tabulate(self, pieces: Sequence[Piece]) -> Boxes:
        views, rank = len(self.sizes), max(2, *[len(form) for _, _, form in pieces])
        unused, flat = (1, *[0] * views), itertools.chain.from_iterable
        table = columns.table([(n, *at, *flat(form), *unused * (rank - len(form))) for n, at, form in pieces])
        if not (widths := table[:, 1 + views]).all():
            table = table[widths > 0]
        axes = table[:, 1 + views :].reshape(len(table), rank, -1)
        return Boxes.of(self, table[:, 0], table[:, 1 : 1 + views].T, axes[..., 0], axes[..., 1:])


@dataclasses.dataclass(frozen=True, kw_only=True)
class Boxes(Work):
    """Each piece is a box of at least two axes, the fastest first. Its views are single rows that hold all it touches.

    Along axis 0 the target's elements are adjacent; an input's are too, or have the stride 0. On the other axes an
    input's stride may be negative.
    """

    extents: Ints  # (pieces, axes)
    strides: Ints  # (pieces, axes, views), in bytes
    starts: Ints  # (pieces, views): the bytes from the start of each view to the box's first element

    @classmethod
    def of(cls, kernel: Elementwise, samples: Ints, offsets: Ints, extents: Ints, strides: Ints) -> Boxes:
        """`offsets` are those of the first elements, with a row for each view."""
        walked = (extents - 1)[..., None] * strides
        starts, reach = np.maximum(-walked, 0).sum(axis=1), np.abs(walked).sum(axis=1) + kernel.sizes
        views = np.zeros(offsets.shape, VIEW)
        views["offset"], views["height"] = offsets - starts.T, 1
        views["width"] = (reach // [format_.dtype.itemsize for format_ in (*kernel.inputs, kernel.output)]).T
        return cls(samples, views[-1], tuple(views[:-1]), extents=extents, strides=strides, starts=starts)

    @property
    def pieces(self) -> list[Piece]:
        """The same work, as `ShapedWork` has it."""
        offsets = np.array([view["offset"] for view in self.views]).T + self.starts
        axes = np.concatenate((self.extents[..., None], self.strides), axis=2)
        return list(zip(self.sample.tolist(), offsets.tolist(), axes.tolist(), strict=True))


def boxes_of(work: Work) -> Boxes:
    """Return the tables of an `Elementwise` kernel's work, in whichever form it came."""
    boxes = work.tables if isinstance(work, ShapedWork) else work
    assert isinstance(boxes, Boxes)
    return boxes


def merged(shapes: Ints, strides: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Merge axes in NumPy's order into the fewest that walk the same addresses. Return the extents and the strides."""
    count, rank = shapes.shape
    extents, steps = np.ones((count, rank + 1), np.int64), np.zeros((count, rank + 1, len(sizes)), np.int64)
    steps[:, 0] = sizes
    pieces, top = np.arange(count), np.zeros(count, np.int64)
    for axis in reversed(range(rank)):
        extent, stride, so_far = shapes[:, axis], strides[:, axis], extents[pieces, top]
        opens = (extent > 1) & (so_far == 1) & ((stride == 0) | (stride == sizes)).all(axis=1)
        steps[opens, 0] = stride[opens]
        apart = (extent > 1) & (stride != steps[pieces, top] * so_far[:, None]).any(axis=1)
        top += apart
        steps[apart, top[apart]] = stride[apart]
        extents[pieces, top] *= extent
    used = max(int(top.max()) + 1, 2)
    return extents[:, :used], steps[:, :used]


def interpret(kernel: Elementwise, given: Work, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    work = boxes_of(given)

    def cells(view: int, dtype: np.dtype[Any]) -> Any:
        first = bases[view] + int(work.views[view]["offset"][piece] + work.starts[piece, view])
        memory = (ctypes.c_uint8 * dtype.itemsize).from_address(first)
        shape = (kernel.sizes[view] // dtype.itemsize, *work.extents[piece])
        strides = (dtype.itemsize, *work.strides[piece, :, view])
        return np.lib.stride_tricks.as_strided(np.asarray(memory).view(dtype), shape, strides)

    def leaf(expr: Expr) -> Any:
        if expr.op == "parameter":
            return interpreter.parameter_value(expr, packed_params)
        values = cells(expr.value, kernel.inputs[expr.value].dtype)
        partials = (functools.reduce(np.add, values[first::PARTIALS]) for first in range(min(kernel.span, PARTIALS)))
        return functools.reduce(np.add, partials)

    with np.errstate(over="ignore"):
        cells(-1, kernel.output.dtype)[0] = interpreter.evaluate([kernel.value], leaf)[0].astype(kernel.output.dtype)
