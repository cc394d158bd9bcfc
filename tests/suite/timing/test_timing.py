"""The rounds and the gate, on a clock that only pretends."""

import functools
import hashlib
import itertools
import random
import threading
import time

import pytest

from augsuite.backends.host import Host
from augsuite.engine.aggregate import Aggregator
from augsuite.engine.outcomes import Outcome
from augsuite.results import Baseline, Status, Timing
from augsuite.timing import threads
from augsuite.timing.gate import Verdict, bracket_rank, settle, verdict_of_run
from augsuite.timing.rounds import Measurement, race
from augsuite.timing.threads import ways_to_run

PASS, UNDECIDED, SLOWER = Verdict


class PretendClock:
    """A call returns the time that it is to have taken."""

    def __init__(self, noise=0.0, seed=0):
        self.noise, self.random = noise, random.Random(seed)
        self.sampled, self.evictions, self.drift = [], 0, 1.0

    def wall_ms(self, call):
        return call()

    def sample(self, call, repeats, wall_ms):
        self.sampled.append((call, repeats))
        self.drift *= self.random.lognormvariate(0, self.noise / 4)
        spike = 3 if self.random.random() < self.noise else 1
        return Measurement(call() * self.drift * spike * self.random.lognormvariate(0, self.noise), None)

    def settle(self):
        pass

    def evict(self):
        self.evictions += 1


def taking(ms):
    return lambda: ms


def run_race(clock, ours, theirs, rounds=21, cold=False):
    return race(clock, [ours], [[theirs]], [taking(1.0)], rounds=rounds, cold=cold, seed=0, confirm=True)


@pytest.mark.parametrize(
    ("ours", "rounds", "verdicts"),
    [(1, [21, 21, 3], [PASS] * 3), (10, [21, 21, 21], [SLOWER] * 3)],
)
def test_a_peer_drops_out_only_if_it_is_behind_the_candidate_and_another(ours, rounds, verdicts):
    peers = [[taking(ms)] for ms in (3, 4, 8)]
    options = {"rounds": 21, "cold": False, "seed": 0, "confirm": True, "only_fastest": True}
    done = race(PretendClock(), [taking(ours)], peers, [taking(1.0)], **options)
    assert ([len(peer.samples_ms) for peer in done.baselines], done.verdicts) == (rounds, verdicts)


@pytest.mark.parametrize(("count", "rank"), [(9, 1), (12, 2), (21, 5), (100, 37), (2000, 942)])
def test_ranks_follow_the_binomial_law(count, rank):
    assert bracket_rank(count) == rank


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ([1.1] * 17 + [9] * 4, PASS),
        ([1.1] * 16 + [9] * 5, UNDECIDED),
        ([0.5] * 4 + [1.11] * 17, SLOWER),
        ([0.5] * 5 + [1.11] * 16, UNDECIDED),
        ([9] * 8, UNDECIDED),
        ([0.1] * 8, UNDECIDED),
    ],
)
def test_the_gate(ratios, verdict):
    assert verdict_of_run(ratios, [1.0] * len(ratios)) is verdict


def test_slower_takes_two_runs_that_agree():
    assert settle([SLOWER]) is settle([UNDECIDED]) is settle([UNDECIDED, SLOWER]) is None
    assert settle([SLOWER, SLOWER]) is settle([SLOWER, UNDECIDED, SLOWER]) is SLOWER
    assert settle([SLOWER, PASS]) is PASS
    assert settle([UNDECIDED, UNDECIDED]) is UNDECIDED


def test_under_noise_equal_code_never_fails_and_slowed_code_does():
    def verdicts(ms):
        return [run_race(PretendClock(0.08, seed), taking(ms), taking(2.0), 100).verdicts[0] for seed in range(100)]

    assert SLOWER not in verdicts(2.0)
    assert verdicts(2.6).count(SLOWER) == 100


def test_one_bad_spell_is_forgiven():
    times = itertools.chain([4.0] * (3 + 2 * 21), itertools.repeat(2.0))
    result = run_race(PretendClock(), lambda: next(times), taking(2.0))
    assert (result.verdicts, result.candidate.samples_ms) == ([PASS], [2.0] * 21)


def test_rounds_are_shuffled_and_hold_each_contender_once():
    clock = PretendClock()
    run_race(clock, taking(2.0), taking(2.0))
    rounds = [tuple(clock.sampled[start : start + 3]) for start in range(0, len(clock.sampled), 3)]
    assert len(rounds) == 21 and all(len(set(one)) == 3 for one in rounds) and len(set(rounds)) > 3


@pytest.mark.parametrize(("ms", "samples"), [(2.1, 50), (20.0, 21)])
def test_only_a_slow_peer_stops_early(ms, samples):
    result = run_race(PretendClock(), taking(2.0), taking(ms), rounds=50)
    assert (len(result.candidate.samples_ms), len(result.baselines[0].samples_ms)) == (50, samples)


@pytest.mark.parametrize(
    ("ours", "theirs", "samples"), [(2, 2, (9, 9)), (2, 50, (9, 2)), (40, 50, (3, 3)), (40, 2, (9, 9))]
)
def test_with_little_patience_slow_calls_get_fewer_rounds(ours, theirs, samples):
    contenders = [taking(ours)], [[taking(theirs)]], [taking(1.0)]
    result = race(PretendClock(), *contenders, rounds=9, cold=False, seed=0, confirm=False, patience_ms=60)
    assert (len(result.candidate.samples_ms), len(result.baselines[0].samples_ms)) == samples


def test_short_calls_are_repeated_unless_cold():
    hot, cold, short = PretendClock(), PretendClock(), taking(0.125)
    run_race(hot, short, taking(2.0))
    run_race(cold, short, taking(2.0), cold=True)
    assert (dict(hot.sampled)[short], hot.evictions) == (8, 0)
    assert (dict(cold.sampled)[short], cold.evictions) == (1, len(cold.sampled))


def test_the_fastest_way_is_timed():
    ways = [taking(5.0), taking(3.0), taking(4.0)]
    result = race(PretendClock(), ways, [], ways, rounds=2, cold=False, seed=0, confirm=False)
    assert result.candidate.samples_ms == result.copy.samples_ms == [3.0, 3.0]


def test_the_thread_pool_runs_every_task_once_on_several_threads_and_passes_errors_on():
    done, meeting = [], threading.Barrier(3, timeout=30)
    ways_to_run([meeting.wait] * 3 + [functools.partial(done.append, n) for n in range(50)], 3)[-1]()
    assert sorted(done) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        ways_to_run([lambda: 1 / 0] * 4, 3)[-1]()


@pytest.mark.parametrize(
    ("batches", "status", "remark"),
    [
        ([(1, 2, PASS), (3, 6, PASS)], Status.PASSED, ""),
        ([(2, 1, SLOWER), (6, 3, SLOWER)], Status.FAILED, "slower than peer: 2.00 times its time"),
        ([(1, 1, PASS), (9, 3, SLOWER)], Status.FAILED, "slower than peer: 2.50 times its time"),
        ([(2, 1, SLOWER), (3, 9, PASS)], Status.PASSED, "undecided against peer: the rounds vary too much to tell"),
    ],
)
def test_batches_add_up_to_one_row(make_plan, tmp_path, batches, status, remark):
    plan = make_plan("--test_type", 1, "--qa_mode", 1, "--case_list", 0, "--layouts", "PLN1", "--batch_size", 4)
    aggregator = Aggregator(plan)
    for (job,), (ours, theirs, verdict) in zip(plan.groups(tmp_path), batches, strict=True):
        timing = Timing.of([ours] * 9, ours, 1000, ours / 2, [Baseline.of("peer", [theirs] * 9, [ours], verdict)])
        aggregator.add(job, Outcome(Status.PASSED, oracle="reference", timing=timing))
    (row,) = aggregator.rows()
    ours, theirs, _ = zip(*batches, strict=True)
    assert (row.status, row.reason) == (status, remark)
    assert (row.timing.min_ms, row.timing.median_ms, row.timing.max_ms) == (min(ours), sum(ours) / 2, max(ours))
    assert (row.timing.copy_share, row.rival.speedup) == (0.5, sum(theirs) / sum(ours))


@pytest.mark.parametrize(
    ("verdict", "status", "remark"),
    [
        (SLOWER, Status.FAILED, "slower than peer on every batch that both did"),
        (PASS, Status.PASSED, "no baseline: no installed peer does the same work on every batch"),
    ],
)
def test_a_baseline_that_misses_a_batch_keeps_its_verdict_on_the_others(make_plan, tmp_path, verdict, status, remark):
    plan = make_plan("--test_type", 1, "--qa_mode", 1, "--case_list", 0, "--layouts", "PLN1", "--batch_size", 4)
    aggregator = Aggregator(plan)
    for (job,), peers in zip(plan.groups(tmp_path), [[Baseline.of("peer", [1] * 9, [2], verdict)], []], strict=True):
        aggregator.add(job, Outcome(Status.PASSED, oracle="reference", timing=Timing.of([2] * 9, 2, 1000, 1, peers)))
    (row,) = aggregator.rows()
    assert (row.status, row.reason, row.timing.baselines) == (status, remark, [])


def test_only_the_bytes_that_are_needed_count(outcomes):
    arguments = ("--test_type", 1, "--num_runs", 1, "--impl", "opencv", "--layouts", "PKD3", "--bit_depths", "F32")
    arguments += ("--batch_size", 8, "--roi", 1, 1, 40, 40)
    (phase,) = outcomes(*arguments, "--case_list", 63, "--bit_depths", "U8")
    (resize,) = outcomes(*arguments, "--case_list", 21, "--variants", "bilinear", "--param", "size=10,10", "--cold")
    assert phase.timing.bytes_moved == 8 * 3 * (2 * 40 * 40 + 40 * 40)
    assert resize.timing.bytes_moved == 8 * 3 * 4 * (20 * 20 + 10 * 10)


def test_patience_with_baselines_leaves_the_candidate_its_rounds():
    contenders = [taking(30.0)], [[taking(500.0)], [taking(1.0)]], [taking(1.0)]
    result = race(PretendClock(), *contenders, rounds=9, cold=False, seed=0, confirm=False, baseline_patience_ms=20)
    assert [len(series.samples_ms) for series in (result.candidate, *result.baselines)] == [9, 2, 9]


def test_too_few_rounds_are_made_up_to_a_decision():
    result = run_race(PretendClock(), taking(160.0), taking(1.0), rounds=8)
    assert (result.verdicts, len(result.candidate.samples_ms)) == ([SLOWER], 9)


def test_an_undecided_run_is_followed_by_longer_ones():
    verdicts = [run_race(PretendClock(0.2, seed), taking(3.0), taking(2.0), rounds=9).verdicts[0] for seed in range(50)]
    assert verdicts == [SLOWER] * 50


@pytest.mark.parametrize(("patience_s", "is_waited_for"), [(60, True), (0, False)])
def test_the_next_contender_waits_for_a_spinning_thread_but_not_for_ever(monkeypatch, patience_s, is_waited_for):
    monkeypatch.setattr(threads, "_LONGEST_SPIN_S", patience_s)
    monkeypatch.setattr(threads, "_restless", set())
    spinner = threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 5_000_000))  # without the GIL
    spinner.start()
    while time.clock_gettime(time.pthread_getcpuclockid(spinner.ident)) < 0.01:  # until it is under way
        time.sleep(0.001)
    Host(2).settle()
    spinner.join(0.2)
    assert spinner.is_alive() != is_waited_for
    spinner.join()
