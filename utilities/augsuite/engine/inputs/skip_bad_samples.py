"""Takes samples out of a batch and keeps the rest: unreadable files, and what the case or the kernel cannot take."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from augsuite.engine.inputs.sample_inputs import UnreadableSample, UnsuitableSample
from augsuite.engine.outcomes import Outcome
from augsuite.plan.jobs import Item, Job
from augsuite.results import Status

_T = TypeVar("_T")


class BadSampleFilter:
    """Remembers the bad samples of one batch and sub-variant, so that its layouts and depths share references."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._size = len(items)
        self._kept = list(items)
        self.bad_files: dict[str, str] = {}  # causes by path
        self.left_out: dict[int, str] = {}  # by the sample's number: its name, and why

    def run(self, attempt: Callable[[tuple[Item, ...]], _T]) -> _T | None:
        """Return what `attempt` makes of the samples that it can take, or None if there are none.

        The last of them is repeated in place of the others, since times are for a batch of the run's size.
        """
        while self._kept:
            filler = dataclasses.replace(self._kept[-1], preview_stem=None)
            try:
                return attempt((*self._kept, *[filler] * (self._size - len(self._kept))))
            except UnreadableSample as bad:
                self.bad_files[bad.path] = bad.cause
                self._kept = [rest for item in self._kept if (rest := _without(item, bad.sample))]
            except UnsuitableSample as unsuitable:
                self.left_out[unsuitable.number] = str(unsuitable)
                self._kept = [item for item in self._kept if item.number != unsuitable.number]
        return None


def _without(item: Item, path: Path) -> Item | None:
    """Take a file out of an item. Of a pair, the other file goes on alone."""
    if item.path != path:
        return dataclasses.replace(item, second_path=None) if item.second_path == path else item
    if item.second_path is None:
        return None
    return dataclasses.replace(item, path=item.second_path, second_path=None, name=str(item.second_path))


def without_declined(job: Job, attempt: Callable[[Job, bool], Outcome], names: Mapping[int, str] = {}) -> Outcome:
    """Return the job's outcome, in which no sample goes unchecked because of the others in its batch.

    `attempt` runs a job, and times it if its second argument is true. `names` are those of edge inputs.
    """
    timed = job.settings.mode.timed and not job.edge
    whole = attempt(job, timed)
    if not whole.is_declined or whole.closes_row:
        return whole
    names = {**names, **{number: f"trial {number}" for number in job.trials}}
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
