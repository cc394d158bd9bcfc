"""From the flags of `augsuite nightly` to plans. Each suite gets those of the runners' flags that it knows."""

from __future__ import annotations

import argparse
import dataclasses
import hashlib
import importlib.util
import json
import os
import platform
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from augsuite import domains
from augsuite.cli import flags
from augsuite.decode import plan as decode
from augsuite.domains import Domain
from augsuite.errors import NothingSelected, UsageError
from augsuite.machine import usable_cores
from augsuite.plan.jobs import DECODE, Mode
from augsuite.plan.planner import Plan, make_plan
from augsuite.plan.selection import require_variant_words

_ROUNDS = 21
_NOT_AT_NIGHT = ("test_type", "qa_mode", "output_path", "preserve_output", "profiling", "list")
_DECODE_BATCH, _FEWEST_DECODE_BATCHES = 32, 4
_GPU_PROBE = "import augprim; augprim.batch([], dtype='U8').gpu()"


class Step(NamedTuple):
    domain: Domain | None  # None for the decode suite
    plan: Plan
    flags: argparse.Namespace

    def inputs_hash(self) -> str:
        """Of the files' names and sizes, not of their folder, which moves with the checkout. Histories store it."""
        files = [(path.name, path.stat().st_size if os.path.isfile(path) else 0) for path, _ in self.plan.files]
        return hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16]


def parser(program: str, suites: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program,
        usage="%(prog)s --history DIR [options]",
        description="Check and time the kernels, add the night to a history, and report what changed. Other flags of "
        "the runners, such as --impl, --threads, --num_runs (default: 21) and the inputs, go to each suite that has "
        "them.",
        epilog="exit status: 0 all is well; 1 a failure or a regression; 2 bad usage or input, or nothing ran",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--history", type=Path, required=True, metavar="DIR", help="holds the nights, the workbook and the page")
    add("--suites", nargs="+", choices=suites, default=suites, help="default: all")
    add("--backend", nargs="+", metavar="host|gpu", help="default: host, and for augprim the GPU if there is one")
    add(
        "--machine", default=platform.node(), metavar="NAME", help="for hosts whose name changes (default: %(default)s)"
    )
    add("--accept", action="store_true", help="take tonight's regressions and newly skipped rows as usual from now on")
    add = parser.add_argument_group(
        "selection, as in the runners; a suite with no such variant is left out"
    ).add_argument
    add("--case_list", nargs="+", type=str.lower, metavar="CASE", help="numbers or names")
    add("--case_start", type=int, metavar="N", help="the first case of a range")
    add("--case_end", type=int, metavar="N", help="the last case of a range")
    add("--layouts", nargs="+", type=str.upper, metavar="LAYOUT", help="such as PKD3")
    add("--bit_depths", nargs="+", type=str.upper, metavar="DEPTH", help="default: check all, time each case's first")
    return parser


def steps(own: argparse.Namespace, others: Sequence[str], program: str) -> list[Step]:
    """All the checks, then all the timing. Raises UsageError before anything has run."""
    chosen = {suite: None if suite == DECODE else domains.load(suite) for suite in own.suites}
    _require_known(own, chosen)
    found: list[Step] = []
    unknown = list(others)
    backends = own.backend
    for domain in chosen.values():
        runner = flags.runner_parser(domain, program) if domain else _decode_parser(program)
        runner.allow_abbrev = False
        runner.set_defaults(num_runs=_ROUNDS, **dict.fromkeys(_NOT_AT_NIGHT))
        given, left = runner.parse_known_args(others)
        unknown = [word for word in unknown if word in left]
        if refused := [name for name in _NOT_AT_NIGHT if getattr(given, name) is not None]:
            raise UsageError(f"--{refused[0]} is a flag of the runners that a nightly run does not take")
        backends = backends or ["host", *(["gpu"] if given.impl == "augprim" and _has_gpu(given.cluster) else [])]
        if _narrow(given, own, domain):
            for backend in dict.fromkeys(runner.parse_args(["--backend", name]).backend for name in backends):
                asked = vars(given) | {"backend": backend, "qa_mode": 1}
                found += _steps_of(domain, asked) if domain else _decode_steps(argparse.Namespace(**asked))
    if unknown:
        raise UsageError(f"no chosen suite takes {' '.join(unknown)}")
    if not found:
        raise UsageError("no variant of the chosen suites has these cases, --layouts, --bit_depths and --variants")
    require_variant_words(given.variants, {variant.subvariant for step in found for variant in step.plan.variants})
    return sorted(found, key=lambda step: step.plan.settings.mode.timed)


def _steps_of(domain: Domain, given: dict[str, Any]) -> Iterator[Step]:
    checking = argparse.Namespace(**given | {"test_type": 0, "baseline": [], "cold": False})
    timing = argparse.Namespace(**given | {"test_type": 1, "sweep": 0})
    try:
        yield Step(domain, make_plan(domain, checking, whole_selection=False), checking)
        # Performance QA's variants, batches and peers, without its gate: a night is judged against earlier nights.
        plan = make_plan(domain, timing, whole_selection=False)
        # What plain timing leaves out by default, such as the higher ranks, would not fit in a night.
        usual = set(make_plan(domain, argparse.Namespace(**vars(timing) | {"qa_mode": 0}), False).variants)
    except NothingSelected:
        return
    settings = dataclasses.replace(plan.settings, mode=Mode.PERFORMANCE, nightly=True)
    if variants := [variant for variant in plan.variants if variant in usual]:
        yield Step(domain, dataclasses.replace(plan, settings=settings, variants=variants), timing)


def _decode_parser(program: str) -> argparse.ArgumentParser:
    """Those of the runners' flags that mean something for a pipeline."""
    parser = argparse.ArgumentParser(prog=program)
    add = parser.add_argument
    add("--backend", type=flags.backend_name)
    add("--impl", default="augprim")
    add("--cluster")
    add("--input_path1", type=Path)
    add("--variants", nargs="+")
    add("--batch_size", type=flags.positive, default=_DECODE_BATCH)
    add("--threads", type=flags.positive, default=usable_cores())
    add("--num_runs", type=flags.positive)
    add("--seed", type=int, default=0)
    add("--jobs", type=int)
    add("--timeout", type=flags.duration, default=300.0)
    flags.add_skip_flag(parser)
    parser.set_defaults(case_list=list(decode.PIPELINES), layouts=None, bit_depths=None)
    return parser


def _decode_steps(given: argparse.Namespace) -> Iterator[Step]:
    """A pipeline is checked where it is timed, so there is one step. It runs augprim, and only on this machine."""
    if given.impl != "augprim" or given.cluster is not None:
        return
    asked = decode.parser(DECODE).parse_args([])
    asked.inputs, asked.device = given.input_path1, "gpu" if given.backend == "gpu" else "cpu"
    batches = max(2 * given.threads, _FEWEST_DECODE_BATCHES)  # in a round
    asked.batch_size, asked.warm_up, asked.images = given.batch_size, batches, batches * given.batch_size
    asked.threads, asked.jobs, asked.timeout = [given.threads], given.jobs, given.timeout
    asked.seed, asked.skip_bad_files = abs(given.seed), given.skip_bad_files
    plan = decode.make_plan(asked, list(dict.fromkeys(given.case_list)))
    variants = [
        variant
        for variant in plan.variants
        if (not given.layouts or variant.input_layout in given.layouts)
        and (not given.bit_depths or variant.input_depth in given.bit_depths)
        and (not given.variants or any(text.lower() in variant.subvariant for text in given.variants))
    ]
    settings = dataclasses.replace(plan.settings, rounds=given.num_runs, nightly=True)
    if variants:
        yield Step(None, dataclasses.replace(plan, settings=settings, variants=variants), asked)


def _words(domain: Domain | None) -> dict[str, set[str]]:
    if domain is None:  # by name alone, since a number is meant for a kernel
        forms = decode.PIPELINES.values()
        layouts, depths = {form.layout for form in forms}, {form.depth for form in forms}
        return {"case_list": set(decode.PIPELINES), "layouts": layouts, "bit_depths": depths}
    return {
        "case_list": {word for case in domain.cases for word in (str(case.number), case.name)},
        "layouts": {layout for pair in domain.layouts for layout in pair},
        "bit_depths": {depth for pair in domain.depths for depth in pair},
    }


def _require_known(own: argparse.Namespace, chosen: Mapping[str, Domain | None]) -> None:
    for flag in ("case_list", "layouts", "bit_depths"):
        for word in getattr(own, flag) or ():
            if not any(word in _words(domain)[flag] for domain in chosen.values()):
                raise UsageError(f"--{flag}: there is no {word!r} in {', '.join(chosen)}")


def _narrow(given: argparse.Namespace, own: argparse.Namespace, domain: Domain | None) -> bool:
    """Hand on the part of the selection that fits this suite. False if there is none."""
    for flag, known in _words(domain).items():
        if asked := getattr(own, flag):
            setattr(given, flag, [word for word in asked if word in known])
            if not getattr(given, flag):
                return False
    if domain is None:
        return own.case_start is None and own.case_end is None
    given.case_start = own.case_start
    given.case_end = None if own.case_end is None else min(own.case_end, domain.last_case)
    return bool((own.case_start or 0) <= domain.last_case)


def _has_gpu(cluster: str | None) -> bool:
    """Asked in another process, because one that has touched CUDA keeps some of the GPU's memory."""
    if cluster is not None:
        from augsuite.engine.workers.cluster import has_gpu_worker

        return has_gpu_worker(cluster)
    if importlib.util.find_spec("cupy") is None:
        return False
    probe = subprocess.run([sys.executable, "-c", _GPU_PROBE], capture_output=True, text=True, check=False)
    if probe.returncode:
        print("note: the GPU is left out:", *probe.stderr.splitlines()[-1:], file=sys.stderr)
    return not probe.returncode
