"""Cases that take a seed. They have no goldens: a judge looks at each result."""

import dataclasses

from augsuite.cases import Case, Edges, Floats, Storage, Subvariant, each
from augsuite.cases.image.common import FLOAT32, GREY_OR_RGB, MOVED
from augsuite.cases.parameters import SEEDS, between, one_of, several, shared, whole
from augsuite.references.image import random_judges

_GROUP = "effects_augmentations"
_SEED = {"seed": 1255459}
_SHARE, _LEVEL = between(0, 1), between(0, 255)

_NOISES = (
    Subvariant(
        "noiseTypeSaltAndPepper",
        {
            "noise_type": "salt_and_pepper",
            "noise_probability": each(0.1, 0.3, 0.02),
            "salt_probability": each(0.5, 0.2, 0.9),
            "salt_value": each(1, 0.85, 0.65),
            "pepper_value": each(0, 0.25, 0.05),
        },
        fuzz=dict.fromkeys(("noise_probability", "salt_probability", "salt_value", "pepper_value"), _SHARE),
    ),
    Subvariant(
        "noiseTypeGaussian",
        {"noise_type": "gaussian", "mean": each(0, 0.1, -0.05), "std_dev": each(0.2, 0.05, 0.1)},
        fuzz={"mean": between(-0.5, 0.5), "std_dev": between(0, 1), "rpp_compat": shared(one_of(False, True))},
    ),
    Subvariant(
        "noiseTypeShot",
        {"noise_type": "shot", "shot_noise_factor": each(80, 12.7, 0.5)},
        # Samplers change their method with the rate, so the factors go from a few photons to thousands.
        fuzz={"shot_noise_factor": one_of(0, 0.01, 0.3, 1, 2, 4, 7.3, 24.6, 25, 57.5, 80, 255, 1000)},
    ),
)

_CASES = (
    Case(
        6,
        "jitter",
        group=_GROUP,
        judge=random_judges.jitter,
        storage=Storage(keeps_range=True),
        params={"kernel_size": each(5, 3, 9), **_SEED},
        fuzz={"kernel_size": one_of(1, 3, 5, 7, 15, 31), "seed": SEEDS},
        tolerance=MOVED,
    ),
    Case(
        8,
        "noise",
        group=_GROUP,
        judge=random_judges.noise,
        params=_SEED,
        subvariants=_NOISES,
        fuzz={"seed": SEEDS},
        tolerance=FLOAT32,
    ),
    Case(
        10,
        "fog",
        group=_GROUP,
        judge=random_judges.fog,
        formats=GREY_OR_RGB,
        storage=Storage(keeps_range=True),
        params={"intensity_factor": each(0, 0.1, 0.05), "gray_factor": each(0.3, 0, 0.8), **_SEED},
        fuzz={"intensity_factor": between(0, 0.5), "gray_factor": _SHARE, "seed": SEEDS},
        tolerance=FLOAT32,
    ),
    Case(
        11,
        "rain",
        group=_GROUP,
        judge=random_judges.rain,
        storage=Storage(keeps_range=True),
        params={
            "rain_percentage": each(7, 2, 4),
            "rain_width": each(1, 2, 1),
            "rain_height": each(6, 9, 14),
            "slant_angle": each(0, 25, -40),
            "alpha": each(0.4, 0.25, 0.55),
            **_SEED,
        },
        fuzz={
            "rain_percentage": one_of(0, 0.1, 0.5, 2, 7, 30, 100),
            "rain_width": one_of(1, 2, 11),
            "rain_height": whole(1, 24),
            "slant_angle": between(-90, 90),
            "alpha": _SHARE,
            "seed": SEEDS,
        },
        tolerance=FLOAT32,
    ),
    Case(
        84,
        "spatter",
        group=_GROUP,
        judge=random_judges.spatter,
        formats=GREY_OR_RGB,
        storage=Storage(keeps_range=True),
        params={"spatter_color": each((65, 50, 23), (98, 3, 3), (5, 20, 64)), **_SEED},
        fuzz={"spatter_color": several(_LEVEL, _LEVEL, _LEVEL), "seed": SEEDS},
        tolerance=FLOAT32,
    ),
)

# The judges work in whole levels.
CASES = tuple(dataclasses.replace(case, edges=Edges(floats=Floats.LEVELS)) for case in _CASES)
