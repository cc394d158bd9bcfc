"""Compiles a kernel with NVRTC, keeps the result in the cache on disk, and loads one module for each device."""

from __future__ import annotations

import functools
from typing import Any

from augprim.batches import devices
from augprim.compiler import cache
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import AnyKernel, module_of
from augprim.cuda.tiles import render

# No contraction and no approximation: a kernel must give the bits that the interpreter gives.
_EXACT = ("--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true")
OPTIONS = ("--std=c++17", "--device-as-default-execution-space", *_EXACT)


def source_code(kernel: AnyKernel) -> str:
    """Write the kernel's whole translation unit, which includes no file."""
    return render.source(kernel) if isinstance(kernel, Kernel) else str(module_of(kernel, "cuda").source(kernel))


@functools.cache
def entry_point(kernel: AnyKernel, device: int, name: str) -> Any:
    """Get a function of the kernel's module."""
    with devices.cupy().cuda.Device(device):
        return _module(kernel, device).get_function(name)


@functools.cache
def _module(kernel: AnyKernel, device: int) -> Any:
    devices.check_nvrtc(device)
    cuda = devices.cupy().cuda
    options = (*OPTIONS, f"--gpu-architecture=sm_{cuda.Device(device).compute_capability}")
    key = "\n".join((kernel.text, cache.generator_digest("cuda"), *options, f"NVRTC {cuda.nvrtc.getVersion()}"))
    module = cuda.Module()
    module.load(cache.cached(key, lambda: _compiled(source_code(kernel), options)))
    return module


def _compiled(source: str, options: tuple[str, ...]) -> bytes:
    # CuPy's own front end would add its headers, flush subnormals to zero, and keep a second cache.
    nvrtc = devices.cupy().cuda.nvrtc
    program = nvrtc.createProgram(source, "augprim.cu", (), ())
    try:
        nvrtc.compileProgram(program, options)
        return bytes(nvrtc.getCUBIN(program))
    except nvrtc.NVRTCError as error:
        raise RuntimeError(f"NVRTC could not compile a kernel: {nvrtc.getProgramLog(program)}") from error
    finally:
        nvrtc.destroyProgram(program)
