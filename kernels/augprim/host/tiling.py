"""Cuts a whole batch into tiles of like cost, so that one large image among thumbnails still fills every core."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augprim.compiler.work import Work
from augprim.placement import Ints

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
    pixels = np.clip(total / _TILES_WANTED, _SMALLEST_TILE, _LARGEST_TILE) / grain.pixel_cost
    # Rows are cut only where they have to be: long ones stream better.
    widest = np.maximum(pixels, _LARGEST_TILE / grain.pixel_cost / grain.row_step * (height > 1))
    columns = _even_part(width, widest if grain.widest is None else np.minimum(widest, grain.widest), _COLUMN_STEP)
    rows = _even_part(height, pixels / np.minimum(columns, width), grain.row_step)

    across, down = -(-width // columns), -(-height // rows)
    counts = across * down
    piece = np.repeat(np.arange(len(work)), counts)
    index = np.arange(len(piece)) - (np.cumsum(counts) - counts)[piece]
    # A stage keeps its tables while it goes down a column of tiles.
    column, row = np.divmod(index, down[piece])
    x0, y0 = column * columns[piece], row * rows[piece]
    x1, y1 = np.minimum(x0 + columns[piece], width[piece]), np.minimum(y0 + rows[piece], height[piece])
    return np.stack((piece, x0, x1, y0, y1), axis=1), min(len(piece), max(int(total // _WORTH_A_THREAD), 1))


def _even_part(extent: Ints, about: NDArray[np.floating[Any]], step: int) -> Ints:
    """A multiple of `step` that cuts `extent` into nearly equal parts."""
    parts = np.ceil(extent / np.maximum(about, 1))
    return np.array(np.ceil(extent / parts / step) * step, np.int64)
