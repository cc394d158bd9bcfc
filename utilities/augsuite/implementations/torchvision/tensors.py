"""Most of torch computes in floats, so U8 goes there and back."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from augsuite.implementations.torch_stacks import Tensor


def white(like: Tensor) -> float:
    return 1.0 if like.is_floating_point() else 255.0


def stored(values: Tensor, like: Tensor, clamp: bool = True) -> Tensor:
    """`values` is spoilt. Without `clamp`, they must fit an integer result as they are."""
    if clamp:
        values.clamp_(0, white(like))
    return values if like.is_floating_point() else values.round_().to(like.dtype)


def constant(values: Any, like: Tensor, dtype: Any = torch.float32) -> Tensor:
    return torch.from_numpy(np.array(values)).to(like.device, dtype)


def per_channel(values: Any, like: Tensor, dtype: Any = torch.float32) -> Tensor:
    return constant(np.reshape(values, (-1, 1, 1)), like, dtype)
