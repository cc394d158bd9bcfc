"""Makes a row's failure happen again, has it shrunk, and makes sure of the result.

Most tries share a process, and a kernel may keep something from one for the next. So the result must also fail in a
fresh process, as its script will be run. If it does not, the search is made again with a fresh one for each try.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import re
import time
from collections.abc import Callable, Iterator

from augsuite import domains
from augsuite.engine.check.check_call import BatchCall, CallChecker
from augsuite.engine.hand_over import call_words
from augsuite.engine.hand_over.drafts import Draft
from augsuite.engine.hand_over.shrink import SHORT_SIDE, Drafts, Shrinker
from augsuite.engine.hand_over.trial_process import CannotTry, TrialProcess, Tried
from augsuite.engine.inputs.edge_inputs import EdgeCall
from augsuite.engine.outcomes import NO_ANSWER, Outcome
from augsuite.plan.jobs import Edge, Failure, Job
from augsuite.results import Status

_FIRST_TRY_S = 20.0  # it may have to compile
_LEAST_PATIENCE_S = 0.5
_LEAST_FOR_AUGPRIM_S = 0.5  # of a row's time; it may have to compile too
_REPEATS, _SAVED_REPEATS = 128, 1000  # a script must not pass by luck. Both stop after two seconds
_STEADY_TRIES = 6
_LARGE_VALUES, _MOST_VALUES = 1 << 18, 1 << 26
_CORNER_VALUES = 1 << 12
_LARGER_ERROR = 8  # times that of the row is taken for another fault
_WRONG_VALUES = "outputs are matching"


class _OutOfTime(Exception):
    pass


class Search:
    def __init__(self, checker: CallChecker, process: TrialProcess, failure: Failure) -> None:
        self._checker, self._process, self._failure = checker, process, failure
        self._original = self._draft(failure.calls[-1])
        self._is_of_values = _WRONG_VALUES in failure.reason
        # The row's reason may start with a cause, which a try's lacks.
        clauses = [] if self._is_of_values else failure.reason.split("; ")
        self._kinds = set(map(_kind, [failure.reason, *clauses]))
        self._first_patience_s = self._patience_s = min(failure.timeout, _FIRST_TRY_S)
        self._deadline = math.inf
        self._latest = Tried(Outcome(Status.PASSED))  # of the tries that failed as the row did

    def as_it_was(self) -> Drafts:
        """Return the row's own call; where that is meant to follow others, with those."""
        *earlier, last = self._failure.calls
        own = (job for job in earlier if last.edge is job.edge is Edge.STATE and job.variant == last.variant)
        return [*map(self._earlier, own), self._original]

    def smallest(self, is_late: bool) -> tuple[Drafts, str]:
        """Return the calls, and a note on them. If it `is_late`, they are not made sure of. Raises CannotTry."""
        self._process.get_ready(fresh=False)
        for fresh in (False, True):
            if (start := self._reproduced(fresh)) is None:
                continue
            fails = functools.partial(self._fails, fresh=fresh)
            best, is_finished = self._shrunk(start, fails)
            if is_late:
                return best, f"{self._note(best[-1], is_finished)}; not tried in a fresh process, for lack of time"
            if best is not start and self._augprim_fails(best) and not self._augprim_fails(start):
                best, is_finished = self._shrunk(start, functools.partial(self._fails_alone, fails))
            is_known = best is start and start[-1].size > _LARGE_VALUES and not start[-1].how.repeats
            if confirmed := best if is_known else self._confirmed(best):
                return confirmed, self._note(confirmed[-1], is_finished)
        return self.as_it_was(), "not shrunk: it did not fail so again in a process of its own, and the script may pass"

    def _note(self, last: Draft, is_finished: bool) -> str:
        limit = ""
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

    @property
    def _is_excused(self) -> bool:
        """A small sample is all border, where other maths may give anything."""
        return self._latest.is_excused and self._is_of_values

    def _reproduced(self, fresh: bool) -> Drafts | None:
        """Find the least that it takes to fail again."""

        def fails(way: Drafts, patience_s: float) -> bool:
            started, self._patience_s = time.monotonic(), patience_s
            # A fresh process costs less than a second try of a large call.
            found = self._fails(way, fresh or len(way) > 1 or way[-1].size > _LARGE_VALUES)
            self._patience_s = max(4 * (time.monotonic() - started), _LEAST_PATIENCE_S)
            return found

        for short_cut in () if fresh else self._short_cuts():
            if fails([short_cut], max(self._failure.seconds, 1)) and not self._is_excused:
                return [short_cut]
        if self._original.size > _MOST_VALUES:
            raise CannotTry("it is too large")
        self._deadline = time.monotonic() + max(3 * self._failure.seconds, 1)
        for way in self._ways():
            if fails(way, self._first_patience_s):
                return way
            if time.monotonic() > self._deadline:
                raise CannotTry("it did not fail so again before its time ran out, and the script may pass")
        return None

    def _short_cuts(self) -> Iterator[Draft]:
        """Yield small parts of the call that will often do."""
        draft = self._original.called(by_golden=False)
        if len(draft.samples) > 1 and (named := re.search(r"\bsample (\d+) \(", self._failure.reason)):
            draft = draft.keeping([int(named[1])])
        corners = []
        with contextlib.suppress(Exception):  # a case may raise anything for a sample that it cannot take
            wider = [round(_CORNER_VALUES ** (1 / len(draft.axes)))] if draft.size > _LARGE_VALUES else []
            for side in (SHORT_SIDE, *wider):
                corners.append(draft.changed(functools.partial(draft.cut, axes=draft.axes, length=side)))
        yield from (corner for corner in corners if corner.size < draft.size)
        if len(draft.samples) < len(self._original.samples) and draft.size <= _MOST_VALUES:
            yield draft

    def _ways(self) -> Iterator[Drafts]:
        whole, (*earlier, _) = self._original, self._failure.calls
        live = whole.called(by_golden=False)
        yield [live]
        if whole.how.by_golden:
            yield [whole]
        if earlier:
            yield [self._earlier(earlier[-1]), live]
        if not live.how.repeats:
            yield [live.called(repeats=_REPEATS)]
        before, self._patience_s = list(map(self._earlier, earlier)), self._first_patience_s
        if len(before) > 1 and self._fails([*before, live], fresh=True):
            until, self._deadline = self._deadline, math.inf  # one of these ways is now known to fail
            yield from ([each, live] for each in before[-2::-1] if time.monotonic() < until)
            yield [*before, live]

    def _shrunk(self, start: Drafts, fails: Callable[[Drafts], bool]) -> tuple[Drafts, bool]:
        """Return the smallest that was found, and whether there was time to try all."""
        self._deadline = time.monotonic() + self._failure.seconds

        def fails_in_time(drafts: Drafts) -> bool:
            if time.monotonic() > self._deadline:
                raise _OutOfTime
            return fails(drafts)

        keeps_sides = self._is_excused or start[-1].how.by_golden
        shrinker = Shrinker(start, fails_in_time, bool(self._failure.calls[-1].trials), keeps_sides)
        try:
            shrinker.run()
        except _OutOfTime:
            return shrinker.best, False
        return shrinker.best, True

    def _confirmed(self, best: Drafts) -> Drafts | None:
        """Return the calls if they fail in a fresh process: with many repeats, unless they fail every time."""
        *earlier, last = best
        if self._latest.outcome.first_call_ms is not None:  # the first call went wrong, before any on other threads
            last = last.called(thread_counts=())
        once, often = [*earlier, last.called(repeats=0)], [*earlier, last.called(repeats=_SAVED_REPEATS)]
        self._patience_s = self._first_patience_s
        if self._fails(once, fresh=True):
            is_cheap = not (self._latest.outcome.tainted or earlier or last.size > _LARGE_VALUES or last.case.judge)
            tries = _STEADY_TRIES if is_cheap else 0
            is_racy = last.how.repeats != self._original.how.repeats or "another result" in self._failure.reason
            is_steady = (is_cheap or not is_racy) and all(self._fails(once, False) for _ in range(tries))
            return once if is_steady else often
        return often if self._fails(often, fresh=True) else None

    def _fails(self, drafts: Drafts, fresh: bool) -> bool:
        """Say whether they fail as the row did."""
        tried = self._tried(drafts, fresh, self._patience_s)
        outcome, original = tried.outcome, self._failure.max_error
        if not outcome.status.is_bad or _kind(outcome.reason) not in self._kinds:
            return False
        # Only a first call's error is measured, and None then means that it is not finite.
        is_measured = original is not None and outcome.first_call_ms is not None and self._is_of_values
        if is_measured and not (outcome.max_error is not None and outcome.max_error <= _LARGER_ERROR * (original or 0)):
            return False
        self._latest = tried
        return True

    def _fails_alone(self, fails: Callable[[Drafts], bool], drafts: Drafts) -> bool:
        return fails(drafts) and not self._augprim_fails(drafts)

    def _augprim_fails(self, drafts: Drafts) -> bool:
        """If so, the call has most likely left what the op defines, and would fail a kernel that is mended too."""
        if self._checker.settings.implementation == "augprim" or self._failure.seconds < _LEAST_FOR_AUGPRIM_S:
            return False
        once = drafts[-1].called(repeats=0, thread_counts=(), reuses_buffers=False)
        outcome = self._tried([once], False, self._first_patience_s, by_augprim=True).outcome
        return outcome.status.is_bad and not outcome.reason.startswith(NO_ANSWER)

    def _tried(self, drafts: Drafts, fresh: bool, patience_s: float, by_augprim: bool = False) -> Tried:
        try:
            calls = [draft.call() for draft in drafts]
        except Exception as error:  # a parameter may raise anything for a sample that it cannot take
            return Tried(Outcome(Status.SKIPPED, str(error)))
        self._process.get_ready(fresh)
        return self._process.run(calls, patience_s, by_augprim)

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
    """Return what two reasons share if they are of one fault: mostly the first words, without their numbers."""
    if _WRONG_VALUES in reason:  # in the first call or in a later one, as a race has it
        return _WRONG_VALUES + " in spite of a mark" * ("does not explain" in reason)
    if raised := re.match(r"(it raised \w+): (.*) (\([^()]*, line \d+\))", reason, re.DOTALL):
        # A fault on a GPU is raised by whichever call comes next, of the driver or of the runtime.
        cuda = re.search(r"(?:cudaError|CUDA_ERROR_)(\w+)", raised[2])
        return cuda[1].replace("_", "").lower() if cuda else f"{raised[1]} {raised[3]}"
    words = re.split(r"[:;,(]", reason.replace("a timed call", "it"), maxsplit=1)[0]
    return re.sub(r"(?<![a-z])[-+]?[\d.]+(e[-+]\d+)?%?| threads?\b", "", words)
