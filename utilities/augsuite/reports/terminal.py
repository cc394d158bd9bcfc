"""Prints a run: progress, then a short table. A pipe gets RPP's lines in place of the progress bar."""

from __future__ import annotations

import collections
import itertools
import statistics
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from augsuite import saving
from augsuite.plan.jobs import Mode
from augsuite.reports import rpp_text, wording
from augsuite.reports.wording import counted
from augsuite.results import BadFile, Progress, Results, Row, Run, Status, grouped
from augsuite.text import file_name, legible

_COLOURS = {Status.PASSED: "green", Status.FAILED: "bold red", Status.CRASHED: "bold red", Status.SKIPPED: "yellow"}
_WORST_LAST = Status.SKIPPED, Status.PASSED, Status.FAILED, Status.CRASHED
_MOST_LISTED = 12
_MOST_MISSING_NAMED = 4
_REDRAW_S = 0.2
_SILENCE_S = 10.0  # after which a pipe's reader is told how far the run is


def follow(start: Results, steps: Iterable[Progress], total: int, logs: bool = True) -> None:
    """Show progress until `steps` runs out. Without `logs`, a pipe gets no line for each row."""
    console, run = new_console(), start.run
    details = f"{counted(total, 'variant')}, {counted(run.file_count, 'file')} in batches of {run.batch_size}"
    if run.rerun_of:
        details = f"what failed in {file_name(run.rerun_of)}, {details}"
    if run.edge_inputs:
        details += ", edge inputs"
    if run.sweep:
        details += f", {counted(run.sweep, 'trial')} with seed {run.seed}"
    if run.mode.timed:
        details += f", {counted(run.num_runs, 'cold round' if run.cold else 'hot round')}"
        details += f", {counted(run.threads, 'thread')}" if run.backend == "host" else ""
    with saving.writing(saving.OUTPUT):
        console.print(
            Text.assemble((legible(wording.heading(run)), "bold"), f": {details}", *_sources(run)), soft_wrap=True
        )
    if console.is_terminal:
        _draw(console, run, steps, total)
    else:
        _log(run, steps, logs)


def _sources(run: Run) -> Iterator[str]:
    for role, source in [("Tested", run.tested), *(("Baseline", base) for base in run.bases)]:
        if source.words:
            yield "\n" + file_name(f"{role}: {source.name}, {source.words}")


def _log(run: Run, steps: Iterable[Progress], logs: bool) -> None:
    """Print each row. On a large folder all rows end late, so up to one line of progress a per cent comes between."""
    spoken, told = time.monotonic(), -1
    for step in steps:
        if step.row:
            spoken = time.monotonic()
            if logs and not step.row.missing:  # the summary has one line for all of those
                _say(rpp_text.log_entry(run, step.row), sys.stdout)
        elif time.monotonic() - spoken >= _SILENCE_S and step.saving:
            spoken = time.monotonic()
            _say(f"saving the failing calls: {step.saving}", sys.stderr)
        elif time.monotonic() - spoken >= _SILENCE_S and (percent := int(100 * step.share)) > told:
            spoken, told = time.monotonic(), percent
            _say(f"progress: {percent}%{_failing(step)}", sys.stderr)


def _say(line: str, stream: TextIO) -> None:
    """A log whose disk fills must not end the run: the reports may lie on another. A reader that has gone does."""
    try:
        print(line, file=stream, flush=True)
    except BrokenPipeError:
        raise
    except OSError:
        pass


def _draw(console: Console, run: Run, steps: Iterable[Progress], total: int) -> None:
    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}"),
    )
    finished, latest, drawn = 0, "", 0.0
    # A drawing thread would take time from the code being timed, so the bar then moves only between batches.
    with progress.Progress(*columns, console=console, transient=True, auto_refresh=not run.mode.timed) as bar:
        task = bar.add_task("", total=1)
        for step in steps:
            if row := step.row:
                finished, latest = finished + 1, f" {row.title} {row.layouts}"
                for line in rpp_text.value_lines(row):
                    console.print(line, soft_wrap=True)
            if row or time.monotonic() - drawn >= _REDRAW_S:
                drawn, text = time.monotonic(), f"{finished}/{total}{latest}{_failing(step)}"
                text = f"saving the failing calls: {step.saving}" if step.saving else text
                bar.update(task, completed=step.share, description=text, refresh=run.mode.timed)


def _failing(step: Progress) -> str:
    return f", {counted(step.failing, 'variant')} failing" if step.failing else ""


def summarize(results: Results, reports: Sequence[Path]) -> None:
    console, mode = new_console(), results.run.mode
    if mode is Mode.PERFORMANCE and not console.is_terminal:
        print(rpp_text.performance_summary(results))
    if any(row.timing and row.timing.kernels for row in results.rows):
        print(f"\n{rpp_text.summary(results)}")
    console.print(_speed_table(results) if mode.timed else _case_table(results))
    list_problems(console, results.rows)
    if mode in (Mode.QA, Mode.PERFORMANCE_QA):
        print(rpp_text.totals(results), end="\n\n")
    conclude(console, results, _verdict(results), reports)


def conclude(console: Console, results: Results, verdict: Text, reports: Sequence[Path]) -> None:
    closing = Text("\n").join([verdict, *(Text(legible(f"Report: {report}")) for report in reports)])
    console.print(closing, soft_wrap=True)
    name_bad_files(results.bad_files, results.run.skip_bad_files)
    if len(results.bad_files) > _MOST_LISTED:  # they have pushed it off the screen
        console.print(closing, soft_wrap=True)
    print_messages("warning", results.run.unused_functions)
    print_messages("warning", results.run.rerun_doubts)
    print_messages("warning", results.run.known_notes)
    if results.exit_status == 2 and results.nothing_ran:
        print_messages("error", "nothing ran: every variant was skipped")
    if not results.run.interrupted:
        print_messages("error", results.run.unchecked)


def print_messages(level: str, lines: str) -> None:
    for line in lines.splitlines():
        print(f"{level}: {legible(line)}", file=sys.stderr)


def name_bad_files(files: Sequence[BadFile], skipped: bool) -> None:
    sys.stdout.flush()  # so that they come last where both streams go to one log
    for file in files:
        print(wording.bad_file_line(file), file=sys.stderr)
    if files:
        advice = "" if skipped else "; --skip_bad_files lets a run pass without them"
        print(f"{'warning' if skipped else 'error'}: {wording.bad_file_count(files)}{advice}", file=sys.stderr)


def ms(value: float) -> str:
    """Format a time in five characters, so that the table fits 80 columns."""
    return f"{value:.{3 if value < 10 else 2 if value < 100 else 1}f}"


def new_console() -> Console:
    # File names and messages are the user's text, not markup. A pipe has no width to wrap at.
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160)


def new_table(*headings: str, numbers: Sequence[str]) -> Table:
    columns = (Column(heading, justify="right" if heading in numbers else "left") for heading in headings)
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def _case_table(results: Results) -> Table:
    headings = ("Passed", "Skipped", "Failed")
    table = new_table("Case", "Name", *headings, "Oracle", "Result", numbers=("Case", *headings))
    for (case, name), group in itertools.groupby(results.rows, lambda row: (row.case, row.name)):
        rows = list(group)
        if rows[0].missing:
            continue
        counts = collections.Counter(row.status for row in rows)
        worst = max(rows, key=lambda row: (row.is_new_failure, _WORST_LAST.index(row.status)))
        numbers = counts[Status.PASSED], counts[Status.SKIPPED], counts[Status.FAILED] + counts[Status.CRASHED]
        oracles = ", ".join(sorted({row.oracle for row in rows if row.status is not Status.SKIPPED}))
        table.add_row(str(case), name, *(str(n or "") for n in numbers), oracles, _result(worst))
    return table


def _result(row: Row) -> Text:
    return Text(wording.result(row), "yellow" if row.is_known_failure else _COLOURS[row.status])


def _speed_table(results: Results) -> Table:
    rows = [row for row in results.rows if row.status is not Status.SKIPPED]
    compared = results.run.mode is Mode.PERFORMANCE_QA or any(row.rival for row in rows)
    middle = ("Baseline", "its ms", "Speed-up") if compared else ("min", "max")
    numbers = ("ms", "its ms", "Speed-up", "min", "max", "Of copy")
    table = new_table("Case", "Format", "ms", *middle, "Of copy", "Result", numbers=numbers)
    for row in rows:
        timing, rival = row.timing, row.rival
        cells: list[str | Text] = [""] * (len(middle) + 2)
        if timing:
            between: list[str | Text] = [ms(timing.min_ms), ms(timing.max_ms)]
            if rival:
                speedup = Text(f"{rival.speedup:.2f}x", "bold" if rival.speedup >= 1 else "red")
                between = [legible(Path(rival.name).name), ms(rival.median_ms), speedup]
            elif compared:
                between = [Text("none", "dim"), "", ""]
            cells = [ms(timing.median_ms), *between, f"{timing.copy_share:.0%}"]
        result = _result(row)
        if row.speed_verdict == "undecided":
            result.append("?", "yellow")
        table.add_row(row.title, row.form, *cells, result)
    return table


def list_problems(console: Console, rows: Sequence[Row]) -> None:
    lines = [
        Text.assemble(
            (f"{row.status}! ", _COLOURS[row.status]),
            legible(f"{row.qa_name}: {row.reason}"),
            *(f"\n    {file_name(line)}" for line in wording.call_lines(row)),
        )
        for row in rows
        if row.is_new_failure
    ]
    known = [
        Text.assemble(("known: ", "yellow"), legible(f"{_some_names(own)} {status}: {reason}"))
        for (status, reason), own in grouped(
            (r for r in rows if r.is_known_failure), lambda r: (r.status, r.known)
        ).items()
    ]
    skips = collections.Counter(legible(row.reason) for row in rows if row.status is Status.SKIPPED and not row.missing)
    if missing := [row for row in rows if row.missing]:
        skips = collections.Counter({legible(_missing_line(missing)): len(missing)}) + skips
    skipped = [Text.assemble((f"{count} skipped: ", "yellow"), reason) for reason, count in skips.items()]
    # A pass against one of RPP's goldens has a reason only where that golden is known to be wrong.
    excused = (row for row in rows if row.status is Status.PASSED and row.oracle == "rpp" and row.reason)
    notes = [Text.assemble(("note: ", "yellow"), legible(f"{row.qa_name}: {row.reason}")) for row in excused]
    partial = {row.name: row.reason for row in rows if row.status is Status.PASSED and (row.left_out or row.declined)}
    notes += [Text.assemble(("note: ", "yellow"), legible(f"{name}: {reason}")) for name, reason in partial.items()]
    for listed in (known, lines, skipped, notes):
        for line in listed[:_MOST_LISTED]:
            console.print(line, soft_wrap=True)
        if len(listed) > _MOST_LISTED:
            console.print(f"... and {len(listed) - _MOST_LISTED} more, in results.json")
        if listed:
            console.print()


def _some_names(rows: Sequence[Row]) -> str:
    return wording.some_of([rows[0].qa_name], len(rows))


def _missing_line(rows: Sequence[Row]) -> str:
    ops = list(dict.fromkeys(f"{row.suite}_{row.name}" for row in rows))
    return f"{rows[0].impl} has no {wording.some_of(ops[:_MOST_MISSING_NAMED], len(ops))}"


def status_counts(results: Results) -> Text:
    counts = collections.Counter(row.status for row in results.rows if not row.is_known_failure)
    parts = [Text(f"{counts[status]} {status.lower()}", _COLOURS[status]) for status in Status if counts[status]]
    if known := results.known_failures:
        parts.append(Text(counted(len(known), "known failure"), "yellow"))
    return Text(", ").join(parts)


def _verdict(results: Results) -> Text:
    text = status_counts(results)
    if results.run.mode is Mode.PERFORMANCE_QA:
        verdicts = collections.Counter(row.speed_verdict for row in results.rows)
        open_ = {"undecided (?)": verdicts["undecided"], "with no baseline": verdicts["no baseline"]}
        if any(open_.values()):
            text.append("; " + ", ".join(f"{count} {what}" for what, count in open_.items() if count))
    if speedups := [row.rival.speedup for row in results.rows if row.rival]:
        text.append(f". Geometric mean speed-up: {statistics.geometric_mean(speedups):.2f}x")
    return text
