"""Reductions. OpenCV gives a value for each channel, and the one for all three is worked out from those."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from augsuite.implementations.opencv.calls import chain, is_packed, planes
from augsuite.implementations.peers import Op
from augsuite.references import Array
from augsuite.timing.rounds import Call


def _reduction(
    measure: Callable[[Array], Sequence[Any]], finish: Callable[[list[Any]], float], split: bool = False
) -> Op:
    """`measure` gives an item for each channel, and `finish` makes a result of one item, or of all."""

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
            items = [item for part in parts for item in measure(part)[:channels]]
            dst[:] = [*(finish([item]) for item in items), finish(items)][: len(dst)]

        return [chain(*steps, call)]

    return Op(calls)


def _means(src: Array) -> list[float]:
    """Faster than cv2.mean."""
    return [total / (src.shape[0] * src.shape[1]) for total in cv2.sumElems(src)]


def _moments(src: Array) -> list[tuple[float, float]]:
    means, deviations = cv2.meanStdDev(src)
    return list(zip(means.ravel().tolist(), deviations.ravel().tolist(), strict=True))


def _mean(values: list[float]) -> float:
    return sum(values) / len(values)


def _deviation(moments: list[tuple[float, float]]) -> float:
    centre = _mean([mean for mean, _ in moments])
    return math.sqrt(_mean([deviation**2 + (mean - centre) ** 2 for mean, deviation in moments]))


OPS = {
    "tensor_max": _reduction(lambda plane: cv2.minMaxLoc(plane)[1:], max, split=True),
    "tensor_mean": _reduction(_means, _mean),
    "tensor_min": _reduction(cv2.minMaxLoc, min, split=True),
    "tensor_stddev": _reduction(_moments, _deviation),
    "tensor_sum": _reduction(cv2.sumElems, sum),
}
