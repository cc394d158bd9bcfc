"""Runs the job that hands a row's failure over: makes it happen again, shrinks it, and saves it."""

from __future__ import annotations

import itertools
import os
import shlex
import time
from pathlib import Path

from augsuite import saving
from augsuite.engine.check.check_call import CallChecker
from augsuite.engine.hand_over import call_file, call_words, script
from augsuite.engine.hand_over.search import Search
from augsuite.engine.hand_over.shrink import Drafts
from augsuite.engine.hand_over.trial_process import CannotTry, TrialProcess
from augsuite.engine.outcomes import NO_ANSWER, Outcome
from augsuite.plan.jobs import Failure, Job
from augsuite.reports.own_files import FAILURES
from augsuite.results import FailingCall, Status

_GRACE_S = 15.0  # by which a worker's rows together may overrun their time, as when the implementation is slow to load


class HandOver:
    """It calls no kernel in its own process."""

    def __init__(self, checker: CallChecker) -> None:
        self._checker = checker
        self._process = TrialProcess(checker.settings)
        self._credit_s = _GRACE_S

    def run(self, job: Job, failure: Failure) -> Outcome:
        unsaved: list[str] = []
        try:
            with saving.noting(unsaved):
                return Outcome(Status.PASSED, saved_call=self._saved(job, failure, *self._smallest(failure)))
        except Exception as error:  # such as an input that has gone since. The verdict stands without its files
            return Outcome(Status.SKIPPED, str(error) or type(error).__name__)
        return Outcome(Status.SKIPPED, unsaved=unsaved[0])

    def _smallest(self, failure: Failure) -> tuple[Drafts, str]:
        """Return the calls to save, and a note on them."""
        search = Search(self._checker, self._process, failure)
        self._credit_s += failure.seconds
        start = time.monotonic()
        try:
            if failure.reason.startswith(NO_ANSWER):
                raise CannotTry("each try would hang as long")
            if not failure.seconds:
                raise CannotTry("with --jobs 0, a crash would end the run")
            if self._credit_s <= 0:
                raise CannotTry("other failures have used up the time")
            return search.smallest(is_late=self._credit_s < _GRACE_S / 2)
        except CannotTry as why:
            return search.as_it_was(), f"not shrunk: {why}"
        finally:
            self._credit_s -= time.monotonic() - start

    def _saved(self, job: Job, failure: Failure, drafts: Drafts, note: str) -> FailingCall:
        checker, settings, calls = self._checker, job.settings, [draft.call() for draft in drafts]
        words = call_words.describe(checker.domain, calls)
        if failure.reason.endswith("with exit status 0"):
            note += "; the kernel ends the script with that status too, before it prints PASSED"
        try:
            arrays = call_file.arrays_of(checker, calls, failure.most_bytes)
        except call_file.TooLarge:
            return FailingCall(note=f"not saved, as it takes over {failure.most_bytes >> 20} MiB: {words} ({note})")
        qa_name = checker.domain.names.qa_name(drafts[-1].case, job.variant)
        data, runner = _free_names(job.output / FAILURES, f"{settings.suite}_{qa_name}_{settings.backend}")
        call_file.save(data, arrays)
        script.save(runner, checker, failure, calls, note)
        paths = f"{FAILURES}/{runner.name}", f"{FAILURES}/{data.name}"
        command = shlex.join(["python", os.path.join(".", runner) if str(runner).startswith("-") else str(runner)])
        return FailingCall(words, note, command, *paths, any(call.variant != job.variant for call in calls))


def _free_names(folder: Path, stem: str) -> tuple[Path, Path]:
    """An earlier run's files are gone by now. Any that is there is a user's, or of the same night."""
    stems = (f"{stem}_{number}" if number > 1 else stem for number in itertools.count(1))
    pairs = ((folder / f"{each}.npz", folder / f"{each}.py") for each in stems)
    return next(pair for pair in pairs if not any(map(os.path.lexists, pair)))
