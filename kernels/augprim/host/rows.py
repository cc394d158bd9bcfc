"""One row of a kernel's map, from the loads at each pixel's own place."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from augprim.compiler import graph, leaves
from augprim.compiler.expr import Expr
from augprim.host import pixels
from augprim.host.ir import Value
from augprim.host.render import Scope
from augprim.host.tile import Tile

_SHORT_EXPRESSION = 60  # nodes; a longer one keeps the CPU busy without being unrolled
_MIRROR_AHEAD = 4096  # bytes, at least


class Rows:
    def __init__(self, tile: Tile, unrolled: bool = True) -> None:
        self._tile, kernel = tile, tile.kernel
        tile.hoist([*kernel.values, *kernel.moves])
        self._loaded = sorted({load.value.source for load in graph.find(kernel.values, "load")})
        self._mirror = None if kernel.mirror is None else [tile.scope[flag] for flag in kernel.mirror]
        self._shift = [tile.scope[offset].lane(0).to("i64") for offset in kernel.shift or ()]
        # A stage makes its rows in their own order, so there it is the tile's place in the output that is mirrored.
        self._left = tile.x0 if kernel.stage is None else self._far_column(tile.x0, tile.width)
        light = unrolled and len(graph.ordered(kernel.values)) <= _SHORT_EXPRESSION
        self._registers = 4 if light and kernel.output.channels == 1 else 1
        # From bytes to bytes, the order of the lanes is free, and nothing need cross the blocks of a register.
        self._in_blocks = self._registers == 4 and all(
            format_.pixel_bytes == format_.planes == 1
            for format_ in (kernel.output, *(kernel.loaded[n] for n in self._loaded))
        )
        self._block = self._registers * tile.simd.lanes  # pixels

    def row(self, y: Value, staged: Sequence[Value] | None = None) -> None:
        """Columns x0..x1 of row `y`. `staged` are the planes of input 0, if a stage has made them."""
        tile, first, scope = self._tile, self._tile.function.const(0), self._row_scope(y)
        rows = self._sources(y, first, tile.width, staged), self._targets(y, first)
        block, ahead = self._block, self._rows_ahead(rows[0])
        with tile.sweep(tile.width, block, *rows, self._backwards()) as (x, reads, writes):
            for start, step, size in ahead:
                for line in range(0, block * size, 64):
                    tile.function.prefetch(start + x * step + line)
            self._step(scope, x, reads, writes)

    def place(self, y: Value) -> Value:
        """The row of the output that row `y` becomes."""
        return y if self._mirror is None else self._mirror[1].lane(0).select(self._tile.views[-1]["height"] - 1 - y, y)

    def _step(self, scope: Scope, x: Value, reads: list[Value], writes: list[Value]) -> None:
        self._store(writes, [v for n in range(self._registers) for v in self._pixels(scope, x, reads, n)])

    def _far_column(self, x: Value, count: Value) -> Value:
        """Where `count` columns from `x` on start, once they are mirrored."""
        backwards = self._backwards()
        return x if backwards is None else backwards.select(self._tile.views[-1]["width"] - x - count, x)

    def _row_scope(self, y: Value) -> Scope:
        scope = self._tile.scope.inner()
        scope.define(leaves.Y, y.to("i32"))
        scope.hoist(self._tile.kernel.values)
        return scope

    def _pixels(self, outer: Scope, x: Value, reads: list[Value], register: int) -> list[Value]:
        tile, scope = self._tile, outer.inner()
        scope.define(leaves.X, tile.function.vector(self._places(register), "i32") + (self._left + x).to("i32"))
        return scope.render(tile.kernel.values, self._loads(reads, register))

    def _rows_ahead(self, rows: list[tuple[Value, int]]) -> list[tuple[Value, Value, int]]:
        """For each row that is loaded, a later one to fetch: its start, the step a pixel, and a pixel's bytes.

        The CPU foresees no reads that go along a row one way and from row to row the other. These go one way only.
        """
        if self._mirror is None or self._tile.kernel.stage is not None:
            return []
        tile, upwards, later = self._tile, self._mirror[1].lane(0), []
        views = [tile.views[source] for source in self._loaded for _ in range(tile.views[source].format.planes)]
        for (row, size), view in zip(rows, views, strict=True):
            distance = view["pitch"] * (tile.function.const(_MIRROR_AHEAD).binary("udiv", view["pitch"]) + 1)
            start = row + upwards.select(tile.width * size - distance, distance)
            later.append((start, upwards.select(tile.function.const(-size), size), size))
        return later

    def _backwards(self) -> Value | None:
        return None if self._mirror is None else self._mirror[0].lane(0)

    def _sources(self, y: Value, start: Value, count: Value, staged: Sequence[Value] | None) -> list[tuple[Value, int]]:
        tile, rows = self._tile, []
        x, row = self._far_column(self._left + start, count), self.place(y)
        if self._shift:
            x, row = x + self._shift[0], row + self._shift[1]
        for source in self._loaded:
            size = tile.kernel.loaded[source].pixel_bytes
            if staged and source == 0:
                rows += [(plane + (x - tile.x0) * size, size) for plane in staged]
            else:
                rows += [(plane, size) for plane in tile.views[source].planes(x, row)]
        return rows

    def _targets(self, y: Value, start: Value) -> list[tuple[Value, int]]:
        view = self._tile.views[-1]
        return [(plane, view.format.pixel_bytes) for plane in view.planes(self._left + start, y)]

    def _places(self, register: int) -> list[int]:
        """The pixels of a step that the lanes of one of its registers hold."""
        lanes = self._tile.simd.lanes
        if self._in_blocks:
            return [16 * (n // 4) + 4 * register + n % 4 for n in range(lanes)]
        return [register * lanes + n for n in range(lanes)]

    def _loads(self, reads: list[Value], register: int) -> Callable[[Expr], Value]:
        tile, simd, places = self._tile, self._tile.simd, self._places(register)
        remaining, loaded = iter(reads), {}
        for source in self._loaded:
            format_ = tile.kernel.loaded[source]
            planes = [next(remaining) for _ in range(format_.planes)]
            if self._in_blocks:
                rows = (pixels.rebias(plane.load("i8", simd.bytes), format_.dtype) for plane in planes)
                loaded[source] = [pixels.widen_bytes(self._facing(row), places) for row in rows]
                continue
            skip, backwards = tile.function.const(places[0]), self._backwards()
            if backwards is not None:
                skip = backwards.select((self._registers - 1) * simd.lanes - skip, skip)
            channels = pixels.load_pixels(simd, [plane + skip * format_.pixel_bytes for plane in planes], format_)
            loaded[source] = list(map(self._facing, channels))
        return lambda load: loaded[load.value.source][load.value.channel]

    def _facing(self, value: Value) -> Value:
        if self._mirror is None:
            return value
        flipped = self._mirror[0].to("i32").view("i8") < 0 if value.element == "i8" else self._mirror[0]
        return flipped.select(value.shuffle(range(value.lanes)[::-1]), value)

    def _store(self, writes: list[Value], results: list[Value]) -> None:
        simd, output = self._tile.simd, self._tile.kernel.output
        exprs = self._tile.kernel.values * self._registers
        results = [pixels.storable(simd, value, output.dtype, expr) for value, expr in zip(results, exprs, strict=True)]
        if self._in_blocks:
            writes[0].store(pixels.rebias(pixels.saturated(simd, results), output.dtype))
        elif output.channels == 1:
            pixels.store_values(simd, writes[0], output.dtype, results)
        else:
            pixels.store_pixels(simd, writes, output, results)
