"""OpenCV's arithmetic, logic, curves, colour spaces and statistics.

A reduction gives a value for each channel, and the one for all three is worked out from those.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from augprim.batches.formats import depth_of
from augsuite.cases import Params
from augsuite.implementations import peers
from augsuite.implementations.opencv.calls import by_pixel, by_plane, chain, clamped, is_packed, planes, scalar
from augsuite.implementations.peers import POOLED, U8, WITH_U16, Difference, Op, choose, jitter_matrix, with_total
from augsuite.references import Array
from augsuite.references.image.color import LUMA
from augsuite.timing.rounds import Call


def linear(src: Array, dst: Array, gain: Any, offset: Any, clamp: bool = True) -> Call:
    """`gain` and `offset` are one number or one for each channel. The offset is in stored numbers."""
    gains, offsets = np.broadcast_arrays(np.ravel(gain).astype(float), np.ravel(offset))
    alpha, beta = float(gains[0]), float(offsets[0])
    ends = np.concatenate([offsets, gains * _white(src) + offsets])
    call: Call
    if np.ptp(gains) or np.ptp(offsets):
        call = functools.partial(cv2.transform, src, np.column_stack([np.diag(gains), offsets]), dst)
    elif (alpha, beta) == (1, 0):
        call = functools.partial(np.copyto, dst, src)
    elif src.dtype == np.uint8 and ends.min() >= 0:  # it would mirror negative results
        call = functools.partial(cv2.convertScaleAbs, src, dst, alpha, beta)
    else:
        call = functools.partial(cv2.addWeighted, src, alpha, src, 0, beta, dst)
    return clamped(call, dst, ends.min(), ends.max()) if clamp else call


def _brightness(src: Array, dst: Array, *, alpha: Any, beta: Any) -> Call:
    return linear(src, dst, alpha, np.multiply(beta, _white(src) / 255))


def _shift(src: Array, dst: Array, *, levels: Array) -> Call:
    return _brightness(src, dst, alpha=1, beta=levels)


def _color_temperature(src: Array, dst: Array, *, adjustment_value: int) -> Any:
    return by_plane(_shift, "levels").function(src, dst, levels=(adjustment_value, 0, -adjustment_value))


def _channel_dropout(src: Array, dst: Array, *, dropout: Sequence[int]) -> Call:
    if not any(dropout):
        return functools.partial(dst.fill, 0)
    if src.dtype == np.uint8:
        return _masked(src, dst, np.multiply(dropout, 255))
    if all(dropout):
        return functools.partial(np.copyto, dst, src)
    return _masked(src.view(np.int32), dst.view(np.int32), np.negative(dropout))  # a product would keep NaN


def _lut(src: Array, dst: Array, *, lut: Array) -> Call:
    return functools.partial(cv2.LUT, src, lut, dst)


def _gamma_correction(src: Array, dst: Array, *, gamma: float) -> Call:
    if src.dtype == np.uint8:
        return _lut(src, dst, lut=np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))
    return functools.partial(cv2.pow, src, gamma, dst)


def _posterize(src: Array, dst: Array, *, posterize_level_bits: int) -> Call:
    return _masked(src, dst, 256 - 2 ** (8 - posterize_level_bits))


def _solarize(src: Array, dst: Array, *, threshold: float) -> Call:
    """Several times as fast as a table."""
    below = (
        math.floor(255 * threshold - 0.5) if src.dtype == np.uint8 else float(np.nextafter(np.float32(threshold), -1))
    )
    return lambda: cv2.absdiff(src, cv2.threshold(src, below, _white(src), cv2.THRESH_BINARY, dst)[1], dst)


def _threshold(src: Array, dst: Array, *, min: Sequence[float], max: Sequence[float]) -> Call:
    low, high = scalar(np.ceil(min)), scalar(np.floor(max))  # it would round them
    if src.ndim == 2:
        return lambda: cv2.inRange(src, low, high, dst)
    mask = np.empty(src.shape[:2], np.uint8)
    return lambda: cv2.cvtColor(cv2.inRange(src, low, high, mask), cv2.COLOR_GRAY2RGB, dst)


def _blend(src: Array, src2: Array, dst: Array, *, alpha: float) -> Call:
    return functools.partial(cv2.addWeighted, src, alpha, src2, 1 - alpha, 0, dst)


def _polar(function: Callable[..., Any], gain: float, src: Array, src2: Array, dst: Array) -> Call:
    """OpenCV has these for floats only."""
    y, x = np.empty((2, *src.shape), np.float32)
    return chain(
        lambda: np.copyto(y, src), lambda: np.copyto(x, src2), lambda: cv2.convertScaleAbs(function(x, y, y), dst, gain)
    )


def _magnitude(src: Array, src2: Array, dst: Array) -> Call:
    if src.dtype == np.uint8:
        return _polar(cv2.magnitude, 1, src, src2, dst)
    return functools.partial(cv2.magnitude, src, src2, dst)


def _phase(src: Array, src2: Array, dst: Array) -> Call:
    if src.dtype == np.uint8:
        return _polar(cv2.phase, 510 / np.pi, src, src2, dst)
    return lambda: np.multiply(cv2.phase(src2, src, dst), 2 / np.pi, out=dst)


def _masked(src: Array, dst: Array, bits: Any) -> Call:
    if src.shape[0] * src.shape[1] <= 4:
        raise NotImplementedError("opencv takes so small a picture for a scalar")
    return _logic(cv2.bitwise_and, src, scalar(bits), dst)


def _logic(function: Callable[..., Any], *operands: Any) -> Call:
    return functools.partial(function, *operands)


def _white(like: Array) -> int:
    return int(depth_of(like.dtype).white)


def _through_hsv(src: Array, dst: Array, *, hue: float = 0, saturation: float = 1) -> Call:
    hsv = np.empty(src.shape, src.dtype)
    edits: list[Call]
    if src.dtype == np.uint8:
        levels = np.arange(256)
        columns = [np.rint(levels + hue / 2) % 180, np.minimum(np.rint(levels * saturation), 255), levels]
        edits = [functools.partial(cv2.LUT, hsv, np.stack(columns, axis=-1).astype(np.uint8)[None], hsv)]
    else:  # the way back wraps the hue round
        edits = [linear(hsv, hsv, (1, saturation, 1), (hue % 360, 0, 0), clamp=False)]
        if saturation > 1:
            limits = np.tile(np.array([np.inf, 1, np.inf], np.float32), (src.shape[1], 1))
            edits.append(lambda: np.minimum(hsv, limits, out=hsv))
    return chain(
        lambda: cv2.cvtColor(src, cv2.COLOR_RGB2HSV, hsv), *edits, lambda: cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB, dst)
    )


def _color_twist(src: Array, dst: Array, *, brightness: float, contrast: float, **turn: float) -> Call:
    return chain(_through_hsv(src, dst, **turn), _brightness(dst, dst, alpha=brightness, beta=contrast))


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


def _reduction(pool: Callable[[list[Any]], float], measure: Callable[[Array], Sequence[Any]], split: bool) -> Op:
    """`measure` gives an item for each channel. With `split`, it takes planes only."""

    def calls(src: Array, dst: Array, mean: object = None) -> list[Call]:
        if mean is not None:
            raise NotImplementedError("opencv takes no given mean")
        parts, channels, steps = planes(src), 1, []
        if is_packed(src) and split:
            parts = [np.empty(part.shape, src.dtype) for part in parts]
            steps.append(functools.partial(cv2.split, src, parts))
        elif is_packed(src):
            parts, channels = [src], 3

        def call() -> None:
            dst[:] = with_total([item for part in parts for item in measure(part)[:channels]], pool)

        return [chain(*steps, call)]

    return Op(calls)


def _means(src: Array) -> list[float]:
    """Faster than cv2.mean."""
    return [total / (src.shape[0] * src.shape[1]) for total in cv2.sumElems(src)]


def _moments(src: Array) -> list[tuple[float, float]]:
    means, deviations = cv2.meanStdDev(src)
    return list(zip(means.ravel().tolist(), deviations.ravel().tolist(), strict=True))


_MEASURES: dict[str, tuple[Callable[[Array], Sequence[Any]], bool]] = {
    "tensor_max": (lambda plane: cv2.minMaxLoc(plane)[1:], True),
    "tensor_mean": (_means, False),
    "tensor_min": (cv2.minMaxLoc, True),
    "tensor_stddev": (_moments, False),
    "tensor_sum": (cv2.sumElems, False),
}


OPS = {
    **{
        name: by_plane(functools.partial(_logic, getattr(cv2, name)), dtypes=U8)
        for name in ("bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor")
    },
    "blend": by_plane(_blend, dtypes=WITH_U16),
    "brightness": by_plane(_brightness, dtypes=WITH_U16),
    "channel_dropout": by_plane(_channel_dropout, "dropout"),
    "color_cast": by_plane(peers.color_cast(_brightness), "rgb"),
    "color_temperature": Op(_color_temperature),
    "contrast": by_plane(peers.contrast(_brightness), dtypes=WITH_U16),
    "exposure": by_plane(peers.exposure(_brightness), dtypes=WITH_U16),
    "gamma_correction": by_plane(_gamma_correction),
    "lut": by_plane(_lut, dtypes=U8)._replace(changes=("dtype",)),
    "magnitude": by_plane(_magnitude),
    "phase": by_plane(_phase),
    "posterize": by_plane(_posterize, dtypes=U8),
    "solarize": by_plane(_solarize),
    "threshold": by_pixel(_threshold, U8),
    "color_jitter": by_pixel(_color_jitter),
    "color_to_greyscale": Op(_color_to_greyscale, changes=("layout",)),
    "color_twist": by_pixel(_color_twist),
    "histogram_equalize": by_pixel(_histogram_equalize, U8),
    "hue": by_pixel(_through_hsv),
    "saturation": by_pixel(_through_hsv),
    "yuv_to_rgb": by_pixel(_yuv_to_rgb, U8, ("layout",))._replace(takes_roi=False),
    **({name: _reduction(POOLED[name], *measure) for name, measure in _MEASURES.items()}),
}


def _float_hsv_error(sample: Params) -> float:
    """In levels: the case's own limit, and a step of float32 in each of two divisors, which the gains magnify."""
    return float(255 * (4e-6 + 2.0**-23 * sample["brightness"] * (8 + 3 * sample["saturation"])))


_IN_BYTES = {"hsv": "bytes", "between_steps": "stored"}

DIFFERENCES = (
    Difference(
        "image_phase", "its arctangent is a polynomial, good to 0.01 degrees", {"dtype": "float32"}, within=0.03
    ),
    *(
        Difference(f"image_{name}", "its HSV is in bytes", {"dtype": "uint8"}, convention=_IN_BYTES)
        for name in ("color_twist", "hue", "saturation")
    ),
    *(
        Difference(f"image_{name}", "its vector code truncates on the way back", {"dtype": "uint8"}, within=1)
        for name in ("hue", "saturation")
    ),
    Difference(
        "image_color_twist", "its HSV adds 2 ** -23 to its divisors", {"dtype": "float32"}, within=_float_hsv_error
    ),
    Difference(
        "image_histogram_equalize",
        "its YCrCb is in fixed point",
        {"channels": 3},
        convention={"equalize_ycbcr": "14_bits"},
    ),
    Difference("image_yuv_to_rgb", "it raises a Y below 16 to 16", convention={"footroom": "cut"}),
)
