"""Where the code under test runs: its memory, its clock, and the plain copy that bounds its speed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from augsuite.references import Array
from augsuite.timing.rounds import Call, Clock

ALIGNMENT = 256


class Backend(Clock, Protocol):
    peers: Sequence[str]  # the default baselines, in order of preference

    def describe(self) -> dict[str, Any]:
        """Facts about the device, for the reports."""

    def allocate(self, size: int) -> Any:
        """An array of bytes, aligned to `ALIGNMENT`."""

    def upload(self, buffer: Any, contents: Array) -> None: ...

    def download(self, buffer: Any) -> Array:
        """The buffer's bytes as they are now. On the host this is no copy."""

    def wait(self) -> None:
        """Return when all queued work is done. Raises if any of it failed."""

    def copies(self, size: int) -> Sequence[Call]:
        """Ways to copy this many bytes."""


def load(name: str, threads: int) -> Backend:
    from augsuite.backends.gpu import Gpu
    from augsuite.backends.host import Host

    return Host(threads) if name == "host" else Gpu()
