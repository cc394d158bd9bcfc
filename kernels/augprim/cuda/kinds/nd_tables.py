"""The tables of kinds with `ShapedWork`: a record for each piece, and arrays that pieces of one form share."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augprim.batches.size_limits import LimitError
from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import ShapedWork
from augprim.compiler.kernel.work import Kind
from augprim.cuda.source import text
from augprim.cuda.source.launchable import Grid, Launchable

THREADS = 256
_INLINE_PARAMS = 8
_ARGUMENTS = struct.Struct(f"<7Q2i{4 * _INLINE_PARAMS}s")
_MOST_VALUES = 2**31 - 1


class Tables:
    """Builds a `Launchable`. A kind calls `describe` for each form, and then `close`."""

    def __init__(self, work: ShapedWork, fields: Sequence[str]) -> None:
        self._work = work
        self.pieces = np.zeros(len(work), [(name, np.int64) for name in ("first_block", "blocks", *fields)])
        self.pieces["source"], self.pieces["target"] = work.sources[0]["offset"], work.target["offset"]
        self._arrays = bytearray(-self.pieces.nbytes % 16)
        if (largest := max(columns.largest(math.prod(form.extents)) for _, _, form in work.given)) > _MOST_VALUES:
            raise LimitError(f"a sample has {largest} values, but this op takes at most {_MOST_VALUES} on a GPU")

    def array(self, numbers: NDArray[Any]) -> int:
        """Append the numbers to the tables as u32, and return their offset."""
        offset, content = self.pieces.nbytes + len(self._arrays), numbers.astype(np.uint32).tobytes()
        self._arrays += content + bytes(-len(content) % 16)
        return offset

    def describe(self, pieces: list[int], fields: Mapping[str, int]) -> None:
        at = pieces[0] if len(pieces) == 1 else np.array(pieces)
        for name, value in fields.items():
            self.pieces[name][at] = value

    def close(self, entries: Sequence[str], shared_bytes: int, scratch_bytes: int = 0) -> Launchable:
        blocks, views, pieces = self.pieces["blocks"], len(self._work.views), len(self.pieces)
        self.pieces["first_block"] = np.cumsum(blocks) - blocks

        def arguments(address: int, bases: tuple[int, ...], packed_params: bytes, count: int, spilled: int) -> bytes:
            *inputs, target = bases[:views]
            addresses = address, spilled, inputs[0], inputs[min(1, len(inputs) - 1)], inputs[-1], target, bases[-1]
            return _ARGUMENTS.pack(*addresses, pieces, count, b"" if spilled else packed_params)

        passes = dict.fromkeys(entries, Grid(int(blocks.sum()), THREADS, shared_bytes))
        return Launchable(self.pieces.tobytes() + bytes(self._arrays), passes, arguments, 1, scratch_bytes)


def source(
    kernel: Kind, fields: Sequence[str], resident_blocks: int, entries: Mapping[str, str], prelude: Sequence[str] = ()
) -> str:
    """Write the translation unit: any `prelude`, the kind's header, and an entry point around each statement."""
    return text.unit(
        text.constants(THREADS=THREADS, INLINE_PARAMS=_INLINE_PARAMS),
        text.headers("intrinsics", "pixel_formats"),
        text.braced("struct Piece {", [f"i64 {name};" for name in ("first_block", "blocks", *fields)], "};"),
        [*text.headers("nd_tables"), *prelude, *text.headers(kernel.schedule)],
        *(text.entry_point(name, f"THREADS, {resident_blocks}", [line]) for name, line in entries.items()),
    )
