"""A run of `augsuite decode`, from its plan to its exit status."""

from __future__ import annotations

import argparse
import dataclasses
import datetime
from collections.abc import Callable, Sequence
from pathlib import Path

from augsuite import interrupts, saving
from augsuite.decode import plan as planning
from augsuite.decode import printing
from augsuite.decode.plan import DecodeJob
from augsuite.domains import scanning
from augsuite.engine.aggregate import UNFINISHED, timing_of
from augsuite.engine.outcomes import Outcome
from augsuite.engine.workers.local_workers import InProcess, Pool, Workers
from augsuite.plan.jobs import DECODE
from augsuite.plan.planner import Plan
from augsuite.reports import output_folder
from augsuite.reports.facts import counted
from augsuite.reports.write import write_reports
from augsuite.results import BadFile, Results, Row, Run, Status


def run(plan: Plan, flags: argparse.Namespace) -> int:
    prefix = f"OUTPUT_DECODE_{plan.settings.backend.upper()}"
    with output_folder.output_folder(flags.output_path, prefix, DECODE) as output:
        pool = InProcess(plan.settings)
        printing.introduce(plan, flags, pool.facts.machine.get("gpu") or pool.facts.machine["cpu"])
        results = _results(plan, flags, pool, output, printing.show_row)
        with interrupts.deferred():
            results = _gated(results, planning.jobs(plan, flags, output), flags.min_throughput)
            unsaved = [results.run.unsaved]
            reports = write_reports(results, output, unsaved)
        printing.conclude(results, reports)
        scanning.warn(plan.passed_over)
        saving.raise_if_any(unsaved)
        if results.run.interrupted:
            raise KeyboardInterrupt  # whoever called us must stop too
    return results.exit_status


def measure(plan: Plan, flags: argparse.Namespace, output: Path) -> Results:
    """A night's run: silent, without reports, and in a new process unless `flags.jobs` is 0."""
    with InProcess(plan.settings) if flags.jobs == 0 else Workers(plan.settings, 1, flags.timeout) as pool:
        return _results(plan, flags, pool, output, lambda job, row: None)


def _results(
    plan: Plan, flags: argparse.Namespace, pool: Pool, output: Path, show: Callable[[DecodeJob, Row], None]
) -> Results:
    """After Ctrl-C they hold what was finished."""
    settings, jobs = plan.settings, planning.jobs(plan, flags, output)
    header = Run.of(
        settings,
        program=f"Decode_{settings.backend}",
        noun="images",
        started=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        inputs=str(planning.folder(flags)),
        file_count=len(plan.files),
        passed_over=plan.passed_over,
        batch_size=plan.batch_size,
        num_runs=settings.rounds if settings.nightly else jobs[0].batches,
        threads=pool.facts.threads,
        case_count=len(planning.PIPELINES),
        random_case_count=0,
    )
    rows: list[Row] = []
    causes: dict[str, str] = {}
    try:
        for job, (_, outcome) in zip(jobs, pool.run([job] for job in jobs), strict=True):
            rows.append(_row(job, outcome))
            header = dataclasses.replace(header, unsaved=header.unsaved or outcome.unsaved)
            causes |= outcome.bad_files
            show(job, rows[-1])
    except KeyboardInterrupt:
        header = dataclasses.replace(header, interrupted=True)
    rows += [_row(job, UNFINISHED) for job in jobs[len(rows) :]]
    return Results(pool.facts.machine, header, rows, [BadFile(*each) for each in sorted(causes.items())])


def _row(job: DecodeJob, outcome: Outcome) -> Row:
    variant, settings, timing = job.variant, job.settings, timing_of(outcome)
    return Row.of(
        settings,
        variant,
        name=variant.pipeline,
        status=outcome.status,
        reason=outcome.reason,
        oracle=settings.oracle,
        max_error=outcome.max_error,
        title=f"{variant.pipeline} {variant.decoder}, {counted(variant.threads, 'thread')}",
        run_name=variant.name(settings.backend),
        qa_name=variant.name(settings.backend),
        first_call_ms=outcome.first_call_ms,
        first_call_cpu_ms=outcome.first_call_cpu_ms,
        timing=timing and dataclasses.replace(timing, frames_per_s=1e3 * job.batch_size / timing.avg_ms),
        values={},
        machine=outcome.machine,
        picture=outcome.picture,
    )


def _gated(results: Results, jobs: Sequence[DecodeJob], least: float) -> Results:
    """Each decoder must reach `least` at its best number of threads."""
    rows = list(results.rows)
    for decoder in {job.variant.decoder for job in jobs}:
        own = (index for index, job in enumerate(jobs) if job.variant.decoder == decoder)
        best = max(own, key=lambda index: rows[index].frames_per_s)
        if 0 < (rate := rows[best].frames_per_s) < least and not results.run.interrupted:
            reason = f"{rate:.2f} frames/sec is below --min_throughput {least:g}"
            rows[best] = dataclasses.replace(rows[best], status=Status.FAILED, reason=reason)
    return dataclasses.replace(results, rows=rows)
