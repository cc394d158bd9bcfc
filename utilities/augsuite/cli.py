"""The `augsuite` command. Only the standard library is imported until the dependencies are known to be there."""

from __future__ import annotations

import argparse
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

from augsuite import bundled
from augsuite.errors import UsageError
from augsuite.text import legible, one_line

_SUITES = ("image", "voxel", "audio", "misc")
_OF_HISTORY = ("nightly", "report", "compare")
_DEPENDENCIES = {
    "numpy": "numpy",
    "llvmlite": "llvmlite",
    "cv2": "opencv-python-headless",
    "PIL": "Pillow",
    "simplejpeg": "simplejpeg",
    "nibabel": "nibabel",
    "soundfile": "soundfile",
    "openpyxl": "openpyxl",
    "rich": "rich",
    "filelock": "filelock",
}


def main(arguments: Sequence[str] | None = None, program: str | None = None) -> int:
    """Run a command, such as `main(["image", "--qa_mode", "1"])`, and return its exit status.

    Jobs run in spawned processes, so a script must call this under `if __name__ == "__main__":`.
    `program` is the name that `--help` and errors show.
    """
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    parser = argparse.ArgumentParser(
        prog="augsuite",
        usage="%(prog)s COMMAND [options]",
        description=f"{', '.join(_SUITES)}: check and time those kernels. rank [SUITE]: time every case beside "
        "every installed peer, worst first. decode: time a pipeline from files to a "
        "network's input. goldens [SUITE]: make goldens from the references (default: image). "
        "samples: make the sample inputs. nightly: check and time them all, and say what "
        "changed. report: rebuild a history's workbook and page. compare: two runs. Each has its own --help.",
    )
    parser.add_argument("command", choices=[*_SUITES, "rank", "decode", "goldens", "samples", *_OF_HISTORY])
    try:
        command = parser.parse_args(arguments[:1]).command
        _require_dependencies()
        program = program or f"augsuite {command}"
        if command in _SUITES:
            return _run(command, arguments[1:], program)
        if command == "rank":
            return _rank(arguments[1:], program)
        if command == "decode":
            return _decode(arguments[1:], program)
        if command in _OF_HISTORY:
            return _history(command, arguments[1:], program)
        return (_goldens if command == "goldens" else _samples)(arguments[1:], program)
    except SystemExit as stop:  # argparse's way to end, after --help or a bad flag
        return int(stop.code or 0)
    except (UsageError, OSError) as error:
        print(f"error: {legible(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130


def _require_dependencies() -> None:
    missing = [package for module, package in _DEPENDENCIES.items() if importlib.util.find_spec(module) is None]
    if missing:
        raise UsageError(f"dependencies are missing: pip install {' '.join(missing)}")


def _run(suite: str, arguments: Sequence[str], program: str) -> int:
    from augsuite import domains, flags

    domain = domains.load(suite)
    given = flags.runner_parser(domain, program).parse_args(arguments)
    if given.list:
        print(flags.case_table(domain))
        return 0

    from augsuite import plan, runner

    return runner.run(domain, plan.make_plan(domain, given), given)


def _rank(arguments: Sequence[str], program: str) -> int:
    from augsuite.rank import command

    suite, rest = _suite_and_rest(arguments)
    return command.run(suite, rest, f"{program} [{'|'.join(_SUITES)}]")


def _suite_and_rest(arguments: Sequence[str]) -> tuple[str, Sequence[str]]:
    return (arguments[0], arguments[1:]) if arguments and arguments[0] in _SUITES else ("image", arguments)


def _decode(arguments: Sequence[str], program: str) -> int:
    from augsuite.decode import command

    return command.run(arguments, program)


def _history(command: str, arguments: Sequence[str], program: str) -> int:
    from augsuite.nightly import commands

    if command == "nightly":
        return commands.nightly(arguments, program, [*_SUITES, "decode"])
    return (commands.report if command == "report" else commands.compare)(arguments, program)


def _goldens(arguments: Sequence[str], program: str) -> int:
    from augsuite import domains, flags, plan, saving, selection
    from augsuite.engine import goldens
    from augsuite.reports import terminal
    from augsuite.results import BadFile

    suite, rest = _suite_and_rest(arguments)
    domain = domains.load(suite)
    given = flags.goldens_parser(domain, f"{program} [{'|'.join(_SUITES)}]").parse_args(rest)
    cases = selection.select_cases(domain, given)
    inputs = domain.inputs(given, bundled.ROOT, large=False)
    if given.output_path is None and (inputs.overrides or not inputs.have_goldens):
        raise UsageError("goldens for other inputs need an --output_path, so that the bundled ones are kept")
    files, pairs = plan.find_files(domain, inputs, cases)
    root, made = given.output_path or bundled.GOLDENS, False
    saving.require_writable(root)
    causes: dict[str, str] = {}
    for case in cases:
        if case.reference is None:  # random
            continue
        written = goldens.write(root, domain, case, inputs, pairs.get(case.number, files))
        causes |= written.bad_files
        made |= written.manifest is not None
        for sample in written.left_out.values():
            print(one_line(f"{case.name}: left out {sample}"))
        print(written.manifest or f"{case.name}: no sample is left")
    terminal.name_bad_files([BadFile(*each) for each in sorted(causes.items())], given.skip_bad_files)
    starved = not made and any(case.reference for case in cases)
    return 2 if starved or (causes and not given.skip_bad_files) else 0


def _samples(arguments: Sequence[str], program: str) -> int:
    parser = argparse.ArgumentParser(prog=program, description="Make the synthetic sample inputs.")
    parser.add_argument("--output_path", type=Path, default=bundled.ROOT, metavar="DIR", help="default: in place")
    root = parser.parse_args(arguments).output_path

    from augsuite import samples, saving

    saving.require_writable(root)
    samples.generate(root)
    print(root)
    return 0
