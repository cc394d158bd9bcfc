"""Writes the league table into docs/performance.md, and its chart into docs/performance.svg.

    python docs/make_performance.py "Xeon=OUT/results.json" "H100=OTHER/results.json" ...

Each file is from `augsuite rank`. Its label heads its columns, and files with the same label are taken together,
the later ones replacing rows of the earlier. Their calls on new shapes get columns of their own.
"""

import argparse
import dataclasses
import html
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from augsuite import results_file
from augsuite.errors import UsageError
from augsuite.reports import rank
from augsuite.results import Results, Row, grouped
from augsuite.text import one_line

START, END = "<!-- league table: made by make_performance.py -->", "<!-- end of the league table -->"
WIDTH, LEFT, RIGHT, TOP, STRIP, RADIUS = 900, 190, 110, 78, 74, 3.6
INK, FAINT, AHEAD, BEHIND = "#1f2328", "#656d76", "#2f6fb5", "#d1242f"


class Column(NamedTuple):
    label: str
    depth: str
    rows: list[Row]
    has_copy: bool = True

    @property
    def mean(self) -> float | None:
        cases = rank.speedups(self.rows).values()
        return statistics.geometric_mean(cases) if cases else None


def columns_of(runs: Mapping[str, Sequence[Results]]) -> list[Column]:
    columns = []
    for label, saved in runs.items():
        for depth, rows in sorted(grouped(latest(saved), lambda row: row.input_depth).items(), reverse=True):
            columns.append(Column(label, depth, rows))
            if new := on_new_shapes(rows):
                columns.append(Column(f"{label}, new shapes", depth, new, has_copy=False))
    return columns


def on_new_shapes(rows: Iterable[Row]) -> list[Row]:
    """The rows as if those calls were their own. No copy was timed beside them, so none counts as level."""
    return [
        dataclasses.replace(
            row, timing=dataclasses.replace(row.timing, median_ms=new.median_ms, baselines=new.baselines, copy_ms=0)
        )
        for row in rows
        if row.timing and (new := row.timing.new_shapes)
    ]


def latest(saved: Sequence[Results]) -> list[Row]:
    """Each variant as the last run that timed it has it. A run can so be finished, or a part of it done again."""

    def variant(row: Row) -> tuple[str, ...]:
        return row.name, row.variant, row.input_layout, row.output_layout, row.input_depth, row.output_depth

    kept: dict[tuple[str, ...], list[Row]] = {}
    for run in saved:
        kept |= {key: rows for key, rows in grouped(run.rows, variant).items() if key not in kept or rows[0].timing}
    return [row for rows in kept.values() for row in rows]


def markdown(runs: Mapping[str, Sequence[Results]], chart_name: str) -> str:
    columns = columns_of(runs)
    cases = dict.fromkeys(row.name for column in columns for row in column.rows)
    by_case = [(grouped(column.rows, lambda row: row.name), column.has_copy) for column in columns]
    parts = [
        f"![Speed-up over the fastest peer, a dot for each case]({chart_name})",
        table(["Run", "Hardware", "Batch", "Peers"], (setting(label, saved) for label, saved in runs.items()), 4),
        table(["Run", "Depth", "Cases with a peer", "Geometric mean", "Rows under 1x"], map(summary, columns), 2),
        "A cell is the speed-up over the fastest peer, then the share of a copy's speed; both are geometric means over "
        "the case's sub-variants and layouts. **Bold** marks a case with a row under 1x, and a dash one with no peer.",
        table(
            ["Case", *(f"{column.label}, {column.depth}" for column in columns)],
            ([name, *(cell(rows.get(name, []), has_copy) for rows, has_copy in by_case)] for name in cases),
            1,
        ),
    ]
    losses = [
        loss(column.label, row)
        for column in columns
        for row in rank.worst_first(column.rows)
        if row.rival and row.rival.speedup < 1
    ]
    if losses:
        parts.append("Every row under 1x. *Level* is within 10 % of a peer that runs at the copy's speed.")
        parts.append(table(["Run", "Case", "Format", "Peer", "Our ms", "Its ms", "Speed-up"], losses, 4))
    return "\n\n".join(parts)


def setting(label: str, saved: Sequence[Results]) -> list[str]:
    machine, run = saved[0].machine, saved[0].run
    hardware = machine["gpu"] if run.backend == "gpu" else f"{machine['cpu']}, {run.threads} threads"
    rows = (row for each in saved for row in each.rows if row.timing)
    peers = sorted({Path(each.name).name for row in rows for each in rank.timing(row).baselines})
    return [label, hardware, f"{run.batch_size} x {Path(run.inputs).name}", ", ".join(peers)]


def summary(column: Column) -> list[str]:
    compared = [row for row in column.rows if row.rival]
    behind = f"{sum(map(rank.is_behind, compared))} of {len(compared)}"
    cases = f"{len(rank.speedups(column.rows))} of {len({row.name for row in column.rows})}"
    return [column.label, column.depth, cases, f"{column.mean:.2f}x" if column.mean else "-", behind]


def cell(rows: Sequence[Row], has_copy: bool) -> str:
    if any(row.is_bad for row in rows):
        return "**failed**"
    timed = [row for row in rows if row.timing]
    if not timed:
        return "not timed" if rows else ""
    speedup = "".join(map(ratio, rank.speedups(timed).values())) or "-"
    share = statistics.geometric_mean(rank.timing(row).copy_share for row in timed)
    speedup = f"**{speedup}**" if any(map(rank.is_behind, timed)) else speedup
    figures = f"{speedup}, {share:.0%}" if has_copy else speedup
    return figures + (f" ({len(timed)} of {len(rows)} rows)" if len(timed) < len(rows) else "")


def loss(label: str, row: Row) -> list[str]:
    assert row.rival is not None
    times = (f"{ms:.3g}" for ms in (rank.timing(row).median_ms, row.rival.median_ms))
    speedup = ("level, " if rank.is_level(row) else "") + f"{row.rival.speedup:.2f}x"
    return [label, row.title, f"{row.layouts} {row.depths}", Path(row.rival.name).name, *times, speedup]


def ratio(value: float) -> str:
    return f"{value:.{2 if value < 2 else 1 if value < 10 else 0}f}x"


def table(headings: Sequence[str], lines: Iterable[Sequence[str]], texts: int) -> str:
    """The first `texts` columns are words, and the rest numbers."""
    rule = ["---"] * texts + ["--:"] * (len(headings) - texts)
    escaped = (
        [html.escape(one_line(text), False).replace("|", r"\|") for text in line] for line in (headings, rule, *lines)
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)


def chart(columns: Sequence[Column]) -> str:
    """A strip for each column and a dot for each case, on a logarithmic axis."""
    columns = [column for column in columns if column.mean]
    every = [value for column in columns for value in rank.speedups(column.rows).values()]
    low, high = math.floor(math.log2(min([*every, 0.6]))), math.ceil(math.log2(max([*every, 4])))
    bottom = TOP + STRIP * len(columns)

    def x_of(value: float) -> float:
        return LEFT + (math.log2(value) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    shapes = [
        f'<rect width="{WIDTH}" height="{bottom + 34}" fill="white"/>',
        f'<rect x="{LEFT}" y="{TOP}" width="{x_of(1) - LEFT:.1f}" height="{bottom - TOP}" fill="#fdf0f0"/>',
        text(16, 28, "Speed-up over the fastest peer", size=18, bold=True),
        text(
            16, 50, "A dot is a case. It is red if any of its rows is under 1x. The bar is the geometric mean.", FAINT
        ),
        text(WIDTH - 16, TOP - 4, "mean", FAINT, "end"),
    ]
    for power in range(low, high + 1):
        x = x_of(2.0**power)
        shapes.append(line(x, TOP, bottom, FAINT if power == 0 else "#e4e7eb", 1))
        shapes.append(text(x, bottom + 20, f"{2.0**power:g}x", FAINT, "middle"))
    for index, column in enumerate(columns):
        assert column.mean is not None
        y = TOP + STRIP * (index + 0.5)
        cases = sorted(rank.speedups(column.rows).items(), key=lambda case: case[1])
        behind = {row.name for row in column.rows if rank.is_behind(row)}
        shapes.append(text(16, y - 2, column.label, bold=True))
        shapes.append(text(16, y + 16, f"{column.depth}, {len(cases)} cases", FAINT))
        for (name, value), rise in zip(cases, swarm([x_of(value) for _, value in cases]), strict=True):
            shapes.append(
                f'<circle cx="{x_of(value):.1f}" cy="{y + rise:.1f}" r="{RADIUS}" fill-opacity="0.85" '
                f'fill="{BEHIND if name in behind else AHEAD}">'
                f"<title>{html.escape(name)} {ratio(value)}</title></circle>"
            )
        shapes.append(line(x_of(column.mean), y - 0.4 * STRIP, y + 0.4 * STRIP, INK, 2.5))
        shapes.append(text(WIDTH - 16, y + 7, ratio(column.mean), anchor="end", size=20, bold=True))
    size = f'width="{WIDTH}" height="{bottom + 34}" viewBox="0 0 {WIDTH} {bottom + 34}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="Helvetica, Arial, DejaVu Sans, sans-serif">'
    return "\n".join([head, *shapes, "</svg>\n"])


def swarm(xs: Sequence[float]) -> list[float]:
    """For each dot, the least height at which it covers no other; in a crowd, the one where it covers least."""
    step = 2 * RADIUS + 0.4
    heights = sorted((step * level for level in range(-4, 5)), key=abs)
    placed: list[tuple[float, float]] = []
    for x in xs:
        gaps = [min((math.dist((x, y), other) for other in placed), default=step) for y in heights]
        placed.append((x, heights[max(range(len(heights)), key=lambda at: min(gaps[at], step))]))
    return [y for _, y in placed]


def text(
    x: float, y: float, words: str, fill: str = INK, anchor: str = "start", size: int = 13, bold: bool = False
) -> str:
    style = f'fill="{fill}" text-anchor="{anchor}" font-size="{size}" font-weight="{"bold" if bold else "normal"}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{html.escape(one_line(words))}</text>'


def line(x: float, top: float, bottom: float, colour: str, width: float) -> str:
    return f'<path d="M{x:.1f} {top:.1f}V{bottom:.1f}" stroke="{colour}" stroke-width="{width}"/>'


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", metavar="LABEL=FILE")
    parser.add_argument("--page", type=Path, default=Path(__file__).with_name("performance.md"), metavar="FILE")
    given = parser.parse_args(arguments)
    runs: dict[str, list[Results]] = {}
    try:
        for word in given.runs:
            label, equals, path = word.partition("=")
            if not (label and equals):
                raise UsageError(f"a run must be LABEL=FILE, not {word!r}")
            runs.setdefault(label, []).append(results_file.load(Path(path)))
        before, start, rest = given.page.read_text().partition(START)
        _, end, after = rest.partition(END)
        if not (start and end):
            raise UsageError(f"{given.page} needs a line {START} and after it a line {END}")
    except (UsageError, OSError) as error:
        parser.error(str(error))
    picture = given.page.with_suffix(".svg")
    picture.write_text(chart(columns_of(runs)))
    given.page.write_text(f"{before}{START}\n\n{markdown(runs, picture.name)}\n\n{END}{after}")


if __name__ == "__main__":
    main()
