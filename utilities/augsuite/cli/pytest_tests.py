"""Makes a pytest test of each row of a runner's command line. Only `augsuite.as_tests` imports this, and pytest."""

from __future__ import annotations

import argparse
import atexit
import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

import pytest

from augsuite import domains, runner
from augsuite.cli import flags
from augsuite.errors import NothingSelected, UsageError, bad_flags
from augsuite.plan import own_cases
from augsuite.plan.jobs import SUITES
from augsuite.plan.options import Options
from augsuite.plan.planner import make_plan
from augsuite.reports import wording
from augsuite.results import Results, Status
from augsuite.text import legible

_NOT_IN_TESTS = {
    "output_path": "the files of failures go under pytest's --basetemp",
    "rerun_failed": "pytest has --lf",
    "write_known_failures": "run the command for that",
    "list": "pytest has --collect-only",
}


class _Session:
    """The plan and the worker of one command line. One is open at a time, since each may hold much of a GPU."""

    _open: ClassVar[_Session | None] = None

    def __init__(self, arguments: Sequence[str], folder: Path) -> None:
        self._key = arguments, folder
        self._plan = plan = make_plan(_options(arguments))
        self._resources = contextlib.ExitStack()
        self._workers = self._resources.enter_context(runner.workers_for(plan))
        self._done: set[str] = set()
        named = ((plan.row_names(variant), variant) for variant in plan.variants)
        self.variants = {names["qa_name"]: each for names, each in named if names["name"] in self._workers.info.cases}

    @classmethod
    def of(cls, arguments: Sequence[str], folder: Path, name: str = "") -> _Session:
        """Return one that can run the row `name`. A worker passes over the edge inputs of a row that it has failed."""
        if cls._open is None or cls._open._key != (arguments, folder) or name in cls._open._done:
            cls.close()
            cls._open = cls(arguments, folder)
            atexit.register(cls.close)  # after multiprocessing's, and so before that waits for the worker
        return cls._open

    @classmethod
    def close(cls) -> None:
        session, cls._open = cls._open, None
        if session:
            session._resources.close()

    def check_collection(self) -> None:
        """Raise UsageError unless there are tests, and warn of what looks like a slip."""
        plan, info = self._plan, self._workers.info
        impl, suite = plan.settings.implementation, plan.settings.suite
        chosen = {plan.row_names(variant)["name"] for variant in self.variants.values()}
        if lacking := [name for name in plan.named_cases if name not in chosen]:
            why = "the flags leave no variant of it" if lacking[0] in info.cases else f"{impl} has no such function"
            raise NothingSelected("\n".join([f"--case_list asks for {lacking[0]}, and {why}", *info.unused]))
        if not self.variants:
            raise NothingSelected("\n".join([f"{impl} has none of the chosen {suite} cases", *info.unused]))
        for line in (*info.unused, *plan.known.unmatched()):
            warnings.warn(legible(line), stacklevel=4)

    def run(self, name: str, output: Path) -> Results:
        self._done.add(name)
        try:
            results = runner.measure(self._plan.only(self.variants[name]), output, self._workers)
            if results.run.interrupted:
                raise KeyboardInterrupt
        except BaseException:
            self.close()  # its worker may be in the middle of a job
            raise
        return results


def make_test(arguments: Sequence[str], folder: Path) -> Callable[..., None]:
    """`folder` is where relative paths start."""
    is_for_gpu = False
    try:
        is_for_gpu = _flags(arguments).backend == "gpu"
        with contextlib.chdir(folder):
            session = _Session.of(arguments, folder)
            session.check_collection()
    except (UsageError, OSError) as error:
        _Session.close()
        why = f"augsuite: {legible(str(error))}"
        if is_for_gpu and not isinstance(error, NothingSelected):
            # This machine may lack the GPU or its libraries, and an error here would stop all other tests too.
            return lambda: pytest.fail(why, pytrace=False)
        raise pytest.Collector.CollectError(why) from None

    output: Path | None = None

    @pytest.mark.parametrize("qa_name", session.variants)
    def test(qa_name: str, request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> None:
        nonlocal output
        if output is None:
            output = tmp_path_factory.mktemp("augsuite")
            request.node.parent.addfinalizer(_Session.close)  # the user's other tests may need the GPU
        try:
            with contextlib.chdir(folder):
                results = _Session.of(arguments, folder, qa_name).run(qa_name, output)
        except (UsageError, OSError) as error:
            raise pytest.fail.Exception(f"augsuite: {legible(str(error))}", pytrace=False) from None
        _report(results, request)

    return test


def _flags(arguments: Sequence[str]) -> argparse.Namespace:
    if not arguments or (suite := arguments[0]) not in SUITES:
        raise UsageError(f"the first word must be a suite: {', '.join(SUITES)}")
    parser = flags.runner_parser(domains.load(suite), f"augsuite {suite}")
    parser.set_defaults(qa_mode=1)
    try:
        given = parser.parse_args(arguments[1:])
    except SystemExit as stop:
        raise bad_flags(stop) from None
    for name, instead in _NOT_IN_TESTS.items():
        if getattr(given, name):
            raise UsageError(f"tests do not take --{name}: {instead}")
    return given


def _options(arguments: Sequence[str]) -> Options:
    given = _flags(arguments)
    own_cases.forget()
    options = flags.to_options(arguments[0], given)
    return options if options.jobs == 0 or options.cluster else dataclasses.replace(options, jobs=1)


def _report(results: Results, request: pytest.FixtureRequest) -> None:
    (row,) = results.rows
    if results.bad_files and not results.run.skip_bad_files and not row.is_new_failure:
        pytest.fail("\n".join(map(wording.bad_file_line, results.bad_files)), pytrace=False)
    if row.status is Status.SKIPPED:
        pytest.skip(legible(row.reason))
    if row.known:
        request.applymarker(pytest.mark.xfail(reason=row.known, strict=False))
    if row.is_bad:
        pytest.fail(legible("\n".join([f"{row.status}: {row.reason}", *wording.call_lines(row)])), pytrace=False)
