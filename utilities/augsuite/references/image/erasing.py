"""Ops that paint over boxes. A box is (left, top, right, bottom), ends included, in the whole picture."""

from collections.abc import Sequence

import numpy as np

from augsuite.references import Array
from augsuite.references.strips import pointwise


@pointwise
def erase(src: Array, *, anchor_box_info: Array, colors: Array, origin: Sequence[int]) -> Array:
    result = src.copy()
    for box, color in zip(anchor_box_info, colors, strict=True):
        result[_window(box, origin)] = color
    return result


@pointwise
def black_out(src: Array, *, anchor_box_info: Array, origin: Sequence[int]) -> Array:
    return erase(src, anchor_box_info=anchor_box_info, colors=np.zeros(len(anchor_box_info)), origin=origin)


@pointwise
def random_erase(
    src: Array, *, anchor_box_info: Sequence[int], noise_buffer: Array, origin: Sequence[int], place: int
) -> Array:
    """The noise tiles the whole picture, and starts one row further down for each sample of the batch."""
    window = _window(anchor_box_info, origin)
    rows, columns = (np.arange(src.shape[axis])[window[axis]] + origin[axis] for axis in (0, 1))
    result = src.copy()
    result[window] = noise_buffer[np.ix_((rows + place) % 255, columns % 255)]
    return result


def _window(box: Sequence[int], origin: Sequence[int]) -> tuple[slice, slice]:
    def span(first: int, last: int, start: int) -> slice:
        return slice(max(first - start, 0), max(last + 1 - start, 0))

    left, top, right, bottom = box
    return span(top, bottom, origin[0]), span(left, right, origin[1])
