"""The folder that a run writes to, and the deletion of earlier runs' folders."""

from __future__ import annotations

import contextlib
import datetime
import itertools
import math
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from augsuite import domains, saving
from augsuite.errors import UsageError
from augsuite.plan.jobs import DECODE, Mode
from augsuite.plan.options import Options
from augsuite.reports import own_files
from augsuite.reports.own_files import MARKER

_LOCK = ".augsuite.lock"


@contextlib.contextmanager
def output_folder(options: Options) -> Iterator[Path]:
    """Lock --output_path or a new dated folder. A dated one is removed again if the run cannot start."""
    given = options.output_path
    name = f"{_prefix(options, options.mode)}_{datetime.datetime.now():%Y-%m-%d_%H-%M-%S}"
    with saving.writing(f"into {Path(name).absolute()}"):
        folder = given or _new_folder(name)
    try:
        saving.require_writable(folder)
        with _lock(folder) as is_free:
            if not is_free:
                raise UsageError(f"another run is writing into {folder}: wait for it, or give another --output_path")
            own_files.withdraw_run(folder)
            if given is None:
                saving.save(folder / MARKER, _marker_text(options.suite))
            try:
                yield folder
            finally:
                if given is None:
                    with contextlib.suppress(OSError):
                        (folder / MARKER).touch()  # its time tells the run's pictures from those added later
            own_files.delete_replaced(folder)
    except (UsageError, OSError):
        shown = (path for path in folder.glob("*") if path.name != MARKER and not own_files.is_unfinished(path))
        # A user who deletes earlier folders reads whichever are there, so one must stay to say that this run failed.
        if given is None and options.preserve_output and not any(shown):
            shutil.rmtree(folder, ignore_errors=True)
        raise


def protect_inputs(output: Path, inputs: Iterable[Path]) -> None:
    """Raise UsageError if the previews that a run saves in `output` could replace one of its inputs."""
    if pictures := {path.resolve() for path in own_files.run_pictures(output)}:
        for path in inputs:
            if path.resolve() in pictures:
                raise UsageError(f"{path} is an input, and the run could replace it: give another --output_path")


def delete_earlier(options: Options, output: Path, inputs: Iterable[Path]) -> None:
    """Delete this suite's and back end's dated folders from the current folder, but for those of runs still going.

    Raises UsageError, with nothing deleted, if one holds an input or a file of the user's.
    """
    needed = {parent for path in inputs for parent in (*path.resolve().parents, *path.absolute().parents)}
    remedy = "or leave out --preserve_output 0"
    with contextlib.ExitStack() as locks:
        finished = []
        for folder in _dated_folders(options):
            if output.resolve().is_relative_to(folder.resolve()):
                continue
            if not (own_files.is_run_folder(folder) and locks.enter_context(_lock(folder))):
                print(f"note: {folder} is kept, since its run may still be going", file=sys.stderr)
                continue
            if folder.resolve() in needed:
                raise UsageError(f"{folder} would be deleted, and holds this run's inputs: copy them out, {remedy}")
            for path in _foreign_files(folder):
                raise UsageError(f"{path} would be deleted, and no run wrote it: move it out of its folder, {remedy}")
            finished.append(folder)
        for folder in finished:
            (folder / MARKER).unlink()  # so that no other run sets about deleting it once the lock is free
    for folder in finished:
        shutil.rmtree(folder)


def _prefix(options: Options, mode: Mode) -> str:
    if options.suite == DECODE:
        return f"OUTPUT_DECODE_{options.backend.upper()}"
    return domains.load(options.suite).names.folder_prefix(mode, options.backend)


def _dated_folders(options: Options) -> Iterator[Path]:
    prefixes = "|".join(re.escape(_prefix(options, mode)) for mode in Mode)
    dated = re.compile(rf"({prefixes})_\d{{4}}-\d\d-\d\d_\d\d-\d\d-\d\d(_\d+)?")
    for folder in sorted(Path().iterdir()):
        named = dated.fullmatch(folder.name) and not folder.is_symlink()
        if named and own_files.has_content(folder / MARKER, re.escape(_marker_text(options.suite))):
            yield folder


def _foreign_files(folder: Path) -> list[Path]:
    marker, results = folder / MARKER, folder / "results.json"
    ended = max(marker.stat().st_mtime, results.stat().st_mtime) if results.exists() else math.inf
    own = {marker, folder / _LOCK, *folder.rglob(saving.DRAFTS), *own_files.saved_calls(folder)}
    own.update(path for path, ours in own_files.run_reports(folder).items() if ours)
    own.update(path for path in own_files.run_pictures(folder) if path.lstat().st_mtime <= ended)
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or not (path.is_dir() or path in own))


@contextlib.contextmanager
def _lock(folder: Path) -> Iterator[bool]:
    """Take the lock, and yield whether it was free. The system frees that of a run that is killed."""
    lock = filelock.FileLock(folder / _LOCK)
    with contextlib.suppress(filelock.Timeout):
        lock.acquire(timeout=0)
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            with contextlib.suppress(OSError):
                (folder / _LOCK).unlink()
            lock.release()


def _new_folder(name: str) -> Path:
    """Runs that start in the same second get a number after the name."""
    folder, numbers = Path(name), itertools.count(2)
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = Path(f"{name}_{next(numbers)}")
        else:
            return folder


def _marker_text(suite: str) -> bytes:
    return f"augsuite output, format 1, suite {suite}\n".encode()
