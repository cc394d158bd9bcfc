"""Computes `Bands`, the mel filters: a few registers of an output row at a time, summed over the rows of its band."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from augprim.compiler.kernel.array_boxes import Piece, Preparer
from augprim.compiler.kernel.work import Launch
from augprim.compiler.kinds.filter_bank import BAND, Bands
from augprim.host.launch import listed_pieces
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


def preparer(kernel: Bands, target: Target) -> Preparer:
    (function,) = jit.load(kernel.text, lambda: source(kernel, target), target, "tile")
    launch = listed_pieces.dense_launcher(function, np.frombuffer(kernel.constants, np.uint8))

    def prepare(pieces: Sequence[Piece]) -> Launch:
        listed = []
        for sample, (read, written), (bins, width, rows, _) in pieces:
            listed.append((sample, 0, read, bins, width, written, rows, width, width, rows, 4 + 4 * bins / rows))
        return launch(listed)

    return prepare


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
