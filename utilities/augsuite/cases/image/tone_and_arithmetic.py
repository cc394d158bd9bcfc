"""The cases of curves, arithmetic and logic, value by value."""

from collections.abc import Sequence

import numpy as np

from augsuite.cases import (
    Case,
    Draw,
    Edges,
    Floats,
    Formats,
    PerSample,
    RppGolden,
    SampleInfo,
    Sources,
    Storage,
    Tolerance,
    Units,
    each,
)
from augsuite.cases.image.common import (
    ALL_LAYOUTS,
    CHOSEN,
    FLOAT32,
    FROM_U8,
    GREY_OR_RGB,
    KEEPS_RANGE,
    RPP_COMPAT,
    SIGNED_TOO,
    WHOLE_LEVELS,
    each_channel,
    magnified,
    of_any_size,
)
from augsuite.cases.parameters import between, one_of, per_channel, whole
from augsuite.references.image import statistics, tone_and_arithmetic

_LEVELS = np.arange(256)
_NEGATIVE = 255 - _LEVELS
_RPP_DEVIATION = 0.9

_NORMALIZED = Tolerance(
    {"U8": 1, "I8": 1, "U16": 1, "I16": 1, "F16": 2.0**-25, "F32": 0},
    "floats are not clamped, so they round in proportion to the result, and to the offset that may cancel in it",
    relative={"F16": 2.0**-11 + 2.0**-22, "F32": 2.0**-22},
    extra=lambda params: 2.0**-22 * max(map(abs, params["offset"])),
)


def _offsets(sample: SampleInfo) -> tuple[float, ...]:
    """In proportion to the input's range, as the op scales nothing."""
    levels = each_channel((-66.5, -20, -111), (30, -45.25, 8), (-12, 52, -70.75)).value(sample)
    return tuple(level / 255 if sample.depths[0].startswith("F") else level for level in levels)


def _rpp_offsets(sample: SampleInfo) -> tuple[float, ...]:
    return tuple(-mean / _RPP_DEVIATION for mean in ((100,) if sample.shape[-1] == 1 else (60, 80, 100)))


def _off_centre_crop(sample: SampleInfo) -> tuple[int, int, int, int]:
    height, width, _ = sample.shape
    return width // 7, height // 5, width - width // 4, height - height // 3


def _rpp_bound(level: int) -> PerSample:
    return PerSample(lambda sample: (level - 0.5 * (sample.depths[0] == "F32"),) * sample.shape[-1])


def _upper_bounds(rng: np.random.Generator, sample: SampleInfo) -> tuple[float, ...]:
    lower: Sequence[int] = sample.params["min"]
    return tuple(whole(low, 255).value(rng, sample) for low in lower)


_BYTES = Formats(depths=FROM_U8)
_BITWISE = (
    (65, "bitwise_and", tone_and_arithmetic.bitwise_and, 2),
    (66, "bitwise_not", tone_and_arithmetic.bitwise_not, 1),
    (67, "bitwise_xor", tone_and_arithmetic.bitwise_xor, 2),
    (68, "bitwise_or", tone_and_arithmetic.bitwise_or, 2),
)


CASES = (
    Case(
        1,
        "gamma_correction",
        group="color_augmentations",
        reference=tone_and_arithmetic.gamma_correction,
        params={"gamma": each(1.9, 0.45, 1.25)},
        fuzz={"gamma": between(0, 8)},
        rpp=RppGolden({"gamma": 1.9}, fault="RPP cuts off instead of rounding"),
        tolerance=FLOAT32,
    ),
    Case(
        4,
        "contrast",
        group="color_augmentations",
        reference=tone_and_arithmetic.contrast,
        params={"contrast_factor": each(2.96, 0.55, 1.37), "contrast_center": each(128, 90.5, 170)},
        fuzz={"contrast_factor": between(0, 20), "contrast_center": between(0, 255)},
        rpp=RppGolden({"contrast_factor": 2.96, "contrast_center": 128}),
        tolerance=magnified(lambda p: p["contrast_factor"]),
    ),
    Case(
        13,
        "exposure",
        group="color_augmentations",
        reference=tone_and_arithmetic.exposure,
        params={"exposure_factor": each(1.4, -0.8, 0.35)},
        fuzz={"exposure_factor": between(-8, 8)},
        rpp=RppGolden({"exposure_factor": 1.4}),
        tolerance=FLOAT32,
    ),
    Case(
        15,
        "threshold",
        group="statistical_operations",
        reference=tone_and_arithmetic.threshold,
        params={
            "min": each_channel((60, 30, 15), (100, 72, 40), (20.5, 45, 60)),
            "max": each_channel((170, 200, 215), (235, 210, 180), (150.5, 190, 240)),
        },
        storage=Storage(units={"min": Units.INPUT, "max": Units.INPUT}),
        needs=("depths",),
        fuzz={"min": per_channel(whole(0, 128)), "max": Draw(_upper_bounds)},
        rpp=RppGolden(
            {"min": _rpp_bound(30), "max": _rpp_bound(100)},
            fault="in F32, RPP's level 100 lies just above its bound, so both bounds are half a level lower",
        ),
        tolerance=CHOSEN,
    ),
    Case(
        34,
        "lut",
        group="color_augmentations",
        reference=tone_and_arithmetic.lut,
        params={"lut": each(_NEGATIVE, _LEVELS * 3 % 256, _LEVELS**2 // 255)},
        storage=Storage(units={"lut": Units.OUTPUT_ARRAY}, tables=("lut",)),
        fuzz={"lut": Draw(lambda rng, _: rng.permutation(256))},
        rpp=RppGolden({"lut": _NEGATIVE}),
        formats=Formats(depths=(*FROM_U8, ("I8", "I8"))),
        tolerance=CHOSEN,
    ),
    Case(
        38,
        "crop_mirror_normalize",
        group="geometric_augmentations",
        reference=tone_and_arithmetic.crop_mirror_normalize,
        formats=Formats(more_depths=SIGNED_TOO.more_depths, gives_floats=True),
        storage=Storage(raw=True),
        needs=("depths",),
        params={
            "roi": PerSample(_off_centre_crop),
            "offset": PerSample(_offsets),
            "multiplier": each_channel((1.11, 0.83, 1.47), (0.71, 1.29, 0.93), (1.07, 0.59, 1.33)),
            "mirror": each(1, 0, 1),
        },
        fuzz={
            "offset": per_channel(between(-255, 255)),
            "multiplier": per_channel(between(-4, 4)),
            "mirror": one_of(0, 1),
        },
        rpp=RppGolden(
            {
                "roi": PerSample(lambda sample: (10, 10, sample.shape[1] // 2, sample.shape[0] // 2)),
                "offset": PerSample(_rpp_offsets),
                "multiplier": each_channel((1 / _RPP_DEVIATION,) * 3),
                "mirror": 1,
            }
        ),
        edges=Edges(params=[{"offset": each_channel((0, 0, 0)), "multiplier": each_channel((1, 1, 1))}]),
        tolerance=_NORMALIZED,
    ),
    Case(
        94,
        "posterize",
        group="effects_augmentations",
        reference=tone_and_arithmetic.posterize,
        params={"posterize_level_bits": each(3, 5, 2)},
        fuzz={"posterize_level_bits": whole(1, 8)},
        rpp=RppGolden({"posterize_level_bits": 3}),
        tolerance=CHOSEN,
    ),
    Case(
        95,
        "solarize",
        group="effects_augmentations",
        reference=tone_and_arithmetic.solarize,
        needs=("depths",),
        # Levels 127.5, 84.15 and 158.1: the last two fall on other sides for integers and for floats.
        params={"threshold": each(0.5, 0.33, 0.62)},
        fuzz={"threshold": between(0, 1)},
        rpp=RppGolden({"threshold": 0.5}),
        tolerance=WHOLE_LEVELS,
    ),
    Case(
        102,
        "histogram_equalize",
        group="color_augmentations",
        reference=statistics.histogram_equalize,
        formats=Formats(ALL_LAYOUTS, FROM_U8),
        tolerance=FLOAT32,
    ),
    Case(
        106,
        "tone_map",
        group="color_augmentations",
        reference=tone_and_arithmetic.tone_map,
        formats=GREY_OR_RGB,
        params={"gamma": each(2.2, 0.8, 1.5)},
        fuzz={"gamma": between(0.2, 8)},
        edges=Edges(floats=Floats.POSITIVE),
        rpp=RppGolden({"gamma": 2.2}),
        tolerance=FLOAT32,
    ),
    Case(
        2,
        "blend",
        group="color_augmentations",
        reference=tone_and_arithmetic.blend,
        sources=Sources(2),
        params={"alpha": each(0.4, 0.83, 0.17)},
        fuzz={"alpha": between(0, 1)},
        rpp=RppGolden({"alpha": 0.4}),
        storage=KEEPS_RANGE,
        tolerance=FLOAT32,
    ),
    Case(
        61,
        "magnitude",
        group="arithmetic_operations",
        reference=tone_and_arithmetic.magnitude,
        sources=Sources(2),
        fuzz={"rpp_compat": RPP_COMPAT},
        rpp=RppGolden({"rpp_compat": True}),
        storage=KEEPS_RANGE,
        tolerance=of_any_size(FLOAT32),
    ),
    Case(
        63,
        "phase",
        group="geometric_augmentations",
        reference=tone_and_arithmetic.phase,
        sources=Sources(2),
        rpp=RppGolden(fault="in U8, RPP cuts off instead of rounding"),
        storage=KEEPS_RANGE,
        tolerance=FLOAT32,
    ),
    *(
        Case(number, name, "logical_operations", CHOSEN, reference, sources=Sources(inputs), formats=_BYTES)
        for number, name, reference, inputs in _BITWISE
    ),
)
