"""The kind of kernel that finds where a clip's sound begins and ends.

A running sum would keep the rounding of loud sound in the silence after it, so no schedule ever subtracts. A clip is
cut into spans, and a span into segments as long as the window, or into one if the window is longer. The window that
ends at a frame is then the sum of three parts, all in float64:

- the head: the frame's segment up to the frame, which is a scan forwards;
- the tail: what lies a window's length before the rest of that segment, which is a scan backwards;
- the middle, if the window is longer than a span: the end of one earlier span, and the whole ones after it.

One pass sums the spans for the middles, and the next leaves each span's largest window. The last finds the threshold,
and works out again only the first and the last span that reach it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from augprim.batches.formats import F32, ONE_CHANNEL, Format
from augprim.compiler import interpreter
from augprim.compiler.kernel.array_boxes import Piece, ShapedWork, dense_work
from augprim.compiler.kernel.columns import clamped
from augprim.compiler.kernel.work import Work


@dataclass(frozen=True)
class Silence:
    """The input is a row of frames, which may be empty, and the target a row of two: begin and length.

    A piece's form is the length of the clip and that of the window. The two parameters are amplitudes, whose squares
    have more range than a float32: the cut-off as a ratio, and the reference, or 0 for the loudest window. A window
    that holds a NaN is silent.
    """

    schedule: ClassVar[str] = "silence"
    inputs: ClassVar[tuple[Format, ...]] = (Format(ONE_CHANNEL, F32),)
    output: ClassVar[Format] = Format(ONE_CHANNEL, np.dtype(np.int32))
    text: ClassVar[str] = "silence"

    def tabulate(self, pieces: Sequence[Piece]) -> Work:
        return dense_work(self, pieces, [(1, frames, 1, 2) for _, _, (frames, _) in pieces])


def spans_of(frames: int, window: int, longest: int) -> tuple[int, int, int]:
    """Cut a clip into spans. Return the window, a span's length and their number.

    A window that is longer than the clip has the sums of one just as long. A span is as many whole windows as
    fit in `longest`, or all of that if none does.
    """
    window = clamped(frames, 1, window)
    length = clamped(longest // window * window + longest * clamped(window - longest, 0, 1), 0, longest)
    return window, length, -(-frames // length)


def interpret(kernel: Silence, work: ShapedWork, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    source, target = interpreter.arrays_of(kernel, work, piece, bases)
    target[...] = 0
    if not source.size:
        return
    _, window = work.forms[piece]
    ratio, reference = np.square(packed_params.view(np.float32), dtype=np.float64)
    squares = np.square(source[0, 0], dtype=np.float64)
    sums = np.convolve(squares, np.ones(min(window, source.size)))[: source.size]
    threshold = ratio * (reference * window or np.fmax.reduce(sums))
    if (loud := np.flatnonzero((sums >= threshold) & (sums > 0))).size:
        begin = max(loud[0] - window + 1, 0)
        target[0, 0] = begin, loud[-1] - begin + 1
