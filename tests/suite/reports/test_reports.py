"""What every run writes: the page in a real browser, JUnit, odd text, locked files and Ctrl-C."""

import base64
import csv
import dataclasses
import errno
import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pytest
from PIL import Image

from augsuite import bundled, machine, runner, text
from augsuite.engine.aggregate import Aggregator
from augsuite.engine.outcomes import Outcome
from augsuite.plan.jobs import Mode
from augsuite.reports import run_page
from augsuite.results import Baseline, Results, Row, Run, Status, Timing

U8 = ("--case_list", 0, "--bit_depths", "U8", "--jobs", 0)
ODD = "=1+1 <b>[b]<img src=x onerror=alert(1)><script>alert(2)<\\script>\"'&amp;]]>\x07\x1b[2J\u202e"
SPELT = ODD.replace("\x07\x1b", r"\x07\x1b").replace("\u202e", r"\u202e")


@pytest.fixture
def odd_run(run, kernel, tmp_path):
    """A timed run in which one variant is wrong on an oddly named file, and two say odd things."""
    (tmp_path / "in").mkdir()
    Image.new("RGB", (9, 7), (10, 20, 30)).save(tmp_path / "in" / f"{ODD}.png")
    before = f"if src.layout == 'PLN3': raise (NotImplementedError if out.layout == 'PLN3' else OSError)({ODD!r})"
    odd = kernel(before, "last[0, 0, 0] += 9 * (out.layout == 'PLN3')", name="=<i>.py")
    selection = "--layouts", "PKD3", "PLN3", "--input_path1", tmp_path / "in"
    return run(*U8, *selection, "--impl", odd, "--test_type", 1, "--num_runs", 2)


@pytest.fixture
def interruptible():
    """A shell's background job ignores SIGINT, `nohup` ignores SIGHUP, and so would its children."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    hang_up = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGHUP, hang_up)


def many_rows(count, **changes):
    """Results whose speed-ups grow with the case's number."""

    def row(n):
        timing = Timing(1, 1, 1, 1, 0, 1, 8, 1, 0.5, [Baseline("peer", 1, (n + 1) / 100, "pass", "", [])], [])
        formats = ("PKD3", "PKD3", "F32" if n % 3 else "U8", "F32" if n % 3 else "U8")
        names = (f"op{n}x",) * 3
        made = Row("image", n, "op", "", *formats, "host", "x", Status.PASSED, "", "", 0, *names, 1, 1, timing, {})
        return dataclasses.replace(made, **changes)

    header = Run("image", Mode.PERFORMANCE, "", "", "2025-01-01T00:00", "host", "x", "", 1, 1, 1, 1, False, 0, 0, 1, 0)
    return Results(machine.describe(), header, [row(n) for n in range(count)])


def test_the_page_filters_and_sorts_thousands_of_rows(visit, tmp_path):
    (path := tmp_path / "report.html").write_text(run_page.document(many_rows(4500), tmp_path), "utf-8")
    page = visit(path)

    def variants():
        return page.locator("tbody td:nth-child(2)").all_text_contents()

    assert variants() == [f"op{n}x" for n in range(200)]
    page.get_by_text("Show more").click()
    assert len(variants()) == 600
    page.locator("th", has_text="Speed-up").dblclick()
    assert variants()[:2] == ["op4499x", "op4498x"]  # as text, 9.99 would come before 45.00
    page.get_by_label("Filter").fill("OP449 pkd3")
    assert page.locator("output").inner_text() == "11 of 4500 rows"
    page.get_by_label("Depth").select_option("U8")
    assert variants() == ["op4497x", "op4494x", "op4491x"]
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_page_leads_with_failures_and_runs_nothing_from_a_name(visit, odd_run):
    page = visit(odd_run.folder / "report.html")
    assert page.locator(".banner.bad").inner_text() == "2 of 4 variants failed."
    assert page.locator("tbody .mark").all_text_contents()[2:] == ["PASSED", "SKIPPED"]
    assert [SPELT in reason for reason in page.locator(".card > p").all_text_contents()] == [True, True]
    assert [page.locator(name).count() for name in ("script", "img:not([src^=data])", "b", "h1 i")] == [1, 0, 0, 0]
    (picture,) = odd_run.folder.glob("FAILURES/*.png")
    assert page.locator(".card img").evaluate("image => image.naturalWidth") == Image.open(picture).width


def test_odd_text_stays_text_in_junit_the_workbook_and_the_terminal(odd_run):
    (suite,) = ElementTree.parse(odd_run.folder / "junit.xml").getroot()
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert suite.find("*/skipped").get("message") == SPELT
    assert SPELT in suite.find("testcase[@name='brightness_u8_Tensor_PKD3_to_PLN3']/failure").text
    book = openpyxl.load_workbook(odd_run.folder / "performance_results.xlsx")
    cells = [cell for sheet in book for line in sheet.rows for cell in line]
    assert SPELT in [cell.value for cell in cells] and "f" not in {cell.data_type for cell in cells}
    assert SPELT in odd_run.out and "\x1b" not in odd_run.out
    assert ODD in [row["reason"] for row in odd_run.rows]


def test_a_csv_file_holds_no_formula():
    table = text.csv_table([["=A1", "\t+1", "@x", "-y", 'a,"b"\r\nc\udcff', -1]])
    assert list(csv.reader(io.StringIO(table))) == [["'=A1", "'+1", "'@x", "'-y", r'a,"b"\r c\udcff', "-1"]]


def test_the_page_is_bounded_and_keeps_a_lone_wrong_pixel(tmp_path):
    picture = np.zeros((400, 3600), np.uint8)
    picture[:, :2400], picture[201, 3001] = np.random.default_rng(0).integers(256, size=(400, 2400)), 255
    Image.fromarray(picture).save(tmp_path / "a.png")
    page = run_page.document(many_rows(100, status=Status.FAILED, picture="a.png", reason="x" * 50_000), tmp_path)
    embedded = re.findall(r'base64,([^"]+)', page)
    assert len(embedded) == 24 and len(page) < 4.2e6
    small = np.asarray(Image.open(io.BytesIO(base64.b64decode(embedded[0]))))
    assert small.shape[1] <= 1200 and small[:, small.shape[1] * 3 // 4 :].max() > 200
    assert "<img" not in run_page.document(many_rows(1, status=Status.FAILED, picture="gone.png"), tmp_path)


def test_a_workbook_that_cannot_be_replaced_is_written_beside_it(run, kernel, monkeypatch):
    timing = *U8, "--layouts", "PKD3", "--impl", kernel(), "--test_type", 1, "--num_runs", 1, "--output_path", "out"
    run(*timing)
    before = (held := Path("out/performance_results.xlsx")).read_bytes()
    replace = Path.replace

    def as_on_windows(source, target):
        if held in (source, target):
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    done = run(*timing)
    beside = Path("out/performance_results_2.xlsx")
    assert done.status == 0 and f"(Access is denied), so see {beside}" in done.err and str(beside) in done.out
    assert openpyxl.load_workbook(beside).active["D2"].value == "PASSED"
    assert held.read_bytes() == before and not list(held.parent.glob(".*"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("sent", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_after_ctrl_c_the_reports_hold_what_was_finished(kernel, tmp_path, sent):
    hangs = kernel("if calls == 3: os.write(2, b'hanging\\n'); time.sleep(30)")
    flags = "--qa_mode 1 --quick --case_list 0 --bit_depths U8 --layouts PKD3 PLN3 --jobs 1 --output_path out --impl"
    command = [sys.executable, bundled.ROOT / "runTests.py", *flags.split(), hangs]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as process:
        assert process.stderr.readline() == "hanging\n"
        assert [process.stdout.readline().endswith("PASSED\n") for _ in range(3)] == [False, True, True]
        os.killpg(process.pid, signal.Signals[sent])
        _, err = process.communicate(timeout=20)  # the pipes close only when the worker is gone too
    assert (process.returncode, err) == (130, "interrupted\n")
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert results["run"]["interrupted"]
    assert [row["status"] for row in results["rows"]] == ["PASSED", "PASSED", "SKIPPED", "SKIPPED"]
    assert "PASSED = 2" in (tmp_path / "out/QA_results.txt").read_text()
    assert "Interrupted. 2 of 4 variants passed." in (tmp_path / "out/report.html").read_text("utf-8")
    (suite,) = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert (suite.get("skipped"), suite.get("errors")) == ("2", "1")


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_waits_for_reports_that_are_being_written(run, kernel, monkeypatch, sent):
    write = runner.write_reports
    monkeypatch.setattr(runner, "write_reports", lambda *given: signal.raise_signal(sent) or write(*given))
    done = run(*U8, "--layouts", "PKD3", "--qa_mode", 1, "--impl", kernel())
    assert done.status == 130 and (done.folder / "report.html").exists()


@pytest.mark.parametrize(("first_batch", "row"), [(Status.PASSED, Status.SKIPPED), (Status.FAILED, Status.FAILED)])
def test_a_variant_with_batches_left_may_fail_but_never_passes(make_plan, tmp_path, first_batch, row):
    plan = make_plan(*U8, "--layouts", "PKD3", "--batch_size", 1)
    aggregator = Aggregator(plan)
    assert aggregator.add(next(plan.groups(tmp_path))[0], Outcome(first_batch, oracle="reference")) is None
    assert [each.status for each in aggregator.rows()] == [row]
