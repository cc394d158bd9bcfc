"""Reductions. RPP keeps their goldens as constants: for each picture R, G, B and all three, or the one of grey."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augsuite.cases import (
    Case,
    Draw,
    Edges,
    Floats,
    Formats,
    Pairs,
    Params,
    PerSample,
    RppGolden,
    SampleInfo,
    Storage,
    Tolerance,
)
from augsuite.cases.parameters import between
from augsuite.references.image import statistics

_DEPTHS = ("U8", "F16", "F32", "I8", "U16", "I16")
_TO_F32 = tuple((depth, "F32") for depth in _DEPTHS)

_EXACT = Tolerance(dict.fromkeys(_DEPTHS, 0), "the result is one of the input's values")
_PAIRWISE = 2.0**-19  # the error of a pairwise or cascaded float32 sum, as a share of the sum of its terms' sizes
_LARGEST = {"U8": 255, "I8": 128, "F16": 1, "F32": 1, "U16": 65535, "I16": 32768}


def _mean_error(params: Params) -> float:
    return _PAIRWISE * _LARGEST[params["depths"][0]]


_SUMMED = Tolerance(
    {"U64": 0, "I64": 0, "F32": 0}, "integers are exact; floats are summed pairwise", relative={"F32": _PAIRWISE}
)
_AVERAGED = Tolerance(
    {"F32": 0},
    "a pairwise float32 sum, whose terms may cancel in I8 and I16",
    relative={"F32": _PAIRWISE},
    extra=lambda params: _mean_error(params) / 2 if params["depths"][0] in ("I8", "I16") else 0,
)
_DEVIATED = Tolerance(
    {"F32": 0},
    "pairwise float32 sums; where a picture is flat, the error of its mean counts as a deviation",
    relative={"F32": _PAIRWISE},
    by_value=lambda deviations, params: np.hypot(deviations, _mean_error(params)) - deviations,
)
_PRINTED = Tolerance({"F32": 0.001}, "RPP's constants have three decimals")


def _constants(*pictures: Sequence[float]) -> Mapping[str, Sequence[Sequence[float]]]:
    return {"rgb": [picture[:4] for picture in pictures], "grey": [picture[4:] for picture in pictures]}


_RPP_SUMS = _constants(
    (348380, 340992, 262616, 951988, 334225),
    (1056552, 749506, 507441, 2313499, 813471),
    (2170646, 2732368, 3320699, 8223713, 2631125),
)
_RPP_MINIMA = _constants((0, 0, 0, 0, 1), (2, 0, 0, 0, 1), (7, 9, 0, 0, 7))
_RPP_MAXIMA = _constants((255, 240, 236, 255, 239), (255, 242, 241, 255, 245), (253, 255, 255, 255, 255))
_RPP_MEANS = _constants(
    (139.352, 136.397, 105.046, 126.932, 133.690),
    (105.655, 74.951, 50.744, 77.117, 81.347),
    (96.473, 121.439, 147.587, 121.833, 116.939),
)
_RPP_DEVIATIONS = _constants(
    (57.416, 47.901, 53.235, 55.220, 49.583),
    (68.471, 55.735, 46.668, 61.880, 54.623),
    (47.462, 49.039, 67.269, 59.130, 47.649),
)


def _rpp_mean(sample: SampleInfo) -> tuple[float, ...]:
    """RPP passes the means of U8 at every depth."""
    means = _RPP_MEANS["grey" if sample.shape[-1] == 1 else "rgb"][sample.number % 3]
    return tuple(float(np.float32(mean)) for mean in means)


def _any_mean(rng: np.random.Generator, sample: SampleInfo) -> tuple[float, ...] | None:
    if rng.random() < 0.5:
        return None
    return tuple(
        between(-128, 255).value(rng, sample) for _ in range(1 if sample.shape[-1] == 1 else sample.shape[-1] + 1)
    )


_KEPT = tuple((depth, depth) for depth in _DEPTHS)


def _reduction(number: int, name: str, depths: Pairs = _KEPT, **fields: Any) -> Case:
    layouts = tuple((layout, layout) for layout in ("PKD3", "PLN3", "PLN1"))
    usual, more = ([pair for pair in depths if (pair[0] in ("U16", "I16")) == is_wide] for is_wide in (False, True))
    formats = Formats(layouts, tuple(usual), reduces=True, any_channels=True, more_depths=tuple(more))
    return Case(number, name, "statistical_operations", formats=formats, storage=Storage(raw=True), **fields)


CASES = (
    _reduction(
        87,
        "tensor_sum",
        reference=statistics.tensor_sum,
        depths=(("U8", "U64"), ("F16", "F32"), ("F32", "F32"), ("I8", "I64"), ("U16", "U64"), ("I16", "I64")),
        rpp=RppGolden(constants=_RPP_SUMS),
        edges=Edges(sums=True),
        tolerance=_SUMMED,
    ),
    _reduction(
        88,
        "tensor_min",
        reference=statistics.tensor_min,
        rpp=RppGolden(constants=_RPP_MINIMA),
        edges=Edges(floats=Floats.ANY),
        tolerance=_EXACT,
    ),
    _reduction(
        89,
        "tensor_max",
        reference=statistics.tensor_max,
        rpp=RppGolden(constants=_RPP_MAXIMA),
        edges=Edges(floats=Floats.ANY),
        tolerance=_EXACT,
    ),
    _reduction(
        90,
        "tensor_mean",
        reference=statistics.tensor_mean,
        depths=_TO_F32,
        rpp=RppGolden(constants=_RPP_MEANS, tolerance=_PRINTED),
        needs=("depths",),
        edges=Edges(sums=True),
        tolerance=_AVERAGED,
    ),
    _reduction(
        91,
        "tensor_stddev",
        reference=statistics.tensor_stddev,
        depths=_TO_F32,
        fuzz={"mean": Draw(_any_mean, shared=True)},
        rpp=RppGolden({"mean": PerSample(_rpp_mean)}, constants=_RPP_DEVIATIONS, tolerance=_PRINTED),
        needs=("depths",),
        edges=Edges(sums=True),
        tolerance=_DEVIATED,
    ),
)
