"""The case tables. They are data: QA, sweeps, timing, goldens and `--list` all read them.

`case` explains every field of a `Case`, and `parameters` has the ranges for `Case.fuzz`. Values are *plain* (for
pictures: levels, as (height, width, channels)) unless they are called *stored*: the numbers of a variant's depth.
"""

from augsuite.cases.case import (
    Case,
    Edges,
    Floats,
    Formats,
    Operands,
    Pairs,
    RppGolden,
    Sources,
    Storage,
    Subvariant,
    Tolerance,
)
from augsuite.cases.parameters import Draw, Params, PerSample, Roi, SampleInfo, Shape, Units, Unsuitable, each

__all__ = [
    "Case",
    "Draw",
    "Edges",
    "Floats",
    "Formats",
    "Operands",
    "Pairs",
    "Params",
    "PerSample",
    "Roi",
    "RppGolden",
    "SampleInfo",
    "Shape",
    "Sources",
    "Storage",
    "Subvariant",
    "Tolerance",
    "Units",
    "Unsuitable",
    "each",
]
