"""What the domains share whose samples have no layout, no region and no unit, and whose ops are not random."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from augsuite.cases import Params, Shape
from augsuite.references import Array


class PlainNumbers:
    layouts: Sequence[tuple[str, str]] = (("", ""),)
    region_parameter = "roi"

    def reading(self, layout: str) -> str:
        return ""

    def adaptation(self, read: Shape, taken: Shape) -> str:
        return ""

    def region(self, sample: Array, params: Params) -> tuple[Array, Shape]:
        return sample, (0,) * sample.ndim

    def to_layout(self, sample: Array, layout: str) -> Array:
        return sample

    def from_layout(self, sample: Array, layout: str) -> Array:
        return sample

    def to_numbers(self, values: Array, depth: str) -> Array:
        return values

    def from_depth(self, values: Array) -> Array:
        return values.astype(np.float64)

    def rounding(self, depth: str) -> float:
        raise NotImplementedError("only the judge of a random case asks")

    def probe(self, like: Shape) -> Array:
        raise NotImplementedError("only the judge of a random case asks")
