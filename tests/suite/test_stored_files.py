"""What users stored with any release opens, whole, in this one.

The files in `stored/format1` were made by the first release's commands, and those in `stored/release2` by the second's,
on a machine called "example". They stand for files that we cannot reach, so they are never regenerated or edited.
If a test here fails, mend the reader or give it a migration. A new format gets a folder and tests of its own.
"""

import dataclasses
import datetime
import hashlib
import json
import runpy
import shutil
import statistics
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from augsuite import bundled, machine, results, results_file
from augsuite.nightly.history import Finding, read, to_text
from augsuite.plan.jobs import Mode
from augsuite.reports import own_files
from augsuite.timing.gate import Verdict
from locations import STORED

NIGHTS = sorted(STORED.glob("history/nights/*"))
SECOND = STORED.with_name("release2")
WITH_COMMITS = sorted(SECOND.glob("history/nights/*"))
IN_PROCESS = "--jobs", 0, "--threads", 1


def content(folder):
    return json.loads((folder / "results.json").read_text())


def lost(stored, now, at=""):
    """The places whose values did not survive. Keys may have been added."""
    if isinstance(stored, dict):
        return [place for key in stored for place in lost(stored[key], now.get(key, ...), f"{at}/{key}")]
    if isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        return [place for n, pair in enumerate(zip(stored, now, strict=True)) for place in lost(*pair, f"{at}/{n}")]
    return [] if stored == now else [at]


def with_later_keys(stored):
    """In each object whose keys are ours, not data."""
    if isinstance(stored, list):
        return list(map(with_later_keys, stored))
    if not isinstance(stored, dict):
        return stored
    data = {key: stored[key] for key in ("machine", "values", "yardsticks") if key in stored}
    return {key: with_later_keys(value) for key, value in stored.items()} | data | {"later": [1]}


@pytest.fixture
def history(tmp_path):
    return shutil.copytree(STORED / "history", tmp_path / "history")


@pytest.mark.parametrize(
    "run",
    [*(STORED / name for name in ("qa", "performance_qa", "unit", "decode")), SECOND / "performance"],
    ids=lambda run: run.name,
)
def test_no_value_of_a_run_is_lost(run):
    assert not lost(content(run), json.loads(json.dumps(results_file.to_json(results_file.load(run)))))


@pytest.mark.parametrize("night", NIGHTS + WITH_COMMITS, ids=lambda night: night.name[:19])
def test_no_value_of_a_night_is_lost(night):
    opened = read(night)
    in_its_zone = dataclasses.replace(opened, started=opened.started.astimezone(datetime.UTC))
    assert not lost(content(night), json.loads(to_text(in_its_zone)))


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (results.Status, "PASSED,FAILED,CRASHED,SKIPPED"),
        (Mode, "unit,qa,performance,performance_qa"),
        (Verdict, "pass,undecided,slower"),
        (Finding, "new failure,still failing,fixed,now skipped,no history,too noisy"),
        (Finding, "regression,still slower,suspect,accepted,improvement"),
    ],
)
def test_every_stored_word_is_still_known(kind, words):
    assert set(words.split(",")) <= set(kind)


def test_rank_prints_a_stored_run(command):
    (row,) = content(STORED / "performance_qa")["rows"]
    done = command("rank", "--results", STORED / "performance_qa")
    assert done.status == (row["status"] == "FAILED")
    (line,) = (line.split() for line in done.text.splitlines() if line.startswith(" brightness"))
    assert {f"{row['median_ms']:.3f}", f"{min(each['speedup'] for each in row['baselines']):.2f}x"} <= set(line)
    assert "is a night of a history" in command("rank", "--results", NIGHTS[0]).text


def test_compare_opens_runs_and_nights(command):
    qa = content(STORED / "qa")
    assert {row["status"] for row in qa["rows"]} == {"PASSED", "FAILED", "SKIPPED"}
    done = command("compare", STORED / "qa", STORED / "qa")
    assert done.status == 1
    assert f"{len(qa['rows'])} rows in both" in done.text
    assert all(row["reason"] in done.text for row in qa["rows"] if row["status"] == "FAILED")
    assert f"cannot read mixed/c.png: {qa['bad_files'][0]['cause']}" in done.text
    assert "REGRESSION: image brightness PLN1 U8" in command("compare", NIGHTS[0], NIGHTS[1]).text


def test_report_rebuilds_a_stored_history(command, history):
    done = command("report", "--history", history)
    assert done.status == 0
    assert "passed over" not in done.text
    book = openpyxl.load_workbook(history / "nightly_summary.xlsx")
    assert [line[6:8] for line in book["Nights"].values][1:] == [(1, 1), (0, 1), (0, 0)]  # failures, regressions
    headings, *lines = book["Image"].values
    checked, timed = content(NIGHTS[-1])["runs"]
    del timed["rows"][0]["finding"]  # its checked row has the same
    for line, row in zip(lines, timed["rows"] + checked["rows"], strict=True):
        shown = dict(zip(headings, line, strict=True))
        assert (shown["Status"], shown["Finding"]) == (row["status"], row.get("finding"))
        assert (shown["Median ms"], shown["Reason"]) == (row.get("median_ms"), row["reason"] or None)
    assert "1 new failure (brightness). 1 still slower (brightness)." in (history / "index.html").read_text()


def test_a_stored_history_still_leads_to_the_commit(command, tmp_path):
    history = shutil.copytree(SECOND / "history", tmp_path / "history")
    done = command("report", "--history", history)
    assert done.status == 0 and "passed over" not in done.text
    good, bad = (content(night)["runs"][0]["run"]["tested"]["commit"] for night in WITH_COMMITS)
    since = read(WITH_COMMITS[-1]).rows[0].since
    assert (since.last_good.commit, since.first_bad.commit) == (good, bad)
    assert since.bisect.startswith(f"git bisect start {bad[:12]} {good[:12]}")
    assert bad[:12] in (history / "index.html").read_text()


def test_one_more_night_is_judged_by_the_stored_ones(command, history, kernel, monkeypatch):
    monkeypatch.chdir(Path(kernel()).parent)
    monkeypatch.setattr(machine, "describe", lambda: content(NIGHTS[0])["runs"][0]["machine"])
    monkeypatch.setattr("augsuite.nightly.run_night._PATIENCE_S", 0)  # no repeats, so no regression, however slow it is
    selection = "--suites", "image", "--case_list", "brightness", "--layouts", "PKD3", "PLN1", "--bit_depths", "U8"
    setup = "--machine", "example", "--backend", "host", "--impl", "mine.py", "--num_runs", 5, *IN_PROCESS
    done = command("nightly", "--history", history, *selection, *setup, "--input_path1", STORED / "inputs/pictures")
    assert done.status == 0
    assert "1 fixed (brightness)" in done.text

    *earlier, tonight = sorted(history.glob("nights/*"))
    assert list(map(content, earlier)) == list(map(content, NIGHTS))
    # The other nights found this row slower, so the first alone says what is usual.
    first, now = (content(night)["runs"][1]["rows"][1] for night in (NIGHTS[0], tonight))
    usual = statistics.median(each["median_ms"] for each in first["measurements"])
    assert now["usual_ms"] == pytest.approx(usual, rel=1e-4)  # a night keeps five digits
    assert now["yardsticks"].keys() >= first["yardsticks"].keys()


@pytest.mark.parametrize("folder", [STORED / "performance_qa", NIGHTS[-1]], ids=["run", "night"])
def test_later_keys_are_passed_over_and_a_later_format_is_named(command, tmp_path, folder):
    (path := tmp_path / "later.json").write_text(json.dumps(with_later_keys(content(folder))))
    assert read(path) == read(folder)
    path.write_text('{"format": 1000}')
    for done in (command("compare", folder, path), command("rank", "--results", path)):
        assert done.status == 2
        assert f"{path} has format 1000, and needs a later release" in done.text


@pytest.mark.parametrize(
    ("suite", "flag", "inputs", "depth"),
    [
        ("image", "--input_path1", "pictures", "U8"),
        ("voxel", "--data_path", "volume.nii", "F32"),
        ("audio", "--input_path", "clip.wav", "F32"),
        ("misc", "--input_path", "array.npy", "F32"),
    ],
)
@pytest.mark.parametrize("release", [STORED, SECOND], ids=["format1", "format2"])
def test_a_users_goldens_still_serve(command, tmp_path, release, suite, flag, inputs, depth):
    cases = sorted(path.stem for path in (release / "goldens" / suite).glob("*.json"))
    given = flag, STORED / "inputs" / inputs, "--reference_path", release / "goldens", "--output_path", tmp_path
    narrowed = ("--layouts", "PKD3", "PLN1", "--batch_size", 2) if suite == "image" else ()
    done = command(suite, "--qa_mode", 1, "--case_list", *cases, "--bit_depths", depth, *narrowed, *given, *IN_PROCESS)
    assert done.status == 0, done.text
    found = {(row["name"], row["status"], row["oracle"]) for row in content(tmp_path)["rows"]}
    outdated = {"rotate"} if release == STORED else set()  # its middle moved
    assert found == {(case, "PASSED", "reference" if case in outdated else "golden") for case in cases}


def test_a_saved_call_fails_with_its_fault_and_passes_without(kernel, monkeypatch, capfd, tmp_path):
    (script,) = SECOND.glob("failing_call/*.py")
    truncating = kernel(after="last[...] = levels", name="truncating.py")
    for impl, status in [(truncating, 1), (kernel(), 0)]:
        monkeypatch.setattr(sys, "argv", [str(script), impl])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(script), run_name="__main__")
        said = capfd.readouterr().out
        assert stop.value.code == status and "3x6x3, alpha=0.6, beta=12.5" in said, said
        assert ("as if truncated" in said) == bool(status)

    with np.load(script.with_suffix(".npz")) as arrays:
        exact = arrays["alpha_0"] * arrays["src_0"].astype(float) + arrays["beta_0"]
        assert np.abs(arrays["expected_0"] - exact).max() <= 0.5 + 1e-9
    copied = shutil.copytree(script.parent, tmp_path / "FAILURES")
    assert {path.suffix for path in own_files.saved_calls(copied.parent)} == {".py", ".npz"}


def test_the_cases_ask_what_users_goldens_answer():
    """A golden serves only the sub-variants and parameters that it was made for, so those are part of the format.

    The bundled manifests say what the cases ask today. To change that for a released case, teach the reader of goldens
    to serve the earlier ones first.
    """

    def asked(case):
        entries = json.loads((bundled.GOLDENS / f"{case}.json").read_text())["entries"]
        questions = {key: [entry["params"], entry.get("setting")] for key, entry in entries.items()}
        return hashlib.sha256(json.dumps(questions, sort_keys=True).encode()).hexdigest()[:12]

    released = json.loads((STORED / "case_defaults.json").read_text())
    assert {case: asked(case) for case in released} == released
