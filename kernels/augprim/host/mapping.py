"""The schedule of a kernel's map: a row of output pixels, from loads at their own place and gathers from anywhere."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from augprim.compiler import graph, leaves
from augprim.compiler.expr import Expr, is_const
from augprim.compiler.kernel import Kernel
from augprim.compiler.leaves import Gather
from augprim.compiler.primitives import BOOL, FLOAT
from augprim.compiler.work import Work
from augprim.formats import I8
from augprim.host import pixels
from augprim.host.gathering import Sampler
from augprim.host.ir import Value
from augprim.host.render import Scope
from augprim.host.tile import Tile
from augprim.host.tiling import Grain

_SHORT_EXPRESSION = 60  # nodes; a longer one keeps the CPU busy without being unrolled
_RUN = 256  # pixels whose positions are worked out before any is gathered; also the width of a warp's tiles
# The CPU cannot foresee a warp's reads. So every few rows the positions of a later row are worked out, and each of the
# rows between fetches its share of them: all at once, they would stall the arithmetic instead of hiding behind it.
_SCOUT_EVERY, _SCOUT_AHEAD = 8, 16
_MIRROR_AHEAD = 4096  # bytes, at least


class _Block(NamedTuple):
    """Gathers that one set of loads serves."""

    source: int
    size: int
    corner: tuple[int, ...]  # the identities of x and y

    @classmethod
    def of(cls, gather: Expr) -> _Block:
        return cls(gather.value.source, gather.value.size, tuple(map(id, gather.args)))


class Map:
    """With gathers, a row takes two loops: positions, then pixels.

    As one, the chain from position to address to load to value is so long that the CPU cannot overlap its turns.
    """

    def __init__(self, tile: Tile) -> None:
        self._tile = tile
        kernel, f = tile.kernel, tile.function
        tile.hoist([*kernel.values, *(kernel.mirror or ())])
        self._loaded = sorted({load.value.source for load in graph.find(kernel.values, "load")})
        self._mirror = None if kernel.mirror is None else [tile.scope[flag] for flag in kernel.mirror]
        gathers = graph.find(kernel.values, "gather")
        light = not gathers and len(graph.ordered(kernel.values)) <= _SHORT_EXPRESSION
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
        blocks = {_Block.of(gather): gather for gather in gathers}
        self._samplers = {block: Sampler(tile, tile.views[block.source], block.size) for block in blocks}
        late = set(graph.dependents(kernel.values, "gather"))
        self._located = {b: (g, f.buffer(4 * _RUN)) for b, g in blocks.items() if late.isdisjoint(g.args)}
        needed = [arg for e in graph.ordered(kernel.values) if e in late and not self._is_located(e) for arg in e.args]
        changing = set(graph.dependents(kernel.values, "x", "load")) - late
        self._carried = {e: f.buffer(4 * _RUN) for e in (*needed, *kernel.values) if gathers and e in changing}
        self._scouted = {block: f.buffer(4 * _RUN + 64) for block in self._located if _crosses_rows(kernel)}
        self._ramp = f.buffer(4 * _RUN)
        if gathers:
            with f.loop(0, _RUN, tile.simd.lanes) as x:
                (self._ramp + x * 4).store(f.vector(range(tile.simd.lanes), "i32") + x.to("i32"))

    def row(self, y: Value, staged: Sequence[Value] | None = None) -> None:
        """Columns x0..x1 of row `y`. `staged` are the planes of input 0, if a stage has made them."""
        tile, f, lanes = self._tile, self._tile.function, self._tile.simd.lanes
        scope = self._row_scope(y)
        if not self._samplers:
            self._direct(scope, y, staged)
            return
        with f.loop(0, tile.width, _RUN) as position:
            start = position.min((tile.width - lanes).max(0))
            count = (tile.width - start).min(_RUN)
            phase = y & (_SCOUT_EVERY - 1)
            with f.loop((phase.equals(0) & int(bool(self._scouted))).to("i64"), 1) as turn:
                self._locate((y - turn * _SCOUT_AHEAD).min(tile.views[-1]["height"] - 1), start, count, staged)
                with f.when(turn < 0):
                    for block, scouted in self._scouted.items():
                        f.copy(scouted, self._located[block][1], count * 4)
            with tile.sweep(count, lanes, [], self._targets(y, start)) as (x, _, writes):
                for (block, scouted), lane in itertools.product(self._scouted.items(), range(0, lanes, _SCOUT_EVERY)):
                    self._samplers[block].prefetch(scouted + (phase + lane) * 4 + x * 4)
                for write in writes:
                    f.prefetch(write + tile.views[-1]["pitch"] * 4)
                self._gather_if_shown(scope.inner(), x * 4, writes)

    def _row_scope(self, y: Value) -> Scope:
        scope = self._tile.scope.inner()
        scope.define(leaves.Y, y.to("i32"))
        scope.hoist(self._tile.kernel.values)
        return scope

    def _direct(self, scope: Scope, y: Value, staged: Sequence[Value] | None) -> None:
        tile, first = self._tile, self._tile.function.const(0)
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

    def _locate(self, y: Value, start: Value, count: Value, staged: Sequence[Value] | None) -> None:
        tile, scope = self._tile, self._row_scope(y)
        sources = self._sources(y, start, count, staged)
        first = (tile.x0 + start).to("i32").splat(tile.simd.lanes)
        with tile.sweep(count, tile.simd.lanes, sources, [], self._backwards()) as (x, reads, _):
            scope.define(leaves.X, (self._ramp + x * 4).load("i32", tile.simd.lanes) + first)
            leaf = self._loads(reads, 0)
            for block, (gather, table) in self._located.items():
                corner_x, corner_y = scope.render(gather.args, leaf)
                self._samplers[block].locate(corner_x, corner_y, table + x * 4)
            for value, kept in zip(scope.render(self._carried, leaf), self._carried.values(), strict=True):
                (kept + x * 4).store(value.to("i32") if value.element == "i1" else value)

    def _gather_if_shown(self, scope: Scope, place: Value, writes: list[Value]) -> None:
        """Where every channel is `select(inside, ..., a constant)`, a register that is all outside gathers nothing."""
        f, values = self._tile.function, self._tile.kernel.values
        inside = values[0].args[0] if values[0].op == "select" else None
        if inside not in self._carried or any(
            value.op != "select" or value.args[0] is not inside or value.args[2].op != "const" for value in values
        ):
            self._store(writes, self._gather(scope, place))
            return
        shown = self._recall(inside, place).reduce("or")
        with f.when(~shown):
            self._store(writes, [scope[value.args[2]] for value in values])
        with f.when(shown):
            if (block := self._moved_whole()) is None:
                self._store(writes, self._gather(scope, place))
            else:
                (word,) = self._samplers[block].read(self._located[block][1] + place)(0, 0).values()
                black = 0x808080 if self._tile.kernel.output.dtype == I8 else 0
                data = self._recall(inside, place).select(word, black).view("i8")
                pixels.store_packed(self._tile.simd, writes[0], data, pixel_step=4, channel_step=1)

    def _moved_whole(self) -> _Block | None:
        """The block whose packed bytes the output shows as they are, on black; they need not be taken apart."""
        kernel = self._tile.kernel
        for block, (gather, _) in self._located.items():
            if kernel.inputs[block.source] == kernel.output and kernel.output.pixel_bytes == 3 and block.size == 1:
                corner, dtype = (gather.args[0], gather.args[1]), kernel.output.dtype
                own = (leaves.gather(Gather(block.source, channel, 1, 0, 0), corner, dtype) for channel in range(3))
                if all(v.args[1] is g and is_const(v.args[2], 0) for v, g in zip(kernel.values, own, strict=True)):
                    return block
        return None

    def _recall(self, expr: Expr, place: Value) -> Value:
        value = (self._carried[expr] + place).load("float" if expr.type == FLOAT else "i32", self._tile.simd.lanes)
        return value < 0 if expr.type == BOOL else value

    def _gather(self, scope: Scope, place: Value) -> list[Value]:
        tile = self._tile
        readers = {block: self._samplers[block].read(table + place) for block, (_, table) in self._located.items()}
        for expr in self._carried:
            scope.define(expr, self._recall(expr, place))

        def leaf(gather: Expr) -> Value:
            block = _Block.of(gather)
            if block not in readers:
                corner_x, corner_y = scope.render(gather.args, leaf)
                table = tile.function.buffer(tile.simd.bytes)
                self._samplers[block].locate(corner_x, corner_y, table)
                readers[block] = self._samplers[block].read(table)
            return self._samplers[block].value(readers[block], gather.value)

        return scope.render(tile.kernel.values, leaf)

    def _is_located(self, expr: Expr) -> bool:
        return expr.op == "gather" and _Block.of(expr) in self._located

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


class Outlet:
    """Where a stage puts a row: into the output itself if it can, else into scratch rows that the map then reads."""

    def __init__(self, tile: Tile) -> None:
        self._tile = tile
        self._map = None if tile.kernel.stage_is_output else Map(tile)
        self.format = tile.kernel.loaded[0]
        self._plane_bytes = (tile.width * self.format.pixel_bytes).rounded_up(64)
        self.scratch_bytes = self._plane_bytes * (0 if self._map is None else self.format.planes)

    def address(self, scratch: Value, y: Value, plane: Value | int) -> Value:
        if self._map is None:
            return self._tile.views[-1].address(self._tile.x0, y, plane)
        return scratch + self._plane_bytes * plane

    def finish(self, scratch: Value, y: Value) -> None:
        if self._map is not None:
            self._map.row(y, [self.address(scratch, y, plane) for plane in range(self.format.planes)])


def emit(tile: Tile) -> None:
    rows = Map(tile)
    with tile.function.loop(tile.y0, tile.y1) as y:
        rows.row(y)


def grain(kernel: Kernel, work: Work) -> Grain:
    cost = np.full(len(work), pixel_cost(kernel))
    # What a row of a warp reads must stay in cache until the next one.
    return Grain(cost, _RUN, 64) if _crosses_rows(kernel) else Grain(cost)


@functools.cache
def _crosses_rows(kernel: Kernel) -> bool:
    """Whether a row of the output may read many rows of an input."""
    return any(graph.find(gather.args[1:], "x", "load") for gather in graph.find(kernel.values, "gather"))


@functools.cache
def pixel_cost(kernel: Kernel) -> float:
    moved = sum(format_.channels * format_.dtype.itemsize for format_ in (*kernel.inputs, kernel.output))
    moved += 4 * len(graph.find(kernel.values, "gather"))
    return moved + (len(graph.ordered(kernel.values)) - len(graph.uniform(kernel.values))) / 4
