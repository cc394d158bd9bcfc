"""The CPU back end: explicit-vector LLVM IR, run tile by tile on a native thread pool."""

from __future__ import annotations

from types import ModuleType

from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.window_filters import Ranking, Stencil
from augprim.compiler.kernel.work import AnyKernel, Launch, Work, module_of
from augprim.host.filters import convolution_and_morphology, jpeg_blocks, median
from augprim.host.launch import tiling
from augprim.host.launch.tile_function import Tile
from augprim.host.launch.tiling import Tiled
from augprim.host.llvm import ir, jit
from augprim.host.llvm.cpu_target import Target, current
from augprim.host.maps import map_schedule
from augprim.host.resize import bicubic_and_float_bilinear, lanczos_and_antialiased, nearest_and_byte_bilinear


def source_code(kernel: AnyKernel, target: Target | None = None, streamed: bool = False) -> str:
    """The kernel's LLVM IR. A map has a `streamed` form, for large results."""
    if not isinstance(kernel, Kernel):
        return str(module_of(kernel, "host").source(kernel, target or current()))
    tile = Tile(kernel, target or current())
    if kernel.stage is None:
        map_schedule.emit(tile, streamed)
    else:
        _schedule(kernel).Schedule(tile, kernel.stage).emit()
    return ir.module(tile.function)


def assembly(kernel: AnyKernel, target: Target | None = None) -> str:
    return jit.assembly(source_code(kernel, target), target or current())


def prepare(kernel: AnyKernel, work: Work, device: str, target: Target | None = None) -> Launch:
    if not isinstance(kernel, Kernel):
        launch: Launch = module_of(kernel, "host").prepare(kernel, work, target or current())
        return launch
    streamed, fitted = map_schedule.is_streamed(kernel, work), map_schedule.fitted(kernel, work, target or current())
    description = f"{kernel.text}\nstreamed {streamed}"
    (function,) = jit.load(description, lambda: source_code(kernel, fitted, streamed), fitted, "tile")
    return Tiled(function, work, *tiling.cut(work, _schedule(kernel).grain(kernel, work)))


def _schedule(kernel: Kernel) -> ModuleType:
    """A module with `emit(tile)` and `grain(kernel, work)`."""
    if kernel.stage is None:
        return map_schedule
    if isinstance(kernel.stage, Blocks):
        return jpeg_blocks
    if isinstance(kernel.stage, Stencil):
        return convolution_and_morphology
    if isinstance(kernel.stage, Ranking):
        return median
    return next(
        (module for module in (nearest_and_byte_bilinear, bicubic_and_float_bilinear) if module.serves(kernel)),
        lanczos_and_antialiased,
    )
