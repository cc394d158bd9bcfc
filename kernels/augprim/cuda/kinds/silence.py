"""Silence detection: fills in the structs of silence.cuh, and lists its passes."""

from __future__ import annotations

import struct

import numpy as np

from augprim.compiler.kernel import columns
from augprim.compiler.kernel.array_boxes import ShapedWork
from augprim.compiler.kinds.silence import Silence, spans_of
from augprim.cuda.source import text
from augprim.cuda.source.launchable import Grid, Launchable

_THREADS = 256
_RUN = 8  # frames of a thread
_SLOT_BYTES = 24
_SHARED_BYTES = (2 * 4 * (_RUN + 1) + 4 * 8) * _THREADS


def source(kernel: Silence) -> str:
    return text.unit(text.constants(THREADS=_THREADS, RUN=_RUN), text.headers("intrinsics", "silence"))


def tables(kernel: Silence, work: ShapedWork, processors: int) -> Launchable:
    rows = [(n, *at, *form, *spans_of(form[0], form[1], _RUN * _THREADS)) for n, at, form in work.given]
    sample, source, target, frames, divisor, window, length, number = columns.table(rows).T
    ends = number.cumsum()
    # The fields of a Clip.
    clips = np.array((ends - number, ends, source, target, frames, window, divisor, length, sample)).T

    def arguments(address: int, bases: tuple[int, ...], packed_params: bytes, count: int, spilled: int) -> bytes:
        return struct.pack("<7Q8s", address, spilled, len(clips), count, *bases, packed_params)

    total = int(number.sum())
    blocks = {"sums": total if (window > length).any() else 0, "peaks": total, "finish": len(clips)}
    passes = {entry: Grid(count, _THREADS, _SHARED_BYTES) for entry, count in blocks.items() if count}
    return Launchable(clips.tobytes(), passes, arguments, inline_samples=1, scratch_bytes=max(total, 1) * _SLOT_BYTES)
