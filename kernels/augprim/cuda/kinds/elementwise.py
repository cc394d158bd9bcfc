"""Elementwise maps over arrays with any strides: writes the code around elementwise.cuh, and fills in its structs."""

from __future__ import annotations

import functools
import struct
import sys

import numpy as np

from augprim.batches.formats import depth_name
from augprim.compiler.expr import graph
from augprim.compiler.kernel.work import Work
from augprim.compiler.kinds.elementwise import PARTIALS, Elementwise, boxes_of
from augprim.cuda.source import text
from augprim.cuda.source.expressions import Scope
from augprim.cuda.source.launchable import ENTRY, Grid, Launchable, groups_of

_THREADS = 256
_ROUNDS = 4  # runs for each thread
_INLINE_SAMPLES = 128
_TYPES = {name: name.lower() for name in ("U8", "I8", "U16", "I16", "U32")} | {
    "I32": "int",
    "F16": "Half",
    "F32": "float",
}


def source(kernel: Elementwise) -> str:
    outer = Scope((), ())
    body = ["Tile tile(arguments);", *outer.compute(graph.uniform([kernel.value]))]
    scope = outer.inner()
    each = [*scope.compute([kernel.value]), f"result.set(k, {scope.name(kernel.value)});"]
    inputs = list(enumerate(_TYPES[depth_name(format_.dtype)] for format_ in kernel.inputs))

    def listed(pattern: str) -> list[str]:
        return [pattern.format(n=index, T=type_) for index, type_ in inputs]

    mapped = ["Run<Output> result;", *text.unrolled("k", "RUN", each), "return result;"]
    body += text.lambda_("mapped", ", ".join(listed("Run<{T}> elements{n}")), mapped)
    put = f"mapped({', '.join(listed('runs{n}[round]'))}).put_aligned(tile.plain_address<VIEWS - 1, Output>(round));"
    plain = [
        *listed("Run<{T}> runs{n}[ROUNDS];"),
        *text.unrolled("round", "ROUNDS", listed("runs{n}[round].fetch_aligned(tile.plain_address<{n}, {T}>(round));")),
        *text.unrolled("round", "ROUNDS", [put]),
        "return;",
    ]
    is_plain = " && ".join([*listed("tile.is_plain<{n}, {T}>()"), "tile.is_plain<VIEWS - 1, Output>()"])
    body += [*text.braced(f"if ({is_plain}) {{", plain, "}"), "#pragma unroll 1"]
    write = f"tile.write(mapped({', '.join(listed('tile.read<{n}, {T}>()'))}));"
    body += text.braced("for (int round = 0; round < ROUNDS && tile.enter(round); ++round) {", [write], "}")
    return text.unit(
        text.constants(THREADS=_THREADS, RUN=_run(kernel), VIEWS=len(kernel.sizes), SPAN=kernel.span),
        text.constants(ROUNDS=_ROUNDS, PARTIALS=PARTIALS, INLINE_PARAMS=_inline_params(kernel)),
        text.headers("intrinsics", "pixel_formats"),
        [f"using Output = {_TYPES[depth_name(kernel.output.dtype)]};"],
        text.headers("elementwise"),
        text.entry_point(ENTRY, "THREADS, 3", body, "IN_PLACE Arguments"),
    )


def tables(kernel: Elementwise, given: Work, processors: int) -> Launchable:
    work = boxes_of(given)
    elements = work.extents.prod(axis=1)
    # The target's alignment is not known yet, so any piece may start with a partial run.
    blocks = groups_of(_ROUNDS * _THREADS * _run(kernel), elements + _run(kernel) - 1)
    ends = np.cumsum(blocks)

    extents = work.extents[..., None]
    packed = np.cumprod(extents, axis=1) // extents * kernel.sizes
    dense = ((work.strides == packed) | (extents == 1)).all(axis=1)
    columns = [ends - blocks, ends, work.sample, elements]
    for index, (view, format_) in enumerate(zip(work.views, (*kernel.inputs, kernel.output), strict=True)):
        columns += [view["offset"], view["width"] * format_.dtype.itemsize, work.starts[:, index], dense[:, index]]
    pieces = np.array(columns, np.int64).T
    content = pieces.tobytes() + np.concatenate((extents, work.strides), axis=2).tobytes()

    axes_at, counts = pieces.nbytes, (len(work), work.extents.shape[1])
    slots, inline = _slots(kernel), _inline_params(kernel)
    pack = struct.Struct(f"<2Q3I4xQ{len(work.views)}Q{4 * inline}s").pack

    def arguments(address: int, bases: tuple[int, ...], packed_params: bytes, count: int, spilled: int) -> bytes:
        return pack(address, address + axes_at, *counts, count, spilled, *bases, packed_params)

    passes = {ENTRY: Grid(int(ends[-1]), _THREADS, 0)}
    return Launchable(content, passes, arguments, inline // slots if slots else sys.maxsize)


@functools.cache
def _slots(kernel: Elementwise) -> int:
    return graph.parameter_slots([kernel.value])


def _run(kernel: Elementwise) -> int:
    """Count the elements of the output that fill 16 bytes."""
    return 16 // kernel.output.dtype.itemsize


def _inline_params(kernel: Elementwise) -> int:
    """Count the parameters in the arguments. An even count needs no padding, and the arguments stay under 4 KiB."""
    return max(min(_slots(kernel), 7) * _INLINE_SAMPLES, 2)
