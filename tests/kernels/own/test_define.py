"""What `define` makes of a user's function: its language, parameters and errors, and that nothing goes stale."""

import inspect
import json
import math
import pickle
import pydoc
import re
import types

import numpy as np
import pytest

import augprim as ap
import augsuite
import own_ops
from augprim import debug, expr
from augprim.compiler import interpreter
from own_ops import bilateral, dim, picture

RGB, GREY = picture(), picture(channels=1)
FLAT = np.full((2, 2, 3), 100, np.uint8)


@pytest.fixture(autouse=True)
def interpreted():
    with debug.backend(interpreter.prepare):
        yield


def traces(op, *calls):
    with debug.recorded() as kernels:
        for keywords in calls:
            op(RGB, **keywords)
    return len({kernel.text for kernel in kernels})


# The language


@pytest.mark.parametrize(
    "formula",
    [
        *("v / 41", "v // 41", "v % 7", "v % -7", "100 // (v + 0.5)", "abs(v)", "-v", "round(v / 2)", "v**2", "v**3"),
        *("(v + 0.5) ** -2", "abs(v) ** 0.5", "abs(v) ** 2.2", "1.02**v", "(v / 9) ** (v % 4)", "np.sign(v)"),
        *(
            "1 - (v > 0) + (v > 9)",
            "(v > 0) * v",
            "np.where((v > -9) & ~(v > 9) | (v == 50), v, 3)",
            "np.clip(v, -3, 8)",
        ),
        *("np.exp(v / 30)", "np.log(v + 129)", "np.log10(v + 129)", "np.sin(v / 9)", "np.cos(v / 9)", "np.tanh(v / 9)"),
        *(
            "np.arctan2(v, 9)",
            "np.arctan(v)",
            "np.hypot(v, 3)",
            "np.ceil(v / 8)",
            "np.floor(v / 41)",
            "np.sqrt(v + 128)",
        ),
        *("np.maximum(v, 3)", "np.float32(2) * v", "np.array([1, 2, 3]) * v", "v[..., ::-1]", "np.tan(v / 99)"),
        *("i & 0xF0", "i ^ 85", "3 | i", "i >> 3", "i << 2", "np.logical_and(v, v < 5) * 1", "np.log1p(abs(v))"),
    ],
)
def test_a_formula_means_what_it_does_in_numpy(formula):
    function = eval(
        f"lambda v, i: {formula}", {"np": np, "round": lambda v: v.round() if type(v) is np.ndarray else round(v)}
    )
    ramp = np.arange(768).astype(np.uint8).reshape(16, 16, 3)
    got = ap.define(lambda src: function(src - 128, src), keeps_range=True)(ramp, dtype="F32")
    np.testing.assert_allclose(got * 255.0, function(ramp - 128.0, ramp.astype(int)), rtol=3e-6, atol=3e-6)


@pytest.mark.parametrize("name", ["floor", "ceil", "sqrt", "exp", "log", "log2", "sin", "cos", "tanh"])
def test_a_function_is_its_namesake(name):
    got = ap.define(lambda src: getattr(expr, name)((src + 1) / 32), keeps_range=True)(RGB, dtype="F32")
    np.testing.assert_allclose(got * 255.0, getattr(np, name)((RGB + 1.0) / 32), rtol=2e-6, atol=2e-6)


def test_channels_position_and_samples():
    @ap.define
    def op(src, src2):
        mirrored = src.sample(src.width - 1 - src.x, src.y, "nearest")
        return mirrored[2], expr.lerp(src2[0], src2.near(0, 1)[0], 0.5), expr.clamp(10 * src.y + src.height, 0, 30)

    other = picture(seed=1)
    got, (a, b) = op(RGB, other, roi=(1, 2, 5, 4)), (each[2:, 1:6].astype(float) for each in (RGB, other))
    assert np.array_equal(got[..., 0], a[:, ::-1, 2])
    assert np.array_equal(got[..., 1], np.rint((b + b[[1, 2, 3, 3]])[..., 0] / 2))
    assert got[:, 0, 2].tolist() == [4, 14, 24, 30]


def test_floats_are_cut_unless_the_op_keeps_their_range():
    bright = np.full((2, 2, 3), 3, np.float32)
    assert dim(bright).max() == 1 and ap.define(own_ops.halved, keeps_range=True)(bright).max() == pytest.approx(1.5)


def test_random_numbers_repeat_for_a_seed_and_are_independent():
    @ap.define(keeps_range=True)
    def noise(src, *, per="value", seed=None):
        return 255 * (expr.uniform(seed, per) - expr.uniform(seed, per))

    source = ap.batch([np.zeros((60, 60, 3), np.float32)] * 2, "PKD3")
    first, second = noise(source, seed=1)
    assert np.array_equal(first, noise(source, seed=1).tensors[0]) and not np.array_equal(first, second)
    assert abs(first.var() - 1 / 6) < 0.01 and not np.array_equal(*(noise(source).tensors[0] for _ in range(2)))
    assert not np.ptp(noise(source, per="pixel").tensors[0], axis=2).any()
    assert not np.ptp(noise(source, per="sample").tensors[0]) and np.ptp(first, axis=2).all()


# Parameters


def test_numbers_change_without_a_new_kernel():
    op = ap.define(lambda src, gain=1, *, offset: src * gain + offset)
    assert op(FLAT, gain=1.5, offset=2)[0, 0, 0] == 152
    assert traces(op, {"offset": 1}, {"gain": 2, "offset": 0.5}) == 1
    with pytest.raises(TypeError, match="offset"):
        op(FLAT)


def test_an_integer_that_python_needs_is_compiled_in():
    @ap.define
    def repeated(src, *, times=2, step=1):
        for _ in range(times + 1):
            src = src + step
        return src

    assert [each[0, 0, 0] for each in repeated(ap.batch([FLAT] * 2, "PKD3"), times=[0, 3], step=2.5)] == [102, 110]
    assert traces(repeated, {"step": 1}, {"step": 2}, {"times": 5}) == 2
    with pytest.raises(TypeError, match=r"(?s)times must be an integer, not 1.5, since repeated .*range\(times"):
        repeated(FLAT, times=1.5)


def test_strings_bools_and_annotated_integers_are_python_values():
    @ap.define
    def op(src, *, mode: str, count: int, invert=False):
        assert type(count) is int
        return (255 - src if invert else src) + {"a": 1, 'b"\n': 2}[mode] * count

    got = op(ap.batch([FLAT] * 2, "PKD3"), mode=["a", 'b"\n'], count=3, invert=[True, False])
    assert [each[0, 0, 0] for each in got] == [158, 106]
    with pytest.raises(TypeError, match="mode must be a string"):
        op(FLAT, mode=1, count=1)


def test_vectors_matrices_and_ranges():
    each = expr.number(0, low=0, high=9, size="channels")

    @ap.define
    def op(src, *, gain=(1, 0.5, 2), matrix=((0, 0, 1), (0, 1, 0), (1, 0, 0)), offset=each):
        return expr.pixel(*(sum(row * src * gain) for row in matrix)) + offset

    assert op(FLAT)[0, 0].tolist() == [200, 50, 100]
    assert op(FLAT, gain=(1, 1, 0), matrix=np.eye(3), offset=(1, 2, 3))[0, 0].tolist() == [101, 102, 3]
    with pytest.raises(ValueError, match=r"offset must be in 0\.\.9"):
        op(FLAT, offset=10)
    with pytest.raises(ValueError, match="gain must have 3 values"):
        op(FLAT, gain=(1, 2))


def test_help_and_the_signature_are_an_ops():
    text = pydoc.plaintext.document(dim)
    assert "dim(src, *, share=0.5, roi=None, layout=None, dtype=None, out=None)" in text
    assert "Take `share` of the light away." in text and re.search(r"share +a number", text) and "cut to 0..1" in text
    assert "rpp_compat" not in inspect.signature(bilateral).parameters


def test_a_name_is_only_text():
    def function(src, *, op=2.0, self=1.0):
        return src / op + self

    function.__name__ = "x(): pass\nraise SystemExit #"
    assert ap.define(function)(FLAT, self=3)[0, 0, 0] == 53


# Mistakes

TABLE = np.arange(256)


@pytest.mark.parametrize(
    ("function", "remedy"),
    [
        (lambda src: 255 if src > 9 else 0, "expr.where"),
        (lambda src, gain=1.0: src if gain else 0, "expr.where"),
        (lambda src: (src > 1) and (src < 9), "expr.where"),
        (lambda src: min(src, 9), "expr.minimum"),
        (lambda src: max(src), "expr.maximum"),
        (lambda src: math.exp(src), "expr.exp for math.exp"),
        (lambda src: int(src[0]), "expr.floor"),
        (lambda src: np.cbrt(src), "np.cbrt is not in"),
        (lambda src: np.mean(src), "sees one pixel"),
        (lambda src: src.astype(float), "sees one pixel"),
        (lambda src: src[1:, 2], "src.near"),
        (lambda src: src[::-1], "src.near"),
        (lambda src: src[3], "channel 3"),
        (lambda src: TABLE[src], "cannot be put into an array or index one"),
        (lambda src: src * np.ones((6, 7, 3)), "second picture"),
        (lambda src: None, "returns nothing"),
        (lambda src: "src", "is needed, not 'src'"),
        (lambda src: src > 9, "returns a condition"),
        (lambda src: (src[0], src[1]), "returns 2 channels"),
        (lambda src: (src, src, src), "not a whole pixel"),
        (lambda src: src * (1, 2), "3 and 2 channels"),
        (lambda src: expr.where(src, 1, 2), "takes a condition"),
        (lambda src: expr.maximum(src), r"maximum\(\*values\)"),
        (lambda src: ~src, "255 - src"),
        (lambda src: src.near(0.5, 0), "src.sample"),
        (lambda src: src.near(src.x, 0), "src.sample"),
        (lambda src: src.sample(src, 0), "take a channel"),
        (lambda src: expr.uniform(3), "seed=None"),
        (lambda src: dim(src), "augprim.fuse"),
        (lambda src: ap.image.copy(src + 1), "augprim.fuse"),
        (lambda src, *, out=None: src, "every op has out="),
        (lambda src, roi: src, "every op has roi="),
        (lambda src, **more: src, "name each"),
        (lambda src, a, b: src, "follow a star"),
        (lambda: 0, "one or two pictures"),
        (lambda src, gain=None: src, "gain has the default None"),
        (lambda src, gain=math.inf: src, "gain must be finite"),
        (lambda src, seed=3: src, "seed=None"),
    ],
)
def test_a_mistake_is_told_with_its_place_and_remedy(function, remedy):
    place = re.escape(f"<lambda> ({__file__}, line {function.__code__.co_firstlineno}): ")
    with pytest.raises(TypeError, match=f"^{place}.*{remedy}"):
        ap.define(function)(RGB)


def test_a_parameter_without_a_star_is_told():
    with pytest.raises(TypeError, match=r"share is a second picture.*\(src, \*, share\)"):
        ap.define(lambda src, share: src * share)(RGB, share=0.5)


def test_a_mistake_in_a_helper_names_that_line():
    def helper(value):
        value[0] = 0

    with pytest.raises(TypeError, match=r"cannot be changed.*\n    value\[0\] = 0$"):
        ap.define(lambda src: helper(src))(RGB)


def test_any_other_error_stays_itself_and_names_the_op():
    with pytest.raises(KeyError) as caught:
        ap.define(lambda src: {}["gain"])(RGB)
    assert "<lambda>" in caught.value.__notes__[0]


def unpacks(src):
    r, g, b = src
    return b, g, r


def endless(src):
    while True:
        src = src + 1


@pytest.mark.parametrize(
    ("function", "source", "cause"),
    [
        (unpacks, GREY, "several channels"),
        (lambda src: src[2], GREY, "channel 2"),
        (lambda src: src * (1, 2, 3), GREY, 'gives="PKD3"'),
        (lambda src: src.window(1, "wrap"), RGB, "border must be"),
        (lambda src: src.sample(0, 0, "cubic"), RGB, "interpolation must be"),
        (lambda src: src.window(10**9), RGB, r"radius must be in 0\.\.15"),
        (lambda src: sum(src.sample(src.x + n, 0) for n in range(17)), GREY, "at most 64"),
        (lambda src: sum(expr.exp(src / -n) for n in range(1, 1000)), RGB, "more than 20000"),
        (endless, RGB, "more than 20000"),
    ],
)
def test_what_an_op_cannot_take_is_declined(function, source, cause):
    with pytest.raises(NotImplementedError, match=cause) as caught:
        ap.define(function)(source)
    assert isinstance(caught.value, ValueError)


def test_a_value_of_another_trace_is_refused():
    kept = []
    ap.define(lambda src: kept.append(src) or src)(RGB)
    with pytest.raises(TypeError, match="kept from an earlier run"):
        ap.define(lambda src: kept[0][2])(GREY)


# Nothing goes stale

SCRIPT = """
import functools, numpy as np
class Settings:
    shared = 1
    __slots__ = ("slot", "__dict__")
    def __init__(self): self.own = self.slot = self.deep = 1
    @property
    def derived(self): return self.deep
def helper(): return INNER
def of(settings): return settings.passed
def make():
    cell = 1
    def put(value):
        nonlocal cell
        cell = value
    return (lambda: cell), put
GAIN = INNER = 1
settings, items, table, array, (get, put) = Settings(), [[1]], {"a": 1}, np.ones(2), make()
settings.passed = module.gain = 1
"""


@pytest.mark.parametrize(
    ("read", "change"),
    [
        ("GAIN", "GAIN = 2"),
        ("sum(GAIN for _ in 'a')", "GAIN = 2"),
        ("helper()", "INNER = 2"),
        ("helper()", "def helper(): return 2"),
        ("helper()", "helper.__code__ = (lambda: 2).__code__"),
        ("get()", "put(2)"),
        ("items[0][0]", "items[0][0] = 2"),
        ("table['a']", "table['a'] = 2"),
        ("array[1]", "array[1] = 2"),
        ("settings.own", "settings.own = 2"),
        ("settings.slot", "settings.slot = 2"),
        ("settings.shared", "Settings.shared = 2"),
        ("settings.derived", "settings.deep = 2"),
        ("of(settings)", "settings.passed = 2"),
        ("module.gain", "module.gain = 2"),
    ],
)
@pytest.mark.parametrize("wrap", [lambda op: op, ap.fuse], ids=["alone", "fused"])
def test_a_change_outside_the_function_is_noticed(read, change, wrap):
    scope = {"__name__": "script", "module": types.ModuleType("settings")}
    scope["module"].__file__ = "settings.py"
    exec(f"{SCRIPT}def op(src): return src * {read}", scope)
    op = ap.define(scope["op"])
    with debug.recorded() as kernels:
        op(FLAT), op(FLAT)
    assert kernels[0] is kernels[1], "it was traced again with no change"
    assert wrap(op)(ap.batch([FLAT], "PKD3")).tensors[0].max() == 100
    exec(change, scope)
    assert wrap(op)(ap.batch([FLAT], "PKD3")).tensors[0].max() == 200


def test_ops_of_one_name_keep_their_own_compiled_code():
    def times(factor):
        return ap.define(lambda src: src * factor)

    with debug.backend(None):
        assert [times(factor)(FLAT).max() for factor in (0.5, 2, 0.5)] == [50, 200, 50]


def test_an_op_pickles():
    assert pickle.loads(pickle.dumps(bilateral)) is bilateral
    copy = pickle.loads(pickle.dumps(ap.define(own_ops.halved, keeps_range=True)))
    assert copy(np.full((2, 2, 3), 3, np.float32)).max() == pytest.approx(1.5)


def test_an_op_is_an_implementation(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(
        "import augprim as ap\n"
        "@ap.define\n"
        "def image_brightness(src, *, alpha, beta):\n"
        "    r, g, b = alpha * src + beta\n"
        "    return r, g, b\n"
    )
    words = (
        f"image --qa_mode 1 --case_list brightness --backend host --bit_depths U8 --jobs 0 --output_path {tmp_path}/out"
    )
    status = augsuite.main([*words.split(), "--impl", str(tmp_path / "mine.py")])
    said = capsys.readouterr().out
    rows = json.loads((tmp_path / "out" / "results.json").read_text())["rows"]
    assert status == 0 and sorted(row["status"] for row in rows) == ["PASSED"] * 4 + ["SKIPPED"], said
