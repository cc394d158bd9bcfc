"""`augsuite header` prints `augsuite.h`."""

import argparse
from collections.abc import Sequence

from augsuite import domains
from augsuite.implementations.c_library.header import Entry, header
from augsuite.plan.jobs import SUITES


def run(arguments: Sequence[str], program: str) -> int:
    parser = argparse.ArgumentParser(
        prog=program, description="Print augsuite.h, which declares a C function for each case, for --impl libmine.so."
    )
    parser.parse_args(arguments)
    entries = (
        Entry(domain.name, case, domain.layouts_of(case), domain.depths_of(case))
        for domain in map(domains.load, SUITES)
        for case in domain.cases
    )
    print(header(entries), end="")
    return 0
