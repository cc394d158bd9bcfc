"""Tools for finding out whether a wrong pixel is the formula's fault or a renderer's. They are internal.

with debug.interpreted():  # the trace itself, on NumPy
    ap.image.brightness(images, alpha=2)
with debug.recorded() as kernels:
    ap.image.brightness(images, alpha=2)
print(kernels[0].text, host.source_code(kernels[0]), host.assembly(kernels[0]), cuda.source_code(kernels[0]))
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator

from augprim import backends
from augprim.batches.formats import depth_name
from augprim.compiler import interpreter
from augprim.compiler.expr import graph
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import AnyKernel, Launch, Prepare, Work


@contextlib.contextmanager
def backend(prepare: Prepare) -> Iterator[None]:
    """Send this thread's launches to another back end."""
    token = backends.override.set(prepare)
    try:
        yield
    finally:
        backends.override.reset(token)


def interpreted() -> contextlib.AbstractContextManager[None]:
    return backend(interpreter.prepare)


@contextlib.contextmanager
def recorded() -> Iterator[list[AnyKernel]]:
    """Collect the kernels that calls would launch. Nothing is compiled or run, so their results are undefined."""
    kernels: list[AnyKernel] = []

    def prepare(kernel: AnyKernel, work: Work, device: str) -> Launch:
        return lambda bases, packed_params, count: kernels.append(kernel)

    with backend(prepare):
        yield kernels


def intercepted(run: Callable[[str, Callable[[], None]], None]) -> contextlib.AbstractContextManager[None]:
    """Hand each of this thread's launches to `run`, with its kernel's name. `run` must call it, and may time it."""
    inner = backends.override.get() or backends.native

    def prepare(kernel: AnyKernel, work: Work, device: str) -> Launch:
        launch, name = inner(kernel, work, device), _name(kernel)
        return lambda bases, packed_params, count: run(name, functools.partial(launch, bases, packed_params, count))

    return backend(prepare)


def _name(kernel: AnyKernel) -> str:
    """Name a kernel by its schedule and formats, as in "stencil PKD3:U8 to PLN3:U8"."""
    if not isinstance(kernel, Kernel):
        schedule = kernel.schedule
    elif kernel.stage is not None:
        schedule = type(kernel.stage).__name__.lower()
    else:
        schedule = "gather" if graph.find(kernel.values, "gather") else "map"
    *inputs, output = (f"{each.layout}:{depth_name(each.dtype)}" for each in (*kernel.inputs, kernel.output))
    return " ".join([schedule, *inputs, "to", output])
