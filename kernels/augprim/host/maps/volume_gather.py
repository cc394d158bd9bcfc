"""Computes volumes that gather from anywhere.

A tile is some rows of some slices: its x0..x1 count slices. It is walked in narrow columns, so that what one row reads
is still in the cache for its neighbours along y and z. The CPU cannot predict those reads. So positions are computed
some steps ahead of the voxels, wait in a ring, and are prefetched meanwhile. One position serves every channel.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augprim.batches.formats import F16, F32
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.leaves import Voxel
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import Piece, Preparer
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import PIECE_HEAD, VIEW, Launch, in_turn
from augprim.compiler.kinds.volume_gather import VolumeGather
from augprim.host.launch import listed_pieces, thread_pool, tiling
from augprim.host.launch.tile_function import Tile, View
from augprim.host.llvm import expressions, ir, jit
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.expressions import Scope
from augprim.host.llvm.ir import LINE, Value, Variable, join
from augprim.host.llvm.simd import Simd
from augprim.host.maps import gathers

_SIDE = 16  # rows and slices of a tile
_COLUMN = 32  # voxels
_RING = 512  # voxels
_VALUE_COST = 40  # in the unit of `tiling`


def source(kernel: VolumeGather, target: Target, is_thin: bool = False) -> str:
    """`is_thin` is for an input that is one voxel wide, where no load can hold two."""
    tile = Tile(Kernel(kernel.inputs, kernel.output, ()), target)
    _Walk(tile, kernel, is_thin).emit()
    return ir.module(tile.function)


def preparer(kernel: VolumeGather, target: Target) -> Preparer:
    return functools.partial(_prepare, kernel, target)


def _prepare(kernel: VolumeGather, target: Target, pieces: Sequence[Piece]) -> Launch:
    groups: dict[bool, list[Piece]] = {}
    any_thin = columns.largest(*[-views[0].width for _, _, views in pieces]) == -1
    for piece in columns.one_by_one(pieces) if any_thin else pieces:
        groups.setdefault(any_thin and piece[2][0].width == 1, []).append(piece)
    return in_turn([_launch(kernel, own, target, is_thin) for is_thin, own in groups.items()])


def _launch(kernel: VolumeGather, pieces: Sequence[Piece], target: Target, is_thin: bool) -> Launch:
    records, sides, voxels, pack = [], [], 0, _record(len(kernel.inputs) + 1)
    for sample, offsets, views in pieces:
        fields: list[int] = []
        for at, view in zip(offsets, views, strict=True):
            fields += at + view[0], *view[1:]
        records.append(pack(sample, *fields))
        depth, height, width = views[-1].extents
        sides.append((sample, depth, height))
        voxels += columns.total(depth * height * width, sample)
    tiles = []
    for index, (_, depth, height) in enumerate(columns.one_by_one(sides)):
        head = index.to_bytes(8, sys.byteorder)
        tiles.append(head + head.join(_tiles(depth, height)))
    joined = b"".join(tiles)
    threads = tiling.threads_for(len(joined) // thread_pool.TILE_BYTES, _VALUE_COST * kernel.output.channels * voxels)
    return listed_pieces.launch(_function(kernel, target, is_thin), records, (joined, threads))


@functools.cache
def _record(views: int) -> Callable[..., bytes]:
    return columns.packer(f"q{PIECE_HEAD - 8}x{views * VIEW.itemsize // 8}q")


@functools.lru_cache(256)
def _tiles(depth: int, height: int) -> list[bytes]:
    """List the tiles of a piece, each without the number of that piece."""
    return [listed_pieces.tile(0, *deep, *down)[8:] for deep in _parts(depth) for down in _parts(height)]


def _parts(extent: int) -> list[tuple[int, int]]:
    side = -(-extent // -(-extent // _SIDE))
    return [(start, min(start + side, extent)) for start in range(0, extent, side)]


@functools.cache
def _function(kernel: VolumeGather, target: Target, is_thin: bool) -> int:
    return jit.load(f"{kernel.text}\nthin {is_thin}", lambda: source(kernel, target, is_thin), target, "tile")[0]


class _Input:
    """Reads cubes of voxels from one input, at each lane's offset. No load passes the voxels that it is for."""

    def __init__(self, simd: Simd, view: View) -> None:
        self._simd, self.view = simd, view
        self._down, self._back = (
            (view[side] > 1).select(view[pitch], 0) for side, pitch in (("height", "pitch"), ("depth", "slice_pitch"))
        )
        self._pitches = [view[name].to("i32").splat(simd.lanes) for name in ("pitch", "slice_pitch")]

    def offsets(self, x: Value, y: Value, z: Value) -> Value:
        return z * self._pitches[1] + y * self._pitches[0] + x * self.view.format.pixel_bytes

    def row(self, plane: Value | int, dy: int, dz: int) -> Value:
        start = self.view.origin + self.view["plane"] * plane
        return start + (self._down if dy else 0) + (self._back if dz else 0)

    def tabulate_rows(self, size: int) -> None:
        """List where each row of a cube starts, in each plane. Given the sums, LLVM would add them up in every load."""
        f, planes = self.view.origin.function, self.view.format.planes
        self._rows, self._starts = list(np.ndindex(size, size)), f.buffer(32 * planes)
        with f.loop(0, planes) as plane:
            for n, (dz, dy) in enumerate(self._rows):
                (self._starts + plane * 32 + 8 * n).store(self.row(plane, dy, dz))

    def rows(self, plane: Value) -> list[Value]:
        return [(self._starts + plane * 32 + 8 * n).load("ptr", volatile=True) for n in range(len(self._rows))]

    def reader(self, plane: Value, table: Value, word: np.dtype[Any], is_thin: bool) -> Callable[[Voxel], Value]:
        """Return a function that reads words of one plane. Those that lie side by side share a load."""
        simd, pixel_bytes, rows = self._simd, self.view.format.pixel_bytes, self.rows(plane)

        @functools.cache
        def load(start: int, size: int) -> list[dict[int, Value]]:
            return gathers.read_rows(simd, [row + start for row in rows], table, size)

        def read(where: Voxel) -> Value:
            span = pixel_bytes * (1 if is_thin else where.size)
            size = min(1 << (span.bit_length() - 1), 16)
            byte = (where.dx * pixel_bytes + where.channel * word.itemsize) % span
            start = min(byte // size * size, span - size)
            index, skipped = divmod(byte - start, 4)
            return _number(simd, load(start, size)[2 * where.dz + where.dy][index].view("i32"), skipped, word)

        return read

    def read_grid(self, reads: Sequence[Expr], scope: Scope) -> None:
        """Define floats that share a corner. In a coarse grid, all lanes read a few neighbours in the same rows."""
        simd, (x, y, z) = self._simd, (scope[arg] for arg in reads[0].args)
        f, lanes = x.function, simd.lanes
        offsets, spare = self.offsets(x, y, z), f.buffer(len(reads) * simd.bytes)
        across = (self.view["width"] > 1).to("i32", unsigned=True)
        places = (offsets - offsets.lane(0)) >> 2
        in_one_row = not graph.find(reads[0].args[1:], "x") and simd.target.x86_intrinsics and lanes > 4
        are_near = (places < lanes - 1).reduce("and") if in_one_row else f.const(0, "i1")
        found = [Variable(f.const(0, "float", lanes)) for _ in reads]
        if in_one_row:
            with f.when(are_near):
                first = offsets.lane(0).to("i64")
                exists = f.vector(range(lanes), "i32") + x.lane(0) < self.view["width"].to("i32")
                row_of = functools.cache(lambda *row: simd.load_some(self.row(*row) + first, exists))
                indices = places, places + across
                for variable, where in zip(found, (read.value for read in reads), strict=True):
                    variable.set(simd.permute(row_of(where.channel, where.dy, where.dz), indices[where.dx]))
        with f.when(~are_near, rarely=in_one_row):
            table = f.buffer(simd.bytes)
            table.store(offsets)
            with f.loop(0, simd.bytes, 4) as at:
                offset = (table + at).load("i32")
                for n, where in enumerate(read.value for read in reads):
                    address = self.row(where.channel, where.dy, where.dz) + (offset + across * (4 * where.dx)).to("i64")
                    (spare + at + n * simd.bytes).store(address.load("float"))
            for n, variable in enumerate(found):
                variable.set((spare + n * simd.bytes).load("float", lanes))
        for read, variable in zip(reads, found, strict=True):
            scope.define(read, variable.get())


def _number(simd: Simd, bits: Value, skipped: int, word: np.dtype[Any]) -> Value:
    """Take a word out of 32 bits, after so many bytes."""
    if word.itemsize == 4:
        return bits.view("float") if word == F32 else bits
    spare = 32 - 8 * word.itemsize
    if word == F16:
        return simd.from_half((bits >> 8 * skipped).to("i16"))
    return (bits << spare - 8 * skipped).binary("ashr" if word.kind == "i" else "lshr", spare)


class _Walk:
    """Emits a tile's one loop. Each turn locates a register of voxels, and makes the one that it located earlier."""

    def __init__(self, tile: Tile, kernel: VolumeGather, is_thin: bool) -> None:
        self._tile, self._kernel, self._is_thin = tile, kernel, is_thin
        tile.hoist(kernel.values)
        self._inputs = [_Input(tile.simd, view) for view in tile.views[:-1]]
        self._cubes: dict[tuple[int, ...], list[Expr]] = {}
        for read in graph.find(kernel.values, "voxel"):
            self._cubes.setdefault((read.value.source, *map(id, read.args)), []).append(read)
        (self._read,) = (reads[0] for reads in self._cubes.values() if reads[0] in kernel.late)
        self._inputs[0].tabulate_rows(self._read.value.size)
        self._carried = _to_carry(kernel)
        # An entry of the ring holds the input's offsets, the carried values and the target's offset.
        self._entry_bytes = (len(self._carried) + 2) * tile.simd.bytes
        self._lag = _RING // tile.simd.lanes - 1

    def emit(self) -> None:
        tile, f, lanes = self._tile, self._tile.function, self._tile.simd.lanes
        width, ring = tile.views[-1]["width"], f.buffer((self._lag + 1) * self._entry_bytes)
        steps = (width + (lanes - 1)) // lanes * (tile.y1 - tile.y0) * (tile.x1 - tile.x0)
        left, x, y, z = (Variable(start) for start in (f.const(0), f.const(0), tile.y0, tile.x0))

        def entry(step: Value) -> Value:
            return ring + (step & self._lag) * self._entry_bytes

        with f.loop(0, steps + self._lag) as step:
            with f.when(step < steps):
                # The last register of a row overlaps the one before.
                self._locate(entry(step), x.get().min(width - lanes).max(0), y.get(), z.get())
                x.set(x.get() + lanes)
                with f.when(x.get() >= (left.get() + _COLUMN).min(width)):
                    y.set(y.get() + 1)
                    with f.when(y.get() >= tile.y1):
                        y.set(tile.y0)
                        z.set(z.get() + 1)
                        with f.when(z.get() >= tile.x1):
                            z.set(tile.x0)
                            left.set(left.get() + _COLUMN)
                    x.set(left.get())
            with f.loop(0, self._kernel.output.planes) as plane:
                with f.when(step < steps):
                    self._prefetch(entry(step), plane)
                with f.when(step >= self._lag):
                    self._make(entry(step - self._lag), plane)

    def _locate(self, entry: Value, x: Value, y: Value, z: Value) -> None:
        tile, scope, size = self._tile, self._tile.scope.inner(), self._tile.simd.bytes
        for leaf, value in ((leaves.X, tile.indices(x)), (leaves.Y, y.to("i32")), (leaves.Z, z.to("i32"))):
            scope.define(leaf, value)
        for (index, *_), reads in self._cubes.items():
            corner = scope.render(reads[0].args, scope.__getitem__)
            if index:
                self._inputs[index].read_grid(reads, scope)
            else:
                entry.store(self._inputs[0].offsets(*corner))
        for n, value in enumerate(scope.render(self._carried, scope.__getitem__), 1):
            (entry + n * size).store(expressions.to_memory(value))
        target = tile.views[-1]
        offset = z * target["slice_pitch"] + y * target["pitch"] + x * target.format.pixel_bytes
        (entry + (self._entry_bytes - size)).store(offset)

    def _target(self, entry: Value, plane: Value) -> Value:
        view = self._tile.views[-1]
        return view.origin + view["plane"] * plane + (entry + (self._entry_bytes - self._tile.simd.bytes)).load("i64")

    def _prefetch(self, entry: Value, plane: Value) -> None:
        """Prefetch every row of every cube. Most are there already, but the few misses would cost far more."""
        f, lanes, rows = self._tile.function, self._tile.simd.lanes, self._inputs[0].rows(plane)
        for lane in range(lanes):
            offset = gathers.offset_at(entry, lane, volatile=True)
            for row in rows:
                f.prefetch(row + offset)
        written, target = lanes * self._kernel.output.pixel_bytes, self._target(entry, plane)
        for line in range(0, written, LINE):
            f.prefetch(target + (min(line + LINE, written) - 1))

    def _make(self, entry: Value, plane: Value) -> None:
        """Compute one plane as if no `unless_nan` met a NaN. If one did, start again, so that no tap is kept."""
        f, simd, word = self._tile.function, self._tile.simd, self._kernel.word
        results, guessed = self._values(entry, plane, graph.find(self._kernel.values, "unless_nan"))
        variables = list(map(Variable, results))
        if guessed:
            has_nan = functools.reduce(Value.__or__, (~value.equals(value) for value in guessed))
            with f.when(has_nan.reduce("or"), rarely=True):
                for variable, value in zip(variables, self._values(entry, plane, [])[0], strict=True):
                    variable.set(value)
        words = [variable.get() for variable in variables]
        if word != F32:
            words = [simd.to_half(each) if word == F16 else each.to(f"i{8 * word.itemsize}") for each in words]
        count = len(words)
        together = join(words + words[:1] * ((1 << (count - 1).bit_length()) - count))
        packed = together.shuffle([n % count * simd.lanes + n // count for n in range(count * simd.lanes)])
        width, target = self._tile.views[-1]["width"], self._target(entry, plane)
        spare = f.buffer(simd.lanes * count * word.itemsize)
        (width < simd.lanes).select(spare, target).store(packed)
        with f.when(width < simd.lanes, rarely=True):
            f.copy(target, spare, width * (count * word.itemsize))

    def _values(self, entry: Value, plane: Value, guesses: Sequence[Expr]) -> tuple[list[Value], list[Value]]:
        """Compute the kernel's values, with the quick values of `guesses`. Return those too."""
        scope, simd = self._tile.scope.inner(), self._tile.simd
        for n, expr in enumerate(self._carried, 1):
            scope.define(expr, expressions.from_memory(expr, entry + n * simd.bytes, simd.lanes))
        read = self._inputs[0].reader(plane, entry, self._kernel.word, self._is_thin)
        guessed = scope.render([guess.args[0] for guess in guesses], lambda leaf: read(leaf.value))
        for guess, value in zip(guesses, guessed, strict=True):
            scope.define(guess, value)
        return scope.render(self._kernel.values, lambda leaf: read(leaf.value)), guessed


def _to_carry(kernel: VolumeGather) -> list[Expr]:
    """Choose the values that wait in the ring: what the voxels are combined with, unless it follows from others."""
    varying = set(graph.dependents(kernel.values, "x", "y", "z", "voxel")) - kernel.late
    needed = {arg for expr in kernel.late if expr.op != "voxel" for arg in expr.args}.union(kernel.values) & varying
    carried: list[Expr] = []
    known: set[Expr] = set()
    for expr in graph.ordered(kernel.values):
        if expr in varying and expr.args and expr.op != "voxel" and known.issuperset(varying.intersection(expr.args)):
            known.add(expr)
        elif expr in needed:
            known.add(expr)
            carried.append(expr)
    return carried
