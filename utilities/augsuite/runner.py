"""One run, from its plan to its exit status: jobs, results, reports."""

from __future__ import annotations

import argparse
import dataclasses
import datetime
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from augsuite import interrupts, machine, saving
from augsuite.domains import Domain, scanning
from augsuite.engine.aggregate import Ledger
from augsuite.engine.workers.local_workers import InProcess, Pool, Workers
from augsuite.plan.jobs import Job, Variant
from augsuite.plan.planner import Plan, mode_of
from augsuite.reports import output_folder, terminal
from augsuite.reports.write import write_reports
from augsuite.results import Progress, Results, Run, Status


class View(Protocol):
    """What the user sees of a run."""

    def follow(self, run: Run, steps: Iterable[Progress], total: int) -> None: ...

    def summarize(self, results: Results, reports: Sequence[Path]) -> None: ...


def run(
    domain: Domain,
    flags: argparse.Namespace,
    make_plan: Callable[[Domain, argparse.Namespace], Plan],
    view: View = terminal,
) -> int:
    prefix = domain.names.folder_prefix(mode_of(flags), flags.backend)
    # Who deletes earlier folders reads whichever are there, so a run that cannot start must leave one that says so.
    with output_folder.output_folder(
        flags.output_path, prefix, domain.name, keep_empty=not flags.preserve_output
    ) as output:
        return _run_into(output, domain, make_plan(domain, flags), flags, view)


def _run_into(output: Path, domain: Domain, plan: Plan, flags: argparse.Namespace, view: View) -> int:
    started = datetime.datetime.now().astimezone()
    output_folder.protect_inputs(output, _input_files(plan))
    with _workers(plan, flags) as workers:
        if not flags.preserve_output:
            output_folder.delete_earlier(domain, plan.settings.backend, output, _input_files(plan))
        header = _header(domain, plan, workers, started)
        ledger = Ledger(domain, plan)
        try:
            view.follow(header, _steps(plan, workers, ledger, output), len(plan.variants))
        except KeyboardInterrupt:
            header = dataclasses.replace(header, interrupted=True)
        with interrupts.deferred():
            header = dataclasses.replace(header, unsaved=ledger.unsaved, unchecked=ledger.unchecked())
            results = Results(workers.facts.machine, header, ledger.rows(), ledger.bad_files())
            unsaved = [header.unsaved]
            reports = write_reports(results, output, unsaved)

    with saving.noting(unsaved), saving.writing(saving.OUTPUT):
        view.summarize(results, reports)
        scanning.warn(plan.passed_over)
    saving.raise_if_any(unsaved)
    if header.interrupted:
        raise KeyboardInterrupt  # whoever called us must stop too
    return results.exit_status


def measure(domain: Domain, plan: Plan, flags: argparse.Namespace, output: Path) -> Results:
    """Run a plan with no progress and no reports. After Ctrl-C the results hold what was finished."""
    with _workers(plan, flags) as workers:
        header = _header(domain, plan, workers, datetime.datetime.now().astimezone())
        ledger = Ledger(domain, plan)
        try:
            for _ in _steps(plan, workers, ledger, output):
                pass
        except KeyboardInterrupt:
            header = dataclasses.replace(header, interrupted=True)
        header = dataclasses.replace(header, unsaved=ledger.unsaved, unchecked=ledger.unchecked())
        return Results(workers.facts.machine, header, ledger.rows(), ledger.bad_files())


def _input_files(plan: Plan) -> Iterator[Path]:
    return (path for files in (plan.files, *plan.own_files.values()) for pair in files for path in pair if path)


def _header(domain: Domain, plan: Plan, workers: Pool, started: datetime.datetime) -> Run:
    settings = plan.settings
    return Run.of(
        settings,
        program=domain.names.program(settings.backend),
        noun=domain.noun,
        started=started.isoformat(timespec="seconds"),
        inputs=str(plan.folder),
        file_count=len(plan.files),
        passed_over=plan.passed_over,
        batch_size=plan.batch_size,
        num_runs=settings.rounds,
        threads=workers.facts.threads,
        unused_functions="\n".join(workers.facts.unused),
        case_count=len(domain.cases),
        random_case_count=sum(case.judge is not None for case in domain.cases),
    )


def _workers(plan: Plan, flags: argparse.Namespace) -> Pool:
    settings, asked, timeout = plan.settings, flags.jobs, flags.timeout
    if flags.cluster is not None:
        from augsuite.engine.workers.cluster import Cluster  # Dask is an extra, and slow to import

        return Cluster(settings, flags.cluster, timeout)
    if asked == 0:
        return InProcess(settings)
    spread = settings.backend == "host" and not settings.mode.timed
    default = min(machine.usable_cores(), plan.workers_in_memory) if spread else 1
    # A history compares times from night to night, so how they are taken does not follow a flag.
    count = 1 if settings.nightly else min(asked or default, len(plan.families) * plan.batch_count())
    return Workers(settings, count, timeout)


def _steps(plan: Plan, workers: Pool, ledger: Ledger, output: Path) -> Iterator[Progress]:
    left = {variant: plan.batch_count(variant.case) + len(plan.sweeps) for variant in plan.variants}
    total, done = sum(left.values()), 0
    failing: set[Variant] = set()

    def open_groups() -> Iterator[list[Job]]:
        for group in plan.groups(output):
            if jobs := [job for job in group if not ledger.is_closed(job.variant)]:
                yield jobs
            elif done == total:  # all ended early, with most of the folder still to come
                return

    for job, outcome in workers.run(open_groups()):
        row = ledger.add(job, outcome)
        batches = left[job.variant] if ledger.is_closed(job.variant) else 1
        left[job.variant] -= batches
        done += batches
        if outcome.status in (Status.FAILED, Status.CRASHED):
            failing.add(job.variant)
        yield Progress(done / total, len(failing), row)
