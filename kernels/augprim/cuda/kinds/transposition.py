"""Transposition of any rank: lists the boxes and their offsets for transposition.cuh."""

from __future__ import annotations

import numpy as np

from augprim.compiler.kernel.array_boxes import ShapedWork, by_form, strides_of
from augprim.compiler.kinds.transposition import Transposition
from augprim.cuda.kinds import nd_tables
from augprim.cuda.source.launchable import ENTRY, Launchable

_FIELDS = ("source", "target", "volume", "offsets", "boxes", "corners")
_SIDE = 64
_RESIDENT_BLOCKS = 2
_WAVES = 4


def source(kernel: Transposition) -> str:
    statement = f"transpose<u{8 * kernel.size}, {_SIDE**2 // nd_tables.THREADS}>(arguments);"
    return nd_tables.source(kernel, _FIELDS, _RESIDENT_BLOCKS, {ENTRY: statement})


def tables(kernel: Transposition, work: ShapedWork, processors: int) -> Launchable:
    tables = nd_tables.Tables(work, _FIELDS)
    for form, pieces in by_form(work.pieces).items():
        box, (read, write), natural = form.box(_SIDE), form.strides, range(len(form.order))
        places = box.inside(form.order, strides_of(box.sides, natural))
        corners = np.stack([box.corners(form.order, strides) for strides in (read, write)], axis=1)
        fields = {
            "volume": box.volume(),
            "offsets": tables.array(np.stack([box.inside(natural, read), box.inside(form.order, write), places])),
            "boxes": len(corners),
            "corners": tables.array(corners),
        }
        tables.describe(pieces, fields)
    # Few blocks, since each first loads more bytes of offsets than a box has.
    boxes = tables.pieces["boxes"]
    share = -(-int(boxes.sum()) // (processors * _RESIDENT_BLOCKS * _WAVES))
    tables.pieces["blocks"] = -(-boxes // share)
    return tables.close([ENTRY], 4 * _SIDE**2)
