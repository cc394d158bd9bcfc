"""One row of a map from bytes to bytes in which each value follows from one other: a whole register of them at a time.

Such a map is a move, or a table of 256 levels. A tile fills the table by the kernel's own expression, so a curve or a
fused chain of any length costs the same.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from augprim.compiler import graph, leaves
from augprim.compiler.expr import LEVELS, Expr
from augprim.compiler.kernel import Kernel
from augprim.host import pixels
from augprim.host.gathering import Sampler
from augprim.host.ir import Value, join
from augprim.host.render import Scope
from augprim.host.rows import Rows
from augprim.host.simd import BLOCK
from augprim.host.target import Target
from augprim.host.tile import Tile

LOOKUP_COST = 6  # a look-up by 16-byte shuffles takes as long as an expression of so many nodes
_TABLE = LEVELS + 1


@functools.cache
def serves(kernel: Kernel, target: Target) -> bool:
    if not target.x86_intrinsics or not is_by_level(kernel):
        return False
    varying = set(graph.dependents(kernel.values, "load"))
    costs = [sum(expr in varying for expr in graph.ordered([value])) - 1 for value in kernel.values]
    gathers = bool(graph.find(kernel.values, "gather"))
    return target.permutes_bytes or gathers or not any(costs) or max(costs) > LOOKUP_COST


def is_by_level(kernel: Kernel) -> bool:
    if kernel.loaded[0].is_float or kernel.output.is_float or graph.find(kernel.values, "x", "y"):
        return False
    return all([load.value.source for load in graph.find([value], "load")] == [0] for value in kernel.values)


class ByteRows(Rows):
    def __init__(self, tile: Tile) -> None:
        super().__init__(tile)
        self._block, dtype = tile.simd.bytes, tile.kernel.loaded[0].dtype
        level, tabulated = leaves.load(0, 0, dtype), functools.cache(self._tabulated)
        self._channels: list[tuple[int, Value | None]] = []
        for value in tile.kernel.values:
            (load,) = graph.find([value], "load")
            (curve,) = graph.substitute([value], lambda leaf: leaf, {load: level})
            self._channels.append((load.value.channel, None if curve is level else tabulated(curve)))

    def _tabulated(self, curve: Expr) -> Value:
        """A table of stored bytes, by stored byte."""
        tile, f, simd = self._tile, self._tile.function, self._tile.simd
        table, dtype = f.buffer(_TABLE), tile.kernel.output.dtype
        read = {(gather.value.source, gather.value.size) for gather in graph.find([curve], "gather")}
        samplers = {(source, size): Sampler(tile, tile.views[source], size) for source, size in sorted(read)}
        with f.loop(0, _TABLE, simd.lanes) as index:
            scope = tile.scope.inner()

            def leaf(expr: Expr) -> Value:
                if expr.op == "load":
                    stored = f.vector(range(simd.lanes), "i32") + index.to("i32")
                    return pixels.rebias(stored, tile.kernel.loaded[0].dtype)
                sampler = samplers[expr.value.source, expr.value.size]
                return sampler.value(sampler.read_at(*scope.render(expr.args, leaf)), expr.value)

            (value,) = scope.render([curve], leaf)
            pixels.store_values(simd, table + index, dtype, [pixels.storable(simd, value, dtype, curve)])
        simd.arrange_table(table)
        return table

    def _step(self, scope: Scope, x: Value, reads: list[Value], writes: list[Value]) -> None:
        simd, source, output = self._tile.simd, self._tile.kernel.loaded[0], self._tile.kernel.output
        planes = self._unpacked(reads[0]) if source.interleave > 1 else list(map(self._plane, reads))
        results = []
        for channel, table in self._channels:
            data = planes[channel]
            if table is not None:
                data = simd.look_up(table, data)
            elif source.dtype != output.dtype:
                data ^= 0x80
            results.append(data)
        if output.interleave > 1:
            results, writes = self._packed(results), [writes[0] + n * simd.bytes for n in range(3)]
        for write, result in zip(writes, results, strict=True):
            write.store(result)

    def _plane(self, address: Value) -> Value:
        if self._mirror is None:
            return address.load("i8", self._tile.simd.bytes)
        return self._ordered(self._blocks(address, BLOCK), range(BLOCK))

    def _unpacked(self, address: Value) -> list[Value]:
        """16 pixels lie in three blocks, and of their bytes at any one place each belongs to another channel."""
        thirds = [self._blocks(address + BLOCK * n, 3 * BLOCK) for n in range(3)]
        return [self._ordered(_blended(thirds, channel), _places(channel)) for channel in range(3)]

    def _packed(self, planes: list[Value]) -> list[Value]:
        simd = self._tile.simd
        spread = []
        for channel, plane in enumerate(planes):
            places = [_places(channel).index(place) for place in range(BLOCK)]
            spread.append(simd.shuffle_bytes(plane, plane.function.vector(places * simd.blocks, "i8")))
        thirds = [_blended(spread, third, step=1).view("i32") for third in range(3)]
        order = [
            third * simd.lanes + 4 * block + n for block in range(simd.blocks) for third in range(3) for n in range(4)
        ]
        return [pixels.pick(thirds, order[n * simd.lanes :][: simd.lanes]) for n in range(3)]

    def _blocks(self, address: Value, pitch: int) -> Value:
        """A register of blocks that lie `pitch` apart; the last comes first where the row is mirrored."""
        f, last, backwards = address.function, self._tile.simd.blocks - 1, self._backwards()
        starts: list[Value | int] = [
            pitch * n if backwards is None else backwards.select(f.const(pitch * (last - n)), pitch * n)
            for n in range(last + 1)
        ]
        return join([(address + start).load("i8", BLOCK) for start in starts])

    def _ordered(self, data: Value, places: Sequence[int]) -> Value:
        simd, backwards = self._tile.simd, self._backwards()
        ahead, behind = (data.function.vector([*order] * simd.blocks, "i8") for order in (places, places[::-1]))
        return simd.shuffle_bytes(data, ahead if backwards is None else backwards.select(behind, ahead))


def _places(channel: int) -> list[int]:
    """Where in its block each of 16 packed pixels has this channel."""
    return [(3 * pixel + channel) % BLOCK for pixel in range(BLOCK)]


def _blended(registers: Sequence[Value], first: int, step: int = -1) -> Value:
    """Byte n of each block is that of register (first + step * n) % 3."""
    lanes = registers[0].lanes
    return pixels.pick(registers, [(first + step * (n % BLOCK)) % 3 * lanes + n for n in range(lanes)])
