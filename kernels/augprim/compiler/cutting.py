"""Cuts pieces into rectangles."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.placement import Ints


def even_part(extent: Ints, about: NDArray[np.floating[Any]] | float, step: int) -> Ints:
    """A multiple of `step` that cuts `extent` into nearly equal parts."""
    parts = np.ceil(extent / np.maximum(about, 1))
    return np.array(np.ceil(extent / parts / step) * step, np.int64)


def rectangles(width: Ints, height: Ints, columns: Ints, rows: Ints) -> Ints:
    """Rows of (piece, x0, x1, y0, y1), piece after piece, each at most `columns` by `rows`."""
    across, down = -(-width // columns), -(-height // rows)
    counts = across * down
    piece = np.repeat(np.arange(len(width)), counts)
    index = np.arange(len(piece)) - (np.cumsum(counts) - counts)[piece]
    # A stage keeps its tables while it goes down a column of tiles.
    column, row = np.divmod(index, down[piece])
    x0, y0 = column * columns[piece], row * rows[piece]
    x1, y1 = np.minimum(x0 + columns[piece], width[piece]), np.minimum(y0 + rows[piece], height[piece])
    return np.stack((piece, x0, x1, y0, y1), axis=1)
