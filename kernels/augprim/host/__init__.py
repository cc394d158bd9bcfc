"""The CPU back end. It writes a kernel as vectorized LLVM IR, and runs it tile by tile on a native thread pool.

`prepare` chooses the schedule: one in `maps/` for pixel ops and warps, one in `resize/` or `filters/` for a kernel
with a stage, and for any other kind the module of its name in `arrays/` or `audio/`.
"""

from __future__ import annotations

import functools
from types import ModuleType

from augprim.compiler.kernel.array_boxes import Preparer, ShapedWork
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.window_filters import Neighbourhood, Ranking, Stencil
from augprim.compiler.kernel.work import AnyKernel, Kind, Launch, Work, module_of
from augprim.compiler.kinds.elementwise import Boxes
from augprim.compiler.passes.flatten import Folds
from augprim.host.filters import convolution_and_morphology, jpeg_blocks, median, neighbourhood
from augprim.host.launch import tiling
from augprim.host.launch.pixel_launch import Launcher
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm import ir, jit, load_store
from augprim.host.llvm.cpu_target import Target, current
from augprim.host.maps import map_schedule
from augprim.host.resize import bicubic_and_float_bilinear, lanczos_and_antialiased, nearest_and_byte_bilinear


def source_code(kernel: AnyKernel, target: Target | None = None, streamed: bool = False) -> str:
    """Return the kernel's LLVM IR. `streamed` asks for the form that writes large results past the cache."""
    if not isinstance(kernel, Kernel):
        return str(module_of(kernel, "host").source(kernel, target or current()))
    tile = Tile(kernel, target or current(), streamed=streamed)
    if kernel.stage is None:
        map_schedule.emit(tile)
    else:
        _schedule(kernel).Schedule(tile, kernel.stage).emit()
    return ir.module(tile.function)


def assembly(kernel: AnyKernel, target: Target | None = None) -> str:
    return jit.assembly(source_code(kernel, target), target or current())


def prepare(kernel: AnyKernel, work: Work, device: str, target: Target | None = None) -> Launch:
    """Compile the kernel and cut the work into tiles, once for many launches."""
    if not isinstance(kernel, Kernel):
        assert isinstance(work, ShapedWork | Boxes)
        return preparer(kernel, target)(work.given if isinstance(work, ShapedWork) else work.pieces)
    prepared = launcher(kernel, Folds(), target).prepare(work.records().tobytes())
    if prepared is None:
        raise ValueError("size shrinks a row of millions of pixels too far for one step: resize in two")
    return prepared


def preparer(kernel: Kind, target: Target | None = None) -> Preparer:
    """Return what prepares a kernel of any other kind for pieces of any shapes."""
    found: Preparer = module_of(kernel, "host").preparer(kernel, target or current())
    return found


def launcher(kernel: Kernel, folds: Folds, target: Target | None = None) -> Launcher:
    """Return what launches the kernel on pieces of any shapes, which it first folds."""
    return _launcher(kernel, folds, target or current(), load_store.LEAST_STREAMED_BYTES)


@functools.cache
def _launcher(kernel: Kernel, folds: Folds, target: Target, least_streamed: int) -> Launcher:
    def compiled(form: int) -> int:
        cpu, streamed = map_schedule.narrowed(target, form >> 1), bool(form & 1)
        description = f"{kernel.text}\nstreamed {streamed and least_streamed}"
        return jit.load(description, lambda: source_code(kernel, cpu, streamed), cpu, "tile")[0]

    hints, forms = _schedule(kernel).tile_hints(kernel), map_schedule.forms(kernel, target, least_streamed)
    return Launcher(tiling.recipe(hints, (*kernel.inputs, kernel.output), folds, forms), compiled)


@functools.cache
def _schedule(kernel: Kernel) -> ModuleType:
    """Choose the module that computes the kernel. Each has `tile_hints`, and that of a stage a class `Schedule`."""
    if kernel.stage is None:
        return map_schedule
    if isinstance(kernel.stage, Blocks):
        return jpeg_blocks
    if isinstance(kernel.stage, Stencil):
        return convolution_and_morphology
    if isinstance(kernel.stage, Ranking):
        return median
    if isinstance(kernel.stage, Neighbourhood):
        return neighbourhood
    if nearest_and_byte_bilinear.supports(kernel):
        return nearest_and_byte_bilinear
    return bicubic_and_float_bilinear if bicubic_and_float_bilinear.supports(kernel) else lanczos_and_antialiased
