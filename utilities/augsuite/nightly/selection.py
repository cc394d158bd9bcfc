"""From the flags of `augsuite nightly` to plans. Each suite gets those of the runners' flags that it knows."""

from __future__ import annotations

import argparse
import dataclasses
import hashlib
import importlib.util
import platform
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from augsuite import domains, flags
from augsuite.domains import Domain
from augsuite.errors import NothingSelected, UsageError
from augsuite.jobs import Mode
from augsuite.plan import Plan, make_plan

_ROUNDS = 21
_NOT_AT_NIGHT = ("test_type", "qa_mode", "output_path", "preserve_output", "profiling", "list")
_GPU_PROBE = "import augprim; augprim.batch([], dtype='U8').gpu()"


class Step(NamedTuple):
    domain: Domain
    plan: Plan
    flags: argparse.Namespace

    def setup(self) -> dict[str, Any]:
        """What two runs must share to be comparable. Not the inputs' folder, which moves with the checkout."""
        plan, settings = self.plan, self.plan.settings
        files = [(path.name, path.stat().st_size if path.is_file() else 0) for path, _ in plan.files]
        return {
            "suite": settings.suite,
            "mode": settings.mode,
            "backend": settings.backend,
            "impl": settings.implementation,
            "inputs": hashlib.sha256(ascii(files).encode()).hexdigest()[:16],
            "parameters": repr(sorted(settings.overrides)),
            "batch_size": plan.batch_size,
            "rounds": settings.rounds,
            "cold": settings.cold,
        }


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
    add("--accept", action="store_true", help="take tonight's regressions as the usual speed from now on")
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
    chosen = [domains.load(suite) for suite in dict.fromkeys(own.suites)]
    _require_known(own, chosen)
    found: list[Step] = []
    unknown = list(others)
    backends = own.backend
    for domain in chosen:
        runner = flags.runner_parser(domain, program)
        runner.allow_abbrev = False
        runner.set_defaults(num_runs=_ROUNDS, **dict.fromkeys(_NOT_AT_NIGHT))
        given, left = runner.parse_known_args(others)
        unknown = [word for word in unknown if word in left]
        if refused := [name for name in _NOT_AT_NIGHT if getattr(given, name) is not None]:
            raise UsageError(f"--{refused[0]} is a flag of the runners that a nightly run does not take")
        backends = backends or ["host", *(["gpu"] if given.impl == "augprim" and _has_gpu(given.cluster) else [])]
        if _narrow(given, own, domain):
            for backend in dict.fromkeys(runner.parse_args(["--backend", name]).backend for name in backends):
                found += _steps_of(domain, vars(given) | {"backend": backend, "qa_mode": 1})
    if unknown:
        raise UsageError(f"no chosen suite takes {' '.join(unknown)}")
    if not found:
        raise UsageError("no variant of the chosen suites has these cases, --layouts, --bit_depths and --variants")
    return sorted(found, key=lambda step: step.plan.settings.mode.timed)


def _steps_of(domain: Domain, given: dict[str, Any]) -> Iterator[Step]:
    checking = argparse.Namespace(**given | {"test_type": 0, "baseline": [], "cold": False})
    timing = argparse.Namespace(**given | {"test_type": 1, "sweep": 0})
    try:
        yield Step(domain, make_plan(domain, checking), checking)
        # Performance QA's variants, batches and peers, without its gate: a night is judged against earlier nights.
        plan = make_plan(domain, timing)
        # What plain timing leaves out by default, such as the higher ranks, would not fit in a night.
        usual = set(make_plan(domain, argparse.Namespace(**vars(timing) | {"qa_mode": 0})).variants)
    except NothingSelected:
        return
    settings = dataclasses.replace(plan.settings, mode=Mode.PERFORMANCE, nightly=True)
    if variants := [variant for variant in plan.variants if variant in usual]:
        yield Step(domain, dataclasses.replace(plan, settings=settings, variants=variants), timing)


def _words(domain: Domain) -> dict[str, set[str]]:
    return {
        "case_list": {word for case in domain.cases for word in (str(case.number), case.name)},
        "layouts": {layout for pair in domain.layouts for layout in pair},
        "bit_depths": {depth for pair in domain.depths for depth in pair},
    }


def _require_known(own: argparse.Namespace, chosen: Sequence[Domain]) -> None:
    for flag in ("case_list", "layouts", "bit_depths"):
        for word in getattr(own, flag) or ():
            if not any(word in _words(domain)[flag] for domain in chosen):
                raise UsageError(f"--{flag}: there is no {word!r} in {', '.join(domain.name for domain in chosen)}")


def _narrow(given: argparse.Namespace, own: argparse.Namespace, domain: Domain) -> bool:
    """Hand on the part of the selection that fits this suite. False if there is none."""
    for flag, known in _words(domain).items():
        if asked := getattr(own, flag):
            setattr(given, flag, [word for word in asked if word in known])
            if not getattr(given, flag):
                return False
    given.case_start = own.case_start
    given.case_end = None if own.case_end is None else min(own.case_end, domain.last_case)
    return bool((own.case_start or 0) <= domain.last_case)


def _has_gpu(cluster: str | None) -> bool:
    """Asked in another process, because one that has touched CUDA keeps some of the GPU's memory."""
    if cluster is not None:
        from augsuite.engine.cluster import has_gpu_worker

        return has_gpu_worker(cluster)
    if importlib.util.find_spec("cupy") is None:
        return False
    probe = subprocess.run([sys.executable, "-c", _GPU_PROBE], capture_output=True, text=True, check=False)
    if probe.returncode:
        print("note: the GPU is left out:", *probe.stderr.splitlines()[-1:], file=sys.stderr)
    return not probe.returncode
