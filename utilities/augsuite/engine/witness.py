"""Whose code a worker is in, kept where the main process can still read it when the worker is dead or stuck."""

from __future__ import annotations

import collections
import contextlib
import multiprocessing
import time
from collections.abc import Iterator
from typing import Any


class Witness:
    """Baselines go by their place in `Facts.peers`. Whatever happens outside them counts against the candidate."""

    def __init__(self, shared: bool = False) -> None:
        # The baseline's place plus one, or 0; and when it would have started, had it had all its time in one go.
        self._record: Any = multiprocessing.RawArray("d", 2) if shared else [0.0, 0.0]
        self._spent_s: dict[int, float] = collections.defaultdict(float)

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
        """The one that is running, provided that it has had this much of the job's time."""
        number, since = self._record
        return int(number) - 1 if number and time.monotonic() - since >= least_s else None
