"""Mel filter banks. A block takes all rows of 32 columns, so that overlapping bands find their input in L1."""

from __future__ import annotations

from augprim.compiler.kernel.work import Work
from augprim.compiler.kinds.filter_bank import BAND, Bands
from augprim.cuda.kinds import audio_frames
from augprim.cuda.source import text
from augprim.cuda.source.launchable import WARP, Grid, Launchable

_THREADS = 512


def source(kernel: Bands) -> str:
    sizes = text.constants(THREADS=_THREADS, COLUMNS=WARP, BAND=BAND.itemsize)
    return audio_frames.source(kernel, sizes, ["sum_bands(arguments);"])


def tables(kernel: Bands, work: Work, processors: int) -> Launchable:
    cut = audio_frames.cut(work, work.target["width"], WARP)
    return audio_frames.tables(cut, kernel.constants, Grid(len(cut), _THREADS, 0))
