"""Worker processes. A crash or a hang in one costs the job that it was on, and nothing else."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import enum
import functools
import gc
import itertools
import math
import multiprocessing
import multiprocessing.connection
import os
import pkgutil
import signal
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Protocol, Self

from augsuite.engine.outcomes import NO_ANSWER, Outcome, WorkerInfo
from augsuite.engine.workers import process_group
from augsuite.engine.workers.crash_attribution import CrashRecord
from augsuite.errors import UsageError, out_of_memory
from augsuite.plan.jobs import Job, Settings
from augsuite.results import Status
from augsuite.timing.turns import Turns

_START_LIMIT_S = 120.0  # importing torch can take long, and is no job's fault
_HAND_OVER_LIMIT_S = 600.0
_WORKER_BYTES = 8 << 30  # of a GPU's memory, for each worker that takes turns on it


class Pool(Protocol):
    """Runs jobs: in local workers, in this process, or on a cluster."""

    @property
    def info(self) -> WorkerInfo: ...

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def run(self, groups: Iterable[Sequence[Job]]) -> Iterator[tuple[Job, Outcome]]: ...


class _JobRunner(Protocol):
    info: WorkerInfo

    def run(self, job: Job) -> Outcome: ...


class _Turn(enum.Enum):
    AWAITED = enum.auto()
    GIVEN = enum.auto()


class Workers:
    def __init__(self, settings: Settings, count: int, timeout: float, folder: Path = Path()) -> None:
        """`folder` is where relative paths start. Several workers of a timed run take turns to time."""
        self._locks = tempfile.TemporaryDirectory(prefix="augsuite-") if settings.mode.timed and count > 1 else None
        self._on_one_gpu = self._locks is not None and settings.backend == "gpu"
        locks = Path(self._locks.name) if self._locks else None
        self._workers = [_Worker(settings, timeout, folder, locks) for _ in range(count)]
        self.info: WorkerInfo

    def __enter__(self) -> Self:
        try:
            for worker in self._workers:
                worker.start()
            for worker in self._workers:
                self.info = worker.await_ready()
            while self._on_one_gpu and len(self._workers) > max(self.info.memory_bytes // _WORKER_BYTES, 1):
                self._workers.pop().stop()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.dismiss()  # all at once, since each can take a second to end
        for worker in self._workers:
            worker.stop()
        if self._locks:
            self._locks.cleanup()

    def run(self, groups: Iterable[Sequence[Job]]) -> Iterator[tuple[Job, Outcome]]:
        """Yield each job with its outcome as it ends. A group stays with one worker, whose caches then serve it."""
        waiting = iter(groups)
        while True:
            for worker in self._workers:
                if not worker.jobs:
                    worker.give(next(waiting, ()))
            busy = [worker for worker in self._workers if worker.jobs]
            if not busy:
                return
            patience = min(worker.deadline for worker in busy) - time.monotonic()
            ready = multiprocessing.connection.wait([worker.pipe for worker in busy], min(max(patience, 0), 60))
            for worker in busy:
                if (worker.pipe in ready or time.monotonic() >= worker.deadline) and (done := worker.take()):
                    yield done


class InProcess:
    """Runs the jobs here, where a debugger or a sanitizer sees them. A crash or a hang then ends the run."""

    def __init__(self, settings: Settings) -> None:
        self._job_runner = _job_runner(settings, Turns(), CrashRecord())
        self.info = self._job_runner.info

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def run(self, groups: Iterable[Sequence[Job]]) -> Iterator[tuple[Job, Outcome]]:
        for job in itertools.chain.from_iterable(groups):
            outcome = _outcome(self._job_runner.run, job)
            if outcome.baseline:  # there is no fresh process in which to try without it
                reason = f"the baseline {outcome.baseline} broke the process: {outcome.reason}"
                outcome = dataclasses.replace(outcome, status=Status.CRASHED, reason=reason)
            yield job, outcome


class _Worker:
    def __init__(self, settings: Settings, timeout: float, folder: Path, locks: Path | None) -> None:
        self._settings = settings
        self._locks = locks
        self._time_left = 0.0
        self._peers: Sequence[str] = ()
        self._folder = folder
        self._timeout = timeout
        self._process: multiprocessing.process.BaseProcess | None = None
        self._crash_record: CrashRecord
        self.pipe: Connection
        self.jobs: collections.deque[Job] = collections.deque()
        self.deadline = 0.0

    @property
    def _limit_s(self) -> float:
        """For the oldest job. One that hands a failure over keeps the kernel's time itself."""
        return _HAND_OVER_LIMIT_S if self.jobs and self.jobs[0].failure else self._timeout

    def start(self) -> None:
        # Spawned, never forked: neither CUDA nor a library's thread pool survives a fork.
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self._crash_record = CrashRecord(shared=True)
        arguments = theirs, self._settings, self._folder, self._locks, self._crash_record
        process = context.Process(target=_serve, args=arguments)
        process.start()
        self._process = process
        theirs.close()

    def await_ready(self) -> WorkerInfo:
        message = self._receive(max(self._timeout, _START_LIMIT_S))
        if not isinstance(message, WorkerInfo):
            assert isinstance(message, Outcome)
            raise UsageError(f"{self._settings.implementation} could not be loaded: {message.reason}")
        self._peers = message.peers
        return message

    def dismiss(self) -> None:
        if self._process is not None:
            self.pipe.close()

    def stop(self) -> None:
        self.dismiss()
        if self._process is not None:
            if not self.jobs:
                self._process.join(2)  # an idle worker ends by itself, and so flushes what the code under test printed
            process_group.kill(self._process)
            self._process = None

    def give(self, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        if self._process is None:
            self.start()
            self.await_ready()
        self.jobs = collections.deque(jobs)
        self.deadline = time.monotonic() + self._limit_s
        with contextlib.suppress(ConnectionError):  # if it has died meanwhile, `take` finds that out
            self.pipe.send(list(jobs))

    def take(self) -> tuple[Job, Outcome] | None:
        """Return the oldest job's outcome, which has arrived or run out of time; or None after another message."""
        outcome = self._receive(0)
        if outcome is _Turn.AWAITED:  # another worker's hang is not this one's
            self._time_left, self.deadline = self.deadline - time.monotonic(), math.inf
            return None
        if outcome is _Turn.GIVEN:
            self.deadline = time.monotonic() + self._time_left
            return None
        assert isinstance(outcome, Outcome)
        if outcome.tainted:
            self.stop()
        job = self.jobs.popleft()
        self.deadline = time.monotonic() + self._limit_s
        if outcome.baseline:
            broken = (*job.broken_baselines, (outcome.baseline, outcome.reason))
            self.give([dataclasses.replace(job, broken_baselines=broken), *self.jobs])
            return None
        if outcome.tainted and outcome.calls and outcome.calls[-1].variant == job.after:  # no fault of this variant
            self.give([dataclasses.replace(job, after=None), *self.jobs])
            return None
        if outcome.tainted:
            # Its row is settled, and each further job might cost a worker or a timeout.
            self.jobs = collections.deque(other for other in self.jobs if other.variant != job.variant)
            self.give(self.jobs)
        return job, outcome

    def _receive(self, patience: float) -> WorkerInfo | Outcome | _Turn:
        try:
            if not self.pipe.poll(patience):
                # The time may run out in a baseline that is quick enough, after a slow candidate has used it up.
                return self._lost(f"{NO_ANSWER} {patience or self._limit_s:g} s", self._timeout / 2)
            message: WorkerInfo | Outcome | _Turn | UsageError = self.pipe.recv()
        except (EOFError, ConnectionError):
            return self._lost(self._cause_of_death())
        if isinstance(message, UsageError):
            raise message
        return message

    def _lost(self, how: str, least_s: float = 0.0) -> Outcome:
        """Blame a baseline only if that was running, and has had `least_s` of the job's time."""
        if (place := self._crash_record.baseline(least_s)) is None:
            return Outcome(Status.CRASHED, how, tainted=True, calls=self._crash_record.calls())
        return Outcome(Status.CRASHED, f"with it, {how}", tainted=True, baseline=self._peers[place])

    def _cause_of_death(self) -> str:
        """Say how the worker died. Raises UsageError if it was killed in the suite's own code."""
        assert self._process is not None
        self._process.join(5)
        code = self._process.exitcode
        if code == -signal.SIGKILL and self.jobs and not self._crash_record.is_in_kernel:
            raise out_of_memory("a worker got SIGKILL outside the kernel, most likely from the out-of-memory killer")
        return f"the worker {process_group.how_it_ended(code)}"


def _job_runner(settings: Settings, turns: Turns, crash_record: CrashRecord) -> _JobRunner:
    job_runner: _JobRunner = pkgutil.resolve_name(settings.bench)(settings, turns, crash_record)
    return job_runner


def _serve(pipe: Connection, settings: Settings, folder: Path, locks: Path | None, crash_record: CrashRecord) -> None:
    process_group.end_with_parent()
    crash_record.watch_this_process()
    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the main process's business
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            job_runner = _job_runner(settings, Turns(locks, functools.partial(_waiting, pipe)), crash_record)
            pipe.send(job_runner.info)
            gc.freeze()  # modules and case tables stay for good, so no collection need walk through them
            while True:
                for job in pipe.recv():
                    pipe.send(_outcome(job_runner.run, job))
        except UsageError as error:
            pipe.send(error)
        except MemoryError as error:
            pipe.send(out_of_memory(error))


@contextlib.contextmanager
def _waiting(pipe: Connection) -> Iterator[None]:
    pipe.send(_Turn.AWAITED)
    yield
    pipe.send(_Turn.GIVEN)


def _outcome(run: Callable[[Job], Outcome], job: Job) -> Outcome:
    try:
        return run(job)
    except UsageError:
        raise
    except MemoryError as error:  # a kernel's own has become its outcome by now
        raise out_of_memory(error) from None
    except OSError as error:
        raise UsageError(str(error)) from None
    except Exception as error:
        traceback.print_exc()
        return Outcome(Status.CRASHED, f"the suite itself raised {type(error).__name__}: {error}", tainted=True)
