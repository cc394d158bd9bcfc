"""`augsuite image`, `voxel`, `audio` and `misc`. Their flags are in `flags`."""

from collections.abc import Sequence

from augsuite import domains
from augsuite.cli import flags


def run(suite: str, arguments: Sequence[str], program: str) -> int:
    domain = domains.load(suite)
    given = flags.runner_parser(domain, program).parse_args(arguments)
    if given.list:
        print(flags.case_table(domain))
        return 0

    from augsuite import runner
    from augsuite.plan import planner
    from augsuite.reports import terminal

    return runner.run(flags.to_options(suite, given), planner.make_plan, terminal)
