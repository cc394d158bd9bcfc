"""Workers that prepare side by side, and take turns to time.

The locks are the system's, on two files, so a worker that dies or is killed gives up its turn.
"""

from __future__ import annotations

import contextlib
import fcntl
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TypeAlias

Waiting: TypeAlias = Callable[[], contextlib.AbstractContextManager[None]]


class Turns:
    """One worker's side. Without a `folder` it has no company, and never waits. `waiting` surrounds every wait."""

    def __init__(self, folder: Path | None = None, waiting: Waiting = contextlib.nullcontext) -> None:
        self.in_company = folder is not None
        self._waiting = waiting
        self._is_alone = self._is_sharing = False
        if folder is not None:
            self._floor, self._queue = ((folder / name).open("a") for name in ("floor", "queue"))

    @contextlib.contextmanager
    def shared(self) -> Iterator[None]:
        """For work that would disturb a worker that is alone, but not others of its kind."""
        self._share()
        try:
            yield
        finally:
            self._is_sharing = False
            self._lock(fcntl.LOCK_UN)

    @contextlib.contextmanager
    def alone(self) -> Iterator[bool]:
        """Nobody else is in either kind of block meanwhile. Says whether a turn starts here, since they may nest."""
        if self._is_alone or not self.in_company:
            yield False
            return
        self._lock(fcntl.LOCK_UN)
        self._take(self._queue, fcntl.LOCK_SH)
        self._lock(fcntl.LOCK_EX)
        self._is_alone = True
        try:
            yield True
        finally:
            self._is_alone = False
            self._lock(fcntl.LOCK_UN)
            self._take(self._queue, fcntl.LOCK_UN)
            if self._is_sharing:
                self._share()

    def _share(self) -> None:
        self._is_sharing = True
        if self.in_company:  # those who queue to be alone go first, so that all the rest can then work at once
            self._take(self._queue, fcntl.LOCK_EX)
            self._lock(fcntl.LOCK_SH)
            self._take(self._queue, fcntl.LOCK_UN)

    def _lock(self, kind: int) -> None:
        if self.in_company:
            self._take(self._floor, kind)

    def _take(self, file: IO[str], kind: int) -> None:
        try:
            fcntl.flock(file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            with self._waiting():
                fcntl.flock(file, kind)
