"""Writes and reads `results.json`, of this release or of any earlier one."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import math
import operator
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from augsuite.errors import UsageError
from augsuite.plan.jobs import Mode
from augsuite.results import (
    BadFile,
    Baseline,
    FailingCall,
    Json,
    KernelTimes,
    NewShapes,
    Results,
    Row,
    Run,
    Status,
    Timing,
)
from augsuite.source import Source
from augsuite.timing.gate import Verdict

FORMAT = 1
FILE_NAME = "results.json"

_T = TypeVar("_T")


def to_json(results: Results) -> Json:
    run, bad_files = dataclasses.asdict(results.run), list(map(dataclasses.asdict, results.bad_files))
    rows = list(map(_row_to_json, results.rows))
    run["bases"] = list(run["bases"])
    return {"format": FORMAT, "machine": results.machine, "run": run, "bad_files": bad_files, "rows": rows}


def from_json(stored: Json) -> Results:
    """Read `stored`, which is changed in place. Call this within `reading`, which explains its errors."""
    require_format(stored, FORMAT)
    tested, *bases = map(Source.from_json, [stored["run"].get("tested"), *stored["run"].get("bases", ())])
    run = _read_run(stored["run"], mode=Mode(stored["run"]["mode"]), tested=tested, bases=tuple(bases))
    return Results(dict(stored["machine"]), run, list(map(_row_from_json, stored["rows"])), bad_files_in(stored))


def load(path: Path) -> Results:
    """Read a run's file, or the one in its folder."""
    with reading(path) as stored:
        if "runs" in stored:
            raise UsageError(f"{path} is a night of a history, not a single run: `augsuite compare` takes those")
        return from_json(stored)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Json]:
    """Yield the JSON of a file, or of a folder's. Whatever the block finds wrong with it becomes a UsageError."""
    path = path / FILE_NAME if path.is_dir() else path
    try:
        yield json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None
    except _LaterFormat as error:
        raise UsageError(f"{path} has format {error}, and needs a later release of augsuite") from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise UsageError(f"{path} is damaged, or is no {FILE_NAME}: {cause}") from None


def require_format(stored: Json, known: int) -> None:
    if stored["format"] > known:
        raise _LaterFormat(stored["format"])


def bad_files_in(stored: Json) -> list[BadFile]:
    return list(map(_read_bad_file, stored["bad_files"]))


def positive(value: float) -> float:
    if not 0 < value < math.inf:
        raise ValueError(f"{value!r} is no time or ratio")
    return value


class _LaterFormat(Exception):
    pass


def _reader(kind: type[_T]) -> Callable[..., _T]:
    """Make a reader that ignores the keys of later releases, and has defaults for those that earlier ones lack."""
    fields = dataclasses.fields(kind)  # type: ignore[arg-type]  # only typeshed has a type for "any dataclass"
    defaults = {field.name: field.default for field in fields if field.default is not dataclasses.MISSING}
    every = operator.itemgetter(*(field.name for field in fields))
    texts = [place for place, field in enumerate(fields) if field.type == "str"]
    text = operator.itemgetter(*texts) if texts else lambda _: ()

    def read(stored: Json, **converted: object) -> _T:
        stored |= converted  # in place, to spare a copy of each row
        try:
            values = every(stored)
        except KeyError:
            values = every(defaults | stored)
        "".join(text(values))  # raises unless all of it is text
        return kind(*values)

    return read


_read_run, _read_row, _read_bad_file = _reader(Run), _reader(Row), _reader(BadFile)
_read_timing, _read_baseline, _read_kernel = _reader(Timing), _reader(Baseline), _reader(KernelTimes)
_read_call = _reader(FailingCall)
_STATUSES = {status.value: status for status in Status}  # several times as quick as calling the enumeration


def _row_to_json(row: Row) -> Json:
    own = {field.name: getattr(row, field.name) for field in dataclasses.fields(row) if field.name != "timing"}
    timing = dataclasses.asdict(row.timing) if row.timing else {}
    timing.pop("yardstick_samples_ms", None)
    return own | {"call": row.call and dataclasses.asdict(row.call), "failed_samples": [*row.failed_samples]} | timing


def _row_from_json(stored: Json) -> Row:
    timing = _timing_from_json(stored) if "median_ms" in stored else None
    call = _read_call(stored["call"]) if stored.get("call") else None
    failed = tuple(map(str, stored["failed_samples"])) if stored.get("failed_samples") else ()
    return _read_row(stored, status=_STATUSES[stored["status"]], timing=timing, call=call, failed_samples=failed)


def _timing_from_json(row: Json) -> Timing:
    """Read a timing, and check the numbers that reports compute with, so that damage shows here."""
    for name in ("min_ms", "avg_ms", "max_ms", "median_ms", "copy_ms", "copy_share"):
        positive(row[name])
    return _read_timing(
        row,
        iqr_ms=float(row["iqr_ms"]),
        bytes_moved=int(row["bytes_moved"]),
        baselines=list(map(_baseline_from_json, row["baselines"])),
        kernels=list(map(_read_kernel, row["kernels"])),
        yardsticks={name: positive(ratio) for name, ratio in row["yardsticks"].items()},
        frames_per_s=None if row["frames_per_s"] is None else positive(row["frames_per_s"]),
        yardstick_samples_ms={},
        new_shapes=_new_shapes_from_json(row["new_shapes"]) if row.get("new_shapes") else None,
    )


def _new_shapes_from_json(stored: Json) -> NewShapes:
    baselines = list(map(_baseline_from_json, stored["baselines"]))
    return NewShapes(positive(stored["median_ms"]), stored["samples_ms"], baselines)


def _baseline_from_json(stored: Json) -> Baseline:
    median_ms, speedup = positive(stored["median_ms"]), positive(stored["speedup"])
    return _read_baseline(stored, median_ms=median_ms, speedup=speedup, verdict=Verdict(stored["verdict"]))
