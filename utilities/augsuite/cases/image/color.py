"""Colour cases."""

from augsuite.cases import Case, each
from augsuite.cases.image.common import FLOAT32, RGB_LAYOUTS, arithmetic
from augsuite.references.image import color

CASES = (
    Case(
        0,
        "brightness",
        group="color_augmentations",
        reference=color.brightness,
        params={"alpha": each(1.75, 0.6, 1.3), "beta": each(50, 12.5, -60)},
        rpp_params={"alpha": 1.75, "beta": 50},
        tolerance=FLOAT32,
    ),
    Case(
        36,
        "color_twist",
        group="color_augmentations",
        reference=color.color_twist,
        params={
            "brightness": each(1.4, 0.8, 1.1),
            "contrast": each(0, 20, -15),
            "hue": each(60, 217.5, -40),
            "saturation": each(1.9, 0.5, 1.2),
        },
        rpp_params={"brightness": 1.4, "contrast": 0, "hue": 60, "saturation": 1.9},
        layouts=RGB_LAYOUTS,
        tolerance=arithmetic("the hue runs up to 12 sextants, where float32 steps by 1e-6", float32=4e-6),
    ),
)
