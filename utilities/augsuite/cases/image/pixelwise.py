"""What the families of ops without a neighbourhood share."""

import dataclasses
from collections.abc import Callable, Sequence

from augsuite.cases import Params, PerSample, Tolerance
from augsuite.cases.image.common import FLOAT32

FROM_U8 = (("U8", "U8"), ("U8", "F16"), ("U8", "F32"), ("U8", "I8"))

WHOLE_LEVELS = Tolerance({**FLOAT32.limits, "U8": 0, "I8": 0}, "whole levels give whole levels; floats round twice")


def each_channel(*values: Sequence[float]) -> PerSample:
    """The triples in turn, file by file. A grey picture gets the first value of its triple."""
    return PerSample(lambda sample: tuple(values[sample.number % len(values)][: sample.shape[-1]]))


def magnified(gain: Callable[[Params], float], tolerance: Tolerance = FLOAT32) -> Tolerance:
    """For an op that multiplies a value, and so the step of float32 that it may already be off by."""
    return dataclasses.replace(
        tolerance, why=f"{tolerance.why}, times the gain", extra=lambda params: 2.0**-23 * gain(params)
    )
