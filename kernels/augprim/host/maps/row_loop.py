"""Walks the rows of a map: addresses, mirroring, prefetching, loads and stores. Subclasses compute the pixels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.host.launch.tile_function import Rows, Tile, View
from augprim.host.llvm import load_store
from augprim.host.llvm.expressions import Scope
from augprim.host.llvm.ir import LINE, Value

_AHEAD = 4096  # bytes, at least; twice as many where the result is streamed, since the source then lies in memory too
_CHUNK_BYTES = 768  # of each plane; in longer ones, reading and writing overlap less


class _Prefetch(NamedTuple):
    """Says where to prefetch while a row is processed."""

    first: Value
    step: Value  # for each pixel
    size: int  # of a pixel


class RowLoop:
    """Emits the loop over one row, a step of a few registers at a time. A subclass emits the step."""

    def __init__(self, tile: Tile) -> None:
        self._tile, kernel = tile, tile.kernel
        tile.hoist([*kernel.values, *kernel.moves])
        self._loaded = sorted({load.value.source for load in graph.find(kernel.values, "load")})
        self._plane_sources = [source for source in self._loaded for _ in range(kernel.loaded[source].planes)]
        self._mirror = None if kernel.mirror is None else [tile.scope[flag] for flag in kernel.mirror]
        self._shift = [tile.scope[offset].lane(0).to("i64") for offset in kernel.shift or ()]
        # A stage makes its rows in their own order, so there it is the tile's place in the output that is mirrored.
        self._left = tile.x0 if kernel.stage is None else self._mirrored_column(tile.x0, tile.width)
        self._registers, self._in_blocks = 1, False
        self._step_pixels = tile.simd.lanes
        row_bytes = tile.width * max(each.pixel_bytes for each in (kernel.loaded[0], kernel.output))
        self._ahead = _AHEAD * (2 if tile.streamed else 1)
        self._rows_ahead = tile.function.const(self._ahead) // row_bytes.max(256) + 1

    def row(self, y: Value, staged: Sequence[Value] | None = None) -> None:
        """Compute columns x0..x1 of row `y`. `staged` are the planes of input 0, if a stage has made them."""
        tile, first, scope = self._tile, self._tile.function.const(0), self._row_scope(y)
        sources, targets = self._sources(y, first, tile.width, staged), self._targets(y, first)
        ahead = [] if staged else self._prefetches(sources, targets)
        self._loop_steps(scope, first, tile.width, sources, targets, ahead)

    def stream(self) -> None:
        """Compute all rows of the tile, and write them past the cache."""
        tile, f, output, step = self._tile, self._tile.function, self._tile.kernel.output, self._step_pixels
        size, first = output.pixel_bytes, f.const(0)
        chunk = max(_CHUNK_BYTES // (size * step), 1) * step
        writing = load_store.open_streams(f, output.planes, (chunk + step) * size)
        with writing as streams, f.loop(tile.y0, tile.y1) as y:
            scope, ahead = self._row_scope(y), self._prefetches(self._sources(y, first, tile.width, None), [])
            for stream, (address, _) in zip(streams, self._targets(y, first), strict=True):
                stream.seek(address, tile.width * size, self._prefetch_distance(tile.views[-1]))
            # The last chunk takes in what is left, rather than leave less than a step.
            with f.loop(0, tile.width - (step - 1), chunk) as start:
                count = (tile.width - start < chunk + step).select(tile.width - start, chunk)
                targets = [(stream.chunk(), size) for stream in streams]
                self._loop_steps(scope, start, count, self._sources(y, start, count, None), targets, ahead)
                for stream in streams:
                    stream.advance(count * size)

    def output_row(self, y: Value) -> Value:
        """Return the output row that row `y` becomes under the mirror."""
        return y if self._mirror is None else self._mirror[1].lane(0).select(self._tile.views[-1]["height"] - 1 - y, y)

    def _step(self, scope: Scope, x: Value, reads: list[Value], writes: list[Value]) -> None:
        """Compute the `_step_pixels` pixels that start `x` columns into the tile."""
        raise NotImplementedError

    def _mirrored_column(self, x: Value, count: Value) -> Value:
        """Return the first column of the mirror image of `count` columns from `x` on."""
        backwards = self._backwards()
        return x if backwards is None else backwards.select(self._tile.views[-1]["width"] - x - count, x)

    def _row_scope(self, y: Value) -> Scope:
        scope = self._tile.scope.inner()
        scope.define(leaves.Y, y.to("i32"))
        scope.hoist(self._tile.kernel.values)
        return scope

    def _loop_steps(
        self, scope: Scope, start: Value, count: Value, sources: Rows, targets: Rows, ahead: list[_Prefetch]
    ) -> None:
        tile = self._tile
        with tile.row_steps(count, self._step_pixels, sources, targets, self._backwards()) as (index, reads, writes):
            x = start + index
            for first, step, size in ahead:
                for line in range(0, self._step_pixels * size, LINE):
                    tile.function.prefetch(first + x * step + line)
            self._step(scope, x, reads, writes)

    def _prefetches(self, sources: Rows, targets: Rows) -> list[_Prefetch]:
        """Choose what to prefetch along these rows: a later row, or a later part of a tile's only row.

        The CPU's prefetcher stops at a page's end, and misses reads that go along a row one way and down the other.
        """
        tile, f = self._tile, self._tile.function
        views = [*(tile.views[source] for source in self._plane_sources), *[tile.views[-1]] * len(targets)]
        later = []
        for index, ((row, size), view) in enumerate(zip([*sources, *targets], views, strict=True)):
            distance = self._prefetch_distance(view)
            if self._mirror is None or index >= len(sources):
                later.append(_Prefetch(row + distance, f.const(size), size))
            else:
                upwards = self._mirror[1].lane(0)
                first = row + upwards.select(tile.width * size - distance, distance)
                later.append(_Prefetch(first, upwards.select(f.const(-size), size), size))
        return later

    def _prefetch_distance(self, view: View) -> Value:
        return (self._tile.y1 - self._tile.y0 > 1).select(view["pitch"] * self._rows_ahead, self._ahead)

    def _backwards(self) -> Value | None:
        return None if self._mirror is None else self._mirror[0].lane(0)

    def _sources(self, y: Value, start: Value, count: Value, staged: Sequence[Value] | None) -> Rows:
        tile, rows = self._tile, []
        x, row = self._mirrored_column(self._left + start, count), self.output_row(y)
        if self._shift:
            x, row = x + self._shift[0], row + self._shift[1]
        for source in self._loaded:
            size = tile.kernel.loaded[source].pixel_bytes
            if staged and source == 0:
                rows += [(plane + (x - tile.x0) * size, size) for plane in staged]
            else:
                rows += [(plane, size) for plane in tile.views[source].planes(x, row)]
        return rows

    def _targets(self, y: Value, start: Value) -> Rows:
        view = self._tile.views[-1]
        return [(plane, view.format.pixel_bytes) for plane in view.planes(self._left + start, y)]

    def _lane_pixels(self, register: int) -> list[int]:
        """Return the pixel, within a step, that each lane of one of its registers holds."""
        lanes = self._tile.simd.lanes
        if self._in_blocks:
            return [16 * (n // 4) + 4 * register + n % 4 for n in range(lanes)]
        return [register * lanes + n for n in range(lanes)]

    def _by_source(self, reads: list[Value]) -> dict[int, list[Value]]:
        """Group the addresses of all loaded planes by their input."""
        pairs = list(zip(self._plane_sources, reads, strict=True))
        return {source: [read for owner, read in pairs if owner == source] for source in self._loaded}

    def _loads(self, reads: list[Value], register: int) -> Callable[[Expr], Value]:
        tile, simd, pixels = self._tile, self._tile.simd, self._lane_pixels(register)
        loaded = {}
        for source, planes in self._by_source(reads).items():
            format_ = tile.kernel.loaded[source]
            if self._in_blocks:
                rows = (load_store.toggle_bias(plane.load("i8", simd.bytes), format_.dtype) for plane in planes)
                loaded[source] = [load_store.widen_bytes(self._mirror_lanes(row), pixels) for row in rows]
                continue
            skip, backwards = tile.function.const(pixels[0]), self._backwards()
            if backwards is not None:
                skip = backwards.select((self._registers - 1) * simd.lanes - skip, skip)
            channels = load_store.load_pixels(simd, [plane + skip * format_.pixel_bytes for plane in planes], format_)
            loaded[source] = list(map(self._mirror_lanes, channels))
        return lambda load: loaded[load.value.source][load.value.channel]

    def _mirror_lanes(self, value: Value) -> Value:
        if self._mirror is None:
            return value
        simd = self._tile.simd
        if value.element != "i8" and simd.target.x86_intrinsics and simd.lanes > 4:
            ramp = value.function.vector(range(simd.lanes), "i32")
            return simd.permute(value, ramp ^ (self._mirror[0].to("i32") & (simd.lanes - 1)))
        flipped = self._mirror[0].to("i32").view("i8") < 0 if value.element == "i8" else self._mirror[0]
        return flipped.select(value.shuffle(range(value.lanes)[::-1]), value)

    def _store(self, writes: list[Value], results: list[Value]) -> None:
        simd, output = self._tile.simd, self._tile.kernel.output
        exprs = self._tile.kernel.values * self._registers
        results = [load_store.storable(simd, v, output.dtype, e) for v, e in zip(results, exprs, strict=True)]
        if self._in_blocks:
            writes[0].store(load_store.toggle_bias(load_store.saturate_to_bytes(simd, results), output.dtype))
        elif output.channels == 1:
            load_store.store_values(simd, writes[0], output.dtype, results)
        else:
            step = simd.lanes * output.pixel_bytes
            for n in range(self._registers):
                channels = results[output.channels * n :][: output.channels]
                load_store.store_pixels(simd, [write + n * step for write in writes], output, channels)
