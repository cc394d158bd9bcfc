"""Ranks timed rows against the peers and among layouts, and prints the tables of `augsuite rank`."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

from augsuite.reports import terminal
from augsuite.reports.wording import counted
from augsuite.results import NewShapes, Progress, Results, Row, Timing, grouped
from augsuite.text import one_line
from augsuite.timing.gate import ALLOWED_RATIO

_AT_COPY_SPEED = 0.8  # of the copy's: a peer that is this fast leaves nothing to gain
LAYOUT_LIMIT = 2.0


class SlowestLayout(NamedTuple):
    """A row that costs more for each byte than the best of the layouts of its sub-variant and depths."""

    row: Row
    best: Row
    ratio: float


def timing(row: Row) -> Timing:
    assert row.timing is not None
    return row.timing


def worst_first(rows: Iterable[Row]) -> list[Row]:
    """Sort the timed rows by their speed-up over the faster peer; then those without one, by their share of a copy."""
    timed = (row for row in rows if row.timing)
    return sorted(timed, key=lambda row: (0, row.rival.speedup) if row.rival else (1, timing(row).copy_share))


def is_level(row: Row) -> bool:
    """Say whether the row is behind a peer that runs at the copy's speed, by no more than the gate allows."""
    rival = row.rival
    if rival is None or not 1 / ALLOWED_RATIO <= rival.speedup < 1:
        return False
    return timing(row).copy_ms / rival.median_ms >= _AT_COPY_SPEED


def is_behind(row: Row) -> bool:
    return row.rival is not None and row.rival.speedup < 1 and not is_level(row)


def speedups(rows: Iterable[Row], peer: str | None = None) -> dict[str, float]:
    """Return each case's geometric mean over its rows: against the faster peer of each row, or against one peer."""
    found: dict[str, list[float]] = {}
    for row in rows:
        ratios = [each.speedup for each in row.timing.baselines if peer in (None, each.name)] if row.timing else []
        if ratios:
            found.setdefault(row.name, []).append(min(ratios))
    return {name: statistics.geometric_mean(ratios) for name, ratios in found.items()}


def layouts_compared(rows: Iterable[Row]) -> list[SlowestLayout]:
    """Find the slowest layout of each sub-variant and pair of depths that was timed in several; the worst first."""

    def cost(row: Row) -> float:
        return timing(row).median_ms / max(timing(row).bytes_moved, 1)

    groups = grouped((row for row in rows if row.timing), lambda row: (row.name, row.variant, row.depths)).values()
    pairs = [(max(group, key=cost), min(group, key=cost)) for group in groups if len(group) > 1]
    return sorted(
        (SlowestLayout(row, best, cost(row) / cost(best)) for row, best in pairs), key=lambda each: -each.ratio
    )


def follow(start: Results, steps: Iterable[Progress], total: int) -> None:
    terminal.follow(start, steps, total, logs=False)


def summarize(results: Results, reports: Sequence[Path]) -> None:
    console, rows = terminal.new_console(), worst_first(results.rows)
    peers = sorted({each.name for row in rows for each in timing(row).baselines})
    console.print(_row_table(rows, peers))
    if any(each.note for row in rows for each in timing(row).baselines):
        console.print("Times are in ms. * The peer does the same work by other maths.\n")
    if fresh := [(row, new) for row in rows if (new := timing(row).new_shapes)]:
        _print_new_shapes(console, fresh)
    terminal.list_problems(console, results.rows)
    left_out = [f"{_name(row)}: {one_line(row.reason)}" for row in rows if row.reason]
    _list(console, "Remarks", left_out)
    if peers:
        console.print(_mean_table(rows, peers))
        behind = [_loss(row) for row in rows if is_behind(row)]
        _list(console, "Under 1x", behind, "No row is under 1x.")
        level = [_loss(row) for row in rows if is_level(row)]
        _list(console, "Level with a peer that runs at the copy's speed, which counts as met", level)
    elif rows:
        console.print("No installed peer does the same work.\n")
    if compared := layouts_compared(rows):
        slow = [
            f"{_name(row)}: {ratio:.1f} times {best.layouts}" for row, best, ratio in compared if ratio > LAYOUT_LIMIT
        ]
        _list(console, "Over twice the best layout's time for a byte", slow, "No layout costs over twice the best.")
    terminal.conclude(console, results, terminal.status_counts(results), reports)


def _row_table(rows: Sequence[Row], peers: Sequence[str]) -> Table:
    numbers = ("ms", *map(_peer, peers), "Speed-up", "Of copy")
    table = terminal.new_table("Case", "Format", *numbers, numbers=numbers)
    for row in rows:
        ours, speedup = timing(row), Text()
        theirs = {each.name: terminal.ms(each.median_ms) + ("*" if each.note else " ") for each in ours.baselines}
        if row.rival:
            speedup = Text(f"{row.rival.speedup:.2f}x", "red" if is_behind(row) else "bold")
        times = terminal.ms(ours.median_ms), *(theirs.get(peer, "") for peer in peers)
        table.add_row(one_line(row.title), one_line(row.form), *times, speedup, f"{ours.copy_share:.0%}")
    return table


def _print_new_shapes(console: Console, rows: Sequence[tuple[Row, NewShapes]]) -> None:
    numbers = ("us", "Its us", "Speed-up")
    table = terminal.new_table("New shapes", "Format", "us", "Fastest peer", *numbers[1:], numbers=numbers)
    by_case: dict[str, list[float]] = {}
    for row, new in sorted(rows, key=lambda each: each[1].rival.speedup if each[1].rival else math.inf):
        theirs: Sequence[str | Text] = ()
        if rival := new.rival:
            by_case.setdefault(row.name, []).append(rival.speedup)
            speedup = Text(f"{rival.speedup:.2f}x", "red" if rival.speedup < 1 else "bold")
            theirs = _peer(rival.name), f"{1e3 * rival.median_ms:.0f}", speedup
        table.add_row(one_line(row.title), one_line(row.form), f"{1e3 * new.median_ms:.0f}", *theirs)
    console.print(table)
    console.print("One picture a call, of a new shape and region each time, in wall time.")
    if by_case:
        mean = statistics.geometric_mean(map(statistics.geometric_mean, by_case.values()))
        console.print(f"Geometric mean over the fastest peer: {mean:.2f}x ({counted(len(by_case), 'case')})")
    console.print()


def _mean_table(rows: Sequence[Row], peers: Sequence[str]) -> Table:
    groups = dict(sorted(grouped(rows, lambda row: row.input_depth).items(), reverse=True))
    if len(groups) > 1:
        groups["All"] = list(rows)

    def mean(group: Sequence[Row], peer: str | None) -> str:
        cases = speedups(group, peer).values()
        return f"{statistics.geometric_mean(cases):.2f}x ({counted(len(cases), 'case')})" if cases else ""

    table = terminal.new_table("Geometric mean, over", *groups, numbers=list(groups))
    for peer in (None, *peers) if len(peers) > 1 else peers:
        table.add_row(_peer(peer) if peer else "the faster peer", *(mean(group, peer) for group in groups.values()))
    return table


def _list(console: Console, heading: str, lines: Sequence[str], otherwise: str = "") -> None:
    if lines:
        console.print(f"{heading} ({len(lines)}):", *lines, sep="\n  ", end="\n\n", soft_wrap=True)
    elif otherwise:
        console.print(otherwise, end="\n\n")


def _loss(row: Row) -> str:
    assert row.rival is not None
    return f"{_name(row)}: {row.rival.speedup:.2f}x {_peer(row.rival.name)}"


def _name(row: Row) -> str:
    return one_line(f"{row.title}, {row.form}")


def _peer(name: str) -> str:
    return one_line(Path(name).name)
