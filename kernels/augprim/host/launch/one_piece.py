"""Launches a tile function on a single piece that plain integers describe, in a few microseconds."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from augprim.compiler.kernel.work import AXIS, PIECE_HEAD, VIEW
from augprim.host.launch import thread_pool, tiling

Cut: TypeAlias = tuple[bytes, int]  # the tiles, and the number of threads that they are worth

HEAD = bytes(PIECE_HEAD)
NO_VIEW = bytes(VIEW.itemsize)  # of an input of which the code reads only the address
NO_AXIS = bytes(AXIS.itemsize)

# A piece is `HEAD` or a `head`, and then a `view` of each input and of the target. These take the leading fields.
head = struct.Struct(f"8x{AXIS.itemsize}s{AXIS.itemsize}s").pack
head_of = struct.Struct(f"q{PIECE_HEAD - 8}x").pack  # of a sample other than the first
axis = struct.Struct(f"4dq{AXIS.itemsize - 40}x").pack
view = struct.Struct(f"5q{VIEW.itemsize - 40}x").pack
box = struct.Struct(f"{VIEW.itemsize // 8}q").pack
_tile = struct.Struct("8x4q").pack


def dense(width: int, height: int, item_bytes: int = 4) -> bytes:
    return view(0, width * item_bytes, width * height * item_bytes, width, height)


def cut(width: int, height: int, pixel_cost: float, row_step: int = 1) -> Cut:
    """Do as `tiling.cut`."""
    piece, cost = HEAD + view(0, 0, 0, width, height), struct.pack("d", pixel_cost)
    found: Cut = tiling.cutter()(tiling.recipe_of_targets(None, row_step), piece, cost)[1:3]
    return found


def cut_all(pieces: Sequence[tuple[int, int, float]]) -> Cut:
    """Cut several pieces together, each given as its width, its height and the cost of a pixel."""
    records = b"".join([HEAD + view(0, 0, 0, width, height) for width, height, _ in pieces])
    costs = struct.pack(f"{len(pieces)}d", *[cost for _, _, cost in pieces])
    found: Cut = tiling.cutter()(tiling.recipe_of_targets(None, 1), records, costs)[1:3]
    return found


def tiles(rectangles: Iterable[tuple[int, int, int, int]]) -> bytes:
    """Make the table of some (x0, x1, y0, y1)."""
    return b"".join([_tile(*each) for each in rectangles])


def run(function: int, piece: bytes, cut: Cut, packed_params: bytes, *arrays: Any) -> None:
    if not thread_pool.shared().run_tiles(function, piece, *cut, arrays, packed_params, 1):
        raise TypeError("a launch takes dense arrays, of which the last is the output and lies apart")
