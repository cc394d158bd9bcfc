"""OpenCV, as an expert would call it: results and scratch space allocated beforehand, planar pictures plane by plane.

Each op takes the arrays of one picture and returns the call that fills `dst`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from augsuite.implementations import Bound, Request
from augsuite.implementations.peers import Difference, Op, Peer, choose, split_roi
from augsuite.references import Array
from augsuite.timing.crew import ways_to_run
from augsuite.timing.rounds import Call

_RESIZE_FILTERS = {"nearest": cv2.INTER_NEAREST_EXACT, "bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}
_WARP_FILTERS = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR}
_BORDERS = {"replicate": cv2.BORDER_REPLICATE, "constant": cv2.BORDER_CONSTANT}


def _brightness(src: Array, dst: Array, *, alpha: float, beta: float) -> Call:
    if src.dtype != np.uint8:
        return _chain(lambda: cv2.addWeighted(src, alpha, src, 0, beta / 255, dst), lambda: dst.clip(0, 1, out=dst))
    if beta >= 0:
        return lambda: cv2.convertScaleAbs(src, dst, alpha, beta)
    return lambda: cv2.addWeighted(src, alpha, src, 0, beta, dst)  # the above would mirror negative results


def _color_twist(src: Array, dst: Array, *, brightness: float, contrast: float, hue: float, saturation: float) -> Call:
    if src.strides[2] != src.itemsize:  # planes, which cvtColor cannot take
        packed, sources, targets = np.empty(src.shape, src.dtype), list(_planes(src)), list(_planes(dst))
        twist = _color_twist(packed, packed, brightness=brightness, contrast=contrast, hue=hue, saturation=saturation)
        return _chain(lambda: cv2.merge(sources, packed), twist, lambda: cv2.split(packed, targets))

    hsv = np.empty(src.shape, src.dtype)
    levels = np.arange(256)
    columns = [np.rint(levels + hue / 2) % 180, np.minimum(np.rint(levels * saturation), 255), levels]
    table = np.stack(columns, axis=-1).astype(np.uint8)[None]

    def edit_floats() -> None:
        hsv[..., 0] = (hsv[..., 0] + hue) % 360
        hsv[..., 1] = np.minimum(hsv[..., 1] * saturation, 1)

    return _chain(
        lambda: cv2.cvtColor(src, cv2.COLOR_RGB2HSV, hsv),
        (lambda: cv2.LUT(hsv, table, hsv)) if src.dtype == np.uint8 else edit_floats,
        lambda: cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB, dst),
        _brightness(dst, dst, alpha=brightness, beta=contrast),
    )


def _phase(src: Array, src2: Array, dst: Array) -> Call:
    if src.dtype != np.uint8:
        return _chain(lambda: cv2.phase(src2, src, dst), lambda: np.multiply(dst, 2 / np.pi, out=dst))
    y, x, angle = np.empty((3, *src.shape), np.float32)
    return _chain(
        lambda: np.copyto(y, src),
        lambda: np.copyto(x, src2),
        lambda: cv2.phase(x, y, angle),
        lambda: cv2.convertScaleAbs(angle, dst, 510 / np.pi),
    )


def _resize(src: Array, dst: Array, *, size: tuple[int, int], interpolation: str) -> Call:
    flag = choose(_RESIZE_FILTERS, interpolation, "opencv")
    resize = functools.partial(cv2.resize, src, (size[1], size[0]), dst, interpolation=flag)
    overshoots = interpolation == "bicubic" and src.dtype != np.uint8
    return _chain(resize, lambda: dst.clip(0, 1, out=dst)) if overshoots else resize


def _rotate(src: Array, dst: Array, *, angle: float, interpolation: str) -> Call:
    height, width = src.shape[:2]
    matrix = cv2.getRotationMatrix2D((width // 2, height // 2), angle, 1)
    flag = choose(_WARP_FILTERS, interpolation, "opencv")
    return lambda: cv2.warpAffine(src, matrix, (width, height), dst, flag)


def _box_filter(src: Array, dst: Array, *, kernel_size: int, border: str) -> Call:
    flag = choose(_BORDERS, border, "opencv")
    return lambda: cv2.blur(src, (kernel_size, kernel_size), dst, borderType=flag)


_OPS = {
    "image_box_filter": Op(_box_filter),
    "image_brightness": Op(_brightness),
    "image_color_twist": Op(_color_twist),
    "image_phase": Op(_phase),
    "image_resize": Op(_resize),
    "image_rotate": Op(_rotate),
}
_MIX_CHANNELS = {"image_color_twist"}

_DIFFERENCES = (
    Difference("image_color_twist", "its 8-bit HSV keeps the hue in steps of 2 degrees", {"dtype": "uint8"}),
    Difference("image_phase", "its arctangent is good to 1e-4 only", {"dtype": "float32"}),
    Difference("image_resize", "its cubic has a = -0.75, ours -0.5", {"interpolation": "bicubic"}),
    Difference("image_resize", "it steps through the source in 16-bit fixed point", {"interpolation": "nearest"}),
    Difference("image_rotate", "it blends the edge with black", {"interpolation": "bilinear"}),
)


def load(backend: str, threads: int) -> Peer:
    cv2.setNumThreads(threads)
    return Peer("opencv", _OPS, _DIFFERENCES, functools.partial(_adapt, threads=threads))


def _adapt(function: Callable[..., Call], request: Request, threads: int) -> Bound:
    planar = request.out.layout != "PKD3"
    tasks: list[tuple[int, Call]] = []
    for params, *arrays in zip(request.params, *request.sources, request.out, strict=True):
        rows, columns, rest = split_roi(params)
        *sources, dst = (array.transpose(1, 2, 0) if planar else array for array in arrays)
        pictures = [*(source[rows, columns] for source in sources), dst]
        by_plane = planar and request.op not in _MIX_CHANNELS
        for operands in zip(*map(_planes, pictures), strict=True) if by_plane else [pictures]:
            tasks.append((operands[0].size, function(*operands, **rest)))
    # OpenCV threads some calls itself and not others, so a picture to a thread is tried too, the largest first.
    tasks.sort(key=lambda task: -task[0])
    return Bound(ways_to_run([call for _, call in tasks], threads), lambda _: request.out)


def _planes(picture: Array) -> Any:
    return picture.transpose(2, 0, 1)


def _chain(*steps: Call) -> Call:
    return ways_to_run(steps, threads=1)[0]
