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
from augsuite.implementations.peers import Peer, pictures
from augsuite.timing.rounds import Call
from augsuite.timing.threads import ways_to_run

_OPS = {f"image_{name}": op for name, op in (pixel_ops.OPS | geometry_and_filters.OPS).items()}
_DIFFERENCES = (*pixel_ops.DIFFERENCES, *geometry_and_filters.DIFFERENCES)


def load(backend: str, threads: int) -> Peer:
    cv2.setNumThreads(threads)
    return Peer("opencv", _OPS, _DIFFERENCES, functools.partial(_adapt, threads=threads))


def _adapt(function: Callable[..., list[Call]], request: Request, threads: int) -> PreparedCall:
    tasks = [(arrays[0].size, call) for arrays, params in pictures(request) for call in function(*arrays, **params)]
    # OpenCV threads some calls itself and not others, so a picture to a thread is tried too, the largest first.
    tasks.sort(key=lambda task: -task[0])
    return PreparedCall(ways_to_run([call for _, call in tasks], threads), lambda _: request.out)
