"""Makes the jobs that hand a run's failures over, and shares the time and the disk out among them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from augsuite.engine.outcomes import Outcome
from augsuite.plan.jobs import Failure, Job, Variant
from augsuite.plan.planner import Plan
from augsuite.results import grouped

_ROW_S = {"host": 2.0, "gpu": 6.0}  # there, a process takes a second to start, and a fault costs the process
_RUN_S = 45.0
_ROW_BYTES, _LEAST_ROW_BYTES, _RUN_BYTES = 300 << 20, 4 << 20, 600 << 20


def groups(plan: Plan, failed: Mapping[Variant, Outcome]) -> list[list[Job]]:
    """Return a job for each outcome, in groups that have the same samples."""
    count, options = max(len(failed), 1), plan.options
    seconds = 0.0 if options.jobs == 0 else min(_ROW_S[options.backend], _RUN_S / count)
    most_bytes = min(_ROW_BYTES, max(_RUN_BYTES // count, _LEAST_ROW_BYTES))
    jobs = []
    for outcome in (failed[variant] for variant in plan.variants if variant in failed):
        job = outcome.calls[-1]
        reason = outcome.reason.removeprefix(f"on {job.edge}: ")
        failure = Failure(outcome.calls, reason, outcome.max_error, seconds, most_bytes, options.timeout)
        jobs.append(dataclasses.replace(job, failure=failure))
    return list(grouped(jobs, lambda job: (job.variant.case, job.variant.subvariant, job.edge)).values())
