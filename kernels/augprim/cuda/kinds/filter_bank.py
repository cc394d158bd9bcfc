"""The schedule of `Bands`: a block takes all rows of a warp's width of columns, so overlapping bands meet in L1."""

from __future__ import annotations

from augprim.compiler.kernel.work import Work
from augprim.compiler.kinds.filter_bank import BAND, Bands
from augprim.cuda.kinds import strips
from augprim.cuda.launch.tables import Grid
from augprim.cuda.tiles.schedule import WARP

_THREADS = 512


def source(kernel: Bands) -> str:
    sizes = f"constexpr int COLUMNS = {WARP}, BAND = {BAND.itemsize};"
    return strips.source(_THREADS, [sizes], "filter_bank", ["sum_bands(arguments);"])


def tables(kernel: Bands, work: Work, processors: int) -> strips.Tables:
    cut = strips.cut(work, work.target["width"], WARP)
    return strips.Tables(cut, kernel.constants, Grid(len(cut), _THREADS, 0))
