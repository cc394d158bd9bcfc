"""`report.html`: the verdict, the failures with their pictures, every variant, and what each case did."""

from __future__ import annotations

import base64
import collections
import math
import statistics
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from augsuite.plan.jobs import Mode
from augsuite.reports import html_parts, sample_figures, wording
from augsuite.reports.columns import FRAMES, MEDIAN, SPEEDUP, Column, Number, Tone
from augsuite.reports.html_parts import Html, tag
from augsuite.results import FailingCall, KernelTimes, Results, Row, Status

_MOST_CARDS = 24
_LARGEST_PICTURE = 120_000  # bytes, so that all of them come to under 4 MB in base64
_LONGEST_SIDE = 1200
_LONGEST_TEXT = 600

_COLUMNS: Sequence[Column[Row]] = (
    Column("Case", lambda row: row.case, Number.WHOLE, minor=True),
    Column("Variant", lambda row: row.title, wraps=True),
    Column("Result", wording.result, tone=wording.tone, menu=True),
    SPEEDUP,
    Column("Layout", lambda row: row.layouts, menu=True),
    Column("Depth", lambda row: row.depths, menu=True),
    MEDIAN,
    FRAMES,
    Column("Baseline", lambda row: row.rival and Path(row.rival.name).name, minor=True),
    Column("Its ms", lambda row: row.rival and row.rival.median_ms, Number.MS, minor=True),
    Column("Of copy speed", lambda row: row.timing and row.timing.copy_share, Number.SHARE, bar="share", minor=True),
    Column("Oracle", lambda row: None if row.timing or row.status is Status.SKIPPED else row.oracle, minor=True),
    Column("Max error", lambda row: None if row.timing else row.max_error, Number.ERROR, minor=True),
    Column("Notes", lambda row: _clipped(wording.note(row)), prose=True),
)
_KERNEL_COLUMNS: Sequence[Column[tuple[Row, KernelTimes]]] = (
    Column("Variant", lambda each: f"{each[0].title} {each[0].form}"),
    Column("Kernel", lambda each: each[1].name),
    Column("Calls", lambda each: each[1].calls, Number.WHOLE),
    Column("Total ms", lambda each: each[1].total_ms, Number.MS),
    Column("Avg ms", lambda each: each[1].total_ms / each[1].calls, Number.MS),
    Column("Min ms", lambda each: each[1].min_ms, Number.MS),
    Column("Max ms", lambda each: each[1].max_ms, Number.MS),
)
_MACHINE_COLUMN: Column[Row] = Column("Machine", lambda row: row.machine, menu=True, minor=True)


def document(results: Results, folder: Path) -> str:
    """Render the page. `folder` is the run's, which has the pictures."""
    run, machine = results.run, results.machine
    rows = sorted(results.rows, key=lambda row: (not row.is_new_failure, not row.is_bad))
    failures = [row for row in rows if row.is_new_failure]
    kernels = [(row, kernel) for row in rows if row.timing for kernel in row.timing.kernels]
    elsewhere = any(row.machine not in ("", machine["hostname"]) for row in rows)
    columns = [*_COLUMNS, _MACHINE_COLUMN] if elsewhere else _COLUMNS
    inputs = f"{wording.counted(run.file_count, 'file')} in batches of {run.batch_size}"
    details = f"{run.suite} suite", inputs, machine.get("gpu") or machine["cpu"], run.started[:16].replace("T", " ")
    done = sample_figures.passed_samples(results)
    onwards = tag("p", tag("a", "See what each case did", href="#done"), ", below this table.", class_="note")
    return html_parts.document(
        wording.heading(run),
        " \N{MIDDLE DOT} ".join([*details, *([f"commit {run.tested.label}"] if run.tested.commit else [])]),
        _verdict(results, len(failures)),
        html_parts.banner(f"Passed over: {run.passed_over}", "unsure") if run.passed_over else None,
        html_parts.banner(f"Only what failed in {run.rerun_of} was run.", "unsure") if run.rerun_of else None,
        *(html_parts.banner(f"Warning: {line}.", "unsure") for line in run.rerun_doubts.splitlines()),
        html_parts.warnings(run.known_notes),
        html_parts.tiles(_figures(results)),
        _failures(failures, folder) if failures else None,
        sample_figures.failed_samples(results),
        html_parts.bad_files(results.bad_files),
        html_parts.section("All variants", onwards if done else None, html_parts.table(columns, rows)),
        done,
        html_parts.section("Kernels", html_parts.table(_KERNEL_COLUMNS, kernels)) if kernels else None,
        *(html_parts.section(name, html_parts.details(named)) for name, named in wording.run_details(results).items()),
    )


def _verdict(results: Results, failures: int) -> Html:
    total, passed = wording.counted(len(results.rows), "variant"), results.count(Status.PASSED)
    found = f"{failures} of {total} failed." if failures else f"{passed} of {total} passed."
    if known := len(results.known_failures):
        found += f" {known} more failed, as is known." if failures else f" {known} failed, as is known."
    undecided = sum(row.speed_verdict == "undecided" for row in results.rows)
    if undecided and results.run.mode is Mode.PERFORMANCE_QA:
        found += f" The speed of {undecided} is undecided."
    if results.bad_files:
        found += f" {wording.bad_file_count(results.bad_files)}."
    if not results.run.interrupted:
        found += "".join(f" {line}." for line in results.run.unchecked.splitlines())
    else:
        found = f"Interrupted. {found} Those that were not finished count as skipped."
    return html_parts.banner(found, "bad" if failures else "good" if results.exit_status == 0 else "unsure")


def _figures(results: Results) -> Iterator[tuple[str, str, Tone | None]]:
    for status in Status:
        rows = [row for row in results.rows if row.status is status and not row.is_known_failure]
        yield str(len(rows)), status.lower(), wording.tone(rows[0]) if rows else None
    if results.known_failures:
        yield str(len(results.known_failures)), "known failures", "unsure"
    if speedups := [row.rival.speedup for row in results.rows if row.rival]:
        yield Number.RATIO.format(statistics.geometric_mean(speedups)), "speed-up, geometric mean", None


def _failures(rows: Sequence[Row], folder: Path) -> Html:
    # One fault fails many variants of its case. Each case has its turn, so that it does not crowd out the others.
    seen: collections.Counter[int] = collections.Counter()

    def turn(row: Row) -> int:
        seen[row.case] += 1
        return seen[row.case]

    shown = sorted(rows, key=turn)[:_MOST_CARDS]
    rest = f"The table below has all {len(rows)}, and the folder FAILURES has their pictures and scripts."
    return html_parts.section(
        "Failures",
        tag("div", *(_card(row, folder) for row in shown), class_="cards"),
        tag("p", rest, class_="note") if len(rows) > len(shown) else None,
    )


def _card(row: Row, folder: Path) -> Html:
    title = tag("h3", tag("span", row.status, class_="mark bad"), f" {row.title} {row.form}")
    figure = None
    if row.picture and (address := _embedded(folder / row.picture)):
        link = tag("a", "full size", href=urllib.parse.quote(row.picture))
        caption = tag("figcaption", "Expected, got, and their difference \N{MIDDLE DOT} ", link)
        figure = tag("figure", tag("img", src=address, alt=f"The wrong output of {row.title}"), caption)
    call = _call(row.call) if row.call else None
    return tag("article", title, tag("p", _clipped(row.reason)), call, figure, class_="card")


def _call(call: FailingCall) -> Html:
    if not call.script:
        return tag("p", f"The failing call was {_clipped(call.note)}", class_="note")
    script, data = (
        tag("a", text, href=urllib.parse.quote(path)) for text, path in (("script", call.script), ("data", call.data))
    )
    return tag(
        "div",
        tag("p", tag("strong", "Failing call: "), _clipped(call.words)),
        tag("code", call.command),
        tag("p", script, " \N{MIDDLE DOT} ", data, f" \N{MIDDLE DOT} {_clipped(call.note)}", class_="note"),
        class_="call",
    )


def _embedded(path: Path) -> str | None:
    """Return the picture as a data address, unless it is gone or damaged."""
    try:
        picture = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except (OSError, cv2.error):
        return None
    if picture is None:
        return None
    step = math.ceil(max(picture.shape[:2]) / _LONGEST_SIDE)
    while True:
        # The brightest of each block, since a mean would lose a lone wrong pixel in the black of the difference.
        small = cv2.dilate(picture, np.ones((step, step), np.uint8), anchor=(0, 0))[::step, ::step]
        for kind in ("png", "jpeg"):
            if len(encoded := cv2.imencode(f".{kind}", small)[1]) <= _LARGEST_PICTURE:
                return f"data:image/{kind};base64,{base64.b64encode(encoded.tobytes()).decode()}"
        step += math.ceil(step / 2)


def _clipped(text: str) -> str:
    """Cut out the middle of a long text, because a reason ends with where to look."""
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]} \N{HORIZONTAL ELLIPSIS} {text[-half:]}"
