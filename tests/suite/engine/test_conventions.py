"""A kernel that is not ours is checked in full by the convention or the limit that it declares."""

import json
import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest

import augsuite
from augsuite import conventions, domains
from augsuite.plan.jobs import SUITES
from augsuite.results import Status

STORED = Path(__file__).parents[2] / "stored" / "format1"
PKD3 = ("--qa_mode", 1, "--layouts", "PKD3")
U8 = (*PKD3, "--bit_depths", "U8")

BLUR = """
def image_box_filter(image, *, kernel_size, border):
    mode = {"replicate": cv2.BORDER_REFLECT_101, "constant": cv2.BORDER_CONSTANT, "reflect": cv2.BORDER_REFLECT}
    return cv2.blur(image.astype(float), (kernel_size,) * 2, borderType=mode.get(border, cv2.BORDER_REFLECT_101))
"""
CUBIC = """
def image_resize(image, *, size, interpolation):
    return cv2.resize(image.astype(float), size[::-1], interpolation=cv2.INTER_CUBIC)
"""
BRIGHTNESS = """
def image_brightness(image, *, alpha, beta):
    unit = 255 if image.dtype.kind == "f" else 1
    levels = np.clip(alpha * image.astype(float) * unit + beta, 0, 255)
    return ({}) / unit
"""


@pytest.fixture
def marked(tmp_path):
    def write(source, *marks, name="mine.py"):
        decorators = "".join(f"@augsuite.differs('its own way', {mark})\n" for mark in marks)
        head = "import cv2, numpy as np, augprim as ap, augsuite\n"
        (tmp_path / name).write_text(f"{head}{decorators}@augsuite.per_sample{textwrap.dedent(source)}")
        return tmp_path / name

    return write


def statuses(found):
    return {outcome.status for outcome in found}


@pytest.mark.parametrize(
    ("source", "case", "right", "wrong"),
    [
        (BLUR, ("box_filter", "--variants", 5), {"border": "reflect101"}, {"border": "reflect"}),
        (BLUR, ("box_filter", "--variants", 5), "opencv", "rpp"),
        (CUBIC, ("resize", "--variants", "Bicubic"), {"cubic_a": -0.75}, {"cubic_a": -0.75, "pixel_center": "corners"}),
        (BRIGHTNESS.format("np.floor(levels)"), ("brightness",), {"rounding": "truncate"}, {"rounding": "nearest"}),
    ],
)
def test_a_kernel_passes_by_its_own_convention_and_by_no_other(outcomes, marked, source, case, right, wrong):
    arguments = (*U8, "--case_list", *case, "--impl")
    found = outcomes(*arguments, marked(source, f"convention={right!r}", name="right.py"), "--sweep", 10)
    assert statuses(found) == {Status.PASSED} and found[0].reason.startswith("its own way (checked by ")
    assert statuses(outcomes(*arguments, marked(source, f"convention={wrong!r}", name="wrong.py"))) == {Status.FAILED}
    assert statuses(outcomes(*arguments, marked(source))) == {Status.FAILED}
    words = [right] if isinstance(right, str) else conventions.spelled(right).split()
    assert statuses(outcomes(*arguments, marked(source), "--convention", *words)) == {Status.PASSED}


def test_a_convention_is_held_as_strictly_as_the_default(outcomes, marked):
    rounds = marked(BRIGHTNESS.format("levels"), "convention={'rounding': 'truncate'}")
    (outcome,) = outcomes(*U8, "--case_list", "brightness", "--impl", rounds)
    assert outcome.status is Status.FAILED and "biased" in outcome.reason and "rounding=truncate" in outcome.reason


def test_floats_are_clamped_only_by_convention(outcomes, marked):
    source = CUBIC.replace("INTER_CUBIC)", "INTER_CUBIC).clip(0, 1)")
    arguments = (
        *PKD3,
        "--bit_depths",
        "F32",
        "--case_list",
        "resize",
        "--variants",
        "Bicubic",
        "--impl",
        marked(source),
    )
    assert statuses(outcomes(*arguments, "--convention", "opencv")) == {Status.FAILED}
    assert statuses(outcomes(*arguments, "--convention", "opencv", "clamp_floats=true")) == {Status.PASSED}


@pytest.mark.parametrize("depth", ["U8", "F32"])
@pytest.mark.parametrize(("within", "status"), [(1.5, Status.FAILED), (2.01, Status.PASSED)])
def test_within_is_in_levels_at_every_depth(outcomes, marked, depth, within, status):
    source = BRIGHTNESS.format("np.maximum(levels - 2, 0)")
    arguments = (*PKD3, "--bit_depths", depth, "--case_list", "brightness", "--impl")
    assert statuses(outcomes(*arguments, marked(source, f"within={within}", name="own.py"))) == {status}
    assert statuses(outcomes(*arguments, marked(source), "--within", within)) == {status}


def test_no_limit_excuses_unwritten_output(outcomes, kernel):
    path = kernel("fill = out.tensors[-1].copy()", "last[:3] = fill[:3]")
    (outcome,) = outcomes(*U8, "--case_list", "brightness", "--impl", path, "--within", 255)
    assert outcome.status is Status.FAILED and "never written" in outcome.reason


def test_a_narrowed_mark_holds_for_its_own_samples_only(outcomes, marked):
    source = BRIGHTNESS.format("np.maximum(levels - 2 * (alpha {}), 0)")
    first = domains.find_case(domains.load("image"), 0).params["alpha"]
    alpha = first.value(type("Sample", (), {"number": 0}))
    mark, arguments = f"within=2, alpha={alpha}", (*U8, "--case_list", "brightness", "--impl")
    assert statuses(outcomes(*arguments, marked(source.format(f"== {alpha}"), mark, name="a.py"))) == {Status.PASSED}
    assert statuses(outcomes(*arguments, marked(source.format(">= 0"), mark, name="b.py"))) == {Status.FAILED}


def test_a_marked_kernel_is_timed_and_is_a_baseline(run, marked):
    path = marked(BLUR, "convention='opencv'")
    arguments = ("--test_type", 1, "--num_runs", 2, "--size", 40, 50, "--batch_size", 2, "--jobs", 0, *U8[2:])
    arguments += ("--case_list", "box_filter", "--variants", 3)
    (row,) = run(*arguments, "--impl", path, "--baseline", "augprim", "--output_path", "a").rows
    assert row["status"] == "PASSED" and "border=reflect101" in row["reason"] and len(row["baselines"]) == 1
    (row,) = run(*arguments, "--baseline", path, "--output_path", "b").rows
    assert [baseline["note"] for baseline in row["baselines"]] == ["its own way"]
    plain = marked(BLUR, name="plain.py")
    done = run(
        *arguments, "--impl", plain, "--baseline", plain, "augprim", "--convention", "opencv", "--output_path", "c"
    )
    assert len(done.rows[0]["baselines"]) == 2 and done.results["run"]["checked_by"] == "--convention opencv"


def test_a_failed_sweep_is_repeated_with_the_flags(run, marked):
    path = marked(BRIGHTNESS.format("levels * (image.size > 3)"))
    flags = ("--convention", "rpp", "border=reflect", "--within", 2)
    (row,) = run(*U8, "--case_list", "brightness", "--impl", path, "--sweep", 5, "--jobs", 0, *flags).rows
    assert row["reason"].endswith("--convention rpp border=reflect --within 2")


def test_a_function_without_a_later_keyword_declines_those_calls(outcomes, marked):
    source = """
        def image_rotate(image, *, angle, interpolation):
            return ap.image.rotate(ap.batch([image], "PKD3"), angle=angle, interpolation=interpolation).tensors[0]
    """
    found = outcomes(*U8, "--case_list", "rotate", "--variants", "Bilinear", "--impl", marked(source), "--sweep", 40)
    assert found[0].status is Status.PASSED and statuses(found) == {Status.PASSED, Status.SKIPPED}
    assert all("image_rotate takes no " in outcome.reason for outcome in found if outcome.status is Status.SKIPPED)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"convention": "opencl"}, "Did you mean opencv"),
        ({"convention": {"boarder": "reflect"}}, "Did you mean border"),
        ({"convention": {"border": "reflect_101"}}, "Did you mean reflect101"),
        ({"convention": ["rpp"]}, "a dict or the name"),
        ({"within": -1}, "from 0 up"),
        ({"within": float("nan")}, "from 0 up"),
        ({"within": "2"}, "from 0 up"),
    ],
)
def test_a_mark_that_cannot_be_meant_is_refused(keywords, words):
    with pytest.raises((TypeError, ValueError), match=words):
        augsuite.differs("why", **keywords)


@pytest.mark.parametrize("flag", [("--convention", "cubic_a=1"), ("--convention", "cv"), ("--within", "inf")])
def test_so_is_such_a_flag(command, flag):
    done = command("image", *flag)
    assert done.status == 2 and flag[0] in done.text and "Traceback" not in done.text


def test_every_convention_concerns_a_case_that_has_its_default():
    cases = [case for suite in SUITES for case in domains.load(suite).cases]
    for name, convention in conventions.CONVENTIONS.items():
        defaults = {case.keywords[name] for case in cases if name in case.keywords}
        assert defaults and defaults <= set(convention.values[1:] if name == "border" else convention.values[:1]), name


ROTATE = ("--case_list", "rotate", "--input_path1", STORED / "inputs" / "pictures")


def test_a_released_golden_gives_way_to_the_reference_and_says_so(outcomes):
    for outcome in outcomes(*U8, *ROTATE, "--reference_path", STORED / "goldens"):
        assert (outcome.status, outcome.oracle) == (Status.PASSED, "reference")
        assert "the golden was made with warp_center=floor" in outcome.reason


def test_a_released_golden_serves_a_kernel_with_its_maths(outcomes, marked):
    source = """
        def image_rotate(image, **keywords):
            return ap.image.rotate(image, **keywords, rpp_compat=True)
    """
    given = "--impl", marked(source, "convention='rpp'"), "--reference_path", STORED / "goldens"
    found = outcomes(*U8, *ROTATE, "--variants", "Nearest", *given)
    assert {(outcome.status, outcome.oracle) for outcome in found} == {(Status.PASSED, "golden")}


def test_goldens_record_their_conventions_and_the_preset_gives_the_released_ones(command, tmp_path):
    shutil.copytree(STORED / "inputs", tmp_path / "inputs")
    given = ("--case_list", "rotate", "--input_path1", tmp_path / "inputs" / "pictures", "--output_path", tmp_path)
    assert command("goldens", *given, "--convention", "rpp").status == 0
    entries = json.loads((tmp_path / "image" / "rotate.json").read_text())["entries"]
    made_with = {"border": "constant", "rounding": "nearest", "warp_center": "floor", "warp_edge": "hard"}
    assert entries["interpolationTypeBilinear-rgb-0"]["conventions"].items() >= made_with.items()
    with np.load(tmp_path / "image" / "rotate.npz") as made, np.load(STORED / "goldens/image/rotate.npz") as released:
        for key in entries:
            np.testing.assert_array_equal(made[key], released[key])


@pytest.mark.parametrize(
    ("mark", "ddof", "status"),
    [("sums=running", 0, Status.PASSED), ("sums=pairwise", 0, Status.FAILED), ("sums=running", 1, Status.FAILED)],
)
def test_running_sums_get_a_limit_by_their_length(outcomes, marked, tmp_path, mark, ddof, status):
    source = f"""
        def misc_normalize(x, *, axis_mask, mean, std_dev, scale, shift):
            deviations = x - x.cumsum(0)[-1] / len(x)
            return deviations / np.sqrt(np.square(deviations).cumsum(0)[-1] / (len(x) - {ddof})) * scale + shift
    """
    np.save(path := tmp_path / "x.npy", np.resize(np.float32([0.1, 0.3, 0.1]), (1000, 4)))
    flags = "--qa_mode", 1, "--case_list", "normalize", "--bit_depths", "F32", "--variants", "axisMask1"
    found = outcomes(*flags, "--input_path", path, "--impl", marked(source), "--convention", mark, suite="misc")
    assert found[0].status is status
