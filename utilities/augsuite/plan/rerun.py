"""--rerun_failed: the flags that a run stores, and the plan that runs only its failures again."""

from __future__ import annotations

import dataclasses
import shlex
from collections.abc import Iterator
from pathlib import Path

from augsuite import implementations, results_file
from augsuite.errors import NothingSelected, UsageError
from augsuite.plan import planner
from augsuite.plan.jobs import Mode, Variant
from augsuite.plan.options import Options
from augsuite.plan.planner import Plan
from augsuite.reports import own_files
from augsuite.reports.wording import counted, some_of
from augsuite.results import Results, Row, Run

# No verdict depends on these. Every other option is stored, and so is one that is added later.
_NOT_STORED = {"suite", "case_list", "case_start", "case_end", "rerun_failed", "decode"}
_NOT_STORED |= {"jobs", "cluster", "output_path", "preserve_output", "profiling", "write_known_failures"}
_NOT_STORED |= {"commit", "baseline_commit"}
# Those that choose rows can still change the inputs, such as a default batch's size. The plans are compared for that.
_NOT_COMPARED = {"variants", "layouts", "bit_depths", "skip_bad_files", "skip_cases", "known_failures"}
_MORE_IS_NO_LESS = {"sweep", "exhaustive", "num_runs"}
_SWITCHES = ("single_image", "toggle")  # RPP spells these as 0 or 1
_MOST_NAMED = 3


def flags_of(options: Options) -> list[str]:
    """Write the options that a verdict depends on as a command line that holds in any folder."""
    return [word for words in _flags_by_option(options).values() for word in words]


def _flags_by_option(options: Options) -> dict[str, list[str]]:
    fields = (field for field in dataclasses.fields(options) if field.name not in _NOT_STORED)
    return {
        field.name: _words(options, field.name) if getattr(options, field.name) != field.default else []
        for field in fields
    }


def _words(options: Options, name: str) -> list[str]:
    value, flag = getattr(options, name), f"--{name}"
    if name == "mode":
        return ["--test_type", "1"] * value.timed + ["--qa_mode", "1"] * (value in (Mode.QA, Mode.PERFORMANCE_QA))
    if name == "convention":
        return dataclasses.replace(options.mark, within=None).flags
    if name == "param":
        return [flag, *(f"{key}={each!r}" for key, each in value)]
    if isinstance(value, bool):
        return [flag, "1"] if name in _SWITCHES else [flag]
    if isinstance(value, Path):
        return [flag, str(value.absolute())]
    spelt = implementations.absolute if name in ("impl", "baseline", "cases") else str
    return [flag, *map(spelt, value if isinstance(value, tuple) else [value])]


def load(path: Path, suite: str, output: Path | None) -> Results:
    """Read the run. Raises UsageError if it is another suite's, or has no failure."""
    file = path / results_file.FILE_NAME if path.is_dir() else path
    if output and not file.exists() and file.resolve().parent == output.resolve():  # this command has set it aside
        file = file.with_name(file.name + own_files.PREVIOUS)
    earlier = results_file.load(file)
    if earlier.run.suite != suite:
        raise UsageError(f"--rerun_failed {path} is a run of the {earlier.run.suite} suite, not of the {suite} suite")
    if not any(row.is_bad for row in earlier.rows):
        unfinished = ", but it was interrupted" if earlier.run.interrupted else ""
        raise NothingSelected(f"nothing to run again: no row failed or crashed in {path}{unfinished}")
    return earlier


def stored_flags(run: Run) -> list[str]:
    """Return a run's flags. Of an earlier release's, only some can be told from its header."""
    if not run.flags:
        told = Options(
            suite=run.suite,
            mode=run.mode,
            sweep=run.sweep,
            backend=run.backend,
            impl=run.impl,
            batch_size=run.batch_size,
            seed=run.seed,
            cold=run.cold,
        )
        return [*flags_of(told), *run.checked_by.split()]
    try:
        return shlex.split(run.flags)
    except ValueError as error:
        raise UsageError(f"the flags that the run has stored are damaged: {error}") from None


def make_plan(earlier: Results, theirs: Options, options: Options) -> Plan:
    """Plan the rows that failed in a run that had the options `theirs`, as far as `options` select them."""
    failed = {row.qa_name: row for row in earlier.rows if row.is_bad}  # by name, as a user's case may change its number
    if not options.case_list and options.case_start is None and options.case_end is None:
        options = dataclasses.replace(options, case_list=tuple({row.name: None for row in failed.values()}))
    plan = planner.make_plan(options, whole_selection=False)
    if not (failed := {name: row for name, row in failed.items() if not plan.known.line_of(row, earlier.run.mode)}):
        raise NothingSelected(f"nothing to run again: every failure of that run is listed in {plan.known.path}")
    if not (variants := [variant for variant in plan.variants if _name(plan, variant) in failed]):
        raise NothingSelected(f"these flags select none of the {counted(len(failed), 'row')} that failed in that run")
    plan = dataclasses.replace(plan, variants=variants)
    return dataclasses.replace(plan, rerun_doubts=list(_doubts(earlier, theirs, plan, failed)))


def _doubts(earlier: Results, theirs: Options, plan: Plan, failed: dict[str, Row]) -> Iterator[str]:
    run, unseen = earlier.run, "so a failure may pass unseen"
    before, now = _flags_by_option(theirs), _flags_by_option(plan.options)
    changed = [name for name in now if now[name] != before[name] and name not in _NOT_COMPARED]
    for name in changed:
        if not (name in _MORE_IS_NO_LESS and getattr(plan.options, name) > getattr(theirs, name)):
            had, has = (shlex.join(each[name]) or f"no --{name.replace('mode', 'qa_mode')}" for each in (before, now))
            yield f"that run had {had} and this one has {has}, {unseen}"
    inputs = [(run.file_count, run.batch_size, run.inputs), (len(plan.files), plan.batch_size, str(plan.folder))]
    # Its flags say where its files were, and do so in any folder.
    if inputs[0][:2] != inputs[1][:2] or (not run.flags and inputs[0] != inputs[1]):
        had, has = (f"{counted(count, 'file')} of {folder} in batches of {size}" for count, size, folder in inputs)
        yield f"that run had {had} and this one has {has}, {unseen}"
    if not run.flags and run.parameters and not plan.settings.overrides:
        yield f"that run had the parameters {run.parameters} and this one has none, {unseen}"
    planned = dict.fromkeys(_name(plan, variant) for variant in plan.variants)
    if left_out := [row for name, row in failed.items() if name not in planned]:
        yield f"these flags leave out {_named(left_out)}, which failed too"
    if late := [row for name in planned if (row := failed[name]).call and row.call.after_other_rows]:
        yield f"{_named(late)} failed only after a call of another row, {unseen}: run its script in FAILURES"
    if unfinished := sum(row.is_unfinished for row in earlier.rows):
        yield f"that run was interrupted, and the {counted(unfinished, 'row')} that it did not finish are not run here"


def _named(rows: list[Row]) -> str:
    return some_of([row.qa_name for row in rows[:_MOST_NAMED]], len(rows))


def _name(plan: Plan, variant: Variant) -> str:
    return str(plan.row_names(variant)["qa_name"])
