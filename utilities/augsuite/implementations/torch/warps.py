"""The affine and elastic warp of volumes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from augsuite.implementations.peers import Difference, Limit, Op
from augsuite.implementations.torch_stacks import Tensor
from augsuite.references import Array
from augsuite.timing.rounds import Call

_PADDING = {"constant": "zeros", "replicate": "border", "reflect": "reflection", "reflect101": "reflection"}


def _warp(
    src: Tensor,
    *,
    affine: Sequence[float],
    size: Sequence[int],
    displacement: Array | None = None,
    interpolation: str = "bilinear",
    border: str = "constant",
) -> Call:
    """One grid serves the whole stack. Making it is timed, since every call of an augmentation has another."""
    # Its positions run from -1 to 1: between the outer voxels' centres, about which it then reflects, or their faces.
    on_centres = border == "reflect101"
    half_source = np.maximum(np.array(src.shape[:1:-1]) - on_centres, 1) / 2
    matrix = np.reshape(affine, (3, 4)) * [*np.divide(size[::-1], 2), 1] / half_source[:, None]

    def tensor(values: Array) -> Tensor:
        return torch.as_tensor(values[None], dtype=src.dtype, device=src.device)

    theta, shifts = tensor(matrix), None
    if displacement is not None:
        shifts = tensor(displacement / half_source[:, None, None, None]).contiguous(
            memory_format=torch.channels_last_3d
        )

    def call() -> Tensor:
        grid = functional.affine_grid(theta, [1, 1, *size], align_corners=False)
        if shifts is not None:
            grid += functional.interpolate(shifts, tuple(size), mode="trilinear", align_corners=True).movedim(1, -1)
        grid = grid.expand(len(src), -1, -1, -1, -1)
        return functional.grid_sample(src, grid, interpolation, _PADDING[border], align_corners=on_centres)

    return call


OPS = {"warp_affine": Op(_warp, ("float32",), takes=("displacement", "border"))}
DIFFERENCES: tuple[Difference, ...] = ()
LIMITS: tuple[Limit, ...] = ()
