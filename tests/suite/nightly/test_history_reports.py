"""The page in a browser and the workbook in LibreOffice, on a history whose story is known."""

import copy
import dataclasses
import datetime
import shutil
import subprocess
from pathlib import Path

import openpyxl
import pytest

from augsuite.nightly import findings, history, write
from augsuite.nightly.history import History, Night
from augsuite.results import Baseline, Results, Status
from augsuite.source import Source
from augsuite.timing.gate import Verdict

STORED = Path(__file__).parents[2] / "stored/format1/history"
PICTURE = next(STORED.glob("nights/*/FAILURES/*.png"))
TEXT = '=1+1 </script></template><img src=x onerror="alert(1)">'
NIGHTS, CRASHED, SLOWER, BROKEN = 10, 3, 6, 8  # the last three are nights, from 0
CASES = "steady", "slowed", "broken"


def commit(night):
    return f"{night + 1:x}" * 40


def row_of(like, name, night):
    row = dataclasses.replace(copy.deepcopy(like), name=name, title=name, status=Status.PASSED, reason="")
    if name.startswith("broken") and night >= BROKEN:
        return dataclasses.replace(row, status=Status.FAILED, reason=TEXT, timing=None, picture="FAILURES/a #1.png")
    if name == "steady" and night == CRASHED:
        return dataclasses.replace(row, status=Status.CRASHED, reason="SIGSEGV", timing=None)
    if timing := row.timing:
        ms = 4.0 if name == "slowed" and night >= SLOWER else 2.0
        timing.median_ms, timing.iqr_ms, timing.yardsticks = ms, 0.01, {"copy": ms}
        timing.baselines = [Baseline(TEXT, 6.0, 6 / ms, next(iter(Verdict)), "", [6.0])]
    return row


def make_history(folder, cases=CASES):
    like, earlier = history.read(History(STORED).paths()[-1]), []
    for number in range(NIGHTS):
        night = Night(datetime.datetime(2025, 3, 1 + number, 2).astimezone(), "box")
        tested = Source("mine.py", commit(number), f"{TEXT} {number}", repository="/mine")
        for suite_run in like.suite_runs:
            first = next(judged.row for judged in like.rows if judged.suite_run is suite_run)
            run = dataclasses.replace(suite_run.run, tested=tested)
            night.add(Results(suite_run.machine, run, [row_of(first, name, number) for name in cases]), "")
        pasts = findings.read_histories(night.rows, earlier)
        for judged in night.rows:
            judged.measurements *= 5
            findings.judge(judged, pasts[judged.key])
            findings.trace(judged, pasts[judged.key], night)
        night.merge_findings()
        earlier.insert(0, night)
        with History(folder).new_folder(night.started) as own:
            (own / "results.json").write_text(history.to_text(night))
            (own / "FAILURES").mkdir()
            shutil.copy(PICTURE, own / "FAILURES/a #1.png")
    write.rebuild(History(folder), [])
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_history(tmp_path_factory.mktemp("history"))


def opened(page, heading):
    page.locator("dialog[open] h2", has_text=heading).wait_for()
    return page.locator("dialog")


def column(table, heading):
    place = table.locator("th").all_inner_texts().index(heading) + 1
    return table.locator(f"tbody td:nth-child({place})").all_inner_texts()


def test_a_broken_variant_is_one_card_with_its_cause_commits_and_picture(folder, visit):
    page = visit(folder / "index.html")
    card = page.locator("main .finding", has_text="broken")
    assert card.count() == 1
    since, good, bad = card.locator("dd").all_inner_texts()
    assert since == "2025-03-09 02:00 (2 nights)"
    assert (good, bad) == tuple(f"commit {commit(night)[:12]} ({TEXT} {night})" for night in (BROKEN - 1, BROKEN))
    assert card.locator("code").inner_text().startswith(f"git bisect start {commit(8)[:12]} {commit(7)[:12]} &&")
    assert card.locator("img").evaluate("picture => picture.decode().then(() => picture.naturalWidth)") > 0
    assert card.get_by_role("link", name="full size").get_attribute("href").endswith("FAILURES/a%20%231.png")
    reason = card.get_by_text(TEXT, exact=True)
    for width in (1280, 380):
        page.set_viewport_size({"width": width, "height": 700})
        assert (box := reason.bounding_box())["x"] + box["width"] <= width


def test_any_row_opens_its_history_and_that_opens_a_night(folder, visit):
    page = visit(folder / "index.html")
    page.locator("tr", has_text="steady").get_by_text("timing").click()
    sheet = opened(page, "steady")
    for name in ("Median time in ms", f"Speed-up over {TEXT}"):
        chart = sheet.get_by_role("img", name=name)
        assert (chart.locator("circle").count(), chart.locator(".failure").count()) == (NIGHTS - 1, 1)
        assert commit(NIGHTS - 1)[:12] in chart.text_content()
    crash = chart.locator(".target").nth(CRASHED)
    assert crash.get_attribute("x") == chart.locator(".failure").get_attribute("x")
    crash.hover()
    assert "SIGSEGV" in sheet.locator(".readout").text_content()
    crash.click()
    assert opened(page, "Night of 2025-03-04").locator(".banner").inner_text() == "1 new failure (steady)."
    assert sorted(column(sheet.locator("table"), "Status")) == ["crashed"] * 2 + ["passed"] * 4
    page.go_back()
    opened(page, "steady")
    page.keyboard.press("Escape")
    page.wait_for_url((folder / "index.html").as_uri())

    page.locator("main .finding").get_by_role("link", name="slowed").click()
    table = opened(page, "slowed").locator("table")
    assert column(table, "Median ms") == ["4"] * 4 + ["2"] * 6
    assert column(table, "Speed-up") == ["1.5\N{MULTIPLICATION SIGN}"] * 4 + ["3\N{MULTIPLICATION SIGN}"] * 6
    assert column(table, "Against usual") == ["+100%"] * 4 + ["+0%"] * 6
    assert column(table, "Commit") == [commit(night)[:12] for night in reversed(range(NIGHTS))]


def test_a_failure_that_has_no_room_at_the_top_shows_all_with_its_row(tmp_path, visit):
    page = visit(make_history(tmp_path, [f"broken{number}" for number in range(14)]) / "index.html")
    assert page.locator("main .finding").count() == 12
    page.get_by_role("link", name="broken13").first.click()
    card = opened(page, "broken13").locator(".finding")
    assert "git bisect" in card.inner_text()
    assert card.locator("img").get_attribute("src").startswith("data:image/")


def test_a_history_without_commits_says_since_when(tmp_path, visit):
    write.rebuild(History(shutil.copytree(STORED, tmp_path / "old")), [])
    page = visit(tmp_path / "old/index.html")
    card = page.locator("main .finding", has_text="still slower")
    assert card.locator("dt").all_inner_texts() == ["since"]
    card.locator("dd a").click()
    assert "1 regression" in opened(page, "Night of").locator(".banner").inner_text()


def test_the_workbooks_findings_lead_to_their_rows_and_nights(folder):
    book = openpyxl.load_workbook(folder / "nightly_summary.xlsx")

    def target(cell):
        sheet, _, place = cell.hyperlink.location.rpartition("!")
        return book[sheet.strip("'")][place]

    headings, *lines = (line for line in book["Summary"].rows if line[7].value)
    broken, slowed = ({top.value: cell for top, cell in zip(headings, line, strict=True)} for line in lines)
    for found, name, night in ((broken, "broken", BROKEN), (slowed, "slowed", SLOWER)):
        assert target(found["Case"]).value == name
        assert target(found["Since"]).value == found["Since"].value == f"2025-03-0{night + 1} 02:00"
        assert (found["Last good"].value, found["First bad"].value) == (commit(night - 1)[:12], commit(night)[:12])
        assert found["Find the commit"].value.startswith("git bisect start")
    assert target(slowed["Trend no."]).value.startswith(f"{slowed['Trend no.'].value} image slowed")
    cells = [cell for sheet in book for line in sheet.rows for cell in line]
    assert all(target(cell) for cell in cells if cell.hyperlink and cell.hyperlink.location)
    assert {cell.data_type for cell in cells if "1+1" in str(cell.value)} == {"s"}


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_works_out_the_trend_of_the_chosen_row(folder, tmp_path):
    book = openpyxl.load_workbook(folder / "nightly_summary.xlsx")
    shutil.copy(folder / "nightly_summary.xlsx", tmp_path / "first.xlsx")
    steady = next(line for line in book["Image"].values if line[0] == "steady")[4]
    for name, choice in (("typed", steady), ("absent", 99)):
        book["Row trend"]["B2"] = choice
        book.save(tmp_path / f"{name}.xlsx")
    office = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    convert = ["--convert-to", "xlsx", "--outdir", tmp_path / "out", *tmp_path.glob("*.xlsx")]
    subprocess.run([*office, *convert], check=True, capture_output=True, timeout=120)

    def shown(name):
        sheet = openpyxl.load_workbook(tmp_path / f"out/{name}.xlsx", data_only=True)["Row trend"]
        return sheet["B3"].value, [line[2:6] for line in sheet.values][: -NIGHTS - 1 : -1]

    usual, slower = ("passed", 2, 3, 1), ("passed", 4, 1.5, 2)
    assert shown("first")[1] == [usual] * SLOWER + [slower] * (NIGHTS - SLOWER)
    title, lines = shown("typed")
    assert "steady" in title and title.endswith(TEXT)
    assert lines == [("crashed", None, None, None) if night == CRASHED else usual for night in range(NIGHTS)]
    assert shown("absent") == ("There is no row of that number.", [("not run", None, None, None)] * NIGHTS)
