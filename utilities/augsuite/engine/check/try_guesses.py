"""Tries guesses on a failed batch: each on a small part first, and only those that explain it on the whole."""

from __future__ import annotations

import dataclasses
import enum
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from augsuite.conventions import BY_ENGINE, Choices
from augsuite.domains.layouts_and_depths import PictureValues
from augsuite.engine.check import compare_values, guesses
from augsuite.engine.check.compare_batch import compare_batch
from augsuite.engine.check.compare_values import Roundings
from augsuite.engine.check.failed_batch import FailedBatch
from augsuite.engine.check.fit_gain import gains_and_offsets
from augsuite.engine.check.guesses import TRUNCATE, UNCHECKED, Guess
from augsuite.engine.expected.reference_runner import ReferenceRunner
from augsuite.engine.inputs.sample_inputs import SampleInputs
from augsuite.plan.jobs import Edge
from augsuite.references import Answer, Array, Where, strips

PART_VALUES = 1 << 14
_STRIP_VALUES = 1 << 18  # their temporaries come on top of all that the check itself still holds
_LEAST_WORK = 1 << 22  # values. A larger batch may have as many worked out again as it has itself
_FEWEST_WRONG = 6  # fewer values may match a guess by luck
_FEWEST_PRECISE = 2  # or so many, of precise floats that are very far off
_FEWEST_STEPS = 8  # between neighbours: a flatter output matches too much
_FAR = 4  # limits. A value that is less far off may come within the limit of any guess
_VERY_FAR = 1000
_LEAST_FITTED_SHARE = 0.1  # of wrong values; a gain or offset that spoils fewer is lost in the limit
_MOST_WEIGHED = 8  # samples
_MOST_COMBINED = 4  # conventions
_AS_IT_IS = Guess("")


class Reach(enum.IntEnum):
    """How much a guess explains."""

    NOTHING = 0
    VALUES = enum.auto()  # every wrong value
    SAMPLES = enum.auto()  # every wrong sample, as a whole
    BATCH = enum.auto()


class Matches(NamedTuple):
    reach: Reach = Reach.NOTHING
    found: tuple[Guess, ...] = ()
    is_complete: bool = True  # if not, there was no time for a guess that might match too
    probe: int = 0  # the sample that they were tried on first


class _Fit(NamedTuple):
    """How a guess does on some values."""

    size: int = 0
    wrong: int = 0
    explained: int = 0  # wrong by the reference, and right by the guess
    unexplained: int = 0
    roundings: Roundings = Roundings(0, 0, 0, 0)

    def plus(self, other: _Fit) -> _Fit:
        size, wrong, explained, unexplained = (a + b for a, b in zip(self[:4], other[:4], strict=True))
        return _Fit(size, wrong, explained, unexplained, compare_values.total([self.roundings, other.roundings]))


class Search:
    """Finds the guesses that explain the most of a batch."""

    def __init__(self, batch: FailedBatch, references: ReferenceRunner, edge: Edge | None) -> None:
        self._batch, self._references, self._edge = batch, references, edge
        self._by_size = sorted(batch.distinct, key=lambda index: batch.outputs[index].size)
        self._wrong = {} if batch.is_bias else batch.wrong
        # A limit that depends on the values may need a whole sample's, unless that is checked in strips too.
        self._part = strips.STRIP_VALUES if batch.expectation.tolerance.by_value else PART_VALUES
        wrong = [index for index in self._by_size if index in batch.wrong]
        telling = [index for index in wrong if batch.wrong[index].count >= 4 * _FEWEST_WRONG]
        self.probe = telling[0] if telling else (wrong or self._by_size)[-1]
        sizes = (max(batch.outputs[index].size, batch.inputs[index].sample.sources[0].size) for index in batch.distinct)
        self._whole_work = max(sum(sizes), _LEAST_WORK)
        self._part_work = 2 * self._whole_work
        self._computed: set[object] = set()
        self._scores: dict[tuple[guesses.Word, ...], float] = {}  # the conventions' shares of wrong values in the part
        self._is_complete = True
        self._steps = self._far = self._levels = self._precise = 0
        self._fewest = _FEWEST_WRONG
        for index in list(dict.fromkeys([self.probe, *wrong[::-1]]))[:_MOST_WEIGHED] if self._wrong else ():
            self._weigh(index)

    def _weigh(self, index: int) -> None:
        """Add up how much the part of a sample around its first wrong value can tell."""
        batch = self._batch
        where, expected = strips.around(batch.expectation.answers[index], self._wrong[index].first, self._part)
        got, axis = batch.outputs[index][where], batch.channel_axis
        for along in (own for own in range(got.ndim) if own != axis):
            moved = np.moveaxis(np.nan_to_num(got), along, 0)
            self._steps += int(np.count_nonzero(moved[1:] != moved[:-1]))
        far = batch.compare(index, got, expected, gain=_FAR)
        self._far += int(np.count_nonzero(far))
        self._levels = max(self._levels, np.unique(got[far]).size)
        # A picture's floats are often one of 256, but any other float32 with a fraction is hardly met by luck.
        if got.dtype == np.float32 and not isinstance(batch.domain.values, PictureValues):
            very_far = batch.compare(index, got, expected, gain=_VERY_FAR)
            self._precise += int(np.count_nonzero(got[very_far] * 256 % 1 > 0))
            self._fewest = _FEWEST_PRECISE if self._precise >= _FEWEST_PRECISE else _FEWEST_WRONG

    def run(self) -> Matches:
        best = Matches()
        if self._wrong:
            if sum(each.count for each in self._wrong.values()) < self._fewest or self._steps < _FEWEST_STEPS:
                return best
            # A golden may differ from the reference, and then any guess that changes little would seem to mend that.
            if not ((fit := self._on_part(_AS_IT_IS)) and fit.unexplained):
                return best
        for stage in self._stages():
            found = self._best_of(stage)
            best = found if found.reach > best.reach else best
            if best.reach is Reach.BATCH:
                break
        return best._replace(is_complete=self._is_complete, probe=self.probe)

    def _stages(self) -> Iterator[Iterable[Guess]]:
        """Yield guesses from the simplest on. Those of one stage are equally simple."""
        batch, probe = self._batch, self.probe
        singles = list(guesses.conventions(batch, probe))
        if not self._wrong:  # within the limit, only the rounding can be told
            yield [guess for guess in singles if guess.convention[0][0] == "rounding"]
            return
        yield [*singles, *guesses.mistakes(batch, probe)]
        yield guesses.presets(batch, probe)
        # Where two conventions are needed, either of them mostly mends some of the values.
        start: tuple[guesses.Word, ...] = ()
        for _ in range(_MOST_COMBINED - 1):
            known = {words: score for words, score in self._scores.items() if len(words) > len(start)}
            if not known or min(known.values()) >= self._scores[start]:
                break
            start = min(known, key=known.__getitem__)
            taken = {word[0] for word in start if not isinstance(word, str)}
            yield [Guess("", start + guess.convention) for guess in singles if guess.convention[0][0] not in taken]
        if self._scores[()] >= _LEAST_FITTED_SHARE and self._part_work > 0:
            inputs, choices = batch.inputs[probe], batch.expectation.choices[probe]
            where, exact = strips.around(self._answer(_AS_IT_IS, inputs, choices), self._first(probe), self._part)
            yield from gains_and_offsets(batch, exact.values, batch.plain(batch.outputs[probe][where]))

    def _best_of(self, stage: Iterable[Guess]) -> Matches:
        likely = [(most, guess) for guess in stage if (most := self._most_reach(guess))]
        tried: list[tuple[Reach, Guess]] = []
        for most, guess in sorted(likely, key=lambda each: -each[0]):
            if any(reach > most for reach, _ in tried):
                break
            if self._whole_work <= 0:
                self._is_complete = False
                break
            tried.append(self._on_whole(guess))
        reach = max((own for own, _ in tried), default=Reach.NOTHING)
        found = [guess for own, guess in tried if own is reach]
        simplest = min(((guess.is_broad, len(guess.convention) - guess.is_convention) for guess in found), default=())
        found = [each for each in found if (each.is_broad, len(each.convention) - each.is_convention) == simplest]
        return Matches(reach, tuple(found))

    def _most_reach(self, guess: Guess) -> Reach:
        """Say how much a guess can explain at best, by how it does on the part."""
        if not self._wrong:
            return Reach.BATCH
        if self._part_work <= 0:
            self._is_complete = False
            return Reach.NOTHING
        fit = self._on_part(guess)
        if fit is None or fit.unexplained or not fit.explained:
            return Reach.NOTHING
        return Reach.BATCH if not fit.wrong else Reach.NOTHING if guess.is_fitted else Reach.VALUES

    def _on_part(self, guess: Guess) -> _Fit | None:
        try:
            inputs = self._batch.inputs[self.probe]
            if guess.inputs and guess.inputs(self.probe) is inputs:
                return None
            fit = next(self._fits(guess, self.probe, whole=False))
        except Exception:  # the reference cannot take what the guess makes of this sample
            return None
        self._part_work -= fit.size
        if guess.is_convention:
            self._scores[guess.convention] = fit.wrong / fit.size
        return fit

    def _on_whole(self, guess: Guess) -> tuple[Reach, Guess]:
        """Return how much it explains, and the guess, to which truncation is added where that explains more."""
        reach, is_biased = self._reach(guess)
        if is_biased and TRUNCATE not in guess.convention and not guess.is_fitted:
            truncating = dataclasses.replace(guess, convention=(*guess.convention, TRUNCATE))
            if (other := self._reach(truncating)[0]) > reach:
                return other, truncating
        return reach, guess

    def _reach(self, guess: Guess) -> tuple[Reach, bool]:
        """Return how much it explains, and whether a bias is all that keeps it from explaining more."""
        count = sum(each.count for each in self._wrong.values())
        fit = self._sum(guess, (index for index in self._by_size if index in self._wrong), _Fit())
        if fit is None or (self._wrong and fit.explained < max(self._fewest, count / 2)):
            return Reach.NOTHING, False
        if fit.wrong or fit.roundings.biased:
            is_telling = self._far >= self._fewest and (guess.gives_ends or self._levels >= self._fewest)
            explains = is_telling and fit.explained == count and not (guess.view or guess.is_fitted)
            return Reach.VALUES if explains else Reach.NOTHING, not fit.wrong
        fit = self._sum(guess, (index for index in self._by_size if index not in self._wrong), fit)
        if fit is None or fit.roundings.biased or not self._passes_edge_checks(guess):
            # Without the right samples, a guess that moves each value by a level could match a few that are just off.
            return Reach.SAMPLES if self._far >= self._fewest or guess.is_fitted else Reach.NOTHING, False
        return Reach.BATCH, False

    def _sum(self, guess: Guess, indices: Iterable[int], total: _Fit) -> _Fit | None:
        """Return None once a wrong value stays wrong, or a right sample becomes wrong."""
        try:
            for index in (index for index in indices if self._batch.outputs[index].size):
                for fit in self._fits(guess, index, whole=True):
                    self._whole_work -= fit.size
                    if fit.unexplained or (fit.wrong and index not in self._wrong):
                        return None
                    total = total.plus(fit)
        except Exception:  # as in `_on_part`
            return None
        return total

    def _passes_edge_checks(self, guess: Guess) -> bool:
        """A mark is advised only if the batch would pass with it, and small edge inputs have checks of their own."""
        batch = self._batch
        if not guess.is_convention or self._edge not in (Edge.SIZES, Edge.VALUES):
            return True
        choices = [guesses.choices_with(batch, index, guess.convention) for index in range(len(batch.inputs))]
        plain = [self._answer(guess, *each).joined() for each in zip(batch.inputs, choices, strict=True)]
        answers = [self._stored(guess, *each) for each in zip(plain, choices, strict=True)]
        other = batch.expectation._replace(
            answers=answers, choices=choices, exact=lambda n: plain[n].map(batch.numbers)
        )
        return not compare_batch(batch.staged, other, batch.within, batch.outputs, edge=self._edge).fault

    def _first(self, index: int) -> tuple[int, ...]:
        return self._wrong[index].first

    def _answer(self, guess: Guess, inputs: SampleInputs, choices: Choices) -> Answer:
        batch = self._batch
        answer = self._references.answer(guess.case or batch.case, inputs, batch.variant.depths, choices)
        key = inputs.fingerprint, *(item for item in choices.items() if item[0] not in BY_ENGINE)
        if not isinstance(answer, strips.LazyAnswer) and key not in self._computed:
            self._computed.add(key)
            self._part_work -= max(inputs.sample.sources[0].size, math.prod(answer.shape))
        return answer

    def _stored(self, guess: Guess, plain: Answer, choices: Choices) -> Answer:
        return plain.map(guess.store or (lambda values: self._batch.stored(values, choices)))

    def _fits(self, guess: Guess, index: int, whole: bool) -> Iterator[_Fit]:
        """Compare a sample strip by strip, or only a part of it. Raises if the guess does not apply to it."""
        batch = self._batch
        inputs = guess.inputs(index) if guess.inputs else batch.inputs[index]
        choices = guesses.choices_with(batch, index, guess.convention)
        output = guess.view(batch.outputs[index]) if guess.view else batch.outputs[index]
        lines = {axis: make(output.shape[axis]) for axis, make in guess.lines.items()}
        answer = self._answer(guess, inputs, choices)
        if answer.shape != tuple(len(lines[axis]) if axis in lines else n for axis, n in enumerate(output.shape)):
            raise ValueError("it gives another shape")
        parts: Iterable[tuple[Where, Answer]] = strips.divided_into(answer, max(self._part, _STRIP_VALUES))
        if not whole:
            at = [int((lines[axis] == n).argmax()) if axis in lines else n for axis, n in enumerate(self._first(index))]
            parts = [strips.around(answer, at, self._part)]
        for where, plain in parts:
            if index in self._wrong and guess is not _AS_IT_IS and _allows_anything(plain):
                raise ValueError("it would match any output")
            plain = plain.map(guess.plain) if guess.plain else plain
            got, checked = _taken(output, where, lines)
            off = batch.compare(index, got, self._stored(guess, plain, choices), choices, guess.gain) & checked
            fit = _Fit(got.size, int(np.count_nonzero(off)))
            if index in self._wrong:
                was_off = _taken(batch.mask(index), where, lines)[0] & checked
                unexplained = fit.wrong if guess.view else int(np.count_nonzero(was_off & off))
                fit = fit._replace(explained=int(np.count_nonzero(was_off)) - unexplained, unexplained=unexplained)
            if whole and batch.dtype.kind in "iu" and not (batch.within[index] or fit.wrong):
                exact = plain.map(batch.numbers)
                if checked is not True:  # a value that equals the reference counts as no rounding at all
                    exact = Answer(np.where(checked, exact.values, got), exact.ties)
                fit = fit._replace(roundings=compare_values.roundings(got, exact))
            yield fit


def _allows_anything(answer: Answer) -> bool:
    """Say whether most values may lie anywhere in a wide span, as where a warp's positions are in doubt."""
    if not (answer.ties and answer.ties.span):
        return False
    low, high = answer.ties.options
    finite = answer.values[np.isfinite(answer.values)]
    is_wide = ~(high - low <= (np.ptp(finite) if finite.size else 0) / 2)
    return bool(2 * np.count_nonzero(is_wide) > answer.values.size)


def _taken(values: Array, where: Where, lines: Mapping[int, Array]) -> tuple[Array, Array | bool]:
    """Return the values that belong at a place of the answer, and which of them are checked."""
    box = [*where, *[strips.ALL] * (values.ndim - len(where))]
    own = {axis: indices[box[axis]] for axis, indices in lines.items()}
    starts = {
        axis: int(indices.min(initial=indices.max(), where=indices != UNCHECKED)) for axis, indices in own.items()
    }
    for axis, indices in own.items():
        box[axis] = slice(max(starts[axis], 0), max(indices.max(), 0) + 1)
    part = values[tuple(box)]
    checked: Array | bool = True
    for axis, indices in own.items():
        part = part.take(indices - starts[axis], axis, mode="clip")
        if (indices == UNCHECKED).any():
            checked = checked & (indices != UNCHECKED).reshape(-1, *[1] * (values.ndim - 1 - axis))
    return part, checked
