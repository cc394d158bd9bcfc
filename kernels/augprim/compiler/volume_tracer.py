"""Runs the function of an op that samples volumes, and makes a `VolumeGather` of what it returns.

Positions and extents are (x, y, z). Values are the volume's own numbers: nothing is scaled.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.batches.formats import F16, F32, Format
from augprim.compiler.expr import leaves, sampling
from augprim.compiler.expr.expression import (
    Expr,
    clamp,
    floor,
    maximum,
    pixel,
    rint,
    select,
    to_bits,
    to_float,
    to_int,
)
from augprim.compiler.expr.math_functions import lerp
from augprim.compiler.expr.primitives import FLOAT, INT
from augprim.compiler.kinds.volume_gather import VolumeGather

_POSITION = (leaves.X, leaves.Y, leaves.Z)


class Sampled(NamedTuple):
    """What to store at a voxel, as numbers of the type `word`."""

    words: Expr
    word: np.dtype[Any]


class AnyType(NamedTuple):
    """A parameter that a volume of any type can store exactly."""

    number: Expr
    half: Expr  # its bits as F16
    low: Expr  # the two words of the nearest integer
    high: Expr


ANY_TYPE_SLOTS = (FLOAT, INT, INT, INT)


def any_type_slots(value: float) -> tuple[float, int, int, int]:
    """Give the values of an `AnyType`."""
    with np.errstate(over="ignore"):
        half = int(np.float16(value).view(np.uint16))
    low, high = (((round(value) >> shift) + 2**31) % 2**32 - 2**31 for shift in (0, 32))
    return value, half, low, high


def from_middle() -> list[Expr]:
    """Return the output voxel's position, counted from the output's middle."""
    return [to_float(p) - (n - 1) / 2 for p, n in zip(_POSITION, leaves.extents(leaves.TARGET), strict=True)]


class Volume:
    """An input. Its voxels lie on whole positions."""

    def __init__(self, index: int, format_: Format) -> None:
        self._index, self.format = index, format_
        self.extents = leaves.extents(index)

    @property
    def middle(self) -> list[Expr]:
        return [(n - 1) / 2 for n in self.extents]

    def sample(self, position: Sequence[Expr], interpolation: str, border: str, fill: AnyType) -> Sampled:
        """Read the "nearest" or "bilinear" value, in a volume that goes on as one of `sampling.BORDERS` says.

        "nearest" rounds halves up, and keeps a value's bits. A position that is NaN or infinite gives `fill`.
        """
        is_finite = _all([abs(p) < math.inf for p in position])
        if border in ("reflect", "reflect101"):
            position = [sampling.reflected(p, n, border == "reflect") for p, n in self._along(position)]
        if interpolation == "nearest":
            position = [floor(p + 0.5) for p in position]
        inside = [clamp(p, 0, maximum(n - 1, 0)) for p, n in self._along(position)]
        if interpolation == "nearest":
            is_inside = _all([p == near for p, near in zip(position, inside, strict=True)])
            return self._moved(inside, is_inside if border == "constant" else is_finite, fill)
        beyond = [p - near for p, near in zip(position, inside, strict=True)]
        return self._interpolated(inside, sampling.coverage(*beyond) if border == "constant" else is_finite, fill)

    def spread(self) -> Expr:
        """Read a coarse grid that is stretched over the output, corner on corner, and is linear between its nodes."""
        sides = zip(_POSITION, self.extents, leaves.extents(leaves.TARGET), strict=True)
        position = [to_float(p) * (to_float(nodes - 1) / to_float(maximum(n - 1, 1))) for p, nodes, n in sides]
        values, fractions = self._cell(position, self.format.channels)
        for fraction in fractions:
            values = [lerp(first, second, fraction) for first, second in zip(values[::2], values[1::2], strict=True)]
        return values[0]

    def _along(self, position: Sequence[Expr]) -> list[tuple[Expr, Expr]]:
        return list(zip(position, self.extents, strict=True))

    def _moved(self, position: Sequence[Expr], condition: Expr, fill: AnyType) -> Sampled:
        dtype, corner = self.format.dtype, leaves.cube_at(self._index, position, 1)
        word = np.dtype(f"u{min(dtype.itemsize, 4)}")
        fills = {F32: [to_bits(fill.number)], F16: [fill.half]}.get(dtype, [fill.low, fill.high])
        words = fills[: dtype.itemsize // word.itemsize] * self.format.interleave
        read = pixel(leaves.voxel(leaves.Voxel(self._index, n, 1, 0, 0, 0), corner, word) for n in range(len(words)))
        return Sampled(select(condition, read, pixel(words)), word)

    def _interpolated(self, position: Sequence[Expr], share: Expr, fill: AnyType) -> Sampled:
        """Give `share` of the value at a position inside, and `fill` for the rest."""
        dtype, share = self.format.dtype, to_float(share)
        value = sampling.trilinear(*self._cell(position, self.format.interleave), share)
        if self.format.is_float:
            return Sampled(value + fill.number * (1 - share), dtype)
        limits = np.iinfo(dtype)
        return Sampled(to_int(clamp(value + rint(fill.number) * (1 - share), limits.min, limits.max)), dtype)

    def _cell(self, position: Sequence[Expr], channels: int) -> tuple[list[Expr], list[Expr]]:
        """Read the eight voxels around a position inside, x changing first. Give its place among them too."""
        corner = leaves.cube_at(self._index, position, 2)
        taps = [
            pixel(
                leaves.voxel(leaves.Voxel(self._index, n, 2, dx, dy, dz), corner, self.format.dtype)
                for n in range(channels)
            )
            for dz, dy, dx in np.ndindex(2, 2, 2)
        ]
        return taps, [p - start for p, start in zip(position, corner, strict=True)]


def _all(conditions: Sequence[Expr]) -> Expr:
    return functools.reduce(operator.and_, conditions)


def trace(function: Callable[..., Sampled], inputs: dict[str, Format], parameters: dict[str, Any]) -> VolumeGather:
    """Trace `function` for these formats. A parameter takes the place of an input of its name, which is not read."""
    volumes = {name: Volume(index, format_) for index, (name, format_) in enumerate(inputs.items())}
    words, word = function(**volumes | parameters)
    return VolumeGather(tuple(inputs.values()), word, words.args)
