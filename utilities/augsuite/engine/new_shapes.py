"""Times calls as augmentation makes them: one picture a call, of a shape and region that the op has not seen."""

from __future__ import annotations

import contextlib
import dataclasses
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from augsuite.backends import Backend
from augsuite.cases import Unsuitable
from augsuite.engine.check.check_call import BatchCall, CallChecker, Staging
from augsuite.engine.check.compare_batch import apply_check
from augsuite.engine.check.kernel_call import CallRejected
from augsuite.engine.inputs.sample_inputs import SampleInputs, digest, made_for, resolve_inputs
from augsuite.engine.outcomes import Outcome
from augsuite.errors import Undefined
from augsuite.implementations import Implementation, PreparedCall
from augsuite.results import Baseline, NewShapes, Status
from augsuite.timing.gate import verdict_of_run
from augsuite.timing.rounds import Call, no_garbage_collection, warm_heap
from augsuite.timing.turns import Turns

_LARGEST = (420, 560)  # so that they are about as large as ImageNet's
_LEAST_SHARE = 0.7  # of each side, for a picture and again for its region
_WARM_UPS = 2
_TRIES = 50
_ALIGNMENT_ROOM = 4096  # bytes
_CONTENDING = 3.0  # times the fastest peer's time on the whole batch

Blame = Callable[[str], contextlib.AbstractContextManager[None]]


class NewShapeTimer:
    def __init__(self, checker: CallChecker, turns: Turns, peers: Mapping[str, Implementation], blame: Blame) -> None:
        self._checker, self._turns, self._peers, self._blame = checker, turns, peers, blame
        self._random = np.random.default_rng(checker.settings.seed)
        self._seen: set[tuple[int, int, int]] = set()  # cases, heights and widths

    def run(self, call: BatchCall, outcome: Outcome) -> Outcome:
        """Add the times to those of a timed call. Raises CallRejected if the candidate is wrong on a new shape."""
        checker, timing, variant = self._checker, outcome.timing, call.variant
        layouts = checker.domain.layouts_of(checker.case_of(call))
        if timing is None or (variant.input_layout, variant.output_layout) != layouts[0]:
            return outcome
        try:
            stagings = [
                checker.stage(dataclasses.replace(call, inputs=inputs, by_golden=False))
                for inputs in self._pictures(call)
            ]
            ours_ms = self._times(checker.candidate, stagings)
        except (Unsuitable, Undefined):  # such as a --roi that needs the whole picture
            return outcome
        except CallRejected as rejection:
            if rejection.outcome.status is Status.SKIPPED:
                return outcome
            reason = f"on a new shape: {rejection.outcome.reason}"
            rejection.outcome = dataclasses.replace(rejection.outcome, reason=reason)
            raise
        best_ms = min((each.median_ms for each in timing.baselines), default=0)
        baselines, remarks = [], [outcome.reason]
        for peer in (each for each in timing.baselines if each.median_ms <= _CONTENDING * best_ms):
            try:
                with self._blame(peer.name):
                    theirs_ms = self._times(self._peers[peer.name], stagings)
            except CallRejected as rejection:
                if rejection.outcome.tainted:
                    raise
                if rejection.outcome.status is not Status.SKIPPED:
                    remarks.append(f"{peer.name} was left out on new shapes: {rejection.outcome.reason}")
                continue
            baselines.append(Baseline.of(peer.name, theirs_ms, ours_ms, verdict_of_run(ours_ms, theirs_ms), peer.note))
        timing = dataclasses.replace(timing, new_shapes=NewShapes(statistics.median(ours_ms), ours_ms, baselines))
        return dataclasses.replace(outcome, timing=timing, reason="; ".join(filter(None, remarks)))

    def _pictures(self, call: BatchCall) -> Iterator[list[SampleInputs]]:
        """Cut each from one of the batch's samples, and work its parameters out as the case does."""
        checker, case = self._checker, self._checker.case_of(call)
        is_given = "roi" in case.subvariant(call.variant.subvariant).params or "roi" in dict(checker.settings.overrides)
        for index in range(_WARM_UPS + checker.settings.new_shapes):
            inputs = call.inputs[index % len(call.inputs)]
            whole = inputs.sample.made_from or inputs.sample.sources
            height, width = self._unseen(case.number, whole[0].shape)
            sources = tuple(np.ascontiguousarray(each[:height, :width]) for each in whole)
            sample = inputs.sample._replace(
                number=index, name=f"{height}x{width}", sources=sources, digests=tuple(map(digest, sources))
            )
            row = dict(inputs.row)
            if case.sources.takes_roi and not (is_given or case.sources.make):
                down, across = self._shrunk((height, width))
                x, y = self._random.integers((width - across + 1, height - down + 1)).tolist()
                row["roi"] = x, y, across, down
            yield resolve_inputs(checker.domain, case, [made_for(case, sample, None)], [row], call.variant.depths)

    def _unseen(self, case: int, shape: Sequence[int]) -> tuple[int, int]:
        for _ in range(_TRIES):
            sides = self._shrunk(np.minimum(shape[:2], _LARGEST).tolist())
            if sides != tuple(shape[:2]) and (case, *sides) not in self._seen:
                self._seen.add((case, *sides))
                return sides
        raise Unsuitable("it is too small for so many shapes")

    def _shrunk(self, sides: Sequence[int]) -> tuple[int, int]:
        height, width = (int(self._random.integers(max(int(_LEAST_SHARE * side), 1), side + 1)) for side in sides)
        return height, width

    def _times(self, implementation: Implementation, stagings: Sequence[Staging]) -> list[float]:
        """Those of its fastest way, which is checked on every picture."""
        backend = self._checker.backend
        with backend.turn():
            bound = [staging.staged.bind(implementation) for staging in stagings]
        best: list[float] = []
        for calls in zip(*([each.whole] if each.whole else each.ways for each in bound), strict=False):
            with backend.turn():
                for staging in stagings:
                    staging.staged.reset()
                with self._turns.alone(), no_garbage_collection(), warm_heap(), stagings[0].staged.foreign_code():
                    _touch_room_for_results(stagings)
                    backend.settle()
                    done = [_timed(backend, call) for call in calls]
            times = [ms for ms, _ in done[_WARM_UPS:]]
            if not best or statistics.median(times) < statistics.median(best):
                for staging, prepared, (_, returned) in zip(stagings, bound, done, strict=True):
                    _check(staging, implementation, prepared, returned)
                best = times
        return best


def _touch_room_for_results(stagings: Sequence[Staging]) -> None:
    """A user's next result reuses the memory of the last. Ours are all kept to be checked, and would fault pages in."""
    sizes = [each.nbytes for staging in stagings for each in staging.staged.request.out]
    [np.ones(size + _ALIGNMENT_ROOM, np.uint8) for size in sizes * 2]


def _timed(backend: Backend, call: Call) -> tuple[float, object]:
    results: list[object] = []
    return backend.wall_ms(lambda: results.append(call())), results[0]


def _check(staging: Staging, implementation: Implementation, prepared: PreparedCall, returned: object) -> None:
    staged = staging.staged
    outputs = staged.attempt(prepared, lambda: returned).outputs
    outcome = apply_check(Outcome(Status.PASSED), staging.checks(implementation, prepared)(outputs), prepared, staged)
    if outcome.status is Status.FAILED:
        raise CallRejected(Status.FAILED, outcome.reason)
