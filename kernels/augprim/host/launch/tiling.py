"""Cuts a whole batch into tiles of like cost, so that one large image among thumbnails still fills every core."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augprim.batches.placement import Ints
from augprim.compiler.kernel.rectangles import even_part, rectangles
from augprim.compiler.kernel.work import Work

# Costs are in the time that it takes to move a byte, about 1/20 ns.
_TILES_WANTED = 128
_SMALLEST_TILE = 60_000
_LARGEST_TILE = 1_000_000
_WORTH_A_THREAD = 250_000
_COLUMN_STEP = 64  # so that tiles side by side share no cache line


class Grain(NamedTuple):
    """What a schedule asks of its tiles."""

    pixel_cost: NDArray[np.floating[Any]]  # for each piece
    widest: Ints | int | None = None
    row_step: int = 1


def cut(work: Work, grain: Grain) -> tuple[Ints, int]:
    """The tiles, as rows of (piece, x0, x1, y0, y1), and the number of threads that they are worth."""
    width, height = work.target["width"], work.target["height"]
    total = float((grain.pixel_cost * width * height).sum())
    pixels = min(max(total / _TILES_WANTED, _SMALLEST_TILE), _LARGEST_TILE) / grain.pixel_cost
    # Rows are cut only where they have to be: long ones stream better.
    widest = np.maximum(pixels, _LARGEST_TILE / grain.pixel_cost / grain.row_step * (height > 1))
    columns = even_part(width, widest if grain.widest is None else np.minimum(widest, grain.widest), _COLUMN_STEP)
    rows = even_part(height, pixels / np.minimum(columns, width), grain.row_step)
    tiles = rectangles(width, height, columns, rows)
    return tiles, threads_for(len(tiles), total)


def threads_for(tiles: int, cost: float) -> int:
    return min(tiles, max(int(cost // _WORTH_A_THREAD), 1))
