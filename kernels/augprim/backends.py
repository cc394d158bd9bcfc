"""Chooses the back end that runs a launch. Each is imported on first use, so that `import augprim` stays quick."""

from __future__ import annotations

import contextvars
import importlib
from collections.abc import Callable

from augprim.batches.devices import CPU
from augprim.batches.formats import is_label
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import AnyKernel, Kind, Launch, Prepare, Work, module_of
from augprim.compiler.passes import labels

# Set by `augprim.debug`, to stand in for the device's own back end.
override: contextvars.ContextVar[Prepare | None] = contextvars.ContextVar("override", default=None)


def native(kernel: AnyKernel, work: Work, device: str) -> Launch:
    prepare: Prepare = importlib.import_module("augprim.host" if device == CPU else "augprim.cuda").prepare
    return prepare(kernel, work, device)


def direct(kernel: Kind) -> Callable[..., None]:
    """Return the host's function that runs the kernel on one sample, given as arrays. Each kind says what it takes."""
    target = importlib.import_module("augprim.host").current()
    run: Callable[..., None] = module_of(kernel, "host").direct(kernel, target)
    return run


def prepare(kernel: AnyKernel, work: Work, device: str) -> Launch:
    chosen = override.get() or native
    if isinstance(kernel, Kernel) and is_label(kernel.output.dtype):
        return labels.prepare(kernel, work, lambda carried, pieces: chosen(carried, pieces, device))
    return chosen(kernel, work, device)
