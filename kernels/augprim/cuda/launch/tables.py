"""All that a launch hands the GPU, as bytes: the table of pieces, the plan of the taps, and the kernel's arguments.

The records are the structs of tiles.cuh and taps.cuh. Nothing here needs a device.
"""

from __future__ import annotations

import functools
import itertools
import struct
from typing import Any, NamedTuple, Protocol

import numpy as np

from augprim.batches.size_limits import LimitError
from augprim.compiler.kernel.pixel_kernel import Kernel
from augprim.compiler.kernel.work import AXIS, VIEW, AnyKernel, Table, Work, extent_of, module_of
from augprim.cuda.tiles import schedule as choices
from augprim.cuda.tiles.schedule import Schedule, schedule_of
from augprim.cuda.tiles.shared_memory import Tiling, groups_of, rounded_up
from augprim.cuda.tiles.tiling import GROUP, matrix_windows, tiling_of, windows

ENTRY = "run"
_INLINE_SAMPLES = 256
_MOST_INLINE_WORDS = 960  # a kernel's arguments may take 4 KiB
_LEAST_HINTS = 256
_MOST_BLOCKS = 2**31 - 1


def _record(*fields: tuple[Any, ...]) -> np.dtype[np.void]:
    """A struct aligned to 16 bytes, whose fields need no padding between them."""
    tight = np.dtype(list(fields))
    return np.dtype([*fields, ("padding", np.uint8, (-tight.itemsize % 16,))])


def _fields(type_: type, names: str) -> list[tuple[str, type]]:
    return [(name, type_) for name in names.split()]


_VIEW = _record(*_fields(np.int64, "offset extent pitch plane width"), *_fields(np.int32, "height left top"))
_AREA = _record(("sizes", np.int32, (3,)))
_TAPS = _record(*_fields(np.int64, "starts weights"), *_fields(np.int32, "window outputs"))
_AXIS = _record(
    *_fields(np.float64, "first step centre sharpness"),
    *_fields(np.int32, "count limit group end_block filter is_down"),
    ("unused", np.int32, (2,)),
    ("taps", _TAPS),
)


@functools.cache
def _piece(inputs: int) -> np.dtype[np.void]:
    return _record(
        *_fields(np.int32, "first_block end_block tiles_across sample tile_width tile_height lines capacity"),
        ("views", _VIEW, (inputs + 1,)),
        ("areas", _AREA, (inputs + 3,)),
        ("taps", _TAPS, (2,)),
    )


def inline_words(schedule: Schedule) -> int:
    """How many words of parameters travel as arguments. It is even, so that the struct needs no padding."""
    return min(max(schedule.parameter_slots * _INLINE_SAMPLES, 2), _MOST_INLINE_WORDS)


class Grid(NamedTuple):
    blocks: int
    threads: int
    shared_bytes: int


class Launchable(Protocol):
    """The launches of one plan. `content` starts a device buffer of `size` bytes, which is uploaded once."""

    content: bytes
    size: int
    passes: dict[str, Grid]  # the entry points that a call launches, in order, all with the same arguments
    scratch_bytes: int  # of undefined content, for one call alone; if there are any, their address follows the bases

    def spills(self, count: int) -> bool: ...
    def arguments(self, address: int, bases: tuple[int, ...], words: bytes, count: int, spilled: int = 0) -> bytes: ...


def tables_of(kernel: AnyKernel, work: Work, processors: int) -> Launchable:
    if isinstance(kernel, Kernel):
        return Tables(schedule_of(kernel), work, processors)
    tables: Launchable = module_of(kernel, "cuda").tables(kernel, work, processors)
    return tables


class Tables:
    """`content` starts a device buffer of `size` bytes. A launch over `taps_grid`, if any, fills in the rest."""

    def __init__(self, schedule: Schedule, work: Work, processors: int) -> None:
        tiling = tiling_of(schedule, work, processors)
        pieces = _pieces(schedule, work, tiling)
        self.grid = Grid(int(pieces["end_block"][-1]), choices.THREADS, tiling.shared_bytes)
        self.passes, self.scratch_bytes = {ENTRY: self.grid}, 0

        # A block starts looking for its piece at a hint: so few of them that they stay in the cache.
        self._hint_shift = (self.grid.blocks // max(4 * len(work), _LEAST_HINTS)).bit_length()
        firsts = np.arange(rounded_up(groups_of(1 << self._hint_shift, self.grid.blocks), 4)) << self._hint_shift
        hints = np.searchsorted(pieces["end_block"], firsts, side="right").astype(np.uint32)
        self._hints_at, self._axes_at = pieces.nbytes, pieces.nbytes + hints.nbytes

        axes, self.size, self.taps_grid = np.zeros(0, _AXIS), self._axes_at, None
        if schedule.resampling is not None:
            axes, pieces["taps"], self.size = _axes(schedule, work, self._axes_at)
            self.taps_grid = Grid(int(axes["end_block"][-1]), choices.THREADS, 0)
        self._axis_count = len(axes)
        self.content = b"".join(table.tobytes() for table in (pieces, hints, axes))

        self._slots, self._inline_words = schedule.parameter_slots, inline_words(schedule)
        self._arguments = struct.Struct(f"<2Q2IQ{len(work.views)}Q{4 * self._inline_words}s")

    def spills(self, count: int) -> bool:
        """Whether the parameters of so many samples must be put in device memory."""
        return self._slots * count > self._inline_words

    def arguments(self, address: int, bases: tuple[int, ...], words: bytes, count: int, spilled: int = 0) -> bytes:
        """For the buffer at `address`. `spilled` is the address of a copy of `words`, if they spill."""
        return self._arguments.pack(address, address + self._hints_at, self._hint_shift, count, spilled, *bases, words)

    def taps_arguments(self, address: int) -> bytes:
        return struct.pack("<2Qi4x", address, address + self._axes_at, self._axis_count)


def _pieces(schedule: Schedule, work: Work, tiling: Tiling) -> Table:
    pieces = np.zeros(len(work), _piece(len(work.sources)))
    across = groups_of(tiling.width, work.target["width"])
    blocks = across * groups_of(tiling.height, work.target["height"])
    ends = np.cumsum(blocks)
    if ends[-1] > _MOST_BLOCKS:
        raise LimitError(f"the batch would take {ends[-1]:,} blocks, and a GPU launches at most {_MOST_BLOCKS:,}")
    pieces["first_block"], pieces["end_block"], pieces["tiles_across"] = ends - blocks, ends, across
    pieces["sample"], pieces["tile_width"], pieces["tile_height"] = work.sample, tiling.width, tiling.height
    pieces["lines"], pieces["capacity"], pieces["areas"]["sizes"] = tiling.lines, tiling.capacity, tiling.areas
    formats = (*schedule.kernel.inputs, schedule.kernel.output)
    for record, view, format_ in zip(pieces["views"].T, work.views, formats, strict=True):
        for name in VIEW.names or ():
            record[name] = view[name]
        record["extent"] = extent_of(view, format_)
    return pieces


def _axes(schedule: Schedule, work: Work, start: int) -> tuple[Table, Table, int]:
    """The distinct axes, to lie at `start` with their tables behind them; each piece's taps; and the end of it all."""
    assert work.axes is not None
    every = np.zeros(work.axes.shape, _AXIS)
    for name in AXIS.names or ():
        every["count" if name == "taps" else name] = work.axes[name]
    multiplied = choices.is_multiplied(schedule.kernel)
    across, down = (choices.MEMBERS,) * 2 if multiplied else (1, 1 if schedule.paired else GROUP)
    every["group"], every["is_down"] = (across, down), (False, True)
    spans = matrix_windows(work.axes) if multiplied else (windows(work.axes[:, 0], 1), windows(work.axes[:, 1], down))
    sizes = rounded_up(work.target["width"], across), rounded_up(work.target["height"], schedule.rows)
    every["taps"]["window"], every["taps"]["outputs"] = np.stack(spans, axis=1), np.stack(sizes, axis=1)
    records = every.reshape(-1).view(f"V{_AXIS.itemsize}").tolist()
    places = dict(zip(dict.fromkeys(records), itertools.count()))
    which = np.fromiter(map(places.__getitem__, records), np.intp, len(records))
    axes = np.frombuffer(bytearray().join(places), _AXIS)

    taps = axes["taps"]
    outputs = taps["outputs"].astype(np.int64)
    axes["end_block"] = np.cumsum(groups_of(choices.THREADS, outputs))
    starts = 8 * outputs if schedule.paired else 4 * outputs // axes["group"]
    weights = 0 if schedule.paired else 4 * rounded_up(outputs, choices.WARP) * taps["window"]
    if multiplied:
        starts, weights = starts * np.where(axes["is_down"], taps["window"], 1), 2 * outputs * taps["window"]
    starts = rounded_up(starts, 16)
    ends = start + axes.nbytes + np.cumsum(starts + weights)
    taps["starts"], taps["weights"] = ends - weights - starts, ends - weights
    return axes, taps.take(which.reshape(-1, 2)), int(ends[-1])
