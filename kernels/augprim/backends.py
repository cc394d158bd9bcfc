"""Chooses the back end that runs a launch. Each is imported on first use, so that `import augprim` stays quick."""

from __future__ import annotations

import contextvars
import functools
import importlib
from typing import TYPE_CHECKING

from augprim.batches.devices import CPU
from augprim.batches.formats import is_label
from augprim.compiler.kernel.array_boxes import Preparer
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import AnyKernel, Kind, Launch, Prepare, Work, module_of
from augprim.compiler.passes import labels
from augprim.compiler.passes.flatten import Flattening

if TYPE_CHECKING:
    from augprim import cuda
    from augprim.host.launch.pixel_launch import Launcher

# Set by `augprim.debug`, to stand in for the device's own back end.
override: contextvars.ContextVar[Prepare | None] = contextvars.ContextVar("override", default=None)

_imported = functools.cache(importlib.import_module)


def native(kernel: AnyKernel, work: Work, device: str) -> Launch:
    prepare: Prepare = _imported("augprim.host" if device == CPU else "augprim.cuda").prepare
    return prepare(kernel, work, device)


def host_preparer(kernel: Kind) -> Preparer:
    found: Preparer = _imported("augprim.host").preparer(kernel)
    return found


def direct(kernel: Kind) -> Launcher:
    """Return what runs a reduction or a histogram on the arrays of one sample, on the host."""
    found: Launcher = module_of(kernel, "host").direct(kernel, _imported("augprim.host").current())
    return found


def prepare(kernel: AnyKernel, work: Work, device: str) -> Launch:
    chosen = override.get() or native
    if isinstance(kernel, Kernel) and is_label(kernel.output.dtype):
        return labels.prepare(kernel, work, lambda carried, pieces: chosen(carried, pieces, device))
    return chosen(kernel, work, device)


@functools.cache
def host_launcher(flattening: Flattening) -> Launcher | None:
    """Return what runs a kernel on the host from the records of its pieces, unless that takes several launches."""
    from augprim import host

    kernel = _only_kernel(flattening)
    return None if kernel is None else host.launcher(kernel, flattening.folds)


@functools.cache
def launcher(flattening: Flattening, device: str) -> Launcher | cuda.Launcher | None:
    """Do as `host_launcher`, for any device."""
    if device == CPU:
        return host_launcher(flattening)
    from augprim import cuda

    kernel = _only_kernel(flattening)
    return None if kernel is None else cuda.Launcher(kernel, flattening.folds, device)


def _only_kernel(flattening: Flattening) -> Kernel | None:
    kernel = flattening.kernel
    first, *others = labels.carried_kernels(kernel) if is_label(kernel.output.dtype) else [kernel]
    return None if others else first
