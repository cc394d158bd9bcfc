"""`augsuite decode`. It reads its flags before the slow imports, so that --help is quick."""

from __future__ import annotations

from collections.abc import Sequence

from augsuite.decode import plan


def run(arguments: Sequence[str], program: str) -> int:
    flags = plan.parser(program).parse_args(arguments)
    planned = plan.make_plan(flags, [flags.pipeline])

    from augsuite.decode import running

    return running.run(planned, flags)
