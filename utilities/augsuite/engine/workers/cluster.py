"""Runs jobs on Dask workers. A worker that is lost costs a retry of the group that it was on.

Each task is pinned to a worker that has been greeted. Left to itself, the scheduler would also use workers whose
versions nobody has checked, time two jobs on one machine, and keep a task waiting for a worker that never comes.
"""

from __future__ import annotations

import asyncio
import collections
import contextlib
import functools
import logging
import queue
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from augsuite.engine.outcomes import Outcome, WorkerInfo
from augsuite.errors import UsageError
from augsuite.plan.jobs import Job, Settings
from augsuite.results import Status

try:
    import distributed
    from distributed.versions import VersionMismatchWarning

    from augsuite.engine.workers import cluster_worker
except ImportError:
    raise UsageError("--cluster needs Dask: pip install distributed") from None

_GPU = "GPU"  # the name of the resource, as Dask's own manual has it
_CONNECT_LIMIT_S = 10.0  # for the scheduler, and for its first worker
_RETURN_LIMIT_S = 60.0  # for a worker to come back when all are lost
_UPDATE_S = 0.5
_MOST_LOSSES = 3  # a group that was on this many workers when they died is taken to be the cause


@dataclass
class _Task:
    """A group of jobs; without any, a greeting."""

    jobs: Sequence[Job] = ()
    losses: int = 0


class Cluster:
    def __init__(self, settings: Settings, address: str, timeout: float) -> None:
        self._address = address
        self._run_info = cluster_worker.RunInfo(
            uuid.uuid4().hex, settings, timeout, Path.cwd(), cluster_worker.versions()
        )
        self._resources = {_GPU: 1} if settings.backend == "gpu" else {}
        self._client: Any
        self._members: dict[str, str] = {}  # the host of each worker in use, by its address
        self._greeted: dict[str, WorkerInfo] = {}  # those that have left too
        self._busy: dict[str, tuple[Any, _Task]] = {}  # with its future
        self._retries: collections.deque[_Task] = collections.deque()
        self._finished: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._next_update = 0.0

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(_quiet_dask())
            self._client = stack.enter_context(_connect(self._address))
            stack.callback(self._dismiss)
            while self._busy or not self._members:
                self._update_workers(_CONNECT_LIMIT_S)
                self._collect()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def info(self) -> WorkerInfo:
        """The information of the first machine by name, with the names and processors of all."""
        every = sorted(self._greeted.values(), key=lambda facts: facts.machine["hostname"])
        records = [facts.machine for facts in every]
        lines = (
            f"{r['hostname']}: {r['cpu']}, {r['cores']} cores" + (f", {r['gpu']}" if "gpu" in r else "")
            for r in records
        )
        hostnames = ", ".join(dict.fromkeys(record["hostname"] for record in records))
        machine = records[0] | {"hostname": hostnames, "workers": "; ".join(dict.fromkeys(lines))}
        return WorkerInfo(every[0].threads, machine, unused=every[0].unused)

    def run(self, groups: Iterable[Sequence[Job]]) -> Iterator[tuple[Job, Outcome]]:
        """Yield each job with its outcome as its group ends. A worker has one group in flight."""
        fresh = (_Task(jobs) for jobs in groups if jobs)
        while True:
            yield from self._update_workers(_RETURN_LIMIT_S)
            for worker in self._members.keys() - self._busy.keys():
                if task := self._retries.popleft() if self._retries else next(fresh, None):
                    self._submit(worker, task, functools.partial(cluster_worker.run, self._run_info, task.jobs))
            if not self._busy:
                return
            yield from self._collect()

    def _submit(self, worker: str, task: _Task, call: Callable[[], object]) -> None:
        key = f"augsuite-{uuid.uuid4().hex}"
        with self._scheduler():
            future = self._client.submit(call, key=key, workers=[worker], resources=self._resources)
        future.add_done_callback(self._finished.put)
        self._busy[worker] = future, task

    def _collect(self) -> list[tuple[Job, Outcome]]:
        """Return what has finished, after a short wait for it."""
        with contextlib.suppress(queue.Empty):
            self._finished.get(timeout=_UPDATE_S)
        done = []
        for worker, (future, task) in list(self._busy.items()):
            if not future.done() or future.cancelled():
                continue
            try:
                answer = future.result(timeout=_CONNECT_LIMIT_S)
            except distributed.KilledWorker:
                done += self._lose(worker)
                self._next_update = 0.0
                continue
            except (TimeoutError, distributed.CancelledError):
                continue  # the worker or the scheduler has gone, as the next update will find
            except UsageError as error:
                raise UsageError(f"the worker {worker}: {error}") from None
            except Exception as error:
                raise UsageError(
                    f"the worker {worker} could not run a job ({_in_a_line(error)}): "
                    "the scheduler and every worker need the same augsuite and Dask as this machine"
                ) from None
            del self._busy[worker]
            if task.jobs:
                done += answer
            else:
                self._greeted[worker] = answer
        return done

    def _update_workers(self, patience: float) -> list[tuple[Job, Outcome]]:
        """Take back the work of lost workers, and greet new ones. Returns the jobs that are given up."""
        if time.monotonic() < self._next_update:
            return []
        deadline = time.monotonic() + patience
        while not (present := self._usable_workers()):
            if time.monotonic() > deadline:
                wanted = f"worker started with --resources {_GPU}=1" if self._resources else "worker"
                raise UsageError(f"the scheduler at {self._address} has had no {wanted} for {patience:g} s")
            time.sleep(_UPDATE_S)
        self._next_update = time.monotonic() + _UPDATE_S

        given_up = [pair for worker in self._members.keys() - present.keys() for pair in self._lose(worker)]
        # Kernels on the host use all of a machine's cores, so a second worker there would spoil the times.
        one_a_machine = self._run_info.settings.mode.timed and not self._resources
        for worker, host in present.items():
            if worker not in self._members and not (one_a_machine and host in self._members.values()):
                self._members[worker] = host
                self._submit(worker, _Task(), functools.partial(cluster_worker.greet, self._run_info))
        return given_up

    def _usable_workers(self) -> dict[str, str]:
        with self._scheduler():
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
        return {
            address: worker["host"]
            for address, worker in workers.items()
            if all(worker["resources"].get(name, 0) >= amount for name, amount in self._resources.items())
        }

    def _lose(self, worker: str) -> list[tuple[Job, Outcome]]:
        print(f"warning: the worker {worker} was lost", file=sys.stderr)
        del self._members[worker]
        _, task = self._busy.pop(worker, (None, _Task()))  # Dask forgets a task when its future is dropped
        if not task.jobs:
            return []
        task.losses += 1
        if task.losses < _MOST_LOSSES:
            self._retries.append(task)
            return []
        reason = f"{task.losses} workers were lost while they ran it"
        outcome = Outcome(Status.CRASHED, reason, machine=self._greeted[worker].machine["hostname"])
        return [(job, outcome) for job in task.jobs]

    @contextlib.contextmanager
    def _scheduler(self) -> Iterator[None]:
        """Guard a request to the scheduler. A client that has lost it may raise anything, or answer from memory."""
        lost = UsageError(f"the scheduler at {self._address} was lost")
        try:
            yield
        except Exception as error:
            raise lost from error
        if self._client.status != "running" or any(future.cancelled() for future, _ in self._busy.values()):
            raise lost

    def _dismiss(self) -> None:
        self._busy.clear()
        if self._members and self._client.status == "running":
            with contextlib.suppress(Exception):  # a child that is not told ends when it has been idle for a while
                self._client.run(
                    cluster_worker.dismiss, self._run_info.name, on_error="ignore", callback_timeout=_CONNECT_LIMIT_S
                )


def has_gpu_worker(address: str) -> bool:
    with _quiet_dask(), _connect(address) as client:
        workers = client.scheduler_info(n_workers=-1).get("workers", {})
    return any(worker["resources"].get(_GPU, 0) >= 1 for worker in workers.values())


def _connect(address: str) -> Any:
    dask: Any = distributed  # mostly untyped

    async def knock() -> None:
        security = dask.Security().get_connection_args("client")
        async with dask.rpc(address, timeout=_CONNECT_LIMIT_S, connection_args=security) as scheduler:
            await scheduler.identity()

    try:
        asyncio.run(knock())  # a Client that fails on a bad address or certificate hangs when it is collected
        return dask.Client(address, timeout=_CONNECT_LIMIT_S, set_as_default=False)
    except Exception as error:  # a bad address, a refusal and a bad certificate have no class in common
        raise UsageError(f"--cluster {address}: cannot reach a Dask scheduler ({_in_a_line(error)})") from None


@contextlib.contextmanager
def _quiet_dask() -> Iterator[None]:
    """Silence Dask, which logs tracebacks for what we retry or put in one line."""
    with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning), contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


def _in_a_line(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())
