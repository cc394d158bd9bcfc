"""The choices that shape a kernel's code: which steps a block takes, and how much a thread does at a time."""

from __future__ import annotations

import collections
import dataclasses
import functools

from augprim.batches.formats import Format
from augprim.compiler.expr import graph
from augprim.compiler.expr.expression import Expr
from augprim.compiler.kernel.block_transform import Blocks
from augprim.compiler.kernel.pixel_kernel import Kernel, Resample
from augprim.compiler.kernel.window_filters import Neighbourhood, Ranking, Stencil, Window, exact_in_16_bits
from augprim.compiler.passes import map_patterns
from augprim.cuda.source.launchable import WARP
from augprim.cuda.tiles import resize_gathers
from augprim.cuda.tiles.pixel_map import Mapping, mapping_of

THREADS = 128
POINTS = 4  # pixels that a thread gathers for at once
MMA_GROUP = 8  # outputs that share a window on tensor cores
GROUP = 4  # output rows that a resize in floats sums together
BLOCKS_PER_PROCESSOR = 8  # small work is cut finer, to give each this many
# By the count of planes: the pixels across and down of a box that holds the input of a tile, turned by any angle.
BOXES = {1: (129, 120), 3: (97, 80)}
PATCH_WIDTH = 8  # of the pixels that a warp gathers for, unless it resizes
_FEW_CHANNELS = 4  # the footprints of more do not fit the registers
_STENCIL_ROWS = 8
_TENSOR_CORE_BLOCKS = 6
_GATHER_2X2_BLOCKS = 7
_NEAREST_WARP_BLOCKS = 8
_LONG_EXPRESSION = 48  # nodes, beyond which more copies of an expression cost compile time and save nothing
# Limits on the run of a map without a stage. The shortest run may exceed them.
_UNROLLED = 800  # nodes
_RUN_COLUMN_WORDS, _RUN_CACHED_WORDS, _RUN_SEGMENT_BYTES = 64, 16, 72


def uses_tensor_cores(kernel: Kernel) -> bool:
    """Whether the stage resizes by products of byte matrices, which are precise enough for a result in bytes."""
    stage = kernel.stage
    return (
        type(stage) is Resample
        and not resize_gathers.applies(stage)
        and kernel.inputs[0].is_byte
        and kernel.loaded[0].is_byte
        and (kernel.inputs[0].channels in (1, 3) or kernel.inputs[0].interleave == 4)
    )


@dataclasses.dataclass(frozen=True, eq=False)
class Schedule:
    """A block fetches a tile of what is loaded, runs the stage, runs the map and writes the tile out."""

    kernel: Kernel
    # A resize that `kernel` has as gathers instead of a stage.
    gathered_resize: Resample | None = None

    @property
    def tuning(self) -> resize_gathers.Tuning | None:
        stage = self.gathered_resize
        return stage.tuning if isinstance(stage, resize_gathers.TunedResample) else None

    @property
    def resampling(self) -> Resample | None:
        return self.kernel.stage if isinstance(self.kernel.stage, Resample) else self.gathered_resize

    @functools.cached_property
    def has_map(self) -> bool:
        return not self.kernel.stage_is_output

    @functools.cached_property
    def mapping(self) -> Mapping:
        return Mapping(self.kernel.values) if self.gathered_resize else mapping_of(self.kernel)

    @functools.cached_property
    def loaded(self) -> list[int]:
        """The inputs that the map loads, directly or through the stage."""
        return sorted({load.value.source for load in graph.find(self.kernel.values, "load")}) if self.has_map else []

    @property
    def fetched(self) -> list[int]:
        """The inputs that the map loads directly."""
        return [source for source in self.loaded if source or self.kernel.stage is None]

    @functools.cached_property
    def gathered(self) -> list[tuple[int, int]]:
        """Each input and size of footprint that the map gathers."""
        return sorted({(leaf.value.source, leaf.value.size) for leaf in graph.find(self.mapping.values, "gather")})

    @property
    def gathers_2x2_bytes(self) -> bool:
        """Whether the map gathers only 2 x 2 bytes of the first input, at computed positions."""
        kernel = self.kernel
        return self.gathered == [(0, 2)] and kernel.inputs[0].is_byte and not (self.gathered_resize or kernel.stage)

    @property
    def boxed(self) -> bool:
        """Whether a tile fetches the box that it gathers from. Positions from tables may lie anywhere."""
        source = self.kernel.inputs[0]
        return self.gathers_2x2_bytes and source.interleave == 1 and source.planes in BOXES and not self.loaded

    @property
    def points(self) -> int:
        return self.tuning.points if self.tuning else POINTS

    def chunk(self, source: int, size: int) -> int:
        """The bytes of the aligned loads that read a footprint's row, or 0 where loading its values takes fewer."""
        if self.tuning and self.tuning.by_chunks and source == 0:
            return 16
        format_ = self.kernel.inputs[source]
        used = collections.Counter(
            (*map(id, leaf.args), leaf.value.dy, leaf.value.channel // format_.interleave)
            for leaf in graph.find(self.mapping.values, "gather")
            if (leaf.value.source, leaf.value.size) == (source, size)
        )
        return 4 if format_.dtype.itemsize < 4 and max(used.values()) > 2 else 0

    @functools.cached_property
    def visibility(self) -> Expr | None:
        """The condition under which the map uses what it gathers, and not a fill value."""
        values = self.mapping.values
        # Positions from tables would be read twice, which costs more than skipping the gathers saves.
        never = {*graph.dependents(values, "gather", "load", "pair_weight"), *graph.uniform(values)}
        return next((fill.args[0] for fill in map_patterns.fills(values) if fill.args[0] not in never), None)

    @property
    def warp_footprint(self) -> int | None:
        """The size of the one footprint that the map gathers, if it computes the position and fills what is outside."""
        is_warp = self.visibility is not None and not (self.loaded or self.gathered_resize or self.boxed)
        places = {tuple(map(id, leaf.args)) for leaf in graph.find(self.mapping.values, "gather")}
        return self.gathered[0][1] if is_warp and len(self.gathered) == len(places) == 1 else None

    @property
    def is_bilinear_rgb_warp(self) -> bool:
        """Whether a pixel takes so many loads that the assembler, short of registers, waits for them pixel by pixel."""
        return self.warp_footprint == 2 and 1 < self.kernel.inputs[0].channels <= _FEW_CHANNELS

    @functools.cached_property
    def parameter_slots(self) -> int:
        return graph.parameter_slots(self.roots)

    @property
    def roots(self) -> list[Expr]:
        stage = self.kernel.stage
        staged = stage.roots if isinstance(stage, Window | Blocks) else ()
        return [*self.kernel.moves, *staged, *self.kernel.values]

    @functools.cached_property
    def run(self) -> int:
        """Pixels of a row that a thread maps at once."""
        if self.gathered:
            return 1
        formats = (*self.kernel.loaded, self.kernel.output)
        if self.kernel.stage is None:
            return self._plain_run
        narrow = all(f.channels == 1 and f.dtype.itemsize < 4 for f in formats)
        return 8 if narrow and _length(self.kernel.values) <= _LONG_EXPRESSION else 4

    @property
    def _plain_run(self) -> int:
        """Without a stage, a run is an odd count of 16 bytes, free of bank conflicts, if code and registers allow."""
        kernel, mapping = self.kernel, self.mapping
        segments = [kernel.inputs[segment.source] for segment in mapping.segments]
        formats = (*(kernel.inputs[n] for n in self.loaded), *segments, kernel.output)
        varying = _length(mapping.values) - sum(1 for expr in graph.uniform(mapping.values) if expr.args)
        # What each pixel of a run takes, and how much of that there is.
        needs = (
            (max(f.pixel_bytes & -f.pixel_bytes for f in formats), 16),
            (max(f.channels * f.dtype.itemsize for f in formats), 16 * _FEW_CHANNELS),
            (varying, _UNROLLED),
            (len(mapping.columns), _RUN_COLUMN_WORDS),
            (len(mapping.cached), _RUN_CACHED_WORDS),
            (sum(f.pixel_bytes for f in segments), _RUN_SEGMENT_BYTES),
        )
        return next((run for run in (16, 8) if all(run * each <= most for each, most in needs)), 4)

    @property
    def tabled_width(self) -> int:
        """The widest tile of a map that keeps values of its columns: a warp takes a row."""
        return WARP * self.run

    @property
    def has_large_stencil(self) -> bool:
        """Whether the kernel is bound by arithmetic, so that wide borders cost more than few resident blocks do."""
        stage = self.kernel.stage
        return isinstance(stage, Window) and stage.size > 9

    @property
    def resident_blocks(self) -> int:
        """The blocks that should fit a processor. With no bound, the assembler saves registers by waiting on loads."""
        if self.tuning:
            return self.tuning.blocks
        if isinstance(self.kernel.stage, Blocks):
            return 8  # its expressions are long, but only one of them is live at a time
        if self.kernel.stage is None and not self.gathered:
            return 5 if len(self.mapping.cached) * self.run > _RUN_CACHED_WORDS or len(self.mapping.segments) > 2 else 6
        if self.has_large_stencil or _length(tuple(self.roots)) > 4 * _LONG_EXPRESSION:
            return 3
        if uses_tensor_cores(self.kernel):
            return _TENSOR_CORE_BLOCKS
        if isinstance(self.kernel.stage, Resample) and not self.kernel.inputs[0].is_byte:
            return 5
        if self.gathers_2x2_bytes and not (self.boxed or self.is_bilinear_rgb_warp) and self.kernel.output.is_byte:
            return _GATHER_2X2_BLOCKS
        if self.warp_footprint == 1:
            return _NEAREST_WARP_BLOCKS
        return 8 if isinstance(self.kernel.stage, Window) else 6

    @property
    def is_staged(self) -> bool:
        """Whether the results pass through shared memory."""
        return self.tuning is None or self.tuning.is_staged

    @property
    def tapped(self) -> Format:
        """The format that a window's taps read."""
        if isinstance(self.kernel.stage, Neighbourhood):
            return self.kernel.inputs[0]
        return Format(self.kernel.loaded[0].layout, self.kernel.inputs[0].dtype)

    @functools.cached_property
    def has_two_lanes(self) -> bool:
        """Whether a window's first step keeps two 16-bit SIMD lanes in each word."""
        stage = self.kernel.stage
        assert isinstance(stage, Window)
        if isinstance(stage, Neighbourhood):
            return False
        results = stage.columns if isinstance(stage, Stencil) else stage.row
        return self.tapped.is_byte and exact_in_16_bits(results).issuperset(results)

    @functools.cached_property
    def window_rows(self) -> int:
        """Rows of a column that a thread takes at once."""
        stage = self.kernel.stage
        assert isinstance(stage, Window)
        if isinstance(stage, Ranking):
            return len(stage.values)
        if isinstance(stage, Neighbourhood) or _length(stage.columns) > 2 * _LONG_EXPRESSION:
            return 1
        few = len(stage.columns) > 2 or (stage.size > 9 and self.tapped.is_byte)
        return _STENCIL_ROWS // 2 if few else _STENCIL_ROWS

    @functools.cached_property
    def stencil_run(self) -> int:
        """Values of a row that a thread finishes at once. An odd count of 16-byte chunks spreads over all banks."""
        stage = self.kernel.stage
        assert isinstance(stage, Stencil)
        return (4 if _length((stage.value,)) > _LONG_EXPRESSION or len(stage.columns) > 3 else 12) * (
            1 + self.has_two_lanes
        )

    @property
    def rows(self) -> int:
        """The height of a tile is a multiple of this, and the rows past its end hold anything."""
        rows = self.points * (1 if self.gathered_resize else WARP // PATCH_WIDTH) if self.gathered else 1
        if isinstance(self.kernel.stage, Blocks):
            return max(rows, self.kernel.stage.span)
        if isinstance(self.kernel.stage, Window):
            return max(rows, self.window_rows)
        if uses_tensor_cores(self.kernel):
            return max(rows, MMA_GROUP)
        return rows if self.kernel.stage is None else max(rows, GROUP)


@functools.cache
def schedule_of(kernel: Kernel) -> Schedule:
    stage = kernel.stage
    if not isinstance(stage, Resample) or stage.taps is None or not resize_gathers.applies(stage):
        return Schedule(kernel)
    return Schedule(resize_gathers.as_gathers(kernel, stage, stage.taps), stage)


def _length(roots: tuple[Expr, ...]) -> int:
    usual = graph.replaced(roots, {expr: expr.args[0] for expr in graph.find(roots, "unless_nan")})
    return sum(1 for expr in graph.ordered(usual) if expr.args)
