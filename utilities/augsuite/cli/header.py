"""`augsuite header` prints `augsuite.h`."""

import argparse
import contextlib
import sys
from collections.abc import Sequence

from augsuite.cli import flags
from augsuite.errors import UsageError
from augsuite.implementations.c_library.header import Entry, header
from augsuite.plan import own_cases
from augsuite.plan.jobs import SUITES
from augsuite.plan.options import Options


def run(arguments: Sequence[str], program: str) -> int:
    parser = argparse.ArgumentParser(
        prog=program, description="Print augsuite.h, which declares a C function for each case, for --impl libmine.so."
    )
    only_these = "declare only the cases of these names or numbers, in whichever suites have them"
    parser.add_argument("--case_list", nargs="+", type=str.lower, default=(), metavar="CASE", help=only_these)
    flags.add_cases_flag(parser.add_argument)
    given = parser.parse_args(arguments)
    with contextlib.redirect_stdout(sys.stderr):  # what a user's file prints is no part of the header
        sources = own_cases.find(Options(suite=SUITES[0], cases=tuple(given.cases or ())), everything=True).cases
    domains = [own_cases.domain_with(suite, sources) for suite in SUITES]
    chosen = set(given.case_list)
    if unknown := chosen - {word for domain in domains for case in domain.cases for word in case.words}:
        raise UsageError(f"no suite has a case {min(unknown)!r}; a runner's --list prints them, and --cases adds yours")
    entries = (
        Entry(
            domain.name,
            case,
            domain.layouts_of(case),
            domain.depths_of(case, domain.depth_names),
            domain.takes_any_channels(case),
        )
        for domain in domains
        for case in domain.cases
        if not chosen or chosen.intersection(case.words)
    )
    print(header(entries), end="")
    return 0
