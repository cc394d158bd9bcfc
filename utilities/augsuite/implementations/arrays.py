"""Plain NumPy on the host and plain CuPy on the GPU: what a user would write, sample by sample.

Each suite has one table for both, `arrays_<suite>.OPS`. A row's function is `function(xp, *samples, out, **params)`:
`xp` is the library, the samples are as stored and cut to the `roi`, and it fills `out`. A function that has a
parameter `layout` is told the batch's. NumPy has no threads, but releases the GIL, so it gets a sample to a thread.
"""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable
from types import ModuleType

import numpy as np

from augprim.batches.formats import LAYOUTS
from augsuite.cases.parameters import roi_slices
from augsuite.implementations import arrays_audio, arrays_misc, arrays_voxel
from augsuite.implementations.contract import PreparedCall, Request
from augsuite.implementations.peers import Peer
from augsuite.timing.threads import ways_to_run

_OPS = {**arrays_audio.OPS, **arrays_voxel.OPS, **arrays_misc.OPS}


def load(backend: str, threads: int) -> Peer:
    name, threads = ("numpy", threads) if backend == "host" else ("cupy", 1)
    adapt = functools.partial(_adapt, xp=importlib.import_module(name), threads=threads)
    return Peer(name, _OPS, arrays_misc.DIFFERENCES, adapt)


def _adapt(function: Callable[..., object], request: Request, xp: ModuleType, threads: int) -> PreparedCall:
    layout = request.sources[0].layout
    told = {"layout": layout} if "layout" in inspect.signature(function).parameters else {}
    tasks = []
    for params, roi, out, *samples in zip(request.params, request.rois, request.out, *request.sources, strict=True):
        rest = told | {name: xp.asarray(v) if isinstance(v, np.ndarray) else v for name, v in params.items()}
        box = (*roi_slices(roi), ...) if layout and LAYOUTS[layout].is_packed else (..., *roi_slices(roi))
        tasks.append(functools.partial(function, xp, *(xp.asarray(x)[box] for x in samples), xp.asarray(out), **rest))
    return PreparedCall(ways_to_run(tasks, threads), lambda _: request.out)
