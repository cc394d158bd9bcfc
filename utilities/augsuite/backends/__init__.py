"""Where the code under test runs: its memory, its clock, and the plain copy that bounds its speed."""

from __future__ import annotations

from augsuite.backends.contract import ALIGNMENT, Backend
from augsuite.backends.gpu import Gpu
from augsuite.backends.host import Host
from augsuite.timing.turns import Turns

__all__ = ["ALIGNMENT", "Backend", "load"]


def load(name: str, threads: int, turns: Turns | None = None) -> Backend:
    return Host(threads) if name == "host" else Gpu(turns)
