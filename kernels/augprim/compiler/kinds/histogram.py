"""The kind of kernel that counts the levels of a piece and makes a table of the counts."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from augprim.batches.formats import ONE_CHANNEL, U8, Format
from augprim.compiler import interpreter
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import LEVELS, Expr, lies_within, node
from augprim.compiler.expr.primitives import INT
from augprim.compiler.kernel.array_boxes import Piece, summary_work
from augprim.compiler.kernel.work import Work

BINS = LEVELS + 1


class Counts(NamedTuple):
    """What an entry of the table may depend on."""

    level: Any
    up_to: Any  # the pixels at or below the level
    lowest: Any  # those at the lowest level that occurs
    pixels: Any


COUNTS = Counts(*(node("count", INT, (), name, (0, 2**31 - 1)) for name in Counts._fields))


@dataclass(frozen=True, eq=False)
class Histogram:
    """Counts `level`, a function of the loaded pixel. The target is a row of U8: `entry`, of `COUNTS`, for each level.

    A piece has fewer than 2^31 pixels, and may have none.
    """

    schedule: ClassVar[str] = "histogram"
    output: ClassVar[Format] = Format(ONE_CHANNEL, U8)
    width: ClassVar[int] = BINS

    inputs: tuple[Format, ...]
    level: Expr
    entry: Expr

    def __post_init__(self) -> None:
        # It becomes an address.
        if self.level.type != INT or not lies_within(self.level, 0, LEVELS):
            raise TypeError("a histogram counts an integer that is known to lie in 0..255")

    @functools.cached_property
    def text(self) -> str:
        return f"histogram {self.inputs[0]!r}\n{graph.listing([self.level])}\nentry\n{graph.listing([self.entry])}"

    def tabulate(self, pieces: Sequence[Piece]) -> Work:
        return summary_work(self, self.width, pieces)


def interpret(kernel: Histogram, work: Work, piece: int, bases: tuple[int, ...], packed_params: Any) -> None:
    source, target = interpreter.arrays_of(kernel, work, piece, bases)
    (levels,) = interpreter.evaluate([kernel.level], lambda load: interpreter.as_loaded(source[load.value.channel]))
    up_to = np.bincount(levels.ravel(), minlength=BINS).cumsum()
    counts = Counts(np.arange(BINS), up_to, up_to[np.argmax(up_to > 0)], levels.size)
    (entries,) = interpreter.evaluate([kernel.entry], lambda leaf: getattr(counts, leaf.value))
    target[0, 0, :BINS] = interpreter.as_stored(entries, U8)
