"""Computes maps that gather from anywhere: rotation, affine and perspective warps, remapping and lens effects."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from augprim.compiler.expr import graph, leaves
from augprim.compiler.expr.expression import Expr, is_const
from augprim.compiler.expr.leaves import Gather
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.passes import map_patterns
from augprim.host.launch.tile_function import Rows, Tile
from augprim.host.llvm import expressions, load_store
from augprim.host.llvm.expressions import Leaf, Scope
from augprim.host.llvm.ir import LINE, Value, Variable
from augprim.host.maps.gathers import LoadedWords, Sampler
from augprim.host.maps.row_loop import RowLoop

RUN = 256  # pixels whose positions are computed before any is gathered; also the width of a warp's tiles
# The CPU cannot predict a warp's reads. So every few rows the positions of a later row are computed too. Their distance
# from this row's is the drift, and until the next time each row prefetches at some of its own positions plus the drift.
_LOOK_EVERY, _LOOK_AHEAD = 16, 12
_FETCH_EVERY = 32  # bytes of a row, at most: with one fetch a line, a rotated row misses many
_WRITE_AHEAD = 2  # rows


class _Footprint(NamedTuple):
    """Identifies the gathers that one set of loads serves."""

    source: int
    size: int
    corner: tuple[int, ...]  # the identities of x and y

    @classmethod
    def of(cls, gather: Expr) -> _Footprint:
        return cls(gather.value.source, gather.value.size, tuple(map(id, gather.args)))


class WarpLoop(RowLoop):
    """Computes a row in two loops: positions, then pixels.

    In one loop, the chain from position to address to load to value is so long that the CPU cannot overlap iterations.
    """

    def __init__(self, tile: Tile) -> None:
        super().__init__(tile)
        kernel, f = tile.kernel, tile.function
        footprints = {_Footprint.of(gather): gather for gather in graph.find(kernel.values, "gather")}
        self._samplers = {each: Sampler(tile, tile.views[each.source], each.size) for each in footprints}
        late = set(graph.dependents(kernel.values, "gather"))
        # Gathers whose positions need no other gather, with a table of their offsets.
        self._located = {key: (g, f.buffer(4 * RUN)) for key, g in footprints.items() if late.isdisjoint(g.args)}
        needed = [arg for e in graph.ordered(kernel.values) if e in late and not self._is_located(e) for arg in e.args]
        changing = set(graph.dependents(kernel.values, "x", "load")) - late
        self._early = changing
        # Other values that the first loop hands to the second.
        columns = _by_column(kernel)
        self._carried = {e: f.buffer(4 * RUN) for e in _to_carry([*needed, *kernel.values], changing, set(columns))}
        self._columns = {e: f.buffer(4 * RUN) for e in columns}
        self._tabulated = Variable(f.const(-1))  # the first of those columns
        self._drifts = {footprint: f.buffer(4 * RUN + 64) for footprint in self._located if crosses_rows(kernel)}
        # Enough work to repay a step's tests, and dependency chains that overlap.
        self._registers = 4 if kernel.output.channels == 1 else 2
        self._step_pixels = self._registers * tile.simd.lanes

    def row(self, y: Value, staged: Sequence[Value] | None = None) -> None:
        with self._runs(y, staged) as (start, count):
            self._pixel_loop(y, count, self._targets(y, start), _WRITE_AHEAD)

    def stream(self) -> None:
        tile, f, output = self._tile, self._tile.function, self._tile.kernel.output
        writing = load_store.open_streams(f, output.planes, RUN * output.pixel_bytes)
        with writing as streams, f.loop(tile.y0, tile.y1) as y, self._runs(y, None) as (start, count):
            for stream, (address, _) in zip(streams, self._targets(y, start), strict=True):
                stream.seek(address, count * output.pixel_bytes, tile.views[-1]["pitch"] * _WRITE_AHEAD)
            self._pixel_loop(y, count, [(stream.chunk(), output.pixel_bytes) for stream in streams], 0)
            for stream in streams:
                stream.advance(count * output.pixel_bytes)

    @contextlib.contextmanager
    def _runs(self, y: Value, staged: Sequence[Value] | None) -> Iterator[tuple[Value, Value]]:
        """Loop over the runs of a row and fill the tables of positions. Yield the first column and the count."""
        tile, f = self._tile, self._tile.function
        with f.loop(0, tile.width, RUN) as position:
            start = position.min((tile.width - self._step_pixels).max(0))
            count = (tile.width - start).min(RUN)
            self._tabulate_columns(start, count)
            looks_ahead = ((y - tile.y0) & (_LOOK_EVERY - 1)).equals(0) & int(bool(self._drifts))
            with f.loop(looks_ahead.to("i64"), 1) as turn:
                self._position_loop((y - turn * _LOOK_AHEAD).min(tile.views[-1]["height"] - 1), start, count, staged)
                with f.when(looks_ahead):
                    self._update_drifts(count, turn < 0)
            yield start, count

    def _pixel_loop(self, y: Value, count: Value, targets: Rows, rows_ahead: int) -> None:
        tile, scope = self._tile, self._row_scope(y)
        with tile.row_steps(count, self._step_pixels, [], targets) as (x, _, writes):
            self._prefetch_inputs(x, y)
            lines = range(0, self._step_pixels * tile.kernel.output.pixel_bytes, LINE)
            for write, line in itertools.product(writes, lines) if self._drifts and rows_ahead else ():
                tile.function.prefetch(write + tile.views[-1]["pitch"] * rows_ahead + line)
            self._write(scope, self._table_offsets(x), writes)

    def _tabulate_columns(self, start: Value, count: Value) -> None:
        f, lanes = self._tile.function, self._tile.simd.lanes
        with f.when(~self._tabulated.get().equals(start)), f.loop(0, count.max(self._step_pixels), lanes) as x:
            self._tabulated.set(start)
            scope = self._tile.scope.inner()
            scope.define(leaves.X, self._tile.indices(self._left + start + x))
            scope.hoist(self._columns)
            for expr, table in self._columns.items():
                (table + x * 4).store(expressions.to_memory(scope[expr]))

    def _position_loop(self, y: Value, start: Value, count: Value, staged: Sequence[Value] | None) -> None:
        tile, scope = self._tile, self._row_scope(y)
        sources = self._sources(y, start, count, staged)
        pitches = [tile.views[n]["pitch"] for n in self._plane_sources]
        roots = [*(arg for gather, _ in self._located.values() for arg in gather.args), *self._carried]
        with tile.row_steps(count, self._step_pixels, sources, [], self._backwards()) as (x, reads, _):
            for read, pitch, (_, size) in zip(reads, pitches, sources, strict=True) if self._drifts else ():
                tile.function.prefetch_all(read + pitch * (_LOOK_AHEAD + 2), self._step_pixels * size)
            entries = self._table_offsets(x)
            scopes = [self._load_scope(scope, self._columns, at) for at in entries]
            expressions.render_interleaved(roots, [(own, self._loads(reads, n)) for n, own in enumerate(scopes)])
            for own, at in zip(scopes, entries, strict=True):
                for footprint, (gather, table) in self._located.items():
                    self._samplers[footprint].locate(own[gather.args[0]], own[gather.args[1]], table + at)
                for expr, table in self._carried.items():
                    (table + at).store(expressions.to_memory(own[expr]))

    def _table_offsets(self, x: Value) -> list[Value]:
        return [x * 4 + n * self._tile.simd.bytes for n in range(self._registers)]

    def _update_drifts(self, count: Value, is_later_row: Value) -> None:
        lanes = self._tile.simd.lanes
        for footprint, drifts in self._drifts.items():
            with self._tile.function.loop(0, count.max(self._step_pixels), lanes) as x:
                offsets = (self._located[footprint][1] + x * 4).load("i32", lanes)
                (drifts + x * 4).store(is_later_row.select(offsets, (drifts + x * 4).load("i32", lanes) - offsets))

    def _prefetch_inputs(self, x: Value, y: Value) -> None:
        tile, step = self._tile, self._step_pixels
        # The lanes take turns, at a changing pace. At an even one, a warp of some slope would meet the same few rows.
        turn = (y * (y + 1)) >> 1
        for footprint, drifts in self._drifts.items():
            format_ = tile.kernel.inputs[footprint.source]
            size = format_.pixel_bytes
            if self._samplers[footprint].has_float_planes:
                size *= footprint.size
            every = min(_FETCH_EVERY >> (size - 1).bit_length(), 4 if format_.is_packed else 16, step) or 1
            for lane in range(0, step, every):
                at = (x + (turn & (every - 1))) * 4 + 4 * lane
                offset, drift = ((table + at).load("i32") for table in (self._located[footprint][1], drifts))
                self._samplers[footprint].prefetch(offset + drift)

    def _write(self, outer: Scope, entries: list[Value], writes: list[Value]) -> None:
        """Gather and store one step. A step that lies entirely outside its input gathers nothing."""
        f, values, guards = self._tile.function, self._tile.kernel.values, self._guards()
        if not guards:
            self._store(writes, self._gather(outer, entries, values))
            return
        inside, lanes = guards[0].args[0], self._tile.simd.lanes
        scopes = [self._load_scope(outer, self._carried, at) for at in entries]
        masks = [scope.render([inside], self._leaf(scope, {}))[0] for scope in scopes]
        any_inside = functools.reduce(Value.__or__, masks).reduce("or")
        is_rgb = load_store.is_packed_rgb_bytes(self._tile.kernel.output)
        if set(values) == set(guards) and is_rgb and (footprint := self._copied_footprint()) is not None:
            black = f.const(0x010101 * load_store.black_byte(self._tile.kernel.output), "i32", lanes)
            moved = [Variable(black) for _ in entries]
            with f.when(any_inside):
                found = self._samplers[footprint].read(self._located[footprint][1] + entries[0], len(entries))
                for variable, mask, words in zip(moved, masks, found, strict=True):
                    variable.set(mask.select(words(0, 0)[0], black))
            for n, variable in enumerate(moved):
                target, data = writes[0] + 3 * n * lanes, variable.get().view("i8")
                load_store.store_rgb_bytes(self._tile.simd, target, data, pixel_step=4, channel_step=1)
            return
        held = [[Variable(outer[guard.args[2]]) for guard in guards] for _ in entries]
        with f.when(any_inside):
            for variable, value in zip(itertools.chain(*held), self._gather(outer, entries, guards), strict=True):
                variable.set(value)
        results = []
        for at, variables in zip(entries, held, strict=True):
            scope = self._load_scope(outer, self._carried, at)
            for guard, variable in zip(guards, variables, strict=True):
                scope.define(guard, variable.get())
            results += scope.render(values, self._leaf(scope, {}))
        self._store(writes, results)

    def _guards(self) -> list[Expr]:
        """Find the nodes `select(inside, ..., a fill)` of one condition, if they guard all located gathers."""
        values = self._tile.kernel.values
        selects = map_patterns.fills(values)
        for inside in dict.fromkeys(e.args[0] for e in selects if e.args[0] in self._early):
            guards = [e for e in selects if e.args[0] is inside]
            if not any(map(self._is_located, graph.ordered(values, set(guards).__contains__))):
                return guards
        return []

    def _copied_footprint(self) -> _Footprint | None:
        """Find a footprint whose RGB bytes are copied unchanged onto black, so that they need no unpacking."""
        kernel = self._tile.kernel
        for footprint, (gather, _) in self._located.items():
            if kernel.inputs[footprint.source] == kernel.output and footprint.size == 1:
                corner, dtype = (gather.args[0], gather.args[1]), kernel.output.dtype
                own = (leaves.gather(Gather(footprint.source, channel, 1, 0, 0), corner, dtype) for channel in range(3))
                if all(v.args[1] is g and is_const(v.args[2], 0) for v, g in zip(kernel.values, own, strict=True)):
                    return footprint
        return None

    def _load_scope(self, outer: Scope, tables: dict[Expr, Value], at: Value) -> Scope:
        scope = outer.inner()
        for expr, table in tables.items():
            scope.define(expr, expressions.from_memory(expr, table + at, outer.lanes))
        return scope

    def _gather(self, outer: Scope, entries: list[Value], roots: Sequence[Expr]) -> list[Value]:
        """Compute `roots` as if no `unless_nan` met a NaN. If one did, start again, so that no tap is kept for that."""
        guesses = graph.find(roots, "unless_nan")
        results, guessed = self._registers_of(outer, entries, roots, guesses)
        if not guesses:
            return results
        variables = list(map(Variable, results))
        pairs = zip(guessed[::2], guessed[1::2], strict=True)  # a step has an even count of registers
        has_nan = functools.reduce(Value.__or__, (a.binary("fcmp uno", b, "i1") for a, b in pairs))
        with self._tile.function.when(has_nan.reduce("or"), rarely=True):
            for variable, value in zip(variables, self._registers_of(outer, entries, roots, [])[0], strict=True):
                variable.set(value)
        return [variable.get() for variable in variables]

    def _registers_of(
        self, outer: Scope, entries: list[Value], roots: Sequence[Expr], guesses: Sequence[Expr]
    ) -> tuple[list[Value], list[Value]]:
        """Compute `roots`, and the quick values of `guesses`, for one register after the other."""
        count, results, guessed = len(entries), [], []
        loaded = {key: self._samplers[key].read(table + entries[0], count) for key, (_, table) in self._located.items()}
        for n, at in enumerate(entries):
            scope = self._load_scope(outer, self._carried, at)
            leaf = self._leaf(scope, {key: each[n] for key, each in loaded.items()})
            for guess in guesses:
                guessed += scope.render(guess.args[:1], leaf)
                scope.define(guess, guessed[-1])
            results += scope.render(roots, leaf)
        return results, guessed

    def _leaf(self, scope: Scope, loaded: dict[_Footprint, LoadedWords]) -> Leaf:
        def leaf(gather: Expr) -> Value:
            footprint = _Footprint.of(gather)
            if footprint not in loaded:
                loaded[footprint] = self._samplers[footprint].read_at(*scope.render(gather.args, leaf))
            return self._samplers[footprint].value(loaded[footprint], gather.value)

        return leaf

    def _is_located(self, expr: Expr) -> bool:
        return expr.op == "gather" and _Footprint.of(expr) in self._located


def _to_carry(needed: Sequence[Expr], changing: set[Expr], columns: set[Expr]) -> list[Expr]:
    """Choose the values to keep in tables. To test one against a constant costs no more than to load a condition."""
    # Of a condition that is the same down a column, the first loop has only the result.
    is_test = {e for e in needed if e.op == "lt" and e.args[0].op == "const" and e not in columns}
    return list(dict.fromkeys(e.args[1] if e in is_test else e for e in needed if e in changing))


def _by_column(kernel: Kernel) -> list[Expr]:
    """Find the outermost nodes that are the same in every row. A tile computes them once."""
    others = graph.dependents(kernel.values, "y", "load", "gather")
    columns = set(graph.dependents(kernel.values, "x")).difference(others)
    return [e for e in dict.fromkeys((*(arg for e in others for arg in e.args), *kernel.values)) if e in columns]


@functools.cache
def crosses_rows(kernel: Kernel) -> bool:
    """Return whether a row of the output may read many rows of an input."""
    return any(graph.find(gather.args[1:], "x", "load") for gather in graph.find(kernel.values, "gather"))
