"""A run that is killed or cannot start leaves no earlier verdict in its place, and loses none."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from augsuite import bundled
from augsuite.cli import dependencies
from augsuite.errors import UsageError
from locations import STORED

QA = ("--qa_mode", 1, "--case_list", 0, "--layouts", "PKD3", "--bit_depths", "U8", "--jobs", 0)
OUT = ("--output_path", "out")


def errors(folder):
    return int(ElementTree.parse(Path(folder, "junit.xml")).find("testsuite").get("errors"))


def contents():
    return {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")}


def assert_set_aside(before):
    after = contents()
    assert errors("out") == 1 and after.pop("junit.xml")
    assert after == {f"{name}.previous": content for name, content in before.items()}


@pytest.fixture
def green(run):
    assert run(*QA, *OUT).status == 0
    return contents()


@pytest.mark.parametrize(
    ("suite", "arguments"),
    [
        ("image", ("--input_path1", "absent")),
        ("image", ("--impl", "absent.py", "--jobs", 0)),
        ("image", ("--batch_size", "many")),
        ("voxel", ("--unknown",)),
        ("audio", ("--input_path", "absent")),
        ("misc", ("--case_list", "absent")),
        ("rank", ("--num_runs",)),
        ("decode", ("-i", "absent")),
    ],
)
def test_a_run_that_cannot_start_fails_and_keeps_the_earlier_reports(run, green, suite, arguments):
    for _ in range(2):
        assert run(*arguments, *OUT, suite=suite).status == 2
        assert_set_aside(green)
    assert run(*QA, *OUT).status == 0
    assert contents().keys() == green.keys() and not errors("out")


def test_so_does_one_without_its_dependencies(run, green, monkeypatch):
    def require():
        raise UsageError("numpy is missing")

    monkeypatch.setattr(dependencies, "require", require)
    assert run(*QA, *OUT).status == 2
    assert_set_aside(green)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_so_does_one_that_is_killed(run, green, kernel):
    arguments = *QA, *OUT, "--impl", kernel("os.kill(os.getpid(), signal.SIGKILL)")
    done = subprocess.run([sys.executable, bundled.ROOT / "runTests.py", *map(str, arguments)], capture_output=True)
    assert done.returncode == -signal.SIGKILL
    assert_set_aside(green)
    assert run(*QA, *OUT).status == 0


@pytest.mark.parametrize(("suite", "flags"), [("image", ["--help"]), ("image", ["--list"]), ("decode", ["-h"])])
def test_a_command_that_only_prints_changes_nothing(run, green, suite, flags):
    assert (run(*flags, *OUT, suite=suite).status, contents()) == (0, green)


def test_without_earlier_folders_preserved_a_run_that_cannot_start_leaves_a_failure(run):
    earlier = run(*QA).folder
    assert run(*QA, "--preserve_output", 0, "--input_path1", "absent").status == 2
    assert {folder == earlier: errors(folder) for folder in Path().iterdir()} == {True: 0, False: 1}
    assert [run(*QA, "--preserve_output", 0).folder] == list(Path().iterdir())


@pytest.mark.parametrize("stored", ["qa", "performance_qa", "unit", "decode"])
def test_the_first_releases_results_are_known_and_still_open_when_set_aside(run, command, stored):
    shutil.copytree(STORED / stored, "out")
    assert "absent" in run("--input_path1", "absent", *OUT).err
    assert "0 only in A, 0 only in B" in command("compare", STORED / stored, "out/results.json.previous").text


def test_an_interrupted_run_does_not_pass_a_comparison(command, green):
    results = json.loads(green["results.json"])
    results["run"]["interrupted"] = True
    Path("cut.json").write_text(json.dumps(results))
    done = command("compare", "out", "cut.json")
    assert done.status == 2 and "cut.json was interrupted" in done.text
