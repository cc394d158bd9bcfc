"""Maps on each channel's own scale: writes the expression for channel_scaling.cuh, and cuts the pieces into parts."""

from __future__ import annotations

import numpy as np

from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import ShapedWork
from augprim.compiler.kinds.channel_scaling import ChannelScaling
from augprim.cuda.kinds import nd_tables, volume_boxes
from augprim.cuda.source import text
from augprim.cuda.source.expressions import Scope
from augprim.cuda.source.launchable import ENTRY, Launchable, groups_of, rounded_up

_FIELDS = ("sample", "share", "scratch")
_PASSES = {"fold": "fold_part(arguments);", "settle": "settle_scale(arguments);"}
_IN_FLIGHT = 8  # loads of a thread
_ROUNDS = 8  # of those, for a block; fixed, so that a sample's result does not depend on its batch or the GPU
_PARTIAL = 24  # bytes


def source(kernel: ChannelScaling) -> str:
    scope = Scope((), ())
    body = [*scope.compute([kernel.value]), f"return {scope.name(kernel.value)};"]
    mapping = text.braced("map_part(arguments, [](const Part& tile, const float* point) {", body, "});")
    constants = {"BY_RANGE": kernel.scale == "range", "IN_FLIGHT": _IN_FLIGHT}
    return volume_boxes.source(kernel, kernel.interleave, _FIELDS, constants, _PASSES | {ENTRY: "\n    ".join(mapping)})


def tables(kernel: ChannelScaling, work: ShapedWork, processors: int) -> Launchable:
    tables, group = nd_tables.Tables(work, (*volume_boxes.FIELDS, *_FIELDS)), volume_boxes.group_of(kernel.interleave)
    boxes = columns.table([(sample, *volume_boxes.fields_of(form).values()) for sample, _, form in work.given])
    for name, values in zip(volume_boxes.FIELDS[2:], boxes.T[1:], strict=True):
        tables.pieces[name] = values
    sets, share = kernel.interleave // group, nd_tables.THREADS // group * group * _IN_FLIGHT * _ROUNDS
    parts = groups_of(share, work.target["width"] // sets)
    sizes = rounded_up((parts + 1) * kernel.interleave * _PARTIAL, 128)
    fields = {"sample": work.sample, "share": share, "blocks": parts * sets, "scratch": np.cumsum(sizes) - sizes}
    for name, values in fields.items():
        tables.pieces[name] = values
    return tables.close([*_PASSES, ENTRY], _PARTIAL * nd_tables.THREADS, int(sizes.sum()))
