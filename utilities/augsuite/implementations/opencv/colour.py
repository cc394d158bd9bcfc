"""Ops that go through another colour space."""

from __future__ import annotations

import functools

import cv2
import numpy as np

from augsuite.implementations.opencv import values
from augsuite.implementations.opencv.calls import by_pixel, chain, clamped, is_packed, planes
from augsuite.implementations.peers import U8, Difference, Op, choose, jitter_matrix
from augsuite.references import Array
from augsuite.references.image.channels import LUMA
from augsuite.timing.rounds import Call


def _through_hsv(src: Array, dst: Array, *, hue: float = 0, saturation: float = 1) -> Call:
    hsv = np.empty(src.shape, src.dtype)
    edits: list[Call]
    if src.dtype == np.uint8:
        levels = np.arange(256)
        columns = [np.rint(levels + hue / 2) % 180, np.minimum(np.rint(levels * saturation), 255), levels]
        edits = [functools.partial(cv2.LUT, hsv, np.stack(columns, axis=-1).astype(np.uint8)[None], hsv)]
    else:  # the way back wraps the hue round
        edits = [values.linear(hsv, hsv, (1, saturation, 1), (hue % 360, 0, 0), clamp=False)]
        if saturation > 1:
            limits = np.tile(np.array([np.inf, 1, np.inf], np.float32), (src.shape[1], 1))
            edits.append(lambda: np.minimum(hsv, limits, out=hsv))
    return chain(
        lambda: cv2.cvtColor(src, cv2.COLOR_RGB2HSV, hsv), *edits, lambda: cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB, dst)
    )


def _color_twist(src: Array, dst: Array, *, brightness: float, contrast: float, **turn: float) -> Call:
    return chain(_through_hsv(src, dst, **turn), values.brightness(dst, dst, alpha=brightness, beta=contrast))


def _color_jitter(src: Array, dst: Array, **params: float) -> Call:
    matrix = jitter_matrix(255 if src.dtype == np.uint8 else 1, **params)
    return clamped(functools.partial(cv2.transform, src, matrix, dst), dst)


def grey(src: Array, dst: Array, order: str = "RGB") -> Call:
    """From a picture in either layout to a plane."""
    code = cv2.COLOR_RGB2GRAY if order == "RGB" else cv2.COLOR_BGR2GRAY
    if is_packed(src):
        return functools.partial(cv2.cvtColor, src, code, dst)
    if src.dtype == np.uint8:  # weighing the planes in turn would round twice
        sources, packed = planes(src), np.empty(src.shape, src.dtype)
        return lambda: cv2.cvtColor(cv2.merge(sources, packed), code, dst)
    red, green, blue = planes(src)[:: 1 if order == "RGB" else -1]
    return lambda: cv2.scaleAdd(blue, LUMA[2], cv2.addWeighted(red, LUMA[0], green, LUMA[1], 0, dst), dst)


def _color_to_greyscale(src: Array, dst: Array, *, src_subpixel_layout: str) -> list[Call]:
    return [grey(src, dst[..., 0], src_subpixel_layout)]


def _histogram_equalize(src: Array, dst: Array) -> Call:
    if src.ndim == 2:
        return functools.partial(cv2.equalizeHist, src, dst)
    luma = np.empty(src.shape[:2], np.uint8)
    return chain(
        lambda: cv2.extractChannel(cv2.cvtColor(src, cv2.COLOR_RGB2YCrCb, dst), 0, luma),
        lambda: cv2.insertChannel(cv2.equalizeHist(luma, luma), dst, 0),
        lambda: cv2.cvtColor(dst, cv2.COLOR_YCrCb2RGB, dst),
    )


def _yuv_to_rgb(src: Array, dst: Array, *, col_standard: str, color_range: str) -> Call:
    code = choose({"BT601 studio": cv2.COLOR_YUV2RGB_NV12}, f"{col_standard} {color_range}", "opencv")
    return functools.partial(cv2.cvtColor, src, code, dst)


OPS = {
    "color_jitter": by_pixel(_color_jitter),
    "color_to_greyscale": Op(_color_to_greyscale, changes=("layout",)),
    "color_twist": by_pixel(_color_twist),
    "histogram_equalize": by_pixel(_histogram_equalize, U8),
    "hue": by_pixel(_through_hsv),
    "saturation": by_pixel(_through_hsv),
    "yuv_to_rgb": by_pixel(_yuv_to_rgb, U8, ("layout",))._replace(takes_roi=False),
}

DIFFERENCES = (
    *(
        Difference(f"image_{name}", "its 8-bit HSV keeps the hue in steps of 2 degrees", {"dtype": "uint8"})
        for name in ("color_twist", "hue", "saturation")
    ),
    Difference("image_histogram_equalize", "its YCrCb is in 14-bit fixed point", {"channels": 3}),
    Difference("image_yuv_to_rgb", "it raises a Y below 16 to 16", reach=20),
)
