"""Filters along the three axes of a volume: lists the weights and the borders' indices for separable.cuh."""

from __future__ import annotations

import numpy as np

from augprim.compiler.kernel.array_boxes import ShapedWork, by_form
from augprim.compiler.kinds.separable import Separable
from augprim.cuda.kinds import nd_tables, volume_boxes
from augprim.cuda.source.launchable import ENTRY, Launchable, groups_of, rounded_up

_FIELDS = ("scratch", *(f"{axis}_{name}" for axis in "zyx" for name in ("weights", "indices", "count")))
_FIRST = "along_z"
_RUN = 8
# A tile with the widest margins just fills the 48 KiB of shared memory that every GPU gives a block.
_COLUMNS, _ROWS = 128, 32
_PART = _COLUMNS * _ROWS // _RUN  # values of a plane, so that both passes need about as many blocks


def source(kernel: Separable) -> str:
    constants = {"RUN": _RUN, "COLUMNS": _COLUMNS, "ROWS": _ROWS, "PART": _PART}
    entries = {_FIRST: "sum_planes(arguments);", ENTRY: "sum_rows_and_columns(arguments);"}
    return volume_boxes.source(kernel, kernel.interleave, _FIELDS, constants, entries)


def tables(kernel: Separable, work: ShapedWork, processors: int) -> Launchable:
    tables, group = nd_tables.Tables(work, (*volume_boxes.FIELDS, *_FIELDS)), volume_boxes.group_of(kernel.interleave)
    for form, pieces in by_form(work.pieces).items():
        depth, height, width, channels = form.extents
        first = groups_of(_PART, height * width * group) * groups_of(_RUN, depth)
        second = groups_of(_COLUMNS, width * group) * groups_of(_ROWS, height) * depth
        fields = volume_boxes.fields_of(form) | {"blocks": max(first, second) * (channels // group)}
        for axis, name in enumerate("zyx"):
            fields[f"{name}_weights"] = tables.array(np.array(form.weights[axis], np.float32).view(np.uint32))
            fields[f"{name}_indices"] = tables.array(form.indices(axis))
            fields[f"{name}_count"] = len(form.weights[axis])
        tables.describe(pieces, fields)
    sizes = rounded_up(4 * work.target["width"], 128)
    tables.pieces["scratch"] = np.cumsum(sizes) - sizes
    margins = 2 * group * max(form.radii[2] for form in work.forms)
    return tables.close([_FIRST, ENTRY], 4 * _ROWS * (_COLUMNS + margins), int(sizes.sum()))
