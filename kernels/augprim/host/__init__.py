"""The CPU back end: explicit-vector LLVM IR, run tile by tile on a native thread pool."""

from __future__ import annotations

from types import ModuleType

from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.window_filters import Ranking, Stencil
from augprim.compiler.kernel.work import AnyKernel, Launch, Work, module_of
from augprim.host.filters import block_transform, median, stencil
from augprim.host.launch import tiling
from augprim.host.launch.launches import Tiled
from augprim.host.launch.tile_function import Tile
from augprim.host.llvm import ir, jit
from augprim.host.llvm.cpu_target import Target, current
from augprim.host.maps import pixel_map
from augprim.host.resize import resize_any_filter, resize_bytes, resize_floats


def source_code(kernel: AnyKernel, target: Target | None = None, streamed: bool = False) -> str:
    """The kernel's LLVM IR. A map has a `streamed` form, for large results."""
    if not isinstance(kernel, Kernel):
        return str(module_of(kernel, "host").source(kernel, target or current()))
    tile = Tile(kernel, target or current())
    (pixel_map.emit_streamed if streamed else _schedule(kernel).emit)(tile)
    return ir.module(tile.function)


def assembly(kernel: AnyKernel, target: Target | None = None) -> str:
    return jit.assembly(source_code(kernel, target), target or current())


def prepare(kernel: AnyKernel, work: Work, device: str, target: Target | None = None) -> Launch:
    if not isinstance(kernel, Kernel):
        launch: Launch = module_of(kernel, "host").prepare(kernel, work, target or current())
        return launch
    streamed, fitted = pixel_map.is_streamed(kernel, work), pixel_map.fitted(kernel, work, target or current())
    description = f"{kernel.text}\nstreamed {streamed}"
    (function,) = jit.load(description, lambda: source_code(kernel, fitted, streamed), fitted, "tile")
    return Tiled(function, work, *tiling.cut(work, _schedule(kernel).grain(kernel, work)))


def _schedule(kernel: Kernel) -> ModuleType:
    """A module with `emit(tile)` and `grain(kernel, work)`."""
    if kernel.stage is None:
        return pixel_map
    if isinstance(kernel.stage, Blocks):
        return block_transform
    if isinstance(kernel.stage, Stencil):
        return stencil
    if isinstance(kernel.stage, Ranking):
        return median
    return next((module for module in (resize_bytes, resize_floats) if module.serves(kernel)), resize_any_filter)
