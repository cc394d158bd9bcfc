"""How far a result may be from its oracle, and why."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from augsuite.cases.parameters import Params, Shape
from augsuite.references import Array


@dataclass(frozen=True)
class Tolerance:
    """The largest error that any one value may have, by output depth and in that depth's own numbers."""

    limits: Mapping[str, float]
    why: str
    per_pixel: float = 0.0  # added for each pixel of the input's longest side, where positions are float32
    relative: Mapping[str, float] = field(default_factory=dict)  # by depth; added times the expected value's size
    # Added, where a parameter such as a gain magnifies the error. It is also given what `Case.needs` names.
    extra: Callable[[Params], float] | None = None
    by_value: Callable[[Array, Params], Array] | None = None  # added too; from a sample's, or a strip's, values

    def limit(self, depth: str, shape: Shape, params: Params) -> float:
        """Without the relative part."""
        return self.limits[depth] + self.per_pixel * max(shape, default=0) + (self.extra(params) if self.extra else 0)

    def added(self, expected: Array, params: Params) -> Array | float:
        """Return what `by_value` adds to the limit of these values."""
        return self.by_value(expected.astype(np.float64, copy=False), params) if self.by_value else 0.0
