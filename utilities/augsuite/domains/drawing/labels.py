"""Draws a label map over the planes of a scan, and over those of what an op made of the scan."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from augsuite.cases import Case, Params, Shape
from augsuite.domains import voxel_places
from augsuite.references import Array, voxel_warps

_TINT, _OUTLINE = 0.15, 0.8
_COLOURS = ((255, 70, 70), (70, 220, 90), (255, 215, 40), (70, 160, 255), (255, 140, 30), (40, 225, 215))
_MOST_IN_A_LEGEND = 12
_FLIPS = ("horizontal", "vertical", "depth")
_REVERSED = [2, 1, 0, 3]


def places(case: Case, params: Params, source: Shape, result: Shape) -> Array | None:
    """Return the 4 x 4 matrix from a result's (z, y, x) to where its anatomy lay in the source, if that is known.

    An elastic displacement comes on top.
    """
    if case.declared_at:
        return None
    flip = np.eye(4)
    for axis, name in enumerate(_FLIPS):
        if params.get(name):
            flip[axis, axis], flip[axis, 3] = -1, result[2 - axis] - 1
    return np.asarray(voxel_places.to_source(case, params, source, result) @ flip)[_REVERSED][:, _REVERSED]


class LabelMap(NamedTuple):
    """The source's labels, as they lie in a volume of this shape."""

    labels: Array
    shape: Shape
    places: Array  # from that volume's (z, y, x) to the source's
    displacement: Array | None = None

    def plane(self, axis: int, index: int, size: tuple[int, int]) -> Array:
        """Return the plane across `axis`, at this size. What comes from outside the source has no label."""
        sides = [side for n, side in enumerate(self.shape) if n != axis]
        indices = [(2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(sides, size, strict=True)]
        indices.insert(axis, np.array([index]))
        z, y, x = np.ix_(*indices)
        moved = np.stack([a * z + b * y + c * x + shift for a, b, c, shift in self.places[:3]])
        if self.displacement is not None:
            moved += voxel_warps.spread(self.displacement, indices, self.shape)[::-1]
        moved = np.floor(np.nan_to_num(moved, nan=-1) + 0.5).squeeze(axis + 1)
        inside = [each.clip(0, side - 1).astype(np.intp) for each, side in zip(moved, self.labels.shape, strict=True)]
        return np.where(np.equal(moved, inside).all(axis=0), self.labels[tuple(inside)], 0)


class Overlay:
    """Outlines each label of a plane, and tints it so lightly that the scan shows through."""

    def __init__(self, labels: Array) -> None:
        around, inner = np.pad(labels, 1, "edge"), slice(1, -1)
        is_edge = (labels != around[2:, inner]) | (labels != around[:-2, inner])
        is_edge |= (labels != around[inner, 2:]) | (labels != around[inner, :-2])
        self._at = np.nonzero(labels)
        self._weights = np.where(is_edge[self._at], _OUTLINE, _TINT)[:, None]
        self._colours = np.array(_COLOURS)[(labels[self._at].astype(np.int64) - 1) % len(_COLOURS)] * self._weights
        self.labels: list[int] = np.unique(labels[self._at]).tolist()

    def draw(self, rgb: Array) -> None:
        rgb[self._at] = (1 - self._weights) * rgb[self._at] + self._colours


def legend(labels: set[int]) -> dict[str, str]:
    shown = sorted(labels)[:_MOST_IN_A_LEGEND]
    return {f"label {label}": "#" + bytes(_COLOURS[(label - 1) % len(_COLOURS)]).hex() for label in shown}
