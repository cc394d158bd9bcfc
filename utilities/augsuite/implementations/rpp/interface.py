"""Which form each function has in one build of RPP, told from the file's name, its symbols and its headers.

Up to 2.2 a host function is `rppt_X_host`. In 3 it is `rppt_X`, with the back end after the handle.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from augsuite.errors import UsageError
from augsuite.implementations.contract import UnsupportedFormat
from augsuite.implementations.rpp import headers

_NEWEST = (3, 3)  # whose interface is known
_FIRST_AFTER_2_0 = ("rppt_hue_host", "rppt_median_filter_host", "rppt_brightness")
# These gained their border one by one between 2.0 and 3, and kept their names.
_FILTERS = ("box_filter", "emboss", "gaussian_filter", "median_filter")


@dataclass(frozen=True)
class Function:
    symbol: str
    takes_border: bool
    declared: Sequence[str] = ()  # the types of its parameters, if the build has headers

    @property
    def takes_backend(self) -> bool:
        return not self.symbol.endswith("_host")

    def check(self, arguments: Sequence[object]) -> None:
        if self.declared and (problem := headers.disagreement(self.declared, arguments)):
            raise UnsupportedFormat(f"this RPP's headers declare another {self.symbol} than we know: {problem}")


class Interface:
    """Raises UsageError for a version whose structures we do not know."""

    def __init__(self, file: Path, has: Callable[[str], bool]) -> None:
        self._has = has
        self.version = _version(file, has)
        # A build from between two releases has the number of the first.
        self.is_2_0 = self.version == (2, 0) and not any(map(has, _FIRST_AFTER_2_0))
        self._headers = file.parent.parent / "include" / "rpp"
        self._declared = headers.declarations(self._headers)

    def function(self, name: str, *, known_with_host: bool) -> Function:
        """Raises UnsupportedFormat if the build lacks it, or its arguments cannot be known."""
        old, new = f"rppt_{name}_host", f"rppt_{name}"
        symbol = next(filter(self._has, (old, new)), None)  # where 3 has both, the plain name is for the GPU alone
        if symbol is None:
            raise UnsupportedFormat(f"this build of RPP has no {old if self.version < (3, 0) else new}")
        if declared := self._declared.get(symbol):
            return Function(symbol, "RpptImageBorderType" in declared, declared)
        is_known = symbol == new or (known_with_host and (self.is_2_0 or name not in _FILTERS))
        if not is_known or self.version > _NEWEST:
            raise UnsupportedFormat(
                "the arguments of {} in RPP {}.{} cannot be known without its headers, in {}".format(
                    symbol, *self.version, self._headers
                )
            )
        return Function(symbol, symbol == new and name in _FILTERS)


def _version(file: Path, has: Callable[[str], bool]) -> tuple[int, int]:
    """RPP has no call that gives its version, but its build puts it in the file's name."""
    found = re.search(r"\.so\.(\d+)(?:\.(\d+))?", file.name)
    if found and int(found[1]) not in (2, 3):
        raise UsageError(
            f"{file} is RPP {found[0].removeprefix('.so.')}, but only the interfaces of 2 and 3 are known: "
            "arguments and structures change between its versions"
        )
    if found and found[2]:
        return int(found[1]), int(found[2])
    if has("rppt_brightness"):
        return 3, 0
    raise UsageError(f"{file} does not say its version: keep the name that RPP's build gave it, as in librpp.so.2.0.0")
