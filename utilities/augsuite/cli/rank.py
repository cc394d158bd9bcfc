"""The command: a timed run with other defaults, shown as a league table."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from augsuite import domains, machine, results
from augsuite.cli import flags
from augsuite.domains import Domain
from augsuite.errors import NothingSelected, UsageError
from augsuite.plan.planner import Plan, make_plan
from augsuite.plan.selection import changes_depth

_ROUNDS = 9
_PATIENCE_MS = {"host": 80.0, "gpu": 15.0}
_SIZES = {"host": ["480", "640"], "gpu": ["1080", "1920"]}
_BATCH_SIZES = {"host": 16, "gpu": 64}
_RAGGED_BATCH_SIZES = {"host": 32, "gpu": 256}
_WORKER_BYTES = 8 << 30  # what the float64 references of a few 4K pictures can take, beside a batch and its copies
_DEFAULTS = {
    "bit_depths": "the same for depths (default: U8 and F32)",
    "batch_size": "default: 16 generated pictures on the host and 64 on a GPU; if ragged, 32 and 256; of files, 8",
    "size": "of the generated pictures, or `ragged` (default: 480 640 on the host, 1080 1920 on a GPU)",
    "jobs": "workers, which prepare side by side and take turns to time (default: as cores and memory allow)",
    "num_runs": f"timed rounds (default: up to {_ROUNDS}, and fewer of slow calls)",
    "baseline": "what to compare with, named as for --impl (default: every installed peer)",
}


def run(suite: str, arguments: Sequence[str], program: str) -> int:
    domain = domains.load(suite)
    given = _parser(domain, program).parse_args(arguments)
    if given.list:
        print(flags.case_table(domain))
        return 0

    from augsuite import runner  # only now, so that --help is quick
    from augsuite.reports import rank_table

    if given.results is None:
        return runner.run(domain, given, _plan, rank_table)
    saved = results.load(given.results)
    if not saved.run.mode.timed:
        raise UsageError(f"{given.results} is of a run that timed nothing")
    rank_table.summarize(saved, [])
    return saved.exit_status


def _parser(domain: Domain, program: str) -> argparse.ArgumentParser:
    parser = flags.runner_parser(domain, program, modes=False)
    parser.description = (
        f"Check every {domain.name} case, time it beside its peers and a copy, and list the worst first."
    )
    parser.set_defaults(num_runs=None)
    for action in parser._actions:
        action.help = _DEFAULTS.get(action.dest, action.help)
    add = parser.add_argument_group("ranking").add_argument
    add("--depth_changes", action="store_true", help="also the variants whose output has another of the depths")
    add("--results", type=Path, metavar="FILE", help="run nothing: print the table of this results.json")
    return parser


def _plan(domain: Domain, given: argparse.Namespace) -> Plan:
    """Fills in the defaults of `given`, which depend on one another."""
    backend, hurried = given.backend, given.num_runs is None
    given.num_runs = given.num_runs or _ROUNDS
    given.bit_depths = given.bit_depths or ["U8", "F32"]
    if domain.name == "image" and not (given.size or given.input_path1 or given.input_path2 or given.reference_path):
        given.size = _SIZES[backend]
    if size := getattr(given, "size", None):
        usual = (_RAGGED_BATCH_SIZES if size == ["ragged"] else _BATCH_SIZES)[backend]
        given.batch_size = given.batch_size or (1 if given.single_image else usual)
    elif domain.name in ("image", "audio") and not given.single_image:
        given.batch_size = given.batch_size or 8
    if given.jobs is None and given.cluster is None:
        given.jobs = max(min(machine.usable_cores(), machine.memory_bytes() // _WORKER_BYTES), 1)

    plan = make_plan(domain, given)
    variants = [variant for variant in plan.variants if given.depth_changes or not changes_depth(domain, variant)]
    if not variants:
        raise NothingSelected("all the chosen variants change the depth: add --depth_changes")
    settings = dataclasses.replace(plan.settings, every_peer=True)
    if hurried:
        settings = dataclasses.replace(settings, patience_ms=_PATIENCE_MS[backend])
    return dataclasses.replace(plan, settings=settings, variants=variants)
