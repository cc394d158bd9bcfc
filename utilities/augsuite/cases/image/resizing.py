"""Cases that resize."""

import numpy as np

from augsuite.cases import hq_resize
from augsuite.cases.case import Case, Edges, Formats, RppGolden, Sources, Storage, Subvariant, Tolerance
from augsuite.cases.image.common import (
    INTERPOLATED,
    KEEPS_RANGE,
    RPP_COMPAT,
    SHORT_OF_THE_EDGE,
    SIGNED_TOO,
    Rectangle,
    each_channel,
    interpolations,
    of_any_size,
    offset_crop,
)
from augsuite.cases.parameters import (
    Draw,
    Params,
    PerSample,
    SampleInfo,
    Shape,
    between,
    each,
    one_of,
    per_channel,
    several,
    shared,
    whole,
)
from augsuite.references.hq_resize import footprint as hq_footprint
from augsuite.references.hq_resize import image as hq_reference
from augsuite.references.image import resampling

_KINDS = ("nearest", "bilinear", "bicubic", "lanczos", "triangular", "gaussian")

# Enlarged, reduced, and one axis of each.
_THUMBNAIL_SCALES = ((1.45, 1.3), (0.42, 0.6), (1.2, 0.37))


_SIZES = Draw(
    several(whole(1, lambda sample: 2 * sample.region[0] + 3), whole(1, lambda sample: 2 * sample.region[1] + 3)).value,
    edges=hq_resize.edge_sizes(lambda sample: sample.region[:2]),
)
_EDGES = Edges(long=[{}, {"size": (2, 2)}])  # the second takes thousands of taps
_MIRRORED = {"size": _SIZES, "mirror": one_of(0, 1), "interpolation": shared(one_of(*_KINDS)), "rpp_compat": RPP_COMPAT}


def _target_size(sample: SampleInfo) -> tuple[int, int]:
    """A network's input size for a photograph; for a thumbnail, scales that keep its golden small."""
    if min(sample.shape[:2]) >= 128:
        return 224, 224
    down, across = _THUMBNAIL_SCALES[sample.number % len(_THUMBNAIL_SCALES)]
    return max(1, round(sample.region[0] * down)), max(1, round(sample.region[1] * across))


def _sides(sample: SampleInfo) -> Shape:
    return sample.shape[:2]


def _half_size(sample: SampleInfo) -> tuple[int, int]:
    return sample.shape[0] // 2, sample.shape[1] // 2


def _top_left_quarter(sample: SampleInfo) -> Rectangle:
    return 0, 0, sample.shape[1] // 2, sample.shape[0] // 2


def _rpp_mean(sample: SampleInfo) -> tuple[int, ...]:
    """In grey, RPP's suite deals the three channels' means out to the samples."""
    means = (60, 80, 100)
    return means if sample.shape[2] == 3 else (means[sample.number % 3],)


def _pixelation(rng: np.random.Generator, sample: SampleInfo) -> float:
    """In eighths, which keep the size of the small picture exact in float32."""
    return float(whole(0, 800).value(rng, sample) / 8)


def _magnified_error(params: Params) -> float:
    source, result = params["depths"]
    is_over_255 = source.startswith("F") and (params.get("rpp_compat") or params.get("normalized_floats") == "over_255")
    gain = (255 if result.startswith("F") and not is_over_255 else 1) / np.min(params["std_dev"])
    return float(gain * INTERPOLATED.limit("F32", params["roi"][2:], params))


_NORMALIZED = Tolerance(
    {"U8": 1, "I8": 1, "U16": 1, "F16": 2.0**-25, "F32": 0},
    "a resize's error, magnified as the values are; float results are not limited to 1",
    relative={"F16": 2.0**-11, "F32": 2.0**-22},
    extra=_magnified_error,
)

_HQ_VARIANTS = (
    *(Subvariant(f"interpolationType{kind.title()}", {"interpolation": kind}) for kind in hq_resize.FILTERS),
    Subvariant("twoFilters", hq_resize.TWO_FILTERS, title="two_filters", edges=hq_resize.filter_pairs(_sides)),
    Subvariant("noAntialias", {"antialias": False}, title="no_antialias"),
    Subvariant("enlarged", {"size": hq_resize.scaled(_sides, (1.5, 1.25), (1.1, 2))}, title="enlarged"),
    Subvariant(
        "flipped",
        {"roi": hq_resize.flipped(_sides), "interpolation": "cubic"},
        fuzz=hq_resize.any_roi(_sides),
        title="flipped",
    ),
)

CASES = (
    Case(
        5,
        "pixelate",
        group="effects_augmentations",
        reference=resampling.pixelate,
        footprint=resampling.pixelate_footprint,
        params={"pixelation_percentage": each(87.5, 40, 71.25)},
        fuzz={"pixelation_percentage": Draw(_pixelation, edges=(0.0, 50.0, 75.0, 100.0))},
        rpp=RppGolden({"pixelation_percentage": 87.5}),
        formats=SIGNED_TOO,
        storage=KEEPS_RANGE,
        tolerance=INTERPOLATED,
    ),
    Case(
        21,
        "resize",
        group="geometric_augmentations",
        reference=resampling.resize,
        footprint=resampling.resize_footprint,
        params={"size": PerSample(_target_size)},
        fuzz={"size": _SIZES, "rpp_compat": RPP_COMPAT},
        rpp=RppGolden(
            {"roi": PerSample(_top_left_quarter), "size": PerSample(_half_size), "rpp_compat": True},
            fault=f"RPP's case scales by 1; {SHORT_OF_THE_EDGE}",
        ),
        subvariants=interpolations(*_KINDS),
        edges=_EDGES,
        formats=SIGNED_TOO,
        storage=KEEPS_RANGE,
        tolerance=of_any_size(INTERPOLATED),
    ),
    Case(
        39,
        "resize_crop_mirror",
        group="geometric_augmentations",
        reference=resampling.resize_crop_mirror,
        footprint=resampling.resize_footprint,
        params={"roi": PerSample(offset_crop), "size": PerSample(_target_size), "mirror": each(1, 0, 1)},
        fuzz=_MIRRORED,
        rpp=RppGolden(
            {"roi": (0, 0, 50, 50), "size": PerSample(_half_size), "mirror": 1, "rpp_compat": True},
            fault=SHORT_OF_THE_EDGE,
        ),
        formats=SIGNED_TOO,
        storage=KEEPS_RANGE,
        tolerance=of_any_size(INTERPOLATED),
    ),
    Case(
        80,
        "resize_mirror_normalize",
        group="geometric_augmentations",
        reference=resampling.resize_mirror_normalize,
        footprint=resampling.resize_footprint,
        formats=Formats(gives_floats=True),
        storage=Storage(raw=True),
        needs=("depths",),
        params={
            "roi": PerSample(offset_crop),
            "size": PerSample(_target_size),
            "mean": each_channel((60, 80, 100), (12.5, -20, 41), (35, 57.25, 8)),
            # Near 1, or an integer result would have only a few levels to be checked by.
            "std_dev": each_channel((0.7, 1.1, 0.55), (1.3, 0.9, 1.7), (0.85, 0.6, 1.2)),
            "mirror": each(1, 0, 1),
        },
        fuzz={**_MIRRORED, "mean": per_channel(between(0, 255)), "std_dev": per_channel(one_of(0.25, 0.7, 1, 2.3, 58))},
        rpp=RppGolden(
            {
                "roi": PerSample(lambda sample: (0, 0, sample.shape[1] // 2, sample.shape[1] // 2)),
                "size": PerSample(lambda sample: (sample.shape[1] // 2,) * 2),
                "mean": PerSample(_rpp_mean),
                "std_dev": 1,
                "mirror": 1,
                "rpp_compat": True,
            },
            fault=f"RPP's case scales by 1; {SHORT_OF_THE_EDGE}",
        ),
        tolerance=_NORMALIZED,
    ),
    Case(
        hq_resize.NUMBER,
        "hq_resize",
        group="geometric_augmentations",
        reference=hq_reference,
        footprint=lambda shape, **params: hq_footprint(shape[:2], **params),
        storage=Storage(raw=True),
        sources=Sources(crops=False),
        needs=("depths",),
        params={"size": PerSample(_target_size), "interpolation": "linear"},
        fuzz=hq_resize.fuzz(_sides, 200, 200, (17.5, 90)),
        subvariants=_HQ_VARIANTS,
        formats=SIGNED_TOO,
        edges=_EDGES,
        tolerance=Tolerance(
            {"U8": 1, "I8": 1, "F16": 2e-4, "F32": 2e-4},
            "room for positions in float32, as DALI has them; F16 rounds in proportion to the value",
            relative={"F16": 2.0**-11},
        ),
    ),
)
