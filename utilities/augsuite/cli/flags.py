"""The flags that every runner has: RPP's, and ours."""

from __future__ import annotations

import argparse
import ast
import math
from pathlib import Path
from typing import Any

from augsuite.cases import Case
from augsuite.domains import Domain

_BACKENDS = {"host": "host", "gpu": "gpu", "hip": "gpu", "cuda": "gpu"}
_MOST_LABELS = 16


def runner_parser(domain: Domain, program: str, modes: bool = True) -> argparse.ArgumentParser:
    """Without `modes` it is for a command that always times, and has no flags that say otherwise."""
    parser = argparse.ArgumentParser(
        prog=program,
        usage="%(prog)s [options]",
        description=f"Check and time the {domain.name} kernels.",
        epilog=f"exit status: 0 all passed; 1 a row failed or crashed; 2 bad usage or input, or nothing ran\n\n"
        f"{case_table(domain)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )

    add = parser.add_argument_group("mode").add_argument
    if modes:
        add("--test_type", type=int, choices=(0, 1), default=0, help="0 run once (default), 1 time")
        add(
            "--qa_mode", type=int, choices=(0, 1), default=0, help="1 asks for QA: of the output, or if timed, of speed"
        )
        add("--sweep", type=positive, default=0, metavar="N", help="N more trials a variant, on random inputs")
    else:
        parser.set_defaults(test_type=1, qa_mode=0, sweep=0)
    add("--backend", type=backend_name, default="host", metavar="host|gpu", help="default: host; HIP and CUDA mean gpu")
    add(
        "--impl",
        default="augprim",
        metavar="X",
        help="what to test: augprim (default), a peer such as opencv or numpy, an entry point, a module or a .py file",
    )
    add("--rpp_lib", type=Path, metavar="FILE", help="librpp.so, for the peer rpp (default: $RPP_LIB, or the loader's)")

    add = _add_case_flags(parser).add_argument
    add("--variants", nargs="+", metavar="TEXT", help="only sub-variants whose name contains one of these")
    add(
        "--layouts",
        nargs="+",
        type=str.upper,
        choices=(layouts := list(dict.fromkeys(layout for layout, _ in domain.layouts if layout))),
        help="only variants whose input and output both have one of these layouts" if layouts else argparse.SUPPRESS,
    )
    add(
        "--bit_depths",
        nargs="+",
        type=str.upper,
        choices=list(dict.fromkeys(depth for pair in domain.depths for depth in pair)),
        help="the same for depths (default: all; each case's first in performance QA)",
    )
    add("--list", action="store_true", help="print the cases and exit")

    domain.add_flags(parser)
    add_skip_flag(parser)
    add = parser.add_argument_group("calls").add_argument
    add(
        "--batch_size",
        type=positive,
        metavar="N",
        help="default: 1; 3 in QA; 8 in performance QA; fewer of large scans",
    )
    add("--single_image", type=int, choices=(0, 1), default=0, help="1 is --batch_size 1")
    add(
        "--param",
        nargs="+",
        type=_assignment,
        default=[],
        metavar="NAME=VALUE",
        help="in place of a case's own value, such as size=540,960",
    )
    add("--reference_path", type=Path, metavar="DIR", help="other goldens: ours, or RPP's test_suite folder")
    add("--seed", type=int, default=0, metavar="N", help="of the sweep, and of the order in timed rounds (default: 0)")
    add("--threads", type=positive, metavar="N", help="threads of a kernel and of its baselines (default: all cores)")
    add(
        "--jobs",
        type=lambda text: 0 if text == "0" else positive(text),
        metavar="N",
        help="worker processes (default: all cores; 1 on a GPU or to time); 0 for none, under a debugger",
    )
    add("--cluster", metavar="ADDRESS", help="send the jobs to this Dask scheduler, such as tcp://head:8786")
    add(
        "--timeout", type=duration, default=300.0, metavar="S", help="limit for one variant on one batch (default: 300)"
    )

    add = parser.add_argument_group("timing").add_argument
    add("--num_runs", type=positive, default=100, metavar="N", help="timed rounds (default: 100)")
    add(
        "--baseline",
        nargs="+",
        default=[],
        metavar="X",
        help="what to compare with, named as for --impl (default: the first installed peer that does the same work)",
    )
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


def goldens_parser(domain: Domain, program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=program, description="Make goldens from the float64 references.")
    parser.add_argument("--output_path", type=Path, metavar="DIR", help="default: the checkout's REFERENCE_OUTPUT")
    _add_case_flags(parser)
    domain.add_flags(parser)
    add_skip_flag(parser)
    return parser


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
    """Those of its sub-variants; of very many, only the first and the last."""
    every = [subvariant.label for subvariant in case.subvariants if subvariant.label]
    return ", ".join(every if len(every) <= _MOST_LABELS else [*every[:4], "...", every[-1]])


def _add_case_flags(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("selection")
    group.add_argument("--case_list", nargs="+", metavar="CASE", help="numbers or names, run in this order")
    group.add_argument("--case_start", type=int, metavar="N", help="the first case of a range")
    group.add_argument("--case_end", type=int, metavar="N", help="the last case of a range")
    return group


def backend_name(text: str) -> str:
    if text.lower() not in _BACKENDS:
        raise argparse.ArgumentTypeError(f"must be host or gpu, not {text!r}")
    return _BACKENDS[text.lower()]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def duration(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number of seconds above 0, not {text!r}")
    return seconds


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or not name.isidentifier():
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, not {text!r}")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value
