"""Where the window of a `slice` op meets its sample, for any number of axes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from augprim.batches.placement import Ints


class Overlap(NamedTuple):
    """Tables with a row for each sample and a column for each axis."""

    extents: Ints  # of the result
    start: Ints  # of the part that is copied, in the input
    corner: Ints  # of that part, in the result
    copied: Ints  # its extents


def overlap(whole: Ints, anchor: Ints, shape: Ints, enable_padding: Ints) -> Overlap:
    """A window is cut to what exists, unless it is padded. That of an empty sample never is."""
    start, end = (np.clip(edge, 0, whole) for edge in (anchor, anchor + shape))
    extents = np.where((enable_padding > 0) & whole.all(axis=1, keepdims=True), shape, end - start)
    return Overlap(extents, start, np.clip(-anchor, 0, extents - (end - start)), end - start)
