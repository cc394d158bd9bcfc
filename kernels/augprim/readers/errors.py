"""How a reader says that it cannot read a file."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from augprim.batches.placement import Ints


class ReadError(ValueError):
    """A file that exists but cannot be read. `path` names it and `cause` says why."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"cannot read {self.path}: {self.cause}"


class ContentError(Exception):
    """The cause alone, raised by code that sees only bytes. `naming` makes a ReadError of it."""


def empty() -> ContentError:
    return ContentError("the file is empty")


def truncated(kind: str) -> ContentError:
    return ContentError(f"truncated {kind}: the data ends early")


def unsupported(kind: str, detail: object) -> ContentError:
    return ContentError(f"damaged or unsupported {kind} format: {detail}")


def refused(kind: str, complaint: object) -> ContentError:
    """Report a library's complaint. Libraries often say the same of a file that was cut and of one that is spoilt."""
    return ContentError(f"truncated, damaged or unsupported {kind} format: {complaint}")


class naming:
    """Turn a ContentError in this block into a ReadError that names the file.

    A class, since a generator would add a tenth to the time that opening a JPEG holds the GIL.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ContentError):
            raise ReadError(self._name, str(error)) from error.__cause__
        if isinstance(error, MemoryError):
            raise ReadError(self._name, "there is not enough memory for what it holds, or claims to hold") from error


@contextlib.contextmanager
def explaining(kind: str) -> Iterator[None]:
    """Turn what a library raises into a ContentError. On bad data, Pillow and nibabel raise errors of any type."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ContentError | MemoryError) or getattr(error, "errno", None):  # a failing disk has one
            raise
        raise refused(kind, error) from error


def no_room(names: Sequence[str], shapes: Ints) -> ReadError:
    """Report a result that cannot be allocated, by its largest sample, whose header may be wrong."""
    largest = int(shapes.prod(axis=1).argmax())
    claim = f"the shape {tuple(shapes[largest].tolist())} that it claims"
    among = f", the largest of {len(names)} files" if len(names) > 1 else ""
    return ReadError(names[largest], f"there is not enough memory for {claim}{among}")
