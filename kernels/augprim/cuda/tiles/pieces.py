"""The pieces of a `Work`, as the generated code that sizes their tiles reads them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import VIEW, piece_record
from augprim.compiler.passes.flatten import Folds
from augprim.cuda.tiles.scalars import Num, Record, Scalar, Variable, loop, when, where
from augprim.host.llvm import ir


class Piece(NamedTuple):
    sample: Num
    target: Any  # a view: numbers by the names of `VIEW`
    sources: Sequence[Any]
    axes: Record  # across, then down; only a resampling may read them


class Pieces:
    """The `count` pieces that the records at an address give when folded. Loops take those `chosen`, or all."""

    def __init__(
        self, address: ir.Value, count: Scalar, kernel: Kernel, folds: Folds, chosen: Callable[[Piece], Scalar] | None
    ) -> None:
        self.function, self.count, self._folds, self._chosen = address.function, count, folds, chosen
        self._records = Record(address, piece_record(len(kernel.inputs)))
        self._formats = (*kernel.inputs, kernel.output)

    def at(self, index: Num) -> Piece:
        """Read a piece, and do to it as `Flattening.work` does."""
        planes, interleave, merges_rows = self._folds
        record = self._records.after(index // planes)
        views = [{name: record["views"][n][name] for name in VIEW.names or ()} for n in range(len(self._formats))]
        for view in views:
            view["offset"] += index % planes * view["plane"]
            view["width"] *= interleave
        if merges_rows:
            rows = views[-1]["height"]
            for view, format_ in zip(views, self._formats, strict=True):
                rows = where(view["pitch"].equals(view["width"] * format_.pixel_bytes), rows, 1)
            for view in views:
                view.update(width=view["width"] * rows, pitch=view["pitch"] * rows, height=view["height"] // rows)
        return Piece(record["sample"], views[-1], views[:-1], record["axes"])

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
