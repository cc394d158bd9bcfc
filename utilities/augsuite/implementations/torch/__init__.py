"""Plain PyTorch, for volumes.

Samples of one size and one set of parameters are stacked, outside the timed call, and go through in one call; packed
ones as channels-last tensors. Results come from torch's caching allocator. An op takes an (N, C, D, H, W) stack, and
returns the call that gives a stack of results.
"""

from __future__ import annotations

from collections.abc import Callable

from augsuite.implementations.contract import PreparedCall, Request
from augsuite.implementations.peers import Peer, no_empty_samples
from augsuite.implementations.torch import blur_and_intensity, warps
from augsuite.implementations.torch_stacks import bind_stacks, set_up
from augsuite.timing.rounds import Call

_FAMILIES = (warps, blur_and_intensity)
_OPS = {f"voxel_{name}": op for family in _FAMILIES for name, op in family.OPS.items()}
_DIFFERENCES = tuple(each for family in _FAMILIES for each in family.DIFFERENCES)
_LIMITS = (no_empty_samples(), *(each for family in _FAMILIES for each in family.LIMITS))


def load(backend: str, threads: int) -> Peer:
    set_up(backend, threads)
    return Peer("torch", _OPS, _DIFFERENCES, _adapt, _LIMITS)


def _adapt(function: Callable[..., Call], request: Request) -> PreparedCall:
    return bind_stacks(request, lambda stacks, params: function(*stacks, **params))
