"""`augsuite.run`, and `augsuite.as_tests` under a real pytest."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock
from xml.etree import ElementTree

import pytest

import augprim
import augsuite
from augsuite.plan.jobs import Edge

FAULTS = """
open(__file__ + ".pids", "a").write(f"{os.getpid()}\\n")
if src.layout == "PKD3" and out.layout == "PLN3": os.kill(os.getpid(), signal.SIGSEGV)
if src.layout == "PLN3" and out.layout == "PKD3": raise NotImplementedError("not that way")
if src.layout == out.layout == "PLN3": beta = 3
"""
OWN_CASE = """
import augsuite

@augsuite.case("image", layouts=["PLN1"], depths=["F32"])
def dim(src):
    return src / {}

@augsuite.per_sample
def image_dim(image):
    return image / 2
"""
U8 = "image", "--impl", "mine.py", "--bit_depths", "U8", "--quick"


@pytest.fixture
def under_pytest(tmp_path):
    """Runs pytest, from another folder, on a file with a test function for each command line."""
    (elsewhere := tmp_path / "elsewhere").mkdir()
    paths = os.pathsep.join(str(Path(package.__file__).parents[1]) for package in (augprim, augsuite))

    def run(*command_lines, flags=()):
        lines = (f"test_{n} = augsuite.as_tests({list(words)!r})\n" for n, words in enumerate(command_lines))
        (tmp_path / "test_mine.py").write_text("".join(["import augsuite\n", *lines]))
        own = ["../test_mine.py", "--rootdir=..", "--junitxml=junit.xml", "--basetemp=temp", "-rA", *flags]
        environment = os.environ | {"PYTHONPATH": paths, "PYTEST_ADDOPTS": ""}
        command = [sys.executable, "-m", "pytest", *own]
        done = subprocess.run(command, cwd=elsewhere, env=environment, capture_output=True, text=True, timeout=200)
        tests = {}
        for test in ElementTree.parse(elsewhere / "junit.xml").iter("testcase"):
            told = [
                f"{each.get('type', each.tag)} {each.text if each.tag == 'failure' else each.get('message')}"
                for each in test
            ]
            tests[test.get("name").replace("brightness_u8_Tensor_", "")] = "".join(told)
        return SimpleNamespace(status=done.returncode, text=done.stdout + done.stderr, tests=tests)

    return run


def test_each_row_is_a_test_and_a_crash_costs_one(under_pytest, kernel):
    kernel(before=FAULTS)
    done = under_pytest(U8)
    assert done.status == 1 and len(done.tests) == 5, done.text
    assert done.tests["test_0[PKD3_to_PKD3]"] == done.tests["test_0[PLN1_to_PLN1]"] == ""
    assert "CRASHED: the worker was killed by SIGSEGV" in done.tests["test_0[PKD3_to_PLN3]"]
    assert done.tests["test_0[PLN3_to_PKD3]"].startswith("pytest.skip not that way")
    wrong = done.tests["test_0[PLN3_to_PLN3]"]
    assert "FAILED: " in wrong and Path(wrong.rpartition("repeat it: python ")[2]).is_file()
    again = under_pytest(U8, flags=["--lf", "-k", "not PKD3"])
    assert list(again.tests) == ["test_0[PLN3_to_PLN3]"]


def test_known_failures_are_expected_and_the_tests_share_a_worker(under_pytest, kernel, tmp_path):
    kernel(before=FAULTS)
    (tmp_path / "known.txt").write_text("*_PLN3_to_PLN3 # bug 7\n*_PLN1_to_PLN1 # mended\nnothing\n")
    done = under_pytest([*U8, "--layouts", "PLN3", "PLN1", "--known_failures", "known.txt"])
    assert done.status == 0 and "1 xfailed, 1 xpassed" in done.text, done.text
    assert done.tests["test_0[PLN3_to_PLN3]"] == "pytest.xfail bug 7" and "nothing matches no row" in done.text
    assert len(set((tmp_path / "mine.py.pids").read_text().split())) == 1


def test_each_file_has_its_own_cases(under_pytest, tmp_path):
    for share in (2, 4):
        (tmp_path / f"by{share}.py").write_text(OWN_CASE.format(share))
    done = under_pytest(*(["image", "--impl", f"by{share}.py", "--quick"] for share in (2, 4)))
    assert [bool(told) for told in done.tests.values()] == [False, True], done.text


def test_xdist_with_two_implementations_and_a_hang(under_pytest, kernel):
    pytest.importorskip("xdist", reason="needs pytest-xdist")
    kernel()
    kernel(before="if src.layout == 'PKD3': time.sleep(600)", name="hangs.py")
    two = *U8, "--layouts", "PKD3", "PLN1"
    done = under_pytest(two, [*two, "--impl", "hangs.py", "--timeout", 4], flags=["-n", "2"])
    assert {name: bool(told) for name, told in done.tests.items()} == {
        f"test_{n}[{layout}_to_{layout}]": (n, layout) == (1, "PKD3") for n in (0, 1) for layout in ("PKD3", "PLN1")
    }
    assert "no answer within 4 s" in done.tests["test_1[PKD3_to_PKD3]"]


def test_without_a_gpu_its_tests_fail_and_the_others_run(under_pytest, kernel, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    kernel()
    done = under_pytest([*U8, "--backend", "gpu"], [*U8, "--layouts", "PLN1"])
    assert list(done.tests) == ["test_0", "test_1[PLN1_to_PLN1]"], done.text
    assert done.status == 1 and "GPU" in done.tests["test_0"] and not done.tests["test_1[PLN1_to_PLN1]"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["audio", "--impl", "mine.py"], "mine.py has none of the chosen audio cases"),
        ([*U8, "--case_list", "flip", "brightness"], "asks for flip, and mine.py has no such function"),
        (["image", "--impl", "gone.py"], "cannot load the implementation gone.py"),
        (["image", "--sweep", "many"], "--sweep: must be a whole number"),
        (["image", "--output_path", "out"], "--basetemp"),
        (["--impl", "mine.py"], "must be a suite"),
    ],
)
def test_collecting_nothing_is_an_error(kernel, tmp_path, words, said):
    kernel()
    with pytest.raises(pytest.Collector.CollectError, match=said):
        exec(f"import augsuite; augsuite.as_tests({words!r})", {"__file__": str(tmp_path / "test_mine.py")})


def test_a_row_alone_has_the_jobs_that_it_has_among_the_others(make_plan, tmp_path):
    plan = make_plan("--qa_mode", 1, "--case_list", "resize", "--layouts", "PKD3", edges=True)
    last = plan.variants[-1]
    jobs = [job for group in plan.only(last).groups(tmp_path) for job in group]
    assert jobs == [job for group in plan.groups(tmp_path) for job in group if job.variant == last]
    assert any(job.after for job in jobs if job.edge is Edge.STATE)


def test_a_run_gives_its_rows(kernel, tmp_path):
    impl = Path(kernel(after="last.flat[0] ^= 128"))
    words = [*U8, "--impl", impl, "--case_list", 0, "--layouts", "PLN1", "--jobs", 0, "--output_path", tmp_path / "out"]
    results = augsuite.run(words)
    assert [(row.qa_name, row.status) for row in results.rows] == [("brightness_u8_Tensor_PLN1_to_PLN1", "FAILED")]
    assert results.exit_status == 1 and (tmp_path / "out/report.html").exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["image", "--nonsense"], "unrecognized arguments: --nonsense"),
        (["decode", "-b", "0"], "-b: must be a whole number"),
        (["image", "--case_list", "flop"], "no image case 'flop'"),
        (["image", "--list"], "no rows"),
        (["doctor"], "gives rows"),
    ],
)
def test_a_run_that_cannot_start_raises(words, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(augsuite.UsageError, match=said):
        augsuite.run(words)


@pytest.mark.parametrize(("error", "said"), [(OSError("a bad disk"), "a bad disk"), (MemoryError(), "enough memory")])
def test_what_the_command_prints_as_an_error_is_a_usage_error(monkeypatch, error, said):
    monkeypatch.setattr("augsuite.runner.run", mock.Mock(side_effect=error))
    with pytest.raises(augsuite.UsageError, match=said):
        augsuite.run(["image"])
