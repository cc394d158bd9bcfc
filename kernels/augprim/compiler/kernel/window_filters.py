"""The stages that compute a function of the square window around each value, and their NumPy interpretation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr, lies_within
from augprim.compiler.expr.primitives import INT

Evaluate = Callable[[Sequence[Expr], Callable[[Expr], Any]], list[Any]]

# Each border by OpenCV's name, with NumPy's for it.
BORDERS: dict[str, Any] = {"replicate": "edge", "constant": "constant", "reflect": "symmetric", "reflect101": "reflect"}


@dataclass(frozen=True, eq=False)
class Stencil:
    """A window filter that works down the columns and then across them, channel by channel.

    `columns` are functions of the `tap`s of one column, and `value` is one of those results at each `neighbour`ing
    column. So each column is computed once, for all the windows that hold it. Both may use uniform leaves.

    With `before`, a function of a pixel's channels as `leaves.point`s, the taps read that one plane instead, as if it
    had been stored in the input's depth. Its edge is always repeated.
    """

    size: int
    border: str  # one of `BORDERS`: what taps outside the input read
    columns: tuple[Expr, ...]
    value: Expr
    result: np.dtype[Any]
    before: Expr | None = None

    @property
    def roots(self) -> tuple[Expr, ...]:
        return (*self.columns, self.value, *(() if self.before is None else (self.before,)))

    def __str__(self) -> str:
        head = f"stencil to {self.result}, size {self.size}, border {self.border}"
        head += "" if self.before is None else f", before\n{graph.listing([self.before])}"
        return f"{head}, columns\n{graph.listing(self.columns)}\nvalue\n{graph.listing([self.value])}"

    def interpret(self, source: Any, evaluate: Evaluate) -> Any:
        """Filter a (channels, height, width) array, to which any `before` has been applied."""
        _, height, width = source.shape
        margin = ((0, 0), (self.size // 2,) * 2, (self.size // 2,) * 2)
        padded = np.pad(source, margin, BORDERS[self.border])
        columns = evaluate(self.columns, lambda tap: padded[:, tap.value :][:, :height])
        return evaluate([self.value], lambda at: columns[at.value.column][:, :, at.value.index :][:, :, :width])[0]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Picks one of the window's values by `min` and `max` alone, channel by channel. The edge is repeated.

    `row` are functions of the `tap`s of one row, left first. `values` are the results of several windows, each a row
    below the last, from those of their `neighbour`ing rows. So they can share the work on the rows that they share.
    A result must not depend on which of them it is.
    """

    size: int
    row: tuple[Expr, ...]
    values: tuple[Expr, ...]
    result: np.dtype[Any]
    before: ClassVar[None] = None

    @property
    def roots(self) -> tuple[Expr, ...]:
        return (*self.row, *self.values)

    def __str__(self) -> str:
        head = f"ranking to {self.result}, size {self.size}"
        return f"{head}, row\n{graph.listing(self.row)}\nvalues\n{graph.listing(self.values)}"

    def interpret(self, source: Any, evaluate: Evaluate) -> Any:
        (channels, height, width), reach, step = source.shape, self.size // 2, len(self.values)
        padded = np.pad(source, ((0, 0), (reach, reach + -height % step), (reach, reach)), "edge")
        rows, groups = evaluate(self.row, lambda tap: padded[:, :, tap.value :][:, :, :width]), -(-height // step)
        values = evaluate(self.values, lambda at: rows[at.value.column][:, at.value.index :: step][:, :groups])
        return np.stack(values, axis=2).reshape(channels, -1, width)[:, :height]


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Any function of the window's pixels, with all their channels. Unlike a `Stencil`, windows share no work.

    `values` are the channels of a result in `layout`. They may use the position, uniform leaves, and `leaves.point`s,
    which are the window's values as floats: row by row, pixel by pixel, channel by channel.
    """

    size: int
    border: str
    values: tuple[Expr, ...]
    layout: str
    result: np.dtype[Any]
    before: ClassVar[None] = None

    @property
    def roots(self) -> tuple[Expr, ...]:
        return self.values

    def __str__(self) -> str:
        head = f"neighbourhood to {self.layout}:{self.result}, size {self.size}, border {self.border}"
        return f"{head}, values\n{graph.listing(self.values)}"

    def place(self, point: Expr, channels: int) -> tuple[int, int, int]:
        """Return the row, the column and the channel of a point."""
        pixel, channel = divmod(point.value, channels)
        return pixel // self.size, pixel % self.size, channel

    def in_reading_order(self, channels: int) -> list[Expr]:
        """List the nodes so that each follows the last pixel that it needs, with the middle one first.

        A sum over the window then keeps few values alive. Taken result by result, it would keep them all.
        """
        last: dict[Expr, int] = {}
        for expr in graph.ordered(self.values):
            is_outer = expr.op == "point" and expr.value // channels != self.size**2 // 2
            last[expr] = expr.value // channels if is_outer else max((last[arg] for arg in expr.args), default=-1)
        return sorted(last, key=last.__getitem__)

    def interpret(self, source: Any, evaluate: Evaluate) -> Any:
        channels, height, width = source.shape
        padded = np.pad(source, ((0, 0), (self.size // 2,) * 2, (self.size // 2,) * 2), BORDERS[self.border])

        def read(point: Expr) -> Any:
            row, column, channel = self.place(point, channels)
            return padded[channel, row:, column:][:height, :width]

        return np.stack([np.broadcast_to(value, (height, width)) for value in evaluate(self.values, read)])


Window = Stencil | Ranking | Neighbourhood


def exact_in_16_bits(roots: Sequence[Expr]) -> set[Expr]:
    """Find the nodes that are exact in lanes of 16 bits, even two to a plain 32-bit integer."""
    found: set[Expr] = set()
    for expr in graph.ordered(roots):
        if expr.type == INT and lies_within(expr, -(2**15), 2**15 - 1) and found.issuperset(expr.args):
            scales = expr.op == "mul" and expr.args[1].op == "const"
            compares = expr.op in ("min", "max") and all(arg.bounds[0] >= 0 for arg in expr.args)
            if scales or compares or expr.op in ("tap", "neighbour", "const", "add", "sub"):
                found.add(expr)
    return found


def narrow_parts(value: Expr) -> tuple[list[Expr], Expr]:
    """Return the largest parts of `value` that are `exact_in_16_bits`, and `value` with part n as `neighbour(n, 0)`."""
    narrow = exact_in_16_bits([value])
    parts = [expr for expr in graph.ordered([value], narrow.__contains__) if expr in narrow and expr.op != "const"]
    given = {part: leaves.neighbour(n, 0, part) for n, part in enumerate(parts)}
    return parts, graph.replaced([value], given)[0]
