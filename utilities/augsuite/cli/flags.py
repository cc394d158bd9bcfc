"""The flags of the four runners and of `rank`, and how any command's flags become `Options`."""

from __future__ import annotations

import argparse
import ast
import dataclasses
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from augprim.batches.formats import MOST_CHANNELS
from augsuite.cases import Case
from augsuite.conventions import PRESETS, Mark
from augsuite.domains import Domain
from augsuite.errors import UsageError
from augsuite.plan import own_cases
from augsuite.plan.jobs import SUITES, Mode
from augsuite.plan.options import DecodeOptions, Options

_BACKENDS = {"host": "host", "gpu": "gpu", "hip": "gpu", "cuda": "gpu"}
_MOST_LABELS = 16
_MODES = {(0, 0): Mode.UNIT, (0, 1): Mode.QA, (1, 0): Mode.PERFORMANCE, (1, 1): Mode.PERFORMANCE_QA}
_SWITCHES = ("single_image", "toggle", "preserve_output")  # RPP spells these as 0 or 1
_DEFAULTS = {
    "bit_depths": "all; each case's first in performance QA",
    "batch_size": "1; 3 in QA; 8 in performance QA; fewer of large scans",
    "jobs": "as cores and memory allow; 1 on a GPU or to time",
    "num_runs": str(Options.num_runs),
    "baseline": "in performance QA, the fastest installed peer that does the same work",
}


class Parser(argparse.ArgumentParser):
    """For a command that can also be run from Python, where a bad flag is raised with its reason."""

    def error(self, message: str) -> NoReturn:
        try:
            super().error(message)
        except SystemExit as stop:
            stop.add_note(message)  # for `errors.bad_flags`
            raise


def to_options(suite: str, flags: argparse.Namespace, **others: Any) -> Options:
    """Copy each flag to the field of its name, unless `others` has one. A flag that is None leaves the default."""
    given = vars(flags)
    mode = _MODES[given.get("test_type") or 0, given.get("qa_mode") or 0]
    switches = {name: bool(given[name]) for name in _SWITCHES if given.get(name) is not None}
    made = {"suite": suite, "mode": mode, "profiling": given.get("profiling") == "YES"}
    options = Options(**fields_of(Options, given | switches | made | others))
    if len(options.baseline_commit) > len(options.baseline):
        raise UsageError("--baseline_commit names more commits than there are baselines: give each with --baseline")
    return own_cases.find(options, everything=bool(given.get("list"))) if suite in SUITES else options


def fields_of(kind: type[Options | DecodeOptions], given: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the values that are given for the fields of `kind`, with lists as tuples."""
    values = ((field.name, given.get(field.name)) for field in dataclasses.fields(kind))
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values if value is not None}


def runner_parser(
    domain: Domain, program: str, description: str = "", defaults: Mapping[str, str] = _DEFAULTS, modes: bool = True
) -> argparse.ArgumentParser:
    """Make a runner's parser. `defaults` are for --help; without `modes` the command always times, as `rank` does."""
    parser = Parser(
        prog=program,
        usage="%(prog)s [options]",
        description=description or f"Check and time the {domain.name} kernels.",
        epilog=f"exit status: 0 no new failure; 1 a row failed or crashed; 2 bad usage or input, or nothing ran\n\n"
        f"{case_table(domain)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )

    add = parser.add_argument_group("mode").add_argument
    if modes:
        add("--test_type", type=int, choices=(0, 1), default=0, help="0 run once (default), 1 time")
        add("--qa_mode", type=int, choices=(0, 1), default=0, help="1 is QA: of the output, or if timed, of speed")
        add("--sweep", type=positive, default=0, metavar="N", help="N more trials a variant, on random inputs")
        add("--quick", action="store_true", help="QA of the input files alone, without the edge inputs")
        if domain.name == "image":
            add("--exhaustive", action="store_true", help="QA of U8 ops of one pixel also takes every colour")
    add("--backend", type=backend_name, default="host", metavar="host|gpu", help="default: host; HIP and CUDA mean gpu")
    add(
        "--impl",
        default="augprim",
        metavar="X",
        help="what to test: augprim (default), a peer such as opencv, an entry point, a module, or a .py or .so file",
    )
    add_commit_flag(add)
    add_cases_flag(add)
    add("--rpp_lib", type=Path, metavar="FILE", help="librpp.so, for the peer rpp (default: $RPP_LIB, or the loader's)")

    add_convention_flag(add, "check by these conventions, as @augsuite.differs does")
    add("--within", type=_limit, metavar="N", help="each value may be off by N levels; outside pictures, by N")

    add = add_case_flags(parser).add_argument
    add("--variants", nargs="+", metavar="TEXT", help="only sub-variants whose name contains one of these")
    layouts = ", ".join(dict.fromkeys(layout for layout, _ in domain.layouts if layout))
    layouts += f", or PKD<n> or PLN<n> with n from 2 to {MOST_CHANNELS}" * domain.has_any_channels
    only_these = f"only variants whose input and output both have one of these layouts: {layouts}"

    def layout(text: str) -> str:
        if not domain.has_layout(text.upper()):  # argparse would list dozens
            raise argparse.ArgumentTypeError(f"invalid choice: {text!r} (this suite has {layouts or 'none'})")
        return text.upper()

    add(
        "--layouts",
        nargs="+",
        type=layout,
        choices=domain.layout_names,
        metavar="LAYOUT",
        help=only_these if layouts else argparse.SUPPRESS,
    )
    add(
        "--bit_depths",
        nargs="+",
        type=str.upper,
        choices=domain.depth_names,
        help=f"the same for depths (default: {defaults['bit_depths']})",
    )
    if modes:
        only_failed = (
            "only what failed in this run (its folder or results.json), with its flags unless others are given"
        )
        add("--rerun_failed", type=Path, metavar="RUN", help=only_failed)
    add("--list", action="store_true", help="print the cases and exit")

    add_known_failure_flags(parser)
    domain.add_flags(parser)
    add_skip_flag(parser)
    add = parser.add_argument_group("calls").add_argument
    add("--batch_size", type=positive, metavar="N", help=f"default: {defaults['batch_size']}")
    add("--single_image", type=int, choices=(0, 1), default=0, help="1 is --batch_size 1")
    add(
        "--param",
        nargs="+",
        type=_assignment,
        metavar="NAME=VALUE",
        help="in place of a case's own value, such as size=540,960",
    )
    add("--reference_path", type=Path, metavar="DIR", help="other goldens: ours, or RPP's test_suite folder")
    add("--sample", type=positive, metavar="N", help="only so many of the input files or subjects, drawn by --seed")
    add("--seed", type=int, default=0, metavar="N", help="of --sample, the sweep and the timed rounds (default: 0)")
    add("--threads", type=positive, metavar="N", help="threads of a kernel and of its baselines (default: all cores)")
    add(
        "--jobs",
        type=whole,
        metavar="N",
        help=f"worker processes (default: {defaults['jobs']}); 0 for none, under a debugger",
    )
    add("--cluster", metavar="ADDRESS", help="send the jobs to this Dask scheduler, such as tcp://head:8786")
    add(
        "--timeout", type=duration, default=300.0, metavar="S", help="limit for one variant on one batch (default: 300)"
    )

    add = parser.add_argument_group("timing").add_argument
    add(
        "--num_runs",
        type=positive,
        default=Options.num_runs,
        metavar="N",
        help=f"timed rounds (default: {defaults['num_runs']})",
    )
    add(
        "--baseline",
        nargs="+",
        metavar="X",
        help=f"what to compare with, named as for --impl (default: {defaults['baseline']})",
    )
    add("--baseline_commit", nargs="+", metavar="COMMIT", help="as --commit, for each --baseline in turn")
    add("--cold", action="store_true", help="empty the caches before each timed call")
    add(
        "--profiling",
        type=str.upper,
        choices=("YES", "NO"),
        default="NO",
        help="YES also times each kernel, in a timed run",
    )

    add = parser.add_argument_group("output").add_argument
    add("--output_path", type=Path, metavar="DIR", help="where the files go (default: a new dated folder)")
    add("--preserve_output", type=int, choices=(0, 1), default=1, help="0 deletes the dated folders of earlier runs")
    return parser


def add_convention_flag(add: Callable[..., object], purpose: str) -> None:
    takes = f"a preset ({', '.join(PRESETS)}), or NAME=VALUE such as border=reflect101"
    add("--convention", nargs="+", action="extend", type=_convention, metavar="X", help=f"{purpose}: {takes}")


def add_commit_flag(add: Callable[..., object]) -> None:
    add("--commit", help="record this as the commit under test (default: that of the repository where it lies)")


def add_cases_flag(add: Callable[..., object]) -> None:
    add("--cases", nargs="+", metavar="FILE", help="files or modules with cases of your own, by @augsuite.case")


def add_known_failure_flags(parser: argparse.ArgumentParser, writes: bool = True) -> None:
    add = parser.add_argument_group("known failures").add_argument
    listed = "rows that may fail: on each line a glob on the QA name, then # and the reason"
    add("--known_failures", type=Path, metavar="FILE", help=listed)
    if writes:
        add("--write_known_failures", type=Path, metavar="FILE", help="the same, and add the new failures to it")


def add_skip_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--skip_bad_files", action="store_true", help="files that cannot be read are named, but do not make it exit 2"
    )


def case_table(domain: Domain) -> str:
    lines = [("CaseNumber", "Functionality", "Sub-variants")] + [
        (str(case.number), case.name, labels(case)) for case in domain.cases
    ]
    width = max(len(name) for _, name, _ in lines)
    body = (f"{number:<12}{name:<{width}}  {subvariants}".rstrip() for number, name, subvariants in lines)
    return "\n".join(["Functionality Reference List", *body])


def labels(case: Case) -> str:
    """List the labels of a case's sub-variants; of very many, only the first and the last."""
    every = [subvariant.label for subvariant in case.subvariants if subvariant.label]
    return ", ".join(every if len(every) <= _MOST_LABELS else [*every[:4], "...", every[-1]])


def add_case_flags(parser: argparse.ArgumentParser, title: str = "selection") -> argparse._ArgumentGroup:
    group = parser.add_argument_group(title)
    add = group.add_argument
    add("--case_list", nargs="+", type=str.lower, metavar="CASE", help="numbers or names, run in this order")
    add("--case_start", type=int, metavar="N", help="the first case of a range")
    add("--case_end", type=int, metavar="N", help="the last case of a range")
    add("--skip_cases", nargs="+", action="extend", type=str.lower, metavar="CASE", help="those to leave out")
    return group


def backend_name(text: str) -> str:
    if text.lower() not in _BACKENDS:
        raise argparse.ArgumentTypeError(f"must be host or gpu, not {text!r}")
    return _BACKENDS[text.lower()]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 0, not {text!r}")
    return int(text)


def float_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def duration(text: str) -> float:
    if not 0 < (seconds := float_or_nan(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number of seconds above 0, not {text!r}")
    return seconds


def _limit(text: str) -> float:
    if not 0 <= (number := float_or_nan(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number from 0 up, not {text!r}")
    return number


def _convention(text: str) -> str | tuple[str, Any]:
    word: str | tuple[str, Any] = text.lower()
    if "=" in text:
        name, value = _assignment(text.lower())
        word = name, {"true": True, "false": False}.get(str(value), value)
    try:
        return Mark("", (word,)).convention[0]
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or not name.isidentifier():
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, not {text!r}")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value
