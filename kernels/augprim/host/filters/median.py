"""Computes a `Ranking` stage, the median filter, a few rows at a time. Scratch memory keeps the rows above, sorted.

Each register of a row has a record of those sorted values, so the loop along a row walks through the records in order.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.window_filters import Ranking
from augprim.host.launch.tile_function import Tile
from augprim.host.launch.tiling import TileHints
from augprim.host.llvm import load_store
from augprim.host.llvm.ir import LINE, Value
from augprim.host.maps import map_schedule

_RECORD_BYTES = 96 * 1024  # of a tile; they are read in order, so L2 will do


class Schedule:
    def __init__(self, tile: Tile, stage: Ranking) -> None:
        self.tile, self.stage, self.source, self.simd = tile, stage, tile.views[0], tile.simd
        self.format = format_ = self.source.format
        self.radius, self.rows, self.kept = stage.size // 2, len(stage.values), stage.size - 1
        size = 4 if format_.is_float else format_.dtype.itemsize  # of a lane
        self.integer, self.lanes = f"i{8 * size}", self.simd.bytes // size
        self.count, self.output = tile.width * format_.interleave, map_schedule.StageOutput(tile)
        self.record_bytes = self.kept * len(stage.row) * self.simd.bytes
        self.plane_bytes = self.count.rounded_up(self.lanes) * (self.record_bytes // self.lanes)
        self.pitch = ((tile.width + self.kept) * format_.pixel_bytes + LINE).rounded_up(LINE)
        self.staged, self.padded, self.discarded, self.records = tile.reserve(
            self.output.scratch_bytes * self.rows, self.pitch * self.rows, self.pitch, self.plane_bytes * format_.planes
        )

    def emit(self) -> None:
        tile, f = self.tile, self.tile.function
        with f.loop(0, self.format.planes) as plane, f.loop(0, self.kept) as row:
            self._pad(tile.y0 + row - self.radius, plane, self.padded)
            with self._each_register(plane, []) as (offset, record, _):
                address = record + row * (len(self.stage.row) * self.simd.bytes)
                self._store_record(address, self._sort_row(self.padded + offset))
        with f.loop(tile.y0, tile.y1, self.rows) as top:
            with f.loop(0, self.format.planes) as plane:
                with f.loop(0, self.rows) as row:
                    self._pad(top + row + self.radius, plane, self.padded + row * self.pitch)
                self._vertical_pass(top, plane)
            with f.loop(0, (tile.y1 - top).min(self.rows)) as row:
                self.output.finish(self.staged + self.output.scratch_bytes * row, top + row)

    def _pad(self, y: Value, plane: Value, target: Value) -> None:
        """Copy the tile's columns and its margin of one row, with the edges repeated."""
        tile, f, size = self.tile, self.tile.function, self.format.pixel_bytes
        start, stop = tile.x0 - self.radius, tile.x1 + self.radius
        left, right = start.max(0), stop.min(self.source["width"])
        row = self.source.address(0, y.clamp(0, self.source["height"] - 1), plane)
        f.copy(target + (left - start) * size, row + left * size, (right - left) * size)
        for first, end, edge in ((start, left, left), (right, stop, right - 1)):
            with f.when(first < end), f.loop(first, end) as x:
                f.copy(target + (x - start) * size, row + edge * size, size)

    @contextlib.contextmanager
    def _each_register(self, plane: Value, targets: Sequence[Value]) -> Iterator[tuple[Value, Value, list[Value]]]:
        """Loop over the registers of a row. Yield the offset, the record, and the address in each of `targets`."""
        size = self.format.dtype.itemsize
        rows = [(row, size) for row in targets]
        with self.tile.row_steps(self.count, self.lanes, [], rows) as (index, _, writes):
            record = self.records + self.plane_bytes * plane
            yield index * size, record + index.rounded_up(self.lanes) * (self.record_bytes // self.lanes), writes

    def _sort_row(self, start: Value) -> list[Value]:
        def tap(leaf: Expr) -> Value:
            address = start + leaf.value * self.format.pixel_bytes
            return load_store.load_values(self.simd, address, self.format.dtype, self.lanes, self.integer)

        return self.tile.scope.inner(self.integer).render(self.stage.row, tap)

    def _store_record(self, address: Value, results: Sequence[Value]) -> None:
        for n, result in enumerate(results):
            (address + n * self.simd.bytes).store(result)

    def _vertical_pass(self, top: Value, plane: Value) -> None:
        tile, results, targets = self.tile, len(self.stage.row), []
        for row in range(self.rows):
            wanted = self.output.address(self.staged + self.output.scratch_bytes * row, top + row, plane)
            targets.append((top + row < tile.y1).select(wanted, self.discarded))
        later = [self.source.address(tile.x0, top + (self.rows + self.radius + row), plane) for row in range(self.rows)]
        with self._each_register(plane, targets) as (offset, record, writes):
            for row_start in later:
                tile.function.prefetch(row_start + offset)
            x = tile.x0 + offset // self.format.pixel_bytes
            for row in range(self.rows, 2 * self.rows):
                tile.views[-1].prefetch(x, top + row, max(self.lanes // self.format.interleave, 1))
            fresh: dict[int, list[Value]] = {}

            def result(row: int, n: int) -> Value:
                if row < self.kept:
                    element = "float" if self.format.is_float else self.integer
                    return (record + (row * results + n) * self.simd.bytes).load(element, self.lanes)
                if row not in fresh:
                    fresh[row] = self._sort_row(self.padded + self.pitch * (row - self.kept) + offset)
                return fresh[row][n]

            scope = tile.scope.inner(self.integer)
            for write, root in zip(writes, self.stage.values, strict=True):
                value = scope.render([root], lambda leaf: result(leaf.value.index, leaf.value.column))
                load_store.store_values(self.simd, write, self.stage.result, value)
            for row in range(self.kept):
                moved = [result(row + self.rows, n) for n in range(results)]
                self._store_record(record + row * results * self.simd.bytes, moved)


def tile_hints(kernel: Kernel) -> TileHints:
    stage, source = kernel.stage, kernel.inputs[0]
    assert isinstance(stage, Ranking)
    pixel_bytes = source.channels * (4 if source.is_float else source.dtype.itemsize)
    nodes = len(graph.ordered(stage.row)) + len(graph.ordered(stage.values)) / len(stage.values)
    cost = map_schedule.pixel_cost(kernel) + nodes * pixel_bytes / 16
    widest = max(_RECORD_BYTES // ((stage.size - 1) * len(stage.row) * pixel_bytes), LINE)
    # The rows above a tile cost nearly as much as its own.
    return TileHints(cost, widest, 2 * len(stage.values) * (stage.size // 2 + 1))
