"""Writes the command that finds the commit behind a finding. It is for the top folder of any clone."""

from __future__ import annotations

import math
import shlex

from augsuite.nightly.history import JudgedRow
from augsuite.plan.jobs import DECODE, Mode
from augsuite.source import Source, is_hash, short

_BUILD = '--build "${BUILD:?set it to the command that builds the library}"'


def command(judged: JudgedRow, good: Source, bad: Source) -> str:
    """Return nothing unless two commits tell the good code from the bad."""
    row, run = judged.row, judged.suite_run.run
    if not (is_hash(good.commit) and is_hash(bad.commit)) or good.commit == bad.commit or good.dirty or bad.dirty:
        return ""
    if run.suite == DECODE or not run.tested.repository:
        return ""
    try:
        flags = [word.removeprefix(f"{run.tested.repository}/") for word in shlex.split(run.flags)]
    except ValueError:
        return ""
    if run.mode is Mode.PERFORMANCE:  # a night stores the flags of performance QA, but has no gate
        flags += ["--qa_mode", "0", "--batch_size", str(run.batch_size)]
    flags += ["--case_list", row.name, *(["--variants", row.variant] if row.variant else [])]
    formats = {"--layouts": (row.input_layout, row.output_layout), "--bit_depths": (row.input_depth, row.output_depth)}
    flags += [word for flag, pair in formats.items() if all(pair) for word in (flag, *dict.fromkeys(pair))]
    own = ["--row", row.qa_name]
    if not row.is_bad and judged.change is not None:  # half way, so that noise must be as large to mislead either way
        own += ["--good", short(good.commit), "--limit", f"{math.sqrt(1 + judged.change):.2f}"]
    test = ["augsuite bisect", _BUILD * bool(run.tested.sha256), shlex.join([*own, run.suite, *flags])]
    return f"git bisect start {short(bad.commit)} {short(good.commit)} && git bisect run {' '.join(filter(None, test))}"
