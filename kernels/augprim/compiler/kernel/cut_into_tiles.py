"""Cuts pieces into rectangular tiles."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.batches.placement import Ints


def even_part(extent: Ints, about: NDArray[np.floating[Any]] | float, step: int) -> Ints:
    """Find a multiple of `step`, near `about`, that cuts `extent` into nearly equal parts."""
    parts = np.ceil(extent / np.maximum(about, 1))
    return np.array(np.ceil(extent / parts / step) * step, np.int64)


def rectangles(width: Ints, height: Ints, columns: Ints, rows: Ints) -> Ints:
    """List the tiles as rows of (piece, x0, x1, y0, y1), piece after piece, each at most `columns` by `rows`."""
    across, down = -(-width // columns), -(-height // rows)
    counts = across * down
    of_piece = np.array((np.arange(len(width)), counts.cumsum() - counts, down, width, height, columns, rows))
    piece, first, down, width, height, columns, rows = of_piece.repeat(counts, axis=1)
    # A stage keeps its tables while it goes down a column of tiles.
    column, row = np.divmod(np.arange(len(piece)) - first, down)
    x0, y0 = column * columns, row * rows
    return np.array((piece, x0, np.minimum(x0 + columns, width), y0, np.minimum(y0 + rows, height))).T.copy()
