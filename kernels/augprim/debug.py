"""Tools for finding out whether a wrong pixel is the formula's fault or a renderer's. They are internal.

with debug.interpreted():  # the trace itself, on NumPy
    ap.image.brightness(images, alpha=2)
with debug.recorded() as kernels:
    ap.image.brightness(images, alpha=2)
print(kernels[0].text, host.source(kernels[0]), host.assembly(kernels[0]), cuda.source(kernels[0]))
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from augprim.calls import backends
from augprim.compiler import interpreter
from augprim.compiler.work import AnyKernel, Launch, Prepare, Work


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
        return lambda bases, words, count: kernels.append(kernel)

    with backend(prepare):
        yield kernels
