"""Real runs where the clock does not matter; a seeded model of a noisy machine where it does."""

import dataclasses
import json
import math
import random
import subprocess
import sys
import threading
from types import SimpleNamespace

import openpyxl
import pytest

from augsuite import results_file, runner
from augsuite.cli.nightly import plan_night
from augsuite.nightly import findings
from augsuite.nightly.history import History, Measurement
from augsuite.results import Status

ONE_ROW = ["--case_list", "brightness", "--layouts", "PLN1", "--bit_depths", "U8", "--backend", "host"]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """The results of a check and of a timing, to make nights of."""
    flags = ["--history", "none", "--suites", "image", *ONE_ROW, "--jobs", "0", "--num_runs", "3", "--batch_size", "8"]
    folder = tmp_path_factory.mktemp("real")
    return [runner.measure(plan, folder) for plan in plan_night(flags, "test")[1]]


@pytest.fixture
def nights(real, command, tmp_path, monkeypatch):
    """Nights on a machine whose speed swings twofold, for arithmetic more than for a copy."""
    rng = random.Random(5)
    world = SimpleNamespace(factors=iter(()), factor=1.0, row={}, folder=tmp_path / "history", timings=0)
    world.ends = iter(())  # for each timing, None or the status and whether Ctrl-C was the cause

    def measure(plan, output):
        results = real[plan.settings.mode.timed]
        (row,), run = results.rows, results.run
        if plan.settings.mode.timed:
            world.timings += 1
            load, work = rng.uniform(1, 2), next(world.factors, world.factor)
            ms = work * load * math.exp(rng.gauss(0, 0.05))
            yardsticks = {"copy": ms / load**0.3, "one thread": ms / rng.uniform(1, 2), "all threads": ms / load}
            changes = {"timing": dataclasses.replace(row.timing, median_ms=ms, iqr_ms=ms / 10, yardsticks=yardsticks)}
            if end := next(world.ends, None):
                changes, run = {"timing": None, "status": end[0]}, dataclasses.replace(run, interrupted=end[1])
        else:
            changes = world.row
        run = dataclasses.replace(run, batch_size=plan.batch_size, cold=plan.settings.cold)
        return dataclasses.replace(results, run=run, rows=[dataclasses.replace(row, **changes)])

    def night(*more):
        return command("nightly", "--history", world.folder, "--suites", "image", *ONE_ROW, *more)

    monkeypatch.setattr(runner, "measure", measure)
    monkeypatch.setattr("augsuite.nightly.run_night._PAUSE_S", 0)
    world.night = night
    return world


def test_a_real_timing_has_its_yardsticks(real):
    assert set(real[1].rows[0].timing.yardsticks) == {"copy", "one thread", "all threads"}


def test_noise_is_no_regression_and_30_per_cent_is_until_accepted(nights):
    assert [nights.night().status for _ in range(20)] == [0] * 20
    nights.factor = 1.3
    first, second, accepted, after = nights.night(), nights.night(), nights.night("--accept"), nights.night()
    assert (first.status, second.status, accepted.status, after.status) == (1, 1, 0, 0)
    assert "REGRESSION: image brightness PLN1 U8 on host" in first.text
    assert "STILL SLOWER" in second.text
    assert "Nothing broke or slowed down." in after.text
    book = openpyxl.load_workbook(nights.folder / "nightly_summary.xlsx")
    assert book.sheetnames == ["Summary", "Image", "Row trend", "Row data", "Trends", "Trend data", "Nights", "Machine"]
    assert book["Trends"]._charts
    assert book["Nights"].max_row == 25


@pytest.mark.parametrize(
    ("slowdown", "spread", "finding"), [(1.8, 0.4, "suspect"), (1.8, 0.1, "regression"), (4, 0.4, "regression")]
)
def test_a_call_that_is_interrupted_in_every_measurement_needs_a_larger_loss(slowdown, spread, finding):
    def measured(times, spread):
        return [Measurement(ms, spread * ms, {"copy": ms}) for ms in times]

    past = findings.RowHistory(usual=measured([20, 25, 31] * 8, 0.2))
    judged = SimpleNamespace(measurements=measured([25 * slowdown] * 6, spread))
    judged.row = SimpleNamespace(is_bad=False, is_known_failure=False, status=Status.PASSED)
    findings.judge(judged, past)
    assert judged.finding == finding


def test_one_bad_measurement_is_measured_away(nights):
    nights.night()
    nights.factors, nights.timings = iter([2.0]), 0
    assert nights.night().status == 0
    assert nights.timings > 2


def test_to_lose_a_gain_is_a_regression(nights):
    nights.night(), nights.night()
    nights.factor = 0.6
    assert all("IMPROVEMENT" in nights.night().text for _ in range(2))
    nights.factor = 1.0
    assert "REGRESSION" in nights.night().text


@pytest.mark.parametrize("other", [["--machine", "another"], ["--batch_size", 2], ["--cold"]])
def test_other_setups_are_no_yardstick(nights, other):
    nights.night()
    nights.factor = 3
    done = nights.night(*other)
    assert done.status == 0
    assert "Too little history" in done.text


def test_a_failure_is_new_then_old_then_fixed_and_stays_text(nights):
    nights.night()
    nights.row = {"status": Status.FAILED, "reason": "=1+1 <b>\x1b"}
    assert "NEW FAILURE" in nights.night().text
    assert "=1+1 &lt;b&gt;\\x1b" in (nights.folder / "index.html").read_text()
    front = openpyxl.load_workbook(nights.folder / "nightly_summary.xlsx")["Summary"]
    assert front["A4"].value == "1 new failure (brightness)."
    assert [cell.data_type for row in front for cell in row if cell.value == "=1+1 <b>\\x1b"] == ["s"]
    again = nights.night()
    assert again.status == 1
    assert "STILL FAILING" in again.text
    nights.row = {}
    assert "FIXED" in nights.night().text


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:-40], "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace('"copy":', '"copy":-'), "no time or ratio"),
        (lambda text: text.replace('"format":1', '"format":2', 1), "needs a later release of augsuite"),
    ],
)
def test_a_damaged_night_is_named_and_passed_over(nights, command, spoil, cause):
    nights.night(), nights.night()
    path = History(nights.folder).paths()[0]
    path.write_text(damaged := spoil(path.read_text()))
    for done in (command("report", "--history", nights.folder), nights.night()):
        assert done.status == 0
        assert str(path) in done.text
        assert cause in done.text
    assert path.parent.name in (nights.folder / "index.html").read_text()
    assert path.read_text() == damaged


def test_a_run_waits_for_another_and_survives_its_kill(nights):
    holding = (
        "import datetime, pathlib, sys; from augsuite.nightly.history import History\n"
        "history = History(pathlib.Path(sys.argv[1]))\n"
        "with history.lock('run'), history.new_folder(datetime.datetime.now()): print(flush=True); input()"
    )
    done = []
    waiting = threading.Thread(target=lambda: done.append(nights.night()))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holding, nights.folder], **pipes) as other:
        other.stdout.readline()
        waiting.start()
        waiting.join(0.5)
        assert not nights.timings
        other.kill()
    waiting.join()
    assert done[0].status == 0
    assert "passed over" not in done[0].text
    assert len(History(nights.folder).paths()) == 1


def test_ctrl_c_keeps_what_was_finished(nights):
    def press():
        raise KeyboardInterrupt

    nights.factors = iter(press, None)
    assert nights.night().status == 130
    (night,) = History(nights.folder).nights()
    assert night.interrupted
    assert len(night.rows) == 1


def test_ctrl_c_between_measurements_keeps_the_night(nights, monkeypatch):
    def press(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("augsuite.nightly.findings.needs_repeat", press)
    assert nights.night().status == 130
    (night,) = History(nights.folder).nights()
    assert night.interrupted and len(night.rows) == 2


def test_the_page_says_that_a_night_could_not_start_until_one_has_run(nights):
    page = nights.folder / "index.html"
    nights.night()
    assert [nights.night("--input_path1", nights.folder / "absent").status for _ in range(2)] == [2, 2]
    assert page.read_text().count("The latest night has not finished") == 1
    assert nights.night().status == 0
    assert "has not finished" not in page.read_text()


@pytest.mark.parametrize("name", ["index.html", "nightly_summary.xlsx"])
def test_a_users_file_in_the_history_is_not_replaced(nights, command, name):
    nights.night()
    (mine := nights.folder / name).write_text("mine")
    for done in (nights.night(), command("report", "--history", nights.folder)):
        assert done.status == 2 and str(mine) in done.text and "--history" in done.text
    assert (mine.read_text(), len(History(nights.folder).paths())) == ("mine", 1)


def test_ctrl_c_in_a_repeat_keeps_the_first_measurement(nights):
    nights.ends = iter([None, (Status.SKIPPED, True)])
    assert nights.night().status == 130
    (night,) = History(nights.folder).nights()
    assert (night.rows[1].row.status, len(night.rows[1].measurements)) == (Status.PASSED, 1)


def test_a_row_that_is_wrong_when_measured_again_has_no_time(nights):
    nights.ends = iter([None, (Status.FAILED, False)])
    assert "when measured again" in nights.night().text
    (night,) = History(nights.folder).nights()
    judged = night.rows[1]
    assert (judged.row.status, judged.row.timing, judged.measurements) == (Status.FAILED, None, [])


def test_compare_heeds_parameters_and_ctrl_c(command, real, tmp_path):
    def compared(**changes):
        other = dataclasses.replace(real[1], run=dataclasses.replace(real[1].run, **changes))
        for name, results in (("a.json", real[1]), ("b.json", other)):
            (tmp_path / name).write_text(json.dumps(results_file.to_json(results)))
        return command("compare", tmp_path / "a.json", tmp_path / "b.json").text

    assert "the runs differ in parameters" in compared(parameters="alpha=2")
    assert "Interrupted" in compared(interrupted=True)


def test_the_page_leads_with_the_verdict_and_sorts_its_nights(nights, visit):
    nights.night(), nights.night()
    nights.factor = 2
    nights.night()
    page = visit(nights.folder / "index.html")
    assert page.locator(".banner.bad").inner_text() == "1 regression (brightness)."
    assert page.get_by_role("img", name="image brightness PLN1 U8 on host").locator("circle").count() == 3
    listed = page.locator("section", has=page.get_by_role("heading", name="Nights"))
    verdicts = listed.locator("tbody td:last-child")
    assert verdicts.first.inner_text() == "1 regression (brightness)."
    listed.locator("th", has_text="Regressions").click()
    assert verdicts.last.inner_text() == "1 regression (brightness)."
    assert (nights.folder / page.get_by_role("link", name="nightly_summary.xlsx").get_attribute("href")).is_file()
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_compare_takes_nights_and_single_runs(nights, command, real, tmp_path):
    nights.night()
    nights.factor = 1.5
    nights.night()
    slow, fast = (path.parent for path in History(nights.folder).paths())
    assert [command("compare", *pair).status for pair in ((fast, slow), (slow, fast), (slow, slow))] == [1, 0, 0]
    checked, timed = tmp_path / "checked.json", tmp_path / "timed.json"
    for path, results in zip((checked, timed), real, strict=True):
        path.write_text(json.dumps(results_file.to_json(results)))
    assert "Nothing broke or slowed down" in command("compare", timed, timed).text
    assert "no row in common" in command("compare", checked, timed).text


def test_each_suite_gets_its_part_of_the_selection():
    arguments = ["--history", "none", "--backend", "host", "--case_list", "hue", "spectrogram", "--decoder_type", "1"]
    _, plans = plan_night([*arguments, "--suites", "image", "audio", "misc"], "test")
    assert [(plan.settings.suite, plan.settings.rounds) for plan in plans] == [
        ("image", 1),
        ("audio", 1),
        ("image", 21),
        ("audio", 21),
    ]
    assert {variant.input_depth for variant in plans[2].variants} == {"U8"}


def test_flags_of_different_suites_may_have_the_same_value():
    arguments = "--history none --backend host --suites image misc --case_list flip log --decoder_type 1 --toggle 1"
    _, (image, misc, *_) = plan_night(arguments.split(), "test")
    assert image.options.decoder_type == misc.options.toggle == 1


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--case_list", "nope"], "no 'nope'"), (["--roi", "1"], "takes --roi"), (["--qa_mode", "1"], "does not take")],
)
def test_bad_flags_are_refused_before_anything_is_made(command, tmp_path, flags, words):
    done = command("nightly", "--history", tmp_path / "history", "--suites", "audio", "--backend", "host", *flags)
    assert done.status == 2
    assert words in done.text
    assert not (tmp_path / "history").exists()
