"""Computes a `Stencil` stage: box, Gaussian, Sobel and emboss filters, erosion and dilation.

The vertical pass fills a few scratch rows at once, and the horizontal pass runs along each. Packed pixels stay packed:
a neighbour is simply one pixel's values on. Sums and extremes of bytes run in the narrowest lanes that hold them.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.leaves import Neighbour
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kernel import window_filters
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.window_filters import Stencil
from augprim.host.launch.tile_function import Tile
from augprim.host.launch.tiling import TileHints
from augprim.host.llvm import load_store
from augprim.host.llvm.expressions import narrowest
from augprim.host.llvm.ir import BITS, LINE, Value, Variable
from augprim.host.maps import map_schedule

_SHORT_EXPRESSION = 40  # nodes; a longer one is not unrolled
_SCRATCH_BYTES = 32 * 1024  # of column results, which should stay in L1


class _Shape(NamedTuple):
    rows: int  # of one vertical pass, which share their taps
    integer: str  # of the column results
    step: int  # values of a pixel
    widest: int  # pixels of a tile

    @property
    def size(self) -> int:
        return BITS[self.integer] // 8


@functools.cache
def _shape(kernel: Kernel) -> _Shape:
    stage = kernel.stage
    assert isinstance(stage, Stencil)
    rows = 4 if len(stage.columns) == 1 else 2 if len(stage.columns) <= 3 else 1
    integer, step = narrowest(stage.columns), kernel.loaded[0].interleave
    # Four rows get twice as much: their little arithmetic waits for memory, which serves long rows better.
    fitting = _SCRATCH_BYTES // (min(rows, 2) * len(stage.columns) * step * BITS[integer] // 8)
    if map_schedule.is_wide_float_stencil(kernel):
        fitting //= 2  # its rows of input need as much of L1 again
    return _Shape(rows, integer, step, max(fitting // LINE, 1) * LINE)


class Schedule:
    def __init__(self, tile: Tile, stage: Stencil) -> None:
        self.tile, self.stage, self.source = tile, stage, tile.views[0]
        self.shape = shape = _shape(tile.kernel)
        self.radius, self.dtype = stage.size // 2, self.source.format.dtype
        tile.hoist(stage.roots)
        self.output = map_schedule.StageOutput(tile)
        # The tile's columns and its margin, cut to the input.
        self.left, self.right = (tile.x0 - self.radius).max(0), (tile.x1 + self.radius).min(self.source["width"])
        self.count = (self.right - self.left) * shape.step
        # One pitch for all tiles puts every scratch row a constant away. Its odd count of lines spreads them out.
        margin = -(-self.radius * shape.step * shape.size // LINE) * LINE
        self.pitch = (shape.widest * shape.step * shape.size + 3 * margin + 4 * LINE) | LINE
        scratch_bytes = tile.function.const(self.pitch * shape.rows * len(stage.columns))
        # What `before` makes is kept in a ring of rows. Without it, one such row is what lies outside the input.
        self.ring_rows = 1 if stage.before is None else 1 << (stage.size + shape.rows - 2).bit_length()
        self.ring_pitch = (self.count * self.dtype.itemsize).rounded_up(LINE) | LINE
        self.staged, self.ring, scratch = tile.reserve(
            self.output.scratch_bytes * shape.rows, self.ring_pitch * self.ring_rows, scratch_bytes
        )
        self.scratch = scratch + margin  # where the results of column `left` lie
        if stage.border == "constant":
            tile.function.fill(self.ring, load_store.black_byte(self.source.format), self.ring_pitch)

    def emit(self) -> None:
        tile, f, planes = self.tile, self.tile.function, self.output.format.planes
        made = Variable((tile.y0 - self.radius).max(0))
        with f.loop(tile.y0, tile.y1, self.shape.rows) as top:
            if self.stage.before is not None:
                self._make_rows(made, (top + (self.shape.rows + self.radius)).min(self.source["height"]))
            rows = (tile.y1 - top).min(self.shape.rows)
            with f.loop(0, planes) as plane:
                self._vertical_pass(top, plane)
                with f.loop(0, rows) as row:
                    results = self.scratch + row * (self.pitch * len(self.stage.columns))
                    if self.radius:
                        self._fill_margins(results)
                    target = self.output.address(self._staged(row), top + row, plane)
                    self._horizontal_pass(results, target, top + row, plane)
            with f.loop(0, rows) as row:
                self.output.finish(self._staged(row), top + row)

    def _staged(self, row: Value) -> Value:
        return self.staged + row * self.output.scratch_bytes

    def _column_offset(self, x: Value) -> Value:
        """Return the offset, in a scratch row, of the results of input column `x`."""
        return (x - self.left) * (self.shape.step * self.shape.size)

    def _input_row(self, y: Value, plane: Value | int = 0) -> Value:
        if self.stage.before is not None:
            return self.ring + (y & (self.ring_rows - 1)) * self.ring_pitch
        return self.source.address(self.left, y, plane)

    def _make_rows(self, made: Variable, wanted: Value) -> None:
        """Run `before` on the rows from `made` up to `wanted`."""
        tile, f, format_, before = self.tile, self.tile.function, self.source.format, self.stage.before
        assert before is not None
        lanes, size = tile.simd.lanes, format_.pixel_bytes

        def point(channels: list[Value], leaf: Expr) -> Value:
            channel: Value = channels[leaf.value]
            return channel.to("float")

        with f.when(made.get() < wanted), f.loop(made.get(), wanted) as y:
            sources = [(plane, size) for plane in self.source.planes(self.left, y)]
            targets = [(self._input_row(y), self.dtype.itemsize)]
            with tile.row_steps(self.count, 4 * lanes, sources, targets) as (_, reads, writes):
                for read in reads:
                    f.prefetch_all(read + self.source["pitch"] * self.shape.rows, 4 * lanes * size)
                results = []
                for skip in range(0, 4 * lanes * size, lanes * size):
                    channels = load_store.load_pixels(tile.simd, [read + skip for read in reads], format_)
                    (value,) = tile.scope.inner().render([before], functools.partial(point, channels))
                    results.append(load_store.storable(tile.simd, value, self.dtype, before))
                load_store.store_values(tile.simd, writes[0], self.dtype, results)
        made.set(wanted)

    def _vertical_pass(self, top: Value, plane: Value) -> None:
        tile, shape, dtype = self.tile, self.shape, self.dtype
        rows = []
        for below in range(-self.radius, self.radius + shape.rows):
            wanted = top + below
            inside = read_for(self.stage.border, wanted, self.source["height"])
            start = self._input_row(inside, plane)
            if self.stage.border == "constant":
                start = wanted.equals(inside).select(start, self.ring)
            rows.append((start, dtype.itemsize))
        roots = [root for row in range(shape.rows) for root in _shift_taps(self.stage.columns, row, dtype)]
        lanes = tile.simd.bytes // shape.size
        registers = 2 if len(graph.ordered(roots)) <= _SHORT_EXPRESSION else 1

        def tap(reads: list[Value], skip: int, leaf: Expr) -> Value:
            address = reads[leaf.value] + skip * dtype.itemsize
            return load_store.load_values(tile.simd, address, dtype, lanes, shape.integer)

        with tile.row_steps(self.count, lanes * registers, rows, []) as (index, reads, _):
            # Each pass prefetches the lines that the other will wait for, so memory never idles.
            for row in range(0 if tile.streamed else shape.rows):
                self._prefetch_output(top + row, plane, index, lanes * registers)
            for skip in range(0, lanes * registers, lanes):
                scope, first = tile.scope.inner(shape.integer), self.scratch + (index + skip) * shape.size
                for n, root in enumerate(roots):
                    (result,) = scope.render([root], functools.partial(tap, reads, skip))
                    (first + n * self.pitch).store(result)

    def _prefetch_output(self, y: Value, plane: Value, index: Value, count: int) -> None:
        """Prefetch where `count` values of a row will go. Without a map, no line is asked for twice."""
        tile, step, size = self.tile, self.shape.step, self.stage.result.itemsize
        if tile.kernel.stage_is_output:
            tile.function.prefetch_all(tile.views[-1].address(tile.x0, y, plane) + index * size, count * size)
        else:
            tile.views[-1].prefetch(tile.x0 + index // step, y, -(-count // step))

    def _fill_margins(self, results: Value) -> None:
        """Apply the border rule to the columns outside the input. What they mirror is within the tile's margin."""
        tile, f, size = self.tile, self.tile.function, self.shape.step * self.shape.size
        margins = ((tile.x0 - self.radius, self.left, self.left), (self.right, tile.x1 + self.radius, self.right - 1))
        for start, stop, edge in margins:
            with f.when(start < stop), f.loop(start, stop) as x:
                border = self.stage.border
                inside = read_for(border, x, self.source["width"]) if border.startswith("reflect") else edge
                for column in (results + n * self.pitch for n in range(len(self.stage.columns))):
                    if self.stage.border == "constant":
                        f.fill(column + self._column_offset(x), 0, f.const(size))
                    else:
                        f.copy(column + self._column_offset(x), column + self._column_offset(inside), size)

    def _horizontal_pass(self, results: Value, target: Value, y: Value, plane: Value) -> None:
        tile, stage, shape, simd = self.tile, self.stage, self.shape, self.tile.simd
        integer = max(shape.integer, narrowest([stage.value]), key=BITS.__getitem__)
        parts, rest = [stage.value], None
        if integer == "i32" != shape.integer and self.dtype.itemsize == 1:
            integer, (parts, rest) = "i16", window_filters.narrow_parts(stage.value)
        lanes = simd.bytes * 8 // BITS[integer]
        per_step = simd.bytes if len(graph.ordered([stage.value])) <= _SHORT_EXPRESSION else lanes
        first = results + self._column_offset(tile.x0 - self.radius)

        def neighbour(start: Value, leaf: Expr) -> Value:
            where: Neighbour = leaf.value
            address = start + (where.column * self.pitch + where.index * shape.step * shape.size)
            if leaf.type == FLOAT:
                return address.load("float", lanes)
            return address.load(shape.integer, lanes).to(integer, unsigned=leaf.bounds[0] >= 0)

        later = self.source.address(self.left, y + (shape.rows + self.radius), plane)
        count, targets = tile.width * shape.step, [(target, stage.result.itemsize)]
        with tile.row_steps(count, per_step, [], targets) as (index, _, writes):
            if stage.before is None:
                tile.function.prefetch_all(later + index * self.dtype.itemsize, per_step * self.dtype.itemsize)
            values = []
            for skip in range(0, per_step, lanes):
                leaf = functools.partial(neighbour, first + (index + skip) * shape.size)
                found = tile.scope.inner(integer).render(parts, leaf)
                values += found if rest is None else self._widen(found, rest)
            if stage.result.kind == "f":
                values = [part for v in values for part in v.to("float", unsigned=v.element == "i8").split(simd.lanes)]
            else:
                values = [load_store.storable(simd, value, stage.result, stage.value) for value in values]
            load_store.store_values(simd, writes[0], stage.result, values)

    def _widen(self, parts: list[Value], rest: Expr) -> list[Value]:
        """Compute the two registers of `rest` from one register of each of its 16-bit parts."""

        def part(half: tuple[Value, ...], leaf: Expr) -> Value:
            where: Neighbour = leaf.value
            return half[where.column].to("i32")

        halves = zip(*(value.split(self.tile.simd.lanes) for value in parts), strict=True)
        return [self.tile.scope.inner().render([rest], functools.partial(part, half))[0] for half in halves]


def read_for(border: str, index: Value, extent: Value) -> Value:
    """Return the row or column of the input that the border rule reads for `index`; for "constant", the nearest."""
    if border in ("replicate", "constant"):
        return index.clamp(0, extent - 1)
    repeated = int(border == "reflect")  # whether the edge comes twice
    period = ((extent + (repeated - 1)) * 2).max(1)
    folded = Variable(index.max(-repeated - index))
    with index.function.when(folded.get() >= period, rarely=True):  # a division is slow, and seldom needed
        folded.set(folded.get() % period)
    return folded.get().min(period - repeated - folded.get())


def _shift_taps(columns: tuple[Expr, ...], rows: int, dtype: np.dtype[np.generic]) -> list[Expr]:
    """Move the taps of the column expressions down by `rows`."""
    return graph.substitute(columns, lambda leaf: leaves.tap(leaf.value + rows, dtype) if leaf.op == "tap" else leaf)


def tile_hints(kernel: Kernel) -> TileHints:
    stage, shape = kernel.stage, _shape(kernel)
    assert isinstance(stage, Stencil)
    arithmetic = len(graph.ordered(stage.roots)) * kernel.loaded[0].channels * shape.size / 16
    cost = map_schedule.pixel_cost(kernel) + arithmetic
    return TileHints(cost, shape.widest, min(4 * stage.size, 16))
