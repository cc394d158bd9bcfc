"""Write the files of a run."""

from __future__ import annotations

import json
from pathlib import Path

from augsuite import results_file
from augsuite.plan.jobs import Mode
from augsuite.reports import junit_xml, markdown, own_files, rpp_text, run_page, run_workbook
from augsuite.results import Results
from augsuite.results_file import FILE_NAME
from augsuite.saving import noting, save


def write_reports(results: Results, folder: Path, unsaved: list[str]) -> list[Path]:
    """Write the files of the run's mode, and return those to open first. Adds to `unsaved` why any could not be."""
    mode = results.run.mode
    # First, because all else can be made from it.
    with noting(unsaved):
        save(folder / FILE_NAME, json.dumps(results_file.to_json(results), indent=1, allow_nan=False) + "\n")
    texts = {"junit.xml": junit_xml.document(results), own_files.SUMMARY: markdown.of_run(results)}
    if mode.timed:
        texts |= rpp_text.performance_logs(results) | rpp_text.tables(results)
    if mode in (Mode.QA, Mode.PERFORMANCE_QA):
        texts["QA_results.txt"] = rpp_text.qa_results(results)
    for name, text in texts.items():
        with noting(unsaved):
            save(folder / name, text)
    reports = []
    with noting(unsaved):
        reports.append(save(folder / "report.html", run_page.document(results, folder)))
    if mode.timed:
        with noting(unsaved):
            reports.append(run_workbook.write(results, folder / f"{mode}_results.xlsx"))
    return reports
