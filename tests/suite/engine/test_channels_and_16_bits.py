"""Image QA beyond RPP's formats: which rows there are, and that they catch what a kernel may assume."""

import numpy as np
import pytest

import augprim as ap
from augsuite import domains
from augsuite.domains.layouts_and_depths import PictureMode
from augsuite.engine.expected.oracles import Oracles
from augsuite.engine.inputs import depth_conversion
from augsuite.plan.selection import is_usual
from augsuite.results import Status

IMAGE = domains.load("image")
QA = ("--qa_mode", 1)

FLIP = """
import numpy as np
import augsuite

@augsuite.per_sample
def image_flip(image, *, horizontal, vertical):
    result = image[:: -1 if vertical else 1, :: -1 if horizontal else 1].copy()
    if {when}:
        {fault}
    return result
"""
BLEND = """
import numpy as np
import augsuite

@augsuite.per_sample
def image_blend(first, second, *, alpha):
    kind = first.dtype
    def read(image):
        return ({read}).astype(np.float32)
    return {written}(alpha * read(first) + (1 - alpha) * read(second)).astype(np.int64).astype(kind)
"""
OWN_CASE = """
import numpy as np
import augsuite

@augsuite.case("image", params={{"share": 0.3}}, {told})
def dim(src, *, share):
    return src * (1 - share)

@augsuite.per_sample
def image_dim(image, *, share):
    return image * np.float32(1 - share) + {error}
"""


@pytest.fixture
def written(tmp_path):
    def write(source, **parts):
        (tmp_path / "mine.py").write_text(source.format(**parts))
        return tmp_path / "mine.py"

    return write


def formats(plan, beyond_usual=False):
    kept = (v for v in plan.variants if not (beyond_usual and is_usual(IMAGE, domains.find_case(IMAGE, v.case), v)))
    return {f"{v.input_layout}>{v.output_layout} {v.input_depth}>{v.output_depth}" for v in kept}


def test_qa_adds_a_few_rows_and_no_matrix(make_plan):
    assert formats(make_plan(*QA, "--case_list", "flip"), beyond_usual=True) == {
        *("PKD4>PKD4 U8>U8", "PKD3>PKD3 U16>U16", "PLN4>PLN4 U16>U16", "PLN1>PLN1 I16>I16")
    }
    assert formats(make_plan(*QA, "--case_list", "hue"), beyond_usual=True) == {"PKD3>PKD3 U16>U16"}
    variants = make_plan(*QA).variants
    others = [v for v in variants if not is_usual(IMAGE, domains.find_case(IMAGE, v.case), v)]
    assert len(others) < 0.1 * len(variants)
    sizes = {(v.subvariant, "4" in v.input_layout, "16" in v.input_depth) for v in others if v.case == 49}
    for size in domains.find_case(IMAGE, 49).subvariants:
        assert all(any(own[0] == size.name and own[at] for own in sizes) for at in (1, 2))


@pytest.mark.parametrize("mode", [(), ("--test_type", 1), ("--test_type", 1, *QA)])
def test_other_modes_have_them_only_when_named(make_plan, mode):
    assert not formats(make_plan(*mode), beyond_usual=True)
    named = make_plan(*mode, "--case_list", "flip", "hue", "--layouts", "pkd13", "--bit_depths", "I16")
    assert formats(named) == {"PKD13>PKD13 I16>I16"}


def test_named_formats_are_crossed(make_plan):
    plan = make_plan(*QA, "--case_list", "flip", "--layouts", "PKD2", "PLN2", "PLN5", "--bit_depths", "U16", "F32")
    layouts = ("PKD2>PKD2", "PKD2>PLN2", "PLN2>PKD2", "PLN2>PLN2", "PLN5>PLN5")
    assert formats(plan) == {f"{pair} {depths}" for pair in layouts for depths in ("U16>U16", "U16>F32", "F32>F32")}
    assert "PLN4>PLN4 U16>U16" in formats(make_plan(*QA, "--case_list", "flip", "--layouts", "PLN4"))


@pytest.mark.parametrize("flags", ["--layouts PKD3 PLN3 PLN1", "--bit_depths U8 I8 F16 F32"])
def test_naming_the_usual_formats_leaves_the_others_out(make_plan, flags):
    assert make_plan(*QA, *flags.split()).variants == make_plan().variants


@pytest.mark.parametrize("layout", ["PKD0", "PKD1", "PLN33", "PKD04", "RGBA", ""])
def test_a_layout_that_does_not_exist_is_refused(make_plan, capsys, layout):
    with pytest.raises(SystemExit):
        make_plan("--layouts", layout)
    assert "PKD<n>" in capsys.readouterr().err


@pytest.mark.parametrize("case", IMAGE.cases, ids=lambda case: case.name)
def test_a_case_has_the_formats_of_its_op(case):
    op = getattr(ap.image, case.name)._op
    if hasattr(op, "depths"):
        assert IMAGE.takes_any_channels(case) == (op.layouts is None)
        depths = {"U16", "I16"} & set(op.depths) - {"I16" if case.judge else ""}  # a judge knows no level below black
        assert {source for source, _ in IMAGE.more_depths_of(case)} == depths


@pytest.mark.parametrize("depth", ["U16", "I16"])
def test_inputs_use_every_bit_and_no_channel_twice(make_plan, tmp_path, depth):
    plan = make_plan(*QA, "--case_list", "copy", "--layouts", "PKD13", "--bit_depths", depth, "--sweep", 5, edges=True)
    oracles, case = Oracles(IMAGE, plan.settings), domains.find_case(IMAGE, plan.variants[0].case)
    for job in next(plan.groups(tmp_path)):
        if job.edge is None or job.edge.name in ("SIZES", "LARGE", "LONG"):
            plain = max((each.sample.sources[0] for each in oracles.batch_inputs(case, job)), key=np.ptp)
            stored = depth_conversion.typed(IMAGE, plain, depth).view(np.uint16)
            assert np.mean(stored >> 8 != stored & 255) > 0.5
            assert (np.bitwise_or.reduce(stored, None), np.bitwise_and.reduce(stored, None)) == (65535, 0)
            assert len({stored[..., channel].tobytes() for channel in range(13)}) == 13


@pytest.mark.parametrize("mode", [PictureMode(1), PictureMode(3, "U16"), PictureMode(13), PictureMode(2, "I16")])
def test_a_read_mode_is_known_by_its_name(mode):
    assert PictureMode.called(mode.name) == mode


FOUR, WIDE = "image.shape[2] > 3", "image.dtype.name.endswith('int16')"
WIDE_ROWS = {"PKD3 U16", "PLN4 U16", "PLN1 I16"}


@pytest.mark.parametrize(
    ("when", "fault", "caught"),
    [
        ("False", "pass", set()),
        (FOUR, "result[..., 3] = image[..., 3]", {"PKD4 U8", "PLN4 U16"}),
        (FOUR, "result[..., 3] = result[..., 0]", {"PKD4 U8", "PLN4 U16"}),
        (WIDE, "result = result >> 8 << 8", WIDE_ROWS),
        (WIDE, "result = result.byteswap()", WIDE_ROWS),
        ("image.dtype == np.uint16", "result = (result >> 8) * 257", {"PKD3 U16", "PLN4 U16"}),
        ("image.dtype == np.int16", "result = result.clip(0)", {"PLN1 I16"}),
    ],
)
def test_the_files_alone_catch_what_a_kernel_assumes(run, written, when, fault, caught):
    impl = written(FLIP, when=when, fault=fault)
    done = run(*QA, "--case_list", "flip", "--bit_depths", "U8", "U16", "I16", "--layouts", "PKD3", "PKD4", "PLN4",
               "PLN1", "--impl", impl, "--jobs", 0)  # fmt: skip
    bad = {f"{row['input_layout']} {row['input_depth']}": row for row in done.rows if row["status"] != "PASSED"}
    assert bad.keys() & {"PKD3 U8", "PKD4 U8", *WIDE_ROWS} == caught
    assert all(f"not meant for {name}, raise NotImplementedError" in row["reason"] for name, row in bad.items())


@pytest.mark.parametrize(
    ("read", "rounding", "said"),
    [
        ("image", "np.rint", ""),
        ("image", "np.floor", "as if truncated"),
        ("image.view(np.int16)", "np.rint", "values are wrong"),
        ("image & 0xFFF8", "np.rint", "values are wrong"),
    ],
)
def test_the_limit_of_u16_takes_float32_and_little_else(outcomes, written, read, rounding, said):
    impl = written(BLEND, read=read, written=rounding)
    found = outcomes(
        *QA, "--case_list", "blend", "--layouts", "PKD4", "--bit_depths", "U16", "--impl", impl, edges=True
    )
    assert said in found[0].reason
    assert all(each.status is Status.PASSED for each in found) == (not said)


@pytest.mark.parametrize(
    ("told", "error", "passes"),
    [("", 0, True), ("", 3, False), ("within=1", 200, True), ("within=1", 300, False)]
    + [('layouts=["PLN4"], depths=["U16"]', 0, True)],
)
def test_an_own_case_takes_them(outcomes, written, told, error, passes):
    impl = written(OWN_CASE, told=told, error=error)
    (found,) = outcomes(*QA, "--case_list", "dim", "--layouts", "PLN4", "--bit_depths", "U16", "--impl", impl)
    assert (found.status is Status.PASSED) == passes, found.reason


@pytest.mark.parametrize(
    ("case", "layout", "depth", "status"),
    [
        ("flip", "PKD4", "I16", Status.PASSED),
        ("erase", "PKD4", "U16", Status.PASSED),
        ("brightness", "PLN13", "U16", Status.PASSED),
        ("flip", "PKD13", "U8", Status.SKIPPED),
        ("tensor_sum", "PKD4", "U8", Status.SKIPPED),
        ("gamma_correction", "PKD3", "U16", Status.SKIPPED),
    ],
)
def test_opencv_takes_what_it_can(outcomes, case, layout, depth, status):
    (found,) = outcomes(*QA, "--case_list", case, "--layouts", layout, "--bit_depths", depth, "--impl", "opencv")
    assert found.status is status, found.reason
