"""NPP's arithmetic, logic, curves, colour spaces and statistics.

A reduction gives a value for each channel; the one for all three is worked out from those, and not timed.
"""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import cupy
import numpy as np

from augsuite.implementations import peers
from augsuite.implementations.npp.library import (
    Launch,
    Member,
    Picture,
    Step,
    Task,
    TwistItem,
    by_plane,
    by_value,
    clamped,
    launch,
    mapped,
    on_device,
    on_host,
    pointer,
    pointers,
    records,
    scratch,
    step,
)
from augsuite.implementations.peers import POOLED, U8, Difference, Op, jitter_matrix, with_total
from augsuite.references import Array
from augsuite.references.image.color import LUMA
from augsuite.references.image.jpeg_and_yuv import STANDARDS

_LEVELS = np.arange(256)
_ALPHA_PLUS = 5


def _twist(src: Picture, dst: Picture, matrix: Array, clamp: bool = True) -> Task:
    """Each channel becomes a row of the 3x4 matrix times (R, G, B, 1), in stored numbers."""
    if not src.floats:
        matrix = matrix + np.array([0, 0, 0, 0.5])  # it truncates
    elif src.layout == "P3":
        raise NotImplementedError("npp's twist of float planes leaves out the offsets")
    suffix = f"{'' if src.floats else '32f'}_{src.kind}"
    launches = [launch(f"ColorTwist{suffix}", *src.rows, *dst.rows, dst.size, on_host(matrix, np.float32))]
    lowest, highest = (matrix[:, 3] + pick(matrix[:, :3], 0).sum(axis=1) for pick in (np.minimum, np.maximum))
    if clamp and (lowest.min() < 0 or highest.max() > 1):
        launches += [launch for own in clamped(dst) for launch in own.launches]
    if src.layout == "P3":
        return [Step(launches)]
    limits = (0, dst.white) if clamp or not dst.floats else (-3e38, 3e38)

    def combine(items: Sequence[Any]) -> list[Launch]:
        twists = records([TwistItem(*item) for item in items])
        return [launch(f"ColorTwistBatch{suffix}", *map(ctypes.c_float, limits), dst.size, twists, len(items))]

    item = (*src.rows, *dst.rows, on_device(matrix, np.float32))
    return [Step(launches, Member(("twist", dst.shape), item, combine))]


def linear(src: Picture, dst: Picture, gain: Any, offset: Any, clamp: bool = True) -> Task:
    """`gain` and `offset` are one number or one for each channel."""
    return _twist(src, dst, np.column_stack([np.eye(3) * gain, np.broadcast_to(offset, 3)]), clamp)


def _tone(function: Callable[..., Task]) -> Op:
    """A twist of bytes is faster as one plane, and one of floats as three channels."""
    return Op(lambda src, dst, **params: (by_plane if src.floats else by_value)(function).function(src, dst, **params))


def _brightness(src: Picture, dst: Picture, *, alpha: Any, beta: Any) -> Task:
    return linear(src, dst, alpha, np.multiply(beta, src.white / 255))


def _color_temperature(src: Picture, dst: Picture, *, adjustment_value: int) -> Any:
    return by_plane(_brightness, "beta").function(src, dst, alpha=1, beta=(adjustment_value, 0, -adjustment_value))


def _channel_dropout(src: Picture, dst: Picture, *, dropout: Sequence[int]) -> Task:
    return linear(src, dst, dropout, 0, clamp=False)


def _color_jitter(src: Picture, dst: Picture, **params: float) -> list[Task]:
    return [_twist(src, dst, jitter_matrix(src.white, **params))]


def _through_hsv(src: Picture, dst: Picture, *, hue: float = 0, saturation: float = 1) -> list[Task]:
    _need_packed(src)
    tables = np.rint(_LEVELS + hue * 255 / 360) % 255, np.minimum(np.rint(_LEVELS * saturation), 255), _LEVELS
    edit = mapped("LUTPalette", dst, dst, then=[pointers([on_device(table, np.uint8) for table in tables]), 8])
    return [mapped("RGBToHSV", src, dst) + edit + mapped("HSVToRGB", dst, dst)]


def _color_twist(src: Picture, dst: Picture, *, brightness: float, contrast: float, **turn: float) -> list[Task]:
    flat = dst.flat() or dst
    return [_through_hsv(src, dst, **turn)[0] + _brightness(flat, flat, alpha=brightness, beta=contrast)]


def grey(src: Picture, dst: Picture, order: str = "RGB") -> Task:
    _need_packed(src)
    weights = on_host(LUMA if order == "RGB" else LUMA[::-1], np.float32)
    return step(f"ColorToGray_{src.depth}_C3C1R", *src.rows, *dst.rows, dst.size, weights)


def _color_to_greyscale(src: Picture, dst: Picture, *, src_subpixel_layout: str) -> list[Task]:
    return [grey(src, dst, src_subpixel_layout)]


def _yuv_to_rgb(src: Picture, dst: Picture, *, col_standard: str, color_range: str) -> list[Task]:
    _need_packed(dst)
    red, blue = STANDARDS[col_standard]
    matrix = np.linalg.inv([luma := np.array([red, 1 - red - blue, blue]), *(np.eye(3)[[2, 0]] - luma)])
    black, gains = (16, (255 / 219, 255 / 224, 255 / 224)) if color_range == "studio" else (0, (1, 1, 1))
    matrix *= np.multiply(gains, (1, 2 * (1 - blue), 2 * (1 - red)))
    twist = on_host(np.column_stack([matrix, (-black, -128, -128)]), np.float32)  # it adds these first
    planes = pointers([src.start, Picture(src.array[dst.shape[0] :]).start])
    steps = on_host([src.step] * 2, np.int32)
    return [step("NV12ToRGB_8u_ColorTwist32f_P2C3R", planes, steps, *dst.rows, dst.size, twist)]


def _need_packed(picture: Picture) -> None:
    if not picture.packed:
        raise NotImplementedError("npp does this to packed pictures only")


def _lut(src: Picture, dst: Picture, *, lut: Array) -> Task:
    return mapped("LUTPalette", src, dst, then=[on_device(lut, np.uint8), 8])


def _gamma_correction(src: Picture, dst: Picture, *, gamma: float) -> Task:
    return _lut(src, dst, lut=np.rint(255 * (_LEVELS / 255) ** gamma))


def _solarize(src: Picture, dst: Picture, *, threshold: float) -> Task:
    return _lut(src, dst, lut=np.where(math.floor(255 * threshold + 0.5) <= _LEVELS, 255 - _LEVELS, _LEVELS))


def _posterize(src: Picture, dst: Picture, *, posterize_level_bits: int) -> Task:
    return step("AndC_8u_C1R", *src.rows, src.pixel(256 - 2 ** (8 - posterize_level_bits)), *dst.rows, dst.size)


def _blend(src: Picture, src2: Picture, dst: Picture, *, alpha: float) -> Task:
    share = alpha if src.floats else round(255 * alpha)
    operands = *src.rows, src.pixel(share), *src2.rows, src.pixel(src.white - share)
    return step(f"AlphaCompC_{src.kind}", *operands, *dst.rows, dst.size, _ALPHA_PLUS)


def _room(name: str, kind: str, part: Picture) -> Any:
    return scratch(f"{name}GetBufferHostSize_{kind}", part.size, size=ctypes.c_size_t())


def _tasks(launches: list[Launch], results: Any, dst: Picture, pool: Callable[[list[Any]], float]) -> list[Task]:
    def finish() -> None:
        dst.array.set(np.array(with_total(results.tolist(), pool)).astype(dst.array.dtype))

    return [[Step(launches, finish=finish)]]


def _reduce(name: str, src: Picture, dst: Picture) -> list[Task]:
    results = cupy.empty(src.shape[2], src.array.dtype if name in ("Min", "Max") else np.float64)
    launches = [
        launch(f"{name}_{part.kind}", *part.rows, part.size, _room(name, part.kind, part), pointer(results[index:]))
        for index, part in enumerate([src] if src.packed else src.planes())
    ]
    return _tasks(launches, results, dst, POOLED[f"tensor_{name.lower()}"])


def _tensor_stddev(src: Picture, dst: Picture, mean: object = None) -> list[Task]:
    if mean is not None:
        raise NotImplementedError("npp takes no given mean")
    results, launches = cupy.empty((src.shape[2], 2), np.float64), []
    for channel, plane in enumerate(src.planes()):
        part, kind, chosen = (src, f"{src.depth}_C3CR", [channel + 1]) if src.packed else (plane, plane.kind, [])
        moments = pointer(results[channel]), pointer(results[channel, 1:])
        room = _room("MeanStdDev", kind, part)
        launches.append(launch(f"Mean_StdDev_{kind}", *part.rows, part.size, *chosen, room, *moments))
    return _tasks(launches, results, dst, POOLED["tensor_stddev"])


OPS = {
    **{
        f"bitwise_{name.lower()}": by_value(functools.partial(mapped, name), U8) for name in ("And", "Not", "Or", "Xor")
    },
    "blend": by_value(_blend),
    "brightness": _tone(_brightness),
    "channel_dropout": by_plane(_channel_dropout, "dropout"),
    "color_cast": by_plane(peers.color_cast(_brightness), "rgb"),
    "color_jitter": Op(_color_jitter),
    "color_temperature": Op(_color_temperature),
    "color_to_greyscale": Op(_color_to_greyscale, changes=("layout",)),
    "color_twist": Op(_color_twist, U8),
    "contrast": _tone(peers.contrast(_brightness)),
    "exposure": _tone(peers.exposure(_brightness)),
    "gamma_correction": by_value(_gamma_correction, U8),
    "hue": Op(_through_hsv, U8),
    "lut": by_value(_lut, U8),
    "posterize": by_value(_posterize, U8),
    "saturation": Op(_through_hsv, U8),
    "solarize": by_value(_solarize, U8),
    "yuv_to_rgb": Op(_yuv_to_rgb, U8, ("layout",), takes_roi=False),
    **{f"tensor_{name.lower()}": Op(functools.partial(_reduce, name)) for name in ("Max", "Mean", "Min", "Sum")},
    "tensor_stddev": Op(_tensor_stddev),
}

_HSV = "its 8-bit HSV is cut down to 255ths, and it truncates on the way back"

DIFFERENCES = (
    Difference("image_color_jitter", "in planes it truncates", {"dtype": "uint8"}, within=1),
    Difference("image_blend", "its alpha is a whole number of 255ths", {"dtype": "uint8"}, within=2),
    Difference("image_color_twist", _HSV, convention={"hsv": "255ths", "between_steps": "stored"}),
    *(
        Difference(f"image_{name}", _HSV, convention={"hsv": "255ths", "rounding": "truncate"})
        for name in ("hue", "saturation")
    ),
)
