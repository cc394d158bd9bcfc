"""Records whose code a worker is in, and on which call, where the main process can read it after the worker's death."""

from __future__ import annotations

import collections
import contextlib
import multiprocessing
import pickle
import struct
import time
import zlib
from collections.abc import Iterator
from typing import Any, ClassVar

from augsuite.plan.jobs import Job

_CALLS_KEPT = 12  # for a kernel that fails only after other calls
_SLOT_BYTES = 1 << 17  # the paths of a batch of a thousand files fit
_HEAD = struct.Struct("II")  # a slot's length and checksum: the kernel may have written anywhere


class CrashRecord:
    """Baselines go by their place in `WorkerInfo.peers`. Whatever happens outside them counts against the candidate."""

    _watching: ClassVar[CrashRecord | None] = None

    def __init__(self, shared: bool = False) -> None:
        # The baseline's place plus one, or 0; and when it would have started, had it had all its time in one go.
        # Last, how many `in_kernel` blocks are open.
        self._record: Any = multiprocessing.RawArray("d", 3) if shared else [0.0] * 3
        # The latest calls, in a ring. Then how many there have been, and whether the last is still going on.
        size = _CALLS_KEPT * _SLOT_BYTES
        self._ring: Any = multiprocessing.RawArray("B", size) if shared else bytearray(size)
        self._progress: Any = multiprocessing.RawArray("q", 2) if shared else [0, 0]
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

    def start_call(self, job: Job) -> None:
        """Note a call of the candidate. The job's `call` and `only` say which of its calls it is."""
        note, slot = pickle.dumps(job), self._slot(self._progress[0])
        note = note if _HEAD.size + len(note) <= len(slot) else b""
        slot[: _HEAD.size + len(note)] = _HEAD.pack(len(note), zlib.crc32(note)) + note
        self._progress[:] = self._progress[0] + 1, 1

    def end_call(self) -> None:
        self._progress[1] = 0

    def calls(self) -> tuple[Job, ...]:
        """Return the call that is going on, after the few before it; or nothing."""
        count, is_going_on = self._progress
        found: list[Job] = []
        for number in range(count - 1, max(count - _CALLS_KEPT, 0) - 1, -1) if is_going_on else ():
            slot = self._slot(number)
            length, checksum = _HEAD.unpack_from(slot)
            if not length or zlib.crc32(note := slot[_HEAD.size : _HEAD.size + length]) != checksum:
                break
            found.insert(0, pickle.loads(note))
        return tuple(found)

    def _slot(self, number: int) -> memoryview:
        return memoryview(self._ring).cast("B")[number % _CALLS_KEPT * _SLOT_BYTES :][:_SLOT_BYTES]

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
