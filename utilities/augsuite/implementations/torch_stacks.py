"""What the adapters of torch's libraries share: samples that are alike go through as one tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import torch

from augsuite.cases import Params
from augsuite.cases.parameters import roi_slices
from augsuite.errors import UsageError
from augsuite.implementations.contract import PreparedCall, Request, is_packed
from augsuite.timing.rounds import Call

Tensor: TypeAlias = Any


def set_up(backend: str, threads: int) -> None:
    if backend == "gpu" and not torch.cuda.is_available():
        raise UsageError("this build of torch cannot use the GPU: install one for CUDA")
    torch.set_num_threads(threads)
    torch.backends.cudnn.allow_tf32 = False  # its convolutions would keep only 10 bits of a float32


def bind_stacks(request: Request, prepare: Callable[[list[Tensor], Params], Call]) -> PreparedCall:
    """`prepare` gets a stack for each input, cut to the ROI, and makes the call that returns a stack of results. Packed
    samples come and go with their channels first."""
    packed, packs = (is_packed(batch.layout) for batch in (request.sources[0], request.out))
    alike: dict[object, list[int]] = {}
    for index, (shape, params) in enumerate(zip(request.sources[0].shape, request.params, strict=True)):
        values = ((v.shape, v.tobytes()) if isinstance(v, np.ndarray) else repr(v) for v in params.values())
        alike.setdefault((shape, tuple(request.rois[index]), *values), []).append(index)

    calls = []
    for indices in alike.values():
        stacks = (torch.stack([torch.from_dlpack(src.tensors[i]) for i in indices]) for src in request.sources)
        operands = [stack.movedim(-1, 1) if packed else stack for stack in stacks]
        box = (..., *roi_slices(request.rois[indices[0]]))
        calls.append(prepare([operand[box] for operand in operands], request.params[indices[0]]))

    def collect(results: list[Tensor]) -> object:
        for indices, stack in zip(alike.values(), results, strict=True):
            for index, sample in zip(indices, stack, strict=True):
                torch.from_dlpack(request.out.tensors[index]).copy_(sample.movedim(0, -1) if packs else sample)
        return request.out

    return PreparedCall([lambda: [call() for call in calls]], collect)
