"""When an implementation declines a batch, find the samples that it does take, and judge it on those."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

from augsuite.engine.outcomes import Outcome
from augsuite.plan.jobs import Job
from augsuite.results import Status


def without_declined(job: Job, attempt: Callable[[Job, bool], Outcome]) -> Outcome:
    """The job's outcome, in which no sample goes unchecked because of the others in its batch.

    `attempt` runs a job, and times it if its second argument is true.
    """
    timed = job.settings.mode.timed
    whole = attempt(job, timed)
    if not whole.is_declined or whole.closes_row:
        return whole
    names = {number: f"trial {number}" for number in job.trials}
    names |= {item.number: item.name or item.path.name for item in job.items}

    def attempt_with(numbers: Sequence[int], timed: bool) -> Outcome:
        return whole if len(numbers) == len(names) else attempt(dataclasses.replace(job, only=tuple(numbers)), timed)

    alone = {number: attempt_with([number], False) for number in names}
    declined = {number: f"{names[number]} ({each.reason})" for number, each in alone.items() if each.is_declined}
    taken = [number for number in names if number not in declined]
    if not taken:
        return dataclasses.replace(whole, declined=declined)

    ranks = {Status.CRASHED: 0, Status.FAILED: 1, Status.SKIPPED: 2, Status.PASSED: 3}
    outcome = min((alone[number] for number in taken), key=lambda each: (not each.tainted, ranks[each.status]))
    if outcome.status is Status.PASSED:
        # Some faults show only in a batch. A kernel that wants samples of one size is timed on the first.
        together = attempt_with(taken, timed)
        if not together.is_declined:
            outcome = together
        elif timed:
            outcome = attempt_with(taken[:1], timed)
    return dataclasses.replace(outcome, declined=declined)
