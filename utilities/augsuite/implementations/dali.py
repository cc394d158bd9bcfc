"""NVIDIA's DALI, on the host or a GPU: a pipeline of one operator, which is built before the clock starts.

The samples lie in DALI's own memory beforehand. The pipeline neither works ahead nor runs beside the caller, so a call
is all of one batch's work. An op takes the batch's node and `_Arguments`, and gives the result's node.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, tensors, types

from augsuite.cases import Params, Shape
from augsuite.implementations import peers
from augsuite.implementations.contract import PreparedCall, Request, UnsupportedFormat, is_packed
from augsuite.implementations.peers import U8, Difference, Op, Peer, choose, source_positions

_WARP_FILTERS = {"nearest": types.INTERP_NN, "bilinear": types.INTERP_LINEAR}
_PLAIN_FILTERS = {**_WARP_FILTERS, "bicubic": types.INTERP_CUBIC}
_HQ_FILTERS = {
    "nearest": types.INTERP_NN,
    "linear": types.INTERP_LINEAR,
    "cubic": types.INTERP_CUBIC,
    "lanczos": types.INTERP_LANCZOS3,
    "gaussian": types.INTERP_GAUSSIAN,
}
_TYPES = {"uint8": types.UINT8, "float32": types.FLOAT}
_TAKE_PLANES = ("image_resize", "image_resize_crop_mirror", "image_hq_resize", "image_flip")


class _Arguments:
    """The samples' parameters, as the operators take them."""

    def __init__(self, request: Request, params: Sequence[Params], shapes: Sequence[Shape]) -> None:
        self._samples = [{**own, "shape": shape} for own, shape in zip(params, shapes, strict=True)]
        self.white = 255 if request.sources[0].dtype == np.uint8 else 1
        self.on_gpu = request.out.device != "cpu"
        self.dtype = _TYPES.get(request.out.dtype.name)
        self.layout = "HWC" if is_packed(request.out.layout) else "CHW"

    def each(self, value: str | Callable[[Params], Any], dtype: type = np.float32) -> Any:
        """One value for each sample, by its name or from all its parameters. A constant is quicker to hand over."""
        of = operator.itemgetter(value) if isinstance(value, str) else value
        values: list[Any] = [np.array(of(own), dtype) for own in self._samples]
        if all(np.array_equal(each, values[0]) for each in values):
            return values[0].ravel().tolist() if values[0].ndim else values[0].item()
        batch = tensors.TensorListCPU(np.stack(values))
        return fn.external_source(lambda: batch)

    def shared(self, name: str, default: Any = None) -> Any:
        first, *others = {own.get(name, default) for own in self._samples}
        if others:
            raise NotImplementedError(f"dali takes one {name} for a batch")
        return first


def _resize(src: Any, given: _Arguments) -> Any:
    name = given.shared("interpolation", "bilinear")
    flag = _PLAIN_FILTERS[name] if name in _PLAIN_FILTERS else _HQ_FILTERS[peers.ANTIALIASED_AS_HQ[name]]
    # A negative side mirrors.
    size = given.each(lambda own: np.multiply(own["size"], (1, -1 if own.get("mirror") else 1)))
    return fn.resize(src, size=size, interp_type=flag, antialias=name not in _PLAIN_FILTERS)


def _hq_resize(src: Any, given: _Arguments) -> Any:
    def corner(far: int, own: Params) -> tuple[float, float]:
        x, y, width, height = peers.hq_region(own["shape"], own)
        return y + far * height, x + far * width

    down, up = (given.shared(f"{end}_interpolation") or given.shared("interpolation") for end in ("min", "mag"))
    return fn.resize(
        src,
        size=given.each("size"),
        roi_start=given.each(functools.partial(corner, 0)),
        roi_end=given.each(functools.partial(corner, 1)),
        min_filter=_HQ_FILTERS[down],
        mag_filter=_HQ_FILTERS[up],
        antialias=bool(given.shared("antialias", True)),
    )


def _affine(src: Any, given: _Arguments) -> Any:
    def matrix(own: Params) -> Any:
        """DALI counts from the corner of the first pixel."""
        rows = source_positions(peers.rotation(own["angle"]) if "angle" in own else own["affine"], own["shape"])
        return np.column_stack([rows[:, :2], rows[:, 2] + 0.5 - rows[:, :2].sum(axis=1) / 2])

    if given.shared("interpolation") == "nearest" and not given.on_gpu:
        raise NotImplementedError("dali's positions drift along a row, so it takes other pixels")
    flag = choose(_WARP_FILTERS, given.shared("interpolation"), "dali")
    return fn.warp_affine(src, matrix=given.each(matrix), fill_value=0, interp_type=flag)


def _flip(src: Any, given: _Arguments) -> Any:
    return fn.flip(src, horizontal=given.each("horizontal", np.int32), vertical=given.each("vertical", np.int32))


def _crop_mirror_normalize(src: Any, given: _Arguments) -> Any:
    def inverse(own: Params) -> Any:
        if not np.all(own["multiplier"]):
            raise NotImplementedError("dali divides, so it takes no multiplier of 0")
        return np.divide(1, own["multiplier"])

    if given.dtype is None:
        raise UnsupportedFormat("dali gives uint8 and float32 here")
    mean, mirror = given.each(lambda own: -inverse(own) * own["offset"]), given.each("mirror", np.int32)
    return fn.crop_mirror_normalize(
        src, mean=mean, std=given.each(inverse), mirror=mirror, dtype=given.dtype, output_layout=given.layout
    )


def _tone(as_brightness: Callable[..., tuple[float, float]]) -> Op:
    def op(src: Any, given: _Arguments) -> Any:
        def term(index: int, own: Params) -> float:
            return as_brightness(**{name: value for name, value in own.items() if name != "shape"})[index]

        gain, shift = (given.each(functools.partial(term, index)) for index in (0, 1))
        return fn.brightness(src, brightness=gain, brightness_shift=shift)

    return Op(op, U8)  # it does not clamp floats


def _gain_and_shift(*, alpha: float, beta: float) -> tuple[float, float]:
    return alpha, beta / 255


def _color_to_greyscale(src: Any, given: _Arguments) -> Any:
    order = getattr(types, given.shared("src_subpixel_layout"))
    return fn.color_space_conversion(src, image_type=order, output_type=types.GRAY)


def _gaussian_filter(src: Any, given: _Arguments) -> Any:
    if given.shared("border") not in ("replicate", "reflect101"):
        raise NotImplementedError("dali has one border for this")
    return fn.gaussian_blur(src, window_size=int(given.shared("kernel_size")), sigma=given.each("std_dev"))


def _drift(sample: Params) -> float:
    """In levels: 256 float32 steps before it starts afresh, at the steepest edge."""
    return float(255 * 256 * 2.0**-24 * max(sample["shape"]))


_OPS = {
    f"image_{name}": op
    for name, op in {
        **dict.fromkeys(("resize", "resize_crop_mirror"), Op(_resize)),
        "hq_resize": Op(_hq_resize, takes=("roi", *peers.HQ_FILTER_KEYWORDS)),
        **dict.fromkeys(("rotate", "warp_affine"), Op(_affine)),
        "flip": Op(_flip),
        "crop_mirror_normalize": Op(_crop_mirror_normalize, changes=("layout",)),
        "brightness": _tone(_gain_and_shift),
        "contrast": _tone(peers.contrast(_gain_and_shift)),
        "exposure": _tone(peers.exposure(_gain_and_shift)),
        "color_to_greyscale": Op(_color_to_greyscale, U8, ("layout",)),
        "gaussian_filter": Op(_gaussian_filter),
    }.items()
}
_DIFFERENCES = (
    *peers.resized_as_hq("image_resize", "image_resize_crop_mirror"),
    *(
        Difference(op, "its filter is a table", {"interpolation": "bicubic"}, within=peers.TABLE_ERROR)
        for op in ("image_resize", "image_resize_crop_mirror")
    ),
    *(
        Difference(
            op, "it rounds halves either way", {"interpolation": "nearest"}, convention={"warp_halves": "either"}
        )
        for op in ("image_rotate", "image_warp_affine")
    ),
    *(
        Difference(op, "it adds its positions up along a row", within=_drift)
        for op in ("image_rotate", "image_warp_affine")
    ),
    Difference("image_gaussian_filter", "it mirrors the edge", convention={"border": "reflect101"}),
)


def load(backend: str, threads: int) -> Peer:
    adapt = functools.partial(_adapt, on_gpu=backend == "gpu", threads=threads)
    return Peer("dali", _OPS, _DIFFERENCES, adapt, [peers.no_empty_samples()])


def _adapt(op: Callable[[Any, _Arguments], Any], request: Request, on_gpu: bool, threads: int) -> PreparedCall:
    if on_gpu:
        import cupy as arrays
    else:
        arrays = np
    samples = list(peers.pictures(request))
    (source, target), params = zip(*(own for own, _ in samples), strict=True), [own for _, own in samples]
    planar = source[0].shape[2] > 1 and not is_packed(request.sources[0].layout)
    if planar and request.op not in _TAKE_PLANES:
        raise UnsupportedFormat("dali does this to packed pictures only")
    device = "gpu" if on_gpu else "cpu"

    def built(graph: Callable[[], Any]) -> Any:
        pipeline = Pipeline(
            len(samples),
            threads,
            arrays.cuda.Device().id if on_gpu else None,
            prefetch_queue_depth=1,
            exec_async=False,
            exec_pipelined=False,
        )
        with pipeline:
            pipeline.set_outputs(graph())
        pipeline.build()
        return pipeline

    layout = "CHW" if planar else "HWC"
    dense = [arrays.ascontiguousarray(each.transpose(2, 0, 1) if planar else each) for each in source]
    if on_gpu:
        arrays.cuda.runtime.deviceSynchronize()
    loader = built(lambda: fn.external_source(lambda: dense, device=device, layout=layout))
    (held,) = loader.run()
    given = _Arguments(request, params, [each.shape for each in source])
    pipeline = built(lambda: op(fn.external_source(lambda: held, device=device, layout=layout, no_copy=True), given))

    def run(owner: object = loader) -> Any:
        return pipeline.run()[0]

    def collect(results: Any) -> object:
        for index, dst in enumerate(target):
            result = arrays.asarray(results[index])
            dst[...] = result.transpose(1, 2, 0) if results.layout() == "CHW" else result
        return request.out

    run()  # a user's pipeline has run before, and has its buffers
    return PreparedCall([run], collect)
