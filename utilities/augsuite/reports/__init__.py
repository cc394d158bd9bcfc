"""From results to files and to the terminal. Reports read the results and nothing else."""

from __future__ import annotations

import json
from pathlib import Path

from augsuite.jobs import Mode
from augsuite.reports import rpp_text, workbook
from augsuite.results import Results


def write_reports(results: Results, folder: Path, profiling: bool) -> Path:
    """Write the files of the run's mode, and return the one to open first."""
    mode = results.run.mode
    # First, because all else can be made from it.
    (folder / "results.json").write_text(json.dumps(results.to_json(), indent=1, allow_nan=False) + "\n")
    texts = rpp_text.performance_logs(results) if mode.timed else {}
    if mode.timed and profiling:
        texts |= rpp_text.profiler_tables(results)
    if mode in (Mode.QA, Mode.PERFORMANCE_QA):
        texts["QA_results.txt"] = rpp_text.qa_results(results)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", errors="backslashreplace")
    if mode is Mode.PERFORMANCE_QA:
        workbook.write(results, path := folder / "performance_qa_results.xlsx")
        return path
    return folder / "QA_results.txt" if mode is Mode.QA else folder
