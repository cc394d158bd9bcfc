"""`QA_results.txt`, the performance logs, and `*.stats.csv` in rocprof's columns: what RPP users' scripts parse."""

from __future__ import annotations

from augprim.batches.formats import LAYOUTS
from augsuite.plan.jobs import Mode
from augsuite.reports import wording
from augsuite.results import Results, Row, Run, Status, grouped
from augsuite.text import csv_table, one_line

_COLUMNS = ("Calls", "TotalDurationNs", "AverageNs", "Percentage", "MinNs", "MaxNs")  # rocprof lacks the last two
_BIT_DEPTHS = {name: n for n, name in enumerate(("U8", "F16", "F32", "U8>F16", "U8>F32", "I8", "U8>I8"))}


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
        return totals(results) + _known_failures(results) + _bad_files(results)
    return (
        "".join(f"{qa_line(row)}\n" for row in results.rows) + f"\n\n{totals(results)}\n\n"
        f"General information on Tensor {run.suite} test suite availability:\n"
        f"    - Total augmentations supported in Tensor test suite = {run.case_count}\n"
        f"    - Total augmentations with golden output QA test support = {run.case_count - run.random_case_count}\n"
        "    - Total augmentations without golden output QA test support (due to randomization involved) = "
        f"{run.random_case_count}{_known_failures(results)}{_bad_files(results)}"
    )


def _known_failures(results: Results) -> str:
    lines = "".join(f"    - {row.qa_name} ({one_line(row.known)})\n" for row in results.known_failures)
    return lines and f"\n\nKnown failures:\n{lines}"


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


def tables(results: Results) -> dict[str, str]:
    """Return the texts by path: a file for each variant, and one for each layout with the lines of them all."""
    files: dict[str, list[list[str | float]]] = {}
    for row in results.rows:
        if lines := _lines(row):
            layout = row.input_layout and f"Tensor_{row.input_layout}"
            own = "/".join(filter(None, [layout, f"case_{row.case}", _stem(row)]))
            consolidated = "_".join(filter(None, ["consolidated_results", layout]))
            files[own] = [["Name", *_COLUMNS], *lines]
            files.setdefault(consolidated, [["HIP Kernel Name", *_COLUMNS]]).extend(lines)
    return {f"{stem}.stats.csv": csv_table(lines) for stem, lines in files.items()}


def summary(results: Results) -> str:
    kernels = [(f"{row.run_name}: {k.name}", k) for row in results.rows if row.timing for k in row.timing.kernels]
    width = max((len(name) for name, _ in kernels), default=0)
    headings = "".join(f"{heading:>11}" for heading in ("Calls", "TotalMs", "AverageMs", "MinMs", "MaxMs"))
    lines = [f"Kernels tested - {len(kernels)}", f"{'Kernel':<{width}}{headings}"]
    for name, k in kernels:
        times = "".join(f"{ms:>11.4f}" for ms in (k.total_ms, k.total_ms / k.calls, k.min_ms, k.max_ms))
        lines.append(f"{name:<{width}}{k.calls:>11}{times}")
    return "\n".join(lines)


def _lines(row: Row) -> list[list[str | float]]:
    kernels = row.timing.kernels if row.timing else []
    whole = sum(kernel.total_ms for kernel in kernels)
    return [
        [
            f"{row.run_name}: {kernel.name}",
            kernel.calls,
            round(kernel.total_ms * 1e6),
            round(kernel.total_ms * 1e6 / kernel.calls),
            round(100 * kernel.total_ms / (whole or 1), 4),
            round(kernel.min_ms * 1e6),
            round(kernel.max_ms * 1e6),
        ]
        for kernel in kernels
    ]


def _stem(row: Row) -> str:
    depth = _BIT_DEPTHS.get(row.depths, row.depths.replace(">", "to"))
    toggle = int(row.input_layout != row.output_layout)
    # RPP's toggle is between PKD3 and PLN3. From PLN1 there are two ways to go.
    target = f"to{row.output_layout}" if toggle and LAYOUTS[row.input_layout].channels == 1 else ""
    return "_".join(filter(None, [f"output_case{row.case}_bitDepth{depth}_oft{toggle}", target, row.variant]))
