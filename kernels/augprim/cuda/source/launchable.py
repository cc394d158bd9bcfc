"""What every kernel hands to a launch: its tables, its grids and its arguments. Nothing here needs a device."""

from __future__ import annotations

import abc
from typing import Any, NamedTuple

ENTRY = "run"  # the name of a kernel's main entry point
WARP = 32


def groups_of(size: Any, count: Any) -> Any:
    """Count the groups of `size` that hold `count` items."""
    return -(-count // size)


def rounded_up(count: Any, multiple: Any) -> Any:
    return groups_of(multiple, count) * multiple


def fields(dtype: str, names: str) -> list[tuple[str, str]]:
    """List struct fields of one type, for `np.dtype`."""
    return [(name, dtype) for name in names.split()]


class Grid(NamedTuple):
    blocks: int
    threads: int
    shared_bytes: int


class Launchable(abc.ABC):
    """The launches of one plan. Their tables lie in one device buffer, which is uploaded once."""

    content: bytes  # the start of that buffer
    passes: dict[str, Grid]  # the entry points that a call launches, in order, all with the same arguments
    scratch_bytes = 0  # of undefined content, for one call alone; if there are any, their address follows the bases

    @property
    def size(self) -> int:
        """The bytes of the buffer."""
        return len(self.content)

    def spills(self, count: int) -> bool:
        """Whether the parameters of `count` samples do not fit the arguments, and must be put in device memory."""
        return False

    @abc.abstractmethod
    def arguments(self, address: int, bases: tuple[int, ...], packed_params: bytes, count: int, spilled: int) -> bytes:
        """Pack the `Arguments` struct. The buffer is at `address`, and spilled parameters at `spilled`, else 0."""
