"""What a back end is given to compile: formats, at most one stage over the first input, and a map of pixels."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from augprim.batches.formats import ONE_CHANNEL, Format, layout_name
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.window_filters import Neighbourhood, Window


@dataclass(frozen=True, eq=False)
class Resample:
    """A separable resampling of each channel, by the axes of the `Work`, in float32 or as good.

    With `weight`, a function of `leaves.DISTANCE` and `leaves.FILTER`, the taps are weighted by it and divided by its
    sum. Without, one tap is the nearest neighbour and two are linear interpolation.
    """

    weight: Expr | None
    taps: int | None  # per axis; None where it depends on the scale
    result: np.dtype[Any]

    def __str__(self) -> str:
        weight = "" if self.weight is None else f", weight\n{graph.listing([self.weight])}"
        return f"resample to {self.result}, taps {self.taps}{weight}"


@dataclass(frozen=True, eq=False)
class Kernel:
    """Each output pixel is `values`, one expression for each channel.

    An integer depth stores the value, int or float, by rounding it, ties to even, saturating it to `Depth.least`..
    `span`, NaN giving 0, and adding the depth's black. A float depth only converts it, with no clamp.

    With a `stage`, a `load` of input 0 reads the stage's value at that pixel, as if it had been stored in the depth
    `stage.result`. `mirror` is two uniform conditions, horizontal and vertical, under which every `load` reads the
    pixel that lies as far from the other side of the output. `shift` is two uniform integers that are then added to
    its column and row, and keep it inside its input. A shift never comes with a stage, nor a mirror with `Blocks`.
    """

    inputs: tuple[Format, ...]
    output: Format
    values: tuple[Expr, ...]
    stage: Resample | Window | Blocks | None = None
    mirror: tuple[Expr, Expr] | None = None
    shift: tuple[Expr, Expr] | None = None

    @functools.cached_property
    def text(self) -> str:
        """The whole kernel, readable. Equal texts compile to equal code."""
        parts = [f"kernel {', '.join(map(repr, self.inputs))} -> {self.output!r}"]
        parts += [] if self.stage is None else [str(self.stage)]
        parts += [] if self.mirror is None else [f"mirror\n{graph.listing(self.mirror)}"]
        parts += [] if self.shift is None else [f"shift\n{graph.listing(self.shift)}"]
        return "\n".join([*parts, f"values\n{graph.listing(self.values)}"])

    @property
    def moves(self) -> tuple[Expr, ...]:
        """The mirror and shift expressions, which say where `load` reads."""
        return (*(self.mirror or ()), *(self.shift or ()))

    @property
    def loaded(self) -> tuple[Format, ...]:
        """The formats that `load` reads."""
        if self.stage is None:
            return self.inputs
        layout = layout_name(1 + len(self.stage.halved)) if isinstance(self.stage, Blocks) else self.inputs[0].layout
        if isinstance(self.stage, Window) and self.stage.before is not None:
            layout = ONE_CHANNEL
        if isinstance(self.stage, Neighbourhood):
            layout = self.stage.layout
        return (Format(layout, self.stage.result), *self.inputs[1:])

    @property
    def stage_is_output(self) -> bool:
        """Whether the map does nothing, so that the stage can write the output itself."""
        return (
            isinstance(self.stage, Resample | Window)
            and self.mirror is None
            and self.loaded[0] == self.output
            and all(value is leaves.load(0, channel, self.output.dtype) for channel, value in enumerate(self.values))
        )
