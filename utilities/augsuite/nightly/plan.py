"""Plans a night: for each suite and back end, a run that checks and a run that times."""

from __future__ import annotations

import dataclasses
import importlib.util
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from augsuite import machine
from augsuite.decode import plan as decode
from augsuite.errors import NothingSelected, UsageError
from augsuite.plan.jobs import DECODE, Mode
from augsuite.plan.options import DecodeOptions, Options
from augsuite.plan.own_cases import domain_of
from augsuite.plan.planner import Plan, make_plan
from augsuite.plan.selection import require_variant_words

_DECODE_BATCH, _FEWEST_DECODE_BATCHES = 32, 4
_GPU_PROBE = "import augprim; augprim.batch([], dtype='U8').gpu()"


def make_plans(suites: Sequence[Options], backends: Sequence[str]) -> list[Plan]:
    """Plan all the checks, then all the timing. Every suite comes with the whole selection, and gets its own part."""
    first, names = suites[0], [options.suite for options in suites]
    for flag in ("case_list", "skip_cases", "layouts", "bit_depths"):
        for word in getattr(first, flag):
            if not any(word in _known_words(options)[flag] for options in suites):
                raise UsageError(f"--{flag}: there is no {word!r} in {', '.join(names)}")
    backends = backends or ["host", *(["gpu"] if first.impl == "augprim" and _has_gpu(first.cluster) else [])]
    plans: list[Plan] = []
    for options in filter(None, map(_narrowed, suites)):
        plan_suite = _decode_plans if options.suite == DECODE else _kernel_plans
        for backend in dict.fromkeys(backends):
            plans += plan_suite(dataclasses.replace(options, backend=backend))
    if not plans:
        raise UsageError("no variant of the chosen suites has these cases, --layouts, --bit_depths and --variants")
    require_variant_words(first.variants, {variant.subvariant for plan in plans for variant in plan.variants})
    return sorted(plans, key=lambda plan: plan.settings.mode.timed)


def _kernel_plans(options: Options) -> Iterator[Plan]:
    try:
        yield make_plan(dataclasses.replace(options, mode=Mode.QA, baseline=(), cold=False), whole_selection=False)
        timing = dataclasses.replace(options, mode=Mode.PERFORMANCE_QA, sweep=0, quick=True, exhaustive=False)
        # Performance QA's variants, batches and peers, without its gate: a night is judged against earlier nights.
        plan = make_plan(timing, whole_selection=False)
        # What plain timing leaves out by default, such as the higher ranks, would not fit in a night.
        usual = set(make_plan(dataclasses.replace(plan.options, mode=Mode.PERFORMANCE), whole_selection=False).variants)
    except NothingSelected:
        return
    settings = dataclasses.replace(plan.settings, mode=Mode.PERFORMANCE, nightly=True)
    if variants := [variant for variant in plan.variants if variant in usual]:
        yield dataclasses.replace(plan, settings=settings, variants=variants)


def _decode_plans(options: Options) -> Iterator[Plan]:
    """A pipeline is checked where it is timed, so there is one plan. It runs augprim, and only on this machine."""
    if options.impl != "augprim" or options.cluster is not None:
        return
    threads, batch_size = options.threads or machine.usable_cores(), options.batch_size or _DECODE_BATCH
    batches = max(2 * threads, _FEWEST_DECODE_BATCHES)  # in a round
    own = DecodeOptions(thread_counts=(threads,), warm_up=batches, images=batches * batch_size)
    plan = decode.make_plan(dataclasses.replace(options, batch_size=batch_size, seed=abs(options.seed), decode=own))
    variants = [
        variant
        for variant in plan.variants
        if variant.pipeline not in options.skip_cases
        and (not options.layouts or variant.input_layout in options.layouts)
        and (not options.bit_depths or variant.input_depth in options.bit_depths)
        and (not options.variants or any(text.lower() in variant.subvariant for text in options.variants))
    ]
    settings = dataclasses.replace(plan.settings, rounds=options.num_runs, nightly=True)
    if variants:
        yield dataclasses.replace(plan, settings=settings, variants=variants)


def _known_words(options: Options) -> dict[str, set[str]]:
    if options.suite == DECODE:  # by name alone, since a number is meant for a kernel
        names, cases = set(decode.PIPELINES), decode.PIPELINES.values()
        layouts, depths = {case.layout for case in cases}, {case.depth for case in cases}
        return {"case_list": names, "skip_cases": names, "layouts": layouts, "bit_depths": depths}
    domain = domain_of(options)
    words = {word for case in domain.cases for word in case.words}
    return {
        "case_list": words,
        "skip_cases": words,
        "layouts": set(filter(domain.has_layout, options.layouts)),
        "bit_depths": set(domain.depth_names),
    }


def _narrowed(options: Options) -> Options | None:
    """Keep the part of the selection that fits the suite. Return None if there is none."""
    kept: dict[str, Any] = {}
    for flag, known in _known_words(options).items():
        kept[flag] = tuple(word for word in getattr(options, flag) if word in known)
        if getattr(options, flag) and not kept[flag] and flag != "skip_cases":
            return None
    start, end = options.case_start, options.case_end
    if options.suite == DECODE:
        return dataclasses.replace(options, **kept) if start is None and end is None else None
    last = domain_of(options).last_case
    return dataclasses.replace(options, case_end=end and min(end, last), **kept) if (start or 0) <= last else None


def _has_gpu(cluster: str | None) -> bool:
    """Look for a GPU in another process, because one that has touched CUDA keeps some of the GPU's memory."""
    if cluster is not None:
        from augsuite.engine.workers.cluster import has_gpu_worker

        return has_gpu_worker(cluster)
    if importlib.util.find_spec("cupy") is None:
        return False
    probe = subprocess.run([sys.executable, "-c", _GPU_PROBE], capture_output=True, text=True, check=False)
    if probe.returncode:
        print("note: the GPU is left out:", *probe.stderr.splitlines()[-1:], file=sys.stderr)
    return not probe.returncode
