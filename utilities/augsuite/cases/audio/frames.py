"""Cases that pick or mix the frames of a clip."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from augsuite.cases import Draw, PerSample, RppGolden, Sample, Tolerance, each
from augsuite.cases.audio.clips import at_least, mono, several_channels, spread
from augsuite.cases.audio.common import case, variant
from augsuite.cases.draws import between, whole
from augsuite.references import Array, audio

_EXACT = Tolerance({"F32": 0}, "values are only moved")

_FEW_ROUNDINGS = Tolerance({"F32": 1e-6}, "a few float32 roundings of values up to 1")


def _across_an_end(sample: Sample) -> int:
    """The anchor of a window that hangs over the clip's start, or in turn over its end."""
    frames: int = sample.params["shape"]
    return max(sample.shape[0] - (frames + 1) // 2, 0) if sample.number % 2 else -(frames // 2)


def _any_anchor(rng: np.random.Generator, sample: Sample) -> Any:
    """At the ends of its range, the window misses the clip."""
    return whole(-sample.params["shape"] - 5, sample.shape[0] + 5).value(rng, sample)


def _left_zero_by_rpp(result: tuple[int, ...], /, **_: Any) -> Array:
    """Its second and third clips, which are known here by the length of their results."""
    return np.arange(result[0]) >= result[0] - {16840: 8, 17080: 16}.get(result[0], 0)


CASES = (
    case(
        2,
        "pre_emphasis_filter",
        reference=audio.pre_emphasis_filter,
        params={"coeff": 0.97, "border_type": "clamp"},
        subvariants=(
            variant(),
            variant("borderZero", {"coeff": each(0.95, 0.5, 1.0), "border_type": "zero"}),
            variant("borderReflect", {"coeff": each(0.9, 1.0, -0.75), "border_type": "reflect"}),
        ),
        fuzz={"coeff": between(-1, 1)},
        tolerance=_FEW_ROUNDINGS,
    ),
    case(
        3,
        "down_mixing",
        reference=audio.down_mixing,
        params={"normalize_weights": False},
        subvariants=(
            variant(source=several_channels),
            variant("fiveChannels", {"normalize_weights": True}, source=functools.partial(spread, channels=5)),
            variant("mono", source=mono),
        ),
        rpp=RppGolden(inputs="three_sample_multi_channel_src1", slot=(536480,)),
        tolerance=_FEW_ROUNDINGS,
    ),
    case(
        5,
        "slice",
        reference=audio.window_of,
        params={
            "enable_padding": True,
            "shape": PerSample(lambda sample: max(sample.shape[0] // 2, 1)),
            "anchor": 10,
            "fill_value": 0.0,
        },
        subvariants=(
            variant(source=at_least(1)),
            variant(
                "pastBothEnds",
                {"shape": PerSample(lambda sample: sample.shape[0] + 64), "anchor": each(-1, -37, -63)}
                | {"fill_value": each(0.5, -2.0, 7.0)},
                source=at_least(1),
            ),
            variant(
                "stereoUnpadded",
                {"enable_padding": False, "shape": each(3000, 3001, 1), "anchor": PerSample(_across_an_end)},
                source=at_least(1, several_channels),
            ),
        ),
        fuzz={"shape": whole(1, 3000), "anchor": Draw(_any_anchor), "fill_value": between(-2, 2)},
        rpp=RppGolden(
            fault="a wrong row stride left 24 values at the ends of clips 2 and 3 at 0; the reference stands in there",
            faulty=_left_zero_by_rpp,
        ),
        footprint=lambda clip, /, *, shape, **_: min(shape / clip[0], 1),
        tolerance=_EXACT,
    ),
)
