"""Saving a file so that a reader finds the old one or the new one, whole, and a failure says which and why."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import secrets
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from augsuite.errors import WriteError
from augsuite.text import legible

if TYPE_CHECKING:
    from PIL.Image import Image

OUTPUT = "the standard output"
DRAFTS = f".{'[0-9a-f]' * 16}.tmp"  # matches those that a killed process leaves
_PROBE_BYTES = 1 << 14  # less than the reports of the smallest run
_MOST_TOLD = 8


@contextlib.contextmanager
def writing(what: Path | str) -> Iterator[None]:
    """The system's own error names no file if a write fails, and a draft's name means nothing to the user."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"cannot write {what}: {error.strerror or error}") from None


@contextlib.contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A new name beside `path`. Whatever still has it after the block is deleted."""
    with writing(path), _scratch(path.parent) as draft:
        yield draft


@contextlib.contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    with contextlib.suppress(FileExistsError):  # a file in its place, as the first write will say more clearly
        folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".{secrets.token_hex(8)}.tmp"
    try:
        yield path
    finally:
        with contextlib.suppress(OSError):
            path.unlink()


def flush(path: Path) -> None:
    """Some file systems tell only now that they are full."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def save(path: Path, content: str | bytes, durable: bool = True) -> Path:
    """Return where the content went: to `path`, or beside it, with a warning, if that cannot be replaced."""
    with draft_of(path) as draft:
        draft.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
        if durable:
            flush(draft)
        try:
            return draft.replace(path)
        except OSError as error:  # Windows and its file shares refuse while Excel has the file open
            others = (path.with_stem(f"{path.stem}_{number}") for number in itertools.count(2))
            beside = draft.replace(next(other for other in others if not os.path.lexists(other)))
            print(legible(f"warning: {path} cannot be replaced ({error.strerror}), so see {beside}"), file=sys.stderr)
            return beside


def save_picture(path: Path, picture: Image, **options: Any) -> None:
    """A run may save many thousands, so it does not wait for the disk."""
    content = io.BytesIO()
    content.name = path.name  # which tells Pillow the format
    picture.save(content, **options)
    save(path, content.getvalue(), durable=False)


def require_writable(folder: Path) -> None:
    """Make the folder and try it, before the work whose results are to go there."""
    with writing(f"into {folder}"), _scratch(folder) as probe:
        probe.write_bytes(os.urandom(_PROBE_BYTES))  # zeros take no room on a file system that compresses
        flush(probe)


@contextlib.contextmanager
def noting(unsaved: list[str]) -> Iterator[None]:
    """Go on after a file that cannot be written, so that the verdicts and the other files are not lost with it."""
    try:
        yield
    except WriteError as error:
        unsaved.append(str(error))


def raise_if_any(unsaved: Sequence[str]) -> None:
    if told := list(dict.fromkeys(filter(None, unsaved))):
        rest = [f"... and {len(told) - _MOST_TOLD} more"] if len(told) > _MOST_TOLD else []
        raise WriteError("\n       ".join(told[:_MOST_TOLD] + rest))
