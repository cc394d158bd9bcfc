"""Starts the generated function that computes one tile: it finds its piece, its parameters and scratch memory."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from augprim.batches.formats import ONE_CHANNEL, U8, Format
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr
from augprim.compiler.expr.leaves import Field
from augprim.compiler.expr.primitives import BOOL
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import AXIS, VIEW, Kind, piece_record
from augprim.host.launch import thread_pool
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.expressions import Scope, element_of
from augprim.host.llvm.ir import LINE, Function, Value, Variable, join
from augprim.host.llvm.simd import Simd

RAW_BYTES = Format(ONE_CHANNEL, U8)  # of an input that is no image, such as a schedule's own table
Rows: TypeAlias = list[tuple[Value, int]]  # the address of each row, and the bytes of one of its items


class Record(dict[str, Value]):
    """Loads the 8-byte fields of a NumPy record, at the point in the generated code where it is constructed."""

    def __init__(self, address: Value, dtype: np.dtype[Any]) -> None:
        for name, field in (dtype.fields or {}).items():
            self[name] = (address + field[1]).load("double" if field[0].kind == "f" else "i64")


def store_record(address: Value, dtype: np.dtype[Any], values: dict[str, Value]) -> None:
    """Store some fields of a NumPy record."""
    assert dtype.fields is not None
    for name, value in values.items():
        (address + dtype.fields[name][1]).store(value)


class View(Record):
    def __init__(self, address: Value, base: Value, format_: Format) -> None:
        super().__init__(address, VIEW)
        self.format = format_
        self.origin = base + self["offset"]

    def address(self, x: Value | int, y: Value, plane: Value | int = 0) -> Value:
        return self.origin + y * self["pitch"] + x * self.format.pixel_bytes + self["plane"] * plane

    def planes(self, x: Value, y: Value) -> list[Value]:
        return [self.address(x, y, plane) for plane in range(self.format.planes)]

    def prefetch(self, x: Value, y: Value, count: int) -> None:
        """Prefetch the cache lines of `count` pixels, which may lie outside the image."""
        for start in self.planes(x, y):
            start.function.prefetch_all(start, count * self.format.pixel_bytes)


class Tile:
    """Emits the prologue of a tile function, and holds the values that a schedule starts from.

    A call holds the pool's header, the table of pieces, the count of parameter sets, the bases and the parameters.
    A tile is five i64: its piece, and the columns x0..x1 and rows y0..y1 of that piece's target.
    """

    def __init__(self, kernel: Kernel, target: Target, name: str = "tile", streamed: bool = False) -> None:
        self.kernel, self.simd = kernel, Simd(target)
        self.streamed = streamed  # whether the result is written past the cache
        self.function = f = Function(name, 3, target.far_locality)
        call, tile, self._scratch = f.arguments
        index, self.x0, self.x1, self.y0, self.y1 = ((tile + 8 * n).load("i64") for n in range(5))
        self.width = self.x1 - self.x0

        formats = (*kernel.inputs, kernel.output)
        record = piece_record(len(kernel.inputs))
        assert record.fields is not None
        arguments = call + thread_pool.HEADER.size
        piece = arguments.load("ptr") + index * record.itemsize
        self.axes = [Record(piece + (record.fields["axes"][1] + n * AXIS.itemsize), AXIS) for n in range(2)]
        self.views = [
            View(
                piece + (record.fields["views"][1] + n * VIEW.itemsize), (arguments + (16 + 8 * n)).load("ptr"), format_
            )
            for n, format_ in enumerate(formats)
        ]
        self._sample, self._count = piece.load("i64"), (arguments + 8).load("i64")
        self._packed_params = arguments + (16 + 8 * len(formats)) + (self._count > 1).select(self._sample, 0) * 4
        self.scope = Scope(f, self.simd, {})

    def indices(self, first: Value) -> Value:
        """Return a register of i32 that counts up from `first`."""
        return self.function.vector(range(self.simd.lanes), "i32") + first.to("i32")

    def hoist(self, roots: Iterable[Expr]) -> None:
        """Compute the uniform parts of `roots`, ahead of any loop."""
        self.scope.render(graph.uniform(roots), lambda leaf: self.load_uniform(leaf).splat(self.simd.lanes))

    def reserve(self, *sizes: Value) -> list[Value]:
        """Allocate buffers for this thread, each with two cache lines to spare. A tile calls this at most once."""
        return reserve(self.function, *sizes)

    @contextlib.contextmanager
    def unless_columns_repeat(self) -> Iterator[None]:
        """Skip the block if the thread's last tile resampled the same columns, and so left the same tables."""
        axis = self.axes[0]
        fields = [self.x0, self.x1, self.views[0]["width"], axis["taps"], axis["limit"] | (axis["filter"] << 32)]
        key = join([*fields, *(axis[name].view("i64") for name in ("first", "step", "centre"))])
        previous = self._scratch + 16
        with self.function.when(~previous.load("i64", key.lanes).equals(key).reduce("and")):
            previous.store(key)
            yield

    @contextlib.contextmanager
    def row_steps(
        self, count: Value, step: int, sources: Rows, targets: Rows, backwards: Value | None = None
    ) -> Iterator[tuple[Value, list[Value], list[Value]]]:
        """Loop over `count` items of some rows, `step` items at a time.

        Yields the first item's index and its address in each source and target. No byte outside the rows is touched,
        and the body is emitted once: the last step overlaps the one before, and short rows go through the stack. Where
        `backwards` holds, the sources are read from their far end.
        """
        f, short = self.function, count < step
        rows = [(Variable(address), f.buffer(step * size), size) for address, size in (*sources, *targets)]
        with f.when(short, rarely=True):
            skip = f.const(0) if backwards is None else backwards.select(step - count, 0)
            for (address, size), (_, spare, _) in zip(sources, rows, strict=False):
                f.fill(spare, 0, f.const(step * size))  # leftover bytes might be subnormals, which are slow
                f.copy(spare + skip * size, address, count * size)
            for start, spare, _ in rows:
                start.set(spare)
        last = (count - step).max(0)
        starts = [(start.get(), size) for start, _, size in rows]
        with f.overlapping(last, step) as index:
            read = index if backwards is None else backwards.select(last - index, index)
            reads = [start + read * size for start, size in starts[: len(sources)]]
            yield index, reads, [start + index * size for start, size in starts[len(sources) :]]
        with f.when(short, rarely=True):
            for (address, size), (_, spare, _) in zip(targets, rows[len(sources) :], strict=True):
                f.copy(address, spare, count * size)

    def load_uniform(self, leaf: Expr) -> Value:
        if leaf.op == "sample":
            return self._sample.to("i32")
        if leaf.op == "field":
            field: Field = leaf.value
            return self.views[field.view][field.name].to("i32")
        param: Value = (self._packed_params + self._count * (4 * leaf.value)).load(element_of(leaf))
        return ~param.equals(0) if leaf.type == BOOL else param


def reserve(f: Function, *sizes: Value) -> list[Value]:
    """Do the work of `Tile.reserve`, in any function that the thread pool runs."""
    scratch = f.arguments[2]
    capacity = scratch + 8
    starts = [f.const(0)]
    for size in sizes:
        starts.append(starts[-1] + size.rounded_up(LINE) + 2 * LINE)
    with f.when(starts[-1] > capacity.load("i64"), rarely=True):
        f.call("free", "void", 0, scratch.load("ptr"))
        scratch.store(f.const(0, "i64", thread_pool.SCRATCH_FIELDS))
        memory = f.call("aligned_alloc", "ptr", 0, f.const(LINE), starts[-1])
        with f.when(memory.equals(0)):
            f.leave(1)
        scratch.store(memory)
        capacity.store(starts[-1])
    memory = scratch.load("ptr")
    return [memory + start for start in starts[:-1]]


def tile_with_buffer(kernel: Kind, target: Target, name: str = "tile") -> tuple[Tile, Value]:
    """Start a tile function with one more input, last, for tables or partial results. Return its address too."""
    tile = Tile(Kernel((*kernel.inputs, RAW_BYTES), kernel.output, ()), target, name)
    return tile, tile.views[-2].origin
