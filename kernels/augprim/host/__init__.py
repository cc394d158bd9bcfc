"""The CPU back end: explicit-vector LLVM IR, run tile by tile on a native thread pool."""

from __future__ import annotations

from types import ModuleType

from augprim.compiler.blocks import Blocks
from augprim.compiler.kernel import Kernel
from augprim.compiler.windows import Ranking, Stencil
from augprim.compiler.work import AnyKernel, Launch, Work, module_of
from augprim.host import blocks, interpolating, ir, jit, mapping, ranking, resampling, shuffling, stencil, tiling
from augprim.host.launches import Tiled
from augprim.host.target import Target, current
from augprim.host.tile import Tile


def source(kernel: AnyKernel, target: Target | None = None, streamed: bool = False) -> str:
    """The kernel's LLVM IR. A map has a `streamed` form, for large results."""
    if not isinstance(kernel, Kernel):
        return str(module_of(kernel, "host").source(kernel, target or current()))
    tile = Tile(kernel, target or current())
    (mapping.emit_streamed if streamed else _schedule(kernel).emit)(tile)
    return ir.module(tile.function)


def assembly(kernel: AnyKernel, target: Target | None = None) -> str:
    return jit.assembly(source(kernel, target), target or current())


def prepare(kernel: AnyKernel, work: Work, device: str, target: Target | None = None) -> Launch:
    if not isinstance(kernel, Kernel):
        launch: Launch = module_of(kernel, "host").prepare(kernel, work, target or current())
        return launch
    streamed, fitted = mapping.is_streamed(kernel, work), mapping.fitted(kernel, work, target or current())
    description = f"{kernel.text}\nstreamed {streamed}"
    (function,) = jit.load(description, lambda: source(kernel, fitted, streamed), fitted, "tile")
    return Tiled(function, work, *tiling.cut(work, _schedule(kernel).grain(kernel, work)))


def _schedule(kernel: Kernel) -> ModuleType:
    """A module with `emit(tile)` and `grain(kernel, work)`."""
    if kernel.stage is None:
        return mapping
    if isinstance(kernel.stage, Blocks):
        return blocks
    if isinstance(kernel.stage, Stencil):
        return stencil
    if isinstance(kernel.stage, Ranking):
        return ranking
    return next((module for module in (shuffling, interpolating) if module.serves(kernel)), resampling)
