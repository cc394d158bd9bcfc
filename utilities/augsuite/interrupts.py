"""Ctrl-C, and the signals that stop a command in the same way."""

from __future__ import annotations

import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator

_TERMINATIONS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]  # Windows has no SIGHUP
_REPEAT_S = 2.0


@contextlib.contextmanager
def termination_as_ctrl_c() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM and SIGHUP, unless the caller handles or ignores them, as `nohup` does."""
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last < _REPEAT_S:  # `timeout` signals the process, and then its group
            return
        last = time.monotonic()
        for descriptor in terminals:
            if not os.isatty(descriptor):  # it has hung up, and a failed write to it would cost the reports
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        raise KeyboardInterrupt

    with _handled([each for each in _TERMINATIONS if signal.getsignal(each) is signal.SIG_DFL], interrupt):
        yield


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Make these signals wait until the block is done, since an impatient user presses Ctrl-C twice."""
    caught: list[int] = []
    with _handled([signal.SIGINT, *_TERMINATIONS], lambda number, _: caught.append(number)):
        yield
    for number in dict.fromkeys(caught):
        signal.raise_signal(number)


@contextlib.contextmanager
def _handled(signals: Iterable[signal.Signals], handler: Callable[[int, object], None]) -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # no signal comes to another
            for each in signals:
                restore.callback(signal.signal, each, signal.signal(each, handler))
        yield
