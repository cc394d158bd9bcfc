"""What the flags select, and what they refuse."""

import pytest

from augsuite import bundled
from augsuite.plan.jobs import Mode

THREE = bundled.ROOT / "TEST_IMAGES/three_images_mixed_src1"
EIGHT = bundled.ROOT / "TEST_IMAGES/eight_images_mixed_src1"


@pytest.mark.parametrize(
    ("test_type", "qa_mode", "expected"),
    [
        (0, 0, (Mode.UNIT, 1, 1, 3, 35, "reference")),
        (0, 1, (Mode.QA, 3, 1, 3, 38, "golden")),
        (1, 0, (Mode.PERFORMANCE, 1, 100, 8, 35, "reference")),
        (1, 1, (Mode.PERFORMANCE_QA, 8, 100, 8, 3, "reference")),
    ],
)
def test_the_defaults_of_each_mode(make_plan, test_type, qa_mode, expected):
    plan = make_plan("--case_list", 0, "--test_type", test_type, "--qa_mode", qa_mode)
    settings = plan.settings
    assert (settings.mode, plan.batch_size, settings.rounds, len(plan.files), len(plan.variants), settings.oracle) == (
        expected
    )


def test_cases_run_in_the_order_given_and_ranges_skip_gaps(make_plan):
    def cases(*arguments):
        return list(dict.fromkeys(variant.case for variant in make_plan(*arguments).variants))

    assert cases("--case_list", "Color_Twist", 0, 36) == [36, 0]
    assert {21, 23} <= set(cases("--case_start", 20, "--case_end", 24)) <= set(range(20, 25))


def test_a_change_that_an_op_must_make_needs_no_asking_for(make_plan):
    plan = make_plan("--case_list", "color_to_greyscale", "tensor_sum", "--layouts", "PKD3", "--bit_depths", "U8")
    assert [(v.output_layout, v.output_depth) for v in plan.variants] == [("PLN1", "U8"), ("PKD3", "U64")]


def test_flags_may_be_shortened_or_joined_to_their_values(make_plan):
    settings = make_plan("--test=1", "--num_runs=7", "--backend", "Hip").settings
    assert (settings.rounds, settings.backend) == (7, "gpu")


def test_files_are_found_in_any_letter_case_and_the_last_fills_the_batch(make_plan, tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("b.JPG", "a.png", "sub/a.jpeg", "notes.txt", ".hidden.jpg"):
        (tmp_path / name).touch()
    batches = make_plan("--input_path1", tmp_path, "--batch_size", 2).batches()
    assert [[(item.number, item.path.name, item.preview_stem) for item in batch] for batch in batches] == [
        [(0, "a.png", "a"), (1, "b.JPG", "b")],
        [(2, "a.jpeg", "a_1"), (2, "a.jpeg", "a_2")],
    ]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--case_list", "sharpen"], "no image case 'sharpen'"),
        (["--case_list", 0, "--case_end", 5], "not both"),
        (["--case_start", 9, "--case_end", 3], "in order"),
        (["--case_end", 999], "from 0 to"),
        (["--case_start", 3, "--case_end", 3], "no image case from 3 to 3"),
        (["--case_list", 36, "--layouts", "PLN1"], "no variant"),
        (["--batch_size", 0], "at least 1"),
        (["--timeout", "nan"], "seconds above 0"),
        (["--backend", "tpu"], "host or gpu"),
        (["--roi", 0, 0, 0, 5], "--roi needs"),
        (["--case_list", 0, "--param", "size=3,3"], "does not fit brightness"),
        (["--sweep", 3, "--test_type", 1], "--sweep needs --test_type 0"),
        (["--baseline", "opencv"], "needs --test_type 1"),
        (["--input_path1", "nowhere"], "nowhere: No such file"),
        (["--input_path1", "."], "has no images"),
        (["--reference_path", "."], "is neither"),
        (["--impl", "nowhere.py", "--jobs", 1], "cannot load the implementation nowhere.py"),
    ],
)
def test_bad_usage_exits_2_and_leaves_nothing_behind(run, tmp_path, arguments, said):
    done = run(*arguments)
    assert done.status == 2
    assert said in done.err and "Traceback" not in done.err
    assert not list((tmp_path / "cwd").iterdir())
