"""The pieces of a `Work`, as the generated code that sizes their tiles reads them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from augprim.compiler.kernel.work import piece_record
from augprim.cuda.tiles.scalars import Num, Record, Scalar, Variable, loop, when
from augprim.host.llvm import ir


class Piece(NamedTuple):
    sample: Num
    target: Any
    sources: Sequence[Record]
    axes: Record  # across, then down; only a resampling may read them


class Pieces:
    """The `count` records of pieces at an address. Loops take only those that are `chosen`, if that is given."""

    def __init__(self, address: ir.Value, count: Scalar, inputs: int, chosen: Callable[[Piece], Scalar] | None) -> None:
        self.function, self.count, self._chosen = address.function, count, chosen
        self._records, self._inputs = Record(address, piece_record(inputs)), inputs

    def at(self, index: Num) -> Piece:
        record = self._records.after(index)
        *sources, target = (record["views"][n] for n in range(self._inputs + 1))
        return Piece(record["sample"], target, sources, record["axes"])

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
