"""`summary.md`: a verdict for a pull request's comment or a job's summary.

Whatever a user may have written goes through `code`. In a code span, GitHub makes no markup, link or mention.
"""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterable, Mapping, Sequence

from augsuite.plan.jobs import Mode
from augsuite.reports import own_files, wording
from augsuite.reports.wording import counted
from augsuite.results import BadFile, Results, Row, Status, grouped
from augsuite.source import Source
from augsuite.text import file_name

_MOST_BYTES = 60_000  # a comment may have 65,536 characters, and a workflow may add some
_MOST_LISTED = 50  # in a section
_LONGEST_TEXT, _LONGEST_COMMAND = 500, 2000
_BACKTICKS = "```"  # GitHub does not match a very long run of them, so none is longer than this in a span


def code(text: str, longest: int = _LONGEST_TEXT) -> str:
    text = re.sub(r"`{4,}", f"{_BACKTICKS}...", file_name(text).strip())
    text = text if len(text) <= longest else f"{text[:longest]}..."
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text or ' '}`"


def command(purpose: str, text: str) -> list[str]:
    """A command is given whole or not at all."""
    return [f"{purpose}: {code(text, _LONGEST_COMMAND)}"] if 0 < len(file_name(text)) <= _LONGEST_COMMAND else []


def item(head: str, *details: str) -> str:
    return "\n  - ".join([head, *filter(None, details)])


def source_line(role: str, source: Source) -> str:
    return f"{role}: {code(source.name)}" + (f", {code(source.words)}" if source.words else "")


def known_items(rows: Iterable[Row]) -> list[str]:
    return [f"{counted(len(own), 'variant')}: {code(why)}" for why, own in grouped(rows, lambda row: row.known).items()]


def warning_items(bad_files: Sequence[BadFile], *texts: str) -> list[str]:
    lines = [line for text in texts for line in text.splitlines()]
    return [code(line) for line in (*lines, *map(wording.bad_file_line, bad_files))]


def document(status: int, verdict: str, facts: Sequence[str], sections: Mapping[str, Sequence[str]]) -> str:
    """Lay out text that is safe already. The earlier sections have the room first, and each says what it left out."""
    word = {0: "Passed", 1: "Failed", 130: "Interrupted"}.get(status, "Incomplete")
    lines = [own_files.SUMMARY_MARK, f"### {word}: {verdict}", "", *(f"- {fact}" for fact in facts[:6])]
    room = _MOST_BYTES - sum(len(line.encode()) + 1 for line in lines)
    filled = {title: items for title, items in sections.items() if items}
    for later, (title, items) in zip(reversed(range(len(filled))), filled.items(), strict=True):
        lines += ["", f"#### {title}", ""]
        shown, share = 0, room * 2 // 3 if later else room
        for each in items[:_MOST_LISTED]:
            if (size := len(each.encode()) + 3) > share:
                break
            lines.append(f"- {each}")
            shown, share, room = shown + 1, share - size, room - size
        if shown < len(items):
            lines.append(f"- {len(items) - shown} more, in the full report")
    return "\n".join(lines) + "\n"


def of_run(results: Results) -> str:
    run, rows = results.run, results.rows
    slower = [row for row in rows if row.speed_verdict == "slower" and not row.is_known_failure]
    slower.sort(key=lambda row: row.rival.speedup if row.rival else 1)
    failures = [row for row in rows if row.is_new_failure and row.speed_verdict != "slower"]
    counts = {
        "failed": len(failures),
        "slower": len(slower),
        "passed": sum(row.status is Status.PASSED and row.speed_verdict != "slower" for row in rows),
        "skipped": results.count(Status.SKIPPED),
    }
    said = [f"{count} {what}" for what, count in counts.items() if count]
    said += [counted(len(results.known_failures), "known failure")] * bool(results.known_failures)
    facts = [f"Run: {code(f'{wording.heading(run)}, {run.suite} suite')}"]
    facts.append(source_line("Tested", run.tested if run.tested.name else Source(run.impl)))
    if speedups := [row.rival.speedup for row in rows if row.rival]:
        facts.append(f"Geometric mean speed-up: {statistics.geometric_mean(speedups):.2f}x")
    facts += [source_line("Baseline", base) for base in run.bases]
    undecided = [row for row in rows if row.speed_verdict == "undecided" and run.mode is Mode.PERFORMANCE_QA]
    only = run.rerun_of and f"only what failed in {run.rerun_of} was run"
    notes = run.unchecked, only, run.rerun_doubts, run.known_notes, run.unused_functions, run.passed_over
    sections = {
        "Failures": list(map(_failure, failures)),
        "Slowdowns": list(map(_slowdown, slower)),
        "Warnings": warning_items(results.bad_files, *notes),
        "Speed undecided": list(map(_slowdown, undecided)),
        "Known failures": known_items(results.known_failures),
    }
    return document(results.exit_status, ", ".join(said) or "nothing ran", facts, sections)


def _failure(row: Row) -> str:
    repeat = command("Repeat it", row.call.command if row.call else "")
    return item(f"{code(row.qa_name)} {row.status.lower()}: {code(row.reason)}", *repeat)


def _slowdown(row: Row) -> str:
    assert row.timing and row.rival  # as it has a verdict
    times = f"{row.timing.median_ms:.3g} ms against {row.rival.median_ms:.3g} ms"
    return f"{code(row.qa_name)}: {1 / row.rival.speedup - 1:+.0%} in time, {times} of {code(row.rival.name)}"
