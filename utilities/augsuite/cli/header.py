"""`augsuite header` prints `augsuite.h`."""

import argparse
import contextlib
import sys
from collections.abc import Sequence

from augsuite.implementations.c_library.header import Entry, header
from augsuite.plan import own_cases
from augsuite.plan.jobs import SUITES
from augsuite.plan.options import Options


def run(arguments: Sequence[str], program: str) -> int:
    parser = argparse.ArgumentParser(
        prog=program, description="Print augsuite.h, which declares a C function for each case, for --impl libmine.so."
    )
    parser.add_argument(
        "--cases", nargs="+", default=(), metavar="FILE", help="files or modules with cases of your own"
    )
    given = Options(suite=SUITES[0], cases=tuple(parser.parse_args(arguments).cases))
    with contextlib.redirect_stdout(sys.stderr):  # what a user's file prints is no part of the header
        sources = own_cases.find(given, everything=True).cases
    entries = (
        Entry(
            domain.name,
            case,
            domain.layouts_of(case),
            domain.depths_of(case, domain.depth_names),
            domain.takes_any_channels(case),
        )
        for domain in (own_cases.domain_with(suite, sources) for suite in SUITES)
        for case in domain.cases
    )
    print(header(entries), end="")
    return 0
