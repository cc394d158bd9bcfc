"""Chooses how a kernel's map is computed: its row loop, register width, tile shape and kind of store."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable

from augprim.batches.formats import F32
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import is_const
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.window_filters import Stencil
from augprim.compiler.passes import map_patterns
from augprim.host.launch import thread_pool
from augprim.host.launch.tile_function import Tile
from augprim.host.launch.tiling import Forms, TileHints
from augprim.host.llvm import load_store
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import LINE, Value
from augprim.host.maps import byte_pixel_ops, pixel_ops, warps
from augprim.host.maps.row_loop import RowLoop

_WRITE_AHEAD = 2  # rows
_LONG_COPY = 16 << 10  # bytes of a row


def choose_row_loop(tile: Tile) -> RowLoop:
    """Return the fastest row loop that can compute the map."""
    if byte_pixel_ops.supports(tile.kernel, tile.simd.target):
        return byte_pixel_ops.ByteLoop(tile)
    return pixel_ops.PixelLoop(tile) if pixel_ops.supports(tile.kernel) else warps.WarpLoop(tile)


class StageOutput:
    """Says where a stage writes a row: into the output if it can, else into scratch rows that the map then reads."""

    def __init__(self, tile: Tile) -> None:
        self._tile = tile
        self._map = None if tile.kernel.stage_is_output else choose_row_loop(tile)
        self.format = tile.kernel.loaded[0]
        self._plane_bytes = (tile.width * self.format.pixel_bytes).rounded_up(LINE)
        self._is_direct = self._map is None and not tile.streamed
        self.scratch_bytes = self._plane_bytes * (0 if self._is_direct else self.format.planes)

    def address(self, scratch: Value, y: Value, plane: Value | int) -> Value:
        if self._is_direct:
            return self._tile.views[-1].address(self._tile.x0, y, plane)
        return scratch + self._plane_bytes * plane

    def prefetch_below(self, address: Value, size: int) -> None:
        """Prefetch the output below these `size` bytes, since a store that misses the cache holds up all after it."""
        if self._is_direct:
            for line in range(0, size, LINE):
                self._tile.function.prefetch(address + self._tile.views[-1]["pitch"] * _WRITE_AHEAD + line)

    def write_floats(self, rows: list[Value], target: Value, count: Value, combine: Callable[..., Value]) -> None:
        """Store `count` values at `target`, each the result of `combine` on the floats at its index in `rows`."""
        simd, dtype = self._tile.simd, self.format.dtype
        sources, targets = [(row, 4) for row in rows], [(target, dtype.itemsize)]
        with self._tile.row_steps(count, 4 * simd.lanes, sources, targets) as (_, reads, (write,)):
            self.prefetch_below(write, simd.bytes * dtype.itemsize)
            loaded = [[(read + n * simd.bytes).load("float", simd.lanes) for read in reads] for n in range(4)]
            results = [load_store.storable(simd, combine(values), dtype) for values in loaded]
            load_store.store_values(simd, write, dtype, results)

    def finish(self, scratch: Value, y: Value) -> None:
        """Run the map, if there is one, on a finished row of the stage, or stream the row out. Rows come in order."""
        if self._map is not None:
            planes = [self.address(scratch, y, plane) for plane in range(self.format.planes)]
            self._map.row(self._map.output_row(y), planes)
        elif self._tile.streamed:
            tile = self._tile
            with tile.function.loop(0, self.format.planes) as plane:
                target, size = tile.views[-1].address(tile.x0, y, plane), tile.width * self.format.pixel_bytes
                load_store.copy_streaming(target, self.address(scratch, y, plane), size)
            with tile.function.when(y.equals(tile.y1 - 1)):
                load_store.finish_streaming(tile.function)


def emit(tile: Tile) -> None:
    _leave_copies_to_memcpy(tile)
    rows = choose_row_loop(tile)
    if tile.streamed:
        rows.stream()
    else:
        with tile.function.loop(tile.y0, tile.y1) as y:
            rows.row(y)


def _leave_copies_to_memcpy(tile: Tile) -> None:
    """Finish the tile here if its parameters make it a copy of long rows, and the cache can hold both sides.

    The CPU's own copy writes whole lines into the cache without reading them first, which no vector store can.
    """
    f, is_copy = tile.function, map_patterns.when_copied(tile.kernel)
    if is_const(is_copy, False):
        return
    tile.hoist([is_copy])
    source, target = tile.views[0], tile.views[-1]
    size = tile.width * target.format.pixel_bytes
    taken = tile.scope[is_copy].lane(0) & (size >= _LONG_COPY)
    if tile.streamed:  # tiles are of like size, so this one tells that of the result
        result_bytes = size * (tile.y1 - tile.y0) * target.format.planes * thread_pool.tile_count(f)
        taken &= result_bytes <= load_store.LEAST_STREAMED_BYTES * 4 // 3  # half of the cache
    with f.when(taken):
        with f.loop(tile.y0, tile.y1) as y, f.loop(0, target.format.planes) as plane:
            f.copy(target.address(tile.x0, y, plane), source.address(tile.x0, y, plane), size)
        f.leave(0)


def narrowed(target: Target, halvings: int) -> Target:
    if not halvings:
        return target
    return dataclasses.replace(target, lanes=target.lanes >> halvings, permutes_bytes=False, gathers=False)


def forms(kernel: Kernel, target: Target, least_streamed: int) -> Forms:
    """Say when to write past the cache, and when to narrow the registers: short rows go through the stack."""
    if kernel.stage is not None:
        # Of the stages, only these wait for their stores more than for anything else.
        waits = isinstance(kernel.stage, Resample) or is_wide_float_stencil(kernel)
        gains = waits and kernel.stage_is_output and kernel.output.dtype == F32
        return Forms(least_streamed if gains else math.inf)
    targets = [narrowed(target, n) for n in range(2) if target.lanes >> n > 4 and pixel_ops.supports(kernel)]
    steps = [
        (byte_pixel_ops if byte_pixel_ops.supports(kernel, t) else pixel_ops).step_pixels(kernel, t) for t in targets
    ]
    # Arithmetic hides the reading of the output's lines, and the next op may find them in the cache.
    return Forms(least_streamed if _is_memory_bound(kernel) else math.inf, *steps)


def is_wide_float_stencil(kernel: Kernel) -> bool:
    """Tell whether the stage filters F32 as it is stored, and keeps several results of each column."""
    stage = kernel.stage
    is_wide = isinstance(stage, Stencil) and len(stage.columns) > 1 and stage.before is None
    return is_wide and kernel.inputs[0].dtype == F32


def tile_hints(kernel: Kernel) -> TileHints:
    cost = pixel_cost(kernel)
    if pixel_ops.supports(kernel):
        cached = pixel_ops.split_map(kernel).cached
        return TileHints(cost, cached.widest, 32) if cached.values else TileHints(cost)
    # What a row of a warp reads must stay in cache until the next one.
    return TileHints(cost, warps.RUN, 32) if warps.crosses_rows(kernel) else TileHints(cost)


@functools.cache
def pixel_cost(kernel: Kernel) -> float:
    """Estimate the time for one pixel, in the unit of `tiling`."""
    moved = _bytes_moved(kernel)
    if byte_pixel_ops.is_bytewise(kernel):
        return moved + min(_node_count(kernel), byte_pixel_ops.LOOKUP_COST * kernel.output.channels) / 4
    if pixel_ops.supports(kernel):
        return moved + pixel_ops.split_map(kernel).cost / 4
    moved += 4 * len(graph.find(kernel.values, "gather"))
    return moved + _node_count(kernel) / 4


@functools.cache
def _is_memory_bound(kernel: Kernel) -> bool:
    if not pixel_ops.supports(kernel):
        return warps.crosses_rows(kernel) and kernel.output.dtype == F32
    return pixel_cost(kernel) <= 1.6 * _bytes_moved(kernel) or byte_pixel_ops.is_bytewise(kernel)


def _bytes_moved(kernel: Kernel) -> int:
    return sum(format_.channels * format_.dtype.itemsize for format_ in (*kernel.inputs, kernel.output))


def _node_count(kernel: Kernel) -> int:
    return len(graph.ordered(kernel.values)) - len(graph.uniform(kernel.values))
