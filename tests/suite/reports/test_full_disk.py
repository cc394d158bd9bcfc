"""A file that cannot be written is named with its cause, and costs neither the verdicts nor any earlier file."""

import contextlib
import errno
import io
import os
import resource
from pathlib import Path

import pytest

import augsuite
from augsuite import saving

ONE = ("--case_list", 0, "--layouts", "PKD3", "--bit_depths", "U8", "--jobs", 0)
NO_SPACE = os.strerror(errno.ENOSPC)


@contextlib.contextmanager
def files_of_at_most(size):
    """Python ignores SIGXFSZ, so a longer write fails part of the way, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def disk_fills(monkeypatch):
    """After the folder has been tried."""

    def require_writable(folder):
        monkeypatch.setattr(Path, "write_bytes", write_half)

    def write_half(path, content):
        if b"has not finished" in content:  # the junit.xml that a run starts with
            return write_whole(path, content)
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, NO_SPACE)

    write_whole = Path.write_bytes
    return lambda: monkeypatch.setattr(saving, "require_writable", require_writable)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.mark.parametrize(
    "command",
    [
        ["image", *ONE],
        ["image", *ONE, "--output_path", "."],
        ["decode", "-j", 1],
        ["goldens", "--output_path", "."],
        ["samples", "--output_path", "."],
        ["nightly", "--history", ".", "--suites", "image", *ONE],
    ],
)
def test_a_full_disk_is_found_before_the_work(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    with files_of_at_most(10):
        status = augsuite.main(list(map(str, command)))
    out, err = capsys.readouterr()
    assert (status, out) == (2, "")
    assert err.startswith("error: cannot write ") and os.strerror(errno.EFBIG) in err
    assert not contents(tmp_path) and not list(tmp_path.glob("OUTPUT*"))
    assert tmp_path.is_dir()


def test_a_file_in_place_of_the_folder_is_kept(run):
    Path("taken").write_text("mine")
    done = run(*ONE, "--output_path", "taken")
    assert (done.status, done.err) == (2, f"error: cannot write into taken: {os.strerror(errno.ENOTDIR)}\n")
    assert Path("taken").read_text() == "mine"


@pytest.mark.parametrize(
    ("suite", "arguments", "first"),
    [
        ("image", ONE, ".jpg"),
        ("image", (*ONE, "--test_type", 1, "--num_runs", 1, "--size", 8, 8), "results.json"),
        ("audio", ("--case_list", "pre_emphasis_filter", "--jobs", 0), ".wav"),
        ("voxel", ("--case_list", "add_scalar", "--layouts", "PLN1", "--jobs", 0), ".nii"),
        ("decode", ("-j", 1, "-t", 2), "results.json"),
    ],
)
def test_a_disk_that_fills_costs_no_verdict_and_no_earlier_file(run, disk_fills, suite, arguments, first):
    whole = run(*arguments, "--output_path", "out", suite=suite)
    before = contents(Path("out"))
    disk_fills()
    done = run(*arguments, "--output_path", "out", suite=suite)
    assert (whole.status, done.status) == (0, 2)
    assert ("Total Throughput" if suite == "decode" else f"{len(whole.rows)} passed") in done.out
    assert done.err.splitlines()[0].endswith(f"{first}: {NO_SPACE}") and "cannot write out/report.html" in done.err
    after = contents(Path("out"))
    assert {path: after.get(Path(f"{path}.previous"), after.get(path)) for path in before} == before


def test_a_failure_outlasts_the_loss_of_its_picture(run, kernel):
    Path("out").mkdir()
    Path("out/FAILURES").touch()
    done = run(*ONE, "--qa_mode", 1, "--impl", kernel(after="last[0, 0] ^= 64"), "--output_path", "out")
    (row,) = done.rows
    assert (done.status, row["status"], row["picture"]) == (2, "FAILED", None)
    assert "cannot write out/FAILURES/brightness" in done.err and done.results["run"]["unsaved"] in done.err


def test_a_log_that_fills_does_not_cost_the_reports(run, monkeypatch):
    class Log(io.StringIO):
        def write(self, text):
            if self.tell():
                raise OSError(errno.ENOSPC, NO_SPACE)
            return super().write(text)

    monkeypatch.setattr("sys.stdout", Log())
    done = run(*ONE)
    assert (done.status, done.err) == (2, f"error: cannot write the standard output: {NO_SPACE}\n")
    assert [row["status"] for row in done.rows] == ["PASSED"]


def test_a_night_that_cannot_be_stored_is_still_told(tmp_path, disk_fills, capsys, monkeypatch):
    monkeypatch.setattr("augsuite.nightly.run_night._QUICK_S", 0)
    disk_fills()
    command = ["nightly", "--history", tmp_path, "--suites", "image", *ONE, "--num_runs", 1, "--size", 8, 8]
    assert augsuite.main(list(map(str, command))) == 2
    out, err = capsys.readouterr()
    assert f"results.json: {NO_SPACE}" in err and not out.splitlines()[-1].startswith(("Timing", "Checking"))
    assert not contents(tmp_path)


@pytest.mark.parametrize("obstacle", ["archive", "manifest"])
def test_goldens_are_replaced_as_a_pair_or_not_at_all(tmp_path, capsys, obstacle):
    (tmp_path / "image").mkdir()
    archive, manifest = tmp_path / "image/brightness.npz", tmp_path / "image/brightness.json"
    if obstacle == "manifest":
        manifest.mkdir()
    else:
        archive.write_text("old")
        manifest.write_text('{"format": 1, "sha256": "old", "entries": {}}')
    before = contents(tmp_path)
    with files_of_at_most(17_000 if obstacle == "archive" else 1 << 30):
        assert augsuite.main(["goldens", "--case_list", "0", "--output_path", str(tmp_path)]) == 2
    assert f"cannot write {archive if obstacle == 'archive' else manifest}: " in capsys.readouterr().err
    assert contents(tmp_path) == before
