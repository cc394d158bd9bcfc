"""Records whose code a worker is in, where the main process can still read it when the worker is dead or stuck."""

from __future__ import annotations

import collections
import contextlib
import multiprocessing
import time
from collections.abc import Iterator
from typing import Any, ClassVar


class CrashRecord:
    """Baselines go by their place in `WorkerInfo.peers`. Whatever happens outside them counts against the candidate."""

    _watching: ClassVar[CrashRecord | None] = None

    def __init__(self, shared: bool = False) -> None:
        # The baseline's place plus one, or 0; and when it would have started, had it had all its time in one go.
        # Last, how many `in_kernel` blocks are open.
        self._record: Any = multiprocessing.RawArray("d", 3) if shared else [0.0] * 3
        self._spent_s: dict[int, float] = collections.defaultdict(float)

    def watch_this_process(self) -> None:
        """Make this the record that `in_kernel` writes to."""
        CrashRecord._watching = self

    @classmethod
    @contextlib.contextmanager
    def in_kernel(cls) -> Iterator[None]:
        """Mark a block that runs the candidate or a baseline."""
        record = cls._watching._record if cls._watching else [0.0] * 3
        record[2] += 1
        try:
            yield
        finally:
            record[2] -= 1

    @property
    def is_in_kernel(self) -> bool:
        return bool(self._record[2])

    def start_job(self) -> None:
        self._spent_s.clear()

    @contextlib.contextmanager
    def in_baseline(self, place: int) -> Iterator[None]:
        self._record[1] = since = time.monotonic() - self._spent_s[place]
        self._record[0] = place + 1
        try:
            yield
        finally:
            self._record[0] = 0
            self._spent_s[place] = time.monotonic() - since

    def baseline(self, least_s: float = 0.0) -> int | None:
        """Return the baseline that is running, provided that it has had this much of the job's time."""
        number, since, _ = self._record
        return int(number) - 1 if number and time.monotonic() - since >= least_s else None
