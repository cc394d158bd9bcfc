"""From results to files and to the terminal. Reports read the results and nothing else."""

from __future__ import annotations

import json
from pathlib import Path

from augsuite.jobs import Mode
from augsuite.reports import junit, profiles, rpp_text, run_page, workbook
from augsuite.reports.saving import save
from augsuite.results import Results


def write_reports(results: Results, folder: Path) -> list[Path]:
    """Write the files of the run's mode, and return those to open first."""
    mode = results.run.mode
    # First, because all else can be made from it.
    save(folder / "results.json", json.dumps(results.to_json(), indent=1, allow_nan=False) + "\n")
    texts = {"junit.xml": junit.document(results)}
    if mode.timed:
        texts |= rpp_text.performance_logs(results) | profiles.tables(results)
    if mode in (Mode.QA, Mode.PERFORMANCE_QA):
        texts["QA_results.txt"] = rpp_text.qa_results(results)
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        save(folder / name, text)
    page = save(folder / "report.html", run_page.document(results, folder))
    return [page, workbook.write(results, folder / f"{mode}_results.xlsx")] if mode.timed else [page]
