"""The stage of a block transform, as in JPEG, and its NumPy interpretation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from augprim.batches.formats import F32
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr

SIDE = 8


@dataclass(frozen=True, eq=False)
class Blocks:
    """Takes the input apart into planes, and changes the coefficients of each plane's 8 x 8 blocks.

    The first plane is `whole`, a function of a pixel's channels as loaded. Three channels give two `halved` planes
    too, with a value for each 2 x 2 pixels: functions of each channel's sum, taken down both columns and then across.
    The input's last row and column are repeated until all blocks are full.

    A block goes `forward` along each row, then down each column. Each coefficient becomes the `step` of itself and of
    the `weight` of its entry in the plane's table. Then the block takes the `inverse` down each column, and along each
    row. The stage gives the planes as channels, each value of a halved one repeated over its pixels.

    Each function has its arguments as `leaves.point`s, and may use uniform leaves.
    """

    whole: Expr
    halved: tuple[Expr, ...]
    forward: tuple[Expr, ...]
    tables: tuple[tuple[float, ...], ...]  # for each plane, row by row
    weight: Expr
    step: Expr
    inverse: tuple[Expr, ...]
    result: ClassVar[np.dtype[Any]] = F32

    @property
    def functions(self) -> dict[str, tuple[Expr, ...]]:
        return {
            "whole": (self.whole,),
            "halved": self.halved,
            "forward": self.forward,
            "weight": (self.weight,),
            "step": (self.step,),
            "inverse": self.inverse,
        }

    @property
    def roots(self) -> tuple[Expr, ...]:
        return tuple(root for roots in self.functions.values() for root in roots)

    @property
    def span(self) -> int:
        """The side of the smallest square of pixels that fills a block in every plane."""
        return 2 * SIDE if self.halved else SIDE

    def __str__(self) -> str:
        listings = (f"{name}\n{graph.listing(roots)}" for name, roots in self.functions.items())
        return "\n".join([f"blocks, tables {self.tables}", *listings])


def interpret(stage: Blocks, source: Any, call: Callable[[Sequence[Expr], Any], list[Any]]) -> Any:
    """Transform a (channels, height, width) array. `call(roots, points)` evaluates one of the stage's functions."""
    _, height, width = source.shape
    padded = np.pad(source.astype(np.float32), ((0, 0), (0, -height % stage.span), (0, -width % stage.span)), "edge")
    columns = padded[:, ::2] + padded[:, 1::2]
    planes = call([stage.whole], padded) + call(stage.halved, columns[..., ::2] + columns[..., 1::2])

    def along(axis: int, function: Sequence[Expr], blocks: Any) -> Any:
        return np.stack(call(function, np.moveaxis(blocks, axis, 0)), axis)

    results = []
    for plane, table in zip(planes, stage.tables, strict=True):
        blocks = plane.reshape(len(plane) // SIDE, SIDE, -1, SIDE)
        blocks = along(1, stage.forward, along(3, stage.forward, blocks))
        (weights,) = call([stage.weight], [np.reshape(table, (SIDE, 1, SIDE))])
        (blocks,) = call([stage.step], [blocks, weights])
        blocks = along(3, stage.inverse, along(1, stage.inverse, blocks))
        scale = padded.shape[1] // len(plane)
        results.append(blocks.reshape(plane.shape).repeat(scale, 0).repeat(scale, 1)[:height, :width])
    return np.stack(results)
