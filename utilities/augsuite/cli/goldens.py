"""`augsuite goldens`."""

from collections.abc import Sequence

from augsuite import bundled, domains, saving
from augsuite.cli import flags
from augsuite.domains import scanning
from augsuite.errors import UsageError
from augsuite.plan import planner, selection
from augsuite.results import BadFile
from augsuite.text import one_line


def run(suite: str, arguments: Sequence[str], program: str) -> int:
    domain = domains.load(suite)
    given = flags.goldens_parser(domain, program).parse_args(arguments)

    from augsuite.engine.expected import goldens
    from augsuite.reports import terminal

    cases = selection.select_cases(domain, given)
    inputs = domain.inputs(given, bundled.ROOT, large=False)
    if given.output_path is None and (inputs.overrides or not inputs.have_goldens):
        raise UsageError("goldens for other inputs need an --output_path, so that the bundled ones are kept")
    files, pairs, passed_over = planner.find_files(domain, inputs, cases)
    root, made = given.output_path or bundled.in_checkout(bundled.GOLDENS), False
    saving.require_writable(root)
    cases = [case for case in cases if case.reference]  # a random case has none
    if given.output_path:  # without it, both the inputs and the goldens are the bundled ones
        for case in cases:
            goldens.require_replaceable(root, domain, case, inputs, pairs.get(case.number, files))
    causes: dict[str, str] = {}
    for case in cases:
        written = goldens.write(root, domain, case, inputs, pairs.get(case.number, files))
        causes |= written.bad_files
        made |= written.manifest is not None
        for sample in written.left_out.values():
            print(one_line(f"{case.name}: left out {sample}"))
        print(written.manifest or f"{case.name}: no sample is left")
    scanning.warn(passed_over)
    terminal.name_bad_files([BadFile(*each) for each in sorted(causes.items())], given.skip_bad_files)
    starved = bool(cases) and not made
    return 2 if starved or (causes and not given.skip_bad_files) else 0
