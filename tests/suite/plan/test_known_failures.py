"""--known_failures, --write_known_failures and --skip_cases."""

import dataclasses
import fnmatch
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest

import augsuite
from augsuite import results_file
from augsuite.cli.nightly import plan_night
from augsuite.plan import known_failures, write_known_failures
from augsuite.plan.jobs import Mode
from augsuite.results import Status
from locations import STORED

PACKED, PLANAR = "brightness_u8_Tensor_PKD3_to_PKD3", "brightness_u8_Tensor_PLN1_to_PLN1"
TWO_ROWS = "--case_list", "brightness", "--bit_depths", "U8", "--layouts", "PKD3", "PLN1", "--jobs", 0
WRONG_IF_PACKED = "if out.layout == 'PKD3': last.flat[0] ^= 128"
OWN_CASE = """
import augsuite

@augsuite.case("image", depths=["U8", "F32"], name="Dim")
def dim(src):
    return src / 2

def image_Dim(src, **others):
    raise KeyError
"""
STORED_RUN = results_file.load(STORED / "performance_qa")


@pytest.fixture
def listed(tmp_path):
    def write(content):
        (tmp_path / "known.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "known.txt"

    return write


def row(qa_name=PACKED, name="brightness", **fields):
    fields = {"status": Status.FAILED, "timing": None, "reason": "wrong", "backend": "host", "suite": "image"} | fields
    return dataclasses.replace(STORED_RUN.rows[0], qa_name=qa_name, name=name, **fields)


def written(path, rows):
    write_known_failures.add(path, (), [(each, STORED_RUN.run) for each in rows], unsaved := [])
    assert not unsaved
    return known_failures.load(path).lines


def test_a_listed_failure_is_green_and_every_report_says_so(run, kernel, listed):
    path = listed(f"{PACKED} # <b>bug</b> 12\n")
    done = run(*TWO_ROWS, "--qa_mode", 1, "--impl", kernel(after=WRONG_IF_PACKED), "--known_failures", path)
    assert (done.status, done.err) == (0, "")
    assert [(r["status"], r["known"], r["call"]) for r in done.rows] == [
        ("FAILED", "<b>bug</b> 12", None),
        ("PASSED", "", None),
    ]
    assert f"known: {PACKED} FAILED: <b>bug</b> 12" in done.out and "1 passed, 1 known failure" in done.out
    junit = ElementTree.parse(done.folder / "junit.xml").find("testsuite")
    assert [junit.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["2", "0", "0", "1"]
    assert junit.find("*/skipped").get("message") == "known failure: <b>bug</b> 12"
    page = (done.folder / "report.html").read_text()
    assert "FAILED (known)" in page and "known failure: &lt;b&gt;bug" in page and "1 of 2 variants passed" in page
    text = (done.folder / "QA_results.txt").read_text()
    assert f"{PACKED}: FAILED\n" in text and "PASSED = 1" in text and f"- {PACKED} (<b>bug</b> 12)" in text


def test_a_new_failure_is_red_and_is_all_that_is_run_again(run, kernel, listed):
    flags = "--impl", kernel(after="last.flat[0] ^= 128"), "--known_failures", listed(PACKED)
    done = run(*TWO_ROWS, *flags)
    assert done.status == 1 and [bool(r["call"]) for r in done.rows] == [False, True]
    assert done.rows[0]["known"] == "line 1 of known.txt"
    again = "--rerun_failed", done.folder, "--jobs", 0
    assert [r["qa_name"] for r in run(*again).rows] == [PLANAR]
    assert len(run(*again, "--known_failures", "/dev/null").rows) == 2
    listed("brightness_*")
    assert "every failure of that run is listed" in run(*again).err


def test_a_run_of_only_known_crashes_is_green_with_no_pass(run, kernel, listed):
    flags = "--impl", kernel(before="raise KeyError(3)"), "--known_failures", listed("brightness_* # later")
    done = run(*TWO_ROWS, "--test_type", 1, "--num_runs", 1, "--size", 8, 8, *flags)
    assert (done.status, {r["status"] for r in done.rows}) == (0, {"CRASHED"})
    assert "nothing ran" not in done.err + (done.folder / "junit.xml").read_text()
    _, first, _, total, known = openpyxl.load_workbook(done.folder / "performance_results.xlsx")["Sheet1"].values
    assert "known failure: later" in first[-1] and "Passed: 0, Failed: 2" in total[3] and known[3].endswith(": 2")


def test_lines_that_are_out_of_date_are_named_but_not_those_of_rows_that_did_not_run(run, kernel, listed):
    path = listed(f"{PLANAR}\nrotate_*\nspectrogram\n{PACKED}3\nflip\n")
    done = run(*TWO_ROWS, "--impl", kernel(), "--known_failures", path)
    assert done.status == 0
    assert done.err.splitlines() == [
        f"warning: line 1 of known.txt lists what passed on host, without the edge inputs: {PLANAR}",
        f"warning: line 4 of known.txt: {PACKED}3 matches no row; the nearest is {PACKED.lower()}",
        "warning: line 5 of known.txt: flip matches no row; a name must match whole, as with flip_*",
    ]
    assert all("lists what passed" in (done.folder / name).read_text() for name in ("report.html", "junit.xml"))


@pytest.mark.parametrize(
    ("tags", "fields", "mode", "is_listed"),
    [
        ("", {"backend": "gpu"}, Mode.QA, True),
        ("[GPU]", {"backend": "gpu"}, Mode.QA, True),
        ("[gpu]", {}, Mode.QA, False),
        ("[gpu] [host]", {}, Mode.QA, True),
        ("[voxel]", {}, Mode.QA, False),
        ("[bug 12]", {}, Mode.QA, True),
        ("[speed]", {}, Mode.PERFORMANCE_QA, False),
        ("[speed]", {"timing": STORED_RUN.rows[0].timing}, Mode.PERFORMANCE_QA, True),
        ("[speed]", {"timing": STORED_RUN.rows[0].timing}, Mode.PERFORMANCE, False),
    ],
)
def test_tags_narrow_a_line(listed, tags, fields, mode, is_listed):
    assert bool(known_failures.load(listed(f"bright* # {tags} why")).line_of(row(**fields), mode)) == is_listed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("glob", [PACKED, PACKED.upper(), f'\t"{PACKED}"\xa0', f"\u201c{PACKED}\u201d"])
def test_however_it_is_saved_or_typed(listed, encoding, end, glob):
    known = known_failures.load(listed(end.join(["# mine", " ", f"{glob}#  café #2 ", ""]).encode(encoding)))
    line = known.line_of(row(), Mode.QA)
    assert (line.number, line.reason, len(known.lines)) == (3, "café #2", 1)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (f"\n{PACKED}: FAILED", "line 2 of .* is not one QA name"),
        (f"{PACKED},{PLANAR}", "line 1 of .* is not one QA name"),
        ("* # a\n* # café".encode("cp1252"), "line 2 of .* is not UTF-8"),
    ],
)
def test_what_is_no_list_is_refused(listed, content, said):
    with pytest.raises(augsuite.UsageError, match=said):
        known_failures.load(listed(content))


def test_a_reason_in_any_script_is_printed_in_an_ascii_locale(listed, monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    runs = [str(STORED / "qa")] * 2
    assert augsuite.main(["compare", *runs, "--known_failures", str(listed("* # café"))]) != 1
    assert rb"known failure: caf\xe9" in stream.buffer.getvalue()


def test_a_missing_list_is_exit_2(run):
    done = run(*TWO_ROWS, "--known_failures", "typo.txt")
    assert done.status == 2 and "typo.txt cannot be read" in done.err


def test_a_written_list_keeps_the_users_text_and_makes_the_next_run_green(run, kernel, listed):
    mine = f"\ufeff# ours\r\n{PLANAR}  # café".encode()
    flags = *TWO_ROWS, "--impl", kernel(after="last.flat[0] ^= 128"), "--write_known_failures", listed(mine)
    assert run(*flags).status == 1
    content = flags[-1].read_bytes()
    assert content.startswith(mine + f"\r\n{PACKED}  # [host] failed: ".encode()) and content.count(b"\n") == 3
    assert (run(*flags).status, flags[-1].read_bytes()) == (0, content)


@pytest.mark.parametrize("content", [b"numpy\nscipy\n", b"import os\n", b"\x89PNG\r\n", PACKED.encode("utf-16")])
def test_no_other_file_is_written_to(run, listed, content):
    done = run(*TWO_ROWS, "--write_known_failures", path := listed(content))
    assert (done.status, done.folder, path.read_bytes()) == (2, None, content)


@pytest.mark.parametrize(
    ("case", "failing", "but", "count"),
    [
        ("resize", "*", "", 30),  # resize_* would cover resize_crop_mirror
        ("brightness", "*", "", 1),
        ("brightness", "*_f16_tensor_*", "*u8*", 1),
        ("brightness", "*", PACKED.lower(), 11),
        ("rotate", "*bilinear", "", 1),
        ("hq_resize", "*", "", 1),  # which the voxel suite has too
    ],
)
def test_written_globs_cover_the_failures_and_nothing_else(tmp_path, case, failing, but, count):
    every = known_failures.every_row()
    own = (name for name in every if name[:2] == ("image", case) and fnmatch.fnmatch(name.qa_name, failing))
    failed = [name for name in own if not fnmatch.fnmatch(name.qa_name, but)]
    lines = written(tmp_path / "new.txt", [row(name.qa_name, case) for name in failed])
    assert [name for name in every if any(line.names(name.suite, name.qa_name) for line in lines)] == failed
    assert 0 < len(lines) <= count


def test_a_written_line_holds_only_for_its_back_end_and_kind_of_failure(tmp_path):
    slow = row(backend="gpu", timing=STORED_RUN.rows[0].timing, reason="slower\n* # than all")
    (line,) = written(tmp_path / "new.txt", [slow, row(status=Status.PASSED)])
    others = dataclasses.replace(slow, backend="host"), dataclasses.replace(slow, timing=None)
    assert [line.lists(each, Mode.PERFORMANCE_QA) for each in (slow, *others)] == [True, False, False]


def test_a_case_of_ones_own_is_listed_as_exactly_as_ours(run, tmp_path):
    (impl := tmp_path / "own.py").write_text(OWN_CASE)
    flags = "--impl", impl, "--case_list", "Dim", "--jobs", 0, "--write_known_failures", tmp_path / "new.txt"
    assert run(*flags, "--layouts", "PLN1").status == 1
    done = run(*flags, "--layouts", "PKD3")
    assert (done.status, done.err, {r["known"] for r in done.rows}) == (1, "", {""})
    assert run(*flags, "--layouts", "PKD3", "PLN1").status == 0


def test_nights_and_compare(command, kernel, listed, tmp_path):
    flags = "--suites", "image", *TWO_ROWS, "--quick", "--size", 8, 8, "--num_runs", 1, "--batch_size", 1
    night = "nightly", "--history", tmp_path / "nights", *flags, "--impl", kernel(after=WRONG_IF_PACKED)
    path = listed(f"{PLANAR} # mended\n")
    assert command(*night, "--write_known_failures", path).status == 1
    assert len(known_failures.load(path).lines) == 2
    done = command(*night, "--known_failures", path)
    assert done.status == 0 and "KNOWN FAILURE: image brightness PKD3" in done.text
    book = openpyxl.load_workbook(tmp_path / "nights/nightly_summary.xlsx")
    for report in (done.text, (tmp_path / "nights/index.html").read_text(), str(list(book["Summary"].values))):
        assert "1 known failure (brightness)" in report and "line 1 of known.txt lists what passed" in report

    first, second = sorted((tmp_path / "nights/nights").iterdir())
    assert json.loads((second / "results.json").read_text())["runs"][0]["rows"][0]["finding"] == "still failing"
    assert [command("compare", first, each).status for each in (first, second)] == [1, 0]
    assert command("compare", second, first, "--known_failures", path).status == 0
    assert command("compare", first, second, "--known_failures", listed("flip_*")).status == 1


def test_rank_takes_a_list_for_a_stored_run(command, listed, tmp_path):
    stored = dataclasses.replace(STORED_RUN, rows=[row()])
    Path(path := tmp_path / "results.json").write_text(json.dumps(results_file.to_json(stored)))
    assert command("rank", "--results", path).status == 1
    done = command("rank", "--results", path, "--known_failures", listed("bright* # soon"))
    assert done.status == 0 and "FAILED: soon" in done.text


def test_cases_are_left_out(make_plan):
    plan = make_plan("--case_list", "flip", "resize", "brightness", "--skip_cases", 21, "--skip_cases", "FLIP")
    assert {variant.case for variant in plan.variants} == {0} and plan.named_cases == ("brightness",)
    for skipped, said in (("flop", "no image case 'flop'"), ("flip", "leaves none")):
        with pytest.raises(augsuite.UsageError, match=said):
            make_plan("--case_list", "flip", "--skip_cases", skipped)


def test_a_night_leaves_cases_out_of_whichever_suite_has_them():
    chosen = ["--history", "none", "--backend", "host", "--case_list", "flip", "resample", "rn50", "decoder"]
    plans = plan_night([*chosen, "--skip_cases", "resample", "rn50"], "test")[1]
    assert {plan.row_names(each)["name"] for plan in plans for each in plan.variants} == {"flip", "decoder"}
    with pytest.raises(augsuite.UsageError, match="--skip_cases: there is no 'flop'"):
        plan_night([*chosen, "--skip_cases", "flop"], "test")
