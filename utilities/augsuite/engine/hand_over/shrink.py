"""Searches for a smaller and plainer call that still fails. It keeps the best so far, so it may be stopped at any time.

Lengths are tried from the smallest up. Most tries are then cheap, and few fail: each crash costs a process.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from augsuite.engine.hand_over import drafts
from augsuite.engine.hand_over.drafts import Draft, DraftSample
from augsuite.engine.inputs.guarded_buffers import Placement

Drafts: TypeAlias = Sequence[Draft]  # calls that are made in turn, of which the last fails
_Change: TypeAlias = Callable[[Draft, DraftSample], DraftSample]

_FEW_SAMPLES = 6  # so many are also tried one by one
SHORT_SIDE = 7
_VECTOR = 16
_MOST_FILLED = 1 << 22  # values


class Shrinker:
    def __init__(self, start: Drafts, fails: Callable[[Drafts], bool], is_sweep: bool, keeps_sides: bool) -> None:
        """`fails` raises to stop the search. With `keeps_sides`, samples are only left out."""
        self.best = start
        self._fails, self._is_sweep, self._keeps_sides = fails, is_sweep, keeps_sides

    def run(self) -> None:
        if not self._keeps_sides:  # where this works, every later try is quick
            self._try_change(lambda draft, each: draft.cut(each, draft.axes, SHORT_SIDE))
        self._fewer_samples()
        if self._keeps_sides:
            return
        if self.best[-1].is_pinned:
            self._try_change(Draft.with_usual)
        self._smaller()
        before = self.best
        self._plainer_call()
        if self.best is not before or len(self.best[-1].samples) > 1:  # one change may have made room for others
            self._fewer_samples()
            self._smaller()
        if self.best[-1].size <= _MOST_FILLED:
            fills = (functools.partial(Draft.filled, values=values) for values in (drafts.counting, drafts.zeros))
            any(map(self._try_change, fills))

    def _try(self, make: Callable[[], Drafts]) -> bool:
        try:
            candidate = make()
        except Exception:  # a case may raise anything for a sample that it cannot take
            return False
        is_new = [(new.how, *new.samples) for new in candidate] != [(old.how, *old.samples) for old in self.best]
        if is_new and all(draft.samples for draft in candidate) and self._fails(candidate):
            self.best = candidate
            return True
        return False

    def _try_change(self, change: _Change, place: int | None = None, start: Drafts | None = None) -> bool:
        """Change all calls alike, since what a kernel keeps of an earlier one goes by what the two share."""
        return self._try(lambda: [each.changed(functools.partial(change, each), place) for each in start or self.best])

    def _try_places(self, start: Drafts, places: Sequence[int]) -> bool:
        return self._try(lambda: [each.keeping(places) for each in start])

    def _fewer_samples(self) -> None:
        start, count = self.best, len(self.best[-1].samples)
        if 1 < count <= _FEW_SAMPLES and any(self._try_places(start, [place]) for place in range(count)):
            return
        end = _least(count, lambda length: self._try_places(start, range(length)))
        # The last is now known to matter. Of those before it, either only one does, or their number.
        if end > 1 and self._try_places(start, [end - 1]):
            return
        if end > 2 and (self._try_places(start, [0, end - 1]) or self._try_places(start, range(1, end))):
            start, end = self.best, len(self.best[-1].samples)
            _least(end, lambda length: self._try_places(start, range(end - length, end)))

    def _smaller(self) -> None:
        axes = self.best[-1].axes
        if len(axes) > 1:
            self._try_change(lambda draft, each: draft.cut(each, axes, 1))
        self._try_change(Draft.cut_to_roi)
        count = len(self.best[-1].samples)
        for place in (None, *(range(count) if 1 < count <= _FEW_SAMPLES else ())):
            for axis in sorted(axes, key=lambda axis: self._side(axis, place)):
                self._shorten(axis, place, from_end=False)
            for axis in axes:
                self._shorten(axis, place, from_end=True)

    def _side(self, axis: int, place: int | None) -> int:
        samples = (each for draft in self.best for n, each in enumerate(draft.samples) if place in (None, n))
        return max((each.shape[axis] for each in samples if axis < len(each.shape)), default=0)

    def _shorten(self, axis: int, place: int | None, from_end: bool) -> None:
        start, side = self.best, self._side(axis, place)

        def fails_at(length: int) -> bool:
            return self._try_change(lambda draft, each: draft.cut(each, [axis], length, from_end), place, start)

        if from_end:  # no use if it is the length that matters, as a few tries show
            lengths = sorted({length for length in (1, side - _VECTOR, side - 1) if 0 < length < side})
            side = next(filter(fails_at, lengths), 0)
        _least(side, fails_at)

    def _plainer_call(self) -> None:
        plain = {"placement": Placement.ALIGNED, "reuses_buffers": False, "thread_counts": ()}
        for name, value in plain.items():
            self._try_called(**{name: value})
        if len(counts := self.best[-1].how.thread_counts) > 1:
            any(self._try_called(thread_counts=(count,)) for count in counts)
        # A sweep's parameters are legal with any of the row's own, but other settings only as a whole.
        kept = self.best[-1].samples[0].row if self._is_sweep else ()
        any(self._try_change(functools.partial(Draft.with_usual, but=name)) for name in ("", *kept))
        self._try_change(Draft.without_roi)

    def _try_called(self, **how: object) -> bool:
        return self._try(lambda: [each.called(**how) for each in self.best])


def _least(length: int, fails_at: Callable[[int], bool]) -> int:
    """Find a short length that fails, given that `length` does. The last call that returns True is with the result."""
    passed = 0
    for rung in _rungs(length):
        if fails_at(rung):
            length = rung
            break
        passed = rung
    middle = length - 1  # if that passes, as it mostly does, there is no more to gain
    while passed < middle < length:
        if fails_at(middle):
            length = middle
        else:
            passed = length if middle == length - 1 else middle
        middle = (passed + length) // 2
    return length


def _rungs(length: int) -> Iterator[int]:
    """Yield the lengths just past a power of two, and those that leave the same rest after whole vectors."""
    powers = [1 << bit for bit in range(length.bit_length())]
    alike = (power + length % power for power in powers if power <= 8 * _VECTOR)
    return (rung for rung in sorted({1, *(power + 1 for power in powers), *alike}) if rung < length)
