"""Reductions: one pass gives a value for each channel, and the one for all three is worked out from those."""

from __future__ import annotations

from collections.abc import Callable

import torch

from augsuite.implementations.peers import Difference, Op
from augsuite.implementations.torch_stacks import Tensor
from augsuite.timing.rounds import Call

_PIXELS = (2, 3)


def _reduction(reduce: Callable[..., Tensor], **options: object) -> Op:
    def prepare(src: Tensor) -> Call:
        def call() -> Tensor:
            each = reduce(src, _PIXELS, **options)
            return each if src.shape[1] == 1 else torch.cat([each, reduce(each, 1, keepdim=True)], 1)

        return call

    return Op(prepare)


def _tensor_stddev(src: Tensor, mean: object = None) -> Call:
    if mean is not None:
        raise NotImplementedError("torch takes no given mean")

    def call() -> Tensor:
        each, means = torch.var_mean(src.float(), _PIXELS, correction=0)
        if src.shape[1] == 3:
            each = torch.cat([each, (each.mean(1) + means.var(1, correction=0))[:, None]], 1)
        return each.sqrt_()

    return call


OPS = {
    "tensor_max": _reduction(torch.amax),
    "tensor_mean": _reduction(torch.mean, dtype=torch.float32),
    "tensor_min": _reduction(torch.amin),
    "tensor_stddev": Op(_tensor_stddev),
    "tensor_sum": _reduction(torch.sum),
}

DIFFERENCES = (Difference("image_tensor_mean", "it sums in float32"),)
