"""Cases whose effect on a pixel depends on where it lies."""

import math

from augsuite.cases import Case, PerSample, RppGolden, Sources, each
from augsuite.cases.fuzz_ranges import between, several, whole
from augsuite.cases.image.common import FLOAT32, MOVED
from augsuite.references.image import masks

CASES = (
    Case(
        30,
        "non_linear_blend",
        group="effects_augmentations",
        reference=masks.non_linear_blend,
        sources=Sources(2),
        # A fifth to a half of the longest side, so that both pictures show at any size.
        params={"std_dev": PerSample(lambda sample: max(sample.region[:2]) * each(0.2, 0.5, 0.3).value(sample))},
        fuzz={"std_dev": between(0.25, 100)},
        rpp=RppGolden({"std_dev": 50}, fault="at the ends of rows, RPP cuts off instead of rounding"),
        tolerance=FLOAT32,
    ),
    Case(
        46,
        "vignette",
        group="effects_augmentations",
        reference=masks.vignette,
        params={"vignette_intensity": each(6, 1.5, 14)},
        fuzz={"vignette_intensity": between(0, 50)},
        rpp=RppGolden({"vignette_intensity": 6}),
        tolerance=FLOAT32,
    ),
    Case(
        83,
        "gridmask",
        group="effects_augmentations",
        reference=masks.gridmask,
        params={
            "tile_width": each(17, 40, 9),
            "grid_ratio": each(0.6, 0.45, 0.7),
            "grid_angle": each(0.5, -1.1, 2.4),
            "translate_vector": each((0, 3), (11, 25), (-4, 2)),
        },
        fuzz={
            "tile_width": whole(1, 64),
            "grid_ratio": between(0, 1),
            "grid_angle": between(0, 2 * math.pi),
            "translate_vector": several(whole(-100, 100), whole(-100, 100)),
        },
        rpp=RppGolden({"tile_width": 40, "grid_ratio": 0.6, "grid_angle": 0.5, "translate_vector": (0, 0)}),
        tolerance=MOVED,
    ),
)
