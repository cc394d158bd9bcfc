"""`Column` describes a column once for both a workbook and a page. Each report lists its own columns."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from augsuite.results import Row

T = TypeVar("T")
_Whole = TypeVar("_Whole")
Tone: TypeAlias = Literal["good", "bad", "unsure"]


class Number(enum.Enum):
    """How a number is shown: by `str.format`, and by a spreadsheet."""

    WHOLE = "{:.0f}", "0"
    TENTHS = "{:.1f}", "0.0"
    MS = "{:.3f}", "0.000"
    RATIO = "{:.2f}\N{MULTIPLICATION SIGN}", '0.00"x"'
    SHARE = "{:.0%}", "0%"
    CHANGE = "{:+.0%}", "+0%;-0%;0%"
    ERROR = "{:.3g}", "[=0]0;[<0.5]0.0E+00;0"

    def __init__(self, template: str, in_sheet: str) -> None:
        self.format = template.format
        self.in_sheet = in_sheet


@dataclass(frozen=True)
class Column(Generic[T]):
    heading: str
    value: Callable[[T], str | float | None]
    number: Number | None = None  # None for text
    tone: Callable[[T], Tone | None] = lambda _: None
    link: Callable[[T], str | None] = lambda _: None  # "#Sheet!A1" is a place in the same workbook
    # The rest is for the page alone.
    bar: Literal["ratio", "share"] | None = None  # to either side of 1 on a log scale, or from 0 to 1
    menu: bool = False  # offer its values as a filter
    wraps: bool = False  # between words, where room is short
    prose: bool = False  # whole sentences
    minor: bool = False  # left out of a narrow window

    def of(self, part: Callable[[_Whole], T]) -> Column[_Whole]:
        """Make the same column for larger items, from which `part` takes what this one shows."""
        column: Column[Any] = self
        return replace(
            column,
            value=lambda item: self.value(part(item)),
            tone=lambda item: self.tone(part(item)),
            link=lambda item: self.link(part(item)),
        )


MEDIAN = Column[Row]("Median ms", lambda row: row.timing and row.timing.median_ms, Number.MS)
FRAMES = Column[Row]("Frames/s", lambda row: row.timing and row.timing.frames_per_s, Number.WHOLE)
SPEEDUP = Column[Row]("Speed-up", lambda row: row.rival and row.rival.speedup, Number.RATIO, bar="ratio")
