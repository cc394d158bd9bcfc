"""Writes the command that finds the commit behind a finding. It is for the top folder of any clone."""

from __future__ import annotations

import math
import shlex

from augsuite import domains
from augsuite.nightly.history import JudgedRow
from augsuite.plan.jobs import SUITES, Mode
from augsuite.plan.options import by_flag
from augsuite.results import Row, Run
from augsuite.source import Source, is_hash, short

_BUILD = '--build "${BUILD:?set it to the command that builds the library}"'


def command(judged: JudgedRow, good: Source, bad: Source) -> str:
    """Return nothing unless two commits tell the good code from the bad."""
    row, run = judged.row, judged.suite_run.run
    if not (is_hash(good.commit) and is_hash(bad.commit)) or good.commit == bad.commit or good.dirty or bad.dirty:
        return ""
    if run.suite not in SUITES or not run.tested.repository:
        return ""
    try:
        flags = _flags(row, run)
    except ValueError:  # the stored ones are damaged
        return ""
    own = ["--row", row.qa_name]
    if not row.is_bad and judged.change is not None:  # half way, so that noise must be as large to mislead either way
        own += ["--good", short(good.commit), "--limit", f"{math.sqrt(1 + judged.change):.2f}"]
    test = ["augsuite bisect", _BUILD * bool(run.tested.sha256), shlex.join([*own, run.suite, *flags])]
    return f"git bisect start {short(bad.commit)} {short(good.commit)} && git bisect run {' '.join(filter(None, test))}"


def _flags(row: Row, run: Run) -> list[str]:
    """Narrow the run's flags to the row."""
    words = (word.removeprefix(f"{run.tested.repository}/") for word in shlex.split(run.flags))
    flags = {flag: values for flag, *values in by_flag(words)}
    flags.pop("--known_failures", None)  # no verdict here depends on it, and an older commit may lack the file
    if run.mode is Mode.PERFORMANCE:  # a night stores the flags of performance QA, but has no gate
        flags.pop("--qa_mode", None)
    if run.mode.timed:  # the default differs without that gate
        flags["--batch_size"] = [str(run.batch_size)]
    domain = domains.load(run.suite)
    own = {
        "--case_list": [row.name],
        "--variants": [row.variant] if row.variant else [],
        # The flags do not take a format that only results have, such as a sum's U64.
        "--layouts": [each for each in (row.input_layout, row.output_layout) if each and domain.has_layout(each)],
        "--bit_depths": [each for each in (row.input_depth, row.output_depth) if each in domain.depth_names],
    }
    flags |= {flag: list(dict.fromkeys(values)) for flag, values in own.items() if values}
    return [word for flag, values in flags.items() for word in (flag, *values)]
