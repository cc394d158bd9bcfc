"""The checker passes a right kernel, and catches and locates each kind of fault."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from augsuite.backends.host import Host
from augsuite.engine.check import compare_values
from augsuite.references import Answer
from augsuite.results import Status

QA = ("--qa_mode", 1, "--case_list", "brightness")
ONE = ("--layouts", "PKD3", "--bit_depths", "U8")


def test_a_right_kernel_passes_every_layout_and_depth(outcomes, kernel):
    found = outcomes(*QA, "--impl", kernel())
    assert [outcome.status for outcome in found] == [Status.PASSED] * (5 * 7 + 3)
    assert [outcome.oracle for outcome in found].count("golden") == 5 * 3


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ("", "last[-1, -1, 2] ^= 4", "2/3 outputs are matching with reference outputs; sample 2 (3_img83x45.jpg), "),
        ("", "last[-1, -1, 2] ^= 4", "row 44, column 82, channel 2: got "),
        ("", "last[...] = last[..., ::-1].copy()", "values are wrong"),
        ("alpha = alpha[0]", "", "1/3 outputs"),
        (
            "tail = out.tensors[-1][-1, -1].copy()",
            "last[-1, -1] = tail",
            "3 values of sample 2 (3_img83x45.jpg) are never",
        ),
        ("return out", "", "never written"),
        ("", "ctypes.memset(last.ctypes.data + last.nbytes, 0, 1)", "output of sample 2 (3_img83x45.jpg), from byte 1"),
        ("", "ctypes.memset(last.ctypes.data - 2, 0, 1)", "sample 2 (3_img83x45.jpg), up to byte 2 before its start"),
        (
            "",
            "ctypes.memmove(last.ctypes.data + last.nbytes, src.tensors[-1].ctypes.data + last.nbytes, 8)",
            "outside the output",
        ),
        ("", "src.tensors[1][0, 0, 0] ^= 1", "changed the input of sample 1"),
        ("", "ctypes.memset(src.tensors[0].ctypes.data - 1, 0, 1)", "outside the input of sample 0"),
        ("", "alpha.reverse()", "it changed its parameter alpha"),
        ("", "return list(out)[:2]", "the number of samples is 2, not 3"),
        ("", "return [y[1:] for y in out]", "the shape of sample 0"),
        ("", "return [y.astype('int16') for y in out]", "the dtype is int16, not uint8"),
        ("", "return 'done'", "returned the wrong thing"),
    ],
)
def test_a_fault_is_caught_and_named(outcomes, kernel, before, after, said):
    (outcome,) = outcomes(*QA, *ONE, "--impl", kernel(before, after))
    assert outcome.status is Status.FAILED
    assert said in outcome.reason


@pytest.mark.parametrize(
    ("depth", "fault"),
    [("F32", "last[0, 0, 0] += 1e-5"), ("F16", "last[0, 0, 0] += 1e-3"), ("F32", "last[0, 0, 0] = np.nan")],
)
def test_floats_are_held_to_their_own_precision(outcomes, kernel, depth, fault):
    (outcome,) = outcomes(*QA, "--layouts", "PKD3", "--bit_depths", depth, "--impl", kernel(after=fault))
    assert outcome.status is Status.FAILED
    assert "1 of 11205 values" in outcome.reason


def rounding_with(kernel, function):
    path = Path(kernel())
    path.write_text(path.read_text().replace("np.rint(levels)", function))
    return path


@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize(
    ("function", "said"), [("np.floor(levels)", "as if truncated"), ("np.ceil(levels)", "biased:")]
)
def test_a_bias_inside_the_tolerance_is_caught(outcomes, kernel, function, said, batch_size):
    arguments = (*QA, "--layouts", "PLN1", "--bit_depths", "U8", "I8", "--batch_size", batch_size)
    for outcome in outcomes(*arguments, "--impl", rounding_with(kernel, function)):
        assert (outcome.status, outcome.max_error) == (Status.FAILED, 1) and said in outcome.reason


@pytest.mark.parametrize("function", ["np.floor(levels + 0.5)", "np.rint(levels + 0.3 * np.sin(1e3 * levels))"])
def test_other_ties_and_coarse_arithmetic_are_no_bias(outcomes, kernel, function):
    found = outcomes(*QA, *ONE, "--impl", rounding_with(kernel, function))
    assert [(outcome.status, outcome.max_error) for outcome in found] == [(Status.PASSED, 1)]


def test_a_bias_is_measured_from_the_reference_even_with_rpps_goldens(outcomes, kernel, rpp_data):
    (outcome,) = outcomes(*QA, *ONE, "--reference_path", rpp_data, "--impl", rounding_with(kernel, "np.floor(levels)"))
    assert (outcome.status, outcome.oracle) == (Status.FAILED, "rpp") and "truncated" in outcome.reason


def test_a_changed_array_parameter_is_caught_and_spoils_no_other_row(outcomes, tmp_path):
    (path := tmp_path / "mine.py").write_text(
        "import augprim as ap\n"
        "def image_lut(src, *, lut, **others):\n"
        "    ap.image.lut(src, lut=lut, **others)\n"
        "    if src.layout == 'PKD3':\n"
        "        (lut[0] if isinstance(lut, list) else lut).fill(0)\n"
    )
    found = outcomes("--qa_mode", 1, "--case_list", "lut", "--bit_depths", "U8", "--impl", path)
    assert [outcome.reason for outcome in found] == ["it changed its parameter lut"] * 2 + [""] * 3


def test_a_failure_saves_expected_got_and_difference(outcomes, kernel, tmp_path):
    (outcome,) = outcomes(*QA, *ONE, "--impl", kernel(after="last[-1, -1] ^= 4"))
    path = tmp_path / "FAILURES/brightness_u8_Tensor_PKD3_to_PKD3_file2.png"
    assert outcome.reason.endswith(f"; see {path}")
    expected, got, difference = (panel[4:-4:3, 4:-4:3] for panel in np.hsplit(np.asarray(Image.open(path)), 3))
    np.testing.assert_array_equal(difference, np.where(expected == got, 0, 255))
    assert np.argwhere(difference[..., 0]).tolist() == [[44, 82]]


def test_a_failed_launch_is_a_crash(outcomes, kernel, monkeypatch):
    def fail(_):
        raise RuntimeError("cudaErrorIllegalAddress")

    monkeypatch.setattr(Host, "launches", True)
    (unnoticed,) = outcomes(*QA, *ONE, "--impl", kernel(before="return out"))
    assert unnoticed.status is Status.CRASHED and "launch" in unnoticed.reason
    monkeypatch.setattr(Host, "wait", fail)
    (faulted,) = outcomes(*QA, *ONE, "--impl", kernel())
    assert (faulted.status, faulted.tainted) == (Status.CRASHED, True) and "IllegalAddress" in faulted.reason


def test_infinities_and_nans_are_right_only_where_they_are_expected():
    got = np.array([np.inf, np.nan, np.inf, np.nan, 1], np.float32)
    expected = np.array([np.inf, np.nan, -np.inf, 1, np.nan])
    assert compare_values.errors(got, Answer(expected)).tolist() == [0, 0, np.inf, np.inf, np.inf]
    assert (compare_values.errors(compare_values.poison(expected, got.dtype), Answer(expected)) == np.inf).all()


def test_a_result_need_not_be_out(outcomes, kernel):
    fresh = kernel(before="out = ap.batch(out)")
    assert {outcome.status for outcome in outcomes(*QA, "--bit_depths", "U8", "--impl", fresh)} == {Status.PASSED}


def test_an_ignored_roi_origin_is_caught(outcomes, kernel):
    arguments = (*QA, *ONE, "--roi", 3, 2, 20, 11)
    (right,) = outcomes(*arguments, "--impl", kernel())
    (wrong,) = outcomes(*arguments, "--impl", kernel(before="roi = (0, 0, *roi[2:])", name="wrong.py"))
    assert (right.status, right.oracle, wrong.status) == (Status.PASSED, "reference", Status.FAILED)


def test_what_an_implementation_lacks_is_skipped_with_the_reason(outcomes, kernel):
    lacking = kernel(before="raise NotImplementedError('no packed pictures yet')")
    found = outcomes("--qa_mode", 1, "--case_list", 0, 63, *ONE, "--impl", lacking)
    assert [outcome.status for outcome in found] == [Status.SKIPPED] * 2
    assert found[0].reason == "no packed pictures yet"
    assert found[1].reason.endswith("has no image_phase")


def test_an_exception_is_a_crash(outcomes, kernel):
    (outcome,) = outcomes(*QA, *ONE, "--impl", kernel(before="1 / 0"))
    assert outcome.status is Status.CRASHED
    assert "ZeroDivisionError" in outcome.reason and "mine.py" in outcome.reason


@pytest.mark.parametrize("before", ["alpha = 1", "if calls > 1: return out"])
def test_a_wrong_output_gets_no_time(outcomes, kernel, before):
    (outcome,) = outcomes(
        *QA, *ONE, "--test_type", 1, "--num_runs", 1, "--param", "beta=3", "--roi", 0, 0, 9, 9, "--impl", kernel(before)
    )
    assert (outcome.status, outcome.timing) == (Status.FAILED, None)


def test_a_wrong_baseline_is_left_out(outcomes, kernel):
    baselines = ("--baseline", kernel("alpha = 1", name="wrong.py"), "opencv")
    (outcome,) = outcomes(*QA, *ONE, "--test_type", 1, "--num_runs", 1, "--impl", kernel(), *baselines)
    assert [baseline.name for baseline in outcome.timing.baselines] == ["opencv"]
    assert "wrong.py was left out" in outcome.reason


def test_either_neighbour_passes_at_a_tie_and_only_there():
    values, tied = np.full((2, 2, 1), 10, np.uint8), np.array([[False, True], [False, False]])
    answer = Answer.with_tied_pixels(values, tied, [np.array([[200]], np.uint8)])
    assert compare_values.errors(np.full_like(values, 200), answer).ravel().tolist() == [190, 0, 190, 190]
    assert compare_values.errors(np.full_like(values, 100), answer).ravel().tolist() == [90] * 4


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_poison_is_never_near_the_right_answer(dtype):
    every = np.arange(256, dtype=np.uint8).view(dtype)
    assert compare_values.errors(compare_values.poison(every, np.dtype(dtype)), Answer(every)).min() == 128
