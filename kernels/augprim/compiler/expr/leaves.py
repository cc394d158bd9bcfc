"""The leaves of an expression: the values that a schedule supplies.

A read gives a float depth as it is stored, and an integer depth as an int in 0..`Depth.span`, counted from its black.
For U8 and I8 that is the level.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.batches.formats import carrier, depth_of
from augprim.compiler.expr.expression import Expr, clamp, maximum, node
from augprim.compiler.expr.primitives import FLOAT, INT, Bounds

_INDEX: Bounds = (0, 2**31 - 1)
TARGET = -1  # in place of an input's number


class Field(NamedTuple):
    view: int  # an input's number, or TARGET
    name: str  # of `work.VIEW`


class Load(NamedTuple):
    source: int
    channel: int


class Gather(NamedTuple):
    """One value of the `size` x `size` block whose top left pixel is at the node's two arguments."""

    source: int
    channel: int
    size: int
    dx: int
    dy: int


class Voxel(NamedTuple):
    """One value of the cube of `size` voxels a side whose first voxel is at the node's three arguments."""

    source: int
    channel: int
    size: int
    dx: int
    dy: int
    dz: int


class Near(NamedTuple):
    source: int
    channel: int
    dx: int
    dy: int
    border: str


class Neighbour(NamedTuple):
    column: int  # which of the results of a stencil's column, or of a ranking's row
    index: int  # type: ignore[assignment]  # 0 is the window's first


# The position of the output pixel within its piece, and the piece's sample.
X = node("x", INT, bounds=_INDEX)
Y = node("y", INT, bounds=_INDEX)
Z = node("z", INT, bounds=_INDEX)  # only in a volume
SAMPLE = node("sample", INT, bounds=_INDEX)
# The argument of a resampling filter: the distance from the centre, in units of the filter's stretch.
DISTANCE = node("distance", FLOAT)
FILTER = node("filter", INT)  # of the axis that the distance lies on


def parameter(slot: int, type_: str, bounds: Bounds | None = None) -> Expr:
    """Read one 32-bit slot of the sample's packed parameters. A bool is an integer that is not zero."""
    return node("parameter", type_, (), slot, bounds)


def field(view: int, name: str) -> Expr:
    return node("field", INT, (), Field(view, name), _INDEX)


def load(source: int, channel: int, dtype: np.dtype[Any]) -> Expr:
    """Read the input at the output pixel's own position, or at its mirror image if the kernel says so."""
    return _read("load", (), Load(source, channel), dtype)


def inside(source: int, x: Expr, y: Expr, size: int) -> tuple[Expr, Expr]:
    """Clamp (x, y) to the nearest corner at which a block of `size` (1 or 2) pixels a side lies inside the input.

    Every computed address passes through here or one of the next two, so no schedule has to trust a coordinate.
    In an input that is only one pixel wide or high, the block's second column or row is the first again.
    """
    width, height = field(source, "width"), field(source, "height")
    return clamp(x, 0, maximum(width - size, 0)), clamp(y, 0, maximum(height - size, 0))


def block_at(source: int, x: Expr, y: Expr) -> tuple[Expr, Expr]:
    """Find the corner of the 2 x 2 block that holds a position inside the input. Any other gives some block inside."""
    last_x, last_y = (maximum(field(source, name) - 2, 0) for name in ("width", "height"))
    return node("umin", INT, (node("truncate", INT, (x,)), last_x)), node(
        "umin", INT, (node("truncate", INT, (y,)), last_y)
    )


def somewhere_inside(source: int, x: Expr, y: Expr) -> tuple[Expr, Expr]:
    """Keep (x, y) if it is inside the input, else give some pixel of its edge. It takes half the work of `inside`."""
    last_x, last_y = (maximum(field(source, name) - 1, 0) for name in ("width", "height"))
    return node("umin", INT, (x, last_x)), node("umin", INT, (y, last_y))


def gather(where: Gather, corner: tuple[Expr, Expr], dtype: np.dtype[Any]) -> Expr:
    """Read a value at a computed position. `corner` must come from `inside`, `block_at` or `somewhere_inside`."""
    return _read("gather", corner, where, dtype)


def extents(view: int) -> list[Expr]:
    """Return a volume's extents along x, y and z."""
    return [field(view, name) for name in ("width", "height", "depth")]


def cube_at(source: int, position: Sequence[Expr], size: int) -> tuple[Expr, ...]:
    """As `block_at`, for a cube of `size` (1 or 2) voxels a side. Any position outside gives some cube inside."""
    sides = zip(position, extents(source), strict=True)
    return tuple(node("umin", INT, (node("truncate", INT, (p,)), maximum(n - size, 0))) for p, n in sides)


def voxel(where: Voxel, corner: tuple[Expr, ...], dtype: np.dtype[Any]) -> Expr:
    """Read a number as it is stored, with no black taken off. `corner` must come from `cube_at`."""
    return node("voxel", FLOAT if dtype.kind == "f" else INT, corner, where)


def near(where: Near, dtype: np.dtype[Any]) -> Expr:
    """Read a value at a fixed distance from the pixel. No schedule sees this: `passes/near_reads.py` replaces it."""
    return _read("near", (), where, dtype)


def tap(index: int, dtype: np.dtype[Any]) -> Expr:
    """Read a value in one column of a stencil's window, or one row of a ranking's; 0 is the first."""
    return _read("tap", (), index, dtype)


def neighbour(column: int, index: int, like: Expr) -> Expr:
    return node("neighbour", like.type, (), Neighbour(column, index), like.bounds)


def point(index: int, bounds: Bounds | None = None) -> Expr:
    """Read an argument of one of a block transform's functions, of a stencil's `before`, or of a neighbourhood."""
    return node("point", FLOAT, (), index, bounds)


def _read(op: str, args: tuple[Expr, ...], value: Any, dtype: np.dtype[Any]) -> Expr:
    if carrier(dtype).kind == "f":
        return node(op, FLOAT, args, value)
    depth = depth_of(carrier(dtype))
    return node(op, INT, args, value, (depth.least, depth.span))
