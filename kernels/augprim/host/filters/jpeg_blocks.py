"""Computes a `Blocks` stage, JPEG's 8 x 8 transform, on a strip of the tile at a time, as planes of floats.

Each lane takes a block of its own. The passes along rows and down columns are then both plain arithmetic on whole
registers, and values change lanes only on their way in and out.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence

from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.block_transform import SIDE, Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.host.launch.tile_function import Tile
from augprim.host.launch.tiling import TileHints
from augprim.host.llvm import load_store
from augprim.host.llvm.ir import LINE, Value, Variable, join
from augprim.host.maps import map_schedule

_WIDEST = 256  # pixels of a strip, which then stays in L1
_PITCH = 4 * _WIDEST + LINE  # the spare line keeps the rows out of each other's sets
_TABLE_BYTES = 4 * SIDE * SIDE


class Schedule:
    """The strip holds bands, each one block high: those of the whole plane, then one for each halved plane."""

    def __init__(self, tile: Tile, stage: Blocks) -> None:
        self.tile, self.stage, self.source, self.simd = tile, stage, tile.views[0], tile.simd
        f = tile.function
        tile.hoist(stage.roots)
        self.map = map_schedule.choose_row_loop(tile)
        self.whole_bands = stage.span // SIDE
        self.bands = self.whole_bands + len(stage.halved)
        self.padded = tile.width.rounded_up(stage.span)
        self.strip = f.buffer(self.bands * SIDE * _PITCH)
        self.halves = [self.strip + band * SIDE * _PITCH for band in range(self.whole_bands, self.bands)]
        self.weights = f.buffer(len(stage.tables) * _TABLE_BYTES)

    def emit(self) -> None:
        tile, f = self.tile, self.tile.function
        self._compute_weights()
        self._clear_idle_lanes()
        with f.loop(tile.y0, tile.y1, self.stage.span) as top:
            with f.loop(0, self.stage.span, 2) as row:
                self._split_planes(top, row)
            with f.loop(0, self.bands) as band:
                weights = self.weights + (band - (self.whole_bands - 1)).max(0) * _TABLE_BYTES
                with f.loop(0, self._width(band), SIDE * self.simd.lanes) as x:
                    corner = self.strip + band * (SIDE * _PITCH) + x * 4
                    self._transform(corner, weights, tile.x0 + x, top + band * SIDE)
            self._run_map(top)

    def _call(self, function: Sequence[Expr], *points: Value) -> list[Value]:
        return self.tile.scope.inner().render(function, lambda point: points[point.value])

    def _width(self, band: Value) -> Value:
        return (band < self.whole_bands).select(self.padded, self.padded >> 1)

    def _compute_weights(self) -> None:
        f, entries = self.tile.function, [entry for table in self.stage.tables for entry in table]
        self.weights.store(f.vector(entries, "float"))
        with f.loop(0, 4 * len(entries), self.simd.bytes) as offset:
            address = self.weights + offset
            address.store(self._call([self.stage.weight], address.load("float", self.simd.lanes))[0])

    def _clear_idle_lanes(self) -> None:
        """Zero the lanes past the last block. Leftover bytes might be subnormals, which are slow."""
        f = self.tile.function
        with f.loop(0, self.bands) as band:
            width = self._width(band)
            idle = width.rounded_up(SIDE * self.simd.lanes) - width
            with f.when(idle > 0), f.loop(0, SIDE) as row:
                f.fill(self.strip + (band * SIDE + row) * _PITCH + width * 4, 0, idle * 4)

    def _split_planes(self, top: Value, row: Value) -> None:
        """Split two rows of the input into the planes, two registers of pixels at a time."""
        tile, lanes, format_ = self.tile, self.simd.lanes, self.source.format
        rows = [self.source.planes(tile.x0, (top + row + n).min(self.source["height"] - 1)) for n in range(2)]
        with tile.function.loop(0, self.padded, 2 * lanes) as x:
            reads, sums = self._padded_rows([*rows[0], *rows[1]], x, 2 * lanes), []
            for skip in (0, lanes):
                pair = []
                for n, starts in enumerate((reads[: format_.planes], reads[format_.planes :])):
                    planes = [start + skip * format_.pixel_bytes for start in starts]
                    pair.append([channel.to("float") for channel in load_store.load_pixels(self.simd, planes, format_)])
                    (value,) = self._call([self.stage.whole], *pair[n])
                    (self.strip + (row + n) * _PITCH + (x + skip) * 4).store(value)
                sums.append([upper + lower for upper, lower in zip(*pair, strict=True)])
            if self.halves:
                evens, odds = range(0, 2 * lanes, 2), range(1, 2 * lanes, 2)
                totals = [a.shuffle(evens, b) + a.shuffle(odds, b) for a, b in zip(*sums, strict=True)]
                for half, value in zip(self.halves, self._call(self.stage.halved, *totals), strict=True):
                    (half + (row >> 1) * _PITCH + x * 2).store(value)

    def _padded_rows(self, rows: Sequence[Value], x: Value, count: int) -> list[Value]:
        """Return the address of `count` pixels of each row from `x` on. Past its end, a padded copy is used."""
        f, size = self.tile.function, self.source.format.pixel_bytes
        reads = [Variable(row + x * size) for row in rows]
        for read in reads:
            f.prefetch_all(read.get() + self.source["pitch"] * self.stage.span, count * size)
        with f.when(x + count > self.tile.width, rarely=True):
            spares = [f.buffer(count * size) for _ in rows]
            with f.loop(0, count) as n:
                for spare, row in zip(spares, rows, strict=True):
                    f.copy(spare + n * size, row + (x + n).min(self.tile.width - 1) * size, size)
            for read, spare in zip(reads, spares, strict=True):
                read.set(spare)
        return [read.get() for read in reads]

    def _transform(self, corner: Value, weights: Value, left: Value, top: Value) -> None:
        """Transform a block for each lane, in place. Memory would idle, so prefetch the output from (left, top) on."""
        f, simd, stage = self.tile.function, self.simd, self.stage
        blocks = f.buffer(SIDE * SIDE * simd.bytes)
        # A row holds two quads of each block. These are the first quads that share each of four registers.
        quads = [[4 * SIDE * (4 * part + n) for part in range(simd.blocks)] for n in range(4)]

        def cells(first: Value, stride: int) -> list[Value]:
            start = blocks + first * simd.bytes
            return [start + n * stride * simd.bytes for n in range(SIDE)]

        def apply(function: Sequence[Expr], line: list[Value]) -> list[Value]:
            return self._call(function, *(cell.load("float", simd.lanes) for cell in line))

        def store(line: list[Value], values: list[Value]) -> None:
            for cell, value in zip(line, values, strict=True):
                cell.store(value)

        @contextlib.contextmanager
        def lines(quarter: int) -> Iterator[Value]:
            with f.loop(0, SIDE) as line:
                self.tile.views[-1].prefetch(left + quarter * 2 * simd.lanes, top + line, 2 * simd.lanes)
                yield line

        with lines(0) as y:
            row, points = corner + y * _PITCH, []
            for skip in (0, 16):
                points += simd.transpose([join([(row + (at + skip)).load("float", 4) for at in q]) for q in quads])
            store(cells(y * SIDE, 1), self._call(stage.forward, *points))
        # As two loops, since the CPU cannot overlap the iterations of a longer one, and would wait for each division.
        with lines(1) as x:
            column, changed = cells(x, SIDE), []
            for n, coefficient in enumerate(apply(stage.forward, column)):
                weight = (weights + x * 4 + n * 4 * SIDE).load("float").splat(simd.lanes)
                changed += self._call([stage.step], coefficient, weight)
            store(column, changed)
        with lines(2) as x:
            column = cells(x, SIDE)
            store(column, apply(stage.inverse, column))
        with lines(3) as y:
            row, points = corner + y * _PITCH, apply(stage.inverse, cells(y * SIDE, 1))
            for skip, four in ((0, points[:4]), (16, points[4:])):
                for places, register in zip(quads, simd.transpose(four), strict=True):
                    store([row + (at + skip) for at in places], register.split(4))

    def _run_map(self, top: Value) -> None:
        """Run the map on the strip's rows."""
        f, lanes = self.tile.function, self.simd.lanes
        doubled = [f.buffer(_PITCH) for _ in self.halves]
        with f.loop(0, (self.tile.y1 - top).min(self.stage.span)) as row:
            if self.halves:
                with f.when((row & 1).equals(0)), f.loop(0, self.tile.width, 2 * lanes) as x:
                    for half, target in zip(self.halves, doubled, strict=True):
                        value = (half + (row >> 1) * _PITCH + x * 2).load("float", lanes)
                        (target + x * 4).store(value.shuffle([n // 2 for n in range(2 * lanes)]))
            self.map.row(top + row, [self.strip + row * _PITCH, *doubled])


def tile_hints(kernel: Kernel) -> TileHints:
    assert isinstance(kernel.stage, Blocks)
    cost = map_schedule.pixel_cost(kernel) + _pixel_cost(kernel.stage)
    return TileHints(cost, _WIDEST, kernel.stage.span)


@functools.cache
def _pixel_cost(stage: Blocks) -> float:
    passes = 2 * len(graph.ordered([*stage.forward, *stage.inverse])) / SIDE
    return (passes + len(graph.ordered([stage.whole, stage.step]))) * (1 + len(stage.halved) / 4) / 4
