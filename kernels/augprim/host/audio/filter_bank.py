"""Computes `Bands`, the mel filters: a few registers of an output row at a time, summed over the rows of its band."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from augprim.compiler.kernel.work import Launch, Work
from augprim.compiler.kinds.filter_bank import BAND, Bands
from augprim.host.launch import one_piece, tiling
from augprim.host.launch.tile_function import Record, Tile, tile_with_buffer
from augprim.host.llvm import ir, jit
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import Value, Variable

_REGISTERS = 4


def source(kernel: Bands, target: Target) -> str:
    tile, tables = tile_with_buffer(kernel, target)
    f, wide = tile.function, tile.width >= _REGISTERS * target.lanes
    with f.when(wide):
        _emit_rows(tile, tables, _REGISTERS, target.lanes)
    with f.when(~wide):
        _emit_rows(tile, tables, 1, 1)
    return ir.module(f)


def prepare(kernel: Bands, work: Work, target: Target) -> Launch:
    (function,) = jit.load(kernel.text, lambda: source(kernel, target), target, "tile")
    hints = tiling.TileHints(_cost(work.sources[0]["height"], work.target["height"]))
    return tiling.launch_with_tables(function, work, kernel.constants, *tiling.cut(work, hints))


def direct(kernel: Bands, target: Target) -> Callable[[Any, Any], None]:
    (function,) = jit.load(kernel.text, lambda: source(kernel, target), target, "tile")
    constants = np.frombuffer(kernel.constants, np.uint8)

    def run(spectra: Any, result: Any) -> None:
        bins, (rows, width) = len(spectra), result.shape
        piece = one_piece.HEAD + one_piece.dense(width, bins) + one_piece.NO_VIEW + one_piece.dense(width, rows)
        cut = one_piece.cut(width, rows, _cost(bins, rows))
        one_piece.run(function, piece, cut, b"", spectra, constants, result)

    return run


def _cost(bins: Any, rows: Any) -> Any:
    return 4 + 4 * bins / rows


def _emit_rows(tile: Tile, tables: Value, registers: int, lanes: int) -> None:
    f, (source, _, target), step = tile.function, tile.views, registers * lanes
    with f.loop(tile.y0, tile.y1) as y:
        band = Record(tables + y * BAND.itemsize, BAND)
        weights = tables + band["weights"]
        read, written = source.address(tile.x0, band["first"]), target.address(tile.x0, y)
        with f.overlapping(tile.width - step, step) as x:
            sums = [Variable(f.const(0, "float", lanes)) for _ in range(registers)]
            with f.when(band["count"] > 0), f.loop(0, band["count"]) as tap:
                weight, row = (weights + tap * 4).load("float"), read + x * 4 + tap * source["pitch"]
                for n, total in enumerate(sums):
                    total.set((row + 4 * lanes * n).load("float", lanes).intrinsic("fmuladd", weight, total.get()))
            for n, total in enumerate(sums):
                (written + x * 4 + 4 * lanes * n).store(total.get())
