"""The `summary.md` of a night, or of a comparison."""

from __future__ import annotations

from augsuite.nightly import summary
from augsuite.nightly.history import FAILURES, REGRESSIONS, Finding, JudgedRow, Night, when
from augsuite.reports import markdown
from augsuite.reports.markdown import code
from augsuite.reports.wording import counted
from augsuite.results import Status
from augsuite.source import Source

_SECTIONS = {
    "Failures": FAILURES,
    "Slowdowns": REGRESSIONS,
    "Other findings": (Finding.NOW_SKIPPED, Finding.SUSPECT, Finding.IMPROVEMENT, Finding.FIXED, Finding.ACCEPTED),
}


def document(night: Night) -> str:
    found, counts = summary.notable_rows(night), night.count_findings()
    figures = {
        "failed": sum(counts[finding] for finding in FAILURES),
        "slower": sum(counts[finding] for finding in REGRESSIONS),
        "now skipped": counts[Finding.NOW_SKIPPED],
    }
    said = [f"{count} {what}" for what, count in figures.items() if count]
    said.append(f"{counted(night.count(Status.PASSED), 'row')} passed")
    said += [counted(counts[Finding.KNOWN_FAILURE], "known failure")] * bool(counts[Finding.KNOWN_FAILURE])
    facts = [
        code(summary.verdict(night)[0], 1000),
        markdown.source_line("Tested", night.tested if night.tested.name else Source(night.suite_runs[0].run.impl)),
        f"Started {when(night.started)} on {code(night.machine)}",
    ]
    sections = {title: [_item(each) for each in found if each.finding in own] for title, own in _SECTIONS.items()}
    sections["Warnings"] = markdown.warning_items(night.bad_files, night.unchecked, night.known_notes)
    sections["Known failures"] = markdown.known_items(
        judged.row for judged in found if judged.finding is Finding.KNOWN_FAILURE
    )
    return markdown.document(130 if night.interrupted else night.exit_status, ", ".join(said), facts, sections)


def _item(judged: JudgedRow) -> str:
    head = f"{code(summary.label(judged))}, {judged.finding}"
    if judged.change is not None:
        head += f": {judged.change:+.0%} in time (noise limit {judged.limit:.0%})"
    elif judged.row.reason:
        head += f": {code(judged.row.reason)}"
    if (since := judged.since) is None:
        return head
    commits = [f"{what} {code(source.words)}" for what, source in since.commits.items()]
    began = "; ".join([f"Since {when(since.night)}", *commits])
    return markdown.item(head, began, *markdown.command("Find the commit", since.bisect))
