"""The kind of kernel that cuts a signal into frames and gives the spectrum of each."""

from __future__ import annotations

import functools
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augprim.batches.formats import F32, ONE_CHANNEL, Format
from augprim.batches.placement import Ints
from augprim.compiler import interpreter
from augprim.compiler.kernel.array_boxes import Piece, dense_work
from augprim.compiler.kernel.work import Work
from augprim.compiler.kinds.fft import Transform


class Framing(NamedTuple):
    """Frame k is `length` values from `first + k * step` on. Outside the signal lie its mirror images, or zeros."""

    first: int
    step: int
    length: int
    reflect: int


FRAMING = struct.Struct("4q")


@dataclass(frozen=True)
class Spectra:
    """The magnitudes, or their squares, of the DFT of each windowed frame of a row.

    A frame is a column of the target, or a row if it is `transposed`. The framing and the window reach the code as
    `constants`, so kernels that differ only in them are equal. A piece's form is the input's height and width, and
    then the target's.
    """

    schedule: ClassVar[str] = "spectra"
    output: ClassVar[Format] = Format(ONE_CHANNEL, F32)
    inputs: ClassVar[tuple[Format, ...]] = (output,)

    transform: Transform
    squared: bool
    transposed: bool
    framing: Framing = field(compare=False, repr=False)
    window: NDArray[np.float64] = field(compare=False, repr=False)

    @functools.cached_property
    def text(self) -> str:
        return repr(self)

    @functools.cached_property
    def constants(self) -> bytes:
        return FRAMING.pack(*self.framing) + self.transform.tables(self.window)

    def frames(self, work: Work) -> Ints:
        return work.target["height" if self.transposed else "width"]

    def tabulate(self, pieces: Sequence[Piece]) -> Work:
        return dense_work(self, pieces, [form for _, _, form in pieces])


def interpret(kernel: Spectra, work: Work, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    (source,), (target,) = interpreter.arrays_of(kernel, work, piece, bases)
    signal, (first, step, length, reflect) = source[0], kernel.framing
    at = first + step * np.arange(kernel.frames(work)[piece])[:, None] + np.arange(length)
    period = max(2 * len(signal) - 2, 1)
    folded = np.minimum(at % period, -at % period)
    with np.errstate(all="ignore"):
        frames = np.where((folded == at) | bool(reflect), signal[folded], 0) * kernel.window
        spectra = np.abs(np.fft.rfft(frames, kernel.transform.nfft)) ** (1 + kernel.squared)
        target[...] = spectra if kernel.transposed else spectra.T
