"""Computes byte-to-byte maps that need no arithmetic for each pixel, such as flips and gamma, on whole registers.

Each value is a copy, a selection, bitwise logic, or an entry of a table of 256 levels. A tile fills the table from the
kernel's own expression, so a curve or a fused chain of any length costs the same.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from augprim.batches.formats import I8, U8
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import LEVELS, Expr, lies_within
from augprim.compiler.expr.primitives import BOOL, INT
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm import load_store
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.expressions import Scope
from augprim.host.llvm.ir import LINE, Value, join
from augprim.host.llvm.simd import BLOCK
from augprim.host.maps import pixel_ops
from augprim.host.maps.row_loop import RowLoop

LOOKUP_COST = 6  # a look-up by 16-byte shuffles takes as long as an expression of so many nodes


@functools.cache
def supports(kernel: Kernel, target: Target) -> bool:
    if not target.x86_intrinsics or not is_bytewise(kernel):
        return False
    costs = [len(graph.dependents([value], "load")) - 1 for value in kernel.values if not _is_logic(value)]
    gathers = bool(graph.find(kernel.values, "gather"))
    return target.permutes_bytes or gathers or not costs or max(costs) > LOOKUP_COST


@functools.cache
def is_bytewise(kernel: Kernel) -> bool:
    formats = [kernel.output, *(kernel.loaded[load.value.source] for load in graph.find(kernel.values, "load"))]
    if graph.find(kernel.values, "x", "y") or not all(each.is_byte and each.interleave in (1, 3) for each in formats):
        return False
    return all(_is_logic(value) or len(graph.find([value], "load")) == 1 for value in kernel.values)


@functools.cache
def step_pixels(kernel: Kernel, target: Target) -> int:
    """Return the number of pixels in one turn of the row loop."""
    return LINE if kernel.output.channels == 1 and target.lanes > 4 else target.register_bytes


def _is_logic(value: Expr) -> bool:
    """Return whether the value is uniform, or a level whose bits each follow from the same bit of other levels."""
    varying = graph.dependents([value], "load", "gather")
    on_bits = all(expr.op in ("load", "and", "or", "xor", "select") and expr.type == INT for expr in varying)
    return not varying or (on_bits and lies_within(value, 0, LEVELS))


class ByteLoop(RowLoop):
    def __init__(self, tile: Tile) -> None:
        super().__init__(tile)
        self._step_pixels = step_pixels(tile.kernel, tile.simd.target)
        tabulated = functools.cache(self._fill_table)
        self._curves: dict[Expr, tuple[Expr, Value]] = {}
        self._constants: dict[Expr, Value] = {}
        self._uniform: dict[Expr, Value] = {}
        for value in tile.kernel.values:
            if value in tile.scope:
                self._constants[value] = self._constant_bytes(value)
            elif not _is_logic(value):
                (load,) = graph.find([value], "load")
                (curve,) = graph.replaced([value], {load: pixel_ops.LEVEL})
                self._curves[value] = load, tabulated(curve, tile.kernel.loaded[load.value.source].dtype == I8)
        for expr in graph.ordered(filter(_is_logic, tile.kernel.values), tile.scope.__contains__):
            if expr in tile.scope:
                known = tile.scope[expr]
                if expr.type == BOOL:
                    self._uniform[expr] = known.to("i32").view("i8") < 0
                else:
                    self._uniform[expr] = known.lane(0).to("i8").splat(tile.simd.bytes)

    def _constant_bytes(self, uniform: Expr) -> Value:
        simd = self._tile.simd
        return load_store.saturate_to_bytes(simd, [load_store.storable(simd, self._tile.scope[uniform], U8, uniform)])

    def _fill_table(self, curve: Expr, signed: bool) -> Value:
        """Fill a table that maps each stored input byte to the stored output byte."""
        simd, dtype = self._tile.simd, self._tile.kernel.output.dtype
        table = self._tile.function.buffer(pixel_ops.TABLE_SIZE)
        with pixel_ops.each_table_entry(self._tile, curve, 0x80 * signed) as (index, entries):
            load_store.store_values(simd, table + index, dtype, [load_store.storable(simd, entries, dtype, curve)])
        simd.arrange_table(table)
        return table

    def _step(self, scope: Scope, x: Value, reads: list[Value], writes: list[Value]) -> None:
        kernel, size, backwards = self._tile.kernel, self._tile.simd.bytes, self._backwards()
        formats = [kernel.loaded[source] for source in self._plane_sources]
        for skip in range(0, self._step_pixels, size):
            far = skip if backwards is None else backwards.select(x.like(self._step_pixels - size - skip), skip)
            self._compute_register(
                [read + far * each.pixel_bytes for read, each in zip(reads, formats, strict=True)],
                [write + skip for write in writes],
            )

    def _compute_register(self, reads: list[Value], writes: list[Value]) -> None:
        simd, kernel = self._tile.simd, self._tile.kernel
        stored = {
            source: self._unpack_rgb(*rows) if kernel.loaded[source].interleave > 1 else [*map(self._load_plane, rows)]
            for source, rows in self._by_source(reads).items()
        }

        def data(load: Expr) -> Value:
            where: leaves.Load = load.value
            return stored[where.source][where.channel]

        def level(load: Expr) -> Value:
            return load_store.toggle_bias(data(load), kernel.loaded[load.value.source].dtype)

        results, scope = [], Scope(self._tile.function, simd, dict(self._uniform), "i8")
        for value in kernel.values:
            if value in self._curves:
                load, table = self._curves[value]
                results.append(simd.look_up(table, data(load)))
            else:
                levels = self._constants.get(value) or scope.render([value], level)[0]
                results.append(load_store.toggle_bias(levels, kernel.output.dtype))
        if kernel.output.interleave > 1:
            results, writes = self._pack_rgb(results), [writes[0] + n * simd.bytes for n in range(3)]
        for write, result in zip(writes, results, strict=True):
            write.store(result)

    def _load_plane(self, address: Value) -> Value:
        simd = self._tile.simd
        data = address.load("i8", simd.bytes)
        if self._mirror is None:
            return data
        if simd.blocks > 1:
            ramp = data.function.vector(range(simd.lanes), "i32")
            data = simd.permute(data, ramp ^ (self._mirror[0].to("i32") & (simd.lanes - 4)))
        return self._reorder(data, range(BLOCK))

    def _unpack_rgb(self, address: Value) -> list[Value]:
        """Split RGB into channels. 16 pixels fill three blocks, whose bytes at any one index differ in channel."""
        thirds = [self._load_thirds(address + BLOCK * n) for n in range(3)]
        return [self._reorder(_blend(thirds, channel), _channel_indices(channel)) for channel in range(3)]

    def _pack_rgb(self, planes: list[Value]) -> list[Value]:
        simd = self._tile.simd
        spread = []
        for channel, plane in enumerate(planes):
            indices = [_channel_indices(channel).index(index) for index in range(BLOCK)]
            spread.append(simd.shuffle_bytes(plane, plane.function.vector(indices * simd.blocks, "i8")))
        thirds = [_blend(spread, third, step=1).view("i32") for third in range(3)]
        order = [
            third * simd.lanes + 4 * block + n for block in range(simd.blocks) for third in range(3) for n in range(4)
        ]
        return [load_store.pick(thirds, order[n * simd.lanes :][: simd.lanes]) for n in range(3)]

    def _load_thirds(self, address: Value) -> Value:
        """Load every third block into a register; in a mirrored row, the last comes first."""
        pitch = 3 * BLOCK
        f, last, backwards = address.function, self._tile.simd.blocks - 1, self._backwards()
        starts: list[Value | int] = [
            pitch * n if backwards is None else backwards.select(f.const(pitch * (last - n)), pitch * n)
            for n in range(last + 1)
        ]
        return join([(address + start).load("i8", BLOCK) for start in starts])

    def _reorder(self, data: Value, indices: Sequence[int]) -> Value:
        simd, backwards = self._tile.simd, self._backwards()
        ahead, behind = (data.function.vector([*order] * simd.blocks, "i8") for order in (indices, indices[::-1]))
        return simd.shuffle_bytes(data, ahead if backwards is None else backwards.select(behind, ahead))


def _channel_indices(channel: int) -> list[int]:
    """Return the index, within its block, of this channel of each of 16 packed pixels."""
    return [(3 * pixel + channel) % BLOCK for pixel in range(BLOCK)]


def _blend(registers: Sequence[Value], first: int, step: int = -1) -> Value:
    """Take byte n of each block from register (first + step * n) % 3."""
    lanes = registers[0].lanes
    return load_store.pick(registers, [(first + step * (n % BLOCK)) % 3 * lanes + n for n in range(lanes)])
