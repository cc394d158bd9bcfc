"""The blur, gamma correction and z-score of volumes. None waits for the GPU."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import torch
from torch.nn import functional

from augsuite.implementations.peers import Difference, Op, moderate_floats
from augsuite.implementations.torch_stacks import Tensor
from augsuite.references import Array
from augsuite.references.voxel_blur_and_intensity import gaussian_weights, padded_positions
from augsuite.timing.rounds import Call

_SPACE = (2, 3, 4)
_DTYPES = ("float32", "uint8", "uint16", "int16")


def _like(result: Tensor, x: Tensor) -> Tensor:
    return result if x.is_floating_point() else result.round_().to(x.dtype)


def _convolution(x: Tensor, axis: int, weights: Array) -> Callable[[Tensor], Tensor]:
    """A depthwise convolution, as in MONAI's GaussianFilter. On the host, shifted sums take a third of its time."""
    if x.is_cuda:
        kernel = torch.tensor(weights, dtype=torch.float32, device=x.device).view(
            [-1 if n == axis else 1 for n in _SPACE]
        )
        return functools.partial(functional.conv3d, weight=kernel.repeat(x.shape[1], 1, 1, 1, 1), groups=x.shape[1])
    (first, *others), length = weights.tolist(), x.shape[axis]

    def shifted_sums(values: Tensor) -> Tensor:
        total = values.narrow(axis, 0, length) * first
        for tap, weight in enumerate(others, 1):
            total.add_(values.narrow(axis, tap, length), alpha=weight)
        return total

    return shifted_sums


def _gaussian_filter(x: Tensor, *, std_dev: float | Sequence[float], border: str) -> Call:
    by_axis = dict(zip(_SPACE, gaussian_weights(std_dev), strict=True))
    margins = [len(by_axis[axis]) // 2 for axis in _SPACE[::-1] for _ in range(2)]
    steps = [
        (
            axis,
            torch.tensor(padded_positions(x.shape[axis], len(weights) // 2, border), device=x.device),
            _convolution(x, axis, weights),
        )
        for axis, weights in by_axis.items()
        if len(weights) > 1
    ]
    reflects = border.startswith("reflect")  # its own padding cannot repeat the edge, or reflect twice

    def call() -> Tensor:
        values = x.float() if reflects else functional.pad(x.float(), margins, border)
        for axis, positions, convolve in steps:
            values = convolve(values.index_select(axis, positions) if reflects else values)
        return _like(values, x)

    return call


def _gamma_correction(x: Tensor, *, gamma: float) -> Call:
    def call() -> Tensor:
        values = x.float()
        low = values.amin(_SPACE, keepdim=True)
        span = values.amax(_SPACE, keepdim=True) - low
        return _like((values - low).div_(span + (span == 0)).pow_(gamma).mul_(span).add_(low), x)

    return call


def _z_score(x: Tensor) -> Call:
    def call() -> Tensor:
        values = x.float()
        counts = values != 0
        count = counts.sum(_SPACE, keepdim=True).clamp_(min=1)
        centred = (values - (values.sum(_SPACE, keepdim=True, dtype=torch.float64) / count).float()).mul_(counts)
        deviation = centred.square().sum(_SPACE, keepdim=True).div_(count).sqrt_()
        return centred.div_(deviation + (deviation == 0))

    return call


OPS = {
    "gaussian_filter": Op(_gaussian_filter, _DTYPES),
    "gamma_correction": Op(_gamma_correction, _DTYPES),
    "z_score": Op(_z_score, _DTYPES),
}
DIFFERENCES: tuple[Difference, ...] = ()
LIMITS = (moderate_floats(*OPS),)
