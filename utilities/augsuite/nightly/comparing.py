"""One run or night, judged with another as its whole past."""

from __future__ import annotations

import sys
from pathlib import Path

from augsuite.errors import UsageError
from augsuite.nightly import judging, records
from augsuite.nightly.records import Entry, Key, Night, Part


def compared(first: Path, second: Path) -> Night:
    """The second, with its findings against the first. Prints what the two have in common."""
    before, after = records.read(first), records.read(second)

    earlier = {_place(entry): entry for entry in before.entries}
    pairs = [(earlier.get(_place(entry)), entry) for entry in after.entries]
    shared = sum(old is not None for old, _ in pairs)
    if not shared:
        raise UsageError(f"{first} and {second} have no row in common: compare runs of one suite, mode and back end")
    unlike: set[str] = set()
    for old, entry in pairs:
        past = judging.Past(old.row.status if old else None)
        if old and old.measurements:
            theirs, ours = _conditions(old.part), _conditions(entry.part)
            unlike |= (differences := {name for name in ours if ours[name] != theirs[name]})
            past.usual = [] if differences else old.measurements
        judging.judge(entry, past, repeated=False)
    print(f"{shared} rows in both, {len(earlier) - shared} only in A, {len(pairs) - shared} only in B")
    if unlike:
        print(f"warning: times are not compared where the runs differ in {', '.join(sorted(unlike))}", file=sys.stderr)
    return after


def _place(entry: Entry) -> tuple[str, str, bool, Key]:
    return entry.row.suite, entry.row.backend, entry.part.run.mode.timed, entry.key


def _conditions(part: Part) -> dict[str, object]:
    conditions = {name: part.machine.get(name) for name in ("cpu", "gpu")}
    conditions |= {
        name: getattr(part.run, name) for name in ("file_count", "parameters", "batch_size", "threads", "cold")
    }
    return conditions | {"inputs": Path(part.run.inputs).name}
