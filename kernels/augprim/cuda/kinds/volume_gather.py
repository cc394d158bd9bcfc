"""Volumes that gather from anywhere: writes the loops around the expressions, and lays the boxes out."""

from __future__ import annotations

import functools
import struct

import numpy as np

from augprim.batches.formats import F16, F32
from augprim.batches.size_limits import LimitError
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.primitives import FLOAT
from augprim.compiler.kernel.work import VIEW, Work
from augprim.compiler.kinds.volume_gather import VolumeGather
from augprim.cuda.source import text
from augprim.cuda.source.expressions import Scope
from augprim.cuda.source.launchable import ENTRY, Grid, Launchable, fields, groups_of

_BOX = {"width": 16, "height": 8, "depth": 8}
_THREADS = 256
_RESIDENT_BLOCKS = 3
_PLANES_AT_ONCE = 4  # their loads are all in flight together
_INLINE_PARAMS = 512
_MOST_BLOCKS = 2**31 - 1
_VIEW = np.dtype([*fields("i8", "offset pitch slice_pitch plane"), *fields("i4", "width height depth left top front")])


class _Scope(Scope):
    def __init__(self, kernel: VolumeGather) -> None:
        super().__init__(kernel.inputs, kernel.inputs)
        self._kernel = kernel

    def _computed(self, expr: Expr) -> str:
        where = expr.value
        match expr.op:
            case "x" | "y" | "z":
                return f"walk.{expr.op}"
            case "sample":
                return "piece.sample"
            case "field":
                return f"piece.views[{'TARGET' if where.view == leaves.TARGET else where.view}].{where.name}"
            case "parameter":
                return f"__int_as_float(parameter({where}))" if expr.type == FLOAT else f"parameter({where})"
            case "voxel":
                word = F32 if where.source else self._kernel.word
                place = (where.channel, 0) if where.source else ("plane", where.channel)
                arguments = ", ".join(map(str, (*place, *map(self.name, expr.args), where.dx, where.dy, where.dz)))
                read = f"input{where.source}.at<{_type(word)}>({arguments})"
                return f"from_half({read})" if word == F16 else read
        return super()._computed(expr)


def _type(word: np.dtype[np.generic]) -> str:
    return "float" if word == F32 else f"{'i' if word.kind == 'i' else 'u'}{8 * word.itemsize}"


def source(kernel: VolumeGather) -> str:
    scope, word, output = _Scope(kernel), kernel.word, kernel.output
    once = scope.compute(graph.uniform(kernel.values))
    each_voxel = scope.compute(expr for expr in graph.ordered(kernel.values) if expr not in kernel.late)
    each_plane = scope.compute(kernel.values)
    for n, name in enumerate(map(scope.name, kernel.values)):
        value = f"to_half({name})" if word == F16 else f"({_type(word)}){name}"
        each_plane.append(f"store(row + plane * target.plane + {n * word.itemsize}, {value});")
    each_voxel += [
        "const u64 row = column + walk.z * target.slice_pitch;",
        f"#pragma unroll {min(output.planes, _PLANES_AT_ONCE)}",
        *text.braced(f"for (int plane = 0; plane < {output.planes}; ++plane) {{", each_plane, "}"),
    ]
    parameter = [
        "const int at = slot * arguments.sample_count + (arguments.sample_count > 1 ? piece.sample : 0);",
        "return arguments.spilled ? __ldg(arguments.spilled + at) : arguments.packed_params[at];",
    ]
    body = [
        "const Piece piece = clip_of_block(arguments.pieces, arguments.piece_count);",
        *text.lambda_("parameter", "int slot", parameter),
        *(
            f"const Input<{format_.pixel_bytes}> input{n}(arguments.bases[{n}], piece.views[{n}]);"
            for n, format_ in enumerate(kernel.inputs)
        ),
        "const View target = piece.views[TARGET];",
        "const Mode mode{};",
        "Walk walk(piece);",
        "const u64 origin = arguments.bases[TARGET] + target.offset;",
        f"const u64 column = origin + walk.y * target.pitch + (u64)walk.x * {output.pixel_bytes};",
        *once,
        "#pragma unroll 1",
        *text.braced("for (; walk.z < walk.end; walk.z += 2) {", each_voxel, "}"),
    ]
    box = {f"BOX_{name.upper()}": side for name, side in _BOX.items()}
    return text.unit(
        text.constants(THREADS=_THREADS, INPUTS=len(kernel.inputs), INLINE_PARAMS=_INLINE_PARAMS, **box),
        text.headers("intrinsics", kernel.schedule),
        text.entry_point(ENTRY, f"THREADS, {_RESIDENT_BLOCKS}", body),
    )


def tables(kernel: VolumeGather, work: Work, processors: int) -> Launchable:
    head = [("end_block", "i8"), *fields("u4", "first_block across down sample")]
    pieces = np.zeros(len(work), [*head, ("views", _VIEW, (len(work.views),))])
    across, down, back = (groups_of(side, work.target[name]) for name, side in _BOX.items())
    ends = np.cumsum(blocks := across * down * back)
    if ends[-1] > _MOST_BLOCKS:
        raise LimitError(f"the batch would take {ends[-1]:,} blocks, and a GPU launches at most {_MOST_BLOCKS:,}")
    pieces["first_block"], pieces["end_block"], pieces["sample"] = ends - blocks, ends, work.sample
    pieces["across"], pieces["down"] = across, down
    for record, view in zip(pieces["views"].T, work.views, strict=True):
        for name in VIEW.names or ():
            record[name] = view[name]
    pack, count = struct.Struct(f"<{2 + len(work.views)}Q2i{4 * _INLINE_PARAMS}s").pack, len(work)

    def arguments(address: int, bases: tuple[int, ...], packed_params: bytes, samples: int, spilled: int) -> bytes:
        return pack(address, spilled, *bases, count, samples, packed_params)

    return Launchable(pieces.tobytes(), {ENTRY: Grid(int(ends[-1]), _THREADS, 0)}, arguments, _inline_samples(kernel))


@functools.cache
def _inline_samples(kernel: VolumeGather) -> int:
    return _INLINE_PARAMS // max(graph.parameter_slots(kernel.values), 1)
