"""Runs probes in another process, so that a library that crashes or hangs as it loads only fails its check."""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import NamedTuple, TypeAlias

from augsuite.engine.workers import process_group
from augsuite.errors import UsageError

Probe: TypeAlias = Callable[[], str]  # says what it found, or raises


class ProbeResult(NamedTuple):
    works: bool
    text: str


class Prober:
    """One process serves until it is lost, because most probes need the same slow imports."""

    def __init__(self, limit_s: float = 120.0) -> None:
        self._limit_s = limit_s
        self._child: tuple[BaseProcess, Connection] | None = None

    def ask(self, probe: Probe) -> ProbeResult:
        process, pipe = self._child = self._child or _start()
        try:
            pipe.send(probe)
            if pipe.poll(self._limit_s):
                result: ProbeResult = pipe.recv()
                return result
            text = f"no answer in {self._limit_s:g} s"
        except (EOFError, OSError):
            process.join(self._limit_s)
            status = process.exitcode or 0
            text = f"it crashed Python ({signal.strsignal(-status) if status < 0 else f'exit status {status}'})"
        self.close()
        return ProbeResult(False, text)

    def close(self) -> None:
        if self._child:
            (process, pipe), self._child = self._child, None
            process_group.kill(process)
            pipe.close()


def _start() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def _serve(pipe: Connection) -> None:
    process_group.end_with_parent()
    # Libraries print warnings as they load, and a NumPy of the wrong version prints a traceback.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    while True:
        probe = pipe.recv()
        try:
            pipe.send(ProbeResult(True, probe()))
        except (Exception, SystemExit) as error:
            pipe.send(ProbeResult(False, _cause(error)))


def _cause(error: BaseException) -> str:
    if isinstance(error, UsageError) and error.__context__:  # ours add general advice, and a check has exact advice
        error = error.__context__
    lines = [line for line in map(str.strip, str(error).splitlines()) if line]
    # NumPy and CuPy write pages of advice, and name the cause somewhere in it.
    return next((line for line in lines if "Error: " in line or "error was: " in line), [*lines, repr(error)][0])
