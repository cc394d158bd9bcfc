"""`augsuite rank`, the turns that its workers take, and the scripts that build on it."""

import dataclasses
import functools
import json
import platform
import resource
import runpy
import statistics
import subprocess
import sys
import threading
from xml.etree import ElementTree

import numpy as np
import pytest

import augprim
import augsuite
from augsuite import backends, results, results_file
from augsuite.engine.check import compare_values
from augsuite.engine.inputs import guarded_buffers
from augsuite.references import Answer, Ties
from augsuite.reports import rank
from augsuite.results import Baseline, Status
from augsuite.timing.gate import Verdict
from augsuite.timing.turns import Turns
from locations import ROOT

SMALL = ("--size", 24, 40, "--batch_size", 3, "--num_runs", 1, "--threads", 1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rank")
    arguments = ("--case_list", "brightness", "flip", "--layouts", "PKD3", "PLN1", "--baseline", "opencv", "--jobs", 2)
    assert augsuite.main(["rank", *map(str, (*SMALL, *arguments, "--output_path", folder))]) == 0
    return folder


@pytest.fixture
def row(saved):
    """A row with times of the test's choosing, beside a copy that takes 1 ms."""
    like = results_file.load(saved).rows[0]
    like.timing.new_shapes = None

    def make(name, ms, *peers_ms, moved=1000, **changes):
        peers = [Baseline(f"peer{n}", each, each / ms, Verdict.PASS, "", [each]) for n, each in enumerate(peers_ms)]
        timing = dataclasses.replace(
            like.timing, median_ms=ms, copy_ms=1, copy_share=1 / ms, baselines=peers, bytes_moved=moved
        )
        return dataclasses.replace(like, name=name, title=name, timing=timing, **changes)

    return make


def test_two_workers_time_both_depths_and_the_table_can_be_printed_again(saved, capfd):
    loaded = results_file.load(saved)
    assert json.loads(json.dumps(results_file.to_json(loaded))) == json.loads((saved / "results.json").read_text())
    assert {(row.depths, row.status) for row in loaded.rows} == {("U8", Status.PASSED), ("F32", Status.PASSED)}
    assert (saved / "report.html").exists()
    capfd.readouterr()
    assert augsuite.main(["rank", "--results", str(saved / "results.json")]) == 0
    lines = capfd.readouterr().out.splitlines()
    speedups = [float(line.split()[-2][:-1]) for line in lines if line.rstrip().endswith("%")]
    assert len(speedups) == len(loaded.rows) and speedups == sorted(speedups)
    assert any("opencv" in line and "(2 cases)" in line for line in lines)


def test_every_peer_takes_part_by_default(run):
    arguments = ("--case_list", "resize", "--variants", "nearest", "--layouts", "PKD3", "--bit_depths", "U8")
    (resize,) = run(*SMALL, *arguments, "--jobs", 0, suite="rank").rows
    assert {"opencv", "pillow"} <= {baseline["name"] for baseline in resize["baselines"]}


NEW = ("--case_list", 0, "--layouts", "PKD3", "--bit_depths", "U8", "--baseline", "opencv", "--jobs", 0)


def test_new_shapes_are_timed_stored_and_shown(saved, capfd):
    for row in results_file.load(saved).rows:
        new = row.timing.new_shapes
        assert (new is not None) == (row.layouts == "PKD3")
        assert new is None or (len(new.samples_ms), new.rival.name) == (7, "opencv")
    capfd.readouterr()
    augsuite.main(["rank", "--results", str(saved)])
    assert "over the fastest peer" in capfd.readouterr().out


@pytest.mark.parametrize("flags", [(), ("--no_new_shapes",)])
def test_each_such_call_is_a_users_on_another_shape_and_region(run, monkeypatch, flags):
    brightness, seen = augprim.image.brightness, []

    @functools.wraps(brightness)
    def noting(src, **keywords):
        if isinstance(src, np.ndarray):
            seen.append((src.shape, keywords["roi"], "out" in keywords))
        return brightness(src, **keywords)

    monkeypatch.setattr(augprim.image, "brightness", noting)
    assert run(*SMALL, *NEW, *flags, suite="rank").status == 0
    assert len(seen) == len({shape for shape, _, has_out in seen if not has_out}) == (0 if flags else 9)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is kept warm")
def test_those_calls_fault_no_pages_in_for_their_results(run, monkeypatch):
    brightness, faults = augprim.image.brightness, []

    @functools.wraps(brightness)
    def counting(src, **keywords):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        result = brightness(src, **keywords)
        if isinstance(src, np.ndarray):
            faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
        return result

    monkeypatch.setattr(augprim.image, "brightness", counting)
    flags = "--case_list", 0, "--layouts", "PKD3", "--bit_depths", "F32", "--baseline", "opencv", "--jobs", 0
    assert run(*flags, "--batch_size", 1, "--num_runs", 2, suite="rank").status == 0
    assert statistics.median(faults) < 50  # a result has over 150 pages


@pytest.mark.parametrize("case", ["crop_mirror_normalize", "resize_mirror_normalize"])
def test_an_op_that_gives_floats_is_told_the_rows_depth_on_new_shapes(run, case):
    (row,) = run(*SMALL, *NEW, "--case_list", case, suite="rank").rows
    assert row["status"] == "PASSED" and row["new_shapes"]


def test_a_kernel_that_is_wrong_on_new_shapes_alone_fails(run, tmp_path):
    (tmp_path / "lazy.py").write_text(
        "import augprim as ap\n"
        "def image_brightness(src, *, beta, roi=None, **rest):\n"
        "    return ap.image.brightness(src, beta=beta + 9 if roi else beta, roi=roi, **rest)\n"
    )
    done = run(*SMALL, *NEW, "--impl", tmp_path / "lazy.py", suite="rank")
    assert done.status == 1 and "on a new shape" in done.rows[0]["reason"] and "median_ms" not in done.rows[0]


def test_performance_qa_races_every_peer_and_reports_the_fastest(run):
    arguments = ("--case_list", "resize", "--variants", "nearest", "--layouts", "PKD3", "--bit_depths", "U8")
    (row,) = run(*SMALL, *arguments, "--test_type", 1, "--qa_mode", 1, "--quick", "--jobs", 0).rows
    assert {"opencv", "pillow"} <= {baseline["name"] for baseline in row["baselines"]}


def test_a_wrong_repeat_fails_and_gets_no_time(run, kernel):
    arguments = ("--case_list", 0, "--layouts", "PLN1", "--bit_depths", "U8", "--baseline", "opencv", "--jobs", 0)
    done = run(*SMALL, *arguments, "--impl", kernel(after="last[0, 5, 7] ^= 64"), suite="rank")
    assert done.status == 1 and "median_ms" not in done.rows[0]
    assert "2/3 outputs" in done.out and "sample 2 (24x40), row 5, column 7" in done.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--size", 0, 4), "--size needs a height and a width"),
        (("--size", 4, 4, "--input_path1", "."), "leave out --input_path1"),
        (("--results", __file__), "is damaged, or is no results.json"),
        (("--qa_mode", 1), "unrecognized arguments"),
    ],
)
def test_bad_usage(run, arguments, message):
    done = run(*arguments, suite="rank")
    assert done.status == 2 and message in done.err


def test_a_ragged_batch_takes_its_sizes_in_turn(make_plan):
    (batch,) = make_plan("--size", "ragged", "--batch_size", 40).batches()
    assert [item.number for item in batch] == [place % 16 for place in range(40)]
    assert len({item.path for item in batch}) == 16


def test_a_case_counts_once_and_against_its_faster_peer(row):
    rows = [row("a", 1, 2, 100), row("a", 1, 9, 8), row("b", 4, 2), row("c", 5), row("d", 2)]
    assert rank.speedups(rows) == pytest.approx({"a": 4, "b": 0.5})
    assert rank.speedups(rows, "peer1") == pytest.approx({"a": 800**0.5})
    assert [each.name for each in rank.worst_first(rows)] == ["b", "a", "a", "c", "d"]


@pytest.mark.parametrize(
    ("ours", "theirs", "behind"), [(1.05, 1, False), (1.2, 1, True), (3.1, 3, True), (3, 3, False)]
)
def test_only_a_peer_at_the_speed_of_the_copy_may_be_a_little_ahead(row, ours, theirs, behind):
    assert rank.is_behind(row("a", ours, theirs)) is behind


def test_layouts_are_compared_by_the_byte_and_within_a_depth(row):
    grey = row("a", 3, moved=1000, input_layout="PLN1", output_layout="PLN1")
    (found,) = rank.layouts_compared([row("a", 3, moved=3000), grey, row("a", 99, input_depth="F32")])
    assert (found.row, found.ratio) == (grey, pytest.approx(3))


def test_a_turn_waits_for_those_at_work_and_goes_before_those_who_come_later(tmp_path):
    order, blocked = [], threading.Semaphore(0)

    class Waiting:
        __enter__, __exit__ = lambda self: blocked.release(), lambda *_: None

    def enter(kind):
        with getattr(Turns(tmp_path, Waiting), kind)():
            order.append(kind)

    threads = [threading.Thread(target=enter, args=[kind]) for kind in ("alone", "shared")]
    with Turns(tmp_path).shared():
        enter("shared")
        for thread in threads:
            thread.start()
            assert blocked.acquire(timeout=30)
        assert order == ["shared"]
    for thread in threads:
        thread.join(30)
    assert order == ["shared", "alone", "shared"]


def test_a_worker_that_dies_in_its_turn_costs_one_row(run, kernel):
    dies = kernel(before="if calls == 3 and src.dtype == np.uint8: os.kill(os.getpid(), signal.SIGKILL)")
    arguments = ("--test_type", 1, "--num_runs", 1, "--case_list", 0, "--layouts", "PLN1", "--bit_depths", "U8", "F16")
    done = run(*arguments, "--roi", 0, 0, 9, 9, "--batch_size", 4, "--impl", dies, "--jobs", 2)
    assert {row["input_depth"]: row["status"] for row in done.rows if row["output_depth"] == row["input_depth"]} == {
        "U8": "CRASHED",
        "F16": "PASSED",
    }


def test_repeats_are_downloaded_once_unless_they_or_their_guards_differ():
    buffer = guarded_buffers.GuardedBuffer(
        backends.load("host", 1), [np.arange(5)] * 3, np.uint8, None, guarded_buffers.OUTPUT_GUARD
    )
    first, second, third = buffer.samples(buffer.download())
    assert first is second is third
    np.lib.stride_tricks.as_strided(buffer.batch.tensors[2], (6,))[5] = 0
    first, second, third = buffer.samples(buffer.download())
    assert first is second and third is not first
    assert buffer.stray_write() == (2, "from byte 1 after its end")


def test_a_survey_in_bands_finds_what_one_of_the_whole_does(monkeypatch):
    rng = np.random.default_rng(0)
    exact = rng.uniform(0, 200, (7, 11, 3))
    expected = np.rint(exact).astype(np.uint8)
    got = expected + rng.integers(0, 4, expected.shape, np.uint8)
    got[5, 9, 1] += 20
    at = rng.permutation(got.size)[:40]
    ties = Ties(at, got.ravel()[at][None] + (at % 2).astype(np.uint8) * 9)

    def look():
        return compare_values.compare(got, Answer(expected, ties), 1, 0.001, "yxc", 0.01), compare_values.roundings(
            got, Answer(exact, ties)
        )

    whole = look()
    assert whole[0].text.startswith("y 5, x 9, c 1:") and 0 < whole[0].wrong < got.size
    for values in (2, 8, 70):
        monkeypatch.setattr(compare_values, "BAND_VALUES", values)
        assert look() == whole


def test_the_page_gets_every_case_and_every_loss(saved, row, tmp_path):
    rows = [row("quick", 1, 8), row("slow", 4, 2), row("slow", 1, 18), row("lonely", 2)]
    (tmp_path / "run.json").write_text(
        json.dumps(results_file.to_json(dataclasses.replace(results_file.load(saved), rows=rows)))
    )
    script, page = runpy.run_path(str(ROOT / "docs" / "make_performance.py")), tmp_path / "page.md"
    page.write_text(f"before\n{script['START']}\nstale\n{script['END']}\nafter\n")
    script["main"]([f"<A|B>={tmp_path / 'run.json'}", "--page", str(page)])
    text = page.read_text()
    assert text.startswith("before\n") and text.endswith("after\n") and "stale" not in text
    for line in (
        "| quick | 8.0x, 100% |",
        "| slow | **3.0x**, 50% |",
        "| lonely | -, 50% |",
        "| 2 of 3 | 4.90x | 1 of 3 |",
    ):
        assert line in text
    assert r"| &lt;A\|B&gt; | slow | PKD3 U8 | peer0 | 4 | 2 | 0.50x |" in text
    assert len(ElementTree.parse(tmp_path / "page.svg").findall("{*}circle")) == 2


def test_the_page_shows_new_shapes_beside_repeated_ones(saved, row, tmp_path):
    quick, lost = row("quick", 1, 8), row("quick", 0.04, 0.02).timing
    quick.timing.new_shapes = results.NewShapes(lost.median_ms, lost.samples_ms, lost.baselines)
    script = runpy.run_path(str(ROOT / "docs" / "make_performance.py"))
    text = script["markdown"]({"A": [dataclasses.replace(results_file.load(saved), rows=[quick])]}, "chart.svg")
    assert "| quick | 8.0x, 100% | **0.50x** |" in text
    assert "| A, new shapes | quick | PKD3 U8 | peer0 | 0.04 | 0.02 | 0.50x |" in text


def test_the_scaling_benchmark_runs():
    command = [sys.executable, ROOT / "benchmarks" / "scaling.py", "layouts", "--case_list", "flip", "--jobs", "1"]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "of 1 meet it" in out and "PLN3>PKD3" in out
