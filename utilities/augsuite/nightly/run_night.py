"""Runs one night: measures each plan, measures the suspects again, judges the rows and stores them."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import hashlib
import itertools
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from augsuite import interrupts, runner, saving
from augsuite.engine.aggregate import list_unchecked
from augsuite.nightly import findings
from augsuite.nightly.findings import RowHistory
from augsuite.nightly.history import ACCEPTABLE, Finding, History, JudgedRow, Night, RowKey, measured, to_text
from augsuite.plan.planner import Plan
from augsuite.reports import terminal
from augsuite.results import Results, Row, Status
from augsuite.results_file import FILE_NAME

_PATIENCE_S = 150.0  # for a plan's suspects. It runs out only if there are very many, and the largest go first
_PAUSE_S = 5.0  # between looks at a likely regression, so that one busy spell does not spoil them all
_MOST_AT_ONCE = 40
_QUICK_S = 20.0  # a plan that takes no longer is repeated on its first night, so that its second can be judged


def run(
    history: History, plans: Sequence[Plan], machine: str, accept: bool, named_cases: Sequence[str], unsaved: list[str]
) -> tuple[Night, bool]:
    """Return the night, and whether it is in the history. After Ctrl-C it holds what was finished.

    Adds to `unsaved` why any file could not be written.
    """
    night = Night(datetime.datetime.now().astimezone(), machine)
    timed: list[tuple[Plan, list[JudgedRow], float]] = []
    with history.new_folder(night.started) as folder:
        with _until_interrupted(night):
            for plan in plans:
                print(f"{_name(plan)}: {len(plan.variants)} variants", flush=True)
                start = time.monotonic()
                if (found := _measure(plan, folder, night)) is None:
                    break
                unsaved.append(found.run.unsaved)
                if not plan.settings.mode.timed:  # the timed plan has the same
                    terminal.print_messages("warning", found.run.unused_functions)
                judged_rows = night.add(found, _inputs_hash(plan))
                if night.interrupted:
                    break
                if plan.settings.mode.timed:
                    timed.append((plan, judged_rows, time.monotonic() - start))

        with _until_interrupted(night), interrupts.deferred():
            pasts = findings.read_histories(night.rows, history.nights())
        with _until_interrupted(night):
            for plan, judged_rows, seconds in timed:
                _measure_again(plan, judged_rows, pasts, folder, night, is_quick=seconds < _QUICK_S)
        with _until_interrupted(night), interrupts.deferred():
            for judged in night.rows:
                findings.judge(judged, pasts[judged.key])
                if accept and judged.finding in ACCEPTABLE:
                    judged.finding = Finding.ACCEPTED
                findings.trace(judged, pasts[judged.key], night)
            night.merge_findings()
            night.known_notes = plans[0].known.notes(night.rows_with_runs)
            if not night.interrupted:
                rows = [judged.row for judged in night.rows]
                names = list({name: None for plan, _, _ in timed for name in plan.settings.baselines})
                night.unchecked = list_unchecked(named_cases, names, rows)
            if night.rows:
                with saving.noting(unsaved):
                    saving.save(folder / FILE_NAME, to_text(night))
    return night, (folder / FILE_NAME).exists()


@contextlib.contextmanager
def _until_interrupted(night: Night) -> Iterator[None]:
    """Ctrl-C ends the block, and the night goes on to store what it has."""
    try:
        yield
    except KeyboardInterrupt:
        night.interrupted = True


def _measure_again(
    plan: Plan,
    judged_rows: list[JudgedRow],
    pasts: Mapping[RowKey, RowHistory],
    folder: Path,
    night: Night,
    is_quick: bool,
) -> None:
    """Repeat rows in doubt. Each pass is a new process at a later time, and so shares no luck with the last."""
    rows = [(judged, variant, pasts[judged.key]) for judged, variant in zip(judged_rows, plan.variants, strict=True)]
    start, repeats = time.monotonic(), itertools.count(1)
    while not night.interrupted and (spent := time.monotonic() - start) < _PATIENCE_S:
        rows = [row for row in rows if row[0].row.status is Status.PASSED]
        for judged, _, past in rows:
            findings.judge(judged, past)
        suspects = [(judged, variant) for judged, variant, past in rows if findings.needs_repeat(judged, past)]
        suspects.sort(key=lambda suspect: -(suspect[0].change or 0))
        again = {variant: judged for judged, variant in suspects[:_MOST_AT_ONCE]}
        if is_quick and spent < 3 * _QUICK_S:
            again |= {variant: judged for judged, variant, past in rows if findings.needs_history(judged, past)}
        if not again:
            return
        print(f"{_name(plan)}: {len(again)} again, to tell change from noise (repeat {next(repeats)})", flush=True)
        if any(judged.finding in (Finding.SUSPECT, Finding.REGRESSION) for judged, _ in suspects):
            time.sleep(_PAUSE_S)
        variants = [variant for variant in plan.variants if variant in again]
        if found := _measure(dataclasses.replace(plan, variants=variants), folder, night):
            for variant, row in zip(variants, found.rows, strict=True):
                _add_repeat(again[variant], row, night.interrupted)


def _add_repeat(judged: JudgedRow, row: Row, interrupted: bool) -> None:
    if row.status is Status.PASSED:
        judged.measurements += measured(row)
    elif row.is_bad or not interrupted:  # Ctrl-C skips the repeat, and takes nothing from the first measurement
        judged.row = dataclasses.replace(row, reason=f"when measured again: {row.reason}")
        judged.measurements = []  # no time is reported for a wrong output


def _measure(plan: Plan, folder: Path, night: Night) -> Results | None:
    """Run the plan. Return None if Ctrl-C came before there was a row."""
    results = runner.measure(plan, folder)
    night.interrupted = results.run.interrupted
    night.note_bad_files(results.bad_files)  # one may have gone since the first measurement
    return results if results.rows else None


def _name(plan: Plan) -> str:
    settings = plan.settings
    return f"{'Timing' if settings.mode.timed else 'Checking'} {settings.suite} on {settings.backend}"


def _inputs_hash(plan: Plan) -> str:
    """Hash the files' names and sizes, but not their folder, which moves with the checkout. Histories store it."""
    files = [(path.name, path.stat().st_size if os.path.isfile(path) else 0) for path, _ in plan.files]
    return hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16]
