"""The cases that change the colour of each pixel, or pick, reorder or mix whole channels."""

import itertools

from augsuite.cases import Case, Edges, Floats, Formats, RppGolden, Storage, Subvariant, each
from augsuite.cases.image.common import (
    FLOAT32,
    GREY_OR_RGB,
    MOVED,
    RGB_LAYOUTS,
    SIGNED_TOO,
    WHOLE_LEVELS,
    arithmetic,
    each_channel,
    magnified,
)
from augsuite.cases.parameters import between, one_of, per_channel, shared, whole, with_edges
from augsuite.references.image import color

_HEXAGON = arithmetic("the hue runs up to 12 sextants, where float32 steps by 1e-6", float32=4e-6)
_OFFSETS = between(-255, 255)
_HUES = with_edges(between(-360, 360), 60, 120, 180, -180, 359.75)
_SATURATIONS = between(0, 8)


# A sweep gives each sample an order of its own, in which a channel may come twice.
_ORDERS = tuple(
    Subvariant(f"permOrder{number}", {"permutation": order}, fuzz={"permutation": per_channel(whole(0, 2))})
    for number, order in enumerate(itertools.permutations(range(3)))
)


CASES = (
    Case(
        0,
        "brightness",
        group="color_augmentations",
        reference=color.brightness,
        params={"alpha": each(1.75, 0.6, 1.3), "beta": each(50, 12.5, -60)},
        fuzz={"alpha": between(0, 20), "beta": _OFFSETS},
        edges=Edges(params=[{"alpha": 1, "beta": 0}]),
        rpp=RppGolden({"alpha": 1.75, "beta": 50}),
        tolerance=FLOAT32,
    ),
    Case(
        7,
        "snow",
        group="effects_augmentations",
        reference=color.snow,
        formats=GREY_OR_RGB,
        params={
            "brightness_coefficient": each(2.5, 1.4, 1.8),
            "snow_threshold": each(0.3, 1, 0.6),
            "dark_mode": each(0, 1, 0),
        },
        fuzz={
            "brightness_coefficient": between(1.001, 4),
            "snow_threshold": between(0.001, 1),
            "dark_mode": one_of(0, 1),
        },
        edges=Edges(floats=Floats.USUAL),
        rpp=RppGolden({"brightness_coefficient": 2.5, "snow_threshold": 1, "dark_mode": 0}),
        tolerance=magnified(lambda p: p["brightness_coefficient"] * (2.5 if p["dark_mode"] else 1)),
    ),
    Case(
        31,
        "color_cast",
        group="color_augmentations",
        reference=color.color_cast,
        params={"rgb": each((100, 0, 30), (20, 140, 250), (255, 200, 60)), "alpha": each(0.55, 0.72, 1.31)},
        fuzz={"rgb": per_channel(whole(0, 255)), "alpha": between(0, 4)},
        rpp=RppGolden(
            {"rgb": (100, 0, 0), "alpha": 0.5},
            fault="RPP swaps the tint's red and blue, so its (0, 0, 100) is given as (100, 0, 0)",
        ),
        formats=Formats(RGB_LAYOUTS),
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
        fuzz={"brightness": between(0, 20), "contrast": _OFFSETS, "hue": _HUES, "saturation": _SATURATIONS},
        edges=Edges(params=[{"brightness": 1, "contrast": 0, "hue": 0, "saturation": 1}], floats=Floats.USUAL),
        rpp=RppGolden({"brightness": 1.4, "contrast": 0, "hue": 60, "saturation": 1.9}),
        formats=Formats(RGB_LAYOUTS),
        # The gain also multiplies the hue's step, which is eight of a value's.
        tolerance=magnified(lambda p: p["brightness"] * (8 + p["saturation"]), _HEXAGON),
    ),
    Case(
        42,
        "hue",
        group="color_augmentations",
        reference=color.hue,
        params={"hue": each(60, 217.5, -100)},
        fuzz={"hue": _HUES},
        edges=Edges(floats=Floats.USUAL),
        rpp=RppGolden({"hue": 60}),
        formats=Formats(RGB_LAYOUTS),
        tolerance=_HEXAGON,
    ),
    Case(
        43,
        "saturation",
        group="color_augmentations",
        reference=color.saturation,
        params={"saturation": each(5, 0.35, 1.6)},
        fuzz={"saturation": _SATURATIONS},
        edges=Edges(floats=Floats.USUAL),
        rpp=RppGolden({"saturation": 5}),
        formats=Formats(RGB_LAYOUTS),
        tolerance=magnified(lambda p: p["saturation"]),
    ),
    Case(
        45,
        "color_temperature",
        group="color_augmentations",
        reference=color.color_temperature,
        params={"adjustment_value": each(70, -45, 18)},
        fuzz={"adjustment_value": whole(-100, 100)},
        rpp=RppGolden({"adjustment_value": 70}),
        formats=Formats(RGB_LAYOUTS),
        tolerance=WHOLE_LEVELS,
    ),
    Case(
        81,
        "color_jitter",
        group="color_augmentations",
        reference=color.color_jitter,
        params={
            "brightness": each(12, -25.5, 40),
            "contrast": each(0.1, 0.35, -0.3),
            "hue": each(35, -70, 160),
            "saturation": each(1.3, 0.6, 0.9),
        },
        fuzz={
            "brightness": _OFFSETS,
            "contrast": between(-1, 4),
            "hue": _HUES,
            "saturation": between(0, 4),
            "rpp_compat": shared(one_of(False, True)),
        },
        edges=Edges(params=[{"brightness": 0, "contrast": 0, "hue": 0, "saturation": 1}]),
        rpp=RppGolden(
            {"brightness": 1.02, "contrast": 1.1, "hue": 0.02, "saturation": 1.3, "rpp_compat": True},
            fault="RPP transposes its matrix and loses the brightness, as rpp_compat does",
        ),
        formats=Formats(RGB_LAYOUTS),
        # A row of the chroma matrix sums to under 3 in size.
        tolerance=magnified(lambda p: (1 + p["contrast"]) * (1 + 3 * p["saturation"])),
    ),
    Case(70, "copy", group="data_exchange_operations", reference=color.copy, formats=SIGNED_TOO, tolerance=MOVED),
    Case(
        85,
        "channel_permute",
        group="data_exchange_operations",
        reference=color.channel_permute,
        storage=Storage(keeps_range=True),
        subvariants=_ORDERS,
        formats=Formats(RGB_LAYOUTS, more_depths=SIGNED_TOO.more_depths),
        tolerance=MOVED,
    ),
    Case(
        86,
        "color_to_greyscale",
        group="data_exchange_operations",
        reference=color.color_to_greyscale,
        storage=Storage(keeps_range=True),
        params={"src_subpixel_layout": "RGB"},
        fuzz={"src_subpixel_layout": shared(one_of("RGB", "BGR"))},
        formats=Formats((("PKD3", "PLN1"), ("PLN3", "PLN1"))),
        tolerance=FLOAT32,
    ),
    Case(
        96,
        "channel_dropout",
        group="effects_augmentations",
        reference=color.channel_dropout,
        formats=SIGNED_TOO,
        storage=Storage(keeps_range=True),
        params={"dropout": each_channel((1, 1, 0), (0, 1, 1), (1, 0, 0))},
        fuzz={"dropout": per_channel(one_of(0, 1))},
        tolerance=MOVED,
    ),
)
