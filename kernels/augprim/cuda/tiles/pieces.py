"""The pieces of a `Work`, as the generated code that sizes their tiles reads them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.compiler.kernel.work import AXIS, VIEW, Work
from augprim.cuda.tiles.scalars import Num, Record, Scalar, Variable, loop, when
from augprim.host.llvm import ir


class Piece(NamedTuple):
    sample: Num
    target: Any
    sources: Sequence[Record]
    axes: Record  # across, then down; only a resampling may read them


def packed(work: Work) -> bytes:
    """Lay the work's tables end to end, as `Pieces` reads them."""
    tables = [work.sample.astype(np.int64, copy=False), work.target, *work.sources]
    if work.axes is not None:
        tables.append(work.axes)
    return b"".join([table.tobytes() for table in tables])


class Pieces:
    """The `count` pieces at an address. Loops take only those that are `chosen`, if that is given."""

    def __init__(self, address: ir.Value, count: Scalar, inputs: int, chosen: Callable[[Piece], Scalar] | None) -> None:
        self.function, self.count, self._chosen = address.function, count, chosen
        self._samples = Record(address, np.dtype(np.int64))
        views = Record(self._samples.after(count).address, VIEW)
        *self._views, end = (views.after(count * n) for n in range(inputs + 2))
        self._axes = Record(end.address, np.dtype((AXIS, (2,))))

    def at(self, index: Num) -> Piece:
        target, *sources = (views.after(index) for views in self._views)
        return Piece(self._samples.after(index).read(), target, sources, self._axes.after(index))

    @contextlib.contextmanager
    def each(self) -> Iterator[Piece]:
        with loop(self.function, 0, self.count) as index:
            piece = self.at(index)
            with contextlib.nullcontext() if self._chosen is None else when(self._chosen(piece)):
                yield piece

    def sum(self, term: Callable[[Piece], Num], zero: float = 0) -> Scalar:
        total = Variable(self.function, zero)
        with self.each() as piece:
            total.set(total.get() + term(piece))
        return total.get()
