"""The schedule of a kernel's map: a row of output pixels, from loads at their own place and gathers from anywhere."""

from __future__ import annotations

import dataclasses
import functools

import numpy as np

from augprim.batches.formats import F32
from augprim.compiler.expr import graph
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import Work
from augprim.host.launch.tile_function import Tile
from augprim.host.launch.tiling import Grain
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import LINE, Value
from augprim.host.maps import byte_pixel_ops, pixel_ops, streaming_stores, warps
from augprim.host.maps.row_loop import Rows

_STREAMED_ROW_BYTES = 512
_WORTH_A_VARIANT = 1 << 15  # pixels
_WRITE_AHEAD = 2  # rows


def rows_of(tile: Tile) -> Rows:
    if byte_pixel_ops.serves(tile.kernel, tile.simd.target):
        return byte_pixel_ops.ByteRows(tile)
    return pixel_ops.PixelRows(tile) if pixel_ops.serves(tile.kernel) else warps.GatheringRows(tile)


class Outlet:
    """Where a stage puts a row: into the output itself if it can, else into scratch rows that the map then reads."""

    def __init__(self, tile: Tile) -> None:
        self._tile = tile
        self._map = None if tile.kernel.stage_is_output else rows_of(tile)
        self.format = tile.kernel.loaded[0]
        self._plane_bytes = (tile.width * self.format.pixel_bytes).rounded_up(LINE)
        self.scratch_bytes = self._plane_bytes * (0 if self._map is None else self.format.planes)

    def address(self, scratch: Value, y: Value, plane: Value | int) -> Value:
        if self._map is None:
            return self._tile.views[-1].address(self._tile.x0, y, plane)
        return scratch + self._plane_bytes * plane

    def fetch_below(self, address: Value, size: int) -> None:
        """While `size` bytes are put at `address`: a store to a line that is not in the cache holds up all after it."""
        if self._map is None:
            for line in range(0, size, LINE):
                self._tile.function.prefetch(address + self._tile.views[-1]["pitch"] * _WRITE_AHEAD + line)

    def finish(self, scratch: Value, y: Value) -> None:
        if self._map is not None:
            planes = [self.address(scratch, y, plane) for plane in range(self.format.planes)]
            self._map.row(self._map.place(y), planes)


def emit(tile: Tile, streamed: bool) -> None:
    rows = rows_of(tile)
    if streamed:
        rows.stream()
    else:
        with tile.function.loop(tile.y0, tile.y1) as y:
            rows.row(y)


def fitted(kernel: Kernel, work: Work, target: Target) -> Target:
    """`target` with registers so narrow that most rows hold a whole step. Shorter ones go through the stack."""
    if kernel.stage is not None or target.lanes == 4 or not pixel_ops.serves(kernel):
        return target
    widths, areas = work.target["width"], work.target["width"] * work.target["height"]
    block = (byte_pixel_ops if byte_pixel_ops.serves(kernel, target) else pixel_ops).block(kernel, target)
    if 2 * areas[widths < block].sum() <= areas.sum() or areas.sum() < _WORTH_A_VARIANT:
        return target
    halved = dataclasses.replace(target, lanes=target.lanes // 2, permutes_bytes=False, gathers=False)
    return fitted(kernel, work, halved)


def is_streamed(kernel: Kernel, work: Work) -> bool:
    if kernel.stage is not None or not _waits_for_memory(kernel):
        return False  # the arithmetic hides the reading of its lines, and the next op may find them in the cache
    row_bytes, pitches = work.target["width"] * kernel.output.pixel_bytes, work.target["pitch"]
    lines = work.target["height"] * kernel.output.planes
    # Where rows lie apart, each starts and ends with a part of a line, which cannot be streamed.
    long = (pitches == row_bytes) | (row_bytes >= _STREAMED_ROW_BYTES)
    if 2 * (row_bytes * lines)[long].sum() < (row_bytes * lines).sum():
        return False
    # What lies between the rows counts too: it is part of the same result, and another launch writes it.
    return bool((np.maximum(row_bytes, pitches) * lines).sum() >= streaming_stores.LEAST_BYTES)


def grain(kernel: Kernel, work: Work) -> Grain:
    cost = np.full(len(work), pixel_cost(kernel))
    if pixel_ops.serves(kernel):
        kept = pixel_ops.parts(kernel).kept
        return Grain(cost, kept.widest, 32) if kept.values else Grain(cost)
    # What a row of a warp reads must stay in cache until the next one.
    return Grain(cost, warps.RUN, 32) if warps.crosses_rows(kernel) else Grain(cost)


@functools.cache
def pixel_cost(kernel: Kernel) -> float:
    moved = _moved(kernel)
    if byte_pixel_ops.is_bytewise(kernel):
        return moved + min(_arithmetic(kernel), byte_pixel_ops.LOOKUP_COST * kernel.output.channels) / 4
    if pixel_ops.serves(kernel):
        return moved + pixel_ops.parts(kernel).cost / 4
    moved += 4 * len(graph.find(kernel.values, "gather"))
    return moved + _arithmetic(kernel) / 4


def _waits_for_memory(kernel: Kernel) -> bool:
    if not pixel_ops.serves(kernel):
        return warps.crosses_rows(kernel) and kernel.output.dtype == F32
    return pixel_cost(kernel) <= 1.6 * _moved(kernel) or byte_pixel_ops.is_bytewise(kernel)


def _moved(kernel: Kernel) -> int:
    return sum(format_.channels * format_.dtype.itemsize for format_ in (*kernel.inputs, kernel.output))


def _arithmetic(kernel: Kernel) -> int:
    return len(graph.ordered(kernel.values)) - len(graph.uniform(kernel.values))
