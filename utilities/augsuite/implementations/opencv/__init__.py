"""OpenCV, as an expert calls it: results, tables and scratch space made beforehand, planar pictures plane by plane.

An op takes the (height, width, channels) arrays of one picture, the result last, and returns the calls that fill it.
They may run in any order, or at once.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import cv2

from augsuite.implementations.contract import PreparedCall, Request
from augsuite.implementations.opencv import geometry_and_filters, pixel_ops
from augsuite.implementations.peers import Limit, Peer, no_empty_samples, no_nan, pictures, unit_floats
from augsuite.timing.rounds import Call
from augsuite.timing.threads import ways_to_run

_OPS = {f"image_{name}": op for name, op in (pixel_ops.OPS | geometry_and_filters.OPS).items()}
_DIFFERENCES = (*pixel_ops.DIFFERENCES, *geometry_and_filters.DIFFERENCES)
_LIMITS = (
    no_empty_samples(),
    no_nan("tensor_max", "tensor_min"),
    Limit(
        "remaps sides below 32,767 only",
        lambda sample: max(sample.shape) >= 2**15 - 1,
        ("lens_correction", "remap"),
        True,
    ),
    # A pass that clamps is left out where such floats cannot need it.
    unit_floats("brightness", "color_cast", "color_temperature", "contrast", "exposure"),
    unit_floats("gamma_correction", "phase", "solarize"),
)


def load(backend: str, threads: int) -> Peer:
    cv2.setNumThreads(threads)
    return Peer("opencv", _OPS, _DIFFERENCES, functools.partial(_adapt, threads=threads), _LIMITS)


def _adapt(function: Callable[..., list[Call]], request: Request, threads: int) -> PreparedCall:
    tasks = [(arrays[0].size, call) for arrays, params in pictures(request) for call in function(*arrays, **params)]
    # OpenCV threads some calls itself and not others, so a picture to a thread is tried too, the largest first.
    tasks.sort(key=lambda task: -task[0])
    return PreparedCall(ways_to_run([call for _, call in tasks], threads), lambda _: request.out)
