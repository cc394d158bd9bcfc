"""The blur, gamma correction and z-score of volumes. None waits for the GPU."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch.nn import functional

from augsuite.implementations.peers import Difference, Op, moderate_floats
from augsuite.implementations.torch_stacks import Tensor
from augsuite.references.voxel_blur_and_intensity import gaussian_weights, padded_positions
from augsuite.timing.rounds import Call

_SPACE = (2, 3, 4)
_DTYPES = ("float32", "uint8", "uint16", "int16")


def _like(result: Tensor, x: Tensor) -> Tensor:
    return result if x.is_floating_point() else result.round_().to(x.dtype)


def _gaussian_filter(x: Tensor, *, std_dev: float | Sequence[float], border: str) -> Call:
    """A depthwise convolution along each axis, as MONAI's GaussianFilter does it."""
    channels, steps = x.shape[1], []
    for axis, weights in enumerate(gaussian_weights(std_dev)):
        if radius := len(weights) // 2:
            reach = [radius * (n == axis) for n in range(3)]
            kernel = torch.tensor(weights, dtype=torch.float32, device=x.device).view([2 * n + 1 for n in reach])
            positions = torch.tensor(padded_positions(x.shape[2 + axis], radius, border), device=x.device)
            steps.append((2 + axis, reach, positions, kernel.repeat(channels, 1, 1, 1, 1)))
    margins = [sum(reach[axis] for _, reach, _, _ in steps) for axis in (2, 2, 1, 1, 0, 0)]

    def call() -> Tensor:
        values = x.to(torch.float32, copy=not steps)
        if border == "replicate":
            values = functional.pad(values, margins, "replicate")
        for axis, reach, positions, kernel in steps:
            if border.startswith("reflect"):  # its own padding cannot repeat the edge, or reflect twice
                values = values.index_select(axis, positions)
            values = functional.conv3d(values, kernel, padding=reach if border == "constant" else 0, groups=channels)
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
