"""The folder that a run writes to."""

from __future__ import annotations

import contextlib
import datetime
import itertools
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from augsuite import saving
from augsuite.domains import Domain
from augsuite.jobs import Mode

# Only a folder that we both named and made holds this, and only such a folder is ever deleted.
_MARKER = ".augsuite"


@contextlib.contextmanager
def output_folder(given: Path | None, prefix: str, suite: str, started: datetime.datetime) -> Iterator[Path]:
    """`given`, or a new dated folder. That one is taken away again if the run ends with nothing to show."""
    name = f"{prefix}_{started:%Y-%m-%d_%H-%M-%S}"
    with saving.writing(f"into {Path(name).absolute()}"):
        folder = given or _new_folder(name)
    try:
        if given is None:
            saving.save(folder / _MARKER, _marker_text(suite))
        saving.require_writable(folder)
        yield folder
    finally:
        if given is None and {path.name for path in folder.glob("*")} <= {_MARKER}:
            shutil.rmtree(folder, ignore_errors=True)


def delete_earlier(domain: Domain, backend: str, keep: Path) -> None:
    """Delete this suite's and back end's dated folders from the current folder."""
    prefixes = "|".join(re.escape(domain.folder_prefix(mode, backend)) for mode in Mode)
    dated = re.compile(rf"({prefixes})_\d{{4}}-\d\d-\d\d_\d\d-\d\d-\d\d(_\d+)?")
    for folder in Path().iterdir():
        marker = folder / _MARKER
        if not dated.fullmatch(folder.name) or folder.is_symlink() or not marker.is_file():
            continue
        if marker.read_bytes() == _marker_text(domain.name) and not keep.resolve().is_relative_to(folder.resolve()):
            shutil.rmtree(folder)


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
