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

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from augprim.batches.formats import F32, ONE_CHANNEL, Format
from augprim.batches.placement import Ints
from augprim.compiler import interpreter
from augprim.compiler.kernel.work import Work


@dataclass(frozen=True)
class Silence:
    """The input is a row of frames, which may be empty, and the target a row of two: begin and length.

    The window's length is the `taps` of the piece's horizontal axis. The two parameters are amplitudes, whose squares
    have more range than a float32: the cut-off as a ratio, and the reference, or 0 for the loudest window. A window
    that holds a NaN is silent.
    """

    schedule: ClassVar[str] = "silence"
    inputs: ClassVar[tuple[Format, ...]] = (Format(ONE_CHANNEL, F32),)
    output: ClassVar[Format] = Format(ONE_CHANNEL, np.dtype(np.int32))
    text: ClassVar[str] = "silence"


class Spans(NamedTuple):
    """How each clip is cut into spans."""

    window: Ints  # one longer than the clip has the sums of one just as long
    length: Ints
    number: Ints

    @classmethod
    def of(cls, work: Work, longest: Ints | int) -> Spans:
        assert work.axes is not None
        frames = work.sources[0]["width"]
        window = np.clip(frames, 1, work.axes[:, 0]["taps"])
        length = np.where(window > longest, longest, longest // window * window)
        return cls(window, length, -(-frames // length))


def interpret(kernel: Silence, work: Work, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    assert work.axes is not None
    source, target = interpreter.arrays_of(kernel, work, piece, bases)
    target[...] = 0
    if not source.size:
        return
    window = int(work.axes[piece, 0]["taps"])
    ratio, reference = np.square(packed_params.view(np.float32), dtype=np.float64)
    squares = np.square(source[0, 0], dtype=np.float64)
    sums = np.convolve(squares, np.ones(min(window, source.size)))[: source.size]
    threshold = ratio * (reference * window or np.fmax.reduce(sums))
    if (loud := np.flatnonzero((sums >= threshold) & (sums > 0))).size:
        begin = max(loud[0] - window + 1, 0)
        target[0, 0] = begin, loud[-1] - begin + 1
