"""What every kernel hands to a launch: its tables, its grids and its arguments. Nothing here needs a device."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

ENTRY = "run"  # the name of a kernel's main entry point
TAPS_ENTRY = "fill_tables"
WARP = 32


def groups_of(size: Any, count: Any) -> Any:
    """Count the groups of `size` that hold `count` items."""
    return -(-count // size)


def rounded_up(count: Any, multiple: Any) -> Any:
    return groups_of(multiple, count) * multiple


def fields(dtype: str, names: str) -> list[tuple[str, str]]:
    """List struct fields of one type, for `np.dtype`."""
    return [(name, dtype) for name in names.split()]


Sizes: TypeAlias = tuple[int, int, int]  # those of a `Grid`


class Grid(NamedTuple):
    blocks: int
    threads: int
    shared_bytes: int


@dataclasses.dataclass(slots=True)
class Launchable:
    """The launches of one plan. Their tables lie in one device buffer, which is filled once for each stream."""

    content: bytes  # the start of that buffer, to upload
    passes: Mapping[str, Sizes]  # the entry points that a call launches, in order, all with the same arguments
    # Packs the `Arguments` struct from the buffer's address, the bases, the packed parameters, their count of samples,
    # and the address of their copy in device memory, which is 0 unless that count is above `inline_samples`.
    arguments: Callable[[int, tuple[int, ...], bytes, int, int], bytes]
    inline_samples: int = sys.maxsize
    scratch_bytes: int = (
        0  # of undefined content, for one call alone; if there are any, their address follows the bases
    )
    # For a resize: one launch of TAPS_ENTRY, whose arguments are the buffer's address and these, fills `taps_bytes`.
    taps: tuple[Sizes, bytes] | None = None
    taps_bytes: int = 0
