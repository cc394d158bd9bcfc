"""Launches a tile function on pieces that plain integers describe. For a few, that takes a few microseconds."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from augprim.compiler.kernel import columns
from augprim.compiler.kernel.work import AXIS, PIECE_HEAD, VIEW, Launch
from augprim.host.launch import thread_pool, tiling
from augprim.host.launch.tile_function import RAW_BYTES

Cut: TypeAlias = tuple[bytes, int]  # the tiles, and the number of threads that they are worth

tile = struct.Struct("5q").pack  # the piece, x0, x1, y0 and y1

_REFUSED = "a launch takes addresses or dense arrays, of which the last is the output and lies apart"
_SIDES = f"q{PIECE_HEAD + 16}x2q{VIEW.itemsize - 40}x"
_sides, _sides_in_columns = struct.Struct(_SIDES).pack, columns.packer(_SIDES)
_cost = struct.Struct("d").pack


def dense_launcher(function: int, table: Any, row_step: int = 1) -> Callable[[Sequence[Sequence[Any]]], Launch]:
    """Make what launches a `tile_with_buffer` on floats whose rows follow each other. It takes columns too.

    A piece is given as its sample, the step of its vertical axis, the offset, height and width of its input and of its
    target, and then the width, height and cost that `cut` takes.
    """
    own = f"5q{VIEW.itemsize - 40}x"
    record = columns.packer(f"q{AXIS.itemsize + 8}xd{AXIS.itemsize - 16}x{own}{VIEW.itemsize}x{own}")

    def prepare(pieces: Sequence[Sequence[Any]]) -> Launch:
        records, sides = [], []
        for sample, step, read, rows, length, written, height, width, across, down, cost in pieces:
            source = read, 4 * length, 4 * length * rows, length, rows
            records.append(record(sample, step, *source, written, 4 * width, 4 * width * height, width, height))
            sides.append((sample, across, down, cost))
        return launch(function, records, cut(sides, row_step), table)

    return prepare


def cut(pieces: Sequence[tuple[int, int, int, float]], row_step: int = 1) -> Cut:
    """Cut pieces into tiles. Each is its sample, its width, its height and the cost of a pixel, and may be empty."""
    sides, costs = [], []
    for sample, width, height, cost in pieces:
        if type(sample) is int:
            sides.append(_sides(0, width, height))
            costs.append(_cost(cost))
        else:
            sides.append(_sides_in_columns(sample, width, height))
            costs.append(columns.floats(cost, sample))
    found: Cut = _cutter(row_step)(b"".join(sides), b"".join(costs))[1:3]
    return found


@functools.cache
def _cutter(row_step: int) -> Callable[[bytes, bytes], Any]:
    return functools.partial(tiling.cutter(), tiling.recipe(tiling.TileHints(0, row_step=row_step), [RAW_BYTES]))


def launch(function: int, records: Sequence[bytes], cut: Cut, table: Any = None) -> Launch:
    """With a `table`, which is an array, launch a `tile_with_buffer` whose buffer is that."""
    pieces, (tiles, threads), extra = b"".join(records), cut, () if table is None else (table,)

    def run(bases: tuple[Any, ...], packed_params: bytes, count: int) -> None:
        bases = bases[:-1] + extra + bases[-1:]
        if not thread_pool.shared().run_tiles(function, pieces, tiles, threads, bases, packed_params, count):
            raise TypeError(_REFUSED)

    return run


def launch_with_scratch(passes: Sequence[tuple[int, Cut]], records: Sequence[bytes], size: int) -> Launch:
    """Run some `tile_with_buffer`s in turn, whose buffer is `size` bytes of fresh memory."""
    pieces = b"".join(records)

    def run(bases: tuple[Any, ...], packed_params: bytes, count: int) -> None:
        bases = (*bases[:-1], np.empty(size, np.uint8), bases[-1])
        for function, (tiles, threads) in passes:
            if tiles:
                run_tiles(function, pieces, tiles, threads, bases, packed_params, count)

    return run


def run_tiles(*arguments: Any) -> None:
    if not thread_pool.shared().run_tiles(*arguments):
        raise TypeError(_REFUSED)
