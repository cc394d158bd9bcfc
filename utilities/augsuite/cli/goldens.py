"""`augsuite goldens` writes the references' results as goldens."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from augsuite import bundled, domains, saving
from augsuite.cli import flags
from augsuite.domains import scanning
from augsuite.errors import UsageError
from augsuite.plan import own_cases, planner, selection
from augsuite.plan.jobs import Mode
from augsuite.results import BadFile
from augsuite.text import one_line


def run(suite: str, arguments: Sequence[str], program: str) -> int:
    domain = domains.load(suite)
    parser = argparse.ArgumentParser(prog=program, description="Make goldens from the float64 references.")
    parser.add_argument("--output_path", type=Path, metavar="DIR", help="default: the checkout's REFERENCE_OUTPUT")
    flags.add_cases_flag(parser.add_argument)
    flags.add_case_flags(parser)
    domain.add_flags(parser)
    flags.add_convention_flag(parser.add_argument, "make them by these conventions")
    flags.add_skip_flag(parser)
    options = flags.to_options(suite, parser.parse_args(arguments), mode=Mode.QA)

    from augsuite.engine.expected import goldens
    from augsuite.reports import terminal

    domain = own_cases.domain_of(options)
    cases = selection.select_cases(domain, options)
    inputs = domain.inputs(options, bundled.ROOT, large=False)
    is_other = inputs.overrides or options.convention or any(case.declared_at for case in cases)
    if options.output_path is None and (is_other or not inputs.have_goldens):
        raise UsageError(
            "goldens for other inputs, cases or conventions need an --output_path, so that the bundled ones are kept"
        )
    files, pairs, passed_over = planner.find_files(domain, inputs, cases)
    root, made = options.output_path or bundled.in_checkout(bundled.GOLDENS), False
    saving.require_writable(root)
    cases = [case for case in cases if case.reference]  # a random case has none
    if options.output_path:  # without it, both the inputs and the goldens are the bundled ones
        for case in cases:
            goldens.require_replaceable(root, domain, case, inputs, pairs.get(case.number, files))
    causes: dict[str, str] = {}
    for case in cases:
        written = goldens.write(root, domain, case, inputs, pairs.get(case.number, files), options.mark)
        causes |= written.bad_files
        made |= written.manifest is not None
        for sample in written.left_out.values():
            print(one_line(f"{case.name}: left out {sample}"))
        print(written.manifest or f"{case.name}: no sample is left")
    scanning.warn(passed_over)
    terminal.name_bad_files(BadFile.sorted(causes), options.skip_bad_files)
    made_none = bool(cases) and not made
    return 2 if made_none or (causes and not options.skip_bad_files) else 0
