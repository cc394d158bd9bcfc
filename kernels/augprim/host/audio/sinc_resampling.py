"""Computes a `Sinc` resampling. A channel's frames are made contiguous, so that an output sums whole registers."""

from __future__ import annotations

import functools

import numpy as np

from augprim.batches import devices
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import Launch, Work
from augprim.compiler.kinds.sinc_resampling import PHASES, Sinc
from augprim.host.launch import tiling
from augprim.host.launch.tile_function import Tile
from augprim.host.launch.tiling import TiledLaunch
from augprim.host.llvm import ir, jit
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import LINE, Value
from augprim.host.llvm.simd import Simd
from augprim.host.resize import taps

_LINE_FLOATS = LINE // 4  # each row of the table starts on a cache line
_GROUP = 4  # outputs whose lanes are added up together
_OUTPUT_COST, _TAP_COST, _FRAME_COST = 20, 1, 4


def source(kernel: Sinc, target: Target) -> str:
    # The table is the second input.
    tile = Tile(Kernel(kernel.inputs * 2, kernel.output, ()), target)
    f, (clip, table, result) = tile.function, tile.views
    step, count = tile.axes[1]["step"], tile.y1 - tile.y0
    first, last = ((n.to("double") * step).intrinsic("ceil") for n in (tile.y0, tile.y1 - 1))
    start, length = first.to("i64") - kernel.lobes, (last - first).to("i64") + kernel.taps
    frames, outputs, offsets, rows, fractions = tile.reserve(length * 4, count * 4, count * 8, count * 4, count * 4)

    lanes = tile.simd.lanes
    with f.loop(0, count, lanes) as n:
        position = taps.outputs(tile, tile.y0 + n, tile.y1) * step
        above = position.intrinsic("ceil")
        fine = ((above - position) * PHASES).to("float")
        phase = fine.to("i32").min(PHASES - 1)
        # After adding 2^52, a double's low bits are the integer. Few CPUs convert a register to i64.
        (offsets + n * 8).store(((above - first + 2.0**52).view("i64") & (2**52 - 1)) << 2)
        (rows + n * 4).store(phase * (8 * _row_length(kernel)))
        (fractions + n * 4).store(fine - phase.to("float"))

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
    return ir.module(f)


def prepare(kernel: Sinc, work: Work, target: Target) -> Launch:
    assert work.axes is not None
    (function,) = jit.load(kernel.text, lambda: source(kernel, target), target, "tile")
    cost = _OUTPUT_COST + _TAP_COST * kernel.taps + _FRAME_COST * work.axes[:, 1]["step"]
    tiles, threads = tiling.cut(work, tiling.TileHints(cost, row_step=_LINE_FLOATS))
    run = TiledLaunch(function, work.with_input(), tiles, threads)
    table = devices.address_of(_aligned_table(kernel))
    return lambda bases, packed_params, count: run((bases[0], table, bases[1]), packed_params, count)


def _row_length(kernel: Sinc) -> int:
    return -(-kernel.taps // _LINE_FLOATS) * _LINE_FLOATS


@functools.cache  # it also keeps the memory alive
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
        weight, change = ((row + 4 * (tap + skip)).load("float", lanes) for skip in (0, _row_length(kernel)))
        weight, values = change.intrinsic("fmuladd", fraction, weight), (frames + 4 * tap).load("float", lanes)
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
