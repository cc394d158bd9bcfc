"""Computes an `Elementwise` kernel: broadcast arithmetic, concatenation and slices, at any rank.

A row uses the widest vector that fits in it, so short rows need no scalar loop.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.batches import devices
from augprim.batches.formats import F16, F32
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import VIEW, Launch, Work, in_turn
from augprim.compiler.kinds.elementwise import PARTIALS, Boxes, Elementwise
from augprim.host.launch import one_piece, tiling
from augprim.host.launch.tile_function import RAW_BYTES, Tile
from augprim.host.launch.tiling import TiledLaunch
from augprim.host.llvm import ir, jit, load_store
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.expressions import Scope
from augprim.host.llvm.ir import LINE, Value, Variable

_WRAPPING = ("element", "const", "add", "sub", "mul", "and", "or", "xor")  # their low bits depend on no higher ones
_ROW_COST = 24
_FEW = 16  # pieces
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


def prepare(kernel: Elementwise, work: Boxes, target: Target) -> Launch:
    groups: dict[_RowShape, list[int]] = {}
    most, size = _most_lanes(kernel, target), kernel.sizes[-1]
    large = bool(work.target["width"].sum() * size >= load_store.LEAST_STREAMED_BYTES)
    for piece, (width, steps) in enumerate(zip(work.extents[:, 0].tolist(), work.strides[:, 0].tolist(), strict=True)):
        repeated = tuple([step == 0 for step in steps[:-1]])
        groups.setdefault(_row_shape(width, repeated, large, most, size), []).append(piece)
    return in_turn([_launch(kernel, work, pieces, rows, target) for rows, pieces in groups.items()])


def direct(kernel: Elementwise, target: Target) -> Callable[..., None]:
    """The function maps `height` rows of `width` elements, if there are any.

    Its `arrays` are the inputs and the result, and `offsets` and `pitches` count bytes in each. `repeated` says which
    inputs have one value for a row.
    """
    most, size, cost, count = _most_lanes(kernel, target), kernel.sizes[-1], _cost(kernel), len(kernel.sizes)
    zeros, none = (0,) * count, (False,) * (count - 1)
    axes, function = _axes_packer(count), functools.cache(lambda rows: _function(kernel, target, rows))

    def run(
        packed_params: bytes,
        arrays: Sequence[Any],
        width: int,
        offsets: Sequence[int] = zeros,
        height: int = 1,
        pitches: Sequence[int] = zeros,
        repeated: tuple[bool, ...] = none,
    ) -> None:
        if width and height:
            rows = _row_shape(width, repeated, arrays[-1].nbytes >= load_store.LEAST_STREAMED_BYTES, most, size)
            cut = one_piece.cut(width, height, cost + _ROW_COST / width)
            table = np.frombuffer(axes(height, *pitches, _ENDLESS), np.uint8)
            one_piece.run(function(rows), _record(0, 0, offsets), cut, packed_params, table, *arrays)

    return run


def _row_shape(width: int, repeated: tuple[bool, ...], large: bool, most: int, size: int) -> _RowShape:
    lanes = min(1 << (width.bit_length() - 1), most)
    streamed = large and most * size >= LINE and width * size >= _STREAMED_ROW_BYTES
    return _RowShape(lanes, 0 if lanes == most else 1 if lanes == width else 2, repeated, streamed)


def _function(kernel: Elementwise, target: Target, rows: _RowShape) -> int:
    return jit.load(f"{kernel.text}\n{rows}", lambda: source(kernel, target, rows), target, "tile")[0]


def _launch(kernel: Elementwise, boxes: Boxes, pieces: list[int], rows: _RowShape, target: Target) -> Launch:
    if len(pieces) <= _FEW and boxes.extents.shape[1] == 2:
        return _launch_few(kernel, boxes, pieces, rows, target)
    picked = pieces if len(pieces) < len(boxes) else slice(None)
    # For each axis above the row: its extent, each view's stride, and each view's jump when it is the one to advance.
    extents, strides, count = boxes.extents[picked, 1:], boxes.strides[picked, 1:], len(kernel.sizes)
    walked = (extents[..., None] - 1) * strides
    axes = np.zeros((len(pieces), extents.shape[1] + 1, 1 + 2 * count), np.int64)
    axes[:, :-1, 0], axes[:, :-1, 1 : 1 + count] = extents, strides
    axes[:, :-1, 1 + count :] = strides - (walked.cumsum(axis=1) - walked) - strides[:, :1]
    axes[:, -1, 0] = _ENDLESS  # a last axis that takes the carry out of the last row

    # The table of axes is the first input. Of the others the code reads only where they start.
    views = np.zeros((1 + count, len(pieces)), VIEW)
    offsets, heights = views["offset"], views["height"]
    offsets[0], heights[0] = np.arange(len(pieces)) * axes[0].nbytes, axes.shape[1]
    offsets[1:] = (np.array([view["offset"] for view in boxes.views]) + boxes.starts.T)[:, picked]
    width = views["width"][-1] = boxes.extents[picked, 0]
    heights[-1] = extents.prod(axis=1)
    work = Work(boxes.sample[picked], views[-1], tuple(views[:-1]))
    tiles, threads = tiling.cut(work, tiling.TileHints(_cost(kernel) + _ROW_COST / width))
    run = TiledLaunch(_function(kernel, target, rows), work, tiles, threads, keep=axes)
    address = (axes.ctypes.data,)
    return lambda bases, packed_params, count: run(address + bases, packed_params, count)


def _launch_few(kernel: Elementwise, boxes: Boxes, pieces: list[int], rows: _RowShape, target: Target) -> Launch:
    """Do as `_launch` for boxes of two axes, in a loop that is quicker than NumPy for a few."""
    samples, extents, strides = boxes.sample.tolist(), boxes.extents.tolist(), boxes.strides.tolist()
    offsets = (np.array([view["offset"] for view in boxes.views]).T + boxes.starts).tolist()
    axes, records, pack, cost = b"", [], _axes_packer(len(kernel.sizes)), _cost(kernel)
    for piece in pieces:
        records.append(_record(samples[piece], len(axes), offsets[piece]))
        axes += pack(extents[piece][1], *strides[piece][1], _ENDLESS)
    tiles, threads = one_piece.cut_all([(*extents[n], cost + _ROW_COST / extents[n][0]) for n in pieces])
    table = np.frombuffer(axes, np.uint8)
    run = TiledLaunch(_function(kernel, target, rows), b"".join(records), tiles, threads, keep=table)
    address = (devices.address_of(table),)
    return lambda bases, packed_params, count: run(address + bases, packed_params, count)


def _record(sample: int, axes_at: int, offsets: Sequence[int]) -> bytes:
    """Make the record of a box of two axes."""
    views = [one_piece.view(offset, 0, 0, 0, 0) for offset in offsets]
    return b"".join([one_piece.head_of(sample), one_piece.view(axes_at, 0, 0, 0, 2), *views])


@functools.cache
def _axes_packer(views: int) -> Callable[..., bytes]:
    """It takes a box's height, each view's pitch, and `_ENDLESS`. No view jumps."""
    return struct.Struct(f"{1 + views}q{8 * views}xq{16 * views}x").pack


@functools.cache
def _cost(kernel: Elementwise) -> float:
    return sum(kernel.sizes) + len(graph.ordered([kernel.value])) / 4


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
        self.tile = tile = Tile(Kernel((RAW_BYTES, *kernel.inputs), kernel.output, ()), target)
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
        table, axis_bytes = tile.views[0], 8 * (1 + 2 * views)
        (counters,) = tile.reserve(table["height"] * 8)
        starts = [Variable(view.origin + tile.x0 * step) for view, step in zip(tile.views[1:], steps, strict=True)]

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
