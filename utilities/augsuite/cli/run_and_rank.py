"""`augsuite image`, `voxel`, `audio` and `misc`, and `rank`: a timed run with other defaults, listed worst first."""

from __future__ import annotations

import argparse
import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from augsuite import domains, machine, results, results_file
from augsuite.cli import flags
from augsuite.errors import NothingSelected, UsageError
from augsuite.plan import known_failures, own_cases
from augsuite.plan.jobs import Mode
from augsuite.plan.options import Options
from augsuite.plan.planner import Plan, make_plan
from augsuite.plan.selection import changes_depth

_ROUNDS = 9
_NEW_SHAPES = 7
_PATIENCE_MS = {"host": 80.0, "gpu": 15.0}
_SIZES = {"host": ("480", "640"), "gpu": ("1080", "1920")}
_BATCH_SIZES = {"host": 16, "gpu": 64}
_RAGGED_BATCH_SIZES = {"host": 32, "gpu": 256}
_WORKER_BYTES = 8 << 30  # what the float64 references of a few 4K pictures can take, beside a batch and its copies
_DEFAULTS = {
    "bit_depths": "U8 and F32",
    "batch_size": "16 generated pictures on the host and 64 on a GPU; if ragged, 32 and 256; of files, 8",
    "jobs": "as cores and memory allow; they prepare side by side and take turns to time",
    "num_runs": f"up to {_ROUNDS}, and fewer of slow calls",
    "baseline": "every installed peer",
}


def run(suite: str, arguments: Sequence[str], program: str) -> results.Results | int:
    domain = domains.load(suite)
    parser = flags.runner_parser(domain, program)
    given = parser.parse_args(arguments)
    if given.list:
        return _list_cases(suite, given)

    from augsuite import runner
    from augsuite.plan import rerun
    from augsuite.reports import terminal

    if given.rerun_failed is None:
        return runner.run(flags.to_options(suite, given), make_plan, terminal)
    earlier = rerun.load(given.rerun_failed, suite, given.output_path)
    words = rerun.stored_flags(earlier.run)
    theirs, ours = parser.parse_args(words), parser.parse_args(words)
    ours.convention = None if given.convention else ours.convention  # that flag adds to what is there
    plan = functools.partial(rerun.make_plan, earlier, flags.to_options(suite, theirs))
    return runner.run(flags.to_options(suite, parser.parse_args(arguments, ours)), plan, terminal)


def run_rank(suite: str, arguments: Sequence[str], program: str) -> results.Results | int:
    domain = domains.load(suite)
    description = f"Check every {suite} case, time it beside its peers and a copy, and list the worst first."
    if suite == "image":
        description += "\nWithout other inputs, --size is 480 640 on the host and 1080 1920 on a GPU."
    parser = flags.runner_parser(domain, program, description, _DEFAULTS, modes=False)
    parser.set_defaults(num_runs=None)
    add = parser.add_argument_group("ranking").add_argument
    add("--depth_changes", action="store_true", help="also the variants whose output has another of the depths")
    add("--no_new_shapes", action="store_true", help="do not also time single pictures of new shapes and regions")
    add("--results", type=Path, metavar="FILE", help="run nothing: print the table of this results.json")
    given = parser.parse_args(arguments)
    if given.list:
        return _list_cases(suite, given)

    from augsuite import runner  # only now, so that --help is quick
    from augsuite.reports import rank

    if given.results is None:
        options = flags.to_options(suite, given, mode=Mode.PERFORMANCE, num_runs=given.num_runs or _ROUNDS)
        new_shapes = 0 if suite != "image" or given.no_new_shapes else _NEW_SHAPES
        plan = functools.partial(
            _plan, depth_changes=given.depth_changes, may_stop_early=given.num_runs is None, new_shapes=new_shapes
        )
        return runner.run(_with_defaults(options), plan, rank)
    saved = results_file.load(given.results)
    if not saved.run.mode.timed:
        raise UsageError(f"{given.results} is of a run that timed nothing")
    if given.write_known_failures:
        raise UsageError("--write_known_failures needs a run: leave out --results")
    if given.known_failures:
        saved = known_failures.load(given.known_failures).applied_to(saved)
    rank.summarize(saved, [])
    return saved


def _list_cases(suite: str, given: argparse.Namespace) -> int:
    print(flags.case_table(own_cases.domain_of(flags.to_options(suite, given))))
    return 0


def _with_defaults(options: Options) -> Options:
    """Fill in rank's own defaults, which depend on one another."""
    size, batch_size, jobs = options.size, options.batch_size, options.jobs
    if options.suite == "image" and not (size or options.input_path1 or options.input_path2 or options.reference_path):
        size = _SIZES[options.backend]
    if not (batch_size or options.single_image):
        if size:
            batch_size = (_RAGGED_BATCH_SIZES if size == ("ragged",) else _BATCH_SIZES)[options.backend]
        elif options.suite in ("image", "audio"):
            batch_size = 8
    if jobs is None and options.cluster is None:
        jobs = max(min(machine.usable_cores(), machine.memory_bytes() // _WORKER_BYTES), 1)
    depths = options.bit_depths or ("U8", "F32")
    return dataclasses.replace(options, size=size, batch_size=batch_size, jobs=jobs, bit_depths=depths)


def _plan(options: Options, depth_changes: bool, may_stop_early: bool, new_shapes: int) -> Plan:
    plan, domain = make_plan(options), own_cases.domain_of(options)
    variants = [variant for variant in plan.variants if depth_changes or not changes_depth(domain, variant)]
    if not variants:
        raise NothingSelected("all the chosen variants change the depth: add --depth_changes")
    patience_ms = _PATIENCE_MS[options.backend] if may_stop_early else plan.settings.patience_ms
    settings = dataclasses.replace(plan.settings, ranking=True, new_shapes=new_shapes, patience_ms=patience_ms)
    return dataclasses.replace(plan, settings=settings, variants=variants)
