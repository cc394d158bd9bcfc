"""`QA_results.txt`, the performance logs and the other lines that people's scripts parse, in RPP's wording."""

from __future__ import annotations

from augsuite.plan.jobs import Mode
from augsuite.reports import wording
from augsuite.results import Results, Row, Run, Status, grouped
from augsuite.text import one_line


def qa_line(row: Row) -> str:
    if row.status is Status.SKIPPED:
        return f"{row.qa_name}: SKIPPED ({one_line(row.reason)})"
    return f"{row.qa_name}: {'FAILED' if row.is_bad else 'PASSED'}"  # RPP's readers know no word for a crash


def totals(results: Results) -> str:
    return (
        "Final Results of Tests:\n"
        f"    - Total test cases including all subvariants REQUESTED = {len(results.rows)}\n"
        f"    - Total test cases including all subvariants PASSED = {results.count(Status.PASSED)}"
    )


def qa_results(results: Results) -> str:
    run = results.run
    if run.mode is Mode.PERFORMANCE_QA:
        return totals(results) + _bad_files(results)
    return (
        "".join(f"{qa_line(row)}\n" for row in results.rows) + f"\n\n{totals(results)}\n\n"
        f"General information on Tensor {run.suite} test suite availability:\n"
        f"    - Total augmentations supported in Tensor test suite = {run.case_count}\n"
        f"    - Total augmentations with golden output QA test support = {run.case_count - run.random_case_count}\n"
        "    - Total augmentations without golden output QA test support (due to randomization involved) = "
        f"{run.random_case_count}{_bad_files(results)}"
    )


def _bad_files(results: Results) -> str:
    """List the bad files. This comes last in a file, where it moves none of RPP's lines."""
    lines = "".join(f"    - {wording.bad_file_line(file)}\n" for file in results.bad_files)
    passed_over = results.run.passed_over and f"\n\nPassed over: {results.run.passed_over}\n"
    return (lines and f"\n\n{wording.BAD_FILES}:\n{lines}") + passed_over


def log_entry(run: Run, row: Row) -> str:
    """Return what RPP prints while it runs a variant, in the run's mode."""
    if timing := row.timing:
        return (
            f"Running {row.run_name} {run.num_runs} times (each time with a batch size of {run.batch_size} {run.noun})"
            " and computing mean statistics...\n"
            f"max,min,avg wall times in ms/batch = {timing.max_ms:.6f},{timing.min_ms:.6f},{timing.avg_ms:.6f}"
        )
    if run.mode is Mode.QA:
        return qa_line(row)
    if row.status is not Status.PASSED:
        return f"{row.run_name}: {row.status} ({one_line(row.reason)})"
    wall = f"Backend Wall Time: {row.first_call_ms:.6f} ms/batch"
    host_times = f"CPU Backend Clock Time: {row.first_call_cpu_ms:.6f} ms/batch\nCPU {wall}"
    times = f"GPU {wall}" if run.backend == "gpu" else host_times
    return "\n".join([f"Running {row.run_name}...", times, *value_lines(row)])


def value_lines(row: Row) -> list[str]:
    """List a reduction's results."""

    def written(value: float) -> str:
        return str(value) if isinstance(value, int) else f"{value:.7g}"

    return [f"{row.run_name} {one_line(stem)}: {' '.join(map(written, values))}" for stem, values in row.values.items()]


def performance_logs(results: Results) -> dict[str, str]:
    """Return the text of each layout's log, by its file name."""
    return {
        "_".join(filter(None, [results.run.program, layout.lower(), "raw_performance_log.txt"])): "".join(
            f"{log_entry(results.run, row)}\n\n" for row in rows
        )
        + _bad_files(results)
        for layout, rows in _by_layout(results).items()
    }


def performance_summary(results: Results) -> str:
    def line(name: str, *cells: object) -> str:
        return f"{name:<69} " + "".join(f"{cell!s:<15}" for cell in cells).rstrip()

    lines = []
    for rows in _by_layout(results).values():
        timed = [(row.run_name, row.timing) for row in rows if row.timing]
        lines += ["", f"Functionalities - {len(timed)}"]
        lines.append(line("Functionality", "Frames Count", "max(ms/batch)", "min(ms/batch)", "avg(ms/batch)"))
        lines += [
            line(name, results.run.num_runs, f"{t.max_ms:.6f}", f"{t.min_ms:.6f}", f"{t.avg_ms:.6f}")
            for name, t in timed
        ] or ["No variants under this category"]
    return "\n".join(lines)


def _by_layout(results: Results) -> dict[str, list[Row]]:
    return grouped(results.rows, lambda row: row.input_layout)
