"""Prints a run of `augsuite decode`."""

from __future__ import annotations

import os
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from augsuite import machine
from augsuite.decode.plan import DecodePlan, DecodeVariant, versions
from augsuite.reports import terminal
from augsuite.reports.wording import counted
from augsuite.results import Progress, Results, Row
from augsuite.text import one_line


@dataclass(frozen=True)
class DecodeView:
    """Prints DALI's lines for each variant, and then which was best."""

    plan: DecodePlan
    notes: Sequence[str]

    def follow(self, start: Results, steps: Iterable[Progress], total: int) -> None:
        plan, warm_up = self.plan, self.plan.options.decode.warm_up
        size = statistics.fmean([path.stat().st_size for path, _ in plan.files if os.path.isfile(path)] or [0])
        print(one_line(f"Inputs: {counted(len(plan.files), 'file')} in {plan.folder}"))
        print(f"Mean file size: {size / 1e3:.1f} KB")
        device = start.machine.get("gpu") or start.machine["cpu"]
        print(f"Device: {device}, {counted(machine.usable_cores(), 'core')}")
        if start.run.tested.words:
            print(one_line(f"Tested: {start.run.tested.name}, {start.run.tested.words}"))
        for note in self.notes:
            print(f"Note: {note}")
        print(
            f"Batches: {plan.timed_batches} of {plan.batch_size}, after {warm_up} untimed",
            flush=True,
        )
        for variant, row in zip(plan.variants, (step.row for step in steps if step.row), strict=True):
            _print_row(variant, row)

    def summarize(self, results: Results, reports: Sequence[Path]) -> None:
        print()
        timed = sorted((row for row in results.rows if row.timing), key=lambda row: row.frames_per_s, reverse=True)
        if len(timed) > 1:
            for row in timed:
                share = row.frames_per_s / timed[0].frames_per_s
                print(f"{row.title:<36}{row.frames_per_s:10.2f} frames/sec {share:5.0%}")
            print(f"Best: {timed[0].title}: {timed[0].frames_per_s:.2f} frames/sec")
        for row in results.rows:
            if row.is_bad:
                print(one_line(f"{row.status}! {row.title}: {row.reason}"))
        for report in reports:
            print(one_line(f"Report: {report}"))
        terminal.name_bad_files(results.bad_files, results.run.skip_bad_files)


def _print_row(variant: DecodeVariant, row: Row) -> None:
    print(f"\nPipeline: {variant.pipeline}")
    print(f"Decoder: {variant.decoder} ({versions(variant.decoder)})")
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
