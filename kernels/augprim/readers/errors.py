"""How a reader says that it cannot read a file."""

from __future__ import annotations


class ReadError(ValueError):
    """A file that exists but cannot be read. `path` names it and `cause` says why."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"cannot read {self.path}: {self.cause}"


class ContentError(Exception):
    """The cause alone, raised by code that sees only bytes. Whoever knows the file's name makes a ReadError of it."""


def truncated(kind: str) -> ContentError:
    return ContentError(f"truncated {kind}: the data ends early")


def damaged(kind: str, detail: object) -> ContentError:
    return ContentError(f"damaged or unsupported {kind} format: {detail}")
