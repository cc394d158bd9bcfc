"""Kernels that read tables which were made with the plan. The tables are a further input, behind the kernel's own."""

from __future__ import annotations

import numpy as np

from augprim.batches import devices
from augprim.batches.formats import U8, Format
from augprim.batches.placement import Ints
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import Kind, Launch, Work
from augprim.host.launch.launches import Tiled
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm.cpu_target import Target
from augprim.host.llvm.ir import Value


def tile_of(kernel: Kind, target: Target) -> tuple[Tile, Value]:
    """The tile function, and the address of the tables in it."""
    tile = Tile(Kernel((*kernel.inputs, Format("PLN1", U8)), kernel.output, ()), target)
    return tile, tile.views[-2].origin


def launch_of(function: int, work: Work, content: bytes, tiles: Ints, threads: int) -> Launch:
    run = Tiled(function, work.with_input(), tiles, threads)
    tables = np.frombuffer(content, np.uint8)
    return lambda bases, words, count: run((*bases[:-1], devices.address_of(tables), bases[-1]), words, count)
