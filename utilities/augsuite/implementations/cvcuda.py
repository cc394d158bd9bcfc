"""NVIDIA's CV-CUDA, through its calls that fill a given result.

Outside the timed call, samples of equal size and parameters are copied into one dense tensor, and their results are
copied back. There are two ways to run a batch: a call for each such tensor, and where CV-CUDA has it, one call on a
batch of pictures of any shapes. Events on one stream may miss its work, so only a clock for all streams can time it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import cupy
import cvcuda
import numpy as np

from augsuite.cases import Params
from augsuite.implementations import peers
from augsuite.implementations.contract import PreparedCall, Request, is_packed
from augsuite.implementations.peers import NAN_ON_THE_HORIZON, Difference, Op, Peer, choose, source_positions
from augsuite.references import Array
from augsuite.results import grouped
from augsuite.timing.rounds import Call
from augsuite.timing.threads import ways_to_run

_Interp = cvcuda.Interp
_WARP_FILTERS = {"nearest": _Interp.NEAREST, "bilinear": _Interp.LINEAR}
_PLAIN_FILTERS = {**_WARP_FILTERS, "bicubic": _Interp.CUBIC}
_HQ_FILTERS = {
    "nearest": _Interp.NEAREST,
    "linear": _Interp.LINEAR,
    "cubic": _Interp.CUBIC,
    "lanczos": _Interp.LANCZOS,
    "gaussian": _Interp.GAUSSIAN,
}
_BORDERS = {
    "replicate": cvcuda.Border.REPLICATE,
    "constant": cvcuda.Border.CONSTANT,
    "reflect": cvcuda.Border.REFLECT,
    "reflect101": cvcuda.Border.REFLECT101,
}
_BLACK = {"border_mode": cvcuda.Border.CONSTANT, "border_value": np.zeros(4, np.float32)}
_FLIP_CODES = {(1, 0): 1, (0, 1): 0, (1, 1): -1, (0, 0): 2}  # the last is for a batch of any shapes alone


def _exported(array: Any) -> Any:
    """The stream -1 says that the array is ready, or CV-CUDA would wait for the whole device in each call."""
    interface = {**array.__cuda_array_interface__, "version": 3, "stream": -1}
    return SimpleNamespace(owner=array, __cuda_array_interface__=interface)


def _table(values: Any, dtype: type, layout: str) -> Any:
    return cvcuda.as_tensor(_exported(cupy.asarray(np.ascontiguousarray(values, dtype))), layout)


class _Stack:
    """Pictures of one shape, in a dense tensor."""

    def __init__(self, count: int, shape: Sequence[int], dtype: Any, packed: bool) -> None:
        self.shape, self.packed = tuple(shape), packed or shape[2] == 1
        self.array = cupy.zeros((count, *shape) if self.packed else (count, shape[2], *shape[:2]), dtype)
        self.pictures = self.array if self.packed else self.array.transpose(0, 2, 3, 1)
        self.tensor = cvcuda.as_tensor(_exported(self.array), "NHWC" if self.packed else "NCHW")
        self.floats = self.array.dtype.kind == "f"
        self.white = 1 if self.floats else 255

    def blank(self) -> _Stack:
        return _Stack(len(self.array), self.shape, self.array.dtype, self.packed)

    def images(self) -> list[Any]:
        """Each plane counts as a picture of its own."""
        return list(self.array if self.packed else self.array.reshape(-1, *self.shape[:2], 1))


class _Group(NamedTuple):
    src: _Stack
    dst: _Stack
    params: Params


@dataclass(frozen=True)
class _Calls:
    """`on_stack` takes a source, a result and parameters. `on_batch` takes the groups, and may have no call."""

    on_stack: Callable[..., list[Call]]
    on_batch: Callable[[Sequence[_Group]], Call | None] = lambda groups: None

    def __call__(self, groups: Sequence[_Group]) -> list[Call]:
        ways = ways_to_run([call for src, dst, params in groups for call in self.on_stack(src, dst, **params)], 1)
        return [*ways, *filter(None, [self.on_batch(groups) if len(groups) > 1 else None])]


def _into(function: Callable[..., Any], src: _Stack, dst: _Stack, *arguments: Any, **keywords: Any) -> list[Call]:
    return [functools.partial(function, dst.tensor, src.tensor, *arguments, **keywords)]


def _batch_into(function: Callable[..., Any], groups: Sequence[_Group], *arguments: Any, **keywords: Any) -> Call:
    src, dst = (
        cvcuda.as_images([_exported(image) for stack in stacks for image in stack.images()])
        for stacks in ([group.src for group in groups], [group.dst for group in groups])
    )
    return functools.partial(function, dst, src, *arguments, **keywords)


def _for_images(groups: Sequence[_Group], value: Callable[[_Group], Any]) -> list[Any]:
    return [each for group in groups for each in [value(group)] * len(group.src.images())]


def _agree(groups: Sequence[_Group], *names: str) -> bool:
    return len({tuple(map(group.params.get, names)) for group in groups}) == 1


def _hq_filters(
    interpolation: str = "linear",
    min_interpolation: str | None = None,
    mag_interpolation: str | None = None,
    antialias: bool = True,
    **_: Any,
) -> dict[str, Any]:
    names = {"min_interpolation": min_interpolation, "mag_interpolation": mag_interpolation}
    return {"antialias": bool(antialias), **{key: _HQ_FILTERS[name or interpolation] for key, name in names.items()}}


def _corners(src: _Stack, params: Params) -> tuple[float, ...]:
    x, y, width, height = map(float, peers.hq_region(src.shape, params))
    return y, x, y + height, x + width


def _hq_resize(src: _Stack, dst: _Stack, **params: Any) -> list[Call]:
    roi = _corners(src, params)
    return _into(cvcuda.hq_resize_into, src, dst, **{"roi": roi} if "roi" in params else {}, **_hq_filters(**params))


def _hq_resize_batch(groups: Sequence[_Group]) -> Call | None:
    if not _agree(groups, "interpolation", *peers.HQ_FILTER_KEYWORDS):
        return None
    rois = _for_images(groups, lambda group: _corners(group.src, group.params))
    regions = {"roi": rois} if any("roi" in group.params for group in groups) else {}
    return _batch_into(cvcuda.hq_resize_into, groups, **regions, **_hq_filters(**groups[0].params))


def _resizing(interpolation: str) -> tuple[Callable[..., Any], dict[str, Any]]:
    if interpolation in _PLAIN_FILTERS:
        return cvcuda.resize_into, {"interp": _PLAIN_FILTERS[interpolation]}
    return cvcuda.hq_resize_into, _hq_filters(peers.ANTIALIASED_AS_HQ[interpolation])


def _resize(src: _Stack, dst: _Stack, *, size: object, interpolation: str = "bilinear", mirror: int = 0) -> list[Call]:
    if mirror:
        small = dst.blank()
        return _resize(src, small, size=size, interpolation=interpolation) + _flip(small, dst, horizontal=1)
    if interpolation in ("bilinear", "bicubic") and min(src.shape[:2]) < 2:
        raise NotImplementedError("cvcuda needs two pixels along each side for this")
    function, keywords = _resizing(interpolation)
    return _into(function, src, dst, **keywords)


def _resize_batch(groups: Sequence[_Group]) -> Call | None:
    if not _agree(groups, "interpolation") or any(group.params.get("mirror") for group in groups):
        return None
    function, keywords = _resizing(groups[0].params.get("interpolation", "bilinear"))
    return _batch_into(function, groups, **keywords)


def _flip(src: _Stack, dst: _Stack, *, horizontal: int, vertical: int = 0) -> list[Call]:
    if not (horizontal or vertical):
        return _copy(src, dst)
    return _into(cvcuda.flip_into, src, dst, _FLIP_CODES[bool(horizontal), bool(vertical)])


def _flip_batch(groups: Sequence[_Group]) -> Call:
    def code(group: _Group) -> list[int]:
        return [_FLIP_CODES[bool(group.params["horizontal"]), bool(group.params["vertical"])]]

    return _batch_into(cvcuda.flip_into, groups, _table(_for_images(groups, code), np.int32, "NC"))


def _copy(src: _Stack, dst: _Stack) -> list[Call]:
    return _into(cvcuda.reformat_into, src, dst)


def _warp_flags(interpolation: str) -> int:
    return int(choose(_WARP_FILTERS, interpolation, "cvcuda")) | int(_Interp.WARP_INVERSE_MAP)


def _warp(src: _Stack, dst: _Stack, matrix: Sequence[float], interpolation: str) -> list[Call]:
    function = cvcuda.warp_affine_into if len(matrix) == 6 else cvcuda.warp_perspective_into
    positions = np.ascontiguousarray(source_positions(matrix, src.shape), np.float32)
    return _into(function, src, dst, positions, _warp_flags(interpolation), **_BLACK)


def _affine_batch(groups: Sequence[_Group]) -> Call | None:
    def positions(group: _Group) -> Array:
        matrix = peers.rotation(group.params["angle"]) if "angle" in group.params else group.params["affine"]
        return source_positions(matrix, group.src.shape).ravel()

    if not _agree(groups, "interpolation"):
        return None
    matrices = _table(_for_images(groups, positions), np.float32, "NC")
    flags = _warp_flags(groups[0].params["interpolation"])
    return _batch_into(cvcuda.warp_affine_into, groups, matrices, flags, **_BLACK)


def _brightness(src: _Stack, dst: _Stack, *, alpha: float, beta: Any) -> list[Call]:
    if np.ndim(beta):
        return _twist(src, dst, np.column_stack([np.eye(3) * alpha, np.multiply(beta, src.white / 255)]))
    shift = float(beta) * src.white / 255
    return _into(cvcuda.brightness_contrast_into, src, dst, float(alpha), 1.0, shift, 0.0, clamp=src.floats)


def _twist(src: _Stack, dst: _Stack, matrix: Array) -> list[Call]:
    """Each channel becomes a row of the 3x4 matrix times (R, G, B, 1). Floats take another pass to be clamped."""
    twisted = dst.blank() if dst.floats else dst
    calls = _into(cvcuda.color_twist_into, src, twisted, _table(matrix, np.float32, "HW"))
    return calls + (_brightness(twisted, dst, alpha=1, beta=0) if dst.floats else [])


def _color_jitter(src: _Stack, dst: _Stack, **params: float) -> list[Call]:
    return _twist(src, dst, peers.jitter_matrix(src.white, **params))


def _color_temperature(src: _Stack, dst: _Stack, *, adjustment_value: int) -> list[Call]:
    return _brightness(src, dst, alpha=1, beta=(adjustment_value, 0, -adjustment_value))


def _hue(src: _Stack, dst: _Stack, *, hue: float) -> list[Call]:
    return _into(cvcuda.adjust_hue_into, src, dst, float((hue / 360 + 0.5) % 1 - 0.5))


def _color_to_greyscale(src: _Stack, dst: _Stack, *, src_subpixel_layout: str) -> list[Call]:
    if not src.packed:
        raise NotImplementedError("cvcuda does this to packed pictures only")
    return _into(cvcuda.cvtcolor_into, src, dst, getattr(cvcuda.ColorConversion, f"{src_subpixel_layout}2GRAY"))


def _crop_mirror_normalize(src: _Stack, dst: _Stack, *, offset: Any, multiplier: Any, mirror: int) -> list[Call]:
    if not np.all(multiplier):
        raise NotImplementedError("cvcuda subtracts before it multiplies, so it takes no multiplier of 0")
    flipped = src.blank() if mirror else src
    base, scale = (np.ravel(each).astype(float).tolist() for each in (-np.divide(offset, multiplier), multiplier))
    first = _flip(src, flipped, horizontal=1) if mirror else []
    return first + _into(cvcuda.normalize_into, flipped, dst, base, scale)


def _box_filter(src: _Stack, dst: _Stack, *, kernel_size: int, border: str) -> list[Call]:
    return _into(cvcuda.averageblur_into, src, dst, (kernel_size,) * 2, (-1, -1), _BORDERS[border])


def _gaussian_filter(src: _Stack, dst: _Stack, *, kernel_size: int, std_dev: float, border: str) -> list[Call]:
    return _into(cvcuda.gaussian_into, src, dst, (kernel_size,) * 2, (float(std_dev),) * 2, _BORDERS[border])


def _median_filter(src: _Stack, dst: _Stack, *, kernel_size: int) -> list[Call]:
    return _into(cvcuda.median_blur_into, src, dst, (kernel_size,) * 2)


def _morphology(name: str, src: _Stack, dst: _Stack, *, kernel_size: int) -> list[Call]:
    kind = getattr(cvcuda.MorphologyType, name)
    return _into(cvcuda.morphology_into, src, dst, kind, (kernel_size,) * 2, (-1, -1), border=_BORDERS["replicate"])


_WARPS = peers.warps(_warp)
_OPS = {
    f"image_{name}": op
    for name, op in {
        **dict.fromkeys(("resize", "resize_crop_mirror"), Op(_Calls(_resize, _resize_batch))),
        "hq_resize": Op(_Calls(_hq_resize, _hq_resize_batch), takes=("roi", *peers.HQ_FILTER_KEYWORDS)),
        **{name: Op(_Calls(_WARPS[name], _affine_batch)) for name in ("rotate", "warp_affine")},
        "warp_perspective": Op(_Calls(_WARPS["warp_perspective"])),
        "flip": Op(_Calls(_flip, _flip_batch)),
        **dict.fromkeys(("copy", "crop"), Op(_Calls(_copy), changes=("layout",))),
        "crop_mirror_normalize": Op(_Calls(_crop_mirror_normalize)),
        "brightness": Op(_Calls(_brightness)),
        "contrast": Op(_Calls(peers.contrast(_brightness))),
        "exposure": Op(_Calls(peers.exposure(_brightness))),
        "color_cast": Op(_Calls(peers.color_cast(_brightness))),
        "color_jitter": Op(_Calls(_color_jitter)),
        "color_temperature": Op(_Calls(_color_temperature)),
        "color_to_greyscale": Op(_Calls(_color_to_greyscale), changes=("layout",)),
        "hue": Op(_Calls(_hue)),
        "box_filter": Op(_Calls(_box_filter)),
        "gaussian_filter": Op(_Calls(_gaussian_filter)),
        "median_filter": Op(_Calls(_median_filter)),
        **{name: Op(_Calls(functools.partial(_morphology, name.upper()))) for name in ("dilate", "erode")},
    }.items()
}

_RESIZES = ("image_resize", "image_resize_crop_mirror")
_DIFFERENCES = (
    *(
        Difference(op, "its cubic is sharper", {"interpolation": "bicubic"}, convention={"cubic_a": -0.75})
        for op in _RESIZES
    ),
    *peers.resized_as_hq(*_RESIZES),
    *(
        Difference(
            f"image_{name}",
            "it rounds halves either way",
            {"interpolation": "nearest"},
            convention={"warp_halves": "either"},
        )
        for name in _WARPS
    ),
    NAN_ON_THE_HORIZON,
    Difference("image_hue", "it truncates", {"dtype": "uint8"}, within=1),
    Difference(
        "image_color_to_greyscale",
        "its grey is in fixed point",
        {"dtype": "uint8"},
        convention={"grey_weights": "fixed_point"},
    ),
)
_LIMITS = (
    peers.no_empty_samples(),
    peers.unit_floats("hue"),
)


def load(backend: str, threads: int) -> Peer:
    return Peer("cvcuda", _OPS, _DIFFERENCES, _adapt, _LIMITS)


def _adapt(ways_of: Callable[[Sequence[_Group]], list[Call]], request: Request) -> PreparedCall:
    def kind(sample: tuple[list[Any], Params]) -> tuple[object, ...]:
        arrays, params = sample
        return *(array.shape for array in arrays), *(np.asarray(value).tobytes() for value in params.values())

    groups, targets = [], []
    for samples in grouped(peers.pictures(request), kind).values():
        arrays, params = samples[0]
        src, dst = (
            _Stack(len(samples), array.shape, array.dtype, is_packed(batch.layout))
            for array, batch in zip(arrays, (request.sources[0], request.out), strict=True)
        )
        for index, ((source, _), _) in enumerate(samples):
            src.pictures[index] = source
        groups.append(_Group(src, dst, params))
        targets.append([target for (_, target), _ in samples])

    def collect(_: object) -> object:
        for group, own in zip(groups, targets, strict=True):
            for target, picture in zip(own, group.dst.pictures, strict=True):
                target[...] = picture
            group.dst.array.fill(0)  # the next way is checked on its own work
        return request.out

    ways = ways_of(groups)
    cupy.cuda.runtime.deviceSynchronize()
    return PreparedCall(ways, collect)
