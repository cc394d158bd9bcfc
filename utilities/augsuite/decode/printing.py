"""What the user sees of `augsuite decode`."""

from __future__ import annotations

import argparse
import os
import statistics
from collections.abc import Sequence
from pathlib import Path

from augsuite import machine
from augsuite.decode import dali_flags
from augsuite.decode import plan as planning
from augsuite.decode.plan import DecodeJob
from augsuite.plan.planner import Plan
from augsuite.reports import terminal
from augsuite.reports.facts import counted
from augsuite.results import Results, Row
from augsuite.text import one_line


def introduce(plan: Plan, flags: argparse.Namespace, device: str) -> None:
    size = statistics.fmean([path.stat().st_size for path, _ in plan.files if os.path.isfile(path)] or [0])
    print(one_line(f"Inputs: {counted(len(plan.files), 'file')} in {planning.folder(flags)}"))
    print(f"Mean file size: {size / 1e3:.1f} KB")
    print(f"Device: {device}, {counted(machine.usable_cores(), 'core')}")
    for note in dali_flags.notes(flags):
        print(f"Note: {note}")
    print(f"Batches: {flags.images // plan.batch_size} of {plan.batch_size}, after {flags.warm_up} untimed", flush=True)


def show_row(job: DecodeJob, row: Row) -> None:
    variant = job.variant
    print(f"\nPipeline: {variant.pipeline}")
    print(f"Decoder: {variant.decoder} ({planning.versions(variant.decoder)})")
    if row.reason and not row.is_bad:
        print(one_line(f"Note: {row.reason}"))
    print(f"Threads: {variant.threads}")
    if (timing := row.timing) is None:
        print(f"{row.status}: not timed", flush=True)
        return
    print(f"Total time: {sum(timing.samples_ms) / 1e3:.3f} s")
    figures = {
        "Mean": timing.avg_ms,
        "Median": timing.median_ms,
        "Standard deviation of": statistics.stdev(timing.samples_ms),
        "Minimum": timing.min_ms,
        "Maximum": timing.max_ms,
    }
    for name, ms in figures.items():
        print(f"{name} time per batch: {ms:.3f} ms")
    print(f"Total Throughput: {row.frames_per_s:.2f} frames/sec", flush=True)


def conclude(results: Results, reports: Sequence[Path]) -> None:
    print()
    timed = sorted((row for row in results.rows if row.timing), key=lambda row: row.frames_per_s, reverse=True)
    if len(timed) > 1:
        for row in timed:
            print(f"{row.title:<36}{row.frames_per_s:10.2f} frames/sec {row.frames_per_s / timed[0].frames_per_s:5.0%}")
        print(f"Best: {timed[0].title}: {timed[0].frames_per_s:.2f} frames/sec")
    for row in results.rows:
        if row.is_bad:
            print(one_line(f"{row.status}! {row.title}: {row.reason}"))
    for report in reports:
        print(one_line(f"Report: {report}"))
    terminal.name_bad_files(results.bad_files, results.run.skip_bad_files)
