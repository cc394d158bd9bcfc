"""Resampling filters, and where their taps fall."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from augprim.batches.placement import Ints
from augprim.compiler.expr import leaves
from augprim.compiler.expr.expression import Expr, floor, maximum, select
from augprim.compiler.expr.math_functions import exp, lerp, polynomial, sinc
from augprim.compiler.kernel.work import AXIS, Table

# Positions are multiples of 1 / (2 * output size), so this settles an exact tie and moves nothing else.
TIE = 1e-9
SAME_SCALE = 1e-6  # an axis that shrinks by less does not count as shrinking
MOST_WIDENING = 10  # of an interval, by `subpixel_scale`
LONG_STEP = 2**16  # only a `roi` far beyond its sample gives a longer one, whose taps would fill the memory
_ENTRIES = 32  # of a tabulated filter, in a distance of 1


@dataclass(frozen=True)
class Filter:
    """A weight as a function of distance, out to `radius`. Without one: nearest (radius 1/2) or linear (radius 1)."""

    radius: float
    weight: Callable[[Expr], Expr] | None = None
    antialias: bool = False  # whether it is stretched on an axis that shrinks
    closed: bool = False  # whether it has a weight at the radius itself. Such a filter must antialias
    spares_edge: bool = False  # whether it stays off the last row and column, as RPP's bilinear does

    @property
    def taps(self) -> int | None:
        return None if self.antialias else math.ceil(2 * self.radius)

    @property
    def tie(self) -> float:
        return TIE if self.weight is None else -TIE

    def axes(self, inputs: Ints, outputs: Ints, limit: Ints) -> Table:
        """Make the axes that take `inputs` pixels to `outputs` pixels, none of them zero."""
        step = inputs / outputs
        axes = self.along(0, step, step > 1, np.maximum(limit - self.spares_edge, 0))
        if self.closed:
            # Both ends of a window fall on pixels only if the scale is a ratio of odd numbers.
            odd_ratio = (inputs & -inputs) == (outputs & -outputs)
            axes["taps"] += odd_ratio & ((inputs < outputs) | (inputs % outputs == 0))
        return axes

    def along(self, start: Any, step: Any, shrinks: Any, limit: Ints) -> Table:
        """Make axes whose output i covers the input from `start + step * i` on, where pixel j covers [j, j + 1)."""
        stretch = np.where(shrinks, np.abs(step), 1) if self.antialias else 1
        reach, centre = self.radius * stretch, start + (step - 1) / 2
        axes = np.zeros(step.shape, AXIS)
        axes["step"], axes["centre"], axes["limit"] = step, centre, limit
        # A weighted window starts at ceil(centre - reach); the plain ones at floor(centre - reach + 1).
        axes["first"] = centre - reach + 1 + self.tie
        axes["sharpness"] = 1 / stretch
        axes["taps"] = np.ceil(2 * reach - TIE)
        return axes


def tent(distance: Expr) -> Expr:
    return maximum(1 - abs(distance), 0)


def cubic(distance: Expr) -> Expr:
    """Evaluate Keys's cubic, with a = -1/2, out to a distance of 2."""
    far = abs(distance)
    return select(far <= 1, polynomial(far, (1, 0, -2.5, 1.5)), polynomial(far - 2, (0, 0, -0.5, -0.5)))


def lanczos(distance: Expr) -> Expr:
    return select(abs(distance) < 3, sinc(distance) * sinc(distance / 3), 0.0)


def gaussian(distance: Expr) -> Expr:
    return exp(-4 * distance * distance)


def cut_gaussian(distance: Expr) -> Expr:
    """End the Gaussian at a distance of 1, since a window's last tap may lie further out than its first."""
    return select(abs(distance) <= 1, gaussian(distance), 0.0)


def _tabulated(radius: int, weight: Callable[[Expr], Expr]) -> Filter:
    """Make a filter that interpolates linearly in a table of `weight`, which is zero beyond the radius."""

    def blended(distance: Expr) -> Expr:
        place = abs(distance) * _ENTRIES
        below = floor(place)
        near, far = (select(at <= radius * _ENTRIES, weight(at / _ENTRIES), 0.0) for at in (below, below + 1))
        return lerp(near, far, place - below)

    return Filter(radius, blended)


# DALI's filters. A table of the tent is the tent.
TABULATED = {
    "nearest": Filter(0.5),
    "linear": Filter(1, tent),
    "cubic": _tabulated(2, cubic),
    "lanczos": _tabulated(3, lanczos),
    "gaussian": _tabulated(1, gaussian),
}


class Filters(NamedTuple):
    """Names in `TABULATED`: for the axes that shrink, and for the others. One stage serves both."""

    shrinking: str
    other: str
    antialias: bool

    def axes(self, start: Any, step: Any, limit: Ints) -> Table:
        shrinks = np.abs(step) * (1 - SAME_SCALE) > 1
        axes = self.on_shrinking.along(start, step, shrinks, limit)
        if self.other != self.shrinking:
            axes[~shrinks] = TABULATED[self.other].along(start, step, False, limit)[~shrinks]
            axes["filter"] = ~shrinks
        return axes

    @property
    def on_shrinking(self) -> Filter:
        return _stretched(self.shrinking, self.antialias)

    @property
    def joined(self) -> Filter:
        """The filter of the stage, which fixes the count of taps if it can."""
        own = self.on_shrinking
        if self.other != self.shrinking or own.antialias:
            return self.open
        return Filter(1) if self.other == "linear" else own

    @property
    def open(self) -> Filter:
        """The filter of a stage that also takes axes of a single tap."""
        return _either(self.shrinking, self.other)


@functools.cache
def _stretched(name: str, antialias: bool) -> Filter:
    return replace(TABULATED[name], antialias=antialias and name != "nearest")


@functools.cache
def _either(*names: str) -> Filter:
    # Nearest needs no weight of its own: any will do for a single tap.
    weights = [weight for name in dict.fromkeys(names) if (weight := TABULATED[name].weight) is not None]
    if not weights:
        return TABULATED["nearest"]

    def weight_of(distance: Expr) -> Expr:
        each = [weight(distance) for weight in weights]
        return select(leaves.FILTER == 0, *each) if len(each) > 1 else each[0]

    return Filter(max(TABULATED[name].radius for name in names), weight_of, antialias=True)
