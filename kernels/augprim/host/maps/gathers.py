"""Reads pixels at computed positions, for warps and shifts.

`Sampler` makes one wide load for each lane and row, which holds all channels of both taps. Where the lanes read
neighbours in one row, as for a shift or halved chroma, `ContiguousGathers` makes one load for them all.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from augprim.batches.formats import F32
from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.leaves import Gather
from augprim.compiler.passes import map_patterns
from augprim.host.launch.tile_function import Tile, View
from augprim.host.llvm import load_store
from augprim.host.llvm.expressions import Scope, element_of
from augprim.host.llvm.ir import Value, Variable, join
from augprim.host.llvm.simd import Simd

# Given a row of the footprints and a plane, returns a register for each 32-bit word that the lanes loaded.
LoadedWords: TypeAlias = Callable[[int, int], dict[int, Value]]


class Sampler:
    """Reads a footprint of `size` x `size` pixels for each lane from one input. Construct it ahead of the loops."""

    def __init__(self, tile: Tile, view: View, size: int) -> None:
        self._function, self._simd, self._view, self._size = tile.function, tile.simd, view, size
        self._needed = size * view.format.pixel_bytes
        # A footprint of these lies in six cache lines, so the time goes to waiting for them.
        self.has_float_planes = size == 2 and view.format.planes > 1 and view.format.dtype == F32
        down = (view["height"] > 1).select(view["pitch"], 0)
        self._rows = {
            (dy, plane): view.origin + down * dy + view["plane"] * plane
            for dy in range(size)
            for plane in range(view.format.planes)
        }
        end = (view["height"] - 1) * view["pitch"] + view["width"] * view.format.pixel_bytes
        self._end = (end - 1).to("i32")
        last_safe = (view["width"] >= size).select(end - _load_size(tile.simd, self._needed) - down * (size - 1), -1)
        self._last_safe, self._pitch = (v.to("i32").splat(tile.simd.lanes) for v in (last_safe, view["pitch"]))

    def locate(self, x: Value, y: Value, table: Value) -> None:
        """Store each lane's offset in `table`: a scalar load of it is cheaper than extracting it from a register."""
        table.store(y * self._pitch + x * self._view.format.pixel_bytes, volatile=True)

    def prefetch(self, offset: Value) -> None:
        """Prefetch at any `offset`. It is clamped to the input, since prefetching an unmapped page is slow."""
        inside = offset.intrinsic("umin", self._end).to("i64", unsigned=True)
        for plane in range(self._view.format.planes):
            self._function.prefetch_all(self._rows[0, plane] + inside)

    def read(self, table: Value, registers: int) -> list[LoadedWords]:
        """Read the footprints whose offsets `table` holds, a register of them at a time."""
        f, simd = self._function, self._simd
        rows = {key: Variable(row) for key, row in self._rows.items()}
        readable = Variable(table)
        farthest = functools.reduce(Value.max, table.load("i32", registers * simd.lanes).split(simd.lanes))
        with f.when((farthest > self._last_safe).reduce("or"), rarely=True):
            self._move_to_stack(readable, list(rows.values()), registers * simd.lanes)
        return [self._cached_reader(rows, readable.get() + n * simd.bytes) for n in range(registers)]

    def read_at(self, x: Value, y: Value) -> LoadedWords:
        """Read one register of footprints, whose corners are known only now."""
        table = self._function.buffer(self._simd.bytes)
        self.locate(x, y, table)
        return self.read(table, 1)[0]

    def value(self, words: LoadedWords, where: Gather) -> Value:
        format_ = self._view.format
        plane, channel = (0, where.channel) if format_.is_packed else (where.channel, 0)
        byte = (where.dx * format_.interleave + channel) * format_.dtype.itemsize
        return value_at(self._simd, words(where.dy, plane), byte, format_.dtype)

    def _cached_reader(self, rows: dict[tuple[int, int], Variable], table: Value) -> LoadedWords:
        if self._size == 1 or self.has_float_planes or _gathers(self._simd, self._needed):
            read = reader(self._simd, table, self._needed)
            return functools.cache(lambda dy, plane: read(rows[dy, plane].get()))

        @functools.cache
        def both_rows(plane: int) -> list[dict[int, Value]]:
            # Lane after lane, and volatile: else LLVM loads all the offsets of a step first, and has to spill them.
            simd, size = self._simd, _load_size(self._simd, self._needed)
            offsets = (offset_at(table, lane, volatile=True) for lane in range(simd.lanes))
            loads = [[_load(simd, rows[dy, plane].get() + offset, size) for dy in (0, 1)] for offset in offsets]
            return [_words(simd, row, size) for row in zip(*loads, strict=True)]

        return lambda dy, plane: both_rows(plane)[dy]

    def _move_to_stack(self, table: Variable, rows: list[Variable], lanes: int) -> None:
        """Where a wide load would leave the input, copy just the pixels and redirect the loads to the copies."""
        f, pixel_bytes = self._function, self._view.format.pixel_bytes
        across = (self._view["width"] > 1).select(f.const(pixel_bytes), 0)
        slot = max(_load_size(self._simd, self._needed), 32)
        spares = [f.buffer(lanes * slot) for _ in rows]
        with f.loop(0, lanes) as lane:
            offset = (table.get() + lane * 4).load("i32").to("i64")
            for row, spare in zip(rows, spares, strict=True):
                for dx in range(self._size):
                    f.copy(spare + lane * slot + dx * pixel_bytes, row.get() + offset + across * dx, pixel_bytes)
        for row, spare in zip(rows, spares, strict=True):
            row.set(spare)
        table.set(f.buffer(4 * lanes))
        table.get().store(f.vector(range(0, lanes * slot, slot), "i32"))


def samplers_for(tile: Tile, gathers: Sequence[Expr]) -> dict[tuple[int, int], Sampler]:
    """Make a sampler for each (input, size) that the gathers read."""
    read = {(gather.value.source, gather.value.size) for gather in gathers}
    return {(source, size): Sampler(tile, tile.views[source], size) for source, size in sorted(read)}


def offset_at(table: Value, lane: int, volatile: bool = False) -> Value:
    return (table + 4 * lane).load("i32", volatile=volatile).to("i64", unsigned=True)


def reader(simd: Simd, table: Value, size: int) -> Callable[[Value], dict[int, Value]]:
    """Return a function that loads at least `size` bytes of a row at each lane's offset, as 32-bit words."""
    loaded = _load_size(simd, size)
    if _gathers(simd, size):
        return lambda row: _gather(simd, row, table, loaded)
    offsets = [offset_at(table, lane) for lane in range(simd.lanes)]
    return lambda row: _words(simd, [_load(simd, row + offset, loaded) for offset in offsets], loaded)


def read_rows(simd: Simd, rows: Sequence[Value], table: Value, size: int) -> list[dict[int, Value]]:
    """Load exactly `size` bytes, a power of two up to 16, of each row at each lane's offset, as 32-bit words."""
    if size >= 4 and _gathers(simd, size):
        return [_gather(simd, row, table, size) for row in rows]
    # Lane after lane, and volatile: else LLVM loads all the offsets first, and has to spill them.
    addresses = ([row + at for row in rows] for at in (offset_at(table, n, volatile=True) for n in range(simd.lanes)))
    if size >= 4:
        loads = [[_load(simd, address, size) for address in lane] for lane in addresses]
        return [_words(simd, row, size) for row in zip(*loads, strict=True)]
    parts = [[address.load(f"i{8 * size}") for address in lane] for lane in addresses]
    return [{0: join(row).to("i32", unsigned=True)} for row in zip(*parts, strict=True)]


def value_at(simd: Simd, words: dict[int, Value], byte: int, dtype: np.dtype[Any]) -> Value:
    """Extract the value at `byte` of each lane's words: a float as it is stored, an integer counted from black."""
    return load_store.value_in(simd, words[byte // 4], byte % 4, dtype)


def _load_size(simd: Simd, size: int) -> int:
    return 4 if size <= 4 else 8 if size <= 8 else 32 if size == 24 and simd.lanes == 16 else max(size + -size % 4, 16)


def _gathers(simd: Simd, size: int) -> bool:
    """A gather instruction pays from eight loads on."""
    return simd.target.x86_intrinsics and simd.target.gathers and simd.bytes // _load_size(simd, size) >= 8


def _gather(simd: Simd, row: Value, table: Value, size: int) -> dict[int, Value]:
    if size == 4:
        return {0: simd.gather(row, table.load("i32", simd.lanes), "i32")}
    halves = [(table + start).load("i32", simd.lanes // 2) for start in (0, simd.bytes // 2)]
    low, high = (simd.gather(row, offsets, "i64").view("float") for offsets in halves)
    return {n: low.shuffle(range(n, 2 * simd.lanes, 2), high) for n in range(2)}


def _load(simd: Simd, address: Value, size: int) -> dict[int, Value]:
    """Load one lane's bytes. Each part is keyed by its first word."""
    if size in (4, 8):
        return {0: address.load("i32" if size == 4 else "double")}
    if size == 32 and simd.lanes == 16:
        return {0: address.load("float", 8)}
    return {start // 4: (address + start).load("float", 4) for start in (size - 16, *range(0, size - 16, 16))}


def _words(simd: Simd, loads: Sequence[dict[int, Value]], size: int) -> dict[int, Value]:
    """Transpose what the lanes loaded into a register for each word."""
    words: dict[int, Value] = {}
    for first in loads[0]:
        parts = [load[first] for load in loads]
        if size == 4:
            words[0] = join(parts)
        elif size == 8:
            low, high = (join([part for lane, part in enumerate(parts) if lane & 2 == half]) for half in (0, 2))
            words = {n: simd.mix(low.view("float"), high.view("float"), range(n, 8, 2)) for n in range(2)}
        elif size == 32 and simd.lanes == 16:
            lower, upper = (simd.transpose([join(half[n::4]) for n in range(4)]) for half in (parts[:8], parts[8:]))
            blocks = [8 * (lane // 4) + lane % 4 for lane in range(simd.lanes)]
            words = {n: lower[n % 4].shuffle([at + (n & 4) for at in blocks], upper[n % 4]) for n in range(8)}
        else:
            words |= dict(enumerate(simd.transpose([join(parts[n::4]) for n in range(4)]), first))
    return words


class ContiguousGathers:
    """Reads gathers whose lanes are neighbours in one row. Construct it ahead of the loops."""

    def __init__(self, tile: Tile, gathers: Sequence[Expr], step_pixels: int) -> None:
        self._tile, self._step_pixels = tile, step_pixels
        self._planes: dict[Expr, list[Value]] = {}
        self._runs = {gather: run for gather in gathers if (run := map_patterns.run_of(gather))}
        self._samplers = samplers_for(tile, gathers)

    def start_row(self, row: Scope) -> None:
        f = self._tile.function
        self._first, self._last = f.const(0), f.const(2**31)  # the columns at which a step needs no clamp
        for gather, run in self._runs.items():
            view, y = self._tile.views[gather.value.source], row[gather.args[1]].lane(0).to("i64") + gather.value.dy
            shift = f.const(0) if run.shift is None else row[run.shift].lane(0).to("i64")
            self._first = self._first.max(0 - shift)
            self._last = self._last.min(view["width"] - shift - self._step_pixels)
            self._planes[gather] = view.planes(shift, y.min(view["height"] - 1))

    def read(self, row: Scope, column: Value, registers: Sequence[Scope]) -> None:
        """Define all the gathers in the registers of a step that starts at `column`."""
        f, lanes, size = self._tile.function, self._tile.simd.lanes, max(run.size for run in self._runs.values())
        fits = (((column - self._first) | (self._last - column)) >= 0) & (column & (size - 1)).equals(0)
        found = {each: [Variable(f.const(0, element_of(each), lanes)) for _ in registers] for each in self._runs}
        with f.when(fits):
            for gather, planes in self._planes.items():
                where, format_ = gather.value, self._tile.views[gather.value.source].format
                for n, variable in enumerate(found[gather]):
                    addresses = [plane + (column + n * lanes) * format_.pixel_bytes for plane in planes]
                    values = load_store.load_pixels(self._tile.simd, addresses, format_)[where.channel]
                    variable.set(values.shuffle([(lane & -where.size) + where.dx for lane in range(lanes)]))
        with f.when(~fits, rarely=True):
            for gather, spare in self._lane_by_lane(row, column).items():
                for n, variable in enumerate(found[gather]):
                    variable.set((spare + 4 * lanes * n).load(element_of(gather), lanes))
        for gather, variables in found.items():
            for scope, variable in zip(registers, variables, strict=True):
                scope.define(gather, variable.get())

    def _lane_by_lane(self, row: Scope, column: Value) -> dict[Expr, Value]:
        """Read a step at an edge, where positions are clamped. The values are left on the stack."""
        f, lanes = self._tile.function, self._tile.simd.lanes
        spares = {gather: f.buffer(4 * self._step_pixels) for gather in self._runs}
        with f.loop(0, self._step_pixels, lanes) as x:
            scope, words = row.inner(), {}
            scope.define(leaves.X, self._tile.indices(column + x))
            for gather, spare in spares.items():
                scope.hoist(gather.args)
                sampler = self._samplers[gather.value.source, gather.value.size]
                if (key := (sampler, *map(id, gather.args))) not in words:
                    words[key] = sampler.read_at(*(scope[arg] for arg in gather.args))
                (spare + x * 4).store(sampler.value(words[key], gather.value))
        return spares
