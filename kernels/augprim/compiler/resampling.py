"""Resampling filters, and where their taps fall."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from augprim.compiler.expr import Expr
from augprim.compiler.work import AXIS, Table
from augprim.placement import Ints

# Positions are multiples of 1 / (2 * output size), so this settles an exact tie and moves nothing else.
_TIE = 1e-9


@dataclass(frozen=True)
class Filter:
    """A weight as a function of distance, out to `radius`. Without one: nearest (radius 1/2) or linear (radius 1)."""

    radius: float
    weight: Callable[[Expr], Expr] | None = None
    antialias: bool = False  # whether it is stretched on an axis that shrinks

    @property
    def taps(self) -> int | None:
        return None if self.antialias else math.ceil(2 * self.radius)

    def axes(self, inputs: Ints, outputs: Ints, limit: Ints) -> Table:
        """The axes that take `inputs` pixels to `outputs` pixels, none of them zero."""
        step = inputs / outputs
        stretch = np.maximum(step, 1) if self.antialias else 1
        reach = self.radius * stretch
        axes = np.empty(step.shape, AXIS)
        axes["step"] = step
        axes["centre"] = (step - 1) / 2
        # A weighted window starts at ceil(centre - reach); the plain ones at floor(centre - reach + 1).
        axes["first"] = axes["centre"] - reach + 1 + (_TIE if self.weight is None else -_TIE)
        axes["sharpness"] = 1 / stretch
        axes["taps"] = np.ceil(2 * reach - _TIE)
        axes["limit"] = limit
        return axes
