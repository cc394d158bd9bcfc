"""Computes a `Sinc` resampling, a channel at a time.

The frames are made contiguous, so that an output sums whole registers. A widened filter goes frame by frame instead:
the registers hold the outputs that the frame adds to, and move on by a lane as each is finished. Its cost for a frame,
and its table, are then the same at every ratio.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from augprim.batches import devices
from augprim.compiler.kernel.array_boxes import Piece, Preparer
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import Launch
from augprim.compiler.kinds.sinc_resampling import PHASES, Sinc
from augprim.host.launch import listed_pieces
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm import ir, jit
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import LINE, Value, Variable
from augprim.host.llvm.simd import Simd
from augprim.host.resize import taps

_LINE_FLOATS = LINE // 4  # each row of the table starts on a cache line
_GROUP = 4  # outputs whose lanes are added up together
_BLOCK = 512  # frames whose phases are worked out together; it also bounds the length of a float32 running sum
_OUTPUT_COST, _TAP_COST, _FRAME_COST = 20, 1, 4
_LEAST_TILE = 8  # filters' lengths. Each tile of a widened filter reads one more than it has outputs for


def source(kernel: Sinc, target: Target) -> str:
    # The table is the second input.
    tile = Tile(Kernel(kernel.inputs * 2, kernel.output, ()), target)
    (_frame_by_frame if kernel.widened else _output_by_output)(kernel, tile)
    return ir.module(tile.function)


def _output_by_output(kernel: Sinc, tile: Tile) -> None:
    f, (clip, table, result) = tile.function, tile.views
    step, count = tile.axes[1]["step"], tile.y1 - tile.y0
    first, last = ((n.to("double") * step).intrinsic("ceil") for n in (tile.y0, tile.y1 - 1))
    start, length = first.to("i64") - kernel.lobes, (last - first).to("i64") + kernel.taps
    frames, outputs, offsets, rows, fractions = tile.reserve(length * 4, count * 4, count * 8, count * 4, count * 4)

    lanes = tile.simd.lanes
    with f.loop(0, count, lanes) as n:
        above = _store_phases(kernel, taps.outputs(tile, tile.y0 + n, tile.y1) * step, rows + n * 4, fractions + n * 4)
        # After adding 2^52, a double's low bits are the integer. Few CPUs convert a register to i64.
        (offsets + n * 8).store(((above - first + 2.0**52).view("i64") & (2**52 - 1)) << 2)

    low, high = start.max(0), (start + length).min(clip["height"])
    with f.when(high - low < length):
        f.fill(frames, 0, length * 4)
    with f.loop(tile.x0, tile.x1) as channel:
        _copy_strided(frames + (low - start) * 4, f.const(4), clip.address(channel, low), clip["pitch"], high - low)
        with f.loop(0, count, _GROUP) as n:
            products = []
            for k in range(_GROUP):
                window = frames + (offsets + n * 8 + 8 * k).load("i64")
                row = table.origin + (rows + n * 4 + 4 * k).load("i32").to("i64")
                fraction = (fractions + n * 4 + 4 * k).load("float").splat(lanes)
                products.append(_products(kernel, lanes, window, row, fraction))
            (outputs + n * 4).store(_totals(tile.simd, products))
        _copy_strided(result.address(channel, tile.y0), result["pitch"], outputs, f.const(4), count)


def _frame_by_frame(kernel: Sinc, tile: Tile) -> None:
    """A frame's cell is the ceiling of its position. Lane k of the totals is the output at cell - lobes + k."""
    f, (clip, table, result), lanes = tile.function, tile.views, tile.simd.lanes
    step, count = tile.axes[1]["step"], tile.y1 - tile.y0
    inverse = step.like(1) / step
    # A frame to spare at each end, against the rounding of these products.
    low = (((tile.y0 - kernel.lobes).to("double") * step).to("i64") - 1).max(0)
    high = (((tile.y1 - 1 + kernel.lobes).to("double") * step).to("i64") + 2).min(clip["height"])
    first_cell = (low.to("double") * inverse).intrinsic("ceil").to("i32")
    outputs, frames, cells, rows, fractions = tile.reserve((count + 2 * kernel.taps) * 4, *[f.const(4 * _BLOCK)] * 4)
    zero, starts = f.const(0, "float", lanes), range(0, kernel.taps, lanes)

    with f.loop(tile.x0, tile.x1) as channel:
        totals, cell, cursor = [Variable(zero) for _ in starts], Variable(first_cell), Variable(outputs)
        # Blocks start at multiples of their length, so that the tiles have no say in how a sum is rounded.
        with f.loop(low & -_BLOCK, high, _BLOCK) as block:
            start = block.max(low)
            length = (block + _BLOCK).min(high) - start
            _copy_strided(frames, f.const(4), clip.address(channel, start), clip["pitch"], length)
            with f.loop(0, length * 4, lanes * 4) as at:
                position = taps.outputs(tile, start + (at >> 2), high) * inverse
                (cells + at).store(_store_phases(kernel, position, rows + at, fractions + at).to("i32"))
                (frames + at).store((frames + at).load("float", lanes) * inverse.to("float"))
            (cells + length * 4).store(f.const(-1, "i32"))

            offset = Variable(f.const(0))
            with f.repeat() as more_cells:
                with f.when((own := (cells + offset.get()).load("i32")) > cell.get()):
                    cursor.get().store(totals[0].get().lane(0))
                    cursor.set(cursor.get() + 4)
                    cell.set(own)
                    _move_on(kernel, totals)
                sums = [Variable(zero) for _ in starts]
                with f.repeat() as more_frames:
                    at = offset.get()
                    row = table.origin + (rows + at).load("i32").to("i64")
                    value, fraction = ((each + at).load("float").splat(lanes) for each in (frames, fractions))
                    for tap, part in zip(starts, sums, strict=True):
                        part.set(value.intrinsic("fmuladd", _weights(kernel, row, tap, fraction), part.get()))
                    offset.set(at + 4)
                    more_frames.set((cells + at + 4).load("i32").equals(own))
                for total, part in zip(totals, sums, strict=True):
                    total.set(total.get() + part.get())
                more_cells.set(offset.get() < length * 4)
        for tap, total in zip(starts, totals, strict=True):
            (cursor.get() + 4 * tap).store(total.get())
        wanted = outputs + (tile.y0 + kernel.lobes - first_cell.to("i64")) * 4
        _copy_strided(result.address(channel, tile.y0), result["pitch"], wanted, f.const(4), count)


def _move_on(kernel: Sinc, totals: list[Variable]) -> None:
    """Move the totals down by a lane. Lanes beyond the taps may hold a NaN, and are left behind."""
    *whole, last = (total.get() for total in totals)
    lanes = last.lanes
    for total, low, high in zip(totals, whole, [*whole, last][1:], strict=False):
        total.set(low.shuffle(range(1, lanes + 1), high))
    totals[-1].set(last.shuffle([n if len(whole) * lanes + n < kernel.taps else lanes for n in range(1, lanes + 1)], 0))


def _store_phases(kernel: Sinc, position: Value, rows: Value, fractions: Value) -> Value:
    """Store the offsets of the positions' rows in the table, and their fractions. Return their ceilings."""
    above = position.intrinsic("ceil")
    fine = ((above - position) * PHASES).to("float")
    phase = fine.to("i32").min(PHASES - 1)
    rows.store(phase * (8 * _row_length(kernel)))
    fractions.store(fine - phase.to("float"))
    return above


def _weights(kernel: Sinc, row: Value, tap: int, fraction: Value) -> Value:
    weight, change = ((row + 4 * (tap + skip)).load("float", fraction.lanes) for skip in (0, _row_length(kernel)))
    return change.intrinsic("fmuladd", fraction, weight)


def preparer(kernel: Sinc, target: Target) -> Preparer:
    (function,) = jit.load(kernel.text, lambda: source(kernel, target), target, "tile")
    launch = listed_pieces.dense_launcher(function, _aligned_table(kernel), _row_step(kernel))

    def prepare(pieces: Sequence[Piece]) -> Launch:
        rows = []
        for sample, (read, written), (frames, outputs, channels, step) in pieces:
            cost = _OUTPUT_COST + _TAP_COST * kernel.taps * (step if kernel.widened else 1) + _FRAME_COST * step
            rows.append((sample, step, read, frames, channels, written, outputs, channels, channels, outputs, cost))
        return launch(rows)

    return prepare


def _row_step(kernel: Sinc) -> int:
    return _LEAST_TILE * _row_length(kernel) if kernel.widened else _LINE_FLOATS


def _row_length(kernel: Sinc) -> int:
    return -(-kernel.taps // _LINE_FLOATS) * _LINE_FLOATS


@functools.cache
def _aligned_table(kernel: Sinc) -> np.ndarray:
    size = 2 * PHASES * _row_length(kernel)
    memory = np.zeros(size + _LINE_FLOATS, np.float32)
    table = memory[-devices.address_of(memory) // 4 % _LINE_FLOATS :][:size].reshape(PHASES, 2, -1)
    table[..., : kernel.taps] = kernel.table
    return table


def _copy_strided(target: Value, target_pitch: Value, origin: Value, pitch: Value, count: Value) -> None:
    f, dense = target.function, target_pitch.equals(pitch)
    with f.when(count > 0):
        with f.when(dense):
            f.copy(target, origin, count * 4)
        with f.when(~dense), f.loop(0, count) as n:
            (target + n * target_pitch).store((origin + n * pitch).load("float"))


def _products(kernel: Sinc, lanes: int, frames: Value, row: Value, fraction: Value) -> Value:
    """Return a register whose lanes add up to one output."""
    total = None
    for tap in range(0, kernel.taps, lanes):
        weight, values = _weights(kernel, row, tap, fraction), (frames + 4 * tap).load("float", lanes)
        if tap + lanes > kernel.taps:  # a weight of 0 would not keep a NaN out
            values = values.shuffle([n if tap + n < kernel.taps else lanes + n for n in range(lanes)], 0)
        total = values * weight if total is None else values.intrinsic("fmuladd", weight, total)
    assert total is not None
    return total


def _totals(simd: Simd, registers: list[Value]) -> Value:
    """Sum the lanes of each of four registers."""

    def paired(a: Value, b: Value) -> Value:
        return simd.mix(a, b, (0, 2, 4, 6)) + simd.mix(a, b, (1, 3, 5, 7))

    return functools.reduce(Value.__add__, paired(paired(*registers[:2]), paired(*registers[2:])).split(_GROUP))
