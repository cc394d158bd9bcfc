"""How a reader says that it cannot read a file."""

from __future__ import annotations

from collections.abc import Sequence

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
    """The cause alone, raised by code that sees only bytes. `blaming` makes a ReadError of it."""


def truncated(kind: str) -> ContentError:
    return ContentError(f"truncated {kind}: the data ends early")


class blaming:
    """What is wrong with the bytes in this block is wrong with that file.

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


def no_room(names: Sequence[str], shapes: Ints) -> ReadError:
    """For a result that cannot be allocated. It names the largest sample, whose header may be wrong."""
    largest = int(shapes.prod(axis=1).argmax())
    claim = f"the shape {tuple(shapes[largest].tolist())} that it claims"
    among = f", the largest of {len(names)} files" if len(names) > 1 else ""
    return ReadError(names[largest], f"there is not enough memory for {claim}{among}")


def damaged(kind: str, detail: object) -> ContentError:
    return ContentError(f"damaged or unsupported {kind} format: {detail}")
