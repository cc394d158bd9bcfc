"""A part of a file, as a file, so that a decoder can be shown a mended header without a copy of all that follows."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class Excerpt(io.RawIOBase):
    """`head`, and then the `length` bytes of `file` from `start` on. It stays at its ends and does not raise there."""

    def __init__(self, head: bytes, file: BinaryIO, start: int, length: int) -> None:
        self._head, self._file, self._shift = head, file, start - len(head)
        self._size, self._position = len(head) + length, 0
        self._errors: list[Exception] = []

    @contextlib.contextmanager
    def raising(self) -> Iterator[None]:
        """Raises what went wrong in reading the file, in place of whatever the block made of the missing bytes."""
        try:
            yield
        except Exception:
            if not self._errors:
                raise
        if self._errors:
            raise self._errors.pop()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readinto(self, buffer: WriteableBuffer) -> int:
        room = memoryview(buffer)[: max(self._size - self._position, 0)]
        data = self._head[self._position : self._position + len(room)]
        if len(data) < len(room) and not self._errors:
            try:
                self._file.seek(self._shift + self._position + len(data))
                data += self._file.read(len(room) - len(data))
            except Exception as error:  # the caller is C, which cannot take it
                self._errors.append(error)
        room[: len(data)] = data
        self._position += len(data)
        return len(data)
