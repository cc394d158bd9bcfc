"""The errors that are the user's to mend, and so are shown without a traceback."""

import contextlib
import os
from collections.abc import Iterator


class UsageError(Exception):
    """Bad flags or bad input. Ends the run with exit status 2."""


class WriteError(UsageError):
    """A file or folder that cannot be written."""


class IsolationError(UsageError):
    """One implementation would run code of another, so that no comparison of them could be trusted."""


def bad_flags(stop: SystemExit) -> UsageError:
    """Make the error for a caller in Python, whose program argparse must not end."""
    return UsageError("\n".join(getattr(stop, "__notes__", ["the flags are wrong, or only print something"])))


def out_of_memory(cause: object) -> UsageError:
    """Make the error for the suite's own lack of memory, which says nothing about the kernel under test."""
    return UsageError(
        f"not enough memory for the suite's own work: {str(cause) or 'an allocation failed'}.\n"
        "Use fewer --jobs, a smaller --batch_size or smaller inputs, or allow the run more memory."
    )


class Unreadable(UsageError):
    """An input file that cannot be read. A run names it and goes on."""

    def __init__(self, path: str | os.PathLike[str], cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = os.fspath(path), cause

    def __str__(self) -> str:
        return f"cannot read {self.path}: {self.cause}"


@contextlib.contextmanager
def reading_file(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn a reader's or the system's error about this file into Unreadable."""
    try:
        yield
    except OSError as error:
        other = f" ({error.filename})" if error.filename not in (None, path, os.fspath(path)) else ""  # a pair's .img
        raise Unreadable(path, f"{error.strerror or error}{other}") from None
    except ValueError as error:
        from augprim.readers import ReadError  # not at the top: --help should not wait for a compiler

        if not isinstance(error, ReadError):
            raise
        raise Unreadable(path, error.cause) from None


class Undefined(ValueError):
    """A user's reference says that its op is not defined for a sample, which is then left out and counted."""


class GoldenError(Exception):
    """A golden that is missing, damaged or stale. Fails the rows that need it."""


class RppGoldenSize(GoldenError):
    def __init__(self, path: object, size: int, needed: int) -> None:
        super().__init__(f"{path} is damaged: it has {size} bytes, not {needed}; take it from RPP's repository again")


class NothingSelected(UsageError):
    """The flags leave no variant of a suite."""
