"""Moves work out of a map's pixel loop: into lookup tables, values of a row or a column, and reads of row segments.

Each such expression becomes a leaf, which reads what the block has computed beforehand. See pixel_map.cuh.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augprim.batches.formats import F32, U8
from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import LEVELS, Expr, from_bits, node, to_bits, to_int
from augprim.compiler.expr.leaves import X, Y
from augprim.compiler.expr.primitives import BOOL, FLOAT, INT, PRIMITIVES
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.passes import map_patterns

LEVEL = node("level", INT, bounds=(0, LEVELS))  # the index of a lookup table
_FIRST_X = node("first_x", INT, bounds=X.bounds)  # of a thread's run

# Costs count instructions.
_COSTS = {"div": 10, "sqrt": 10, "gather": 100}
_LOOKUP_COST = 8  # from this cost on, a lookup is cheaper
# The same limits for all that depends on the row alone, which a run shares anyway; on the column; on a band of rows.
_ROW_COST, _COLUMN_COST, _BAND_COST = 16, 10, 16

# Long chains must still fit shared memory and the registers.
_MOST_LOOKUPS, _MOST_WORDS, _MOST_CACHED = 12, 32, 16


class Lookup(NamedTuple):
    """A table in shared memory that holds `value` at each `LEVEL`, as if stored in `dtype`."""

    value: Expr
    dtype: np.dtype[Any]

    @property
    def bytes(self) -> int:
        return (LEVELS + 1) * self.dtype.itemsize


class Segment(NamedTuple):
    """Row `dy` of the footprints that a run gathers side by side, from the corner (x, y) on."""

    source: int
    size: int
    x: Expr
    y: Expr
    dy: int


class LookupRead(NamedTuple):
    number: int  # of the lookup table
    dtype: np.dtype[Any]


class SegmentRead(NamedTuple):
    number: int  # of the segment
    gather: leaves.Gather

    @property
    def source(self) -> int:
        return self.gather.source


@dataclasses.dataclass(frozen=True)
class Mapping:
    """The `values` that stay in the pixel loop, and what they read."""

    values: tuple[Expr, ...]
    lookups: tuple[Lookup, ...] = ()
    segments: tuple[Segment, ...] = ()
    # The rest are 32-bit words. In shared memory, the columns' follow the lookup tables, and the rows' come last.
    columns: tuple[Expr, ...] = ()
    rows: tuple[Expr, ...] = ()
    # A thread goes down its columns, and keeps `cached` in registers until a row has other `cache_keys`.
    cached: tuple[Expr, ...] = ()
    cache_keys: tuple[Expr, ...] = ()

    @property
    def has_tables(self) -> bool:
        return bool(self.lookups or self.columns or self.rows)

    @property
    def row_bytes(self) -> int:
        return -(-len(self.rows) // 4) * 16

    def rows_start(self, width: int) -> int:
        """Find where the rows' values start in shared memory, for tiles of at most this width."""
        return sum(lookup.bytes for lookup in self.lookups) + 4 * width * len(self.columns)


def mapping_of(kernel: Kernel) -> Mapping:
    """Split the map. A kernel with a stage, or with a gather that must stay one, is left as it is."""
    if kernel.stage is not None:
        return Mapping(kernel.values)
    values, lookups = _with_lookups(kernel)
    values, segments = _with_segments(values)
    if graph.find([*values, *(lookup.value for lookup in lookups)], "gather") or len(lookups) > _MOST_LOOKUPS:
        return Mapping(kernel.values)

    floors = {expr for expr in _functions_of([Y], values) if expr.op == "floor"}
    banded = set(_functions_of([X, *floors], values)) - {*_functions_of([X], values), *_functions_of(floors, values)}
    values, cached = _hoisted(values, banded, "cached", _BAND_COST, _MOST_CACHED)
    roots = [*values, *cached, *(to_bits(expr) for expr in graph.ordered(cached) if expr in floors)]
    roots, columns = _hoisted(roots, set(_functions_of([X], roots)), "column_word", _COLUMN_COST, _MOST_WORDS)
    roots, rows = _hoisted(roots, set(_functions_of([Y], roots)), "row_word", _ROW_COST, _MOST_WORDS)
    first, last = len(values), len(values) + len(cached)
    return Mapping(
        tuple(roots[:first]), lookups, segments, columns, rows, tuple(roots[first:last]), tuple(roots[last:])
    )


def _with_lookups(kernel: Kernel) -> tuple[list[Expr], tuple[Lookup, ...]]:
    lookups: dict[Lookup, int] = {}
    given: dict[Expr, Expr] = {}
    levels = {
        end: level
        for end, level in map_patterns.curves(kernel.values).items()
        if _cost(_functions_of([level], [end], "gather")) >= _LOOKUP_COST
    }

    def entry(value: Expr, dtype: np.dtype[Any], level: Expr) -> Expr:
        lookup = Lookup(graph.substitute([value], _as_direct_read, {level: LEVEL})[0], dtype)
        where, index = LookupRead(lookups.setdefault(lookup, len(lookups)), dtype), graph.replaced([level], given)[0]
        like = leaves.load(0, 0, dtype)
        return node("entry", like.type, (index,), where, like.bounds)

    # A result is looked up ready to be stored.
    operands = {arg for expr in graph.ordered(kernel.values) for arg in expr.args}
    for end, level in levels.items():
        if end in operands and map_patterns.is_level(end):
            given[end] = entry(end, U8, level)
        elif end in operands:
            given[end] = _from_word(to_bits(entry(from_bits(_word(end)), F32, level)), end)
    stored = U8 if kernel.output.is_byte else kernel.output.dtype
    values = [
        entry(value, stored, levels[value]) if value in levels else graph.replaced([value], given)[0]
        for value in kernel.values
    ]
    return values, tuple(lookups)


def _with_segments(roots: Sequence[Expr]) -> tuple[list[Expr], tuple[Segment, ...]]:
    segments: dict[Segment, int] = {}
    given = {}
    for gather in graph.find(roots, "gather"):
        if (run := map_patterns.run_of(gather)) is not None:
            where, x = gather.value, _FIRST_X if run.shift is None else _FIRST_X + run.shift
            number = segments.setdefault(Segment(where.source, run.size, x, gather.args[1], where.dy), len(segments))
            given[gather] = node("segment_read", gather.type, (), SegmentRead(number, where), gather.bounds)
    return graph.replaced(roots, given), tuple(segments)


def _hoisted(roots: list[Expr], nodes: set[Expr], op: str, cost: int, most: int) -> tuple[list[Expr], tuple[Expr, ...]]:
    """Replace `nodes` in `roots` by `op` leaves. Return the new roots, and the words that those leaves stand for."""
    used = [arg for user in graph.ordered(roots) if user not in nodes for arg in user.args]
    kept = [expr for expr in dict.fromkeys([*used, *roots]) if expr in nodes]
    if _cost(nodes) < cost or len(kept) > most:
        return roots, ()
    given = {expr: _from_word(node(op, INT, (), n), expr) for n, expr in enumerate(kept)}
    return graph.replaced(roots, given), tuple(map(_word, kept))


def _functions_of(arguments: Collection[Expr], roots: Sequence[Expr], *reads: str) -> list[Expr]:
    """Find the nodes that depend on `arguments` and on nothing else that varies, through primitives and `reads`."""
    uniform, found = set(graph.uniform(roots)), dict.fromkeys(arguments)
    for expr in graph.ordered(roots):
        computed = (expr.op in PRIMITIVES or expr.op in reads) and expr not in uniform
        if computed and all(arg in found or arg in uniform for arg in expr.args):
            found[expr] = None
    return list(found)[len(arguments) :]


def _cost(nodes: Iterable[Expr]) -> int:
    return sum(_COSTS.get(expr.op, 1) for expr in nodes)


def _word(expr: Expr) -> Expr:
    return to_bits(expr) if expr.type == FLOAT else to_int(expr)


def _from_word(word: Expr, like: Expr) -> Expr:
    return from_bits(word) if like.type == FLOAT else word > 0 if like.type == BOOL else word


def _as_direct_read(leaf: Expr) -> Expr:
    is_single = leaf.op == "gather" and leaf.value.size == 1
    return node("direct_read", leaf.type, leaf.args, leaf.value, leaf.bounds) if is_single else leaf
