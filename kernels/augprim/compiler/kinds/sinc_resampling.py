"""The kind of kernel that resamples a clip with a windowed sinc."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from augprim.batches.formats import F32, ONE_CHANNEL, Format
from augprim.compiler import interpreter
from augprim.compiler.kernel.array_boxes import Piece, ShapedWork, dense_work
from augprim.compiler.kernel.work import Work

PHASES = 32  # entries of the window from one frame to the next


@dataclass(frozen=True)
class Sinc:
    """A view has a row for each frame and a column for each channel, with no gap between rows.

    A piece's form is (frames, outputs, channels, step). Output n lies at p = n * step. Its taps are the frames from
    ceil(p) - lobes on; those outside the clip are 0.

    A `widened` filter, for a step above 1, is `step` times as wide and as low. So the roles swap: frame i lies at
    q = i / step, and adds to the outputs from ceil(q) - lobes on, by the same table.
    """

    schedule: ClassVar[str] = "sinc_resampling"
    inputs: ClassVar[tuple[Format, ...]] = (Format(ONE_CHANNEL, F32),)
    output: ClassVar[Format] = Format(ONE_CHANNEL, F32)

    lobes: int
    widened: bool = False

    @property
    def text(self) -> str:
        return f"{'widened ' * self.widened}sinc of {self.lobes} lobes"

    @property
    def taps(self) -> int:
        return 2 * self.lobes

    @functools.cached_property
    def table(self) -> NDArray[np.float32]:
        """(PHASES, 2, taps): the weights of an output's taps side by side, and how they change up to the next phase.

        An output's phase is (ceil(p) - p) * PHASES. Its fraction interpolates.
        """
        distance = np.arange(-self.lobes, self.lobes) + np.arange(PHASES + 1)[:, None] / PHASES
        weights = np.sinc(distance) * (1 + np.cos(np.pi * distance / (self.lobes + 0.5 / PHASES))) / 2
        return np.stack((weights[:-1], np.diff(weights, axis=0)), axis=1).astype(np.float32)

    def tabulate(self, pieces: Sequence[Piece]) -> Work:
        sides = [(frames, channels, outputs, channels) for _, _, (frames, outputs, channels, _) in pieces]
        return dense_work(self, pieces, sides)


def interpret(kernel: Sinc, work: ShapedWork, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    (source,), (target,) = interpreter.arrays_of(kernel, work, piece, bases)
    *_, step = work.forms[piece]
    if kernel.widened:
        taps, weights = _taps(kernel, np.arange(len(source)) * (1 / step))
        sums = np.zeros((len(target) + kernel.taps + 1, target.shape[1]))
        with np.errstate(invalid="ignore"):
            np.add.at(sums, taps, weights[..., None] * source[:, None] / step)
        target[...] = sums[kernel.lobes :][: len(target)]
    else:
        taps, weights = _taps(kernel, np.arange(len(target)) * step)
        target[...] = np.einsum("nk,nkc->nc", weights, np.pad(source, ((kernel.lobes, kernel.taps), (0, 0)))[taps])


def _taps(kernel: Sinc, position: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return the whole positions around each one, counted from `-lobes`, and their weights."""
    fine = (np.ceil(position) - position)[:, None] * PHASES
    phase = np.minimum(fine.astype(np.int64), PHASES - 1)
    rows = kernel.table[phase[:, 0]]
    weights = rows[:, 0] + (fine - phase) * rows[:, 1]
    return np.ceil(position).astype(np.int64)[:, None] + np.arange(kernel.taps), weights
