"""The `augsuite` command: a table of commands, of which only the chosen one is imported."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from augsuite import interrupts
from augsuite.cli import dependencies
from augsuite.errors import UsageError, bad_flags, out_of_memory
from augsuite.plan.jobs import DECODE, SUITES
from augsuite.reports import own_files
from augsuite.text import legible

if TYPE_CHECKING:
    from augsuite.results import Results


class _Command(NamedTuple):
    summary: str
    function: str  # takes `arguments` and `program`, and returns the results or the exit status
    suite: str = ""
    takes_suite: bool = False  # as its first argument, which may be left out for the first suite
    needs_dependencies: bool = True
    reports_flag: str = ""  # names the folder of its reports
    error_status: int = 0  # of every error, in place of the usual ones


_WITHDRAW = {"--output_path": own_files.withdraw_run, "--history": own_files.withdraw_night}
_COMMANDS = {
    **{
        suite: _Command(f"check and time {kind} kernels", "cli.run_and_rank:run", suite, reports_flag="--output_path")
        for suite, kind in ((suite, suite.replace("misc", "N-dimensional")) for suite in SUITES)
    },
    "rank": _Command(
        "time every case beside every installed peer, worst first",
        "cli.run_and_rank:run_rank",
        takes_suite=True,
        reports_flag="--output_path",
    ),
    "decode": _Command(
        "check and time a pipeline from files to a network's input", "cli.decode:run", reports_flag="--output_path"
    ),
    "nightly": _Command(
        "check and time all suites, and say what changed", "cli.nightly:nightly", reports_flag="--history"
    ),
    "report": _Command("rebuild the workbook and the page of a nightly history", "cli.nightly:report"),
    "compare": _Command("say what changed from one run to another", "cli.nightly:compare"),
    # git takes any lower status for a verdict, and would blame a commit for a mistyped flag or a missing package.
    "bisect": _Command("judge one commit for `git bisect run`", "cli.bisect:run", error_status=128),
    "goldens": _Command("make goldens from the references", "cli.goldens:run", takes_suite=True),
    "samples": _Command("make the synthetic sample inputs", "cli.samples:run"),
    "header": _Command("print augsuite.h, for kernels in C, C++ and CUDA", "cli.header:run"),
    "doctor": _Command("say what works here, and what to install", "cli.doctor.checks:run", needs_dependencies=False),
}


def main(arguments: Sequence[str] | None = None, *, program: str | None = None) -> int:
    """Run a command, such as `main(["image", "--qa_mode", "1"])`, and return its exit status.

    Jobs run in spawned processes, so a script must call this under `if __name__ == "__main__":`.
    `program` is the name that `--help` and errors show.
    """
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if not arguments:
        _parser().print_help(sys.stderr)
        return 2
    error_status = _COMMANDS[arguments[0]].error_status if arguments[0] in _COMMANDS else 0
    try:
        name = _parser().parse_args(arguments[:1]).command
        with _guarded():
            done = _run(_COMMANDS[name], arguments[1:], program or f"augsuite {name}")
        return done if isinstance(done, int) else done.exit_status
    except SystemExit as stop:  # argparse's way to end, after --help or a bad flag
        return (error_status or int(stop.code)) if stop.code else 0
    except UsageError as error:
        print(f"error: {legible(str(error))}", file=sys.stderr)
        return error_status or 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except Exception:
        if not error_status:
            raise
        traceback.print_exc()
        return error_status


def run(arguments: Sequence[str | float | os.PathLike[str]]) -> Results:
    """Run a suite, `rank` or `decode` as `main` does, and return the results: their `rows` and `exit_status`.

    Raises UsageError for bad flags, and where else the command would print an error in place of its results.
    """
    words, commands = _words(arguments), [*SUITES, "rank", DECODE]
    if not words or words[0] not in commands:
        raise UsageError(f"the first word must be a command that gives rows: {', '.join(commands)}")
    try:
        with _guarded():
            done = _run(_COMMANDS[words[0]], words[1:], f"augsuite {words[0]}")
    except SystemExit as stop:
        raise bad_flags(stop) from None
    if isinstance(done, int):
        raise UsageError("these flags only print something, and give no rows")
    return done


def as_tests(arguments: Sequence[str | float | os.PathLike[str]]) -> Callable[..., None]:
    """Make a pytest test of each row: `test_mine = augsuite.as_tests(["image", "--impl", "mine.py"])`.

    The flags are a runner's, with QA as the default mode. Relative paths start at the calling file's folder.
    """
    from augsuite.cli import pytest_tests  # nothing else needs pytest

    caller = sys._getframe(1).f_globals.get("__file__")
    return pytest_tests.make_test(_words(arguments), Path(caller).absolute().parent if caller else Path.cwd())


def _words(arguments: Sequence[str | float | os.PathLike[str]]) -> list[str]:
    if isinstance(arguments, str):
        raise TypeError(f"give a list of words, such as {arguments.split()}")
    return [os.fspath(each) if isinstance(each, os.PathLike) else str(each) for each in arguments]


def _parser() -> argparse.ArgumentParser:
    from augprim import __version__  # not at the top: the references must load without augprim

    listed = (f"  {name + ' [SUITE]' * each.takes_suite:<17}{each.summary}" for name, each in _COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="augsuite",
        usage="%(prog)s COMMAND [options]",
        description="\n".join(["Say whether augmentation kernels are right, and how fast.", "", "commands:", *listed]),
        epilog=f"SUITE is one of {', '.join(SUITES)} (default: image). Each command has its own --help.\n"
        "To start: augsuite image --case_list 21 36 --test_type 1 --qa_mode 1",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=_COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    return parser


@contextlib.contextmanager
def _guarded() -> Iterator[None]:
    """Within this, a signal is a Ctrl-C, and an error that the user must mend is a UsageError."""
    try:
        with interrupts.termination_as_ctrl_c():
            yield
    except OSError as error:
        raise UsageError(str(error)) from error
    except MemoryError as error:
        raise out_of_memory(error) from None


def _run(command: _Command, arguments: list[str], program: str) -> Results | int:
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.encoding.lower().startswith("utf"):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' reasons and file names are in any script
    if (flag := command.reports_flag) and (folder := _folder_named(flag, arguments)):
        _WITHDRAW[flag](folder)
    if command.needs_dependencies:
        dependencies.require()
        from augsuite.plan import own_cases

        own_cases.forget()
    keywords = {"suite": command.suite} if command.suite else {}
    if command.takes_suite:
        keywords["suite"] = arguments.pop(0) if arguments and arguments[0] in SUITES else "image"
        program = f"{program} [{'|'.join(SUITES)}]"
    function = pkgutil.resolve_name(f"augsuite.{command.function}")
    done: Results | int = function(arguments=arguments, program=program, **keywords)
    return done


def _folder_named(flag: str, arguments: Sequence[str]) -> Path | None:
    """Find the value of `flag`, however wrong the other flags are. Return None if they ask only to print something."""
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    parser.add_argument(flag, dest="folder", type=Path, nargs="?")
    parser.add_argument("-h", "--help", "--list", "--results", dest="prints", nargs="*")
    with contextlib.suppress(argparse.ArgumentError):
        given, _ = parser.parse_known_args(arguments)
        return given.folder if given.prints is None else None
    return None
