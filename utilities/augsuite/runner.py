"""Runs a plan for any command: starts the workers, collects the rows, writes the reports."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import datetime
import json
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from augsuite import interrupts, machine, saving
from augsuite.domains import scanning
from augsuite.engine.aggregate import Aggregator
from augsuite.engine.hand_over import failures
from augsuite.engine.outcomes import WorkerInfo
from augsuite.engine.workers.local_workers import InProcess, Pool, Workers
from augsuite.errors import UsageError
from augsuite.plan import sources, write_known_failures
from augsuite.plan.jobs import Job, Variant
from augsuite.plan.options import Options
from augsuite.plan.planner import Plan
from augsuite.plan.rerun import flags_of
from augsuite.reports import output_folder, own_files
from augsuite.reports.write import write_reports
from augsuite.results import BadFile, FailingCall, Progress, Results, Run


class View(Protocol):
    """Shows a run in the terminal."""

    def follow(self, start: Results, steps: Iterable[Progress], total: int) -> None:
        """Take all of `steps`, which runs the jobs. `start` has no rows yet; `total` is how many will come."""

    def summarize(self, results: Results, reports: Sequence[Path]) -> None: ...


def run(options: Options, make_plan: Callable[[Options], Plan], view: View) -> Results:
    """Plan and run in the output folder, write the reports there, and return the results."""
    with output_folder.output_folder(options) as output:
        plan = make_plan(options)
        output_folder.protect_inputs(output, _input_files(plan))
        with workers_for(plan) as workers:
            if not options.preserve_output:
                output_folder.delete_earlier(options, output, _input_files(plan))
            own_files.delete_saved_calls(output)
            with _run_jobs(plan, workers, output, view) as results:
                results = plan.known.applied_to(results)
                unsaved = [results.run.unsaved]
                reports = write_reports(results, output, unsaved)

        with saving.noting(unsaved), saving.writing(saving.OUTPUT):
            view.summarize(results, reports)
            scanning.warn(plan.passed_over)
        if options.write_known_failures and not results.run.interrupted:
            write_known_failures.add(
                options.write_known_failures, options.cases, [(row, results.run) for row in results.rows], unsaved
            )
        saving.raise_if_any(unsaved)
        if results.run.interrupted:
            raise KeyboardInterrupt  # whoever called us must stop too
    return results


def measure(plan: Plan, output: Path, workers: Pool | None = None) -> Results:
    """Run a plan with no progress and no reports. `workers`, if given, have its settings and are left running."""
    own = contextlib.nullcontext(workers) if workers else workers_for(plan)
    with own as pool, _run_jobs(plan, pool, output, None) as results:
        return results


@contextlib.contextmanager
def _run_jobs(plan: Plan, workers: Pool, output: Path, view: View | None) -> Iterator[Results]:
    """Yield the results, which after Ctrl-C hold what was finished. Another Ctrl-C waits until the block is done."""
    header = _header(plan, workers.info, output)
    aggregator = Aggregator(plan)
    steps = _steps(plan, workers, aggregator, output, has_page=view is not None)
    try:
        if view:
            view.follow(Results(workers.info.machine, header, []), steps, len(plan.variants))
        else:
            collections.deque(steps, maxlen=0)
    except KeyboardInterrupt:
        header = dataclasses.replace(header, interrupted=True)
    with interrupts.deferred():
        header = dataclasses.replace(header, unsaved=aggregator.unsaved, unchecked=aggregator.unchecked())
        rows = aggregator.rows() if header.interrupted else plan.gate(aggregator.rows())
        bad_files, figures = BadFile.sorted(aggregator.bad_files), aggregator.gallery.figures(rows)
        yield Results(workers.info.machine, header, rows, bad_files, figures)


def _header(plan: Plan, worker: WorkerInfo, output: Path) -> Run:
    settings = plan.settings
    tested, bases = sources.of_run(plan.options, output)
    # JSON, because histories are matched by this text, and Python's own spelling of a value may change.
    given = {name: json.dumps(value, default=str, skipkeys=True) for name, value in settings.overrides}
    return Run(
        suite=settings.suite,
        mode=settings.mode,
        backend=settings.backend,
        impl=settings.implementation,
        cold=settings.cold,
        seed=settings.seed,
        sweep=settings.sweep,
        edge_inputs=bool(settings.edges),
        skip_bad_files=settings.skip_bad_files,
        parameters=" ".join(f"{name}={given[name]}" for name in sorted(given)),
        checked_by=" ".join(settings.mark.flags),
        started=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        inputs=str(plan.folder),
        file_count=len(plan.files),
        passed_over=plan.passed_over,
        batch_size=plan.batch_size,
        threads=worker.threads,
        unused_functions="\n".join(worker.unused),
        flags=shlex.join(flags_of(plan.options)),
        rerun_of=str(plan.options.rerun_failed or ""),
        rerun_doubts="\n".join(plan.rerun_doubts),
        known_failures=plan.known.path,
        tested=tested,
        bases=bases,
        **plan.run_fields(),
    )


def _input_files(plan: Plan) -> Iterator[Path]:
    return (path for files in (plan.files, *plan.own_files.values()) for pair in files for path in pair if path)


def workers_for(plan: Plan) -> Pool:
    settings, asked, timeout = plan.settings, plan.options.jobs, plan.options.timeout
    if plan.options.cluster is not None:
        from augsuite.engine.workers.cluster import Cluster  # Dask is an extra, and slow to import

        return Cluster(settings, plan.options.cluster, timeout)
    if asked == 0:
        return InProcess(settings)
    spread = settings.backend == "host" and not settings.mode.timed
    default = min(machine.usable_cores(), plan.workers_in_memory) if spread else 1
    # A history compares times from night to night, so how they are taken does not follow a flag.
    count = 1 if settings.nightly else min(asked or default, len(plan.families) * plan.batch_count())
    return Workers(settings, count, timeout)


def _steps(plan: Plan, workers: Pool, aggregator: Aggregator, output: Path, has_page: bool) -> Iterator[Progress]:
    left = {variant: plan.job_count(variant.case) for variant in plan.variants}
    total, done = sum(left.values()), 0
    failing: set[Variant] = set()
    draws = plan.draws() if has_page else {}

    def open_groups() -> Iterator[list[Job]]:
        for group in plan.groups(output):
            if jobs := [job for job in group if not aggregator.is_closed(job.variant)]:
                yield [
                    dataclasses.replace(job, draws=draws[job.variant]) if draws and job.items else job for job in jobs
                ]
            elif done == total:  # all ended early, with most of the folder still to come
                return

    for job, outcome in workers.run(open_groups()):
        row = aggregator.add(job, outcome)
        batches = left[job.variant] if aggregator.is_closed(job.variant) else 1
        left[job.variant] -= batches
        done += batches
        if outcome.status.is_bad:
            failing.add(job.variant)
        if row:
            plan.known.mark(row, plan.settings.mode)
            if row.known:  # the time and the room for shrinking are for what is new
                aggregator.failed_calls.pop(job.variant, None)
                failing.discard(job.variant)
        yield Progress(done / total, len(failing), row)
    for saved, _ in enumerate(_hand_over(plan, workers, aggregator), 1):
        yield Progress(1.0, len(failing), None, f"{saved}/{len(aggregator.failed_calls)}")


def _hand_over(plan: Plan, workers: Pool, aggregator: Aggregator) -> Iterator[None]:
    """Shrink and save the failing calls. That waits until every verdict is in, so that it can change none."""
    left = dict(aggregator.failed_calls)
    try:
        for job, outcome in workers.run(failures.groups(plan, left)):
            call = outcome.saved_call or FailingCall(note=f"not saved: {outcome.unsaved or outcome.reason}")
            aggregator.add_call(job.variant, call, outcome.unsaved)
            del left[job.variant]
            yield
    except UsageError as error:
        for variant in left:
            aggregator.add_call(variant, FailingCall(note=f"not saved: {error}"))
