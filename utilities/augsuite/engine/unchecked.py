"""What the command line asked for by name, and no row of the results checked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from augsuite.results import Row, Status


def cases(words: Sequence[str], rows: Sequence[Row]) -> Iterator[str]:
    """A sentence for each word of --case_list, a number or a name, whose rows were all skipped or not selected."""
    for word in dict.fromkeys(words):
        own = [row for row in rows if word in (str(row.case), row.name)]
        if all(row.status is Status.SKIPPED for row in own):
            why = own[0].reason if own else "none of its variants has these --layouts, --bit_depths and --variants"
            yield f"--case_list asks for {word}, and no row of it was checked: {why}"


def baselines(names: Sequence[str], rows: Sequence[Row]) -> Iterator[str]:
    """A sentence for each name of --baseline that no timed row was compared with."""
    timed = [row for row in rows if row.timing]
    compared = {baseline.name for row in timed if row.timing for baseline in row.timing.baselines}
    for name in names:
        if timed and name not in compared:
            why = next((f" ({row.reason})" for row in timed if f"{name} was left out" in row.reason), "")
            yield f"--baseline {name} did the work of no row, so nothing was compared with it{why}"
