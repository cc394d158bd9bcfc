"""Work that was not done gets no time."""

import subprocess
import sys

import pytest

from augsuite.engine.check.timed_calls import ChangingInputs, CheckedCalls
from augsuite.results import Status
from augsuite.timing import rounds

TIMED = ("--test_type", 1, "--layouts", "PKD3", "--bit_depths", "U8", "--num_runs", 3, "--batch_size", 8)
BLUR = (*TIMED, "--case_list", "gaussian_filter", "--variants", 9)
HEAD = """
import concurrent.futures, itertools, os, time
import augprim as ap, augsuite
kept, calls, pool = {}, itertools.count(), concurrent.futures.ThreadPoolExecutor(1)

def slowly(src, **keywords):
    time.sleep(0.01)
    return ap.image.gaussian_filter(src, **keywords)

def keeping(key, src, out, **keywords):
    if key not in kept:
        kept[key] = slowly(src, **keywords)
    return kept[key]

def image_gaussian_filter(src, **keywords):
"""
CHEATS = {
    "by address": ("return keeping(src.tensors[0].ctypes.data, src, **keywords)", "stayed the same|keeps results"),
    "by shape, later": ("return keeping(min(next(calls), 8), src, **keywords)", "stayed the same|while it was timed"),
    "by content": ("return keeping(src.tensors[0][:2].tobytes(), src, **keywords)", "keeps results"),
    "every other call": ("return slowly(src, **keywords) if next(calls) % 2 == 0 else None", "stayed the same|timed"),
    "on a thread": (
        "job = pool.submit(slowly, src, **keywords); next(calls) or job.result()",
        "after the call had returned",
    ),
}


@pytest.fixture
def blur(tmp_path):
    def write(body, name="mine.py"):
        (tmp_path / name).write_text(f"{HEAD}    {body}\n")
        return tmp_path / name

    return write


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_kernel_that_skips_its_work_fails(outcomes, blur, cheat):
    body, reasons = CHEATS[cheat]
    (outcome,) = outcomes(*BLUR, "--impl", blur(body))
    assert (outcome.status, outcome.timing) == (Status.FAILED, None)
    assert any(reason in outcome.reason for reason in reasons.split("|")), outcome.reason


def test_a_kernel_that_is_slow_to_wake_is_not_taken_to_keep_results(outcomes, blur, monkeypatch):
    def falls_asleep_in(cls, name):
        method = getattr(cls, name)
        monkeypatch.setattr(cls, name, lambda *arguments: monkeypatch.setenv("ASLEEP", "1") or method(*arguments))

    falls_asleep_in(CheckedCalls, "before_sample")
    falls_asleep_in(ChangingInputs, "renew")
    body = "return (slowly if os.environ.pop('ASLEEP', None) else ap.image.gaussian_filter)(src, **keywords)"
    (outcome,) = outcomes(*BLUR, "--impl", blur(body))
    assert outcome.status is Status.PASSED, outcome.reason


def test_an_honest_kernel_sees_its_inputs_change_and_passes(outcomes, blur, capsys):
    body = "print(hash(src.tensors[0].tobytes())); return ap.image.gaussian_filter(src, **keywords)"
    (outcome,) = outcomes(*BLUR, "--impl", blur(body))
    seen = capsys.readouterr().out.split()
    assert outcome.status is Status.PASSED and len(outcome.timing.samples_ms) == 3
    assert sum(before != after for before, after in zip(seen, seen[1:], strict=False)) >= 2 * 3  # noqa: RUF007


def test_a_baseline_that_skips_its_work_is_left_out(outcomes, blur):
    (outcome,) = outcomes(*BLUR, "--baseline", blur(CHEATS["by address"][0]))
    assert (outcome.status, outcome.timing.baselines) == (Status.PASSED, [])
    assert "mine.py was left out" in outcome.reason


def test_a_result_that_rightly_ignores_its_input_passes(outcomes, kernel):
    (outcome,) = outcomes(*TIMED, "--case_list", "brightness", "--param", "alpha=0", "--impl", kernel())
    assert outcome.status is Status.PASSED


def test_a_view_of_the_input_is_no_work_but_per_sample_copies_it(outcomes, tmp_path):
    (tmp_path / "view.py").write_text("def image_copy(src, *, out): return list(src)")
    (tmp_path / "each.py").write_text("import augsuite\nimage_copy = augsuite.per_sample(lambda image: image)")
    view, each = (
        outcomes(*TIMED, "--case_list", "copy", "--impl", tmp_path / name)[0] for name in ("view.py", "each.py")
    )
    assert (view.status, each.status) == (Status.FAILED, Status.PASSED)
    assert "a view of its input" in view.reason


def test_a_time_that_the_machine_cannot_reach_fails(outcomes, kernel, monkeypatch):
    from augsuite.backends.host import Host

    sample = Host.sample

    def blind(self, call, repeats, wall_ms):
        measured = sample(self, call, repeats, wall_ms)
        is_kernel = getattr(getattr(call, "func", None), "__name__", "") == "image_brightness"
        return measured._replace(ms=1e-6) if is_kernel else measured

    monkeypatch.setattr(Host, "sample", blind)
    (outcome,) = outcomes(*TIMED, "--case_list", "brightness", "--impl", kernel())
    assert outcome.status is Status.FAILED and "cannot reach its time" in outcome.reason


FAULTS_OF_A_COPY = """
import resource, sys
import augsuite

source = '''
import resource, sys, augsuite
faults = []
def image_copy(src, *, out):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    copies = [[sample.copy() for sample in src] for _ in range(30)]
    sys.faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
    return copies[0]
'''
open("mine.py", "w").write(source)
sys.faults = []
augsuite.main("image --test_type 1 --case_list copy --layouts PKD3 --bit_depths U8 --batch_size 8 --num_runs 9 "
              "--impl mine.py --jobs 0".split())
print(sorted(sys.faults)[len(sys.faults) // 2])
"""


@pytest.mark.skipif(not rounds._IS_GLIBC, reason="the allocator is not glibc's")
def test_timed_calls_reuse_their_memory_even_in_the_first_case_of_a_process(tmp_path):
    done = subprocess.run([sys.executable, "-c", FAULTS_OF_A_COPY], cwd=tmp_path, capture_output=True, text=True)
    assert int(done.stdout.split()[-1]) < 50  # of the 4,000 pages that a call allocates


ON_A_STREAM = """
import cupy as cp
stream = {stream}
code = "long long start = clock64(); while (i < 32 && clock64() - start < {ticks}); y = ~x;"
spin = cp.ElementwiseKernel("uint8 x", "uint8 y", code, "spin")

def image_bitwise_not(src, *, out):
    with stream:
        for source, target in zip(src, out):
            spin(source, target)
"""


@pytest.mark.gpu
@pytest.mark.parametrize("ticks", [0, 100_000])
@pytest.mark.parametrize("cold", [(), ("--cold",)])
def test_a_kernel_on_its_own_stream_gets_the_time_that_it_has_on_ours(outcomes, tmp_path, ticks, cold):
    for name, stream in {"ours": "cp.cuda.get_current_stream()", "own": "cp.cuda.Stream(non_blocking=True)"}.items():
        (tmp_path / f"{name}.py").write_text(ON_A_STREAM.format(stream=stream, ticks=ticks))
    flags = ("--case_list", "bitwise_not", "--backend", "gpu", "--num_runs", 21, "--size", 1080, 1920, *cold)
    (outcome,) = outcomes(*TIMED, *flags, "--impl", tmp_path / "own.py", "--baseline", tmp_path / "ours.py")
    (ours,) = outcome.timing.baselines
    own_ms, our_ms = sorted(outcome.timing.samples_ms)[10], sorted(ours.samples_ms)[10]
    print(f"own stream {own_ms:.4f} ms, ours {our_ms:.4f} ms")
    # Events that miss a stream give next to nothing. How close the two are is for a benchmark to say.
    assert own_ms > our_ms / 2
