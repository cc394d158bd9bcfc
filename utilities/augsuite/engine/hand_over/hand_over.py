"""Runs the job that hands a row's failure over: makes it happen again, shrinks it, and saves it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import math
import os
import re
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

from augsuite import domains, saving
from augsuite.engine.check.check_call import BatchCall, CallChecker
from augsuite.engine.hand_over import call_file, call_words, script
from augsuite.engine.hand_over.drafts import Draft
from augsuite.engine.hand_over.shrink import Drafts, Shrinker
from augsuite.engine.hand_over.trial_process import CannotTry, TrialProcess
from augsuite.engine.inputs.edge_inputs import EdgeCall
from augsuite.engine.outcomes import NO_ANSWER, Outcome
from augsuite.plan.jobs import Edge, Failure, Job
from augsuite.reports.own_files import FAILURES
from augsuite.results import FailingCall, Status

_GRACE_S = 15.0  # by which a worker's rows together may overrun their time, as when the implementation is slow to load
_FIRST_TRY_S = 30.0  # it may have to compile
_LEAST_PATIENCE_S = 0.5
_REPEATS, _SAVED_REPEATS = 128, 1000  # a script must not pass by luck. Both stop after two seconds
_STEADY_TRIES = 6
_LARGER_ERROR = 8  # times that of the row is taken for another fault
_WRONG_VALUES = "outputs are matching"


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
        search = _Search(self._checker, self._process, failure)
        self._credit_s += failure.seconds
        start = time.monotonic()
        try:
            if failure.reason.startswith(NO_ANSWER):
                raise CannotTry("each try would hang as long")
            if not failure.seconds:
                raise CannotTry("with --jobs 0, a crash would end the run")
            if self._credit_s <= 0:
                raise CannotTry("other failures have used up the time")
            return search.smallest()
        except CannotTry as why:
            return search.as_it_was(), f"not shrunk or tried again: {why}"
        finally:
            self._credit_s -= time.monotonic() - start

    def _saved(self, job: Job, failure: Failure, drafts: Drafts, note: str) -> FailingCall:
        checker, settings, calls = self._checker, job.settings, [draft.call() for draft in drafts]
        words = call_words.describe(checker.domain, calls)
        try:
            arrays = call_file.arrays_of(checker, calls, failure.most_bytes)
        except call_file.TooLarge:
            return FailingCall(note=f"not saved, as it takes over {failure.most_bytes >> 20} MiB: {words} ({note})")
        qa_name = checker.domain.names.qa_name(drafts[-1].case, job.variant)
        data, runner = _free_names(job.output / FAILURES, f"{settings.suite}_{qa_name}_{settings.backend}")
        call_file.save(data, arrays)
        saving.save(runner, script.text(checker, failure, calls, note), durable=False)
        paths = f"{FAILURES}/{runner.name}", f"{FAILURES}/{data.name}"
        command = shlex.join(["python", os.path.join(".", runner) if str(runner).startswith("-") else str(runner)])
        return FailingCall(words, note, command, *paths, any(call.variant != job.variant for call in calls))


def _free_names(folder: Path, stem: str) -> tuple[Path, Path]:
    """An earlier run's files are gone by now. Any that is there is a user's, or of the same night."""
    stems = (f"{stem}_{number}" if number > 1 else stem for number in itertools.count(1))
    pairs = ((folder / f"{each}.npz", folder / f"{each}.py") for each in stems)
    return next(pair for pair in pairs if not any(map(os.path.lexists, pair)))


class _OutOfTime(Exception):
    pass


class _Search:
    """Finds the smallest calls that fail as one row did.

    Most tries share a process, and a kernel may keep something from one for the next. So the result must also fail in
    a fresh process, as it will be run. If it does not, the search is made again with a fresh one for each try.
    """

    def __init__(self, checker: CallChecker, process: TrialProcess, failure: Failure) -> None:
        self._checker, self._process, self._failure = checker, process, failure
        self._original = self._draft(failure.calls[-1])
        self._kind = _kind(failure.reason)
        self._first_patience_s = self._patience_s = min(failure.timeout, _FIRST_TRY_S)
        self._deadline = math.inf
        self._is_excused = self._costs_a_process = False

    def as_it_was(self) -> Drafts:
        """Return the row's own call; where that is meant to follow others, with those."""
        *earlier, last = self._failure.calls
        own = [
            job for job in earlier if last.edge is Edge.STATE and (job.variant, job.edge) == (last.variant, last.edge)
        ]
        return [*map(self._earlier, own), self._original]

    def smallest(self) -> tuple[Drafts, str]:
        self._process.get_ready(fresh=False)
        for fresh in (False, True):
            self._deadline = time.monotonic() + max(3 * self._failure.seconds, 1)
            if (start := self._reproduced(fresh)) is None:
                continue
            self._deadline = time.monotonic() + self._failure.seconds
            is_sweep, keeps_sides = bool(self._failure.calls[-1].trials), self._is_excused or start[-1].how.by_golden
            shrinker = Shrinker(start, functools.partial(self._fails_in_time, fresh=fresh), is_sweep, keeps_sides)
            is_finished = False
            with contextlib.suppress(_OutOfTime):
                shrinker.run()
                is_finished = True
            if (best := self._confirmed(shrinker.best)) is not None:
                return best, self._note(best, is_finished)
        return self.as_it_was(), "not shrunk: it did not fail so again in a process of its own, and the script may pass"

    def _note(self, best: Drafts, is_finished: bool) -> str:
        last, limit = best[-1], ""
        if not is_finished:
            limit = f"its {self._failure.seconds:.2g} s ran out"
        elif last.how.by_golden:
            limit = "it fails only against the golden"
        elif self._is_excused:
            limit = "its mark cannot be checked on smaller samples"
        elif last.is_pinned:
            limit = "--param may not suit smaller samples"
        if (last.size, len(last.samples)) == (self._original.size, len(self._original.samples)):
            return f"not shrunk: {limit or 'no smaller call that was tried fails so'}"
        before = call_words.samples(self._checker.domain, self._original.call())
        return f"shrunk from {before}" + (f", and no further as {limit}" if limit else "")

    def _reproduced(self, fresh: bool) -> Drafts | None:
        """Find the least that it takes to fail again."""
        self._patience_s = self._first_patience_s
        for way in self._ways():
            started = time.monotonic()
            if self._fails(way, fresh or len(way) > 1):
                self._patience_s = max(4 * (time.monotonic() - started), _LEAST_PATIENCE_S)
                return way
            if time.monotonic() > self._deadline:
                break
        return None

    def _ways(self) -> Iterator[Drafts]:
        whole, (*earlier, _) = self._original, self._failure.calls
        live = whole.called(by_golden=False)
        if len(whole.samples) > 1 and (named := re.search(r"\bsample (\d+) \(", self._failure.reason)):
            yield [live.keeping([int(named[1])])]
        yield [live]
        if whole.how.by_golden:
            yield [whole]
        if earlier:
            yield [self._earlier(earlier[-1]), live]
        if not live.how.repeats:
            yield [live.called(repeats=_REPEATS)]
        if len(earlier) > 1:
            before = list(map(self._earlier, earlier))
            if self._fails([*before, live], fresh=True):
                until, self._deadline = self._deadline, math.inf  # one of these ways is now known to fail
                yield from ([each, live] for each in before[-2::-1] if time.monotonic() < until)
                yield [*before, live]

    def _confirmed(self, best: Drafts) -> Drafts | None:
        """Return the calls if they fail in a fresh process: with many repeats, unless they fail every time."""
        *earlier, last = best
        once, often = [*earlier, last.called(repeats=0)], [*earlier, last.called(repeats=_SAVED_REPEATS)]
        self._patience_s = self._first_patience_s
        if self._fails(once, fresh=True):
            is_cheap = not (self._costs_a_process or earlier or time.monotonic() > self._deadline)
            tries = _STEADY_TRIES if is_cheap else 0
            is_steady = (is_cheap or not last.how.repeats) and all(self._fails(once, False) for _ in range(tries))
            return once if is_steady else often
        return often if self._fails(often, fresh=True) else None

    def _fails_in_time(self, drafts: Drafts, fresh: bool) -> bool:
        if time.monotonic() > self._deadline:
            raise _OutOfTime
        return self._fails(drafts, fresh)

    def _fails(self, drafts: Drafts, fresh: bool) -> bool:
        try:
            calls = [draft.call() for draft in drafts]
        except Exception:  # a parameter may raise anything for a sample that it cannot take
            return False
        if not all(call.inputs for call in calls):
            return False
        self._process.get_ready(fresh)
        outcome, is_excused = self._process.run(calls, self._patience_s)
        if not outcome.status.is_bad or _kind(outcome.reason) != self._kind:
            return False
        if _WRONG_VALUES in self._kind and not _is_like(outcome.max_error, self._failure.max_error):
            return False
        self._is_excused = is_excused and _WRONG_VALUES in self._kind
        self._costs_a_process = outcome.tainted
        return True

    def _draft(self, job: Job) -> Draft:
        domain, oracles = self._checker.domain, self._checker.oracles
        case = domains.find_case(domain, job.variant.case)
        how = oracles.edge_calls(case, job)[job.call] if job.edge else EdgeCall(())
        call = BatchCall.of(job, oracles.batch_inputs(case, job), how)
        call = dataclasses.replace(call, by_golden=call.by_golden and job.settings.oracle != "reference")
        return Draft.of(domain, case, call, dict(job.settings.overrides) if job.items else {})

    def _earlier(self, job: Job) -> Draft:
        return self._draft(job).called(by_golden=False, repeats=0, thread_counts=())


def _kind(reason: str) -> str:
    """Return what two reasons share if they are of one fault: the first words without their numbers."""
    if _WRONG_VALUES in reason:  # in the first call or in a later one, as a race has it
        return _WRONG_VALUES + " in spite of a mark" * ("does not explain" in reason)
    if raised := re.match(r"(it raised \w+): .* (\([^()]*, line \d+\))", reason, re.DOTALL):
        return f"{raised[1]} {raised[2]}"
    words = re.split(r"[:;,(]", reason.replace("a timed call", "it"), maxsplit=1)[0]
    return re.sub(r"(?<![a-z])[-+]?[\d.]+(e[-+]\d+)?%?| threads?\b", "", words)


def _is_like(error: float | None, original: float | None) -> bool:
    """None is an error that is not finite, or that was not measured."""
    return original is None or (error is not None and error <= _LARGER_ERROR * original)
