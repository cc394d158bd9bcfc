"""Computes an `Elementwise` kernel: broadcast arithmetic, concatenation and slices, at any rank.

A row uses the widest vector that fits in it, so short rows need no scalar loop.
"""

from __future__ import annotations

import functools
import operator
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.batches.formats import F16, F32
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import Piece, Preparer
from augprim.compiler.kernel.columns import Column, clamped
from augprim.compiler.kernel.work import PIECE_HEAD, VIEW, Launch, in_turn
from augprim.compiler.kinds.elementwise import PARTIALS, Elementwise
from augprim.host.launch import listed_pieces
from augprim.host.launch.tile_function import tile_with_buffer
from augprim.host.llvm import ir, jit, load_store
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.expressions import Scope
from augprim.host.llvm.ir import LINE, Value, Variable

_WRAPPING = ("element", "const", "add", "sub", "mul", "and", "or", "xor")  # their low bits depend on no higher ones
_ROW_COST = 24
_ENDLESS = 2**63 - 1
_AHEAD = 2048  # bytes
_STREAMED_ROW_BYTES = 8192


class _RowShape(NamedTuple):
    """Describes the rows of a piece, as far as the compiled code depends on them."""

    lanes: int
    vectors: int  # 1, or 2 that may overlap; 0 for any number
    repeated: tuple[bool, ...]  # whether each input has one value for the row
    streamed: bool = False


def source(kernel: Elementwise, target: Target, rows: _RowShape | None = None) -> str:
    rows = rows or _RowShape(_most_lanes(kernel, target), 0, (False,) * len(kernel.inputs))
    return ir.module(_Schedule(kernel, target, rows).tile.function)


@functools.cache
def preparer(kernel: Elementwise, target: Target) -> Preparer:
    most, size, views = _most_lanes(kernel, target), kernel.sizes[-1], len(kernel.sizes)
    cost = sum(kernel.sizes) + len(graph.ordered([kernel.value])) / 4
    # The table of axes is the last input. Of the other views the code reads only where they start.
    gap = VIEW.itemsize - 8
    pack = columns.packer(f"q{PIECE_HEAD - 8}x{f'q{gap}x' * (views - 1)}q24xq{gap - 32}xq{gap}x")
    one_row = _table_of_axes(0, [(1, *kernel.sizes)])
    only_rows = np.frombuffer(one_row, np.uint8)

    @functools.cache
    def function_for(width: int, is_long: bool, *steps: int) -> int:
        lanes, repeated = 1 << (width.bit_length() - 1), tuple(step == 0 for step in steps[:-1])
        vectors = 0 if lanes == most else 1 if lanes == width else 2
        rows = _RowShape(lanes, vectors, repeated, is_long and most * size >= LINE)
        return jit.load(f"{kernel.text}\n{rows}", lambda: source(kernel, target, rows), target, "tile")[0]

    def by_function(pieces: Sequence[Piece], is_large: bool) -> Iterator[tuple[int, Piece]]:
        """Give each piece that is not empty behind its function. Narrow rows have many, and go one by one."""
        for piece in pieces:
            width, *steps = piece[2][0]
            if isinstance(piece[0], Column):
                is_long = clamped(width * size - _STREAMED_ROW_BYTES + 1, 0, 1) if is_large else 0
                for sort, part in columns.parted(piece, clamped(width - most + 1, 0, 1) + is_long):
                    if sort:
                        yield function_for(most, sort == 2, *steps), part
                    else:
                        yield from by_function(columns.one_by_one([part]), is_large)
            elif width:
                is_long = is_large and width * size >= _STREAMED_ROW_BYTES
                yield function_for(width if width < most else most, is_long, *steps), piece

    def prepare(pieces: Sequence[Piece]) -> Launch:
        spanned = 0
        for sample, _, axes in pieces:
            reach = axes[0][0] * size
            for axis in axes[1:]:
                reach = clamped(axis[0] * axis[-1], reach, _ENDLESS)
            spanned += reach if type(sample) is int else columns.total(reach, sample)
        groups: dict[int, tuple[list[bytes], list[tuple[int, int, int, float]]]] = {}
        table, end = [one_row], len(one_row)
        for function, (sample, offsets, axes) in by_function(pieces, spanned >= load_store.LEAST_STREAMED_BYTES):
            width, height, at, count = axes[0][0], 1, 0, 2
            if len(axes) > 1:
                count, height = len(axes), axes[1][0]
                for axis in axes[2:]:
                    height *= axis[0]
                table.append(_table_of_axes(sample, axes[1:]))
                at, end = columns.end_to_end(8 * count * (1 + 2 * views), sample, end)
            records, sides = groups.get(function) or groups.setdefault(function, ([], []))
            records.append(pack(sample, *offsets[:-1], at, count, offsets[-1]))
            sides.append((sample, width, height, cost + _ROW_COST / width))
        launches, kept = [], only_rows if len(table) == 1 else np.frombuffer(b"".join(table), np.uint8)
        for function, (records, sides) in groups.items():
            launches.append(listed_pieces.launch(function, records, listed_pieces.cut(sides), kept))
        return launches[0] if len(launches) == 1 else in_turn(launches)

    return prepare


def _table_of_axes(sample: Any, axes: Sequence[Sequence[int]]) -> bytes:
    """List for each axis above the row its extent, each view's stride, and its jump when that axis is to advance."""
    first = axes[0]
    views = len(first) - 1
    numbers = [*first, *[0] * views]
    if len(axes) > 1:
        behind = [first[0] * stride for stride in first[1:]]  # how far the axes below have moved each view
        for extent, *strides in axes[1:]:
            numbers += extent, *strides, *map(operator.sub, strides, behind)
            behind = [moved + (extent - 1) * stride for moved, stride in zip(behind, strides, strict=True)]
    # A last axis takes the carry out of the last row.
    if type(sample) is Column:
        return columns.table([(sample, *numbers, _ENDLESS, *[0] * 2 * views)])[:, 1:].tobytes()
    return _axes_packer(len(numbers), views)(*numbers, _ENDLESS)


@functools.cache
def _axes_packer(numbers: int, views: int) -> Callable[..., bytes]:
    return struct.Struct(f"{numbers + 1}q{16 * views}x").pack


@functools.cache
def _integer_bytes(kernel: Elementwise) -> int:
    wraps = all(expr.type == INT and expr.op in _WRAPPING for expr in graph.ordered([kernel.value]))
    return kernel.output.dtype.itemsize if wraps and not kernel.output.is_float else 4


def _most_lanes(kernel: Elementwise, target: Target) -> int:
    if kernel.span > 1:
        return target.lanes if kernel.span <= PARTIALS else 1
    return 2 * target.register_bytes // _integer_bytes(kernel)


class _Schedule:
    def __init__(self, kernel: Elementwise, target: Target, rows: _RowShape) -> None:
        self.tile = tile = tile_with_buffer(kernel, target)[0]
        # A tile at either end of a row may be too narrow for a vector. It then repeats some of its neighbour's.
        tile.x1 = tile.x1.max(rows.lanes)
        tile.x0 = tile.x0.min(tile.x1 - rows.lanes)
        tile.width = tile.x1 - tile.x0
        self._kernel, self._lanes, self._integer = kernel, rows.lanes, f"i{8 * _integer_bytes(kernel)}"
        parameters = graph.find([kernel.value], "parameter")
        tile.hoist(parameters)
        uniform = {leaf: tile.scope[leaf].lane(0).splat(rows.lanes) for leaf in parameters}
        f, elements, last = tile.function, graph.find([kernel.value], "element"), tile.width - rows.lanes
        steps = [0 if same else size for size, same in zip(kernel.sizes, (*rows.repeated, False), strict=True)]

        def vector(known: dict[Expr, Value], starts: list[Value], x: Value | int, streamed: bool = False) -> None:
            at = [start + x * step for start, step in zip(starts, steps, strict=True)]
            if not rows.vectors:
                for address, step in list(zip(at, steps, strict=True))[: -1 if rows.streamed else None]:
                    for line in range(0, min(rows.lanes * step, _AHEAD), LINE):
                        f.prefetch(address + (_AHEAD + line))
            scope = self._scope(dict(known))
            (value,) = scope.render([kernel.value], lambda leaf: self._element(leaf, at[leaf.value], rows.lanes))
            if streamed:
                load_store.store_streaming(at[-1], self._to_stored(value))
            else:
                at[-1].store(self._to_stored(value))

        def row(starts: list[Value]) -> None:
            known = dict(uniform)
            for leaf in elements:
                if rows.repeated[leaf.value]:
                    known[leaf] = self._element(leaf, starts[leaf.value], 1).shuffle([0] * rows.lanes)
            self._scope(known).hoist([kernel.value])
            if rows.vectors:
                for start in (0, last)[: rows.vectors]:
                    vector(known, starts, start)
            elif rows.streamed:
                aligned = ((0 - starts[-1].to("i64")) & (LINE - 1)) // steps[-1]
                with f.when(aligned > 0):
                    vector(known, starts, 0)
                with f.when(aligned <= last), f.loop(aligned, last + 1, rows.lanes) as x:
                    vector(known, starts, x, streamed=True)
                with f.when(~((last - aligned) & (rows.lanes - 1)).equals(0)):
                    vector(known, starts, last)
            else:
                with f.overlapping(last, rows.lanes) as x:
                    vector(known, starts, x)

        # A copy of short rows is unrolled, since counting them would take as long as copying them.
        self._each_row(steps, row, 4 if rows.vectors and kernel.value.op == "element" else 1)
        if rows.streamed:
            load_store.finish_streaming(f)

    def _scope(self, known: dict[Expr, Value]) -> Scope:
        scope = Scope(self.tile.function, self.tile.simd, known, self._integer)
        scope.lanes = self._lanes
        return scope

    def _each_row(self, steps: list[int], row: Callable[[list[Value]], None], unrolled: int) -> None:
        """Call `row` with each view's address at the tile's left edge. Only the first row takes divisions."""
        tile, f, views = self.tile, self.tile.function, len(steps)
        (*inputs, table, result), axis_bytes = tile.views, 8 * (1 + 2 * views)
        (counters,) = tile.reserve(table["height"] * 8)
        starts = [Variable(each.origin + tile.x0 * step) for each, step in zip((*inputs, result), steps, strict=True)]

        def field(axis: Value | int, index: int) -> Value:
            return (table.origin + axis * axis_bytes + 8 * index).load("i64")

        def move(distances: list[Value]) -> None:
            for start, distance in zip(starts, distances, strict=True):
                start.set(start.get() + distance)

        rest = Variable(tile.y0)
        with f.loop(0, table["height"]) as axis:
            index = rest.get() % field(axis, 0)
            rest.set(rest.get() // field(axis, 0))
            (counters + axis * 8).store(index)
            move([index * field(axis, 1 + view) for view in range(views)])

        extent, pitches = field(0, 0), [field(0, 1 + view) for view in range(views)]
        left, ahead = Variable(tile.y1 - tile.y0), Variable(extent - counters.load("i64"))
        with f.repeat() as more:
            run = ahead.get().min(left.get())
            loops = [(unrolled, run & -unrolled), (1, run & (unrolled - 1))]
            for copies, count in loops[:unrolled]:
                with f.when(count > 0), f.loop(0, count, copies):
                    for _ in range(copies):
                        row([start.get() for start in starts])
                        move(pitches)
            left.set(left.get() - run)
            ahead.set(extent)
            more.set(left.get() > 0)
            carried = Variable(f.const(0))
            with f.repeat() as again:
                axis = carried.get() + 1
                index = (counters + axis * 8).load("i64") + 1
                again.set(index.equals(field(axis, 0)))
                (counters + axis * 8).store(again.get().select(f.const(0), index))
                carried.set(axis)
            move([field(carried.get(), 1 + views + view) for view in range(views)])

    def _element(self, leaf: Expr, address: Value, lanes: int) -> Value:
        dtype, span = self._kernel.inputs[leaf.value].dtype, self._kernel.span
        if span > 1:
            partials = address.load("float", lanes * span) if span <= PARTIALS else self._partials(address)
            count = min(span, PARTIALS)
            terms = (partials.shuffle(range(first, partials.lanes, count)) for first in range(count))
            return functools.reduce(Value.__add__, terms)
        if dtype == F32:
            return address.load("float", lanes)
        stored, unsigned = address.load(f"i{8 * dtype.itemsize}", lanes), dtype.kind == "u"
        if dtype == F16:
            return self.tile.simd.from_half(stored)
        return stored.to("float" if leaf.type == FLOAT else self._integer, unsigned)

    def _partials(self, address: Value) -> Value:
        whole, rest = divmod(self._kernel.span, PARTIALS)
        sums = Variable(address.load("float", PARTIALS))
        if whole > 1:
            with self.tile.function.loop(1, whole) as index:
                sums.set(sums.get() + (address + index * (4 * PARTIALS)).load("float", PARTIALS))
        if rest:
            tail = (address + 4 * (self._kernel.span - PARTIALS)).load("float", PARTIALS)
            sums.set(sums.get() + tail.shuffle(range(PARTIALS - rest, 2 * PARTIALS - rest), -0.0))
        return sums.get()

    def _to_stored(self, value: Value) -> Value:
        output = self._kernel.output
        if not output.is_float:
            return value.to(f"i{8 * output.dtype.itemsize}")
        return self.tile.simd.to_half(value) if output.dtype == F16 else value
