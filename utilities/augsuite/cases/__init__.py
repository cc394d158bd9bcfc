"""The case tables. They are data: QA, sweeps, timing, goldens and `--list` all read them.

`row` explains every field of a `Case`, and `draws` has the ranges for `Case.fuzz`. Values are *plain* (for pictures:
levels, as (height, width, channels)) unless they are called *stored*, which is the numbers of a variant's depth.
"""

from augsuite.cases.parameters import Draw, Need, Params, PerSample, Sample, Shape, Units, Unsuitable, each
from augsuite.cases.row import Case, Operands, RppGolden, Subvariant
from augsuite.cases.tolerance import Tolerance

__all__ = [
    "Case",
    "Draw",
    "Need",
    "Operands",
    "Params",
    "PerSample",
    "RppGolden",
    "Sample",
    "Shape",
    "Subvariant",
    "Tolerance",
    "Units",
    "Unsuitable",
    "each",
]
