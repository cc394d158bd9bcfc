"""What the engine may ask of a back end."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

from augsuite.references import Array
from augsuite.timing.rounds import Call, Clock

ALIGNMENT = 256
Pairs: TypeAlias = Sequence[tuple[Any, Any]]  # of arrays of bytes, equal in size, where the back end keeps them


class Backend(Clock, Protocol):
    peers: Sequence[str]  # a night's baselines, of which the first that does the work is timed
    launches: bool  # whether work is queued on a device, and not done in the call
    is_shared: bool  # whether other workers take turns on that device

    def describe(self) -> dict[str, Any]:
        """Return facts about the device, for the reports."""

    def memory_bytes(self) -> int:
        """Return the size of the memory that `allocate` draws on."""

    def turn(self) -> AbstractContextManager[object]:
        """All work on a device goes in such a block, which keeps the other workers off it. They may nest."""

    def allocate(self, size: int) -> Any:
        """Return an array of bytes, aligned to `ALIGNMENT`."""

    def allocate_fenced(self, count: int, size: int) -> tuple[Any, list[range]]:
        """Return an array of bytes, and `count` or more parts of at least `size` in it. All else in it faults."""

    def hold(self, contents: Array) -> Any:
        """Keep bytes that will not change where `restore` and `same` are quick. They number a multiple of 8."""

    def restore(self, pairs: Pairs) -> None:
        """Copy the second of each pair to the first."""

    def same(self, pairs: Pairs) -> list[bool]: ...

    def download(self, buffer: Any, landing: Array | None) -> Array:
        """Fetch the buffer's bytes, in `landing` if one is given. On the host this is no copy."""

    def wait(self) -> None:
        """Return when all queued work is done. Raises if any of it failed."""

    def annotated(self, name: str, call: Call) -> Call:
        """Return the call, under this name on the timeline of the device's profiler."""

    def copies(self, size: int) -> Sequence[Call]:
        """Return ways to copy this many bytes."""

    def yardsticks(self) -> dict[str, Call]:
        """Return fixed work that owes nothing to the code under test. Histories rest on it: new work, new name."""
