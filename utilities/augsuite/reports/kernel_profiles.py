"""`*.stats.csv`: the times of single kernels, in rocprof's columns and RPP's folders."""

from __future__ import annotations

from augprim.batches.formats import LAYOUTS
from augsuite.results import Results, Row
from augsuite.text import csv_table

_COLUMNS = ("Calls", "TotalDurationNs", "AverageNs", "Percentage", "MinNs", "MaxNs")  # rocprof lacks the last two
_BIT_DEPTHS = {name: n for n, name in enumerate(("U8", "F16", "F32", "U8>F16", "U8>F32", "I8", "U8>I8"))}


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
