"""cykooz.resizer, the Python binding of Rust's fast_image_resize, for the filters that antialias.

Pictures go into and out of its own type outside the timed call, and results are made beforehand. It gets a picture to
a thread, or its own threads. It is also tried on Pillow's RGB pictures, whose pixels of four bytes suit it better.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cykooz_resizer as fir
import numpy as np
from PIL import Image

from augsuite.cases import Params
from augsuite.cases.parameters import roi_slices
from augsuite.implementations.contract import PreparedCall, Request, is_packed
from augsuite.implementations.peers import WITH_U16, Difference, Op, Peer, choose, hq_region, no_empty_samples
from augsuite.references import Array
from augsuite.timing.rounds import Call
from augsuite.timing.threads import ways_to_run

_FILTERS = {
    "image_resize": {"triangular": "bilinear", "lanczos": "lanczos3"},
    "image_hq_resize": {"linear": "bilinear", "cubic": "catmull_rom", "lanczos": "lanczos3"},
}
_DEPTHS = {"uint8": "U8", "uint16": "U16", "float32": "F32"}
_OPS = {
    op: Op(functools.partial(choose, filters, library="cykooz"), WITH_U16, takes=("roi",), most_packed=4)
    for op, filters in _FILTERS.items()
}
_EDGE = {"resize_edge": "renormalize", "hq_filter": "exact"}
_DIFFERENCES = (
    *(Difference(op, "it drops taps beyond the edge, and has no table", convention=_EDGE) for op in _FILTERS),
    *(
        Difference(
            op,
            "it keeps whole numbers between its passes",
            {"dtype": dtype},
            convention={"resize_passes": "saturated"},
            within=within,
        )
        for op in _FILTERS
        for dtype, within in (("uint8", 1), ("uint16", 2 / 257))
    ),
)


class _OfThread(threading.local):
    """A resizer keeps its scratch space, and serves one call at a time."""

    def __init__(self) -> None:
        self.resizer = fir.Resizer()


_OWN = _OfThread()


class _Task(NamedTuple):
    run: Callable[[Any], None]  # takes the options
    fetch: Callable[[], Array]


def load(backend: str, threads: int) -> Peer:
    pool = fir.ResizerThreadPool(threads) if threads > 1 else None
    adapt = functools.partial(_adapt, threads=threads, pool=pool)
    return Peer("cykooz", _OPS, _DIFFERENCES, adapt, [no_empty_samples()])


def _in_own_type(src: Array, dst: Array) -> _Task:
    channels = src.shape[2] if src.ndim == 3 else 1
    kind = fir.PixelType[_DEPTHS[src.dtype.name] + (f"x{channels}" if channels > 1 else "")]
    source = fir.ImageData(src.shape[1], src.shape[0], kind, src.tobytes())
    target = fir.ImageData(dst.shape[1], dst.shape[0], kind)
    return _Task(
        lambda options: _OWN.resizer.resize(source, target, options),
        lambda: np.frombuffer(target.get_buffer(), dst.dtype, dst.size).reshape(dst.shape),
    )


def _in_pillows_type(src: Array, dst: Array) -> _Task:
    source, target = Image.fromarray(np.ascontiguousarray(src)), Image.new("RGB", (dst.shape[1], dst.shape[0]))
    return _Task(lambda options: _OWN.resizer.resize_pil(source, target, options), lambda: np.asarray(target))


def _adapt(filter_of: Callable[[str], str], request: Request, threads: int, pool: Any) -> PreparedCall:
    def parts(sample: Array) -> list[Array]:
        return [sample] if is_packed(request.out.layout) else list(sample)

    def settings(src: Array, params: Params) -> dict[str, Any]:
        x, y, width, height = hq_region(src.shape, params)
        if not (0 <= x < x + width <= src.shape[1] and 0 <= y < y + height <= src.shape[0]):
            raise NotImplementedError("cykooz takes a region within the picture, and does not flip")
        algorithm = fir.ResizeAlg.convolution(fir.FilterType[filter_of(params["interpolation"])])
        return {"resize_alg": algorithm, "crop_box": fir.CropBox(x, y, width, height), "use_alpha": False}

    work = [
        (region := part[roi_slices(roi)], target, settings(region, params))
        for params, roi, src, dst in zip(request.params, request.rois, request.sources[0], request.out, strict=True)
        for part, target in zip(parts(src), parts(dst), strict=True)
    ]
    work.sort(key=lambda each: -each[0].size)

    def calls(tasks: Sequence[_Task], pool: Any) -> list[Call]:
        options = (fir.ResizeOptions(**own, thread_pool=pool) for _, _, own in work)
        return [functools.partial(task.run, own) for task, own in zip(tasks, options, strict=True)]

    def giving(way: Call, tasks: Sequence[_Task]) -> Sequence[_Task]:
        way()
        return tasks

    def collect(tasks: Sequence[_Task]) -> object:
        for (_, target, _), task in zip(work, tasks, strict=True):
            target[...] = task.fetch()
        return request.out

    ways: list[Call] = []
    is_rgb = request.out.layout == "PKD3" and request.out.dtype == np.uint8
    for make in (_in_own_type, _in_pillows_type)[: 1 + is_rgb]:
        tasks = [make(src, dst) for src, dst, _ in work]
        own = ways_to_run(calls(tasks, None), threads) + (ways_to_run(calls(tasks, pool), 1) if pool else [])
        ways += [functools.partial(giving, way, tasks) for way in own]
    return PreparedCall(ways, collect)
