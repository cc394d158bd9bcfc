"""Histograms: writes the two expressions that histogram.cuh needs, a pixel's level and a level's table entry."""

from __future__ import annotations

from augprim.compiler.kernel.work import Work
from augprim.compiler.kinds.histogram import BINS, Histogram
from augprim.cuda.kinds import statistics_passes
from augprim.cuda.source import text
from augprim.cuda.source.expressions import Scope
from augprim.cuda.source.launchable import WARP, Launchable

_WAVES = 4  # few, since a block has many counters to clear and to join


def source(kernel: Histogram) -> str:
    counting, entering = (Scope(kernel.inputs, kernel.inputs) for _ in range(2))
    level = [*counting.compute([kernel.level]), f"return {counting.name(kernel.level)};"]
    part = text.braced("count_levels<Input>(arguments, [](const Unit<Input>& run0, int k) {", level, "});")
    finish = [
        "const Piece piece = arguments.pieces[blockIdx.x];",
        "const Counts counts = joined_counts(arguments, piece);",
        *entering.compute([kernel.entry]),
        f"const int entry = {entering.stored(kernel.entry, kernel.output, text.format_type(kernel.output))};",
        "store(arguments.target + piece.target + counts.level, (u8)pack_levels(entry, 0, 0));",
    ]
    return statistics_passes.source(kernel, part, finish)


def tables(kernel: Histogram, work: Work, processors: int) -> Launchable:
    return statistics_passes.tables(kernel, work, processors, _WAVES, 4 * BINS, 4 * BINS * WARP)
