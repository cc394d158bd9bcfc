"""Cases of arithmetic and logic, value by value."""

from augsuite.cases import Case, Formats, RppGolden, Sources, each
from augsuite.cases.fuzz_ranges import between
from augsuite.cases.image.common import FLOAT32, FROM_U8, MOVED
from augsuite.references.image import arithmetic

_BYTES = Formats(depths=FROM_U8)
_BITWISE = (
    (65, "bitwise_and", arithmetic.bitwise_and, 2),
    (66, "bitwise_not", arithmetic.bitwise_not, 1),
    (67, "bitwise_xor", arithmetic.bitwise_xor, 2),
    (68, "bitwise_or", arithmetic.bitwise_or, 2),
)

CASES = (
    Case(
        2,
        "blend",
        group="color_augmentations",
        reference=arithmetic.blend,
        sources=Sources(2),
        params={"alpha": each(0.4, 0.83, 0.17)},
        fuzz={"alpha": between(0, 1)},
        rpp=RppGolden({"alpha": 0.4}),
        tolerance=FLOAT32,
    ),
    Case(61, "magnitude", "arithmetic_operations", FLOAT32, arithmetic.magnitude, sources=Sources(2)),
    Case(
        63,
        "phase",
        group="geometric_augmentations",
        reference=arithmetic.phase,
        sources=Sources(2),
        rpp=RppGolden(fault="in U8, RPP cuts off instead of rounding"),
        tolerance=FLOAT32,
    ),
    *(
        Case(number, name, "logical_operations", MOVED, reference, sources=Sources(inputs), formats=_BYTES)
        for number, name, reference, inputs in _BITWISE
    ),
)
