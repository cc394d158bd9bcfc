"""The CPU back end: explicit-vector LLVM IR, run tile by tile on a native thread pool."""

from __future__ import annotations

from types import ModuleType

from augprim.compiler.blocks import Blocks
from augprim.compiler.kernel import Kernel, Stencil
from augprim.compiler.work import AnyKernel, Launch, Work, module_of
from augprim.host import blocks, ir, jit, mapping, resampling, shuffling, stencil, tiling
from augprim.host.launches import Tiled
from augprim.host.target import Target, current
from augprim.host.tile import Tile


def source(kernel: AnyKernel, target: Target | None = None) -> str:
    """The kernel's LLVM IR."""
    if not isinstance(kernel, Kernel):
        return str(module_of(kernel, "host").source(kernel, target or current()))
    tile = Tile(kernel, target or current())
    _schedule(kernel).emit(tile)
    return ir.module(tile.function)


def assembly(kernel: AnyKernel, target: Target | None = None) -> str:
    return jit.assembly(source(kernel, target), target or current())


def prepare(kernel: AnyKernel, work: Work, device: str, target: Target | None = None) -> Launch:
    if not isinstance(kernel, Kernel):
        launch: Launch = module_of(kernel, "host").prepare(kernel, work, target or current())
        return launch
    (function,) = jit.load(kernel.text, lambda: source(kernel, target), target or current(), "tile")
    return Tiled(function, work, *tiling.cut(work, _schedule(kernel).grain(kernel, work)))


def _schedule(kernel: Kernel) -> ModuleType:
    """A module with `emit(tile)` and `grain(kernel, work)`."""
    if kernel.stage is None:
        return mapping
    if isinstance(kernel.stage, Blocks):
        return blocks
    if isinstance(kernel.stage, Stencil):
        return stencil
    return shuffling if shuffling.serves(kernel) else resampling
