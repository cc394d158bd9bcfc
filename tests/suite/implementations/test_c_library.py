"""`--impl libmine.so`: right kernels pass, and each fault of a kernel or of its build is named."""

import contextlib
import ctypes
import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import augsuite
from augsuite import backends, implementations
from augsuite.engine.inputs.guarded_buffers import OUTPUT_GUARD, GuardedBuffer, Placement
from augsuite.errors import IsolationError, UsageError
from augsuite.implementations.c_library.native_loop import native_call
from augsuite.timing.rounds import in_a_row

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs cc, on Linux")

KERNELS = Path(__file__).with_name("kernels.c").read_text()
GREY = "--layouts", "PLN1", "--bit_depths", "U8"
NOT = "--qa_mode", 1, "--case_list", "bitwise_not", *GREY
TIMED = "--test_type", 1, "--case_list", "bitwise_not", *GREY, "--num_runs", 3, "--size", 8, 8
EMPTY = "int {}(void) {{ return 0; }}\n"
OWN_CASE = """
import augsuite
print("no part of the header")

@augsuite.case("image", fuzz={{"share": (0, 1), "default": (0, 9)}})
def dim(src, *, {}):
    "Take light away."
    return src * (1 - share) - default
"""
OWN_KERNEL = """
KERNEL(image_dim) {
    SAMPLES VALUES(out[i])
        AT(out[i], y, x, c) = rint(fmax(AT(src[i], y, x, c) * (1.0 - params[i].share) - params[i].default_, 0));
    return 0;
}
"""
# As from the manual's words alone.
WITHOUT_HEADER = """
#include <math.h>
#include <stdint.h>
typedef struct {
    uint8_t *data; int32_t device[2], ndim; uint8_t code, bits; uint16_t lanes; int64_t *shape, *strides, byte_offset;
} T;
#define AT(t) t[i].data[y * t[i].strides[0] + x * t[i].strides[1] + c * t[i].strides[2]]
typedef struct { float alpha, beta; } P;
int image_brightness(int64_t count, const T *src, T *out, const P *p, void *stream) {
    for (int i = 0; i < count; i++) for (int y = 0; y < src[i].shape[0]; y++)
        for (int x = 0; x < src[i].shape[1]; x++) for (int c = 0; c < src[i].shape[2]; c++)
            AT(out) = rint(fmin(fmax(AT(src) * p[i].alpha + p[i].beta, 0), 255));
    return 0;
}
"""


@pytest.fixture(scope="module")
def header():
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert augsuite.main(["header"]) == 0
    return printed.getvalue()


@pytest.fixture
def build(header, tmp_path):
    def build(*flags, source=KERNELS, name="libmine.so", header=header, compiler="cc"):
        if not shutil.which(compiler):
            pytest.skip(f"needs {compiler}")
        library = tmp_path / name
        library.parent.mkdir(exist_ok=True)
        library.with_name("augsuite.h").write_text(header)
        library.with_name("mine.c").write_text(source)
        words = [compiler, "-O1", "-shared", "-fPIC", "mine.c", "-o", library.name, "-lm", *map(str, flags)]
        subprocess.run(words, cwd=library.parent, check=True)
        return str(library)

    return build


def reasons(outcomes):
    return [outcome.reason for outcome in outcomes if outcome.status != "PASSED"]


@pytest.mark.parametrize(
    ("suite", "flags"),
    [
        ("image", "bitwise_xor --bit_depths U8"),
        ("image", "lut erase tensor_sum --bit_depths U8 --layouts PLN3"),
        ("image", "noise --variants SaltAndPepper --bit_depths U8 --layouts PKD3"),
        ("voxel", "add_scalar --bit_depths F32"),
        ("audio", "pre_emphasis_filter"),
        ("misc", "transpose --bit_depths F32"),
    ],
)
def test_right_kernels_pass(build, outcomes, suite, flags):
    done = outcomes("--qa_mode", 1, "--case_list", *flags.split(), "--impl", build(), suite=suite, edges=True)
    assert done and not reasons(done) and not any(outcome.declined for outcome in done)


def test_the_header_is_not_needed(build, outcomes):
    flags = "--qa_mode", 1, "--case_list", "brightness", "--bit_depths", "U8"
    done = outcomes(*flags, "--impl", build(source=WITHOUT_HEADER))
    assert done and not reasons(done)


def test_a_case_of_ones_own_is_written_in_c(build, run, tmp_path):
    def header_of(share):
        (tmp_path / "dim.py").write_text(OWN_CASE.format(share))
        return run("--cases", tmp_path / "dim.py", suite="header").out

    header = header_of("share=0.3, default=2")
    assert "Take light away." in header
    library = build(source=KERNELS + OWN_KERNEL, header=header)
    flags = "--qa_mode", 1, "--case_list", "dim", *GREY, "--cases", tmp_path / "dim.py", "--impl", library, "--jobs", 0
    assert run(*flags, "--sweep", 10, edges=True).status == 0
    header_of("default=2, share=0.3")
    done = run(*flags, "--output_path", "stale")
    assert done.status == 1 and "image_dim had other parameters" in done.out, done.out


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("READ=DENSE", "right on a dense copy of its input, but not on padded rows: it ignores the strides of src"),
        ("WRITE=DENSE", r"outside the output of .*, into the padding after row 0: a row has \d+ values, but the next"),
        ("BEFORE=((char *)params)[0] = 1", "its parameter params"),
        ("AFTER=if (out[i].shape[0] > 1) AT(out[i], 0, out[i].shape[1], 0) = AT(out[i], 1, 0, 0)", "into the padding"),
        ("BEFORE=return 3", "^it returned the error code 3$"),
        ("BEFORE=return AUG_DECLINED", "^image_bitwise_not returned AUG_DECLINED$"),
    ],
)
def test_a_fault_is_named(build, outcomes, fault, words):
    library = build(f"-D{fault}")
    done = outcomes(*NOT, "--impl", library, edges=True)
    assert re.search(words, reasons(done)[0])


def test_a_roi_is_strides_too(build, outcomes):
    (reason, *_) = reasons(outcomes(*NOT, "--roi", 1, 2, 9, 7, "--impl", build("-DREAD=DENSE")))
    assert reason.startswith("it is right on a dense copy of its input, but not on a ROI")


def test_sweeps_are_padded_too(build, outcomes):
    done = outcomes(*NOT, "--sweep", 10, "--impl", build("-DWRITE=DENSE"))
    assert any("into the padding" in reason for reason in reasons(done))


@pytest.mark.parametrize("backend", ["host", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("layout", "shape"), [("PKD3", (4, 5, 3)), ("PLN3", (3, 2, 4, 5)), ("PKD3", (2, 1, 5, 3))])
def test_padded_samples_lie_where_their_strides_say(backend, layout, shape):
    sample = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    buffer = GuardedBuffer(backends.load(backend, 1), [sample], "f4", layout, OUTPUT_GUARD, False, Placement.PADDED)
    ((_, _, strides),), cell = buffer.strided(), buffer.download()[1]
    assert strides[0] > np.prod(shape[1:])
    assert np.array_equal(np.ndarray(shape, "f4", cell, strides=[4 * each for each in strides]), sample)
    buffer.views[0].view("u4")[...] = 0
    assert not buffer.samples(buffer.download())[0].any() and buffer.stray_write() is None


def test_a_stride_bug_is_saved_repeated_and_run_again(build, run):
    build("-DREAD=DENSE", name="cwd/libmine.so")
    first = run(*NOT, "--impl", "libmine.so", "--jobs", 1, edges=True)
    assert first.status == 1 and "channels first, with padded rows" in first.out, first.out
    (script,) = first.folder.resolve().glob("FAILURES/*.py")

    def replay(*impl):
        return subprocess.run([sys.executable, script, *impl], cwd=script.parent, capture_output=True).returncode

    assert (replay(), replay("augprim")) == (1, 0)
    build(name="cwd/libmine.so")
    assert replay() == 0
    with contextlib.chdir(script.parent):
        assert augsuite.main(["image", "--rerun_failed", "..", "--jobs", "1", "--output_path", "../../again"]) == 0


def test_a_read_past_the_end_costs_one_row(build, run):
    past = "-DAFTER=if (size(&src[i])) calls += AT(src[i], src[i].shape[0] - 1, src[i].shape[1], 0)"
    source = KERNELS.replace("int64_t calls;", "int64_t calls; static int64_t size(const aug_tensor *);")
    done = run(*NOT[:4], "bitwise_xor", *GREY, "--impl", build(past, source=source), edges=True)
    assert [row["status"] for row in done.rows] == ["CRASHED", "PASSED"], done.out
    assert "end against an unmapped page" in done.rows[0]["reason"]


def test_the_runs_marks_hold(build, outcomes):
    library = build(source=WITHOUT_HEADER.replace("rint(", "("))
    flags = "--qa_mode", 1, "--case_list", "brightness", *GREY, "--impl", library
    assert reasons(outcomes(*flags))
    assert not reasons(outcomes(*flags, "--within", 1) + outcomes(*flags, "--convention", "rounding=truncate"))


def test_two_builds_of_one_soname_each_run_their_own_code(build, outcomes):
    slowly = "-DBEFORE=for (volatile int n = 0; n < 200000; n++)"
    new, old = (
        build("-Wl,-soname,libmine.so.1", *own, name=f"{n}/libmine.so.1") for n, own in enumerate([[], [slowly]])
    )
    (done,) = outcomes(*TIMED, "--impl", new, "--baseline", old)
    assert done.status == "PASSED" and done.timing.baselines[0].speedup > 5, done


def test_a_timed_call_must_do_the_work(build, outcomes):
    (done,) = outcomes(*TIMED, "--impl", build("-DBEFORE=if (calls > 3) return 0"))
    assert done.status == "FAILED" and "while it was timed" in done.reason


def test_the_native_loop_makes_each_call_and_stops_at_an_error(build):
    library = ctypes.CDLL(build(source="long calls; int work(long last) { return ++calls == last ? 5 : 0; }"))
    call, calls = native_call(library.work, 12, [0] * 4, None), ctypes.c_long.in_dll(library, "calls")
    assert (in_a_row(call, 7)(), calls.value) == (0, 7)
    assert (in_a_row(call, 7)(), calls.value) == (5, 12)


@pytest.mark.parametrize("flags", [[], ["-s", "-flto", "-fvisibility=hidden", "-fdata-sections", "-Wl,--gc-sections"]])
def test_a_function_of_an_older_header_is_not_called(build, outcomes, header, flags):
    older = re.sub(r'(AUG_STAMP\(image_bitwise_not, ")\w+', r"\g<1>0123", header)
    library = build("-DBEFORE=return 3", *flags, header=older)
    stale, other = outcomes(*NOT[:4], "bitwise_xor", *GREY, "--impl", library)
    assert stale.status == "FAILED" and "had other parameters, so it is not called" in stale.reason
    assert other.status == "PASSED"


def test_functions_that_are_never_called_are_named(build):
    source = f'extern "C" {EMPTY.format("image_brightnes")}{EMPTY.format("image_flip")}const char *x = "libcudart";'
    library = implementations.load(build(source=source, compiler="c++"), "host", 1)
    mangled, device, misspelt = implementations.warnings(library, "image", ["flip", "brightness"])
    assert mangled.startswith("image_flip in") and 'extern "C"' in mangled and "--backend gpu" in device
    assert misspelt.endswith("matches no case; the nearest is image_brightness. For a case of your own, give --cases")


def test_a_file_that_cannot_be_used_is_explained(build, tmp_path):
    def refused(path, words, backend="host"):
        with pytest.raises(UsageError, match=words):
            implementations.load(str(path), backend, 1)

    flip, good = EMPTY.format("image_flip"), Path(build())
    refused(tmp_path / "absent.so", "cannot be read: No such file")
    refused(tmp_path / "mine.c", "not a 64-bit shared library: build one with -shared")
    for name, content, words in ("empty", b"", "not a 64-bit"), ("cut", good.read_bytes()[:5000], "cut short"):
        (tmp_path / f"{name}.so").write_bytes(content)
        refused(tmp_path / f"{name}.so", words)
    refused(build(source=EMPTY.format("flip"), name="none.so"), "exports no function named image_<op>")
    refused(build(source="int lost(void); int image_flip(void) { return lost(); }", name="a.so"), "symbol: lost; link")
    needed = build(source=EMPTY.format("help"), name="elsewhere/libneeded.so")
    needy = build("-Wl,--no-as-needed", f"-L{Path(needed).parent}", "-lneeded", source=flip, name="b.so")
    refused(needy, "libneeded.so: cannot open .* LD_LIBRARY_PATH")
    refused(good, "has no CUDA code", "gpu")
    refused(build(source=flip), "has changed since this process loaded it")
    refused(build(source=flip, name="c.so", compiler="c++"), "image_flip in .* has a C\\+\\+ name")


def test_two_builds_that_would_share_code_or_data_are_refused(build):
    def with_helper(folder, code):
        helper = Path(build(source=f"int helper(void) {{ return {code}; }}", name=f"{folder}/libckhelper.so"))
        source = "int helper(void); int image_flip(void) { return helper(); }"
        return build("-L.", "-lckhelper", f"-Wl,-rpath,{helper.parent}", source=source, name=f"{folder}/libmine.so")

    implementations.load(with_helper("new", 0), "host", 1)
    with pytest.raises(IsolationError, match="would run the code of"):
        implementations.load(with_helper("old", 1), "host", 1)

    source = 'inline int &gain() { static int n; return n; } extern "C" int image_flip() { return gain()++; }'
    implementations.load(build(source=source, name="one.so", compiler="g++"), "host", 1)
    with pytest.raises(IsolationError, match="would share the C\\+\\+ variable"):
        implementations.load(build(source=source, name="two.so", compiler="g++"), "host", 1)
