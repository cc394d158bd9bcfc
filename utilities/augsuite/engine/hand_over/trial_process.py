"""Tries calls in a process that may crash or hang, and that is quickly replaced by one that no call has touched.

A spawned *template* has imported the suite, and does nothing but fork. So it has neither a thread pool nor a CUDA
context, which would not survive that. Each of its children loads the back end and the implementation.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import importlib
import multiprocessing
import os
import resource
import signal
from collections.abc import Sequence
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import NamedTuple

from augsuite.conventions import NO_MARK
from augsuite.engine.check.check_call import BatchCall, CallChecker
from augsuite.engine.expected.oracles import Oracles
from augsuite.engine.outcomes import NO_ANSWER, Outcome
from augsuite.engine.workers import process_group
from augsuite.plan.jobs import Settings
from augsuite.results import Status

_START_LIMIT_S = 120.0


class CannotTry(Exception):
    """No process can be had to try calls in."""


class Tried(NamedTuple):
    outcome: Outcome
    is_excused: bool = False  # the implementation has a mark that cannot be checked


class TrialProcess:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._template: Connection | None = None
        self._child: Connection | None = None
        self._is_used = False

    def get_ready(self, fresh: bool) -> None:
        """Have a child that has loaded the implementation; if `fresh`, one that has made no call."""
        try:
            if self._child and fresh and self._is_used:
                self._end_child()
            if self._child is None:
                self._start_child()
        except (EOFError, OSError) as error:
            self._template = self._child = None
            raise CannotTry(f"no process could be started ({str(error) or 'it ended'})") from None

    def run(self, calls: Sequence[BatchCall], patience_s: float, by_augprim: bool = False) -> Tried:
        """Make the calls in the child that is ready. Calls that the reference refuses are SKIPPED."""
        assert self._child is not None
        self._is_used = True
        try:
            self._child.send((list(map(_portable, calls)), by_augprim))
            if self._child.poll(patience_s):
                tried: Tried = self._child.recv()
                if tried.outcome.tainted:
                    self._end_child()
                return tried
            self._end_child()
            return Tried(Outcome(Status.CRASHED, f"{NO_ANSWER} {patience_s:g} s", tainted=True))
        except (EOFError, OSError):
            reason = f"the worker {process_group.how_it_ended(self._end_child())}"
            return Tried(Outcome(Status.CRASHED, reason, tainted=True))

    def _start_child(self) -> None:
        if self._template is None:
            context = multiprocessing.get_context("spawn")
            self._template, theirs = context.Pipe()
            context.Process(target=_fork_on_request, args=(theirs, self._settings), daemon=True).start()
            theirs.close()
        self._child, theirs = multiprocessing.Pipe()
        with theirs:
            reduction.send_handle(self._template, theirs.fileno(), 0)
        self._is_used = False
        if trouble := self._child.recv() if self._child.poll(_START_LIMIT_S) else "it took too long":
            self._end_child()
            raise CannotTry(f"another process could not load the implementation ({trouble})")

    def _end_child(self) -> int | None:
        """Return its exit code."""
        assert self._child is not None and self._template is not None
        child, self._child = self._child, None
        with child, contextlib.suppress(EOFError, OSError):  # a kernel may have killed the template too
            self._template.send(None)
            return int(self._template.recv())
        self._template = None
        return None


def _portable(call: BatchCall) -> BatchCall:
    """Leave out the row, whose functions cannot be pickled, and the arrays that the call does not take."""
    inputs = [dataclasses.replace(each, sample=each.sample._replace(made_from=()), row={}) for each in call.inputs]
    return dataclasses.replace(call, inputs=inputs)


def _fork_on_request(pipe: Connection, settings: Settings) -> None:
    process_group.end_with_parent()
    multiprocessing.current_process().daemon = False  # or a kernel could start no process
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with open(os.devnull, "wb") as nowhere:  # what a kernel prints, it has printed in the run
        for stream in (1, 2):
            os.dup2(nowhere.fileno(), stream)
    for module in _imports_of(settings):
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            handle = reduction.recv_handle(pipe)
            if (child := os.fork()) == 0:
                try:
                    pipe.close()
                    _serve(Connection(handle), settings)
                finally:
                    os._exit(0)
            os.close(handle)
            try:
                pipe.recv()
            finally:
                os.kill(child, signal.SIGKILL)  # it has not been waited for, so the id is still its own
            pipe.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _imports_of(settings: Settings) -> list[str]:
    """List what every child would import, and starts no thread."""
    ours = [f"augsuite.domains.{settings.suite}", f"augprim.{settings.suite.replace('misc', 'nd')}", "augprim.host"]
    return ours + ["augsuite.implementations.rpp"] * (settings.implementation == "rpp")


def _serve(pipe: Connection, settings: Settings) -> None:
    try:
        checker = CallChecker(settings)
    except Exception as error:
        pipe.send(str(error) or type(error).__name__)
        return
    pipe.send("")
    while True:
        calls, by_augprim = pipe.recv()
        checker.oracles = Oracles(checker.domain, settings)  # its answers would only fill the memory
        own = copy.copy(checker)
        if by_augprim:
            own.candidate, own.settings = checker.load("augprim"), dataclasses.replace(settings, mark=NO_MARK)
        try:
            tried = Tried(*own.verdict(calls))
        except Exception as error:  # not the kernel's, which have become its outcome
            tried = Tried(Outcome(Status.SKIPPED, str(error)))
        pipe.send(tried)
