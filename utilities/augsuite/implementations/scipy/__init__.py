"""SciPy's ndimage, for volumes.

An op takes one channel of a volume and of its result, as (D, H, W) views, and returns the call that fills the result.
SciPy has no threads, but releases the GIL, so it gets a channel to a thread. A parameter `of_sample` gets a dict that
the channels of one sample share.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable

import numpy as np

from augsuite.cases.parameters import Params, roi_slices
from augsuite.implementations.contract import PreparedCall, Request, is_packed
from augsuite.implementations.peers import Peer, no_empty_samples
from augsuite.implementations.scipy import filters, warps
from augsuite.timing.rounds import Call
from augsuite.timing.threads import ways_to_run

_FAMILIES = (warps, filters)
_OPS = {f"voxel_{name}": op for family in _FAMILIES for name, op in family.OPS.items()}
_DIFFERENCES = tuple(each for family in _FAMILIES for each in family.DIFFERENCES)
_LIMITS = (no_empty_samples(), *(each for family in _FAMILIES for each in family.LIMITS))


def load(backend: str, threads: int) -> Peer:
    return Peer("scipy", _OPS, _DIFFERENCES, functools.partial(_adapt, threads=threads), _LIMITS)


def _adapt(function: Callable[..., Call], request: Request, threads: int) -> PreparedCall:
    axis, tasks = -1 if is_packed(request.out.layout) else 0, []
    for params, roi, src, dst in zip(request.params, request.rois, request.sources[0], request.out, strict=True):
        channels = zip(np.moveaxis(src, axis, 0), np.moveaxis(dst, axis, 0), strict=True)
        told: Params = {"of_sample": {}} if "of_sample" in inspect.signature(function).parameters else {}
        tasks += [function(channel[roi_slices(roi)], result, **params, **told) for channel, result in channels]
    return PreparedCall(ways_to_run(tasks, threads), lambda _: request.out)
