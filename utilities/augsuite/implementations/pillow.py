"""Pillow, for the antialiasing filters that OpenCV lacks.

Pictures go into and out of Pillow's own type outside the timed call. It cannot be given a result to fill, so
allocating one is inside. It has no threads, but releases the GIL, so it gets a picture to a thread.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from augsuite.cases.parameters import roi_slices
from augsuite.implementations.contract import PreparedCall, Request, is_packed
from augsuite.implementations.peers import Difference, Op, Peer, choose, hq_region
from augsuite.references import Array
from augsuite.timing.threads import ways_to_run

_RESIZE_FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "triangular": Image.Resampling.BILINEAR,
    "lanczos": Image.Resampling.LANCZOS,
}
_HQ_FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "linear": Image.Resampling.BILINEAR,
    "cubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
}


def _resize(src: Image.Image, *, size: tuple[int, int], interpolation: str) -> Callable[[], Image.Image]:
    return functools.partial(src.resize, (size[1], size[0]), choose(_RESIZE_FILTERS, interpolation, "pillow"))


def _hq_resize(src: Image.Image, *, interpolation: str, **params: Any) -> Callable[[], Image.Image]:
    x, y, width, height = hq_region(src.size[::-1], params)
    if not (0 <= x < x + width <= src.width and 0 <= y < y + height <= src.height):
        raise NotImplementedError("pillow takes a region within the picture, and does not flip")
    flag = choose(_HQ_FILTERS, interpolation, "pillow")
    return functools.partial(src.resize, params["size"][::-1], flag, (x, y, x + width, y + height))


_OPS = {"image_resize": Op(_resize, ("uint8",)), "image_hq_resize": Op(_hq_resize, ("uint8",), takes=("roi",))}

_DIFFERENCES = tuple(
    Difference(
        op,
        "it drops taps beyond the edge, has no table, and keeps bytes between its passes, with halves rounded up",
        {"interpolation": name},
        convention={"resize_edge": "renormalize", "resize_passes": "saturated", "hq_filter": "exact"},
        within=1,
    )
    for op, filters in (("image_resize", _RESIZE_FILTERS), ("image_hq_resize", _HQ_FILTERS))
    for name in filters
    if name != "nearest"
)


def load(backend: str, threads: int) -> Peer:
    return Peer("pillow", _OPS, _DIFFERENCES, functools.partial(_adapt, threads=threads))


def _adapt(function: Callable[..., Callable[[], Image.Image]], request: Request, threads: int) -> PreparedCall:
    def parts(sample: Array) -> list[Array]:
        return [sample] if is_packed(request.out.layout) else list(sample)

    calls, targets, sizes = [], [], []
    for params, roi, src, dst in zip(request.params, request.rois, request.sources[0], request.out, strict=True):
        calls += [
            function(Image.fromarray(np.ascontiguousarray(part[roi_slices(roi)])), **params) for part in parts(src)
        ]
        sizes += [part.size for part in parts(src)]
        targets += parts(dst)
    results: dict[int, Image.Image] = {}

    def run(index: int) -> None:
        results[index] = calls[index]()

    def collect(_: object) -> object:
        for index, target in enumerate(targets):
            target[...] = np.asarray(results.pop(index))
        return request.out

    largest_first = sorted(range(len(calls)), key=lambda index: -sizes[index])
    return PreparedCall(ways_to_run([functools.partial(run, index) for index in largest_first], threads), collect)
