"""The schedule of a `Strided` map: it hands the steps of strided.cuh the expression, and fills in their records."""

from __future__ import annotations

import struct

import numpy as np

from augprim.compiler import graph
from augprim.compiler.strided import PARTIALS, Boxes, Strided
from augprim.cuda import render
from augprim.cuda.expressions import Scope
from augprim.cuda.tables import ENTRY, Grid
from augprim.formats import depth_name

_THREADS = 256
_MOST_ROUNDS = 8  # runs for each thread, over which a block spreads the cost of finding its piece
_BLOCKS_WANTED = 32  # for each processor
_INLINE_SAMPLES = 128
_TYPES = {
    "U8": "u8", "I8": "signed char", "U16": "u16", "I16": "short",
    "U32": "u32", "I32": "int", "F16": "Half", "F32": "float",
}


def source(kernel: Strided) -> str:
    outer = Scope((), ())
    uniform = outer.compute(graph.uniform([kernel.value]))
    scope = outer.inner()
    each = [*scope.compute([kernel.value]), f"result.set(k, {scope.name(kernel.value)});"]
    run = [
        *(
            f"const auto elements{index} = tile.read<{index}, {_TYPES[depth_name(format_.dtype)]}>();"
            for index, format_ in enumerate(kernel.inputs)
        ),
        "Run<Output> result;",
        "#pragma unroll",
        *render.braced("for (int k = 0; k < RUN; ++k) {", each, "}"),
        "tile.write(result);",
    ]
    body = [
        "Tile tile(arguments);",
        *uniform,
        *render.braced("for (u32 round = 0; round < arguments.rounds && tile.next(); ++round) {", run, "}"),
    ]
    constants = {"THREADS": _THREADS, "RUN": _run(kernel), "VIEWS": len(kernel.sizes), "SPAN": kernel.span}
    constants |= {"PARTIALS": PARTIALS, "INLINE_WORDS": _inline_words(kernel)}
    opening = f"{render.KERNEL} __launch_bounds__(THREADS, 4) {ENTRY}(const IN_PLACE Arguments arguments) {{"
    sections = [
        [f"constexpr int {name} = {value};" for name, value in constants.items()],
        *([render.header(name)] for name in ("machine", "values")),
        [f"using Output = {_TYPES[depth_name(kernel.output.dtype)]};"],
        [render.header("strided")],
        render.braced(opening, body, "}"),
    ]
    return "\n\n".join("\n".join(section) for section in sections) + "\n"


class Tables:
    """A `Launchable`."""

    scratch_bytes = 0

    def __init__(self, kernel: Strided, work: Boxes, processors: int) -> None:
        elements = work.extents.prod(axis=1)
        # The target's alignment is not known yet, so any piece may start with a partial run.
        steps = -(-(elements + _run(kernel) - 1) // (_THREADS * _run(kernel)))
        rounds = int(np.clip(steps.sum() // (processors * _BLOCKS_WANTED), 1, _MOST_ROUNDS))
        blocks = -(-steps // rounds)
        ends = np.cumsum(blocks)

        extents = work.extents[..., None]
        packed = np.cumprod(extents, axis=1) // extents * kernel.sizes
        dense = ((work.strides == packed) | (extents == 1)).all(axis=1)
        columns = [ends - blocks, ends, work.sample, elements]
        for view, format_, is_dense in zip(work.views, (*kernel.inputs, kernel.output), dense.T, strict=True):
            columns += [view["offset"], view["width"] * format_.dtype.itemsize, is_dense]
        pieces = np.stack(columns, axis=1).astype(np.int64)
        self.content = pieces.tobytes() + np.concatenate((extents, work.strides), axis=2).tobytes()
        self.size, self.passes = len(self.content), {ENTRY: Grid(int(ends[-1]), _THREADS, 0)}

        self._axes_at, self._counts = pieces.nbytes, (len(work), work.extents.shape[1], rounds)
        self._slots, self._inline_words = _slots(kernel), _inline_words(kernel)
        self._arguments = struct.Struct(f"<2Q4IQ{len(work.views)}Q{4 * self._inline_words}s")

    def spills(self, count: int) -> bool:
        return self._slots * count > self._inline_words

    def arguments(self, address: int, bases: tuple[int, ...], words: bytes, count: int, spilled: int = 0) -> bytes:
        return self._arguments.pack(address, address + self._axes_at, *self._counts, count, spilled, *bases, words)


tables = Tables


def _run(kernel: Strided) -> int:
    """So many elements of the widest type fill 16 bytes."""
    return 16 // max(format_.dtype.itemsize for format_ in (*kernel.inputs, kernel.output))


def _slots(kernel: Strided) -> int:
    return max((leaf.value + 1 for leaf in graph.find([kernel.value], "parameter")), default=0)


def _inline_words(kernel: Strided) -> int:
    """It is even, so that the struct needs no padding, and keeps the arguments under 4 KiB."""
    return max(min(_slots(kernel), 7) * _INLINE_SAMPLES, 2)
