"""Which kernel resizes which piece: the one that was asked for, or a stand-in for the pieces that it leaves."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import TypeAlias

from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.cuda.tiles import resize_tensor_core
from augprim.cuda.tiles.pieces import Piece, Pieces
from augprim.cuda.tiles.resize_gathers import TunedResample, Tuning, tunings_of
from augprim.cuda.tiles.scalars import Scalar
from augprim.cuda.tiles.schedule import uses_tensor_cores

Choice: TypeAlias = Callable[[Piece], Scalar]


class FloatResample(Resample):
    """A resize that must not use tensor cores."""

    def __str__(self) -> str:
        return f"in floats, {super().__str__()}"


@functools.cache
def stand_ins(kernel: Kernel) -> list[Kernel]:
    """Make the kernels for the pieces that this one leaves."""
    stage = kernel.stage
    assert isinstance(stage, Resample)
    fields = stage.weight, stage.taps, stage.result
    stages: list[Resample] = [TunedResample(*fields, tuning) for tuning in tunings_of(kernel)]
    if uses_tensor_cores(kernel):
        stages.append(FloatResample(*fields))
    return [dataclasses.replace(kernel, stage=each) for each in stages]


def takes(kernel: Kernel, batch: Pieces) -> Choice | None:
    """Tell which pieces a kernel takes, if not all. A piece's bits never depend on the batch."""
    stage = kernel.stage
    if not isinstance(stage, Resample):
        return None
    if isinstance(stage, TunedResample):
        return _tuned(stage, stage.tuning, batch)
    refusals = [_tuned(stage, tuning, batch) for tuning in tunings_of(kernel)]
    if isinstance(stage, FloatResample):
        refusals.append(resize_tensor_core.suits)
    elif uses_tensor_cores(kernel):
        refusals.append(lambda piece: ~resize_tensor_core.suits(piece))
    if not refusals:
        return None
    return lambda piece: ~functools.reduce(operator.or_, (refuses(piece) for refuses in refusals))


def _tuned(stage: Resample, tuning: Tuning, batch: Pieces) -> Choice:
    least, most = tuning.steps

    def suits(piece: Piece) -> Scalar:
        across, down = (
            (abs(axis["step"]) >= least) & (abs(axis["step"]) < most) & axis["taps"].equals(stage.taps)
            for axis in (piece.axes[0], piece.axes[1])
        )
        both: Scalar = across & down
        return both

    if stage.taps == 4:  # gathers round otherwise than tensor cores do, so a piece's own axes decide
        return suits
    # With fewer taps every kernel gives the same bits, so a mixed batch is spared more launches.
    all_suit = batch.sum(lambda piece: ~suits(piece)).equals(0)
    return lambda piece: all_suit
