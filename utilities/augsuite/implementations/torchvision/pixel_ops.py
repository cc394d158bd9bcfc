"""torchvision's arithmetic, logic, curves, colour and statistics.

Most of torch computes in floats, so U8 goes there and back. A reduction gives a value for each channel in one pass, and
the one for all three is worked out from those.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torchvision.transforms.v2 import functional
from torchvision.transforms.v2.functional._color import _hsv_to_rgb, _rgb_to_hsv

from augsuite.implementations import peers
from augsuite.implementations.peers import U8, Difference, Op, choose, jitter_matrix
from augsuite.implementations.torch_stacks import Tensor
from augsuite.references import Array
from augsuite.timing.rounds import Call


def white(like: Tensor) -> float:
    return 1.0 if like.is_floating_point() else 255.0


def stored(values: Tensor, like: Tensor, clamp: bool = True) -> Tensor:
    """`values` is spoilt. Without `clamp`, they must fit an integer result as they are."""
    if clamp:
        values.clamp_(0, white(like))
    return values if like.is_floating_point() else values.round_().to(like.dtype)


def in_any_range(values: Tensor, like: Tensor) -> Tensor:
    """As `stored`, but only integers saturate."""
    return stored(values, like, clamp=not like.is_floating_point())


def constant(values: Any, like: Tensor, dtype: Any = torch.float32) -> Tensor:
    return torch.from_numpy(np.array(values)).to(like.device, dtype)


def per_channel(values: Any, like: Tensor, dtype: Any = torch.float32) -> Tensor:
    return constant(np.reshape(values, (-1, 1, 1)), like, dtype)


def linear(src: Tensor, gain: Any, offset: Any, clamp: bool = True) -> Callable[[Tensor], Tensor]:
    """For tensors like `src`. `gain` and `offset` are one number or one for each channel; the offset is in stored
    numbers."""
    gains, offsets = per_channel(gain, src), per_channel(offset, src)
    clamp = clamp or not src.is_floating_point()
    return lambda values: stored(torch.addcmul(offsets, values, gains), src, clamp)


def _brightness(src: Tensor, *, alpha: Any, beta: Any) -> Call:
    return functools.partial(linear(src, alpha, np.multiply(beta, white(src) / 255)), src)


def _color_temperature(src: Tensor, *, adjustment_value: int) -> Call:
    levels = adjustment_value, 0, -adjustment_value
    if src.is_floating_point():
        return _brightness(src, alpha=1, beta=levels)
    shifts = per_channel(levels, src, torch.int16)
    return lambda: (src + shifts).clamp_(0, 255).to(src.dtype)


def _channel_dropout(src: Tensor, *, dropout: Sequence[int]) -> Call:
    if not src.is_floating_point():
        return functools.partial(torch.mul, src, per_channel(dropout, src, src.dtype))
    bits, kept = src.view(torch.int32), per_channel(dropout, src, torch.int32)
    return lambda: (bits * kept).view(src.dtype)  # a product of floats would keep NaN


def _color_twist(
    src: Tensor, *, brightness: float = 1, contrast: float = 0, hue: float = 0, saturation: float = 1
) -> Call:
    """By the two halves of adjust_hue. The public adjust_saturation blends with grey, which is other work than ours."""
    finish = linear(src, brightness * white(src), contrast * white(src) / 255)

    def call() -> Tensor:
        h, s, v = _rgb_to_hsv(functional.to_dtype(src, torch.float32, scale=True)).unbind(dim=-3)
        if hue:
            h.add_(hue / 360).remainder_(1.0)
        return finish(_hsv_to_rgb(torch.stack((h, s.mul_(saturation).clamp_(max=1.0), v), dim=-3)))

    return call


def _color_jitter(src: Tensor, **params: float) -> Call:
    matrix = constant(jitter_matrix(white(src), **params), src)
    weights, offsets = matrix[:, :3, None, None].contiguous(), matrix[:, 3].contiguous()
    return lambda: stored(torch.conv2d(src.float(), weights, offsets), src)


def _color_to_greyscale(src: Tensor, *, src_subpixel_layout: str) -> Call:
    return functools.partial(choose({"RGB": functional.rgb_to_grayscale}, src_subpixel_layout, "torchvision"), src)


def _histogram_equalize(src: Tensor) -> Call:
    if src.shape[1] == 3:
        raise NotImplementedError("torchvision equalises each channel, and we the brightness")
    return functools.partial(functional.equalize, src)


def _lut(src: Tensor, *, lut: Array) -> Call:
    table = constant(lut, src, src.dtype)
    return lambda: table[src.int()]


def _solarize(src: Tensor, *, threshold: float) -> Call:
    bound = threshold if src.is_floating_point() else math.floor(255 * threshold + 0.5)
    return functools.partial(functional.solarize, src, bound)


def _threshold(src: Tensor, *, min: Sequence[float], max: Sequence[float]) -> Call:
    ends = (min, max) if src.is_floating_point() else (np.ceil(min), np.floor(max))
    low, high = (per_channel(end, src, src.dtype) for end in ends)
    on = torch.full((src.shape[1], 1, 1), white(src), dtype=src.dtype, device=src.device)
    return lambda: (src.clamp(low, high) == src).all(1, keepdim=True) * on


def _blend(src: Tensor, src2: Tensor, *, alpha: float) -> Call:
    if src.is_floating_point():
        return functools.partial(torch.lerp, src2, src, alpha)
    return lambda: stored(src.mul(float(alpha)).add_(src2, alpha=1 - alpha), src, clamp=False)


def _magnitude(src: Tensor, src2: Tensor) -> Call:
    return lambda: in_any_range(torch.hypot(src.float(), src2), src)


def _phase(src: Tensor, src2: Tensor) -> Call:
    return lambda: stored(torch.atan2(src, src2).mul_(white(src) * 2 / math.pi), src, clamp=False)


def _direct(function: Callable[..., Tensor], convert: Callable[..., Any] | None = None) -> Callable[..., Call]:
    """An op that is one call. Its only parameter, if it has one, goes through `convert`."""
    return lambda *sources, **params: functools.partial(
        function, *sources, *(convert(value) if convert else value for value in params.values())
    )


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
    **{
        name: Op(_direct(getattr(torch, name)), U8)
        for name in ("bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor")
    },
    "blend": Op(_blend),
    "brightness": Op(_brightness),
    "channel_dropout": Op(_channel_dropout),
    "color_cast": Op(peers.color_cast(_brightness)),
    "color_jitter": Op(_color_jitter),
    "color_temperature": Op(_color_temperature),
    "color_to_greyscale": Op(_color_to_greyscale, changes=("layout",)),
    "color_twist": Op(_color_twist),
    "contrast": Op(peers.contrast(_brightness)),  # adjust_contrast would find a centre of its own
    "exposure": Op(_direct(functional.adjust_brightness, math.exp2)),
    "gamma_correction": Op(_direct(functional.adjust_gamma)),
    "histogram_equalize": Op(_histogram_equalize, U8),
    "hue": Op(_direct(functional.adjust_hue, lambda degrees: (degrees / 360 + 0.5) % 1 - 0.5)),
    "lut": Op(_lut, U8),
    "magnitude": Op(_magnitude),
    "phase": Op(_phase),
    "posterize": Op(_direct(functional.posterize), U8),
    "saturation": Op(_color_twist),
    "solarize": Op(_solarize),
    "threshold": Op(_threshold),
    "tensor_max": _reduction(torch.amax),
    "tensor_mean": _reduction(torch.mean, dtype=torch.float32),
    "tensor_min": _reduction(torch.amin),
    "tensor_stddev": Op(_tensor_stddev),
    "tensor_sum": _reduction(torch.sum),
}

DIFFERENCES = (
    Difference("image_color_to_greyscale", "it weighs red by 0.2989", convention={"grey_weights": "four_digits"}),
    *(
        Difference(f"image_{name}", "it truncates", {"dtype": "uint8"}, convention={"rounding": "truncate"})
        for name in ("color_to_greyscale", "exposure")
    ),
    *(
        Difference(f"image_{name}", "it scales 0..1 by 255.999 and truncates", {"dtype": "uint8"}, within=1)
        for name in ("gamma_correction", "hue")
    ),
    Difference("image_histogram_equalize", "it makes its table as Pillow does", convention={"equalize_table": "steps"}),
    *(
        Difference(op, "NaN is its own extreme", {"dtype": "float32"}, convention={"nan_extremes": "kept"})
        for op in ("image_tensor_max", "image_tensor_min")
    ),
)
