"""A Dask worker's side of a run. It only passes jobs on to a child process, which may crash or hang as it likes."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import multiprocessing
import multiprocessing.util
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import dask.config

from augsuite import machine
from augsuite.engine.outcomes import Outcome, WorkerInfo
from augsuite.engine.workers.local_workers import Workers
from augsuite.errors import UsageError
from augsuite.plan.jobs import Job, Settings

_IDLE_LIMIT_S = 300.0  # after which the child of a client that was killed gives back its memory
_TURN = threading.Lock()  # one group at a time, however many threads the worker has and however many runs it serves


@dataclass(frozen=True)
class RunInfo:
    """What a worker must know of a run."""

    name: str
    settings: Settings
    timeout: float
    folder: Path  # the client's, where relative paths start
    versions: dict[str, str]


@dataclass
class _Child:
    workers: Workers
    expiry: threading.Timer | None = None


_children: dict[str, _Child] = {}  # by run
_dismissed: set[str] = set()  # a run may end while its child is still starting


def versions() -> dict[str, str]:
    """List what must be the same on both sides. Our code goes by its text, since a checkout's version stays put."""
    found = {name: version.partition("+")[0] for name, version in machine.describe()["versions"].items()}
    found["python"] = found["python"].rpartition(".")[0]
    for package in ("augsuite", "augprim"):
        spec = importlib.util.find_spec(package)
        assert spec is not None and spec.origin is not None
        found[f"{package}'s code"] = _digest(Path(spec.origin).parent.rglob("*.py"))
    return found | {"the code loaded at its start": _LOADED}


def greet(run_info: RunInfo) -> WorkerInfo:
    """Get ready for a run. Raises UsageError if this worker cannot take part."""
    ours = versions()
    for name, theirs in run_info.versions.items():
        if ours.get(name, theirs) != theirs:
            raise UsageError(
                f"{name} is {ours[name]} there and {theirs} here: install the same on both and restart the worker"
            )
    with _child(run_info) as child:
        return child.workers.info


def run(run_info: RunInfo, jobs: Sequence[Job]) -> list[tuple[Job, Outcome]]:
    _require_shared(run_info.folder / jobs[0].output)
    done = []
    with _child(run_info) as child:
        for pair in child.workers.run([jobs]):
            done.append(pair)
            if run_info.name in _dismissed:
                break
    return done


def dismiss(name: str) -> None:
    """End a run's child after the job that it is on. Dask calls this in its event loop, so it must not wait."""
    _dismissed.add(name)
    if child := _children.get(name):
        _expire(name, child, after=0)


@contextlib.contextmanager
def _child(run_info: RunInfo) -> Iterator[_Child]:
    """Yield the run's warm child process, with the whole worker to itself."""
    with _TURN, _plain_process():
        if run_info.name not in _children:
            _require_shared(run_info.folder)
            _children[run_info.name] = _Child(
                Workers(run_info.settings, 1, run_info.timeout, run_info.folder).__enter__()
            )
        child = _children[run_info.name]
        try:
            yield child
        finally:
            _expire(run_info.name, child, after=0 if run_info.name in _dismissed else _IDLE_LIMIT_S)


def _expire(name: str, child: _Child, after: float) -> None:
    def end() -> None:
        with _TURN:
            if _children.get(name) is child:
                _children.pop(name).workers.__exit__()

    if child.expiry:
        child.expiry.cancel()
    child.expiry = timer = threading.Timer(after, end)
    timer.daemon = True
    timer.start()


@contextlib.contextmanager
def _plain_process() -> Iterator[None]:
    """Undo what Dask's nanny did to this process, for the children that it starts meanwhile.

    A daemon may have no children, and the nanny's settings (one OpenMP thread, an eager malloc) would slow baselines.
    """
    process = multiprocessing.current_process()
    imposed = dask.config.get("distributed.nanny.pre-spawn-environ") if multiprocessing.parent_process() else {}
    removed = {name: os.environ.pop(name) for name, value in imposed.items() if os.environ.get(name) == str(value)}
    was_daemon, process.daemon = process.daemon, False
    try:
        yield
    finally:
        process.daemon = was_daemon
        os.environ.update(removed)


def _require_shared(folder: Path) -> None:
    if not folder.is_dir():
        raise UsageError(f"it cannot see {folder}, which must be on a shared file system")


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in sorted(files))).hexdigest()[:12]


def _end_all() -> None:
    for child in list(_children.values()):
        child.workers.__exit__()


# A child reads the code anew for each run, but these files stay as they were when the worker first imported them.
_RESIDENT = ("cluster_worker.py", "local_workers.py", "crash_attribution.py", "../outcomes.py", "../../plan/jobs.py")
_LOADED = _digest(Path(__file__).parent / name for name in _RESIDENT)
# Ahead of multiprocessing's own exit handler, which would wait for the children for ever.
multiprocessing.util.Finalize(None, _end_all, exitpriority=0)
