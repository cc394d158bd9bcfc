"""Ties a child process, and the processes that it starts, to the life of its parent."""

from __future__ import annotations

import contextlib
import fcntl
import multiprocessing
import os
import signal
from multiprocessing.process import BaseProcess


def end_with_parent() -> None:
    """Start a process group that Linux kills when the parent ends, however it ends.

    The signal comes from the closing of the parent's pipe. A watching thread would need the GIL, and PR_SET_PDEATHSIG
    spares our own children and fires as soon as the thread that started us ends.
    """
    parent = multiprocessing.parent_process()
    assert parent is not None
    os.setpgid(0, 0)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # a terminal may stop a background group that prints
    fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, fcntl.fcntl(parent.sentinel, fcntl.F_GETFL) | os.O_ASYNC)
    if not parent.is_alive():
        os._exit(1)


def kill(process: BaseProcess) -> None:
    """Kill a child that calls `end_with_parent`, with its group, and wait for it."""
    assert process.pid is not None
    process.kill()  # it may not have made its group yet
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.join()


def how_it_ended(code: int | None) -> str:
    """Word a process's exit code, which is negative for a signal."""
    if code is None or code >= 0:
        return f"ended with exit status {code}"
    name = signal.Signals(-code).name if -code in list(signal.Signals) else f"signal {-code}"
    return f"was killed by {name} ({signal.strsignal(-code)})"
