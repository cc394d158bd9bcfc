"""Cases that pick, reorder or mix whole channels."""

import itertools

from augsuite.cases import Case, Formats, Subvariant
from augsuite.cases.fuzz_ranges import one_of, per_channel, shared, whole
from augsuite.cases.image.common import FLOAT32, MOVED, RGB_LAYOUTS, each_channel
from augsuite.references.image import channels

# A sweep gives each sample an order of its own, in which a channel may come twice.
_ORDERS = tuple(
    Subvariant(f"permOrder{number}", {"permutation": order}, fuzz={"permutation": per_channel(whole(0, 2))})
    for number, order in enumerate(itertools.permutations(range(3)))
)

CASES = (
    Case(70, "copy", group="data_exchange_operations", reference=channels.copy, tolerance=MOVED),
    Case(
        85,
        "channel_permute",
        group="data_exchange_operations",
        reference=channels.channel_permute,
        subvariants=_ORDERS,
        formats=Formats(RGB_LAYOUTS),
        tolerance=MOVED,
    ),
    Case(
        86,
        "color_to_greyscale",
        group="data_exchange_operations",
        reference=channels.color_to_greyscale,
        params={"src_subpixel_layout": "RGB"},
        fuzz={"src_subpixel_layout": shared(one_of("RGB", "BGR"))},
        formats=Formats((("PKD3", "PLN1"), ("PLN3", "PLN1"))),
        tolerance=FLOAT32,
    ),
    Case(
        96,
        "channel_dropout",
        group="effects_augmentations",
        reference=channels.channel_dropout,
        params={"dropout": each_channel((1, 1, 0), (0, 1, 1), (1, 0, 0))},
        fuzz={"dropout": per_channel(one_of(0, 1))},
        tolerance=MOVED,
    ),
)
