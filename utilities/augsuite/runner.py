"""One run, from flags to exit status: plan, run, results, reports."""

from __future__ import annotations

import argparse
import datetime
from collections.abc import Iterator
from pathlib import Path

from augsuite import folders, machine
from augsuite.domains import Domain
from augsuite.engine.ledger import Ledger
from augsuite.engine.workers import InProcess, Workers
from augsuite.jobs import Job
from augsuite.plan import Plan, make_plan
from augsuite.reports import terminal, write_reports
from augsuite.results import Results, Row, Run


def run(domain: Domain, flags: argparse.Namespace) -> int:
    plan = make_plan(domain, flags)
    settings = plan.settings
    started = datetime.datetime.now().astimezone()
    prefix = domain.folder_prefix(settings.mode, settings.backend)

    with (
        _workers(plan, flags.jobs, flags.timeout) as workers,
        folders.output_folder(flags.output_path, prefix, domain.name, started) as output,
    ):
        if not flags.preserve_output:
            folders.delete_earlier(domain, settings.backend, keep=output)
        header = Run(
            suite=domain.name,
            mode=settings.mode,
            program=domain.program(settings.backend),
            noun=domain.noun,
            started=started.isoformat(timespec="seconds"),
            backend=settings.backend,
            impl=settings.implementation,
            inputs=str(plan.folder),
            file_count=len(plan.files),
            batch_size=plan.batch_size,
            num_runs=settings.rounds,
            threads=workers.facts.threads,
            cold=settings.cold,
            seed=settings.seed,
            sweep=settings.sweep,
            case_count=len(domain.cases),
            random_case_count=sum(case.judge is not None for case in domain.cases),
        )
        ledger = Ledger(domain, plan)
        terminal.follow(header, _finished_rows(plan, workers, ledger, output), len(plan.variants))
        results = Results(machine.describe() | workers.facts.device, header, ledger.rows())
        report = write_reports(results, output, profiling=flags.profiling == "YES")

    terminal.summarize(results, report)
    return results.exit_status


def _workers(plan: Plan, asked: int | None, timeout: float) -> Workers | InProcess:
    settings = plan.settings
    if asked == 0:
        return InProcess(settings)
    default = min(machine.usable_cores(), plan.workers_in_memory) if settings.backend == "host" else 1
    count = 1 if settings.mode.timed else min(asked or default, len(plan.families) * plan.batch_count())
    return Workers(settings, count, timeout)


def _finished_rows(plan: Plan, workers: Workers | InProcess, ledger: Ledger, output: Path) -> Iterator[Row]:
    def open_groups() -> Iterator[list[Job]]:
        for group in plan.groups(output):
            if jobs := [job for job in group if not ledger.is_closed(job.variant)]:
                yield jobs

    for job, outcome in workers.run(open_groups()):
        if row := ledger.add(job, outcome):
            yield row
