"""OpenCV's resizing, warps, moves and window filters. A plain copy is NumPy's, as OpenCV's pictures are arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from augsuite.implementations import peers
from augsuite.implementations.opencv.calls import by_plane, chain, is_packed, planes, scalar
from augsuite.implementations.opencv.pixel_ops import grey, linear
from augsuite.implementations.peers import (
    NAN_ON_THE_HORIZON,
    WITH_16_BITS,
    WITH_U16,
    Difference,
    Op,
    choose,
    embossing,
    overlap,
    pixelated,
    remap_tables,
    source_positions,
)
from augsuite.references import Array
from augsuite.timing.rounds import Call

_IS_RELEASE_4 = cv2.getVersionMajor() < 5
_NEAREST = cv2.INTER_NEAREST if _IS_RELEASE_4 else cv2.INTER_NEAREST_EXACT  # whose step has only 16 bits in release 4
_RESIZE_FILTERS = {"nearest": _NEAREST, "bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}
_WARP_FILTERS = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR}
_BORDERS = {
    "replicate": cv2.BORDER_REPLICATE,
    "constant": cv2.BORDER_CONSTANT,
    "reflect": cv2.BORDER_REFLECT,
    "reflect101": cv2.BORDER_REFLECT_101,
}
_OUTSIDE = ("border", "fill_value")


def _resize(src: Array, dst: Array, *, size: Sequence[int], interpolation: str = "bilinear", mirror: int = 0) -> Call:
    flag = choose(_RESIZE_FILTERS, interpolation, "opencv")
    resize: Call = functools.partial(cv2.resize, src, (size[1], size[0]), dst, interpolation=flag)
    return chain(resize, lambda: cv2.flip(dst, 1, dst)) if mirror else resize


def _resize_mirror_normalize(src: Array, dst: Array, *, mean: Any, std_dev: Any, **resizing: Any) -> Call:
    gain, offset = np.divide(1 if src.dtype == np.uint8 else 255, std_dev), -np.divide(mean, std_dev)
    return chain(_resize(src, dst, **resizing), linear(dst, dst, gain, offset, clamp=False))


def _pixelate(src: Array, dst: Array, *, pixelation_percentage: float) -> Call:
    size = pixelated(src.shape, pixelation_percentage)
    small = np.empty((*size, *src.shape[2:]), src.dtype)
    return chain(_resize(src, small, size=size), _resize(small, dst, size=dst.shape, interpolation="nearest"))


def _outside(border: str = "constant", fill_value: Any = None) -> dict[str, Any]:
    return {"borderMode": _BORDERS[border], "borderValue": scalar(0 if fill_value is None else fill_value)}


def _warp(
    src: Array, dst: Array, matrix: Sequence[float], interpolation: str, size: Any = None, **outside: Any
) -> Call:
    flags = choose(_WARP_FILTERS, interpolation, "opencv") | cv2.WARP_INVERSE_MAP
    warp = cv2.warpAffine if len(matrix) == 6 else cv2.warpPerspective
    positions = source_positions(matrix, src.shape, size)
    return functools.partial(warp, src, positions, dst.shape[1::-1], dst, flags, **_outside(**outside))


def _remap(
    src: Array, dst: Array, *, row_remap_table: Array, col_remap_table: Array, interpolation: str, **outside: Any
) -> Call:
    x, y = remap_tables(col_remap_table, row_remap_table, src.shape, outside.get("border", "constant"))
    flag = choose(_WARP_FILTERS, interpolation, "opencv")
    return functools.partial(cv2.remap, src, x, y, flag, dst, **_outside(**outside))


def _lens_correction(
    src: Array, dst: Array, *, camera_matrix: Any, distortion_coeffs: Any, **outside: Any
) -> list[Call]:
    """The map is made in the timed call, as each picture has a lens of its own; but once for all its planes."""
    camera, lens = np.reshape(camera_matrix, (3, 3)).astype(float), np.array(distortion_coeffs, float)
    x, y = np.empty((2, *src.shape[:2]), np.float32)

    def remap(source: Array, target: Array, **own: Any) -> Call:
        return functools.partial(cv2.remap, source, x, y, cv2.INTER_LINEAR, target, **_outside(**own))

    return [
        chain(
            lambda: cv2.initUndistortRectifyMap(camera, lens, np.eye(3), camera, x.shape[::-1], cv2.CV_32FC1, x, y),
            *by_plane(remap, "fill_value").function(src, dst, **outside),
        )
    ]


def _copy(src: Array, dst: Array) -> Call:
    return functools.partial(np.copyto, dst, src)


def _channel_permute(src: Array, dst: Array, *, permutation: Sequence[int] = (0, 1, 2)) -> list[Call]:
    order = tuple(permutation[: src.shape[2]])
    if not is_packed(src):
        return _gathered([src[..., channel] for channel in order], dst)
    if not is_packed(dst) and len(set(order)) == 3:
        return [functools.partial(cv2.split, src, [dst[..., order.index(channel)] for channel in range(3)])]
    if order == (0, 1, 2):
        return [_copy(src, dst)]
    if order == (2, 1, 0):
        return [functools.partial(cv2.cvtColor, src, cv2.COLOR_RGB2BGR, dst)]
    # Both of these are vectorised, and mixChannels is not.
    parts = list(np.empty((3, *src.shape[:2]), src.dtype))
    return [chain(lambda: cv2.split(src, parts), *_gathered([parts[channel] for channel in order], dst))]


def _copy_or_repack(src: Array, dst: Array) -> list[Call]:
    if not is_packed(src):
        return _gathered(planes(src), dst)
    return [_copy(src, dst) if is_packed(dst) else functools.partial(cv2.split, src, planes(dst))]


def _gathered(sources: list[Array], dst: Array) -> list[Call]:
    return [functools.partial(cv2.merge, sources, dst)] if is_packed(dst) else list(map(_copy, sources, planes(dst)))


def _flip(src: Array, dst: Array, *, horizontal: int, vertical: int = 0) -> Call:
    if not (horizontal or vertical):
        return _copy(src, dst)
    return functools.partial(cv2.flip, src, -1 if horizontal and vertical else int(horizontal), dst)


def _crop_mirror_normalize(src: Array, dst: Array, *, offset: Any, multiplier: Any, mirror: int) -> Call:
    normalize = linear(dst if mirror else src, dst, multiplier, offset, clamp=False)
    return chain(_flip(src, dst, horizontal=1), normalize) if mirror else normalize


def _crop_and_patch(src: Array, src2: Array, dst: Array, *, crop_roi: Sequence[int], patch_roi: Sequence[int]) -> Call:
    def cut(picture: Array, x: int, y: int, width: int, height: int) -> Array:
        return picture[y : y + height, x : x + width]

    return chain(_copy(src2, dst), _copy(cut(src, *crop_roi), cut(dst, *patch_roi)))


def _slice(
    src: Array, dst: Array, *, anchor: Any, shape: Any, fill_value: float = 0, enable_padding: bool = False
) -> Call:
    (rows, top, bottom), (columns, left, right) = map(overlap, anchor, shape, src.shape)
    inside = src[rows, columns]
    if not enable_padding:
        return _copy(inside, dst)
    if not inside.size:
        return functools.partial(dst.fill, fill_value)
    fill = scalar(fill_value)
    return lambda: cv2.copyMakeBorder(inside, top, bottom, left, right, cv2.BORDER_CONSTANT, dst, fill)


def _erase(src: Array, dst: Array, *, anchor_box_info: Array, colors: Array | None = None) -> Call:
    fills = np.zeros(len(anchor_box_info)) if colors is None else colors
    boxes = zip(np.asarray(anchor_box_info).tolist(), map(scalar, fills), strict=True)
    paint = [functools.partial(cv2.rectangle, dst, box[:2], box[2:], fill, cv2.FILLED) for box, fill in boxes]
    return chain(_copy(src, dst), *paint)


def _box_filter(src: Array, dst: Array, *, kernel_size: int, border: str) -> Call:
    return functools.partial(cv2.blur, src, (kernel_size,) * 2, dst, borderType=choose(_BORDERS, border, "opencv"))


def _gaussian_filter(src: Array, dst: Array, *, kernel_size: int, std_dev: float, border: str) -> Call:
    flag = choose(_BORDERS, border, "opencv")
    return functools.partial(cv2.GaussianBlur, src, (kernel_size,) * 2, std_dev, dst, borderType=flag)


def _median_filter(src: Array, dst: Array, *, kernel_size: int) -> Call:
    if kernel_size > 5 and src.dtype != np.uint8:
        raise NotImplementedError("opencv has medians of more than bytes up to 5x5 only")
    if src.shape[2:] == (2,) and kernel_size > 5:
        raise NotImplementedError("opencv has medians of two channels up to 5x5 only")
    return functools.partial(cv2.medianBlur, src, kernel_size, dst)


def _morphology(function: Callable[..., Any], src: Array, dst: Array, *, kernel_size: int) -> Call:
    return functools.partial(function, src, np.ones((kernel_size,) * 2, np.uint8), dst)


def _emboss(src: Array, dst: Array, *, kernel_size: int, strength: float) -> Call:
    weights = embossing(kernel_size=kernel_size, strength=strength).astype(np.float32)
    return functools.partial(cv2.filter2D, src, -1, weights, dst, borderType=cv2.BORDER_REPLICATE)


def _sobel_filter(src: Array, dst: Array, *, kernel_size: int, sobel_type: int) -> list[Call]:
    plane, dst, steps = src[..., 0], dst[..., 0], []
    if src.shape[2] == 3:
        steps.append(grey(src, plane := np.empty_like(dst)))

    def gradient(axis: int, target: Array) -> Call:
        depth = cv2.CV_8U if target.dtype == np.uint8 else cv2.CV_32F
        return lambda: cv2.Sobel(plane, depth, 1 - axis, axis, target, kernel_size, borderType=cv2.BORDER_REPLICATE)

    if sobel_type < 2:
        return [chain(*steps, gradient(sobel_type, dst))]
    x, y = np.empty((2, *dst.shape), np.float32)
    steps += [gradient(0, x), gradient(1, y)]
    if dst.dtype == np.uint8:
        return [chain(*steps, lambda: cv2.convertScaleAbs(cv2.magnitude(x, y, x), dst))]
    return [chain(*steps, lambda: cv2.magnitude(x, y, dst))]


OPS = {
    "lens_correction": Op(_lens_correction, takes=_OUTSIDE),
    "pixelate": by_plane(_pixelate, dtypes=WITH_16_BITS),
    "remap": by_plane(_remap, "fill_value", dtypes=WITH_U16)._replace(takes=_OUTSIDE),
    "resize": by_plane(_resize, dtypes=WITH_16_BITS),
    "resize_crop_mirror": by_plane(_resize, dtypes=WITH_16_BITS),
    "resize_mirror_normalize": by_plane(_resize_mirror_normalize, "mean", "std_dev"),
    **{
        name: by_plane(warp, "fill_value", dtypes=WITH_U16)._replace(takes=(*_OUTSIDE, "size"))
        for name, warp in peers.warps(_warp).items()
    },
    "channel_permute": Op(_channel_permute, WITH_U16, changes=("layout",)),
    **dict.fromkeys(("copy", "crop"), Op(_copy_or_repack, WITH_16_BITS, changes=("layout",), most_packed=4)),
    **dict.fromkeys(("cutout_dropout", "erase"), by_plane(_erase, "colors", dtypes=WITH_U16)._replace(takes_roi=False)),
    **dict.fromkeys(("coarse_dropout", "grid_dropout"), by_plane(_erase, dtypes=WITH_U16)._replace(takes_roi=False)),
    "crop_and_patch": by_plane(_crop_and_patch, dtypes=WITH_16_BITS),
    "crop_mirror_normalize": by_plane(_crop_mirror_normalize, "offset", "multiplier"),
    "flip": by_plane(_flip, dtypes=WITH_16_BITS),
    "slice": by_plane(_slice, dtypes=WITH_16_BITS),
    "box_filter": by_plane(_box_filter, dtypes=WITH_U16),
    "dilate": by_plane(functools.partial(_morphology, cv2.dilate), dtypes=WITH_16_BITS),
    "emboss": by_plane(_emboss, dtypes=WITH_U16),
    "erode": by_plane(functools.partial(_morphology, cv2.erode), dtypes=WITH_16_BITS),
    "gaussian_filter": by_plane(_gaussian_filter, dtypes=WITH_U16),
    "median_filter": by_plane(_median_filter, dtypes=WITH_16_BITS),
    "sobel_filter": Op(_sobel_filter, changes=("layout",)),
}

_RESIZES = ("image_resize", "image_resize_crop_mirror", "image_resize_mirror_normalize")
_BILINEAR = {"interpolation": "bilinear"}
_WARPS = ("image_remap", "image_rotate", "image_warp_affine", "image_warp_perspective")

DIFFERENCES = (
    *(
        Difference(op, "its cubic is sharper", {"interpolation": "bicubic"}, convention={"cubic_a": -0.75})
        for op in _RESIZES
    ),
    peers.NORMALIZES_BYTES,
    *(
        Difference(op, "it cuts both terms of a blend to quarters of a level", {"dtype": "uint8", **when}, within=1)
        for op, when in {"image_pixelate": {}, "image_resize": _BILINEAR, "image_resize_crop_mirror": _BILINEAR}.items()
    ),
    *(
        Difference(
            op, "it rounds halves either way", {"interpolation": "nearest"}, convention={"warp_halves": "either"}
        )
        for op in _WARPS
    ),
    NAN_ON_THE_HORIZON,
    Difference(
        "image_gaussian_filter", "its weights have 8 bits", {"dtype": "uint8"}, convention={"blur_weights": "8_bits"}
    ),
    Difference(
        "image_sobel_filter",
        "its grey is in fixed point",
        {"dtype": "uint8", "channels": 3},
        convention={"grey_weights": "fixed_point"},
    ),
)
if _IS_RELEASE_4:
    DIFFERENCES += (
        *(
            Difference(op, "its nearest pixel is the one before", when, convention={"pixel_center": "asymmetric"})
            for op, when in {"image_pixelate": {}, **{op: {"interpolation": "nearest"} for op in _RESIZES}}.items()
        ),
        *(
            Difference(op, "its positions are in fixed point", convention={"warp_positions": "32nds"})
            for op in (*_WARPS, "image_lens_correction")
        ),
    )
