"""A large sample is checked strip by strip: with the same answers and verdicts, in little memory."""

import tracemalloc

import numpy as np
import pytest
import soundfile

from augsuite import domains
from augsuite.engine.check import compare_values
from augsuite.engine.expected import reference_runner
from augsuite.engine.expected.oracles import Oracles
from augsuite.engine.inputs import guarded_buffers
from augsuite.plan.jobs import SUITES
from augsuite.references import Evidence, strips
from augsuite.references.image import random_judges
from augsuite.results import Status

CASES = [(suite, case) for suite in SUITES for case in domains.load(suite).cases if case.reference]
WHOLE = {"voxel slice", "voxel flip_voxel", "voxel hq_resize", "audio non_silent_region_detection"}
PICTURE = ("--size", 800, 1200, "--layouts", "PKD3", "--batch_size", 1)


@pytest.mark.parametrize(("suite", "case"), CASES, ids=[f"{suite}-{case.name}" for suite, case in CASES])
def test_strips_give_the_answer_of_the_whole(make_plan, monkeypatch, tmp_path, suite, case):
    divided = []
    domain, plan = domains.load(suite), make_plan("--qa_mode", 1, "--case_list", case.number, suite=suite)
    for job in (job for group in plan.groups(tmp_path) for job in (group[0], group[-1])):
        inputs = Oracles(domain, plan.settings).batch_inputs(case, job)[1]
        whole = reference_runner.ReferenceRunner(domain).answer(case, inputs, job.variant.depths, {})
        with monkeypatch.context() as patch:
            patch.setattr(strips, "STRIP_VALUES", inputs.sample.sources[0].size // 7)
            lazy = reference_runner.ReferenceRunner(domain).answer(case, inputs, job.variant.depths, {})
            joined = lazy.joined()
        divided.append(isinstance(lazy, strips.LazyAnswer))
        np.testing.assert_allclose(joined.values, whole.values, rtol=1e-13, atol=1e-11)
        for one, other in ((whole, joined), (joined, whole)):
            for option in one.ties.options if one.ties else ():
                got = one.values.astype(np.float64, order="C")
                got.reshape(-1)[one.ties.at] = option
                assert compare_values.errors(got, other).max(initial=0) < 1e-9
    assert any(divided) or case.formats.reduces or f"{suite} {case.name}" in WHOLE


@pytest.mark.parametrize("fault", ["last[0, -3, 5] = 0.5 if last.dtype.kind == 'f' else 77", "last[0, 9:11] = 1"])
def test_strips_find_the_same_fault_at_the_same_place(outcomes, kernel, monkeypatch, fault):
    flags = ("--case_list", 0, "--size", 90, 70, "--layouts", "PLN1", "--impl", kernel(after=fault))
    whole = outcomes(*flags)
    monkeypatch.setattr(strips, "STRIP_VALUES", 100)
    monkeypatch.setattr(guarded_buffers, "_LARGEST_HELD_BYTES", 0)
    assert [each.reason for each in outcomes(*flags)] == [each.reason for each in whole]
    assert all(each.status is Status.FAILED and each.picture for each in whole)


def test_a_change_to_an_input_that_has_no_copy_is_seen(outcomes, kernel, monkeypatch):
    monkeypatch.setattr(strips, "STRIP_VALUES", 100)
    monkeypatch.setattr(guarded_buffers, "_LARGEST_HELD_BYTES", 0)
    flags = ("--case_list", 0, "--size", 90, 70, "--layouts", "PLN1", "--bit_depths", "F32")
    (outcome,) = outcomes(*flags, "--impl", kernel(after="src.tensors[0][0, -1, -1] = 2"))
    assert outcome.reason.startswith("it changed the input")


@pytest.fixture
def peak_bytes(outcomes, monkeypatch):
    """Runs a command line with the allowances of a fixed size made small, and gives its peak of traced memory."""
    monkeypatch.setattr(strips, "STRIP_VALUES", 1 << 16)
    monkeypatch.setattr(reference_runner, "_ANSWER_BYTES", 0)
    monkeypatch.setattr(guarded_buffers, "_LARGEST_HELD_BYTES", 0)

    def measure(*flags, suite="image"):
        outcomes("--qa_mode", 1, *flags, suite=suite)  # compiles the kernels
        tracemalloc.start()
        try:
            assert {each.status for each in outcomes("--qa_mode", 1, *flags, suite=suite)} == {Status.PASSED}
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    return measure


@pytest.mark.parametrize(
    ("case", "depth"), [("rotate", "U8"), ("rotate", "F32"), ("hue", "F16"), ("pixelate", "U8"), ("tensor_sum", "F32")]
)
def test_a_picture_needs_less_than_one_float64_copy_beside_its_input_and_output(peak_bytes, case, depth):
    values, stored = 800 * 1200 * 3, 2 * domains.dtype_of(depth).itemsize
    assert peak_bytes(*PICTURE, "--case_list", case, "--bit_depths", depth) < values * (stored + 7)


@pytest.mark.parametrize("case", ["jitter", "noise", "fog", "rain", "spatter"])
def test_a_random_op_is_judged_in_strips(outcomes, monkeypatch, case):
    monkeypatch.setattr(strips, "STRIP_VALUES", 1 << 17)
    flags = ("--qa_mode", 1, "--size", 300, 400, "--layouts", "PKD3", "--bit_depths", "U8", "--batch_size", 1)
    assert {each.status for each in outcomes(*flags, "--case_list", case)} == {Status.PASSED}


def test_a_judge_says_where_in_the_picture_a_strip_is_wrong(monkeypatch):
    monkeypatch.setattr(strips, "STRIP_VALUES", 100)
    source, output = np.full((2, 40, 30, 1), 7.0)
    output[33, 4] = 9
    params = {"noise_type": "salt_and_pepper", "salt_value": 1, "pepper_value": 0}
    assert random_judges.noise(Evidence([source], [params], [output], 0.5, list)).startswith(
        "sample 0, at (33, 4, 0): got 9"
    )


def test_a_spectrogram_needs_less_than_one_float64_copy_too(peak_bytes, tmp_path):
    frames = 2_000_000
    soundfile.write(tmp_path / "long.wav", np.random.default_rng(0).uniform(-1, 1, frames), 16000)
    flags = ("--case_list", "spectrogram", "--input_path", tmp_path / "long.wav", "--batch_size", 1)
    assert peak_bytes(*flags, suite="audio") < frames * (4 + 4 * 257 / 160 + 12)
