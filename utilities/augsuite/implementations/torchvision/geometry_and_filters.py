"""torchvision's resizing, warps, moves and window filters."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional as layers
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional

from augsuite.cases import Params
from augsuite.cases.image.common import FLOAT32
from augsuite.implementations.contract import is_packed
from augsuite.implementations.peers import (
    NORMALIZES_BYTES,
    Difference,
    Op,
    choose,
    embossing,
    overlap,
    pixelated,
    remap_tables,
    rotation,
    sobel_weights,
    source_positions,
)
from augsuite.implementations.torch_stacks import Tensor
from augsuite.implementations.torchvision.pixel_ops import constant, in_any_range, linear, per_channel, stored, white
from augsuite.references import Array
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
# grid_sample's padding, and whether -1 and 1 are the middles of the outer pixels, about which it then mirrors.
_WARP_BORDERS = {
    "constant": ("zeros", False),
    "replicate": ("border", False),
    "reflect": ("reflection", False),
    "reflect101": ("reflection", True),
}
_PADDINGS = {"constant": "constant", "replicate": "replicate", "reflect101": "reflect"}
_OUTSIDE = ("border", "fill_value")


def _resize(src: Tensor, *, size: Sequence[int], interpolation: str = "bilinear", mirror: int = 0) -> Call:
    mode, antialias = choose(_RESIZE_FILTERS, interpolation, "torchvision")

    def call() -> Tensor:
        result = functional.resize(src, list(size), mode, antialias=antialias)
        return functional.horizontal_flip(result) if mirror else result

    return call


def _resize_mirror_normalize(src: Tensor, *, mean: Any, std_dev: Any, **resizing: Any) -> Call:
    normalize = linear(src, np.divide(255 / white(src), std_dev), -np.divide(mean, std_dev), clamp=False)
    resize = _resize(src, **resizing)
    return lambda: normalize(resize())


def _hq_resize(src: Tensor, *, size: Sequence[int], interpolation: str) -> Call:
    mode = choose(_HQ_FILTERS, interpolation, "torchvision")
    return functools.partial(functional.resize, src, list(size), mode, antialias=True)


def _pixelate(src: Tensor, *, pixelation_percentage: float) -> Call:
    shrink = _resize(src, size=pixelated(src.shape[2:], pixelation_percentage))
    return lambda: functional.resize(shrink(), list(src.shape[2:]), InterpolationMode.NEAREST_EXACT)


def _rotate(src: Tensor, *, angle: float, interpolation: str, **frame: Any) -> Call:
    if frame:  # its own has no border and no size, and blends a fill with the edge twice
        return _warp_affine(src, affine=rotation(angle), interpolation=interpolation, **frame)
    return functools.partial(functional.rotate, src, angle, choose(_WARP_FILTERS, interpolation, "torchvision"))


def _warp_perspective(src: Tensor, *, perspective: Sequence[float], interpolation: str) -> Call:
    to_corner = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    matrix = to_corner @ source_positions(perspective, src.shape[2:]) @ np.linalg.inv(to_corner)
    coefficients, mode = (
        (matrix.ravel()[:8] / matrix[2, 2]).tolist(),
        choose(_WARP_FILTERS, interpolation, "torchvision"),
    )
    return functools.partial(functional.perspective, src, None, None, mode, coefficients=coefficients)


def _to_grid(sides: Sequence[int], border: str = "constant") -> Array:
    """From pixels to grid_sample's -1..1."""
    height, width = sides
    down, across = (2 / max(side - _WARP_BORDERS[border][1], 1) for side in sides)
    return np.array([[across, 0, across * (1 - width) / 2], [0, down, down * (1 - height) / 2], [0, 0, 1]])


def _sampled(src: Tensor, grid: Callable[[], Tensor], interpolation: str, border: str, fill_value: Any) -> Call:
    mode = choose(_WARP_FILTERS, interpolation, "torchvision").value

    def sample(values: Tensor) -> Tensor:
        return layers.grid_sample(values, grid().expand(len(src), -1, -1, -1), mode, *_WARP_BORDERS[border])

    if fill_value is None or border != "constant":
        return lambda: stored(sample(src.float()), src, clamp=False)
    fill = per_channel(fill_value, src)
    if interpolation == "nearest" and src.is_floating_point():  # taking the fill off and adding it again would round
        ones = torch.ones_like(src[:, :1])
        return lambda: torch.where(sample(ones) > 0, sample(src), fill)
    return lambda: stored(sample(src - fill).add_(fill), src, clamp=False)


def _warp_affine(
    src: Tensor,
    *,
    affine: Sequence[float],
    interpolation: str,
    size: Sequence[int] | None = None,
    border: str = "constant",
    fill_value: Any = None,
) -> Call:
    """As torchvision's affine does, which takes no matrix."""
    sides, size = src.shape[2:], size or src.shape[2:]
    positions = source_positions([*affine, 0, 0, 1], sides, size)
    if border != "constant" and abs(positions).max() >= 2**15:
        raise NotImplementedError("so far away, torchvision's float32 grid cannot tell the pixels apart")
    theta = constant((_to_grid(sides, border) @ positions @ np.linalg.inv(_to_grid(size)))[None, :2], src)
    grid = functools.partial(layers.affine_grid, theta, [1, src.shape[1], *size], False)
    return _sampled(src, grid, interpolation, border, fill_value)


def _remap(
    src: Tensor,
    *,
    row_remap_table: Array,
    col_remap_table: Array,
    interpolation: str,
    border: str = "constant",
    fill_value: Any = None,
) -> Call:
    x, y = remap_tables(col_remap_table, row_remap_table, src.shape[2:], border)
    scaling = _to_grid(src.shape[2:], border)
    grid = constant(np.stack([x, y], axis=-1) * scaling.diagonal()[:2] + scaling[:2, 2], src)
    return _sampled(src, lambda: grid, interpolation, border, fill_value)


def _copy(src: Tensor, *, layout: str) -> Call:
    return functools.partial(
        src.clone, memory_format=torch.channels_last if is_packed(layout) else torch.contiguous_format
    )


def _channel_permute(src: Tensor, *, permutation: Sequence[int]) -> Call:
    """As permute_channels, but with the order on the device beforehand."""
    order = constant(permutation, src, torch.int64)
    return lambda: src[:, order]


def _flip(src: Tensor, *, horizontal: int, vertical: int) -> Call:
    return functools.partial(src.flip, [axis for axis, wanted in ((-1, horizontal), (-2, vertical)) if wanted])


def _crop_mirror_normalize(src: Tensor, *, offset: Any, multiplier: Any, mirror: int) -> Call:
    normalize = linear(src, multiplier, offset, clamp=False)
    return lambda: normalize(functional.horizontal_flip(src) if mirror else src)


def _crop_and_patch(src: Tensor, src2: Tensor, *, crop_roi: Sequence[int], patch_roi: Sequence[int]) -> Call:
    (x, y, width, height), (left, top, _, _) = crop_roi, patch_roi
    return functools.partial(functional.erase, src2, top, left, height, width, src[..., y : y + height, x : x + width])


def _slice(src: Tensor, *, anchor: Any, shape: Any, fill_value: float = 0, enable_padding: bool = False) -> Call:
    (rows, top, bottom), (columns, left, right) = map(overlap, anchor, shape, src.shape[2:])
    inside = src[..., rows, columns]
    if not enable_padding:
        return functools.partial(torch.clone, inside)
    if not inside.numel():
        return functools.partial(src.new_full, (*src.shape[:2], *shape), fill_value)
    return functools.partial(functional.pad, inside, [left, top, right, bottom], float(fill_value))


def _erase(src: Tensor, *, anchor_box_info: Array, colors: Array | None = None) -> Call:
    fills = np.zeros(len(anchor_box_info)) if colors is None else colors
    boxes = [
        (
            np.s_[..., max(top, 0) : max(bottom + 1, 0), max(left, 0) : max(right + 1, 0)],
            per_channel(fill, src, src.dtype),
        )
        for (left, top, right, bottom), fill in zip(np.asarray(anchor_box_info).tolist(), fills, strict=True)
    ]

    def call() -> Tensor:
        result = src.clone()
        for box, fill in boxes:
            result[box] = fill
        return result

    return call


def _padding(src: Tensor, kernel_size: int, border: str) -> str:
    if border == "reflect101" and kernel_size // 2 >= min(src.shape[2:]):
        raise NotImplementedError("torchvision cannot mirror so small a picture")
    return str(choose(_PADDINGS, border, "torchvision"))


def _padded(src: Tensor, kernel_size: int, mode: str = "replicate") -> Tensor:
    return layers.pad(src.float(), [kernel_size // 2] * 4, mode=mode)


def _box_filter(src: Tensor, *, kernel_size: int, border: str) -> Call:
    mode = _padding(src, kernel_size, border)
    return lambda: stored(layers.avg_pool2d(_padded(src, kernel_size, mode), kernel_size, 1), src, clamp=False)


def _gaussian_filter(src: Tensor, *, kernel_size: int, std_dev: float, border: str) -> Call:
    if border not in ("replicate", "reflect101"):
        raise NotImplementedError("torchvision's blur has one border only")
    _padding(src, kernel_size, "reflect101")
    return functools.partial(functional.gaussian_blur, src, [kernel_size] * 2, [float(std_dev)] * 2)


def _dilated(values: Tensor, kernel_size: int) -> Tensor:
    return layers.max_pool2d(values, kernel_size, 1, kernel_size // 2)


def _narrow_float(src: Tensor) -> Tensor:
    """A GPU pools floats only, and a half holds every level."""
    return src.half() if src.is_cuda and not src.is_floating_point() else src.float()


def _dilate(src: Tensor, *, kernel_size: int) -> Call:
    return lambda: _dilated(_narrow_float(src), kernel_size).to(src.dtype)


def _erode(src: Tensor, *, kernel_size: int) -> Call:
    return lambda: _dilated(-_narrow_float(src), kernel_size).neg_().to(src.dtype)


def _weighted(src: Tensor, weights: Array) -> Callable[[], Tensor]:
    """Each channel by each of the (n, side, side) weights."""
    channels = src.shape[1]
    kernels = constant(np.tile(weights[:, None], (channels, 1, 1, 1)), src)
    return lambda: layers.conv2d(_padded(src, weights.shape[1]), kernels, groups=channels)


def _emboss(src: Tensor, *, kernel_size: int, strength: float) -> Call:
    weighted = _weighted(src, embossing(kernel_size=kernel_size, strength=strength)[None])
    return lambda: in_any_range(weighted(), src)


def _sobel_filter(src: Tensor, *, kernel_size: int, sobel_type: int) -> Call:
    gradients = _weighted(src, sobel_weights(kernel_size)[[[0], [1], [0, 1]][sobel_type]])
    return lambda: in_any_range(torch.hypot(*gradients().split(1, 1)) if sobel_type == 2 else gradients(), src)


OPS = {
    "hq_resize": Op(_hq_resize),
    "pixelate": Op(_pixelate),
    "remap": Op(_remap, takes=_OUTSIDE),
    "resize": Op(_resize),
    "resize_crop_mirror": Op(_resize),
    "resize_mirror_normalize": Op(_resize_mirror_normalize),
    "rotate": Op(_rotate, takes=(*_OUTSIDE, "size")),
    "warp_affine": Op(_warp_affine, takes=(*_OUTSIDE, "size")),
    "warp_perspective": Op(_warp_perspective),
    **dict.fromkeys(("copy", "crop"), Op(_copy, changes=("layout",))),
    **dict.fromkeys(("coarse_dropout", "cutout_dropout", "erase"), Op(_erase, takes_roi=False)),
    "channel_permute": Op(_channel_permute),
    "crop_and_patch": Op(_crop_and_patch),
    "crop_mirror_normalize": Op(_crop_mirror_normalize),
    "flip": Op(_flip),
    "slice": Op(_slice),
    "box_filter": Op(_box_filter),
    "dilate": Op(_dilate),
    "emboss": Op(_emboss),
    "erode": Op(_erode),
    "gaussian_filter": Op(_gaussian_filter),
    "sobel_filter": Op(_sobel_filter),
}


def _position_error(sample: Params) -> float:
    """In levels, on a step from black to white, where float32 moves a position by 2 ** -23 of each side."""
    return float(255 * (2.0**-23 * sum(sample["shape"]) + FLOAT32.limits["F32"]))


_RESIZES = ("image_resize", "image_resize_crop_mirror", "image_resize_mirror_normalize")
_HALVES_UP = "it rounds halves up in both of its passes"
_SCALED = "its positions are scaled to -1..1 in float32"

DIFFERENCES = (
    *(
        Difference(op, "its cubic is sharper", {"interpolation": "bicubic"}, convention={"cubic_a": -0.75})
        for op in _RESIZES
    ),
    *(
        Difference(
            op, "it drops taps beyond the edge", {"interpolation": name}, convention={"resize_edge": "renormalize"}
        )
        for op, name in (
            *((op, "triangular") for op in _RESIZES),
            ("image_hq_resize", "linear"),
            ("image_hq_resize", "cubic"),
        )
    ),
    *(
        Difference(
            "image_hq_resize",
            "its positions are float32",
            {"interpolation": name, "dtype": "float32"},
            within=_position_error,
        )
        for name in ("linear", "cubic")
    ),
    Difference("image_hq_resize", "it has no table", {"interpolation": "cubic"}, convention={"hq_filter": "exact"}),
    NORMALIZES_BYTES,
    *(
        Difference(f"image_{name}", _SCALED, {"interpolation": "nearest"}, convention={"warp_halves": "either"})
        for name in ("remap", "rotate", "warp_affine", "warp_perspective")
    ),
    Difference(
        "image_remap",
        _SCALED,
        {"interpolation": "bilinear", "dtype": "float32"},
        within=_position_error,
    ),
    Difference(
        "image_warp_perspective",
        "a pixel on the horizon may be NaN",
        {"interpolation": "bilinear"},
        convention={"warp_infinity": "undefined"},
    ),
    Difference(
        "image_gaussian_filter",
        "it mirrors the picture beyond its edge",
        {"border": "replicate"},
        convention={"border": "reflect101"},
    ),
)
# On a GPU it resizes in floats.
HOST_DIFFERENCES = (
    *(
        Difference(
            op,
            "it keeps bytes between its passes",
            {"interpolation": name, "dtype": "uint8"},
            convention={"resize_passes": "saturated"},
        )
        for op, name in (*((op, "bicubic") for op in _RESIZES), ("image_hq_resize", "cubic"))
    ),
    Difference("image_pixelate", _HALVES_UP, {"dtype": "uint8"}, within=1),
    *(
        Difference(op, _HALVES_UP, {"interpolation": name, "dtype": "uint8"}, within=1)
        for op, names in {
            **dict.fromkeys(("image_resize", "image_resize_crop_mirror"), _RESIZE_FILTERS),
            "image_hq_resize": _HQ_FILTERS,
        }.items()
        for name in names
        if name != "nearest"
    ),
)
