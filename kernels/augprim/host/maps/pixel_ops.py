"""Computes pixel ops, such as brightness and colour changes, in 32-bit lanes.

Whatever need not be computed for each pixel leaves the loop: long functions of one level become look-up tables, and
values that are the same down a column are cached.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from augprim.batches.formats import U8
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import LEVELS, Expr, lies_within, node
from augprim.compiler.expr.primitives import BOOL, INT
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.passes import map_patterns
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm import expressions, load_store
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.expressions import Leaf, Scope, element_of
from augprim.host.llvm.ir import Value, Variable, join
from augprim.host.maps import gathers
from augprim.host.maps.row_loop import RowLoop

_CACHED_BYTES = 16 << 10  # half of L1
_LEAST_SAVED = 6  # nodes for each pixel; fewer do not repay a column cache
_MOST_CACHED = 16
_LONG_CHAIN = 16  # nodes; from here on, a step of floats gains from more registers
TABLE_SIZE = LEVELS + 1
LEVEL = leaves.load(0, 0, U8)  # the argument of a curve: a part of a map that depends on one level alone
_LOOKUP_COST = 24  # a look-up by a load for each lane takes as long as an expression of so many nodes


class SplitMap(NamedTuple):
    """A map's expressions, split by how often they must be computed."""

    values: list[Expr]  # the kernel's, with its curves looked up
    cached: ColumnValues
    cost: int  # the nodes that are left for each pixel


@functools.cache
def split_map(kernel: Kernel) -> SplitMap:
    values = replace_curves(kernel.values)
    cached = _column_values(values if kernel.stage is None else [])  # a stage chooses the width of its own tiles
    return SplitMap(values, cached, len(graph.dependents(values, "x", "load", "gather")) - cached.saved)


@functools.cache
def supports(kernel: Kernel) -> bool:
    return all(map(map_patterns.run_of, graph.find(split_map(kernel).values, "gather")))


def step_pixels(kernel: Kernel, target: Target) -> int:
    """Return the number of pixels in one turn of the row loop."""
    return _registers(kernel, target.lanes) * target.lanes


@functools.cache
def _registers(kernel: Kernel, lanes: int) -> int:
    """Choose the registers of a step: enough to keep the CPU busy, and too few to spill or to compile slowly."""
    values, _, cost = split_map(kernel)
    if cost > 200:
        return 1
    if any(gather.value.size == 1 for gather in graph.find(values, "gather")):
        return 16 // lanes  # a shifted row has edges, where a whole step goes lane by lane
    waits = _longest_chain(values) >= _LONG_CHAIN and cost <= 150
    if kernel.output.channels > 1 and not (kernel.loaded[0].is_byte and kernel.output.is_byte):
        return 1 if cost < 24 else 4 if waits else 2
    if waits and cost <= 64 and (lanes == 8 or (lanes > 8 and len(kernel.inputs) == 1)) and not kernel.output.is_byte:
        return 8
    return 4 if cost <= 64 or lanes == 16 else 2


def _longest_chain(values: Sequence[Expr]) -> int:
    """Count the nodes on the longest way from a load to a result. Each has to wait for the one before."""
    lengths: dict[Expr, int] = {}
    for expr in graph.dependents(values, "load"):
        lengths[expr] = 1 + max((lengths.get(arg, 0) for arg in expr.args), default=0)
    return max(lengths.values(), default=0)


class PixelLoop(RowLoop):
    def __init__(self, tile: Tile) -> None:
        super().__init__(tile)
        kernel = tile.kernel
        self._values, cached, _ = split_map(kernel)
        reads = graph.find(self._values, "gather")
        self._registers = _registers(kernel, tile.simd.lanes)
        self._step_pixels = step_pixels(kernel, tile.simd.target)
        # From bytes to bytes, the order of the lanes is free, and nothing need cross the blocks of a register.
        self._in_blocks = (self._registers == 4 and not cached.values and not reads) and all(
            format_.is_byte and format_.channels == 1
            for format_ in (kernel.output, *(kernel.loaded[n] for n in self._loaded))
        )
        curves = dict.fromkeys(entry.value for entry in graph.find(self._values, "entry"))
        self._tables = {curve: LookupTable(tile, curve.expr) for curve in curves}
        self._columns = ColumnCache(tile, cached, self._step_pixels) if cached.values else None
        self._runs = gathers.ContiguousGathers(tile, reads, self._step_pixels) if reads else None

    def _row_scope(self, y: Value) -> Scope:
        scope = super()._row_scope(y)
        if self._columns is not None:
            self._columns.refresh(scope, y)
        if self._runs is not None:
            self._runs.start_row(scope)
        # LLVM carries a condition between basic blocks in narrow lanes, and then narrows all that it meets.
        conditions = (expr for expr in graph.ordered(self._values, scope.__contains__) if expr.type == BOOL)
        self._conditions = {expr: scope[expr].to("i32") for expr in conditions if expr in scope}
        return scope

    def _step(self, scope: Scope, x: Value, reads: list[Value], writes: list[Value]) -> None:
        scopes = [scope.inner() for _ in range(self._registers)]
        if self._runs is not None:
            self._runs.read(scope, self._left + x, scopes)
        for inner, (expr, mask) in itertools.product(scopes, self._conditions.items()):
            inner.define(expr, mask < 0)
        registers = [(inner, self._leaves(inner, x, reads, n)) for n, inner in enumerate(scopes)]
        self._store(writes, expressions.render_interleaved(self._values, registers))

    def _leaves(self, scope: Scope, x: Value, reads: list[Value], register: int) -> Leaf:
        pixels, load = self._lane_pixels(register), self._loads(reads, register)
        scope.define(leaves.X, self._tile.function.vector(pixels, "i32") + (self._left + x).to("i32"))
        if self._columns is not None:
            self._columns.load(scope, x, pixels[0])

        def leaf(expr: Expr) -> Value:
            return load(expr) if expr.op == "load" else self._tables[expr.value][scope.render(expr.args, leaf)[0]]

        return leaf


class ColumnValues(NamedTuple):
    """The values to cache for each column. They depend on the row only through `floors`, which seldom change."""

    values: list[Expr]
    floors: set[Expr]
    saved: int  # nodes

    @property
    def widest(self) -> int:
        """The most columns that a tile may have, for the cache to fit."""
        return _CACHED_BYTES // (4 * len(self.values)) & -64


def _column_values(roots: Sequence[Expr]) -> ColumnValues:
    nodes, across = graph.ordered(roots, lambda expr: expr.op == "gather"), set(graph.dependents(roots, "x"))
    varying, floors = set(graph.dependents(roots, "load", "gather", "entry")), set()
    for expr in nodes:
        if expr.op == "floor" and expr not in across and expr not in varying:
            floors.add(expr)
        elif expr is leaves.Y or not varying.isdisjoint(expr.args):
            varying.add(expr)
    invariant = across.intersection(nodes) - varying
    used = (*(arg for expr in nodes if expr in varying for arg in expr.args), *roots)
    values = [expr for expr in dict.fromkeys(used) if expr in invariant and expr is not leaves.X]
    saved = len(invariant) - len(values)
    if saved < _LEAST_SAVED or len(values) > _MOST_CACHED:
        return ColumnValues([], set(), 0)
    return ColumnValues(values, floors, saved)


class ColumnCache:
    """Caches values for each column of a tile at most `widest` wide. Construct it ahead of the loops."""

    def __init__(self, tile: Tile, cached: ColumnValues, step_pixels: int) -> None:
        self._tile, self._step_pixels, f = tile, step_pixels, tile.function
        self._memory = f.buffer(_CACHED_BYTES)
        self._offsets = {expr: 4 * n * cached.widest for n, expr in enumerate(cached.values)}
        self._groups: dict[tuple[Expr, ...], list[Expr]] = {}
        for expr in cached.values:
            self._groups.setdefault(tuple(filter(cached.floors.__contains__, graph.ordered([expr]))), []).append(expr)
        self._before = {floor: Variable(f.const(0, "float")) for floors in self._groups for floor in floors}

    def refresh(self, row: Scope, y: Value) -> None:
        tile, f, lanes = self._tile, self._tile.function, self._tile.simd.lanes
        for floors, values in self._groups.items():
            stale = y.equals(tile.y0)
            for floor in floors:
                stale |= ~row[floor].lane(0).equals(self._before[floor].get())
            with f.when(stale), f.loop(0, tile.width.max(self._step_pixels), lanes) as x:
                scope = row.inner()
                scope.define(leaves.X, tile.indices(tile.x0 + x))
                scope.hoist(values)
                for expr in values:
                    stored = expressions.to_memory(scope[expr])
                    (self._memory + x * 4 + self._offsets[expr]).store(stored)
        for floor, before in self._before.items():
            before.set(row[floor].lane(0))

    def load(self, scope: Scope, x: Value, skip: int) -> None:
        """Define the values for the register that starts `x` + `skip` columns into the tile."""
        start = self._memory + x * 4
        for expr, offset in self._offsets.items():
            scope.define(expr, expressions.from_memory(expr, start + (offset + 4 * skip), scope.lanes))


class Curve:
    """Wraps a curve as a node's value. Values are compared by `repr`, which here, unlike for an `Expr`, is unique."""

    def __init__(self, expr: Expr) -> None:
        self.expr = expr


def replace_curves(values: Sequence[Expr]) -> list[Expr]:
    """Replace each curve that is long or gathers by an "entry" node, whose argument is the level."""
    level_of, entries, shared = map_patterns.curves(values), dict[Expr, Expr](), functools.cache(Curve)
    for end in (end for end in level_of if end.type != BOOL):
        (curve,) = graph.replaced([end], {level_of[end]: LEVEL})
        if graph.find([curve], "gather") or len(graph.dependents([curve], "load")) > _LOOKUP_COST:
            (level,) = graph.replaced([level_of[end]], entries)
            entries[end] = node("entry", end.type, (level,), shared(curve), end.bounds)
    return graph.replaced(values, entries)


@contextlib.contextmanager
def each_table_entry(tile: Tile, curve: Expr, flipped: int = 0) -> Iterator[tuple[Value, Value]]:
    """Loop over a table by registers, yielding the first index and the entries. An index is a level XOR `flipped`."""
    samplers = gathers.samplers_for(tile, graph.find([curve], "gather"))
    with tile.function.loop(0, TABLE_SIZE, tile.simd.lanes) as index:
        scope = tile.scope.inner()
        scope.define(LEVEL, tile.indices(index) ^ flipped)

        def gathered(gather: Expr) -> Value:
            sampler = samplers[gather.value.source, gather.value.size]
            return sampler.value(sampler.read_at(*scope.render(gather.args, gathered)), gather.value)

        yield index, scope.render([curve], gathered)[0]


class LookupTable:
    """Holds one curve's entries. Construct it ahead of the loops."""

    def __init__(self, tile: Tile, curve: Expr) -> None:
        self._simd, self._entries = tile.simd, tile.function.buffer(4 * TABLE_SIZE)
        self._element = element_of(curve)
        whole = curve.args[0] if curve.op == "to_float" else curve
        self._of_bytes = tile.simd.target.permutes_bytes and whole.type == INT and lies_within(whole, 0, LEVELS)
        with each_table_entry(tile, whole if self._of_bytes else curve) as (index, entries):
            if self._of_bytes:
                load_store.store_values(tile.simd, self._entries + index, U8, [entries])
            else:
                (self._entries + index * 4).store(entries)

    def __getitem__(self, level: Value) -> Value:
        if self._of_bytes:
            return (self._simd.look_up(self._entries, level.view("i8")).view("i32") & LEVELS).to(self._element)
        if self._simd.target.x86_intrinsics and self._simd.target.gathers:
            return self._simd.gather(self._entries, level << 2, "i32").view(self._element)
        spilled = level.function.buffer(self._simd.bytes)
        spilled.store(level, volatile=True)  # a scalar load of an index is cheaper than taking it from a register
        indices = (gathers.offset_at(spilled, lane) for lane in range(level.lanes))
        return join([(self._entries + index * 4).load(self._element) for index in indices])
