"""A failure names its cause where the outputs show one, and otherwise says where its errors lie, or nothing."""

import textwrap

import numpy as np
import pytest
from PIL import Image

from augsuite.engine.check import causes, guesses
from augsuite.engine.inputs import depth_conversion
from augsuite.references import Answer, strips
from augsuite.results import Status

# augprim's own op, with code before and after it. `p` has the parameters, and `y` is each output in turn.
SPOILED = """
import numpy as np
import augprim as ap

rng, kept = np.random.default_rng(0), {{}}

def {suite}_{case}(*sources, out, **p):
    src, fills = sources[0], [y.copy() for y in out]
{before}
    ap.{package}.{op}(*sources, out=out, **p)
    for n, (x, y, fill) in enumerate(zip(src, out, fills)):
{after}
"""
ONE = {
    "image": ("--layouts", "PKD3"),
    "voxel": ("--layouts", "PLN1"),
    "audio": (),
    "misc": ("--variants", "2d"),
}


@pytest.fixture(autouse=True)
def errors_of_the_finder_show(monkeypatch, request):
    if "verdict" not in request.node.name:
        monkeypatch.setattr(causes, "_IGNORED", ())


@pytest.fixture
def cause(outcomes, tmp_path):
    """Gives what the first failure says in front of its count of outputs."""

    def run(case, *flags, before="", after="", suite="image", depth="U8", edges=False):
        code = {"before": textwrap.indent(before, " " * 4), "after": textwrap.indent(after or "pass", " " * 8)}
        package = "nd" if suite == "misc" else suite
        (path := tmp_path / "mine.py").write_text(
            SPOILED.format(suite=suite, case=case, package=package, op=case, **code)
        )
        words = ("--qa_mode", 1, "--case_list", case, "--bit_depths", depth, *ONE[suite], "--impl", path, *flags)
        run.failed = next(each for each in outcomes(*words, suite=suite, edges=edges) if each.status.is_bad)
        assert run.failed.status is Status.FAILED, run.failed.reason
        return "; ".join(part for part in run.failed.reason.partition(" outputs are matching")[0].split("; ")[:-1])

    return run


def pictures(tmp_path, *arrays):
    (folder := tmp_path / "pictures").mkdir()
    for number, array in enumerate(arrays):
        Image.fromarray(array).save(folder / f"{number:02}.png")
    return "--input_path1", folder, "--batch_size", len(arrays)


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, (*shape, 3), np.uint8)


def test_a_convention_comes_with_the_mark_that_makes_it_pass(cause, outcomes, tmp_path):
    said = cause("box_filter", "--variants", 5, before="p['border'] = 'reflect101'")
    assert said == (
        "it matches with border=reflect101: mark it so with "
        '@augsuite.differs(..., convention={"border": "reflect101"}), or use border=replicate'
    )
    mark = said[said.index("@") + 1 : said.index(", or use")].replace("...", "'why'")
    path = tmp_path / "marked.py"
    path.write_text(f"{(tmp_path / 'mine.py').read_text()}import augsuite\nimage_box_filter = {mark}(image_box_filter)")
    flags = "--qa_mode", 1, "--case_list", "box_filter", "--variants", 5, "--bit_depths", "U8", *ONE["image"]
    assert [outcome.status for outcome in outcomes(*flags, "--impl", path)] == [Status.PASSED]


def test_a_wrong_mark_is_named(cause):
    said = cause("box_filter", "--variants", 5, "--convention", "border=reflect101")
    assert said == "it matches with border=replicate: that is the default, so take border=reflect101 off its mark"


def test_a_border_is_found_together_with_truncation(cause):
    before = "p['border'] = 'reflect101'; exact = ap.image.box_filter(src, **{**p, 'dtype': 'float32'})"
    said = cause("box_filter", "--variants", 5, before=before, after="y[...] = exact.tensors[n] * 255 + 1e-3")
    assert said.startswith("it matches with border=reflect101 and rounding=truncate: ")
    assert 'convention={"border": "reflect101", "rounding": "truncate"}' in said


def test_a_preset_is_named_with_the_fault_that_goes_with_it(cause):
    said = cause("rotate", "--variants", "bilinear", before="p['rpp_compat'] = True")
    assert said.startswith('it matches with the fault that rpp_compat=True imitates and the conventions of "rpp" (')


def test_a_random_op_is_tried_by_its_conventions(cause):
    cause("noise", "--variants", "gauss", before="p['rpp_compat'] = True")
    assert cause.failed.reason.startswith("it passes with noise_scale=root: mark it so")


@pytest.mark.parametrize(
    ("case", "before", "after", "words"),
    [
        ("brightness", "", "y[...] = y[..., ::-1].copy()", "channels 0 and 2 swapped"),
        ("brightness", "", "y[...] = y[..., [1, 2, 0]]", "channels in the order (1, 2, 0)"),
        (
            "brightness",
            "",
            "y[...] = y.transpose(2, 0, 1).reshape(y.shape)",
            "the output written planar in place of packed",
        ),
        ("brightness", "", "y[...] = y[::-1].copy()", "the result flipped along y"),
        ("brightness", "", "y[...] = y.transpose(1, 0, 2).reshape(y.shape)", "the result transposed"),
        ("brightness", "", "y[:, :-1] = y[:, 1:].copy()", "the result shifted by one pixel to the left"),
        ("copy", "", "y[1:] = np.rint(x[1:] / 2 + x[:-1] / 2)", "the input shifted by half a pixel down"),
        ("brightness", "", "y[...] = x", "the input copied unchanged"),
        ("brightness", "p['beta'] = [-each for each in p['beta']]", "", "the opposite sign of beta"),
        ("brightness", "p['beta'] = 0", "", "beta taken as 0"),
        ("brightness", "p['beta'] = p['beta'][0]", "", "beta taken from the first sample"),
        (
            "brightness",
            "p = {name: value[0] for name, value in p.items()}",
            "",
            "the parameters taken from the first sample",
        ),
        (
            "brightness",
            "",
            "y[...] = np.rint(x * p['alpha'][n] + p['beta'][n]) % 256",
            "values that wrap round in place of saturating",
        ),
        ("hue", "p['hue'] = np.degrees(p['hue']).tolist()", "", "the degrees of hue taken for radians"),
        (
            "flip",
            "p = dict(horizontal=p['vertical'], vertical=p['horizontal'])",
            "",
            "horizontal and vertical exchanged",
        ),
        ("blend", "sources = sources[::-1]", "", "the two inputs exchanged"),
        ("crop", "p['roi'] = [(0, 0, *roi[2:]) for roi in p['roi']]", "", "the ROI's origin ignored"),
        ("copy", "", "y[...] = np.rint(x * 0.9)", "a gain of 0.9"),
        ("copy", "", "y[...] = np.minimum(x + 3.0, 255)", "an offset of +3 levels"),
    ],
)
def test_a_usual_mistake_is_named(cause, case, before, after, words):
    assert cause(case, before=before, after=after) == f"it matches with {words}"


@pytest.mark.parametrize(
    ("suite", "case", "before", "after", "words"),
    [
        ("image", "copy", "", "y *= 255", "it matches with a gain of 255"),
        ("voxel", "add_scalar", "", "y[...] = y[:, ::-1].copy()", "it matches with the result flipped along z"),
        ("voxel", "add_scalar", "", "y[:, -1] += 9", "the errors lie only in the last plane"),
        ("audio", "pre_emphasis_filter", "p['coeff'] *= -1", "", "it matches with the opposite sign of coeff"),
        ("audio", "pre_emphasis_filter", "", "y[1024::1024] += 1", "the errors lie only at seams every 1024 values"),
        ("misc", "log1p", "", "y[...] = y.clip(0, 1)", "it matches with floats cut to 0..1"),
        (
            "misc",
            "log1p",
            "",
            "y[:, 0] = -5",
            "the errors lie only in the first index of axis 1, and every wrong value is -5",
        ),
    ],
)
def test_every_suite_has_causes_and_places(cause, suite, case, before, after, words):
    assert cause(case, before=before, after=after, suite=suite, depth="F32") == words


@pytest.mark.parametrize(
    ("case", "before", "after", "words"),
    [
        (
            "contrast",
            "if len(src) > 32: p['contrast_factor'] = (p['contrast_factor'][:32] * 2)[: len(src)]",
            "",
            "it matches with contrast_factor taken from sample (index % 32)",
        ),
        (
            "copy",
            "",
            "if len(src) == 1: y[...], kept[x.shape] = kept.get(x.shape, y), y.copy()",
            "it matches with the result of the previous call",
        ),
        (
            "copy",
            "",
            "if n >= 8: y ^= 4",
            "the errors lie only from sample 8 on (the same as those whose width is over 6)",
        ),
        ("copy", "", "if y.shape[1] > 100: y ^= 4", "the errors lie only in samples whose width is over 65"),
        (
            "copy",
            "",
            "if len(src) > 3: y[:, y.shape[1] // 16 * 16 :] ^= 4",
            "the errors lie only in the last width % 16 columns",
        ),
        ("copy", "", "y[:, 256:] ^= 4", "the errors lie only from column 256 on"),
    ],
)
def test_a_fault_on_edge_inputs_is_named(cause, case, before, after, words):
    assert cause(case, before=before, after=after, edges=True) == words


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ("inner = y[2:-2, 2:-2].copy(); y ^= 4; y[2:-2, 2:-2] = inner", "in the border, 2 pixels wide"),
        ("y[1:-1, 1:-1] ^= 4", "in the inside, 1 pixel or more from the edge"),
        ("y[..., 1] ^= 4", "in channel 1"),
        ("y[7] ^= 4", "in row 7"),
        ("y[:, -1, 2] ^= 4", "in the last column, in channel 2"),
        ("y[:, 15::16] ^= 4; y[:, 16::16] ^= 4", "at seams every 16 columns"),
        ("y[:, 5::8] ^= 4", "where the column % 8 is 5"),
        ("y.reshape(-1)[-5:] ^= 4", "in the last 5 values of a sample"),
        ("y[x == 255] = 254", "where the input is 255, and every wrong value is 254"),
    ],
)
def test_the_narrowest_place_is_named(cause, tmp_path, after, words):
    assert (
        cause("copy", *pictures(tmp_path, noise(40, 70), noise(33, 51)), after=after) == f"the errors lie only {words}"
    )


def test_a_cause_of_some_values_or_samples_is_said_as_such(cause):
    assert cause("bitwise_not", after="y[:, -2:] = x[:, -2:]") == (
        "each wrong value matches with the input copied unchanged; the errors lie only in the last 2 columns"
    )
    assert cause("copy", after="if n == 1: y[...] = y[::-1].copy()") == (
        "each wrong sample matches with the result flipped along y"
    )


def test_causes_that_the_inputs_cannot_tell_apart_are_all_named(cause):
    assert cause("hue", before="p['hue'] = [-each for each in p['hue']]") == (
        "it matches with the pixels taken as BGR, and also with the opposite sign of hue "
        "(these inputs cannot tell which)"
    )


@pytest.mark.parametrize("shape", [(1, 1), (20, 20)])
def test_a_flat_picture_shows_no_cause(cause, tmp_path, shape):
    flags = pictures(tmp_path, np.full((*shape, 3), (10, 90, 200), np.uint8))
    assert "matches" not in cause("copy", *flags, after="y[...] = y[..., ::-1].copy()")


@pytest.mark.parametrize("case", ["brightness", "box_filter", "rotate", "resize_mirror_normalize"])
@pytest.mark.parametrize("share", [0.01, 1])
def test_errors_at_random_get_neither_cause_nor_place(cause, case, share):
    assert (
        cause(case, after=f"y[...] = (y + rng.integers(-4, 5, y.shape) * (rng.random(y.shape) < {share})).clip(0, 255)")
        == ""
    )


def test_rare_errors_are_not_put_down_to_the_size_of_their_samples(cause):
    assert cause("copy", after="if len(src) > 30: y[rng.random(y.shape) < 0.002] ^= 4", edges=True) == ""


def test_a_guess_that_would_widen_the_limit_explains_nothing(cause):
    assert "std_dev" not in cause("resize_mirror_normalize", depth="F32", after="y *= rng.random(y.shape)")


def test_a_convention_that_would_allow_any_output_explains_nothing(cause):
    before = "p['affine'] = np.where(np.greater(p['affine'], 2**21), -(2**21), p['affine'])"
    said = cause("warp_affine", "--variants", "nearest", before=before, edges=True)
    assert "4194304" in cause.failed.reason and "warp_halves" not in said


def test_a_bias_is_called_truncation_only_if_it_is_one(cause, tmp_path):
    bright = np.maximum(noise(40, 40), 255 * (noise(41, 40)[1:] > 100).astype(np.uint8))
    said = cause("gamma_correction", *pictures(tmp_path, bright), after="y[x == 255] = 254")
    assert said.startswith("the errors lie only where the input is 255")
    assert "biased" in cause.failed.reason and "truncate" not in cause.failed.reason


@pytest.mark.parametrize(
    ("depth", "after", "words"),
    [
        (
            "U8",
            "y[-1] = fill[-1]",
            "111 values of sample 0 (1_img37x29.jpg) are never written; the errors lie only in the last row",
        ),
        (
            "F32",
            "y[-1] = fill[-1]",
            "111 values of sample 0 (1_img37x29.jpg) are never written; the errors lie only in the last row",
        ),
        ("U8", "y[-1] ^= 128", "the errors lie only in the last row"),
        ("F32", "y[-1] = np.nan", "the errors lie only in the last row, and every wrong value is NaN"),
        ("F32", "y[-1] += fill[-1]", "the errors lie only in the last row, and every wrong value is NaN"),
    ],
)
def test_never_written_is_said_only_where_two_fills_show_it(cause, depth, after, words):
    assert cause("copy", depth=depth, after=after) == words
    assert ("never written" in cause.failed.reason) == ("never written" in words)


def test_a_race_is_located(cause):
    before = "kept['calls'] = kept.get('calls', 0) + 1 if kept.get('out') is out else 0; kept['out'] = out"
    said = cause("copy", before=before, after="if kept['calls'] == 5: y[3] ^= 4", edges=True)
    assert said.endswith("gave another result than the first: the errors lie only in row 3")


def test_a_large_picture_is_worked_out_whole_only_for_the_guess_that_fits(cause, tmp_path, monkeypatch):
    seen, done = depth_conversion.as_seen, []

    def counted(domain, case, sample, depth):
        done.append(sample.size)
        return seen(domain, case, sample, depth)

    monkeypatch.setattr(depth_conversion, "as_seen", counted)
    picture = noise(1000, 700)
    said = cause("box_filter", "--variants", 3, *pictures(tmp_path, picture), before="p['border'] = 'reflect101'")
    assert said.startswith("it matches with border=reflect101")
    assert 2 * picture.size < sum(done) < 3 * picture.size  # once for the check itself


def test_a_variant_is_explained_once(cause, monkeypatch):
    mistakes, calls = guesses.mistakes, []
    monkeypatch.setattr(guesses, "mistakes", lambda *given: calls.append(1) or mistakes(*given))
    cause("copy", "--batch_size", 1, after="y ^= 4")
    assert len(calls) == 1


def test_a_fault_in_the_finder_changes_no_verdict(cause, monkeypatch):
    monkeypatch.setattr(causes, "FailedBatch", lambda *_: 1 / 0)
    assert cause("copy", after="y[...] = y[::-1].copy()") == ""


def test_a_kernel_that_raises_when_it_is_called_again_keeps_its_verdict(cause):
    before = "assert not kept; kept['called'] = True"
    assert "written" not in cause("copy", before=before, after="y[-1] = fill[-1]")


def test_a_part_of_an_answer_in_strips_equals_that_of_the_whole():
    source = noise(64, 10)
    lazy = strips.local(lambda **_: 1)(lambda src: src + np.roll(src, 1, 0))(strips.lazily(source, np.float64))
    for answer in (lazy, Answer(lazy.values)):
        where, part = strips.around(answer, (33, 0, 0), 300)
        assert where == (slice(30, 40),)
        np.testing.assert_array_equal(part.values, lazy.values[where])
