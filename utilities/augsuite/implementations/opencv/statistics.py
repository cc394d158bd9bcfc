"""Reductions. OpenCV gives a value for each channel, and the one for all three is worked out from those."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from augsuite.implementations.opencv.calls import chain, is_packed, planes
from augsuite.implementations.peers import POOLED, Op, with_total
from augsuite.references import Array
from augsuite.timing.rounds import Call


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
OPS = {name: _reduction(POOLED[name], *measure) for name, measure in _MEASURES.items()}
