"""What the user sees of `augsuite rank`."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from augsuite.reports import rank_standings, terminal
from augsuite.reports.facts import counted
from augsuite.results import Progress, Results, Row
from augsuite.text import one_line


def follow(start: Results, steps: Iterable[Progress], total: int) -> None:
    terminal.follow(start, steps, total, logs=False)


def summarize(results: Results, reports: Sequence[Path]) -> None:
    console, rows = terminal.new_console(), rank_standings.worst_first(results.rows)
    peers = sorted({each.name for row in rows for each in rank_standings.timing(row).baselines})
    console.print(_league(rows, peers))
    if any(each.note for row in rows for each in rank_standings.timing(row).baselines):
        console.print("Times are in ms. * The peer does the same work by other maths.\n")
    terminal.list_troubles(console, results.rows)
    left_out = [f"{_name(row)}: {one_line(row.reason)}" for row in rows if row.reason]
    _list(console, "Remarks", left_out)
    if peers:
        console.print(_means(rows, peers))
        behind = [_loss(row) for row in rows if rank_standings.is_behind(row)]
        _list(console, "Under 1x", behind, "No row is under 1x.")
        level = [_loss(row) for row in rows if rank_standings.is_level(row)]
        _list(console, "Level with a peer that runs at the copy's speed, which counts as met", level)
    elif rows:
        console.print("No installed peer does the same work.\n")
    if compared := rank_standings.layouts_compared(rows):
        dear = [
            f"{_name(row)}: {ratio:.1f} times {best.layouts}"
            for row, best, ratio in compared
            if ratio > rank_standings.LAYOUT_LIMIT
        ]
        _list(console, "Over twice the best layout's time for a byte", dear, "No layout costs over twice the best.")
    terminal.conclude(console, results, terminal.tally(results), reports)


def _league(rows: Sequence[Row], peers: Sequence[str]) -> Table:
    numbers = ("ms", *map(_peer, peers), "Speed-up", "Of copy")
    table = terminal.new_table("Case", "Format", *numbers, numbers=numbers)
    for row in rows:
        timing, speedup = rank_standings.timing(row), Text()
        theirs = {each.name: terminal.ms(each.median_ms) + ("*" if each.note else " ") for each in timing.baselines}
        if row.rival:
            speedup = Text(f"{row.rival.speedup:.2f}x", "red" if rank_standings.is_behind(row) else "bold")
        times = terminal.ms(timing.median_ms), *(theirs.get(peer, "") for peer in peers)
        table.add_row(one_line(row.title), _format(row), *times, speedup, f"{timing.copy_share:.0%}")
    return table


def _means(rows: Sequence[Row], peers: Sequence[str]) -> Table:
    groups = dict(sorted(rank_standings.grouped(rows, lambda row: row.input_depth).items(), reverse=True))
    if len(groups) > 1:
        groups["All"] = list(rows)

    def mean(group: Sequence[Row], peer: str | None) -> str:
        cases = rank_standings.speedups(group, peer).values()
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
    return f"{one_line(row.title)}, {_format(row)}"


def _format(row: Row) -> str:
    return one_line(row.form)


def _peer(name: str) -> str:
    return one_line(Path(name).name)
