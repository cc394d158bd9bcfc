"""Writes results that are too large for the cache with non-temporal stores, which saves reading each line first.

Only whole, aligned lines can go that way. So a row is made in chunks on the stack, at its own offset within a line.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from augprim.host.llvm.ir import LINE, Function, Value, Variable

LEAST_BYTES = 8 << 20  # of a launch's result


def store(address: Value, value: Value) -> None:
    """Store whole cache lines at an aligned address. `finish` must follow."""
    address.function.do(f"store {value}, {address}, align {LINE}, !nontemporal !{{i32 1}}")


def finish(function: Function) -> None:
    """Emit a fence, since non-temporal stores are not ordered with those by which a thread says that it is done."""
    function.do("fence seq_cst")


@contextlib.contextmanager
def open_streams(function: Function, planes: int, chunk_bytes: int) -> Iterator[list[Stream]]:
    streams = [Stream(function, chunk_bytes) for _ in range(planes)]
    yield streams
    for stream in streams:
        stream.flush()
    finish(function)


class Stream:
    """Writes one plane. Consecutive chunks share their cache lines, from row to row too."""

    def __init__(self, function: Function, chunk_bytes: int) -> None:
        self._function, self._buffer = function, function.buffer(chunk_bytes + 2 * LINE)
        # The address of the buffer's first line, and the bytes from there on that wait to be written.
        self._line, self._start, self._stop = (Variable(function.const(0)) for _ in range(3))

    def seek(self, address: Value, size: Value, later: Value) -> None:
        """Start a row of `size` bytes. Another starts `later` bytes on."""
        position = address.to("i64")
        with self._function.when(~position.equals(self._line.get() + self._stop.get())):
            self.flush()
            self._line.set(position & -LINE)
            self._start.set(position & (LINE - 1))
            self._stop.set(position & (LINE - 1))
            # The parts of lines at the ends of a row go through the cache.
            for edge in (later, later + size):
                with self._function.when(((position + edge) & (LINE - 1)) > 0):
                    self._function.prefetch(address + edge)

    def chunk(self) -> Value:
        """Return the address at which to compute the next chunk."""
        return self._buffer + self._stop.get()

    def advance(self, size: Value) -> None:
        f, stop = self._function, self._stop.get() + size
        whole, first = stop & -LINE, self._start.get().rounded_up(LINE)
        with f.when(whole > 0):
            with f.when(first > 0, rarely=True):
                self._write(first)
            with f.when(first < whole), f.loop(first, whole, LINE) as at:
                store(self._target(at), (self._buffer + at).load("i32", LINE // 4))
            self._buffer.store((self._buffer + whole).load("i32", LINE // 4))
            self._line.set(self._line.get() + whole)
            self._start.set(0)
        self._stop.set(stop - whole)

    def flush(self) -> None:
        with self._function.when(self._start.get() < self._stop.get()):
            self._write(self._stop.get())

    def _write(self, stop: Value) -> None:
        start = self._start.get()
        self._function.copy(self._target(start), self._buffer + start, stop - start)

    def _target(self, offset: Value) -> Value:
        return (self._line.get() + offset).to("ptr")
