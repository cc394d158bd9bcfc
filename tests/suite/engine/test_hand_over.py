"""A failing call is shrunk and saved, with a script that fails until the kernel is mended."""

import ast
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import augsuite
from augsuite import domains, results_file
from augsuite.engine.check.check_call import BatchCall, CallChecker
from augsuite.engine.hand_over import call_file, failures
from augsuite.engine.hand_over.drafts import Draft
from augsuite.engine.hand_over.shrink import _least
from augsuite.engine.inputs.edge_inputs import EdgeCall
from augsuite.plan.jobs import SUITES
from augsuite.results import Status

QA = ("--qa_mode", 1, "--jobs", 1)
ROW = (*QA, "--case_list", "brightness", "--layouts", "PKD3", "--bit_depths", "U8")
NOT = (*QA, "--case_list", "bitwise_not", "--layouts", "PKD3", "--bit_depths", "U8")
FROM_COLUMN_20 = "for y in out: y[:, 20:] ^= 64"
SEGFAULT = "ctypes.string_at(0)"


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """What is reached must not depend on how busy the machine is."""
    monkeypatch.setattr(failures, "_ROW_S", {"host": 30.0, "gpu": 40.0})


def script(folder, row, *arguments, before=(), cwd="/"):
    words = [*before, sys.executable, (folder / row["call"]["script"]).absolute(), *arguments]
    return subprocess.run(words, capture_output=True, text=True, cwd=cwd, timeout=100)


def arrays(done, row=0):
    with np.load(done.folder / done.rows[row]["call"]["data"]) as saved:
        return dict(saved)


def test_a_failure_is_shrunk_saved_and_shown_and_its_script_follows_the_kernel(run, kernel, tmp_path):
    name = "it's \"a\" {name} <b>\n'''; 1 % 0 #\\.py"
    done = run(*ROW, "--impl", kernel(after=FROM_COLUMN_20, name=name), "--threads", 3, "--output_path", "a b")
    (row,), saved = done.rows, arrays(done)
    call = row["call"]
    assert call["words"].startswith("1x21x3, ") and call["note"].startswith("shrunk from 3 samples of 29x37x3")
    assert "channels first" not in call["words"]
    assert call["command"] == f"python 'a b/{call['script']}'"
    assert saved["src_0"].shape == (1, 21, 3) and saved["src_0"].dtype == np.uint8 and "src_1" not in saved
    right = np.clip(saved["alpha_0"] * saved["src_0"] + saved["beta_0"], 0, 255)
    assert saved["expected_0"].dtype == np.uint8 and np.abs(saved["expected_0"] - right).max() <= 0.5
    junit = ElementTree.parse(done.folder / "junit.xml").find(".//failure").text
    assert all(call[part] in text for part in ("words", "command") for text in (done.out, junit))
    assert results_file.load(done.folder).rows[0].call.script == call["script"]

    moved = done.folder.rename(tmp_path / "moved")
    text = (moved / call["script"]).read_text()
    assert "threads=3" in text and ast.parse(text)
    failed = script(moved, row)
    assert failed.returncode == 1 and "column 20" in failed.stdout
    kernel(name=name)
    assert script(moved, row).returncode == 0
    kernel("raise NotImplementedError", name=name)
    assert script(moved, row).returncode == 2


def test_a_planar_call_says_so_whatever_its_channels(run, kernel):
    (row,) = run(*ROW, "--impl", kernel(after="last.flat[0] ^= 64"), "--layouts", "PLN4", "--jobs", 0).rows
    assert "channels first" in row["call"]["words"]


def test_the_page_shows_the_call_and_links_to_its_files(run, kernel, visit):
    done = run(*ROW, "--impl", kernel(after=FROM_COLUMN_20), "--jobs", 0, "--output_path", "<i>#")
    shown, call = visit(done.folder / "report.html").locator(".call"), done.rows[0]["call"]
    assert call["words"] in shown.inner_text() and shown.locator("code").inner_text() == call["command"]
    assert [link.get_attribute("href") for link in shown.locator("a").all()] == [call["script"], call["data"]]


@pytest.mark.parametrize("trouble", [SEGFAULT, "time.sleep(1000)", "last.base.fill(0); 1 / 0"])
def test_what_a_smaller_call_does_changes_no_verdict(run, kernel, trouble):
    fault = f"if max(y.shape[1] for y in out) < 2: {trouble}\n{FROM_COLUMN_20}"
    done = run(*ROW, "--impl", kernel(after=fault))
    (row,) = done.rows
    assert (done.status, row["status"]) == (1, "FAILED") and "outputs are matching" in row["reason"]
    assert arrays(done)["src_0"].shape == (1, 21, 3)


def test_a_read_past_the_end_in_c_faults_in_the_kernel(run, tmp_path):
    if not shutil.which("cc"):
        pytest.skip("no C compiler")

    def build(overrun):
        (tmp_path / "k.c").write_text(
            "void invert(const volatile unsigned char *src, unsigned char *out, long n) {"
            f"for (long i = 0; i < n; i++) out[i] = ~src[i]; if (n > 12) src[n - 1 + {overrun}]; }}"
        )
        subprocess.run(["cc", "-g", "-shared", "-fPIC", "k.c", "-o", "libk.so"], cwd=tmp_path, check=True)

    build(1)
    (tmp_path / "k.py").write_text(
        "import ctypes\nlibrary = ctypes.CDLL('../libk.so')\n"
        "def image_bitwise_not(src, *, out, **others):\n"
        "    if others: raise NotImplementedError\n"
        "    for x, y in zip(src, out):\n"
        "        library.invert(*map(ctypes.c_void_p, (x.ctypes.data, y.ctypes.data, x.size)))\n"
    )
    done = run(*NOT, "--impl", tmp_path / "k.py", edges=True)
    (row,) = done.rows
    assert row["status"] == "CRASHED" and "ending against an unmapped page" in row["call"]["words"]
    assert arrays(done)["src_0"].size == 15
    assert script(done.folder, row).returncode == -signal.SIGSEGV
    if shutil.which("gdb"):
        gdb = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "run", "-ex", "bt 1", "--args"]
        seen = script(done.folder, row, before=gdb, cwd=".")  # where it finds the library's symbols
        assert "in invert (" in seen.stdout or "ptrace" in seen.stderr  # a container may forbid debugging
    build(0)
    assert script(done.folder, row).returncode == 0


def test_a_hang_is_saved_as_it_was_and_its_script_ends(run, kernel):
    done = run(*ROW, "--impl", kernel("time.sleep(1000)"), "--timeout", 3)
    (row,) = done.rows
    assert row["call"]["note"].startswith("not shrunk") and "src_2" in arrays(done)
    hung = script(done.folder, row)
    assert hung.returncode == 1 and "image_brightness" in hung.stderr


def test_a_fault_that_needs_an_earlier_call_is_saved_with_it(run, kernel):
    stale = "alpha = globals().setdefault(repr((src.shape, roi)), alpha) if len(src) == 1 else alpha"
    done = run(*ROW, "--impl", kernel(stale), edges=True)
    (row,), saved = done.rows, arrays(done)
    assert saved["earlier1_src_0"].shape == saved["src_0"].shape == (1, 1, 3) and "earlier2_src_0" not in saved
    assert saved["earlier1_alpha_0"] != saved["alpha_0"]
    assert (script(done.folder, row).returncode, script(done.folder, row, "augprim").returncode) == (1, 0)


def test_a_fault_that_needs_another_rows_call_is_told_to_a_rerun(run, kernel):
    stale = "alpha = alpha if globals().setdefault('first', src.dtype) == src.dtype else 0"
    done = run(*ROW, "I8", "--impl", kernel(stale))
    assert [row["status"] for row in done.rows] == ["PASSED", "FAILED", "PASSED"]
    assert script(done.folder, done.rows[1]).returncode == 1
    assert "only after a call of another row" in run("--rerun_failed", done.folder).err


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("if calls % 20 == 1 and calls > 1: last ^= 64", "up to 1000 times"),
        ("if ap.get_num_threads() == 7: last ^= 64", "again on 7 threads"),
        ("if last.ctypes.data % 2: last ^= 64", "at an odd address"),
    ],
)
def test_how_the_call_is_made_is_kept_where_it_matters(run, kernel, fault, words):
    only_small = "if len(src) not in (1, 3, 5) or len(src) == 3 and len(set(src.shape)) > 1: globals()['calls'] = 1"
    done = run(*ROW, "--threads", 2, "--impl", kernel(only_small, fault), edges=True)
    (row,) = done.rows
    assert row["call"]["words"].startswith("1x1x3") and row["call"]["words"].endswith(words)
    assert script(done.folder, row).returncode == 1


def test_a_sweeps_failure_gets_the_rows_parameters_where_they_do_not_matter(run, kernel):
    done = run(*ROW, "--sweep", 20, "--impl", kernel(after="if np.min(beta) < -60: last ^= 64"))
    saved, usual = arrays(done), domains.find_case(domains.load("image"), done.rows[0]["case"]).params["alpha"]
    assert "trial" in done.rows[0]["reason"] and saved["src_0"].shape == (1, 1, 3) and saved["beta_0"] < -60
    assert saved["alpha_0"] in [usual.value(type("Info", (), {"number": number})) for number in range(12)]


def test_the_marks_of_the_run_hold_in_the_script(run, kernel):
    off_by_3 = "for y in out: y[...] = np.maximum(y, 3) - 3"
    impl = kernel(after=f"{off_by_3}\n{FROM_COLUMN_20}")
    done = run(*ROW, "--impl", impl, "--within", 4, "--convention", "rounding=truncate", "opencv")
    assert arrays(done)["src_0"].shape == (1, 21, 3)
    kernel(after=off_by_3)
    passed = script(done.folder, done.rows[0])
    assert passed.returncode == 0 and "rounding=truncate" in passed.stdout


def test_a_failure_against_a_golden_alone_is_checked_by_that_golden(run, kernel, command, tmp_path, monkeypatch):
    case = next(case for case in domains.load("image").cases if case.name == "brightness")
    with monkeypatch.context() as patch:
        patch.setitem(vars(case), "reference", lambda src, alpha, beta: src * 0)
        assert command("goldens", "--case_list", "brightness", "--output_path", tmp_path / "goldens").status == 0
    done = run(*ROW, "--impl", kernel(), "--reference_path", tmp_path / "goldens")
    assert "only against the golden" in done.rows[0]["call"]["note"] and not arrays(done)["expected_0"].any()
    assert script(done.folder, done.rows[0]).returncode == 1


def test_a_failure_that_does_not_come_again_says_so(run, kernel, tmp_path):
    once = f"if not os.path.exists(mark := {str(tmp_path / 'mark')!r}): os.mkdir(mark); last ^= 64"
    (row,) = run(*ROW, "--impl", kernel(after=once)).rows
    assert row["status"] == "FAILED" and row["call"]["note"].endswith("the script may pass")


def test_a_call_that_is_too_large_is_named_and_not_saved(run, kernel, monkeypatch):
    monkeypatch.setattr(failures, "_ROW_BYTES", 1 << 20)
    done = run(*ROW, "--impl", kernel(after=FROM_COLUMN_20), "--jobs", 0, "--size", 600, 800)
    assert "not saved, as it takes over 1 MiB: 3 samples of 600x800x3" in done.out
    assert not list(done.folder.glob("FAILURES/*.npz"))


def test_a_reused_folder_keeps_no_stale_call_and_all_that_is_the_users(run, kernel):
    arguments = *ROW, "I8", "--jobs", 0, "--output_path", "out"
    kept, stale, _ = (Path("out", row["call"]["script"]) for row in run(*arguments, "--impl", kernel("1 / 0")).rows)
    kept.write_text(edited := kept.read_text().replace("import sys", "import pdb, sys"))
    for suffix in (".py", ".npz"):
        shutil.copy(stale.with_suffix(suffix), f"out/FAILURES/mine{suffix}")
    assert run(*arguments, "--impl", kernel("1 / 0")).status == 1
    assert kept.read_text() == edited and kept.with_stem(f"{kept.stem}_2").exists() and stale.exists()
    assert run(*arguments, "--impl", kernel()).status == 0
    assert {path.name for path in kept.parent.iterdir()} == {"mine.py", "mine.npz", kept.name, f"{kept.stem}.npz"}


def test_a_dated_folder_with_saved_calls_and_edge_pictures_can_be_deleted(run, kernel):
    first = run(*ROW, "--jobs", 0, "--impl", kernel(after="if len(src) > 3: last ^= 64"), edges=True)
    assert {path.suffix for path in first.folder.glob("FAILURES/*")} == {".png", ".py", ".npz"}
    assert run(*ROW, "--jobs", 0, "--preserve_output", 0).status == 0 and not first.folder.exists()


def test_a_night_keeps_the_calls_of_its_qa_and_of_its_timing_apart(command, kernel, tmp_path):
    words = "--suites", "image", "--backend", "host", *ROW[4:], "--jobs", 0, "--num_runs", 2
    done = command("nightly", "--history", tmp_path / "history", *words, "--impl", kernel("1 / 0"))
    (night,) = tmp_path.glob("history/nights/*")
    calls = [row["call"] for each in json.loads((night / "results.json").read_text())["runs"] for row in each["rows"]]
    assert len({call["script"] for call in calls if (night / call["script"]).exists()}) == 2
    assert all(call["command"] in (night.parents[1] / "index.html").read_text() for call in calls)
    assert [call["command"] in done.text for call in calls] == [True, False]  # the variant is one finding


@pytest.mark.parametrize("content", [None, b"", b"PK\x03\x04 and no more"])
def test_a_missing_or_damaged_file_is_an_error(tmp_path, capsys, content):
    if content is not None:
        (tmp_path / "call.npz").write_bytes(content)
    assert augsuite.replay(tmp_path / "call.npz") == 2 and "call.npz" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fails", "length", "least"),
    [
        (lambda n: n > 256, 640, 257),
        (lambda n: n >= 200, 640, 200),
        (lambda n: n > 16 and n % 16 == 7, 647, 23),
        (lambda n: n == 640, 640, 640),
    ],
)
def test_the_search_for_a_length(fails, length, least):
    tried = []
    assert _least(length, lambda n: tried.append(n) or fails(n)) == least and len(tried) < 30


@pytest.mark.parametrize("suite", SUITES)
def test_every_case_stays_legal_when_it_is_cut_and_comes_back_from_its_file(make_plan, tmp_path, suite):
    plan = make_plan("--qa_mode", 1, "--sweep", 5, suite=suite)
    checker, done = CallChecker(plan.settings), set()
    for job in (job for group in plan.groups(tmp_path) for job in group):
        case = domains.find_case(checker.domain, job.variant.case)
        if (key := (case.number, bool(job.trials))) in done:
            continue
        done.add(key)
        call = BatchCall.of(job, checker.oracles.batch_inputs(case, job), EdgeCall(()))
        draft = Draft.of(checker.domain, case, call, {}).called(by_golden=False).keeping([1, 2])
        call = draft.changed(lambda each, draft=draft: draft.cut(each, draft.axes, 4, from_end=True)).call()
        call_file.save(tmp_path / "call.npz", call_file.arrays_of(checker, [call], 1 << 30))
        (again,) = call_file.load(tmp_path / "call.npz")[2]
        assert [each.fingerprint for each in again.inputs] == [each.fingerprint for each in call.inputs], case.name
        outcome, _ = checker.verdict([again])
        assert outcome.status is Status.PASSED, (case.name, outcome.reason)


ON_A_GPU = '''
import cupy, numpy as np

invert = cupy.RawKernel(r"""
extern "C" __global__ void invert(const volatile unsigned char* src, unsigned char* out, long long n) {
    for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        unsigned char value = src[i];
        FAULT
        out[i] = ~value;
    }
}""", "invert")

def image_bitwise_not(src, *, out, **others):
    if others:
        raise NotImplementedError
    for source, target in zip(src, out):
        if source.size:
            invert((64,), (256,), (source, target, np.int64(source.size)))
    return out
'''


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("fault", "status", "most"),
    [
        ("value ^= src[i + 1] ^ src[i + 1];", "CRASHED", 3),  # volatile, so it is read, and changes nothing
        ("if (n > 16 && i >= n / 16 * 16) value ^= 64;", "FAILED", 51),
    ],
    ids=["a read past the end", "a wrong tail"],
)
def test_on_a_gpu(run, tmp_path, fault, status, most):
    (impl := tmp_path / "on_gpu.py").write_text(ON_A_GPU.replace("FAULT", fault))
    done = run(*NOT, "--backend", "gpu", "--impl", impl, edges=True)
    (row,) = done.rows
    assert row["status"] == status and row["call"]["note"].startswith("shrunk"), row
    assert arrays(done)["src_0"].size <= most and "src_1" not in arrays(done), row
    failed = script(done.folder, row)
    assert failed.returncode == 1 and status in failed.stdout, failed
    impl.write_text(ON_A_GPU.replace("FAULT", ""))
    passed = script(done.folder, row)
    assert passed.returncode == 0, passed
