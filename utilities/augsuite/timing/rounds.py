"""Time a candidate beside its baselines and a plain copy, in shuffled rounds, so that drift falls on all alike."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import math
import platform
import random
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

from augsuite.timing.gate import FEWEST_ROUNDS, Verdict, settle, verdict_of_run

Call: TypeAlias = Callable[[], object]

_WARM_UP_CALLS = 3
_ROUNDS_TO_CHOOSE = 7
_SHORTEST_SAMPLE_MS = 1.0
_LONGEST_LEAD_IN_MS = 10.0  # beside a longer call, what a lead-in would save does not show
_ENOUGH_ROUNDS = 21  # for the copy and the yardsticks, and for a baseline that is plainly the slower
_ROUNDS_TO_DECIDE = 100  # with fewer, an undecided run is followed by a longer one
_LONGEST_RUN_TO_DOUBLE_MS = 10e3  # so that slow calls stay well within the default time-out
_PLAINLY_SLOWER = 1.5
_HOPELESS_WAY = 2.0  # times the best way's warm-up
_FAR_SLOWER = 4.0
# What is left to a contender that has used up the patience: if it is far slower than the candidate, and otherwise.
_LEAST_ROUNDS_IF_FAR, _LEAST_ROUNDS = 2, 3

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -2, -3, -4  # from malloc.h
# With a pad of 64 MiB, the size of a thread's heap, glibc keeps such a heap when it is empty.
_WHILE_TIMING = {_TRIM_THRESHOLD: -1, _TOP_PAD: 64 << 20, _MMAP_MAX: 0}
# The thresholds cannot be set moving again. These are where they would end up.
_OTHERWISE = {_TRIM_THRESHOLD: 64 << 20, _TOP_PAD: 128 << 10, _MMAP_THRESHOLD: 32 << 20, _MMAP_MAX: 65536}
_IS_GLIBC = platform.libc_ver()[0] == "glibc"


class NativeCall(functools.partial[object]):
    """A call of machine code, which can also be repeated without any Python in between."""

    in_a_row: Callable[[int], Call]
    owner: object  # of the memory that its arguments point to


def in_a_row(call: Call, repeats: int) -> Call:
    """Return one call that makes so many, and gives what the last one gave."""
    if repeats == 1:
        return call
    if isinstance(call, NativeCall):
        return call.in_a_row(repeats)

    def repeated() -> object:
        for _ in range(repeats - 1):
            call()
        return call()

    return repeated


class Measurement(NamedTuple):
    ms: float  # the mean of its calls
    returned: object  # by the last of them


class Watch:
    """What is done around one contender's calls, outside the clock. This one does nothing."""

    def calling(self) -> contextlib.AbstractContextManager[object]:
        """The block in which all its calls are made."""
        return contextlib.nullcontext()

    def before_sample(self, call: Call) -> None:
        pass

    def after_sample(self, returned: object) -> None:
        pass


_UNWATCHED = Watch()


class Clock(Protocol):
    def wall_ms(self, call: Call) -> float:
        """Time one call, with the wait for its result."""

    def sample(self, call: Call, repeats: int, wall_ms: float) -> Measurement:
        """Time `repeats` calls in a row, each of which is known to take about `wall_ms`."""

    def settle(self) -> None:
        """Let the last contender come to rest."""

    def evict(self) -> None:
        """Empty the caches."""


@dataclass
class Series:
    """One contender's times, a sample a round."""

    call: Call
    wall_ms: float
    patience_ms: float = math.inf
    watch: Watch = _UNWATCHED
    samples_ms: list[float] = field(default_factory=list)
    is_beaten: bool = False


@dataclass(frozen=True)
class Race:
    candidate: Series
    baselines: list[Series]
    verdicts: list[Verdict]
    copy: Series
    yardsticks: dict[str, Series]


def race(
    clock: Clock,
    candidate: Sequence[Call],
    baselines: Sequence[Sequence[Call]],
    copy: Sequence[Call],
    *,
    rounds: int,
    cold: bool,
    seed: int,
    confirm: bool,
    yardsticks: Mapping[str, Call] | None = None,
    patience_ms: float = math.inf,
    baseline_patience_ms: float = math.inf,
    watches: Sequence[Watch] = (),
    only_fastest: bool = False,
) -> Race:
    """Each contender is one or more ways to do its work, of which the fastest is timed.

    With `confirm`, the rounds are run again, and more of them, until every verdict is settled. The times are then those
    of the last run.
    A contender whose calls add up to `patience_ms` gets fewer of them, in the warm-up and in the rounds.
    `baseline_patience_ms` does that to the baselines alone.
    `watches` has one for the candidate, and then one for each baseline.
    With `only_fastest`, a baseline drops out, and has lost, once it is plainly behind the candidate and another.
    """
    order = random.Random(seed)
    own_watch, *their_watches = watches or [_UNWATCHED] * (1 + len(baselines))
    if confirm and baselines:
        rounds = max(rounds, FEWEST_ROUNDS)
    with no_garbage_collection(), warm_heap():
        ours, plain = _warm_up(clock, candidate, cold, patience_ms, own_watch), _warm_up(clock, copy, cold, patience_ms)
        peers = [
            _warm_up(clock, ways, cold, min(patience_ms, baseline_patience_ms), watch)
            for ways, watch in zip(baselines, their_watches, strict=True)
        ]
        fixed = {name: _warm_up(clock, [call], cold, patience_ms) for name, call in (yardsticks or {}).items()}
        history: list[list[Verdict]] = [[] for _ in peers]
        while True:
            running = [peer for peer in peers if not peer.is_beaten]
            _run_rounds(clock, ours, running, [plain, *fixed.values()], rounds, cold, order, only_fastest)
            for verdicts, peer in zip(history, peers, strict=True):
                verdicts.append(Verdict.PASS if peer.is_beaten else verdict_of_run(ours.samples_ms, peer.samples_ms))
            unsure = [seen for seen in history if seen[-1] is Verdict.UNDECIDED and Verdict.PASS not in seen]
            spent_ms = sum(sum(series.samples_ms) for series in (ours, *peers))
            if confirm and unsure and rounds < _ROUNDS_TO_DECIDE and spent_ms < _LONGEST_RUN_TO_DOUBLE_MS:
                rounds = min(max(2 * rounds, _ENOUGH_ROUNDS), _ROUNDS_TO_DECIDE)
                for verdicts in unsure:
                    verdicts.pop()  # it says only that the rounds were too few
            elif not confirm or all(map(settle, history)):
                return Race(ours, peers, [settle(verdicts) or verdicts[-1] for verdicts in history], plain, fixed)


def _warm_up(clock: Clock, ways: Sequence[Call], cold: bool, patience_ms: float, watch: Watch = _UNWATCHED) -> Series:
    """Find the fastest way, in rounds of its own: a baseline that lost by a bad choice would flatter the candidate."""

    def wall_ms(way: Call) -> float:
        # The first call may allocate, which must not decide between ways.
        times = [clock.wall_ms(way) for _ in range(min(len(ways), 2))]
        while len(times) < _WARM_UP_CALLS and sum(times) < patience_ms:
            times.append(clock.wall_ms(way))
        return min(times)

    with watch.calling():
        entrants = [Series(way, wall_ms(way), patience_ms, watch) for way in ways]
    if patience_ms < math.inf:
        best = min(series.wall_ms for series in entrants)
        entrants = [series for series in entrants if series.wall_ms <= _HOPELESS_WAY * best]
    if len(entrants) == 1:
        return entrants[0]
    for done in range(_ROUNDS_TO_CHOOSE):
        for series in entrants:
            _sample(clock, series, cold, _UNWATCHED)  # only the way that wins has to be right
        if done and sum(sum(series.samples_ms) for series in entrants) >= patience_ms:
            break
    return min(entrants, key=lambda series: statistics.median_low(series.samples_ms))


def _sample(clock: Clock, series: Series, cold: bool, checks: Watch) -> None:
    repeats = 1 if cold else math.ceil(_SHORTEST_SAMPLE_MS / max(series.wall_ms, 1e-3))
    checks.before_sample(series.call)
    clock.settle()
    with series.watch.calling():
        if cold:
            clock.evict()
        elif series.wall_ms < _LONGEST_LEAD_IN_MS:
            series.call()  # the last contender has put this one's threads to sleep and its data out of the caches
        sample = clock.sample(series.call, repeats, series.wall_ms)
    series.samples_ms.append(sample.ms)
    checks.after_sample(sample.returned)


def _run_rounds(
    clock: Clock,
    ours: Series,
    peers: list[Series],
    rest: list[Series],
    rounds: int,
    cold: bool,
    order: random.Random,
    only_fastest: bool,
) -> None:
    running = [ours, *peers, *rest]
    for series in running:
        series.samples_ms = []
    for done in range(rounds):
        if done == _ENOUGH_ROUNDS:
            close = _PLAINLY_SLOWER * statistics.median(ours.samples_ms)
            running = [ours, *(peer for peer in peers if statistics.median(peer.samples_ms) < close)]
        if only_fastest and peers and done == _LEAST_ROUNDS:
            fastest_ms = min(statistics.median(peer.samples_ms) for peer in peers)
            for peer in peers:
                peer.is_beaten = min(peer.samples_ms) > _PLAINLY_SLOWER * max(fastest_ms, *ours.samples_ms)
        running = [series for series in running if not series.is_beaten]
        running = [series for series in running if series is ours or not _has_had_enough(series, ours)]
        if _has_had_enough(ours, ours) and not any(series is peer for series in running for peer in peers):
            return
        order.shuffle(running)
        for series in running:
            _sample(clock, series, cold, series.watch)


def _has_had_enough(series: Series, ours: Series) -> bool:
    if len(series.samples_ms) < _LEAST_ROUNDS_IF_FAR or sum(series.samples_ms) < series.patience_ms:
        return False
    far = min(series.samples_ms) > _FAR_SLOWER * statistics.median(ours.samples_ms)
    return far or len(series.samples_ms) >= _LEAST_ROUNDS


@contextlib.contextmanager
def no_garbage_collection() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextlib.contextmanager
def warm_heap() -> Iterator[None]:
    """Keep freed memory with the process, so that every timed call has the same allocator whatever ran before it.

    glibc moves its thresholds for mapping and trimming with the largest block that was freed so far. So a kernel that
    allocates would reuse warm memory, or fault every page in again many times slower, by the luck of earlier cases.
    """
    _mallopt(_WHILE_TIMING)
    try:
        yield
    finally:
        _mallopt(_OTHERWISE)


def settle_heap() -> None:
    """Keep the memory of one check's temporaries for the next, which would otherwise fault each page in again."""
    _mallopt(_OTHERWISE)


def _mallopt(options: dict[int, int]) -> None:
    if _IS_GLIBC:
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)
