"""torchvision's functional transforms, and plain torch where it has none that does the same work.

Samples of one size and one set of parameters are stacked, outside the timed call, and go through in one call; packed
ones as channels-last tensors. Results come from torch's caching allocator. An op takes a stack for each input, and
returns the call that gives a stack of results.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable

from augsuite.cases import Params
from augsuite.implementations.contract import PreparedCall, Request
from augsuite.implementations.peers import Peer, no_empty_samples, unit_floats
from augsuite.implementations.torch_stacks import Tensor, bind_stacks, set_up
from augsuite.implementations.torchvision import geometry_and_filters, pixel_ops
from augsuite.timing.rounds import Call

_OPS = {f"image_{name}": op for name, op in (pixel_ops.OPS | geometry_and_filters.OPS).items()}
_DIFFERENCES = (*pixel_ops.DIFFERENCES, *geometry_and_filters.DIFFERENCES)
_LIMITS = no_empty_samples(), unit_floats("gamma_correction", "solarize")


def load(backend: str, threads: int) -> Peer:
    set_up(backend, threads)
    on_host = geometry_and_filters.HOST_DIFFERENCES if backend == "host" else ()
    return Peer("torchvision", _OPS, (*_DIFFERENCES, *on_host), _adapt, _LIMITS)


def _adapt(function: Callable[..., Call], request: Request) -> PreparedCall:
    told = {"layout": request.out.layout} if "layout" in inspect.signature(function).parameters else {}

    def prepare(stacks: list[Tensor], params: Params) -> Call:
        return function(*stacks, **params, **told)

    return bind_stacks(request, prepare)
