"""Filter cases."""

from augsuite.cases import Case
from augsuite.cases.image.common import FLOAT32, KERNEL_SIZES
from augsuite.references.image import filters

CASES = (
    Case(
        49,
        "box_filter",
        group="filter_augmentations",
        reference=filters.box_filter,
        params={"border": "replicate"},
        rpp_params={"border": "constant"},
        subvariants=KERNEL_SIZES,
        tolerance=FLOAT32,
    ),
)
