"""`augsuite image`, `voxel`, `audio` and `misc`."""

from collections.abc import Sequence

from augsuite import domains, flags


def run(suite: str, arguments: Sequence[str], program: str) -> int:
    domain = domains.load(suite)
    given = flags.runner_parser(domain, program).parse_args(arguments)
    if given.list:
        print(flags.case_table(domain))
        return 0

    from augsuite import plan, runner

    return runner.run(domain, given, plan.make_plan)
