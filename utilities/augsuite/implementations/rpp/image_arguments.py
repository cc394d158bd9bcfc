"""How tensors, regions, boxes and tables are handed to RPP's image functions."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from augprim.batches.formats import LAYOUTS
from augsuite.cases.parameters import roi_slices
from augsuite.implementations.contract import is_packed
from augsuite.implementations.peers import tame_tables
from augsuite.implementations.rpp.library import Layout, Tensor, describe
from augsuite.implementations.rpp.table import Argument, Layouts, Part, Sample, integers
from augsuite.references import Array


class _Shift(ctypes.Structure):
    _fields_ = (("xy", ctypes.c_uint32 * 2),)


def _nchw(array: Array, layout: str | None) -> Array:
    return np.moveaxis(array, -1, 1) if is_packed(layout) else array


def tensor_layout(layout: str | None) -> Layout:
    return Layout.NHWC if is_packed(layout) else Layout.NCHW


def _described(array: Array, layout: str | None) -> object:
    return describe(_nchw(array, layout), tensor_layout(layout))


def _sides(tensor: Tensor, layout: str | None) -> Array:
    """Each sample's width and height."""
    return integers([sample.shape[1::-1] if is_packed(layout) else sample.shape[:0:-1] for sample in tensor.samples])


def _channels(part: Part) -> int:
    return LAYOUTS[str(part.layouts[0])].channels


def source_tensors(part: Part) -> tuple[object, ...]:
    return *(source.array for source in part.sources), _described(part.source.array, part.layouts[0])


def target_tensor(part: Part) -> tuple[object, ...]:
    return part.target.array, _described(part.target.array, part.layouts[1])


def rois(part: Part) -> Array:
    sides = _sides(part.source, part.layouts[0])
    return integers([roi or (0, 0, *own) for roi, own in zip(part.rois, sides, strict=True)])


def target_sides(part: Part) -> Array:
    return _sides(part.target, part.layouts[1])


def per_channel(name: str) -> Argument:
    return lambda part: np.array([np.broadcast_to(own, _channels(part)) for own in part.values(name)], np.float32)


def crop_rois(part: Part) -> Array:
    """RPP counts these from the picture's corner, and the patch from the region's."""
    return integers(part.values("crop_roi") + rois(part) * (1, 1, 0, 0))


def erased_boxes(part: Part) -> tuple[Array, ...]:
    """One sample's after another's, cut to the picture as RPP requires."""
    boxes, colors = [], []
    for params, sides in zip(part.params, _sides(part.source, part.layouts[0]), strict=True):
        starts, ends = np.hsplit(np.reshape(params["anchor_box_info"], (-1, 4)), 2)
        starts, ends = np.maximum(starts, 0), np.minimum(ends, sides - 1)
        inside = (starts <= ends).all(axis=1)
        boxes.append(np.hstack([starts, ends])[inside])
        colors.append(params["colors"][inside])
    counts = integers([len(own) for own in boxes])
    room = (0, len(boxes) * int(counts.max()) - int(counts.sum())), (0, 0)  # it reads as if all had as many
    return integers(np.pad(np.vstack(boxes), room)), np.pad(np.vstack(colors), room), counts


def grid_shift(part: Part) -> _Shift:
    """It is unsigned, and the grid repeats with each tile."""
    params = part.params[0]
    return _Shift(tuple(pixels % params["tile_width"] for pixels in params["translate_vector"]))


def position_tables(part: Part, *pair: Sequence[Array]) -> tuple[object, ...]:
    """Those of the rows and of the columns, with room for every pixel. Without `pair` RPP is to fill them."""
    blanks = [np.zeros(sides[::-1], np.float32) for sides in _sides(part.source, part.layouts[0])]
    rows, columns = (Tensor(tables, -1, room_for=blanks).array for tables in pair or (blanks, blanks))
    return rows, columns, _described(rows[..., None], "PKD3")


def given_tables(part: Part) -> tuple[object, ...]:
    return position_tables(part, part.values("row_remap_table"), part.values("col_remap_table"))


def _window(picture: Array, layout: str | None, rows: slice, columns: slice) -> Array:
    return picture[rows, columns] if is_packed(layout) else picture[:, rows, columns]


def region(sample: Sample, layouts: Layouts) -> list[Sample]:
    """For a function that takes no ROI."""
    box = roi_slices(sample.roi) or (slice(None),) * 2
    return [Sample([_window(source, layouts[0], *box) for source in sample.sources], sample.target, sample.params)]


def tiles(sample: Sample, layouts: Layouts) -> Iterator[Sample]:
    """remap's result has the size of its input, so tables of another size are done in tiles of that one."""
    params, source = sample.params, sample.sources[0]
    height, width = sample.roi[:1:-1] if sample.roi else _nchw(source[None], layouts[0]).shape[2:]
    x, y = tame_tables(params["col_remap_table"], params["row_remap_table"], (height, width), params["interpolation"])
    for top, left in itertools.product(range(0, x.shape[0], height), range(0, x.shape[1], width)):
        tile = slice(top, top + height), slice(left, left + width)
        tables = {"row_remap_table": y[tile], "col_remap_table": x[tile]}
        yield Sample(sample.sources, _window(sample.target, layouts[1], *tile), {**params, **tables}, sample.roi)


def intermediate(part: Part) -> Array:
    return Tensor([np.zeros(slot.shape, np.float32) for slot in part.source.array]).array
