"""Computes a `Histogram`. The levels of a run of pixels are computed in registers, then counted one by one."""

from __future__ import annotations

from augprim.batches.formats import U8
from augprim.compiler.kernel.array_boxes import Preparer
from augprim.compiler.kinds.histogram import BINS, Counts, Histogram
from augprim.host.arrays import box_jobs
from augprim.host.launch.pixel_launch import Launcher
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm import load_store
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import LINE, Value, Variable, module

_RUN = 2048
_SLOT_BYTES = 4 * BINS
# Neighbours are often equal, and an increment waits for the last one of its counter. So they use copies in turn.
_COPIES = 8
_COPY_BYTES = _SLOT_BYTES + LINE  # no two copies of a counter lie 4 KiB apart, which the CPU would take for one address


def source(kernel: Histogram, target: Target) -> str:
    passes = box_jobs.Passes(kernel, target, _SLOT_BYTES)
    _emit_part(kernel, passes)
    _emit_finish(kernel, passes)
    return module(passes.part.function, passes.finish.function)


def preparer(kernel: Histogram, target: Target) -> Preparer:
    return box_jobs.preparer(kernel, target, lambda: source(kernel, target), _SLOT_BYTES, _cost(kernel))


def direct(kernel: Histogram, target: Target) -> Launcher:
    return box_jobs.direct(kernel, target, lambda: source(kernel, target), _SLOT_BYTES, _cost(kernel))


def _cost(kernel: Histogram) -> int:
    return 5 + kernel.inputs[0].channels


def _emit_part(kernel: Histogram, passes: box_jobs.Passes) -> None:
    tile = passes.part
    f, lanes = tile.function, tile.simd.lanes
    counters = f.buffer(_COPIES * _COPY_BYTES)
    f.fill(counters, 0, f.const(_COPIES * _COPY_BYTES))

    def count(level: Value, copy: int) -> None:
        counter = counters + copy * _COPY_BYTES + level.load("i8").to("i64", unsigned=True) * 4
        counter.store(counter.load("i32") + 1)

    with f.loop(tile.y0, tile.y1) as y, f.loop(tile.x0, tile.x1, _RUN) as x:
        length = (tile.x1 - x).min(_RUN)
        levels, whole = _levels(kernel, tile, x, y, length), length & -_COPIES
        with f.when(whole > 0), f.loop(0, whole, _COPIES) as at:
            for copy in range(_COPIES):
                count(levels + at + copy, copy)
        with f.when(whole < length), f.loop(whole, length) as at:
            count(levels + at, 0)
    slot = passes.own_slot()
    with f.loop(0, _SLOT_BYTES, 4 * lanes) as at:
        first, *others = ((counters + at + copy * _COPY_BYTES).load("i32", lanes) for copy in range(_COPIES))
        (slot + at).store(sum(others, first))


def _levels(kernel: Histogram, tile: Tile, x: Value, y: Value, length: Value) -> Value:
    """Compute the run's levels as bytes, and return their address."""
    view, simd = tile.views[0], tile.simd
    if kernel.level.op == "load" and view.format == kernel.output:
        return view.address(x, y)
    levels = tile.function.buffer(_RUN)
    planes = [(plane, view.format.pixel_bytes) for plane in view.planes(x, y)]
    with tile.row_steps(length, simd.lanes, planes, [(levels, 1)]) as (_, reads, (write,)):
        channels = load_store.load_pixels(simd, reads, view.format)
        level = tile.scope.inner().render([kernel.level], lambda load: channels[load.value.channel])
        load_store.store_values(simd, write, U8, level)
    return levels


def _emit_finish(kernel: Histogram, passes: box_jobs.Passes) -> None:
    tile = passes.finish
    f, simd, lanes = tile.function, tile.simd, tile.simd.lanes
    counts = f.buffer(_SLOT_BYTES)
    f.fill(counts, 0, f.const(_SLOT_BYTES))
    with passes.each_slot() as slot, f.loop(0, _SLOT_BYTES, 4 * lanes) as at:
        (counts + at).store((counts + at).load("i32", lanes) + (slot + at).load("i32", lanes))
    up_to, lowest = (Variable(f.const(0, "i32")) for _ in range(2))
    with f.loop(0, _SLOT_BYTES, 4) as at:
        up_to.set(up_to.get() + (counts + at).load("i32"))
        lowest.set((lowest.get() > 0).select(lowest.get(), up_to.get()))
        (counts + at).store(up_to.get())
    with f.loop(0, BINS, lanes) as level:
        levels, at_most = tile.indices(level), (counts + level * 4).load("i32", lanes)
        known = Counts(levels, at_most, lowest.get().splat(lanes), up_to.get().splat(lanes))
        (entry,) = tile.scope.inner().render([kernel.entry], lambda leaf: getattr(known, leaf.value))
        load_store.store_values(simd, tile.views[-1].origin + level, U8, [load_store.storable(simd, entry, U8)])
