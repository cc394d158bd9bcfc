"""`augsuite nightly`, `report` and `compare`. Each reads its flags before the slow imports, so --help is quick."""

from __future__ import annotations

import argparse
import dataclasses
import platform
from collections.abc import Sequence
from pathlib import Path

from augsuite import domains, interrupts, saving
from augsuite.cli import flags
from augsuite.errors import UsageError
from augsuite.nightly.plan import make_plans
from augsuite.plan import known_failures, own_cases, write_known_failures
from augsuite.plan.jobs import DECODE, SUITES
from augsuite.plan.options import by_flag
from augsuite.plan.planner import Plan, read_known_failures
from augsuite.reports import own_files
from augsuite.results_file import FILE_NAME

_ROUNDS = 21
_NOT_AT_NIGHT = ("test_type", "qa_mode", "output_path", "preserve_output", "profiling", "list", "rerun_failed")
_SELECTION = ("case_list", "case_start", "case_end", "skip_cases", "layouts", "bit_depths")


def nightly(arguments: Sequence[str], program: str) -> int:
    own, plans = plan_night(arguments, program)

    from augsuite.nightly import run_night, write
    from augsuite.nightly.history import History

    history = History(own.history)
    unsaved: list[str] = []
    with history.lock("run"):  # two at once would also spoil each other's times
        own_files.withdraw_night(history.folder)  # again, since a night that we waited for has rebuilt the page
        tonight, is_stored = run_night.run(
            history, plans, own.machine, own.accept, _named_cases(own, plans[0].known.cases), unsaved
        )
    if is_stored:
        with interrupts.deferred():
            write.rebuild(history, unsaved)
    elif tonight.rows:
        write.print_night(tonight)
    if own.write_known_failures and not tonight.interrupted:
        write_known_failures.add(own.write_known_failures, plans[0].known.cases, tonight.rows_with_runs, unsaved)
    saving.raise_if_any(unsaved)
    return 130 if tonight.interrupted else tonight.exit_status


def _named_cases(own: argparse.Namespace, sources: Sequence[str]) -> list[str]:
    """Return the words of --case_list, but for those that --skip_cases takes back, by number or by name."""
    skipped = set(own.skip_cases or ())
    cases = (case for suite in own.suites if suite != DECODE for case in own_cases.domain_with(suite, sources).cases)
    aliases = {word for case in cases if skipped.intersection(case.words) for word in case.words}
    return [word for word in own.case_list or () if word not in skipped | aliases]


def plan_night(arguments: Sequence[str], program: str) -> tuple[argparse.Namespace, list[Plan]]:
    """Return the command's own flags and the plans. Each suite gets those of the runners' flags that it knows."""
    own, others = _nightly_parser(program).parse_known_args(arguments)
    chosen = {name: value for name in _SELECTION if (value := getattr(own, name)) is not None}
    suites, unknown = [], by_flag(others)
    for suite in dict.fromkeys(own.suites):
        parser = _decode_parser(program) if suite == DECODE else flags.runner_parser(domains.load(suite), program)
        parser.allow_abbrev = False
        parser.set_defaults(num_runs=_ROUNDS, **dict.fromkeys(_NOT_AT_NIGHT))
        given, _ = parser.parse_known_args(others)
        unknown = [words for words in unknown if parser.parse_known_args(words)[1]]
        if refused := [name for name in _NOT_AT_NIGHT if getattr(given, name) is not None]:
            raise UsageError(f"--{refused[0]} is a flag of the runners that a nightly run does not take")
        suites.append(flags.to_options(suite, given, **chosen))
    if unknown:
        raise UsageError(f"no chosen suite takes {' '.join(word for words in unknown for word in words)}")
    cases = list(dict.fromkeys(source for options in suites for source in options.cases))
    known = read_known_failures(own.known_failures, own.write_known_failures, cases)
    return own, [dataclasses.replace(plan, known=known) for plan in make_plans(suites, own.backend or ())]


def _nightly_parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program,
        usage="%(prog)s --history DIR [options]",
        description="Check and time the kernels, add the night to a history, and report what changed. Other flags of "
        "the runners, such as --impl, --commit, --threads, --num_runs (default: 21) and the inputs, go to each suite "
        "that has them.",
        epilog="exit status: 0 all is well; 1 a failure or a regression; 2 bad usage or input, or nothing ran",
        allow_abbrev=False,
    )
    add, suites = parser.add_argument, [*SUITES, DECODE]
    add("--history", type=Path, required=True, metavar="DIR", help="holds the nights, the workbook and the page")
    add("--suites", nargs="+", choices=suites, default=suites, help="default: all")
    add(
        "--backend",
        nargs="+",
        type=flags.backend_name,
        metavar="host|gpu",
        help="default: host, and for augprim the GPU if there is one",
    )
    add(
        "--machine", default=platform.node(), metavar="NAME", help="for hosts whose name changes (default: %(default)s)"
    )
    add("--accept", action="store_true", help="take tonight's regressions and newly skipped rows as usual from now on")
    add = flags.add_case_flags(parser, "selection; a suite with no such variant is left out").add_argument
    add("--layouts", nargs="+", type=str.upper, metavar="LAYOUT", help="such as PKD3")
    add("--bit_depths", nargs="+", type=str.upper, metavar="DEPTH", help="default: check all, time each case's first")
    flags.add_known_failure_flags(parser)
    return parser


def _decode_parser(program: str) -> argparse.ArgumentParser:
    """Make a parser of those of the runners' flags that mean something for a pipeline."""
    parser = argparse.ArgumentParser(prog=program)
    add = parser.add_argument
    add("--impl")
    flags.add_commit_flag(add)
    add("--cluster")
    add("--input_path1", type=Path)
    add("--variants", nargs="+")
    for flag in ("--batch_size", "--threads", "--num_runs"):
        add(flag, type=flags.positive)
    add("--seed", type=int)
    add("--jobs", type=flags.whole)
    add("--timeout", type=flags.duration)
    flags.add_skip_flag(parser)
    return parser


def report(arguments: Sequence[str], program: str) -> int:
    parser = argparse.ArgumentParser(prog=program, description="Rebuild the workbook and the page of a history.")
    parser.add_argument("--history", type=Path, required=True, metavar="DIR", help="as given to `augsuite nightly`")
    given = parser.parse_args(arguments)

    from augsuite.nightly import write
    from augsuite.nightly.history import History

    history = History(given.history)
    if not history.paths():
        raise UsageError(f"{history.folder} holds no nights: `augsuite nightly --history DIR` adds one")
    own_files.require_own_history(history.folder)
    unsaved: list[str] = []
    write.rebuild(history, unsaved)
    saving.raise_if_any(unsaved)
    return 0


def compare(arguments: Sequence[str], program: str) -> int:
    parser = argparse.ArgumentParser(
        prog=program,
        description="Say what broke, slowed down or sped up from one run or night to another.",
        epilog="exit status: 0 all is well; 1 B has a failure or a regression; 2 bad usage or input",
    )
    parser.add_argument("A", type=Path, help=f"the earlier {FILE_NAME}, or its folder")
    parser.add_argument("B", type=Path, help="the later one")
    parser.add_argument("--summary", type=Path, metavar="FILE", help="also write the verdict there, in Markdown")
    flags.add_known_failure_flags(parser, writes=False)
    given = parser.parse_args(arguments)
    if given.summary:
        own_files.withdraw_summary(given.summary)

    from augsuite.nightly import findings, markdown, write

    known = known_failures.load(given.known_failures) if given.known_failures else None
    write.print_night(after := findings.compare(given.A, given.B, known))
    if given.summary:
        saving.save(given.summary, markdown.document(after))
    if after.interrupted and not after.exit_status:
        raise UsageError(f"{given.B} was interrupted, so its unfinished rows are unchecked: run it again")
    return after.exit_status
