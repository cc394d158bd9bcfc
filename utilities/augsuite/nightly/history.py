"""The history folder. Each night is one file that appears whole and is never changed; all else is made from those."""

from __future__ import annotations

import contextlib
import datetime
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

from augsuite import saving
from augsuite.errors import UsageError
from augsuite.nightly import records
from augsuite.nightly.records import Night
from augsuite.results import FILE_NAME


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged: dict[Path, str] = {}  # the nights that were passed over, and why
        self._nights = folder / "nights"

    def paths(self) -> list[Path]:
        """Newest first. A night that was killed, or is still running, has no file."""
        return sorted(self._nights.glob(f"*/{FILE_NAME}"), reverse=True)

    def nights(self) -> Iterator[Night]:
        """Newest first, and one at a time, since a year of them is too much to hold."""
        for path in self.paths():
            try:
                yield records.read(path)
            except UsageError as error:
                self.damaged[path] = str(error)

    @contextlib.contextmanager
    def turn(self, work: str) -> Iterator[None]:
        """Wait until no other process does this work here. The system frees the lock of one that is killed."""
        with saving.writing(f"into {self.folder}"):
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / f".{work}.lock").touch()
        lock = filelock.FileLock(self.folder / f".{work}.lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            print(f"waiting for another {work} in {self.folder}", file=sys.stderr, flush=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def new_folder(self, started: datetime.datetime) -> Iterator[Path]:
        """Named in UTC, so that names sort by time. It is taken away again if nothing is put in it."""
        folder = self._nights / f"{started.astimezone(datetime.UTC):%Y-%m-%d_%H-%M-%S.%f}Z"
        with saving.writing(f"into {self._nights}"):
            folder.mkdir(parents=True)
        try:
            saving.require_writable(folder)
            yield folder
        finally:
            with contextlib.suppress(OSError):
                folder.rmdir()
