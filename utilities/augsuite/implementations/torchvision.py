"""torchvision's functional transforms, and plain torch where it has none that does the same work.

Samples of one size and one set of parameters are stacked, outside the timed call, and go through in one call; packed
ones as channels-last tensors. Results come from torch's caching allocator.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import torch
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional

# The two halves of adjust_hue. The public adjust_saturation blends with grey, which is other work than ours.
from torchvision.transforms.v2.functional._color import _hsv_to_rgb, _rgb_to_hsv

from augsuite.cases import Params
from augsuite.implementations import Bound, Request
from augsuite.implementations.peers import Difference, Op, Peer, choose, split_roi
from augsuite.implementations.torch_stacks import Tensor, bind_stacks, set_up
from augsuite.timing.rounds import Call

_RESIZE_FILTERS = {  # the mode, and whether to antialias
    "nearest": (InterpolationMode.NEAREST_EXACT, False),
    "bilinear": (InterpolationMode.BILINEAR, False),
    "bicubic": (InterpolationMode.BICUBIC, False),
    "triangular": (InterpolationMode.BILINEAR, True),
}
_HQ_FILTERS = {
    "nearest": InterpolationMode.NEAREST_EXACT,
    "linear": InterpolationMode.BILINEAR,
    "cubic": InterpolationMode.BICUBIC,
}
_WARP_FILTERS = {"nearest": InterpolationMode.NEAREST, "bilinear": InterpolationMode.BILINEAR}


def _brightness(src: Tensor, *, alpha: float, beta: float) -> Tensor:
    return _stored(src.mul(float(alpha)).add_(beta * _white(src) / 255), src)


def _color_twist(src: Tensor, *, brightness: float, contrast: float, hue: float, saturation: float) -> Tensor:
    h, s, v = _rgb_to_hsv(functional.to_dtype(src, torch.float32, scale=True)).unbind(dim=-3)
    hsv = torch.stack((h.add_(hue / 360).remainder_(1.0), s.mul_(saturation).clamp_(max=1.0), v), dim=-3)
    return _stored(_hsv_to_rgb(hsv).mul_(brightness * _white(src)).add_(contrast * _white(src) / 255), src)


def _phase(src: Tensor, src2: Tensor) -> Tensor:
    return _stored(torch.atan2(src, src2).mul_(_white(src) * 2 / math.pi), src)


def _resize(src: Tensor, *, size: tuple[int, int], interpolation: str) -> Tensor:
    mode, antialias = choose(_RESIZE_FILTERS, interpolation, "torchvision")
    result = functional.resize(src, list(size), mode, antialias=antialias)
    return result.clamp(0, 1) if interpolation == "bicubic" and src.is_floating_point() else result


def _hq_resize(src: Tensor, *, size: tuple[int, int], interpolation: str) -> Tensor:
    return functional.resize(src, list(size), choose(_HQ_FILTERS, interpolation, "torchvision"), antialias=True)


def _rotate(src: Tensor, *, angle: float, interpolation: str) -> Tensor:
    height, width = src.shape[-2:]
    centre = [width // 2 + 0.5, height // 2 + 0.5]  # its origin is a pixel's corner, ours a pixel's centre
    return functional.rotate(src, angle, choose(_WARP_FILTERS, interpolation, "torchvision"), center=centre)


def _box_filter(src: Tensor, *, kernel_size: int, border: str) -> Tensor:
    padded = torch.nn.functional.pad(src.float(), [kernel_size // 2] * 4, mode=border)
    return _stored(torch.nn.functional.avg_pool2d(padded, kernel_size, stride=1), src)


_OPS = {
    "image_box_filter": Op(_box_filter),
    "image_brightness": Op(_brightness),
    "image_color_twist": Op(_color_twist),
    "image_hq_resize": Op(_hq_resize),
    "image_phase": Op(_phase),
    "image_resize": Op(_resize),
    "image_rotate": Op(_rotate),
}

_DIFFERENCES = (
    Difference("image_resize", "its cubic has a = -0.75, ours -0.5", {"interpolation": "bicubic"}),
    Difference("image_resize", "it drops taps beyond the edge", {"interpolation": "triangular"}),
    Difference("image_hq_resize", "it drops taps beyond the edge", {"interpolation": "linear"}),
    Difference("image_hq_resize", "it drops taps beyond the edge", {"interpolation": "cubic"}),
    Difference("image_rotate", "it blends the edge with black", {"interpolation": "bilinear"}),
)


def load(backend: str, threads: int) -> Peer:
    set_up(backend, threads)
    return Peer("torchvision", _OPS, _DIFFERENCES, _adapt)


def _adapt(function: Callable[..., Tensor], request: Request) -> Bound:
    def prepare(stacks: list[Tensor], params: Params) -> Call:
        rows, columns, rest = split_roi(params)
        return functools.partial(function, *(stack[..., rows, columns] for stack in stacks), **rest)

    return bind_stacks(request, prepare)


def _white(like: Tensor) -> float:
    return 1.0 if like.is_floating_point() else 255.0


def _stored(values: Tensor, like: Tensor) -> Tensor:
    values.clamp_(0, _white(like))
    return values if like.is_floating_point() else values.round_().to(like.dtype)
