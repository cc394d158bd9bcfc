"""A table's columns, described once for both the workbook and the page."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar

T = TypeVar("T")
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
    # The rest is for the page alone.
    bar: Literal["ratio", "share"] | None = None  # to either side of 1 on a log scale, or from 0 to 1
    menu: bool = False  # offer its values as a filter
    wraps: bool = False  # between words, where room is short
    prose: bool = False  # whole sentences
    minor: bool = False  # left out of a narrow window
