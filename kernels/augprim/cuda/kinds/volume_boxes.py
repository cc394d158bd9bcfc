"""What the kernels on boxes of volumes share: their translation unit, and the fields of a piece."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from augprim.batches.formats import F16, F32, depth_name
from augprim.compiler.kernel.volume_boxes import VolumeBox
from augprim.compiler.kernel.work import Kind
from augprim.cuda.kinds import nd_tables
from augprim.cuda.source import text

FIELDS = ("source", "target", "depth", "height", "width", "row", "plane")
_LARGEST_GROUP = 4
_RESIDENT_BLOCKS = 3  # with 4, the filter spills from its registers


def group_of(interleave: int) -> int:
    """Count the channels that a block takes side by side."""
    return interleave if interleave <= _LARGEST_GROUP else 1


def fields_of(form: VolumeBox) -> dict[str, int]:
    return dict(zip(FIELDS[2:], (*form.extents[:3], form.row, form.plane), strict=True))


def source(
    kernel: Kind, interleave: int, fields: Sequence[str], constants: Mapping[str, int], entries: Mapping[str, str]
) -> str:
    types = [
        {F16: "Half", F32: "float"}.get(f.dtype, depth_name(f.dtype).lower()) for f in (*kernel.inputs, kernel.output)
    ]
    prelude = [
        *text.constants(INTERLEAVE=interleave, GROUP=group_of(interleave), **constants),
        *(f"using {name} = {type_};" for name, type_ in zip(("Input", "Output"), types, strict=True)),
        *text.headers("volume_boxes"),
    ]
    return nd_tables.source(kernel, (*FIELDS, *fields), _RESIDENT_BLOCKS, entries, prelude)
