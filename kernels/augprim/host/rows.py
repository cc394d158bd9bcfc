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
        tile.hoist([*kernel.values, *(kernel.mirror or ())])
        self._loaded = sorted({load.value.source for load in graph.find(kernel.values, "load")})
        self._mirror = None if kernel.mirror is None else [tile.scope[flag] for flag in kernel.mirror]
        light = unrolled and len(graph.ordered(kernel.values)) <= _SHORT_EXPRESSION
        self._registers = 4 if light and kernel.output.channels == 1 else 1
        # From bytes to bytes, the order of the lanes is free, and nothing need cross the blocks of a register.
        self._in_blocks = self._registers == 4 and all(
            format_.pixel_bytes == format_.planes == 1
            for format_ in (kernel.output, *(kernel.loaded[n] for n in self._loaded))
        )
        # Packed bytes that are only mirrored need not be taken apart.
        self._mirrors_whole = (
            kernel.mirror is not None
            and kernel.inputs[0] == kernel.output
            and kernel.output.pixel_bytes == 3
            and all(value is leaves.load(0, c, kernel.output.dtype) for c, value in enumerate(kernel.values))
        )

    def row(self, y: Value, staged: Sequence[Value] | None = None) -> None:
        """Columns x0..x1 of row `y`. `staged` are the planes of input 0, if a stage has made them."""
        tile, first, scope = self._tile, self._tile.function.const(0), self._row_scope(y)
        rows = self._sources(y, first, tile.width, staged), self._targets(y, first)
        block, ahead = self._registers * tile.simd.lanes, self._rows_ahead(rows[0])
        with tile.sweep(tile.width, block, *rows, self._backwards()) as (x, reads, writes):
            for start, step, size in ahead:
                for line in range(0, block * size, 64):
                    tile.function.prefetch(start + x * step + line)
            if self._mirrors_whole:
                data = self._facing(pixels.load_packed(tile.simd, reads[0])).view("i8")
                pixels.store_packed(tile.simd, writes[0], data, pixel_step=4, channel_step=1)
            else:
                self._store(writes, [v for n in range(self._registers) for v in self._pixels(scope, x, reads, n)])

    def _row_scope(self, y: Value) -> Scope:
        scope = self._tile.scope.inner()
        scope.define(leaves.Y, y.to("i32"))
        scope.hoist(self._tile.kernel.values)
        return scope

    def _pixels(self, outer: Scope, x: Value, reads: list[Value], register: int) -> list[Value]:
        tile, scope = self._tile, outer.inner()
        scope.define(leaves.X, tile.function.vector(self._places(register), "i32") + (tile.x0 + x).to("i32"))
        return scope.render(tile.kernel.values, self._loads(reads, register))

    def _rows_ahead(self, rows: list[tuple[Value, int]]) -> list[tuple[Value, Value, int]]:
        """For each row that is loaded, a later one to fetch: its start, the step a pixel, and a pixel's bytes.

        The CPU foresees no reads that go along a row one way and from row to row the other. These go one way only.
        """
        if self._mirror is None:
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
        for source in self._loaded:
            view, size = tile.views[source], tile.kernel.loaded[source].pixel_bytes
            x, row = tile.x0 + start, y
            if self._mirror is not None:
                across, down = (flag.lane(0) for flag in self._mirror)
                x, row = across.select(view["width"] - x - count, x), down.select(view["height"] - 1 - y, y)
            planes = [plane + start * size for plane in staged] if staged and source == 0 else view.planes(x, row)
            rows += [(plane, size) for plane in planes]
        return rows

    def _targets(self, y: Value, start: Value) -> list[tuple[Value, int]]:
        view = self._tile.views[-1]
        return [(plane, view.format.pixel_bytes) for plane in view.planes(self._tile.x0 + start, y)]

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
